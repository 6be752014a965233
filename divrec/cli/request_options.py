"""The fields of a request as options. The request types check the values, so nothing is checked here."""

import csv
import io
from dataclasses import dataclass, is_dataclass
from typing import Annotated, Any

from typer import Option

Names = list[str] | None


def _names(meaning: str, metavar: str = "IDS") -> Any:
    return Option(metavar=metavar, help=meaning)


def _cells(text: str) -> list[str]:
    """Read as CSV, so quotes protect an id with a comma in it, and `"$(cat FILE)"` may have an id a line."""
    rows = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)
    return [cell for row in rows for cell in row if cell]


def request_fields(options: Any) -> dict[str, Any]:
    """The options that were given, under the names that a request has for them."""
    fields: dict[str, Any] = {}
    for name, value in vars(options).items():
        if is_dataclass(value):
            fields |= request_fields(value)
        elif isinstance(value, list):
            fields[name] = [cell for text in value for cell in _cells(text)]
        elif value is not None:
            fields[name] = value
    return fields


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    method: Annotated[
        str, Option(metavar="NAME", help="blend, divrec-lsh, sequential, mdp, item-knn or trending.")
    ] = "blend"
    bits: Annotated[int | None, Option(metavar="R", help="Bits in each table of divrec-lsh.")] = None
    tables: Annotated[int | None, Option(metavar="T", help="Tables of divrec-lsh.")] = None


@dataclass(frozen=True, kw_only=True)
class ListOptions:
    n: Annotated[int, Option("-n", "--n", metavar="N", help="The length of the list.")] = 10
    diversity: Annotated[float | None, Option(metavar="0..1", help="Variety within the list.")] = None
    exclude: Annotated[Names, _names("Never these items. Lists are separated by commas.")] = None
    candidates: Annotated[Names, _names("Only these items.")] = None
    categories: Annotated[Names, _names("Only items in one of these categories.", "NAMES")] = None
    at: Annotated[str | None, Option(metavar="TIME", help="When the list is for.")] = None
    measure: Annotated[bool, Option("--measure", help="Report the list's diversity.")] = False
    method: MethodOptions


@dataclass(frozen=True, kw_only=True)
class RecommendOptions:
    recent: Annotated[Names, _names("The latest choices, oldest first. They are not stored.")] = None
    novelty: Annotated[float | None, Option(metavar="0..1", help="Favour less popular items.")] = None
    include_seen: Annotated[bool, Option("--include-seen", help="Allow items in the history.")] = False
    seen_types: Annotated[Names, _names("Leave out only items with events of these types.", "NAMES")] = None
    ranking: Annotated[str | None, Option(metavar="NAME", help="Re-rank, for example by popularity.")] = None
    threshold: Annotated[
        float | None, Option(metavar="X", help="The rating threshold of the ranking, or of divrec-lsh.")
    ] = None
    seed: Annotated[
        int | None, Option(metavar="N", help="For the random ranking.", envvar="DIVREC_RANKING_SEED")
    ] = None
    listing: ListOptions
