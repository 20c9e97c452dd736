import numpy as np
import pytest
from msgspec.structs import replace
from rasterio.transform import from_origin

import skytally
from skytally import SkytallyError
from skytally._util.folders import SAMPLE
from skytally.catalog.card import ClassCard
from skytally.catalog.models import Model, find_model
from skytally.detection.scale import choose_scale
from skytally.raster.scene import Scene
from synthetic import CARD, MODEL, corners_of, iou, paint, save, search

SHIP = ClassCard("ship", length_m=(2, 480), coarsest_gsd=5.1)
ANY_SCALE = replace(CARD, coarse_pass=True, max_enlargement=2.4, classes=[CARD.classes[0], SHIP])


def at(gsd, path, pixels, east=5e5, north=4e6, **options):
    return save(path, pixels, transform=from_origin(east, north, gsd, gsd), **options)


@pytest.mark.parametrize("gsd", [0.02, 0.1, 0.3, 0.6, 1, 1.2, 2, 3, 5])
def test_no_scene_is_enlarged_too_far_and_the_longest_ship_fits(tmp_path, gsd):
    card = find_model("general").card
    with Scene(at(gsd, tmp_path / "a.tif", paint(64, 64))) as scene:
        scale = choose_scale(scene, card)
    assert card.resolution <= scale.resolution <= max(card.resolution, gsd / 2.2)
    assert gsd / scale.resolution < 2.5
    assert 480 / (scale.resolution * scale.coarse_factor) <= 480


def test_a_scene_too_coarse_for_every_class_is_refused(tmp_path):
    with pytest.raises(SkytallyError, match=r"needs 5\.1 m or finer"):
        skytally.detect(at(10, tmp_path / "a.tif", paint(64, 64)))


@pytest.mark.parametrize("gsd", [0.6, 1.1, 2, 3])
def test_ships_of_every_length_are_found_once(tmp_path, gsd):
    lengths = [length / gsd for length in (30, 60, 90, 130, 180, 260, 400)]
    ships = [(400, 60 + 110 * i, length, max(4, length / 8), 5) for i, length in enumerate(lengths)]
    path = at(gsd, tmp_path / "a.tif", paint(801, 803, ships), east=500_013.3)
    found, _ = search(path, model=Model(ANY_SCALE, MODEL.graph))
    assert len(found) == len(ships)
    assert all(max(iou(corners_of(ship), box) for box in found.corners) > 0.7 for ship in ships)


@pytest.mark.parametrize(("length", "odds"), [(40, 1), (24, 1), (12, 2), (8, 2**1.5)])
def test_objects_of_few_pixels_have_their_odds_raised(tmp_path, length, odds):
    ship = replace(SHIP, logit_per_octave=np.log(2))
    model = Model(replace(ANY_SCALE, classes=[CARD.classes[0], ship]), MODEL.graph)
    path = at(0.5, tmp_path / "a.tif", paint(99, 99, [(50, 50, length, 6, 0)], [0.5]))
    assert search(path, model=model)[0].scores == pytest.approx([odds / (1 + odds)], abs=0.01)


@pytest.mark.parametrize("gsd", [0.22, 0.25, 0.3])
def test_a_tile_gives_the_same_objects_alone_and_beside_nodata(tmp_path, gsd):
    with Scene(SAMPLE) as scene:
        # Its edge passes through a row of cars.
        tile = scene.read_colour((300, 400, 801, 790), 501, 390).values.clip(1)
    mosaic = np.pad(tile, [(0, 0), (205, 40), (101, 77)])
    corner = 5e5 - 101 * gsd, 4e6 + 205 * gsd
    alone, amid = (
        skytally.detect(path, threshold=0.05, crs="EPSG:32633")
        for path in (
            at(gsd, tmp_path / "tile.tif", tile),
            at(gsd, tmp_path / "mosaic.tif", mosaic, *corner, nodata=0),
        )
    )
    for first, second in ((alone, amid), (amid, alone)):
        sure = first[first.score > 0.3]
        assert len(sure) >= 5
        for box, score in zip(sure.geometry, sure.score, strict=True):
            apart = second.centroid.distance(box.centroid)
            assert apart.min() < 0.3
            assert second.score[apart.idxmin()] == pytest.approx(score, abs=0.1)
