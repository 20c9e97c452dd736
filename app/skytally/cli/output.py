"""Results go to standard output or to `-o OUT`; remarks and errors go to standard error."""

import sys
from pathlib import Path


def say(remark: str) -> None:
    print(remark, file=sys.stderr)


def is_folder(output: Path) -> bool:
    return not output.suffix or output.is_dir()
