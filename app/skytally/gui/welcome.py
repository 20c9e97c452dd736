"""The empty window, and the offer of work that was never named."""

from datetime import datetime
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QHBoxLayout,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from skytally.gui.widgets import confirm, plain_label
from skytally.project.drafts import discard_draft, list_drafts


class Welcome(QWidget):
    open_requested = Signal(Path)

    def __init__(self) -> None:
        super().__init__()
        title = plain_label("Drop a scene or a folder here")
        font = title.font()
        font.setPointSizeF(font.pointSizeF() * 2.2)
        title.setFont(font)
        self.open_button, self.sample_button = QPushButton("Open…"), QPushButton("Try the sample")
        self.folder_button = QPushButton("Open a folder…")
        self.recent_list, self._recent_title = QListWidget(), plain_label("Recent", quiet=True)
        self.recent_list.setFixedSize(460, 150)
        self.recent_list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.recent_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for signal in (self.recent_list.itemClicked, self.recent_list.itemActivated):
            signal.connect(lambda item: self.open_requested.emit(Path(item.text())))

        buttons, layout = QHBoxLayout(), QVBoxLayout(self)
        buttons.addStretch()
        buttons.addWidget(self.open_button)
        buttons.addWidget(self.folder_button)
        buttons.addWidget(self.sample_button)
        buttons.addStretch()
        centred = Qt.AlignmentFlag.AlignHCenter
        layout.addStretch(2)
        layout.addWidget(title, 0, centred)
        layout.addWidget(
            plain_label(
                "GeoTIFF, JPEG 2000, NITF, VRT, JPEG or PNG, or a Skytally project", quiet=True
            ),
            0,
            centred,
        )
        layout.addSpacing(14)
        layout.addLayout(buttons)
        layout.addSpacing(24)
        layout.addWidget(self._recent_title, 0, centred)
        layout.addWidget(self.recent_list, 0, centred)
        layout.addStretch(3)

    def show_recent(self, paths: list[str]) -> None:
        self.recent_list.clear()
        for path in paths:
            self.recent_list.addItem(QListWidgetItem(path))
        self.recent_list.setVisible(bool(paths))
        self._recent_title.setVisible(bool(paths))


class DraftBar(QFrame):
    open_requested = Signal(Path)

    def __init__(self) -> None:
        super().__init__(frameShape=QFrame.Shape.StyledPanel)
        self._drafts: list[Path] = []
        self.choice = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.choice.setMaximumWidth(340)
        self.resume_button, self.discard_button, later = map(
            QPushButton, ("Resume", "Discard…", "Later")
        )
        layout = QHBoxLayout(self)
        layout.setContentsMargins(8, 4, 8, 4)
        for widget in (
            plain_label("Unsaved work was kept:"),
            self.choice,
            self.resume_button,
            self.discard_button,
        ):
            layout.addWidget(widget)
        layout.addStretch()
        layout.addWidget(later)
        self.resume_button.clicked.connect(
            lambda: self.open_requested.emit(self._drafts[self.choice.currentIndex()])
        )
        self.resume_button.setAutoDefault(True)  # so that Enter presses it
        self.discard_button.clicked.connect(self._discard)
        later.clicked.connect(self.hide)
        self.hide()

    def refresh(self) -> None:
        self._drafts = list_drafts()
        self.choice.clear()
        for path in self._drafts:
            self.choice.addItem(
                f"{path.stem}, {datetime.fromtimestamp(path.stat().st_mtime):%d %b %H:%M}"
            )
        self.setVisible(bool(self._drafts))

    def _discard(self) -> None:
        if confirm(
            self,
            f"Delete the unsaved work on {self.choice.currentText()}? This cannot be undone.",
            "Delete",
        ):
            discard_draft(self._drafts[self.choice.currentIndex()])
            self.refresh()
