"""The window with many objects. It needs a display, or xvfb-run.

python window.py SCENE [COUNT]   one scene, with this many objects put on it
python window.py PROJECT         a copy of a project, such as the one that job.py makes
"""

import os
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count, pairwise
from pathlib import Path

import numpy as np
from crowd import make_project
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from skytally.gui.docks import PanelId
from skytally.gui.launch import keep_responsive
from skytally.gui.window import MainWindow
from skytally.gui.workspace import Workspace
from skytally.project.store import SUFFIX
from skytally.vector.formats import FORMATS, Export


def wait(until: Callable[[], object]) -> float:
    """Runs the event loop, and returns its longest stall in milliseconds."""
    loop, timer, ticks = QEventLoop(), QTimer(interval=2), [time.perf_counter()]
    timer.timeout.connect(lambda: (ticks.append(time.perf_counter()), until() and loop.quit()))
    timer.start()
    loop.exec()
    return 1000 * max(b - a for a, b in pairwise(ticks))


def timed(name: str, start: Callable[[], object], until: Callable[[], object]) -> None:
    wall, processor = time.perf_counter(), time.process_time()
    start()
    stall, peak = wait(until), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{name}: {time.perf_counter() - wall:.2f} s ({time.process_time() - processor:.2f} s of "
        f"processor time), longest stall {stall:.0f} ms, peak {peak:.0f} MiB"
    )


def is_idle(work: Workspace) -> bool:
    if work.session.busy:
        return False
    timers = work.canvas.window().findChildren(QTimer)
    return not any(timer.isActive() and timer.isSingleShot() for timer in timers)


def on_screen(work: Workspace, name: str, act: Callable[[], object]) -> None:
    """From an action to the frame that shows it."""
    times = []
    for _ in range(15):
        wait(lambda: is_idle(work))
        before = np.array([time.perf_counter(), time.thread_time()])
        act()
        QApplication.processEvents()
        times.append(1000 * ([time.perf_counter(), time.thread_time()] - before))
    wall, processor = np.transpose(times)
    print(
        f"  {name:10} median {np.median(wall):5.1f} ms, worst {wall.max():5.1f} ms "
        f"(processor: median {np.median(processor):5.1f} ms)"
    )


def edit_at_each_zoom(work: Workspace) -> None:
    session, canvas, turns = work.session, work.canvas, count()
    slider = work.classes.rows["ship"].slider

    def some_object() -> int:
        return in_view[next(turns) % len(in_view)]

    for zoom in (None, 0.4, 2.0):
        canvas.fit_scene() if zoom is None else canvas.look_at(canvas.view.centre, zoom)
        in_view = session.objects.ids_within(canvas.view.bounds, session.on_map)
        print(f"{len(in_view):,} in view")
        on_screen(work, "pan", lambda: canvas.pan_by(np.array([(-1) ** next(turns) * 9.0, 0])))
        on_screen(work, "select", lambda: session.select([some_object()]))
        on_screen(work, "move", lambda: work.edits.nudge(1, 0))
        on_screen(work, "undo", lambda: work.edits.step_history(True))
        on_screen(work, "reject", lambda: session.edit(lambda p: p.reject(some_object())))
        on_screen(work, "threshold", lambda: slider.setValue(60 + next(turns) % 2))


def step_through_dates(work: Workspace) -> None:
    dates = list(work.session.project.dates)

    def has_shown_all() -> bool:
        if dates and is_idle(work):
            work.session.show_date(dates.pop(0))
        return not dates and is_idle(work)

    work.canvas.fit_scene()
    timed("show every date in full", lambda: None, has_shown_all)
    turns = count()
    on_screen(work, "other date", lambda: work.timeline.step(1 if next(turns) % 2 else -1))
    timed("trend", lambda: work.panel_requested.emit(PanelId.TREND), lambda: is_idle(work))


def run_and_cancel(work: Workspace) -> None:
    work.canvas.fit_scene()
    timed("detecting", work.run, lambda: not work.runner.running)
    work.run()
    wait(lambda: work.readouts.progress.value() > 8)
    timed("cancel", work.runner.cancel, lambda: not work.runner.running)


def main(path: Path, objects: int, folder: Path) -> None:
    os.environ["SKYTALLY_HOME"] = str(folder)
    copy = folder / f"a{SUFFIX}"
    shutil.copy(path, copy) if path.suffix == SUFFIX else make_project(path, copy, objects)
    keep_responsive()
    application, window = QApplication([]), MainWindow()
    window.show()
    application.processEvents()

    def is_painted() -> bool:
        if window.workspace:
            window.workspace.canvas.viewport().repaint()
        return bool(window.workspace)

    timed("open and paint the boxes", lambda: window.open_path(copy), is_painted)
    work, project = window.workspace, window.workspace.session.project
    timed("then the whole picture", lambda: None, lambda: is_idle(work))
    print(f"{len(project.scenes):,} scenes, {project.counted().sum():,} objects")
    edit_at_each_zoom(work)
    for entry in FORMATS if "--exports" in sys.argv else ():
        export, tables = Export(folder / f"a{entry.suffixes[0]}", entry), project.feature_tables()
        write = partial(work.exports.write, export, tables)
        timed(f"export {entry.name}", write, lambda: not work.session.busy)
    if len(project.dates) > 1:
        step_through_dates(work)
    if len(project.scenes) == 1:
        run_and_cancel(work)
    window.close()


if __name__ == "__main__":
    given, *more = (word for word in sys.argv[1:] if word != "--exports")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(given), int(more[0]) if more else 1_000_000, Path(scratch))
