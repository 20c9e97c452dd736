"""How much rotated boxes overlap, and which of them are duplicates."""

import numpy as np
import shapely

from skytally.geo.boxes import Floats, Indices, areas, envelopes

SAME_OBJECT_IOU = 0.35
PIECE_SHARE = 0.7
SOFT_IOU = 0.5


def shared_areas(first: Floats, second: Floats) -> Floats:
    """The area common to each pair of parallelograms, given as corners.

    In the frame where `second` is the unit square, the shared area is the integral of
    clamp(y) d clamp(x) round `first`. That is a few array operations, where a polygon library
    needs a call for each pair.
    """
    origin = second[:, :1]
    (ax, ay), (bx, by) = (second[:, 1] - second[:, 0]).T, (second[:, 3] - second[:, 0]).T
    cell = ax * by - ay * bx
    safe_cell = np.where(cell == 0, 1, cell)
    dx, dy = (first - origin).T  # (4, N) each
    x, y = (dx * by - dy * bx) / safe_cell, (dy * ax - dx * ay) / safe_cell
    next_x, next_y = np.roll(x, -1, axis=0), np.roll(y, -1, axis=0)

    start, end = x.clip(0, 1), next_x.clip(0, 1)
    slope = (next_y - y) / np.where(start == end, 1, next_x - x)
    heights = y + (start - x) * slope, y + (end - x) * slope
    low, high = np.minimum(*heights), np.maximum(*heights)
    floor, ceiling = low.clip(0, 1), high.clip(0, 1)
    integral = (ceiling - floor) * (ceiling + floor) / 2 + high.clip(1) - low.clip(1)
    level = high - low < 1e-9
    mean_height = np.where(level, floor, integral / np.where(level, 1, high - low))
    return np.abs(((end - start) * mean_height).sum(axis=0) * cell)


def ious(first: Floats, second: Floats, shared: Floats | None = None) -> Floats:
    """Intersection over union, pair by pair. Give `shared` if those areas are known."""
    shared = shared_areas(first, second) if shared is None else shared
    return shared / (areas(first) + areas(second) - shared).clip(1e-12)


def near_pairs(first: Floats, second: Floats) -> tuple[Indices, Indices]:
    """Indices of the pairs whose upright envelopes meet."""
    if not (len(first) and len(second)):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    indexed = shapely.box(*envelopes(second).T)
    asked = indexed if first is second else shapely.box(*envelopes(first).T)
    left, right = shapely.STRtree(indexed).query(asked)
    return left, right


def match_boxes(
    first: Floats, first_classes: Indices, second: Floats, second_classes: Indices
) -> tuple[Indices, Indices]:
    """The pairs that are two boxes on one object, closest first."""
    left, right = near_pairs(first, second)
    first, second = first[left], second[right]
    iou, sizes = ious(first, second), np.stack([areas(first), areas(second)])
    # An upright box round a slanting boat overlaps its rotated box little, but shares its centre.
    apart = np.hypot(*(first.mean(axis=1) - second.mean(axis=1)).T)
    small, large = sizes.min(axis=0), sizes.max(axis=0)
    concentric = (apart < 0.25 * np.sqrt(small)) & (large < 8 * small)
    alike = first_classes[left] == second_classes[right]
    same = (iou > SAME_OBJECT_IOU) | (concentric & alike)
    order = np.flatnonzero(same)[np.argsort(-iou[same], kind="stable")]
    return left[order], right[order]


def one_to_one(left: Indices, right: Indices) -> tuple[Indices, Indices]:
    """Takes pairs greedily, in the order given, so that nothing is in two of them."""
    taken = [(left[:0], right[:0])]
    while len(left):
        firsts = np.unique(left, return_index=True)[1], np.unique(right, return_index=True)[1]
        best = np.intersect1d(firsts[0], firsts[1])
        taken.append((left[best], right[best]))
        free = ~(np.isin(left, left[best]) | np.isin(right, right[best]))
        left, right = left[free], right[free]
    return np.concatenate([pair[0] for pair in taken]), np.concatenate([pair[1] for pair in taken])


def suppress_duplicates(corners: Floats, scores: Floats, classes: Indices) -> Indices:
    """Greedy rotated non-maximum suppression. Returns the survivors, best first.

    One object gets one box whatever its class. Within a class, a box that lies mostly inside
    another is a piece of the same object.
    """
    order = np.argsort(-scores, kind="stable")
    corners, classes = corners[order], classes[order]
    better, worse = near_pairs(corners, corners)
    better, worse = better[better < worse], worse[better < worse]
    size = areas(corners)
    # Most neighbours share too little even of their envelopes to be worth the exact sum.
    bounds = envelopes(corners)
    sides = np.minimum(bounds[better, 2:], bounds[worse, 2:]) - np.maximum(
        bounds[better, :2], bounds[worse, :2]
    )
    close = sides[:, 0] * sides[:, 1] > SAME_OBJECT_IOU * np.minimum(size[better], size[worse])
    better, worse = better[close], worse[close]
    shared = shared_areas(corners[better], corners[worse])
    same = ious(corners[better], corners[worse], shared) > SAME_OBJECT_IOU
    piece = shared > PIECE_SHARE * np.minimum(size[better], size[worse])
    clash = same | (piece & (classes[better] == classes[worse]))
    better, worse = better[clash], worse[clash]

    # Only survivors suppress. Each round settles one more link of every chain.
    kept = np.ones(len(order), dtype=bool)
    while True:
        revised = np.ones_like(kept)
        revised[worse[kept[better]]] = False
        if np.array_equal(revised, kept):
            return order[kept]
        kept = revised


def soft_nms(corners: Floats, scores: Floats, classes: Indices, min_score: float) -> Floats:
    """Linear Soft-NMS (Bodla et al., 2017): new scores; those under `min_score` are rough."""
    first, second = near_pairs(corners, corners)
    alike = (first != second) & (classes[first] == classes[second])
    first, second = first[alike], second[alike]
    overlap = ious(corners[first], corners[second])
    scores, waiting, linked = scores.copy(), scores >= min_score, overlap > SOFT_IOU
    # A box that beats all its waiting neighbours would be taken before them, whatever else happens.
    while linked.any():
        first, second, overlap = first[linked], second[linked], overlap[linked]
        ahead = (scores[first] > scores[second]) | (
            (scores[first] == scores[second]) & (first < second)
        )
        taken = waiting.copy()
        taken[second[ahead & waiting[first]]] = False
        np.multiply.at(scores, second[taken[first]], 1 - overlap[taken[first]])
        waiting &= ~taken & (scores >= min_score)
        linked = waiting[first] & waiting[second]
    return scores
