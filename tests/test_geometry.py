import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from skytally.geo.boxes import areas, envelopes, fit_boxes, to_boxes, to_corners
from skytally.geo.masks import outline
from skytally.geo.overlap import (
    PIECE_SHARE,
    SAME_OBJECT_IOU,
    shared_areas,
    suppress_duplicates,
)
from skytally.geo.tiling import Rect, cores
from synthetic import corners_of, iou

seeds = st.integers(0, 10_000)


def random_boxes(seed, count, snapped=False):
    boxes = np.random.default_rng(seed).uniform([0, 0, 2, 2, -7], [50, 50, 40, 20, 7], (count, 5))
    if snapped:  # edges and corners that coincide are the hard cases
        boxes = np.column_stack(
            [(boxes[:, :4] / 4).round().clip(1) * 4, boxes[:, 4].round() * np.pi / 2]
        )
    return boxes


@given(seeds)
def test_a_box_survives_a_trip_through_corners(seed):
    corners = to_corners(random_boxes(seed, 10))
    boxes = to_boxes(corners)
    assert (boxes[:, 2] >= boxes[:, 3]).all()
    assert all(iou(a, b) > 0.999 for a, b in zip(corners, to_corners(boxes), strict=True))
    assert areas(corners) == pytest.approx(shapely.area(shapely.polygons(corners)))
    assert envelopes(corners) == pytest.approx(shapely.bounds(shapely.polygons(corners)))


@pytest.mark.parametrize("box", [(40, 10, 30), (10, 40, 120), (40, 10, -150)])
def test_every_spelling_of_a_box_is_one_box(box):
    assert to_boxes(corners_of((5, 6, *box))[None])[0] == pytest.approx(
        [5, 6, 40, 10, np.radians(30)]
    )


@given(seeds, st.booleans(), st.sampled_from([(1, 1), (1, -2.5)]))
def test_shared_area_agrees_with_shapely(seed, snapped, squash):
    first, second = (to_corners(random_boxes(seed + n, 40, snapped)) * squash for n in (0, 1))
    second[:3] = first[:3]
    expected = shapely.area(
        shapely.intersection(shapely.polygons(first), shapely.polygons(second), grid_size=1e-8)
    )
    assert shared_areas(first, second) == pytest.approx(expected, abs=1e-4)


@given(seeds)
def test_suppression_equals_a_greedy_loop(seed):
    rng = np.random.default_rng(seed)
    corners, scores, classes = (
        to_corners(random_boxes(seed, 25)),
        rng.random(25),
        rng.integers(2, size=25),
    )
    shapes, kept = shapely.polygons(corners), []

    def clash(i, j):
        piece = (shapes[i] & shapes[j]).area > PIECE_SHARE * min(shapes[i].area, shapes[j].area)
        return iou(corners[i], corners[j]) > SAME_OBJECT_IOU or (piece and classes[i] == classes[j])

    for index in np.argsort(-scores):
        if not any(clash(index, other) for other in kept):
            kept.append(index)
    assert suppress_duplicates(corners, scores, classes).tolist() == kept


@given(st.integers(1, 300), st.integers(1, 300), st.integers(8, 400))
def test_cores_cover_each_pixel_once(width, height, side):
    extent, visits = Rect(0, 0, width, height), np.zeros((height, width))
    for core in cores(extent, side):
        visits[core.slices(extent)] += 1
        assert max(core.width, core.height) <= side
    assert (visits == 1).all()


def test_fitting_keeps_right_angles_on_the_ground():
    shape = np.array([1, 2.0])
    corners = corners_of((50, 50, 40, 10, 30)) / shape
    assert iou(fit_boxes(shapely.polygons([corners]), shape)[0], corners) > 0.999


def test_an_outline_keeps_holes():
    mask = np.ones((100, 203), bool)
    mask[32:64, 40:80] = False
    assert outline(mask).area == mask.sum()
    assert len(outline(mask).interiors) == 1
