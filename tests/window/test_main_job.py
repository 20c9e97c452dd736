import time

import geopandas
import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from rasterio.transform import from_origin

import onnx_graphs
import skytally
from driver import BOATS, LEFT, PATIENCE_S, press, type_in
from skytally._util.folders import SAMPLE
from skytally.detection.pipeline import Pipeline
from skytally.gui.canvas.decorations import north_angle, scale_bar
from synthetic import GRID, UTM, paint, save


def run(app, model):
    app.work.models.model_box.setCurrentText(model)
    app.click(app.work.models.run_button)
    app.settle()


def test_from_open_to_export_with_the_bundled_model(app, tmp_path):
    folder = tmp_path / "港口 é [1]"
    folder.mkdir()
    (folder / "scene.tif").write_bytes(SAMPLE.read_bytes())
    app.ask("Ctrl+O", type_in(folder / "scene.tif"))
    bare = app.map_pixels()
    assert bare.std() > 20
    run(app, "general")
    assert (app.map_pixels() != bare).any()
    assert app.work.readouts.device.text() == "CPU"

    row = app.work.classes.rows["small-vehicle"]
    at_default = int(row.count.text())
    knob, target = (
        app.in_window(row.slider, QPoint(round(row.slider.x_of(v)), 8))
        for v in (row.slider.value() / 100, 0.2)
    )
    app.drag(knob, target)
    assert int(row.count.text()) > at_default > 10
    assert (app.project.thresholds["small-vehicle"], len(app.project.runs)) == (0.2, 1)

    expected = skytally.detect(SAMPLE, threshold={"small-vehicle": 0.2}).sort_values(
        ["score", "length_m"]
    )
    for name in ("cars.geojson", "cars.shp"):
        app.ask("Ctrl+E", type_in(folder / name))
        exported = geopandas.read_file(folder / name).sort_values(["score", "length_m"])
        assert (exported["class"] == "small-vehicle").sum() == int(row.count.text())
        assert exported.bounds.to_numpy() == pytest.approx(expected.bounds.to_numpy(), abs=1e-8)


def test_a_second_scene_exports_to_its_own_place(app, bright, tmp_path):
    for crs in ("EPSG:32646", "EPSG:32610"):
        run(app.open(save(tmp_path / f"{crs[5:]}.tif", paint(600, 400, BOATS), crs)), bright)
    app.ask("Ctrl+E", type_in(tmp_path / "a.geojson"))
    assert geopandas.read_file(tmp_path / "a.geojson").bounds.minx.tolist() == pytest.approx(
        [-123] * 5, abs=0.01
    )


def test_an_existing_export_is_replaced_only_after_asking(app, harbour, tmp_path):
    (tmp_path / "a.csv").write_text("old")
    app.open(harbour).ask("Ctrl+E", type_in(tmp_path / "a.csv"), press("Cancel"), press("Cancel"))
    assert (tmp_path / "a.csv").read_text() == "old"
    app.ask("Ctrl+E", type_in(tmp_path / "a.csv"), press("Replace"))
    assert len(geopandas.read_file(tmp_path / "a.csv")) == 5
    app.ask("Ctrl+Shift+E", type_in(tmp_path / "view"))
    assert (tmp_path / "view.png").read_bytes().startswith(b"\x89PNG")


def test_a_large_export_is_written_by_another_process(app, harbour, tmp_path, monkeypatch):
    monkeypatch.setattr("skytally.gui.exports.OWN_PROCESS_FROM", 1)
    app.open(harbour).ask("Ctrl+E", type_in(tmp_path / "a.geojson"))
    assert len(geopandas.read_file(tmp_path / "a.geojson")) == 5


def test_a_cancelled_run_keeps_what_it_found_and_shows_the_rest(app, bright, tmp_path, monkeypatch):
    boats = [(x, y, 40, 10, 0) for x in range(300, 6000, 960) for y in range(300, 6000, 960)]
    quick, deadline = Pipeline.__iter__, time.monotonic() + 2 * PATIENCE_S

    def held_until_cancelled(pipeline):
        for result in quick(pipeline):
            yield result
            while len(result.detections) and not pipeline.stopped and time.monotonic() < deadline:
                time.sleep(0.01)

    monkeypatch.setattr(Pipeline, "__iter__", held_until_cancelled)
    app.open(save(tmp_path / "a.tif", paint(6000, 6000, boats), tiled=True, compress="deflate"))
    app.work.models.model_box.setCurrentText(bright)
    app.keys("Ctrl+R")
    app.until(lambda: app.project.counts().get("ship"))
    assert "left" in app.work.readouts.progress.format()
    app.click(app.work.models.cancel_button)
    app.settle()
    assert 0 < app.project.counts()["ship"] < len(boats)
    missed = app.project.coverage.unsurveyed()
    assert missed.contains(missed.envelope.centroid) is False  # the middle of the view came first
    assert "stopped after" in app.work.models.notice.text()
    x, y = app.canvas.view.to_screen(np.array([100, 100])).astype(int)
    assert app.map_pixels()[y : y + 10, x : x + 10].std() > 10  # hatched

    assert app.work.models.run_button.text() == "Resume"
    monkeypatch.setattr(Pipeline, "__iter__", quick)
    run(app, bright)
    assert (app.project.counts()["ship"], len(app.project.runs)) == (len(boats), 1)
    assert app.work.models.notice.isHidden()


