"""What `-o OUT` means."""

from argparse import Namespace
from pathlib import Path

from skytally.export.formats import Export, find_format


def is_folder(output: Path) -> bool:
    return not output.suffix or output.is_dir()


def plan_export(target: Path, arguments: Namespace) -> Export:
    chosen = find_format(arguments.format or target.suffix)
    return Export(target, chosen, arguments.crs, arguments.points, arguments.overwrite)
