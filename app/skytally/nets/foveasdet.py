"""FoveaSDet: anchor-free ships (Guang Ruizhi, An Bowen and Pan Shengda).

Where it departs from the paper:

- The figure of the stem is lost. Its two skip-connection blocks each halve the map.
- The cell under a box's centre is always a positive, and a cell in two foveas takes the nearer.
- Nothing is cut off at 1,000 boxes. Soft-NMS is in `geometry.overlap`, on the rotated boxes.
"""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from skytally.catalog.card import Size
from skytally.nets import resnet
from skytally.nets.blocks import RARE, ConvNorm, Output, stage_outputs
from skytally.nets.matches import cheapest
from skytally.nets.pyramid import (
    AnchorMatches,
    PyramidDetector,
    cell_offsets,
    focal_loss,
    focal_scores,
)
from skytally.nets.targets import Targets
from skytally.nets.upright import complete_iou, envelopes

BASE_SIDES = (32, 64, 128, 256, 512)
ETA, FOVEA = 2, 0.4
FOCAL_ALPHA, FOCAL_GAMMA = 0.5, 4.0
FOCAL_WEIGHT = 8.0  # at this gamma the term is small; the paper gives no weight


class Shape(NamedTuple):
    stem: tuple[int, int, int]  # at strides 1, 2 and 4
    group_width: tuple[int, ...]
    stages: tuple[tuple[int, int, int], ...]  # hidden width, output width and depth
    pyramid: int
    head_depth: int


SHAPES = {
    "paper": Shape(
        (16, 32, 64),
        (4, 8, 16, 32),
        ((128, 256, 3), (256, 512, 4), (512, 1024, 23), (1024, 2048, 3)),
        256,
        4,
    ),
    "compact": Shape(
        (8, 16, 32), (16, 16, 32, 32), ((32, 32, 1), (64, 64, 2), (64, 96, 2), (96, 128, 1)), 48, 1
    ),
}


def _deep_stem(widths: tuple[int, int, int]) -> nn.Module:
    full, half, quarter = widths
    return nn.Sequential(
        *(ConvNorm(inputs, full, 3) for inputs in (3, full, full)),
        resnet.SkipBlock(full, half),
        resnet.SkipBlock(half, quarter),
    )


def _tower(width: int, depth: int, biases: list[float]) -> nn.Module:
    layers = [(nn.Conv2d(width, width, 3, padding=1), nn.ReLU(True)) for _ in range(depth)]
    return nn.Sequential(*(layer for pair in layers for layer in pair), Output(width, biases, 3))


class FeaturePyramid(nn.Module):
    """Five levels, at strides 8 to 128 (Lin et al., 2017)."""

    def __init__(self, inputs: list[int], width: int) -> None:
        super().__init__()
        self.sides = nn.ModuleList(ConvNorm(each, width, activation=None) for each in inputs)
        self.smooth = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in inputs)
        self.coarser = nn.ModuleList(nn.Conv2d(width, width, 3, 2, 1) for _ in range(2))

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        levels = [side(level) for side, level in zip(self.sides, levels, strict=True)]
        for index in (1, 0):
            levels[index] = levels[index] + interpolate(levels[index + 1], scale_factor=2.0)
        levels = [smooth(level) for smooth, level in zip(self.smooth, levels, strict=True)]
        return levels + stage_outputs(self.coarser, levels[-1])


class FoveaSDet(PyramidDetector):
    SWITCHES = ("deep-stem", "squeeze-excite", "ciou", "soft-nms", "rotation")
    strides = (8, 16, 32, 64, 128)

    def __init__(self, class_count: int, size: Size, off: Collection[str]) -> None:
        super().__init__(class_count, size, off)
        shape = SHAPES[size]
        widths = [shape.stem[-1], *(outputs for _, outputs, _ in shape.stages)]
        self.stem = _deep_stem(shape.stem) if "deep-stem" in self.on else resnet.stem(widths[0])
        self.stages = nn.ModuleList()
        for index, (hidden, outputs, depth) in enumerate(shape.stages):
            groups = hidden // shape.group_width[index]
            block = partial(resnet.Bottleneck, groups=groups, excite="squeeze-excite" in self.on)
            stride = 2 if index else 1
            self.stages.append(resnet.stage(block, widths[index], hidden, outputs, depth, stride))
        self.pyramid = FeaturePyramid(widths[-3:], shape.pyramid)
        self.locate = _tower(shape.pyramid, shape.head_depth, self.box_biases)
        self.classify = _tower(shape.pyramid, shape.head_depth, [RARE / 2] * class_count)

    def maps(self, images: Tensor) -> list[Tensor]:
        levels = self.pyramid(stage_outputs(self.stages, self.stem(images))[1:])
        return [torch.cat([self.locate(level), self.classify(level)], 1) for level in levels]

    def cell_anchors(self, level: int) -> Tensor:
        """One point, which carries the side that its level is made for."""
        sides = torch.full((1, 2), BASE_SIDES[level], device=next(self.parameters()).device)
        return torch.cat([sides * 0, sides], 1)

    def unturned(self, values: Tensor, anchors: Tensor) -> Tensor:
        edges = values[:, :4].clamp(-6, 3).exp() * anchors[:, 2:3] / 2  # left, top, right, bottom
        before, after = edges[:, :2], edges[:, 2:]
        return torch.cat([anchors[:, :2] + (after - before) / 2, before + after], 1)

    def scores(self, values: Tensor) -> Tensor:
        return focal_scores(values[..., -self.class_count :], FOCAL_GAMMA)

    def assign(self, values: Tensor, anchors: Tensor, targets: Targets) -> Tensor:
        true = envelopes(targets.boxes)
        side = (true[:, 2:3] * true[:, 3:]).sqrt().clamp(BASE_SIDES[0] / ETA, BASE_SIDES[-1] * ETA)
        in_range = (side >= anchors[:, 2] / ETA) & (side <= anchors[:, 2] * ETA)
        x, y = cell_offsets(true, anchors)
        reach = (FOVEA / 2 * true[:, 2:, None] / anchors[:, 4]).clamp(min=0.5)
        in_fovea = (x <= reach[:, 0]) & (y <= reach[:, 1])
        return cheapest(x.square() + y.square(), in_range & in_fovea, targets)[0]

    def terms(self, values: Tensor, matches: AnchorMatches, weights: Tensor) -> dict[str, Tensor]:
        predicted = self.unturned(matches.values, matches.anchors)
        true = matches.envelopes(predicted)
        if "ciou" in self.on:
            box = 2 * (1 - complete_iou(predicted, true))
        else:
            shift = true[:, :2] - matches.anchors[:, :2]
            edges = torch.cat([true[:, 2:] / 2 - shift, true[:, 2:] / 2 + shift], 1).clamp(min=0.5)
            box = (matches.values[:, :4] - (2 * edges / matches.anchors[:, 2:3]).log()).abs() / 2
        logits = values[..., -self.class_count :]
        score = focal_loss(
            logits, matches.wanted_classes(self.class_count), FOCAL_ALPHA, FOCAL_GAMMA
        )
        return {"score": FOCAL_WEIGHT * matches.each(score * weights), "box": matches.mean(box)}