def test_run_on_view_searches_only_the_view(app, bright, tmp_path):
    app.open(
        save(tmp_path / "a.tif", paint(2000, 400, [(100, 200, 40, 10, 0), (1900, 200, 40, 10, 0)]))
    )
    app.wheel((100, 200), 5)
    app.work.models.model_box.setCurrentText(bright)
    app.ask("Ctrl+Shift+R")
    assert app.project.counts()["ship"] == 1


def test_the_wheel_zooms_at_the_cursor_and_both_ways_of_panning_work(app, harbour):
    spot, zoom = app.open(harbour).on_map(250, 150), app.canvas.view.zoom
    app.wheel((250, 150), 3)
    assert app.canvas.view.zoom > 2 * zoom
    assert (app.on_map(250, 150) - spot).manhattanLength() <= 2
    app.drag(spot, spot + QPoint(40, 20), button=Qt.MouseButton.MiddleButton)
    app.keys("D")
    QTest.keyPress(app.window.windowHandle(), Qt.Key.Key_Space)
    app.drag(spot, spot + QPoint(10, 0))
    QTest.keyRelease(app.window.windowHandle(), Qt.Key.Key_Space)
    assert (app.on_map(250, 150) - spot - QPoint(50, 20)).manhattanLength() <= 2
    assert "36.14" in app.work.readouts.position.text()


@pytest.mark.parametrize(
    "grid",
    [GRID, from_origin(5e5, 4e6, 0.5, -0.5), from_origin(5e5, 4e6, 0.3, 0.6)],
    ids=["plain", "south-up", "oblong"],
)
def test_the_picture_lies_under_the_boxes_with_north_up(app, tmp_path, grid):
    app.open(save(tmp_path / "a.tif", paint(4000, 3000, [(3000, 700, 30, 30, 0)]), UTM, grid))
    app.canvas.look_at(np.array([3010.0, 690]), 3)
    app.settle()
    rows, columns = np.nonzero(app.map_pixels()[80:-60, 80:-80, 0] > 135)
    view, georeference = app.canvas.view, app.survey.georeference
    assert view.to_scene(np.array([columns.mean(), rows.mean()]) + 80.5) == pytest.approx(
        [3000, 700], abs=0.3
    )
    assert north_angle(view, georeference) == pytest.approx(0, abs=0.1)
    length, label = scale_bar(view, georeference)
    assert length / 3 * grid.a == pytest.approx(float(label.removesuffix(" m")), rel=0.01)


def test_a_drop_opens_and_the_recent_list_remembers(new_window, harbour):
    app = new_window()
    app.drop(harbour)
    app.quit()
    app = new_window()
    app.click(app.in_window(app.window.welcome.recent_list, QPoint(30, 10)))
    app.settle()
    assert app.project.counts()["ship"] == 5


def test_a_bad_file_gets_a_dialog_and_the_open_work_stays(app, harbour, tmp_path):
    (tmp_path / "<b>.tif").write_text("no raster")
    app.open(harbour).open(tmp_path / "<b>.tif")
    assert "<b>.tif is not a raster" in app.complaint()
    assert app.project.path == harbour


def test_a_picture_without_a_crs_asks_for_its_pixel_size(app, bright, tmp_path):
    app.open(save(tmp_path / "a.png", paint(600, 400, BOATS), None, None, driver="PNG"))
    app.work.models.model_box.setCurrentText(bright)
    app.ask("Ctrl+R", type_in("0.5"))
    assert app.project.objects().length_m.tolist() == pytest.approx([20] * 5, rel=0.02)


def test_a_coarse_scene_says_so_in_place_of_a_zero(app, tmp_path):
    app.open(save(tmp_path / "a.tif", paint(200, 200), UTM, from_origin(5e5, 4e6, 2, 2)))
    assert "too coarse to count: small-vehicle" in app.work.models.notice.text()
    run(app, "general")
    assert app.work.classes.rows["small-vehicle"].count.text() == "too coarse"


def test_display_controls_never_change_results(app, bright, tmp_path):
    app.open(save(tmp_path / "a.tif", paint(600, 400, BOATS)))
    before = app.map_pixels()
    app.ask("Ctrl+4")
    app.work.display.bands.boxes[0].setValue(2)
    app.work.display.levels.setRegion((0.95, 1.3))
    app.settle()
    assert app.map_pixels().mean() < before.mean() - 5
    app.ask("Ctrl+1")
    run(app, bright)
    assert app.project.objects().score.tolist() == [0.9] * 5


def test_add_model_asks_for_the_resolution_and_selects_it(app, harbour, tmp_path):
    path = onnx_graphs.write(tmp_path / "theirs.onnx", onnx_graphs.output("obb"))
    app.open(harbour).ask("Ctrl+Shift+M", type_in(path), type_in("0,4"))
    assert (app.work.models.model.card.id, app.work.models.model.card.resolution) == ("theirs", 0.4)


def test_the_queue_reports_a_bad_scene_and_goes_on(app, bright, tmp_path):
    (tmp_path / "a.tif").write_text("no raster")
    save(tmp_path / "b.tif", paint(600, 400, BOATS))
    app.keys("Ctrl+Shift+F")
    queue = app.window.queue
    queue.scenes_edit.setText(str(tmp_path))
    queue.model_box.setCurrentText(bright)
    for second in ("5 objects (5 ship).", "Already done."):
        QTest.mouseClick(queue.start_button, LEFT)
        app.until(lambda: not queue.worker.busy)
        results = [queue.list.topLevelItem(row).text(1) for row in range(2)]
        assert results == ["Failed. It is not a raster in a supported format.", second]
    queue.list.itemDoubleClicked.emit(queue.list.topLevelItem(1), 0)
    app.settle()
    assert app.project.counts()["ship"] == 5
    queue.close()
