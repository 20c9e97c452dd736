"""The commands that take something from a file into the open project, or out to one."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from skytally._util.files import check_not_input, written_aside
from skytally._util.words import tally
from skytally.analysis.change import Comparison
from skytally.analysis.report import Report
from skytally.analysis.zones import COLUMNS, read_zones
from skytally.catalog.models import Model, add_model, find_model
from skytally.errors import SkytallyError
from skytally.geo.crs import BallparkShift, allow_ballpark, is_ballpark_allowed
from skytally.gui.dialogs.export import ExportDialog
from skytally.gui.dialogs.questions import (
    ask_about_absent,
    ask_for_ballpark,
    ask_for_file,
    ask_for_text,
    last_folder,
)
from skytally.gui.widgets import confirm, message_box
from skytally.project.drafts import discard_draft, is_draft
from skytally.project.import_absent import AbsentBoxes
from skytally.project.import_merge import plan_import
from skytally.project.importing import Boxes, ClassFieldUnclear, read_boxes
from skytally.project.project import Project
from skytally.project.store import SUFFIX
from skytally.raster.sources import local_sources
from skytally.vector import vector_files, vectors
from skytally.vector.feature_table import FeatureTable
from skytally.vector.formats import Export
from skytally.vector.spreadsheet import write_table
from skytally.workflows.finetune.chips import export_chips

if TYPE_CHECKING:
    from skytally.gui.workspace import Workspace

T = TypeVar("T")
ONE_CLASS = "(one class for all boxes)"
OWN_PROCESS_FROM = 15_000  # objects


def _write(export: Export, features: FeatureTable) -> list[str]:
    if len(features) < OWN_PROCESS_FROM:
        return export.write(features)
    # GDAL's writers hold Python's lock while they work, which would freeze the window.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, allow_ballpark, (is_ballpark_allowed(),)) as process:
        return process.submit(export.write, features).result()


class FileCommands:
    def __init__(self, workspace: "Workspace", window: QWidget, settings: QSettings) -> None:
        self._workspace = workspace
        self._window = window
        self._settings = settings
        self._session = workspace.session
        self.worker = self._session.new_worker()
        allow_ballpark(False)  # leave to do so was given for another project

    def save_as(self) -> None:
        project = self._session.project
        former = project.path
        if path := self._ask_where("Save the project", "Skytally project", SUFFIX):
            self._session.edit(lambda project: project.save_as(path, overwrite=True))
            if former and project.path != former:
                discard_draft(former)
                self._workspace.renamed.emit()
                self._session.said.emit(
                    f"Saved as {path.name}. Every edit is now saved there as you make it."
                )

    def save(self) -> None:
        if is_draft(self._session.project.path):
            self.save_as()
        else:
            self._session.said.emit("Every edit is saved as you make it.")

    def export(self) -> None:
        self._workspace.require_idle("Export")
        if dialog := self._ask_export(None):
            self.write(
                dialog.export,
                self._session.project.feature_table(rejected=dialog.rejected_box.isChecked()),
            )

    def export_changes(self) -> None:
        def ask(comparison: Comparison) -> None:
            if dialog := self._ask_export(comparison.totals()):
                self.write(dialog.export, comparison.feature_table())

        self.worker.submit(self._workspace.changes.comparer(), ask)

    def _ask_export(self, changes: dict[str, int] | None) -> ExportDialog | None:
        dialog = ExportDialog(
            self._session, self._settings, last_folder(self._settings), self._window, changes
        )
        accepted = dialog.exec()
        dialog.deleteLater()
        if accepted:
            self._settings.setValue("folder", str(dialog.export.path.parent))
        return dialog if accepted else None

    def write(self, export: Export, features: FeatureTable) -> None:
        self._session.said.emit(f"Exporting {len(features):,} objects…")
        self.worker.submit(
            partial(_write, export, features), partial(self._exported, export.path, len(features))
        )

    def export_counts(self) -> None:
        self._workspace.require_idle("Export")
        if path := self._ask_where("Save the counts", "CSV", ".csv", "-counts"):
            count = self._workspace.zones.counter()

            def write() -> None:
                with written_aside(path) as draft:
                    write_table(draft, COLUMNS, count().rows())

            self.worker.submit(
                write, lambda _: self._session.said.emit(f"Saved the counts as {path}.")
            )

    def report(self) -> None:
        self._workspace.require_idle("The report")
        if path := self._ask_where("Save the report", "HTML report", ".html"):
            project = self._session.project
            report = Report.of(project, self._session.scene, list(project.zones.values()))
            self._session.said.emit("Writing the report…")
            self.worker.submit(
                partial(report.write, path),
                lambda _: self._session.said.emit(f"Saved the report as {path}."),
            )

    def compare(self) -> None:
        if path := ask_for_file(
            self._window, self._settings, "The earlier date", "Projects", [SUFFIX]
        ):
            self._workspace.changes.compare_with(path)
            self._workspace.wants_panel.emit("Changes")

    def _exported(self, path: Path, count: int, remarks: list[str]) -> None:
        self._session.said.emit(f"Exported {count:,} objects to {path}.")
        if remarks:
            message_box(self._window, QMessageBox.Icon.Warning, "\n".join(remarks)).open()

    def export_picture(self) -> None:
        if path := self._ask_where("Save the view", "PNG picture", ".png"):
            picture = self._workspace.canvas.viewport().grab().toImage()

            def write() -> None:
                with written_aside(path) as draft:
                    if not picture.save(str(draft)):
                        raise SkytallyError(f"Cannot write {path}.")

            self.worker.submit(
                write, lambda _: self._session.said.emit(f"Saved the view as {path}.")
            )

    def export_chips(self) -> None:
        self._workspace.require_idle("Export")
        kinds = {"DOTA chips (*)": "dota", "YOLO-OBB chips (*)": "yolo-obb"}
        project, scene = self._session.project, self._session.scene
        offered = last_folder(self._settings) / f"{scene.path.stem}-chips"
        name, kind = QFileDialog.getSaveFileName(
            self._window, "Name a new folder for the chips", str(offered), ";;".join(kinds)
        )
        if name:
            self.worker.submit(
                partial(export_chips, project, scene, Path(name), kinds[kind]),
                lambda counts: self._session.said.emit(
                    f"Saved chips of {tally(counts)} in {name}."
                ),
            )

    def import_boxes(self) -> None:
        if path := ask_for_file(
            self._window, self._settings, "Import boxes", "Vector files", vector_files.SUFFIXES
        ):
            self.read_boxes(path)

    def read_boxes(self, path: Path, **answers: str) -> None:
        def unclear(error: Exception) -> None:
            if isinstance(error, ClassFieldUnclear):
                field = ask_for_text(
                    self._window,
                    "Import boxes",
                    "Which field holds the class?",
                    choices=[*error.choices, ONE_CLASS],
                    free=False,
                )
                if field == ONE_CLASS:
                    if name := self._workspace.ask_for_class("Import boxes"):
                        self.read_boxes(path, **answers, class_name=name)
                elif field:
                    self.read_boxes(path, **answers, class_field=field)
            elif isinstance(error, BallparkShift):
                if ask_for_ballpark(self._window, error):
                    self.read_boxes(path, **answers)
            elif layer := self._which_layer(error):
                self.read_boxes(path, layer=layer)

        self.worker.submit(
            partial(read_boxes, path, self._session.project.georeference, **answers),
            self._take_boxes,
            unclear,
        )

    def _take_boxes(self, boxes: Boxes, absent: str | None = None) -> None:
        try:
            plan = plan_import(self._session.project, boxes, absent)
        except AbsentBoxes as error:
            if answer := ask_about_absent(self._window, error):
                self._take_boxes(boxes, answer)
        except SkytallyError as error:
            self._session.failed.emit(error)
        else:
            if self._session.edit(lambda project: project.import_boxes(plan)) is not None:
                self._session.said.emit(plan.summary(self._session.counted))

    def load_area(self) -> None:
        self._load_polygons("Area of interest", vectors.read_area, Project.set_area)

    def load_zones(self) -> None:
        self._load_polygons("Zones", read_zones, Project.add_zones)
        self._workspace.wants_panel.emit("Zones")

    def _load_polygons(
        self, title: str, read: Callable[..., T], take: Callable[[Project, T], None]
    ) -> None:
        def attempt(layer: str | None) -> None:
            self.worker.submit(
                partial(read, path, self._session.project.georeference, layer=layer),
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

    def add_model(self) -> None:
        if path := ask_for_file(
            self._window, self._settings, "Add a model", "ONNX models", [".onnx"]
        ):
            self.worker.submit(partial(find_model, path), self._install)

    def _install(self, model: Model) -> None:
        resolution = model.card.resolution
        question = f"What pixel size, in metres, was {model.card.id} trained on?"
        while not (resolution and 1e-3 <= resolution <= 1e4):
            answer = ask_for_text(self._window, "Add a model", question, text="0.3")
            if answer is None:
                return
            with suppress(ValueError):
                resolution = float(answer.removesuffix("m").replace(",", "."))
        self.worker.submit(
            partial(add_model, model, resolution),
            lambda added: self._workspace.models.reload(added.card.id),
        )

    def _ask_where(self, title: str, kind: str, suffix: str, tail: str = "") -> Path | None:
        offered = last_folder(self._settings) / f"{self._session.scene.path.stem}{tail}{suffix}"
        options = (
            QFileDialog.Option.DontConfirmOverwrite
        )  # it would not know of the added extension
        name, _ = QFileDialog.getSaveFileName(
            self._window, title, str(offered), f"{kind} (*{suffix})", options=options
        )
        if not name:
            return None
        path = Path(name if name.lower().endswith(suffix) else name + suffix)
        try:
            check_not_input(path, local_sources(self._session.scene.path))
        except SkytallyError as error:
            self._session.failed.emit(error)
            return None
        if path.exists() and not confirm(
            self._window, f"{path.name} already exists. Replace it?", "Replace"
        ):
            return None
        self._settings.setValue("folder", str(path.parent))
        return path
