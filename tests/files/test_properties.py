"""Seeded files with awkward text, against what Python's own writers put in them."""

import csv
import io
import json
import random

import pytest

from divrec_core.intake import Intake

PIECES = [
    '"',
    '""',
    ",",
    ";",
    "\t",
    "|",
    "::",
    "\n",
    "\n\n",
    " ",
    "\\",
    '\\"',
    "'",
    "#",
    "{",
    "é",
    "映",
    "0",
    "x",
]


def awkward(rng):
    return "".join(rng.choices(PIECES, k=rng.randrange(5))).strip() or "x"


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("separator", ",;\t|")
def test_what_csv_writes_is_read_back(read, separator, quoting):
    rng = random.Random(f"{separator}{quoting}")
    rows = [(awkward(rng), awkward(rng), rng.choice([awkward(rng), ""])) for _ in range(2000)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("user", "item", "note"), *rows])
    file = read(text.getvalue())
    assert file.unusable == {}
    assert [(event["user"], event["item"]) for event in file.events] == [row[:2] for row in rows]


def test_json_lines_read_as_the_same_messages_would_on_a_topic(read):
    rng = random.Random(0)
    ids = [7, "7", -1, 7.0, 1.5, True, None, "", " ", [1], {"a": 1}, 2**64, "x" * 2000]
    choices = {
        "user": ids,
        "item": ids,
        "rating": [None, 0, 4.25, "3", "good", True, 1e9, [], ""],
        "timestamp": [
            None,
            5,
            1.6e9 + 0.25,
            "1600000000000",
            "2020-03-14T15:09:00+01:00",
            -1,
            "soon",
            4e9,
            True,
        ],
        "type": [None, "click", 3, ""],
        "op": [None, "rate", "retract", "forget", "delete"],
    }
    lines = []
    for _ in range(3000):
        event = {"user": awkward(rng), "item": awkward(rng), "timestamp": rng.randrange(10**9)}
        event |= {field: rng.choice(choices[field]) for field in rng.sample(sorted(choices), 2)}
        lines.append(json.dumps(event, ensure_ascii=rng.random() < 0.5))
    expected = Intake().messages([line.encode() for line in lines], [1_700_000_000_000] * len(lines))
    file = read("\n".join(lines))
    assert file.events == sorted(expected.batch.to_dicts(), key=lambda event: event.get("timestamp", 9e9))
    assert sum(count for count, _ in file.unusable.values()) == len(expected.rejects)
