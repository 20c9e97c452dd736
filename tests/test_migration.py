"""The files format-N.skytally were each written in that format. They are never made again."""

import json
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest
import shapely

from skytally import Audit, Project, SkytallyError
from skytally.analysis.change import saved_earlier_date
from skytally.project.store import FORMAT

CLASSES = ["plane", "ship", "Fähre"]


def old_project(folder, version):
    return Path(shutil.copy(Path(__file__).with_name(f"format-{version}.skytally"), folder))


def put_record(path, section, key, value):
    text = json.dumps(value)
    crc = zlib.crc32(f"{section}\n{key}\n{text}".encode())
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("REPLACE INTO records VALUES (?, ?, ?, ?)", (section, key, text, crc))


def ask(path, query):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(query).fetchone()[0]


def check_whole(project, version):
    frame = project.objects(rejected=True)
    assert frame.status.tolist() == ["accepted", "rejected", "edited", "detected", "added"]
    assert frame["class"].tolist() == ["ship"] * 4 + ["Fähre"]
    assert frame.note[0] == "moored"
    assert frame.geometry[0].bounds == pytest.approx((500010, 3999967.5, 500030, 3999972.5))
    assert project.thresholds["ship"] == 0.3
    assert {cell: check.classes for cell, check in project.survey.checks.items()} == dict.fromkeys(
        [1] if version == 1 else [1, 3], CLASSES
    )
    assert (project.survey.area.area, project.colours["Fähre"]) == (300 * 300, "#123456")
    assert project.surveyed("ship").area == 400 * 400
    assert project.surveyed("Fähre").area == 100 * (300 if version == 1 else 400)
    audit = Audit(project)
    assert (project.zones[1].name, len(audit.cells), audit.is_stale) == ("Berth 1", 64, False)
    assert project.comparisons["1 " + "0" * 64].verdicts == {"1>0": False}


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_project_opens_whole_and_is_rewritten_by_its_first_edit(tmp_path, version):
    path = old_project(tmp_path, version)
    before = path.read_bytes()
    with Project.open(path) as project:
        check_whole(project, version)
        assert (path.read_bytes(), project.undo()) == (before, False)
        project.set_note(2, "a buoy")
    assert ask(path, "PRAGMA user_version") == FORMAT
    with Project.open(path) as project:
        check_whole(project, version)


def test_a_job_of_format_3_opens_whole(tmp_path):
    with Project.open(old_project(tmp_path, 3)) as project:
        frame, (port, _) = project.objects(rejected=True), project.sites
        assert [*zip(frame.date, frame.scene, frame.status, strict=True)] == [
            ("2020", "west_2020.tif", "accepted"),
            ("2020", "east_2020.tif", "rejected"),
            ("2020", "far_2020.tif", "added"),
            ("2021-05-01", "west_20210501.tif", "detected"),
        ]
        assert project.counts_by_date() == {
            "2020": {"plane": 0, "ship": 1, "Fähre": 1},
            "2021-05-01": {"plane": 0, "ship": 1},
        }
        survey = port.surveys["2020"]
        assert (survey.checked_cells, survey.coverage.obscured.area) == ({0}, 2500)
        assert (project.note(1), project.thresholds["ship"]) == ("moored", 0.3)
        assert shapely.from_wkt(survey.zones[1].outline).bounds == (0, 0, 100, 100)
        assert (Audit(project).done, Audit(project).is_stale) == (1, False)
        assert saved_earlier_date(port.surveys["2021-05-01"]) is survey
        assert list(project.unreadable) == ["/data/broken.tif"]


def test_a_cell_checked_in_format_1_has_its_boxes_accepted(tmp_path):
    path = old_project(tmp_path, 1)
    put_record(path, "checked", 0, True)
    with Project.open(path) as project:
        project.set_note(2, "a buoy")
    assert "detected" not in Project.open(path).objects().status.tolist()


def test_ground_that_another_model_wiped_is_not_surveyed(tmp_path):
    path = old_project(tmp_path, 2)
    run = json.loads(ask(path, "SELECT value FROM records WHERE section = 'run'"))
    half = dict.fromkeys(("area", "visited", "surveyed"), shapely.box(0, 200, 300, 400).wkt)
    put_record(path, "run", 2, run | half | {"thresholds": {"plane": 0.7}})
    with Project.open(path) as project:
        assert [run.thresholds["plane"] for run in project.runs] == [0.7, 0.7]
        assert project.surveyed("plane").area == 400 * 400
        assert project.surveyed("ship").area == 400 * 400 - 300 * 200


def test_a_failed_migration_leaves_the_file_as_it_was(tmp_path):
    path = old_project(tmp_path, 2)
    before = path.read_bytes()
    with Project.open(path) as project:
        project._ledger._store._db.execute("PRAGMA max_page_count = 1")
        with pytest.raises(SkytallyError, match="disk is full"):
            project.set_note(2, "long " * 9999)
    assert path.read_bytes() == before
    put_record(path, "checked", 0, "yes")
    before = path.read_bytes()
    with pytest.raises(SkytallyError, match="damaged"):
        Project.open(path)
    assert path.read_bytes() == before
