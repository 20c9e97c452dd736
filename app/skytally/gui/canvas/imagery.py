"""The picture on the map: a backdrop of the whole scene, and the view in full detail."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import pyqtgraph as pg
from PySide6.QtCore import QObject, QRectF, Signal
from PySide6.QtGui import QImage, QPainter

from skytally.geo.tiling import Rect, cores, enclosing
from skytally.gui.session import Session
from skytally.gui.widgets import to_image, to_rect
from skytally.raster.base import Raster
from skytally.raster.chips import to_rgba
from skytally.raster.pyramid import Pyramid
from skytally.raster.scene import Bounds, Patch, Scene
from skytally.raster.stretch import Stretch

BACKDROP_SIDE = 2560
SKETCH_SIDE = 28
PIXELS_PER_READ = 8_000_000  # a read that is no longer wanted stops after this many

Piece = tuple[QRectF, QImage]


def _piece(bounds: Bounds, patch: Patch, stretch: Stretch) -> Piece:
    formats = QImage.Format  # these two are the ones that Qt draws quickly
    kind = formats.Format_RGB32 if patch.valid is None else formats.Format_ARGB32_Premultiplied
    return to_rect(bounds), to_image(to_rgba(patch, stretch)).convertToFormat(kind)


@dataclass(frozen=True)
class Request:
    """`bounds` of the scene, with `step` scene pixels to each pixel shown."""

    source: Pyramid
    bounds: Rect
    step: float

    def read(self) -> Iterator[tuple[Bounds, Patch]]:
        left, top, right, _ = self.bounds
        width, height = (
            math.ceil(side / self.step) for side in (self.bounds.width, self.bounds.height)
        )
        cost = 4 if self.source.is_quick(self.step) else self.step**2
        tall = self.bounds.height / height
        for part in cores(
            Rect(0, 0, width, height), width, max(1, int(PIXELS_PER_READ / width / cost))
        ):
            bounds = left, top + part.top * tall, right, top + part.bottom * tall
            yield bounds, self.source.read(bounds, width, part.height)


class Layer(pg.GraphicsObject):
    """A picture in pieces, which can be shown as they are read."""

    def __init__(self, extent: Rect) -> None:
        super().__init__()
        self._bounds = to_rect(extent)
        self.pieces: list[Piece] = []

    def show_pieces(self, pieces: list[Piece]) -> None:
        self.pieces = pieces
        self.update()

    def boundingRect(self) -> QRectF:
        return self._bounds

    def paint(self, painter: QPainter, *_: object) -> None:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        for place, image in self.pieces:
            painter.drawImage(place, image)


class Imagery(QObject):
    """Its bands and contrast are for the eye alone: the model reads `session.scene` itself."""

    pixels_arrived = Signal()
    stretch_changed = Signal(object)

    def __init__(self, session: Session, scene: Scene) -> None:
        super().__init__(session)
        self._source = Pyramid(scene)
        self.backdrop, self.detail = Layer(self.scene.extent), Layer(self.scene.extent)
        self._stretch: Stretch | None = None
        self._backdrop_worker, self._detail_worker = session.new_worker(), session.new_worker()
        self._detail_worker.failed.disconnect()  # the backdrop reads it all, and reports it once
        self._backdrop_step = max(1.0, max(self.scene.extent) / BACKDROP_SIDE)
        self._patches: list[tuple[Bounds, Patch]] = []  # kept, so that new contrast reads nothing
        self._wanted: Request | None = None
        self._closed = False
        session.closing.connect(self._close)
        self._read_backdrop_soon()

    @property
    def scene(self) -> Raster:
        return self._source.scene

    def stretch(self) -> Stretch:
        """May read the scene, so only for workers."""
        return self._stretch or self.scene.stretch

    def restyle(self, scene: Scene, stretch: Stretch) -> None:
        self._stretch = stretch
        if scene is not self.scene:
            self._source, self._patches = Pyramid(scene), []
            self._read_backdrop_soon()
        elif self._patches:
            self._backdrop_worker.replace(partial(self._pieces, self._patches), self._show_backdrop)
        if self._wanted:
            self._request(Request(self._source, self._wanted.bounds, self._wanted.step))
        self.stretch_changed.emit(stretch)

    def follow(self, view: Bounds, step: float) -> None:
        """`step` is scene pixels to one pixel of the screen."""
        bounds = enclosing(view).grown(math.ceil(64 * step)).clipped(self.scene.extent)
        # A backdrop of the scene's own pixels needs no detail, unless it would shimmer when shrunk.
        needless = self._backdrop_step == 1 and step < 1.5
        if bounds.is_empty or needless or step >= self._backdrop_step > 1:
            self._wanted = None
            self.detail.show_pieces([])
        else:
            self._request(Request(self._source, bounds, max(1.0, step)))

    def _close(self) -> None:
        self._closed, self._wanted = True, None

    def _pieces(self, patches: list[tuple[Bounds, Patch]]) -> list[Piece]:
        return [_piece(bounds, patch, self.stretch()) for bounds, patch in patches]

    def _request(self, request: Request) -> None:
        self._wanted = request
        self._detail_worker.replace(
            partial(self._read_detail, request), partial(self._show_detail, request)
        )

    def _read_detail(self, request: Request) -> list[Piece]:
        patches: list[tuple[Bounds, Patch]] = []
        for part in request.read():
            if request is not self._wanted and patches:
                return []
            patches.append(part)
        return self._pieces(patches)

    def _show_detail(self, request: Request, pieces: list[Piece]) -> None:
        if pieces and self._wanted and self._wanted.source is request.source:
            self.detail.show_pieces(pieces)
            self.pixels_arrived.emit()

    def _read_backdrop_soon(self) -> None:
        source = self._source

        def done(patches: list[tuple[Bounds, Patch]]) -> None:
            if source is self._source:
                self._patches = patches
                self._backdrop_worker.replace(partial(self._pieces, patches), self._show_backdrop)

        self._backdrop_worker.replace(partial(self._read_backdrop, source), done)

    def _read_backdrop(self, source: Pyramid) -> list[tuple[Bounds, Patch]]:
        """A slow scene is first sketched from a few pixels, then sharpened piece by piece."""
        scene, patches = source.scene, []

        def show(bounds: Bounds, patch: Patch) -> bool:
            piece = _piece(bounds, patch, self.stretch())
            self._backdrop_worker.post(lambda: self._show_backdrop([*self.backdrop.pieces, piece]))
            return source is self._source and not self._closed

        if source.is_missing:
            show(scene.extent, scene.sketch(SKETCH_SIDE, SKETCH_SIDE))
            with closing(source.build()) as parts:
                if not all(show(bounds, _thinned(patch)) for bounds, patch in parts):
                    return []
        for part in Request(source, scene.extent, self._backdrop_step).read():
            patches.append(part)
            if not show(*part):
                break
        return patches

    def _show_backdrop(self, pieces: list[Piece]) -> None:
        self.backdrop.show_pieces(pieces)
        self.pixels_arrived.emit()


def _thinned(patch: Patch) -> Patch:
    return Patch(patch.values[:, ::8, ::8], None if patch.valid is None else patch.valid[::8, ::8])
