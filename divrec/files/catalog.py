"""Catalog entries from a catalog file, from an export, or from the titles in a file of events."""

import ast
import json
from contextlib import ExitStack, suppress
from typing import Any

from divrec.files import movielens
from divrec.files.columns import candidates
from divrec.files.formats import explained, open_table
from divrec.files.report import Report, describe
from divrec.files.sources import Source
from divrec.files.table import Table
from divrec_core.errors import InvalidInput
from divrec_core.messages import CatalogEntry
from divrec_core.parsing import parse_entries

FACTS = ("title", "categories", "available", "value")
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "in stock", "in_stock"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "out of stock", "out_of_stock"), False),
}


def read_catalog(source: Source, encoding: str, item_field: str | None, report: Report) -> list[CatalogEntry]:
    """The entries of a catalog file, or of the one that a MovieLens set brings.

    `item_field` is what the events call the item, which their catalog may do too.
    """
    if source.catalog:
        source = Source(source.catalog.name, source.catalog)
    if source.file and source.file.name in movielens.HEADERLESS_CATALOGS:
        return parse_entries(movielens.read_headerless_catalog(source.file))

    def item_column(names: list[str]) -> str | None:
        folded = {name.casefold(): name for name in names if name}
        own = None if not item_field or item_field.isdigit() else folded.get(item_field.casefold())
        return own or next(iter(candidates("catalog id", names)), None)

    with ExitStack() as stack, explained(source.name):
        table = open_table(source, stack, encoding, lambda names: bool(item_column(names)))
        names = list(table.columns)
        if not table.has_header:
            chosen = dict(zip(("item", "title", "categories"), names, strict=False))
        elif item := item_column(names):
            others = [name for name in names if name != item]
            chosen = {"item": item} | {f: found[0] for f in FACTS if (found := candidates(f, others))}
        else:
            chosen = {}
        if len(chosen) < 2:
            raise InvalidInput(
                f"{source.name} needs a column named item, and one or more of {', '.join(FACTS)}. "
                f"Its columns are: {', '.join(names):.600}",
                "items",
            )
        report.notes.append(f"Reading {source.name}: {describe(chosen)}")
        report.leave_out_faults(table)
        if entries := entries_of(table, chosen, "true", report):
            return entries
        why = [str(fault) for fault in report.unusable if fault.file == table.name] or ["it has no rows"]
        raise InvalidInput(f"{source.name} has no usable entries: {'. '.join(why)}", "items")


def entries_of(table: Table, chosen: dict[str, str], condition: str, report: Report) -> list[CatalogEntry]:
    """An entry for each row that meets the condition. An empty cell changes nothing, and a null clears."""
    facts = [fact for fact in FACTS if fact in chosen]
    readers = {"title": table.columns.__getitem__, "value": table.number}
    cells = "".join(f", {readers.get(f, table.value)(chosen[f])}, {table.null(chosen[f])}" for f in facts)
    rows = table.db.execute(f"""
        SELECT row, {table.id(chosen["item"])} {cells} FROM raw
        WHERE {table.fault} IS NULL AND {condition} ORDER BY row""").fetchall()
    entries = []
    for row, item, *values in rows:
        entry = {"item": item} if item else {}
        for fact, text, null in zip(facts, values[::2], values[1::2], strict=True):
            if text is not None or null:
                entry[fact] = None if null else _read(fact, text)
        try:
            entries += parse_entries(entry)
        except InvalidInput as error:
            report.leave_out(table, str(error), row)
    return entries


def _read(fact: str, text: Any) -> Any:
    """What cannot be read stays text, for `parse_entries` to refuse."""
    if fact == "categories":
        return _categories(text)
    return _FLAGS.get(text.casefold(), text) if fact == "available" else text


def _categories(text: str) -> list[Any]:
    """From a JSON array, whose names are exact, from a list as Python prints one, or from `a|b`."""
    names = text.split("|")
    if text.startswith("["):
        with suppress(ValueError, RecursionError):
            return [str(name) if isinstance(name, int) else name for name in json.loads(text)]
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            names = list(map(str, ast.literal_eval(text)))
    return [name for name in map(str.strip, names) if name not in ("", movielens.NO_GENRES)]


def entries_beside_events(table: Table, chosen: dict[str, str], report: Report) -> list[CatalogEntry]:
    """Each item's commonest title and categories, where the rows in `events` have columns for them."""
    # In a file of events, a bare `name` is as likely the user's.
    others = [name for name in table.columns if name not in chosen.values() and name.casefold() != "name"]
    entries: dict[str, dict[str, Any]] = {}
    for fact in ("title", "categories"):
        for column in candidates(fact, others)[:1]:
            found = table.db.execute(f"""
                SELECT item_name, arg_max(text, (n, last)), max(n) - 1, sum(n) - 1 FROM (
                    SELECT item_name, text, count(*) AS n, max(row) AS last
                    FROM events JOIN (SELECT row, {table.columns[column]} AS text FROM raw) USING (row)
                    WHERE text IS NOT NULL AND item_name IS NOT NULL GROUP BY ALL)
                GROUP BY item_name ORDER BY item_name""").fetchall()
            # A review's title differs from row to row, where an item's mostly repeats.
            if found and 2 * sum(row[2] for row in found) >= sum(row[3] for row in found):
                report.columns[fact] = column
                for item, text, *_ in found:
                    entries.setdefault(item, {"item": item})[fact] = _read(fact, text)
    usable = []
    for entry in entries.values():
        try:
            usable += parse_entries(entry)
        except InvalidInput as error:
            report.notes.append(f"Item {entry['item']!r:.60} gets no catalog entry: {error}")
    return usable
