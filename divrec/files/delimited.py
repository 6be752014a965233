"""CSV, TSV and `::` files: finding the separator and the header, which need not be the first line."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import duckdb

from divrec.files.table import NO_VALUE, ROW, Table, literal
from divrec_core.errors import InvalidInput

SEPARATORS = ("::", "\t", ";", ",", "|", " ")
_HEAD_LINES = 100
_CONTENT = re.compile(r'[^\s:;,|"]')
"""A spreadsheet saves an empty row as its separators, which must not pass for a header."""
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/TZ +-]*")


@dataclass(frozen=True)
class Layout:
    separator: str
    skip: int
    """Lines above the first row of data."""
    names: list[str]
    has_header: bool


def _cells(line: str, separator: str) -> list[str]:
    cells = line.split("::") if separator == "::" else next(csv.reader([line], **_dialect(separator)), [])
    return [cell.strip() for cell in cells]


def _dialect(separator: str) -> dict:
    return {"delimiter": separator, "skipinitialspace": separator != " "}


def find_layout(
    path: Path, is_header: Callable[[list[str]], bool], numbered: bool, single: bool
) -> Layout | None:
    """None for a file without text.

    With `numbered`, the user has said that there is no header. With `single`, a file without a known
    header is one column.
    """
    with open(path, encoding="utf-8") as file:
        lines = enumerate(line[:100_000] for line in islice(file, _HEAD_LINES))
        head = [(i, line) for i, line in lines if _CONTENT.search(line)]
    if not head:
        return None
    split = {separator: [(i, _cells(line, separator)) for i, line in head] for separator in SEPARATORS}
    widths = {separator: Counter(len(cells) for _, cells in rows) for separator, rows in split.items()}

    def evenness(separator: str) -> tuple[int, int]:
        """The most lines that the separator splits into the same number of cells, and that number."""
        return max(
            ((lines, width) for width, lines in widths[separator].items() if width > 1), default=(0, 1)
        )

    # Spaces split prose evenly by chance, so they separate only where nothing else does.
    likely = sorted(SEPARATORS[:-1], key=lambda separator: -evenness(separator)[0])
    for separator in likely:
        for i, cells in split[separator]:
            if (i == head[0][0] if single else len(cells) > 1) and is_header(cells):
                return Layout(separator, i + 1, cells, True)
    if single:
        return Layout(",", 0, ["1"], False)
    separator = likely[0] if evenness(likely[0])[0] else " "
    width = evenness(separator)[1]
    i, cells = next((i, cells) for i, cells in split[separator] if len(cells) == width)
    if numbered or any(map(_NUMBER_OR_DATE.fullmatch, cells)):
        # Nothing is skipped: without a header, a shorter line above may be a damaged row.
        return Layout(separator, 0, [str(number + 1) for number in range(width)], False)
    return Layout(separator, i + 1, cells, True)


class Delimited(Table):
    def __init__(self, db: duckdb.DuckDBPyConnection, path: Path, name: str, layout: Layout) -> None:
        super().__init__(db, path, name)
        self.layout, self.has_header = layout, layout.has_header
        self._quoted = self._uses_quotes()
        width = max(i + 1 for i, column in enumerate(layout.names) if column)
        # Two spare cells show a row that is too long, and NULL pads only a row that is too short.
        cells = [f"c{i}" for i in range(len(layout.names) + 2)]
        quote = literal('"' if self._quoted else "")
        db.execute(f"""
            CREATE TABLE lines AS
            SELECT {ROW}, {", ".join(f"nfc_normalize(trim({cell})) AS {cell}" for cell in cells)}
            FROM read_csv({literal(path)}, columns = {{{", ".join(f"{cell}: 'VARCHAR'" for cell in cells)}}},
                auto_detect = false, header = false, skip = {layout.skip}, new_line = '\\n',
                delim = {literal(layout.separator)}, quote = {quote}, escape = {quote}, nullstr = '\x01',
                null_padding = true, strict_mode = false, parallel = false);
            CREATE VIEW raw AS FROM lines
            WHERE {" OR ".join(f"{cell} <> ''" for cell in cells)}""")
        self.columns = {}
        for cell, column in zip(cells, layout.names[:width], strict=False):
            while column in self.columns:
                column += "_"
            self.columns[column] = f"nullif({cell}, '')"
        header = " AND ".join(f"c{i} = {literal(column)}" for i, column in enumerate(layout.names))
        (last,) = self.one("SELECT coalesce(max(row), -1) FROM raw")
        self.fault = f"""CASE
            WHEN row = {last} AND regexp_full_match(c0, '(?i)(grand )?(totals?|sum):?') THEN 'a row of totals'
            WHEN c{width - 1} IS NULL THEN 'too few cells'
            WHEN {cells[-2]} <> '' OR {cells[-1]} <> '' THEN 'too many cells'
            WHEN {layout.has_header} AND {header} THEN 'a repeated header' END"""

    def _records(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row's first line number and its cells."""
        line = self.layout.skip + 1
        with open(self.path, encoding="utf-8") as file:
            body = islice(file, self.layout.skip, None)
            reader = csv.reader(body, strict=strict, **_dialect(self.layout.separator))
            try:
                for cells in reader:
                    yield line, cells
                    line = self.layout.skip + reader.line_num + 1
            except csv.Error as error:
                raise InvalidInput(
                    f"{self.name}, line {line}: a quote is not closed, or one inside a cell is not doubled, "
                    f"so it is unclear where the row ends ({error})",
                    "file",
                ) from None

    def _uses_quotes(self) -> bool:
        """Checks the quotes as well: DuckDB would take the rest of the file as one cell and say nothing."""
        with open(self.path, "rb") as file:
            if self.layout.separator == "::" or not any(
                b'"' in b for b in iter(lambda: file.read(1 << 20), b"")
            ):
                return False
        csv.field_size_limit(2_000_000)
        try:
            for _ in self._records(strict=True):
                pass
        except InvalidInput:
            if self.layout.separator != "\t":
                raise
            return False  # Databases write TSV without quoting, so there a quote is a character.
        return True

    def id(self, column: str) -> str:
        text = self.columns[column]
        (rounded,) = self.one(rf"""SELECT min(row) FROM raw
            WHERE contains({text}, 'E+') AND regexp_full_match({text}, '\d[.,]\d+E\+\d\d')""")
        if rounded is not None:
            raise InvalidInput(
                f"{self.name} has long ids that a spreadsheet rounded, so that they look alike, as in "
                f"{self.example(rounded):.200}. Export it again with {column} formatted as text",
                "file",
            )
        # Among numbers, NULL is a gap and 17850.0 is how a data frame wrote 17850. Among words, both are ids.
        word = rf"{text} NOT IN {NO_VALUE} AND NOT regexp_full_match({text}, '\d+(\.0)?')"
        words, numbers = self.one(f"""
            SELECT count(*) FILTER ({word}), count(*) FILTER ({text} NOT IN {NO_VALUE})
            FROM (FROM raw LIMIT 10000)""")
        if words < 0.01 * numbers:
            return rf"""CASE WHEN {text} LIKE '%.0' THEN regexp_replace({text}, '^(\d+)\.0$', '\1')
                ELSE {self.value(column)} END"""
        return rf"nullif({text}, '\N')"

    def example(self, row: int) -> str:
        with open(self.path, encoding="utf-8") as file:
            lines = islice(enumerate(file, 1), self.layout.skip, None)
            if self._quoted:
                starts = (line for line, cells in self._records() if cells)
                lines = islice(lines, next(islice(starts, row, None)) - self.layout.skip - 1, None)
                row = 0
            number, text = next(islice(((n, text) for n, text in lines if text != "\n"), row, None))
        return f"line {number}: {text.rstrip()}"
