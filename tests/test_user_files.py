"""Zones, areas and sidecars as people have them, and outputs that never harm an input."""

import json
import shutil
import subprocess
import sys
import zipfile

import geopandas
import pyarrow.parquet
import pyproj
import pytest
import shapely

from skytally import Project
from skytally._util.files import written_aside
from skytally.analysis import zone_files
from skytally.raster.scene import Scene
from skytally.vector.formats import FORMATS
from skytally.vector.vectors import read_area
from synthetic import UTM, corners_of, paint, save

BOATS = [(40 + 50 * i, 60, 40, 10, 45) for i in range(5)]
LOT = shapely.box(500_000, 3_999_950, 500_060, 4_000_000)


@pytest.fixture
def scene(tmp_path):
    return save(tmp_path / "scene.tif", paint(300, 300, BOATS))


@pytest.fixture
def photo(tmp_path):
    """A picture that a world file and a .prj file place."""
    (tmp_path / "a.pgw").write_text("0.5\n0\n0\n-0.5\n500000.25\n3999999.75\n")
    (tmp_path / "a.prj").write_text(pyproj.CRS(UTM).to_wkt("WKT1_ESRI", pretty=True))
    return save(tmp_path / "a.png", paint(300, 300, BOATS), None, None, driver="PNG")


def georeference_of(path):
    with Scene(path) as scene:
        return scene.georeference


def read_zones(path, scene):
    project = Project.create(scene)
    project.add_zones(zone_files.read_zones(path, project))
    return list(project.survey.zones.values())


def write(path, shapes, crs=UTM, **fields):
    geopandas.GeoDataFrame(fields, geometry=shapes, crs=UTM).to_crs(crs).to_file(path)
    return path


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326"])
@pytest.mark.parametrize("side", [100, 4000])
def test_a_polygon_that_crosses_itself_keeps_both_lobes(scene, tmp_path, crs, side):
    corners = [
        (5e5 + 75 + x * side / 2, 4e6 - 75 + y * side / 2)
        for x, y in ((-1, 1), (1, -1), (1, 1), (-1, -1))
    ]
    georeference = georeference_of(scene)
    for turn in range(4):
        for step in (1, -1):
            ring = (corners[turn:] + corners[:turn])[::step]
            path = write(tmp_path / "a.geojson", [shapely.Polygon(ring)], crs)
            (zone,) = read_zones(path, scene)
            assert shapely.from_wkt(zone.outline).area == pytest.approx(2 * side**2, rel=1e-3)
            assert read_area(path, georeference).area == pytest.approx(
                2 * min(side, 150) ** 2, rel=0.01
            )


@pytest.mark.parametrize(
    "names",
    [
        ["2024/05/01", "2024/05/02"],
        ["10:30", "11:00:00"],
        ["2024-05-01T10:30Z"],
        ["007"],
        ["[1]", "{}"],
    ],
)
def test_text_that_looks_like_something_else_stays_as_it_is(scene, tmp_path, names):
    features = [
        {"type": "Feature", "properties": {"name": n, "note": n}, "geometry": LOT.__geo_interface__}
        for n in names
    ]
    crs = {"type": "name", "properties": {"name": UTM}}
    path = tmp_path / "a.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    assert [zone.name for zone in read_zones(path, scene)] == names
    project = Project.create(scene)
    project.import_boxes(path, class_field="name")
    assert project.objects().note.tolist() == project.classes == names


def test_google_earths_folders_pins_and_empty_names(scene, tmp_path):
    def placemark(lot, shape):
        text = " ".join(f"{x},{y},0" for x, y in shapely.get_coordinates(shape))
        body = f"<coordinates>{text}</coordinates>"
        body = (
            f"<Polygon><outerBoundaryIs><LinearRing>{body}</LinearRing></outerBoundaryIs></Polygon>"
            if shape.area
            else f"<Point>{body}</Point>"
        )
        data = f'<ExtendedData><Data name="lot"><value>{lot}</value></Data></ExtendedData>'
        return f"<Placemark>{data}{body}</Placemark>"

    lot = geopandas.GeoSeries([LOT], crs=UTM).to_crs(4326)[0]
    a, b, c, pin = (*(placemark(name, lot) for name in "ABC"), placemark("pin", lot.centroid))
    folder = "<Folder><name>Lots</name>{}</Folder>".format
    folders = folder(a + pin + folder(b)) + folder(c)
    text = f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}</Document></kml>'
    (tmp_path / "a.kml").write_text(text)
    with zipfile.ZipFile(tmp_path / "a.kmz", "w") as archive:
        archive.writestr("doc.kml", text)
    for name in ("a.kml", "a.kmz"):
        zones = read_zones(tmp_path / name, scene)
        assert sorted(zone.name for zone in zones) == ["A", "B", "C"]


