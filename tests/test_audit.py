import numpy as np
import pytest
import shapely

from skytally import Audit, Project, SkytallyError
from skytally.analysis import sampling
from synthetic import corners_of, model_of, paint, record, save

CARS = [(x, y, 9, 4, 0) for x in range(12, 200, 25) for y in range(12, 400, 25)]
FALSE, FAINT, UNSEEN = [(330, y, 9, 4, 0) for y in range(12, 400, 50)], CARS[:16], CARS[16:20]


@pytest.fixture
def project(tmp_path):
    with Project.create(
        save(tmp_path / "a.tif", paint(400, 400)), tmp_path / "a.skytally"
    ) as project:
        record(project, CARS[20:] + FALSE + FAINT, [0.9] * 108 + [0.5] * 8 + [0.3] * 16)
        yield project


def correct(project, audit):
    cell, objects = audit.next_cell, project.columns
    project.reject(
        np.flatnonzero(cell.holds(np.column_stack([objects.x, objects.y])) & (objects.x > 300))
    )
    for box in FAINT + UNSEEN:
        if cell.holds(np.array([box[:2]]))[0]:
            project.add(corners_of(box), "ship")
    audit.finish_cell()


def test_a_complete_audit_is_exact(project):
    audit = Audit(project)
    audit.start(seed=1)
    while audit.next_cell:
        correct(project, audit)
    ship = Audit(Project.open(project.path)).estimates()["ship"]
    assert (ship.counted, ship.estimate, ship.low, ship.high) == (128,) * 4
    assert (ship.precision, ship.recall) == pytest.approx((108 / 116, 108 / 128))
    assert ship.suggested_threshold <= 0.3


def test_empty_cells_are_drawn_and_chosen_cells_do_not_count(project):
    audit = Audit(project)
    audit.start(seed=1)
    assert any(not sum(cell.counts) for cell in audit.plan.cells[:8])
    for _ in range(7):
        correct(project, audit)
        assert not audit.estimates()
    for _ in range(13):
        correct(project, audit)
    before = audit.estimates()["ship"]
    chosen = audit.cells[-1]
    project.add(corners_of((chosen.left + 3, chosen.top + 3, 4, 2, 0)), "ship")
    project.mark_checked([0, 1])
    project.set_thresholds({"ship": 0.95})
    after = audit.estimates()["ship"]
    assert (after.estimate, after.low, after.high) == (before.estimate, before.low, before.high)
    assert before.low <= 128 <= before.high


@pytest.mark.parametrize("clumped", [False, True])
def test_the_interval_holds_the_truth_about_95_times_in_100(clumped):
    rng, held = np.random.default_rng(0), []
    for _ in range(600):
        load = rng.poisson(rng.gamma(0.4, 10, 300)).astype(float)
        misses = rng.poisson((0.15 * load + 0.02) * (rng.gamma(1, 1, 300) if clumped else 1))
        errors = (misses - rng.binomial(load.astype(int), 0.08)).astype(float)
        strata = sampling.stratify(load)
        drawn = sampling.draw_order(strata, load, rng)[:30]
        _, low, high = sampling.total_error(errors[drawn], strata[drawn], np.bincount(strata))
        held.append(low <= errors.sum() <= high)
    assert 0.92 <= np.mean(held) <= 0.98


def test_the_command_line_steps_through_an_audit(cli, project):
    assert "--start" in cli("audit", project.path)[1]
    assert "POLYGON" in cli("audit", project.path, "--start", "--seed", 3)[1]
    for _ in range(8):
        out = cli("audit", project.path, "--finish-cell")[1]
    assert "8 of 64 cells" in out
    assert out.splitlines()[-1].split()[:3] == ["ship", "116", "116"]


def test_an_unsearched_scene_has_nothing_to_audit(tmp_path):
    with pytest.raises(SkytallyError, match="Nothing has been searched"):
        Audit(Project.create(save(tmp_path / "a.tif", paint(99, 99)))).start()


@pytest.mark.parametrize("searched_whole", [False, True])
def test_an_audit_of_an_area_counts_that_area_alone(tmp_path, searched_whole):
    lot = shapely.Polygon([(30, 30), (170, 45), (150, 170), (45, 150)])
    inside = [car for car in CARS if lot.contains(shapely.Point(car[:2]))]
    project = Project.create(save(tmp_path / "a.tif", paint(400, 400)))
    found = CARS if searched_whole else inside
    record(
        project, [car for car in found if car != inside[0]], ground=None if searched_whole else lot
    )
    project.survey.set_area(lot if searched_whole else None)
    audit = Audit(project)
    audit.start(seed=0)
    while audit.next_cell:
        assert lot.buffer(0.1).covers(audit.next_outline)
        # An eager analyst also draws what they see round the outline.
        for car in CARS:
            if audit.cells[audit.done].holds(np.array([car[:2]]))[0] and (
                car == inside[0] or car not in found
            ):
                project.add(corners_of(car), "ship")
        audit.finish_cell()
    ship = audit.estimates()["ship"]
    assert (ship.counted, ship.estimate, ship.low, ship.high) == (len(inside),) * 4
    assert (project.objects().status == "accepted").sum() == len(inside) - 1
    assert "off the audited ground" in " ".join(audit.remarks())


def test_each_class_is_audited_on_its_own_ground(tmp_path):
    project = Project.create(save(tmp_path / "a.tif", paint(400, 400)))
    record(project, CARS, model=model_of("car"))
    record(
        project, [(300, 50, 30, 9, 0)], model=model_of("ship"), ground=shapely.box(0, 0, 400, 90)
    )
    audit = Audit(project)
    audit.start(seed=0)
    project.add(corners_of((300, 300, 30, 9, 0)), "ship")
    while audit.next_cell:
        audit.finish_cell()
    assert {n: e.estimate for n, e in audit.estimates().items()} == {"car": 128, "ship": 1}
    record(project, [(300, 200, 30, 9, 0)], model=model_of("ship", "plane"))
    assert (audit.is_stale, list(audit.estimates())) == (False, ["car"])
    assert "ship, plane" in audit.remarks()[-1]


def test_an_estimate_is_withheld_once_more_ground_is_searched(tmp_path):
    project = Project.create(save(tmp_path / "a.tif", paint(400, 400)))
    record(project, CARS[:16], ground=shapely.box(0, 0, 100, 400))
    audit = Audit(project)
    audit.start()
    while audit.next_cell:
        audit.finish_cell()
    assert audit.estimates()["ship"].estimate == 16
    record(project, CARS)
    assert (audit.is_stale, audit.estimates()) == (True, {})
