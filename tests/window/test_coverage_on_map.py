import numpy as np
import pytest
import shapely

from driver import BOATS, CTRL
from skytally import Audit, Project
from synthetic import model_of, record


def is_hatched(app, x, y):
    column, row = app.canvas.view.to_screen(np.array([x, y], float)).astype(int)
    return np.ptp(app.map_pixels()[row - 8 : row + 8, column - 8 : column + 8], (0, 1)).max() > 20


def test_obscured_ground_is_hatched_and_can_be_marked_and_unmarked(app, harbour):
    with Project.open(harbour) as project:
        cloud, gap = shapely.box(450, 0, 600, 400), shapely.box(0, 300, 100, 400)
        record(project, BOATS, obscured=cloud, nodata=gap)
    app.open(harbour).keys("B")
    places = (500, 100), (50, 350), (100, 80), (500, 300)
    assert [is_hatched(app, *place) for place in places] == [True, True, False, True]
    app.drag((50, 50), (150, 120))
    app.drag((440, 200), (590, 390), modifiers=CTRL)
    assert [is_hatched(app, *place) for place in places] == [True, True, True, False]
    app.keys("Ctrl+Z Ctrl+Z")
    assert Project.open(harbour).coverage.obscured.equals(cloud)


def test_the_hatching_is_that_of_the_classes_on_show(app, harbour):
    with Project.open(harbour) as project:
        record(project, [], model=model_of("car"), ground=shapely.box(0, 0, 200, 400))
        project.add_class("pool")
    rows = app.open(harbour).work.classes.rows
    assert (rows["car"].count.text(), rows["pool"].count.text()) == ("0", "not surveyed")
    assert not is_hatched(app, 500, 100)
    for name in ("plane", "ship"):
        rows[name].visible_box.click()
    assert (is_hatched(app, 100, 100), is_hatched(app, 500, 100)) == (False, True)


@pytest.mark.parametrize("large_step", [0, 1000])
def test_a_run_is_undone_with_one_key(bright, app, harbour, monkeypatch, large_step):
    monkeypatch.setattr("skytally.gui.edits.LARGE_STEP", large_step)
    app.open(harbour).work.models.reload(bright)
    before = app.project.objects().to_json()
    app.keys("Ctrl+R")
    app.settle()
    assert app.window.menus.actions["edit.undo"].text() == "Undo: Run bright"
    assert app.project.objects().to_json() != before
    app.keys("Ctrl+Z")
    assert (app.project.objects().to_json(), len(app.project.runs)) == (before, 1)


def test_an_audit_shows_only_the_audited_part_of_a_cell(app, harbour):
    area = shapely.box(230, 185, 265, 215)
    app.open(harbour).survey.set_area(area)
    app.keys("J")
    shown = app.canvas._cells[app.work.audit].boundingRect().getCoords()
    assert area.covers(shapely.box(*shown))
    assert shown == pytest.approx(Audit(app.project).next_outline.bounds)


def test_a_sweep_returns_to_cells_that_were_checked_before_a_class_came(app, harbour):
    with Project.open(harbour) as project:
        project.mark_checked([0, 1, 2])
        project.add_class("pool")
    app.open(harbour).keys("C")
    assert app.work.sweep.current == 3
    app.keys("C C C C")
    assert (app.work.sweep.current, app.project.surveyed("pool").area) == (None, 600 * 400)


def test_the_window_says_when_its_file_was_replaced_and_keeps_the_edit(app, harbour):
    app.open(harbour).click(BOATS[0][:2])
    (other := harbour.with_suffix(".part")).write_text("another version")
    other.replace(harbour)
    app.keys("X")
    assert "Your work is kept in" in app.complaint()
    assert app.window.windowTitle().startswith("harbour (conflicted copy).skytally")
    assert Project.open(app.project.path).counts()["ship"] == 4
