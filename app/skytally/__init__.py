"""Find, correct, count and export objects in overhead imagery."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from skytally.errors import SkytallyError

if TYPE_CHECKING:
    from skytally.analysis.audit import Audit
    from skytally.answers import compare, count, report
    from skytally.api import detect
    from skytally.project.project import Project
    from skytally.raster.crs import allow_ballpark

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads this once, as it is imported

__all__ = [
    "Audit",
    "Project",
    "SkytallyError",
    "allow_ballpark",
    "compare",
    "count",
    "detect",
    "report",
]

# Imported on first use, so that training needs no GDAL and `--help` is instant.
_HOMES = {
    "detect": "skytally.api",
    "Project": "skytally.project.project",
    "Audit": "skytally.analysis.audit",
    "allow_ballpark": "skytally.raster.crs",
    **dict.fromkeys(("count", "compare", "report"), "skytally.answers"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'skytally' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
