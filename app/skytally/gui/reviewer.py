"""Who answers to Accept, Reject, Restore and Select all."""

from enum import Enum
from typing import Protocol


class Decision(Enum):
    ACCEPT = "accept"
    REJECT = "reject"
    RESTORE = "restore"


class Reviewer(Protocol):
    """The map, or a panel that lists things to decide on. The first active one gets the keys."""

    @property
    def is_reviewing(self) -> bool: ...

    def decide(self, decision: Decision) -> None: ...

    def select_all(self) -> None: ...
