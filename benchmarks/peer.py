"""The peer: Ultralytics' YOLO26n-obb under SAHI. Run it with the Python of its own environment.

python peer.py export FOLDER      an untrained ONNX graph: 15 classes, 1024 px
python peer.py detect FOLDER SCENE
"""

import json
import os
import sys
from pathlib import Path

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", ORT_DISABLE_TELEMETRY="1")
GRAPH = "yolo26n-obb.onnx"


def export() -> None:
    from ultralytics import YOLO
    from ultralytics.nn.tasks import OBBModel

    model = YOLO("yolo26n-obb.yaml")
    model.model = OBBModel("yolo26n-obb.yaml", nc=15, verbose=False)
    model.model.args, model.model.task = {**model.overrides, "imgsz": 1024, "data": ""}, "obb"
    Path(model.export(format="onnx", imgsz=1024)).replace(GRAPH)


def detect(scene: Path) -> None:
    import numpy as np
    import rasterio
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path=GRAPH, device="cpu", image_size=1024, task="obb"
    )
    with rasterio.open(scene) as dataset:
        pixels = np.ascontiguousarray(dataset.read().transpose(1, 2, 0))
    result = get_sliced_prediction(
        pixels, model, 1024, 1024, perform_standard_pred=False, verbose=0
    )
    Path("peer.json").write_text(json.dumps(result.to_coco_predictions()))


if __name__ == "__main__":
    scenes = [Path(name).absolute() for name in sys.argv[3:]]
    os.chdir(sys.argv[2])
    os.environ["YOLO_CONFIG_DIR"] = str(Path.cwd())
    export() if sys.argv[1] == "export" else detect(*scenes)
