"""The rules for each field of an event. Every reader takes None for an absent value."""

import re
from typing import Any

from divrec_core import limits
from divrec_core.errors import InvalidInput
from divrec_core.events import OPS, RATE, UNIT, UNRATED


def is_absent(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value)


def read_id(value: Any, field: str) -> str | None:
    if is_absent(value):
        return None
    # A column of integers with a gap in it reaches us as floats, which are exact below 2**53.
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if isinstance(value, str | int) and not isinstance(value, bool):
        try:
            text = str(value)
            text.encode()
            if len(text) <= limits.ID_LENGTH:
                return text
        except ValueError:
            raise InvalidInput(f"{field} is not valid Unicode, or is too long", field) from None
    raise InvalidInput(
        f"{field} must be an integer or text of 1 to {limits.ID_LENGTH} characters, not {value!r:.60}", field
    )


def plain_ids(values: list[Any]) -> list[str] | None:
    """What `read_id` gives for many values at once, or None unless each is plainly an id."""
    if not set(map(type, values)) <= {str, int}:
        return None
    try:
        texts = list(map(str, values))
        "".join(texts).encode()
    except ValueError:
        return None
    return texts if all(texts) and max(map(len, texts), default=0) <= limits.ID_LENGTH else None


def read_rating(value: Any, field: str = "rating") -> int:
    if is_absent(value):
        return UNRATED
    try:
        if not isinstance(value, bool) and abs(number := float(value)) <= limits.RATING:
            return round(number * UNIT)
    except (ValueError, TypeError, OverflowError):
        pass
    raise InvalidInput(f"{field} must be a number within ±{limits.RATING}, not {value!r:.60}", field)


def read_weight(value: Any) -> int:
    """0 where the event brings no weight of its own."""
    weight = read_rating(value, "type_weight")
    if UNRATED < weight < 1:
        raise InvalidInput(f"type_weight must be at least 0.01, not {value!r:.60}", "type_weight")
    return max(weight, 0)


def read_op(value: Any) -> int:
    if is_absent(value):
        return RATE
    if value not in OPS:
        raise InvalidInput(f"op must be one of {', '.join(OPS)}, not {value!r:.60}", "op")
    return OPS.index(value)


def read_user_hash(value: Any) -> int:
    """0 where there is none."""
    if is_absent(value):
        return 0
    if not (isinstance(value, str) and re.fullmatch("[0-7][0-9a-f]{15}", value)):
        raise InvalidInput("user_hash must be the 16 hex digits that an export wrote", "user_hash")
    return int(value, 16)
