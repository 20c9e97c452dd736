"""`skytally chips`."""

from argparse import Namespace

from skytally._util.words import plural, tally
from skytally.project.project import Project
from skytally.workflows.finetune.chips import export_chips


def run(arguments: Namespace) -> int:
    with Project.open(arguments.project) as project, project.open_scene() as scene:
        counts = export_chips(project, scene, arguments.output, arguments.format)
        chips = plural(len(project.checked_cells), "chip")
    print(f"{chips} with {tally(counts)} -> {arguments.output}")
    return 0
