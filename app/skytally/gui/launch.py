"""Starts the application."""

import gc
import signal
import sys
from pathlib import Path
from types import TracebackType

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from skytally._util.folders import RESOURCES
from skytally.errors import SkytallyError
from skytally.gui.window import MainWindow


def keep_responsive() -> None:
    gc.freeze()  # or each full collection walks all of Qt's bindings, for a visible stall
    # Each numpy call gives up Python's lock, and would wait 5 ms to get it back from a worker.
    sys.setswitchinterval(0.001)


def launch(path: Path | None, detect: bool = False) -> int:
    application = QApplication(["skytally"])
    application.setApplicationName("Skytally")
    application.setDesktopFileName("skytally")
    application.setWindowIcon(QIcon(str(RESOURCES / "skytally.svg")))
    keep_responsive()
    window = MainWindow()

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        window.complain(error)
        if not isinstance(error, SkytallyError):
            sys.__excepthook__(kind, error, trace)

    sys.excepthook = report
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # safe, since every edit is already on disk
    window.show()
    if path:
        window.open_path(path, detect)
    return application.exec()
