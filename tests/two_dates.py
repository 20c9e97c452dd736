"""An apron on two dates: 12 aircraft; then 3 have left, 1 is under nodata and 2 are new."""

import cv2
import numpy as np
import rasterio

from skytally.cli import main
from synthetic import GRID, WATER, paint, save

PLANES = [(80 + 110 * (i % 4), 80 + 110 * (i // 4), 50, 40, 20 * i) for i in range(12)]
NEW = [(80, 420, 50, 40, 10), (190, 420, 50, 40, 100)]


def apron(planes, seed=0, scores=None):
    noise = np.random.default_rng(0).random((500, 520), np.float32)
    ground = cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2), None, 30, 100, cv2.NORM_MINMAX)
    ground += np.random.default_rng(seed).normal(0, 3, ground.shape)
    pixels = paint(520, 500, planes, scores, planes=range(len(planes)))
    return np.where(pixels[0] == WATER, ground.astype(np.uint8), pixels)


def detect(scene):
    assert (
        main(["detect", str(scene), "-o", str(scene.with_suffix(".skytally")), "--model", "bright"])
        == 0
    )
    return scene.with_suffix(".skytally")


def airfield(folder):
    """The two projects. The later imagery lies 3.2 m east and 2.4 m north: 4 m in all."""
    later = apron(PLANES[3:] + NEW, seed=1)
    later[:, 250:360, 360:] = 0
    shifted = rasterio.Affine.translation(3.2, 2.4) * GRID
    return detect(save(folder / "may.tif", apron(PLANES))), detect(
        save(folder / "june.tif", later, transform=shifted, nodata=0)
    )
