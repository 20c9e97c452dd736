import importlib.util
import os
import subprocess
import sys

import numpy as np
import pytest
import shapely
import torch
import yaml

from skytally import Project, nets
from skytally._util.folders import SAMPLE
from skytally.catalog.card import WEIGHTS
from skytally.catalog.models import find_model
from skytally.inference.torch_runtime import TorchRuntime
from skytally.nets.taught import Taught
from skytally.training.labels import read_labels
from skytally.training.trainer import Trainer, rate_share
from skytally.workflows.finetune import improve
from skytally.workflows.finetune.dataset import prepare
from skytally.workflows.finetune.labels import vouched_cells
from synthetic import CARD, corners_of, iou, paint, record, save, search
from tiny_set import pond_project, ponds


@pytest.fixture
def harbour(tmp_path):
    """Four cells of 300 px with a boat in each. Only the first two are checked."""
    boats = [(128, 100, 40, 14, 30), (428, 100, 40, 14, 30), (128, 380, 40, 14, 0)]
    boats += [(384, 380, 40, 14, 0), (300, 200, 40, 14, 0)]
    scene = save(tmp_path / "harbour.tif", paint(600, 600, boats))
    with Project.create(scene, tmp_path / "harbour.skytally") as project:
        assert project.scene.cell == 300
        record(project, boats)
        project.mark_checked([0, 1])
    return project.path


@pytest.mark.parametrize("layout", ["dota", "yolo-obb"])
def test_chips_hold_the_checked_ground_and_read_back(cli, refused, harbour, tmp_path, layout):
    with Project.open(harbour) as project:
        project.set_class(2, "fishing boat")
        project.mark_checked([0])
    command = "chips", harbour, "-o", tmp_path / "chips", "--format", layout
    assert cli(*command)[0] == 0
    first, second = read_labels(tmp_path / "chips")
    assert iou(first.corners[0], corners_of((128, 100, 40, 14, 30))) > 0.99
    assert iou(second.corners[0], corners_of((128, 100, 40, 14, 30))) > 0.99
    assert second.names[0] == ("fishing-boat" if layout == "dota" else "fishing boat")
    assert first.difficult.tolist() == [False, layout == "dota"]
    assert "already exists" in refused(*command)


def test_chips_never_call_a_cell_empty_of_a_class_that_came_later(cli, harbour, tmp_path):
    def chips(name):
        _, _, remarks = cli("chips", harbour, "-o", tmp_path / name, "--format", "yolo-obb")
        names = yaml.safe_load((tmp_path / name / "data.yaml").read_text())["names"]
        return len(read_labels(tmp_path / name)), list(names.values()), remarks

    with Project.open(harbour) as project:
        project.add_class("pond")
    assert chips("unused") == (2, ["plane", "ship"], "")
    with Project.open(harbour) as project:
        project.add(corners_of((500, 250, 20, 20, 0)), "pond")
    count, names, remarks = chips("drawn")
    assert (count, names[-1], "1 cell not checked for pond" in remarks) == (1, "pond", True)


def test_off_checked_ground_only_decisions_are_known(harbour, tmp_path, monkeypatch):
    monkeypatch.setattr("skytally.workflows.finetune.dataset.FEWEST_OBJECTS", 1)
    monkeypatch.setattr("skytally.workflows.finetune.dataset.FEWEST_TESTED", 1)
    with Project.open(harbour) as project:
        project.reject(3)
        drawn = project.add(corners_of((60, 450, 30, 10, 0)), "ship")
        dataset = prepare([project, project], CARD, tmp_path)
        assert drawn == 6
    samples = [sample.picture for sample in dataset.samples + dataset.held_out]
    # The fourth cell, whose boat nobody has looked at, is not there at all.
    assert sorted(round(p.known[:, 2:4].prod(1).sum()) for p in samples) == [860, 90000, 90000]
    (unchecked,) = [p for p in samples if len(p.known) == 2]
    assert unchecked.boxes[~unchecked.difficult, 2:4].round().tolist() == [[30, 10]]
    assert all(len(sample.picture.known) == 1 for sample in dataset.held_out)


def test_a_later_run_class_or_area_does_not_rewrite_what_was_checked(harbour):
    with Project.open(harbour) as project:
        record(project, [(50, 250, 40, 14, 0)])
        project.add(corners_of((500, 250, 20, 20, 0)), "pond")
        project.survey.set_area(shapely.box(0, 0, 600, 280))
        first, second = vouched_cells(project.survey)
    assert sorted(first.sure.tolist()) == [False, False, True]  # the new box, and a neighbour's
    assert ("pond" in first.checked_for, "pond" in second.checked_for) == (False, True)
    assert (first.bounds, second.corrected) == ((0, 0, 300, 280), {"pond"})


