"""The `skytally` command. Each subcommand's module is imported only when it is used."""

import gc
import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from skytally._util.files import check_not_input
from skytally._util.offline import seal_process
from skytally.cli.arguments import parse
from skytally.cli.output import say, with_flags
from skytally.errors import SkytallyError


def main(argv: Sequence[str] | None = None) -> int:
    # Our matrices are tiny, and BLAS threads that spin after each would take cores from the model.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # imports and exports make many small objects, and few cycles
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the console
    arguments = parse(sys.argv[1:] if argv is None else list(argv))
    if arguments.module != "train":  # a recipe may ask for ImageNet weights
        seal_process()
    try:
        _prepare(arguments)
        return import_module(f"skytally.cli.{arguments.module}").run(arguments)
    except SkytallyError as error:
        is_for_window = getattr(arguments, "piped", False)
        say(f"skytally: {error if is_for_window else with_flags(error)}")
    except OSError as error:
        say(f"skytally: {error.filename or 'Output'}: {error.strerror or error}.")
    except KeyboardInterrupt:
        say("skytally: Interrupted.")
        return 130
    return 1


def _prepare(arguments: Namespace) -> None:
    """What several commands share."""
    options = vars(arguments)
    if "ballpark" in options:
        from skytally.geo.crs import allow_ballpark

        allow_ballpark(arguments.ballpark)
    if "output" in options and arguments.output:
        inputs = (options.get(name) for name in ("project", "zones", "before", "after"))
        check_not_input(arguments.output, filter(None, inputs))
