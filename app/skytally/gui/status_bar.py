"""The status bar's read-outs for one open project."""

from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QWidget

from skytally.geo.boxes import Floats
from skytally.geo.georeference import Georeference, parse_crs
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.runner import Runner
from skytally.gui.widgets import plain_label

PROGRESS_STEPS = 1000


def position_text(georeference: Georeference, pixel: Floats) -> str:
    x, y = georeference.to_map(pixel)
    if not georeference.crs:
        return f"{x:,.1f}, {y:,.1f}"
    longitude, latitude = georeference.to_lonlat(pixel)
    longitude = (longitude + 180) % 360 - 180
    pairs = (latitude, "NS"), (longitude, "EW")
    degrees = ", ".join(f"{abs(angle):.6f}° {sides[bool(angle < 0)]}" for angle, sides in pairs)
    return (
        degrees if parse_crs(georeference.crs).is_geographic else f"{x:.1f}, {y:.1f}  ({degrees})"
    )


def duration_text(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Readouts(QWidget):
    def __init__(self, canvas: Canvas, runner: Runner) -> None:
        super().__init__()
        self._session, self._runner = canvas.session, runner
        self.progress = QProgressBar()
        self.position = plain_label()
        self.scene = plain_label(quiet=True)
        self.device = plain_label()
        self.progress.setFixedSize(190, self.fontMetrics().height() + 2)
        self.setMinimumHeight(self.progress.height())  # or the map jumps when a run starts
        self.scene.setMaximumWidth(400)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 4, 0)
        layout.setSpacing(14)
        for widget in (self.progress, self.position, self.scene, self.device):
            layout.addWidget(widget)
        canvas.cursor_moved.connect(self._show_position)
        runner.device_changed.connect(self.device.setText)
        runner.progressed.connect(self._show_progress)
        runner.running_changed.connect(self._show_state)
        self._session.survey_changed.connect(self._show_survey)
        self._show_state()
        self._show_survey()

    def _show_position(self, pixel: Floats) -> None:
        self.position.setText(position_text(self._session.georeference, pixel))

    def _show_progress(self, share: float, seconds_left: float) -> None:
        self.progress.setRange(0, PROGRESS_STEPS)
        self.progress.setValue(int(share * PROGRESS_STEPS))
        self.progress.setFormat(f"%p%, {duration_text(seconds_left)} left")

    def _show_state(self) -> None:
        self.progress.setRange(0, 0)
        self.progress.setVisible(self._runner.running)

    def _show_survey(self) -> None:
        self.position.clear()
        georeference = self._session.georeference
        size = georeference.pixel_size
        sides = (
            "unknown"
            if size is None
            else " × ".join(
                dict.fromkeys(f"{side:.3g}" if side >= 100 else f"{side:.2f}" for side in size)
            )
            + " m"
        )
        facts = self._session.survey.date, f"Pixel {sides}", georeference.crs_name
        self.scene.setText(" · ".join(filter(None, facts)))
