"""Do tiles give what the whole scene gives, and as quickly? python mosaic.py SCENE...

Each scene is cut into nine tiles, abutting and overlapping. The first is also repeated into a
larger scene, which is timed whole and as small tiles.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
from resaved import matches

from skytally import detect

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from deliveries import cut
from synthetic import save

LOSSLESS = {"tiled": True, "compress": "deflate"}


def agreement(scene: Path, overlap: int) -> tuple[int, int]:
    """The objects that agree, and the larger of the two counts."""
    with rasterio.open(scene) as source, tempfile.TemporaryDirectory() as name:
        pixels, grid, crs, folder = source.read(), source.transform, source.crs, Path(name)
        whole = detect(save(folder / "whole.tif", pixels, crs, grid, **LOSSLESS))
        (folder / "tiles").mkdir()
        cut(folder / "tiles", pixels, 3, overlap, grid, crs, **LOSSLESS)
        tiled = detect(folder / "tiles", crs=whole.crs)
    return len(set(matches(whole, tiled)[0])), max(len(whole), len(tiled))


def timing(scene: Path, side: int, tile: int) -> None:
    with rasterio.open(scene) as source, tempfile.TemporaryDirectory() as name:
        grid, crs, folder = source.transform, source.crs, Path(name)
        rows, columns = (np.arange(side) % length for length in source.shape)
        pixels = source.read()[:, rows][:, :, columns]
        whole = save(folder / "whole.tif", pixels, crs, grid, **LOSSLESS)
        (folder / "tiles").mkdir()
        tiles = cut(folder / "tiles", pixels, side // tile, 0, grid, crs, **LOSSLESS)
        detect(tiles[0])  # so that neither pays for the imports
        seconds = []
        for path in (whole, folder / "tiles"):
            start = time.process_time()
            detect(path)
            seconds.append(time.process_time() - start)
    print(
        f"{side} px whole: {seconds[0]:.1f} s of processor time; as {len(tiles)} tiles of "
        f"{tile} px: {seconds[1]:.1f} s, or {seconds[1] / seconds[0]:.2f} times that"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="+", type=Path)
    parser.add_argument("--side", type=int, default=4096)
    parser.add_argument("--tile", type=int, default=512)
    options = parser.parse_args()
    for overlap in (0, 130):
        same, total = np.sum([agreement(scene, overlap) for scene in options.scenes], axis=0)
        print(f"Overlap of {overlap} px: {same} of {total} objects agree ({same / total:.1%})")
    timing(options.scenes[0], options.side, options.tile)
