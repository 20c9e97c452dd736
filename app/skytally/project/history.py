"""What has changed in a project, and what can be undone."""

from collections.abc import Callable
from typing import NamedTuple

from skytally.geo.boxes import Indices
from skytally.project.ledger import Ledger
from skytally.project.state import Change

_TOPICS = {
    **dict.fromkeys(("scenes", "surveys"), ("scenes", "coverage", "zones", "area")),
    **dict.fromkeys(("classes", "listed", "colours"), ("classes",)),
    **dict.fromkeys(("checks", "marks", "unreadable"), ("coverage",)),
    "runs": ("coverage", "classes", "thresholds"),
    "audits": ("audit",),
    "comparisons": ("comparison",),
}


class ChangeEvent(NamedTuple):
    """One change, undo or redo.

    `topics` holds any of "objects", "classes", "thresholds", "notes", "coverage", "zones", "area",
    "audit", "comparison" and "scenes".
    """

    title: str
    ids: Indices
    topics: frozenset[str]


class Step(NamedTuple):
    """A step that can be undone or redone."""

    title: str
    ids: Indices  # of its first part only, if it is a run
    is_run: bool
    size: int  # how many objects it touches


class History:
    """A project's steps to undo and redo, and its change events."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @property
    def version(self) -> int:
        """Rises with every change, so it can key a cache."""
        return self._ledger.version

    @property
    def steps(self) -> int:
        """How many steps can be undone."""
        return len(self._ledger.undo_stack)

    @property
    def undo_step(self) -> Step | None:
        """What `Project.undo` would take back."""
        return _top(self._ledger.undo_stack)

    @property
    def redo_step(self) -> Step | None:
        """What `Project.redo` would do again."""
        return _top(self._ledger.redo_stack)

    @property
    def on_file_moved(self) -> Callable[[str], None]:
        """Is told when another program has moved or replaced the file. By default it warns."""
        return self._ledger.notify

    @on_file_moved.setter
    def on_file_moved(self, callback: Callable[[str], None]) -> None:
        self._ledger.notify = callback

    def subscribe(self, callback: Callable[[ChangeEvent], object]) -> None:
        """Call `callback` after every change, on the thread that made it."""
        self._ledger.listeners.append(lambda change: callback(_event(change)))


def _event(change: Change) -> ChangeEvent:
    sections = {section for section, _ in change.records}
    topics = {topic for section in sections for topic in _TOPICS.get(section, (section,))}
    if len(change.ids):
        topics.add("objects")
    return ChangeEvent(change.title, change.ids, frozenset(topics))


def _top(stack: list[Change]) -> Step | None:
    if not stack:
        return None
    step = stack[-1]
    size = sum(len(part.ids) for part in (step, *step.later))
    return Step(step.title, step.ids, step.title.startswith("Run "), size)
