"""From a table's own columns to the fields of an event, as the table `cells`."""

from divrec.files import columns, dates
from divrec.files.export import VERSION_FIELD
from divrec.files.table import Table, literal
from divrec.files.where import rows_where
from divrec_core import limits
from divrec_core.errors import InvalidInput
from divrec_core.events import OPS
from divrec_core.settings import FORMAT

ROLES = ("user", "item", "rating", "time", "type")
_EXPORTED = ("op", "user_hash", "type_weight")


def holds_export(table: Table) -> bool:
    """Refuses an export that another format wrote."""
    if VERSION_FIELD not in table.columns:
        return False
    (version,) = table.one(f"SELECT {table.columns[VERSION_FIELD]} FROM raw LIMIT 1")
    if version not in (None, str(FORMAT)):
        raise InvalidInput(
            f"{table.name} is an export in format {version:.20}, and this divrec reads format {FORMAT}. "
            "Run the release that wrote it, or a later one",
            "file",
        )
    return True


def choose_columns(table: Table, given: dict[str, str]) -> dict[str, str]:
    """The column of each field that the file has."""
    chosen = columns.choose(table, ROLES, given, exact=table.has_messages)
    if not table.has_header:
        chosen = _by_position(table, given) | chosen
    chosen |= {field: field for field in _EXPORTED if field in table.columns}
    if "op" not in chosen:  # An export may hold nothing but erasures.
        columns.require(table, chosen, "user", "item")
    table.expect_ids({field: chosen[field] for field in ("user", "item") if field in chosen})
    return {field: chosen[field] for field in (*ROLES, *_EXPORTED) if field in chosen}


def _by_position(table: Table, given: dict[str, str]) -> dict[str, str]:
    """Without a header: the user, the item, and then each column by what it holds."""
    free = [column for column in table.columns if column not in given.values()]
    found = {role: free.pop(0) for role in ("user", "item") if role not in given and free}
    for column in free:
        value = table.value(column)
        rating, time, cells = table.one(rf"""
            SELECT count(*) FILTER (abs({table.number(column)}) <= {limits.RATING}),
                count(*) FILTER (regexp_matches({value}, '^\d{{5}}|\d\W\w+\W\d')), count({value})
            FROM (FROM raw LIMIT 1000)""")
        role = "rating" if 2 * rating > cells else "time" if 2 * time > cells else "type"
        if not cells or role in given:
            continue
        if role in found:
            raise InvalidInput(
                f"{table.name} has no header, and column {found[role]} or {column} could be the {role}: "
                f"choose by number, as in --{role}-field {column}, or give --{role}-field '' for neither",
                role,
            )
        found[role] = column
    return found


def create_cells(
    table: Table, chosen: dict[str, str], where: str | None, time_format: str | None, reshaped: bool
) -> None:
    """`cells` has `row` and the columns that `Intake.columns` takes.

    Events that the field options have `reshaped` may have an `op` that means something else, as on a topic.
    """
    fields = dict.fromkeys(("user", "item", "type"), "NULL::VARCHAR")
    typed = {}
    for field, column in chosen.items():
        if field == "time":
            epoch, as_dates = dates.epoch_sql(table, column, time_format)
            fields["timestamp"] = epoch
            typed = {column: f"to_timestamp(nullif({epoch}, {dates.UNREADABLE}))"} if as_dates else {}
        elif field in ("rating", "type_weight"):
            fields[field] = table.number(column)
        else:
            fields[field] = table.id(column) if field in ("user", "item") else table.columns[column]
    conditions = [f"{table.fault} IS NULL"]
    if "op" in fields:
        conditions.append(f"{fields['op']} IS DISTINCT FROM {literal('catalog')}")
        if reshaped:
            fields["op"] = f"CASE WHEN {fields['op']} IN {OPS} THEN {fields['op']} END"
    if where:
        conditions.append(rows_where(table, where, typed))
    table.db.execute(f"""
        CREATE TABLE cells AS SELECT row, {", ".join(f'{sql} AS "{name}"' for name, sql in fields.items())}
        FROM raw WHERE {" AND ".join(conditions)}""")
