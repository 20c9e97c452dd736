import numpy as np
import pytest

from skytally import Project
from skytally.detection.tta import fuse, joint_score, mean_score
from skytally.inference.detections import Detections
from synthetic import corners_of, iou, paint, save, search


def seen(*rows):
    corners = np.array([corners_of(row[:5]) for row in rows]).reshape(-1, 4, 2)
    return Detections(corners, np.array([r[5] for r in rows]), np.array([r[6] for r in rows], int))


@pytest.mark.parametrize("seed", range(3))
def test_every_view_comes_back_to_the_same_place(tmp_path, seed):
    rng = np.random.default_rng(seed)
    boxes = [
        (x, y, 50, 16, rng.uniform(0, 180)) for x in range(50, 600, 95) for y in (45, 190, 300)
    ]
    found, _ = search(save(tmp_path / "a.tif", paint(611, 347, boxes)), thorough=True)
    assert len(found) == len(boxes)
    assert all(max(iou(corners_of(box), each) for each in found.corners) > 0.95 for box in boxes)
    assert found.scores == pytest.approx(0.9, abs=0.02)


def test_views_vote_on_the_score_the_class_and_the_box():
    views = [
        seen((50, 50, 41, 40, 178, 0.8, 0), (200, 50, 20, 10, 0, 0.6, 1)),
        seen((52, 50, 41, 40, 92, 0.8, 1)),
        seen((51, 50, 41, 40, 0, 0.4, 1)),
        seen(),
    ]
    fused = fuse(views, mean_score)
    assert (fused.scores.tolist(), fused.classes.tolist()) == ([0.5, 0.15], [1, 1])
    assert iou(fused.corners[0], corners_of((51, 50, 40.6, 40.4, 0))) > 0.999


def test_two_scales_that_agree_are_surer_than_either():
    scores = np.array([[0.75, 0.75], [0.25, 0.25], [0.875, 0], [0.1, 0]])
    assert joint_score(scores) == pytest.approx([0.973, 0.424, 0.875, 0.1], abs=0.001)


def test_a_project_remembers_that_its_run_was_thorough(cli, bright, tmp_path):
    scene = save(tmp_path / "a.tif", paint(200, 200, [(90, 90, 40, 14, 20)]))
    _, out, _ = cli("detect", scene, "-o", tmp_path / "a.skytally", "--model", bright, "--thorough")
    with Project.open(tmp_path / "a.skytally") as project:
        assert (project.runs[-1].thorough, project.counts()["ship"]) == (True, 1)
    assert "bright (thorough)" in out
