import geopandas
import shapely
from PySide6.QtCore import QPoint

from driver import CTRL, press, type_in
from skytally import Project
from skytally.project.drafts import list_drafts
from synthetic import UTM, paint, save


def test_every_action_has_a_key_of_its_own(app):
    actions = app.window.menus.actions.values()
    keys = [key.toString() for action in actions for key in action.shortcuts()]
    assert all(action.shortcuts() for action in actions)
    assert "" not in keys
    assert len(set(keys)) == len(keys)


def test_the_table_sorts_filters_and_keeps_in_step(app, harbour):
    table = app.open(harbour).work.table
    header = table.view.horizontalHeader()
    app.click(app.in_window(header, QPoint(header.sectionViewportPosition(2) + 30, 8)))
    app.settle()
    assert table.model.ids.tolist() == [5, 4, 3, 2, 1]
    for row in (0, 2):
        app.click(
            app.in_window(
                table.view.viewport(), table.view.visualRect(table.model.index(row, 1)).center()
            ),
            CTRL,
        )
    assert app.selection == [3, 5]
    app.keys("X")
    assert app.selection == [2]
    app.settle()
    app.click((330, 200))
    assert [index.data() for index in table.view.selectionModel().selectedRows()] == ["4"]
    app.ask("N", type_in("Rusty hull"))
    table.search.setText("rusty")
    app.settle()
    assert table.model.ids.tolist() == [4]
    table.search.clear()
    table.status_box.setCurrentText("rejected")
    app.settle()
    assert table.model.ids.tolist() == [5, 3]


def test_enter_selects_what_was_typed_before_the_table_has_caught_up(app, harbour):
    search = app.open(harbour).work.table.search
    search.setText("4")
    search.returnPressed.emit()
    assert app.selection == [4]


def test_the_gallery_goes_doubtful_first_with_one_key_each(app, harbour):
    app.open(harbour).ask("G")
    visited = []
    for key in "XAAAA":
        visited += app.selection
        app.keys(key)
    assert visited == [5, 4, 3, 2, 1]
    assert app.project.objects().status.tolist() == ["accepted"] * 4
    assert app.work.gallery.progress.text() == "Nothing left to review"


def test_a_chip_lies_along_its_box(harbour):
    from skytally.raster.chips import cut_chip

    with Project.open(harbour) as project, project.survey.open_scene() as scene:
        pixels, (length, width) = cut_chip(
            scene, scene.stretch, project.columns.rows["corners"][1], 100
        )
    bright = pixels[..., 0] > 135
    assert abs(bright[50].sum() - length) < 2
    assert abs(bright[35:65, 50].sum() - width) < 2


def test_the_sweep_is_saved(app, harbour):
    app.open(harbour).keys("C C C . C Shift+C")
    assert app.work.sweep.progress.text() == "3 of 4 cells checked (75%)"
    assert Project.open(harbour).checked_cells == {0, 1, 2}


def test_hiding_a_class_changes_the_map_and_not_the_count(app, harbour):
    shown = app.open(harbour).map_pixels()
    row = app.work.classes.rows["ship"]
    app.click(app.in_window(row.visible_box, QPoint(8, row.visible_box.height() // 2)))
    assert (app.map_pixels() != shown).any()
    assert row.count.text() == "5"


def test_unnamed_work_is_offered_again_and_then_saved(new_window, tmp_path):
    app = new_window().open(save(tmp_path / "quay.tif", paint(600, 400)))
    app.keys("D")
    app.drag((100, 100), (160, 100))
    app.ask("Return", type_in("barge"))
    app.quit()

    app = new_window()
    assert app.window.draft_bar.choice.currentText().startswith("quay")
    app.click(app.window.draft_bar.resume_button)
    app.settle()
    assert app.project.counts() == {"barge": 1}
    app.ask("Ctrl+S", type_in(tmp_path / "named"))
    app.click((130, 100))
    app.keys("Ctrl+D")
    app.quit()
    assert Project.open(tmp_path / "named.skytally").counts() == {"barge": 2}
    assert list_drafts() == []


def test_a_scene_that_was_only_looked_at_leaves_nothing(app, tmp_path):
    app.open(save(tmp_path / "quay.tif", paint(60, 40))).keys("Ctrl+W")
    assert (app.work, list_drafts()) == (None, [])


def test_a_second_window_is_refused(new_window, harbour):
    new_window().open(harbour)
    assert "another window" in new_window().open(harbour).complaint()


def test_a_moved_scene_is_asked_for_and_a_changed_one_noticed(app, harbour, tmp_path):
    moved = (tmp_path / "harbour.tif").rename(tmp_path / "moved.tif")
    app.will_answer(press("Find it…"), type_in(moved))
    assert app.open(harbour).project.scene.path == str(moved)
    app.window.close_project()
    save(moved, paint(600, 400))
    before = harbour.read_bytes()
    app.will_answer(press("Cancel"))
    assert app.open(harbour).work is None
    assert harbour.read_bytes() == before
    app.will_answer(press("Use it anyway"))
    assert app.open(harbour).project.counts()["ship"] == 5


def test_import_asks_which_field_is_the_class(app, harbour, tmp_path):
    shapes = [shapely.box(500010, 3999950, 500030, 3999955)]
    geopandas.GeoDataFrame(
        {"kind": ["ferry"], "owner": ["port"]}, geometry=shapes, crs=UTM
    ).to_file(tmp_path / "a.gpkg")
    app.open(harbour).ask("Ctrl+I", type_in(tmp_path / "a.gpkg"), press("OK"))
    assert app.project.counts()["ferry"] == 1
    app.ask("Shift+I", type_in(tmp_path / "a.gpkg"))
    assert round(app.survey.area.area) == 400
