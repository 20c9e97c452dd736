import csv

import geopandas
import numpy as np
import pytest
import shapely

import skytally
from skytally import Audit, Project, SkytallyError
from skytally.detection.pipeline import Pipeline
from skytally.project.records import Zone
from skytally.workflows.finetune.labels import vouched_cells
from synthetic import MODEL, BrightRuntime, corners_of, model_of, paint, record, save

CARS = [(50 + 100 * i, 50, 9, 4, 0) for i in range(6)]
CAR, SHIP = model_of("car"), model_of("ship")
WEST, EAST = shapely.box(0, 0, 300, 400), shapely.box(300, 0, 600, 400)
CLOUD = shapely.box(320, 20, 580, 380)


@pytest.fixture
def new(tmp_path):
    def create(name="a", boxes=()):
        scene = save(tmp_path / f"{name}.tif", paint(600, 400, boxes))
        project = Project.create(scene, scene.with_suffix(".skytally"))
        project.survey.add_zones([Zone("west", WEST.wkt), Zone("east", EAST.wkt)])
        return project

    return create


def table(project):
    """(zone, class): (count, surveyed_percent)"""
    groups = skytally.count(project).query("zone != '(no zone)'").groupby(["zone", "class"])
    return {
        key: (
            None if rows["count"].isna().all() else rows["count"].sum(),
            rows.surveyed_percent.max(),
        )
        for key, rows in groups
    }


def changes(before, after):
    totals = skytally.compare(before, after, offset=(0, 0)).totals()
    return {change: count for change, count in totals.items() if count}


def test_a_run_replaces_only_its_own_classes_on_its_own_ground(new):
    project = new()
    record(project, CARS, model=CAR)
    record(project, [(50, 120, 30, 9, 0), (50, 200, 30, 9, 0)], model=SHIP, ground=WEST)
    record(project, [], model=CAR, ground=EAST)
    assert project.counts() == {"car": 3, "ship": 2}
    assert project.objects().id.tolist() == [1, 2, 3, 7, 8]
    assert table(project) == {
        ("west", "car"): (3, 100),
        ("east", "car"): (0, 100),
        ("west", "ship"): (2, 100),
        ("east", "ship"): (None, 0),
    }
    assert project.caveats() == ["Searched for on 50.0% of the surveyed ground: ship."]
    areas = project.objects().attrs["skytally"]["surveyed_m2_by_class"]
    assert areas == pytest.approx({"car": 60_000, "ship": 30_000}, rel=0.001)


def test_another_models_threshold_stays_on_the_ground_that_it_searched(new):
    project = new()
    record(project, CARS, [0.3, 0.5, 0.9] * 2, model=CAR)
    record(project, CARS[3:], [0.3, 0.5, 0.9], model=model_of("car", threshold=0.2), ground=EAST)
    assert table(project) == {("west", "car"): (2, 100), ("east", "car"): (3, 100)}
    assert project.thresholds_in_use() == {"car": [0.2, 0.4]}
    project.set_thresholds({"car": 0.2})
    assert (project.counts(), project.thresholds_in_use()) == ({"car": 6}, {"car": [0.2]})


