import cv2
import numpy as np
import pytest
import torch

from skytally import SkytallyError
from skytally.geo.boxes import to_corners
from skytally.geo.overlap import match_boxes
from skytally.training.crops import Batches
from skytally.training.muon import Muon
from skytally.training.photometry import imitate_another_sensor
from skytally.training.pool import Picture, Pool
from skytally.training.recipe import ClassSpec, Paste, Recipe, Source
from synthetic import paint


def batches(tmp_path, source):
    cars = [(40 + 50 * i, 60 + 40 * i, 24, 10, 30 * i + 10) for i in range(5)]
    cv2.imwrite(str(tmp_path / "a.png"), paint(300, 300, cars).transpose(1, 2, 0)[..., ::-1])
    boxes = np.array([[*car[:4], np.radians(car[4])] for car in cars])
    picture = Picture(tmp_path / "a.png", boxes, np.zeros(5, np.intp), np.zeros(5, bool), 1.0)
    recipe = Recipe("a", 0.25, {"car": ClassSpec()}, [source], "", 1, batch=4, imitate_share=0)
    return Batches(recipe, [Pool(source, recipe, [picture])])


@pytest.mark.parametrize("step", range(3))
def test_pasted_cars_are_many_apart_and_under_their_labels(tmp_path, step):
    made = batches(tmp_path, Source("a", paste=Paste("car", (4.5, 5.5)), mosaic=0))
    pixels, targets = made[step]
    assert torch.equal(pixels, made[step][0])
    assert len(targets.boxes) > 40
    x, y = targets.boxes[:, :2].long().T
    assert (pixels[targets.image, :, y, x].amax(1) > 100).float().mean() > 0.95
    for image in range(4):
        corners = to_corners(targets.boxes[targets.image == image].double().numpy())
        classes = np.zeros(len(corners), np.intp)
        assert np.array_equal(*match_boxes(corners, classes, corners, classes))


def test_objects_too_small_to_paste_are_named(tmp_path):
    with pytest.raises(SkytallyError, match="no rotated 'car' sharp enough"):
        batches(tmp_path, Source("a", paste=Paste("car", (20, 30))))


def test_a_set_is_shown_at_the_lengths_asked_for(tmp_path):
    lengths = batches(tmp_path, Source("a", length_px=(40, 44), zoom=(0.2, 3)))[0][1].boxes[:, 2]
    assert 38 < lengths.min() <= lengths.max() < 46


def test_red_and_blue_are_often_swapped_unless_colours_are_kept():
    red = np.full((16, 16, 3), [200, 90, 40], np.uint8)

    def swapped(keep):
        rng = np.random.default_rng(0)
        seen = np.array([imitate_another_sensor(red, 2, rng, keep)[8, 8] for _ in range(200)])
        return np.mean(seen[:, 2].astype(int) > seen[:, 0].astype(int) + 10)

    assert 0.25 < swapped(False) < 0.5
    assert swapped(True) == 0


@pytest.mark.parametrize("shape", [(24, 60), (60, 24)])
def test_muon_steps_as_torchs_does(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = start.clone(), start.clone()
    reference = torch.optim.Muon([theirs], 0.01, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")
    optimiser = Muon([ours], 0.01, 0.05)
    for _ in range(4):
        ours.grad = theirs.grad = torch.randn(shape)
        optimiser.step()
        reference.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()
