"""A model that has been taught: the original network, unchanged, beside a fine-tuned copy.

The copy answers only for the classes that it learnt. Nothing is forgotten of the others, although
the data that they were trained on is not there to rehearse.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from skytally.nets.detector import Detector
from skytally.nets.targets import box_frames

SURE = 0.3
_STUDENT = "pupil"  # the prefix of its keys in the weights of taught models


def _covered(rows: Tensor, others: Tensor) -> Tensor:
    """Which of `rows` have one of `others` on the same object."""
    rows, areas = rows[:, None], others[:, 3] * others[:, 4]
    apart = (rows[..., 1] - others[:, 1]).abs() + (rows[..., 2] - others[:, 2]).abs()
    ratio = rows[..., 3] * rows[..., 4] / areas
    alike = (rows[..., 0] == others[:, 0]) & (ratio < 3) & (ratio > 1 / 3)
    return (alike & (apart < areas.sqrt() / 2)).int().sum(1) > 0


def within(boxes: Tensor, others: Tensor) -> Tensor:
    """(others, boxes): whether the box shows the other's object, or a part of it."""
    along, across = box_frames(others, boxes[:, :2])
    inside = (2 * along.abs() < others[:, 2:3]) & (2 * across.abs() < others[:, 3:4])
    return inside & (boxes[:, 2] * boxes[:, 3] < 3 * others[:, 2:3] * others[:, 3:4])


class Taught(nn.Module):
    """On an object that the original knows, it is believed, unless the analyst has overruled it."""

    answers: Tensor
    overruled: Tensor

    def __init__(
        self, base: Detector, student: Detector, answers: Sequence[int], overruled: Sequence[int]
    ) -> None:
        """`answers` has, for each of the student's classes, its number on the card, or -1."""
        super().__init__()
        self.base = base
        self.add_module(_STUDENT, student)
        flags = [number in overruled for number in range(base.class_count)]
        self.register_buffer("answers", torch.tensor(answers), persistent=False)
        self.register_buffer("overruled", torch.tensor(flags), persistent=False)

    def forward(self, pixels: Tensor, min_score: Tensor) -> Tensor:
        old, new = self.base(pixels, min_score), self.get_submodule(_STUDENT)(pixels, min_score)
        old, classes = old[self.answers[old[:, 7].long()] < 0], self.answers[new[:, 7].long()]
        new = torch.cat([new[:, :7], classes[:, None].float()], 1)[classes >= 0]
        yields = self.overruled[old[:, 7].long()]
        firm, weak = old[~yields], old[yields]
        sure = firm[firm[:, 6] >= SURE]
        # A new class has met few known objects, and sees itself in their parts.
        parts = within(new[:, 1:6], sure[:, 1:6]) & (new[:, 0] == sure[:, :1])
        is_part = (parts.int().sum(0) > 0) & (new[:, 7] >= self.base.class_count)
        new = new[~(is_part | _covered(new, sure))]
        return torch.cat([firm, weak[~_covered(weak, new[new[:, 6] >= SURE])], new])
