"""Choosing between the CPU and CUDA, and saying why."""

import importlib.util
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skytally.detection.foreign_runtime import ForeignRuntime
from skytally.detection.models import Model
from skytally.detection.runtime import CpuRuntime, Runtime
from skytally.errors import SkytallyError

DEVICES = ("auto", "cpu", "cuda")


class Choice(NamedTuple):
    runtime: Runtime
    advice: str | None = None  # why an NVIDIA card stays idle, and the cure


def has_nvidia_card() -> bool:
    """Asked first because importing torch, to ask it, takes seconds."""
    return shutil.which("nvidia-smi") is not None or Path("/dev/nvidiactl").exists()


def load_runtime(model: Model, device: str = "auto") -> Choice:
    if device not in DEVICES:
        raise SkytallyError(f"There is no device {device!r}. Choose from: {', '.join(DEVICES)}.")
    advice = None
    if device == "cuda" or (device == "auto" and has_nvidia_card()):
        try:
            return Choice(_cuda_runtime(model))
        except SkytallyError as error:
            if device == "cuda":
                raise SkytallyError(f"CUDA cannot be used. {error}") from error
            advice = f"The NVIDIA card is idle. {error}"
    if model.card.layout == "skytally":
        return Choice(CpuRuntime(model.graph), advice)
    return Choice(ForeignRuntime(model.graph, model.card), advice)


def _cuda_runtime(model: Model) -> Runtime:
    if not has_nvidia_card():
        raise SkytallyError("No NVIDIA card with a driver was found.")
    if model.weights is None:
        raise SkytallyError(
            f"The model {model.card.id} is only an ONNX graph, which runs on the CPU."
        )
    if not all(map(importlib.util.find_spec, ("torch", "safetensors"))):
        raise SkytallyError('Install the gpu extra: pip install ".[gpu]" in Skytally\'s folder.')
    try:
        import torch

        from skytally.detection.torch_runtime import TorchRuntime
    except (ImportError, OSError) as error:
        raise SkytallyError(f"torch does not load ({error}); reinstall it.") from error
    if torch.version.cuda is None:
        raise SkytallyError("This torch is built for the CPU only; install a CUDA build of torch.")
    if not torch.cuda.is_available():
        raise SkytallyError(f"The driver does not offer CUDA {torch.version.cuda}; update it.")
    runtime = TorchRuntime(model.card, model.weights)
    runtime.detect(np.zeros((3, 64, 64), np.uint8), 0.5)  # missing libraries show only in use
    return runtime
