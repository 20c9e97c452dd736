"""The window with many objects: python window.py SCENE [COUNT]. It needs a display, or xvfb-run."""

import os
import sys
import tempfile
import time
from itertools import count, pairwise
from pathlib import Path

import numpy as np
from crowd import make_project
from measure import seconds
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from skytally.gui.launch import keep_responsive
from skytally.gui.window import MainWindow
from skytally.vector.formats import FORMATS, Export


def wait(until) -> float:
    """Runs the event loop, and returns its longest stall in milliseconds."""
    loop, timer, ticks = QEventLoop(), QTimer(interval=2), [time.perf_counter()]
    timer.timeout.connect(lambda: (ticks.append(time.perf_counter()), until() and loop.quit()))
    timer.start()
    loop.exec()
    return 1000 * max(b - a for a, b in pairwise(ticks))


def main(scene: Path, objects: int, folder: Path) -> None:
    os.environ["SKYTALLY_HOME"] = str(folder)
    make_project(scene, folder / "a.skytally", objects)
    keep_responsive()
    application, window = QApplication([]), MainWindow()
    window.show()

    def open_and_paint() -> None:
        window.open_path(folder / "a.skytally")
        wait(lambda: window.workspace)
        window.workspace.canvas.viewport().repaint()

    print(f"{objects:,} objects: open and paint {seconds(open_and_paint):.2f} s")
    work = window.workspace
    session = work.session
    canvas = work.canvas
    slider = work.classes.rows["ship"].slider
    turns = count()

    def on_screen(name: str, act) -> None:
        times = []
        for _ in range(15):
            wait(lambda: not session.busy and not work.table.timer.isActive())
            times.append(1000 * seconds(lambda: (act(), application.processEvents())))
        print(f"  {name:12} median {np.median(times):5.1f} ms, worst {max(times):5.1f} ms")

    for zoom in (None, 0.4, 2.0):
        canvas.fit_scene() if zoom is None else canvas.look_at(canvas.view.centre, zoom)
        in_view = np.flatnonzero(session.objects.within(*canvas.view.bounds) & session.shown)
        print(f"{len(in_view):,} in view")
        on_screen("pan", lambda: canvas.pan_by(np.array([(-1) ** next(turns) * 9.0, 0])))
        on_screen("select", lambda ids=in_view: session.select([ids[next(turns) % len(ids)]]))
        on_screen("move", lambda: work.edits.nudge(1, 0))
        on_screen("undo", lambda: work.edits.step_history(True))
        on_screen(
            "reject",
            lambda ids=in_view: session.edit(lambda p: p.reject(ids[next(turns) % len(ids)])),
        )
        on_screen("threshold", lambda: slider.setValue(60 + next(turns) % 2))

    for entry in FORMATS if "--exports" in sys.argv else ():
        export, stalls = Export(folder / f"a{entry.suffixes[0]}", entry), []
        took = seconds(
            lambda e=export, s=stalls: (
                work.exports.write(e, session.project.feature_table()),
                s.append(wait(lambda: not session.busy)),
            )
        )
        print(f"export {entry.name}: {took:.2f} s, longest stall {stalls[0]:.0f} ms")
    canvas.fit_scene()
    work.run()
    print(f"detecting: longest stall {wait(lambda: not work.runner.running):.0f} ms")
    work.run()
    wait(lambda: work.readouts.progress.value() > 8)
    work.runner.cancel()
    print(f"cancel: {seconds(lambda: wait(lambda: not work.runner.running)):.2f} s")
    window.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1_000_000, Path(scratch))
