import gzip
import random
from pathlib import Path

import pytest

from divrec import Recommender
from divrec.files.export import write_export

USERS = ["007", "7", " a ", "a\0b", "映画", "NULL", "1.0", "e\u0301", 'q"\n', "9007199254740993"]
ITEMS = [*USERS, *map(str, range(10))]


def fill(recommender, rng):
    for _ in range(400):
        event = {"user": rng.choice(USERS), "item": rng.choice(ITEMS)}
        event["timestamp"] = rng.choice(
            [5, 1_600_000_000, 1_600_000_000_000_000 + rng.randrange(10**9), None]
        )
        event["op"] = rng.choices(["rate", "retract", "forget"], [60, 6, 1])[0]
        event["rating"] = rng.choice([None, 0, -1.25, 4.5])
        event["type"] = rng.choice([None, "click", "buy"])
        recommender.rate_many([event])
    recommender.rate("gone", "1", 5, timestamp=1_500_000_000)
    recommender.forget("gone")
    recommender.put_items(
        [
            {"item": "007", "title": " N/A ", "categories": ["a|b", "-"], "value": 0.1},
            {"item": "NULL", "available": False},
            {"item": "new", "title": "[1]"},
        ]
    )


def contents(folder):
    with Recommender(folder) as recommender:
        histories = {user: recommender.history(user) for user in USERS}
        facts = {item: recommender.item(item) for item in [*ITEMS, "new"]}
        return histories, facts, sorted(repr(sorted(record.items())) for record in recommender.export())


@pytest.mark.parametrize(("seed", "name"), [(0, "all.jsonl"), (1, "all.jsonl.gz"), (2, "-")])
def test_export_then_replay_moves_everything(divrec, seed, name):
    with Recommender("state", types="click=0.5,buy=4") as recommender:
        fill(recommender, random.Random(seed))
    printed = divrec("export", name).stdout_bytes
    if name == "-":
        name = "printed.jsonl"
        Path(name).write_bytes(printed)
        assert b"gone" not in printed
    assert divrec("replay", name, "--state", "copy", "--json").json[0]["unusable"] == []
    assert contents("copy") == contents("state")
    with Recommender("copy") as copy:
        copy.rate("gone", "1", 5, timestamp=1_500_000_000)
        assert copy.history("gone") == []


@pytest.mark.parametrize(
    "write", [lambda r: r.forget("a"), lambda r: r.put_items([{"item": "a", "title": "A"}])]
)
def test_a_state_without_events(divrec, write):
    with Recommender("state") as recommender:
        write(recommender)
    divrec("export", "first.jsonl")
    divrec("replay", "first.jsonl", "--state", "copy")
    assert divrec("export", "-", "--state", "copy").stdout == Path("first.jsonl").read_text()


def test_an_export_is_not_reinterpreted(divrec):
    with Recommender("state") as recommender:
        recommender.rate("a", "b", timestamp=20200314, type="view")
    divrec("export", "first.jsonl")
    divrec("replay", "first.jsonl", "--state", "copy", env={"DIVREC_TYPES": "*=skip"})
    assert divrec("export", "-", "--state", "copy").stdout == Path("first.jsonl").read_text()


def test_only_an_export_is_replaced_unasked(shop):
    before = Path("shop.csv").read_text()
    assert "--force" in shop("export", "shop.csv", status=2).stderr
    assert Path("shop.csv").read_text() == before
    shop("export", "shop.csv", "--force")
    assert shop("export", "shop.csv", "--json").json == [{"events": 120, "catalog": 30, "erasures": 0}]


def test_a_damaged_archive_is_not_taken_for_an_export(divrec):
    Path("old.gz").write_bytes(gzip.compress(b"")[:10] + b"\xff" * 40)
    assert "--force" in divrec("export", "old.gz", status=2).stderr


def test_a_failed_export_leaves_the_previous_one(tmp_path):
    def records():
        yield from [{"user": "a", "item": "b"}] * 20_000
        raise OSError("disk full")

    path = tmp_path / "all.jsonl"
    path.write_text("previous")
    with pytest.raises(OSError, match="disk full"):
        write_export(records(), path, lambda count: None)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "previous")
