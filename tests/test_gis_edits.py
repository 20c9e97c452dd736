"""An export that comes back from a GIS is a set of edits."""

import shutil
import subprocess

import geopandas
import numpy as np
import pandas
import pytest
import shapely
from shapely.affinity import translate

from skytally import Project, SkytallyError
from skytally.project.import_absent import AbsentBoxes
from skytally.vector.formats import FORMATS
from skytally.vector.vector_files import read_vectors
from synthetic import UTM, corners_of, paint, record, save

SUFFIXES = [entry.suffixes[0] for entry in FORMATS]
# Ten columns and ten rows. The last two rows are planes, and every ninth box is under threshold.
BOXES = [(40.3 + 60 * (i % 10), 40.7 + 50 * (i // 10), 30, 10, 7 * i) for i in range(100)]
SCORES = [0.1 if i % 9 == 8 else 0.5 + (i * 37 % 100) / 250 for i in range(100)]
CLASSES = [int(i < 80) for i in range(100)]
needs_gdal = pytest.mark.skipif(not shutil.which("ogr2ogr"), reason="GDAL's programs are absent")


def run(project, scores=SCORES, shift=0):
    record(project, [(x + shift, *rest) for x, *rest in BOXES], scores, CLASSES)


@pytest.fixture
def project(tmp_path):
    project = Project.create(save(tmp_path / "scene.tif", paint(700, 700)))
    run(project)
    return project


def at(project, *cells):
    """The ids of the boxes at these places in BOXES."""
    objects = project.columns
    return [int(np.hypot(objects.x - BOXES[i][0], objects.y - BOXES[i][1]).argmin()) for i in cells]


def exported(project, path, **options):
    """As a GIS shows it, indexed by id."""
    project.export(path, **options)
    frame = read_vectors(path, None, True).to_crs(UTM)
    return frame.set_index(frame.id.astype(int).to_numpy())


def saved(frame, path):
    """As another program writes it: with none of our metadata, and in another order."""
    frame = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    path = path.with_stem("back")
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    elif path.suffix == ".csv":
        frame.rename_geometry("WKT").to_wkt().to_csv(path, index=False, sep=";")
    elif path.suffix == ".kml":
        frame.to_crs(4326).select_dtypes(exclude="datetime").to_file(path, driver="KML")
    else:
        frame.to_file(path := path.with_suffix(".shp.zip") if path.suffix == ".zip" else path)
    return path


def edit(frame, column, values):
    frame[column] = frame[column].astype(object) if column != "geometry" else frame[column]
    for object_id, value in values.items():
        frame.loc[object_id, column] = value


def with_copy(frame, object_id, x, y):
    copy = frame.loc[[object_id]]
    centre = copy.geometry.iloc[0].centroid
    copy = copy.set_geometry(copy.translate(5e5 + x / 2 - centre.x, 4e6 - y / 2 - centre.y))
    return pandas.concat([copy, frame])


def state(project):
    return project.objects(rejected=True).set_index("id")


def same(first, second):
    return first.to_wkb().equals(second.to_wkb())


@pytest.mark.parametrize("points", [False, True], ids=["boxes", "points"])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_edit_holds_as_one_step_and_outlives_a_run(project, tmp_path, suffix, points):
    accepted, copied, moved, approved, refused, noted, kept = at(project, 0, 1, 2, 3, 4, 5, 6)
    deleted = at(project, 11, 12, 13, 24, 33, 37, 45, 56, 64, 75)
    project.accept([accepted, kept])
    project.set_note([accepted, noted], "old")
    project.set_note(kept, "=1+1\n" + "é " * 150)
    before, frame = state(project), exported(project, tmp_path / f"a{suffix}", points=points)
    edit(frame, "class", {accepted: "tug"})
    edit(frame, "note", {accepted: "2024/05/01", noted: None})
    edit(frame, "status", {approved: "Accepted", refused: "rejected"})
    edit(frame, "geometry", {moved: translate(frame.geometry[moved], 0, 12)})
    path = saved(with_copy(frame.drop(deleted), copied, 300, 620), tmp_path / f"a{suffix}")

    assert len(project.import_boxes(path)) == 16
    after = state(project)
    assert project.import_boxes(path) == []
    assert project.undo()
    assert same(state(project), before)
    assert project.redo()
    run(project)
    assert same(state(project), after)

    assert project.counts() == {"plane": 17, "ship": 72 - 10 - 1 + 1 - 1, "tug": 1}
    changed = after.status[after.status != before.status.reindex(after.index)].to_dict()
    assert changed == dict.fromkeys([*deleted, refused], "rejected") | {
        accepted: "edited",
        moved: "edited",
        approved: "accepted",
        101: "added",
    }
    assert after.note.dropna().to_dict() == {accepted: "2024/05/01", kept: before.note[kept]}
    assert after.geometry[moved].hausdorff_distance(translate(before.geometry[moved], 0, 12)) < 0.01
    assert after.geometry[101].centroid.distance(shapely.Point(500150, 3999690)) < 0.01
    assert after.length_m[101] == pytest.approx(15, abs=0.02)


@needs_gdal
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("b.shp", "-t_srs EPSG:3857"),
        ("b.geojson", "-lco RFC7946=YES -lco COORDINATE_PRECISION=5"),
        ("b.geojson", "-lco COORDINATE_PRECISION=0"),
        ("b.csv", "-t_srs EPSG:4326 -lco GEOMETRY=AS_WKT -lco CREATE_CSVT=YES"),
        ("b.kml", ""),
        ("b.fgb", "-nlt PROMOTE_TO_MULTI -dim XYZ"),
        ("b.gpkg", "-select id,class,score,status"),
    ],
)
def test_converting_and_rounding_are_no_edits(project, tmp_path, name, options):
    gone, noted = at(project, 33, 34)
    project.set_note(noted, "10:30")
    project.export(tmp_path / "a.gpkg")
    command = ["ogr2ogr", name, "a.gpkg", "-where", f"id != {gone}", *options.split()]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert project.import_boxes(tmp_path / name) == [gone]
    assert state(project).status.value_counts().to_dict() == {"detected": 88, "rejected": 1}


def test_another_programs_datum_shift_is_no_edit(project, tmp_path):
    (moved,), frame = at(project, 33), exported(project, tmp_path / "a.gpkg")
    before = state(project).geometry[moved]
    edit(frame, "geometry", {moved: translate(before, 5, 0)})
    frame = frame.to_crs("EPSG:23033")
    assert project.import_boxes(
        saved(frame.set_geometry(frame.translate(3, -2)), tmp_path / "a.gpkg")
    ) == [moved]
    assert state(project).geometry[moved].hausdorff_distance(translate(before, 5, 0)) < 0.01


SUBSETS = {
    "class": lambda frame: frame["class"] == "ship",
    "extent": lambda frame: frame.centroid.x < 500_270,
    "score": lambda frame: frame.score > 0.53,
    "most": lambda frame: frame.id % 2 == 0,
}


@pytest.mark.parametrize("subset", SUBSETS.values(), ids=SUBSETS)
def test_a_subset_is_asked_about(project, tmp_path, subset):
    frame = exported(project, tmp_path / "a.gpkg")
    path, before = saved(frame[subset(frame)], tmp_path / "a.gpkg"), state(project)
    with pytest.raises(AbsentBoxes, match="apply: absent") as error:
        project.import_boxes(path)
    assert error.value.count == (~subset(frame)).sum()
    assert project.import_boxes(path, absent="keep") == []
    assert same(state(project), before)
    project.import_boxes(path, absent="reject")
    assert project.objects().id.tolist() == frame.index[subset(frame)].tolist()


def test_deletions_inside_a_subset_can_hold_alone(project, tmp_path, cli, refused):
    frame, deleted = exported(project, tmp_path / "a.gpkg"), at(project, 23, 45)
    path = saved(frame[frame["class"] == "ship"].drop(deleted), tmp_path / "a.gpkg")
    project.save_as(tmp_path / "a.skytally")
    assert '"inside" for the 2 ' in refused("import", project.path, path)
    code, out, _ = cli("import", project.path, path, "--absent", "inside")
    assert (code, "2 were deleted" in out) == (0, True)
    with Project.open(project.path) as reopened:
        assert reopened.counts() == {"plane": 17, "ship": 70}


@pytest.mark.parametrize("has_baseline", [True, False])
def test_an_old_export_takes_back_no_later_work(project, tmp_path, has_baseline):
    rejected, moved, reclassed, noted, restated = at(project, 11, 22, 33, 42, 55)
    frame = exported(project, tmp_path / "a.gpkg")
    project.reject(rejected)
    project.move(moved, 0, 25)
    project.set_class(reclassed, "tug")
    project.set_note(noted, "later")
    project.add(corners_of((300, 620, 30, 10, 0)), "ship")
    run(
        project,
        [0.6 if score < 0.2 else 0.3 if score > 0.89 else score - 0.01 for score in SCORES],
        1,
    )
    before = state(project)
    edit(frame, "status", {restated: "accepted"})
    edit(frame, "note", {moved: "from the GIS"})
    frame = frame if has_baseline else frame.drop(columns="baseline")
    answer = None if has_baseline else "keep"
    changed = project.import_boxes(saved(frame, tmp_path / "a.gpkg"), absent=answer)
    assert sorted(changed) == sorted([moved, restated])
    before.loc[restated, "status"], before.loc[moved, "note"] = "accepted", "from the GIS"
    assert same(state(project), before)


def test_only_what_was_exported_can_be_deleted(project, tmp_path):
    frame, deleted = exported(project, tmp_path / "a.gpkg"), at(project, 33, 34, 47)
    drawn = project.add(corners_of((310, 215, 8, 4, 0)), "ship")
    project.move(drawn, 1, 1)
    project.set_thresholds({"ship": 0.05})
    assert sorted(project.import_boxes(saved(frame.drop(deleted), tmp_path / "a.gpkg"))) == sorted(
        deleted
    )
    assert project.counts()["ship"] == 80 + 1 - 3


def test_a_deleted_box_that_was_accepted_since_is_asked_about(project, tmp_path):
    frame, (both,) = exported(project, tmp_path / "a.gpkg"), at(project, 33)
    project.accept(both)
    with pytest.raises(AbsentBoxes, match="lacks 1 "):
        project.import_boxes(saved(frame.drop(both), tmp_path / "a.gpkg"))


def test_where_both_sides_changed_one_thing_the_file_wins_and_says_so(project, tmp_path):
    drawn = project.add(corners_of((300, 620, 30, 10, 0)), "ship")
    frame = exported(project, tmp_path / "a.gpkg")
    project.set_class(drawn, "tug")
    project.move(drawn, 40, 0)
    edit(frame, "class", {drawn: "ferry"})
    plan = project.plan_import(saved(frame, tmp_path / "a.gpkg"))
    assert project.import_boxes(plan) == [drawn]
    assert "1 of those had been changed here too" in plan.summary(project.counted())
    assert (state(project)["class"][drawn], project.columns.x[drawn]) == ("ferry", 340)


def test_boxes_drawn_in_the_gis_replace_the_deleted_and_outrank_the_rejected(project, tmp_path):
    redrawn, rejected, hidden = at(project, 33, 34, 8)
    project.accept(redrawn)
    project.reject(rejected)
    frame = exported(project, tmp_path / "a.gpkg").drop(redrawn)
    outlines = [corners_of((*BOXES[i][:2], 34, 12, BOXES[i][4])) for i in (33, 34, 8)]
    shapes = shapely.polygons(np.array(outlines) * [0.5, -0.5] + [5e5, 4e6])
    drawn = geopandas.GeoDataFrame({"class": ["ship"] * 3}, geometry=shapes, crs=UTM)
    path = saved(pandas.concat([frame, drawn]), tmp_path / "a.gpkg")
    assert sorted(project.import_boxes(path)) == sorted([redrawn, hidden, 101])
    assert project.import_boxes(path) == []
    run(project)
    assert project.counts()["ship"] == 72 + 1


@pytest.mark.parametrize("points", [False, True])
def test_a_new_project_takes_the_edits_too(project, tmp_path, points):
    frame = exported(project, tmp_path / "a.geojson", points=points)
    moved, reclassed, copied = at(project, 1, 2, 3)
    edit(frame, "geometry", {moved: translate(frame.geometry[moved], 0, 12)})
    edit(frame, "class", {reclassed: "tug"})
    new = Project.create(tmp_path / "scene.tif")
    new.import_boxes(saved(with_copy(frame, copied, 300, 620), tmp_path / "a.geojson"))
    run(new)
    decided = state(new).query("status != 'detected'").status
    assert decided.to_dict() == {moved: "edited", reclassed: "edited", frame.id.max() + 1: "added"}
    assert new.counts() == {"ship": 72, "plane": 17, "tug": 1}


@pytest.mark.parametrize("is_new", [False, True])
def test_a_copy_without_a_baseline_outlives_a_run(project, tmp_path, is_new):
    frame = exported(project, tmp_path / "a.gpkg").drop(columns="baseline")
    target = Project.create(tmp_path / "scene.tif") if is_new else project
    target.import_boxes(saved(with_copy(frame, 3, 300, 620), tmp_path / "a.gpkg"))
    run(target)
    assert target.counts() == {"ship": 73, "plane": 17}


def test_another_projects_ids_mean_nothing_here(project, tmp_path):
    other = Project.create(tmp_path / "scene.tif")
    for x in (100, 300):
        other.add(corners_of((x, 620, 30, 10, 0)), "ship")
    other.export(tmp_path / "a.gpkg")
    assert project.import_boxes(tmp_path / "a.gpkg") == [101, 102]
    assert project.counts()["ship"] == 74


def test_a_colleagues_decisions_come_in(project, tmp_path):
    colleague = Project.create(tmp_path / "scene.tif")
    run(colleague)
    colleague.accept(1)
    colleague.reject(2)
    colleague.move(3, 0, 20)
    colleague.set_note(3, "moved")
    colleague.export(tmp_path / "a.gpkg", rejected=True)
    assert project.import_boxes(tmp_path / "a.gpkg") == [1, 2, 3]
    columns = ["class", "status", "note", "length_m"]
    assert state(project)[columns].equals(state(colleague)[columns])


def test_a_rejection_and_an_acceptance_can_be_taken_back(project, tmp_path):
    project.reject(1)
    project.accept(2)
    frame = exported(project, tmp_path / "a.gpkg", rejected=True)
    edit(frame, "status", {1: "detected", 2: "detected"})
    project.import_boxes(saved(frame, tmp_path / "a.gpkg"))
    assert set(state(project).status) == {"detected"}
    edit(frame, "status", {3: "wrong"})
    with pytest.raises(SkytallyError, match=r"Box 3 .* 'wrong'"):
        project.import_boxes(saved(frame, tmp_path / "a.shp"))


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("suffix", [s for s in SUFFIXES if s != ".kml"])
def test_a_plain_photos_export_comes_back(tmp_path, suffix):
    project = Project.create(
        save(tmp_path / "photo.png", paint(700, 700), None, None, driver="PNG")
    )
    for x in (20, 60):
        project.add(corners_of((x, 50, 20, 10, 0)), "ship")
    project.export(tmp_path / f"a{suffix}")
    frame = read_vectors(tmp_path / f"a{suffix}", None, True)
    assert frame.total_bounds.tolist() == [10, -55, 70, -45]
    frame = frame.set_geometry(frame.translate(0, -7)).set_crs(None, allow_override=True)
    assert sorted(project.import_boxes(saved(frame, tmp_path / f"a{suffix}"))) == [1, 2]
    assert project.columns.y[1:].tolist() == [57, 57]
