"""What searching one tile gives."""

from dataclasses import dataclass, field

import shapely

from skytally.inference.detections import Detections


@dataclass(frozen=True)
class TileResult:
    """In the pixels of the scene or mosaic. A box near a seam may come again with the next tile."""

    detections: Detections = field(default_factory=Detections)
    # The ground that a tile of the fine pass answers for.
    visited: shapely.Geometry = field(default_factory=shapely.Polygon)
    # The part of it that shows the ground.
    surveyed: shapely.Geometry = field(default_factory=shapely.Polygon)
    # The part that was searched, but looks like cloud or fill. The rest has no pixels.
    obscured: shapely.Geometry = field(default_factory=shapely.Polygon)
    visited_coarsely: shapely.Geometry = field(default_factory=shapely.Polygon)
    # By path, the scenes of a mosaic that could not be read. Their ground was not visited.
    failures: dict[str, str] = field(default_factory=dict)
