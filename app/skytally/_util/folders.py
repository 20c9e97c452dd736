"""Where bundled files and the user's own data live."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).parents[1]
# A wheel holds `models` and `resources` inside the package; a checkout, beside `app`.
_ROOT = _PACKAGE if (_PACKAGE / "models").is_dir() else _PACKAGE.parents[1]

BUNDLED_MODELS = _ROOT / "models"
RESOURCES = _ROOT / "resources"
SAMPLE = RESOURCES / "sample" / "las-vegas.tif"


def cache_folder(name: str) -> Path:
    """As `user_folder`, for what can be made again."""
    if os.environ.get("SKYTALLY_HOME"):
        return user_folder("cache") / name
    return platformdirs.user_cache_path("skytally", False) / name


def user_folder(name: str) -> Path:
    """A folder in the user's data, which may not exist yet. SKYTALLY_HOME moves them all."""
    return (
        Path(os.environ.get("SKYTALLY_HOME") or platformdirs.user_data_dir("skytally", False))
        / name
    )
