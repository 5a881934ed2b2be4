"""Showing a user's text, so that it stays text."""

import re

# Controls, which include those that reorder text, and surrogates, which UTF-8 cannot hold.
_UNSHOWN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Shows control characters as escapes, so that they cannot drive a terminal or a page."""
    return _UNSHOWN.sub(lambda match: ascii(match[0])[1:-1], text)
