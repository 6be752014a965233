"""Checks events, a column at a time, and packs the usable ones into an `EventBatch`."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from divrec_core import fields as rules
from divrec_core import limits, sources, times
from divrec_core.errors import InvalidInput
from divrec_core.events import EVENT, FORGET, RATE, RETRACT, UNIT, UNTYPED, EventBatch
from divrec_core.keys import ITEMS, LABELS, USERS, keys_of
from divrec_core.settings import Fields, TypeRules
from divrec_core.sources import Reject, Table

_UNTIMED = -1
_SKIP, _AS_RETRACT = -1, -2
_FUTURE = "timestamp is more than a day after the event was produced"
_CANONICAL = Fields()


class Read(NamedTuple):
    """The usable events, the message or row and the array position of each, and the unusable ones."""

    batch: EventBatch
    row: np.ndarray
    member: np.ndarray
    rejects: list[Reject]
    skipped: int
    """Events of a type that the rules skip."""


def _distinct(column: Any) -> tuple[np.ndarray, list[Any]]:
    """A column as positions in its distinct values, so that each value is checked once."""
    if isinstance(column, tuple):
        return column[0], list(column[1])
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        values, codes = np.unique(column, return_inverse=True)
        return codes, [value if value == value else None for value in values.tolist()]
    values = column.tolist() if isinstance(column, np.ndarray) else column
    positions: dict[Any, int] = defaultdict(count().__next__)
    return np.fromiter(map(positions.__getitem__, values), np.intp, len(values)), list(positions)


class _Checks:
    """Reads the columns of one table, and notes the first fault of each row."""

    def __init__(self, columns: Mapping[str, Any], size: int) -> None:
        self.columns, self.size = columns, size
        self.faults: dict[int, tuple[str, InvalidInput]] = {}

    def refuse(self, rows: np.ndarray, reason: str, field: str, message: str) -> None:
        for row in np.flatnonzero(rows).tolist():
            self.faults.setdefault(row, (reason, InvalidInput(message, field)))

    def read(self, name: str, reader: Callable[[Any], int]) -> np.ndarray:
        return self._read_each(name, reader, *self._values(name))

    def read_ids(self, name: str, kind: Any, names: dict[int, str]) -> np.ndarray:
        """Keys, with 0 for an absent id. Their texts go into `names`."""
        codes, values = self._values(name)
        if (texts := rules.plain_ids(values)) is None:
            return self._read_each(name, partial(_named, names, name, kind), codes, values)
        keys = keys_of(texts, kind)
        names.update(zip(keys, texts, strict=True))
        return np.array(keys, np.int64)[codes]

    def _values(self, name: str) -> tuple[np.ndarray, list[Any]]:
        if name not in self.columns:
            return np.zeros(self.size, np.intp), [None]
        try:
            return _distinct(self.columns[name])
        except TypeError:
            raise InvalidInput(f"{name} must hold single values, not lists or objects", name) from None

    def _read_each(
        self, name: str, reader: Callable[[Any], int], codes: np.ndarray, values: list[Any]
    ) -> np.ndarray:
        results, errors = [], {}
        for code, value in enumerate(values):
            try:
                results.append(reader(value))
            except InvalidInput as error:
                results.append(0)
                errors[code] = error
        if errors:
            for row in np.flatnonzero(np.isin(codes, list(errors))).tolist():
                self.faults.setdefault(row, (name, errors[codes[row]]))
        return np.array(results, np.int64)[codes]

    def read_times(self) -> np.ndarray:
        column = self.columns.get("timestamp")
        if isinstance(column, list) and set(map(type, column)) <= {int, float}:
            column = np.array(column)
        if not isinstance(column, np.ndarray) or column.dtype.kind not in "iufM":
            return self.read("timestamp", _read_time)
        # Nearly every time is distinct, so they are converted together.
        absent = np.isnan(column)
        dates = column.dtype.kind == "M"
        numbers = column.astype("datetime64[us]").view(np.int64) if dates else column
        usable = (numbers >= 0) & (numbers < times.END)
        self.refuse(~usable & ~absent, "timestamp", "timestamp", f"timestamp must be {times.EXPECTED}")
        numbers = np.where(usable, numbers, 0)
        micros = numbers if dates else np.round(numbers * times.epoch_unit(numbers)).astype(np.int64)
        return np.where(usable, micros, _UNTIMED)


def _read_time(value: Any) -> int:
    return _UNTIMED if rules.is_absent(value) else times.to_micros(value)


def _named(names: dict[int, str], field: str, kind: Any, value: Any) -> int:
    text = rules.read_id(value, field)
    if text is None:
        return UNTYPED
    (key,) = keys_of((text,), kind)
    names[key] = text
    return key


class Intake:
    """Reads events from one source. It stamps those without a timestamp, in the order they came."""

    def __init__(self, types: TypeRules | None = None) -> None:
        self.types = types or TypeRules()
        self._produced = self._stamp = 0

    def messages(
        self, values: Sequence[bytes | None], produced_ms: Sequence[int], fields: Fields = _CANONICAL
    ) -> Read:
        """Reads JSON messages, each an event or an array of events."""
        table = sources.from_messages(values, fields)
        return self._read(table, np.maximum(np.array(produced_ms, np.int64)[table.row], 0) * 1000)

    def dicts(self, events: Iterable[Any], fields: Fields = _CANONICAL) -> Read:
        return self._read(sources.from_dicts(events, fields))

    def columns(self, columns: Mapping[str, Any]) -> Read:
        """Reads columns named as the fields of `Event`.

        A column is a list, an array or a pair (positions, distinct values). None, NaN in a float
        array and NaT are absent values.
        """
        first = next(iter(columns.values()))
        size = len(first[0] if isinstance(first, tuple) else first)
        return self._read(Table(dict(columns), np.arange(size), np.zeros(size, np.int64), []))

    def strict(self, events: Any) -> EventBatch:
        """Reads a data frame or dicts, into time order. Raises at the first unusable event."""
        if hasattr(events, "columns"):
            read = self.columns(sources.frame_columns(events))
        elif isinstance(events, Iterable) and not isinstance(events, str | bytes | Mapping):
            read = self.dicts(events)
        else:
            raise InvalidInput("events must be a list of dicts or a data frame", "events")
        if read.rejects:
            first = read.rejects[0]
            several = len(read.rejects) + len(read.batch) + read.skipped > 1
            raise InvalidInput(
                f"event {first.row}: {first.message}" if several else first.message, first.field
            )
        return read.batch.in_time_order()

    def one(
        self, user: Any, item: Any, rating: Any, timestamp: Any, event_type: Any
    ) -> tuple[tuple[Any, ...], dict[int, str]] | None:
        """One `EVENT` record and its names, without the set-up that arrays need. None if it is skipped."""
        weight = self._weigh(event_type)
        if weight == _SKIP:
            return None
        names: dict[int, str] = {}
        keys = _named(names, "user", USERS, user), _named(names, "item", ITEMS, item)
        if not all(keys):
            field = "item" if keys[0] else "user"
            raise InvalidInput(f"{field} is required", field)
        now, moment = time.time_ns() // 1000, _read_time(timestamp)
        if moment > now + limits.FUTURE_SECONDS * times.SECOND:
            raise InvalidInput(_FUTURE, "timestamp")
        timed, op = moment != _UNTIMED, RETRACT if weight == _AS_RETRACT else RATE
        kind, value = _named(names, "type", LABELS, event_type), rules.read_rating(rating)
        return (*keys, kind, moment if timed else self._next_stamp(now), value, weight, op, timed), names

    def _weigh(self, event_type: Any) -> int:
        rule = self.types.rule(rules.read_id(event_type, "type"))
        return _SKIP if rule == "skip" else _AS_RETRACT if rule == "retract" else round(rule * UNIT)

    def _next_stamp(self, produced: int) -> int:
        """Events produced at one instant get rising times, so that they and erasures keep their order."""
        self._stamp = max(produced, self._stamp + 1) if produced >= self._produced else produced
        self._produced = produced
        return self._stamp

    def _read(self, table: Table, produced: np.ndarray | None = None) -> Read:
        size, names = len(table.row), dict[int, str]()
        if produced is None:
            produced = np.full(size, time.time_ns() // 1000)
        check, events = _Checks(table.columns, size), np.empty(size, EVENT)

        op = check.read("op", rules.read_op)
        rule, own_weight = check.read("type", self._weigh), check.read("type_weight", rules.read_weight)
        skipped = (op == RATE) & (rule == _SKIP)
        events["op"] = np.where((op == RATE) & (rule == _AS_RETRACT), RETRACT, op)
        events["weight"] = np.where(own_weight > 0, own_weight, rule)
        events["type"] = check.read_ids("type", LABELS, names)

        user = check.read_ids("user", USERS, names)
        hashed = check.read("user_hash", rules.read_user_hash)
        events["user"] = user = np.where((user == 0) & (op == FORGET), hashed, user)
        check.refuse(user == 0, "missing", "user", "user is required")
        events["item"] = item = check.read_ids("item", ITEMS, names)
        check.refuse((item == 0) & (op != FORGET), "missing", "item", "item is required")
        events["rating"] = check.read("rating", rules.read_rating)

        moment = check.read_times()
        check.refuse(moment > produced + limits.FUTURE_SECONDS * times.SECOND, "future", "timestamp", _FUTURE)
        events["timed"] = timed = moment != _UNTIMED
        moment[~timed] = list(map(self._next_stamp, produced[~timed].tolist()))
        events["time"] = moment

        rejects = table.rejects + [
            Reject(int(table.row[at]), int(table.member[at]), reason, str(error), error.field)
            for at, (reason, error) in check.faults.items()
            if not skipped[at]
        ]
        keep = ~skipped
        keep[list(check.faults)] = False
        batch = EventBatch(events, names)
        batch = batch if keep.all() else batch.take(keep)
        rejects.sort(key=lambda reject: reject[:2])
        return Read(batch, table.row[keep], table.member[keep], rejects, int(skipped.sum()))
