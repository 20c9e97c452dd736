"""The commands that write a file: the project itself, and what is delivered."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from skytally._util.files import check_not_input, written_aside
from skytally._util.words import tally
from skytally.analysis.counts import COLUMNS, count_job
from skytally.analysis.job_change import JobComparison
from skytally.analysis.report import Report
from skytally.errors import SkytallyError
from skytally.geo.crs import allow_ballpark, is_ballpark_allowed
from skytally.gui.dialogs.export import ExportDialog
from skytally.gui.dialogs.questions import (
    last_folder,
)
from skytally.gui.dialogs.waiting import wait_for
from skytally.gui.runner import Runner
from skytally.gui.session import Session
from skytally.gui.widgets import confirm, message_box
from skytally.project.drafts import discard_draft, is_draft
from skytally.project.scene_link import find_file
from skytally.project.store import SUFFIX
from skytally.raster.sources import local_sources
from skytally.vector.feature_table import FeatureTable
from skytally.vector.formats import Export
from skytally.vector.spreadsheet import write_table
from skytally.workflows.finetune.chips import Chips, export_chips

OWN_PROCESS_FROM = 15_000  # objects


def _write(export: Export, features: Sequence[FeatureTable]) -> list[str]:
    if sum(map(len, features)) < OWN_PROCESS_FROM:
        return export.write(features)
    # GDAL's writers hold Python's lock while they work, which would freeze the window.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, allow_ballpark, (is_ballpark_allowed(),)) as process:
        return process.submit(export.write, features).result()


class Exports(QObject):
    project_saved = Signal(Path)

    def __init__(
        self, session: Session, runner: Runner, window: QWidget, settings: QSettings
    ) -> None:
        super().__init__(session)
        self._session, self._runner, self._worker = session, runner, session.file_worker
        self._window, self._settings = window, settings

    def save_as(self) -> None:
        project = self._session.project
        former = project.path
        if path := self._ask_where("Save the project", "Skytally project", SUFFIX):
            self._session.edit(lambda project: project.save_as(path, overwrite=True))
            if former and project.path != former:
                discard_draft(former)
                self.project_saved.emit(path)
                self._session.show_status(
                    f"Saved as {path.name}. Every edit is now saved there as you make it."
                )

    def save(self) -> None:
        if is_draft(self._session.project.path):
            self.save_as()
        else:
            self._session.show_status("Every edit is saved as you make it.")

    def objects(self) -> None:
        self._runner.require_idle("Export")
        if dialog := self._ask_export(None):
            rejected = dialog.rejected_box.isChecked()
            gather = partial(self._session.project.feature_tables, dialog.date, rejected)
            self.write(dialog.export, wait_for(self._window, "Gathering the objects…", gather))

    def changes(self, compare: Callable[[], JobComparison]) -> None:
        def ask(comparison: JobComparison) -> None:
            if dialog := self._ask_export(comparison.totals()):
                self.write(dialog.export, comparison.feature_tables())

        self._worker.submit(compare, ask)

    def _ask_export(self, changes: dict[str, int] | None) -> ExportDialog | None:
        dialog = ExportDialog(
            self._session, self._settings, last_folder(self._settings), self._window, changes
        )
        accepted = dialog.exec()
        dialog.deleteLater()
        if accepted:
            self._settings.setValue("folder", str(dialog.export.path.parent))
        return dialog if accepted else None

    def write(self, export: Export, features: Sequence[FeatureTable]) -> None:
        count = sum(map(len, features))
        self._session.show_status(f"Exporting {count:,} objects…")
        self._worker.submit(
            partial(_write, export, features), partial(self._exported, export.path, count)
        )

    def counts(self) -> None:
        self._runner.require_idle("Export")
        if path := self._ask_where("Save the counts", "CSV", ".csv", "-counts"):
            counts = wait_for(self._window, "Counting…", partial(count_job, self._session.project))

            def write() -> None:
                with written_aside(path) as draft:
                    write_table(draft, COLUMNS, counts.rows())

            self._worker.submit(
                write, lambda _: self._session.show_status(f"Saved the counts as {path}.")
            )

    def report(self) -> None:
        self._runner.require_idle("The report")
        if path := self._ask_where("Save the report", "HTML report", ".html"):
            project = self._session.project
            report = wait_for(self._window, "Gathering the report…", partial(Report.of, project))
            self._session.show_status("Writing the report…")
            self._worker.submit(
                partial(report.write, path),
                lambda _: self._session.show_status(f"Saved the report as {path}."),
            )

    def _exported(self, path: Path, count: int, remarks: list[str]) -> None:
        self._session.show_status(f"Exported {count:,} objects to {path}.")
        self._show_remarks(remarks)

    def picture(self, map_view: QWidget) -> None:
        if path := self._ask_where("Save the view", "PNG picture", ".png"):
            picture = map_view.grab().toImage()

            def write() -> None:
                with written_aside(path) as draft:
                    if not picture.save(str(draft)):
                        raise SkytallyError(f"Cannot write {path}.")

            self._worker.submit(
                write, lambda _: self._session.show_status(f"Saved the view as {path}.")
            )

    def chips(self) -> None:
        self._runner.require_idle("Export")
        kinds = {"DOTA chips (*)": "dota", "YOLO-OBB chips (*)": "yolo-obb"}
        project = self._session.project
        offered = last_folder(self._settings) / f"{self._session.name}-chips"
        name, kind = QFileDialog.getSaveFileName(
            self._window, "Name a new folder for the chips", str(offered), ";;".join(kinds)
        )
        if name:
            self._worker.submit(
                partial(export_chips, project, Path(name), kinds[kind]),
                partial(self._chips_saved, name),
            )

    def _chips_saved(self, folder: str, chips: Chips) -> None:
        self._session.show_status(f"Saved chips of {tally(chips.labels)} in {folder}.")
        self._show_remarks(chips.remarks)

    def _show_remarks(self, remarks: list[str]) -> None:
        if remarks:
            message_box(self._window, QMessageBox.Icon.Warning, "\n".join(remarks)).open()

    def _inputs(self) -> list[Path]:
        project = self._session.project
        files = filter(None, (find_file(scene, project.path) for scene in project.scenes.values()))
        return [source for file in files for source in local_sources(file)]

    def _ask_where(self, title: str, kind: str, suffix: str, tail: str = "") -> Path | None:
        offered = last_folder(self._settings) / f"{self._session.name}{tail}{suffix}"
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
            if path.exists():  # only then is it worth opening every scene
                check_not_input(path, wait_for(self._window, "Checking…", self._inputs))
        except SkytallyError as error:
            self._session.failed.emit(error)
            return None
        if path.exists() and not confirm(
            self._window, f"{path.name} already exists. Replace it?", "Replace"
        ):
            return None
        self._settings.setValue("folder", str(path.parent))
        return path
