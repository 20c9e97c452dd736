"""The bar under the map that steps through a job's dates."""

import math

from PySide6.QtCore import QLineF, QPointF, QRectF, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QAbstractSlider, QHBoxLayout, QToolButton, QWidget

from skytally.gui.session import Session, date_text
from skytally.gui.widgets import command_button

_INSET = 48  # room for half a label


class DateSlider(QAbstractSlider):
    """Its value is a place in `dates`. A date on which the site has no scene is hollow."""

    def __init__(self) -> None:
        super().__init__(orientation=Qt.Orientation.Horizontal, pageStep=1)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click leaves the keys with the map
        self.setAccessibleName("Date")
        self.dates: list[str] = []
        self._at_site: set[str] = set()

    def show_dates(self, dates: list[str], at_site: set[str], present: str) -> None:
        self.dates, self._at_site = dates, at_site
        with QSignalBlocker(self):
            self.setMaximum(len(dates) - 1)
            self.setValue(dates.index(present))
        self.update()

    def minimumSizeHint(self) -> QSize:
        return QSize(4 * _INSET, self.fontMetrics().height() + 20)

    def x_of(self, place: int) -> float:
        return _INSET + place * self._spacing

    def paintEvent(self, _: QPaintEvent) -> None:
        palette, present = self.palette(), self.value()
        ink, faint = palette.windowText().color(), palette.placeholderText().color()
        room = self.fontMetrics().horizontalAdvance("0000-00-00") + 22
        every = math.ceil(room / self._spacing)  # as many labels as fit
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(faint, 1.5))
            painter.drawLine(QLineF(self.x_of(0), 10, self.x_of(self.maximum()), 10))
            for place in sorted(range(len(self.dates)), key=lambda place: place == present):
                date, x, is_present = self.dates[place], self.x_of(place), place == present
                colour = palette.highlight().color() if is_present else faint
                radius = 7 if is_present else min(4, self._spacing / 3)
                painter.setPen(QPen(ink if is_present and self.hasFocus() else colour, 1.5))
                painter.setBrush(colour if date in self._at_site else palette.window())
                painter.drawEllipse(QPointF(x, 10), radius, radius)
                if is_present or (place % every == 0 and abs(place - present) >= every):
                    font = self.font()
                    font.setBold(is_present)
                    painter.setFont(font)
                    painter.setPen(ink if date in self._at_site else faint)
                    label = QRectF(x - room / 2, 19, room, self.fontMetrics().height())
                    painter.drawText(label, Qt.AlignmentFlag.AlignCenter, date_text(date))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.setValue(self._place_of(event))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """A drag passes over the hollow dates, or it would leave the site on its way."""
        place = self._place_of(event)
        if event.buttons() & Qt.MouseButton.LeftButton and self.dates[place] in self._at_site:
            self.setValue(place)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # zooming at the map's edge must not change the date

    def _place_of(self, event: QMouseEvent) -> int:
        return min(max(round((event.position().x() - _INSET) / self._spacing), 0), self.maximum())

    @property
    def _spacing(self) -> float:
        return (self.width() - 2 * _INSET) / max(1, self.maximum())


class Timeline(QWidget):
    """It is hidden while the job has one date."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session, self.slider = session, DateSlider()
        self._earlier = self._arrow(Qt.ArrowType.LeftArrow, "Earlier date ([)", -1)
        self._later = self._arrow(Qt.ArrowType.RightArrow, "Later date (])", 1)
        self.compare_button = command_button(session, "Compare", "compare.start")
        self.compare_button.setToolTip("Compare this date with the one before (Ctrl+B)")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(4, 2, 4, 2)
        for widget in (self._earlier, self.slider, self._later, self.compare_button):
            layout.addWidget(widget, widget is self.slider)
        self.slider.valueChanged.connect(self._go)
        session.survey_changed.connect(self._refresh)
        self._refresh()

    def step(self, by: int) -> None:
        """Among the dates of the site on the map."""
        dates = sorted(self._session.site.surveys)
        place = dates.index(self._session.survey.date) + by
        if 0 <= place < len(dates):
            self._session.show_date(dates[place])
        else:
            self._session.show_status(f"This site has no {'later' if by > 0 else 'earlier'} date.")

    def _arrow(self, direction: Qt.ArrowType, tip: str, by: int) -> QToolButton:
        button = QToolButton(arrowType=direction, autoRaise=True)
        button.setToolTip(tip)
        button.clicked.connect(lambda: self.step(by))
        return button

    def _go(self, place: int) -> None:
        date, site = self.slider.dates[place], self._session.site
        self._session.show_date(date)
        if date not in site.surveys:
            self._session.show_status(
                f"{site.name} has no scene of that date, so this is {self._session.site.name}."
            )

    def _refresh(self) -> None:
        dates, at_site = self._session.project.dates, set(self._session.site.surveys)
        present = self._session.survey.date
        self.slider.show_dates(dates, at_site, present)
        self._earlier.setEnabled(present != min(at_site))
        self._later.setEnabled(present != max(at_site))
        self.compare_button.setEnabled(len(at_site) > 1)
        self.setVisible(len(dates) > 1)
