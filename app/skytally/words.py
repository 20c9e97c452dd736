"""Numbers as people read them."""

from collections.abc import Mapping


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def tally(counts: Mapping[str, int]) -> str:
    found = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return plural(sum(counts.values()), "object") + (f" ({found})" if found else "")
