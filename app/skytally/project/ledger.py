"""A project's state, and the one door through which it changes: on disk first, and undoable."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from skytally.errors import SkytallyError
from skytally.geometry.boxes import Indices
from skytally.project.claim import check_unclaimed, claim
from skytally.project.objects import ROW, Objects, Rows
from skytally.project.records import RecordChanges, Records
from skytally.project.store import Store

if TYPE_CHECKING:
    from filelock import BaseFileLock

MAX_CLASSES = 10_000


@dataclass(frozen=True)
class Change:
    """New values for some rows and records. Applying one gives the change that undoes it."""

    title: str
    ids: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    rows: Rows = field(default_factory=lambda: np.empty(0, ROW))
    records: RecordChanges = field(default_factory=dict)


class Ledger:
    def __init__(self, objects: Objects, records: Records, store: Store | None = None) -> None:
        self.objects, self.records = objects, records
        self.undo_stack: list[Change] = []
        self.redo_stack: list[Change] = []
        self.version = 0  # rises with every change, for caches
        self._store = store
        self._claim: BaseFileLock | None = None

    @property
    def path(self) -> Path | None:
        return self._store.path if self._store else None

    def claim(self) -> None:
        """Keep other windows and programs from changing the file."""
        if self.path and self._claim is None:
            self._claim = claim(self.path)

    def check_free(self) -> None:
        if self.path and self._claim is None:
            check_unclaimed(self.path)

    def save_as(self, path: Path, changes: RecordChanges) -> None:
        """Carry on in a new file, which alone gets `changes`."""
        lock = claim(path) if self._claim else check_unclaimed(path)  # type: ignore[func-returns-value]
        undo = self._set(Change("", records=changes))
        try:
            store = Store.create(path, self.objects.rows, self.records)
        except SkytallyError:
            self._set(undo)
            if lock:
                lock.release()
            raise
        self.close()
        self._store, self._claim = store, lock

    def close(self) -> None:
        if self._store:
            self._store.close()
        if self._claim:
            self._claim.release()
            self._claim = None

    def edit(self, change: Change) -> None:
        """Apply a change of the user's. One that alters nothing leaves no step to undo."""
        same_rows = self.objects.get(change.ids).tobytes() == change.rows.tobytes()
        if same_rows and all(
            self.records[s].get(key) == new for (s, key), new in change.records.items()
        ):
            return
        undo = self.apply(change)
        # Class numbers and runs outlive an undo, as rows made since may refer to them.
        lasting = [name for name in undo.records if name[0] in ("class", "run")]
        for name in lasting:
            del undo.records[name]
        self.undo_stack.append(undo)
        self.redo_stack.clear()

    def step(self, source: list[Change], target: list[Change]) -> Change | None:
        """Undo or redo: apply the top of one stack, and put its inverse on the other."""
        if not source:
            return None
        target.append(self.apply(source[-1]))
        return source.pop()

    def apply(self, change: Change) -> Change:
        self.check_free()
        undo = self._set(change)
        try:
            if self._store:
                self._store.write(self.objects.rows, change.ids, change.records)
        except BaseException:
            self._set(undo)
            raise
        return undo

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
        return undo
