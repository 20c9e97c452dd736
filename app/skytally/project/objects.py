"""Every object of a project, as columns. An object's id is its row, and row 0 is never used."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skytally.geo.boxes import Flags, Floats, Indices, envelopes
from skytally.geo.masks import touched_cells
from skytally.geo.overlap import match_boxes

Rows = NDArray[Any]

ROW = np.dtype(
    [
        ("corners", "<f8", (4, 2)),
        ("origin", "<f4", (4, 2)),  # where a model put it; zeros for a box drawn by hand
        ("score", "<f8"),
        ("run", "<u4"),
        ("class", "<u2"),
        ("origin_class", "<u2"),
        ("status", "u1"),
        ("rejected", "u1"),
        ("survey", "<u2"),  # in whose pixels the corners are
        # The id of a box that another model put on the same object, under another class.
        ("duplicate_of", "<u4"),
    ]
)


class Status(IntEnum):
    GONE = 0  # never used, undone, or no longer found; its id waits in case it is found again
    DETECTED = 1
    ACCEPTED = 2
    EDITED = 3
    ADDED = 4


STATUS_NAMES = np.array([status.name.lower() for status in Status] + ["rejected"], dtype=object)

# What a scan over all objects reads is copied out of the rows, where it is ten times slower.
_HOT = {
    "x": np.float32,
    "y": np.float32,
    "reach": np.float32,  # from the centre to the farthest side of the envelope
    "classes": np.intp,
    "runs": np.uint32,
    "surveys": np.uint16,
    "duplicates_of": np.uint32,
    "states": np.uint8,  # an index into STATUS_NAMES
    "ranks": np.float64,  # what a threshold is compared with
}
REJECTED = len(Status)
MAX_SURVEYS = np.iinfo(np.uint16).max
_FEW = 3000


def by_survey(surveys: NDArray[np.uint16]) -> Iterator[tuple[int, Indices]]:
    """Each survey's number, with the places in `surveys` that hold it."""
    order = np.argsort(surveys, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(surveys[order])) + 1):
        if len(places):
            yield int(surveys[places[0]]), places


