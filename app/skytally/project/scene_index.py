"""A project's scenes by site and date, and the edits that alter them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import shapely
from msgspec.structs import replace

from skytally._util.words import listing
from skytally.errors import SkytallyError
from skytally.geo.regions import without_slivers
from skytally.project import scene_link
from skytally.project.layout import Layout, common_name
from skytally.project.ledger import Ledger
from skytally.project.overlaps import pictures_differ
from skytally.project.records import RecordChanges, SceneRecord, Zone, file_name, next_key
from skytally.project.regroup import is_corrected, regroup
from skytally.project.scenes import SceneBatch, UndatedOverlap, with_overlaps_measured
from skytally.project.state import Change
from skytally.project.survey import Site, Survey
from skytally.project.zones import to_map_zone, zone_shapes
from skytally.raster.scene import Scene, SceneOptions

if TYPE_CHECKING:
    from skytally.project.project import Project

SceneKeys = int | str | Path | Iterable[int | str | Path]
_INPUTS = "scenes", "surveys"


class SceneIndex:
    def __init__(self, project: "Project", ledger: Ledger) -> None:
        self._project, self._ledger, self._records = project, ledger, ledger.records
        self._made: dict[int, Survey] = {}  # a survey stays one object through undo and redo

    @property
    def sites(self) -> list[Site]:
        return self._ledger.cached("sites", _INPUTS, self._list_sites)

    @property
    def surveys(self) -> list[Survey]:
        own = (survey for site in self.sites for survey in site.surveys.values())
        return self._ledger.cached("surveys", _INPUTS, lambda: sorted(own, key=lambda s: s.date))

    @property
    def by_number(self) -> dict[int, Survey]:
        return self._ledger.cached("numbers", _INPUTS, lambda: {s.number: s for s in self.surveys})

    def add(self, batch: SceneBatch) -> list[int]:
        records = self._records
        new = dict(enumerate(batch.new, start=next_key(records.scenes)))
        read = {scene.path for scene in (*batch.new, *batch.known.values())}
        unreadable: RecordChanges = {("unreadable", p): None for p in read & {*records.unreadable}}
        unreadable |= {("unreadable", path): str(error) for path, error in batch.failures.items()}
        self._change("Add scenes", records.scenes | batch.known | new, unreadable)
        return list(new)

    def remove(self, keys: SceneKeys, discard_corrections: bool) -> None:
        numbers, paths = self._find(keys)
        paths += [self._records.scenes[number].path for number in numbers]
        left = {n: scene for n, scene in self._records.scenes.items() if n not in numbers}
        change = self._plan("Remove scenes", left, {("unreadable", path): None for path in paths})
        if not discard_corrections and (names := self._corrected_scenes(numbers, change)):
            raise SkytallyError(
                f"Your corrections to {listing(names, 4)} would be lost, so nothing was removed. "
                "Say so if they are to be discarded.",
                "discard_corrections",
            )
        self._ledger.edit(change)

    def set_date(self, keys: SceneKeys, date: str) -> None:
        scenes, (numbers, unread) = self._records.scenes, self._find(keys)
        for path in unread:
            raise SkytallyError(f"{path} could not be read, so it has no date to change.")
        batch = SceneBatch(known={number: replace(scenes[number], date=date) for number in numbers})
        paths = {scene.path for scene in batch.known.values()}
        try:
            measured = with_overlaps_measured(batch, scenes, self._ledger.path, paths)
        except UndatedOverlap as error:
            raise SkytallyError(
                f"{error.names} show the same ground differently, so one date would mix their "
                "objects. Choose another date, or remove one of them first."
            ) from error
        self._change("Change date", scenes | measured.known, {})

    def relink(self, number: int, path: Path | None, options: SceneOptions | None) -> None:
        project, scenes = self._ledger.path, self._records.scenes
        self._find(number)
        known = scenes[number]
        if not (path := path or scene_link.find_file(known, project)):
            raise scene_link.SceneMissing(known)
        with Scene(path, options or known.options) as scene:
            record = scene_link.describe_again(known, scene, project, relink=True)
        self._change("Relink scene", scenes | {number: record}, {})

    def _plan(self, title: str, scenes: Mapping[int, SceneRecord], more: RecordChanges) -> Change:
        if scenes == self._records.scenes:
            return Change(title, records=more)
        layouts = {survey.number: survey.layout for survey in self.surveys}
        differ = partial(pictures_differ, project=self._ledger.path)
        change = regroup(self._ledger, layouts, scenes, title, differ)
        change.records.update(more | self._zones_kept_on_pixels(scenes))
        return change

    def _corrected_scenes(self, numbers: list[int], change: Change) -> list[str]:
        """The names of those scenes whose removal by `change` loses some of the user's work."""
        objects, records, found = self._ledger.objects, self._records, set[int]()
        lost = change.ids[change.rows["survey"] == 0]
        lost = lost[is_corrected(self._ledger, lost)]
        for number in {records.scenes[scene].survey for scene in numbers}:
            survey = self.by_number[number]
            corners = objects.rows["corners"][lost[objects.surveys[lost] == number]]
            if len(corners):
                found.update(survey.layout.scene_at(corners.mean(axis=1)).tolist())
            outlines = [check.outline for check in survey.all_checks]
            if marks := records.marks.get(number):
                outlines += [marks.marked, marks.cleared]
            for scene in survey.scenes.keys() & numbers if outlines else ():
                if without_slivers(shapely.from_wkt(outlines) & survey.layout.shown_by([scene])):
                    found.add(scene)
        return [records.scenes[number].name for number in sorted(found)]

    def _change(self, title: str, scenes: Mapping[int, SceneRecord], more: RecordChanges) -> None:
        ledger, before = self._ledger, self._records.scenes
        change = self._plan(title, scenes, more)
        # What is learnt about a file is a fact, and no step to undo.
        is_fact = not before or (
            scenes.keys() == before.keys()
            and all(scene.date == before[number].date for number, scene in scenes.items())
            and all(section != "runs" for section, _ in change.records)
            and not len(change.ids)
        )
        if not is_fact:
            ledger.edit(change)
        elif ledger.is_altered_by(change):
            ledger.apply(change)

    def _zones_kept_on_pixels(self, scenes: Mapping[int, SceneRecord]) -> RecordChanges:
        """When the only scene is given another CRS, what was drawn on it goes with it."""
        if len(self.surveys) != 1 or not len(scenes) == len(self._records.scenes) == 1:
            return {}
        survey, (scene,), changes = self.surveys[0], scenes.values(), RecordChanges()
        if scene.georeference != survey.georeference:
            for section, zones in {
                "zones": self._records.zones,
                "area": self._records.area,
            }.items():
                shapes = zone_shapes(list(zones.values()), survey.georeference, survey.number)
                for (key, zone), outline in zip(
                    zones.items(), shapely.to_wkt(shapes, -1), strict=True
                ):
                    drawn = Zone(zone.name, outline)
                    changes[section, key] = to_map_zone(drawn, scene.georeference, survey.number)
        return changes

    def _find(self, keys: SceneKeys) -> tuple[list[int], list[str]]:
        """The numbers of these scenes, and the paths of those that could never be read."""
        scenes, numbers, unread = self._records.scenes, list[int](), list[str]()
        paths = {scene.path: number for number, scene in scenes.items()}
        known: dict[object, set[str]] = defaultdict(set)
        for path in (*paths, *self._records.unreadable):
            for key in (paths.get(path), Path(path).resolve(), file_name(path)):
                known[key].add(path)
        for key in [keys] if isinstance(keys, int | str | Path) else keys:
            found = known[Path(key).resolve()] if isinstance(key, str | Path) else known[key]
            found = found or known[str(key)]
            if not found:
                raise SkytallyError(f"The project has no scene {key}.")
            if len(found) > 1:
                raise SkytallyError(
                    f"{len(found)} scenes are named {key}. Give the path of one: "
                    f"{listing(sorted(found), 4)}."
                )
            (path,) = found
            if path in paths:
                numbers.append(paths[path])
            else:
                unread.append(path)
        return numbers, unread

    def _list_sites(self) -> list[Site]:
        members: dict[int, dict[int, SceneRecord]] = defaultdict(dict)
        for number, scene in sorted(self._records.scenes.items()):
            members[scene.survey][number] = scene
        by_site = defaultdict(list)
        for number, scenes in members.items():
            record, survey = self._records.surveys[number], self._made.get(number)
            if not survey or (survey.scenes, survey.georeference) != (scenes, record.georeference):
                layout = Layout.of(scenes, record.georeference)
                survey = survey or Survey(self._project, self._ledger, number, layout)
                self._made[number], survey.layout = survey, layout
            by_site[record.site].append(survey)
        sites, uses = [], Counter[str]()
        for _, surveys in sorted(by_site.items()):
            name = common_name([scene for survey in surveys for scene in survey.scenes.values()])
            uses[name] += 1
            name += f" ({uses[name]})" if uses[name] > 1 else ""
            for survey in surveys:
                survey.name = name
            sites.append(Site(name, {s.date: s for s in sorted(surveys, key=lambda s: s.date)}))
        return sites