@pytest.mark.parametrize(
    ("known", "overruled", "classes"), [(1, [], [0, 1]), (1, [0], [0, 1, 1]), (2, [], [0, 1, 1])]
)
def test_only_a_new_class_gives_way_on_a_known_object(known, overruled, classes):
    def seeing(*rows):
        network = nets.build("general", known)
        network.forward = lambda pixels, min_score: torch.tensor(rows)
        return network

    ship = [0, 50, 50, 80, 20, 0, 0.9, 0]
    awning, pool = [0, 70, 52, 12, 10, 0, 0.8, 1], [0, 70, 70, 12, 10, 0, 0.8, 1]
    pair = Taught(seeing(ship), seeing(awning, pool), [-1, 1], overruled)
    assert pair(None, None)[:, 7].tolist() == classes


def test_too_little_to_learn_from_says_what_to_do(refused, harbour, monkeypatch, home):
    assert "ship has 3 examples, and needs 20" in refused("improve", harbour)
    with Project.open(harbour) as project:
        project.mark_checked([0, 1], False)
    assert "mark each as checked" in refused("improve", harbour)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "train extra" in refused("improve", harbour)
    assert not (home / "models").exists()


@pytest.mark.parametrize(("minutes", "steps"), [(0.01, 100), (1, 389), (4, 3 * 519)])
def test_the_time_asked_for_is_a_fixed_number_of_steps(cli, tmp_path, monkeypatch, minutes, steps):
    rates = []

    def advance(trainer, batch):
        rates.append(rate_share(trainer._recipe, trainer.step))
        trainer.step += 1

    monkeypatch.setattr(Trainer, "advance", advance)
    monkeypatch.setattr(improve, "feed", lambda batches, numbers, device: numbers)
    assert cli("improve", pond_project(tmp_path), "--minutes", minutes, "--device", "cpu")[0] == 0
    assert len(rates) == steps
    assert (max(rates), rates[-1] < 0.02) == (1, True)


@pytest.mark.skipif(sys.platform != "linux", reason="it asks GNU OpenMP for its settings")
@pytest.mark.parametrize("command", ["train", "improve"])
def test_threads_that_wait_leave_the_cores_to_others(command):
    environment = {key: value for key, value in os.environ.items() if "OMP_" not in key}
    process = subprocess.run(
        [sys.executable, "-c", f"import skytally.cli.{command}, torch"],
        env=environment | {"OMP_DISPLAY_ENV": "VERBOSE"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "GOMP_SPINCOUNT = '0'" in process.stderr


def test_a_new_class_is_learnt_and_the_old_ones_are_kept(cli, refused, tmp_path, monkeypatch):
    monkeypatch.setattr(improve, "MOST_STEPS", 80)
    bundled = find_model("general")
    weights = bundled.weights.read_bytes()
    code, out, _ = cli("improve", pond_project(tmp_path), "--name", "with ponds", "--minutes", 2.5)
    assert (code, out.splitlines()[1].split()[::2]) == (0, ["pond", "-", "taught"]), out
    assert bundled.weights.read_bytes() == weights

    model, boxes = find_model("with-ponds"), ponds(seed=1)
    scene = save(tmp_path / "other.tif", paint(768, 768, boxes))
    through_torch = TorchRuntime(model.card, model.graph.with_name(WEIGHTS), "cpu", half=False)
    for runtime in ("cpu", through_torch):
        found, _ = search(scene, runtime, model)
        found = found[
            (found.classes == model.card.class_names.index("pond"))
            & (found.scores > model.card.thresholds["pond"])
        ]
        apart = np.linalg.norm(np.array(boxes)[:, None, :2] - found.centres, axis=2).min(axis=1)
        assert (apart < 4).mean() > 0.8

    before, after = (search(SAMPLE, "cpu", each)[0] for each in (bundled, model))
    sure = before[before.scores > 0.5]
    apart = np.linalg.norm(sure.centres[:, None] - after.centres, axis=2).min(axis=1)
    assert (apart < 1).mean() > 0.9  # the bundled graph is in 8 bits, and the taught one is not
    assert apart.max() < 8
    assert "Teach general again" in refused("improve", tmp_path, "--model", "with-ponds")
