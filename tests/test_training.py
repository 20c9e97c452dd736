import json
from itertools import islice

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from safetensors.torch import load_file

from skytally import nets
from skytally._util.folders import BUNDLED_MODELS
from skytally.geo.boxes import to_corners
from skytally.nets.box_code import decode_boxes, encode_shapes
from skytally.nets.centre_loss import centre_losses
from skytally.training.crops import Batches
from skytally.training.feed import feed, turned
from skytally.training.loop import CHECKPOINT, train
from skytally.training.mining import mine
from skytally.training.pool import read_pools
from skytally.training.recipe import read_recipe
from synthetic import iou
from tiny_set import labels, write_tiny_set


@pytest.fixture
def recipe(tmp_path):
    return write_tiny_set(tmp_path)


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


@pytest.mark.parametrize("way", range(8))
def test_augmented_labels_stay_on_their_objects(recipe, tmp_path, way):
    settings = replace(read_recipe(recipe), batch=32, crop=128)
    settings = replace(settings, imitate_share=0, train=[replace(settings.train[0], mosaic=0)])
    pixels, targets = turned(Batches(settings, read_pools(settings, tmp_path))[0], way)
    boxes = targets.boxes
    bows = boxes[:, :2] + 0.35 * boxes[:, 2:3] * torch.cat(
        [boxes[:, 4:].cos(), boxes[:, 4:].sin()], 1
    )
    seen = ((bows >= 0) & (bows < 128)).all(1)
    x, y = bows[seen].long().T
    assert len(x) > 80
    assert pixels[targets.image[seen], 0, y, x].min() > 150


def test_each_showing_of_a_batch_differs_and_a_resumed_feed_goes_on_alike(recipe, tmp_path):
    settings, cpu = replace(read_recipe(recipe), batch=2), torch.device("cpu")
    batches = Batches(settings, read_pools(settings, tmp_path))
    whole = [pixels.numpy().tobytes() for pixels, _ in feed(batches, range(400), cpu, 8)]
    assert len(set(whole)) == 400
    assert len({bytes(sorted(pixels)) for pixels in whole}) < 100
    assert [p.numpy().tobytes() for p, _ in feed(batches, range(13, 30), cpu, 8)] == whole[13:30]


def test_a_picture_that_is_too_coarse_counts_as_missed(cli, refused, recipe, tmp_path):
    files = sorted((tmp_path / "val" / "labelTxt").iterdir())
    for file in files:
        file.write_text(file.read_text().replace("gsd:0.5", "gsd:9"))
        if file == files[0]:
            code, out, error = cli("evaluate", "general", tmp_path / "val", "--json")
            assert (code, json.loads(out)["classes"]["ship"]["objects"]) == (0, 18)
            assert "missed: 1 picture." in error
    assert "too coarse" in refused("evaluate", "general", tmp_path / "val")


def test_decoys_teach_no_object_and_call_none_background(recipe, tmp_path):
    settings = read_recipe(recipe)
    settings = replace(settings, train=[replace(settings.train[0], decoys=True)])
    _, targets = Batches(settings, read_pools(settings, tmp_path))[0]
    assert (len(targets.boxes), len(targets.ignored_boxes) > 8) == (0, True)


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
    targets = labels([], [])._replace(
        ignored_image=torch.tensor([0]),
        ignored_boxes=ignored,
        labelled=torch.tensor([[True, False]]),
    )
    centre_losses(logits, codes, targets, 4)["score"].backward()
    pushed = logits.grad[0] > 0
    assert not pushed[1].any()
    assert not pushed[0, 1:7, 1:7].any()
    assert pushed[0, 8:].all()


def test_unchecked_ground_is_not_background():
    known = torch.zeros(64, 64, dtype=torch.bool)
    known[:, :32] = True
    logits = torch.zeros(1, 2, 16, 16, requires_grad=True)
    targets = labels([], [])._replace(known=known[None])
    centre_losses(logits, torch.zeros(1, 7, 16, 16), targets, 4)["score"].backward()
    assert (logits.grad[..., :8] > 0).all()
    assert not logits.grad[..., 8:].any()


def test_mined_mistakes_are_the_false_alarms_and_come_back_on_resuming(recipe, tmp_path):
    class SeesTwo(nets.General):
        def decode(self, maps, min_score):
            x, y = pools[0].pictures[0].boxes[1, :2]
            return torch.tensor([[0, x, y, 26, 9, 0, 0.9, 1], [0, 45, 60, 20, 8, 0, 0.8, 1]])

    settings = read_recipe(recipe)
    settings = replace(settings, train=[replace(settings.train[0], mine=["ship"])])
    for network in (SeesTwo(2, "compact", ()).eval(), None):
        pools = read_pools(settings, tmp_path)
        del pools[0].pictures[1:]
        mine(network, pools, ["plane", "ship"], tmp_path / "mistakes.json")
        assert [box[:2].tolist() for _, box in pools[0].mistakes] == [[45, 60]]


@pytest.mark.parametrize(
    "path", sorted(BUNDLED_MODELS.glob("*/*.toml")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_bundled_recipes_name_real_switches(path):
    recipe = read_recipe(path)
    assert recipe.architecture == path.parent.name
    assert set(recipe.off) <= set(nets.ARCHITECTURES[recipe.architecture].SWITCHES)


@pytest.mark.parametrize(("others", "sized"), [([], True), ([False], False)])
def test_upright_labels_teach_size_unless_rotated_ones_do(recipe, tmp_path, others, sized):
    settings = read_recipe(recipe)
    sources = [replace(settings.train[0], upright=upright) for upright in (True, *others)]
    settings = replace(settings, train=sources)
    _, targets = Batches(settings, read_pools(settings, tmp_path))[0]
    assert set(targets.sized[~targets.rotated].tolist()) == {sized}


def test_sgd_trains_and_resumes(recipe, tmp_path):
    settings = replace(read_recipe(recipe), optimiser="sgd", frozen_share=0, steps=20)
    first = list(train(settings, tmp_path, tmp_path, torch.device("cpu")))
    later = list(train(replace(settings, steps=40), tmp_path, tmp_path, torch.device("cpu")))
    assert later[0].step == 21
    assert sum(later[-1].losses.values()) < 0.8 * sum(first[0].losses.values())
