import numpy as np
import pytest
import shapely

from skytally import Audit, Project, SkytallyError
from skytally.analysis import sampling
from synthetic import corners_of, paint, record, save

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
    cell, objects = audit.next_cell, project.ledger.objects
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
