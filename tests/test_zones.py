import csv

import geopandas
import numpy as np
import pytest
import shapely
from rasterio.transform import from_origin

import skytally
from skytally import Project, SkytallyError
from skytally.project.records import Zone
from synthetic import UTM, paint, record, save

WEST, EAST = shapely.box(500000, 3999800, 500050, 4e6), shapely.box(500050, 3999800, 500300, 4e6)


@pytest.fixture
def project(tmp_path):
    """Searched in the top half only. The second boat lies on the border of the zones."""
    boats = [(40, 60, 10, 4, 0), (100, 60, 24, 8, 90), (200, 60, 60, 10, 90), (300, 60, 30, 10, 0)]
    with Project.create(
        save(tmp_path / "a.tif", paint(400, 400)), tmp_path / "a.skytally"
    ) as project:
        record(project, boats, classes=[1, 1, 1, 0], ground=shapely.box(0, 0, 400, 200))
        yield project


def zones(path, shapes=(WEST, EAST), **fields):
    geopandas.GeoDataFrame(fields, geometry=list(shapes), crs=UTM).to_crs("EPSG:3035").to_file(path)
    return path


def test_counts_by_class_and_length_with_the_share_surveyed(project):
    project.add_zones(
        [
            Zone("west", shapely.box(0, 0, 100, 400).wkt),
            Zone("east", shapely.box(100, 0, 600, 400).wkt),
        ]
    )
    table = skytally.count(project, lengths=[6, 20])
    assert table[table["count"] > 0].iloc[:, :5].to_numpy().tolist() == [
        ["west", "ship", "under 6", 1, 50],
        ["east", "plane", "6 to 20", 1, 30],
        ["east", "ship", "6 to 20", 1, 30],
        ["east", "ship", "20 and over", 1, 30],
    ]


def test_zones_that_overlap_share_objects_and_holes_hold_none(project, tmp_path):
    holed = EAST - shapely.Point(500100, 3999970).buffer(5)
    path = zones(tmp_path / "z.gpkg", [WEST | EAST, holed.buffer(-1)], berth=["all", None])
    assert skytally.count(project.path, path).groupby("zone")["count"].sum().to_dict() == {
        "all": 4,
        "Zone 2": 1,
        "(no zone)": 0,
    }


def test_the_csv_keeps_names_as_text(cli, refused, project, tmp_path):
    command = (
        "count",
        project.path,
        "--zones",
        zones(tmp_path / "z.shp", Name=["=1+1", "Süd"]),
        "-o",
        tmp_path / "a.csv",
    )
    code, _, remarks = cli(*command)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (code, "not wholly surveyed" in remarks) == (0, True)
    assert {row["zone"] for row in rows} == {"'=1+1", "Süd", "(no zone)"}
    assert sum(int(row["count"]) for row in rows) == 4
    assert "--overwrite" in refused(*command)


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        ([WEST, WEST.centroid], "Feature 2"),
        ([WEST, None], "Feature 2"),
        ([shapely.box(6e5, 4e6, 6.1e5, 4.1e6)], "lies on the scene"),
    ],
)
def test_unusable_zones_are_named(project, tmp_path, shapes, cause):
    with pytest.raises(SkytallyError, match=cause):
        skytally.count(project, zones(tmp_path / "z.gpkg", shapes))


def test_the_ruler_gives_ground_metres(project):
    assert project.placement.distance(np.array([[0.0, 0], [300, 400]])) == pytest.approx(
        250 / 0.9996, abs=0.01
    )


@pytest.mark.parametrize("lonlat", [False, True])
def test_the_world_holds_the_scene_and_its_far_side_does_not(tmp_path, lonlat):
    place = ("EPSG:4326", from_origin(15, 36, 5e-6, 5e-6)) if lonlat else ()
    project = Project.create(save(tmp_path / "a.tif", paint(400, 400), *place))
    record(project, [(40, 60, 10, 4, 0)])
    shapes = [shapely.box(-180, -90, 180, 90), shapely.box(-170, 30, -160, 40)]
    geopandas.GeoDataFrame({"name": ["world", "far"]}, geometry=shapes, crs=4326).to_file(
        tmp_path / "z.geojson"
    )
    counts = skytally.count(project, tmp_path / "z.geojson").groupby("zone")["count"].sum()
    assert counts.to_dict() == {"world": 1, "far": 0, "(no zone)": 0}
