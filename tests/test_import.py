import json
import shutil

import geopandas
import pytest
import shapely

from skytally import Project, SkytallyError
from skytally.project.importing import ClassFieldUnclear
from skytally.vector import vector_files
from skytally.vector.formats import FORMATS
from skytally.vector.vectors import read_area
from synthetic import UTM, corners_of, paint, record, save

HULLS = [shapely.box(500010 + 30 * i, 3999950, 500030 + 30 * i, 3999955) for i in range(3)]


@pytest.fixture
def scene(tmp_path):
    return save(tmp_path / "scene.tif", paint(400, 400))


def write(path, shapes=HULLS, crs=UTM, layer=None, **fields):
    geopandas.GeoDataFrame(fields, geometry=shapes, crs=UTM).to_crs(crs).to_file(path, layer=layer)
    return path


@pytest.mark.parametrize("suffix", [entry.suffixes[0] for entry in FORMATS])
def test_our_own_exports_come_back_whole(scene, tmp_path, suffix):
    first = Project.create(scene)
    record(
        first,
        [(40 + 50 * i, 60, 40, 10, 20 * i) for i in range(6)],
        [0.9, 0.8, 0.7, 0.45, 0.42, 0.1],
    )
    first.accept(1)
    first.reject(2)
    first.move(3, 0, 20)
    first.set_note(3, "Überführung")
    first.add(corners_of((200, 300, 30, 10, 0)), "Fähre")
    first.export(tmp_path / f"a{suffix}", rejected=True)

    second = Project.create(scene)
    second.import_boxes(tmp_path / f"a{suffix}")
    before, after = first.objects(rejected=True), second.objects(rejected=True)
    assert after.drop(columns="geometry").equals(before.drop(columns="geometry"))
    assert after.hausdorff_distance(before).max() < 0.001
    first.import_boxes(tmp_path / f"a{suffix}")
    assert first.objects(rejected=True).id.tolist() == before.id.tolist()


@pytest.mark.parametrize(
    ("name", "crs"),
    [
        ("a.geojson", "EPSG:4326"),
        ("a.geojson", UTM),
        ("a.shp", "EPSG:3857"),
        ("a.gpkg", "EPSG:3035"),
    ],
)
def test_boxes_come_from_any_crs(scene, tmp_path, name, crs):
    project = Project.create(scene)
    project.import_boxes(write(tmp_path / name, crs=crs, Label=["tug", "tug", "ferry"]))
    assert project.counts() == {"tug": 2, "ferry": 1}
    assert shapely.hausdorff_distance(project.objects().geometry.array, HULLS).max() < 0.01
    assert project.undo()
    assert project.counts() == {}


def test_an_unclear_class_field_is_asked_for(scene, tmp_path):
    project, path = (
        Project.create(scene),
        write(tmp_path / "a.gpkg", owner=list("abc"), code=[7, 7, None]),
    )
    with pytest.raises(ClassFieldUnclear) as error:
        project.import_boxes(path)
    assert error.value.choices == ["owner", "code"]
    project.import_boxes(path, class_field="code")
    assert project.counts() == {"7": 2, "unlabelled": 1}


def test_what_cannot_be_a_box_is_reported(scene, tmp_path, cli):
    shapes = [HULLS[0], HULLS[1].centroid, None, shapely.box(6e5, 4e6, 6e5 + 9, 4e6 + 9)]
    path = write(tmp_path / "a.geojson", shapes, "EPSG:4326")
    code, out, _ = cli("import", tmp_path / "a.skytally", path, "--scene", scene, "--class", "ship")
    assert (code, "Imported 1 boxes" in out, "3 were skipped" in out) == (0, True, True)
    assert Project.open(tmp_path / "a.skytally").counts() == {"ship": 1}


