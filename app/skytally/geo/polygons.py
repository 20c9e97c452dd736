"""Repairing the polygons that people draw."""

from typing import Any

import shapely


def valid_polygons(shapes: Any) -> Any:
    """All the ground that each outline encloses, however it crosses itself, less its holes.

    Takes one geometry or an array. Call it before any other operation: `segmentize`, `buffer` and
    the overlays each drop a lobe of a self-crossing polygon, or raise.
    """
    return shapely.make_valid(shapes, method="structure", keep_collapsed=False)
