"""Simulated audits with labels as the analyst: python audit.py SCENES [AUDITS].

SCENES holds NAME.tif beside NAME.geojson. Each audit takes a scene in turn and a fresh seed,
corrects 30 cells (half of them, if that is fewer), and estimates the scene's commonest class.
"""

import sys
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from skytally import Audit, Project
from skytally.analysis.audit import ADVISED_CELLS, FEWEST_CELLS
from skytally.catalog.models import find_model
from skytally.project.importing import Boxes, read_boxes
from skytally.raster.scene import Scene
from skytally.vector.vector_files import read_vectors
from skytally.workflows.search import RunSettings, Searcher


def correct(project: Project, audit: Audit, labels: Boxes) -> None:
    """Make the next cell hold exactly its labels."""
    cell, objects = audit.next_cell, project.columns
    counted = np.flatnonzero(project.counted())
    project.reject(counted[cell.holds(np.column_stack([objects.x[counted], objects.y[counted]]))])
    for index in np.flatnonzero(cell.holds(labels.corners.mean(axis=1))):
        project.add(labels.corners[index], labels.classes[index])
    audit.finish_cell()


def main(folder: Path, audits: int) -> None:
    search, cases = Searcher(RunSettings(find_model("general"))), []
    for path in sorted(folder.glob("*.tif")):
        with Scene(path) as scene:
            search.run(project := Project.create(scene))
        labels = path.with_suffix(".geojson")
        frame = read_vectors(labels, None, fields=True)
        cases.append((project, read_boxes(frame, labels, project.survey.georeference)))

    held, widths, errors = [], [], []
    for seed, (project, labels) in enumerate(islice(cycle(cases), audits)):
        ((name, truth),) = Counter(labels.classes).most_common(1)
        audit, searched = Audit(project), project.history.steps
        audit.start(seed)
        for _ in range(max(FEWEST_CELLS, min(ADVISED_CELLS, len(audit.cells) // 2))):
            correct(project, audit, labels)
        estimate = audit.estimates().get(name)
        held.append(bool(estimate and estimate.low <= truth <= estimate.high))
        if estimate:
            widths.append((estimate.high - estimate.low) / 2 / truth)
            errors.append(estimate.estimate / truth - 1)
        while project.history.steps > searched:
            project.undo()
    print(f"{np.mean(held):.1%} of {audits:,} intervals hold the true count")
    print(f"median half-width {np.median(widths):.1%}, mean error {np.mean(errors):+.1%}")
    by_scene = (np.mean(held[start :: len(cases)]) for start in range(len(cases)))
    print("by scene:", *(f"{share:.2f}" for share in by_scene))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1000)
