import csv
import json
import shutil
import sqlite3
import subprocess
import xml.etree.ElementTree as ET
from contextlib import closing
from dataclasses import replace

import geopandas
import numpy as np
import pyogrio
import pyproj
import pytest
import shapely
from msgspec import structs
from rasterio.transform import from_origin

from skytally import Project, SkytallyError
from skytally.vector import formats
from skytally.vector.formats import FORMATS
from skytally.vector.vector_files import read_vectors
from synthetic import UTM, corners_of, paint, record, save

SUFFIXES = [entry.suffixes[0] for entry in FORMATS]
FIELDS = ["id", "class", "score", "length_m", "width_m", "azimuth", "status", "model", "note"]
BOXES = [(120, 210, 40, 20, 0), (50, 50, 40, 10, 30), (200, 80, 30, 8, 100)]


@pytest.fixture
def project(tmp_path):
    project = Project.create(save(tmp_path / "scene.tif", paint(300, 300)))
    record(project, BOXES, [0.9, 0.8, 0.1])
    return project


def read(path):
    if path.suffix == ".parquet":
        return geopandas.read_parquet(path)
    frame = geopandas.read_file(path)
    return frame.set_crs(frame["crs"][0]) if path.suffix == ".csv" and len(frame) else frame


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_holds_what_passes_in_the_right_place(project, tmp_path, suffix):
    project.add(corners_of((250, 250, 20, 10, 0)), "Fähre")
    path = tmp_path / f"港口 é [1]{suffix}"
    assert project.export(path) == []
    frame = read(path).to_crs(UTM).sort_values("class", ascending=False, kind="stable")
    assert sorted(frame["class"]) == ["Fähre", "ship", "ship"]
    assert set(FIELDS) - {"id"} <= set(frame.columns)
    bounds = frame.bounds.to_numpy()
    assert np.abs(bounds - [500050, 3999890, 500070, 3999900]).max(axis=1).min() < 0.001
    assert not list(tmp_path.glob(".skytally-*"))


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL's programs are not installed")
@pytest.mark.parametrize(
    "suffix", [s for s in SUFFIXES if s != ".parquet"]
)  # Debian's GDAL has no Parquet
@pytest.mark.parametrize("chosen", [None, "EPSG:3035"])
def test_ogrinfo_reads_corners_within_a_centimetre(project, tmp_path, suffix, chosen):
    path, lonlat = tmp_path / f"a{suffix}", suffix in (".geojson", ".kml")
    project.export(path, crs=None if lonlat else chosen)
    source = f"/vsizip/{path}" if suffix == ".zip" else path
    info = subprocess.run(["ogrinfo", "-al", source], capture_output=True, text=True, check=True)
    assert not info.stderr
    shapes = shapely.from_wkt(
        [line for line in info.stdout.splitlines() if line.startswith("  POLYGON")]
    )
    crs = "EPSG:4326" if lonlat else chosen or UTM
    assert suffix == ".csv" or f'ID["EPSG",{crs[5:]}]' in info.stdout
    x, y = pyproj.Transformer.from_crs(crs, UTM, always_xy=True).transform(
        *shapely.get_coordinates(shapes).T
    )
    wanted = np.concatenate([corners_of(box) for box in BOXES[:2]]) * [0.5, -0.5] + [5e5, 4e6]
    assert len(shapes) == 2
    assert (
        np.linalg.norm(wanted[:, None] - np.column_stack([x, y]), axis=2).min(axis=1).max() < 0.01
    )


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_points_and_empty_layers(project, tmp_path, suffix):
    project.export(tmp_path / f"points{suffix}", points=True)
    assert sorted(read(tmp_path / f"points{suffix}").to_crs(UTM).geometry.x.round(2)) == [
        500025,
        500060,
    ]
    project.set_thresholds({"ship": 1})
    project.export(tmp_path / f"empty{suffix}")
    assert len(read(tmp_path / f"empty{suffix}")) == 0


