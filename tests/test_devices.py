import importlib.util

import numpy as np
import pytest
import torch

from skytally import SkytallyError
from skytally.detection import devices
from skytally.detection.models import find_model
from skytally.detection.torch_runtime import TorchRuntime
from skytally.folders import SAMPLE
from synthetic import search


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param(
            "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")
        ),
    ],
)
def test_torch_finds_what_onnxruntime_finds(device):
    model = find_model("general")
    usual, _ = search(SAMPLE, "cpu", model)
    through_torch, _ = search(SAMPLE, TorchRuntime(model.card, model.weights, device), model)
    sure = usual[usual.scores > 0.4]
    apart = np.linalg.norm(sure.centres[:, None] - through_torch.centres, axis=2)
    assert len(sure) > 10
    assert apart.min(axis=1).max() < 1
    assert through_torch.scores[apart.argmin(axis=1)] == pytest.approx(sure.scores, abs=0.02)


@pytest.mark.parametrize(
    ("fault", "cure"),
    [
        ("no torch", "gpu extra"),
        ("cpu build", "CUDA build"),
        ("old driver", "update"),
        ("no libraries", "libcudnn"),
    ],
)
def test_an_idle_card_is_explained_and_cuda_fails(monkeypatch, fault, cure):
    def broken(*_):
        raise RuntimeError("libcudnn.so.9: cannot open shared object file")

    monkeypatch.setattr(devices, "has_nvidia_card", lambda: True)
    monkeypatch.setattr(torch.version, "cuda", None if fault == "cpu build" else "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: fault == "no libraries")
    monkeypatch.setattr(torch.nn.Module, "to", broken)
    if fault == "no torch":
        monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    runtime, advice = devices.load_runtime(find_model("general"), "auto")
    assert (runtime.device, cure in advice) == ("CPU", True)
    with pytest.raises(SkytallyError, match=cure):
        devices.load_runtime(find_model("general"), "cuda")


def test_without_a_card_there_is_no_advice(monkeypatch):
    monkeypatch.setattr(devices, "has_nvidia_card", lambda: False)
    assert devices.load_runtime(find_model("general"), "auto").advice is None
