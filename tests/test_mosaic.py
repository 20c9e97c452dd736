import os
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio import Affine

from deliveries import cut, members, reproject, search_parts
from skytally import SkytallyError
from skytally.detection import cluster
from skytally.detection.pipeline import Pipeline
from skytally.geo.frames import PixelMap, common_frame, footprint
from skytally.geo.georeference import Georeference
from skytally.raster import pyramid
from skytally.raster.members import MOST_OPEN
from skytally.raster.mosaic import Mosaic
from skytally.raster.scene import Scene
from synthetic import GRID, MODEL, UTM, BrightRuntime, corners_of, iou, model_of, paint, save

# On each seam of a 3 × 3 cut, where four tiles meet, in the overlaps, and inside tiles.
BOXES = [(x, y, 50, 16, x + y) for x in (100, 200, 300, 400, 470) for y in (90, 200, 290, 400)]
WHOLE = Georeference(600, 600, UTM, GRID[:6])


def noise(width, height, dtype=np.uint8, most=250):
    return np.random.default_rng(0).integers(1, most, (3, height, width)).astype(dtype)


def ground(runs, name):
    return shapely.union_all([getattr(tile, name) for _, tiles in runs for tile in tiles])


def assert_found_once(found, least_iou=0.9):
    assert len(found) == len(BOXES)
    for box in BOXES:
        assert max(iou(corners_of(box), corners) for corners in found.corners) > least_iou


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder, pixels = tmp_path_factory.mktemp("tiles"), noise(300, 240, np.uint16, 2000)
    with (
        Scene(save(folder / "whole.tif", pixels)) as scene,
        Mosaic(members(cut(folder, pixels, overlap=7))) as mosaic,
    ):
        yield scene, mosaic


@given(
    st.integers(0, 150), st.integers(0, 120), st.integers(2, 99), st.sampled_from([0.5, 1, 1.25])
)
def test_tiles_read_as_the_scene_that_they_were_cut_from(pair, left, top, side, step):
    scene, mosaic = pair
    window = (left, top, left + side * step, top + side * step), side, side
    assert (mosaic.georeference, mosaic.stretch) == (scene.georeference, scene.stretch)
    assert np.array_equal(mosaic.read(*window).values, scene.read(*window).values)
    assert mosaic.read(*window).valid is None


@given(st.integers(1, 120), st.integers(1, 100))
def test_shrinking_opens_no_crack_between_tiles(pair, width, height):
    scene, mosaic = pair
    assert mosaic.read(scene.extent, width, height).valid is None
    assert mosaic.sketch(width, height).valid is None


@given(st.floats(-900, 900), st.floats(-900, 900), st.floats(0.2, 3), st.floats(0, 360))
def test_a_common_frame_keeps_the_first_grid_and_holds_every_scene(x, y, zoom, angle):
    grid = GRID * Affine.translation(x, y) * Affine.rotation(angle) * Affine.scale(zoom)
    other = Georeference(200, 100, UTM, grid[:6])
    frame = common_frame([WHOLE, other])
    assert PixelMap(WHOLE, frame).is_aligned
    assert shapely.box(*frame.extent).buffer(0.1).covers(footprint(other, frame))
    there = PixelMap(other, frame)
    assert there.inverse(there(other.extent.corners)) == pytest.approx(
        other.extent.corners, abs=0.3
    )


@pytest.mark.parametrize("overlap", [0, 130])
def test_objects_on_seams_are_found_whole_and_once(tmp_path, overlap):
    with Mosaic(members(cut(tmp_path, paint(600, 600, BOXES), overlap=overlap))) as mosaic:
        found, runs = search_parts(mosaic)
    assert_found_once(found)
    assert (len(runs), ground(runs, "surveyed").area) == (1, 600**2)


def test_tiles_may_differ_in_crs_pixel_size_bit_depth_and_bands(tmp_path):
    paths = cut(tmp_path, paint(600, 600, BOXES) + noise(600, 600, most=4), overlap=4)
    reproject(paths[1], "EPSG:32634")
    reproject(paths[3], size=0.25)
    reproject(paths[5], "EPSG:4326")
    with rasterio.open(paths[4]) as tile:
        pixels, grid = tile.read().astype(np.uint16) * 257, tile.transform
    save(paths[4], pixels[[2, 1, 0, 0]], transform=grid, tags="blue green red undefined")
    with Mosaic(members(paths), WHOLE) as mosaic:
        found, runs = search_parts(mosaic)
        assert mosaic.read(mosaic.extent, 300, 300).valid is None
    assert_found_once(found, 0.85)
    assert len(runs) > 2
    assert (ground(runs, "surveyed") & shapely.box(*WHOLE.extent)).area > 0.995 * 600**2
    assert sum(pipeline.area.area for pipeline, _ in runs) == pytest.approx(
        mosaic.footprint.area, rel=1e-3
    )


def test_a_coarse_scene_is_searched_as_coarse_even_in_the_collar_of_a_fine_one(tmp_path):
    pixels = paint(600, 600, BOXES)
    coarse = reproject(save(tmp_path / "coarse.tif", pixels), size=1.5)
    pixels[:, :, 250:] = 0
    fine = save(tmp_path / "fine.tif", pixels[:, :, :350], nodata=0)
    with Mosaic(members([coarse, fine])) as mosaic:
        found, runs = search_parts(mosaic, model_of("plane", "ship", coarsest_gsd=1.0))
    assert_found_once(found, 0.75)
    assert [pipeline.scale.too_coarse_for for pipeline, _ in runs] == [[], ["plane", "ship"]]
    assert ground(runs[:1], "surveyed").bounds == pytest.approx((0, 0, 250, 600), abs=2)
    assert ground(runs, "surveyed").area == pytest.approx(600**2, rel=1e-3)


