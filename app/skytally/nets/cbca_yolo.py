"""Rotated YOLOv5s with channel attention (Wang Huaiji, Li, Zhang, Shen and Wu).

Where it departs from the paper:

- The cosine and sine are those of twice the angle, as a box turned by 180 degrees is the same box.
- LFFE's formula is lost. Its three terms alone leave a box's size and bearing from the origin
  free, so they are added to Smooth-L1 on the centre and the sides, as SCRDet has it.
- Its overlap factor is SCRDet's -ln(IoU). With `log-iou` off it is -ln(1 - IoU), as printed.
"""

import math
from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn.functional import smooth_l1_loss

from skytally.catalog.card import Size
from skytally.nets.anchors import KICD_CLUSTERS, cluster_sizes, spread_out
from skytally.nets.attention import ChannelAttention
from skytally.nets.blocks import stage_outputs
from skytally.nets.pyramid import AnchorMatches
from skytally.nets.targets import box_frames
from skytally.nets.yolo import Yolo
from skytally.nets.yolov5 import Conv, Neck, Shape, pooling, stage

SHAPES = {
    "paper": Shape((32, 64, 128, 256, 512), (1, 3, 3, 1), 1),
    "compact": Shape((16, 32, 64, 96, 160), (1, 1, 2, 1), 1),
}
BETA, ALPHA = 0.11, 0.001
BOX_WEIGHT = 0.05
LATTICE = 144, 233
LEVEL_WEIGHTS = (4.0, 1.0, 0.4)  # YOLOv5's, for objectness


def rfba_reach(largest_aspect: float) -> int:
    return max(2, math.floor(math.sqrt(largest_aspect)))


def _smooth_l1(differences: Tensor) -> Tensor:
    zeros = torch.zeros_like(differences)
    return smooth_l1_loss(differences, zeros, reduction="none", beta=BETA).sum(1)


def lffe_elements(boxes: Tensor) -> Tensor:
    """(N, 2) for (N, 4) boxes: the aspect's arctangent, and the distance from the origin."""
    distance = (boxes[:, :2].square().sum(1) + ALPHA).sqrt()
    return torch.stack([torch.atan2(boxes[:, 2], boxes[:, 3]), distance], 1)


def sampled_iou(predicted: Tensor, true: Tensor) -> Tensor:
    """Of rotated boxes, to about 0.01, from a Fibonacci lattice of points in each true box."""
    index = torch.arange(LATTICE[1], device=true.device)
    along = ((index + 0.5) / LATTICE[1] - 0.5) * true[:, 2:3]
    across = ((index * LATTICE[0] % LATTICE[1] + 0.5) / LATTICE[1] - 0.5) * true[:, 3:4]
    cos, sin = true[:, 4:].cos(), true[:, 4:].sin()
    points = torch.stack([along * cos - across * sin, along * sin + across * cos], 2)
    along, across = box_frames(predicted, true[:, None, :2] + points)
    inside = (2 * along.abs() <= predicted[:, 2:3]) & (2 * across.abs() <= predicted[:, 3:4])
    own, area = predicted[:, 2] * predicted[:, 3], true[:, 2] * true[:, 3]
    shared = (inside.float().mean(1) * area).minimum(own)
    return shared / (own + area - shared)


def steered(errors: Tensor, overlap: Tensor, log_iou: bool) -> Tensor:
    """The errors give the step its direction, and the overlap gives it its size."""
    size = -(overlap if log_iou else 1 - overlap).clamp(0.02, 1).log()
    return errors / errors.detach().clamp(min=1e-3) * size


class CbcaYolo(Yolo):
    SWITCHES = ("kicd", "cbca", "lffe", "log-iou", "rfba")

    def __init__(self, class_count: int, size: Size, off: Collection[str]) -> None:
        super().__init__(class_count, size, off)
        shape = SHAPES[size]
        self.focus = nn.Sequential(nn.PixelUnshuffle(2), Conv(12, shape.widths[0], 3))
        stages = [stage(shape, index) for index in range(4)]
        stages[-1].insert(1, pooling(shape.widths[-1]))
        self.stages, self.neck = nn.ModuleList(stages), Neck(shape)
        self.attend_8, self.attend_32 = (
            nn.Sequential(Conv(width, width), ChannelAttention(width))
            if "cbca" in self.on
            else nn.Identity()
            for width in shape.widths[2::2]
        )
        self.add_head(shape.widths[2:], 1 if "kicd" in self.on else 3)

    def maps(self, images: Tensor) -> list[Tensor]:
        _, at_8, at_16, at_32 = stage_outputs(self.stages, self.focus(images))
        return self.head(self.neck([self.attend_8(at_8), at_16, self.attend_32(at_32)]))

    @property
    def box_biases(self) -> list[float]:
        return [0.0] * 6

    def label_sides(self, boxes: Tensor) -> Tensor:
        return boxes[:, 2:4]

    def fit_anchors(self, boxes: Tensor) -> None:
        if "kicd" in self.on:
            self.anchor_sizes[:, 0] = spread_out(cluster_sizes(boxes[:, 2:4], KICD_CLUSTERS))
        else:
            super().fit_anchors(boxes)
        if "rfba" in self.on:
            self.reach.fill_(rfba_reach(float((boxes[:, 2] / boxes[:, 3]).max())))

    def boxes(self, values: Tensor, anchors: Tensor) -> Tensor:
        angle = torch.atan2(values[:, 5:6], values[:, 4:5]) / 2
        return torch.cat([self.unturned(values, anchors), angle], 1)

    def terms(self, values: Tensor, matches: AnchorMatches, weights: Tensor) -> dict[str, Tensor]:
        predicted, true = self.boxes(matches.values, matches.anchors), matches.boxes
        overlap = sampled_iou(predicted.detach(), true)
        strides, twice = matches.anchors[:, 4:], 2 * true[:, 4:]
        shape = [
            ((predicted[:, 2:4] + 1e-3) / true[:, 2:4]).log(),
            matches.values[:, 4:6] - torch.cat([twice.cos(), twice.sin()], 1),
        ]
        centre = (predicted[:, :2] - true[:, :2]) / strides
        errors = _smooth_l1(centre) + _smooth_l1(torch.cat(shape, 1)) * matches.sized
        if "lffe" in self.on:
            in_cells = [lffe_elements(boxes[:, :4] / strides) for boxes in (predicted, true)]
            errors = errors + _smooth_l1(in_cells[0] - in_cells[1]) * matches.sized
            errors = steered(errors, overlap, "log-iou" in self.on)

        objectness, classes = self.score_errors(values, matches, weights, overlap)
        coarsest = objectness.shape[1] // 21  # the levels have 16, 4 and 1 parts of the anchors
        levels = objectness.split([16 * coarsest, 4 * coarsest, coarsest], 1)
        means = [weight * at.mean() for weight, at in zip(LEVEL_WEIGHTS, levels, strict=True)]
        return {
            "object": torch.stack(means).sum(),
            "class": matches.mean(classes) / self.class_count,
            "box": BOX_WEIGHT * matches.mean(errors),
        }
