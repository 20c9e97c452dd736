"""The trend chart: a panel for each zone, with a line for each class over the dates.

A count of a zone that was only partly seen would look like a fall. It is therefore a hollow mark,
joined only to counts of the very same ground, and its date is shaded and says how much was seen.
"""

import datetime
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skytally.analysis.counts import TrendPoint, trend_lines
from skytally.errors import SkytallyError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

MOST_ZONES = 24
_ACROSS, _MOST_TICKS = 3, 5


def write_trend_chart(points: Sequence[TrendPoint], path: Path, colours: Mapping[str, str]) -> None:
    """As PNG if the name says so, and otherwise as SVG."""
    from skytally._util.figures import write_figure

    with trend_chart(points, colours) as figure:
        write_figure(figure, path)


@contextmanager
def trend_chart(points: Sequence[TrendPoint], colours: Mapping[str, str]) -> Iterator["Figure"]:
    """Undated counts are left out, and so are classes that were never found."""
    from skytally._util.figures import new_figure, printable

    dated = [point for point in points if point.date]
    if not dated:
        raise SkytallyError("A trend needs counts of scenes that have dates.")
    found = {point.class_name for point in dated if point.count}
    found = found or {point.class_name for point in dated}
    zones: dict[str, list[TrendPoint]] = defaultdict(list)
    for point in dated:
        if point.class_name in found or not found:
            zones[point.zone].append(point)
    shown, dates = list(zones)[:MOST_ZONES], sorted({point.date for point in dated}, key=_day)
    rows, columns = -(-len(shown) // _ACROSS), min(len(shown), _ACROSS)
    with new_figure(max(6.5, 3.5 * columns), 2.6 * rows + 0.5) as figure:
        lines: dict[str, Line2D] = {}
        for number, zone in enumerate(shown, 1):
            axes = figure.add_subplot(rows, columns, number)
            axes.set_title(printable(zone), loc="left")
            lines |= _draw_zone(axes, zones[zone], dates, colours)
        names = list(map(printable, lines))
        place: Any = "outside lower center"  # which matplotlib's type hints lack
        figure.legend(lines.values(), names, loc=place, ncols=5, frameon=False)
        if len(zones) > len(shown):
            figure.suptitle(f"The first {len(shown)} of {len(zones):,} zones")
        yield figure


def _draw_zone(
    axes: "Axes", points: Sequence[TrendPoint], dates: Sequence[str], colours: Mapping[str, str]
) -> dict[str, "Line2D"]:
    """Returns each class's line, for the legend."""
    by_class: dict[str, list[TrendPoint]] = defaultdict(list)
    seen: dict[str, float] = {}
    for point in sorted(points, key=lambda point: _day(point.date)):
        by_class[point.class_name].append(point)
        if point.is_partial or point.count is None:
            seen[point.date] = min(point.surveyed_percent, seen.get(point.date, 100))
    lines: dict[str, Line2D] = {}
    for name, series in by_class.items():
        # The classes' colours are made for imagery, and are too pale for a line on white.
        colour = colours.get(name, "#888888")
        darker = [level / 340 for level in bytes.fromhex(colour[1:])]
        for is_partial, own in enumerate(trend_lines(series)):
            days, counts = [_day(p.date) for p in own], [p.count or 0 for p in own]
            style, fill, size = ("^--", "none", 7) if is_partial else ("o-", colour, 5)
            (line,) = axes.plot(days, counts, style, color=darker, mfc=fill, ms=size, clip_on=False)
            lines.setdefault(name, line)
    first, last = _day(dates[0]), _day(dates[-1])
    room = max(last - first, 1) / 30
    for date, percent in seen.items():
        axes.axvspan(_day(date) - room, _day(date) + room, color="#e3e7eb", zorder=0)
        text = f"{max(1, int(percent))}% seen" if percent else "not seen"
        foot = axes.get_xaxis_transform()
        axes.text(_day(date), 0.03, text, rotation=90, size=8, ha="center", transform=foot)
    ticks = [dates[0]]
    for date in dates:
        if _day(date) - _day(ticks[-1]) >= max(1, (last - first) / _MOST_TICKS):
            ticks.append(date)
    axes.set_xticks(
        list(map(_day, ticks)), ticks, rotation=30 if len(max(dates, key=len)) > 4 else 0
    )
    most = max(point.count or 0 for point in points)
    axes.set(xlim=(first - 2 * room, last + 2 * room), ylim=(0, 1.1 * max(most, 1)))
    axes.locator_params("y", integer=True, nbins=5)
    axes.grid(axis="y", color="#e3e7eb")
    return lines


def _day(date: str) -> int:
    """A year or a month stands at its middle."""
    middle = {4: "-07-01", 7: "-15"}.get(len(date), "")
    return datetime.date.fromisoformat(date + middle).toordinal()
