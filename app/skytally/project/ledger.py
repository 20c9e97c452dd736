"""The one write path of a project: each change goes to the file, and can be undone."""

import itertools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from skytally.errors import SkytallyError
from skytally.geo.boxes import Indices
from skytally.project.lock import acquire_lock, check_unlocked
from skytally.project.objects import Objects
from skytally.project.records import RecordChanges, Records, Run
from skytally.project.state import Change, State
from skytally.project.store import Store

if TYPE_CHECKING:
    from filelock import BaseFileLock


class Ledger(State):
    """Private to this package. Others go through `Project`, `Survey` and `History`."""

    def __init__(self, objects: Objects, records: Records, store: Store | None = None) -> None:
        super().__init__(objects, records)
        self.undo_stack: list[Change] = []
        self.redo_stack: list[Change] = []
        self.listeners: list[Callable[[Change], object]] = []
        # Hears of what happened to the file, when an edit was kept in spite of it.
        self.notify: Callable[[str], None] = warnings.warn
        self._store = store
        self._lock: BaseFileLock | None = None
        self._has_written = False

    @property
    def path(self) -> Path | None:
        return self._store.path if self._store else None

    def lock(self, lock: "BaseFileLock | None" = None) -> None:
        """Keep other windows and programs from changing the file, unless `lock` already does."""
        if self.path and self._lock is None:
            self._lock = lock or acquire_lock(self.path)

    def check_free(self) -> None:
        if self.path and self._lock is None:
            check_unlocked(self.path)

    def save_as(
        self, path: Path, changes: RecordChanges, overwrite: bool = False, keep_lock: bool = False
    ) -> None:
        """Carry on in a new file, which alone gets `changes`."""
        lock = acquire_lock(path)
        undo = self._set(Change("", records=changes))
        try:
            if path.exists() and not overwrite:
                raise SkytallyError(f"{path} already exists.")
            store = Store.create(path, self.objects.rows, self.records)
        except BaseException:
            self._set(undo)
            lock.release()
            raise
        keep_lock = keep_lock or self._lock is not None
        self._release()
        self._store, self._lock = store, lock if keep_lock else None
        if not keep_lock:
            lock.release()

    def close(self) -> None:
        try:
            if self._has_written and self.path and self.path.exists():
                self._follow_replacement()
        finally:
            self._release()

    def edit(self, change: Change) -> None:
        """Apply a change of the user's. One that alters nothing leaves no step to undo."""
        if self.is_altered_by(change):
            self.extend(None, change)

    def extend(self, step: Change | None, change: Change) -> Change:
        """Apply `change` as a further part of a step to undo, or of a new one. Returns the step."""
        undo = self._write(change)
        # Classes and runs are known by their numbers, which must stay taken after an undo.
        for (section, key), former in list(undo.records.items()):
            if section == "classes":
                del undo.records[section, key]
            elif section == "runs" and former is None:
                undo.records[section, key] = Run("")
        self.redo_stack.clear()
        if step and step in self.undo_stack:
            step.later.append(undo)
        else:
            self.undo_stack.append(step := undo)
        self._announce(change)
        return step

    def edited_since(self, step: Change | None) -> Indices:
        """The ids that the steps above this one have touched."""
        stack = self.undo_stack
        above = stack[stack.index(step) + 1 :] if step and step in stack else []
        return np.concatenate([np.empty(0, np.intp), *(each.ids for each in above)])

    def step(self, source: list[Change], target: list[Change]) -> Change | None:
        """Undo or redo: apply the top of one stack, and put its inverse on the other."""
        if not source:
            return None
        change = source[-1].joined()
        target.append(self._write(change))
        source.pop()
        self._announce(change)
        return change

    def apply(self, change: Change) -> None:
        """Apply a change that is no step to undo."""
        self._write(change)
        self._announce(change)

    def _announce(self, change: Change) -> None:
        for listener in self.listeners:
            listener(change)

    def _write(self, change: Change) -> Change:
        self._follow_replacement()
        self.check_free()
        undo = self._set(change)
        try:
            if self._store and self._store.is_outdated:
                self._store.write_all(self.objects.rows, self.records)
            elif self._store:
                self._store.write(self.objects.rows, change.ids, change.records)
        except BaseException:
            self._set(undo)
            raise
        self._has_written = True
        return undo

    def _follow_replacement(self) -> None:
        """A sync tool swaps a file by renaming another over it, and ours is then in no folder."""
        if not (self._store and self._store.is_replaced):
            return
        path = self._store.path
        if same := self._store.reopened():
            self._store.close()
            self._store = same
            self.notify(
                f"Another program replaced {path} with a copy while it was open. Nothing was lost."
            )
            return
        cause = "replaced {} with another version" if path.exists() else "moved or deleted {}"
        names = (f"conflicted copy {n}" if n > 1 else "conflicted copy" for n in itertools.count(1))
        copies = (path.with_stem(f"{path.stem} ({name})") for name in names)
        self.save_as(next(copy for copy in copies if not copy.exists()), {})
        self.notify(
            f"Another program {cause.format(path)} while it was open. "
            f"Your work is kept in {self.path}, where your edits now go."
        )

    def _release(self) -> None:
        self._has_written = False
        if self._store:
            self._store.close()
        if self._lock:
            self._lock.release()
            self._lock = None
