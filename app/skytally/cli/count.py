"""`skytally count`."""

from argparse import Namespace

from skytally._util.files import check_replaceable, written_aside
from skytally._util.words import plural
from skytally.analysis.counts import COLUMNS
from skytally.analysis.zones import LENGTHS_M
from skytally.cli.output import print_counts, require_suffix, say
from skytally.project.caveats import missing_caveats
from skytally.project.project import Project
from skytally.vector.spreadsheet import write_table
from skytally.workflows.count import count_and_chart


def run(arguments: Namespace) -> int:
    check_replaceable(require_suffix(arguments.output, ".csv"), arguments.overwrite)
    with Project.open(arguments.project) as project:
        lengths = arguments.lengths or LENGTHS_M
        zoning = arguments.zones, lengths, arguments.name_field, arguments.layer
        counts = count_and_chart(project, *zoning, arguments.chart, arguments.overwrite)
    with written_aside(arguments.output) as draft:
        write_table(draft, COLUMNS, counts.rows())
    for date, table in counts.by_date.items():
        when = f" on {date or 'no date'}" if len(counts.by_date) > 1 else ""
        if partly := table.partly_surveyed:
            say(f"{plural(partly, 'zone')}{when}: not wholly surveyed; see surveyed_percent.")
        if table.shared:
            say(
                f"{plural(table.shared, 'object')}{when}: shared by zones that overlap; "
                "see shared. For a total, add up count_once."
            )
    for caveat in missing_caveats(project) + project.caveats():
        say(caveat)
    zones = plural(len(table.zones) - 1, "zone")
    print_counts(project.counts_by_date(), f", {zones} -> {arguments.output}")
    return 0
