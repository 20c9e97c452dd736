import copy

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from skytally import Project, SkytallyError
from skytally.catalog.models import Model
from skytally.detection.pipeline import Pipeline
from skytally.geo.boxes import to_corners
from skytally.geo.overlap import near_pairs
from skytally.project.objects import ROW, Objects
from skytally.project.review_priority import REASONS, review_priority
from synthetic import CARD, MODEL, BrightRuntime, corners_of, paint, record, save

ROW_OF_BOATS = [(40 + 50 * i, 60, 40, 10, 45) for i in range(5)]
SCORES = [0.9, 0.8, 0.7, 0.5, 0.2]
OTHER = Model(replace(CARD, id="other"), MODEL.graph)


@pytest.fixture
def scene(tmp_path):
    return save(tmp_path / "scene.tif", paint(400, 400))


@pytest.fixture
def project(scene, tmp_path):
    with Project.create(scene, tmp_path / "a.skytally") as project:
        record(project, ROW_OF_BOATS, SCORES)
        yield project


def statuses(project):
    frame = project.objects(rejected=True)
    return dict(zip(frame.id, frame.status, strict=True))


def test_thresholds_act_by_class_with_no_new_run(scene):
    project = Project.create(scene)
    record(project, ROW_OF_BOATS, [0.2, 0.5, 0.9, 0.3, 0.6], [0, 0, 0, 1, 1])
    project.set_thresholds({"plane": 0.4, "ship": 0.25})
    assert project.counts() == {"plane": 2, "ship": 2}
    assert sorted(project.objects().score) == [0.3, 0.5, 0.6, 0.9]
    project.set_thresholds({"ship": 0.6})
    assert project.counts()["ship"] == 1


def test_decisions_ignore_thresholds(project):
    project.accept(5)
    project.rotate([2], 5)
    added = project.add(corners_of((200, 300, 30, 10, 0)), "ship")
    project.set_thresholds({"ship": 1})
    assert statuses(project) == {2: "edited", 5: "accepted", added: "added"}


@pytest.mark.parametrize("upright", [False, True])
def test_a_rerun_keeps_decisions_and_ids_and_makes_no_duplicates(project, upright):
    project.move([1], 0, 100)
    project.reject([2])
    project.set_class([3], "plane")
    added = project.add(corners_of((200, 300, 40, 10, 45)), "ship")
    project.set_thresholds({"ship": 0.1})
    places = [*ROW_OF_BOATS, (200, 300, 40, 10, 45), (40, 160, 40, 10, 45)]
    again = [(x + 1, y, 35, 35, 0) if upright else (x + 1, y, 38, 11, 48) for x, y, *_ in places]
    record(project, [*again[::-1], (350, 350, 30, 10, 0)], model=OTHER)
    found = statuses(Project.open(project.path))
    assert found.pop(max(found)) == "detected"
    assert found == {
        1: "edited",
        2: "rejected",
        3: "edited",
        4: "detected",
        5: "detected",
        added: "added",
    }
    assert project.objects().set_index("id").model[4] == "other"


def test_an_id_returns_when_its_object_is_found_again(project):
    record(project, ROW_OF_BOATS[:1], model=OTHER)
    assert list(statuses(project)) == [1]
    record(project, ROW_OF_BOATS[::-1])
    assert project.objects().set_index("id").geometry.centroid.x.is_monotonic_increasing
    assert list(statuses(project)) == [1, 2, 3, 4, 5]


def test_a_run_on_part_of_the_scene_leaves_the_rest_and_a_note_outlives_a_run(project):
    project.set_note(1, "look again")
    record(project, [], ground=shapely.box(0, 0, 160, 400))
    assert list(statuses(project)) == [1, 4]


def test_a_drawn_box_gets_no_twin_from_a_lower_threshold(project):
    added = project.add(corners_of(ROW_OF_BOATS[4]), "ship")
    project.set_thresholds({"ship": 0.1})
    assert (
        list(statuses(project)) == list(statuses(Project.open(project.path))) == [1, 2, 3, 4, added]
    )
    project.move(added, 0, 200)
    assert list(statuses(project)) == [1, 2, 3, 4, 5, added]


def test_rejecting_a_large_false_box_spares_the_boats_inside_it(scene):
    project, boxes = Project.create(scene), [(140, 60, 300, 80, 0), *ROW_OF_BOATS]
    record(project, boxes, [0.95, *SCORES], [0] + [1] * 5)
    project.reject(1)
    record(project, boxes, [0.95, *SCORES], [0] + [1] * 5)
    assert project.counts() == {"plane": 0, "ship": 4}


def test_tile_by_tile_gives_the_same_objects_as_all_at_once(tmp_path):
    boats = [(32 + 32 * i, 48 + 48 * j, 30, 8, 70) for i in range(14) for j in range(9)]
    project = Project.create(save(tmp_path / "a.tif", paint(500, 500, boats)))
    for _ in range(2):
        with project.survey.open_scene() as scene:
            pipeline = Pipeline(scene, MODEL, device=BrightRuntime(), start_at=(400, 400))
            recorder = project.survey.recorder(pipeline)
            for tile in pipeline:
                recorder.add([tile])
        assert list(statuses(project)) == list(range(1, len(boats) + 1))
        assert project.coverage.unsurveyed().is_empty


