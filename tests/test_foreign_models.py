import json

import numpy as np
import pytest

import onnx_graphs
import skytally
from onnx_graphs import BOX, NAMES, output
from skytally import SkytallyError
from skytally.catalog.models import add_model, find_model, list_models
from skytally.inference.devices import load_runtime
from synthetic import corners_of, iou, paint, save, search


@pytest.fixture
def scene(tmp_path):
    return save(tmp_path / "a.tif", paint(200, 200))


@pytest.mark.parametrize("layout", ["detect", "obb", "detect-nms", "obb-nms", "yolov5"])
@pytest.mark.parametrize(
    "form", [{}, {"half": True}, {"shape": ("b", 3, "h", "w")}, {"shape": (2, 3, 256, 320)}]
)
def test_each_layout_gives_the_same_polygon(tmp_path, scene, layout, form):
    model = find_model(onnx_graphs.write(tmp_path / "港口.onnx", output(layout), **form))
    found, _ = search(scene, "cpu", model, resolution=0.5)
    assert (model.card.layout, found.classes.tolist()) == (layout, [1])
    assert found.scores[0] == pytest.approx(0.8, abs=1e-3)
    assert iou(found.corners[0], corners_of((*BOX[:4], -60 * ("obb" in layout)))) > 0.99


def test_deepness_metadata_is_in_centimetres_and_its_type_may_be_wrong(tmp_path):
    metadata = {
        "resolution": 50,
        "class_names": {"0": "car", "1": "boat", "2": "jet"},
        "det_conf": 0.35,
        "det_type": "YOLO_v5_or_v7_default",
        "standardization_mean": [0.4, 0.5, 0.6],
    }
    path = onnx_graphs.write(
        tmp_path / "m.onnx", output("detect"), {k: json.dumps(v) for k, v in metadata.items()}
    )
    card = find_model(path).card
    assert (card.layout, card.resolution, card.thresholds["boat"]) == ("detect", 0.5, 0.35)
    assert card.input_mean == (0.4, 0.5, 0.6)


@pytest.mark.parametrize(
    ("shape", "metadata"),
    [
        ((1, 1000), {}),
        ((1, 2, 256, 256), NAMES),
        ((1, 39, 8400), NAMES),
        ((1, 8, 8400), NAMES | {"task": "pose"}),
    ],
)
def test_an_unknown_layout_is_refused_by_its_shape(tmp_path, shape, metadata):
    with pytest.raises(SkytallyError) as error:
        find_model(onnx_graphs.write(tmp_path / "m.onnx", np.zeros(shape), metadata))
    assert str(shape) in str(error.value)


def test_a_full_output_is_noticed(tmp_path):
    for rows, saturated in ((299, False), (300, True)):
        result = output("obb-nms")
        result[0, :rows] = result[0, 0]
        runtime = load_runtime(find_model(onnx_graphs.write(tmp_path / "m.onnx", result))).runtime
        assert runtime.detect(paint(64, 64), 0.05).saturated == saturated


def test_the_resolution_is_asked_for_once(tmp_path, scene):
    path = onnx_graphs.write(tmp_path / "m.onnx", output("obb"))
    with pytest.raises(SkytallyError, match="apply: resolution"):
        skytally.detect(scene, model=path)
    first = skytally.detect(scene, model=path, resolution=0.5)
    assert skytally.detect(scene, model=path).equals(first)


def test_an_added_model_is_listed_and_never_replaces_another(tmp_path, scene):
    model = find_model(onnx_graphs.write(tmp_path / "general.onnx", output("obb")))
    assert [add_model(model, 0.5).card.id for _ in range(2)] == ["general-2", "general-3"]
    listed = [model.card.id for model in list_models()[0]]
    assert (listed[0], listed[-2:]) == ("general", ["general-2", "general-3"])
    assert skytally.detect(scene, model="general-2")["class"].tolist() == ["boat"]
