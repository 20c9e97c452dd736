"""The scenes of one site and one date, read as one picture.

Scenes of one kind, which means one pixel size, data type and gain, form a layer and share a
stretch. Finer layers lie on top. A model searches each layer on its own grid, as a `Part`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import shapely
from msgspec.structs import replace

from skytally._util.words import plural
from skytally.geo import masks, regions
from skytally.geo.frames import PixelMap, common_frame
from skytally.geo.georeference import Georeference
from skytally.geo.tiling import enclosing
from skytally.raster.bands import Bands
from skytally.raster.base import Bounds, Canvas, Patch, Raster, georeference_remarks
from skytally.raster.cells import grown
from skytally.raster.layer import Layer
from skytally.raster.members import Member, Source, group_by_kind
from skytally.raster.stretch import Stretch, Values

CONTEXT_M = 300  # that a part sees of its neighbours, which holds half of the longest ship
_COLLAR_SIDE = 1024  # pixels, at which a scene's nodata is outlined
_SNAP = 1 / 64  # pixels, so that the edges of neighbours meet exactly


class Mosaic(Raster):
    """Reads like a `Scene`, in the pixels of `frame`, and opens only the files that a read needs.

    A member that cannot be read is nodata, and is named in `failures`. With `strict` it raises.
    """

    def __init__(
        self, members: Sequence[Member], frame: Georeference | None = None, strict: bool = False
    ) -> None:
        self.members, self.strict = list(members), strict
        self._sources = [Source(member, strict) for member in members]
        self._kinds = [Layer(kind, _grid_of(kind)) for kind in group_by_kind(self._sources)]
        self.georeference = frame or common_frame([kind.georeference for kind in self._kinds])
        self.extent, self.path = self.georeference.extent, self._sources[0].path
        self._layers = [
            kind
            if kind.georeference == self.georeference
            else Layer(kind.sources, self.georeference)
            for kind in self._kinds
        ]
        self._describe([source.profile for kind in self._kinds for source in kind.sources])

    def close(self) -> None:
        for source in self._sources:
            source.close()

    @property
    def name(self) -> str:
        return _name(self._sources)

    @property
    def files(self) -> list[Path]:
        return [source.path for source in self._sources]

    @property
    def failures(self) -> dict[str, str]:
        return {str(source.path): source.failure for source in self._sources if source.failure}

    @property
    def remarks(self) -> list[str]:
        return _remarks(self._sources)

    @cached_property
    def footprint(self) -> shapely.Geometry:
        return _union(outline for layer in self._layers for outline in layer.outlines)

    @cached_property
    def samples(self) -> Values:
        return self._kinds[0].samples if len(self._kinds) == 1 else super().samples

    @cached_property
    def stretch(self) -> Stretch:
        """Layers of several kinds share no values, so they are read as colour already."""
        return self._kinds[0].stretch if len(self._kinds) == 1 else Stretch((0,) * 3, (255,) * 3)

    def read(self, bounds: Bounds, width: int, height: int) -> Patch:
        return self._compose(bounds, width, height, Layer.read)

    def read_direct(self, bounds: Bounds, width: int, height: int, average: bool = True) -> Patch:
        return self._compose(bounds, width, height, partial(Layer.read_direct, average=average))

    def unread(self, ground: shapely.Geometry) -> shapely.Geometry:
        return regions.union([layer.unread(ground) for layer in self._layers])

    def parts(self) -> list[Raster]:
        return [Part(self, index) for index in range(len(self._kinds))]

    def opener(self) -> Callable[[], Raster]:
        pairs = zip(self.members, self._sources, strict=True)
        members = [replace(m, path=str(s.path.absolute()), profile=s.profile) for m, s in pairs]
        return partial(Mosaic, members, self.georeference, self.strict)

    def with_bands(self, bands: tuple[int, ...]) -> "Mosaic":
        """The same with other bands, in the members that have them."""
        members = []
        for member, source in zip(self.members, self._sources, strict=True):
            profile = source.profile
            if max(bands) <= profile.band_count > 1:
                profile = replace(profile, bands=Bands(bands), planes=len(bands))
                member = replace(member, options=replace(member.options, bands=bands))
            members.append(replace(member, profile=profile))
        return Mosaic(members, self.georeference, self.strict)

    def _compose(
        self, bounds: Bounds, width: int, height: int, read: Callable[..., Patch]
    ) -> Patch:
        if len(self._layers) == 1:
            return read(self._layers[0], bounds, width, height)
        return _in_colour(zip(self._layers, self._kinds, strict=True), bounds, width, height, read)

    @cached_property
    def _grounds(self) -> list[shapely.Geometry]:
        """Where each layer is on top. Its nodata belongs to the layers that lie beneath."""
        outlines = [_union(layer.outlines) for layer in self._layers]
        grounds: list[shapely.Geometry] = []
        for index, layer in enumerate(self._layers):
            beneath = _union(outlines[index + 1 :])
            holes = [_nodata(layer, outline & beneath) for outline in layer.outlines if beneath]
            taken = _union([*grounds, *holes])
            grounds.append(_union([regions.without_slivers(outlines[index] - taken)]))
        return grounds


class Part(Layer):
    """One layer of a mosaic on its own grid. In colour, the others show round it and in its gaps.

    So an object on a seam is seen whole, and a coarse scene is searched at its own scale.
    """

    def __init__(self, mosaic: Mosaic, index: int) -> None:
        self._mosaic, self._index, self._kind = mosaic, index, mosaic._kinds[index]
        others = [kind for kind in mosaic._kinds if kind is not self._kind]
        size = self._kind.georeference.pixel_size
        reach = 0 if size is None else round(CONTEXT_M / size.min())
        grid = common_frame([kind.georeference for kind in (self._kind, *others)], reach)
        super().__init__(self._kind.sources, grid)
        self._neighbours = [(Layer(kind.sources, grid), kind) for kind in others]

    def close(self) -> None:
        self._mosaic.close()

    @property
    def name(self) -> str:
        return _name(self.sources)

    @property
    def failures(self) -> dict[str, str]:
        return self._mosaic.failures

    @property
    def remarks(self) -> list[str]:
        return _remarks(self.sources)

    @cached_property
    def to_frame(self) -> PixelMap:
        return PixelMap(self.georeference, self._mosaic.georeference)

    @cached_property
    def footprint(self) -> shapely.Geometry:
        return self._mosaic._grounds[self._index]

    @cached_property
    def stretch(self) -> Stretch:
        return self._kind.stretch

    def read_colour(self, bounds: Bounds, width: int, height: int) -> Patch:
        if not self._neighbours:
            return super().read_colour(bounds, width, height)
        layers = [(self, self._kind), *self._neighbours]
        return _in_colour(layers, bounds, width, height, Layer.read)

    def opener(self) -> Callable[[], Raster]:
        return partial(_open_part, self._mosaic.opener(), self._index)


def _open_part(open_mosaic: Callable[[], Raster], index: int) -> Raster:
    return open_mosaic().parts()[index]


def _grid_of(kind: Sequence[Source]) -> Georeference:
    """In the CRS that most of them have, so that the fewest are warped."""
    counts = Counter(source.georeference.crs for source in kind)
    return common_frame(sorted((s.georeference for s in kind), key=lambda g: -counts[g.crs]))


def _in_colour(
    layers: Iterable[tuple[Layer, Layer]],
    bounds: Bounds,
    width: int,
    height: int,
    read: Callable[..., Patch],
) -> Patch:
    """Each layer comes with the one whose stretch it takes."""
    canvas = Canvas(3, width, height, "uint8")
    for layer, kind in layers:
        if len(layer.under(bounds)) and not canvas.is_filled(canvas.extent):
            values, valid = read(layer, bounds, width, height)
            canvas.fill(canvas.extent, Patch(kind.stretch.apply(values), valid))
    return canvas.patch()


def _nodata(layer: Layer, region: shapely.Geometry) -> shapely.Geometry:
    """The part of `region` in which the layer has no pixels, and a little more."""
    if region.buffer(-1).is_empty:
        return shapely.Polygon()
    window = enclosing(region.bounds).clipped(layer.extent)
    size = np.array([window.width, window.height])
    shape = np.minimum(size, _COLLAR_SIDE)
    valid = layer.read_direct(window, int(shape[0]), int(shape[1]), average=False).valid
    if valid is None:
        return shapely.Polygon()
    holes = masks.polygons(grown(~valid, 1))
    return shapely.transform(holes, lambda points: points * size / shape + window[:2]) & region


def _union(shapes: Iterable[shapely.Geometry]) -> shapely.Geometry:
    return regions.union([shapely.Polygon(), *shapes], grid_size=_SNAP).simplify(0)


def _name(sources: Sequence[Source]) -> str:
    first, others = sources[0].path.name, len(sources) - 1
    return f"{first} and {plural(others, 'other scene')}" if others else first


def _remarks(sources: Sequence[Source]) -> list[str]:
    each = (
        remark
        for source in sources
        for remark in (source.profile.bands.remark, *georeference_remarks(source.georeference))
    )
    return list(dict.fromkeys(filter(None, each)))
