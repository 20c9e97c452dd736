"""The picture on the map: a backdrop of the whole scene, and the view in full detail."""

import math
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QObject, QRectF, Signal
from PySide6.QtGui import QImage, QPainter

from skytally.geometry.tiling import Rect, cores, enclosing
from skytally.gui.session import Session
from skytally.gui.widgets import to_image
from skytally.raster.scene import Bounds, Patch, Scene
from skytally.raster.stretch import Bytes, Stretch

BACKDROP_SIDE = 3072
PIXELS_PER_READ = 8_000_000  # a read that is no longer wanted stops after this many


def to_rgba(patch: Patch, stretch: Stretch) -> Bytes:
    colour = stretch.apply(patch.values)
    alpha = (
        np.full_like(colour[0], 255) if patch.valid is None else patch.valid.view(np.uint8) * 255
    )
    return np.asarray(cv2.merge([*colour, alpha]))


@dataclass(frozen=True)
class Request:
    """`bounds` of the scene, with `step` scene pixels to each pixel shown."""

    scene: Scene
    bounds: Rect
    step: float

    def strips(self) -> list[tuple[Bounds, int, int]]:
        width, height = (
            math.ceil(side / self.step) for side in (self.bounds.width, self.bounds.height)
        )
        rows = max(1, int(PIXELS_PER_READ / self.bounds.width / self.step))
        left, top, right, _ = self.bounds
        tall = self.bounds.height / height
        return [
            ((left, top + part.top * tall, right, top + part.bottom * tall), width, part.height)
            for part in cores(Rect(0, 0, width, height), width, rows)
        ]


class Layer(pg.GraphicsObject):
    """A picture in horizontal strips, which can be shown as they are read."""

    def __init__(self, extent: Rect) -> None:
        super().__init__()
        self._bounds = QRectF(*extent)
        self.strips: list[tuple[QRectF, QImage]] = []

    def show_strips(self, strips: list[tuple[QRectF, QImage]]) -> None:
        self.strips = strips
        self.update()

    def boundingRect(self) -> QRectF:
        return self._bounds

    def paint(self, painter: QPainter, *_: object) -> None:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        for place, image in self.strips:
            painter.drawImage(place, image)


def _strip(bounds: Bounds, patch: Patch, stretch: Stretch) -> tuple[QRectF, QImage]:
    left, top, right, bottom = bounds
    image = to_image(to_rgba(patch, stretch))
    kind = (
        QImage.Format.Format_RGB32
        if patch.valid is None
        else QImage.Format.Format_ARGB32_Premultiplied
    )
    return QRectF(left, top, right - left, bottom - top), image.convertToFormat(
        kind
    )  # Qt's quick ones


class Imagery(QObject):
    """Its bands and contrast are for the eye alone: the model reads `session.scene` itself."""

    backdrop_changed = Signal()
    restyled = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.scene = session.scene
        self.backdrop, self.detail = Layer(self.scene.extent), Layer(self.scene.extent)
        self._stretch: Stretch | None = None
        self._backdrop_worker, self._detail_worker = session.new_worker(), session.new_worker()
        self._backdrop_patches: tuple[Scene, list[Patch]] = self.scene, []
        self._backdrop_step = max(1.0, max(self.scene.extent) / BACKDROP_SIDE)
        self._wanted: Request | None = None
        self._look: object = None
        self._detail_worker.failed.disconnect()  # the backdrop reads it all, and reports it once
        self.restyle(self.scene, None)

    def stretch(self) -> Stretch:
        """May read the scene, so only for workers."""
        return self._stretch or self.scene.stretch

    def restyle(self, scene: Scene, stretch: Stretch | None) -> None:
        self.scene, self._stretch, self._look = scene, stretch, object()
        self._backdrop_worker.replace(
            partial(self._read_backdrop, scene, self._look), lambda _: None
        )
        if self._wanted:
            self._request(Request(scene, self._wanted.bounds, self._wanted.step))
        self.restyled.emit()

    def follow(self, view: Bounds, step: float) -> None:
        """`step` is scene pixels to one pixel of the screen."""
        bounds = enclosing(view).grown(math.ceil(64 * step)).clipped(self.scene.extent)
        # A backdrop of the scene's own pixels needs no detail, unless it would shimmer when shrunk.
        needless = self._backdrop_step == 1 and step < 1.5
        if bounds.is_empty or needless or step >= self._backdrop_step > 1:
            self._wanted = None
            self.detail.show_strips([])
        else:
            self._request(Request(self.scene, bounds, max(1.0, step)))

    def close(self) -> None:
        self._look = self._wanted = None

    def _request(self, request: Request) -> None:
        self._wanted = request
        self._detail_worker.replace(
            partial(self._read_detail, request), partial(self._show_detail, request)
        )

    def _read_detail(self, request: Request) -> list[tuple[QRectF, QImage]]:
        strips: list[tuple[QRectF, QImage]] = []
        for bounds, width, height in request.strips():
            if request is not self._wanted and strips:
                return []
            strips.append(_strip(bounds, request.scene.read(bounds, width, height), self.stretch()))
        return strips

    def _show_detail(self, request: Request, strips: list[tuple[QRectF, QImage]]) -> None:
        if strips and self._wanted and self._wanted.scene is request.scene:
            self.detail.show_strips(strips)

    def _read_backdrop(self, scene: Scene, look: object) -> None:
        if self._backdrop_patches[0] is not scene:
            self._backdrop_patches = scene, []
        patches = self._backdrop_patches[1]  # kept, so that a change of contrast reads nothing
        for index, (bounds, *size) in enumerate(
            Request(scene, scene.extent, self._backdrop_step).strips()
        ):
            if look is not self._look:
                return
            if index == len(patches):
                patches.append(scene.read(bounds, *size))
            strip = _strip(bounds, patches[index], self.stretch())
            self._backdrop_worker.post(partial(self._show_backdrop, index, strip))

    def _show_backdrop(self, index: int, strip: tuple[QRectF, QImage]) -> None:
        self.backdrop.strips[index : index + 1] = [strip]
        self.backdrop.update()
        self.backdrop_changed.emit()
