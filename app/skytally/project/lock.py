"""The sole right to change a project. The system drops it if the process dies."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from skytally._util.files import make_folder
from skytally._util.folders import user_folder
from skytally.errors import SkytallyError

if TYPE_CHECKING:
    from filelock import BaseFileLock


def _lock_path(project: Path) -> Path:
    name = hashlib.sha256(bytes(project.resolve())).hexdigest()[:32]
    return user_folder("locks") / f"{name}.lock"


@contextmanager
def _taken(project: Path) -> Iterator["BaseFileLock"]:
    """Callers take turns, so that one who only tries the lock never makes another fail."""
    import filelock

    path = _lock_path(project)
    make_folder(path.parent)
    with filelock.FileLock(path.with_suffix(".turn")):
        lock = filelock.FileLock(path, blocking=False, thread_local=False)
        try:
            lock.acquire()
        except filelock.Timeout as error:
            raise SkytallyError(f"{project} is in use by another window, or by a run.") from error
        yield lock


def acquire_lock(project: Path) -> "BaseFileLock":
    with _taken(project) as lock:
        return lock


def check_unlocked(project: Path) -> None:
    if _lock_path(project).exists():
        with _taken(project) as lock:
            lock.release()
