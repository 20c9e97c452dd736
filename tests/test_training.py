import json
from itertools import islice

import cv2
import numpy as np
import pytest
import torch
from msgspec.structs import replace
from safetensors.torch import load_file

from skytally import SkytallyError, nets
from skytally.geometry.boxes import to_corners
from skytally.nets.box_code import decode_boxes, encode_shapes
from skytally.nets.centre_loss import centre_losses
from skytally.nets.detector import Targets
from skytally.training.crops import Batches
from skytally.training.labels import LabelledImage, read_dota
from skytally.training.loop import CHECKPOINT, train
from skytally.training.metrics import Tally
from skytally.training.recipe import read_recipe
from synthetic import corners_of, iou, paint

RECIPE = """
id = "tiny"
resolution = 0.5
validation = "val"
steps = 110
batch = 8
crop = 64
learning_rate = 0.004
classes = { plane = {}, ship = {} }
train = [{ folder = "train" }]
"""


@pytest.fixture
def recipe(tmp_path):
    rng = np.random.default_rng(0)
    for split in ("train", "val"):
        for folder in ("images", "labelTxt"):
            (tmp_path / split / folder).mkdir(parents=True)
        for index in range(6):
            boxes = [
                (x + rng.uniform(-5, 5), y + rng.uniform(-5, 5), *size, rng.uniform(0, 180))
                for x in (24, 64, 104)
                for y, size in ((30, (18, 14)), (90, (26, 9)))
            ]
            pixels = paint(128, 128, boxes, planes=(0, 2, 4))
            cv2.imwrite(
                str(tmp_path / split / "images" / f"{index}.png"), cv2.merge(list(pixels[::-1]))
            )
            lines = [
                f"{' '.join(map(str, corners_of(box).ravel()))} {('plane', 'ship')[i % 2]} 0"
                for i, box in enumerate(boxes)
            ]
            (tmp_path / split / "labelTxt" / f"{index}.txt").write_text(
                "\n".join(["gsd:0.5", *lines])
            )
    (tmp_path / "recipe.toml").write_text(RECIPE)
    return tmp_path / "recipe.toml"


def test_a_model_trains_from_nothing_and_its_onnx_scores_well(cli, recipe, tmp_path):
    assert cli("train", recipe, "-o", tmp_path / "run", "--device", "cpu")[0] == 0
    code, out, _ = cli("evaluate", tmp_path / "run" / "model", tmp_path / "val", "--json")
    assert (code, json.loads(out)["mAP50"] > 0.8) == (0, True), out


def test_a_resumed_run_ends_where_an_unbroken_one_does(recipe, tmp_path):
    settings, cpu = (
        replace(read_recipe(recipe), steps=6, validate_every=3, batch=16),
        torch.device("cpu"),
    )
    for name in ("whole", "broken"):
        (tmp_path / name).mkdir()
    list(train(settings, tmp_path, tmp_path / "whole", cpu))
    interrupted = train(settings, tmp_path, tmp_path / "broken", cpu)
    list(islice(interrupted, 4))
    interrupted.close()
    assert [progress.step for progress in train(settings, tmp_path, tmp_path / "broken", cpu)] == [
        4,
        5,
        6,
    ]
    whole, resumed = (load_file(tmp_path / name / CHECKPOINT) for name in ("whole", "broken"))
    torch.testing.assert_close(resumed, whole)


def test_augmented_labels_stay_on_their_objects(recipe, tmp_path):
    pixels, targets = Batches(replace(read_recipe(recipe), batch=32, crop=128), tmp_path)[0]
    contrasts = [
        float(image[0, int(y), int(x)]) - float(image[0].min())
        for image, labels in zip(pixels, targets, strict=True)
        for x, y in labels.boxes[:, :2]
    ]
    assert len(contrasts) > 80
    assert min(contrasts) > 80


def test_the_box_code_loses_nothing():
    boxes = torch.tensor(
        [[0, 0, length, 10, angle] for length in (10, 11, 80) for angle in np.linspace(-4, 4, 17)]
    ).float()
    codes = torch.cat([torch.zeros(len(boxes), 2), encode_shapes(boxes)], 1)
    decoded = decode_boxes(codes, boxes[:, :2])
    assert min(map(iou, to_corners(boxes.numpy()), to_corners(decoded.numpy()))) > 0.999


def test_difficult_objects_and_unlabelled_classes_are_not_background():
    logits, codes = torch.zeros(1, 2, 16, 16, requires_grad=True), torch.zeros(1, 7, 16, 16)
    ignored = torch.tensor([[16.0, 16, 24, 24, 0]])
    targets = Targets(
        torch.zeros(0, 5), torch.zeros(0).long(), False, ignored, torch.tensor([True, False])
    )
    centre_losses(logits, codes, [targets], 4)["score"].backward()
    pushed = logits.grad[0] > 0
    assert not pushed[1].any()
    assert not pushed[0, 1:7, 1:7].any()
    assert pushed[0, 8:].all()


@pytest.mark.parametrize("architecture", nets.ARCHITECTURES)
def test_every_architecture_has_the_one_signature(architecture):
    rows = nets.build(architecture, 3).eval()(
        torch.zeros(2, 3, 64, 96, dtype=torch.uint8), torch.tensor(1e-4)
    )
    assert rows.shape[1] == 8
    assert set(rows[:, 0].tolist()) == {0, 1}


def test_average_precision_of_a_worked_example():
    labels = np.array([corners_of((50 * i, 0, 20, 10, 30)) for i in range(4)])
    truth = LabelledImage(None, None, labels, ["ship"] * 4, np.array([False, False, False, True]))
    tally = Tally(["ship", "plane"])
    # A hit, the same object again, the difficult one, a hit; the third object is missed.
    tally.add(truth, labels[[0, 0, 3, 1]], np.array([0.9, 0.8, 0.7, 0.6]), ["ship"] * 4)
    (score,) = tally.scores().values()
    assert (score.objects, score.ap50, score.best_threshold) == pytest.approx(
        (3, (1 + 2 / 3) / 3, 0.6)
    )


def test_a_bad_label_names_its_file_and_line(recipe, tmp_path):
    (tmp_path / "val" / "labelTxt" / "2.txt").write_text(
        "gsd:null\r\n\r\n1 2 3 ship 0\r\n", encoding="utf-8-sig"
    )
    with pytest.raises(SkytallyError, match=r"2\.txt, line 3"):
        read_dota(tmp_path / "val")