class Objects:
    x: NDArray[np.float32]
    y: NDArray[np.float32]
    reach: NDArray[np.float32]
    classes: Indices
    runs: NDArray[np.uint32]
    surveys: NDArray[np.uint16]
    duplicates_of: NDArray[np.uint32]
    states: NDArray[np.uint8]
    ranks: Floats
    rows: Rows
    _in_use: list[int] | None

    def __init__(self, rows: Rows | None = None) -> None:
        rows = np.zeros(1, ROW) if rows is None else rows
        self._spare = {name: np.zeros(0, kind) for name, kind in (_HOT | {"rows": ROW}).items()}
        self._resize(len(rows))
        self.rows[:] = rows
        self._derive(slice(None))
        drawn = np.flatnonzero(self._is_drawn(slice(None)))
        for survey, places in by_survey(self.surveys[drawn]):
            self._cover(drawn[places], self.surveys == survey)

    def __len__(self) -> int:
        """One more than the highest id."""
        return len(self.rows)

    def get(self, ids: Indices) -> Rows:
        """Ids past the end read as gone."""
        rows = np.zeros(len(ids), ROW)
        known = ids < len(self)
        rows[known] = self.rows[ids[known]]
        return rows

    def put(self, ids: Indices, rows: Rows) -> None:
        if not len(ids):
            return
        self._resize(max(len(self), int(ids.max()) + 1))
        was_drawn = self.rows[ids[self._is_drawn(ids)]]
        self.rows[ids] = rows
        self._derive(ids)
        live, drawn = ids[self.states[ids] != Status.GONE], self._is_drawn(slice(None))
        for survey in np.union1d(was_drawn["survey"], self.surveys[live]):
            own = self.surveys == survey
            # What a box of the user's hid before it moved may now show again.
            left_behind = was_drawn["corners"][was_drawn["survey"] == survey]
            freed = self.near(left_behind, own & (self.states == Status.DETECTED))
            self._derive(freed)
            if (own & drawn).any():
                touched = self.rows["corners"][np.union1d(live[own[live]], freed)]
                self._cover(self.near(touched, own & drawn), own)

    def outranked(self, counted: Flags) -> Indices:
        """Where models put boxes of different classes on one object, all but the best that counts.

        A box that the user has accepted is never outranked.
        """
        later = np.flatnonzero(self.duplicates_of)
        ids = np.union1d(later, self.duplicates_of[later]).astype(np.intp)
        ids = ids[counted[ids] & (self.states[ids] <= Status.ACCEPTED)]
        groups = np.where(self.duplicates_of[ids], self.duplicates_of[ids], ids)
        order = np.lexsort((-self.ranks[ids], groups))
        rest = ids[order[1:]][np.diff(groups[order]) == 0]
        return rest[self.states[rest] == Status.DETECTED]

    def classes_in_use(self) -> list[int]:
        if self._in_use is None:
            self._in_use = np.flatnonzero(np.bincount(self.classes, self.states)).tolist()
        return self._in_use

    def near(self, corners: Floats, among: Flags) -> Indices:
        """Ids of at least all the objects that touch these boxes. `among` is of one survey."""
        if not len(corners):
            return np.empty(0, np.intp)
        bounds = envelopes(corners)
        low, high = bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)
        ids = self.ids_within((*low, *high), among)
        if len(ids) < _FEW:
            return ids
        # Scattered boxes span the scene, so narrow it down by the cells that they touch.
        cell = max(16.0, float((high - low).max()) / 512)
        touched = touched_cells((bounds - np.tile(low, 2)) / cell + [0, 0, 2, 2])
        columns = ((self.x[ids] - low[0]) / cell + 1).clip(0, touched.shape[1] - 1).astype(np.intp)
        rows = ((self.y[ids] - low[1]) / cell + 1).clip(0, touched.shape[0] - 1).astype(np.intp)
        return ids[touched[rows, columns] | (self.reach[ids] > cell)]

    def within(self, left: float, top: float, right: float, bottom: float) -> Flags:
        """The objects, of any survey, that may reach into these bounds of their own pixels."""
        return self._reach_into((left, top, right, bottom), slice(None))

    def ids_within(self, bounds: tuple[float, ...], among: Flags) -> Indices:
        """As `within`, in time that follows the number in `among` where that is small."""
        if np.count_nonzero(among) > len(self) // 8:
            return np.flatnonzero(among & self.within(*bounds))
        ids = np.flatnonzero(among)
        return ids[self._reach_into(bounds, ids)]

    def _reach_into(self, bounds: tuple[float, ...], ids: Indices | slice) -> Flags:
        left, top, right, bottom = bounds
        x, y = self.x[ids], self.y[ids]
        across = np.abs(x - np.float32((left + right) / 2)) - np.float32((right - left) / 2)
        down = np.abs(y - np.float32((top + bottom) / 2)) - np.float32((bottom - top) / 2)
        return np.maximum(across, down, out=across) <= self.reach[ids]

    def _is_drawn(self, ids: Indices | slice) -> Flags:
        return (self.states[ids] == Status.EDITED) | (self.states[ids] == Status.ADDED)

    def _cover(self, drawn: Indices, survey: Flags) -> None:
        """A model's box under one of the user's is the same object, and never counts."""
        corners = self.rows["corners"]
        under = self.near(corners[drawn], survey & (self.states == Status.DETECTED))
        covered, _ = match_boxes(
            corners[under], self.classes[under], corners[drawn], self.classes[drawn]
        )
        self.ranks[under[covered]] = -np.inf

    def _derive(self, ids: Indices | slice) -> None:
        self._in_use = None
        rows = self.rows[ids]
        left, top, right, bottom = envelopes(rows["corners"].astype(np.float32)).T
        self.x[ids], self.y[ids] = (left + right) / 2, (top + bottom) / 2
        self.reach[ids] = np.maximum(right - left, bottom - top) / 2 + 0.1
        self.classes[ids], self.runs[ids] = rows["class"], rows["run"]
        self.surveys[ids], self.duplicates_of[ids] = rows["survey"], rows["duplicate_of"]
        states = self.states[ids] = np.where(rows["rejected"], REJECTED, rows["status"])
        rank_by_state = np.array([-np.inf, 0, np.inf, np.inf, np.inf, -np.inf])
        self.ranks[ids] = np.where(states == Status.DETECTED, rows["score"], rank_by_state[states])

    def _resize(self, count: int) -> None:
        for name, spare in self._spare.items():
            if count > len(spare):
                # Room to grow, so that adding one box does not copy a million.
                grown = np.zeros(count + count // 4 + 256, spare.dtype)
                if name == "ranks":
                    grown[:] = -np.inf
                grown[: len(spare)] = spare
                self._spare[name] = grown
            setattr(self, name, self._spare[name][:count])
