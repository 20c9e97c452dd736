"""Skytally beside the peer, as whole processes: python versus_peer.py PEER_PYTHON SCENE...

PEER_PYTHON is that of an environment with ultralytics, sahi, onnx, onnxruntime and rasterio.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import process, seconds

from skytally.catalog.models import find_model
from skytally.inference.runtime import usable_cores
from skytally.raster.scene import Scene

import onnxruntime  # isort: skip (after skytally has turned its telemetry off)

PEER = Path(__file__).with_name("peer.py")
ROUNDS = 3


def network_ms(graph: Path, inputs: dict[str, np.ndarray]) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    session = onnxruntime.InferenceSession(graph, options)
    return 1000 * seconds(lambda: session.run(None, inputs), 40)


def main(python: str, scenes: list[str], folder: Path) -> None:
    process([python, PEER, "export", folder])
    for scene in scenes:
        commands = (
            [
                sys.executable,
                "-m",
                "skytally",
                "detect",
                scene,
                "-o",
                folder / "a.geojson",
                "--overwrite",
            ],
            [python, PEER, "detect", folder, scene],
        )
        rounds = [[process(command)[0] for command in commands] for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        print(f"{Path(scene).name}: {ours:.2f} s against {theirs:.2f} s, {theirs / ours:.1f}×")

    with Scene(scenes[-1]) as opened:
        pixels = opened.read_colour((0, 0, 1024, 1024), 1024, 1024).values[None]
    networks = (
        (find_model("general").graph, {"pixels": pixels, "floor": np.array(0.05, np.float32)}),
        (next(folder.glob("*.onnx")), {"images": pixels / np.float32(255)}),
    )
    rounds = [[network_ms(*network) for network in networks] for _ in range(2 * ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"networks on 1024 px: {ours:.1f} ms against {theirs:.1f} ms, {theirs / ours:.2f}×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], sys.argv[2:], Path(scratch))
