"""A long change to the project, made off the GUI thread while nothing else can be changed."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QProgressBar, QVBoxLayout, QWidget

from skytally.gui.background import callbacks
from skytally.gui.widgets import plain_label

T = TypeVar("T")
UNNOTICED_S = 0.05  # work that ends as soon needs no dialog


class WaitingDialog(QDialog):
    ended = Signal()

    def reject(self) -> None:
        """The work is one transaction, and cannot be left half done."""


def wait_for(window: QWidget, text: str, work: Callable[[], T]) -> T:
    with ThreadPoolExecutor(1, "skytally-waiting") as thread:
        job = thread.submit(work)
        if wait([job], UNNOTICED_S).done:
            return job.result()
        dialog = WaitingDialog(window)
        dialog.setWindowTitle("Skytally")
        layout = QVBoxLayout(dialog)
        layout.addWidget(plain_label(text))
        layout.addWidget(QProgressBar(minimum=0, maximum=0))
        dialog.ended.connect(dialog.accept, Qt.ConnectionType.QueuedConnection)
        job.add_done_callback(lambda _: dialog.ended.emit())
        window.setUpdatesEnabled(False)  # or it would paint a project that is half changed
        with callbacks.held():
            dialog.exec()
        window.setUpdatesEnabled(True)
    dialog.deleteLater()
    return job.result()
