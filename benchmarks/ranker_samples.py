"""Samples for training the blend's ranker: what it would have been told before past events.

They come from the first 80% of each stream, through the code that serves requests. No user's last
event is among them, since the next-item protocol asks for those.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.made_up_streams import made_up
from benchmarks.quality_data import RETAIL, load
from divrec_core.answering import scope as scoping
from divrec_core.answering.large_summaries import lacks_any
from divrec_core.blend.columns import CONTEXT, FEATURES
from divrec_core.blend.features import Described, describe
from divrec_core.blend.liking import describe_affinity
from divrec_core.blend.method import SLACK
from divrec_core.engine import Engine
from divrec_core.evaluation import protocols
from divrec_core.evaluation.log import Log
from divrec_core.evaluation.protocols import Plan
from divrec_core.settings import Model
from divrec_core.stages.stage import DEFAULT_BUDGET
from divrec_core.times import SECOND

DAY = 86_400 * SECOND

ROWS = 48
"""A sample keeps the chosen candidate, first, and random others."""

_TIES = 4

SIZES = {"ML-1M": 50_000, "ML-100K": 40_000, "MovieTweetings": 25_000, RETAIL: 80_000}


class Samples(NamedTuple):
    features: np.ndarray
    context: np.ndarray


def _first_part(name: str) -> Log:
    """With the file's order among equal times."""
    log = load(name).by_time()
    return log.take(np.arange(int(0.8 * len(log))))


def _previous_times(log: Log) -> np.ndarray:
    previous = protocols._previous(log.user)
    return np.where(previous >= 0, log.time[previous], log.time)


def _with_ties(plan: Plan, chosen: np.ndarray) -> Plan:
    """The chosen questions, and for a return visit also other items of its first basket as the answer."""
    asked, answers, back = [chosen], [chosen], chosen[plan.returning[chosen]]
    for step in range(1, _TIES + 1):
        back = back[back + step < len(plan)]
        back = back[(plan.user[back + step] == plan.user[back]) & (plan.at[back + step] == plan.at[back])]
        asked.append(back)
        answers.append(back + step)
    order = np.argsort(questions := np.concatenate(asked), kind="stable")
    wanted = [plan.wanted[answer] for answer in np.concatenate(answers)[order]]
    return replace(plan.take(questions[order]), wanted=wanted)


