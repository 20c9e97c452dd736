"""The contract that every architecture keeps."""

import numpy as np
import onnxruntime
import pytest
import torch
from msgspec.structs import replace

from skytally import SkytallyError, nets
from skytally._util.folders import BUNDLED_MODELS, SAMPLE
from skytally.catalog.card import HALF_GRAPH
from skytally.catalog.models import find_model
from skytally.inference.runtime import CpuRuntime
from skytally.inference.torch_runtime import TorchRuntime
from skytally.nets.targets import joined
from skytally.training.crops import Batches
from skytally.training.metrics import mean_ap
from skytally.training.pool import Picture, read_pools
from skytally.training.publish import export_onnx
from skytally.training.recipe import read_recipe
from skytally.training.trainer import Trainer
from skytally.training.validation import validate
from synthetic import search
from tiny_set import labels, write_tiny_set

every_architecture = pytest.mark.parametrize("name", nets.ARCHITECTURES)
TARGETS = joined([labels([[30, 30, 40, 12, 0.5], [70, 40, 14, 12, 2]], [0, 1]), labels([], [])])


def noise(*shape):
    return torch.randint(256, shape, generator=torch.Generator().manual_seed(0), dtype=torch.uint8)


def learns_everywhere(network):
    loss = sum(network.losses(network.predict(noise(2, 3, 64, 96)), TARGETS).values())
    gradients = torch.autograd.grad(loss, list(network.parameters()))
    return loss.isfinite() and all(gradient.isfinite().all() for gradient in gradients)


@every_architecture
@pytest.mark.parametrize("size", ["compact", "paper"])
def test_it_runs_forward_and_backward(name, size):
    network = nets.build(name, 2, size)
    assert learns_everywhere(network)
    with torch.no_grad():
        rows = network.eval()(noise(2, 3, 64, 96), torch.tensor(1e-9))
    assert rows.shape[1] == 8
    assert set(rows[:, 0].tolist()) == {0, 1}


@every_architecture
def test_each_switch_and_the_baseline_train(name):
    switches = nets.ARCHITECTURES[name].SWITCHES
    for off in (*([switch] for switch in switches), switches):
        assert learns_everywhere(nets.build(name, 2, off=off)), off


@every_architecture
def test_a_gpu_could_record_its_step(name):
    """Tensors on the meta device have no values, so any wait for one fails."""
    switches = nets.ARCHITECTURES[name].SWITCHES
    for off in {(), switches}:
        network, meta = nets.build(name, 2, off=off).to("meta"), torch.device("meta")
        terms = network.losses(network.predict(noise(2, 3, 64, 96).to(meta)), TARGETS.to(meta))
        assert all(term.shape == () for term in terms.values())


@every_architecture
def test_fixed_shapes_and_padding_change_no_gradient(name, monkeypatch):
    network = nets.build(name, 2)
    maps = network.predict(noise(2, 3, 64, 96))

    def gradients(targets):
        return torch.autograd.grad(sum(network.losses(maps, targets).values()), maps)

    picked = gradients(TARGETS)
    monkeypatch.setattr(nets.matches, "rows_to_work_on", lambda _: slice(None))
    torch.testing.assert_close(gradients(TARGETS.padded(5, 3)), picked)


def test_an_unknown_switch_is_named():
    with pytest.raises(SkytallyError, match=r"no switch 'cbam'. It has: kicd"):
        nets.build("cbca-yolo", 1, off=["cbam"])


@every_architecture
def test_it_overfits_a_tiny_set_and_its_onnx_matches(name, tmp_path):
    torch.manual_seed(0)
    recipe = replace(read_recipe(write_tiny_set(tmp_path)), steps=120, crop=128, batch=4)
    pools = read_pools(recipe, tmp_path)
    pictures: list[Picture] = pools[0].pictures[:4]
    pixels = torch.from_numpy(np.stack([p.read() for p in pictures])).permute(0, 3, 1, 2)
    targets = joined([labels(p.boxes, p.classes) for p in pictures])
    network = nets.build(name, 2)
    network.fit_anchors(Batches(recipe, pools).sample_boxes())
    trainer = Trainer(network, recipe, torch.device("cpu"))
    for _ in range(recipe.steps):
        trainer.advance((pixels, targets))
    trainer.close()
    assert mean_ap(validate(trainer.average, pictures, recipe)) > 0.9

    export_onnx(trainer.average, tmp_path / "model.onnx")
    other_shape = torch.cat([pixels[:2], pixels[2:]], 3)[:, :, :, :224].contiguous()
    inputs = {"pixels": other_shape.numpy(), "floor": np.array(0.2, np.float32)}
    (rows,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, inputs)
    with torch.no_grad():
        expected = trainer.average(other_shape, torch.tensor(0.2)).numpy()
    assert len(rows) > 10
    assert rows == pytest.approx(expected, abs=0.02)


@every_architecture
def test_a_copy_with_a_new_class_starts_where_the_original_is(name):
    base, student = nets.build(name, 2).eval(), nets.build(name, 3).eval()
    for layer in base.modules():
        if isinstance(layer, nets.blocks.Output):
            torch.nn.init.normal_(layer.bias, 1)
    student.inherit(base)
    with torch.no_grad():
        old, new = (each(noise(1, 3, 64, 64), torch.tensor(1e-3)) for each in (base, student))
    kept = new[:, 7] < 2
    assert kept.any()
    assert torch.cdist(new[kept].double(), old.double()).amin(1).max() < 1e-2


@pytest.mark.parametrize("name", sorted(p.parent.name for p in BUNDLED_MODELS.glob("*/card.json")))
def test_the_bundled_weights_agree_on_every_runtime(name):
    model = find_model(name)
    scene = SAMPLE if "small-vehicle" in model.card.class_names else SAMPLE.with_stem("rotterdam")
    usual, _ = search(scene, "cpu", model, min_score=0.01)
    sure = usual[np.argsort(-usual.scores)[:3]]
    for runtime in (
        TorchRuntime(model.card, model.weights, "cpu", half=False),
        CpuRuntime(model.graph.with_name(HALF_GRAPH)),
    ):
        other, _ = search(scene, runtime, model, min_score=0.01)
        assert other.scores.max(initial=0) == pytest.approx(usual.scores.max(initial=0), abs=0.1)
        for centre in sure.centres[sure.scores > 0.1]:
            assert np.linalg.norm(other.centres - centre, axis=1).min() < 8


def test_the_bundled_models_are_small():
    assert sum(path.stat().st_size for path in BUNDLED_MODELS.glob("*/*")) < 70e6