def test_restore_returns_an_object_to_what_it_was(project):
    project.move(1, 3, 0)
    project.reject([1, 2])
    project.restore([1, 2])
    assert (statuses(project)[1], statuses(project)[2]) == ("edited", "detected")


def test_edits_take_ids_as_pandas_gives_them_and_refuse_others(project):
    project.accept(project.objects().id[:2])
    assert list(statuses(project).values()).count("accepted") == 2
    for wrong in ([1, 99], [0], [-1], ["1"], [1.5]):
        with pytest.raises(SkytallyError, match=r"[Ii]d"):
            project.reject(wrong)
    assert "rejected" not in statuses(project).values()


def test_a_polygon_is_added_in_the_scenes_crs(project):
    shape = shapely.box(500100, 3999850, 500120, 3999855)
    added = project.add(shape, "barge")
    assert project.objects().set_index("id").geometry[added].hausdorff_distance(shape) < 1e-6


def test_undo_stores_only_what_changed(project):
    project.move([2], 1, 1)
    assert project._ledger.undo_stack[-1].ids.tolist() == [2]
    assert project._ledger.undo_stack[-1].rows.nbytes < 200


picks, amounts = st.lists(st.integers(0, 50), min_size=1, max_size=3), st.integers(-60, 60)
names = st.sampled_from(["ship", "plane", "Fähre", "tug"])
EDITS = {
    "accept": lambda p, ids, n, name: p.accept(ids),
    "reject": lambda p, ids, n, name: p.reject(ids),
    "restore": lambda p, ids, n, name: p.restore(ids),
    "move": lambda p, ids, n, name: p.move(ids, n, n // 20),
    "rotate": lambda p, ids, n, name: p.rotate(ids, n),
    "resize": lambda p, ids, n, name: p.resize(ids, 1 + n / 100, 1 - n / 100),
    "add": lambda p, ids, n, name: p.add(corners_of((140 + n, 60, 40, 10, 45)), name),
    "duplicate": lambda p, ids, n, name: p.duplicate(ids),
    "class": lambda p, ids, n, name: p.set_class(ids, name),
    "new class": lambda p, ids, n, name: p.add_class(name),
    "note": lambda p, ids, n, name: p.set_note(ids, name * (n % 3)),
    "threshold": lambda p, ids, n, name: p.set_thresholds({"ship": abs(n) / 60}),
    "check": lambda p, ids, n, name: p.mark_checked([n % 4], n > 0),
    "area": lambda p, ids, n, name: p.survey.set_area(
        shapely.box(0, 0, 100 + n, 100) if n % 2 else None
    ),
    "undo": lambda p, ids, n, name: p.undo(),
    "redo": lambda p, ids, n, name: p.redo(),
}


def state(project):
    features = project.survey.feature_table(rejected=True, overrides={"ship": 0})
    columns = features.ids, features.corners, features.classes, features.statuses, features.notes
    facts = project.counts(), project.thresholds, project.checked_cells, project.survey.area
    return copy.deepcopy(([column.tolist() for column in columns], facts))


@given(st.lists(st.tuples(st.sampled_from(sorted(EDITS)), picks, amounts, names), max_size=25))
def test_any_edits_undo_to_the_start_and_redo_to_the_end(scene, tmp_path_factory, edits):
    path = tmp_path_factory.mktemp("edits") / "a.skytally"
    with Project.create(scene, path) as project:
        record(project, ROW_OF_BOATS, SCORES)
    with Project.open(path) as project:
        start = state(project)
        for kind, places, amount, name in edits:
            live = np.flatnonzero(project.columns.states)
            EDITS[kind](project, live[np.array(places) % len(live)], amount, name)
        end, steps = state(project), 0
        while project.undo():
            steps += 1
        with Project.open(path) as reopened:
            assert state(project) == state(reopened) == start
        assert all(project.redo() for _ in range(steps))
        assert state(project) == end
    with Project.open(path) as reopened:
        assert state(reopened) == end


def test_doubtful_boxes_come_first_with_their_reason():
    boxes = [(30 * i, 0, 20, 8, 0) for i in range(10)] + [(0, 100, 70, 30, 0), (273, 3, 20, 8, 0)]
    scores = np.array([0.41] + [0.9] * 11)
    corners = np.array([corners_of(box) for box in boxes])
    priority = review_priority(corners, np.zeros(12, int), scores, np.full(12, 0.4))
    first = {index: REASONS[priority.reasons[index]] for index in priority.order[:4]}
    assert first == {0: "low", 10: "odd size", 9: "overlaps", 11: "overlaps"}


@given(st.integers(0, 1000))
def test_the_quick_search_for_neighbours_misses_none(seed):
    rng, rows = np.random.default_rng(seed), np.zeros(5000, ROW)
    boxes = rng.uniform([0, 0, 0, 2, 0], [3000, 2000, 5, 9, 7], (5020, 5))
    boxes[:, 2] = np.exp(boxes[:, 2]) + 2
    corners = to_corners(boxes)
    rows["corners"], rows["status"] = corners[20:], 1
    near = Objects(rows).near(corners[:20], np.ones(5000, bool))
    assert set(near_pairs(corners[:20], corners[20:])[1]) <= set(near)
    assert len(near) < 4000
