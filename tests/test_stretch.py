import cv2
import numpy as np
import pytest

from skytally._util.folders import SAMPLE
from skytally.raster.scene import Scene
from synthetic import save


def seen(tmp_path, pixels, dtype="uint8"):
    values = pixels.round() if "int" in dtype else pixels
    with Scene(save(tmp_path / "a.tif", values.astype(dtype), tags="red green blue")) as scene:
        return scene.read_colour(scene.extent, *scene.extent[2:]).values.astype(float)


@pytest.fixture(scope="module")
def town():
    with Scene(SAMPLE) as scene:
        return scene.read_colour((0, 0, 512, 512), 512, 512).values.astype(float)


def cloud(level, width, noise):
    rng = np.random.default_rng(0)
    billows = cv2.resize(rng.normal(level, level / 15, (6, 6)), (width, 512))
    return billows + rng.normal(0, noise, (3, 512, width))


def test_a_well_exposed_picture_is_left_as_it_is(tmp_path, town):
    assert np.array_equal(seen(tmp_path, town), town)


@pytest.mark.parametrize(("gain", "offset"), [(0.17, 0), (0.25, 150), (0.5, 90)])
def test_haze_and_dim_light_are_undone(tmp_path, town, gain, offset):
    restored = seen(tmp_path, town * gain + offset)
    assert restored.std() == pytest.approx(town.std(), rel=0.2)
    assert np.corrcoef(restored.ravel(), town.ravel())[0, 1] > 0.98


@pytest.mark.parametrize(
    ("gain", "offset", "dtype"),
    [(8, 10_000, "uint16"), (1e-4, -0.1, "float32"), (3, -900, "int16")],
)
def test_gain_and_offset_change_nothing(tmp_path, town, gain, offset, dtype):
    deep = 6 * town + np.random.default_rng(0).integers(6, size=town.shape) + 200
    other = seen(tmp_path, deep * gain + offset, dtype)
    assert np.abs(other - seen(tmp_path, deep, "uint16")).max() <= 1


@pytest.mark.parametrize("width", [60, 500, 2500])
def test_cloud_elsewhere_leaves_the_ground_its_contrast(tmp_path, town, width):
    ground = 2 * town + np.random.default_rng(0).integers(2, size=town.shape) + 150
    beside = seen(tmp_path, np.dstack([ground, cloud(3000, width, 5)]), "uint16")
    assert beside[..., :512].std() == pytest.approx(
        seen(tmp_path, ground, "uint16").std(), rel=0.25
    )


@pytest.mark.parametrize(
    ("level", "waves", "dtype"),
    [(40, 2, "uint8"), (300, 6, "uint16"), (20, 6, "int16"), (0.002, 0.001, "float32")],
)
def test_open_water_does_not_turn_into_noise(tmp_path, level, waves, dtype):
    water = seen(tmp_path, np.random.default_rng(0).normal(level, waves, (3, 300, 300)), dtype)
    assert water.std() < 5
    assert np.median(water) < 70