def test_geojson_follows_rfc_7946_and_records_how_it_was_made(project, tmp_path):
    project.export(tmp_path / "a.geojson")
    data = json.loads((tmp_path / "a.geojson").read_text())
    assert "crs" not in data
    for feature in data["features"]:
        assert list(feature["properties"]) == [*FIELDS, "date", "scene", "baseline"]
        assert shapely.geometry.shape(feature["geometry"]).exterior.is_ccw
    made = data["skytally"]
    assert (made["scene"], made["thresholds"]["ship"], len(made["models"][0]["sha256"])) == (
        "scene.tif",
        0.4,
        64,
    )
    assert str(tmp_path) not in json.dumps(data)
    with pytest.raises(SkytallyError, match="always in WGS 84"):
        project.export(tmp_path / "b.geojson", crs=UTM)


@pytest.mark.parametrize("suffix", [".gpkg", ".fgb"])
def test_layer_metadata_records_the_model(project, tmp_path, suffix):
    project.export(tmp_path / f"a{suffix}")
    metadata = pyogrio.read_info(tmp_path / f"a{suffix}")["layer_metadata"]
    assert json.loads(metadata["skytally"])["models"][0]["id"] == "bright"


@pytest.mark.parametrize("suffix", [".geojson", ".kml", ".gpkg"])
def test_a_box_on_the_antimeridian_is_cut_in_two(tmp_path, suffix):
    grid = from_origin(180 - 5e-4, 10, 5e-6, 5e-6)
    project = Project.create(save(tmp_path / "a.tif", paint(300, 300), "EPSG:4326", grid))
    record(project, [(100, 50, 40, 10, 0), (200, 50, 40, 10, 0)], [0.9, 0.8])
    project.export(tmp_path / f"a{suffix}")
    frame = read(tmp_path / f"a{suffix}")
    parts = frame.explode().bounds
    assert len(parts) == 3
    assert (parts.maxx - parts.minx).max() < 1e-3
    assert np.abs(frame.total_bounds).max() <= 180
    assert frame.length_m.tolist() == pytest.approx([21.93] * 2, abs=0.02)
    again = Project.create(tmp_path / "a.tif")
    again.import_boxes(tmp_path / f"a{suffix}")
    assert again.objects().length_m.tolist() == pytest.approx([21.93] * 2, abs=0.02)


def test_a_shapefile_has_its_sidecars_and_warns_of_a_cut_note(project, tmp_path):
    project.set_note(1, "é" * 150)
    (tmp_path / "a.qix").write_text("an index of some older layer")
    (warning,) = project.export(tmp_path / "a.shp")
    assert "cut" in warning
    assert {p.suffix for p in tmp_path.glob("a.*")} == {
        ".shp",
        ".shx",
        ".dbf",
        ".prj",
        ".cpg",
        ".qml",
    }
    assert read(tmp_path / "a.shp").note[0] == "é" * 127


