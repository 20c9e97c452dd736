"""Ground that has pixels and shows nothing: opaque cloud, and fill that was not declared.

It is judged from the scene's own values, in fixed chunks that each see their neighbours. So the
answer does not depend on the stretch, on the model's resolution or on where its tiles fall.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np
import shapely

from skytally.geo.boxes import Flags, Floats
from skytally.geo.masks import polygons
from skytally.geo.tiling import Rect, cores, enclosing
from skytally.raster.cells import Cells, measure, shrunk
from skytally.raster.cloud import find_cloud
from skytally.raster.fill import find_fill
from skytally.raster.levels import Levels, fit_levels
from skytally.raster.stretch import Bytes, Stretch, Values

Read = Callable[[Rect, int, int], tuple[Values, Flags | None]]

CELL_M = 2.0
_CHUNK, _CONTEXT = 128, 96  # cells
_MOST_PIXELS = 16  # read along a cell's side
_CORE_DETAIL, _FRINGE_DETAIL = 10, 16  # in 8-bit levels, with room for a steep stretch
_MARGIN_M = 8  # that a tile sees beyond its own ground, at the least
_CHUNKS_KEPT = 256  # about 90 MB


class Obscured:
    def __init__(
        self, read: Read, extent: Rect, pixel_size: Floats, probes: Sequence[Rect]
    ) -> None:
        self._read, self._extent, self._probes = read, extent, probes
        self._step = 2 * np.round(CELL_M / 2 / pixel_size).clip(2).astype(int)  # pixels in a cell
        self._cell_m = float(np.sqrt((self._step * pixel_size).prod()))
        self._grid = Rect(0, 0, *(extent[2:] // self._step).tolist())
        self._chunk = lru_cache(_CHUNKS_KEPT)(self._measure)
        self._verdict = lru_cache(4 * _CHUNKS_KEPT)(self._judge)

    def within(self, bounds: Floats) -> shapely.Geometry:
        """In scene pixels. It may reach a little beyond `bounds`."""
        wanted = self._cells_under(bounds)
        if wanted.is_empty:
            return shapely.Polygon()
        mask = np.zeros((wanted.height, wanted.width), bool)
        for chunk in self._chunks_under(wanted):
            shared = chunk.clipped(wanted)
            mask[shared.slices(wanted)] = self._verdict(chunk)[shared.slices(chunk)]

        def to_scene(points: Floats) -> Floats:
            cells = points + wanted[:2]  # the last cell takes in the pixels that are left over
            return np.where(cells == self._grid[2:], self._extent[2:], cells * self._step)

        return shapely.transform(polygons(mask), to_scene)

    def may_be_in(self, colour: Bytes, valid: Flags | None, gsd: float, stretch: Stretch) -> bool:
        """A quick look at a picture that is in hand, which rules out most tiles of most scenes."""
        if self._grid.is_empty:
            return False
        step = 2 * max(1, round(CELL_M / 2 / gsd))
        rows, columns = (side // step for side in colour.shape[1:])
        if min(rows, columns) < 3:
            return True
        whole, skip = np.s_[: rows * step, : columns * step], 2 if step % 4 == 0 else 1
        green = np.ascontiguousarray(colour[1][whole][::skip, ::skip])
        cells = measure(green[None], None, rows, columns)
        usable = True if valid is None else valid[whole][::step, ::step]
        dark, lift = self._levels.dark, self._levels.bright - self._levels.black
        dimmest = stretch.apply((dark + 0.9 * lift)[:, None, None])[1].item()
        # An 8-bit scene of nothing but cloud is stretched until its billows look like detail.
        detail = cells.detail * (
            (stretch.high[0] - stretch.low[0]) / 255 if self._levels.is_8_bit else 1
        )
        bright = (cells.grey >= dimmest) & (detail < _FRINGE_DETAIL) & usable
        # What is too narrow for a cloud may be the fringe of one, if it meets the picture's edge.
        reach = max(1, round(_MARGIN_M / (step * gsd)) - 1)
        seeds = shrunk(bright, reach)
        seeds[1:-1, 1:-1] = shrunk(bright & (detail < _CORE_DETAIL), reach + 1)[1:-1, 1:-1]
        return bool(seeds.any() or shrunk(cells.constant & usable, 1).any())

    @cached_property
    def _levels(self) -> Levels:
        if self._grid.width * self._grid.height <= 4 * _CHUNK**2:
            probes = list(map(self._chunk, self._chunks_under(self._grid)))
        else:
            probes = [self._measure(self._cells_under(np.array(probe))) for probe in self._probes]
        is_8_bit = self._read(Rect(0, 0, 1, 1), 1, 1)[0].dtype == np.uint8
        return fit_levels(probes, is_8_bit)

    def _cells_under(self, bounds: Floats) -> Rect:
        return enclosing(bounds / np.tile(self._step, 2)).grown(1).clipped(self._grid)

    def _chunks_under(self, cells: Rect) -> list[Rect]:
        return cores(enclosing(cells, _CHUNK).clipped(self._grid), _CHUNK)

    def _measure(self, cells: Rect) -> Cells:
        wider = cells.grown(1).clipped(self._grid)
        window = Rect(*np.multiply(wider, np.tile(self._step, 2)).tolist())
        size = np.where(self._step > _MOST_PIXELS, 4, self._step) * (wider.width, wider.height)
        values, valid = self._read(window, *size.tolist())
        return measure(values, valid, wider.height, wider.width).part(*cells.slices(wider))

    def _judge(self, chunk: Rect) -> Flags:
        seen = chunk.grown(_CONTEXT).clipped(self._grid)
        shape = (seen.height, seen.width)
        cells = Cells._make(np.empty(f.shape[:-2] + shape, f.dtype) for f in self._chunk(chunk))
        for neighbour in self._chunks_under(seen):
            shared = neighbour.clipped(seen)
            for whole, part in zip(cells, self._chunk(neighbour), strict=True):
                whole[..., *shared.slices(seen)] = part[..., *shared.slices(neighbour)]
        found = find_fill(cells, self._levels, self._cell_m, self._step.min())
        found |= find_cloud(cells, self._levels, self._cell_m)
        return found[chunk.slices(seen)].copy()
