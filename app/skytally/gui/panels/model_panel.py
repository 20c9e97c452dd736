"""Choose the model and the device, and run."""

from contextlib import suppress
from functools import partial

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import (
    QComboBox,
    QGridLayout,
    QHBoxLayout,
    QVBoxLayout,
    QWidget,
)

from skytally.catalog.models import DEFAULT_MODEL, Model, list_models
from skytally.detection.scale import choose_scale
from skytally.errors import SkytallyError
from skytally.gui.runner import Runner
from skytally.gui.session import Session
from skytally.gui.widgets import (
    Notice,
    command_button,
    device_choice,
    plain_label,
    plain_tip,
    thorough_choice,
)
from skytally.project.project import Project
from skytally.project.survey import Survey
from skytally.workflows.search import RunSettings, Searcher


def _run_label(project: Project, settings: RunSettings) -> str:
    searcher = Searcher(settings)
    if any(map(searcher.resumes, project.surveys)):
        return "Resume"
    if len(project.scenes) > 1 and project.runs:
        with suppress(SkytallyError):  # Run will say it
            new, whole = (
                sum(task.pixels for task in searcher.plan(project, again=again))
                for again in (False, True)
            )
            if new < whole:
                return "Run on the rest" if new else "Run again"
    return "Run" if project.surveys[0].area is None else "Run on area"


def _remarks(session: Session, survey: Survey, model: Model) -> list[str | None]:
    """On the imagery that the map shows."""
    try:
        raster = session.files.open(survey)
    except SkytallyError:
        return []  # the map reports it
    remarks: list[str | None] = list(raster.remarks)
    if survey.georeference.pixel_size is None:
        return [*remarks, "Run will ask for its pixel size."]
    for part in raster.parts():
        try:
            remarks.append(choose_scale(part, model.card).warning)
        except SkytallyError as error:
            remarks.append(str(error).replace(str(part.path), "The scene"))
    return remarks


class ModelPanel(QWidget):
    def __init__(self, session: Session, runner: Runner, settings: QSettings) -> None:
        super().__init__()
        self._session, self._runner, self._settings = session, runner, settings
        self._label_worker, self._notice_worker = session.new_worker(), session.new_worker()
        self._models: list[Model] = []
        self._problems: list[str] = []
        self.model_box, self.device_box = QComboBox(), device_choice()
        self.model_box.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.thorough_box = thorough_choice()
        self.summary = plain_label(wrap=True)
        self.facts, self.notice = plain_label(wrap=True, quiet=True), Notice()
        self.run_button = command_button(session, "Run", "run.start")
        self.view_button = command_button(session, "Run on view", "run.view")
        self.cancel_button = command_button(session, "Cancel", "run.cancel")
        self.run_button.setDefault(True)

        # A QFormLayout cuts wrapped labels off when their text changes.
        form, buttons, layout = QGridLayout(), QHBoxLayout(), QVBoxLayout(self)
        for row, title, box in ((0, "Model", self.model_box), (3, "Device", self.device_box)):
            form.addWidget(label := plain_label(title), row, 0)
            label.setBuddy(box)
        form.addWidget(self.model_box, 0, 1, 1, 2)
        form.addWidget(self.summary, 1, 0, 1, 3)
        form.addWidget(self.facts, 2, 0, 1, 3)
        form.addWidget(self.device_box, 3, 1)
        form.addWidget(self.thorough_box, 3, 2)
        form.setColumnStretch(1, 1)
        for button in (self.run_button, self.view_button, self.cancel_button):
            buttons.addWidget(button)
        layout.addLayout(form)
        layout.addLayout(buttons)
        layout.addWidget(self.notice)
        layout.setContentsMargins(0, 0, 0, 0)

        runs = session.project.runs
        self.reload(runs[-1].model if runs else str(settings.value("model", DEFAULT_MODEL)))
        self.thorough_box.setChecked(bool(runs) and runs[-1].thorough)
        self.thorough_box.toggled.connect(self._refresh)
        self.model_box.currentIndexChanged.connect(self._model_chosen)
        runner.running_changed.connect(self._refresh)
        session.project_edited.connect(self._follow_edit)
        session.survey_changed.connect(self._remark)

    @property
    def model(self) -> Model:
        return self._models[self.model_box.currentIndex()]

    @property
    def run_settings(self) -> RunSettings:
        device, thorough = self.device_box.currentData(), self.thorough_box.isChecked()
        return RunSettings(self.model, device=device, thorough=thorough)

    def toggle_thorough(self) -> None:
        self.thorough_box.click()

    def reload(self, chosen: str) -> None:
        self._models, self._problems = list_models()
        self.model_box.blockSignals(True)
        self.model_box.clear()
        self.model_box.addItems([model.card.id for model in self._models])
        for row, model in enumerate(self._models):
            tip = plain_tip(model.card.summary)
            self.model_box.setItemData(row, tip, Qt.ItemDataRole.ToolTipRole)
        self.model_box.setCurrentIndex(max(0, self.model_box.findText(chosen)))
        self.model_box.blockSignals(False)
        self._model_chosen()

    def _model_chosen(self) -> None:
        card = self.model.card
        self._settings.setValue("model", card.id)
        facts = card.facts()
        if len(card.classes) > 8:
            facts["Finds"] = f"{', '.join(card.class_names[:6])} and {len(card.classes) - 6} more"
        self.facts.setText("\n".join(f"{label}: {text}" for label, text in facts.items()))
        self.facts.setToolTip(plain_tip(card.credit))
        self.summary.setText(card.summary)
        self._refresh()

    def _refresh(self) -> None:
        running = self._runner.running
        for widget in (
            self.run_button,
            self.view_button,
            self.model_box,
            self.device_box,
            self.thorough_box,
        ):
            widget.setEnabled(not running)
        self.cancel_button.setEnabled(running)
        self._relabel()
        self._remark()

    def _follow_edit(self, topics: frozenset[str]) -> None:
        if topics & {"coverage", "area", "classes"} and not self._runner.running:
            self._refresh()

    def _relabel(self) -> None:
        if not self._runner.running:
            label = partial(_run_label, self._session.project, self.run_settings)
            self._label_worker.replace(
                label, self.run_button.setText, self._session.failure_handler()
            )

    def _remark(self) -> None:
        session, survey, model = self._session, self._session.survey, self.model
        running = self._runner.running

        def remarks() -> list[str | None]:
            past = [] if running else session.project.caveats(survey.date)
            return [*_remarks(session, survey, model), *past]

        def show(lines: list[str | None]) -> None:
            self.notice.show_lines(*dict.fromkeys([*lines, self._runner.advice, *self._problems]))

        self._notice_worker.replace(remarks, show, session.failure_handler())
