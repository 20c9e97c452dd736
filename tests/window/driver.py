"""Works the real window as a user does: events go in at the top, and Qt routes them."""

import time

import numpy as np
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QMessageBox

from skytally.gui.dialogs.waiting import WaitingDialog
from skytally.gui.window import MainWindow

BOATS = [(240 + 30 * i, 200, 40, 14, 90) for i in range(5)]
PATIENCE_S = 300  # only to end a test that hangs
LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
SHIFT, CTRL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


def type_in(text):
    """An answer to a dialog: replace the text in focus, and press Enter."""

    def answer(dialog):
        field = dialog.focusWidget()
        QTest.keyClick(field, Qt.Key.Key_A, CTRL)
        for character in str(text):
            QTest.sendKeyEvent(QTest.KeyAction.Click, field, Qt.Key.Key_unknown, character, PLAIN)
        QTest.keyClick(field, Qt.Key.Key_Return)

    return answer


def press(label):
    def answer(dialog):
        (button,) = [
            b for b in dialog.findChildren(QAbstractButton) if b.text().replace("&", "") == label
        ]
        QTest.mouseClick(button, LEFT)

    return answer


class Driver:
    def __init__(self, qtbot):
        self.qtbot, self.window = qtbot, MainWindow()
        self.window.resize(1200, 800)
        self.window.show()
        self._answers, self._answered = [], None
        self._dialog, self._dialog_since = None, 0.0
        self._timer = QTimer(self.window, interval=20)
        self._timer.timeout.connect(self._answer)
        self._timer.start()
        self.activate()

    work = property(lambda self: self.window.workspace)
    canvas = property(lambda self: self.work.canvas)
    project = property(lambda self: self.work.session.project)
    survey = property(lambda self: self.work.session.survey)
    selection = property(lambda self: self.work.session.selection.tolist())

    def quit(self):
        self._timer.stop()
        if self.window.improver:
            self.window.improver.shut_down()  # or the window asks, and nobody answers
        for box in self.window.findChildren(QMessageBox):
            box.close()
        self.window.close()
        self.until(self.window.isHidden)

    def activate(self):
        # Asked again each time, since a dialog that is closing can take the focus away.
        self.until(lambda: self.window.isActiveWindow() or self.window.activateWindow())

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=1000 * PATIENCE_S)

    def settle(self):
        def idle():
            working = self.work and (self.work.session.busy or self.work.runner.running)
            put_off = any(
                timer.isActive() and timer.isSingleShot() and timer.interval() < 1000
                for timer in self.window.findChildren(QTimer)
            )
            return not (self._answers or self.window.opener.worker.busy or working or put_off)

        for _ in range(2):
            self.qtbot.wait(35)  # painting starts work of its own
            self.until(idle)

    def will_answer(self, *answers):
        """Modal dialogs block, so their answers are lined up beforehand."""
        self._answers += answers

    def _answer(self):
        dialog = QApplication.activeModalWidget()
        if isinstance(dialog, WaitingDialog):
            return
        if dialog is not self._dialog:
            self._dialog, self._dialog_since = dialog, time.monotonic()
        elif dialog and time.monotonic() - self._dialog_since > PATIENCE_S:
            title = dialog.windowTitle()
            dialog.reject()  # no timeout can end a dialog's own event loop
            raise AssertionError(f"Nothing answered the dialog {title!r}.")
        if not self._answers or dialog is None or dialog is self._answered:
            return
        # Until it has the focus, a file dialog takes each folder along a typed path as chosen.
        if not dialog.isActiveWindow():
            dialog.activateWindow()
            return
        self._answered, answer = dialog, self._answers.pop(0)
        QTimer.singleShot(0, lambda: answer(dialog))

    def ask(self, keys, *answers):
        self.will_answer(*answers)
        self.keys(keys)
        self.settle()
        if not QApplication.activeModalWidget():
            self.activate()

    def complaint(self):
        self.until(lambda: isinstance(QApplication.activeModalWidget(), QMessageBox))
        box = QApplication.activeModalWidget()
        text = box.text()
        press("OK")(box)
        self.activate()
        return text

    def open(self, path):
        self.window.open_path(path)
        self.settle()
        return self

    def drop(self, *paths, answers=()):
        self.will_answer(*answers)
        data, copy = QMimeData(), Qt.DropAction.CopyAction
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        QApplication.sendEvent(self.window, QDragEnterEvent(QPoint(9, 9), copy, data, LEFT, PLAIN))
        QApplication.sendEvent(self.window, QDropEvent(QPointF(9, 9), copy, data, LEFT, PLAIN))
        self.settle()
        self.activate()

    def keys(self, keys):
        for key in keys.split():
            combination = QKeySequence(key)[0]
            QTest.keyClick(
                self.window.windowHandle(), combination.key(), combination.keyboardModifiers()
            )

    def in_window(self, widget, point=None):
        return widget.mapTo(self.window, point or widget.rect().center())

    def on_map(self, x, y):
        """Where a scene pixel is in the window."""
        point = QPointF(*self.canvas.view.to_screen(np.array([x, y], float))).toPoint()
        assert self.canvas.viewport().rect().contains(point)
        return self.in_window(self.canvas.viewport(), point)

    def click(self, where, modifiers=PLAIN):
        point = (
            self.on_map(*where)
            if isinstance(where, tuple)
            else where
            if isinstance(where, QPoint)
            else self.in_window(where)
        )
        QTest.mouseMove(self.window.windowHandle(), point)
        QTest.mouseClick(self.window.windowHandle(), LEFT, modifiers, point)

    def drag(self, *path, modifiers=PLAIN, button=LEFT, release=True):
        handle, points = (
            self.window.windowHandle(),
            [self.on_map(*p) if isinstance(p, tuple) else p for p in path],
        )
        QTest.mouseMove(handle, points[0])
        QTest.mousePress(handle, button, modifiers, points[0])
        for start, end in zip(points, points[1:], strict=False):  # noqa: RUF007
            for share in (0.25, 0.5, 0.75, 1):
                QTest.mouseMove(handle, start + (end - start) * share)
        if release:
            QTest.mouseRelease(handle, button, modifiers, points[-1])

    def wheel(self, where, notches):
        point = QPointF(self.on_map(*where))
        event = QWheelEvent(
            point,
            self.window.mapToGlobal(point),
            QPoint(),
            QPoint(0, 120 * notches),
            Qt.MouseButton.NoButton,
            PLAIN,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        )
        QApplication.sendEvent(self.window.windowHandle(), event)

    def map_pixels(self):
        image = self.canvas.viewport().grab().toImage()
        return np.array(image.constBits()).reshape(image.height(), -1, 4)[..., 2::-1].astype(int)

    def box(self, object_id):
        """Centre, length, width and degrees."""
        return self.project.boxes(np.array([object_id]))[0] * [1, 1, 1, 1, 180 / np.pi]
