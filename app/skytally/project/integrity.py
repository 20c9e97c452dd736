"""Whether the parts of a project that was read from a file fit together."""

import numpy as np

from skytally.project.objects import Rows, Status
from skytally.project.records import Records


def check_references(rows: Rows, records: Records) -> None:
    """Raises ValueError if they do not."""
    classes, runs, surveys = list(records.classes), list(records.runs), records.surveys.keys()
    if not (surveys and len(rows)) or surveys != {s.survey for s in records.scenes.values()}:
        raise ValueError("a scene is missing")
    if classes != list(range(len(classes))) or runs != list(range(1, len(runs) + 1)):
        raise ValueError("a class or a run is missing")
    in_use = np.flatnonzero(np.bincount(rows["survey"], rows["status"]))
    if (
        rows["class"].max() >= max(1, len(classes))
        or rows["run"].max() > len(runs)
        or rows["status"].max() >= len(Status)
        or max(rows["duplicate_of"].max(), *records.notes, 0) >= len(rows)
        or not surveys >= set(in_use.tolist())
    ):
        raise ValueError("an object refers to something that is not there")
