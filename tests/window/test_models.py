"""A second model over the first, and teaching one."""

import shutil
import threading

import pytest
from msgspec.structs import replace

import synthetic
from driver import BOATS, PATIENCE_S, press, type_in
from skytally import Project
from skytally.analysis.disagreement import disagree
from skytally.catalog.card import CARD, write_card
from skytally.catalog.models import list_models
from skytally.gui.dialogs.improve import STEPS
from skytally.training.labels import read_labels
from synthetic import paint, record, save
from tiny_set import pond_project


def install_other(home):
    shutil.copytree(home / "models" / "bright", home / "models" / "other")
    write_card(replace(synthetic.CARD, id="other"), home / "models" / "other" / CARD)


@pytest.fixture
def lay_over(app, bright, home, tmp_path):
    """Lays a model that finds all five boats over a project of the given boxes."""

    def lay(boxes, **more):
        install_other(home)
        scene = save(tmp_path / "a.tif", paint(600, 400, BOATS))
        with Project.create(scene, tmp_path / "a.skytally") as project:
            record(project, boxes, **more)
        panel = app.open(project.path).work.second_opinion
        app.keys("Ctrl+9")
        panel.model_box.setCurrentText("other")
        app.ask("Shift+R")
        return panel

    return lay


def test_a_second_opinion_shows_and_settles_the_differences(app, lay_over):
    # It missed the last boat, took the first for a plane, and saw one in empty water.
    panel = lay_over([*BOATS[:4], (100, 100, 40, 14, 0)], classes=[0, 1, 1, 1, 1])
    assert panel.found.totals == [3, 1, 1, 1]
    assert not app.project.has_edits
    assert (app.map_pixels() == (0xFF, 0x6E, 0x3A)).all(axis=2).any()

    for key in "AXA":
        app.ask(key)
    assert panel.found.totals == [5, 0, 0, 0]
    assert app.project.counts() == {"plane": 0, "ship": 5}
    app.work.session.select([3])
    app.ask("X")
    assert app.project.objects(rejected=True).query("status == 'rejected'").id.tolist() == [3, 5]
    assert panel.found.totals == [4, 0, 0, 0]
    app.ask("Shift+R")
    assert (panel.found, panel.button.text()) == (None, "Lay over")


def test_keys_that_outrun_the_comparison_take_a_box_once(app, lay_over, monkeypatch):
    panel, pressed = lay_over(BOATS[:4]), threading.Event()

    def slowly(*projects):
        pressed.wait(PATIENCE_S)
        return disagree(*projects)

    monkeypatch.setattr("skytally.gui.panels.second_opinion.disagree", slowly)
    app.keys("A A")
    pressed.set()
    app.settle()
    assert (app.project.counts()["ship"], panel.found.totals) == (5, [5, 0, 0, 0])


def test_work_that_an_edit_overtook_neither_shows_nor_complains(app, harbour):
    session, heard = app.open(harbour).work.session, []
    session.failed.connect(heard.append)
    for work in (lambda: "outdated", lambda: 1 / 0):
        session.compute(session.new_worker(), work, heard.append)
    session.edit(lambda project: project.reject(1))
    app.settle()
    assert heard == []


def test_the_queue_offers_a_model_that_came_later(app, bright, home):
    app.keys("Ctrl+Shift+F")
    queue = app.window.queue
    queue.model_box.setCurrentText(bright)
    queue.close()
    install_other(home)
    app.activate()
    app.keys("Ctrl+Shift+F")
    assert (queue.model_box.currentText(), queue.model_box.findText("other") > 0) == (bright, True)
    queue.close()


def test_no_description_of_a_model_is_cut_off(app, harbour):
    panel = app.open(harbour).work.models
    for row in reversed(range(panel.model_box.count())):
        panel.model_box.setCurrentIndex(row)
        app.settle()
        for label in (panel.summary, panel.facts):
            assert label.height() >= label.heightForWidth(label.width())


def test_thorough_is_one_key(app, bright, harbour):
    app.open(harbour).ask("T Ctrl+R")
    assert app.project.runs[-1].thorough


@pytest.fixture
def improver(app, tmp_path):
    app.open(pond_project(tmp_path)).keys("Ctrl+T")
    return app.window.improver


def test_teaching_shows_its_result_and_offers_the_model(app, improver):
    improver.minutes.value = lambda: 0.01
    press("Start")(improver)
    app.until(lambda: not improver.running)
    row = improver.results.topLevelItem(0)
    assert [row.text(column) for column in (0, 2, 4)] == ["pond", "–", "Taught"]
    assert improver.progress.value() == STEPS
    assert app.work.models.model.card.id == "general-improved"


def test_cancelled_teaching_saves_nothing(app, improver):
    before = len(list_models()[0])
    press("Start")(improver)
    app.until(lambda: improver.progress.value() > 0)
    press("Cancel")(improver)
    app.until(lambda: not improver.running)
    assert improver.outcome.text().startswith("Cancelled")
    assert len(list_models()[0]) == before


def test_chips_are_exported_from_the_window(app, tmp_path):
    app.open(pond_project(tmp_path)).ask("Ctrl+Shift+T", type_in(tmp_path / "chips"))
    assert len(read_labels(tmp_path / "chips")) == 9


def test_a_second_project_does_not_widen_the_window(app, harbour, tmp_path):
    width = app.open(harbour).window.width()
    assert app.open(pond_project(tmp_path)).window.width() == width < 1366


def test_the_dark_theme_comes_and_goes(app):
    def lightness():
        return app.window.palette().window().color().lightness()

    usual = lightness()
    app.ask("Ctrl+Shift+D")
    assert lightness() < 80
    app.ask("Ctrl+Shift+D")
    assert lightness() == usual
