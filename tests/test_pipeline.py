import numpy as np
import pytest
import shapely
from msgspec.structs import replace
from rasterio import Affine
from rasterio.transform import from_origin

from skytally import SkytallyError
from skytally.catalog.card import ClassCard
from skytally.catalog.models import Model
from skytally.detection.pipeline import Pipeline
from skytally.inference.detections import Detections
from skytally.raster.scene import Scene
from synthetic import CARD, MODEL, BrightRuntime, corners_of, iou, paint, save, search

SEAM = 192  # the core of a BrightRuntime tile


def model(**changes):
    return Model(replace(CARD, **changes), MODEL.graph)


@pytest.mark.parametrize("x", range(SEAM - 64, SEAM + 65, 16))
def test_a_plane_on_a_four_tile_corner_is_one_whole_box(tmp_path, x):
    for y in range(SEAM - 64, SEAM + 65, 16):
        box = (x, y, 110, 80, 25)
        found, _ = search(save(tmp_path / "a.tif", paint(400, 400, [box])))
        assert len(found) == 1
        assert iou(found.corners[0], corners_of(box)) > 0.95


@pytest.mark.parametrize("degrees", [0, 20, 45, 90, 140])
def test_a_ship_longer_than_a_tile_is_one_whole_box(tmp_path, degrees):
    box = (390, 370, 600, 50, degrees)
    found, _ = search(save(tmp_path / "a.tif", paint(800, 800, [box])))
    assert len(found) == 1
    assert iou(found.corners[0], corners_of(box)) > 0.95


def test_boats_side_by_side_over_a_seam_stay_apart(tmp_path):
    step = 18 / np.sqrt(2)  # 4.5 m
    boats = [(SEAM + step * (i - 5), SEAM - step * (i - 5), 80, 16, 45) for i in range(10)]
    path = save(
        tmp_path / "a.tif", paint(400, 400, boats), transform=from_origin(5e5, 4e6, 0.25, 0.25)
    )
    assert len(search(path, resolution=0.25)[0]) == 10


def test_a_models_cap_hides_nothing(tmp_path):
    cars = [(8 + 10 * i, 5 + 7 * j, 7, 3, 0) for i in range(18) for j in range(25)]
    assert (
        len(search(save(tmp_path / "a.tif", paint(190, 190, cars)), BrightRuntime(limit=300))[0])
        == 450
    )


@pytest.mark.parametrize("scale", [1, 0.34, 0.8, 1.7])
def test_boxes_are_not_shifted_at_any_scale_or_in_the_last_tile(tmp_path, scale):
    boxes = [(120, 210, 40, 20, 0), (3750, 1556, 40, 20, 0)]
    found, _ = search(save(tmp_path / "a.tif", paint(3775, 1571, boxes)), resolution=0.5 / scale)
    centres = found.centres[np.argsort(found.centres[:, 0])]
    assert centres == pytest.approx(np.array(boxes)[:, :2], abs=max(0.3, 0.4 / scale))


def test_the_model_sees_square_pixels(tmp_path):
    box = (200, 200, 120, 40, 30)
    pixels = paint(400, 400, [box]).reshape(3, 200, 2, 400).mean(axis=2).astype(np.uint8)
    found, _ = search(
        save(tmp_path / "a.tif", pixels, transform=from_origin(5e5, 4e6, 0.3, 0.6)), resolution=0.3
    )
    apart = np.linalg.norm(found.corners[0][:, None] - corners_of(box) / [1, 2], axis=2)
    assert apart.min(axis=1).max() < 1


@pytest.mark.parametrize(("turn", "gsd"), [(30, 0.5), (90, 0.5), (200, 0.15), (-70, 0.9)])
def test_a_turned_scene_is_searched_whole_with_boxes_in_place(tmp_path, turn, gsd):
    boats = [(x, y, 50, 20, 40) for x in range(40, 900, 117) for y in range(40, 500, 105)]
    grid = Affine.translation(5e5, 4e6) * Affine.rotation(turn) * Affine.scale(gsd, -gsd)
    found, tiles = search(save(tmp_path / "a.tif", paint(900, 500, boats), transform=grid))
    assert len(found) == len(boats)
    assert (
        np.linalg.norm(found.centres[:, None] - np.array(boats)[:, :2], axis=2).min(axis=0).max()
        < 0.3 / gsd
    )
    assert sum(tile.surveyed.area for tile in tiles) == pytest.approx(900 * 500, rel=0.06)


