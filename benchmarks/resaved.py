"""Does a scene give the same objects however it is saved? python resaved.py SCENE..."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio import Affine
from rasterio.warp import Resampling, calculate_default_transform, reproject

import skytally

Form = tuple[str, np.ndarray, object, Affine]


def forms(source: rasterio.DatasetReader) -> Iterator[Form]:
    pixels, crs, grid = source.read(), source.crs, source.transform

    def warped(name: str, to_crs: object, to_grid: Affine, width: int, height: int) -> Form:
        out = np.zeros((len(pixels), height, width), np.uint8)
        places = {
            "src_crs": crs,
            "src_transform": grid,
            "dst_crs": to_crs,
            "dst_transform": to_grid,
        }
        reproject(pixels, out, resampling=Resampling.cubic, **places)
        return name, out, to_crs, to_grid

    yield "11-bit", pixels.astype(np.uint16) * 8, crs, grid
    noise = np.random.default_rng(0).integers(8, size=pixels.shape, dtype=np.uint16)
    yield "11-bit, noisy", pixels.astype(np.uint16) * 8 + noise, crs, grid
    yield "float", pixels.astype(np.float32) / 255, crs, grid
    for name, to_crs in (("lon/lat", "EPSG:4326"), ("Web Mercator", "EPSG:3857")):
        yield warped(
            name,
            to_crs,
            *calculate_default_transform(crs, to_crs, *source.shape[::-1], *source.bounds),
        )
    feet = f"+proj=utm +zone={crs.to_epsg() % 100} +datum=WGS84 +units=us-ft"
    yield "feet", pixels, feet, Affine.scale(3937 / 1200) * grid
    yield "south-up", pixels[:, ::-1], crs, grid * Affine(1, 0, 0, 0, -1, source.height)
    side = int(np.hypot(*source.shape))
    middle = Affine.translation(source.width / 2, source.height / 2)
    turned = grid * middle * Affine.rotation(30) * Affine.translation(-side / 2, -side / 2)
    yield warped("turned 30°", crs, turned, side, side)


def matches(plain, other) -> tuple[np.ndarray, np.ndarray]:
    first, second = plain.geometry.to_numpy(), other.geometry.to_numpy()
    left, right = shapely.STRtree(second).query(first)
    shared = shapely.area(shapely.intersection(first[left], second[right]))
    iou = shared / (shapely.area(first[left]) + shapely.area(second[right]) - shared)
    same = (iou >= 0.5) & (plain["class"].to_numpy()[left] == other["class"].to_numpy()[right])
    return left[same], right[same]


def main(scenes: list[str], scratch: Path) -> None:
    """The scenes are 8-bit RGB in a northern UTM zone."""
    for scene in scenes:
        plain = skytally.detect(scene)
        print(f"{Path(scene).name}: {len(plain)} objects")
        with rasterio.open(scene) as source:
            for name, pixels, crs, grid in forms(source):
                count, height, width = pixels.shape
                with rasterio.open(
                    scratch, "w", "GTiff", width, height, count, crs, grid, pixels.dtype
                ) as out:
                    out.write(pixels)
                other = skytally.detect(scratch, crs=plain.crs)
                left, right = matches(plain, other)
                agreement = len(set(left)) / max(len(plain), len(other))
                paired = np.median(
                    other.length_m.to_numpy()[right] / plain.length_m.to_numpy()[left]
                )
                overall = other.length_m.median() / plain.length_m.median()
                lengths = f"of pairs {paired - 1:+.1%}, of all {overall - 1:+.1%}"
                print(f"  {name:14} {agreement:6.1%} agree; median length {lengths}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1:], Path(folder) / "resaved.tif")
