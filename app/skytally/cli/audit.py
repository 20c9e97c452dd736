"""`skytally audit`."""

from argparse import Namespace

import numpy as np
import shapely

from skytally.analysis.audit import ADVISED_CELLS, HEADINGS, STALE, Audit
from skytally.cli.output import say
from skytally.errors import SkytallyError
from skytally.project.project import Project


def run(arguments: Namespace) -> int:
    with Project.open(arguments.project) as project:
        audit = Audit(project, arguments.date)
        if arguments.start:
            audit.start(arguments.seed)
        if audit.plan is None:
            print("No audit has been started. Use --start.")
            return 0
        if arguments.finish_cell and not audit.is_stale:
            audit.finish_cell()
    advised = min(ADVISED_CELLS, len(audit.cells))
    print(f"{audit.done} of {sum(audit.plan.sizes):,} cells done; {advised} are advised.")
    if audit.is_stale:
        raise SkytallyError(f"{STALE[:-1]} (--start).")
    if (cell := audit.next_outline) and (survey := audit.next_survey):
        outline = shapely.transform(cell, lambda p: np.round(survey.georeference.to_map(p), 8))
        where = f" at {survey.label}" if len(project.surveys) > 1 else ""
        print(f"Next{where}, in {survey.georeference.crs_name}: {outline.wkt}")
    if estimates := audit.estimates():
        for name, texts in {
            "Class": HEADINGS,
            **{n: e.texts() for n, e in estimates.items()},
        }.items():
            print(
                f"{name:16}",
                *(f"{text:>{len(title) + 3}}" for text, title in zip(texts, HEADINGS, strict=True)),
            )
        for remark in audit.remarks():
            say(remark)
    return 0
