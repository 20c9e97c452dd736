"""What every detector offers to the training loop, the exporter and the CUDA runtime."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Targets:
    """The labels of one training crop."""

    boxes: Tensor  # (N, 5), as in geometry.boxes
    classes: Tensor  # (N,)
    upright: bool  # the labels were upright, so only their centres can be trusted
    ignored_boxes: Tensor  # (M, 5): neither objects nor background
    labelled: Tensor  # (classes,): false where the data set says nothing about a class

    def to(self, device: torch.device) -> "Targets":
        return Targets(
            self.boxes.to(device),
            self.classes.to(device),
            self.upright,
            self.ignored_boxes.to(device),
            self.labelled.to(device),
        )


class Detector(nn.Module, ABC):
    """Sides of the input must be multiples of 32."""

    int8_parts: tuple[str, ...] = ()  # modules that lose next to nothing at 8 bits on a CPU

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.class_count = class_count

    @abstractmethod
    def maps(self, images: Tensor) -> Tensor:
        """Raw predictions for normalised images (B, 3, H, W)."""

    @abstractmethod
    def decode(self, maps: Tensor, floor: Tensor) -> Tensor:
        """(N, 8): image index, centre x, centre y, length, width, angle, score, class."""

    @abstractmethod
    def losses(self, maps: Tensor, targets: list[Targets]) -> dict[str, Tensor]:
        """Named terms, already weighted; the loop minimises their sum."""

    @abstractmethod
    def load_imagenet(self, weights: dict[str, Tensor]) -> None:
        """Start the backbone from a timm weight file."""

    def predict(self, pixels: Tensor) -> Tensor:
        """Raw float32 predictions for uint8 RGB pixels (B, 3, H, W)."""
        images = pixels.to(next(self.parameters()).dtype) / 58 - 2  # about ImageNet's statistics
        return self.maps(images).float()

    def forward(self, pixels: Tensor, floor: Tensor) -> Tensor:
        """The exported signature: every detection that scores at least `floor`."""
        return self.decode(self.predict(pixels), floor)
