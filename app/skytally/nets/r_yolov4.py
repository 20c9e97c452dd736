"""YOLOv4 with cross-stage residuals and CBAM (Min Feng, Kuang, Mao, Peng and Hao).

Where it departs from the paper:

- The figures are lost. R-ResBlock is rebuilt as: half of the channels pass through two
  convolutions, join the other half, are mixed by a third, and are added to the input.
- Anchors are matched and decoded as in Scaled-YOLOv4, by three cells and by ratio of sides.
- The compact size starts at stride 2, without the stem and the first stage's blocks.
"""

from collections.abc import Callable, Collection
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, leaky_relu

from skytally.catalog.card import Size
from skytally.nets.attention import cbam
from skytally.nets.blocks import ConvNorm, PyramidPool, Residual, stage_outputs
from skytally.nets.mish import mish
from skytally.nets.yolo import Yolo

Mish = partial(ConvNorm, activation=mish)
Leaky = partial(ConvNorm, activation=partial(leaky_relu, negative_slope=0.1))
WIDTHS = {"paper": (32, 64, 128, 256, 512, 1024), "compact": (16, 32, 64, 128, 192)}
DEPTHS = {"paper": (1, 3, 6, 6, 3), "compact": (1, 2, 2, 1)}
YOLOV4_DEPTHS = {"paper": (1, 2, 8, 8, 4), "compact": (1, 2, 2, 1)}
NECK_WIDTHS = {"paper": (128, 256, 512), "compact": (64, 64, 96)}


class SplitResidual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.path = nn.Sequential(Mish(half, half), Mish(half, half, 3))
        self.join = Mish(width, width)

    def forward(self, features: Tensor) -> Tensor:
        kept, changed = features.chunk(2, 1)
        return features + self.join(torch.cat([kept, self.path(changed)], 1))


class Stage(nn.Module):
    def __init__(self, inputs: int, outputs: int, depth: int, improved: bool) -> None:
        super().__init__()
        half = outputs // 2
        blocks = (
            SplitResidual(half) if improved else Residual(Mish(half, half), Mish(half, half, 3))
            for _ in range(depth)
        )
        self.down, self.shallow = Mish(inputs, outputs, 3, 2), Mish(outputs, half)
        attention = cbam(half) if improved else nn.Identity()
        self.deep = nn.Sequential(Mish(outputs, half), *blocks, attention, Mish(half, half))
        self.join = Mish(outputs, outputs)

    def forward(self, features: Tensor) -> Tensor:
        features = self.down(features)
        return self.join(torch.cat([self.deep(features), self.shallow(features)], 1))


class LayeredFusion(nn.Module):
    """R-PANet's stand-in for five convolutions in a row."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.halve, self.spread = Mish(2 * width, width), Mish(width, width, 3)
        self.finish = nn.Sequential(cbam(2 * width), Mish(2 * width, width))

    def forward(self, features: Tensor) -> Tensor:
        halved = self.halve(features)
        return self.finish(features + torch.cat([halved, self.spread(halved)], 1))


def _alternating(conv: Callable[..., nn.Module], inputs: int, width: int, pairs: int) -> nn.Module:
    layers = [conv(inputs, width)]
    for _ in range(pairs):
        layers += [conv(width, 2 * width, 3), conv(2 * width, width)]
    return nn.Sequential(*layers)


class Neck(nn.Module):
    def __init__(self, inputs: tuple[int, ...], widths: tuple[int, ...], improved: bool) -> None:
        super().__init__()
        conv, (at_8, at_16, at_32) = Mish if improved else Leaky, widths
        self.pool = nn.Sequential(
            _alternating(conv, inputs[2], at_32, 1),
            PyramidPool(),
            _alternating(conv, 4 * at_32, at_32, 1),
        )
        self.side_8, self.side_16 = conv(inputs[0], at_8), conv(inputs[1], at_16)
        self.narrow_32, self.narrow_16 = conv(at_32, at_16), conv(at_16, at_8)
        self.down_8, self.down_16 = conv(at_8, at_16, 3, 2), conv(at_16, at_32, 3, 2)
        self.mix_16, self.out_8, self.out_16, self.out_32 = (
            LayeredFusion(width) if improved else _alternating(conv, 2 * width, width, 2)
            for width in (at_16, *widths)
        )

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        at_32 = self.pool(levels[2])
        from_32 = interpolate(self.narrow_32(at_32), scale_factor=2.0)
        at_16 = self.mix_16(torch.cat([self.side_16(levels[1]), from_32], 1))
        from_16 = interpolate(self.narrow_16(at_16), scale_factor=2.0)
        at_8 = self.out_8(torch.cat([self.side_8(levels[0]), from_16], 1))
        at_16 = self.out_16(torch.cat([self.down_8(at_8), at_16], 1))
        return [at_8, at_16, self.out_32(torch.cat([self.down_16(at_16), at_32], 1))]


class RYolov4(Yolo):
    SWITCHES = ("r-csp", "r-panet", "head-cbam", "rotation")

    def __init__(self, class_count: int, size: Size, off: Collection[str]) -> None:
        super().__init__(class_count, size, off)
        widths, improved, is_paper = WIDTHS[size], "r-csp" in self.on, size == "paper"
        depths = (DEPTHS if improved else YOLOV4_DEPTHS)[size]
        self.stem = Mish(3, widths[0], 3, 1 if is_paper else 2)
        self.stages = nn.ModuleList(
            Stage(*pair, depth, improved)
            for pair, depth in zip(pairwise(widths), depths, strict=True)
        )
        self.neck = Neck(widths[-3:], NECK_WIDTHS[size], "r-panet" in self.on)
        conv, growth = Mish if "r-panet" in self.on else Leaky, 2 if is_paper else 1
        attention = cbam if "head-cbam" in self.on else nn.Identity
        self.towers = nn.ModuleList(
            nn.Sequential(attention(width), conv(width, growth * width, 3))
            for width in NECK_WIDTHS[size]
        )
        self.add_head([growth * width for width in NECK_WIDTHS[size]])

    def maps(self, images: Tensor) -> list[Tensor]:
        levels = self.neck(stage_outputs(self.stages, self.stem(images))[-3:])
        return self.head([tower(at) for tower, at in zip(self.towers, levels, strict=True)])
