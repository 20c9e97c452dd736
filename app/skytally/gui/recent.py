"""The files and folders that were opened last."""

from pathlib import Path

from PySide6.QtCore import QSettings

from skytally._util.folders import SAMPLE
from skytally.project.drafts import is_draft

RECENT_COUNT = 10


def recent_paths(settings: QSettings) -> list[str]:
    return settings.value("recent", [], list)  # type: ignore[return-value]


def remember(settings: QSettings, path: Path | None) -> None:
    if path and not is_draft(path) and path != SAMPLE:
        paths = dict.fromkeys([str(path), *recent_paths(settings)])
        settings.setValue("recent", list(paths)[:RECENT_COUNT])
        settings.setValue("folder", str(path.parent))
