"""DivRec_LSH, in the paper's four steps.

Wang, Zhang, Wang, Yan, Kou and Qi, "Diversified service recommendation with high accuracy and
efficiency", Knowledge-Based Systems, 2020, doi:10.1016/j.knosys.2020.106196.
"""

import numpy as np

from divrec_core import messages as m
from divrec_core.answering.scope import everything, past
from divrec_core.answering.selection import best
from divrec_core.compiled import Structure, compiled
from divrec_core.errors import InvalidInput
from divrec_core.events import UNIT
from divrec_core.methods.base import NO_REASON, NOTHING, Picks, finish
from divrec_core.methods.predictor import Estimates, Predictor
from divrec_core.signatures import distance
from divrec_core.storage.rows import cell_of, copy

BITS, TABLES, THRESHOLD = 4, 10, 3.5
"""The paper's r, T and w. On a scale other than 1 to 5, w sits at the same place in the range."""

SERVED_CANDIDATES = 100
"""A served list is chosen among this many of the best predictions, plus its length."""

_AT_ONCE = 2048
"""Items whose buckets stay in the processor's cache."""


@compiled
def buckets(signatures: np.ndarray, items: np.ndarray, bits: int, tables: int) -> np.ndarray:
    """Step 1: each item's index (tables, items). Table t reads bits t·r to t·r + r of the signature."""
    found = np.empty((tables, len(items)), np.int64)
    for table in range(tables):
        (word, shift), row = divmod(table * bits, 64), found[table]
        for position in range(len(items)):
            value = np.uint64(signatures[np.uint32(items[position]), word]) >> np.uint64(shift)
            if shift + bits > 64:
                value |= np.uint64(signatures[items[position], word + 1]) << np.uint64(64 - shift)
            row[position] = np.int64(value) & (1 << bits) - 1
    return found


