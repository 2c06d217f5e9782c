"""Reads one line of JSON strictly, and says in plain words what is wrong with it.

This is the standard library's decoder, because msgspec can neither name a key that appears twice
nor read one object out of a longer text. Ordinary records never come here.
"""

import json
import re
from typing import Any, NoReturn

SHOWN_CHARACTERS = 60

# A cut may fall within a word such as `false`, or an escape, but no bracket closes after it.
_CUT_WORD = re.compile(r"[^\]}]{0,12}")


class Invalid(ValueError):
    """One record is refused. The message is the reason."""


def shown(value: object) -> str:
    """A value as it appears in a message: quoted, on one line and short."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= SHOWN_CHARACTERS else text[:SHOWN_CHARACTERS] + "…"


def compact(value: object) -> str:
    """JSON without spaces."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        seen: set[str] = set()
        for name, _ in pairs:
            if name in seen:
                raise Invalid(f"{shown(name)} appears twice; keep one")
            seen.add(name)
    return members


def _refuse_constant(name: str) -> NoReturn:
    raise Invalid(f"{name} is not a JSON number; write null for a missing value")


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_constant=_refuse_constant)


def read_object(line: bytes) -> dict[str, Any]:
    """The members of the one JSON object in `line`. Raises `Invalid` for anything else."""
    try:
        members = _DECODER.decode(line.decode("utf-8-sig"))
        if b"\\u" in line:
            compact(members).encode()  # fails on half of a surrogate pair
    except Invalid:
        raise
    except UnicodeError as error:
        raise Invalid("not valid UTF-8; save or send the records as UTF-8") from error
    except json.JSONDecodeError as error:
        cut = line.lstrip().startswith(b"{") and not line.rstrip().endswith(b"}")
        advice = "the line looks truncated" if cut else "write one JSON object a line"
        problem = error.msg.removesuffix(" at")
        raise Invalid(f"not JSON ({problem} at character {error.pos + 1}); {advice}") from error
    except (ValueError, RecursionError) as error:
        raise Invalid("the JSON is nested too deeply, or holds too long a number") from error
    if not isinstance(members, dict):
        raise Invalid(f"{shown(members)} is not a JSON object; write one object a line")
    return members


def read_object_at(text: str, start: int) -> tuple[dict[str, Any], int] | None:
    """The object that begins at `start` and where it ends, or None if no valid one does."""
    if text[start] != "{":
        return None
    try:
        members, end = _DECODER.raw_decode(text, start)
        if text.find("\\u", start, end) >= 0:
            compact(members).encode()
    except (ValueError, RecursionError):
        return None
    return members, end


def fault_at(text: str, start: int, line: int) -> str:
    """What is wrong with the object that begins at `start`, which is on this `line`."""
    try:
        _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        line += text.count("\n", start, error.pos)
        return f"is not JSON; mend line {line} ({error.msg.removesuffix(' at')})"
    except (ValueError, RecursionError) as error:
        return f"cannot be read: {error}"
    return "is not valid UTF-8"


def is_cut_short(text: str, start: int) -> bool:
    """Whether the object that begins at `start` is valid as far as the text goes."""
    try:
        _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        is_at_end = bool(_CUT_WORD.fullmatch(text, error.pos) or "Unterminated" in error.msg)
        return text[start] == "{" and is_at_end
    except (ValueError, RecursionError):
        pass
    return False
