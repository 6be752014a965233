"""How stages share a memory budget, and what they avoid writing twice."""

from contextlib import closing
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from divrec import Recommender
from divrec_core.intake import Intake
from divrec_core.stages.budget import share_budget
from divrec_core.stages.sequences import SequenceStage
from divrec_core.stages.summaries import to_records
from divrec_core.stages.users import UserStage
from divrec_core.storage.store import Store
from streams.connection import Connection
from streams.settings import WorkerSettings


@given(st.lists(st.integers(0, 10**9), min_size=1, max_size=8), st.integers(10**6, 10**9))
def test_shares_add_up_to_the_budget_and_cut_nobody_while_it_suffices(sizes, budget):
    stages = [SimpleNamespace(resident_bytes=size) for size in sizes]
    assert share_budget(stages, budget) == sum(sizes)
    assert 0.999 * budget < sum(stage.budget for stage in stages) <= 1.125 * budget
    assert all(stage.budget >= stage.resident_bytes for stage in stages) == (sum(sizes) <= budget)


def test_one_stage_may_use_what_the_others_leave(tmp_path):
    with Recommender(tmp_path, memory_mb=8) as rec:
        for start in range(0, 6000, 200):
            rec.rate_many({"user": user, "item": user % 5} for user in range(start, start + 200))
            rec.checkpoint()
        assert rec.state_bytes()["users", "memory"] > 5 << 20
        assert not rec.engine.users.histories.partial


def test_an_id_is_written_once_and_again_after_its_erasure(tmp_path):
    def written(*events):
        users.apply(intake.strict(events))
        store.write(changes := users.changes())
        users.saved()
        return {value for key, value in changes if key.startswith(b"n")}

    with closing(Store(tmp_path)) as store:
        users, intake = UserStage(store), Intake()
        assert written({"user": "ann", "item": "tea"}) == {b"ann", b"tea"}
        assert written({"user": "ann", "item": "jam"}, {"user": "bob", "item": "tea"}) == {b"jam", b"bob"}
        assert written({"op": "forget", "user": "ann"}) == {None}
        assert written({"user": "ann", "item": "tea"}) == {b"ann"}
        assert set(UserStage(store).names()) == {"ann", "bob"}


def test_summaries_that_wait_for_their_budget_outlast_a_checkpoint(tmp_path):
    def sent(stage, budget=None):
        return dict(to_records(stage.summaries(budget)))

    events = [{"user": n % 90, "item": n % 1201, "timestamp": n} for n in range(5000)]
    runs, uninterrupted = UserStage().apply(Intake().strict(events)).runs, SequenceStage()
    uninterrupted.apply(runs)
    with closing(Store(tmp_path)) as store:
        stage, parts = SequenceStage(store), []
        stage.apply(runs)
        for budget in (100_000, 300_000, None, None):
            parts.append(sent(stage, budget))
            store.write(stage.changes())
            stage = SequenceStage(store)
    assert [bool(part) for part in parts] == [True, True, True, False]
    assert sum(map(len, parts)) == 2 * 1201
    assert parts[0] | parts[1] | parts[2] == sent(uninterrupted)


def test_a_stage_that_has_made_room_wants_no_checkpoint_when_its_share_shrinks(tmp_path):
    def learn(users):
        stage.apply(Intake().strict([{"user": user, "item": "tea"} for user in users]))

    with closing(Store(tmp_path)) as store:
        stage = UserStage(store)
        learn(range(1000))
        store.write(stage.changes())
        stage.saved()
        stage.budget = stage.resident_bytes - 1
        stage.trim()
        stage.budget = stage.resident_bytes
        assert not stage.wants_checkpoint
        learn(range(1000, 3000))
        stage.trim()
        assert stage.wants_checkpoint


def test_the_roles_of_a_worker_share_all_of_its_memory(tmp_path):
    for roles in (("learn", "answer"), ("learn",), ("answer",)):
        settings = WorkerSettings(Connection("localhost:9092", "divrec"), tmp_path, roles, memory_mb=100)
        assert sum(map(settings.memory_of, roles)) == 100 << 20
