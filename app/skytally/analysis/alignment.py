"""How one date's pixels lie on another's: by their CRSs, and then by the imagery itself."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats
from skytally.geo.georeference import Georeference
from skytally.geo.polygons import valid_polygons
from skytally.geo.tiling import Rect, enclosing
from skytally.raster.base import Raster
from skytally.raster.warp import straightening
from skytally.vector.vectors import far_if_unplaced

PATCH = 384
PATCHES_PER_SIDE = 4
FINEST_M = 0.4  # a patch then spans 150 m, which is wide enough for any usual offset
USUAL_OFFSET_M = 20
_CLEAR_PEAK = 7.0  # standard deviations
_AGREE_PIXELS = 3.0
_FEATURELESS = 0.05  # grey levels


@dataclass(frozen=True)
class Alignment:
    before: Georeference
    after: Georeference
    offset: tuple[float, float] = (0.0, 0.0)  # metres east and north that the later date lies

    def __post_init__(self) -> None:
        if not (self.before.crs and self.after.crs):
            raise SkytallyError("Both scenes need a CRS to be compared.")

    @property
    def shift(self) -> Floats:
        """The offset in the later scene's pixels."""
        return np.array(self.offset) @ np.linalg.inv(self.after.steps)

    def to_after(self, pixels: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            moved = self.after.to_pixels(self.before.to_map(pixels), self.before.crs) + self.shift
        return far_if_unplaced(moved)

    def to_before(self, pixels: Floats) -> Floats:
        return self.before.to_pixels(self.after.to_map(pixels - self.shift), self.after.crs)

    def ground_in_after(self, ground: shapely.Geometry) -> shapely.Geometry:
        edges = shapely.segmentize(valid_polygons(ground), 2000)
        return valid_polygons(shapely.transform(edges, self.to_after))

    def overlap(self) -> shapely.Geometry:
        """In the later scene's pixels."""
        frames = (shapely.box(*each.extent) for each in (self.before, self.after))
        common = self.ground_in_after(next(frames)) & next(frames)
        if not common.area:
            raise SkytallyError("The two scenes do not overlap.")
        return common

    def linear_near(self, point: Floats) -> Floats:
        """The 2 x 3 map from earlier pixels to later ones that holds round this later pixel."""
        there = point + np.array([[0.0, 0], [100, 0], [0, 100]])
        return np.linalg.solve(np.column_stack([self.to_before(there), np.ones(3)]), there).T


def measure_offset(
    before: Raster, after: Raster, ground: shapely.Geometry
) -> tuple[float, float] | None:
    """By phase correlation on patches of `ground`, in later pixels. None if they do not agree."""
    alignment = Alignment(before.georeference, after.georeference)
    sizes = [np.hypot(*scene.georeference.steps.T) for scene in (before, after)]
    step = max(FINEST_M, *sizes[0], *sizes[1]) / sizes[1]  # later pixels to a patch's pixel
    left, top, right, bottom = ground.bounds
    span = np.minimum(PATCH * step, [right - left, bottom - top])
    counts = np.minimum(PATCHES_PER_SIDE, np.ceil([right - left, bottom - top] / span)).astype(int)
    peaks = []
    for y in np.linspace(top, bottom - span[1], counts[1]):
        for x in np.linspace(left, right - span[0], counts[0]):
            window = enclosing([x, y, x + span[0], y + span[1]]).clipped(after.extent)
            if peak := _correlate(before, after, alignment, window, step):
                peaks.append(peak)
    if not peaks:
        return None
    # Patches of water or of moved cargo go astray, so take the largest group that agrees.
    shifts, strength = np.array(peaks)[:, :2], np.array(peaks)[:, 2]
    agree = np.linalg.norm((shifts[:, None] - shifts) / step, axis=2) < _AGREE_PIXELS
    group = agree[(agree @ strength).argmax()]
    if strength[group].sum() < 0.4 * strength.sum():
        return None
    east, north = np.median(shifts[group], axis=0) @ after.georeference.steps
    return round(float(east), 2), round(float(north), 2)


def _correlate(
    before: Raster, after: Raster, alignment: Alignment, window: Rect, step: Floats
) -> tuple[float, float, float] | None:
    """The shift in later pixels, and how clear it is."""
    width, height = (np.array([window.width, window.height]) / step).astype(int).tolist()
    corners = window.corners
    earlier = alignment.to_before(corners)
    source = enclosing([earlier.min(axis=0), earlier.max(axis=0)]).clipped(before.extent)
    if source.is_empty or min(width, height) < 32:
        return None
    zoom = np.array([width, height]) / np.linalg.norm(earlier[[1, 3]] - earlier[0], axis=1)
    size = np.ceil(np.array([source.width, source.height]) * zoom.max()).astype(int)
    warp = straightening(earlier, source, size, (width, height))
    first = cv2.warpAffine(_texture(before, source, *size.tolist()), warp, (width, height))
    second = _texture(after, window, width, height)

    if min(first.std(), second.std()) < _FEATURELESS:
        return None
    taper = cv2.createHanningWindow((width, height), cv2.CV_32F) ** 0.5
    cross = np.fft.rfft2(second * taper) * np.fft.rfft2(first * taper).conj()
    # Half whitened: sharp enough to part rows of cars, without raising noise to the level of edges.
    surface = np.fft.fftshift(np.fft.irfft2(cross / (np.abs(cross) ** 0.7 + 1e-6), (height, width)))
    # A row of boats also matches itself one berth along, so the nearer of two peaks wins.
    metres = np.hypot(
        *np.ogrid[-(height // 2) : height - height // 2, -(width // 2) : width - width // 2]
    )
    metres = metres * float(np.hypot(*after.georeference.steps[0]) * step[0])
    likely = 0.5 + 0.5 / (1 + (metres / USUAL_OFFSET_M) ** 2)
    row, column = np.unravel_index((surface * likely)[1:-1, 1:-1].argmax(), (height - 2, width - 2))
    peak = surface[row : row + 3, column : column + 3]
    strength = float(peak[1, 1] / (surface.std() + 1e-9))
    if strength < _CLEAR_PEAK:
        return None
    fine = [(a - c) / (2 * (a - 2 * b + c) - 1e-9) for a, b, c in (peak[1], peak[:, 1])]
    x, y = column + 1 + fine[0] - width // 2, row + 1 + fine[1] - height // 2
    return x * window.width / width, y * window.height / height, strength


def _texture(scene: Raster, window: Rect, width: int, height: int) -> np.ndarray:
    """Detail without brightness, and nothing near nodata, whose edge would match itself."""
    colour, valid = scene.read_colour(window, width, height)
    grey = colour.mean(axis=0, dtype=np.float32)
    detail = grey - cv2.GaussianBlur(grey, (0, 0), 3)
    return (
        detail
        if valid is None
        else detail * cv2.erode(valid.astype(np.uint8), np.ones((19, 19), np.uint8))
    )
