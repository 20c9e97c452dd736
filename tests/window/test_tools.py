import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from driver import CTRL, SHIFT, type_in
from skytally import Project
from skytally.gui.tools.handles import TURN_ARM


@pytest.fixture(params=[0.9, 2.0, 4.5], ids="zoom {}".format)
def app(request, app, harbour):
    app.open(harbour).canvas.look_at(np.array([300.0, 200]), request.param)
    app.near = lambda *wanted: pytest.approx(wanted, abs=1.6 / request.param)
    return app


def test_click_shift_click_and_escape(app):
    app.click((270, 205))
    assert app.selection == [2]
    assert app.work.inspector.text().splitlines() == [
        "ship  #2",
        "score 0.90, detected",
        "20.0 × 7.0 m, axis 0°",
    ]
    app.click((330, 200), SHIFT)
    assert app.selection == [2, 4]
    app.click((270, 200), SHIFT)
    assert app.selection == [4]
    app.keys("Esc")
    assert app.selection == []


def test_the_lasso(app):
    app.keys("L")
    app.drag((255, 170), (315, 170), (315, 230), (255, 230))
    assert app.selection == [2, 3]
    app.keys("V")
    app.drag((345, 170), (380, 170), (380, 230), (345, 230), modifiers=SHIFT)
    assert app.selection == [2, 3, 5]


def test_dragging_moves_the_whole_selection_in_one_step(app):
    app.click((240, 200))
    app.click((300, 200), SHIFT)
    app.drag((300, 200), (310, 220))
    assert (*app.box(1)[:2], *app.box(3)[:2]) == app.near(250, 220, 310, 220)
    app.keys("Ctrl+Z")
    assert app.project.objects().status.tolist() == ["detected"] * 5
    app.keys("Ctrl+Shift+Z")
    assert app.box(3)[:2] == app.near(310, 220)


def test_dragging_an_unselected_box_pans_and_escape_drops_a_drag(app):
    app.drag((300, 200), (320, 200))
    app.click((300, 200))
    app.drag((300, 200), (320, 210), release=False)
    app.keys("Esc")
    QTest.mouseRelease(app.window.windowHandle(), Qt.MouseButton.LeftButton)
    assert not app.project.history.steps


def test_handles_resize_and_turn(app):
    app.click((300, 200))
    app.drag((300, 180), (300, 170))
    assert app.box(3)[:4] == app.near(300, 195, 50, 14)
    app.drag((307, 195), (315, 195))
    assert app.box(3)[:4] == app.near(304, 195, 50, 22)
    x, y, length, *_ = app.box(3)
    arm = length / 2 + TURN_ARM / app.canvas.view.zoom
    app.drag((x, y + arm), (x + 30, y + 30))
    assert app.box(3)[4] == pytest.approx(45, abs=3)


def test_drawing_along_the_axis_and_then_the_width(app):
    app.keys("D")
    app.drag((260, 160), (308, 146))
    app.click((284 + 2.24, 153 + 7.68))
    assert app.selection == [6]
    assert app.box(6)[:3] == app.near(284, 153, 50)
    assert app.box(6)[3] == pytest.approx(16, abs=3 / app.canvas.view.zoom)
    assert app.box(6)[4] == pytest.approx(163.7, abs=2)
    assert Project.open(app.project.path).objects().iloc[-1][["class", "status"]].tolist() == [
        "ship",
        "added",
    ]


def test_keys_move_turn_and_resize(app):
    app.click((300, 200))
    app.keys("Right Right Up E E Q Shift+Right Shift+Down")
    step = 2 / app.canvas.view.zoom
    assert app.box(3) == pytest.approx([300 + 2 * step, 200 - step, 42, 14 / 1.05, 93])


def test_an_area_is_drawn_with_a_hole(app):
    app.keys("I")
    app.drag((230, 160), (370, 240))
    app.click((280, 180), CTRL)
    app.click((320, 180))
    app.click((300, 220))
    app.keys("Return")
    assert app.survey.area.area == pytest.approx(140 * 80 - 800, rel=0.03)
    assert len(app.survey.area.interiors) == 1


def test_verdicts_classes_notes_and_copies_apply_to_many(app):
    app.click((240, 200))
    app.click((270, 200), SHIFT)
    app.keys("A")
    app.ask("N", type_in("<i>moored</i>"))
    app.ask("K", type_in("tug"))
    app.keys("Ctrl+D")
    assert app.selection == [6, 7]
    app.keys("1")
    assert app.project.counts() == {"plane": 2, "ship": 3, "tug": 2}
    assert app.project.objects().note.tolist()[:2] == ["<i>moored</i>"] * 2
    app.keys("Ctrl+A X")
    assert (app.selection, sum(app.project.counts().values())) == ([], 0)
    app.keys("Shift+X")
    app.click((360, 200))
    app.keys("U")
    assert app.project.objects().id.tolist() == [5]


def test_holding_a_key_hides_the_boxes(app):
    app.settle()  # or sharper imagery arrives between the pictures
    shown = app.map_pixels()
    QTest.keyPress(app.window.windowHandle(), Qt.Key.Key_H)
    assert (app.map_pixels() != shown).any()
    QTest.keyRelease(app.window.windowHandle(), Qt.Key.Key_H)
    assert (app.map_pixels() == shown).all()
