"""Cloud and fill are obscured ground. Roofs, snow, aprons, shadow, water and haze are not."""

import numpy as np
import pytest
import shapely
from rasterio import Affine

from painted import CLOUDS, covered, fractal, opacity, town
from skytally.inference.detections import Detections
from skytally.inference.runtime import Prediction
from synthetic import GRID, BrightRuntime, paint, save, search

SIDE_M, GSD = 320, 0.5
TOWN = town(SIDE_M, GSD)
SHAPE = TOWN.shape[1:]
HOLE = np.s_[:, 200:332, 180:356]  # 88 × 66 m
JPEG = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr"}


class Blind(BrightRuntime):
    def __init__(self, tile):
        self.tile = tile

    def detect(self, pixels, min_score):
        return Prediction(Detections())


def obscured(folder, pixels, gsd=GSD, tile=256, resolution=None, turn=0, **options):
    grid = GRID * Affine.rotation(turn) * Affine.scale(gsd / 0.5)
    path = save(folder / "a.tif", pixels, transform=grid, **options)
    tiles = search(path, Blind(tile), resolution=resolution or gsd)[1]
    for each in tiles:
        assert (each.surveyed & each.obscured).area < 1e-3
    whole = sum(each.surveyed.area + each.obscured.area for each in tiles)
    assert whole == pytest.approx(pixels[0].size, rel=0.01)
    return shapely.union_all([each.obscured for each in tiles])


def assert_hides(ground, alpha):
    """All that is three-quarters veiled, and little that is clear."""
    rows, columns = np.indices(alpha.shape)[:, ::4, ::4] + 0.5
    inside, alpha = shapely.contains_xy(ground, columns, rows), alpha[::4, ::4]
    assert inside[alpha > 0.75].mean() > 0.98
    assert (inside & (alpha < 0.05)).sum() < 0.25 * inside.sum()


def deep(pixels):
    """As an 11-bit sensor would show it."""
    noise = np.random.default_rng(0).normal(0, 3, pixels.shape)
    return (pixels * 3.1 + 180 + noise).astype(np.uint16)


def with_patch(values, where=HOLE, pixels=TOWN):
    pixels = pixels.copy()
    pixels[where] = np.clip(values, 0, np.iinfo(pixels.dtype).max)
    return pixels


def noisy(level, spread, where=HOLE):
    return level + np.random.default_rng(0).normal(0, spread, TOWN[where].shape[1:])


@pytest.mark.parametrize("options", [{}, JPEG], ids=["lossless", "jpeg"])
@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (128, 128, 128), (255, 0, 255)])
def test_a_filled_hole_is_obscured(tmp_path, colour, options):
    found = obscured(tmp_path, with_patch(np.reshape(colour, (3, 1, 1))), **options)
    hole = shapely.box(180, 200, 356, 332)
    assert found.covers(hole.buffer(-2))
    assert hole.buffer(10, join_style="mitre").covers(found)


@pytest.mark.parametrize("value", [0, 1, 700, 2047, 65535])
def test_a_filled_hole_in_a_deep_scene_is_obscured(tmp_path, value):
    found = obscured(tmp_path, with_patch(value, pixels=deep(TOWN)))
    assert found.area == pytest.approx(176 * 132, rel=0.2)


def test_a_hole_wider_than_any_tile_and_a_narrow_strip_are_obscured(tmp_path):
    pixels = with_patch(0, np.s_[:, 100:1500, 100:1500], town(800, GSD))
    pixels[:, 20:44, 100:600] = 0
    found = obscured(tmp_path, pixels)
    assert found.covers(shapely.box(100, 100, 1500, 1500) | shapely.box(102, 22, 598, 42))


@pytest.mark.parametrize("kind", CLOUDS)
@pytest.mark.parametrize("saved_as", ["jpeg", "11-bit", "grey"])
def test_cloud_is_obscured(tmp_path, kind, saved_as):
    shape, look = CLOUDS[kind]
    alpha = opacity(SHAPE, GSD, **shape)
    pixels = covered(TOWN, GSD, alpha, **look)
    pixels = {"jpeg": pixels, "11-bit": deep(pixels), "grey": pixels[1:2]}[saved_as]
    assert_hides(obscured(tmp_path, pixels, **JPEG if saved_as == "jpeg" else {}), alpha)


