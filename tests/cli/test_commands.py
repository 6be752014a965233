import csv
import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import msgspec
import pytest

from divrec import Recommender
from tests.cli.conftest import SHOP
from tests.server import serving

ROWS = list(csv.DictReader(SHOP.splitlines()))


def items(result):
    return [hit["item"] for hit in result.json[0]["items"]]


def test_replay_stores_what_the_file_holds(divrec):
    summary = divrec("replay", "shop.csv", "--json").json[0]
    assert (summary["events"], summary["catalog"], summary["unusable"]) == (120, 30, [])
    status = divrec("status", "--json").json[0]
    assert status == {"users": 20, "items": 30, "ratings": 120, "lag": 0, "stages": {}}
    assert divrec("history", "u3", "--json").json[0]["events"] == [
        {
            "item": r["item"],
            "rating": float(r["rating"]),
            "timestamp": int(r["timestamp"]),
            "title": r["title"],
        }
        for r in ROWS
        if r["user"] == "u3"
    ]
    ratings = [int(row["rating"]) for row in ROWS if row["item"] == "i10"]
    facts = divrec("item", "i10", "--json").json[0]
    assert (facts["count"], facts["mean"]) == (len(ratings), pytest.approx(sum(ratings) / len(ratings)))


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("u1 -n 4 --diversity 0.9 --novelty 0.5", {"user": "u1", "n": 4, "diversity": 0.9, "novelty": 0.5}),
        ("--recent i1,i3 --recent i5", {"recent": ["i1", "i3", "i5"]}),
        (
            "u1 --exclude i13,i15 --categories c1",
            {"user": "u1", "exclude": ["i13", "i15"], "categories": ["c1"]},
        ),
        (
            "u1 --candidates i1,i2 --include-seen",
            {"user": "u1", "candidates": ["i1", "i2"], "include_seen": True},
        ),
        ("u1 --candidates=", {"user": "u1", "candidates": []}),
        (
            "u1 --method divrec-lsh --bits 2 --tables 3",
            {"user": "u1", "method": "divrec-lsh", "bits": 2, "tables": 3},
        ),
        ("u1 --method trending --at 2020-10-01", {"user": "u1", "method": "trending", "at": "2020-10-01"}),
    ],
)
def test_options_mean_what_they_do_in_python(shop, arguments, options):
    printed = shop("recommend", *arguments.split(), "--json").json[0]["items"]
    with Recommender("state") as recommender:
        assert printed == json.loads(msgspec.json.encode(list(recommender.recommend(**options))))


def test_ids_may_come_a_line_each_with_any_line_end(shop):
    listed = items(shop("recommend", "u1", "--candidates", "i2\r\ni4\ni6, i8\r", "--json"))
    assert sorted(listed) == ["i2", "i4", "i6", "i8"]


def test_results_for_people(shop):
    first = shop("recommend", "u1", "--json").json[0]["items"][0]
    assert first["title"] in shop("recommend", "u1").stdout.splitlines()[2]
    assert "Thing" in shop("similar", "i4").stdout
    assert "2020-09-13 12:28:20" in shop("history", "u1").stdout
    assert "Thing 4" in shop("item", "i4").stdout
    assert items(shop("search", "thing 29", "--json")) == ["i29"]
    assert shop("status").stdout.split()[:2] == ["users", "20"]
    assert "Nothing personal" in shop("recommend", "stranger").stderr
    rating = shop("predict", "u1", "i13", "--method", "divrec-lsh", "--json").json[0]["rating"]
    assert float(shop("predict", "u1", "i13", "--method", "divrec-lsh").stdout) == pytest.approx(
        rating, abs=0.01
    )


def test_bulk_lists_equal_single_ones(shop):
    lists = {line.pop("user"): line for line in shop("recommend", "--all", "-n", 3).json}
    assert lists.keys() == {row["user"] for row in ROWS}
    assert lists["u7"] == shop("recommend", "u7", "-n", 3, "--json").json[0]
    Path("users.txt").write_text("u7\nstranger\nu2\n")
    some = shop("recommend", "--users", "users.txt", "-n", 3)
    assert [line["user"] for line in some.json] == ["u7", "stranger", "u2"]
    assert "1 of them not personalised" in some.stderr


def test_a_catalog_alone(shop):
    best = items(shop("recommend", "u1", "--json"))[0]
    Path("stock.csv").write_text(f"sku,in_stock\n{best},no\n")
    assert "0 events and 1 catalog entry" in shop("replay", "--items", "stock.csv").stdout
    assert best not in items(shop("recommend", "u1", "--json"))
    assert shop("item", best, "--json").json[0]["title"] == f"Thing {best[1:]}"


def test_forget(shop):
    assert shop("forget", "u1", "--json").json == [{"forgotten": "u1", "had_history": True}]
    shop("replay", "shop.csv")
    assert shop("history", "u1", "--json").json[0]["events"] == []


