"""matplotlib figures, with no window and no global state. Import this only to draw one."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from skytally._util.files import written_aside

_lock = threading.RLock()  # matplotlib's settings belong to the process


@contextmanager
def new_figure(width: float, height: float) -> Iterator[Figure]:
    """Sizes are in inches. Draw and render it inside, where users' text stays plain text."""
    settings: dict[Any, object] = {
        "text.parse_math": False,
        "text.usetex": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "skytally",
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    with _lock, matplotlib.rc_context(settings):
        yield Figure((width, height), layout="constrained")


def printable(text: str, most: int = 40) -> str:
    """Short, and without the control characters that an SVG file cannot hold."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def render(figure: Figure, kind: str) -> bytes:
    """`kind` is "svg" or "png"."""
    out = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an SVG takes the viewer's fonts
        figure.savefig(out, format=kind, dpi=150, metadata={"Date": None, "Creator": None})
    return out.getvalue()


def write_figure(figure: Figure, path: Path) -> None:
    """As PNG if the name says so, and otherwise as SVG."""
    with written_aside(path) as draft:
        draft.write_bytes(render(figure, "png" if path.suffix.lower() == ".png" else "svg"))
