"""The embedded recommender: durability, refusals, threads and the shapes of input that it takes."""

import datetime
import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from divrec import InvalidInput, Recommender, StateError
from divrec_core.answering.index import Index
from divrec_core.blend.method import Blend
from divrec_core.stages.items import ItemStage
from divrec_core.storage.store import Store
from tests import reference
from tests.contract.conftest import METHODS

EVENTS = reference.tastes()


def answers(rec):
    return [rec.recommend(f"u{user}", method=method) for user in range(6) for method in METHODS], rec.item(
        "i1"
    )


def child(code, *arguments):
    source = "import sys\nfrom divrec import *\n" + textwrap.dedent(code)
    return subprocess.Popen(
        [sys.executable, "-c", source, *map(str, arguments)], stdout=subprocess.PIPE, text=True
    )


def test_a_reopened_state_answers_as_before(tmp_path):
    with Recommender(tmp_path) as rec:
        rec.put_items([{"item": "i1", "title": "One"}])
        rec.rate_many(EVENTS)
        before = answers(rec)
    with Recommender(tmp_path) as rec:
        assert answers(rec) == before


def test_every_call_that_returned_survives_a_kill(tmp_path):
    code = """
        rec = Recommender(sys.argv[1])
        for number in range(int(sys.argv[2]), 10**6):
            if number % 3:
                rec.rate(number % 5, number, 1, timestamp=number)
            else:
                rec.rate_many([{"user": number % 5, "item": number, "rating": 1, "timestamp": number}])
            print(number, flush=True)
            if number % 7 == 0:
                rec.checkpoint()
    """
    returned = 0
    for calls in 3, 28, 75:
        with child(code, tmp_path, returned) as process:
            for _ in range(calls):
                process.stdout.readline()
            process.send_signal(signal.SIGKILL)
            returned += calls + len(process.stdout.readlines())
        with Recommender(tmp_path) as rec:
            stored = sorted(int(choice.item) for user in range(5) for choice in rec.history(user))
            assert stored in (list(range(returned)), list(range(returned + 1)))
            assert {rec.item(number).count for number in stored} == {1}


def test_a_full_disk_gives_a_clear_error_and_keeps_what_was_written(tmp_path):
    code = """
        import resource, signal
        rec = Recommender(sys.argv[1])
        rec.warm_up()
        rec.rate("first", "x")
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
        try:
            for user in range(1000):
                rec.rate_many({"user": user, "item": item} for item in range(100))
        except StateError as error:
            print(user, len(rec.history(user - 1)), len(rec.history(user)), error)
    """
    with child(code, tmp_path) as process:
        failed, before, during, message = process.stdout.read().split(" ", 3)
    assert (before, during) == ("100", "0") and message.startswith(f"cannot write to {tmp_path}")
    with Recommender(tmp_path) as rec:
        assert rec.status().ratings == 1 + 100 * int(failed)
        assert rec.item(5).count == int(failed)


