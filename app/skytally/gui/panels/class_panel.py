"""One row for each class: its colour, visibility, count and threshold."""

from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QCheckBox,
    QColorDialog,
    QGridLayout,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from skytally._util.words import plural
from skytally.geo.boxes import Flags, Floats
from skytally.gui.panels.threshold_slider import BINS, ThresholdSlider
from skytally.gui.session import Session, date_text
from skytally.gui.widgets import plain_label, swatch
from skytally.project.objects import Objects

_MIXED = "Each model's boxes keep its own threshold, until you move the slider"


def _histograms(objects: Objects, among: Flags, class_count: int) -> Floats:
    """(classes, BINS) of the scores that thresholds act on."""
    ranks, classes = objects.ranks[: len(among)], objects.classes
    free = np.flatnonzero(np.isfinite(ranks) & among)
    cells = classes[free] * BINS + (ranks[free] * BINS).astype(np.intp).clip(0, BINS - 1)
    return np.bincount(cells, minlength=class_count * BINS).reshape(-1, BINS).astype(float)


class ClassRow(QWidget):
    def __init__(self, session: Session, name: str) -> None:
        super().__init__()
        self._session, self._name = session, name
        self.colour_button, self.slider = QToolButton(autoRaise=True), ThresholdSlider()
        self.visible_box = QCheckBox(name.replace("&", "&&"))
        self.visible_box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.count, self.value = plain_label(), plain_label(quiet=True)
        font = self.count.font()
        font.setBold(True)
        self.count.setFont(font)
        self.colour_button.setToolTip("Change the colour")
        self.visible_box.setToolTip(
            "Show on the map. Hidden classes still count, and are exported."
        )
        self.slider.setToolTip("The least score that counts")
        self.slider.setAccessibleName(f"Threshold of {name}")

        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(0)
        grid.addWidget(self.colour_button, 0, 0)
        grid.addWidget(self.visible_box, 0, 1)
        grid.addWidget(self.count, 0, 2, 1, 2, Qt.AlignmentFlag.AlignRight)
        grid.addWidget(self.slider, 1, 0, 1, 3)
        grid.addWidget(self.value, 1, 3, Qt.AlignmentFlag.AlignRight)
        grid.setColumnStretch(1, 1)
        grid.setColumnMinimumWidth(2, 60)

        self.colour_button.clicked.connect(self._pick_colour)
        self.visible_box.toggled.connect(self._set_visible)
        self.slider.valueChanged.connect(self._slide)
        self.slider.sliderReleased.connect(self._settle)

    def refresh(self, count: str, colour: str, thresholds: list[float], min_score: float) -> None:
        threshold = max(thresholds, default=None)
        self.count.setText(count)
        self.visible_box.setChecked(self._name not in self._session.hidden_classes)
        if self.slider.colour != QColor(colour):
            self.slider.colour = QColor(colour)
            self.colour_button.setIcon(swatch(colour))
        for widget in (self.slider, self.value):
            widget.setVisible(threshold is not None)
        self.value.setText(", ".join(f"{each:.2f}" for each in thresholds))
        self.value.setToolTip(_MIXED if len(thresholds) > 1 else "")
        self.slider.blockSignals(True)
        self.slider.setMinimum(round(min(min_score, threshold or 0) * 100))
        self.slider.setValue(round((threshold or 0) * 100))
        self.slider.blockSignals(False)

    def _slide(self, value: int) -> None:
        self._session.trial_thresholds = {self._name: value / 100}
        if self.slider.isSliderDown():
            self._session.refresh()
        else:
            self._settle()

    def _settle(self) -> None:
        trial, self._session.trial_thresholds = self._session.trial_thresholds, {}
        self._session.edit(lambda project: project.set_thresholds(trial))

    def _set_visible(self, visible: bool) -> None:
        hidden = self._session.hidden_classes
        if visible == (self._name in hidden):
            hidden ^= {self._name}
            self._session.refresh()

    def _pick_colour(self) -> None:
        colour = QColorDialog.getColor(self.slider.colour, self)
        if colour.isValid():
            self._session.edit(lambda project: project.set_colour(self._name, colour.name()))


class ClassPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._worker = session, session.new_worker()
        self._charted: object = None
        self.rows: dict[str, ClassRow] = {}
        self.total = plain_label(wrap=True)
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(3)
        self._layout.addWidget(self.total)
        session.shown_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        session, project = self._session, self._session.project
        counts = session.counts()
        colours = project.colours
        min_scores = {name: run.min_score for run in project.runs for name in run.thresholds}
        thresholds = project.thresholds_in_use(session.trial_thresholds)
        date = session.survey.date
        too_coarse = set[str]().union(
            *(survey.coverage.too_coarse_for for survey in project.surveys_on(date))
        )
        for name in self.rows.keys() - colours.keys():
            self.rows.pop(name).deleteLater()
        for name, colour in colours.items():
            if name not in self.rows:
                self.rows[name] = ClassRow(session, name)
                self._layout.addWidget(self.rows[name])
            parts = [f"{counts[name]:,}"] if name in counts else []
            if name in too_coarse:
                parts.append("too coarse")
            text = ", ".join(parts) or "not surveyed"
            self.rows[name].refresh(text, colour, thresholds.get(name, []), min_scores.get(name, 0))
        total = plural(sum(counts.values()), "object")
        if len(project.dates) > 1:
            total = f"{date_text(date)}: {total}"
        if (sites := len(project.surveys_on(date))) > 1:
            total += f" at {sites:,} sites"
        what = "the scene" if session.is_one_scene else f"all {len(project.scenes):,} scenes"
        self.total.setText(total if counts or min_scores else f"Press Run to search {what}.")
        if (state := (project.history.version, date)) != self._charted:
            self._charted, names = state, project.class_table
            self._worker.replace(
                lambda: _histograms(session.objects, session.of_date(), len(names)),
                partial(self._chart, names),
                session.failure_handler(),
            )

    def _chart(self, names: list[str], histograms: Floats) -> None:
        for name, histogram in zip(names, histograms, strict=False):
            if name in self.rows:
                self.rows[name].slider.show_scores(histogram)
