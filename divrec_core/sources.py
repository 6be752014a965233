"""Turns JSON messages, dicts and data frames into columns of unchecked event fields."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from divrec_core.errors import InvalidInput
from divrec_core.events import OPS
from divrec_core.parsing import UNREADABLE, convert, decode, plain
from divrec_core.settings import Fields


class RawEvent(msgspec.Struct, gc=False):
    """An event whose fields are scalars. `divrec_core.fields` has the rules for their values."""

    user: str | int | float | None = None
    item: str | int | float | None = None
    rating: str | float | None = None
    timestamp: str | int | float | None = None
    type: str | int | None = None
    op: str | None = None
    user_hash: str | None = None
    type_weight: float | None = None


COLUMNS = RawEvent.__struct_fields__
_decode_events = msgspec.json.Decoder(RawEvent | list[RawEvent]).decode


class Reject(NamedTuple):
    """An event that cannot be used."""

    row: int
    """The position of its message, or of its row."""
    member: int
    """Its position in the message's array."""
    reason: str
    """`json`, `missing`, `future`, or the field with a bad value."""
    message: str
    field: str | None = None


class Table(NamedTuple):
    columns: dict[str, Any]
    row: np.ndarray
    member: np.ndarray
    rejects: list[Reject]


def _reject(row: int, member: int, error: InvalidInput) -> Reject:
    return Reject(row, member, error.field or "json", str(error), error.field)


def _table(events: list[RawEvent], row: Any, member: Any, rejects: list[Reject]) -> Table:
    columns = map(list, zip(*map(msgspec.structs.astuple, events), strict=True))
    absent = [None] * len(events)
    given = {name: values for name, values in zip(COLUMNS, columns, strict=False) if values != absent}
    return Table(given, np.array(row, np.int64), np.array(member, np.int64), rejects)


def _dig(value: Any, path: str) -> Any:
    if isinstance(value, dict) and path in value:
        return value[path]
    head, dot, rest = path.partition(".")
    return _dig(value.get(head), rest) if dot and isinstance(value, dict) else None


def _reshape(event: Any, fields: Fields) -> RawEvent:
    if not isinstance(event, dict):
        raise InvalidInput("an event must be an object with a user and an item")
    if fields != Fields():
        # Another shape may well have an `op` that means something else.
        op = event.get("op") if event.get("op") in OPS else None
        paths = msgspec.structs.astuple(fields)
        event = {name: _dig(event, path) for name, path in zip(COLUMNS, paths, strict=False)} | {"op": op}
    return convert(plain({name: event[name] for name in COLUMNS if name in event}), RawEvent)


def _each(events: Iterable[Any], fields: Fields) -> Iterator[RawEvent | InvalidInput]:
    for event in events:
        try:
            yield _reshape(event, fields)
        except InvalidInput as error:
            yield error
        except RecursionError:
            yield InvalidInput("the event is nested too deeply")


def _members(value: bytes | None, fields: Fields) -> Iterable[RawEvent | InvalidInput]:
    try:
        content = decode(value)
    except InvalidInput as error:
        return [error]
    return _each(content if isinstance(content, list) else [content], fields)


def from_messages(values: Sequence[bytes | None], fields: Fields) -> Table:
    events, rows, members, rejects = [], [], [], []
    canonical = fields == Fields()
    for row, value in enumerate(values):
        try:
            found = _decode_events(value or b"") if canonical else _members(value, fields)
        except UNREADABLE:
            found = _members(value, fields)
        if isinstance(found, RawEvent):  # The usual message, without the cost of a loop.
            events.append(found)
            rows.append(row)
            members.append(0)
            continue
        for member, event in enumerate(found):
            if isinstance(event, InvalidInput):
                rejects.append(_reject(row, member, event))
            else:
                events.append(event)
                rows.append(row)
                members.append(member)
    return _table(events, rows, members, rejects)


def from_dicts(dicts: Iterable[Any], fields: Fields) -> Table:
    dicts = list(dicts)
    if fields == Fields():
        try:
            events = msgspec.convert(dicts, list[RawEvent])
            return _table(events, np.arange(len(events)), np.zeros(len(events)), [])
        except msgspec.ValidationError:
            pass
    found = list(enumerate(_each(dicts, fields)))
    good = {row: event for row, event in found if isinstance(event, RawEvent)}
    rejects = [_reject(row, 0, error) for row, error in found if isinstance(error, InvalidInput)]
    return _table(list(good.values()), list(good), np.zeros(len(good)), rejects)


def frame_columns(frame: Any) -> dict[str, np.ndarray]:
    """The event columns of a pandas, polars or Arrow frame."""
    import narwhals

    table = narwhals.from_native(frame, eager_only=True)
    if "user" not in table.columns or not {"item", "op"} & set(table.columns):
        field = "item" if "user" in table.columns else "user"
        raise InvalidInput(f"the frame has no column {field!r}: it has {table.columns!r:.200}", field)
    columns = {}
    for name in set(COLUMNS) & set(table.columns):
        columns[name] = values = table[name].to_numpy()
        if values.dtype == object and table[name].null_count():
            columns[name] = np.where(table[name].is_null().to_numpy(), np.array(None), values)
    return columns
