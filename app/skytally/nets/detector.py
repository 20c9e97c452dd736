"""What every detector offers to the training loop, the exporter and the CUDA runtime."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import ClassVar

import torch
from torch import Tensor, nn

from skytally.catalog.card import Size
from skytally.errors import SkytallyError
from skytally.nets.targets import Targets

_cudnn_switch = threading.Lock()  # there is one for the whole process


@contextmanager
def any_shape() -> Iterator[None]:
    """For inputs of many sizes. cuDNN would take a second to plan for each."""
    with _cudnn_switch, torch.backends.cudnn.flags(enabled=False):
        yield


class Detector(nn.Module, ABC):
    """Sides of the input must be multiples of 32."""

    SWITCHES: ClassVar[tuple[str, ...]] = ()  # parts that a recipe can turn off
    int8_parts: tuple[str, ...] = ()  # modules that lose next to nothing at 8 bits on a CPU

    def __init__(self, class_count: int, size: Size, off: Collection[str]) -> None:
        super().__init__()
        self.class_count, self.size = class_count, size
        self.on = frozenset(self.SWITCHES) - frozenset(off)

    @abstractmethod
    def maps(self, images: Tensor) -> list[Tensor]:
        """Raw predictions for normalised images (B, 3, H, W), the finest level first."""

    @abstractmethod
    def decode(self, maps: list[Tensor], min_score: Tensor) -> Tensor:
        """(N, 8): image index, centre x, centre y, length, width, angle, score, class."""

    @abstractmethod
    def losses(self, maps: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        """Named terms, already weighted; the loop minimises their sum."""

    def fit_anchors(self, boxes: Tensor) -> None:
        """Called once before a new network is trained, with a sample (N, 5) of its labels."""

    def load_imagenet(self, weights: dict[str, Tensor]) -> None:
        """Start the backbone from a timm weight file."""
        raise SkytallyError("No ImageNet weights fit this backbone. Take `imagenet` out.")

    def inherit(self, base: "Detector") -> None:
        """Take the weights of the same architecture with fewer classes. New classes come last."""
        old_weights = base.state_dict()
        for name, new in self.state_dict().items():
            if new.shape == old_weights[name].shape:
                new.copy_(old_weights[name])
            else:
                self.inherit_rows(new, old_weights[name], self.class_count - base.class_count)

    def inherit_rows(self, new: Tensor, old: Tensor, added: int) -> None:
        """For an output layer whose rows go anchor by anchor, each ending in its classes."""
        anchors = (len(new) - len(old)) // added
        new.unflatten(0, (anchors, -1))[:, :-added] = old.unflatten(0, (anchors, -1))

    def predict(self, pixels: Tensor) -> list[Tensor]:
        """Raw float32 predictions for uint8 RGB pixels (B, 3, H, W)."""
        images = pixels.to(next(self.parameters()).dtype) / 58 - 2  # about ImageNet's statistics
        return [level.float() for level in self.maps(images)]

    def forward(self, pixels: Tensor, min_score: Tensor) -> Tensor:
        """The exported signature: every detection that scores at least `min_score`."""
        return self.decode(self.predict(pixels), min_score)
