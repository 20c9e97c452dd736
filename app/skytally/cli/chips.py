"""`skytally chips`."""

from argparse import Namespace

from skytally._util.words import plural, tally
from skytally.cli.output import say
from skytally.project.project import Project
from skytally.workflows.finetune.chips import export_chips


def run(arguments: Namespace) -> int:
    with Project.open(arguments.project) as project:
        chips = export_chips(project, arguments.output, arguments.format)
    for remark in chips.remarks:
        say(remark)
    print(f"{plural(chips.written, 'chip')} with {tally(chips.labels)} -> {arguments.output}")
    return 0
