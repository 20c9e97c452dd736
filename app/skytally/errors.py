"""The one exception that front ends show to the user as a line of text."""

from typing import Self


class SkytallyError(Exception):
    """Something the user can mend. The message is one line and names the cause.

    `options` names the settings that would mend it, as in Python: `("scene_crs",)`.
    """

    def __init__(self, message: str, *options: str) -> None:
        # A cause may quote a file, and a file may hold anything.
        words = (word if len(word) < 300 else f"{word[:40]}…" for word in message.split(" "))
        super().__init__(" ".join(" ".join(words).splitlines()))
        self.options = options
        if options:
            self.add_note(f"Options that apply: {', '.join(options)}")


class Remark(str):
    """A warning with the settings that would lift it, named as in `SkytallyError.options`."""

    options: tuple[str, ...]

    def __new__(cls, text: str, *options: str) -> Self:
        remark = super().__new__(cls, text)
        remark.options = options
        return remark


class TooCoarse(SkytallyError):
    """A scene's pixels are too large for a model."""


class AlreadyExists(SkytallyError):
    """An output is in the way, and replacing it was not asked for."""
