"""Writing files so that a failure never damages what was there."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from skytally.errors import AlreadyExists, SkytallyError

_DRAFT_FOLDER = re.compile(r"\.skytally-[0-9a-f]{12}")


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Whether we hold the folder's lock, which the system drops when its process dies."""
    import filelock

    lock = filelock.FileLock(f"{folder}.lock", blocking=False)
    with suppress(OSError, NotImplementedError):  # it is taken, or this file system has no locks
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked:
            lock.release()
        if not folder.exists():
            with suppress(OSError):
                Path(lock.lock_file).unlink()


def _clear_abandoned_drafts(parent: Path) -> None:
    with suppress(PermissionError):  # a drop box takes files, but does not list them
        for name in filter(_DRAFT_FOLDER.fullmatch, os.listdir(parent)):  # noqa: PTH208 (speed)
            with _locked(parent / name) as is_abandoned:
                if is_abandoned:
                    shutil.rmtree(parent / name, ignore_errors=True)


@contextmanager
def written_aside(target: Path) -> Iterator[Path]:
    """Yield a draft path. On success the draft and its sidecars replace those beside `target`."""
    # Not tempfile's folder: on Windows, what is moved out of one stays closed to other users.
    folder = target.parent / f".skytally-{secrets.token_hex(6)}"
    try:
        _clear_abandoned_drafts(target.parent)
        with _locked(folder):
            folder.mkdir()
            try:
                yield folder / target.name
                for draft in folder.iterdir():
                    draft.replace(target.with_name(draft.name))
            finally:
                shutil.rmtree(folder, ignore_errors=True)
    except OSError as error:
        raise SkytallyError(f"Cannot write {target}: {error.strerror}.") from error


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SkytallyError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    return folder


def check_writable(target: Path) -> None:
    """Fail now, and not after a long run."""
    if target.is_dir():
        raise SkytallyError(f"Cannot write {target}: it is a folder.")
    with written_aside(target):
        pass


def check_not_input(target: Path, inputs: Iterable[Path]) -> None:
    if target.exists() and any(path.exists() and path.samefile(target) for path in inputs):
        raise SkytallyError(f"{target} is one of the inputs. Give the output another name.")


def check_replaceable(target: Path, overwrite: bool) -> None:
    check_writable(target)
    if target.exists() and not overwrite:
        raise AlreadyExists(
            f"{target} already exists. Replace it, or name another file.", "overwrite"
        )
