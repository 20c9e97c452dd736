"""`skytally count`."""

from argparse import Namespace

from skytally._util.files import check_replaceable, written_aside
from skytally._util.words import plural, tally
from skytally.analysis.zones import COLUMNS, LENGTHS_M
from skytally.cli.output import require_suffix, say
from skytally.project.project import Project
from skytally.vector.spreadsheet import write_table
from skytally.workflows.count import zone_counts


def run(arguments: Namespace) -> int:
    check_replaceable(require_suffix(arguments.output, ".csv"), arguments.overwrite)
    with Project.open(arguments.project) as project:
        lengths = arguments.lengths or LENGTHS_M
        counts = zone_counts(
            project, arguments.zones, lengths, arguments.name_field, arguments.layer
        )
    with written_aside(arguments.output) as draft:
        write_table(draft, COLUMNS, counts.rows())
    if partly := counts.partly_surveyed:
        say(f"{plural(partly, 'zone')}: not wholly surveyed; see surveyed_percent.")
    if counts.shared:
        say(
            f"{plural(counts.shared, 'object')}: shared by zones that overlap; see shared. "
            "For a total, add up count_once."
        )
    for caveat in project.caveats():
        say(caveat)
    print(
        f"{tally(project.counts())}, {plural(len(counts.zones) - 1, 'zone')} -> {arguments.output}"
    )
    return 0
