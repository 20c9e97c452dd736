"""The questions that the window asks about files."""

import geopandas
import pytest
from PySide6.QtWidgets import QApplication
from rasterio.transform import from_origin

from driver import press, type_in
from skytally import Project
from skytally.geo.crs import allow_ballpark
from skytally.gui.dialogs.export import ExportDialog
from synthetic import corners_of, paint, record, save


@pytest.mark.parametrize(
    ("button", "ships", "planes"),
    [("Cancel", 18, 6), ("Keep them", 18, 6), ("Reject only 1", 17, 6), ("Reject all 7", 17, 0)],
)
def test_an_export_that_may_be_a_subset_is_asked_about(app, tmp_path, button, ships, planes):
    with Project.create(save(tmp_path / "a.tif", paint(400, 400)), tmp_path / "a.skytally") as job:
        boxes = [(40 + 60 * (i % 6), 40 + 50 * (i // 6), 30, 10, 0) for i in range(24)]
        record(job, boxes, classes=[1] * 18 + [0] * 6)
        job.export(tmp_path / "a.gpkg")
    frame = geopandas.read_file(tmp_path / "a.gpkg")
    frame[(frame["class"] == "ship") & (frame.id != 9)].to_file(tmp_path / "ships.gpkg")
    app.open(job.path).ask("Ctrl+I", type_in(tmp_path / "ships.gpkg"), press(button))
    assert app.project.counts() == {"plane": planes, "ship": ships}


def open_with_a_box(app, tmp_path, crs, x, y):
    scene = save(tmp_path / "a.tif", paint(100, 100), crs, from_origin(x, y, 0.5, 0.5))
    app.open(scene).project.add(corners_of((50, 50, 20, 10, 0)), "ship")


def test_a_ballpark_shift_is_asked_about(app, tmp_path, request):
    request.addfinalizer(lambda: allow_ballpark(False))
    open_with_a_box(app, tmp_path, "+proj=utm +zone=33 +ellps=intl", 5e5, 4e6)
    app.ask("Ctrl+E", type_in(tmp_path / "a.geojson"), press("Take them for the same"))
    assert len(geopandas.read_file(tmp_path / "a.geojson")) == 1


def test_a_missing_grid_is_offered_only_where_it_is_needed(app, tmp_path):
    open_with_a_box(app, tmp_path, "EPSG:27700", 150_000, 30_000)
    if not app.survey.georeference.missing_grids():
        pytest.skip("the grid for Great Britain is installed")
    shown = []

    def look(dialog: ExportDialog):
        for name in ("a.gpkg", "a.geojson"):
            dialog.path_edit.setText(name)
            shown.append((dialog.grids_box.isVisible(), dialog.grids_box.isChecked()))
        dialog.reject()

    app.ask("Ctrl+E", look)
    assert (shown, QApplication.activeModalWidget()) == ([(False, False), (True, False)], None)
