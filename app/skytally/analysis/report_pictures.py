"""The report's pictures, each as a data URL."""

import base64
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
import shapely

from skytally.analysis.counts import TrendPoint
from skytally.analysis.trend_chart import trend_chart
from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats
from skytally.project.survey import Survey
from skytally.raster.base import Raster
from skytally.raster.chips import cut_chip
from skytally.raster.stretch import Bytes
from skytally.vector.feature_table import FeatureTable
from skytally.vector.picture import draw_overview

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CHIP = 120
MOST_LABELS = 40
_BARS = 24


class Imagery(ExitStack):
    """Cuts pictures from surveys. Unless it is strict, one that cannot be read is only noted."""

    def __init__(self, strict: bool) -> None:
        super().__init__()
        self._strict = strict
        self._scenes: dict[Survey, Raster | None] = {}
        self._unread: list[str] = []

    @property
    def unread(self) -> list[str]:
        """The names of the scenes that failed. The reasons would show paths to the recipient."""
        scenes = filter(None, self._scenes.values())
        failed = [file.name for s in scenes for file in s.files if str(file) in s.failures]
        return list(dict.fromkeys(self._unread + failed))

    def overview(
        self,
        survey: Survey,
        features: FeatureTable,
        zones: Sequence[tuple[str, str]],
        unsurveyed: shapely.Geometry,
    ) -> dict[str, Any] | None:
        def draw(scene: Raster) -> dict[str, Any]:
            pixels, labels = draw_overview(scene, features, zones, unsurveyed)
            return {"source": _jpeg(pixels), "labels": labels if len(labels) <= MOST_LABELS else []}

        return self._cut(survey, draw)

    def chip(self, survey: Survey, corners: Floats) -> dict[str, Any] | None:
        def cut(scene: Raster) -> dict[str, Any]:
            pixels, size = cut_chip(scene, scene.stretch, corners, 2 * CHIP)
            return {"source": _jpeg(pixels), "size": (size / 2).round().tolist()}

        return self._cut(survey, cut)

    def _cut(
        self, survey: Survey, cut: Callable[[Raster], dict[str, Any]]
    ) -> dict[str, Any] | None:
        try:
            if survey not in self._scenes:
                self._scenes[survey] = None
                self._scenes[survey] = self.enter_context(survey.open_scene())
            scene = self._scenes[survey]
            return cut(scene) if scene else None
        except SkytallyError:
            if self._strict:
                raise
            self._unread.append(survey.layout.first.name)
            return None


def histogram(lengths: Floats) -> str | None:
    from skytally._util.figures import new_figure

    lengths = lengths[np.isfinite(lengths)]
    if not len(lengths):
        return None
    steps = (step * 10.0**power for power in range(-1, 7) for step in (1, 2, 5))
    edges = np.arange(_BARS + 1) * next(step for step in steps if step * _BARS > lengths.max())
    with new_figure(6, 1.3) as figure:
        axes = figure.add_subplot(xlim=(0, edges[-1]))
        axes.hist(lengths, edges.tolist(), color="#4d6a85", rwidth=0.9)
        axes.set_xlabel(f"Length in metres; the median is {np.median(lengths):.1f}")
        axes.locator_params("y", integer=True, nbins=2)
        return _svg(figure)


def trend(points: Sequence[TrendPoint], colours: Mapping[str, str]) -> str:
    with trend_chart(points, colours) as figure:
        return _svg(figure)


def _svg(figure: "Figure") -> str:
    from skytally._util.figures import render

    return f"data:image/svg+xml;base64,{base64.b64encode(render(figure, 'svg')).decode()}"


def _jpeg(rgb: Bytes) -> str:
    encoded = cv2.imencode(".jpg", rgb[..., 2::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.tobytes()).decode()}"