def test_transparent_tiles_are_not_run(tmp_path):
    side = 4 * SEAM
    pixels = np.random.default_rng(0).integers(0, 255, (4, side, side), np.uint8)
    pixels[3] = 0
    pixels[:3, :340, :340], pixels[3, :340, :340] = paint(340, 340, [(100, 100, 40, 10, 0)]), 255
    runtime = BrightRuntime()
    found, tiles = search(save(tmp_path / "a.tif", pixels, tags="red green blue alpha"), runtime)
    assert (len(runtime.windows), len(found)) == (4, 1)
    assert sum(tile.surveyed.area for tile in tiles) == pytest.approx(340**2, rel=0.03)


def test_tiles_come_nearest_first(tmp_path):
    path = save(tmp_path / "a.tif", paint(900, 900), tiled=True)
    distances = [
        tile.visited.distance(shapely.Point(700, 500))
        for tile in search(path, start_at=(700, 500))[1]
    ]
    assert distances == sorted(distances)
    assert len(distances) == 25


def test_an_area_with_a_hole(tmp_path):
    path = save(
        tmp_path / "a.tif", paint(900, 300, [(x, 100, 30, 10, 0) for x in (50, 150, 250, 800)])
    )
    area = shapely.box(0, 0, 300, 180) - shapely.box(120, 80, 180, 120)
    found, tiles = search(path, area=area)
    assert sorted(found.centres[:, 0].round()) == [50, 250]
    assert len(tiles) == 2
    assert sum(tile.surveyed.area for tile in tiles) == area.area


def test_a_box_of_impossible_size_is_dropped(tmp_path):
    path = save(tmp_path / "a.tif", paint(180, 180, [(50, 50, 10, 4, 0), (90, 120, 80, 10, 0)]))
    found, _ = search(
        path, model=model(classes=[ClassCard("plane"), ClassCard("ship", length_m=(2, 10))])
    )
    assert found.centres.round().tolist() == [[50, 50]]


class ShortSighted(BrightRuntime):
    """Like a real network, blind to anything much larger than it was trained on."""

    def detect(self, pixels, min_score):
        found = super().detect(pixels, min_score).detections
        whole = (found.corners > 1).all(axis=(1, 2)) & (
            found.corners < np.array(pixels.shape[:0:-1]) - 1
        ).all(axis=(1, 2))
        return found[whole & (np.ptp(found.corners, axis=1).max(axis=1) < 150)], False


def test_the_coarse_pass_finds_what_is_too_large_for_the_fine_one(tmp_path):
    ship, car = (400, 350, 500, 60, 10), (700, 700, 10, 4, 0)
    path = save(tmp_path / "a.tif", paint(901, 803, [ship, car]))
    assert len(search(path, ShortSighted())[0]) == 1
    found, _ = search(path, ShortSighted(), model(coarse_pass=True))
    assert len(found) == 2
    assert max(iou(corners, corners_of(ship)) for corners in found.corners) > 0.9


def test_a_stopped_run_still_finds_large_objects_on_the_ground_that_it_claims(tmp_path):
    with Scene(save(tmp_path / "a.tif", paint(3000, 3000, [(190, 90, 300, 40, 0)]))) as scene:
        pipeline, tiles = Pipeline(scene, model(coarse_pass=True), device=ShortSighted()), []
        for tile in pipeline:
            tiles.append(tile)
            if len(tiles) == 2:
                pipeline.stop()
    assert sum(tile.visited.area for tile in tiles) < 3000**2 / 10
    assert len(Detections.joined([tile.detections for tile in tiles])) == 1


def test_coarse_scenes_are_flagged_then_refused(tmp_path):
    classes = [ClassCard("plane", coarsest_gsd=3), ClassCard("ship", coarsest_gsd=0.7)]
    with Scene(
        save(tmp_path / "a.tif", paint(64, 64), transform=from_origin(5e5, 4e6, 1, 1))
    ) as scene:
        assert Pipeline(scene, model(classes=classes)).scale.too_coarse_for == ["ship"]
        assert len(Pipeline(scene, model(classes=classes), resolution=4).scale.too_coarse_for) == 2
    landsat = save(tmp_path / "b.tif", paint(64, 64), transform=from_origin(5e5, 4e6, 30, 30))
    with pytest.raises(SkytallyError, match="too coarse"):
        search(landsat, model=model(coarse_pass=True))
