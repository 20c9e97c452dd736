"""The cells of the sweep for misses."""

from typing import Protocol

import numpy as np
import shapely

from skytally.geo.boxes import Indices
from skytally.geo.georeference import Georeference
from skytally.geo.regions import prepared
from skytally.geo.tiling import Rect, cores


class Swept(Protocol):
    """A survey, or a scene by itself."""

    @property
    def georeference(self) -> Georeference: ...

    @property
    def cell(self) -> int: ...


def sweep_cells(grid: Swept) -> list[Rect]:
    """Row by row. A cell's place in this list is its number."""
    return cores(grid.georeference.extent, grid.cell)


def cell_numbers(grid: Swept, x: np.ndarray, y: np.ndarray) -> Indices:
    return cells_at(grid.georeference.extent, grid.cell, x, y)


def cells_at(extent: Rect, side: int, x: np.ndarray, y: np.ndarray) -> Indices:
    """The number, row by row, of the square cell that holds each point or is nearest to it."""
    columns = (x.clip(0, extent.width - 1) // side).astype(np.intp)
    rows = (y.clip(0, extent.height - 1) // side).astype(np.intp)
    return rows * -(-extent.width // side) + columns


def sweep_order(grid: Swept, ground: shapely.Geometry | None) -> list[int]:
    """The numbers of the cells that touch `ground`, to and fro like a plough."""
    cells = np.array(sweep_cells(grid))
    rows = cells[:, 1] // grid.cell
    order = np.lexsort((np.where(rows % 2, -cells[:, 0], cells[:, 0]), rows))
    if ground is not None and not ground.is_empty:
        insides = shapely.box(*(cells[order] + [1, 1, -1, -1]).T)
        order = order[shapely.intersects(prepared(ground), insides)]
    return order.tolist()
