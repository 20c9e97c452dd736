"""A job on a generated scene, beside a plain account of what its numbers must be.

The scene is a lattice of sites with at most one object each. Areas, zones and holes are sets of
sites, so the account needs no geometry, and shares no logic with the product.
"""

import copy
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import product

import geopandas
import numpy as np
import pandas
import pytest
import rasterio
import shapely

from skytally import Audit, Project
from skytally.detection.pipeline import Pipeline
from skytally.inference.detections import Detections
from skytally.inference.runtime import Prediction
from skytally.project.records import Zone
from synthetic import GRID, UTM, WATER, BrightRuntime, corners_of, model_of, paint, save

STEP, COLUMNS, ROWS = 60, 12, 10
SITES = frozenset(product(range(COLUMNS), range(ROWS)))
SITE_M2 = (STEP * 0.5) ** 2
KINDS = ("plane", "ship")  # in the order of BrightRuntime's classes
HOLES = ("nodata", "gap", "fill")  # declared, missing from a mosaic, or just painted black
MODELS = [
    model_of("plane", "ship"),
    model_of("ship", threshold=0.2),
    model_of("plane", threshold=0.7),
]


class RuntimeFor(BrightRuntime):
    """Sees only the classes of one model."""

    def __init__(self, model):
        super().__init__()
        names = model.card.class_names
        self.numbers = np.array([names.index(kind) if kind in names else -1 for kind in KINDS])

    def detect(self, pixels, min_score):
        found = super().detect(pixels, min_score)[0]
        found = Detections(found.corners, found.scores, self.numbers[found.classes])
        return Prediction(found[found.classes >= 0], False)


def box_at(site):
    """The same on every date. No centre is on a border of the audit's cells."""
    column, row = site
    length = (10, 18, 30)[(column + 2 * row) % 3]
    return STEP * column + 33, STEP * row + 27, length, 6, 37 * (column + row)


def band_at(site):
    return {10: "under 6", 18: "6 to 12", 30: "12 to 25"}[box_at(site)[2]]


def block(left, top, right, bottom):
    return frozenset(product(range(left, right), range(top, bottom)))


def outline(sites):
    x, y = np.array(sorted(sites)).T * STEP
    return shapely.union_all(shapely.box(x, y, x + STEP, y + STEP))


@dataclass
class Box:
    name: str
    status: str
    score: float = 1.0
    default: float = 0.0  # the threshold of its model
    rejected: bool = False


@dataclass
class Account:
    boxes: dict = field(default_factory=dict)  # by site
    searched: dict = field(default_factory=lambda: defaultdict(set))  # sites, by class
    checks: dict = field(default_factory=dict)  # classes and sites, by cell
    classes: set = field(default_factory=set)
    modelled: set = field(default_factory=set)
    thresholds: dict = field(default_factory=dict)
    holes: frozenset = frozenset()  # those that a run has come upon
    marked: frozenset = frozenset()
    cleared: frozenset = frozenset()  # which counts for fill alone, as that has pixels
    fringe: frozenset = frozenset()  # round fill, whose outline errs a little on the safe side
    area: frozenset = SITES
    zones: dict = field(default_factory=dict)

    def surveyed(self, *names):
        names, sites = set(names or self.classes), set()
        for classes, own in [*(({n}, s) for n, s in self.searched.items()), *self.checks.values()]:
            sites |= own if names & classes else set()
        return sites - (self.holes - self.cleared) - self.marked

    def share(self, sites, *names):
        """The surveyed share of these sites, with the error that it may have."""
        surveyed = self.surveyed(*names) & sites
        error = 0.15 * len(surveyed & self.fringe) / len(sites) + 0.0011
        return pytest.approx(len(surveyed) / len(sites), abs=error)

    def counted(self, leeway=1.0):
        """The class at each site where an object counts."""
        return {
            site: box.name
            for site, box in self.boxes.items()
            if not box.rejected
            and (
                box.status != "detected"
                or box.score >= leeway * self.thresholds.get(box.name, box.default)
            )
        }

    def counts(self):
        zeros = {name: 0 for name in self.classes if self.surveyed(name)}
        return zeros | Counter(self.counted().values())

    def accept(self, sites):
        for site in self.counted().keys() & sites:
            if self.boxes[site].status == "detected":
                self.boxes[site].status = "accepted"


