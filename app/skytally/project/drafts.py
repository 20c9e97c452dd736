"""Projects that the user has not named yet, kept in their data folder."""

import secrets
import shutil
from pathlib import Path

from skytally._util.files import make_folder
from skytally._util.folders import user_folder
from skytally.errors import SkytallyError
from skytally.project.lock import check_unlocked
from skytally.project.store import SUFFIX


def new_draft(scene: Path) -> Path:
    """A folder each, so that the file can bear just the scene's name."""
    return make_folder(user_folder("unsaved") / secrets.token_hex(6)) / f"{scene.stem}{SUFFIX}"


def is_draft(path: Path | None) -> bool:
    return path is not None and path.parent.parent == user_folder("unsaved")


def list_drafts() -> list[Path]:
    """Those that no window has open, newest first."""
    free = []
    for path in user_folder("unsaved").glob(f"*/*{SUFFIX}"):
        try:
            check_unlocked(path)
        except SkytallyError:
            continue
        free.append(path)
    return sorted(free, key=lambda path: -path.stat().st_mtime)


def discard_draft(path: Path) -> None:
    if is_draft(path):
        check_unlocked(path)
        shutil.rmtree(path.parent, ignore_errors=True)
