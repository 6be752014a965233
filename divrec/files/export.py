"""Writes everything that a recommender holds as JSON Lines, which the reader takes back."""

import gzip
import os
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from divrec_core.settings import FORMAT

VERSION_FIELD = "divrec_format"
"""On the first line. It rides on an ordinary record, so that every line can also go to a topic."""


def is_export(path: Path) -> bool:
    try:
        with gzip.open(path) if _is_gzip(path) else open(path, "rb") as file:
            return file.read(100).startswith(b'{"%s":' % VERSION_FIELD.encode())
    except (OSError, EOFError, zlib.error):
        return False


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def _output(path: Path) -> Iterator[Any]:
    if str(path) == "-":
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():
        with open(path, "wb") as pipe:
            yield pipe
    else:
        # An export that fails leaves the previous one, and nothing that could pass for a whole one.
        path = path.resolve()
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
            partial = Path(folder, path.name)
            partial.touch(mode=0o600)
            with gzip.open(partial, "wb", 3) if _is_gzip(path) else open(partial, "wb") as file:
                yield file
            with open(partial, "rb+") as written:
                os.fsync(written)
            partial.replace(path)


def write_export(records: Iterable[dict[str, Any]], path: Path, wrote: Callable[[int], None]) -> Counter[str]:
    """Returns how many records there were of each `op`."""
    counts: Counter[str] = Counter()
    remaining, encoder = iter(records), msgspec.json.Encoder()
    with _output(path) as file:
        while chunk := list(islice(remaining, 10_000)):
            if not counts:
                chunk[0] = {VERSION_FIELD: FORMAT, **chunk[0]}
            counts.update(record.get("op", "rate") for record in chunk)
            file.write(encoder.encode_lines(chunk))
            wrote(len(chunk))
    return counts
