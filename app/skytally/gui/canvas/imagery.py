"""The picture on the map: a backdrop of the whole survey, and the view in full detail."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QObject, QRectF, Signal
from PySide6.QtGui import QImage, QPainter

from skytally.errors import SkytallyError
from skytally.geo.tiling import Rect, cores, enclosing
from skytally.gui.memory import release_freed_memory
from skytally.gui.scene_files import Bands, SceneFiles
from skytally.gui.session import Session
from skytally.gui.widgets import to_image, to_rect
from skytally.project.survey import Survey
from skytally.raster.base import Bounds, Patch, Raster
from skytally.raster.chips import to_rgba
from skytally.raster.pyramid import Pyramid
from skytally.raster.stretch import Stretch

BACKDROP_SIDE = 2560
SKETCH_SIDE = 28
PICTURES_KEPT = 6  # so that stepping back to a date reads nothing
PIXELS_PER_READ = 8_000_000  # a read that is no longer wanted stops after this many

Piece = tuple[QRectF, QImage]


def _piece(bounds: Bounds, patch: Patch, stretch: Stretch) -> Piece:
    formats = QImage.Format  # these two are the ones that Qt draws quickly
    kind = formats.Format_RGB32 if patch.valid is None else formats.Format_ARGB32_Premultiplied
    return to_rect(bounds), to_image(to_rgba(patch, stretch)).convertToFormat(kind)


@dataclass(frozen=True)
class Style:
    """Bands and contrast for the eye. The model's own black is 0, and its white is 1."""

    bands: Bands = None
    black: float = 0.0
    white: float = 1.0
    gamma: float = 1.0

    def stretch(self, raster: Raster) -> Stretch:
        """May read the raster, so only for workers."""
        base = raster.stretch
        low, span = np.array(base.low), np.subtract(base.high, base.low)
        lows, highs = (tuple((low + share * span).tolist()) for share in (self.black, self.white))
        return Stretch(lows, highs, base.gamma * self.gamma)


@dataclass(frozen=True)
class Request:
    """`bounds` of the scene, with `step` scene pixels to each pixel shown."""

    bounds: Rect
    step: float

    def read(self, source: Pyramid) -> Iterator[tuple[Bounds, Patch]]:
        left, top, right, _ = self.bounds
        width, height = (
            math.ceil(side / self.step) for side in (self.bounds.width, self.bounds.height)
        )
        cost = 4 if source.is_quick(self.step) else self.step**2
        tall = self.bounds.height / height
        for part in cores(
            Rect(0, 0, width, height), width, max(1, int(PIXELS_PER_READ / width / cost))
        ):
            bounds = left, top + part.top * tall, right, top + part.bottom * tall
            yield bounds, source.read(bounds, width, part.height)


class Layer(pg.GraphicsObject):
    """A picture in pieces, which can be shown as they are read."""

    def __init__(self) -> None:
        super().__init__()
        self._bounds = QRectF()
        self.pieces: list[Piece] = []

    def show_pieces(self, pieces: list[Piece], extent: Rect) -> None:
        self.prepareGeometryChange()
        self._bounds = to_rect(extent)
        self.pieces = pieces
        self.update()

    def boundingRect(self) -> QRectF:
        return self._bounds

    def paint(self, painter: QPainter, *_: object) -> None:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        for place, image in self.pieces:
            painter.drawImage(place, image)


class _Picture:
    """What has been read of one survey."""

    def __init__(self, files: SceneFiles, survey: Survey, bands: Bands) -> None:
        self.survey, self.extent = survey, survey.georeference.extent
        self.step = max(1.0, max(self.extent) / BACKDROP_SIDE)  # of the backdrop
        self.backdrop: list[Piece] = []
        self.detail: list[Piece] = []
        self.is_whole = False
        self._open = partial(files.open, survey, bands)
        self._source: Pyramid | None = None
        self._lock = threading.Lock()

    def source(self) -> Pyramid:
        """Only for workers."""
        with self._lock:
            self._source = self._source or Pyramid(self._open())
            return self._source


