"""One picture, delivered as tiles."""

import numpy as np
import rasterio.warp
from rasterio import Affine

from skytally.detection.pipeline import Pipeline
from skytally.inference.detections import Detections
from skytally.raster.members import Member
from skytally.raster.scene import Scene
from synthetic import GRID, MODEL, UTM, BrightRuntime, save


def cut(folder, pixels, count=3, overlap=0, grid=GRID, crs=UTM, **options):
    """The paths of `count` × `count` tiles, row by row."""
    rows, columns = (np.linspace(0, side, count + 1, dtype=int) for side in pixels.shape[1:])
    return [
        save(
            folder / f"r{row}c{column}.tif",
            pixels[:, top : rows[row + 1] + overlap, left : columns[column + 1] + overlap],
            crs,
            grid * Affine.translation(left, top),
            **options,
        )
        for row, top in enumerate(rows[:-1])
        for column, left in enumerate(columns[:-1])
    ]


def reproject(path, crs=UTM, size=None, target=None):
    """Rewrites a scene in another CRS or pixel size, with a collar of nodata."""
    with rasterio.open(path) as source:
        pixels, old = source.read(), {"src_transform": source.transform, "src_crs": source.crs}
        grid, width, height = rasterio.warp.calculate_default_transform(
            source.crs, crs, source.width, source.height, *source.bounds, resolution=size
        )
    out = np.zeros((len(pixels), height, width), pixels.dtype)
    method = rasterio.warp.Resampling.bilinear
    rasterio.warp.reproject(pixels, out, **old, dst_transform=grid, dst_crs=crs, resampling=method)
    return save(target or path, out, crs, grid, nodata=0)


def members(paths):
    found = []
    for path in paths:
        with Scene(path) as scene:
            found.append(Member.of(scene))
    return found


def search_parts(mosaic, model=MODEL, runtime=None):
    """The detections of all parts, and each part's pipeline with its results."""
    runs = []
    for part in mosaic.parts():
        pipeline = Pipeline(part, model, device=runtime or BrightRuntime())
        runs.append((pipeline, list(pipeline)))
    found = Detections.joined([tile.detections for _, tiles in runs for tile in tiles])
    return found.without_duplicates(), runs