def test_users_text_stays_text(project, tmp_path):
    name, note = '=cmd|"/c"&<b>', "+1\x07 <script>alert(1)</script>]]>"
    project.set_class(1, name)
    project.set_note(1, note)
    project.export(tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        row = next(csv.DictReader(file))
    assert (row["class"], row["note"]) == (f"'{name}", f"'{note}")
    assert name in [node.get("value") for node in ET.parse(tmp_path / "a.qml").iter("category")]
    project.export(tmp_path / "a.kml")
    placemark = ET.parse(tmp_path / "a.kml").find(".//{*}Placemark")
    assert "&lt;script&gt;" in placemark.find("{*}description").text
    assert placemark.find(".//{*}SimpleData[@name='class']").text == name


def test_no_place_is_invented_without_a_crs(tmp_path):
    project = Project.create(save(tmp_path / "a.tif", paint(300, 300), None, None))
    project.add(corners_of((50, 50, 20, 10, 0)), "ship")
    for suffix in (".geojson", ".gpkg", ".shp", ".fgb"):
        project.export(tmp_path / f"a{suffix}")
        frame = read(tmp_path / f"a{suffix}")
        assert frame.crs is None or frame.crs.is_engineering
        assert frame.total_bounds.tolist() == [40, -55, 60, -45]
    with pytest.raises(SkytallyError, match="no CRS"):
        project.export(tmp_path / "a.kml")


def test_a_failed_export_leaves_the_old_file(project, tmp_path):
    def fail(features, path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    path = tmp_path / "a.gpkg"
    path.write_text("old")
    with pytest.raises(SkytallyError, match="already exists"):
        project.export(path)
    with pytest.raises(SkytallyError, match="No space"):
        formats.Export(path, replace(FORMATS[3], write=fail), overwrite=True).write(
            project.survey.feature_table()
        )
    assert path.read_text() == "old"


def test_rejected_objects_are_left_out_unless_asked_for(project, tmp_path):
    project.reject(1)
    assert project.objects().id.tolist() == [2]
    assert project.objects(rejected=True).status.tolist() == ["rejected", "detected"]


def test_replacing_a_geopackage_keeps_the_users_other_layers(project, tmp_path):
    for layer in ("roads", "objects"):
        project.objects().head(1).to_file(tmp_path / "a.gpkg", layer=layer)
    project.export(tmp_path / "a.gpkg", overwrite=True)
    sizes = [
        len(geopandas.read_file(tmp_path / "a.gpkg", layer=name)) for name in ("roads", "objects")
    ]
    assert sizes == [1, 2]


def test_a_geopackages_only_layer_is_kept_if_it_is_not_ours(project, tmp_path):
    project.objects().to_file(tmp_path / "a.gpkg", layer="roads")
    project.export(tmp_path / "a.gpkg", overwrite=True)
    assert set(pyogrio.list_layers(tmp_path / "a.gpkg")[:, 0]) == {"roads", "objects"}


def test_a_geopackage_that_a_gis_is_editing_is_left_alone(project, tmp_path):
    path = tmp_path / "a.gpkg"
    project.export(path)
    with closing(sqlite3.connect(path)) as gis:
        gis.executescript("PRAGMA journal_mode=WAL; CREATE TABLE remarks(text)")
        with pytest.raises(SkytallyError, match="open in another program"):
            project.export(path, overwrite=True)
    project.export(path, overwrite=True)


def test_a_style_follows_the_newest_export_until_the_user_edits_it(project, tmp_path):
    style = tmp_path / "a.qml"
    project.export(tmp_path / "a.gpkg")
    assert project.export(tmp_path / "a.shp", points=True) == []
    assert ET.parse(style).find(".//symbol").get("type") == "marker"
    edited = style.read_bytes().replace(b"circle", b"star")
    style.write_bytes(edited)
    (warning,) = project.export(tmp_path / "a.gpkg", overwrite=True)
    assert "a.qml" in warning
    assert style.read_bytes() == edited


def test_a_shapefile_does_not_take_the_scenes_prj(project, tmp_path):
    (tmp_path / "scene.prj").write_text("the scene's own")
    with pytest.raises(SkytallyError, match=r"share scene\.prj with scene\.tif"):
        project.export(tmp_path / "scene.shp", overwrite=True)


@pytest.mark.parametrize("entry", FORMATS, ids=lambda entry: entry.name)
def test_tables_in_several_crss_make_one_layer_in_wgs84(project, tmp_path, entry):
    here = project.survey.feature_table()
    far = structs.replace(here.georeference, crs="EPSG:32718")
    tables = [here, replace(here, georeference=far, ids=here.ids + 100)]
    formats.Export(path := tmp_path / f"both{entry.suffixes[0]}", entry, points=True).write(tables)
    frame = read_vectors(path, None, True).astype({"id": int}).sort_values("id")
    expected = [table.georeference.to_lonlat(table.corners.mean(axis=1)) for table in tables]
    assert frame.id.tolist() == [*tables[0].ids, *tables[1].ids]
    assert frame.get_coordinates().to_numpy() == pytest.approx(np.vstack(expected), abs=1e-8)

    unplaced = replace(here, georeference=structs.replace(far, crs=None))
    with pytest.raises(SkytallyError, match="Only some of the scenes have a CRS"):
        formats.Export(path, entry, overwrite=True).write([here, unplaced])
