"""A project's life: made from a scene or opened from a file, run, saved, exported and closed."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

import shapely
from msgspec.structs import replace

from skytally.detection.pipeline import Pipeline
from skytally.detection.tile_result import TileResult
from skytally.errors import SkytallyError
from skytally.project import migration, scene_link
from skytally.project.editing import Editing
from skytally.project.ledger import Change, Ledger
from skytally.project.lock import acquire_lock
from skytally.project.merge import RunRecorder
from skytally.project.objects import Objects
from skytally.project.records import SECTIONS, Records
from skytally.project.store import FORMAT, Store
from skytally.raster.scene import Scene, SceneOptions
from skytally.vector.formats import Export, find_format

TILES_PER_COMMIT = 64  # by count and not by time, so that ids do not depend on the machine
Watcher = Callable[[Pipeline], Iterable[TileResult]]


class Project(Editing):
    @classmethod
    def create(
        cls, scene: Scene | str | Path, path: str | Path | None = None, *, lock: bool = False
    ) -> Self:
        """An empty project. Without `path` it lives in memory until `save_as`.

        With `lock`, nothing else can change the file from the moment that it appears.
        """
        if not isinstance(scene, Scene):
            with Scene(scene) as opened:
                return cls.create(opened, path, lock=lock)
        records: Records = {section: {} for section in SECTIONS}
        records["scene"]["scene"] = scene_link.describe(scene, None)
        project = cls(Ledger(Objects(), records))
        if path is not None:
            project.save_as(path, lock=lock)
        return project

    @classmethod
    def open(cls, path: str | Path, *, lock: bool = False) -> Self:
        """With `lock`, nothing else can change the file until this project is closed."""
        path = Path(path).absolute()
        with ExitStack() as undo:
            store = undo.enter_context(closing(Store(path)))
            held = acquire_lock(path) if lock else None
            if held:
                undo.callback(held.release)
            rows, records = store.read(migration.sections_of)
            ledger = Ledger(Objects(rows), records, store)
            if store.format < FORMAT:
                try:
                    migration.migrate(ledger)
                except shapely.errors.ShapelyError as error:
                    raise SkytallyError(f"{path} is damaged: {error}.") from error
            if held:
                ledger.lock(held)
            undo.pop_all()
        return cls(ledger)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.ledger.close()

    def save_as(self, path: str | Path, *, overwrite: bool = False, lock: bool = False) -> None:
        """Write the project to a new file, where all later edits go."""
        path = Path(path).absolute()
        if self.path and path.resolve() == self.path.resolve():
            return
        relative = scene_link.relative_path(Path(self.scene.path), path)
        moved = replace(self.scene, relative_path=relative)
        self.ledger.save_as(path, {("scene", "scene"): moved}, overwrite, lock)

    def open_scene(self, path: Path | None = None, options: SceneOptions | None = None) -> Scene:
        """The project's scene, found by itself or at `path`. Raises if it is not the same one."""
        if path is not None and scene_link.fingerprint(path) != self.scene.fingerprint:
            raise scene_link.SceneChanged(path)
        scene = Scene(
            path or scene_link.locate(self.scene, self.path), options or self.scene.options
        )
        if (
            scene.options == self.scene.options
            and scene.georeference.transform != self.georeference.transform
        ):
            scene.close()
            raise scene_link.SceneChanged(scene.path)  # its world file was edited
        return scene

    def link_scene(self, scene: Scene) -> None:
        """Take `scene` as the project's own from now on: moved, changed, or with new options."""
        if scene.extent[2:] != (self.georeference.width, self.georeference.height):
            raise SkytallyError(f"{scene.path} is not the same size as the project's scene.")
        record = scene_link.describe(scene, self.path, self.scene.cell)
        if record == self.scene:
            return
        # A project that has only been moved can be read without being written to.
        if replace(
            record, path=self.scene.path, relative_path=self.scene.relative_path
        ) != self.scene or not self._finds(scene):
            self.ledger.apply(Change("Link scene", records={("scene", "scene"): record}))

    def _finds(self, scene: Scene) -> bool:
        try:
            return scene_link.locate(self.scene, self.path).samefile(scene.path)
        except SkytallyError:
            return False

    def record(
        self,
        pipeline: Pipeline,
        watch: Watcher = iter,
        thresholds: Mapping[str, float] | None = None,
    ) -> None:
        """Run `pipeline` and merge what it finds, committing often enough to resume.

        It is one step to undo, the setting of `thresholds` included.
        """
        self.ledger.check_free()
        assert isinstance(pipeline.scene, Scene)
        self.link_scene(pipeline.scene)
        recorder, batch = RunRecorder(self.ledger, pipeline, thresholds), []
        try:
            for result in watch(pipeline):
                batch.append(result)
                if len(batch) == TILES_PER_COMMIT:
                    full, batch = batch, []
                    recorder.add(full)
        except KeyboardInterrupt:
            recorder.add(batch)
            raise
        recorder.add(batch, pipeline.finished)

    def export(
        self,
        path: str | Path,
        *,
        format: str | None = None,
        crs: str | None = None,
        points: bool = False,
        rejected: bool = False,
        overwrite: bool = False,
    ) -> list[str]:
        """Write the objects that count. Returns what the user should know about the file."""
        path = Path(path)
        export = Export(path, find_format(format or path.suffix), crs, points, overwrite)
        return export.write(self.feature_table(rejected=rejected))
