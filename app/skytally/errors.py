"""The one exception that front ends show to the user as a line of text."""


class SkytallyError(Exception):
    """Something the user can mend. The message is one line and names the cause."""
