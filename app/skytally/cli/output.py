"""Results go to standard output or to `-o OUT`; remarks and errors go to standard error."""

import sys
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from skytally._util.files import make_folder
from skytally._util.words import plural, tally
from skytally.errors import Remark, SkytallyError

if TYPE_CHECKING:
    from skytally.vector.formats import Export


_FLAGS = {"class_name": "class"}  # where a flag is not named as in Python


def with_flags(message: str | SkytallyError) -> str:
    """A message, followed by the flags of the options that it carries."""
    if not isinstance(message, SkytallyError | Remark) or not message.options:
        return str(message)
    flags = (f"--{_FLAGS.get(name, name).replace('_', '-')}" for name in message.options)
    return f"{str(message).removesuffix('.')} ({', '.join(flags)})."


def say(remark: str) -> None:
    print(with_flags(remark), file=sys.stderr)


def print_counts(by_date: Mapping[str, Mapping[str, int]], ending: str, name: str = "") -> None:
    """One line for one date. Several dates have a line each, and no total."""
    if len(by_date) == 1:
        (summary,) = map(tally, by_date.values())
    else:
        summary = plural(len(by_date), "date")
        for date, counts in by_date.items():
            print(f"{date or 'undated'}: {tally(counts) if counts else 'not surveyed'}")
    print(f"{name}: {summary}{ending}" if name else f"{summary}{ending}")


def is_folder(output: Path) -> bool:
    return not output.suffix[1:2].isalpha() or output.is_dir()  # june.2024 has no extension


def require_suffix(output: Path, *suffixes: str) -> Path:
    if output.suffix.lower() not in suffixes:
        raise SkytallyError(f"The output's name must end in {suffixes[0]}, unlike {output.name}.")
    return output


def plan_export(arguments: Namespace, stem: str) -> "Export":
    """`stem` names the file if OUT is a folder."""
    from skytally.vector.formats import Export, find_format

    target = arguments.output
    if target.suffix.lower() == ".skytally":
        raise SkytallyError(f"{target} is a project's name. Give the name of a vector file.")
    chosen = find_format(arguments.format or ("geojson" if is_folder(target) else target.suffix))
    if is_folder(target):
        target = make_folder(target) / f"{stem}{chosen.suffixes[0]}"
    options = arguments.crs, arguments.points, arguments.overwrite, arguments.fetch_grids
    return Export(target, chosen, *options)
