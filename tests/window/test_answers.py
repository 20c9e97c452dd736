import csv
import re
import time
from collections import Counter

import geopandas
import numpy as np
import pytest

from driver import type_in
from report_page import Page
from skytally.vector.formats import Export, find_format
from synthetic import paint, record, save
from two_dates import airfield

HOSTILE = '<script>alert("x")</script>&amp;{{ 7 * 7 }}'


def test_screen_csv_report_and_export_agree_after_edits(app, harbour, tmp_path, cli):
    app.open(harbour).keys("O")
    app.will_answer(type_in(HOSTILE))
    app.drag((200, 150), (315, 250))
    app.settle()
    app.activate()
    app.keys("V")
    app.click((240, 200))
    app.keys("X")
    app.click((330, 200))
    app.drag((330, 200), (220, 200))
    app.ask("K", type_in(HOSTILE))
    app.ask("N", type_in(HOSTILE))
    app.keys("Ctrl+D")
    app.work.classes.rows["ship"].slider.setValue(50)
    app.settle()

    expected = {"ship": 2, HOSTILE: 2}
    assert {name: int(row.count.text()) for name, row in app.work.classes.rows.items()} == {
        "plane": 0,
        **expected,
    }
    assert app.work.zones.table.texts.rows == [
        [HOSTILE, "100%", "4", "0", "2", "2"],
        ["(no zone)", "100%", "0", "0", "0", "–"],
    ]
    for keys, name in (("Ctrl+E", "a.gpkg"), ("Ctrl+Shift+C", "a.csv"), ("Ctrl+P", "a.html")):
        app.ask(keys, type_in(tmp_path / name))
    assert geopandas.read_file(tmp_path / "a.gpkg")["class"].value_counts().to_dict() == expected
    counted = Counter()
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            counted[row["class"]] += int(row["count"])
    assert +counted == expected

    page = Page(tmp_path / "a.html")
    assert {row[0]: row[1] for row in page.tables["classes"][1:]} == {
        "plane": "0",
        "ship": "2",
        HOSTILE: "2",
        "All": "4",
    }
    assert page.tables["zones"][1] == [HOSTILE, "2", "2", "4", "100%"]
    assert "script" not in page.tags
    assert page.sources
    assert all(source.startswith("data:image/") for source in page.sources)
    assert cli("report", harbour, "-o", tmp_path / "b.html")[0] == 0
    assert (tmp_path / "b.html").read_text() == (tmp_path / "a.html").read_text()


def test_the_ruler(app, harbour):
    app.open(harbour).keys("M")
    app.drag((100, 100), (400, 100))
    assert float(app.canvas.tool.reading.removesuffix(" m")) == pytest.approx(150, abs=0.5)


def test_density_shows_the_crowded_place_when_zoomed_out(app, tmp_path):
    from skytally import Project

    with Project.create(
        save(tmp_path / "a.tif", paint(6000, 4000), compress="deflate"), tmp_path / "a.skytally"
    ) as project:
        record(
            project,
            [(1000 + 12 * i, 3000 + 12 * j, 9, 4, 0) for i in range(15) for j in range(15)]
            + [(5000, 900, 9, 4, 0)],
        )
    plain = app.open(project.path).map_pixels()
    app.keys("Shift+D")
    change = np.abs(app.map_pixels() - plain).sum(axis=2)
    spot = np.array(np.unravel_index(change.argmax(), change.shape)[::-1])
    assert app.canvas.view.to_scene(spot) == pytest.approx([1084, 3084], abs=150)


def test_an_audit_by_one_key_reaches_the_report(app, harbour, tmp_path):
    app.open(harbour).ask("J " * 11)
    assert app.work.audit.progress.text().startswith("10 of 96 cells")
    assert app.work.audit.counts.texts.rows[0][:2] == ["ship", "5"]
    app.ask("Ctrl+P", type_in(tmp_path / "a.html"))
    assert Page(tmp_path / "a.html").tables["audit"][1][:3] == ["ship", "5", "5"]


def test_two_dates_are_swiped_reviewed_exported_and_reported(app, bright, tmp_path):
    before, after = airfield(tmp_path)
    app.open(after).ask("Ctrl+B", type_in(before))
    changes = app.work.changes
    assert changes.summary.text() == "8 unchanged, 2 appeared, 3 gone, 1 unobserved"
    assert [box.value() for box in changes.offsets] == pytest.approx([3.2, 2.4], abs=0.1)

    app.keys("W")
    x, y = app.canvas.view.to_screen(np.array([80.0, 80])).astype(int)  # a plane that has left
    for divider, shows_plane in (((300, 200), True), ((20, 200), False)):
        app.drag((250, 200), divider)
        assert (app.map_pixels()[y, x, 0] > 200) == shows_plane
    app.click(
        app.in_window(
            changes.view.viewport(), changes.view.visualRect(changes.model.index(0, 0)).center()
        )
    )
    app.ask("X A")
    changes.offsets[0].stepUp()
    app.settle()
    assert changes.summary.text() == "9 unchanged, 2 appeared, 2 gone, 1 unobserved"

    app.ask("Ctrl+Shift+B", type_in(tmp_path / "a.geojson"))
    assert (geopandas.read_file(tmp_path / "a.geojson").change == "gone").sum() == 2
    app.ask("Ctrl+P", type_in(tmp_path / "a.html"))
    page = Page(tmp_path / "a.html")
    assert page.tables["changes"][1] == ["plane", "9", "2", "2", "1"]
    assert re.search(r"3\.[45] m east", page.text)

    app.drag((250, 200), (300, 200))
    app.ask("Ctrl+5")  # the table, in front of the changes
    assert app.map_pixels()[y, x, 0] < 200
    app.ask("Ctrl+A A")
    assert set(app.project.objects().status) == {"accepted"}
    before.unlink()
    app.ask("Ctrl+P", type_in(tmp_path / "b.html"))
    assert "could not be read" in Page(tmp_path / "b.html").text


def test_undo_takes_back_a_verdict_and_then_the_comparison(app, bright, tmp_path):
    before, after = airfield(tmp_path)
    app.open(after).ask("Ctrl+B", type_in(before))
    changes = app.work.changes
    changes.view.setCurrentIndex(changes.model.index(0, 0))
    app.ask("X Ctrl+Z X")
    assert changes.summary.text().startswith("9 unchanged")
    app.ask("Ctrl+Z Ctrl+Z")
    assert changes.swipe is None


def test_nobody_vouches_for_a_cell_from_afar(app, harbour):
    app.open(harbour).ask("J F J")
    assert app.work.audit.progress.text().startswith("0 of")


def test_closing_waits_for_files_that_are_being_written(app, harbour, tmp_path):
    work = app.open(harbour).work
    work.session.file_worker.submit(lambda: time.sleep(0.3), print)
    work.exports.write(Export(tmp_path / "a.csv", find_format("csv")), app.project.feature_tables())
    app.ask("Ctrl+W")
    assert (app.work, (tmp_path / "a.csv").exists()) == (None, True)