@pytest.mark.parametrize("step", [(Blend, "observe"), (ItemStage, "apply"), (Index, "outdate")])
def test_an_interruption_between_stages_loses_nothing(tmp_path, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    with Recommender(tmp_path) as rec, Recommender() as undisturbed:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(*step, interrupt)
            rec.rate_many(EVENTS)
        undisturbed.rate_many(EVENTS)
        assert answers(rec) == answers(undisturbed)


def test_what_would_corrupt_state_is_refused(tmp_path):
    with Recommender(tmp_path, seed=3), pytest.raises(StateError, match="in use by another recommender"):
        Recommender(tmp_path)
    with pytest.raises(StateError, match=r"seed=3, not 4.*divrec export"):
        Recommender(tmp_path, seed=4)
    with pytest.raises(StateError, match="signature_bits=512, not 128"):
        Recommender(tmp_path, signature_bits=128)
    store = Store(tmp_path / "embedded")
    store.write([(b"M", b'{"format": 99, "seed": "anything"}')])
    store.close()
    with pytest.raises(StateError, match="format 99"):
        Recommender(tmp_path)


def test_a_closed_recommender_says_so():
    with Recommender() as rec:
        rec.rate("a", "b")
    with pytest.raises(StateError, match="closed"):
        rec.recommend("a")


def test_a_forgotten_id_leaves_the_files(tmp_path):
    user = os.urandom(20).hex()

    def on_disk():
        return any(user[8:24].encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

    with Recommender(tmp_path) as rec:
        rec.rate_many([*EVENTS, {"user": user, "item": "i1", "rating": 5}])
        assert on_disk()
    with Recommender(tmp_path) as rec:
        rec.forget(user)
    assert not on_disk()


def test_reading_allocates_no_state(tmp_path):
    with Recommender(tmp_path) as rec:
        rec.rate_many(EVENTS)
        answers(rec)
        rec.checkpoint()
        before = rec.state_bytes(), len(rec.engine.index.items)
        for number in range(3000):
            rec.recommend(
                f"stranger{number}", recent=[f"new{number}"], categories=[f"c{number}"] * (number % 2)
            )
            rec.history(f"stranger{number}"), rec.predict(f"stranger{number}", f"new{number}")
        assert (rec.state_bytes(), len(rec.engine.index.items)) == before
        assert not any(stage.changes() for stage in rec.engine.stages.values())


def test_threads_may_write_and_read_at_once(tmp_path):
    def visit(user):
        for item in range(40):
            rec.rate(user, item) if item % 2 else rec.rate_many([{"user": user, "item": item}])
            assert not {hit.item for hit in rec.recommend(user)} & set(map(str, range(item + 1)))

    with Recommender(tmp_path) as rec, ThreadPoolExecutor(6) as pool:
        list(pool.map(visit, range(12)))
        assert rec.status().ratings == 480 and rec.item(39).count == 12


def test_a_backfill_gives_the_lists_of_an_ordered_stream():
    with Recommender() as ordered, Recommender() as backfilled:
        ordered.rate_many(EVENTS)
        backfilled.rate_many(EVENTS[1::2])
        backfilled.rate_many(EVENTS[::2])
        for user in range(10):
            for method in "sequential", "divrec-lsh", "item-knn":
                assert ordered.recommend(f"u{user}", method=method) == backfilled.recommend(
                    f"u{user}", method=method
                )
            assert ordered.similar(f"i{user}") == backfilled.similar(f"i{user}")


@pytest.mark.parametrize("form", [lambda frame: frame, pl.from_pandas, pa.table, pd.DataFrame.convert_dtypes])
def test_frames_of_every_kind(form):
    frame = pd.DataFrame(
        {
            "user": [9007199254740993, 9007199254740993, 2],
            "item": pd.Categorical(["007", "7", "7"]),
            "rating": [4.5, None, 0],
            "type": ["buy", None, "view"],
            "timestamp": pd.to_datetime(["2020-01-01 01:00", "2020-01-01 02:00", None]).tz_localize("CET"),
            "note": ["ignored"] * 3,
        }
    )
    with Recommender(types="view=skip") as rec:
        rec.rate_many(form(frame))
        got = [(c.item, c.rating, c.timestamp) for c in rec.history("9007199254740993")]
        assert got == [("007", 4.5, 1577836800), ("7", None, 1577840400)]
        assert rec.status().users == 1
        with pytest.raises(InvalidInput, match="no column 'user'"):
            rec.rate_many(form(frame.rename(columns={"user": "userId"})))


def test_numpy_and_datetime_values_are_taken_as_they_are():
    with Recommender() as rec:
        rec.rate(np.int64(1), np.str_("a"), np.float32(3.5), timestamp=datetime.datetime(2020, 1, 1))
        rec.rate_many([{"user": 1.0, "item": np.int32(5), "timestamp": pd.Timestamp("2020-01-02")}])
        rec.rate(1, "c", timestamp=np.datetime64("2020-01-03T00:00:00", "ns"))
        assert [(c.item, c.rating, c.timestamp) for c in rec.history(np.int64(1))] == [
            ("a", 3.5, 1577836800),
            ("5", None, 1577923200),
            ("c", None, 1578009600),
        ]
        assert [hit.item for hit in rec.recommend(2, np.int64(1), candidates=np.array([5]))] == ["5"]


def test_types_weigh_skip_and_retract():
    with Recommender(types="click=1,purchase=4,return=retract,*=skip") as rec:
        for item, kind in (
            ("a", "click"),
            ("b", "purchase"),
            ("c", "purchase"),
            ("c", "return"),
            ("d", "hover"),
        ):
            rec.rate("one", item, type=kind)
            rec.rate_many([{"user": "many", "item": item, "type": kind}])
        assert [[choice.item for choice in rec.history(user)] for user in ("one", "many")] == [["a", "b"]] * 2
        assert [event.get("type_weight", 1) for event in rec.export() if "op" not in event] == [1, 4] * 2
    with pytest.raises(InvalidInput, match="cannot read 'click=often'"):
        Recommender(types="click=often")


def test_nothing_is_left_to_compile_after_warm_up(tmp_path):
    code = """
        import gc
        from numba.core.dispatcher import Dispatcher
        from divrec_core.messages import Method
        from tests import reference

        def loaded():
            loops = [one for one in gc.get_objects() if isinstance(one, Dispatcher)]
            return {(loop.__name__, str(kinds)) for loop in loops for kinds in loop.overloads}

        rec = Recommender(sys.argv[1], memory_mb=0.3)
        rec.warm_up()
        before, events = loaded(), reference.tastes(users=400)
        rec.put_items({"item": f"i{n}", "categories": [str(n % 3)], "value": n} for n in range(70))
        for start in range(0, len(events), 700):
            rec.rate_many(events[start : start + 700])
        rec.rate("u1", "i65", type="buy"), rec.retract("u1", "i20"), rec.forget("u2"), rec.checkpoint()
        for method in Method.__args__:
            rec.recommend("u1", 50, method=method, diversity=1, novelty=1, seen_types=["buy"], at=10**9)
            rec.recommend(recent=["i1", "i2"], method=method, categories=["1", "2"], include_seen=True)
            rec.recommend("u3", method=method, candidates=[])
            rec.similar("i69", method=method, exclude=["i1"])
        rec.recommend("u1", method="divrec-lsh", ranking="random", threshold=3, seed=1)
        rec.search("i1"), rec.item("i1"), rec.status(), rec.quality(), list(rec.export()), list(rec.users())
        print(sorted({name for name, _ in loaded() - before}))
    """
    with child(code, tmp_path) as process:
        assert process.stdout.read() == "[]\n"
