"""Kills editors at random moments, and checks the project after each: PROJECT KILLS.

Edit n moves three objects, on three pages of the file, one pixel right. So the file must show
every acknowledged edit, at most one more, and never part of one.
"""

import os
import random
import signal
import sys
import time
from pathlib import Path

from skytally import Project

IDS = [1, 400, 800]


def positions(path):
    with Project.open(path) as project:
        return project.columns.rows["corners"][IDS, 0, 0]


def edit_for_ever(path, acknowledgements):
    project = Project.open(path)
    project._ledger.lock()
    while True:
        project.move(IDS, 1, 0)
        os.write(acknowledgements, b".")


def main(path, kills):
    rng, edits, mid_write = random.Random(0), 0, 0
    for _ in range(kills):
        before = positions(path)
        reader, writer = os.pipe()
        if not (child := os.fork()):
            edit_for_ever(path, writer)
        os.close(writer)
        with os.fdopen(reader, "rb") as pipe:
            acknowledged = len(pipe.read(1))
            time.sleep(rng.uniform(0, 0.02))
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            acknowledged += len(pipe.read())
        mid_write += Path(f"{path}-journal").exists()
        (saved,) = set(positions(path) - before)
        assert 0 < acknowledged <= saved <= acknowledged + 1, (acknowledged, saved)
        edits += acknowledged
    print(kills, edits, mid_write)


if __name__ == "__main__":
    import filelock  # noqa: F401 (once here, and not in each editor)

    main(sys.argv[1], int(sys.argv[2]))