def test_zones_as_wkt_in_a_csv(scene, tmp_path, cli, refused):
    path = tmp_path / "zones.csv"
    path.write_text(f'name,crs,WKT\r\n007,{UTM},"{LOT.wkt}"\r\n,,\r\n', "utf-8-sig")
    (zone,) = read_zones(path, scene)
    assert (zone.name, shapely.from_wkt(zone.outline).area) == ("007", 12_000)
    Project.create(scene, tmp_path / "a.skytally").close()
    command = "count", tmp_path / "a.skytally", "--zones", path, "-o", path, "--overwrite"
    assert "one of the inputs" in refused(*command)


@pytest.mark.parametrize("declared", ["ANSI 1252", "windows-1252", "CP1252\r\n", "88591"])
def test_a_cpg_as_programs_spell_it(scene, tmp_path, declared):
    path = tmp_path / "a.shp"
    geopandas.GeoDataFrame({"name": ["Fähre"]}, geometry=[LOT], crs=UTM).to_file(
        path, encoding="cp1252"
    )
    path.with_suffix(".cpg").write_text(declared)
    zipped = shutil.make_archive(tmp_path.parent / "zipped", "zip", tmp_path)
    for source in (path, type(path)(zipped)):
        assert read_zones(source, scene)[0].name == "Fähre"


def test_columns_and_rows_from_a_labelling_tool_land_on_a_photo(tmp_path):
    project = Project.create(save(tmp_path / "a.png", paint(300, 300), None, None, driver="PNG"))
    for name, top in (("gis", -210), ("tool", 200)):
        path = tmp_path / f"{name}.geojson"
        path.write_text(json.dumps(shapely.box(40, top, 60, top + 10).__geo_interface__))
        assert read_area(path, project.survey.georeference).bounds == (40, 200, 60, 210)


@pytest.mark.parametrize("suffix", [".shp", ".csv"])
def test_the_prj_beside_a_world_file_is_read_and_never_touched(cli, refused, bright, photo, suffix):
    prj, out = photo.with_suffix(".prj"), photo.with_suffix(suffix)
    before, command = prj.read_bytes(), ("detect", photo, "--model", bright, "-o", out)
    assert cli(*command)[0] == cli(*command, "--overwrite")[0] == 0
    frame = geopandas.read_file(out)
    assert (frame.crs.to_epsg(), len(frame), frame.within(LOT).sum()) == (32633, 5, 2)
    assert "another name" in refused(*command, "--overwrite", "--crs", "EPSG:3857")
    assert "another name" in refused(*command, "--overwrite", "--scene-crs", "EPSG:32634")
    assert prj.read_bytes() == before

    prj.write_text("not a CRS")
    assert "a.prj holds no CRS" in refused(*command, "--overwrite")
    prj.unlink()
    options = "--overwrite", "--scene-crs", UTM, "--crs", "EPSG:3857"
    assert "another name" in refused(*command, *options)


def test_no_output_replaces_an_input(cli, refused, bright, scene, tmp_path):
    command = "detect", scene, "--model", bright, "--overwrite"
    for name in ("area.geojson", "area.shp"):
        area = write(tmp_path / name, [LOT])
        assert "one of the inputs" in refused(*command, "--area", area, "-o", area)
    assert "another name" in refused(*command, "-o", tmp_path / "area.csv", "--crs", "EPSG:3857")
    job = write(tmp_path / "job.gpkg", [LOT])
    assert cli(*command, "--area", job, "-o", job)[0] == 0
    assert "one of the inputs" in refused(*command, "--area", job, "--layer", "objects", "-o", job)
    assert cli(*command, "-o", tmp_path / "a.skytally")[0] == 0
    export = "export", tmp_path / "a.skytally", "--format", "csv", "--overwrite"
    assert "not a name for CSV" in refused(*export, "-o", scene)


