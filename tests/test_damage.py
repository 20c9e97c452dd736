"""A damaged block is an error that names its place, and a gap in a mosaic is not surveyed."""

import logging
import subprocess

import numpy as np
import pytest
import rasterio
import shapely
from rasterio import Affine

from skytally import SkytallyError
from skytally.raster.scene import Scene
from synthetic import GRID, paint, save, search
from test_rasters import photograph

JPEG = {"compress": "jpeg", "photometric": "ycbcr"}
PLACE = "columns 256 to 512, rows 512 to 768, near x 500192, y 3999680"
OVERWRITES = {
    "zeros": bytes(4096),
    "one sector": bytes(512),
    "ones": b"\xff" * 4096,
    "noise": np.random.default_rng(0).bytes(4096),
    "text": b"0123456789abcdef" * 256,
}


def damaged(folder, overwrite=OVERWRITES["zeros"], at=0.4, **options):
    path = save(folder / "a.tif", photograph(1024) // 2, tiled=True, **options)
    with rasterio.open(path) as dataset:
        offset, size = (
            int(dataset.get_tag_item(f"BLOCK_{part}_1_2", "TIFF", 1)) for part in ("OFFSET", "SIZE")
        )
    with path.open("r+b") as file:
        file.seek(offset + int(at * (size - len(overwrite))))
        file.write(overwrite)
    return path


@pytest.mark.parametrize("at", [0.05, 0.5, 0.95])
@pytest.mark.parametrize("overwrite", OVERWRITES)
def test_a_damaged_jpeg_tile_is_named_by_either_read_path(tmp_path, capfd, overwrite, at):
    with Scene(damaged(tmp_path, OVERWRITES[overwrite], at, **JPEG)) as scene:
        for side in (1024, 300, 300):  # OpenCV, GDAL, and GDAL's cache
            with pytest.raises(SkytallyError, match=PLACE):
                scene.read(scene.extent, side, side)
        assert scene.read((512, 0, 1024, 1024), 512, 1024).valid is None
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    "compress", ["jpeg", "deflate", "lzw", "zstd", "webp", "lzma", "lerc", "packbits"]
)
def test_a_run_stops_at_a_damaged_block_of_any_compression(tmp_path, compress):
    with pytest.raises(SkytallyError, match=PLACE):
        search(damaged(tmp_path, compress=compress))


@pytest.mark.parametrize("compress", ["jpeg", "deflate", "zstd", "webp"])
def test_blank_blocks_are_not_taken_for_damage(tmp_path, compress):
    blocks = {"tiled": True, "blockxsize": 1024, "blockysize": 1024, "compress": compress}
    with Scene(save(tmp_path / "a.tif", paint(1024, 1024), **blocks)) as scene:
        assert np.ptp(scene.read(scene.extent, 1024, 1024).values) < 3


def test_zeros_that_decode_without_a_warning_are_found(tmp_path):
    with pytest.raises(SkytallyError, match=f"{PLACE}.*zeros"):
        search(damaged(tmp_path, jpeg_quality=100, jpegtablesmode=3, **JPEG))


def test_damage_is_found_through_a_mosaic_with_logging_turned_down(tmp_path, caplog):
    caplog.set_level(logging.CRITICAL, "rasterio")
    subprocess.run(["gdalbuildvrt", tmp_path / "a.vrt", damaged(tmp_path, **JPEG)], check=True)
    with pytest.raises(SkytallyError, match="columns 256 to 384, rows 512 to 640"):
        search(tmp_path / "a.vrt")


@pytest.mark.parametrize("options", [[], ["-vrtnodata", "0"], ["-addalpha"], ["-tr", ".3", ".3"]])
def test_a_gap_in_a_mosaic_is_neither_surveyed_nor_obscured(tmp_path, options):
    tiles = [
        save(
            tmp_path / f"{x}-{y}.tif",
            paint(200, 200, [(100, 100, 40, 10, 30)]),
            transform=GRID * Affine.translation(x, y),
        )
        for x in (0, 200, 400)
        for y in (0, 200, 400)
        if (x, y) != (200, 200)
    ]
    subprocess.run(["gdalbuildvrt", *options, tmp_path / "a.vrt", *tiles], check=True)
    found, results = search(tmp_path / "a.vrt")
    whole = shapely.union_all([result.visited for result in results])
    missing = whole - shapely.union_all([result.surveyed for result in results]).buffer(0.01)
    assert len(found) == 8
    assert missing.area / whole.area == pytest.approx(1 / 9, rel=0.05)
    assert missing.centroid.distance(whole.centroid) < 8
    assert all(result.obscured.is_empty for result in results)
