"""A job in the window: several sites and dates, from a drop to a trend."""

import threading

import geopandas
import numpy as np
import pytest
import shapely
from PySide6.QtCore import QPoint, QTimer
from rasterio.transform import from_origin

from driver import PATIENCE_S, press, type_in
from skytally import Project
from skytally.detection.pipeline import Pipeline
from skytally.gui.dialogs.waiting import wait_for
from skytally.gui.docks import PanelId
from skytally.project.drafts import list_drafts
from skytally.raster.base import Raster
from synthetic import UTM, paint, save

BOATS = {
    "east": {"2016": 1, "2018": 2, "2020": 3},
    "north": {"2016": 4, "2018": 4, "2020": 2},
    "west": {"2016": 3, "2018": 5, "2020": 5},
}
CORNERS = {"east": (520_000, 4e6), "north": (510_000, 4.01e6), "west": (500_000, 4e6)}


def row_of(count):
    return [(60 + 50 * place, 100, 40, 14, 90) for place in range(count)]


def tile(path, count, x=500_000, y=4e6, width=320, crs=UTM):
    return save(path, paint(width, 200, row_of(count)), crs, from_origin(x, y, 0.5, 0.5))


@pytest.fixture
def delivery(tmp_path):
    """Three harbours on three dates. In 2018, only two boats of the west one are in sight."""
    (folder := tmp_path / "harbours").mkdir()
    for site, counts in BOATS.items():
        for date, count in counts.items():
            width = 135 if (site, date) == ("west", "2018") else 320
            tile(folder / f"{site}_{date}.tif", count, *CORNERS[site], width)
    return folder


@pytest.fixture
def job(app, bright, delivery):
    app.window.settings.setValue("model", bright)
    app.open(delivery).ask("Ctrl+R")
    return app


def where(app):
    return app.work.session.site.name, app.work.session.survey.date


def click_row(app, site, scene=None):
    tree = app.work.scenes.tree
    row = tree.topLevelItem(site)
    spot = tree.visualItemRect(row if scene is None else row.child(scene)).center()
    app.click(app.in_window(tree.viewport(), spot))
    app.settle()


def click_date(app, date):
    slider = app.work.timeline.slider
    app.click(app.in_window(slider, QPoint(round(slider.x_of(slider.dates.index(date))), 10)))
    app.settle()


def test_from_a_dropped_folder_to_a_trend_of_three_zones_in_eight_actions(app, bright, delivery):
    app.window.settings.setValue("model", bright)

    def draw_a_zone_and_press_enter():
        app.will_answer(press("OK"))
        app.drag((20, 60), (300, 140))
        app.settle()
        app.activate()

    actions = [
        lambda: app.drop(delivery),
        lambda: app.click(app.work.models.run_button),
        lambda: app.keys("O"),
        draw_a_zone_and_press_enter,
        lambda: click_row(app, 1),
        draw_a_zone_and_press_enter,
        lambda: click_row(app, 2),
        draw_a_zone_and_press_enter,
    ]
    for action in actions:
        action()
        app.settle()

    trend = app.work.trend
    assert trend.chart.isVisible()
    assert trend.table.texts.headings == ["Zone", "Class", "2016", "2018", "2020"]
    assert trend.table.texts.rows[:3] == [
        ["east", "ship", "1", "2", "3"],
        ["north", "ship", "4", "4", "2"],
        ["west", "ship", "3", "≥ 2 (41% seen)", "5"],
    ]
    lines = {name: line.getData()[1].tolist() for name, line in trend.chart.lines.items()}
    assert lines == {"east": [1, 2, 3], "north": [4, 4, 2], "west": [3, 5]}
    assert trend.chart.lower_bounds["west"].getData()[1].tolist() == [2]
    assert "partly seen" in trend.note.text()


