"""The cells of the sweep for misses."""

from typing import Protocol

import numpy as np
import shapely

from skytally.geo.boxes import Indices
from skytally.geo.regions import prepared
from skytally.geo.tiling import Rect, cores
from skytally.geo.georeference import Georeference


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
    extent = grid.georeference.extent
    columns = (x.clip(0, extent.width - 1) // grid.cell).astype(np.intp)
    rows = (y.clip(0, extent.height - 1) // grid.cell).astype(np.intp)
    return rows * -(-extent.width // grid.cell) + columns


def sweep_order(grid: Swept, ground: shapely.Geometry | None) -> list[int]:
    """The numbers of the cells that touch `ground`, to and fro like a plough."""
    cells = np.array(sweep_cells(grid))
    rows = cells[:, 1] // grid.cell
    order = np.lexsort((np.where(rows % 2, -cells[:, 0], cells[:, 0]), rows))
    if ground is not None and not ground.is_empty:
        insides = shapely.box(*(cells[order] + [1, 1, -1, -1]).T)
        order = order[shapely.intersects(prepared(ground), insides)]
    return order.tolist()
