import cv2
import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
from hypothesis import given
from hypothesis import strategies as st
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.transform import from_origin

import skytally
from skytally import SkytallyError
from skytally.geo.georeference import LONLAT, Georeference
from skytally.raster.scene import Scene, SceneOptions
from synthetic import GRID, UTM, corners_of, paint, save, search

GEOD = pyproj.Geod(ellps="WGS84")
BOAT = (100, 100, 40, 10, 30)


def colour(path, **options):
    with Scene(path, SceneOptions(**options)) as scene:
        return scene.read_colour(scene.extent, *scene.extent[2:])


def photograph(side=200):
    noise = np.random.default_rng(0).random((side // 4, side // 4, 3), np.float32)
    return (cv2.resize(noise, (side, side)) * 230 + 10).astype(np.uint8).transpose(2, 0, 1).copy()


def grid_at(crs, longitude, latitude, turn=0.0, flip=False):
    """Half-metre ground pixels, whatever the CRS, with pixel (100, 100) at this place."""
    to_crs = pyproj.Transformer.from_crs(LONLAT, crs, always_xy=True).transform
    centre = np.array(to_crs(longitude, latitude))
    right, down = (
        np.array(to_crs(*GEOD.fwd(longitude, latitude, bearing + turn, 0.5)[:2])) - centre
        for bearing in (90, 0 if flip else 180)
    )
    origin = centre - 100 * (right + down)
    return Affine(right[0], down[0], origin[0], right[1], down[1], origin[1])


@pytest.mark.parametrize(
    "crs", [UTM, "EPSG:4326", "EPSG:3857", "+proj=tmerc +lon_0=20 +units=us-ft +datum=WGS84"]
)
@pytest.mark.parametrize(
    ("turn", "flip", "azimuth"), [(0, False, 120), (25, False, 145), (0, True, 60)]
)
def test_sizes_and_azimuths_are_true_in_any_crs_and_grid(
    tmp_path, bright, crs, turn, flip, azimuth
):
    path = save(
        tmp_path / "a.tif", paint(200, 200, [BOAT]), crs, grid_at(crs, 17.5, 60, turn, flip)
    )
    (boat,) = skytally.detect(path, model=bright, crs="EPSG:4326").itertuples()
    assert (boat.length_m, boat.width_m) == pytest.approx((20, 5), rel=0.02)
    assert boat.azimuth == pytest.approx(azimuth, abs=0.5)
    assert GEOD.inv(17.5, 60, *boat.geometry.centroid.coords[0])[2] < 0.1


def test_azimuth_is_from_true_north_not_grid_north():
    x, y = pyproj.Transformer.from_crs(LONLAT, UTM, always_xy=True).transform(18, 60)
    georeference = Georeference(200, 200, UTM, from_origin(x - 50, y + 50, 0.5, 0.5)[:6])
    convergence = pyproj.Proj(UTM).get_factors(18, 60).meridian_convergence
    assert georeference.measure(corners_of(BOAT)[None]).azimuth[0] == pytest.approx(
        120 + convergence, abs=0.01
    )


@given(
    st.floats(-179.9, 179.9),
    st.floats(-80, 80),
    st.floats(0, 360),
    st.sampled_from(["EPSG:4326", "EPSG:3857"]),
)
def test_pixels_survive_a_trip_to_the_map(longitude, latitude, turn, crs):
    georeference = Georeference(200, 200, crs, grid_at(crs, longitude, latitude, turn)[:6])
    corners = corners_of(BOAT)
    assert georeference.to_pixels(georeference.to_map(corners, LONLAT), LONLAT) == pytest.approx(
        corners, abs=1e-3
    )
    assert georeference.pixel_size == pytest.approx([0.5, 0.5], rel=1e-3)


def test_control_points_place_a_scene(tmp_path, bright):
    gcps = [
        GroundControlPoint(row, col, *GRID * (col, row)) for row in (0, 200) for col in (0, 200)
    ]
    path = save(tmp_path / "a.tif", paint(200, 200, [BOAT]), transform=None, gcps=gcps)
    centre = skytally.detect(path, model=bright).geometry[0].centroid
    assert (centre.x, centre.y) == pytest.approx(GRID * (100, 100), abs=0.1)


@pytest.mark.parametrize(
    ("dtype", "factor"), [("uint16", 8), ("uint16", 257), ("float32", 1 / 255), ("int16", 1)]
)
def test_a_widened_picture_gives_the_model_the_same_pixels(tmp_path, dtype, factor):
    wide = (photograph().astype(float) * factor).astype(dtype)
    wide[:, 0, 0] = 32_000  # a hot pixel
    assert (colour(save(tmp_path / "a.tif", wide)).values[:, 1:] == photograph()[:, 1:]).all()


def test_open_water_stays_dark_and_land_does_not(tmp_path):
    water = np.random.default_rng(0).normal(300, 6, (1, 300, 300)).astype(np.uint16)
    assert np.median(colour(save(tmp_path / "a.tif", water)).values) < 60
    fields = np.random.default_rng(0).gamma(3, 100, (1, 30, 30)).astype(np.uint16)
    land = fields.repeat(10, axis=1).repeat(10, axis=2) + water
    assert 70 < np.median(colour(save(tmp_path / "b.tif", land)).values) < 150


@pytest.mark.parametrize(
    ("dtype", "fill", "declared"),
    [
        ("uint16", 0, 0),
        ("uint16", 65535, 65535),
        ("float32", np.nan, np.nan),
        ("float32", np.nan, None),
        ("float32", -9999, -9999),
        ("uint16", 0, None),
        ("uint16", 65535, None),
        ("float32", -9999, None),
        ("float32", -3.4028235e38, -3.40282e38),
    ],
)
def test_nodata_is_not_searched_stretched_or_surveyed(tmp_path, dtype, fill, declared):
    pixels = np.random.default_rng(0).integers(200, 900, (3, 200, 400)).astype(dtype)
    pixels[:, 100:104, 50:60] = 0  # a black car
    alone = colour(save(tmp_path / "half.tif", pixels[:, :, :200])).values
    pixels[:, :, 200:] = fill
    path = save(tmp_path / "a.tif", pixels, nodata=declared)
    values, valid = colour(path)
    assert valid[:, :200].all()
    assert not valid[:, 200:].any()
    assert np.abs(values[:, :, :200].astype(int) - alone).max() <= 3
    found, tiles = search(path)
    assert (found.centres[:, 0] < 200).all()
    assert sum(tile.surveyed.area for tile in tiles) == pytest.approx(200 * 200, rel=0.03)


def test_glint_and_ragged_band_edges_stay_out_of_the_stretch(tmp_path):
    land = np.random.default_rng(0).integers(200, 900, (3, 300, 300)).astype(np.uint16)
    clean = colour(save(tmp_path / "a.tif", land)).values[:, 100:]
    land[:, 20:50, 20:50], land[0, 50:55] = 60_000, 65535
    spoilt = colour(save(tmp_path / "b.tif", land, nodata=65535)).values[:, 100:]
    assert np.abs(clean.astype(int) - spoilt).max() <= 3


def test_a_white_collar_is_not_imagery_but_a_white_roof_is(tmp_path):
    pixels = photograph(400)
    pixels[:, :, 200:] = pixels[:, 50:80, 50:80] = 255
    assert (colour(save(tmp_path / "a.tif", pixels)).valid == (np.arange(400) < 200)).all()


def test_a_mask_band_hides_what_is_under_it(tmp_path):
    path = save(tmp_path / "a.tif", paint(400, 200, [BOAT, (300, 100, 40, 10, 0)]))
    with rasterio.open(path, "r+") as dataset:
        dataset.write_mask(np.tile(np.arange(400) < 200, (200, 1)))
    assert search(path)[0].centres.round().tolist() == [[100, 100]]


@pytest.mark.parametrize("tag", ["undefined", "alpha"])
def test_near_infrared_is_never_a_mask(tmp_path, tag):
    infrared = photograph()[:1]
    infrared[:, :50] = 0  # water
    path = save(
        tmp_path / "a.tif", np.concatenate([photograph(), infrared]), tags=f"red green blue {tag}"
    )
    assert colour(path).valid is None


def test_band_order_follows_tags_and_a_guess_is_shown(tmp_path):
    rgb = photograph()
    bgrn = np.concatenate([rgb[::-1], rgb[:1]]).astype(np.uint16)
    tagged = save(tmp_path / "a.tif", bgrn, tags="blue green red undefined")
    untagged = save(tmp_path / "b.tif", bgrn)
    eight = save(tmp_path / "c.tif", bgrn[[3, 0, 1, 3, 2, 3, 3, 3]])
    for path in (tagged, untagged, eight):
        assert (colour(path).values == rgb).all()
    assert (colour(untagged, bands=(1, 2, 3)).values == rgb[::-1]).all()
    assert not Scene(tagged).remarks
    assert "3,2,1" in Scene(untagged).remarks[0]


def test_a_palette_is_applied(tmp_path):
    path = save(tmp_path / "a.tif", np.ones((1, 20, 20), np.uint8))
    with rasterio.open(path, "r+") as dataset:
        dataset.write_colormap(1, {0: (0, 0, 0, 255), 1: (200, 100, 50, 255)})
    assert colour(path).values[:, 5, 5].tolist() == [200, 100, 50]


@pytest.mark.parametrize(
    ("driver", "name", "options"),
    [
        ("COG", "a.tif", {}),
        ("GTiff", "a.tif", {"bigtiff": "yes"}),
        ("JP2OpenJPEG", "a.jp2", {"quality": 100}),
        ("NITF", "a.ntf", {"icords": "N"}),
        ("VRT", "a.vrt", {}),
        ("PNG", "a.png", {}),
        ("JPEG", "a.jpg", {"quality": 95}),
    ],
)
def test_every_container_gives_the_same_place(tmp_path, bright, driver, name, options):
    source = save(tmp_path / "source.tif", paint(200, 200, [BOAT]))
    rasterio.shutil.copy(source, tmp_path / name, driver=driver, **options)
    (shape,) = skytally.detect(tmp_path / name, model=bright).geometry
    assert shape.centroid.coords[0] == pytest.approx(GRID * (100, 100), abs=0.5)


def test_a_world_file_needs_a_crs_and_a_plain_picture_a_pixel_size(tmp_path, bright):
    path = tmp_path / "a.png"
    cv2.imwrite(str(path), cv2.merge(list(paint(200, 200, [BOAT])[::-1])))
    with pytest.raises(SkytallyError, match="pixel size"):
        skytally.detect(path, model=bright)
    found = skytally.detect(path, model=bright, gsd=0.5)
    assert found.crs is None
    assert found.geometry[0].centroid.coords[0] == pytest.approx((100, -100), abs=0.1)
    assert found.length_m[0] == pytest.approx(20, rel=0.02)
    assert np.isnan(found.azimuth[0])

    (tmp_path / "a.pgw").write_text("0.5\n0\n0\n-0.5\n500000.25\n3999999.75\n")
    with pytest.raises(SkytallyError, match="or its CRS"):
        skytally.detect(path, model=bright)
    placed = skytally.detect(path, model=bright, scene_crs=UTM)
    assert placed.geometry[0].centroid.coords[0] == pytest.approx(GRID * (100, 100), abs=0.1)


def test_metres_that_claim_to_be_degrees_are_refused(tmp_path):
    with pytest.raises(SkytallyError, match="make no sense"):
        Scene(save(tmp_path / "a.tif", paint(20, 20), "EPSG:4326"))


def test_threads_read_the_same_pixels(tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    pixels = photograph(1024)
    with (
        Scene(save(tmp_path / "a.tif", pixels, tiled=True, compress="deflate")) as scene,
        ThreadPoolExecutor(6) as pool,
    ):
        starts = range(0, 800, 13)
        reads = pool.map(
            lambda at: scene.read((at, at, at + 200, at + 200), 200, 200).values, starts
        )
        assert all(
            (read == pixels[:, at : at + 200, at : at + 200]).all()
            for at, read in zip(starts, reads, strict=True)
        )


def test_jpeg_tiles_read_as_gdal_reads_them_and_a_cut_file_is_refused(tmp_path):
    grey = np.repeat(photograph(600)[:1], 3, axis=0) // np.uint8([1, 2, 3])[:, None, None]
    path = save(tmp_path / "a.tif", grey, tiled=True, compress="jpeg", photometric="ycbcr")
    with Scene(path) as scene, rasterio.open(path) as dataset:
        assert scene._jpeg
        ours = scene.read((100, 250, 600, 590), 500, 340).values.astype(int)
        assert np.abs(ours - dataset.read()[:, 250:590, 100:]).mean() < 2
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(SkytallyError, match="damaged"):
        colour(path)
