"""Rows in memory: the one container behind histories, item vectors and links.

A row is a `head` of 64-bit words and a growing list of `records` of equal width, in no order. A
record's first word is its key, which `find` looks up through a hash index. Every change notes
the page that it touches, so that a checkpoint of a long row writes only those pages.
"""

import numpy as np
from numba import types
from numba.typed import Dict

from divrec_core.compiled import Structure, compiled, inlined, new, structure

PAGE = 512
"""Records in a page."""

HUGE_BATCH = 100_000
"""So many events touch most rows, and their indexes would take a fifth more memory to save no time."""

_ROW_BYTES = 800
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)

ROW = structure(
    key=types.int64,
    head=types.int64[::1],
    records=types.int64[:, ::1],
    size=types.int64,
    index=types.int32[::1],  # Positions of records, or -1. Empty until the first look-up.
    order=types.int32[::1],  # For a history: positions in time order. Not stored.
    ordered=types.int64,  # How much of `order` is in use, or -1 until it is built.
    noted_page=types.int64,
    changed=types.int64,  # The checkpoint that takes its latest change.
    used=types.int64,
)

_PAGE_KEY = types.UniTuple(types.int64, 2)

ROWS = structure(
    rows=types.DictType(types.int64, ROW),
    touched=types.DictType(_PAGE_KEY, types.boolean),
    width=types.int64,
    checkpoint=types.int64,
    clock=types.int64,
    bytes=types.int64,
    no_row=ROW,
    no_words=types.int64[::1],
    no_records=types.int64[:, ::1],
    no_positions=types.int32[::1],
)


@inlined
def copy(source: np.ndarray, target: np.ndarray) -> None:
    """Into the start of `target`. Assigning to a slice is slower, and much slower to compile."""
    for position in range(len(source)):
        target[position] = source[position]


@compiled
def _new_row(rows: Structure, key: int) -> Structure:
    row = new(ROW)
    row.key, row.head, row.records, row.size = key, rows.no_words, rows.no_records, 0
    row.index, row.order, row.ordered = rows.no_positions, rows.no_positions, -1
    row.noted_page, row.changed, row.used = -1, 0, 0
    return row


@compiled
def new_rows(width: int) -> Structure:
    rows = new(ROWS)
    rows.rows = Dict.empty(types.int64, ROW)
    rows.touched = Dict.empty(_PAGE_KEY, types.boolean)
    rows.width, rows.checkpoint, rows.clock, rows.bytes = width, 1, 0, 0
    rows.no_words = np.empty(0, np.int64)
    rows.no_records = np.empty((0, width), np.int64)
    rows.no_positions = np.empty(0, np.int32)
    rows.no_row = _new_row(rows, -1)
    return rows


@compiled
def row_bytes(row: Structure) -> int:
    # 12 bytes a record stand for the index and the order.
    return _ROW_BYTES + row.head.nbytes + row.records.nbytes + 12 * len(row.records)


@compiled
def peek(rows: Structure, key: int) -> Structure:
    """The key's row, or an empty one that is not kept."""
    row = rows.rows.get(key, rows.no_row)
    if row.key != key:
        row = _new_row(rows, key)
    row.used = rows.clock = rows.clock + 1
    return row


@compiled
def claim(rows: Structure, key: int) -> Structure:
    """The key's row, created if need be."""
    row = peek(rows, key)
    if len(row.records) == 0 and len(row.head) == 0 and key not in rows.rows:
        rows.rows[key] = row
        rows.bytes += _ROW_BYTES
    return row


@compiled
def touch(rows: Structure, row: Structure, position: int) -> None:
    """Notes a change to a record. Position 0 also stands for the head and the size."""
    page = position // PAGE
    if row.changed != rows.checkpoint:
        rows.touched[(row.key, 0)] = True
        row.changed, row.noted_page = rows.checkpoint, 0
    if page != row.noted_page:
        rows.touched[(row.key, page)] = True
        row.noted_page = page


@compiled
def resize_head(rows: Structure, row: Structure, words: int) -> None:
    head = np.zeros(words, np.int64)
    copy(row.head[:words], head)
    rows.bytes += head.nbytes - row.head.nbytes
    row.head = head


@compiled
def reallocate(rows: Structure, row: Structure, capacity: int) -> None:
    records = np.empty((capacity, rows.width), np.int64)
    copy(row.records[: row.size].reshape(-1), records.reshape(-1))
    rows.bytes -= row_bytes(row)
    row.records, row.index = records, rows.no_positions
    rows.bytes += row_bytes(row)


