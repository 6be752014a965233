"""One table, saved in many ways, gives the same events."""

import gzip
import io
import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from divrec_core.errors import InvalidInput

EVENTS = [
    {"user": "007", "item": "café", "rating": 4.5, "timestamp": 1583056800},
    {"user": "7", "item": "b c", "rating": 0.0, "timestamp": 1584180000},
]
HEADER, FIRST, SECOND = "user,item,rating,timestamp\n", "007,café,4.5,1583056800\n", "7,b c,0,1584180000\n"
CSV = HEADER + FIRST + SECOND
LINES = "".join(json.dumps(event) + "\n" for event in EVENTS)


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def parquet(table):
    buffer = io.BytesIO()
    pq.write_table(table, buffer)
    return buffer.getvalue()


SAVED = {
    "csv": CSV,
    "tabs": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", "|"),
    "double colons": (FIRST + SECOND).replace(",", "::"),
    "no header": FIRST + SECOND,
    "no header, below an empty row": ",,,\n" + FIRST + SECOND,
    "no header, time first": "007,café,1583056800,4.5\n7,b c,1584180000,0\n",
    "european": CSV.replace(",", ";").replace("4.5", "4,5"),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "mixed line ends": HEADER + FIRST.replace("\n", "\r") + SECOND.strip(),
    "padded": CSV.replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CSV.splitlines()),
    "titled": "Ratings, 2020\nsep=,\n\n" + CSV,
    "empty rows": HEADER + "\n" + FIRST + "  \n" + SECOND + ",,,\n\n",
    "trailing separator": CSV.replace("\n", ",\n"),
    "data frame index": f",{HEADER}0,{FIRST}1,{SECOND}",
    "decomposed accents": CSV.replace("é", "e\u0301"),
    "grouped digits": CSV.replace("1583056800", '"1,583,056,800"'),
    "out of order": HEADER + SECOND + FIRST,
    "gzip": gzip.compress(CSV.encode()),
    "zip": zipped(**{"export/orders.CSV": CSV, "export/README": "", "__MACOSX/._orders.CSV": ""}),
    "json lines": LINES,
    "json lines, gzip": gzip.compress(LINES.encode()),
    "json array": json.dumps(EVENTS, indent=2),
    "parquet": parquet(pa.Table.from_pylist(EVENTS)),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_events(read, form):
    file = read(SAVED[form])
    assert (file.events, file.unusable) == (EVENTS, {})


@pytest.mark.parametrize("form", ["csv", "gzip", "json lines", "parquet"])
def test_standard_input(read, write, monkeypatch, form):
    with open(write(SAVED[form])) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        assert read(Path("-")).events == EVENTS


def test_a_name_is_not_a_pattern(read, write):
    write(HEADER + FIRST, "user=9/a1.csv")
    assert read(write(CSV, "user=9/a[1].csv")).events == EVENTS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for(read, encoding):
    with pytest.raises(InvalidInput, match="--encoding"):
        read(CSV.encode(encoding))
    assert read(CSV.encode(encoding), encoding=encoding).events == EVENTS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (";;;\n", "is empty"),
        (",,\nwho,what,when\na,b,c\n", "columns are: who, what"),
        (HEADER, "no rows"),
        (json.dumps({"data": EVENTS}, indent=1), "one JSON array"),
        (gzip.compress(CSV.encode())[:-12], "cannot be unpacked"),
        (zipped(**{"a.csv": CSV})[:-30], "cut short"),
        (zipped(**{"a.csv": CSV, "b.csv": CSV}), "a.csv, b.csv"),
        (zipped(**{"[Content_Types].xml": ""}), "save it as CSV"),
        (SAVED["parquet"][:-20], "cannot read"),
        (SAVED["json array"][:-20], "cannot read"),
        (HEADER + FIRST + '8,"open,1,1\n' + SECOND, "line 3: a quote is not closed"),
        (HEADER + "8,5.01235E+12,1,1\n", "a spreadsheet rounded"),
        ('{"divrec_format":99,"user":"a","item":"b"}', "format 99"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_file_that_cannot_be_trusted_is_refused(read, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(content)


def test_unusable_rows_are_counted_with_their_first_line(read):
    rows = ['1,"two\nlines",1,1', "", ",a,1,1", ",b,1,1", "1,a,good,1", "1,a,1,soon", "1,a,1,2099-01-01"]
    rows += ["1,a", "1,a,b,1,1", HEADER.strip(), "Total,9,9,9"]
    file = read("Export\n" + HEADER + "\n".join(rows))
    assert [event["item"] for event in file.events] == ["two\nlines"]
    assert sorted(file.unusable.values()) == [
        (1, "line 10: 1,a,1,2099-01-01"),
        (1, "line 11: 1,a"),
        (1, "line 12: 1,a,b,1,1"),
        (1, "line 13: user,item,rating,timestamp"),
        (1, "line 14: Total,9,9,9"),
        (1, "line 8: 1,a,good,1"),
        (1, "line 9: 1,a,1,soon"),
        (2, "line 6: ,a,1,1"),
    ]
    assert file.unusable["user is required"][0] == 2


def test_unusable_json_lines_cost_only_themselves(read):
    bad = ["{broken", "", "[1]", '{"user":{"a":1},"item":"x"}', '{"user":true,"item":"x"}']
    bad += ['{"user":1.5,"item":"x"}', '{"user":1,"item":"x","rating":true}']
    file = read(LINES + "\n".join(bad))
    assert file.events == EVENTS
    assert file.unusable["not a JSON object"] == (2, "line 3: {broken")
    assert sum(count for count, _ in file.unusable.values()) == 6


def test_a_quote_is_a_character_in_unquoted_tsv(read):
    file = read('user\titem\n1\t"Weird" Al\n2\t"open\n3\t12" vinyl\n')
    assert [event["item"] for event in file.events] == ['"Weird" Al', '"open', '12" vinyl']


def test_json_ids_are_exact(read):
    ids = [" a ", "a\0b", "映画", "e\u0301", "NULL", "true", "{x}", "1.0", 2**53 + 1, 10**30, -4]
    file = read("".join(json.dumps({"user": id, "item": id}) + "\n" for id in ids))
    assert [event["user"] for event in file.events] == list(map(str, ids))


def test_gaps_among_numeric_ids_are_not_one_user(read):
    file = read("user,item\n17850.0,NA\nNULL,US\nNaN,DE\n12,null\n")
    assert file.events == [{"user": "17850", "item": "NA"}, {"user": "12", "item": "null"}]
    assert file.unusable["user is required"][0] == 2


def test_parquet_types(read):
    moment = datetime(2020, 3, 1, 10, 0, 0, 1, UTC)
    table = pa.table(
        {
            "actor": [{"id": 17850.0}, {"id": None}],
            "sku": [2**62 + 1, 5],
            "stars": pa.array([4.1, None], pa.float32()),
            "created_at": pa.array([moment, None], pa.timestamp("ns", "Asia/Tokyo")),
            "genres": [["a|b", "c"], []],
        }
    )
    file = read(parquet(table))
    item = str(2**62 + 1)
    assert file.events == [{"user": "17850", "item": item, "rating": 4.1, "timestamp": 1583056800.000001}]
    assert file.catalog == [{"item": item, "categories": ["a|b", "c"]}]
    assert file.unusable == {"user is required": (1, "row 2: ,5,,,[]")}