class Job:
    """Each move is made in the project and in the account."""

    def __init__(self, folder, name, rng, kind_of_hole, earlier=None):
        self.folder, self.rng, self.account, self.history = folder, rng, Account(), []
        self.painted = {
            site: earlier.painted[site]
            if earlier and site in earlier.painted
            else (rng.choice(KINDS), rng.choice([0.9, 0.9, 0.6, 0.32, 0.1]))
            for site in sorted(SITES)
            if rng.random() < ((0.8 if site in earlier.painted else 0.1) if earlier else 0.5)
        }
        # Fill on the edge is a collar, which is nodata.
        inset = int(kind_of_hole == "fill")
        left, top = 2 * rng.randrange(inset, 5 - inset), 2 * rng.randrange(inset, 4 - inset)
        right, bottom = left + rng.choice([2, 4]), top + rng.choice([2, 4])
        self.hole, self.kind_of_hole = block(left, top, right, bottom), kind_of_hole
        if kind_of_hole == "fill":
            self.account.fringe = block(left - 1, top - 1, right + 1, bottom + 1) - self.hole
        self.painted = {site: kind for site, kind in self.painted.items() if site not in self.hole}
        self.project = Project.create(self._scene(name), folder / f"{name}.skytally")

    def _scene(self, name):
        kinds, scores = zip(*self.painted.values(), strict=True)
        planes = [index for index, kind in enumerate(kinds) if kind == "plane"]
        boxes = list(map(box_at, self.painted))
        pixels = paint(STEP * COLUMNS, STEP * ROWS, boxes, scores, planes)
        ground = np.random.default_rng(0).integers(30, 90, pixels.shape, np.uint8)
        pixels = np.where(pixels[0] == WATER, ground, np.maximum(pixels, 1))
        for column, row in self.hole:
            pixels[:, STEP * row : STEP * (row + 1), STEP * column : STEP * (column + 1)] = 0
        if self.kind_of_hole == "gap":
            return self._mosaic(name, pixels)
        return save(
            self.folder / f"{name}.tif", pixels, nodata={"nodata": 0}.get(self.kind_of_hole)
        )

    def _mosaic(self, name, pixels):
        side, sources = 2 * STEP, ""
        for column, row in sorted(SITES - self.hole):
            if column % 2 == row % 2 == 0:
                x, y = STEP * column, STEP * row
                place = GRID * rasterio.Affine.translation(x, y)
                tile = pixels[:, y : y + side, x : x + side]
                path = save(self.folder / f"{name}-{x}-{y}.tif", tile, transform=place)
                sources += (
                    f'<SimpleSource><SourceFilename relativeToVRT="1">{path.name}</SourceFilename>'
                    "<SourceBand>{band}</SourceBand>"
                    f'<SrcRect xOff="0" yOff="0" xSize="{side}" ySize="{side}"/>'
                    f'<DstRect xOff="{x}" yOff="{y}" xSize="{side}" ySize="{side}"/></SimpleSource>'
                )
        bands = "".join(
            f'<VRTRasterBand dataType="Byte">{sources.format(band=band)}</VRTRasterBand>'
            for band in (1, 2, 3)
        )
        (path := self.folder / f"{name}.vrt").write_text(
            f'<VRTDataset rasterXSize="{STEP * COLUMNS}" rasterYSize="{STEP * ROWS}">'
            f"<SRS>{UTM}</SRS><GeoTransform>{str(GRID.to_gdal())[1:-1]}</GeoTransform>"
            f"{bands}</VRTDataset>"
        )
        return path

    def play(self, move):
        before = self.project.history.steps, copy.deepcopy(self.account)
        move(self)
        if self.project.history.steps > before[0]:
            self.history.append(before)

    def site_of(self, frame):
        centres = frame.to_crs(UTM).centroid
        columns, rows = (centres.x - 5e5) // (STEP / 2), (4e6 - centres.y) // (STEP / 2)
        return list(zip(columns.astype(int), rows.astype(int), strict=True))

    def _block(self):
        left, top = self.rng.randrange(COLUMNS - 1), self.rng.randrange(ROWS - 1)
        return block(left, top, left + self.rng.randint(1, 9), top + self.rng.randint(1, 8))

    def _region(self):
        """Two blocks, less a third: often in parts, or with a hole."""
        return ((self._block() | self._block()) - self._block()) & SITES or SITES

    def _some_counted(self, most):
        """Not a box that was drawn over a candidate, which would come out from under it."""
        boxes = self.account.boxes
        sites = [
            site
            for site in sorted(self.account.counted())
            if boxes[site].status != "added" or site not in self.painted
        ]
        return self.rng.sample(sites, min(most, len(sites)))

    def _ids(self, sites):
        frame = self.project.objects()
        return frame.id[[site in sites for site in self.site_of(frame)]]

    def _empty_site(self):
        return self.rng.choice(sorted(SITES - self.painted.keys() - self.account.boxes.keys()))

    def _reclass(self, site, name):
        box = self.account.boxes[site]
        if box.name != name:
            box.name, box.status = name, "added" if box.status == "added" else "edited"
        self.account.classes.add(name)

    def _draw(self, site, name):
        self.project.add(corners_of(box_at(site)), name)
        self.account.boxes[site] = Box(name, "added")
        self.account.classes.add(name)

    def run(self):
        account, model = self.account, self.rng.choice(MODELS)
        sites = self.rng.choice([account.area, self._region()])
        if sites <= self.hole:
            return
        steps = self.project.history.steps
        with self.project.survey.open_scene() as scene:
            runtime = RuntimeFor(model)
            self.project.survey.record(Pipeline(scene, model, device=runtime, area=outline(sites)))
        assert self.project.history.steps == steps + 1
        defaults = model.card.thresholds
        for site in sites & self.painted.keys():
            (kind, score), box = self.painted[site], account.boxes.get(site)
            if kind in defaults and (not box or (box.status == "detected" and not box.rejected)):
                account.boxes[site] = Box(kind, "detected", score, defaults[kind])
        for name in defaults:
            account.searched[name] |= sites
        account.classes |= defaults.keys()
        account.modelled |= defaults.keys()
        account.holes |= self.hole & sites

    def set_area(self):
        self.account.area = sites = self.rng.choice([SITES, self._region()])
        self.project.survey.set_area(None if sites == SITES else outline(sites))

    def add_zone(self):
        name, sites = f"zone {len(self.account.zones)}", self._block()
        self.project.survey.add_zones([Zone(name, outline(sites).wkt)])
        self.account.zones[name] = sites

    def set_threshold(self):
        if names := sorted(self.account.modelled):
            chosen = {self.rng.choice(names): self.rng.choice([0.2, 0.5, 0.7])}
            self.project.set_thresholds(chosen)
            self.account.thresholds |= chosen

    def accept(self):
        sites = self._some_counted(3)
        self.project.accept(self._ids(sites))
        self.account.accept(sites)

    def reject(self):
        sites = self._some_counted(3)
        self.project.reject(self._ids(sites))
        for site in sites:
            self.account.boxes[site].rejected = True

    def change_class(self):
        for site in self._some_counted(1):
            name = self.rng.choice([*KINDS, "pool"])
            self.project.set_class(self._ids([site]), name)
            self._reclass(site, name)

    def draw(self):
        self._draw(self._empty_site(), self.rng.choice([*KINDS, "pool"]))

    def check_cell(self):
        account, column, row = self.account, self.rng.randrange(3), self.rng.randrange(2)
        self.project.mark_checked([3 * row + column])
        sites = block(5 * column, 5 * row, 5 * column + 5, 5 * row + 5) & account.area
        account.checks[column, row] = set(account.classes), sites
        account.accept(sites)

    def mark_obscured(self):
        sites, obscured = self._block() & SITES, self.rng.random() < 0.6
        sites &= self._block() if obscured else sites
        if sites:
            shape = shapely.transform(outline(sites), self.project.survey.georeference.to_map)
            self.project.mark_obscured(shape, obscured)
            account = self.account
            account.marked = account.marked | sites if obscured else account.marked - sites
            if self.kind_of_hole == "fill" and not obscured:
                account.cleared |= sites

    def edit_in_a_gis(self):
        """Delete two boxes, change the class of a third, and copy a fourth to an empty site."""
        if len(chosen := self._some_counted(5)) < 5:
            return
        suffix = self.rng.choice([".gpkg", ".geojson", ".shp"])
        self.project.export(self.folder / f"out{suffix}", overwrite=True)
        frame = geopandas.read_file(self.folder / f"out{suffix}")
        frame, crs = frame.to_crs(UTM), frame.crs
        rows = [self.site_of(frame).index(site) for site in chosen]
        frame.loc[rows[2], "class"] = name = self.rng.choice([*KINDS, "pool"])
        target, duplicate = self._empty_site(), frame.loc[[rows[3]]].copy()
        shape = shapely.Polygon(self.project.survey.georeference.to_map(corners_of(box_at(target))))
        duplicate.geometry = [shape]
        edited = pandas.concat([frame.drop(rows[:2]), duplicate], ignore_index=True)
        edited.to_crs(crs).to_file(self.folder / f"edited{suffix}")
        self.project.import_boxes(self.folder / f"edited{suffix}", absent="reject")
        boxes = self.account.boxes
        boxes[chosen[0]].rejected = boxes[chosen[1]].rejected = True
        self._reclass(chosen[2], name)
        boxes[target] = Box(boxes[chosen[3]].name, "added")

    def audit(self):
        """Every cell, drawing what the models missed, so that the estimates must be exact."""
        account, audit = self.account, Audit(self.project)
        grounds = {name: account.surveyed(name) & account.area for name in account.classes}
        if not (audited := set().union(*grounds.values())):
            return
        audit.start(self.rng.randrange(99))
        seen, counted = set(), account.counted()
        while cell := audit.next_outline:
            for site in audited - seen:
                if cell.contains(shapely.Point(box_at(site)[:2])):
                    seen.add(site)
                    box = account.boxes.get(site)
                    if site in self.painted and site not in counted and not (box and box.rejected):
                        self._draw(site, self.painted[site][0])
            audit.finish_cell()
        assert seen == audited
        account.accept(audited)
        truth = Counter(n for site, n in account.counted().items() if site in grounds.get(n, ()))
        stated = {
            name: (each.counted, each.estimate, each.low, each.high)
            for name, each in audit.estimates().items()
            if grounds.get(name)
        }
        assert stated == {name: (count,) * 4 for name, count in truth.items()}

    def undo(self):
        if self.history:
            steps, self.account = self.history.pop()
            while self.project.history.steps > steps:
                self.project.undo()

    def reopen(self):
        self.project.close()
        self.project, self.history = Project.open(self.project.path), []


MOVES = {
    Job.run: 5,
    Job.set_area: 2,
    Job.add_zone: 3,
    Job.set_threshold: 1,
    Job.accept: 1,
    Job.reject: 2,
    Job.change_class: 1,
    Job.draw: 2,
    Job.check_cell: 2,
    Job.mark_obscured: 2,
    Job.edit_in_a_gis: 3,
    Job.audit: 1,
    Job.undo: 3,
    Job.reopen: 1,
}
