"""Users' text inside XML."""

import html
import re

_ILLEGAL_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def xml_text(value: object) -> str:
    """Safe between tags and in a quoted attribute."""
    return html.escape(_ILLEGAL_IN_XML.sub("\ufffd", str(value)))