def test_counts_and_lists_hold_all_sites_of_one_date_and_the_export_all(job, tmp_path):
    work = job.work
    assert work.classes.total.text() == "2020: 10 objects at 3 sites"
    assert len(work.table.model.ids) == 10
    job.ask("[")
    assert (work.classes.rows["ship"].count.text(), len(work.table.model.ids)) == ("8", 8)

    job.ask("Ctrl+E", type_in(tmp_path / "all.gpkg"))
    dates = geopandas.read_file(tmp_path / "all.gpkg").date.value_counts().to_dict()
    assert dates == {"2016": 8, "2018": 8, "2020": 10}

    def only_2016(dialog):
        dialog.date_box.setCurrentText("2016")
        type_in(tmp_path / "one.gpkg")(dialog)

    job.ask("Ctrl+E", only_2016)
    assert len(geopandas.read_file(tmp_path / "one.gpkg")) == 8
    job.ask("Ctrl+Z")
    assert job.project.runs == []


def test_the_map_acts_on_its_own_site_and_the_table_leads_to_the_others(job):
    job.ask("Ctrl+A X")
    assert job.project.counts_by_date()["2020"]["ship"] == 7
    table = job.work.table
    last = table.model.index(len(table.model.ids) - 1, 1)
    table.view.setCurrentIndex(last)
    assert where(job) == (job.project.survey_of(job.selection[0]).name, "2020") != ("east", "2020")
    job.ask("[ Ctrl+Z")
    assert (where(job), len(job.selection)) == (("east", "2020"), 3)


def test_the_timeline_holds_the_view_still_over_other_grids(app, tmp_path):
    """The same boat, in another CRS, pixel size and extent."""
    first = tile(tmp_path / "a_2019.tif", 1)
    boat = geopandas.GeoSeries.from_xy([500_030], [4e6 - 50], crs=UTM).to_crs(3857)[0]
    grid = from_origin(boat.x - 300 * 0.3, boat.y + 200 * 0.3, 0.3, 0.3)
    second = save(tmp_path / "a_2021.tif", paint(900, 700, [(300, 200, 80, 28, 90)]), 3857, grid)
    app.drop(first, second)
    app.wheel((300, 200), 4)
    app.settle()

    def boat_on_screen():
        rows, columns = np.nonzero(app.map_pixels()[70:-50, :, 0] > 135)
        return columns.mean(), rows.mean(), np.ptp(rows)

    before = boat_on_screen()
    click_date(app, "2019")
    assert where(app) == ("a", "2019")
    assert boat_on_screen() == pytest.approx(before, abs=3, rel=0.04)
    app.ask("]")
    assert boat_on_screen() == pytest.approx(before, abs=0.5)


def test_added_scenes_alone_are_searched_and_removing_one_is_undone(job, tmp_path):
    assert job.work.models.run_button.text() == "Run again"
    runs = job.project.runs
    job.drop(
        tile(tmp_path / "south_2020.tif", 4, 510_000, 3.9e6), answers=[press("Add to this job")]
    )
    assert where(job) == ("south_2020", "2020")
    assert job.work.models.run_button.text() == "Run on the rest"
    job.ask("Ctrl+R")
    assert job.project.runs[:-1] == runs
    assert job.project.counts("2020")["ship"] == 14
    job.ask("Shift+Del", press("Remove"))
    assert (len(job.project.sites), job.work.classes.rows["ship"].count.text()) == (3, "10")
    job.ask("Ctrl+Z")
    assert job.work.classes.rows["ship"].count.text() == "14"


def test_one_scene_shows_nothing_of_a_job_until_it_becomes_one(app, harbour, tmp_path):
    def extras():
        docks = app.window.docks
        widgets = app.work.timeline, docks[PanelId.SCENES], docks[PanelId.TREND]
        return [not widget.isHidden() for widget in widgets]

    app.open(harbour)
    assert extras() == [False] * 3
    app.ask("Shift+T", type_in("2019-07"))
    assert app.work.readouts.scene.text().startswith("2019-07")
    app.ask("Shift+A", type_in(tile(tmp_path / "later_2021.tif", 2)))
    assert extras() == [True] * 3
    assert app.work.table.isVisible()
    app.ask("Ctrl+Z")
    assert (extras(), app.work.classes.total.text()) == ([False] * 3, "5 objects")