def test_a_class_that_was_not_searched_for_has_no_count(cli, new, tmp_path):
    project = new()
    record(project, [], model=model_of("car", coarsest_gsd=0.2))
    record(project, [], model=SHIP)
    project.add_class("pool")
    assert (project.classes, project.counts()) == (["car", "ship", "pool"], {"ship": 0})
    cli("count", project.path, "-o", tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row[1:6] for row in csv.reader(file) if row[0] == "west"]
    assert rows == [
        ["car", "any", "", "0.0", "scene too coarse for this class"],
        ["ship", "any", "0", "100.0", ""],
    ]
    skytally.report(project, tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert all(cell in page for cell in ("car<td>–<td>", "ship<td>0<td>", "pool<td>–<td>"))


def test_a_run_that_is_too_coarse_for_a_class_spares_a_finer_count_of_it(new):
    project = new()
    record(project, CARS[:3], model=CAR, ground=WEST)
    record(project, [(50, 200, 9, 4, 0), CARS[5]], model=model_of("car", coarsest_gsd=0.2))
    assert project.objects().id.tolist() == [1, 2, 3, 4]
    assert table(project) == {("west", "car"): (3, 100), ("east", "car"): (1, 0)}


def test_a_checked_cell_is_surveyed_only_for_the_classes_and_the_area_of_its_time(new):
    before, after = new("a"), new("b")
    for project in (before, after):
        record(project, [], model=CAR)
    for x in range(30, 280, 25):
        before.add(corners_of((x, 50, 12, 8, 0)), "pool")
    after.mark_checked([0])
    after.add_class("pool")
    after.mark_checked([3])
    assert changes(before, after) == {"unobserved": 10}
    after.survey.set_area(shapely.box(0, 0, 142, 400))
    after.mark_checked([0])
    after.survey.set_area(None)
    assert changes(before, after) == {"gone": 5, "unobserved": 5}
    with pytest.raises(SkytallyError, match="numbered 0 to 3"):
        after.mark_checked([4])


def test_a_run_in_many_batches_is_one_step_to_undo(bright, new, monkeypatch):
    monkeypatch.setattr("skytally.project.merge.TILES_PER_COMMIT", 1)
    monkeypatch.setattr("skytally.inference.runtime.CpuRuntime.tile", 256)
    project = new(boxes=CARS)
    record(project, [CARS[0], (50, 200, 30, 9, 0)], [0.5, 0.6], model=SHIP)

    def state(project):
        frame = project.objects()
        return frame.to_json(), frame.attrs, project.classes, project.counts(), project.runs

    before = state(project)
    assert len(skytally.detect(project, model=bright, threshold=0.7)) == 6
    after = state(project)
    assert len(project._ledger.undo_stack[-1].later) > 3
    assert project.undo()
    assert state(project) == state(Project.open(project.path)) == before
    assert project.redo()
    assert state(project) == state(Project.open(project.path)) == after


def test_edits_made_during_a_run_are_undone_before_it(new):
    project = new(boxes=CARS)
    record(project, [(550, 350, 9, 4, 0)])
    project.reject(1)
    with project.survey.open_scene() as scene:
        pipeline = Pipeline(scene, MODEL, device=BrightRuntime())
        recorder, (first, *rest) = project.survey.recorder(pipeline), pipeline
    recorder.add([first])
    project.accept(2)
    project.restore(1)
    recorder.add(rest, True)
    assert project.counts()["ship"] == 7
    assert all(project.undo() for _ in range(3))
    frame = project.objects(rejected=True)
    assert (frame.id.tolist(), frame.status.tolist()) == ([1], ["rejected"])


@pytest.mark.parametrize("cause", ["nodata", "obscured", "marked"])
def test_ground_that_shows_nothing_is_not_surveyed(new, tmp_path, cause):
    before, after = new("a"), new("b")
    record(before, CARS, model=CAR)
    record(after, CARS[:3], model=CAR, **({} if cause == "marked" else {cause: CLOUD}))
    if cause == "marked":
        after.mark_obscured(shapely.transform(CLOUD, after.survey.georeference.to_map))
    after.mark_checked([1])
    after = Project.open(after.path)
    assert table(after)["east", "car"] == (0, 22)
    assert changes(before, after) == changes(after, before) == {"unchanged": 3, "unobserved": 3}
    assert "39.0% of the searched ground" in after.caveats()[0]
    audit = Audit(after)
    audit.start()
    assert audit.ground_in(after.survey).equals(WEST.union(EAST) - CLOUD)
    assert not any(CLOUD.covers(shapely.box(*cell)) for cell in audit.cells)
    taught = [cell.bounds.left for cell in vouched_cells(after.survey) if cell.checked_for]
    assert taught == [300] * (cause == "nodata")
    skytally.report(after, tmp_path / "a.html")
    assert "<td>east<td>0<td>0<td>22%" in (tmp_path / "a.html").read_text("utf-8")


def test_the_analysts_word_on_obscured_ground_outlives_runs_and_can_be_undone(new):
    project, gap = new(), shapely.box(0, 300, 100, 400)
    record(project, CARS, model=CAR, obscured=CLOUD, nodata=gap)
    assert project.counts() == {"car": 6}  # what is on the map counts
    project.mark_obscured(EAST | gap, False, pixels=True)
    project.mark_obscured(shapely.box(0, 0, 300, 100), pixels=True)
    record(project, CARS, model=CAR, obscured=CLOUD, nodata=gap)
    assert table(Project.open(project.path)) == {
        ("west", "car"): (3, 66.6),
        ("east", "car"): (3, 100),
    }
    assert all(project.undo() for _ in range(3))
    assert project.coverage.obscured.equals(CLOUD)
    record(project, [], model=SHIP, ground=shapely.box(300, 0, 600, 200))
    assert project.coverage.obscured.equals(shapely.box(320, 200, 580, 380))


@pytest.mark.parametrize(
    "shape", [shapely.Point(500010, 3999990), WEST, "cloud", shapely.box(0, 0, np.inf, 1)]
)
def test_only_a_polygon_on_the_scene_can_be_marked(new, shape):
    with pytest.raises(SkytallyError, match="polygon"):
        new().mark_obscured(shape)


def test_another_model_on_the_command_line_leaves_the_first_ones_count(bright, cli, new, tmp_path):
    project = new(boxes=[(50, 200, 30, 9, 0)])
    record(project, CARS, model=CAR)
    assert cli("detect", project.scene.path, "-o", project.path, "--model", bright)[0] == 0
    cli("export", project.path, "-o", tmp_path / "a.gpkg")
    found = geopandas.read_file(tmp_path / "a.gpkg")["class"].value_counts().to_dict()
    assert found == {"car": 6, "ship": 1}
