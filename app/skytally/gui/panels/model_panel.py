"""Choose the model and the device, and run."""

import html

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import (
    QComboBox,
    QGridLayout,
    QHBoxLayout,
    QVBoxLayout,
    QWidget,
)

from skytally.catalog.models import DEFAULT_MODEL, Model, list_models
from skytally.detection.pipeline import area_to_search
from skytally.detection.scale import choose_scale
from skytally.errors import SkytallyError
from skytally.gui.runner import Runner
from skytally.gui.session import Session
from skytally.gui.widgets import Notice, command_button, device_choice, plain_label, thorough_choice


class ModelPanel(QWidget):
    def __init__(self, session: Session, runner: Runner, settings: QSettings) -> None:
        super().__init__()
        self._session, self._runner, self._settings = session, runner, settings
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
        for signal in (runner.running_changed, session.scene_changed, session.project_edited):
            signal.connect(self._refresh)

    @property
    def model(self) -> Model:
        return self._models[self.model_box.currentIndex()]

    @property
    def device(self) -> str:
        return self.device_box.currentData()

    @property
    def thorough(self) -> bool:
        return self.thorough_box.isChecked()

    def toggle_thorough(self) -> None:
        self.thorough_box.click()

    def reload(self, chosen: str) -> None:
        self._models, self._problems = list_models()
        self.model_box.blockSignals(True)
        self.model_box.clear()
        self.model_box.addItems([model.card.id for model in self._models])
        for row, model in enumerate(self._models):
            tip = f"<p>{html.escape(model.card.summary)}</p>"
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
        self.facts.setToolTip(f"<p>{html.escape(card.credit)}</p>")
        self.summary.setText(card.summary)
        self._refresh()

    def _refresh(self) -> None:
        running, scene = self._runner.running, self._session.scene
        for widget in (
            self.run_button,
            self.view_button,
            self.model_box,
            self.device_box,
            self.thorough_box,
        ):
            widget.setEnabled(not running)
        self.cancel_button.setEnabled(running)
        project = self._session.project
        area, resumes = project.ledger.records["area"], False
        if project.runs and not running and not (last := project.runs[-1]).finished:
            resumes = (
                last.model == self.model.card.id
                and last.thorough == self.thorough_box.isChecked()
                and last.area == area_to_search(scene, project.area).wkt
            )
        self.run_button.setText("Resume" if resumes else "Run on area" if area else "Run")
        try:
            warning = choose_scale(scene, self.model.card).warning
        except SkytallyError as error:
            asks = scene.georeference.pixel_size is None
            warning = (
                "Run will ask for its pixel size."
                if asks
                else str(error).replace(str(scene.path), "The scene")
            )
        past = [] if running else self._session.project.caveats()
        self.notice.show_lines(
            *dict.fromkeys([*scene.remarks, warning, *past, self._runner.advice, *self._problems])
        )
