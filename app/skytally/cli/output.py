"""Results go to standard output; remarks and errors to standard error."""

import sys
from collections.abc import Mapping


def say(remark: str) -> None:
    print(remark, file=sys.stderr)


def tally(counts: Mapping[str, int]) -> str:
    found = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    total = sum(counts.values())
    return f"{total:,} object{'s' * (total != 1)}" + (f" ({found})" if found else "")
