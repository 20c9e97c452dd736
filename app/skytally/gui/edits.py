"""The commands of the Edit menu, which act on the selection."""

from functools import partial

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from skytally.geo.boxes import Indices
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.dialogs.questions import ask_for_class, ask_for_text
from skytally.gui.dialogs.waiting import wait_for
from skytally.gui.panels.id_model import ClassChoice
from skytally.gui.runner import Runner
from skytally.gui.tools.draw import DrawTool
from skytally.project.objects import Status
from skytally.project.project import Project

NUDGE_PIXELS, PAN_PIXELS = 2, 80  # on the screen
LARGE_STEP = 30_000  # objects; writing more would stall the window


class Edits(QObject):
    def __init__(self, canvas: Canvas, runner: Runner, window: QWidget) -> None:
        super().__init__(canvas.session)
        self._session, self._canvas = canvas.session, canvas
        self._runner, self._window = runner, window
        self.drawing_class = ClassChoice(self._session)
        self.drawing_class.setToolTip("The class of the boxes that you draw")
        runner.running_changed.connect(self.offer_commonest_class)

    def class_to_draw(self) -> str | None:
        return self.drawing_class.currentText() or self.add_class()

    def offer_commonest_class(self) -> None:
        """What the model missed is most likely more of what it found."""
        counts = self._session.counts()
        if counts and not self._is_drawing:
            self.drawing_class.setCurrentText(max(counts, key=lambda name: counts[name]))

    def step_history(self, backwards: bool) -> None:
        history = self._session.project.history
        if (step := history.undo_step if backwards else history.redo_step) is None:
            return
        self._canvas.abandon_gesture()
        is_large = step.size > LARGE_STEP
        verb, act = ("Undo", Project.undo) if backwards else ("Redo", Project.redo)
        if step.is_run or is_large:
            self._runner.require_idle(verb)
        if self._session.edit(
            lambda project: (
                wait_for(self._window, f"{verb}: {step.title}…", partial(act, project))
                if is_large
                else act(project)
            )
        ):
            self._session.show_status(f"{'Undid' if backwards else 'Redid'}: {step.title}")
            if len(step.ids) and not step.is_run:
                self._show_objects(step.ids)

    def nudge(self, right: int, down: int) -> None:
        """Move the selection or, if there is none, the view."""
        step = np.array([right, down], float)
        if len(self._session.selection):
            right_px, down_px = step * NUDGE_PIXELS / self._canvas.view.scale
            self._session.edit_selection(lambda project, ids: project.move(ids, right_px, down_px))
        else:
            self._canvas.pan_by(-step * PAN_PIXELS)

    def duplicate(self) -> None:
        if copies := self._session.edit_selection(Project.duplicate):
            self._session.select(copies)

    def change_class(self) -> None:
        name = (
            ask_for_class(self._window, "Change class", self._session.project.classes)
            if len(self._session.selection)
            else ""
        )
        if name is not None:
            self._session.edit_selection(lambda project, ids: project.set_class(ids, name))

    def use_class(self, place: int) -> None:
        """For drawing and, with the other tools, for the selection."""
        if place >= self.drawing_class.count():
            return
        self.drawing_class.setCurrentIndex(place)
        if len(self._session.selection) and not self._is_drawing:
            self._session.edit_selection(
                lambda project, ids: project.set_class(ids, self.drawing_class.currentText())
            )

    def add_class(self) -> str | None:
        if name := ask_for_text(self._window, "Add a class", "The name of the new class"):
            self._session.edit(lambda project: project.add_class(name))
            self.drawing_class.setCurrentText(name)
        return name

    def edit_note(self) -> None:
        selection, text = self._session.selection, ""
        if len(selection):
            text = self._session.project.note(selection[-1])
            answer = ask_for_text(
                self._window, "Note", f"A note for {len(selection):,} object(s)", text=text
            )
            if answer is None:
                return
            text = answer
        self._session.edit_selection(lambda project, ids: project.set_note(ids, text))

    def _show_objects(self, ids: Indices) -> None:
        """Nothing is undone unseen, on another date or at another site."""
        session = self._session
        live = ids[session.objects.states[ids] != Status.GONE]
        if len(live) and session.survey.number not in session.objects.surveys[live]:
            self._canvas.reveal(live)
        session.select(ids[session.shown[ids]])

    @property
    def _is_drawing(self) -> bool:
        return isinstance(self._canvas.tool, DrawTool)
