"""Every object of a project, as columns. An object's id is its row, and row 0 is never used."""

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
    "states": np.uint8,  # an index into STATUS_NAMES
    "ranks": np.float64,  # what a threshold is compared with
}
REJECTED = len(Status)
_FEW = 3000


class Objects:
    x: NDArray[np.float32]
    y: NDArray[np.float32]
    reach: NDArray[np.float32]
    classes: Indices
    runs: NDArray[np.uint32]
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
        self._cover(np.flatnonzero(self._is_drawn(slice(None))))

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
        left_behind = self.rows["corners"][ids[self._is_drawn(ids)]]
        self.rows[ids] = rows
        self._derive(ids)
        # What a box of the user's hid before it moved may now show again.
        freed = self.near(left_behind, self.states == Status.DETECTED)
        self._derive(freed)
        touched = self.rows["corners"][np.union1d(ids[self.states[ids] != Status.GONE], freed)]
        self._cover(self.near(touched, self._is_drawn(slice(None))))

    def classes_in_use(self) -> list[int]:
        if self._in_use is None:
            self._in_use = np.flatnonzero(np.bincount(self.classes, self.states)).tolist()
        return self._in_use

    def near(self, corners: Floats, among: Flags) -> Indices:
        """Ids, out of `among`, of at least all the objects that touch these boxes."""
        if not len(corners):
            return np.empty(0, np.intp)
        bounds = envelopes(corners)
        low, high = bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)
        ids = np.flatnonzero(among & self.within(*low, *high))
        if len(ids) < _FEW:
            return ids
        # Scattered boxes span the scene, so narrow it down by the cells that they touch.
        cell = max(16.0, float((high - low).max()) / 512)
        touched = touched_cells((bounds - np.tile(low, 2)) / cell + [0, 0, 2, 2])
        columns = ((self.x[ids] - low[0]) / cell + 1).clip(0, touched.shape[1] - 1).astype(np.intp)
        rows = ((self.y[ids] - low[1]) / cell + 1).clip(0, touched.shape[0] - 1).astype(np.intp)
        return ids[touched[rows, columns] | (self.reach[ids] > cell)]

    def within(self, left: float, top: float, right: float, bottom: float) -> Flags:
        """The objects that may reach into these bounds."""
        across = np.abs(self.x - np.float32((left + right) / 2)) - np.float32((right - left) / 2)
        down = np.abs(self.y - np.float32((top + bottom) / 2)) - np.float32((bottom - top) / 2)
        return np.maximum(across, down, out=across) <= self.reach

    def _is_drawn(self, ids: Indices | slice) -> Flags:
        return (self.states[ids] == Status.EDITED) | (self.states[ids] == Status.ADDED)

    def _cover(self, drawn: Indices) -> None:
        """A model's box under one of the user's is the same object, and never counts."""
        corners = self.rows["corners"]
        under = self.near(corners[drawn], self.states == Status.DETECTED)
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
