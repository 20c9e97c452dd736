"""AMDSSD: SSD for aircraft, with matched anchors (Wang Haotong and Guo Zhonghua).

Where it departs from the paper:

- The table of anchors is lost. Each map has two sizes, 20% and 30% of its receptive field, at
  aspects 0.7, 1 and 1.4. The stride-4 map has squares of 8 and 16 px.
- The formula for the gain in balanced matching is lost; ceil(sqrt(M)) fits both worked examples.
- The last two maps are padded, so that any tile fits. Their middles are SSD's 3 x 3 and 1 x 1.
- Scores are sigmoids, which for the paper's one class is its softmax. The baseline's VGG has
  batch norm, and a plain convolution in place of the dilated one.
"""

import math
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import (
    binary_cross_entropy_with_logits,
    leaky_relu_,
    one_hot,
    smooth_l1_loss,
)

from skytally.catalog.card import Size
from skytally.nets import resnet, ssd_anchors
from skytally.nets.blocks import ConvNorm, Output, stage_outputs
from skytally.nets.pyramid import AnchorMatches, PyramidDetector, focal_loss, focal_scores
from skytally.nets.targets import Targets
from skytally.nets.upright import envelopes, iou

Leaky = partial(ConvNorm, activation=leaky_relu_)
CENTRE_VARIANCE, SIZE_VARIANCE = 0.1, 0.2
FOCAL_ALPHA, FOCAL_GAMMA = 0.25, 2.0
NEGATIVES_EACH = 3
# Focal terms are far smaller than the cross-entropy that SSD weighs equally with its boxes.
FOCAL_WEIGHT = 4.0


class Shape(NamedTuple):
    stem: int
    stages: tuple[tuple[int, int, int], ...]  # hidden width, output width and depth
    extras: tuple[int, ...]


SHAPES = {
    "paper": Shape(64, ((64, 256, 3), (128, 512, 4), (256, 1024, 6)), (512, 512, 256, 256, 256)),
    "compact": Shape(16, ((16, 32, 2), (32, 64, 2), (32, 96, 6)), (96, 96, 64, 64, 64)),
}


def _resnet(shape: Shape) -> tuple[list[nn.Sequential], list[int]]:
    """The stages that give the maps at strides 4 and 8, and their widths."""
    block = partial(resnet.Bottleneck, activation=leaky_relu_)
    inputs = [shape.stem, *(outputs for _, outputs, _ in shape.stages)]
    conv2, conv3, conv4 = (
        resnet.stage(block, inputs[index], *shape.stages[index], stride)
        for index, stride in enumerate((1, 2, 1))
    )
    first = nn.Sequential(*resnet.stem(shape.stem, leaky_relu_), conv2)
    return [first, nn.Sequential(conv3, conv4)], inputs[1::2]


def _vgg(shape: Shape) -> tuple[list[nn.Sequential], list[int]]:
    """The same from VGG-16, and SSD's map at stride 16."""

    def group(inputs: int, outputs: int, depth: int) -> list[nn.Module]:
        pool = [nn.MaxPool2d(2)] if inputs > 3 else []
        return pool + [ConvNorm(outputs if i else inputs, outputs, 3) for i in range(depth)]

    base = shape.stem if shape.stem >= 64 else shape.stem // 2
    top = [ConvNorm(8 * base, 16 * base, 3), ConvNorm(16 * base, 16 * base)]
    stages = [
        group(3, base, 2) + group(base, 2 * base, 2) + group(2 * base, 4 * base, 3),
        group(4 * base, 8 * base, 3),
        group(8 * base, 8 * base, 3) + top,
    ]
    return [nn.Sequential(*layers) for layers in stages], [4 * base, 8 * base, 16 * base]


