import re
import shutil

import geopandas
import numpy as np
import pytest
import rasterio
from rasterio.transform import from_origin
from rasterio.warp import Resampling, calculate_default_transform, reproject

import skytally
from skytally import Project, SkytallyError
from skytally.analysis.change import Comparison
from skytally.project.state import Change
from synthetic import GRID, UTM, paint, record, save
from test_project import OTHER
from two_dates import PLANES, airfield, apron, detect

pytestmark = pytest.mark.usefixtures("bright")


@pytest.mark.parametrize("suffix", [".geojson", ".shp", ".gpkg", ".kml", ".csv"])
def test_twelve_aircraft(cli, tmp_path, suffix):
    code, out, _ = cli("compare", *airfield(tmp_path), "-o", tmp_path / f"a{suffix}")
    assert code == 0
    assert re.search(r"offset 3\.[123] m east, 2\.[345] m north", out)
    changes = geopandas.read_file(tmp_path / f"a{suffix}").change.value_counts().to_dict()
    assert changes == {"unchanged": 8, "gone": 3, "appeared": 2, "unobserved": 1}


def test_each_box_stays_where_its_own_date_has_it(tmp_path):
    before, after = airfield(tmp_path)
    changes = skytally.compare(before, after).objects()
    for change, path, column in (("gone", before, "before_id"), ("appeared", after, "after_id")):
        rows = changes[changes.change == change]
        own = Project.open(path).objects().set_index("id").loc[rows[column]]
        assert rows.hausdorff_distance(own, align=False).max() < 1e-6


def test_dates_in_different_crss_and_resolutions(tmp_path):
    grid, width, height = calculate_default_transform(
        UTM, "EPSG:4326", 520, 500, 5e5, 3999750, 500260, 4e6, resolution=3e-6
    )
    warped = np.zeros((3, height, width), np.uint8)
    moved = rasterio.Affine.translation(-5, 1) * GRID
    reproject(
        apron(PLANES[1:], 1),
        warped,
        src_transform=moved,
        src_crs=UTM,
        dst_transform=grid,
        dst_crs="EPSG:4326",
        resampling=Resampling.bilinear,
    )
    before, after = (
        detect(save(tmp_path / "a.tif", apron(PLANES))),
        detect(save(tmp_path / "b.tif", warped, "EPSG:4326", grid)),
    )
    comparison = skytally.compare(before, after)
    assert comparison.offset == pytest.approx((-5, 1), abs=0.25)
    assert comparison.totals() == {"unchanged": 11, "appeared": 0, "gone": 1, "unobserved": 0}
    assert "different resolutions" in comparison.warnings[0]


def test_a_near_miss_is_no_change_but_a_rejected_box_is(tmp_path):
    before = detect(save(tmp_path / "a.tif", apron(PLANES)))
    after = Project.open(detect(save(tmp_path / "b.tif", apron(PLANES, 1, [0.35] + [0.9] * 11))))
    assert skytally.compare(before, after).totals()["unchanged"] == 12
    after.reject(1)
    assert skytally.compare(before, after).totals()["gone"] == 1


def test_verdicts_and_a_nudged_offset_are_kept(tmp_path):
    before, after = airfield(tmp_path)
    first = Comparison(Project.open(before).survey, Project.open(after).survey, (3, 2))
    first.review([first.doubtful[0]], is_real=False)
    again = skytally.compare(before, after)
    assert (again.offset, again.totals()["gone"], again.totals()["unchanged"]) == ((3, 2), 2, 9)
    before = shutil.copy(before, tmp_path / "another of that date.skytally")
    assert skytally.compare(before, after).totals()["gone"] == 3


def test_neighbours_are_matched_one_to_one_and_unsearched_ground_is_unobserved(tmp_path):
    import shapely

    cars = [(50 + 5 * i, 50, 9, 3.6, 90) for i in range(20)]
    before, after = (Project.create(save(tmp_path / f"{n}.tif", paint(300, 300))) for n in "ab")
    record(before, [*cars, (50, 250, 9, 4, 0)])
    record(
        after,
        [(x + 1.5, *rest) for x, *rest in cars[:7] + cars[8:]],
        model=OTHER,
        ground=shapely.box(0, 0, 300, 150),
    )
    comparison = skytally.compare(before, after)
    assert comparison.totals() == {"unchanged": 19, "appeared": 0, "gone": 1, "unobserved": 1}
    assert comparison.objects().query("change == 'gone'").before_id.tolist() == [8]
    assert "could not be measured" in " ".join(comparison.warnings)


def test_another_model_is_a_warning_and_another_place_an_error(tmp_path):
    from msgspec.structs import replace

    before, after = map(Project.open, airfield(tmp_path))
    after._ledger.apply(Change("", records={("runs", 1): replace(after.runs[0], sha256="0" * 64)}))
    assert "different models" in skytally.compare(before, after).warnings[0]
    far = detect(
        save(tmp_path / "far.tif", apron(PLANES), transform=from_origin(6e5, 4e6, 0.5, 0.5))
    )
    with pytest.raises(SkytallyError, match="do not overlap"):
        skytally.compare(before, far)
