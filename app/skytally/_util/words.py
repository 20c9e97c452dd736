"""Numbers as people read them."""

from collections.abc import Mapping, Sequence

_MOST_CLASSES = 24


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listing(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def tally(counts: Mapping[str, int]) -> str:
    names = [name for name, count in counts.items() if count]
    shown = set(sorted(names, key=lambda name: -counts[name])[:_MOST_CLASSES])
    found = ", ".join(f"{counts[name]:,} {name}" for name in names if name in shown)
    if more := len(names) - len(shown):
        found += f" and {more:,} more {'class' if more == 1 else 'classes'}"
    return plural(sum(counts.values()), "object") + (f" ({found})" if found else "")
