"""Tunes the ranker on a sample of the stream, by asking it about events that the index has yet to see."""

from collections import deque

import numpy as np

from divrec_core.answering.index import Index
from divrec_core.answering.large_summaries import lacks_any
from divrec_core.answering.scope import HIDE_SEEN, begin
from divrec_core.blend.features import describe
from divrec_core.blend.liking import describe_affinity
from divrec_core.blend.ranker import score
from divrec_core.blend.taste import LIKED
from divrec_core.blend.weights import Weights
from divrec_core.compiled import Structure, compiled
from divrec_core.events import UNIT, UNRATED
from divrec_core.signatures import mix
from divrec_core.stages import history
from divrec_core.storage.rows import find

ENOUGH_EVENTS = 1000
"""An index with fewer has too little in it to learn from."""

LAG_LIMIT = 20_000
"""An index that is more events behind the histories is unlike the one that answers requests."""

COLD_SHARE, WARM_SHARE, WARMING, WARM = 0.05, 0.002, 200, 1500
"""The share of events sampled starts cold, has halved after `WARMING` samples, and is warm after `WARM`."""

PER_BATCH = 0.1
"""Samples that a batch earns besides. A small one has fixed costs well above a tenth of a sample's."""

_MOST_AT_ONCE = 10
"""Samples from one batch in a cluster, whose batches are small, and where requests wait meanwhile."""

_SPREAD = 12
"""Samples come from this many times as many of a batch's first events, for which the index is freshest."""

_SLACK = 0.2
"""Every batch outdates most profiles, and a sample does not need them exact."""

_LIST = 10
_MISSED, _LACKING = -1, -2


@compiled
def _state_of(slots: Structure, votes: np.ndarray) -> tuple[int, int, int]:
    latest = 0
    for vote in votes:
        latest = max(latest, vote.time)
    return slots.events, slots.newest, latest


@compiled
def _fair_questions(
    votes: np.ndarray, since: int, liked_from: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The liked events from `since` on that give a user a new item: positions, times and lots."""
    found, count = np.empty((3, len(votes)), np.int64), 0
    for at, vote in enumerate(votes):
        # A repeat first takes back its old vote. The index holds that one, and would give the answer away.
        earlier = votes[max(at - 1, 0)]
        repeat = earlier.sign < 0 and earlier.item == vote.item and earlier.user == vote.user
        liked = vote.rating == UNRATED or vote.rating >= liked_from * UNIT
        found[0, count], found[1, count] = at, vote.time
        found[2, count] = mix(np.uint64(vote.user) ^ mix(np.uint64(vote.item)))
        count += vote.sign > 0 and vote.time >= since and liked and not repeat
    return found[0, :count], found[1, :count], found[2, :count]


@compiled
def _rewind(scope: Structure, histories: Structure, votes: np.ndarray, at: int) -> bool:
    """Opens the request that the user could have made just before an event, if its entry still stands."""
    vote = votes[at]
    begin(scope, histories, vote.user, vote.time, HIDE_SEEN)
    mark = history.entry_of(scope.history, vote.item)[0]
    if mark < 0 or scope.history.records[mark, history.TIME] != vote.time:
        return False
    scope.end = history.place_of(scope.history, mark)
    return True


@compiled
def _sample(
    scope: Structure, scratch: Structure, scale: np.ndarray, item: int
) -> tuple[int, np.ndarray, np.ndarray]:
    """The item's row among the candidates, or `_MISSED` or `_LACKING`; their features; the context."""
    slot, chosen = find(scope.slots.by_key, item), _MISSED
    if slot < 0:
        return _MISSED, np.empty((0, 0), np.float32), np.empty(0, np.float32)
    candidates, features, context, _, _, opinions = describe(scope, scratch, scale, _LIST, 0.0)
    for row, candidate in enumerate(candidates):
        chosen = row if candidate == slot else chosen
    if chosen != _MISSED:
        describe_affinity(scope.slots, opinions, candidates, _SLACK, features)
    return _LACKING if lacks_any(scope.slots) else chosen, features, context


class Tuner:
    """`samples` counts the events that this process has asked about, and `hits` those in the top ten."""

    def __init__(self, index: Index, scope: Structure, scratch: Structure, weights: Weights) -> None:
        self._index, self._scope, self._scratch, self._weights = index, scope, scratch, weights
        self.samples = self.hits = 0
        self._credit = 0.0
        self._unindexed: deque[tuple[int, int]] = deque()
        self._lag = 0

    def observe(self, histories: Structure, votes: np.ndarray, scale: np.ndarray) -> None:
        """Call it once the histories hold a batch, and before its votes go on to the index."""
        events, newest, latest = _state_of(self._index.slots, votes)
        if self._note_lag(newest, latest, len(votes)) > LAG_LIMIT or events < ENOUGH_EVENTS:
            return
        # A stream that teaches nothing must not be sampled at the cold rate for ever.
        tried = max(self._weights.samples, self.samples)
        share = COLD_SHARE * WARMING / (WARMING + tried) if tried < WARM else WARM_SHARE
        self._credit += PER_BATCH + len(votes) * share
        if self._credit < 1:
            return
        wanted = int(self._credit if self._index.sources else min(self._credit, _MOST_AT_ONCE))
        self._credit %= 1
        # A replicated index may hold any event up to its newest: after a crash, the same batch comes again.
        since = newest if self._index.sources else newest + 1
        positions, times, lots = _fair_questions(votes, since, float(scale[LIKED]))
        first = np.argsort(times, kind="stable")[: _SPREAD * wanted]
        for at in positions[first[np.argsort(lots[first])[:wanted]]].tolist():
            if _rewind(self._scope, histories, votes, at):
                self._ask(int(votes["item"][at]), scale)

    def _note_lag(self, newest: int, latest: int, size: int) -> int:
        """How many of the events before this batch the index still lacks, going by their times."""
        waiting = self._unindexed
        while waiting and (waiting[0][0] <= newest or self._lag - waiting[0][1] > LAG_LIMIT):
            self._lag -= waiting.popleft()[1]
        if size:
            waiting.append((latest, size))
        self._lag += size
        return self._lag - size

    def _ask(self, item: int, scale: np.ndarray) -> None:
        while (sample := _sample(self._scope, self._scratch, scale, item))[0] == _LACKING:
            self._index.fetch_lacking()
        chosen, features, context = sample
        self.samples += 1
        if chosen != _MISSED:
            scores = score(self._weights.values, features, context)
            self.hits += int(np.count_nonzero(scores >= scores[chosen]) <= _LIST)
            self._weights.learn(features, context, chosen)
