"""A job whose tiles come, go and change their dates, beside a plain account of its numbers.

As in random_jobs.py, the ground is a lattice of spots with at most one object each. A tile shows
three by three of them. The last column of tiles lies far from the others.
"""

import copy
from dataclasses import dataclass, field
from itertools import product

import geopandas
import numpy as np
import shapely
from rasterio import Affine

import skytally
from random_jobs import STEP, block, box_at, outline
from skytally import Audit, Project
from skytally.project.records import MapZone
from synthetic import GRID, UTM, corners_of, paint, save

DATES = ("2019", "2021", "2023-06-30")
SLOTS = list(product((0, 1, 2, 40), (0, 1)))


def spots_of(slot):
    return block(3 * slot[0], 3 * slot[1], 3 * slot[0] + 3, 3 * slot[1] + 3)


def on_map(shape):
    return shapely.transform(shape, lambda pixels: pixels * [0.5, -0.5] + [5e5, 4e6])


@dataclass
class Tile:
    slot: tuple
    date: str
    painted: set
    searched: bool = False
    statuses: dict = field(default_factory=dict)  # by spot


class Delivery:
    """Each move is made in the project and in the account, which is `tiles` and `zones`."""

    def __init__(self, folder, rng):
        self.folder, self.rng, self.written, self.history = folder, rng, 0, []
        self.tiles, self.zones = {}, {}
        self.project = Project.create([self._write() for _ in range(5)], folder / "job.skytally")

    def play(self, move):
        before = self.project.history.steps, copy.deepcopy((self.tiles, self.zones))
        move(self)
        if self.project.history.steps > before[0]:
            self.history.append(before)

    def objects(self):
        """The status of each object, by date, scene and spot."""
        return {
            (tile.date, name, spot): status
            for name, tile in self.tiles.items()
            for spot, status in tile.statuses.items()
        }

    def counted(self, date):
        objects = self.objects().items()
        return {spot for (own, _, spot), status in objects if own == date and status != "rejected"}

    def surveyed(self, date):
        tiles = (tile for tile in self.tiles.values() if tile.date == date and tile.searched)
        return set().union(*(spots_of(tile.slot) for tile in tiles))

    def keys_of(self, frame):
        centres = frame.to_crs(UTM).centroid
        columns, rows = (centres.x - 5e5) // (STEP / 2), (4e6 - centres.y) // (STEP / 2)
        spots = zip(columns.astype(int), rows.astype(int), strict=True)
        return list(zip(frame.date, frame.scene, spots, strict=True))

    def _free(self):
        taken = {(tile.slot, tile.date) for tile in self.tiles.values()}
        return [pair for pair in product(SLOTS, DATES) if pair not in taken]

    def _write(self):
        (slot, date), self.written = self.rng.choice(self._free()), self.written + 1
        painted = {spot for spot in sorted(spots_of(slot)) if self.rng.random() < 0.6}
        left, top = 3 * STEP * np.array(slot)
        boxes = [(x - left, y - top, *rest) for x, y, *rest in map(box_at, sorted(painted))]
        path = self.folder / f"t{self.written}_{date}.tif"
        place = GRID * Affine.translation(left, top)
        self.tiles[path.name] = Tile(slot, date, painted)
        return save(path, paint(3 * STEP, 3 * STEP, boxes), transform=place)

    def _some(self, most):
        """Ids and keys of objects that count."""
        frame = self.project.objects()
        pairs = sorted(zip(frame.id, self.keys_of(frame), strict=True))
        return self.rng.sample(pairs, min(most, len(pairs)))

    def add_tiles(self):
        if len(self._free()) > 8:
            self.project.add_scenes([self._write() for _ in range(self.rng.randint(1, 3))])

    def remove_tile(self):
        if len(self.tiles) > 1:
            self.project.remove_scenes(
                name := self.rng.choice(sorted(self.tiles)), discard_corrections=True
            )
            del self.tiles[name]

    def change_date(self):
        tile = self.tiles[name := self.rng.choice(sorted(self.tiles))]
        if dates := [date for slot, date in self._free() if slot == tile.slot]:
            tile.date = self.rng.choice(dates)
            self.project.set_date(name, tile.date)

    def run(self):
        skytally.detect(self.project, model="bright")
        for tile in self.tiles.values():
            tile.searched = True
            tile.statuses = dict.fromkeys(tile.painted, "detected") | tile.statuses

    def reject(self):
        for number, (_, name, spot) in self._some(2):
            self.project.reject(number)
            self.tiles[name].statuses[spot] = "rejected"

    def draw(self):
        tile = self.tiles[name := self.rng.choice(sorted(self.tiles))]
        if empty := sorted(spots_of(tile.slot) - tile.painted - tile.statuses.keys()):
            spot = self.rng.choice(empty)
            (number,) = [s.survey for s in self.project.scenes.values() if s.name == name]
            (survey,) = [survey for survey in self.project.surveys if survey.number == number]
            survey.add(on_map(shapely.Polygon(corners_of(box_at(spot)))), "ship")
            tile.statuses[spot] = "added"

    def add_zone(self):
        left, top = self.rng.choice([*range(8), 119]), self.rng.randrange(5)
        spots = block(left, top, left + self.rng.randint(1, 6), top + self.rng.randint(1, 4))
        name = f"zone {len(self.zones)}"
        self.project.add_zones([MapZone(name, on_map(outline(spots)).wkt, UTM)])
        self.zones[name] = spots

    def edit_in_a_gis(self):
        """Delete one box, while another tile arrives."""
        if len(chosen := self._some(9)) < 9:
            return
        self.project.export(self.folder / "out.gpkg", overwrite=True)
        frame, (number, (date, name, spot)) = (
            geopandas.read_file(self.folder / "out.gpkg"),
            chosen[0],
        )
        if len(self.counted(date)) > 1:
            frame[frame.id != number].to_file(self.folder / "edited.gpkg")
            self.add_tiles()
            self.project.import_boxes(self.folder / "edited.gpkg", absent="reject")
            self.tiles[name].statuses[spot] = "rejected"

    def audit(self):
        """Every cell of one date, so that the estimate must be exact."""
        date = self.rng.choice(self.project.dates)
        if truth := self.counted(date) & self.surveyed(date):
            (audit := Audit(self.project, date)).start(self.rng.randrange(99))
            while audit.next_outline:
                audit.finish_cell()
            estimate = audit.estimates()["ship"]
            assert (estimate.counted, estimate.low, estimate.high) == (len(truth),) * 3
            for tile in self.tiles.values():
                for spot, status in tile.statuses.items():
                    if (tile.date, status) == (date, "detected"):
                        tile.statuses[spot] = "accepted"

    def undo(self):
        if self.history:
            steps, (self.tiles, self.zones) = self.history.pop()
            while self.project.history.steps > steps:
                self.project.undo()

    def reopen(self):
        self.project.close()
        self.project, self.history = Project.open(self.project.path), []


DELIVERY_MOVES = {
    Delivery.add_tiles: 3,
    Delivery.remove_tile: 2,
    Delivery.change_date: 4,
    Delivery.run: 3,
    Delivery.reject: 2,
    Delivery.draw: 2,
    Delivery.add_zone: 2,
    Delivery.edit_in_a_gis: 2,
    Delivery.audit: 1,
    Delivery.undo: 3,
    Delivery.reopen: 1,
}
