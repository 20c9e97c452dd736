"""The commands that take something from a file: boxes, an area, zones or a model."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtWidgets import QWidget

from skytally.analysis.zone_files import read_area, read_zones
from skytally.catalog.models import Model, add_model, find_model
from skytally.errors import SkytallyError
from skytally.geo.crs import BallparkShift
from skytally.gui.dialogs.questions import (
    ask_about_absent,
    ask_for_ballpark,
    ask_for_class,
    ask_for_file,
    ask_for_text,
)
from skytally.gui.dialogs.waiting import wait_for
from skytally.gui.runner import Runner
from skytally.gui.session import Session
from skytally.project.import_absent import AbsentBoxes
from skytally.project.importing import ClassFieldUnclear
from skytally.project.project import Project
from skytally.project.store import SUFFIX
from skytally.vector import vector_files

T = TypeVar("T")
ONE_CLASS = "(one class for all boxes)"


class Imports(QObject):
    model_added = Signal(str)  # its id

    def __init__(
        self, session: Session, runner: Runner, window: QWidget, settings: QSettings
    ) -> None:
        super().__init__(session)
        self._session, self._worker = session, session.file_worker
        self._runner, self._window, self._settings = runner, window, settings

    def boxes(self) -> None:
        if path := ask_for_file(
            self._window, self._settings, "Import boxes", "Vector files", vector_files.SUFFIXES
        ):
            self.read_boxes(path)

    def read_boxes(self, path: Path, **answers: str) -> None:
        """Behind a dialog, since an edit meanwhile would spoil the plan."""
        project = self._session.project
        try:
            self._runner.require_idle("An import")
            plan = wait_for(
                self._window, f"Reading {path.name}…", partial(project.plan_import, path, **answers)
            )
        except SkytallyError as error:
            if (more := self._ask_about_boxes(error)) is not None:
                self.read_boxes(path, **answers, **more)
            return
        if self._session.edit(lambda _: project.import_boxes(plan)) is not None:
            self._session.show_status(plan.summary(project.counted()))

    def _ask_about_boxes(self, error: SkytallyError) -> dict[str, str] | None:
        """What to add to the answers, or None to give up."""
        window, project, title = self._window, self._session.project, "Import boxes"
        if isinstance(error, BallparkShift):
            return {} if ask_for_ballpark(window, error) else None
        if isinstance(error, AbsentBoxes):
            option, answer = "absent", ask_about_absent(window, error)
        elif isinstance(error, ClassFieldUnclear):
            question, fields = "Which field holds the class?", [*error.choices, ONE_CLASS]
            option = "class_field"
            answer = ask_for_text(window, title, question, choices=fields, free=False)
            if answer == ONE_CLASS:
                option, answer = "class_name", ask_for_class(window, title, project.classes)
        elif "date" in error.options:
            dates = [date or "undated" for date in project.dates]
            present = self._session.survey.date or "undated"
            option = "date"
            answer = ask_for_text(
                window, title, str(error), text=present, choices=dates, free=False
            )
        else:
            option, answer = "layer", self._which_layer(error)
        return {option: answer} if answer else None

    def earlier_project(self, take: Callable[[Path], None]) -> None:
        if path := ask_for_file(
            self._window, self._settings, "The earlier date", "Projects", [SUFFIX]
        ):
            take(path)

    def area(self) -> None:
        self._load_polygons("Area of interest", read_area, Project.set_area)

    def zones(self) -> None:
        self._load_polygons("Zones", read_zones, Project.add_zones)

    def _load_polygons(
        self, title: str, read: Callable[..., T], take: Callable[[Project, T], None]
    ) -> None:
        def attempt(layer: str | None) -> None:
            self._worker.submit(
                partial(read, path, self._session.project, layer=layer),
                lambda shapes: self._session.edit(lambda project: take(project, shapes)),
                partial(unclear, layer),
            )

        def unclear(layer: str | None, error: Exception) -> None:
            if isinstance(error, BallparkShift):
                if ask_for_ballpark(self._window, error):
                    attempt(layer)
            elif layer := self._which_layer(error):
                attempt(layer)

        if path := ask_for_file(
            self._window, self._settings, title, "Vector files", vector_files.SUFFIXES
        ):
            attempt(None)

    def _which_layer(self, error: Exception) -> str | None:
        if isinstance(error, vector_files.SeveralLayers) and error.choices:
            return ask_for_text(
                self._window, "Layer", "Which layer?", choices=error.choices, free=False
            )
        self._session.failed.emit(error)
        return None

    def model(self) -> None:
        if path := ask_for_file(
            self._window, self._settings, "Add a model", "ONNX models", [".onnx"]
        ):
            self._worker.submit(partial(find_model, path), self._install)

    def _install(self, model: Model) -> None:
        resolution = model.card.resolution
        question = f"What pixel size, in metres, was {model.card.id} trained on?"
        while not (resolution and 1e-3 <= resolution <= 1e4):
            answer = ask_for_text(self._window, "Add a model", question, text="0.3")
            if answer is None:
                return
            with suppress(ValueError):
                resolution = float(answer.removesuffix("m").replace(",", "."))
        self._worker.submit(
            partial(add_model, model, resolution),
            lambda added: self.model_added.emit(added.card.id),
        )
