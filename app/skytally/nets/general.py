"""The default detector, shaped for a CPU.

All of the neck works at stride 8, where convolutions are cheap. Each stride-8 cell then predicts
for its four stride-4 quarters, which is fine enough to part cars parked door to door.
"""

from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d, pixel_shuffle

from skytally.catalog.card import Size
from skytally.nets.blocks import RARE, ConvNorm, Output
from skytally.nets.box_code import CODE_SIZE, decode_boxes
from skytally.nets.centre_loss import centre_losses
from skytally.nets.detector import Detector
from skytally.nets.mobilenet import MobileNet
from skytally.nets.targets import Targets

STRIDE = 4
WIDTH = 64
# Focal loss pulls every score towards one half, so that bare ground sits at 0.1. This undoes it.
SHARPNESS = 1.75


class General(Detector):
    # All but the head.
    int8_parts = ("backbone", "from_32", "mix_16", "from_8", "from_4", "mix_8")

    def __init__(self, class_count: int, size: Size, off: Collection[str]) -> None:
        super().__init__(class_count, size, off)
        self.backbone = MobileNet()
        at_4, at_8, at_16, at_32 = MobileNet.WIDTHS
        self.from_32 = ConvNorm(at_32, at_16, activation=None)
        self.mix_16 = ConvNorm(at_16, WIDTH, 3)
        self.from_8 = ConvNorm(at_8, WIDTH, activation=None)
        self.from_4 = ConvNorm(at_4, WIDTH, 2, 2, activation=None)
        self.mix_8 = nn.Sequential(ConvNorm(WIDTH, WIDTH, 3), ConvNorm(WIDTH, WIDTH, 3))
        self.head = Output(WIDTH, [RARE] * 4 * class_count + [0.0] * 4 * CODE_SIZE)

    def load_imagenet(self, weights: dict[str, Tensor]) -> None:
        self.backbone.load_imagenet(weights)

    def inherit_rows(self, new: Tensor, old: Tensor, added: int) -> None:
        codes = 4 * CODE_SIZE
        new[: len(old) - codes], new[-codes:] = old[:-codes], old[-codes:]

    def maps(self, images: Tensor) -> list[Tensor]:
        at_4, at_8, at_16, at_32 = self.backbone(images)
        context = self.mix_16(at_16 + interpolate(self.from_32(at_32), scale_factor=2.0))
        joined = self.from_8(at_8) + self.from_4(at_4) + interpolate(context, scale_factor=2.0)
        return [self.head(self.mix_8(joined.relu_()))]  # (B, (classes + code) * 4, H / 8, W / 8)

    def losses(self, maps: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        cells = pixel_shuffle(maps[0], 2)
        logits, codes = cells[:, : self.class_count], cells[:, self.class_count :]
        return centre_losses(logits, codes, targets, STRIDE)

    def decode(self, maps: list[Tensor], min_score: Tensor) -> Tensor:
        # Only the best logit is shuffled to stride 4; all else is gathered for the few that pass.
        quarters = maps[0].unflatten(1, (-1, 4))
        best = pixel_shuffle(quarters[:, : self.class_count].amax(1), 2)[:, 0]
        image, row, column = (
            (best >= torch.log(min_score / (1 - min_score)) / SHARPNESS).nonzero().unbind(1)
        )
        values = quarters[image, :, row % 2 * 2 + column % 2, row // 2, column // 2]
        logit, label = values[:, : self.class_count].max(1)
        anchors = (torch.stack([column, row], 1) + 0.5) * STRIDE
        boxes = decode_boxes(values[:, self.class_count :], anchors)

        # A car beside a better one is no peak, but its middle cell still points at itself.
        peak = logit >= max_pool2d(best[:, None], 3, 1, 1)[image, 0, row, column]
        points_home = (boxes[:, :2] - anchors).abs().amax(1) <= STRIDE * 0.55
        extras = torch.stack([(logit * SHARPNESS).sigmoid(), label.float()], 1)
        return torch.cat([image[:, None].float(), boxes, extras], 1)[peak | points_home]
