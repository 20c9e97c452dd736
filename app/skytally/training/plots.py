"""Precision-recall curves as an SVG picture."""

import html
from pathlib import Path

import numpy as np

from skytally._util.files import written_aside
from skytally.training.metrics import ClassScore, Curve, Tally

SIDE, MARGIN, ACROSS = 220, 56, 4
LINES = {"AP50": (0, "#0072b2"), "AP75": (5, "#d55e00")}  # an index into OVERLAPS, and a colour
MOST_POINTS = 400


def write_curves(tally: Tally, scores: dict[str, ClassScore], path: Path) -> None:
    """A panel for each class."""
    step, count = SIDE + MARGIN + 16, len(scores)
    panels = [
        f'<g transform="translate({MARGIN + index % ACROSS * step} {32 + index // ACROSS * step})">'
        f"{_panel(tally, name, score)}</g>"
        for index, (name, score) in enumerate(scores.items())
    ]
    width, height = step * min(count, ACROSS), step * -(-count // ACROSS) + 8
    with written_aside(path) as draft:
        draft.write_text(
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            'font-family="sans-serif" font-size="11" text-anchor="middle">'
            f'<rect width="100%" height="100%" fill="white"/>{"".join(panels)}</svg>\n',
            encoding="utf-8",
        )


def _text(x: float, y: float, words: str, extra: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {extra}>{html.escape(words)}</text>'


def _panel(tally: Tally, name: str, score: ClassScore) -> str:
    parts = [
        _text(SIDE / 2, -10, f"{name} ({score.objects:,})", 'font-size="13"'),
        _text(SIDE / 2, SIDE + 30, "Recall"),
        _text(-SIDE / 2, -34, "Precision", 'transform="rotate(-90)"'),
    ]
    for tick in np.linspace(0, 1, 6):
        at = SIDE * tick
        parts += [
            f'<path d="M{at:g} 0V{SIDE}M0 {at:g}H{SIDE}" stroke="#dddddd"/>',
            _text(at, SIDE + 14, f"{tick:.1f}"),
            _text(-14, SIDE - at + 4, f"{tick:.1f}"),
        ]
    for row, (label, value) in enumerate(zip(LINES, (score.ap50, score.ap75), strict=True)):
        overlap, colour = LINES[label]
        points = _points(tally.curve(name, overlap))
        parts += [
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>',
            _text(44, SIDE - 24 + 14 * row, f"{label} {value:.3f}", f'fill="{colour}"'),
        ]
    return "".join(parts)


def _points(curve: Curve) -> str:
    rises = np.flatnonzero(np.diff(curve.recall, prepend=0))
    shown = np.append(rises[:: len(rises) // MOST_POINTS + 1], rises[-1:])
    pairs = zip(curve.recall[shown], curve.precision[shown], strict=True)
    return " ".join(f"{SIDE * x:.1f},{SIDE * (1 - y):.1f}" for x, y in pairs)
