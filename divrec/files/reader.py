"""Reads a file of events: all of it is checked first, and then it comes in time order."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from divrec.files import catalog, columns
from divrec.files.cells import choose_columns, create_cells, holds_export
from divrec.files.formats import explained, open_table, scratch_folder
from divrec.files.movielens import HEADERLESS_CATALOGS
from divrec.files.report import Report, describe
from divrec.files.sources import locate
from divrec.files.table import ROW, Table
from divrec_core.errors import InvalidInput
from divrec_core.events import EVENT, EventBatch
from divrec_core.intake import Intake
from divrec_core.messages import CatalogEntry
from divrec_core.settings import Fields, TypeRules

CHUNK = 250_000
"""Rows that are in Python's hands at once."""

_FIELDS = EVENT.names or ()
_STORED = ", ".join(f'"{field}"' for field in _FIELDS)


@dataclass
class EventFile:
    """The usable events of a file, its catalog, and a report on the rest."""

    name: str
    size: int
    catalog: list[CatalogEntry]
    report: Report
    _table: Table | None = None

    def __len__(self) -> int:
        return self.size

    def batches(self, size: int = 50_000) -> Iterator[EventBatch]:
        """The events in time order. Equal times keep the file's order, and events without one come last."""
        if self._table is None:
            return
        db = self._table.db
        for start in range(0, self.size, size):
            rows = f"FROM ordered WHERE row >= {start} AND row < {start + size}"
            stored = db.execute(f"SELECT {_STORED} {rows} ORDER BY row").fetchnumpy()
            records = np.empty(len(stored["time"]), EVENT)
            for field in _FIELDS:
                records[field] = stored[field]
            names = " UNION ALL ".join(
                f'(SELECT DISTINCT "{key}", {key}_name {rows} AND {key}_name IS NOT NULL)'
                for key in EventBatch.NAMED
            )
            yield EventBatch(records, dict(db.execute(names).fetchall()))

    def load(self) -> EventBatch:
        """All the events as one batch in memory."""
        return EventBatch.join(list(self.batches(CHUNK)))


@contextmanager
def read_events(
    file: str | Path | None,
    *,
    fields: dict[str, str] | None = None,
    types: TypeRules | None = None,
    where: str | None = None,
    time_format: str | None = None,
    encoding: str = "utf-8-sig",
    items: str | Path | None = None,
) -> Iterator[EventFile]:
    """Opens a path, a named data set, or `-` for standard input.

    `fields` maps user, item, rating, time and type to columns, where their names do not tell.
    `items` is a catalog file, whose entries come after those that `file` brings. It may come alone.
    """
    given, types, report = fields or {}, types or TypeRules(), Report()

    def is_header(names: list[str]) -> bool:
        return all(columns.is_named(role, names, given) for role in ("user", "item"))

    with ExitStack() as stack:
        named = locate(items, scratch_folder(stack), stack) if items else None
        if file is None:
            if named is None:
                raise InvalidInput("give a FILE of events, or a catalog with --items", "file")
            yield EventFile(
                named.name, 0, catalog.read_catalog(named, encoding, given.get("item"), report), report
            )
            return
        source = locate(file, scratch_folder(stack), stack)
        if source.file and source.file.name in HEADERLESS_CATALOGS:
            raise InvalidInput(f"{source.name} is a catalog: give it with --items", "file")
        with explained(source.name):
            table = open_table(
                source, stack, encoding, is_header, numbered=any(map(str.isdigit, given.values()))
            )
            if holds_export(table):
                given, types, time_format = {}, TypeRules(), "epoch"
                report.notes.append("It is an export, so its events keep their fields, times and weights")
            chosen = choose_columns(table, given)
            report.columns = dict(chosen)
            report.leave_out_faults(table)
            create_cells(table, chosen, where, time_format, Fields(**given) != Fields())
            size = _check_and_order(table, Intake(types), report)
            entries = _own_entries(table, chosen, report)
            report.notes[:0] = [
                f"Reading {source.name}: {describe(report.columns)}",
                *_notes(table, chosen, types),
            ]
        if not size and not entries:
            said = [*map(str, report.unusable), *report.notes]
            why = "no row passes --where" if where and not report.unusable else ". ".join(said)
            why = why if table.one("FROM raw LIMIT 1") else "it has no rows"
            raise InvalidInput(f"{source.name} has no usable events: {why}", "file")
        for holder in filter(None, [source if source.catalog else None, named]):
            entries += catalog.read_catalog(holder, encoding, chosen.get("item"), report)
        yield EventFile(source.name, size, entries, report, table)


