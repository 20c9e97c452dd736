"""The statistics of the audit: a stratified random sample of cells, and the interval it gives."""

from typing import NamedTuple

import numpy as np

from skytally.geo.boxes import Floats, Indices

LEAST_PER_STRATUM = 2
# Errors are rare and come in clumps, so a small sample often shows too few. Each stratum's variance
# is taken as if this many more cells had been wrong, in the manner of Agresti and Coull.
# The weights, for empty and for other cells, gave 93 to 97% cover on mosaics of training tiles.
_UNSEEN_IN_EMPTY, _UNSEEN_IN_BUSY = 0.05, 0.25


def stratify(load: Floats) -> Indices:
    """0 for empty cells, 2 for the most crowded fifth of the rest, and 1 for the others."""
    busy = load[load > 0]
    return (load > 0).astype(np.intp) + (load > (np.quantile(busy, 0.8) if len(busy) else 0))


def draw_order(strata: Indices, load: Floats, rng: np.random.Generator) -> Indices:
    """Every cell, in an order of which any beginning is a stratified random sample."""
    turns = np.empty(len(strata))
    for stratum in np.unique(strata):
        cells = rng.permutation(np.flatnonzero(strata == stratum))
        # Neyman's allocation, with errors that grow with the crowd. Empty cells keep a share.
        effort = len(cells) * (load[cells].mean() + 0.5) ** 0.75
        place = np.arange(len(cells))
        turns[cells] = np.where(
            place < LEAST_PER_STRATUM, place - LEAST_PER_STRATUM, place / effort
        )
    return np.argsort(turns, kind="stable")


def is_enough(strata: Indices, sizes: Indices) -> bool:
    return bool(
        (np.bincount(strata, minlength=len(sizes)) >= np.minimum(sizes, LEAST_PER_STRATUM)).all()
    )


def cell_weights(strata: Indices, sizes: Indices) -> Floats:
    """How many cells of the scene each sampled cell stands for."""
    return sizes[strata] / np.bincount(strata)[strata]


class Interval(NamedTuple):
    middle: float
    low: float
    high: float


def total_error(errors: Floats, strata: Indices, sizes: Indices) -> Interval:
    """The sum over the scene of true minus counted, with 95% limits, from the sampled cells."""
    total = variance = spread_of_variance = 0.0
    clump = float((errors**2).sum() / np.abs(errors).sum()) if errors.any() else 1.0
    for stratum in np.unique(strata):
        own, size = errors[strata == stratum], int(sizes[stratum])
        total += size * own.mean()
        if len(own) < size:
            squares = own.var() * len(own) + (
                _UNSEEN_IN_BUSY * clump**2 if stratum else _UNSEEN_IN_EMPTY
            )
            part = size * (size - len(own)) / len(own) * squares / (len(own) - 1)
            variance += part
            spread_of_variance += part**2 / (len(own) + 1)  # the unseen cells steady it
    if not variance:
        return Interval(total, total, total)
    from scipy.special import stdtrit

    # Student's t, with Satterthwaite's degrees of freedom.
    reach = float(stdtrit(variance**2 / spread_of_variance, 0.975)) * variance**0.5
    return Interval(total, total - reach, total + reach)