def test_a_scene_gets_another_date_with_its_objects(job):
    click_row(job, 1, 0)
    assert where(job) == ("north", "2016")
    job.ask("Shift+T", type_in("last May"))
    assert "is not a date" in job.complaint()
    job.ask("Shift+T", type_in("2020"))
    assert "north_2016.tif and north_2020.tif show the same ground" in job.complaint()
    job.ask("Shift+T", type_in("2017-05-01"))
    assert where(job) == ("north", "2017-05-01")
    assert job.work.classes.total.text() == "2017-05-01: 4 objects"
    click_date(job, "2016")
    assert where(job) == ("east", "2016")


def test_undated_pictures_of_the_same_ground_are_asked_about(app, tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (2, 3, 25, 40), np.uint8)
    paths = [
        save(tmp_path / name, pixels.repeat(8, 1).repeat(8, 2))
        for name, pixels in zip(("before.tif", "later.tif"), noise, strict=True)
    ]
    app.drop(*paths, answers=[press("Cancel")])
    assert app.work is None

    def date_both(dialog):
        for text in ("soon", "2021", "2022-03"):
            type_in(text)(dialog)

    app.activate()
    app.drop(*paths, answers=[date_both])
    dates = {scene.name: scene.date for scene in app.project.scenes.values()}
    assert dates == {"before.tif": "2021", "later.tif": "2022-03"}
    app.ask("Ctrl+W")
    assert len(list_drafts()) == 1  # the typed dates are work too


@pytest.mark.parametrize("gap", [0, 5000], ids=["in a mosaic", "alone"])
def test_a_missing_scene_is_named_and_hatched_and_stops_nothing(app, bright, tmp_path, gap):
    paths = [tile(tmp_path / "a.tif", 2), tile(tmp_path / "b.tif", 3, 500_160 + gap)]
    (tmp_path / "c.tif").write_text("no raster")
    Project.create(tmp_path, tmp_path / "job.skytally").close()
    (tmp_path / "elsewhere").mkdir()
    paths[0].rename(tmp_path / "elsewhere" / "a.tif")
    app.window.settings.setValue("model", bright)
    app.open(tmp_path / "job.skytally").ask("Ctrl+R")
    assert app.project.counts()["ship"] == 3
    assert app.work.scenes.notice.text() == "Cannot read a.tif."
    assert all(name in app.work.models.notice.text() for name in ("a.tif", "c.tif"))
    x, y = app.canvas.view.to_screen(np.array([100.0, 160])).astype(int)
    red, green, _ = app.map_pixels()[y - 8 : y + 8, x - 8 : x + 8].reshape(-1, 3).T
    assert (red > green + 60).any()

    app.ask("Shift+M", type_in(tmp_path / "elsewhere"))
    assert app.work.scenes.notice.isHidden()
    app.ask("Ctrl+R")
    assert app.project.counts()["ship"] == 5


def test_cancel_stops_the_whole_job_and_progress_covers_it(app, bright, delivery, monkeypatch):
    quick, searches, cancelled = Pipeline.__iter__, [], threading.Event()

    def third_waits(pipeline):
        searches.append(pipeline)
        if len(searches) == 3:
            cancelled.wait(PATIENCE_S)
        yield from quick(pipeline)

    monkeypatch.setattr(Pipeline, "__iter__", third_waits)
    app.window.settings.setValue("model", bright)
    app.open(delivery).keys("Ctrl+R")
    app.until(lambda: len(searches) == 3)
    progress = app.work.readouts.progress
    assert progress.value() / progress.maximum() == pytest.approx(2 / 8.4, abs=0.03)
    app.click(app.work.models.cancel_button)
    cancelled.set()
    app.settle()
    assert len(searches) == 3
    app.ask("Ctrl+R")
    assert (len(searches), len(app.project.objects())) == (10, 26)


def test_any_two_dates_are_compared_at_each_site(job, tmp_path):
    changes = job.work.changes
    job.click(job.work.timeline.compare_button)
    job.settle()
    assert [box.currentText() for box in changes.dates.boxes] == ["2018", "2020"]
    assert changes.summary.text().startswith("At this site: 2 unchanged, 1 appeared")
    changes.dates.boxes[0].setCurrentText("2016")
    changes.dates.boxes[0].activated.emit(0)
    job.ask("S")
    job.ask("Shift+S")
    assert changes.summary.text().startswith("At this site: 1 unchanged, 2 appeared")
    job.ask("S")
    assert changes.summary.text().startswith("At this site: 2 unchanged, 0 appeared, 2 gone")
    job.ask("Ctrl+Shift+B", type_in(tmp_path / "changes.gpkg"))
    found = geopandas.read_file(tmp_path / "changes.gpkg").change.value_counts().to_dict()
    assert found == {"unchanged": 6, "appeared": 4, "gone": 2}
    job.ask("Shift+B")
    assert changes.swipe is None


