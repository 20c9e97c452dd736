"""`skytally detect` as a whole process, against its bare network: python pipeline.py SCENE."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import process, seconds

ROUNDS, TILE = 5, 1024
LINE = "detect {:.2f} s, {:.0f} MiB; network {:.2f} s ({:.2f}×), resampled {:.2f} s ({:.2f}×)"


def network_seconds(path: str) -> tuple[float, float]:
    """On all cores, with no margins: for the scene's own pixels, and for them once resampled."""
    import numpy as np

    from skytally.catalog.models import find_model
    from skytally.inference.runtime import usable_cores
    from skytally.raster.scene import Scene

    import onnxruntime  # isort: skip (after skytally has turned its telemetry off)

    model, options = find_model("general"), onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    session = onnxruntime.InferenceSession(model.graph, options)
    with Scene(path) as scene:
        zoom = scene.georeference.pixel_size / model.card.resolution
        tiles = scene.extent.width * scene.extent.height / TILE**2
        pixels = scene.read_colour((0, 0, TILE, TILE), TILE, TILE).values[None]
    inputs = {"pixels": pixels, "floor": np.array(0.05, np.float32)}
    session.run(None, inputs)
    native = tiles * seconds(lambda: [session.run(None, inputs) for _ in range(40)]) / 40
    return native, native * zoom.prod()


def main(scene: str) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        detect = [
            sys.executable,
            "-m",
            "skytally",
            "detect",
            scene,
            "--overwrite",
            "--device",
            "cpu",
        ]
        for _ in range(ROUNDS):
            # In a process of its own, or our memory would count towards the child's peak.
            bare = subprocess.check_output([sys.executable, __file__, scene, "--network"])
            native, resampled = map(float, bare.split())
            whole, memory = process([*detect, "-o", Path(folder) / "objects.geojson"])
            rows.append((whole, memory, native, whole / native, resampled, whole / resampled))
            print(LINE.format(*rows[-1]))
    medians = map(statistics.median, zip(*rows, strict=True))
    print("median:", LINE.format(*medians))


if __name__ == "__main__":
    print(*network_seconds(sys.argv[1])) if "--network" in sys.argv else main(sys.argv[1])
