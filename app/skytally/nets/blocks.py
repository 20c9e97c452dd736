"""Small layers shared by the networks."""

import torch
from torch import Tensor, nn


class ConvNorm(nn.Module):
    """Convolution, batch norm and ReLU. The attribute names match timm's weight files."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        groups: int = 1,
        activate: bool = True,
    ) -> None:
        super().__init__()
        padding = (kernel - 1) // 2
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)
        self.bn = nn.BatchNorm2d(outputs, momentum=0.03)
        self.activate = activate
        # On a CPU these depthwise layers train ten times slower in bfloat16 than in float32.
        self.needs_float32 = groups > 1 and (kernel > 3 or stride > 1)

    def forward(self, features: Tensor) -> Tensor:
        if self.needs_float32 and features.is_cpu and features.dtype == torch.bfloat16:
            with torch.autocast("cpu", enabled=False):
                convolved = self.conv(features.float()).bfloat16()
        else:
            convolved = self.conv(features)
        normed: Tensor = self.bn(convolved)
        return normed.relu_() if self.activate else normed
