import os
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
import rasterio.shutil

from skytally import Project, SkytallyError
from skytally.project.lock import check_unlocked
from skytally.project.scene_link import SceneChanged, SceneMissing
from skytally.raster.scene import Scene
from synthetic import paint, record, save

posix_only = pytest.mark.skipif(os.name == "nt", reason="Windows lets nobody replace an open file")


@pytest.fixture
def path(tmp_path):
    (tmp_path / "job").mkdir()
    scene = save(tmp_path / "job" / "scene.tif", paint(400, 400))
    with Project.create(scene, tmp_path / "job" / "a.skytally") as project:
        record(project, [(10 + 12 * i, 10 + 12 * j, 8, 4, 0) for i in range(30) for j in range(30)])
    return project.path


def refusal(path):
    before = path.read_bytes()
    with pytest.raises(SkytallyError) as error:
        Project.open(path)
    assert path.read_bytes() == before
    return str(error.value)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork, to start 200 editors quickly")
def test_200_kills_lose_no_acknowledged_edit(path):
    script = Path(__file__).with_name("kill_editors.py")
    result = subprocess.run([sys.executable, script, path, "200"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    kills, edits, mid_write = map(int, result.stdout.split())
    assert (kills, edits > 0, mid_write > 0) == (200, True, True)


def test_a_newer_format_is_refused(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 4")
    assert "newer Skytally" in refusal(path)


def test_other_files_are_refused(path, tmp_path):
    (tmp_path / "b.skytally").write_text("not a database, though long enough to have a header" * 9)
    assert "not a Skytally project" in refusal(tmp_path / "b.skytally")
    with pytest.raises(SkytallyError, match="No such file"):
        Project.open(tmp_path / "c.skytally")
    assert not (tmp_path / "c.skytally").exists()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TRIGGER t AFTER INSERT ON pages BEGIN DELETE FROM records; END")
    assert "damaged" in refusal(path)


def test_damage_is_refused_or_harmless(path):
    whole, rng, refusals = path.read_bytes(), random.Random(0), 0
    with Project.open(path) as project:
        expected = project.columns.rows.tobytes(), project._ledger.records
    for trial in range(300):
        at = rng.randrange(len(whole) if trial % 2 else 12_288)
        path.write_bytes(
            whole[:at] if trial % 10 == 1 else whole[:at] + rng.randbytes(4) + whole[at + 4 :]
        )
        try:
            with Project.open(path) as project:
                assert (project.columns.rows.tobytes(), project._ledger.records) == expected
        except SkytallyError:
            refusals += 1
    assert refusals > 100


def test_a_full_disk_changes_neither_the_file_nor_the_screen(path):
    before = path.read_bytes()
    with Project.open(path) as project:
        project._ledger._store._db.execute("PRAGMA max_page_count = 1")
        with pytest.raises(SkytallyError, match="disk is full"):
            project.duplicate(range(1, 901))
        assert project.counts()["ship"] == 900
        assert not project.undo()
    assert path.read_bytes() == before


def test_a_window_keeps_other_writers_out_but_not_readers(path):
    with Project.open(path) as window, Project.open(path) as script:
        window._ledger.lock()
        for change in (script._ledger.lock, lambda: script.reject(1)):
            with pytest.raises(SkytallyError, match="another window"):
                change()
        assert len(script.objects()) == 900


def test_a_stale_copy_cannot_overwrite_a_newer_edit(path):
    with Project.open(path) as first, Project.open(path) as second:
        first.reject(1)
        with pytest.raises(SkytallyError, match="Another program"):
            second.reject(2)
    assert Project.open(path).objects().id[0] == 2


def replace_by_rename(path, content):
    (draft := path.with_suffix(".part")).write_bytes(content)
    draft.replace(path)


@posix_only
def test_an_edit_reaches_the_copy_that_a_sync_tool_put_in_the_files_place(path):
    with Project.open(path, lock=True) as project:
        project.reject(1)
        replace_by_rename(path, path.read_bytes())
        with pytest.warns(UserWarning, match="Another program replaced .* with a copy"):
            project.reject(2)
        project.reject(3)
    assert (project.path, Project.open(path).counts()["ship"]) == (path, 897)


@posix_only
@pytest.mark.parametrize("edits_again", [True, False])
@pytest.mark.parametrize("junk", [False, True])
def test_both_versions_are_kept_when_another_takes_the_files_place(path, edits_again, junk):
    theirs = b"half a download" if junk else path.read_bytes()
    with pytest.warns(UserWarning, match="another version"), Project.open(path) as project:
        project.reject(1)
        replace_by_rename(path, theirs)
        project.reject([2] * edits_again)
    assert (project.path.name, path.read_bytes()) == ("a (conflicted copy).skytally", theirs)
    with Project.open(project.path) as kept, kept.survey.open_scene():
        assert kept.counts()["ship"] == 899 - edits_again


@posix_only
def test_work_outlives_the_deletion_of_its_file(path):
    with Project.open(path) as project:
        path.unlink()
        with pytest.warns(UserWarning, match="moved or deleted"):
            project.reject(1)
    assert Project.open(project.path).counts()["ship"] == 899


def test_of_several_that_create_one_project_at_once_one_succeeds(path):
    def create(target, start):
        start.wait()
        try:
            return Project.create(scene, target, lock=True)
        except SkytallyError as error:
            return str(error)

    with Scene(path.with_name("scene.tif")) as scene, ThreadPoolExecutor(3) as threads:
        for trial in range(10):
            target, start = path.with_stem(str(trial)), threading.Barrier(3)
            outcomes = list(threads.map(create, [target] * 3, [start] * 3))
            (winner,) = [each for each in outcomes if isinstance(each, Project)]
            assert sum("in use" in each for each in outcomes if each is not winner) == 2
            winner.add_class("tug")
            winner.close()


def test_asking_whether_a_project_is_free_never_makes_a_claim_fail(path):
    def ask():
        for _ in range(300):
            with suppress(SkytallyError):
                check_unlocked(path)

    with ThreadPoolExecutor(1) as thread:
        asking = thread.submit(ask)
        while not asking.done():
            with closing(Project.open(path, lock=True)), pytest.raises(SkytallyError):
                check_unlocked(path)


def test_a_folder_is_named_as_one(path):
    with pytest.raises(SkytallyError, match="it is a folder"):
        Project.open(path.parent)


def test_a_scene_is_found_when_it_moves_with_its_project(path, tmp_path):
    moved = Path(shutil.move(path.parent, tmp_path / "elsewhere"))
    with Project.open(moved / path.name) as project:
        assert project.survey.open_scene().path.samefile(moved / "scene.tif")
        (moved / "scene.tif").rename(tmp_path / "renamed.tif")
        with pytest.raises(SceneMissing):
            project.survey.open_scene()
        assert len(project.objects()) == 900
        project.relink_scene(1, tmp_path / "renamed.tif")
    assert Project.open(moved / path.name).survey.open_scene().path.name == "renamed.tif"


def test_a_changed_scene_is_noticed(path):
    save(path.with_name("scene.tif"), paint(400, 400, [(200, 200, 4, 2, 0)]))
    with Project.open(path) as project, pytest.raises(SceneChanged):
        project.survey.open_scene()


def test_a_change_in_a_mosaics_source_is_noticed(tmp_path):
    rasterio.shutil.copy(save(tmp_path / "a.tif", paint(99, 99)), tmp_path / "a.vrt", driver="VRT")
    project = Project.create(tmp_path / "a.vrt")
    save(tmp_path / "a.tif", paint(99, 99, [(50, 50, 9, 4, 0)]))
    with pytest.raises(SceneChanged):
        project.survey.open_scene()