def test_the_audit_and_the_sweep_go_through_all_sites_of_the_date(job):
    sites = set()
    for _ in range(13):
        job.keys("J")
        sites.add(where(job))
    job.settle()
    assert job.work.audit.counts.texts.rows[0][:2] == ["ship", "10"]
    assert sites == {(name, "2020") for name in BOATS}
    job.ask("C " * 7)
    assert [len(s.checked_cells) for s in job.project.surveys] == [0] * 6 + [2] * 3


def test_the_gui_thread_reads_no_pixels(app, bright, delivery, monkeypatch):
    threads, read = set(), Raster.read
    monkeypatch.setattr(
        Raster, "read", lambda *given: threads.add(threading.current_thread()) or read(*given)
    )
    app.window.settings.setValue("model", bright)
    app.open(delivery)
    for keys in ("Ctrl+R", "G", "Ctrl+4", "[", "S", "Ctrl+B", "C"):
        app.ask(keys)
    assert threads
    assert threading.main_thread() not in threads


def test_zones_from_one_file_lie_on_two_continents_and_lead_there(app, bright, tmp_path):
    app.window.settings.setValue("model", bright)
    app.drop(tile(tmp_path / "a.tif", 2), tile(tmp_path / "b.tif", 3, crs="EPSG:32610"))
    lots = [
        geopandas.GeoSeries([shapely.box(500_000, 4e6 - 100, 500_150, 4e6)], crs=crs).to_crs(4326)[
            0
        ]
        for crs in (UTM, "EPSG:32610")
    ]
    frame = geopandas.GeoDataFrame({"name": ["Africa", "America"]}, geometry=lots, crs=4326)
    frame.to_file(tmp_path / "zones.geojson")
    app.ask("Ctrl+R")
    app.ask("Shift+O", type_in(tmp_path / "zones.geojson"))
    table = app.work.zones.table
    assert [row[:3] for row in table.texts.rows[:2]] == [
        ["Africa", "100%", "2"],
        ["America", "100%", "3"],
    ]
    app.click(app.in_window(table.viewport(), table.visualRect(table.texts.index(1, 0)).center()))
    assert where(app) == ("b", "")


def test_one_pixel_size_is_asked_for_all_pictures_that_lack_one(app, bright, tmp_path):
    app.window.settings.setValue("model", bright)
    for count in (2, 3):
        save(tmp_path / f"{count}.png", paint(320, 200, row_of(count)), None, None, driver="PNG")
    app.open(tmp_path).ask("Ctrl+R", type_in("0.5"))
    assert app.work.classes.total.text() == "5 objects at 2 sites"


def test_an_import_asks_which_date_it_is_of(job, tmp_path):
    ferry = shapely.box(500_100, 4e6 - 90, 500_130, 4e6 - 80)
    geopandas.GeoDataFrame({"class": ["ferry"]}, geometry=[ferry], crs=UTM).to_file(
        tmp_path / "a.gpkg"
    )
    job.ask("Ctrl+I", type_in(tmp_path / "a.gpkg"), press("OK"))
    assert job.project.objects().query("`class` == 'ferry'").date.tolist() == ["2020"]


def test_no_result_arrives_while_another_thread_changes_the_project(app, harbour):
    session, heard, posted = app.open(harbour).work.session, [], threading.Event()

    def change():
        posted.wait(PATIENCE_S)
        heard.append("changed")

    def post():
        session.file_worker.post(lambda: heard.append("result"))
        QTimer.singleShot(20, posted.set)

    QTimer.singleShot(0, post)
    wait_for(app.window, "Changing…", change)
    app.settle()
    assert heard == ["changed", "result"]
