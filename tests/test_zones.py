import csv

import geopandas
import numpy as np
import pytest
import shapely
from rasterio.transform import from_origin

import skytally
from skytally import Project, SkytallyError
from skytally.analysis.counts import count_job
from skytally.geo.regions import areas_within, holds
from skytally.project.records import Zone
from synthetic import UTM, model_of, paint, record, save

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
    project.survey.add_zones(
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


def test_totals_count_an_object_once_and_shared_objects_are_shown(cli, project, tmp_path):
    outlines = {"a": (0, 0, 110, 99), "b": (90, 0, 210, 99), "c": (95, 0, 105, 99)}
    project.survey.add_zones(Zone(name, shapely.box(*box).wkt) for name, box in outlines.items())
    sums = skytally.count(project).groupby("zone")[["count", "shared", "count_once"]].sum()
    assert sums.T.to_dict("list") == {
        "a": [2, 1, 2],
        "b": [2, 1, 1],
        "c": [1, 1, 0],
        "(no zone)": [1, 0, 1],
    }
    headings, rows = count_job(project, None, [6]).by_date[""].table(10)
    assert headings == ["Zone", "Surveyed", "All", "Shared", "plane", "ship"]
    assert rows[-1] == ["(total, each object once)", "", "4", "1", "1", "3"]
    assert "1 object: shared" in cli("count", project.path, "-o", tmp_path / "a.csv")[2]
    skytally.report(project, tmp_path / "a.html")
    assert "each object once)<td>1<td>3<td>4<td>1<td><" in (tmp_path / "a.html").read_text("utf-8")


def test_many_classes_in_many_zones_give_only_the_rows_that_say_something(tmp_path):
    project = Project.create(save(tmp_path / "a.tif", paint(400, 400)))
    record(project, [], model=model_of("ship"))
    x, y = np.indices((30, 30)).reshape(2, -1) * 6 + 500_002
    boxes = shapely.box(x, y + 3_499_800, x + 1, y + 3_499_801)
    project.import_boxes(zones(tmp_path / "b.gpkg", boxes, label=[f"c{n}" for n in range(900)]))
    x, y = np.indices((16, 16)).reshape(2, -1) * 25
    project.survey.add_zones(Zone("z", box.wkt) for box in shapely.box(x, y, x + 25, y + 25))
    table = skytally.count(project)
    assert (len(table), table["count"].sum()) == (900 + 257, 900)
    headings, rows = count_job(project, None, [6]).by_date[""].table(5)
    assert (len(headings), headings[-1]) == (9, "Other classes")
    assert sum(int(row[-1]) for row in rows) == 895


def test_shortcuts_for_ragged_ground_agree_with_plain_geometry():
    rng, turn = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 3000, endpoint=False)
    edge = np.column_stack([np.cos(turn), np.sin(turn)]) * rng.uniform(390, 400, (3000, 1))
    ground = shapely.Polygon(edge) - shapely.box(-50, -50, 80, 20)
    x, y = rng.uniform(-450, 450, (2, 30_000))
    boxes = shapely.box(x[:300], y[:300], x[:300] + 60, y[:300] + 60)
    assert areas_within(ground, boxes) == pytest.approx(shapely.area(boxes & ground))
    assert (holds(ground, x, y) == shapely.contains_xy(ground, x, y)).all()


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
    assert project.survey.georeference.distance(np.array([[0.0, 0], [300, 400]])) == pytest.approx(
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
