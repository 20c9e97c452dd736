"""The card on the map that describes the selection."""

import textwrap

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QWidget

from skytally.gui.session import Session
from skytally.project.objects import STATUS_NAMES


class Inspector(QLabel):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent, textFormat=Qt.TextFormat.PlainText)
        self._session = session
        self.setStyleSheet(
            "background: rgba(20, 20, 20, 200); color: white; border-radius: 4px; padding: 7px"
        )
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.move(10, 10)
        self.hide()
        session.shown_changed.connect(self._refresh)
        session.selection_changed.connect(self._refresh)

    def _refresh(self) -> None:
        count = len(self._session.selection)
        self.setText(
            "" if not count else self._describe_one() if count == 1 else self._describe_many()
        )
        self.adjustSize()
        self.setVisible(count > 0)

    def _describe_one(self) -> str:
        project = self._session.project
        objects = self._session.objects
        ids = self._session.selection
        row = objects.rows[ids[0]]
        length, width, azimuth = (values[0] for values in project.measure(ids))
        state = STATUS_NAMES[objects.states[ids[0]]]
        size = (
            "{:.1f} × {:.1f} px".format(*project.boxes(ids)[0, 2:4])
            if np.isnan(length)
            else f"{length:.1f} × {width:.1f} m"
        )
        lines = [
            f"{project.class_table[row['class']]}  #{ids[0]}",
            state if np.isnan(row["score"]) else f"score {row['score']:.2f}, {state}",
            size if np.isnan(azimuth) else f"{size}, axis {azimuth:.0f}°",
            *textwrap.wrap(project.note(ids[0]), 44, max_lines=5),
        ]
        return "\n".join(lines)

    def _describe_many(self) -> str:
        ids, names = self._session.selection, self._session.project.class_table
        counts = np.bincount(self._session.objects.classes[ids])
        lines = [f"{counts[n]:,} {names[n]}" for n in np.argsort(-counts)[:6] if counts[n]]
        return "\n".join([f"{len(ids):,} selected", *lines])
