"""The cells of the sweep for misses."""

import numpy as np
import shapely

from skytally.geo.boxes import Indices
from skytally.geo.regions import prepared
from skytally.geo.tiling import Rect, cores
from skytally.project.records import SceneRecord


def sweep_cells(scene: SceneRecord) -> list[Rect]:
    """Row by row. A cell's place in this list is its number."""
    return cores(scene.georeference.extent, scene.cell)


def cell_numbers(scene: SceneRecord, x: np.ndarray, y: np.ndarray) -> Indices:
    extent = scene.georeference.extent
    columns = (x.clip(0, extent.width - 1) // scene.cell).astype(np.intp)
    rows = (y.clip(0, extent.height - 1) // scene.cell).astype(np.intp)
    return rows * -(-extent.width // scene.cell) + columns


def sweep_order(scene: SceneRecord, ground: shapely.Geometry | None) -> list[int]:
    """The numbers of the cells that touch `ground`, to and fro like a plough."""
    cells = np.array(sweep_cells(scene))
    rows = cells[:, 1] // scene.cell
    order = np.lexsort((np.where(rows % 2, -cells[:, 0], cells[:, 0]), rows))
    if ground is not None and not ground.is_empty:
        insides = shapely.box(*(cells[order] + [1, 1, -1, -1]).T)
        order = order[shapely.intersects(prepared(ground), insides)]
    return order.tolist()