class Amdssd(PyramidDetector):
    SWITCHES = (
        "resnet",
        "stride-4",
        "field-anchors",
        "densification",
        "balanced-matching",
        "focal",
        "rotation",
    )

    def __init__(self, class_count: int, size: Size, off: Collection[str]) -> None:
        super().__init__(class_count, size, off)
        shape = SHAPES[size]
        stages, widths = (_resnet if "resnet" in self.on else _vgg)(shape)
        extras = list(zip(shape.extras, (2, 2, 2, 1, 1), strict=True))
        for width, stride in extras[len(stages) - 2 :]:
            half = width // 2
            stages.append(nn.Sequential(Leaky(widths[-1], half), Leaky(half, width, 3, stride)))
            widths.append(width)
        self.stages = nn.ModuleList(stages)

        fields = ssd_anchors.receptive_fields(stages)[1:]
        self._anchors = [
            ssd_anchors.field_anchors(field)
            if "field-anchors" in self.on
            else ssd_anchors.ssd_anchors(index)
            for index, field in enumerate(fields)
        ]
        if "stride-4" in self.on:
            self._anchors.insert(0, ssd_anchors.fine_anchors("densification" in self.on))
        self.strides = (4, 8, 16, 32, 64, 64, 64)[-len(self._anchors) :]
        self._lay_anchors()
        self.outputs = nn.ModuleList(
            Output(width, self.biases * len(anchors), 3)
            for width, anchors in zip(widths[-len(self.strides) :], self._anchors, strict=True)
        )

    def _lay_anchors(self) -> None:
        for level, (anchors, stride) in enumerate(zip(self._anchors, self.strides, strict=True)):
            # ResNet's strided convolutions look at a cell's corner, and not at its middle.
            shift = (1 - stride) / 2 * ("resnet" in self.on)
            shifted = torch.tensor([(x + shift, y + shift, *sides) for x, y, *sides in anchors])
            self.register_buffer(f"anchors_{level}", shifted, persistent=False)
        sizes = {round(math.sqrt(w * h), 1) for level in self._anchors for _, _, w, h in level}
        self.register_buffer("sizes", torch.tensor(sorted(sizes)), persistent=False)

    def load_imagenet(self, weights: dict[str, Tensor]) -> None:
        if self.size != "paper" or "resnet" not in self.on:
            super().load_imagenet(weights)
        first, *stages = map(self.stages.get_submodule, ("0.0", "0.2", "1.0", "1.1"))
        resnet.load_timm(first, stages, weights)

    def maps(self, images: Tensor) -> list[Tensor]:
        levels = stage_outputs(self.stages, images)[-len(self.outputs) :]
        return [output(level) for output, level in zip(self.outputs, levels, strict=True)]

    def cell_anchors(self, level: int) -> Tensor:
        return self.get_buffer(f"anchors_{level}")

    def unturned(self, values: Tensor, anchors: Tensor) -> Tensor:
        centres = anchors[:, :2] + CENTRE_VARIANCE * values[:, :2] * anchors[:, 2:4]
        growth = (SIZE_VARIANCE * values[:, 2:4]).clamp(-3, 3).exp()
        return torch.cat([centres, anchors[:, 2:4] * growth], 1)

    def scores(self, values: Tensor) -> Tensor:
        return focal_scores(values[..., -self.class_count :], FOCAL_GAMMA * ("focal" in self.on))

    def assign(self, values: Tensor, anchors: Tensor, targets: Targets) -> Tensor:
        overlaps = iou(envelopes(targets.boxes)[:, None], anchors[:, :4])
        if "balanced-matching" not in self.on:
            return ssd_anchors.match(overlaps, targets)
        sizes = self.get_buffer("sizes")
        kinds = ((anchors[:, 2:3] * anchors[:, 3:4]).sqrt() - sizes).abs().argmin(1)
        return ssd_anchors.match(overlaps, targets, one_hot(kinds, len(sizes)).float())

    def terms(self, values: Tensor, matches: AnchorMatches, weights: Tensor) -> dict[str, Tensor]:
        anchors = matches.anchors
        true = matches.envelopes(self.unturned(matches.values, anchors))
        shift = (true[:, :2] - anchors[:, :2]) / anchors[:, 2:4] / CENTRE_VARIANCE
        growth = (true[:, 2:] / anchors[:, 2:4]).log() / SIZE_VARIANCE
        box = smooth_l1_loss(matches.values[:, :4], torch.cat([shift, growth], 1), reduction="none")

        logits = values[..., -self.class_count :]
        wanted = matches.wanted_classes(self.class_count)
        if "focal" in self.on:
            score = FOCAL_WEIGHT * focal_loss(logits, wanted, FOCAL_ALPHA, FOCAL_GAMMA) * weights
        else:
            errors = binary_cross_entropy_with_logits(logits, wanted, weights, reduction="none")
            negatives = (errors * (1 - wanted)).flatten().sort(descending=True).values
            ranks = torch.arange(len(negatives), device=negatives.device)
            hardest = ranks < NEGATIVES_EACH * wanted.sum().clamp(min=1)
            score = (errors * wanted).sum() + (negatives * hardest).sum()
        return {"score": matches.each(score), "box": matches.mean(box)}