@pytest.mark.parametrize("gsd", [0.1, 1.2, 3])
def test_cloud_is_obscured_at_any_pixel_size(tmp_path, gsd):
    scale = max(0.5, gsd)
    pixels = town(round(SIDE_M * scale), gsd)
    alpha = opacity(pixels.shape[1:], gsd, (170 * scale, 130 * scale), edge=30 * scale, ragged=5)
    assert_hides(obscured(tmp_path, covered(pixels, gsd, alpha, billows=5), gsd), alpha)


@pytest.mark.parametrize("size", [(290, 290), (2000, 2000)])
def test_cloud_over_most_or_all_of_a_scene_is_obscured(tmp_path, size):
    alpha = opacity(SHAPE, GSD, size, edge=20)
    assert_hides(obscured(tmp_path, covered(TOWN, GSD, alpha, billows=6)), alpha)


def test_tiles_resolution_and_grid_do_not_change_what_is_obscured(tmp_path):
    shape, look = CLOUDS["billowy"]
    pixels = covered(TOWN, GSD, opacity(SHAPE, GSD, **shape), **look)
    pixels[:, 20:100, 30:150] = 0
    first = obscured(tmp_path, pixels, tile=1024)
    for settings in (
        *({"tile": tile} for tile in (128, 200, 256, 540)),
        *({"resolution": resolution} for resolution in (0.27, 2, 5)),
        {"turn": 30},
    ):
        assert (obscured(tmp_path, pixels, **settings) ^ first).area < 0.01 * first.area, settings


def parked(pixels):
    for x, y in np.random.default_rng(0).integers(0, 620, (120, 2)):
        pixels[:, y : y + 4, x : x + 9] = 60
    return pixels


WIDE = np.s_[:, 100:500, 80:560]
GROUND = {
    "town": lambda: TOWN,
    "hazy": lambda: (TOWN * 0.2 + 150).round().astype(np.uint8),
    "dark": lambda: (TOWN * 0.15).round().astype(np.uint8),
    "thin cloud": lambda: covered(TOWN, GSD, 0.4 * opacity(SHAPE, GSD, (220, 200), edge=40)),
    "white roof": lambda: with_patch(noisy(242, 2)),
    "burnt-out roof": lambda: with_patch(255, np.s_[:, 200:244, 180:400]),
    "tank": lambda: covered(TOWN, GSD, opacity(SHAPE, GSD, (90, 90)), level=245),
    "apron": lambda: parked(with_patch(noisy(220, 3, WIDE), WIDE)),
    "burnt-out apron": lambda: parked(with_patch(255, WIDE)),
    "snow": lambda: parked(covered(TOWN, GSD, np.ones(SHAPE), billows=5, noise=3)),
    "rough snow": lambda: with_patch(230 + 9 * fractal((400, 480), GSD, longest=2), WIDE),
    "shadow": lambda: with_patch(TOWN[HOLE] // 12),
    "calm water": lambda: with_patch(noisy(22, 1, WIDE) + 2 * fractal((400, 480), GSD), WIDE),
    "black water": lambda: parked(with_patch(0, WIDE)),
    "painted sea": lambda: paint(640, 640, [(300, 300, 200, 50, 20), (80, 80, 30, 10, 0)]),
}


@pytest.mark.parametrize("saved_as", ["lossless", "jpeg", "11-bit"])
@pytest.mark.parametrize("kind", GROUND)
def test_ground_that_is_merely_bright_dark_or_even_stays_imagery(tmp_path, kind, saved_as):
    pixels = deep(GROUND[kind]()) if saved_as == "11-bit" else GROUND[kind]()
    assert obscured(tmp_path, pixels, **JPEG if saved_as == "jpeg" else {}).is_empty


@pytest.mark.parametrize("side", [1, 3, 9])
def test_a_scene_of_a_few_pixels_is_surveyed(tmp_path, side):
    path = save(tmp_path / "a.tif", TOWN[:, :side, :side])
    assert search(path)[1][0].surveyed.area == side**2