def test_a_paced_replay_with_requests_stores_the_same(divrec):
    summary = divrec("replay", "shop.csv", "--rate", 200, "--requests", 500, "--json").json[0]
    assert summary["requests"] > 0
    assert divrec("status", "--json").json[0]["ratings"] == 120


def test_variables_stand_for_options_and_typed_options_win(shop):
    assert len(items(shop("recommend", "u1", env={"DIVREC_N": "2", "DIVREC_JSON": "1"}))) == 2
    with Recommender() as empty, serving(empty) as client:
        remote = {"DIVREC_URL": client.url}
        assert shop("status", "--json", env=remote).json[0]["users"] == 0
        assert shop("status", "--json", "--state", "state", env=remote).json[0]["users"] == 20


def test_a_server_answers_as_a_folder_does(shop):
    with Recommender() as recommender, serving(recommender, token="secret") as client:
        remote = ("--url", client.url, "--token", "secret")
        shop("replay", "shop.csv", *remote)
        for command in (["history", "u1"], ["item", "i4"], ["status"], ["recommend", "--all"]):
            there, here = (shop(*command, "--json", *target).stdout for target in (remote, ()))
            assert sorted(there.splitlines()) == sorted(here.splitlines())
        assert "token" in shop("status", "--url", client.url, status=1).stderr


def test_replay_follows_the_type_rules_of_a_server(divrec):
    Path("typed.csv").write_text("user,item,type\n1,a,buy\n1,b,view\n")
    with Recommender(types="buy=4,*=skip") as recommender, serving(recommender) as client:
        divrec("replay", "typed.csv", "--url", client.url)
        assert [choice.item for choice in recommender.history("1")] == ["a"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("recommend u1 -n 0", 2, "n must be between 1 and 1000"),
        ("recommend u1 --method best", 2, "method must be one of blend"),
        ("recommend", 2, "give a USER"),
        ("recommend u1 --all", 2, "only one of"),
        ("similar nothing", 2, "nothing"),
        ("forget u1 --state stale", 1, "no state in 'stale'"),
        ("replay missing.csv --state new", 2, "no file 'missing.csv'"),
        ("replay shop.csv --types click --state new", 2, "types must look like"),
        ("replay shop.csv --seed 5", 1, "seed=0"),
        ("replay shop.csv --state shop.csv", 1, "shop.csv"),
    ],
)
def test_errors_are_one_line_and_leave_nothing(shop, arguments, status, cause):
    result = shop(*arguments.split(), status=status)
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    assert cause in result.stderr.splitlines()[-1]
    assert (result.stdout, sorted(path.name for path in Path().iterdir())) == ("", ["shop.csv", "state"])


def test_text_stays_text(divrec):
    title = "[bold]A[/red] :smile: \x1b[2J\x9b\u202e\r\nB"
    lines = [
        {"user": "u", "item": "a,\x07", "title": title},
        {"user": "\x1b]0;x"},
        {"user": "v", "item": "b"},
    ]
    Path("odd.jsonl").write_text("\n".join(json.dumps(line, ensure_ascii=False) for line in lines), "utf-8")
    output = divrec("replay", "odd.jsonl").output + divrec("item", "\x1b[2J", status=2).output
    for command in (
        ["recommend", "v"],
        ["history", "u"],
        ["item", "a,\x07"],
        ["demo", "odd.jsonl", "--exit"],
    ):
        printed = divrec(*command).output
        assert r"[bold]A[/red] :smile: \x1b[2J\x9b\u202e\r\nB" in printed
        output += printed
    as_json = divrec("recommend", "v", "--candidates", '"a,\x07"', "--json")
    assert as_json.json[0]["items"][0]["title"] == title
    assert (output + as_json.output).replace("\n", "").isprintable()


def test_ctrl_c_during_a_query_is_no_crash(divrec, monkeypatch):
    def slow(table, *_):
        timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
        timer.start()
        table.one("SELECT sum(range) FROM range(5_000_000_000)")
        timer.join()

    monkeypatch.setattr("divrec.files.reader.create_cells", slow)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert divrec("replay", "shop.csv", status=130).output.strip() == ""
    finally:
        signal.signal(signal.SIGINT, previous)


def test_help_loads_no_heavy_library():
    script = "import sys, divrec.__main__; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "numba", "duckdb", "faust", "aiokafka", "litestar"} & set(loaded.split())


def test_demo_shows_titled_lists_and_keeps_nothing(divrec):
    lists = divrec("demo", "shop.csv", "--exit", "--json").json
    assert [line.get("user") for line in lists] == ["u19", "u18", "u17", None]
    assert all(line["items"] and hit["title"] for line in lists for hit in line["items"])
    assert [path.name for path in Path().iterdir()] == ["shop.csv"]