def test_ambiguous_files_name_the_cause(scene, tmp_path, monkeypatch):
    def cause(path, **answers):
        with pytest.raises(SkytallyError) as error:
            Project.create(scene).import_boxes(path, class_name="ship", **answers)
        return str(error.value)

    write(tmp_path / "a.shp").with_suffix(".prj").unlink()
    assert "no CRS" in cause(tmp_path / "a.shp")
    (tmp_path / "a.geojson").write_text(json.dumps(shapely.geometry.mapping(HULLS[0])))
    assert "latitude" in cause(tmp_path / "a.geojson")
    (tmp_path / "b.geojson").write_text('{"type": "FeatureColl')
    assert "not a readable" in cause(tmp_path / "b.geojson")
    text = write(tmp_path / "d.geojson").read_text()
    (tmp_path / "d.geojson").write_text(text.replace('"Feature"', '"feature"', 1))
    assert "not valid GeoJSON" in cause(tmp_path / "d.geojson")
    assert "No such file" in cause(tmp_path / "c.geojson")
    for layer in ("north", "south"):
        write(tmp_path / "a.gpkg", layer=layer)
    assert "north, south" in cause(tmp_path / "a.gpkg")
    monkeypatch.setattr(vector_files, "MAX_FEATURES", 2)
    assert "limit" in cause(tmp_path / "a.gpkg", layer="north")


def test_corrections_made_in_a_gis_survive_a_rerun(scene, tmp_path):
    project, boats = Project.create(scene), [(40 + 50 * i, 60, 40, 10, 0) for i in range(3)]
    record(project, boats, [0.9, 0.8, 0.7])
    frame = project.objects()
    frame.loc[0, "class"], frame.loc[2, "class"] = "tug", "SHIP"
    frame.loc[1, "geometry"] = shapely.affinity.translate(frame.geometry[1], 0, -40)
    frame.to_file(tmp_path / "a.gpkg")
    project.import_boxes(tmp_path / "a.gpkg")
    record(project, boats)
    assert project.objects().status.tolist() == ["edited", "edited", "detected"]
    assert project.counts() == {"plane": 0, "ship": 2, "tug": 1}


def test_a_dissolved_layer_zipped_in_its_folder_gives_a_box_for_each_part(scene, tmp_path):
    (tmp_path / "job" / "layer").mkdir(parents=True)
    write(tmp_path / "job" / "layer" / "a.shp", [shapely.MultiPolygon(HULLS)], id=[4_000_000])
    project = Project.create(scene)
    assert project.import_boxes(
        shutil.make_archive(tmp_path / "a!", "zip", tmp_path / "job"), class_name="ship"
    ) == [1, 2, 3]
    assert project.objects().length_m.tolist() == pytest.approx([20] * 3, abs=0.02)


def test_nan_as_python_writes_it_is_no_score(scene, tmp_path):
    path = write(tmp_path / "a.geojson", score=[0.5] * 3)
    path.write_text(path.read_text().replace('"score": 0.5', '"score": NaN'))
    project = Project.create(scene)
    project.import_boxes(path, class_name="ship")
    assert project.objects().score.isna().tolist() == [True] * 3


def without_cpg(path, name, encoding, language_byte):
    frame = geopandas.GeoDataFrame({"class": [name]}, geometry=HULLS[:1], crs=UTM)
    frame.to_file(path, encoding=encoding)
    path.with_suffix(".cpg").unlink()
    with path.with_suffix(".dbf").open("r+b") as table:
        table.seek(29)
        table.write(bytes([language_byte]))
    return path


@pytest.mark.parametrize(
    ("name", "encoding", "language_byte"),
    [
        ("Fähre 港", "UTF-8", 0),
        ("Fähre 港", "UTF-8", 0x57),
        ("Fähre", "ISO-8859-1", 0x57),
        ("平台", "GBK", 0x4D),  # these bytes are valid UTF-8 too
    ],
)
def test_a_shapefile_without_a_cpg_keeps_its_text(scene, tmp_path, name, encoding, language_byte):
    (tmp_path / "job").mkdir()
    path = without_cpg(tmp_path / "job" / "a.shp", name, encoding, language_byte)
    for source in (path, shutil.make_archive(tmp_path / "a", "zip", path.parent)):
        project = Project.create(scene)
        project.import_boxes(source)
        assert project.counts() == {name: 1}


def test_text_in_an_unknown_encoding_is_refused_unless_only_shapes_are_wanted(scene, tmp_path):
    project, path = Project.create(scene), without_cpg(tmp_path / "a.shp", "Паром", "cp1251", 0)
    with pytest.raises(SkytallyError, match=r"\.cpg"):
        project.import_boxes(path)
    assert read_area(path, project.survey.georeference).area == pytest.approx(400)
    path.with_suffix(".cpg").write_text("1251")
    project.import_boxes(path)
    assert project.counts() == {"Паром": 1}
