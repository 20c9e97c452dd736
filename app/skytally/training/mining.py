"""Hard negatives: the places in the training pictures where a network sees what is not there."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skytally._util.files import written_aside
from skytally.geo.boxes import to_boxes, to_corners
from skytally.geo.overlap import match_boxes
from skytally.nets.detector import Detector, any_shape
from skytally.training.pool import Picture, Pool
from skytally.training.validation import detect

CONFIDENT = 0.25
PER_PICTURE = 3


def mine(network: Detector, pools: list[Pool], names: Sequence[str], record: Path) -> None:
    """Fills each pool's `mistakes`. They are kept in `record`, so a resumed run has the same."""
    if not any(pool.source.mine for pool in pools):
        return
    if not record.exists():
        found = [
            [
                _false_alarms(network, picture, [names.index(name) for name in pool.source.mine])
                for picture in pool.pictures
            ]
            for pool in pools
        ]
        with written_aside(record) as draft:
            draft.write_text(json.dumps(found), encoding="utf-8")
    for pool, lists in zip(pools, json.loads(record.read_bytes()), strict=False):
        pool.mistakes = [
            (picture, np.array(box))
            for picture, boxes in zip(pool.pictures, lists, strict=False)
            for box in boxes
        ]


def _false_alarms(network: Detector, picture: Picture, wanted: list[int]) -> list[list[float]]:
    if not wanted:
        return []
    with any_shape():
        corners, scores, classes = detect(network, picture)
    wrong = (scores >= CONFIDENT) & np.isin(classes, wanted)
    found, labelled = match_boxes(corners, classes, to_corners(picture.boxes), picture.classes)
    wrong[found[classes[found] == picture.classes[labelled]]] = False
    return to_boxes(corners[wrong][:PER_PICTURE]).tolist()
