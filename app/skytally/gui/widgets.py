"""Small pieces that several panels share."""

import html

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QIcon, QImage, QPalette, QPixmap, QPolygonF
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QMessageBox,
    QPushButton,
    QWidget,
)

from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats
from skytally.gui.session import Session
from skytally.inference.devices import DEVICES
from skytally.raster.base import Bounds
from skytally.raster.stretch import Bytes


def plain_label(text: str = "", *, wrap: bool = False, quiet: bool = False) -> QLabel:
    """Qt would otherwise read a class named `<b>` as markup."""
    label = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setText(text)
    if quiet:
        label.setForegroundRole(QPalette.ColorRole.PlaceholderText)
    return label


def plain_tip(text: str) -> str:
    """A tooltip has no plain format."""
    return f"<p>{html.escape(text)}</p>"


class Notice(QLabel):
    """A warning that takes no room while it is empty."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.setStyleSheet("background: #fff1c2; color: #4a3800; border-radius: 3px; padding: 5px")
        self.hide()

    def show_lines(self, *lines: str | None) -> None:
        said = [line for line in lines if line]
        self.setText("\n".join(f"• {line}" if len(said) > 1 else line for line in said))
        self.setVisible(bool(self.text()))


def describe(error: BaseException) -> str:
    if isinstance(error, SkytallyError):
        return str(error)
    return f"Something unexpected went wrong ({type(error).__name__}: {error})."


def message_box(parent: QWidget | None, icon: QMessageBox.Icon, text: str) -> QMessageBox:
    box = QMessageBox(icon, "Skytally", text, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return box


def confirm(parent: QWidget, question: str, verb: str) -> bool:
    box = message_box(parent, QMessageBox.Icon.Question, question)
    box.addButton(verb, QMessageBox.ButtonRole.AcceptRole)
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    return box.exec() != QMessageBox.StandardButton.Cancel


def swatch(colour: str) -> QIcon:
    pixmap = QPixmap(14, 14)
    pixmap.fill(QColor(colour))
    return QIcon(pixmap)


def device_choice() -> QComboBox:
    box = QComboBox()
    for label, device in zip(("Automatic", "CPU", "NVIDIA GPU (CUDA)"), DEVICES, strict=True):
        box.addItem(label, device)
    return box


def thorough_choice() -> QCheckBox:
    box = QCheckBox("Thorough")
    box.setToolTip("Look four ways and fuse the boxes. It takes several times as long")
    return box


def command_button(session: Session, label: str, command_id: str) -> QPushButton:
    button = QPushButton(label)
    button.clicked.connect(lambda: session.command_requested.emit(command_id))
    return button


def colour_key(row: QHBoxLayout, colour: str, text: str = "") -> QLabel:
    """Adds a patch of colour and its words to `row`, and returns the words."""
    patch, words = plain_label(), plain_label(text, quiet=True)
    patch.setPixmap(swatch(colour).pixmap(10, 10))
    row.addWidget(patch)
    row.addWidget(words)
    return words


def to_image(pixels: Bytes) -> QImage:
    """From (H, W, 4) RGBA."""
    data = np.ascontiguousarray(pixels)
    return QImage(data.data, data.shape[1], data.shape[0], QImage.Format.Format_RGBA8888).copy()


def to_rect(bounds: Bounds) -> QRectF:
    left, top, right, bottom = bounds
    return QRectF(left, top, right - left, bottom - top)


def to_polygon(points: Floats) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x, y in points.tolist()])
