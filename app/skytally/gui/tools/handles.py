"""The handles of a box, and what dragging one does. All in square pixels (`Project.boxes`)."""

from enum import Enum

import numpy as np

from skytally.geo.boxes import Floats

TURN_ARM = 24  # screen pixels beyond the end of the box
THINNEST = 1.0


class Handle(Enum):
    """A side's value is its direction from the centre: along the box, and across it."""

    FRONT = (1, 0)
    BACK = (-1, 0)
    LEFT = (0, -1)
    RIGHT = (0, 1)
    TURN = "turn"
    BODY = "body"


SIDES = (Handle.FRONT, Handle.BACK, Handle.LEFT, Handle.RIGHT)


def _outward(boxes: Floats, side: Handle) -> Floats:
    angle = boxes[:, 4] + np.arctan2(side.value[1], side.value[0])
    return np.column_stack([np.cos(angle), np.sin(angle)])


def _size_column(side: Handle) -> int:
    return 2 if side.value[0] else 3


def handle_places(box: Floats, zoom: float) -> dict[Handle, Floats]:
    places = {
        side: box[:2] + _outward(box[None], side)[0] * box[_size_column(side)] / 2 for side in SIDES
    }
    return places | {
        Handle.TURN: places[Handle.FRONT] + _outward(box[None], Handle.FRONT)[0] * TURN_ARM / zoom
    }


def dragged(boxes: Floats, handle: Handle, start: Floats, end: Floats) -> Floats:
    """The last box has the handles. The others turn by the same angle, or grow in proportion."""
    boxes, lead = boxes.copy(), boxes[-1]
    if handle is Handle.BODY:
        boxes[:, :2] += end - start
    elif handle is Handle.TURN:
        boxes[:, 4] += np.arctan2(*(end - lead[:2])[::-1]) - np.arctan2(*(start - lead[:2])[::-1])
    else:
        column, outward = _size_column(handle), _outward(boxes, handle)
        # A box has no front, so each takes the side that faces the way the lead's does.
        outward *= np.where(outward @ outward[-1] < 0, -1, 1)[:, None]
        factor = max(THINNEST, lead[column] + (end - start) @ outward[-1]) / lead[column]
        boxes[:, :2] += outward * boxes[:, column, None] * (factor - 1) / 2
        boxes[:, column] *= factor
    return boxes
