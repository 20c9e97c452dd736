"""Time and memory by size of scene: python large.py SCENE..."""

import sys
import tempfile
from pathlib import Path

import rasterio
from measure import process

if __name__ == "__main__":
    for scene in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder, rasterio.open(scene) as dataset:
            took, memory = process(
                [sys.executable, "-m", "skytally", "detect", scene, "-o", folder]
            )
            rate = 1000 * took / (dataset.width * dataset.height / 1e6)
            layout = dataset.block_shapes[0]
        print(f"{Path(scene).name} {layout}: {took:.1f} s, {rate:.1f} ms/MP, {memory:.0f} MiB")
