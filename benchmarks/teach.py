"""Teaches a new class from about 50 boxes, and scores it on other pictures.

python benchmarks/teach.py TRAIN VAL [CLASS]

TRAIN's labels stand in for the analyst: each chosen picture becomes a project, is searched, has
the new class drawn on it, and is marked as checked. The model goes to a temporary data folder.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from skytally import Project
from skytally.catalog.models import find_model
from skytally.project.sweep import sweep_cells
from skytally.raster.scene import Scene, SceneOptions
from skytally.training.labels import read_labels
from skytally.workflows.evaluate import evaluate
from skytally.workflows.search import RunSettings, Searcher

BOXES, MOST_IN_ONE = 50, 10

train, val = map(Path, sys.argv[1:3])
name = (sys.argv[3:] or ["swimming-pool"])[0]
with tempfile.TemporaryDirectory() as folder:
    os.environ["SKYTALLY_HOME"] = folder
    images, search, projects, drawn = (
        read_labels(train),
        Searcher(RunSettings(find_model("general"))),
        [],
        0,
    )
    for index in np.random.default_rng(0).permutation(len(images)):
        image = images[index]
        own = np.array(image.names) == name
        count = int((own & ~image.difficult).sum())
        if not 0 < count <= min(MOST_IN_ONE, BOXES - drawn):
            continue
        with Scene(image.path, SceneOptions(gsd=image.gsd or 0.3)) as scene:
            projects.append(Path(folder) / f"{index}.skytally")
            with Project.create(scene, projects[-1]) as project:
                search.run(project)
                for corners in image.corners[own & ~image.difficult]:
                    project.add(corners, name)
                project.mark_checked(range(len(sweep_cells(project.scene))))
        drawn += count
    began = time.monotonic()
    subprocess.run([sys.executable, "-m", "skytally", "improve", *projects], check=True)
    print(f"{drawn} boxes in {len(projects)} pictures, taught in {time.monotonic() - began:.0f} s")
    before, after = (evaluate(find_model(m), val).scores() for m in ("general", "general-improved"))
    for each, score in after.items():
        old = f"{before[each].ap50:.3f}" if each in before else "-"
        print(f"{each:16}{score.objects:6} objects, AP50 {old} before, {score.ap50:.3f} after")