@compiled
def predictions(targets: np.ndarray, rated: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """Steps 2 and 3, equation 6, from the `buckets` of target items and of rated ones.

    A prediction is the mean rating over every pair of a table and a rated item in the target's
    bucket of that table, or NaN where there is no such pair.
    """
    totals, counts, cells = np.zeros(targets.shape[1]), np.zeros(targets.shape[1]), 64
    while cells < 4 * len(ratings):
        cells *= 2
    used = 0
    for found in (targets, rated):
        for bucket in found.reshape(-1):
            used |= bucket
    direct = used < cells  # With few bits, each bucket has a cell of its own and needs no search.
    for table in range(len(targets)):
        index, keys, sums = np.full(cells, -1, np.int32), rated[table].reshape(-1, 1), np.zeros((cells, 2))
        for position, rating in enumerate(ratings):
            cell = keys[position, 0] if direct else cell_of(index, keys, keys[position, 0])
            index[cell] = position
            sums[cell, 0] += np.rint(rating * UNIT)
            sums[cell, 1] += UNIT
        for position in range(len(totals)):
            bucket = targets[table, position]
            cell = np.uint64(bucket if direct else cell_of(index, keys, bucket))
            totals[position] += sums[cell, 0]
            counts[position] += sums[cell, 1]
    return totals / counts


@compiled
def candidate_lists(indices: np.ndarray, k: int) -> np.ndarray:
    """Step 4: from each place among the sorted candidates, the next k with distinct indices.

    `indices` are their `buckets`; two items have one index if they share every bucket. Returns
    positions (lists, k), with fewer columns if there are not k distinct indices.
    """
    count = indices.shape[1]
    lists, found, longest = np.empty((count, k), np.int64), 0, 0
    for start in range(count):
        length = 0
        for position in range(start, count):
            distinct = True
            for taken in lists[found, :length]:
                table = 0
                while table < len(indices) and indices[table, taken] == indices[table, position]:
                    table += 1
                distinct &= table < len(indices)
            lists[found, length] = position
            length += distinct
            if length == k:
                break
        if length < longest:
            break
        found, longest = found + 1, length
    return lists[:found, :longest]


@compiled
def most_diverse(lists: np.ndarray, similarity: np.ndarray) -> np.ndarray:
    """Step 4, equation 7: the first list with the lowest summed similarity (candidates, candidates)."""
    chosen, lowest = np.empty(0, np.int64), np.inf
    for positions in lists:
        total = 0.0
        for place, a in enumerate(positions):
            for b in positions[:place]:
                total += similarity[a, b]
        if total < lowest:
            chosen, lowest = positions.copy(), total
    return chosen


@compiled
def _rated(scope: Structure, power: int) -> tuple[np.ndarray, np.ndarray]:
    """The user's items and ratings. With no ratings at all, a choice counts with its weight."""
    choices, count = past(scope, scope.end + len(scope.recent)), 0
    slots, ratings = np.empty(len(choices), np.int32), np.empty(len(choices))
    for weights in (False, True):
        for choice in choices[: 0 if count else len(choices)]:
            value = choice.weight if weights else choice.rating
            if not np.isnan(value):
                slots[count], ratings[count] = choice.slot, (np.rint(value * UNIT) / UNIT) ** power
                count += 1
    return slots[:count], ratings[:count]


@compiled
def _predict(scope: Structure, targets: np.ndarray, bits: int, tables: int, power: int) -> np.ndarray:
    """Equation 6 over the user's ratings, raised to a power."""
    signatures, items, (rated, ratings) = scope.slots.signatures, scope.slots.items, _rated(scope, power)
    own, scores = buckets(signatures, rated, bits, tables), np.empty(len(targets))
    step = max(_AT_ONCE, 8 * len(rated))
    for start in range(0, len(targets), step):
        some = buckets(signatures, targets[start : start + step], bits, tables)
        copy(predictions(some, own, ratings), scores[start:])
    for position, slot in enumerate(targets):
        if items[slot].count == 0:  # No vector, and so no index.
            scores[position] = np.nan
    return scores


@compiled
def _shared(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """In how many tables each item of one set of `buckets` meets each of another."""
    shared = np.zeros((a.shape[1], b.shape[1]))
    for table in range(len(a)):
        for row in range(a.shape[1]):
            for column in range(b.shape[1]):
                shared[row, column] += a[table, row] == b[table, column]
    return shared


@compiled
def _reasons(scope: Structure, listed: np.ndarray, bits: int, tables: int) -> np.ndarray:
    """For each listed item, the rated one that adds most to its sum in equation 6."""
    signatures, (items, ratings) = scope.slots.signatures, _rated(scope, 1)
    shared = _shared(buckets(signatures, listed, bits, tables), buckets(signatures, items, bits, tables))
    found = np.full(len(listed), NO_REASON, np.int32)
    for place in range(len(listed)):
        most = -np.inf
        for position, count in enumerate(shared[place]):
            if count and count * ratings[position] > most:
                found[place], most = items[position], count * ratings[position]
    return found


@compiled
def _similarities(slots: Structure, candidates: np.ndarray) -> np.ndarray:
    signatures, cosines = slots.signatures, slots.cosines
    similarity = np.empty((len(candidates), len(candidates)), np.float32)
    for a in range(len(candidates)):
        for b in range(a):
            similarity[a, b] = cosines[distance(signatures, candidates[a], candidates[b])]
    return similarity


class DivRecLsh(Predictor):
    short_note = "no more items with distinct indices pass the filters and are predicted above the threshold"

    def shape(self, request: m.MethodRequest) -> tuple[int, int]:
        bits, tables, length = request.bits or BITS, request.tables or TABLES, self.index.model.signature_bits
        if bits * tables > length:
            raise InvalidInput(
                f"bits times tables must be at most {length}, the signature's length", "tables"
            )
        return bits, tables

    def recommend(self, request: m.Recommend) -> Picks:
        shape, scale, threshold = self.shape(request), self.index.scale, request.threshold
        if not len(past(self.scope, 1)):  # The paper has nothing for a new user, who gets what is trending.
            return finish(self.scope, request, *NOTHING)
        if threshold is None:
            threshold = scale.place(THRESHOLD) if scale.high > scale.low else -np.inf
        items = everything(self.scope)
        scores = _predict(self.scope, items, *shape, 1)
        scores[scores <= threshold] = np.nan
        top = best(self.scope, items, scores, request.n + SERVED_CANDIDATES)
        lists = candidate_lists(buckets(self.index.signatures, items[top], *shape), request.n)
        chosen = top[most_diverse(lists, _similarities(self.index.slots, items[top]))]
        return Picks(items[chosen], scores[chosen], self.reasons(request, items[chosen]), True)

    def similar(self, request: m.Similar, slot: int) -> Picks:
        """Step 2's similar set, by the share of tables in which an item has this one's bucket."""
        shape, items, this = self.shape(request), everything(self.scope), np.array([slot], np.int32)
        shared = _shared(*(buckets(self.index.signatures, slots, *shape) for slots in (this, items)))[0]
        shared[(shared == 0) | (self.index.items["count"][items] == 0)] = np.nan
        return finish(self.scope, request, items, shared / shape[1], np.full(len(items), slot, np.int32))

    def estimate(self, request: m.MethodRequest, slots: np.ndarray) -> Estimates:
        ratings = _predict(self.scope, slots, *self.shape(request), 1)
        return Estimates(ratings, _predict(self.scope, slots, *self.shape(request), 2) - ratings**2)

    def contenders(self, request: m.Recommend) -> np.ndarray:
        return everything(self.scope)

    def reasons(self, request: m.MethodRequest, slots: np.ndarray) -> np.ndarray:
        return _reasons(self.scope, slots, *self.shape(request))
