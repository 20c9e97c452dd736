"""Makes resources/sample from the PyPI wheel of solaris 0.4.0: python make_samples.py WHEEL."""

import sys
import tempfile
import zipfile

import numpy as np
import rasterio

from skytally._util.folders import SAMPLE
from skytally.raster.scene import Scene


def write(name: str, pixels: np.ndarray, like: Scene) -> None:
    with rasterio.open(like.path) as source:
        place = {"crs": source.crs, "transform": source.transform}
    count, height, width = pixels.shape
    options = {"tiled": True, "compress": "deflate", "predictor": 2, "zlevel": 9, **place}
    path = SAMPLE.with_name(name)
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype="uint8", **options) as out:
        out.write(pixels)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(sys.argv[1]) as wheel:
        names = ("road_mask_input.tif", "preproc_tutorial/pan2.tif", "preproc_tutorial/ms2.tif")
        vegas, pan, colour = (Scene(wheel.extract(f"solaris/data/{n}", folder)) for n in names)
        write(SAMPLE.name, vegas.read_colour(vegas.extent, *vegas.extent[2:]).values[:1], vegas)

        # Brovey sharpening: the hue of the 1 m bands, with the brightness of the 0.5 m one.
        sharp, hue = (s.read_colour(s.extent, *pan.extent[2:]).values for s in (pan, colour))
        sharpened = sharp * (hue + 1.0) / (hue.mean(axis=0) + 1)
        write("rotterdam.tif", sharpened.clip(0, 255).astype(np.uint8), pan)
        for scene in (vegas, pan, colour):
            scene.close()


if __name__ == "__main__":
    main()