@pytest.mark.parametrize("name", [entry.name for entry in FORMATS])
def test_only_the_same_scene_with_the_same_settings_is_skipped(
    cli, refused, bright, scene, tmp_path, name
):
    (tmp_path / "july").mkdir()
    july = save(tmp_path / "july" / scene.name, paint(300, 300, BOATS[:2]))
    options = "-o", tmp_path / "res", "--model", bright, "--format", name
    assert "5 objects" in cli("detect", scene, *options)[1]
    assert (
        "skipped"
        in cli("detect", shutil.copy(scene, tmp_path / "july" / "scene.tiff"), *options)[1]
    )
    assert "another scene" in refused("detect", july, *options)
    area = write(tmp_path / "area.gpkg", [LOT])
    for other in (
        ["--model", "general"],
        ["--threshold", "0.95"],
        ["--area", area],
        ["--gsd", "0.6"],
        ["--points"],
    ):
        assert "other settings" in refused("detect", scene, *options, *other)
    assert "2 objects" in cli("detect", july, *options, "--overwrite")[1]


def test_a_project_is_searched_again_unless_nothing_differs(cli, refused, bright, scene, tmp_path):
    options = "-o", tmp_path / "res", "--model", bright, "--format", "skytally"
    area = write(tmp_path / "area.gpkg", [LOT])
    for other, found in (
        (["--area", area], 2),
        ([], 5),
        (["--thorough"], 5),
        (["--threshold", "0.95"], 0),
    ):
        assert f"{found} objects" in cli("detect", scene, *options, *other)[1]
        assert "skipped" in cli("detect", scene, *options, *other)[1]
    save(scene, paint(300, 300))
    assert "differs" in refused("detect", scene, *options)


def test_geoparquet_states_its_crs_as_qgis_reads_it(scene, tmp_path):
    project = Project.create(scene)
    project.add(corners_of(BOATS[0]), "ship")
    project.export(tmp_path / "a.parquet")
    schema = pyarrow.parquet.read_schema(tmp_path / "a.parquet")
    column = json.loads(schema.metadata[b"geo"])["columns"]["geometry"]
    assert (schema.field("geometry").metadata, column["crs"]["id"]["code"]) == (None, 32633)
    assert geopandas.read_parquet(tmp_path / "a.parquet").attrs["skytally"]["scene"] == scene.name


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL's programs are not installed")
def test_a_gis_finds_a_csv_placed_and_typed(cli, bright, scene, tmp_path):
    def info(name):
        command = ["ogrinfo", "-al", "-so", tmp_path / name]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert cli("detect", scene, "--model", bright, "-o", tmp_path / "a.skytally")[0] == 0
    for command, name in (("export", "a.csv"), ("export", "a.shp"), ("count", "counts.csv")):
        assert cli(command, tmp_path / "a.skytally", "-o", tmp_path / name)[0] == 0
    for text in ("UTM zone 33N", "id: Integer", "score: Real", "x: Real", "note: String"):
        assert text in info("a.csv")
    assert "count: Integer" in info("counts.csv")


def test_help_lists_every_format(cli, capsys):
    with pytest.raises(SystemExit):
        cli("export", "--help")
    text = " ".join(capsys.readouterr().out.split())
    assert all(f"{entry.name} ({entry.suffixes[0]}" in text for entry in FORMATS)


def test_a_killed_writers_draft_is_cleared_and_a_live_ones_is_not(tmp_path):
    code = """
import pathlib, sys
from skytally._util.files import written_aside
with written_aside(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("half")
    print(flush=True)
    input()
"""

    def write_another():
        with written_aside(tmp_path / "b.txt") as draft:
            draft.write_text("whole")

    (tmp_path / ".skytally-notes").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "a.txt"], **pipes) as writer:
        writer.stdout.readline()
        write_another()
        assert len(list(tmp_path.glob(".skytally-*/a.txt"))) == 1
        writer.kill()
    write_another()
    assert sorted(path.name for path in tmp_path.iterdir()) == [".skytally-notes", "b.txt"]