@inlined
def home(key: int, mask: int) -> int:
    """The cell of an index where the search for a key starts."""
    return np.int64((np.uint64(key) * _GOLDEN) >> np.uint64(36)) & mask  # type: ignore[return-value]


@inlined
def cell_of(index: np.ndarray, records: np.ndarray, key: int) -> int:
    """The first cell that points at a record with the key, or else the free cell for it."""
    mask = len(index) - 1
    cell = home(key, mask)
    while index[cell] >= 0 and records[index[cell], 0] != key:
        cell = (cell + 1) & mask
    return cell


@inlined
def _cell_holding(index: np.ndarray, key: int, position: int) -> int:
    mask = len(index) - 1
    cell = home(key, mask)
    while index[cell] != position:
        cell = (cell + 1) & mask
    return cell


@inlined
def fill_index(index: np.ndarray, records: np.ndarray, size: int) -> None:
    index[:] = -1
    for position in range(size):
        index[_cell_holding(index, records[position, 0], -1)] = position


@compiled
def index_of(row: Structure) -> np.ndarray:
    if len(row.index) == 0:
        cells = 2
        while cells < 2 * len(row.records):
            cells *= 2
        row.index = np.empty(cells, np.int32)
        fill_index(row.index, row.records, row.size)
    return row.index


@compiled
def shed_index(rows: Structure, row: Structure) -> None:
    """Frees the index of a short row, which is soon built again."""
    if row.size <= PAGE:
        row.index = rows.no_positions


@compiled
def find(row: Structure, key: int) -> int:
    """The position of a record with the key, or -1."""
    index = index_of(row)
    return np.int64(index[cell_of(index, row.records, key)])  # type: ignore[return-value]


@compiled
def append(rows: Structure, row: Structure, key: int) -> int:
    """Adds a record of the key and zeros, and returns its position."""
    position = row.size
    if position == len(row.records):
        reallocate(rows, row, position + max(4, position // 2))
    records, index = row.records, row.index
    records[position, 0] = key
    for word in range(1, rows.width):
        records[position, word] = 0
    if len(index):
        index[_cell_holding(index, key, -1)] = position
    row.size = position + 1
    touch(rows, row, position)
    return position


@compiled
def locate(rows: Structure, row: Structure, key: int) -> int:
    """The position of the key's record, which is added if need be."""
    position = find(row, key)
    return position if position >= 0 else append(rows, row, key)


@compiled
def remove(rows: Structure, row: Structure, position: int) -> None:
    """Removes a record. The last record takes its position."""
    index, records, last = index_of(row), row.records, row.size - 1
    mask = len(index) - 1
    hole = _cell_holding(index, records[position, 0], position)
    cell = (hole + 1) & mask
    while index[cell] >= 0:  # Close the hole, so that no search stops short of its key.
        if (cell - home(records[index[cell], 0], mask)) & mask >= (cell - hole) & mask:
            index[hole], hole = index[cell], cell
        cell = (cell + 1) & mask
    index[hole] = -1
    if position != last:
        index[_cell_holding(index, records[last, 0], last)] = position
        for word in range(rows.width):
            records[position, word] = records[last, word]
    row.size = last
    touch(rows, row, position)
    touch(rows, row, last)


@compiled
def grouped(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct keys, and the positions of each: `positions[starts[k] : starts[k + 1]]`, in order.

    Stages work a row at a time, which keeps that row in the processor's cache.
    """
    cells = 2
    while cells < 2 * len(keys):
        cells *= 2
    index, distinct = np.full(cells, -1, np.int32), np.empty((len(keys), 1), np.int64)
    group, starts, count = np.empty(len(keys), np.int64), np.zeros(len(keys) + 2, np.int64), 0
    for position in range(len(keys)):
        cell = cell_of(index, distinct, keys[position])
        if index[cell] < 0:
            index[cell], distinct[count, 0] = count, keys[position]
            count += 1
        group[position] = index[cell]
        starts[index[cell] + 2] += 1
    for number in range(count):
        starts[number + 2] += starts[number + 1]
    positions = np.empty(len(keys), np.int64)
    for position in range(len(keys)):
        positions[starts[group[position] + 1]] = position
        starts[group[position] + 1] += 1
    return distinct.reshape(-1)[:count], starts[: count + 1], positions


@compiled
def with_room(array: np.ndarray, length: int) -> np.ndarray:
    """The array, or a longer copy if it is shorter than `length`."""
    if length <= len(array):
        return array
    longer = np.zeros(max(length, 2 * len(array)), array.dtype)
    copy(array, longer)
    return longer
