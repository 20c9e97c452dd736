"""A project's objects and records in memory, and changes to them."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from skytally.geo.boxes import Indices
from skytally.project.objects import ROW, Objects, Rows
from skytally.project.records import RecordChanges, Records

T = TypeVar("T")
OBJECTS = "objects"  # stands beside the sections' names in `State.cached`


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


class State:
    def __init__(self, objects: Objects, records: Records) -> None:
        self.objects, self.records = objects, records
        self.version = 0  # rises with every change
        self._versions = Counter[str]()
        self._cache: dict[str, tuple[object, Any]] = {}

    def cached(self, name: str, inputs: Iterable[str], make: Callable[[], T], key: object = 0) -> T:
        """What `make` gave last time, unless `key` or a section named in `inputs` has changed."""
        state = [self._versions[section] for section in inputs], key
        known = self._cache.get(name)
        if known is None or known[0] != state:
            known = self._cache[name] = state, make()
        return known[1]

    def is_altered_by(self, change: Change) -> bool:
        return self.objects.get(change.ids).tobytes() != change.rows.tobytes() or any(
            self._section(section).get(key) != new for (section, key), new in change.records.items()
        )

    def _set(self, change: Change) -> Change:
        before = {(name, key): self._section(name).get(key) for name, key in change.records}
        undo = Change(change.title, change.ids, self.objects.get(change.ids), before)
        for (name, key), value in change.records.items():
            if value is None:
                self._section(name).pop(key, None)
            else:
                self._section(name)[key] = value
        self.objects.put(change.ids, change.rows)
        self.version += 1
        self._versions.update({name for name, _ in change.records})
        self._versions[OBJECTS] += bool(len(change.ids))
        return undo

    def _section(self, name: str) -> dict[Any, Any]:
        return getattr(self.records, name)