def test_one_delivery_has_one_stretch_and_another_gain_has_its_own(tmp_path):
    pixels = noise(30, 30, np.uint16, 2000).repeat(10, axis=1).repeat(10, axis=2) + 100
    pixels[:, :100, :100] = pixels[:, :100, :100] // 10 + 200  # open water
    pixels[:, 200:, 200:] *= 30
    with Mosaic(members(cut(tmp_path, pixels))) as mosaic:
        colour = mosaic.read_colour(mosaic.extent, 300, 300).values
        assert [round(part.footprint.area / 100**2) for part in mosaic.parts()] == [8, 1]
    water, land, other = (colour[:, at : at + 100, at : at + 100].mean() for at in (0, 100, 200))
    assert water < land / 2
    assert other == pytest.approx(land, rel=0.15)


def test_the_edge_of_an_uneven_mosaic_is_surveyed_exactly(tmp_path):
    with Mosaic(members(cut(tmp_path, paint(301, 299))[1:])) as mosaic:
        assert ground(search_parts(mosaic)[1], "surveyed").equals(mosaic.footprint)


def test_cloud_across_a_seam_is_obscured_as_in_the_whole_scene(tmp_path):
    pixels, (y, x) = noise(600, 600, most=120), np.mgrid[:600, :600]
    cloud = np.clip((150 - np.hypot(x - 200, y - 220)) / 30, 0, 1)
    pixels = (pixels * (1 - cloud) + 245 * cloud).astype(np.uint8)
    with (
        Scene(save(tmp_path / "whole.tif", pixels)) as scene,
        Mosaic(members(cut(tmp_path, pixels))) as mosaic,
    ):
        whole, tiled = (ground(search_parts(each)[1], "obscured") for each in (scene, mosaic))
    assert whole.area > 40_000
    assert tiled.equals(whole)


@pytest.mark.parametrize("harm", ["missing", "garbage", "replaced"])
def test_a_bad_member_is_named_and_not_visited_and_stops_nothing(tmp_path, monkeypatch, harm):
    paths = cut(tmp_path, paint(600, 600, [(100, 100, 50, 16, 0), (300, 300, 50, 16, 0)]))
    listed = members(paths)
    paths[4].unlink()
    if harm == "garbage":
        paths[4].write_bytes(b"II*\0" + bytes(99))
    elif harm == "replaced":
        save(paths[4], paint(50, 50))

    def submit(*call, **_):
        function, *arguments = pickle.loads(pickle.dumps(call))
        return SimpleNamespace(result=lambda timeout: function(*arguments), release=lambda: None)

    monkeypatch.setattr(cluster, "_load", lambda *_: (MODEL, BrightRuntime()))
    client, hole = SimpleNamespace(submit=submit), shapely.box(200, 200, 400, 400)
    with Mosaic(listed) as mosaic:
        (part,) = mosaic.parts()
        spread = list(cluster.ClusterPipeline(client, "cpu", part, MODEL, device=BrightRuntime()))
        found, runs = search_parts(mosaic)
    assert len(found) == 1
    for tiles in (runs[0][1], spread):
        assert {path for tile in tiles for path in tile.failures} == {str(paths[4])}
        for name in ("visited", "surveyed"):
            assert ground([(None, tiles)], name).equals(mosaic.footprint - hole)
    with Mosaic(listed, strict=True) as mosaic, pytest.raises(SkytallyError, match="r1c1"):
        search_parts(mosaic)


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts open files")  # noqa: PTH112
def test_files_are_opened_only_when_read_and_few_at_a_time(tmp_path):
    def open_files():
        return len(os.listdir("/proc/self/fd"))  # noqa: PTH208

    listed, before = members(cut(tmp_path, noise(320, 320), count=10)), open_files()
    with Mosaic(listed) as mosaic:
        Pipeline(mosaic.parts()[0], MODEL, device=BrightRuntime())
        assert open_files() <= before
        mosaic.read((0, 0, 50, 30), 50, 30)
        assert open_files() <= before + 2
        assert mosaic.read(mosaic.extent, 320, 320).valid is None
        assert open_files() <= before + MOST_OPEN < before + len(listed)
    assert open_files() <= before


def test_a_damaged_block_costs_only_the_ground_near_it(tmp_path):
    paths = cut(tmp_path, noise(1536, 1536, most=99), 2, tiled=True, compress="deflate")
    listed = members(paths)
    paths[3].write_bytes(paths[3].read_bytes()[:-60_000])
    with Mosaic(listed) as mosaic:
        runs = search_parts(mosaic)[1]
        assert list(mosaic.failures) == [str(paths[3])]
        lost = mosaic.footprint - ground(runs, "visited")
    assert shapely.box(768, 768, 1536, 1536).covers(lost)
    assert lost.covers(shapely.box(1280, 1280, 1536, 1536))
    assert ground(runs, "surveyed").equals(ground(runs, "visited"))


def test_a_mosaic_gets_overviews_and_other_bands(tmp_path, monkeypatch):
    monkeypatch.setattr(pyramid, "NEEDED_FROM", 1000)
    pixels = paint(600, 600, BOXES, planes=range(20))
    with Mosaic(members(cut(tmp_path, pixels))) as mosaic, mosaic.with_bands((3, 2, 1)) as swapped:
        list(pyramid.Pyramid(mosaic).build())
        cached, view = pyramid.Pyramid(mosaic), (mosaic.extent, 150, 150)
        assert (cached.is_missing, pyramid.Pyramid(swapped).is_missing) == (False, True)
        assert np.array_equal(cached.read(*view).values, swapped.read(*view).values[::-1])
