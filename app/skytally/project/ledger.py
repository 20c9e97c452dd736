"""A project's state, and the one door through which it changes: on disk first, and undoable."""

import itertools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from skytally.errors import SkytallyError
from skytally.geo.boxes import Indices
from skytally.project.lock import acquire_lock, check_unlocked
from skytally.project.objects import ROW, Objects, Rows
from skytally.project.records import RecordChanges, Records, Run
from skytally.project.store import Store

if TYPE_CHECKING:
    from filelock import BaseFileLock

MAX_CLASSES = 10_000
_COVERAGE = {"run", "checked", "obscured"}


@dataclass(frozen=True, eq=False)
class Change:
    """New values for some rows and records. Applying one gives the change that undoes it."""

    title: str
    ids: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    rows: Rows = field(default_factory=lambda: np.empty(0, ROW))
    records: RecordChanges = field(default_factory=dict)
    # In a step of the undo stack: what undoes its later parts, such as the batches of a run.
    later: list["Change"] = field(default_factory=list)

    def joined(self) -> "Change":
        """With its later parts. Where two hold one row or record, the earlier has its say."""
        if not self.later:
            return self
        parts = [self, *self.later]
        ids, firsts = np.unique(np.concatenate([part.ids for part in parts]), return_index=True)
        rows = np.concatenate([part.rows for part in parts])[firsts]
        records = {name: value for part in parts[::-1] for name, value in part.records.items()}
        return Change(self.title, ids, rows, records)


class Ledger:
    def __init__(self, objects: Objects, records: Records, store: Store | None = None) -> None:
        self.objects, self.records = objects, records
        self.undo_stack: list[Change] = []
        self.redo_stack: list[Change] = []
        self.version = 0  # rises with every change, for caches
        self.coverage_version = 0
        # Hears of what happened to the file, when an edit was kept in spite of it.
        self.notify: Callable[[str], None] = warnings.warn
        self._store = store
        self._lock: BaseFileLock | None = None
        self._staged: list[Change] = []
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
        self._store, self._lock, self._staged = store, lock if keep_lock else None, []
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
        same_rows = self.objects.get(change.ids).tobytes() == change.rows.tobytes()
        if not same_rows or any(
            self.records[section].get(key) != new for (section, key), new in change.records.items()
        ):
            self.extend(None, change)

    def extend(self, step: Change | None, change: Change) -> Change:
        """Apply `change` as a further part of a step to undo, or of a new one. Returns the step."""
        undo = self.apply(change)
        # Classes and runs are known by their numbers, which must stay taken after an undo.
        for (section, key), former in list(undo.records.items()):
            if section == "class":
                del undo.records[section, key]
            elif section == "run" and former is None:
                undo.records[section, key] = Run("")
        self.redo_stack.clear()
        if step and step in self.undo_stack:
            step.later.append(undo)
            return step
        self.undo_stack.append(undo)
        return undo

    def edited_since(self, step: Change | None) -> Indices:
        """The ids that the steps above this one have touched."""
        stack = self.undo_stack
        above = stack[stack.index(step) + 1 :] if step and step in stack else []
        return np.concatenate([np.empty(0, np.intp), *(each.ids for each in above)])

    def step(self, source: list[Change], target: list[Change]) -> Change | None:
        """Undo or redo: apply the top of one stack, and put its inverse on the other."""
        if not source:
            return None
        target.append(self.apply(source[-1].joined()))
        return source.pop()

    def apply(self, change: Change) -> Change:
        self._follow_replacement()
        self.check_free()
        undo = self._set(change)
        try:
            if self._store:
                parts = [*self._staged, change]
                self._store.write(
                    self.objects.rows,
                    np.concatenate([part.ids for part in parts]),
                    {name: value for part in parts for name, value in part.records.items()},
                )
        except BaseException:
            self._set(undo)
            raise
        self._staged, self._has_written = [], True
        return undo

    def stage(self, change: Change) -> None:
        """Apply a change now, and write it with the next."""
        self._set(change)
        self._staged.append(change)

    def class_numbers(self, names: list[str]) -> tuple[Indices, RecordChanges]:
        """The number of each name, and the records that file those that are new."""
        numbers = {name: number for number, name in self.records["class"].items()}
        known = len(numbers)
        for name in dict.fromkeys(names):
            numbers.setdefault(name, len(numbers))
        if len(numbers) > MAX_CLASSES:
            raise SkytallyError(f"A project holds at most {MAX_CLASSES:,} classes.")
        new: RecordChanges = {("class", n): name for name, n in numbers.items() if n >= known}
        return np.array([numbers[name] for name in names], np.intp), new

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

    def _set(self, change: Change) -> Change:
        before = {(section, key): self.records[section].get(key) for section, key in change.records}
        undo = Change(change.title, change.ids, self.objects.get(change.ids), before)
        for (section, key), value in change.records.items():
            if value is None:
                self.records[section].pop(key, None)
            else:
                self.records[section][key] = value
        self.objects.put(change.ids, change.rows)
        self.version += 1
        self.coverage_version += any(section in _COVERAGE for section, _ in change.records)
        return undo
