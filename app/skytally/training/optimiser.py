"""Muon for convolutions and AdamW for the rest, or the papers' SGD, behind one `step`."""

import torch
from torch import Tensor, nn

from skytally.nets.blocks import Output
from skytally.training.muon import Muon
from skytally.training.recipe import Recipe

MUON_DECAY = 0.05


def _as_matrix(kernel: Tensor) -> Tensor:
    """A channels-last kernel as (outputs, everything else), sharing its memory."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)


class Optimiser:
    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        # The rows of an output layer differ too much to be orthogonalised.
        self._kernels: list[Tensor] = [
            layer.weight
            for layer in network.modules()
            if isinstance(layer, nn.Conv2d)
            and not isinstance(layer, Output)
            and layer.in_channels > 3 * layer.groups
            and recipe.optimiser == "muon"
        ]
        self._matrices = [_as_matrix(kernel.detach()) for kernel in self._kernels]
        rest = [p for p in network.parameters() if all(p is not k for k in self._kernels)]
        self._weights = [weight.detach() for weight in network.parameters()]
        self._before = [weight.clone() for weight in self._weights]
        self._parts: dict[str, torch.optim.Optimizer] = {}
        rate = recipe.learning_rate
        if recipe.optimiser == "sgd":
            # Biases and batch norm do not decay.
            for name, decays in (("sgd", True), ("free", False)):
                self._parts[name] = torch.optim.SGD(
                    [weight for weight in rest if (weight.ndim > 1) == decays],
                    rate,
                    momentum=recipe.momentum,
                    weight_decay=recipe.weight_decay * decays,
                )
        else:
            self._parts["muon"] = Muon(self._matrices, rate, MUON_DECAY)
            self._parts["adamw"] = torch.optim.AdamW(
                rest, rate, (0.9, 0.99), weight_decay=0, fused=True, capturable=rest[0].is_cuda
            )

    def step(self) -> None:
        """At the recipe's full learning rate, which a recorded step cannot change."""
        torch._foreach_copy_(self._before, self._weights)
        for matrix, kernel in zip(self._matrices, self._kernels, strict=True):
            assert kernel.grad is not None
            matrix.grad = _as_matrix(kernel.grad)
        for part in self._parts.values():
            part.step()

    def shorten_step(self, share: float) -> None:
        """Each of these optimisers moves in proportion to its rate, so this is a lower rate."""
        torch._foreach_lerp_(self._weights, self._before, 1 - share)

    def state_dict(self) -> dict[str, Tensor]:
        return {
            f"{name}.{index}.{key}": value
            for name, part in self._parts.items()
            for index, state in part.state_dict()["state"].items()
            for key, value in state.items()
        }

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        for name, part in self._parts.items():
            saved, parameters = part.state_dict(), part.param_groups[0]["params"]
            for path, value in tensors.items():
                owner, index, key = path.split(".")
                if owner == name:
                    # The fused step needs its state laid out in memory as the parameter is.
                    like = parameters[int(index)]
                    laid = torch.empty_like(like).copy_(value) if value.ndim else value
                    saved["state"].setdefault(int(index), {})[key] = laid
            part.load_state_dict(saved)
