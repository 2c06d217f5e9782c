"""Text from records, made safe to show on a terminal."""

import re

# Control characters, those that reverse the direction of what follows, and two that XML forbids.
_STEERING = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def printable(text: str) -> str:
    """The text, with the characters that would steer a terminal spelled out."""
    return _STEERING.sub(lambda match: ascii(match[0])[1:-1], text)
