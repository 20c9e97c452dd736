"""Dy-YOLO: YOLOv5m for small, crowded objects (Yang Xiujuan and Zeng Zhiyong).

Where it departs from the paper:

- The number of Dynamic Head blocks and their width are lost; two of 256 are used.
- Those blocks use batch norm, as group norm would tie a box to the rest of its tile.
- Losses are sums over the number of matches, as in YOLOX, where SimOTA comes from.
"""

from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from skytally.catalog.card import Size
from skytally.nets.blocks import stage_outputs
from skytally.nets.dynamic_head import DynamicBlock
from skytally.nets.matches import cheapest
from skytally.nets.pyramid import cell_offsets
from skytally.nets.sampling import Carafe, DeformableConv, steering
from skytally.nets.targets import Targets
from skytally.nets.upright import envelopes, iou
from skytally.nets.yolo import Yolo
from skytally.nets.yolov5 import C3, Conv, Neck, Shape, nearest, pooling, stage

SHAPES = {
    "paper": Shape((48, 96, 192, 384, 768), (2, 4, 6, 2), 2),
    "compact": Shape((16, 32, 64, 64, 96), (1, 2, 1, 1), 1),
}
HEADS = {"paper": (256, 2), "compact": (32, 1)}  # width and blocks
CENTRE_RADIUS, BEST_FEW, OVERLAP_COST = 2.5, 10, 3.0


def simota(predicted: Tensor, scores: Tensor, anchors: Tensor, targets: Targets) -> Tensor:
    """Each label takes its k cheapest anchors, k being the sum of its best overlaps (YOLOX)."""
    true = envelopes(targets.boxes)
    x, y = cell_offsets(true, anchors)
    inside = (2 * x * anchors[:, 4] < true[:, 2:3]) & (2 * y * anchors[:, 4] < true[:, 3:])
    central = torch.maximum(x, y) < CENTRE_RADIUS
    overlap = iou(true[:, None], predicted[targets.crops]) * (inside | central)
    chances = scores.sqrt().clamp(1e-6, 1 - 1e-6)
    own = chances[targets.crops, :, targets.classes]
    entropy = -own.logit() - (1 - chances).log().sum(2)[targets.crops]
    costs = entropy - OVERLAP_COST * (overlap + 1e-8).log() + 1e3 * ~(inside & central)
    counts = overlap.topk(BEST_FEW).values.sum(1, keepdim=True).long().clamp(min=1)
    dearest = costs.topk(BEST_FEW, largest=False).values.gather(1, counts - 1)
    return cheapest(costs, costs <= dearest, targets)[0]


class Deforming(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.steer, self.conv = steering(width), DeformableConv(width, width)
        self.bn = nn.BatchNorm2d(width, momentum=0.03)

    def forward(self, features: Tensor) -> Tensor:
        return silu(self.bn(self.conv(features, self.steer(features))))


class DyYolo(Yolo):
    SWITCHES = ("simota", "c3-dcn", "carafe", "dynamic-head", "rotation")

    def __init__(self, class_count: int, size: Size, off: Collection[str]) -> None:
        super().__init__(class_count, size, off)
        shape, (width, depth) = SHAPES[size], HEADS[size]
        widths, top = shape.widths[2:], shape.widths[-1]
        self.stem = Conv(3, shape.widths[0], 6, 2)
        stages = [stage(shape, index) for index in range(4)]
        if "c3-dcn" in self.on:
            stages[-1][1] = C3(top, top, shape.depths[-1], spatial=Deforming)
        stages[-1].append(pooling(top))
        self.stages = nn.ModuleList(stages)
        self.neck = Neck(shape, Carafe if "carafe" in self.on else nearest)
        if "dynamic-head" in self.on:
            self.level = nn.ModuleList(Conv(inputs, width) for inputs in widths)
            self.dynamic = nn.Sequential(*(DynamicBlock(width, 3) for _ in range(depth)))
            widths = (width, width, width)
        self.add_head(widths)

    def maps(self, images: Tensor) -> list[Tensor]:
        levels = self.neck(stage_outputs(self.stages, self.stem(images))[1:])
        if "dynamic-head" in self.on:
            levels = self.dynamic([conv(at) for conv, at in zip(self.level, levels, strict=True)])
        return self.head(levels)

    def assign(self, values: Tensor, anchors: Tensor, targets: Targets) -> Tensor:
        if "simota" not in self.on:
            return super().assign(values, anchors, targets)
        predicted = self.unturned(values.flatten(0, 1), anchors.repeat(len(values), 1))
        predicted = predicted.unflatten(0, values.shape[:2])
        return simota(predicted, self.scores(values), anchors, targets)