class Imagery(QObject):
    pixels_arrived = Signal()
    style_changed = Signal(Style)

    def __init__(self, session: Session, survey: Survey, files: SceneFiles | None = None) -> None:
        """`files` is that of the survey's project, if that is not the session's."""
        super().__init__(session)
        self.backdrop, self.detail, self.style = Layer(), Layer(), Style()
        self.files = files or session.files
        self._session = session
        self._backdrop_worker, self._detail_worker = session.new_worker(), session.new_worker()
        self._detail_worker.failed.disconnect()  # the backdrop reads it all, and reports it once
        self._pictures: dict[int, _Picture] = {}
        self._picture: _Picture | None = None
        self._patches: list[tuple[Bounds, Patch]] = []  # kept, so that new contrast reads nothing
        self._wanted: Request | None = None
        session.closing.connect(self.close)
        self.files.reloaded.connect(self._forget)
        self.show(survey)

    def show(self, survey: Survey) -> None:
        picture = self._pictures.pop(survey.number, None)
        picture = picture or _Picture(self.files, survey, self.style.bands)
        self._picture = self._pictures[survey.number] = picture
        if len(self._pictures) > PICTURES_KEPT:
            del self._pictures[next(iter(self._pictures))]
        self._patches, self._wanted = [], None
        self._lay_out(picture)
        if not picture.is_whole:
            self._read_backdrop_soon(picture)

    def restyle(self, style: Style) -> None:
        former, same_bands = self._picture, style.bands == self.style.bands
        if former is None or style == self.style:
            return
        self.style, wanted = style, self._wanted
        self._pictures = {former.survey.number: former}
        if same_bands and self._patches:
            self._restretch(former)
        else:
            picture = _Picture(self.files, former.survey, style.bands)
            picture.backdrop, picture.detail = former.backdrop, former.detail  # until the new come
            self._pictures[former.survey.number] = picture
            self.show(former.survey)
        if wanted:
            self._request(Request(wanted.bounds, wanted.step))
        self.style_changed.emit(style)

    def follow(self, view: Bounds, step: float) -> None:
        """`step` is scene pixels to one pixel of the screen."""
        if (picture := self._picture) is None:
            return
        bounds = enclosing(view).grown(math.ceil(64 * step)).clipped(picture.extent)
        # A backdrop of the scene's own pixels needs no detail, unless it would shimmer when shrunk.
        needless = picture.step == 1 and step < 1.5
        if bounds.is_empty or needless or step >= picture.step > 1:
            self._wanted, picture.detail = None, []
            self._lay_out(picture)
        else:
            self._request(Request(bounds, max(1.0, step)))

    def close(self) -> None:
        """Stop reading."""
        self._picture = self._wanted = None
        self._pictures.clear()

    def _forget(self) -> None:
        self._pictures.clear()

    def _lay_out(self, picture: _Picture) -> None:
        if picture is self._picture:
            self.backdrop.show_pieces(picture.backdrop, picture.extent)
            self.detail.show_pieces(picture.detail, picture.extent)
            self.pixels_arrived.emit()

    def _pieces(self, picture: _Picture, patches: list[tuple[Bounds, Patch]]) -> list[Piece]:
        raster = picture.source().scene
        if failures := raster.failures:
            self.files.report(picture.survey, failures)
        stretch = self.style.stretch(raster)
        return [_piece(bounds, patch, stretch) for bounds, patch in patches]

    def _request(self, request: Request) -> None:
        picture, self._wanted = self._picture, request
        assert picture

        def read() -> list[Piece]:
            patches: list[tuple[Bounds, Patch]] = []
            for part in request.read(picture.source()):
                if request is not self._wanted and patches:
                    return []
                patches.append(part)
            return self._pieces(picture, patches)

        def show(pieces: list[Piece]) -> None:
            if pieces and self._wanted:
                picture.detail = pieces
                self._lay_out(picture)

        self._detail_worker.replace(read, show)

    def _restretch(self, picture: _Picture) -> None:
        def show(pieces: list[Piece]) -> None:
            picture.backdrop, picture.is_whole = pieces, True
            self._lay_out(picture)

        picture.is_whole = False
        self._backdrop_worker.replace(partial(self._pieces, picture, self._patches), show)

    def _read_backdrop_soon(self, picture: _Picture) -> None:
        def done(patches: list[tuple[Bounds, Patch]]) -> None:
            if patches and picture is self._picture:
                self._patches = patches
                self._restretch(picture)

        def failed(error: Exception) -> None:
            """In a job, a scene that cannot be read is named and hatched, and stops nothing."""
            if self._session.is_one_scene or not isinstance(error, SkytallyError):
                self._session.failed.emit(error)
            else:
                self.files.report_all(picture.survey, error)

        self._backdrop_worker.replace(partial(self._read_backdrop, picture), done, failed)

    def _read_backdrop(self, picture: _Picture) -> list[tuple[Bounds, Patch]]:
        """A slow scene is first sketched from a few pixels, then sharpened piece by piece."""
        release_freed_memory()
        source, patches = picture.source(), []

        def add(pieces: list[Piece]) -> None:
            picture.backdrop = [*picture.backdrop, *pieces]
            self._lay_out(picture)

        def show(bounds: Bounds, patch: Patch) -> bool:
            self._backdrop_worker.post(partial(add, self._pieces(picture, [(bounds, patch)])))
            return picture is self._picture

        if source.is_missing:
            show(picture.extent, source.scene.sketch(SKETCH_SIDE, SKETCH_SIDE))
            with closing(source.build()) as parts:
                if not all(show(bounds, _thinned(patch)) for bounds, patch in parts):
                    return []
        for part in Request(picture.extent, picture.step).read(source):
            patches.append(part)
            if not show(*part):
                return []
        return patches


def _thinned(patch: Patch) -> Patch:
    return Patch(patch.values[:, ::8, ::8], None if patch.valid is None else patch.valid[::8, ::8])
