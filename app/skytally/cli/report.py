"""`skytally report`."""

from argparse import Namespace

from skytally.cli.output import require_suffix
from skytally.workflows.report import report


def run(arguments: Namespace) -> int:
    options = ("zones", "before", "name_field", "layer", "overwrite")
    path = require_suffix(arguments.output, ".html", ".htm")
    report(arguments.project, path, **{name: getattr(arguments, name) for name in options})
    print(f"Report -> {path}")
    return 0
