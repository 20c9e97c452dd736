"""The state of a training run: one step forward, and a checkpoint to resume from."""

import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from skytally._util.files import written_aside
from skytally.nets.detector import Detector
from skytally.training.crops import Batch
from skytally.training.optimiser import Optimiser
from skytally.training.recipe import Recipe
from skytally.training.replay import Replay

WARM_UP_STEPS = 150
SMALLEST_SHARD = 8  # batch norm needs about this many crops


def rate_share(recipe: Recipe, step: float) -> float:
    """The learning rate warms up, holds, then falls to zero. While it holds, a run can grow."""
    rising = (step + 1) / min(WARM_UP_STEPS, recipe.steps / 10)
    falling = (recipe.steps - step) / max(1.0, recipe.decay_share * recipe.steps)
    return min(1.0, rising, falling)


def freezing_step(recipe: Recipe) -> float:
    return (1 - recipe.frozen_share) * recipe.steps


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    with written_aside(path) as draft:
        draft.write_bytes(save({name: value.contiguous() for name, value in tensors.items()}))


class Trainer:
    def __init__(self, network: Detector, recipe: Recipe, device: torch.device) -> None:
        self.step = 0
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average: Detector = copy.deepcopy(self.network).eval()
        self._recipe, self._device = recipe, device
        self._optimiser = Optimiser(self.network, recipe)
        self._half = has_fast_bfloat16(device)
        # Layers this small split badly over cores, so each core takes part of the batch instead.
        # The twins share their weights, and keep their own batch statistics.
        cores = self._cores = torch.get_num_threads()
        count = max(1, min(cores, recipe.batch // SMALLEST_SHARD)) if device.type == "cpu" else 1
        self._twins: list[Detector] = [self.network] + [
            copy.deepcopy(self.network, {id(weight): weight for weight in network.parameters()})
            for _ in range(count - 1)
        ]
        torch.set_num_threads(cores // count)
        # OpenMP keeps the number of threads for each thread that calls it.
        self._threads = ThreadPoolExecutor(
            count, "skytally-train", torch.set_num_threads, (cores // count,)
        )
        self._run = self._runner()
        self._means, self._currents = (
            [value for value in each.state_dict().values() if value.is_floating_point()]
            for each in (self.average, self.network)
        )

    def close(self) -> None:
        self._threads.shutdown()
        torch.set_num_threads(self._cores)

    def _runner(self) -> Callable[[Batch], dict[str, Tensor]]:
        return Replay(self._learn) if self._device.type == "cuda" else self._learn

    def _shard(self, index: int, batch: Batch) -> tuple[dict[str, Tensor], tuple[Tensor, ...]]:
        twin, count = self._twins[index], len(self._twins)
        pixels, targets = batch
        if count > 1:
            pixels, targets = pixels[index::count], targets.every(count, index)
        with torch.autocast(self._device.type, torch.bfloat16, self._half):
            maps = twin.predict(pixels.contiguous(memory_format=torch.channels_last))
        terms = twin.losses(maps, targets)
        losses = {name: term / count for name, term in terms.items()}
        return losses, torch.autograd.grad(list(losses.values()), list(twin.parameters()))

    def _freeze_statistics(self) -> None:
        """A rare object, such as a large plane, rules the statistics of a small batch, and so
        looks different in use. Ending with the statistics fixed teaches what will really be run."""
        for twin in self._twins:
            twin.load_state_dict(self.network.state_dict())
            twin.eval()
        self._run = self._runner()

    def _learn(self, batch: Batch) -> dict[str, Tensor]:
        others = [self._threads.submit(self._shard, i, batch) for i in range(1, len(self._twins))]
        shards = [self._shard(0, batch), *(other.result() for other in others)]
        losses, gradients = zip(*shards, strict=True)
        for weight, *parts in zip(self.network.parameters(), *gradients, strict=True):
            total = sum(parts[1:], parts[0])
            # The optimisers need a gradient that is laid out in memory as its weight is.
            is_alike = total.stride() == weight.stride()
            weight.grad = total if is_alike else torch.empty_like(weight).copy_(total)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 5.0)
        self._optimiser.step()
        return {name: torch.stack([p[name] for p in losses]).detach().sum() for name in losses[0]}

    def advance(self, batch: Batch) -> dict[str, Tensor]:
        """`batch` is on the device, as the losses are."""
        if self.network.training and self.step >= freezing_step(self._recipe):
            self._freeze_statistics()
        losses = self._run(batch)
        self._optimiser.shorten_step(rate_share(self._recipe, self.step))
        self.step += 1
        torch._foreach_lerp_(self._means, self._currents, max(0.003, 10 / (self.step + 9)))
        return losses

    def _parts(self) -> dict[str, Detector | Optimiser]:
        return {"network": self.network, "average": self.average, "optimiser": self._optimiser}

    def save(self, path: Path) -> None:
        tensors = {
            f"{part}/{name}": value
            for part, owner in self._parts().items()
            for name, value in owner.state_dict().items()
        }
        save_tensors(tensors | {"step": torch.tensor(self.step)}, path)

    def resume(self, path: Path) -> None:
        tensors = load_file(path)
        self.step = int(tensors.pop("step"))
        for part, owner in self._parts().items():
            own = (name for name in tensors if name.startswith(f"{part}/"))
            owner.load_state_dict({name.removeprefix(f"{part}/"): tensors[name] for name in own})
