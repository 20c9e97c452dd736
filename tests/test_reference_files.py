"""Other projects' test rasters, and real scenes. Skipped where the reference imagery is absent."""

import numpy as np
import pytest

import skytally
from skytally import SkytallyError
from skytally.geo.georeference import LONLAT
from skytally.raster.scene import Scene
from synthetic import DATA, needs_data

pytestmark = needs_data
FORMATS = DATA / "formats"


def preview(name):
    with Scene(FORMATS / name) as scene:
        return scene.read_colour(scene.extent, *(min(side, 400) for side in scene.extent[2:]))


@pytest.mark.parametrize(
    ("name", "method", "lonlat"),
    [
        ("cog_gcps.tif", "control points", None),
        ("RGB.byte.gcp.vrt", "control points", (-123.45, 49.51)),
        ("RGB.byte.rpc.vrt", "RPCs", None),
        ("qb2_basic1b.tif", "RPCs", (24.39, -33.69)),
    ],
)
def test_gcps_and_rpcs_place_a_scene_and_say_so(name, method, lonlat):
    with Scene(FORMATS / name) as scene:
        georeference = scene.georeference
        assert method in " ".join(scene.remarks)
    centre = georeference.to_map(georeference.centre, LONLAT)
    assert not lonlat or centre == pytest.approx(lonlat, abs=0.1)
    assert georeference.to_pixels(centre, LONLAT) == pytest.approx(georeference.centre, abs=1)


@pytest.mark.parametrize(
    "name", ["RGB.byte.tif", "RGB2.byte.tif", "image_nan.tif", "float_nan.tif"]
)
def test_masked_pixels_are_clear(name):
    values, valid = preview(name)
    assert 0 < valid.mean() < 1
    assert values[:, valid].std() > 20
    assert not values[:, ~valid].any()


def test_constant_bands_follow_their_tags():
    assert Scene(FORMATS / "RGBA.uint16.tif").bands.indexes == (3, 2, 1)
    with np.errstate(all="raise"):
        assert preview("RGBA.uint16.tif").values.shape[0] == 3


def test_all_six_affine_terms_are_used():
    georeference = Scene(FORMATS / "rotated.tif").georeference
    assert georeference.to_map(np.array([1.0, 1.0])) == pytest.approx(
        [122.3205, 201.3397], abs=1e-3
    )
    assert preview("sample_bigtiff.tif").values.shape == (3, 1, 400)


@pytest.mark.parametrize(
    "name",
    ["image_colormap.tif", "testJpeg2000.jp2", "fake_nsif.ntf", "i_3004g.ntf", "cog_dateline.tif"],
)
def test_coarse_scenes_open_are_placed_and_are_refused(name):
    assert preview(name).values.std() > 5
    assert Scene(FORMATS / name).georeference.crs
    with pytest.raises(SkytallyError, match="too coarse"):
        skytally.detect(FORMATS / name)


def test_a_footprint_on_the_antimeridian_does_not_wrap():
    georeference = Scene(FORMATS / "cog_dateline.tif").georeference
    whole = np.array([[[0, 0], [2325, 0], [2325, 2355], [0, 2355]]], float)
    assert georeference.measure(whole).length_m[0] == pytest.approx(235_500, rel=0.01)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("all-nodata.tif", "no valid pixels"),
        ("sar_hh_complex.tif", "radar"),
        ("cog_hirise_mars.tif", "not on Earth"),
        ("a39se10.jpg", "or its CRS"),
    ],
)
def test_the_cause_is_named(name, cause):
    with pytest.raises(SkytallyError, match=cause):
        skytally.detect(FORMATS / name)


def test_two_jets_are_found_without_a_crs():
    found = skytally.detect(FORMATS / "planes_no_crs.jpeg", gsd=0.3)
    assert found.crs is None
    assert (found["class"] == "plane").sum() == 2
