"""`skytally compare`."""

from argparse import Namespace

from skytally.analysis.change import Comparison
from skytally.cli.output import plan_export, say
from skytally.project.project import Project


def run(arguments: Namespace) -> int:
    with Project.open(arguments.before) as before, Project.open(arguments.after) as after:
        comparison = Comparison(before, after, arguments.offset)
        export = plan_export(arguments, "changes")
        for remark in comparison.warnings + export.write(comparison.feature_table()):
            say(remark)
    totals = ", ".join(f"{count:,} {change}" for change, count in comparison.totals().items())
    east, north = (round(metres, 1) + 0.0 for metres in comparison.offset)
    print(f"{totals}; offset {east:.1f} m east, {north:.1f} m north -> {export.path}")
    return 0
