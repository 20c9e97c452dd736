"""What the five published detectors share: one prediction for each anchor of each level.

A prediction is four numbers for the box, then any for its direction, then the logits.
"""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from skytally.nets.blocks import RARE
from skytally.nets.detector import Detector
from skytally.nets.matches import Matches
from skytally.nets.targets import Targets
from skytally.nets.upright import TURN_SIZE, UNTURNED, envelopes, turn_errors, turned


class AnchorMatches(Matches):
    """Each with its prediction and its anchor."""

    def __init__(self, owner: Tensor, targets: Targets, values: Tensor, anchors: Tensor) -> None:
        super().__init__(owner, targets)
        self.values, self.anchors = self.pick(values), self.places(anchors)

    def envelopes(self, predicted: Tensor) -> Tensor:
        """The upright boxes to aim for. Where a label's size is in doubt, the prediction's own."""
        true = envelopes(self.boxes)
        sizes = torch.where(self.sized[:, None], true[:, 2:], predicted[:, 2:].detach())
        return torch.cat([true[:, :2], sizes], 1)

    def wanted_classes(self, class_count: int) -> Tensor:
        """(B, N, classes): 1 at each match's class, and 0 elsewhere."""
        return self.spread(one_hot(self.classes, class_count).float())


class PyramidDetector(Detector):
    """Anchors are (N, 5): centre x, centre y, width, height and the level's stride."""

    strides: Sequence[int]

    @abstractmethod
    def cell_anchors(self, level: int) -> Tensor:
        """(A, 4): each anchor's offset from the middle of its cell, and its sides."""

    @abstractmethod
    def unturned(self, values: Tensor, anchors: Tensor) -> Tensor:
        """(N, 4): the centre and the sides that each prediction stands for."""

    @abstractmethod
    def scores(self, values: Tensor) -> Tensor:
        """(..., classes)."""

    @abstractmethod
    def assign(self, values: Tensor, anchors: Tensor, targets: Targets) -> Tensor:
        """(B, N): the label that each anchor answers for, or NOBODY."""

    @abstractmethod
    def terms(self, values: Tensor, matches: AnchorMatches, weights: Tensor) -> dict[str, Tensor]:
        """The paper's losses. `weights` (B, N, classes) is 0 where nothing is known."""

    @property
    def box_biases(self) -> list[float]:
        return [0.0] * 4 + UNTURNED * ("rotation" in self.on)

    @property
    def biases(self) -> list[float]:
        """Where one prediction starts from."""
        return self.box_biases + [RARE] * self.class_count

    def boxes(self, values: Tensor, anchors: Tensor) -> Tensor:
        upright = self.unturned(values, anchors)
        if "rotation" in self.on:
            return turned(upright, values[:, 4 : 4 + TURN_SIZE])
        return torch.cat([upright, torch.zeros_like(upright[:, :1])], 1)

    def flatten(self, maps: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Predictions (B, N, values), and their anchors."""
        values, anchors = [], []
        for level, (grid, stride) in enumerate(zip(maps, self.strides, strict=True)):
            values.append(grid.permute(0, 2, 3, 1).reshape(grid.shape[0], -1, len(self.biases)))
            rows, columns = (torch.arange(side, device=grid.device) for side in grid.shape[2:])
            y, x = torch.meshgrid((rows + 0.5) * stride, (columns + 0.5) * stride, indexing="ij")
            zero = torch.zeros_like(x)
            cells = torch.stack([x, y, zero, zero, zero + stride], 2).reshape(-1, 1, 5)
            own = self.cell_anchors(level).float()
            anchors.append((cells + torch.cat([own, own[:, :1] * 0], 1)).reshape(-1, 5))
        return torch.cat(values, 1), torch.cat(anchors)

    def decode(self, maps: list[Tensor], min_score: Tensor) -> Tensor:
        values, anchors = self.flatten(maps)
        image, index = (self.scores(values).amax(2) >= min_score).nonzero().unbind(1)
        chosen = values.flatten(0, 1)[image * values.shape[1] + index]
        score, label = self.scores(chosen).max(1)
        extras = torch.stack([score, label.float()], 1)
        return torch.cat([image[:, None].float(), self.boxes(chosen, anchors[index]), extras], 1)

    def losses(self, maps: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        values, anchors = self.flatten(maps)
        owner = self.assign(values.detach(), anchors, targets)
        matches = AnchorMatches(owner, targets, values, anchors)
        weights = targets.background(anchors[:, :2], anchors[:, 4] / 2)
        weights.masked_fill_(matches.matched[:, :, None], 1)
        terms = self.terms(values, matches, weights)
        if "rotation" in self.on:
            errors = turn_errors(matches.values[:, 4 : 4 + TURN_SIZE], matches.boxes)
            terms["turn"] = matches.mean(errors * matches.rotated)
        return terms


def cell_offsets(boxes: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor]:
    """How far each box's centre is from each anchor's, in cells: x and y, (labels, anchors)."""
    x, y = ((boxes[:, axis, None] - anchors[:, axis]).abs() / anchors[:, 4] for axis in (0, 1))
    return x, y


def focal_loss(logits: Tensor, wanted: Tensor, alpha: float, gamma: float) -> Tensor:
    """Lin et al., 2017."""
    entropy = binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    wrongness = (logits.sigmoid() - wanted).square() ** (gamma / 2)
    return entropy * wrongness * (alpha * wanted + (1 - alpha) * (1 - wanted))


def focal_scores(logits: Tensor, gamma: float) -> Tensor:
    """Focal loss pulls every score towards one half. This undoes it, and keeps their order."""
    return (logits * (1 + gamma / 2)).sigmoid()
