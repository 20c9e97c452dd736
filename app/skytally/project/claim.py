"""A window's sole right to change a project. The system drops it if the process dies."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from skytally.errors import SkytallyError
from skytally.files import make_folder
from skytally.folders import user_folder

if TYPE_CHECKING:
    from filelock import BaseFileLock


def _lock_path(project: Path) -> Path:
    name = hashlib.sha256(bytes(project.resolve())).hexdigest()[:32]
    return user_folder("locks") / f"{name}.lock"


def claim(project: Path) -> "BaseFileLock":
    import filelock

    make_folder(_lock_path(project).parent)
    lock = filelock.FileLock(_lock_path(project), blocking=False, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise SkytallyError(f"{project} is in use by another window, or by a run.") from error
    return lock


def check_unclaimed(project: Path) -> None:
    if _lock_path(project).exists():
        claim(project).release()
