"""`skytally compare`."""

from argparse import Namespace

from skytally.cli.output import plan_export, say
from skytally.workflows.compare import compare


def run(arguments: Namespace) -> int:
    comparison = compare(
        arguments.before, arguments.after, dates=arguments.dates, offset=arguments.offset
    )
    export = plan_export(arguments, "changes")
    for remark in comparison.warnings + export.write(comparison.feature_tables()):
        say(remark)
    totals = ", ".join(f"{count:,} {change}" for change, count in comparison.totals().items())
    east, north = (round(metres, 1) + 0.0 for metres in comparison.offset)
    offset = "offset" if len(comparison.pairs) == 1 else "median offset"
    print(f"{totals}; {offset} {east:.1f} m east, {north:.1f} m north -> {export.path}")
    return 0
