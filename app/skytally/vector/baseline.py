"""The `baseline` field: what an object was when it was exported.

It is the common ancestor in a three-way merge of the file with the project. It is a field, and not
metadata, because only fields survive every GIS, every conversion and every subset.
"""

import base64
import re
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skytally.geo.boxes import Floats, Indices
from skytally.geo.georeference import Georeference
from skytally.vector.feature_table import FeatureTable, Texts
from skytally.vector.markup import xml_text

FIELD = "baseline"
STATUSES = ("detected", "accepted", "edited", "added", "rejected")
Baselines = NDArray[Any]

# 60 bytes, which base64 turns into 80 characters with no padding.
BASELINE = np.dtype(
    [
        ("version", "u1"),
        ("scene", "<u2"),
        ("id", "<u4"),  # 0 for a feature that has no baseline
        ("status", "u1"),
        ("class", "<u4"),
        ("note", "<u4"),
        ("corners", "<f4", (4, 2)),
        # The sum of the checksums of all earlier rows, and of all rows. From the rows that come
        # back, they tell which of the ids between them were exported, and in what state.
        ("sum_before", "<u4"),
        ("sum_of_all", "<u4"),
        ("last_id", "<u4"),
    ]
)
_VERSION = 4  # encodes as a letter, so that no spreadsheet sees a number or a formula
_CHARACTERS = BASELINE.itemsize * 4 // 3
_PATTERN = re.compile(f"[A-Za-z0-9_-]{{{_CHARACTERS}}}")


def text_checksums(texts: Iterable[str | None]) -> NDArray[np.uint32]:
    """Blind to what formats do to white space and control characters."""
    texts = list(texts)
    known = {
        text: zlib.crc32(xml_text(" ".join((text or "").split())).encode()) for text in {*texts}
    }
    return np.array([known[text] for text in texts], np.uint32)


def scene_checksum(fingerprint: str, georeference: Georeference) -> int:
    return zlib.crc32(f"{fingerprint}{[*map(float, georeference.transform)]}".encode()) & 0xFFFF


def describe(
    ids: Indices,
    corners: Floats,
    classes: Iterable[str],
    statuses: Iterable[str],
    notes: Iterable[str | None],
) -> Baselines:
    """The part of a baseline that tells of the object alone."""
    rows = np.zeros(len(ids), BASELINE)
    rows["id"], rows["corners"] = ids, corners
    rows["status"] = [STATUSES.index(status) for status in statuses]
    rows["class"], rows["note"] = text_checksums(classes), text_checksums(notes)
    return rows


def checksums(baselines: Baselines) -> NDArray[np.uint32]:
    """Of each object's id and of the user's work on it. A new run alone changes none."""
    rows = np.zeros(len(baselines), BASELINE)
    for name in ("id", "status", "class", "note", "corners"):
        rows[name] = baselines[name]
    rows["corners"][rows["status"] == STATUSES.index("detected")] = 0
    return np.array([zlib.crc32(row) for row in rows.view(f"V{rows.itemsize}").tolist()], np.uint32)


def encode(features: FeatureTable, fingerprint: str) -> Texts:
    rows = describe(
        features.ids, features.corners, features.classes, features.statuses, features.notes
    )
    each = checksums(rows)
    rows["version"], rows["scene"] = _VERSION, scene_checksum(fingerprint, features.georeference)
    rows["sum_before"] = each.cumsum(dtype=np.uint32) - each
    rows["sum_of_all"], rows["last_id"] = each.sum(dtype=np.uint32), features.ids.max(initial=0)
    text = base64.urlsafe_b64encode(rows.tobytes()).decode()
    starts = range(0, len(text), _CHARACTERS)
    return np.array([text[start : start + _CHARACTERS] for start in starts], dtype=object)


def decode(texts: Sequence[str]) -> Baselines:
    """Text that is no baseline gives a row of zeros."""
    joined = "".join(text if _PATTERN.fullmatch(text) else "A" * _CHARACTERS for text in texts)
    rows = np.frombuffer(base64.urlsafe_b64decode(joined), BASELINE).copy()
    is_sound = (rows["version"] == _VERSION) & (rows["status"] < len(STATUSES))
    rows[~(is_sound & (np.abs(rows["corners"]) < 1e7).all(axis=(1, 2)))] = 0
    return rows
