"""Choosing what runs a model, and saying why it is not something faster."""

import importlib.util
import math
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skytally._util.folders import SAMPLE
from skytally._util.onnx_session import CPU, Provider, offered_accelerators
from skytally.catalog.card import HALF_GRAPH
from skytally.catalog.models import Model
from skytally.errors import SkytallyError
from skytally.inference.foreign_runtime import ForeignRuntime
from skytally.inference.provider_runtime import ProviderRuntime
from skytally.inference.runtime import CpuRuntime, Runtime, padded
from skytally.raster.scene import Scene

DEVICES = ("auto", "cpu", "cuda")
WORTH_A_CARD = 4096**2  # pixels; starting CUDA takes about four seconds
_TRIAL_WINDOW = (32, 720, 416, 1104)  # of the sample: houses and cars


class Choice(NamedTuple):
    runtime: Runtime
    advice: str | None = None  # why an accelerator stays idle, and the cure


def has_nvidia_card() -> bool:
    """Asked first because importing torch, to ask it, takes seconds."""
    return shutil.which("nvidia-smi") is not None or Path("/dev/nvidiactl").exists()


def load_runtime(model: Model, device: str = "auto", pixels: float = math.inf) -> Choice:
    """`pixels` is all that the model will be shown, where that is known."""
    if device not in DEVICES:
        raise SkytallyError(f"There is no device {device!r}. Choose from: {', '.join(DEVICES)}.")
    cpu, failures = _on_cpu(model), []
    is_brief = (
        pixels < WORTH_A_CARD and model.card.layout == "skytally" and model.card.size == "compact"
    )
    if device == "auto" and is_brief and has_nvidia_card():
        return Choice(cpu, "The GPU is idle: the CPU searches so small a scene before CUDA starts.")
    for load in _accelerators(model, device, cpu):
        try:
            runtime = load()
            _check_against(cpu, runtime)
        except SkytallyError as error:
            failures.append(str(error))
        else:
            return Choice(runtime)
    causes = " ".join(failures)
    if device == "cuda":
        raise SkytallyError(
            f"CUDA cannot be used. {causes or 'No NVIDIA card with a driver was found.'}"
        )
    return Choice(cpu, f"The GPU is idle. {causes}" if failures else None)


def _accelerators(model: Model, device: str, cpu: Runtime) -> Iterator[Callable[[], Runtime]]:
    """Best first."""
    providers = offered_accelerators()
    if device != "cpu" and has_nvidia_card():
        yield from (partial(_on_provider, model, p, cpu) for p in providers if p.is_cuda)
        yield partial(_on_torch, model)
    if device == "auto":
        yield from (partial(_on_provider, model, p, cpu) for p in providers if not p.is_cuda)


def _on_cpu(model: Model) -> Runtime:
    is_ours = model.card.layout == "skytally"
    return CpuRuntime(model.graph) if is_ours else ForeignRuntime(model.graph, model.card, CPU)


def _on_provider(model: Model, provider: Provider, cpu: Runtime) -> Runtime:
    if model.card.layout != "skytally":
        return ForeignRuntime(model.graph, model.card, provider)
    half = model.graph.with_name(HALF_GRAPH)
    graph = half if half.exists() else model.graph
    return ProviderRuntime(graph, provider, model.card.tile, cpu)


def _on_torch(model: Model) -> Runtime:
    if model.weights is None:
        raise SkytallyError(
            f"{model.card.id} is only an ONNX graph: put onnxruntime-gpu in place of onnxruntime."
        )
    if not all(map(importlib.util.find_spec, ("torch", "safetensors"))):
        raise SkytallyError('Install the gpu extra: pip install ".[gpu]" in Skytally\'s folder.')
    try:
        import torch

        from skytally.inference.torch_runtime import TorchRuntime
    except (ImportError, OSError) as error:
        raise SkytallyError(f"torch does not load ({error}); reinstall it.") from error
    if torch.version.cuda is None:
        raise SkytallyError("This torch is built for the CPU only; install a CUDA build of torch.")
    if not torch.cuda.is_available():
        raise SkytallyError(f"The driver does not offer CUDA {torch.version.cuda}; update it.")
    return TorchRuntime(model.card, model.weights)


def _check_against(cpu: Runtime, other: Runtime) -> None:
    """Missing libraries, and drivers that compute wrongly, show only in use."""
    side = min(384, cpu.largest_window)
    with Scene(SAMPLE) as scene:
        pixels = scene.read_colour(_TRIAL_WINDOW, side, side).values
    if isinstance(other, ProviderRuntime):  # which takes whole tiles only
        pixels = padded(pixels[:, : other.tile, : other.tile], other.tile, other.tile)[0]
    first, second = (runtime.detect(pixels, 0.05).detections for runtime in (cpu, other))
    # Loose, since the CPU runs partly in 8 bits; a broken device is far further off.
    for sure, all_found in (
        (first[first.scores > 0.3], second),
        (second[second.scores > 0.3], first),
    ):
        near = np.linalg.norm(sure.centres[:, None] - all_found.centres, axis=2) < 4
        alike = np.abs(sure.scores[:, None] - all_found.scores) < 0.12
        if (~(near & alike).any(axis=1)).sum() > max(1, 0.1 * len(sure)):
            raise SkytallyError(
                f"{other.device} gives other results than the CPU; update its driver."
            )