def _check_and_order(table: Table, intake: Intake, report: Report) -> int:
    """Passes `cells` through `intake` into `events`, and sorts those into `ordered`. Returns their number."""
    db = table.db
    (last,) = table.one("SELECT coalesce(max(row), 0) FROM cells")
    for start in range(0, last + 1, CHUNK):
        within = f"row >= {start} AND row < {start + CHUNK}"
        cells = db.execute(f"FROM cells WHERE {within} ORDER BY row").fetchnumpy()
        row = np.asarray(cells.pop("row"))
        read = intake.columns({name: _with_gaps(column) for name, column in cells.items()})
        first = {reject.message: reject.row for reject in reversed(read.rejects)}
        for message, count in Counter(reject.message for reject in read.rejects).items():
            report.leave_out(table, message, int(row[first[message]]), count)
        checked = {field: np.ascontiguousarray(read.batch.records[field]) for field in _FIELDS}
        db.register("checked", checked | {"row": row[read.row]})
        db.execute(f"""
            {"INSERT INTO events" if start else "CREATE TABLE events AS"}
            SELECT checked.*, c.user AS user_name, c.item AS item_name, c.type AS type_name
            FROM checked JOIN (FROM cells WHERE {within}) AS c USING (row)""")
    db.execute(
        f"""CREATE TABLE ordered AS SELECT {ROW}, * EXCLUDE (row)
        FROM (FROM events ORDER BY NOT timed, time, row)"""
    )
    return int(table.one("SELECT count(*) FROM ordered")[0])


def _with_gaps(column: np.ndarray) -> np.ndarray:
    """DuckDB masks what is missing, where `Intake` expects None or NaN."""
    if not np.ma.is_masked(column):
        return np.asarray(column)
    return np.where(np.ma.getmaskarray(column), np.nan if column.dtype.kind == "f" else None, column.data)  # type: ignore[arg-type]


def _own_entries(table: Table, chosen: dict[str, str], report: Report) -> list[CatalogEntry]:
    entries = catalog.entries_beside_events(table, chosen, report)
    if "op" in chosen and "item" in chosen:
        facts = {fact: fact for fact in catalog.FACTS if fact in table.columns}
        entries += catalog.entries_of(table, chosen | facts, f"{table.columns['op']} = 'catalog'", report)
    return entries


def _notes(table: Table, chosen: dict[str, str], types: TypeRules) -> Iterator[str]:
    """What would otherwise pass unseen: misspelt types, and events that will count as happening now."""
    counts = "SELECT type, count(*) FROM cells WHERE type IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 12"
    if found := table.db.execute(counts).fetchall():
        meanings = (f"{name:.40} {count:,} ({_meaning(types, name)})" for name, count in found)
        yield f"Event types: {', '.join(meanings)}"
    untimed, row = table.one("SELECT count(*), min(row) FROM events WHERE NOT timed AND op = 0")
    if "time" not in chosen:
        yield "No time column: the events count as happening now, in the file's order"
    elif untimed:
        yield f"Rows without a time count as happening now: {untimed:,}, such as {table.example(row):.200}"


def _meaning(types: TypeRules, name: str) -> str:
    rule = types.rule(name) if types.rules else 1
    return rule if isinstance(rule, str) else f"weight {rule:g}"
