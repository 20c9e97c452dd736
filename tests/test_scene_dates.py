import itertools
import json

import cv2
import numpy as np
import pytest
import rasterio

from deliveries import cut, reproject
from skytally import SkytallyError
from skytally._util.folders import SAMPLE
from skytally.raster.dates import date_in_name, parse_date, scene_date
from skytally.raster.sameness import same_picture
from skytally.raster.scene import Scene
from synthetic import DATA, needs_data, paint, save

GRID = rasterio.transform.from_origin(5e5, 4e6, 0.3, 0.3)
NAMES = {
    "santa_monica_2020_64": "2020",
    "2016": "2016",
    "ortho2018_r1c2": "2018",
    "port_2024-05-01_r3": "2024-05-01",
    "port_2024_05_01": "2024-05-01",
    "20240501_183012_24_2459_3B_AnalyticMS": "2024-05-01",
    "T33UUP_20240501T101031_TCI": "2024-05-01",
    "IMG_PHR1A_PMS_202405011030123_ORT": "2024-05-01",
    "24MAY01103012-S2AS-012345678010_01_P001": "2024-05-01",
    "m_3411861_sw_11_060_20200515_20201120": "2020-05-15",
    "swissimage-dop10_2021_2683-1247_0.1_2056": None,
    "lot_2020-05": "2020-05",
    "lot_2020-09_r3": "2020-09",
    "lot_may_2020": "2020-05",
    "lot_sept_2020": "2020-09",
    "Lot 2020 September": "2020-09",
    "lot_Dec2020": "2020-12",
    "lot_2020_05": "2020",
    "lot_2020-64": "2020",
    "lot_2020_marina": "2020",
    "may_2020_june": "2020",
    "2018_to_2020": None,
    "20240501_20240601": None,
    "tile_2019": None,
    "DJI_2020": None,
    "harbour_2000_4000": None,
    "harbour_0_2000": None,
    "x2016_y12": None,
    "scene_4096": None,
    "c_2020_0": "2020",
    "lot_2016_0001": "2016",
    "ortho_2000px": None,
    "ortho_2000x2000": None,
    "lot_34.2019_-118.2020": None,
    "32_2019_5712": None,
    "20241301": None,
    "504120200501": None,
    "r2019c3": None,
}


@pytest.mark.parametrize(("name", "date"), NAMES.items())
def test_a_name_gives_a_date_only_if_it_leaves_no_doubt(name, date):
    assert date_in_name(name) == date


def test_a_tile_of_a_long_series_has_no_year(tmp_path):
    path = save(tmp_path / "ortho_2019.tif", paint(40, 40))
    assert scene_date(path) == "2019"
    (tmp_path / "ortho_1900.tif").touch()
    assert scene_date(path) is None


def test_a_tile_of_a_series_has_no_month(tmp_path):
    path = save(tmp_path / "ortho-2019-12.tif", paint(40, 40))
    assert scene_date(path) == "2019-12"
    (tmp_path / "ortho-2019-13.tif").touch()
    assert scene_date(path) == "2019"


def test_typed_dates():
    texts = "2020", "2020-05", " 2020-05-01", "20200501"
    assert list(map(parse_date, texts)) == ["2020", "2020-05", "2020-05-01", "2020-05-01"]
    for text in ("", "May", "2021-02-29", "01/05/2020", "2020-13", "0001"):
        with pytest.raises(SkytallyError, match="is not a date"):
            parse_date(text)


@pytest.mark.parametrize(
    ("tags", "date"),
    [
        ({"TIFFTAG_DATETIME": "2022:01:17 10:43:43"}, "2016"),
        ({"ACQUISITION_DATE": "2019-07-04"}, "2019-07-04"),
        ({"NITF_IDATIM": "20190704103000"}, "2019-07-04"),
        ({"NITF_IDATIM": "04103000ZJUL97"}, "1997-07-04"),
        ({"EXIF_DateTimeOriginal": "2019:07:04 10:30:00"}, "2019-07-04"),
        ({"ACQUISITION_DATE": "unknown"}, "2016"),
    ],
)
def test_metadata_outranks_the_name(tmp_path, tags, date):
    with rasterio.open(path := save(tmp_path / "port_2016.tif", paint(40, 40)), "r+") as out:
        out.update_tags(**tags)
    with Scene(path) as scene:
        assert scene.date == scene_date(path) == date


@pytest.mark.parametrize(
    ("sidecar", "text"),
    [
        ("a_3B_Visual.IMD", "BEGIN_GROUP = IMAGE_1\n\tfirstLineTime = 2019-07-04T10:30:00.0Z;\n"),
        ("a_3B_Visual.json", json.dumps({"created": "2022-01-01", "datetime": "2019-07-04T10Z"})),
        ("a_metadata.json", json.dumps({"acquired": "2019-07-04", "published": "2022-01-01"})),
        ("a_3B_Visual_metadata.xml", "<ps:acquisitionDateTime>2019-07-04T10:30:00</ps:acq"),
    ],
)
def test_a_vendors_sidecar_gives_the_date(tmp_path, sidecar, text):
    ending = "END_GROUP = IMAGE_1\nEND;\n" if sidecar.endswith("IMD") else ""
    (tmp_path / sidecar).write_text(text + ending)
    assert scene_date(save(tmp_path / "a_3B_Visual.tif", paint(40, 40))) == "2019-07-04"


def are_same(first, second):
    with Scene(first) as one, Scene(second) as other:
        return same_picture(one, other)


@pytest.fixture(scope="module")
def pixels():
    with rasterio.open(SAMPLE) as sample:
        return sample.read([1, 1, 1])[:, 300:700, 300:700]


def test_a_picture_saved_otherwise_is_the_same(tmp_path, pixels):
    first = save(tmp_path / "a.tif", pixels, transform=GRID)
    others = [
        save(tmp_path / "jpeg.tif", pixels, transform=GRID, compress="jpeg", jpeg_quality=60),
        save(tmp_path / "deep.tif", pixels.astype(np.uint16) * 8 + 90, transform=GRID),
        reproject(first, "EPSG:32634", target=tmp_path / "turned.tif"),
        reproject(first, size=0.6, target=tmp_path / "coarse.tif"),
        *cut(tmp_path, pixels, 2, grid=GRID),
    ]
    assert [path.name for path in others if not are_same(first, path)] == []
    assert are_same(*others[-2:])  # they only touch


def test_one_car_more_makes_another_picture(tmp_path, pixels):
    later = pixels.copy()
    y, x = np.unravel_index(cv2.blur(pixels[1], (25, 25))[50:-50, 50:-50].argmin(), (300, 300))
    later[:, y + 47 : y + 53, x + 42 : x + 58] = 230
    paths = [save(tmp_path / f"{n}.tif", p, transform=GRID) for n, p in enumerate((pixels, later))]
    assert not are_same(*paths)


@needs_data
@pytest.mark.parametrize("site", ["riverside_*_48", "claremont_*_86", "santa_monica_*_59"])
def test_real_dates_are_read_and_told_apart(site):
    paths = sorted((DATA / "dates").glob(f"{site}.tif"))
    assert list(map(scene_date, paths)) == ["2016", "2018", "2020"]
    assert not any(are_same(*pair) for pair in itertools.combinations(paths, 2))