def _stream(
    log: Log, size: int, ends: set[int], returns: int = 0, repeats: bool = False, seed: int = 0
) -> Plan:
    plan = protocols.stream(log, 0.002, repeats, seed)
    plan = plan.take(np.flatnonzero(~np.isin(plan.log.row[plan.before], list(ends))))
    # Return visits are rare, and unlike the rest.
    chosen = protocols.choose(len(plan), size, 10 * seed + 1)
    back = np.flatnonzero(plan.returning)
    back = back[protocols.choose(len(back), returns or size // 5, 10 * seed + 2)]
    plan = _with_ties(plan, np.union1d(chosen, back))
    # Most callers ask right after an event, and cannot say when the next will come.
    early = (np.random.default_rng(3).random(len(plan)) < 0.15) & ~plan.returning
    return replace(plan, at=np.where(early, _previous_times(plan.log)[plan.before], plan.at))


def _retimed(log: Log, time: np.ndarray) -> Log:
    records = log.source.records.copy()
    records["time"][log.row] = time
    return replace(log, time=time, source=replace(log.source, records=records))


def _sparse(log: Log, size: int, ends: set[int]) -> Iterator[Plan]:
    """A tenth of the users, with days between their visits: the latest events are then one person's."""
    for part in range(5):
        few = log.take(np.flatnonzero(log.user % 10 == part))
        gaps = np.diff(few.time, prepend=few.time[0])
        stretched = np.cumsum(np.where(gaps > protocols.BREAK, 10 * gaps, gaps))
        yield _stream(_retimed(few, few.time[-1] - stretched[-1] + stretched), size // 60, ends, size // 30)


def _dormant(log: Log, size: int, seed: int) -> Plan:
    """Held-out likes of users who have long been away. With an odd seed, live events follow years later."""
    plan, random = protocols.hold_out(log, 0.1, seed), np.random.default_rng(seed)
    known = plan.log.take(np.arange(plan.before[0]))
    if seed % 2:
        time = known.time.copy()
        late = random.choice(len(time), random.choice([3, 30, 300]), replace=False)
        time[late] = time.max() + 3000 * DAY + 600 * SECOND * np.arange(len(late))
        known = _retimed(known, time).by_time()
    now = known.time.max()
    plan = plan.take(random.choice(np.flatnonzero(plan.at < now - 20 * DAY), size))
    wanted = [random.choice(items, 1) for items in plan.wanted]
    return replace(plan, log=known, at=np.full(size, now), wanted=wanted)


def _last_events(log: Log) -> np.ndarray:
    return len(log) - 1 - np.unique(log.user[::-1], return_index=True)[1]


def plans(name: str) -> Iterator[Plan]:
    """The stream as it is, and as it would look from other sources or to other callers."""
    log, whole, size = _first_part(name), load(name).by_time(), SIZES[name]
    whole = whole.take(np.flatnonzero(whole.firsts()))
    ends = set(whole.row[_last_events(whole)].tolist())
    if name == RETAIL:
        yield _stream(log, size // 3, ends, repeats=True)
    log = log.take(np.flatnonzero(log.firsts()))
    yield _stream(log, size, ends)
    for seed in (1, 2):  # Another order among equal times gives other questions.
        yield _stream(log, 3 * size // 2, ends, size // 10, seed=seed)
    start = replace(log.take(np.arange(min(len(log), 60_000))), catalog=())
    yield _stream(start, size // 10, ends)
    for step in (1, 5 * SECOND):
        yield _stream(_retimed(start, start.time[0] + step * np.arange(len(start))), size // 15, ends)
    yield from _sparse(log, size, ends)
    for _ in range(20 if name == "ML-1M" else 2):
        log = log.take(np.delete(np.arange(len(log)), _last_events(log)))
        yield protocols.next_item(log).sample(size // 6)
    yield from (_dormant(log, 2400, seed) for seed in range(4))


def made_up_plans() -> Iterator[Plan]:
    return (_stream(made_up(seed), 60, set(), 60) for seed in range(160))


def _described(engine: Engine) -> Described:
    blend = engine.answerer.blend
    blend.newcomers.refresh()
    while True:
        described = describe(blend.scope, blend.scratch, blend.landmarks, 10, 0.0)
        describe_affinity(engine.index.slots, described.opinions, described.slots, SLACK, described.features)
        if not lacks_any(engine.index.slots):
            return described
        engine.index.fetch_lacking()


def questions(plan: Plan) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
    """For each question whose item is a candidate: its number, that row, the features and the context."""
    engine, log, learned = Engine(Model(), None, 8 * DEFAULT_BUDGET), plan.log, 0
    blend, index = engine.answerer.blend, engine.index
    blend.observe = lambda *_: None
    engine.accept(list(log.catalog))
    seen = scoping.SHOW_SEEN if plan.include_seen else scoping.HIDE_SEEN
    for number, before in enumerate(plan.before.tolist()):
        if before > learned:
            engine.accept(log.source.take(log.row[learned:before]))
            engine.drain()
            engine._publish()
            learned = before
        slot = index.slot_of.get(log.items[plan.wanted[number][0]], -1)
        if slot < 0 or not index.items[slot]["count"]:
            continue
        engine.answerer._begin(engine.users, log.users[plan.user[number]], plan.at[number] / SECOND, seen)
        slots, features, context, *_ = _described(engine)
        if len(rows := np.flatnonzero(slots == slot)):
            yield number, int(rows[0]), features, context


def samples(plan: Plan) -> Samples:
    features, contexts = (
        np.empty((len(plan), ROWS, FEATURES), np.float16),
        np.empty((len(plan), CONTEXT), np.float32),
    )
    random, count = np.random.default_rng(0), 0
    for _, chosen, rows, context in questions(plan):
        if len(rows) > 1:
            steps = 1 + (np.arange(ROWS - 1) + random.random()) * (len(rows) - 1) / (ROWS - 1)
            features[count] = rows[(chosen + np.append(0, steps.astype(int))) % len(rows)]
            contexts[count] = context
            count += 1
    return Samples(features[:count], contexts[:count])
