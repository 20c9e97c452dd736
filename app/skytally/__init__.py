"""Find, correct, count and export objects in overhead imagery."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from skytally.errors import SkytallyError

if TYPE_CHECKING:
    from skytally.api import Audit, Project, allow_ballpark, compare, count, detect, report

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


def __getattr__(name: str) -> Any:
    """Import on first use, so that training needs no GDAL and `--help` is instant."""
    if name not in __all__:
        raise AttributeError(f"module 'skytally' has no attribute {name!r}")
    return getattr(import_module("skytally.api"), name)
