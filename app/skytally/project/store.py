"""The `.skytally` file. docs/formats.md describes it."""

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar, get_args

import msgspec
import numpy as np
from shapely.errors import ShapelyError

from skytally._util.files import written_aside
from skytally.errors import SkytallyError
from skytally.geo.boxes import Indices
from skytally.project import migration
from skytally.project.integrity import check_references
from skytally.project.objects import ROW, Rows
from skytally.project.records import RecordChanges, Records

SUFFIX = ".skytally"
FORMAT = 3
APPLICATION_ID = int.from_bytes(b"SKYT")
PAGE_ROWS = 256
Sections = TypeVar("Sections", bound=msgspec.Struct)
_SIGNS_OF_DAMAGE = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    msgspec.DecodeError,
    ShapelyError,
)

_SCHEMA = (
    "CREATE TABLE pages (page INTEGER PRIMARY KEY, rows BLOB NOT NULL, crc INTEGER NOT NULL)",
    "CREATE TABLE records (section TEXT, key, value TEXT NOT NULL, crc INTEGER NOT NULL,"
    " PRIMARY KEY (section, key)) WITHOUT ROWID",
)


class Store:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            cause = "it is a folder, not a project" if path.is_dir() else "No such file"
            raise SkytallyError(f"Cannot read {path}: {cause}.")
        self.path, self.format, self._file = path, FORMAT, path.stat()
        with self._explained("read"):
            self._db = sqlite3.connect(
                path, timeout=2, isolation_level=None, check_same_thread=False
            )
        self._seen_version = 0

    @classmethod
    def create(cls, path: Path, rows: Rows, records: Records) -> Self:
        """The file appears whole or not at all."""
        with written_aside(path) as draft:
            draft.touch()
            with closing(cls(draft)) as store:
                store.path = path  # for messages
                with store._explained("write"):
                    pragmas = (
                        f"PRAGMA application_id={APPLICATION_ID}; PRAGMA user_version={FORMAT}"
                    )
                    store._db.executescript(";".join([pragmas, *_SCHEMA]))
                    store._seen_version = store._version()
                store.write_all(rows, records)
        store = cls(path)
        store._seen_version = store._version()
        return store

    def close(self) -> None:
        self._db.close()

    @property
    def is_replaced(self) -> bool:
        """Whether the path has stopped leading to the file that is open."""
        return not (self.path.exists() and os.path.samestat(self._file, self.path.stat()))

    def reopened(self) -> "Store | None":
        """The file that is now at the path, if it holds just what the open one does."""
        own = self._checksums()
        with ExitStack() as undo, suppress(SkytallyError):
            other = undo.enter_context(closing(Store(self.path)))
            if other._checksums() == own:
                undo.pop_all()
                return other
        return None

    @property
    def is_outdated(self) -> bool:
        return self.format < FORMAT

    def read(self) -> tuple[Rows, Records]:
        """In today's format, whatever the file's. The file stays as it is."""
        with self._explained("read"), self._transaction("DEFERRED"):
            self._check_format()
            self._seen_version = self._version()
            try:
                if self.is_outdated:
                    rows, records = migration.migrate(
                        self._read_rows(migration.OLD_ROW), self._read_records(migration.OldRecords)
                    )
                else:
                    rows, records = self._read_rows(ROW), self._read_records(Records)
                    check_references(rows, records)
            except _SIGNS_OF_DAMAGE as error:
                raise SkytallyError(f"{self.path} is damaged: {error}.") from error
        return rows, records

    def write(self, rows: Rows, changed_ids: Indices, changes: RecordChanges) -> None:
        """One transaction, on disk by the time that this returns."""
        with self._writing():
            self._put(rows, changed_ids, changes)

    def write_all(self, rows: Rows, records: Records) -> None:
        """As `write`, in place of all that the file holds."""
        sections = msgspec.structs.asdict(records).items()
        changes = {(name, key): value for name, part in sections for key, value in part.items()}
        with self._writing():
            self._db.execute("DELETE FROM pages")
            self._db.execute("DELETE FROM records")
            self._db.execute(f"PRAGMA user_version = {FORMAT}")
            self._put(rows, np.arange(0, len(rows), PAGE_ROWS), changes)
        self.format = FORMAT

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._explained("write"), self._transaction("IMMEDIATE"):
            if self._version() != self._seen_version:
                raise SkytallyError(f"Another program has changed {self.path}. Open it again.")
            yield

    def _put(self, rows: Rows, changed_ids: Indices, changes: RecordChanges) -> None:
        (last,) = self._db.execute("SELECT coalesce(max(page), 0) FROM pages").fetchone()
        new_pages = np.arange(last + 1, (len(rows) - 1) // PAGE_ROWS + 1)
        for page in np.union1d(changed_ids // PAGE_ROWS, new_pages).tolist():
            blob = rows[page * PAGE_ROWS : (page + 1) * PAGE_ROWS].tobytes()
            blob = blob.ljust(PAGE_ROWS * ROW.itemsize, b"\0")
            self._db.execute("REPLACE INTO pages VALUES (?, ?, ?)", (page, blob, zlib.crc32(blob)))
        for (section, key), value in changes.items():
            if value is None:
                self._db.execute(
                    "DELETE FROM records WHERE section = ? AND key = ?", (section, key)
                )
            else:
                text = msgspec.json.encode(value).decode()
                values = section, key, text, _record_crc(section, key, text)
                self._db.execute("REPLACE INTO records VALUES (?, ?, ?, ?)", values)

    def _version(self) -> int:
        """Changes when any other connection commits."""
        return self._db.execute("PRAGMA data_version").fetchone()[0]

    def _checksums(self) -> list[tuple[int]]:
        with self._explained("read"), self._transaction("DEFERRED"):
            self._check_format()
            self._seen_version = self._version()
            pages = self._db.execute("SELECT crc FROM pages ORDER BY page").fetchall()
            return pages + sorted(self._db.execute("SELECT crc FROM records"))

    def _check_format(self) -> None:
        if self._db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise SkytallyError(f"{self.path} is not a Skytally project.")
        (self.format,) = self._db.execute("PRAGMA user_version").fetchone()
        if self.format > FORMAT:
            raise SkytallyError(
                f"{self.path} was saved by a newer Skytally (format {self.format}). "
                "Upgrade to open it."
            )
        # Views and triggers are code, and a project holds none.
        schema = {sql for (sql,) in self._db.execute("SELECT sql FROM sqlite_master")}
        if (
            schema != set(_SCHEMA)
            or self._db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok"
        ):
            raise SkytallyError(f"{self.path} is damaged: its tables are not as they were written.")

    def _read_rows(self, row: np.dtype[Any]) -> Rows:
        (count,) = self._db.execute("SELECT count(*) FROM pages").fetchone()
        rows = np.zeros((count, PAGE_ROWS * row.itemsize), np.uint8)
        for index, (page, blob, crc) in enumerate(
            self._db.execute("SELECT * FROM pages ORDER BY page")
        ):
            if page != index or zlib.crc32(blob) != crc:
                raise ValueError(f"page {index} of its objects fails its checksum")
            rows[index] = np.frombuffer(blob, np.uint8)
        objects = rows.view(row).ravel()
        used = np.flatnonzero((objects["status"] > 0) | (objects["run"] > 0))
        return objects[: used.max(initial=0) + 1]

    def _read_records(self, kind: type[Sections]) -> Sections:
        records = kind()
        sections = {each.encode_name: each for each in msgspec.structs.fields(kind)}
        for section, key, text, crc in self._db.execute(
            "SELECT * FROM records ORDER BY section, key"
        ):
            if _record_crc(section, key, text) != crc:
                raise ValueError("a record fails its checksum")
            key_type, value_type = get_args(sections[section].type)
            value = msgspec.json.decode(text, type=value_type)
            getattr(records, sections[section].name)[msgspec.convert(key, key_type)] = value
        return records

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[None]:
        self._db.execute(f"BEGIN {kind}")
        with self._db:  # commits, or rolls back
            yield

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:
            name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
            if isinstance(error, sqlite3.ProgrammingError):
                raise SkytallyError(f"{self.path} has been closed.") from error
            if name == "SQLITE_NOTADB":
                raise SkytallyError(
                    f"{self.path} is not a Skytally project, or is damaged."
                ) from error
            if name.startswith("SQLITE_CORRUPT"):
                raise SkytallyError(f"{self.path} is damaged: {error}.") from error
            cause = {
                "SQLITE_FULL": "the disk is full",
                "SQLITE_READONLY_DBMOVED": "another program has just replaced it",
            }.get(name, str(error))
            raise SkytallyError(
                f"Cannot {verb} {self.path}: {cause}. The file is as it was."
            ) from error


def _record_crc(section: str, key: object, text: str) -> int:
    return zlib.crc32(f"{section}\n{key}\n{text}".encode())
