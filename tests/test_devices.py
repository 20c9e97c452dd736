import importlib.util
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import torch

from skytally import SkytallyError
from skytally._util.folders import SAMPLE
from skytally._util.onnx_session import CPU, CUDA
from skytally.catalog.card import HALF_GRAPH
from skytally.catalog.models import find_model
from skytally.detection.pipeline import Pipeline
from skytally.inference import devices
from skytally.inference.batching import BatchedRuntime
from skytally.inference.detections import Detections
from skytally.inference.provider_runtime import ProviderRuntime
from skytally.inference.runtime import CpuRuntime, Prediction
from skytally.inference.torch_runtime import TorchRuntime
from skytally.raster.scene import Scene
from skytally.training.publish import export_onnx
from synthetic import paint, save, search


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
    through_torch, _ = search(
        SAMPLE, TorchRuntime(model.card, model.weights, device, half=device == "cuda"), model
    )
    sure = usual[usual.scores > 0.4]
    apart = np.linalg.norm(sure.centres[:, None] - through_torch.centres, axis=2)
    assert len(sure) > 10
    # A doubtful object may get either of two boxes that score nearly alike.
    assert (apart.min(axis=1) < 1).mean() > 0.9
    assert apart.min(axis=1).max() < 8
    gaps = np.abs(through_torch.scores[apart.argmin(axis=1)] - sure.scores)
    assert gaps.mean() < 0.05  # what 8-bit layers cost
    assert gaps.max() < 0.25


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
    def broken(*_, **__):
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


def test_the_exported_graph_computes_what_torch_does(tmp_path):
    model = find_model("general")
    through_torch = TorchRuntime(model.card, model.weights, "cpu", half=False)
    export_onnx(through_torch._network, tmp_path / "a.onnx")
    ours, _ = search(SAMPLE, CpuRuntime(tmp_path / "a.onnx"), model)
    theirs, _ = search(SAMPLE, through_torch, model)
    assert ours.scores[:30] == pytest.approx(theirs.scores[:30], abs=2e-4)
    assert ours.corners[:30] == pytest.approx(theirs.corners[:30], abs=0.01)


def test_a_provider_is_given_one_shape_only():
    model = find_model("general")
    cpu = CpuRuntime(model.graph)
    cpu.tile = 256
    provider, shapes = ProviderRuntime(model.graph, CPU, 256, cpu), set()
    run = provider._session.run
    provider._session = SimpleNamespace(
        run=lambda names, inputs: shapes.add(inputs["pixels"].shape) or run(names, inputs)
    )
    found, usual = (search(SAMPLE, runtime, model)[0] for runtime in (provider, cpu))
    assert shapes == {(4, 3, 256, 256)}
    assert (found.scores > 0.4).sum() == pytest.approx((usual.scores > 0.4).sum(), rel=0.15)


def test_a_thorough_search_keeps_its_tiles_on_a_provider(tmp_path):
    model, on_cpu = find_model("general"), []
    cpu = SimpleNamespace(
        detect=lambda pixels, _: on_cpu.append(pixels.size) or Prediction(Detections())
    )
    provider = ProviderRuntime(model.graph, CPU, None, cpu)
    provider.run_batch = lambda pixels, min_score: np.empty((0, 8))
    with Scene(save(tmp_path / "a.tif", paint(2400, 2400, []))) as scene:
        pipeline = Pipeline(scene, model, device=provider, thorough=True)
        list(pipeline)
        assert sum(on_cpu) / 3 < 0.25 * pipeline.scale.pixels_of(scene)


def test_one_small_scene_does_not_wait_for_cuda(monkeypatch, cli, tmp_path):
    monkeypatch.setattr(devices, "has_nvidia_card", lambda: True)
    monkeypatch.setattr(torch.version, "cuda", None)
    assert "so small a scene" in cli("detect", SAMPLE, "-o", tmp_path / "a.csv")[2]
    monkeypatch.setattr(devices, "WORTH_A_CARD", 1000)
    assert "CUDA build" in cli("detect", SAMPLE, "-o", tmp_path / "b.csv")[2]


def test_without_a_card_there_is_no_advice(monkeypatch):
    monkeypatch.setattr(devices, "has_nvidia_card", lambda: False)
    assert devices.load_runtime(find_model("general"), "auto").advice is None


def test_half_precision_passes_the_trial_and_a_wrong_device_does_not():
    model = find_model("general")
    cpu = devices.load_runtime(model, "cpu").runtime
    half = ProviderRuntime(model.graph.with_name(HALF_GRAPH), CPU, 384, cpu)
    for runtime in (half, TorchRuntime(model.card, model.weights, "cpu")):
        devices._check_against(cpu, runtime)
    half.run_batch = lambda pixels, min_score: np.empty((0, 8))
    with pytest.raises(SkytallyError, match="other results"):
        devices._check_against(cpu, half)


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.skipif(CUDA.name in onnxruntime.get_available_providers(), reason="CUDA is here")
def test_a_provider_that_silently_falls_back_is_not_reported_as_in_use(monkeypatch):
    monkeypatch.setattr(devices, "has_nvidia_card", lambda: True)
    monkeypatch.setattr(devices, "offered_accelerators", lambda: [CUDA])
    monkeypatch.setattr(torch.version, "cuda", None)
    runtime, advice = devices.load_runtime(find_model("general"), "auto")
    assert (runtime.device, "CUDA, onnxruntime" in advice) == ("CPU", True)


def test_tiles_are_batched_and_the_batch_shrinks_to_fit_memory():
    sizes = []

    class SmallCard(BatchedRuntime):
        def run_batch(self, pixels, min_score):
            time.sleep(0.02)
            if len(pixels) > 3:
                raise RuntimeError("CUDA out of memory")
            sizes.append(len(pixels))
            return np.array(
                [[i, tile[0, 0, 0], 5, 4, 2, 0, 0.9, 0] for i, tile in enumerate(pixels)]
            )

    runtime, tiles = (
        SmallCard(),
        [np.full((3, 32, 32 * (1 + n % 2)), n, np.uint8) for n in range(40)],
    )
    with ThreadPoolExecutor(16) as threads:
        found = list(threads.map(lambda tile: runtime.detect(tile, 0.1).detections, tiles))
    assert [each.centres[:, 0].tolist() for each in found] == [[n] for n in range(40)]
    assert 1 < max(sizes) <= 3


def test_doctor_names_the_device_and_wheels_that_clash(cli, monkeypatch):
    code, out, _ = cli("doctor")
    assert (code, "general runs on" in out) == (0, True)
    monkeypatch.setattr(
        "importlib.metadata.distributions", lambda name: [SimpleNamespace(version="1")]
    )
    code, out, _ = cli("doctor")
    assert (code, "overwrite each other" in out) == (1, True)
