"""What the ranker is told about each candidate, and about the request."""

from typing import NamedTuple

import numpy as np

from divrec_core.answering.large_summaries import refresh_links
from divrec_core.answering.scope import HIDE_SEEN, past
from divrec_core.blend.candidates import BREAK, dormancy, find_candidates
from divrec_core.blend.columns import (
    CONTEXT,
    DORMANT,
    FEATURES,
    LIKE_LAST,
    LIKE_LIKED,
    LIKE_NEAREST,
    LIKE_OTHERS,
    LIKE_RECENT,
    LINK_CONTEXT,
    RECENT,
    SEEN,
    SEEN_LONG_AGO,
    SEEN_THIS_VISIT,
    rough_log2,
    rough_logs,
)  # fmt: skip
from divrec_core.blend.content import describe_content
from divrec_core.blend.evidence import DISLIKE_LANE, LANES, SUPPORT_LANE, add_evidence
from divrec_core.blend.likeness import cosines_to, majority, signature_columns
from divrec_core.blend.liking import Opinions, describe_liking
from divrec_core.blend.standing import describe_standing
from divrec_core.blend.taste import DEPTH, DEVIATION, MEAN, Taste, taste_of
from divrec_core.compiled import Structure, compiled
from divrec_core.lanes import larger, load, store
from divrec_core.stages import history
from divrec_core.times import SECOND

_WATCHED_LANES = (SUPPORT_LANE, 5, 7, 10, 16, 22)
"""The context holds their highest values, which say how sure the links are."""


class Described(NamedTuple):
    slots: np.ndarray
    features: np.ndarray
    """(candidates, FEATURES)"""
    context: np.ndarray
    because: np.ndarray
    disliked: np.ndarray
    """The share of each candidate's links that come from choices with a low rating."""
    opinions: Opinions


@compiled(fastmath=True)
def _scale_lanes(features: np.ndarray, context: np.ndarray) -> np.ndarray:
    """Puts each lane on a log scale against its best candidate. Returns the shares of dislike."""
    highest, disliked = np.zeros(LANES, np.float32), np.empty(len(features), np.float32)
    for row in range(len(features)):
        store(highest, 0, larger(load(highest, 0, LANES), load(features, row * FEATURES, LANES)))
    slack = np.float32(0.05) * (highest[SUPPORT_LANE] + highest[DISLIKE_LANE]) + np.float32(1e-12)
    for place, lane in enumerate(_WATCHED_LANES):
        context[LINK_CONTEXT + place] = rough_log2(highest[lane] + 1e-4) / 5 + 1
    for lane in range(LANES):
        highest[lane] = 50 / (highest[lane] + 1e-12)
    # The ranker does not see dislikes. People do go on to items like one that they rated low, and
    # it would learn to offer those.
    highest[DISLIKE_LANE] = 0
    for row in range(len(features)):
        against = features[row, DISLIKE_LANE]
        disliked[row] = against / (against + features[row, SUPPORT_LANE] + slack)
        levels = rough_logs(load(features, row * FEATURES, LANES) * load(highest, 0, LANES) + 1)
        store(features, row * FEATURES, levels * 0.35 + -0.5)
    return disliked


@compiled(fastmath=True)
def _describe_likeness(
    slots: Structure, choices: np.ndarray, taste: Taste, candidates: np.ndarray, features: np.ndarray
) -> None:
    signatures, table, count = slots.signatures, slots.cosines, len(candidates)
    columns, work = signature_columns(signatures, candidates), np.empty(count, np.int64)
    cosines, recent, nearest = (
        np.empty(count, np.float32),
        np.zeros(count, np.float32),
        np.zeros(count, np.float32),
    )
    liked, dislike, others = taste.liked, taste.dislike, np.empty(len(choices), np.bool_)
    for age in range(len(choices)):
        others[age] = not liked[age] and dislike[age] < 0.5
    for age in range(min(len(choices), RECENT)):
        cosines_to(columns, signatures[choices[age].slot], table, work, cosines)
        fading, welcome = np.float32(0.7**age), np.float32(3) - np.float32(3) * dislike[age]
        for row in range(count):
            recent[row] += fading * welcome * cosines[row]
            nearest[row] = max(nearest[row], welcome * cosines[row])
        for row in range(count if age == 0 else 0):
            features[row, LIKE_LAST] = recent[row]
    unit = np.float32(0.4 / (1 - 0.7 ** max(min(len(choices), RECENT), 1)))
    for column, counted in ((LIKE_LIKED, liked), (LIKE_OTHERS, others)):
        if counted.any():
            cosines_to(columns, majority(signatures, choices, counted), table, work, cosines)
            for row in range(count):
                features[row, column] = 3 * cosines[row] - 1
    for row in range(count):
        features[row, LIKE_RECENT], features[row, LIKE_NEAREST] = unit * recent[row] - 1, nearest[row] - 1


@compiled
def _describe_repeats(scope: Structure, candidates: np.ndarray, features: np.ndarray) -> None:
    items, entries = scope.slots.items, scope.history
    for row, slot in enumerate(candidates):
        mark = history.entry_of(entries, items[slot].key)[0] if scope.end else -1
        since = max(scope.at - entries.records[mark, history.TIME], 0) if mark >= 0 else -1
        for recent in scope.recent:
            since = 0 if recent == slot else since
        if since >= 0:
            features[row, SEEN], features[row, SEEN_THIS_VISIT] = 2, 2 * (since <= BREAK)
            features[row, SEEN_LONG_AGO] = rough_log2(1 + since / (48 * BREAK)) / 3


@compiled
def _describe_user(
    scope: Structure, choices: np.ndarray, taste: Taste, scale: np.ndarray, context: np.ndarray
) -> None:
    """Fills the context up to `STANDING_CONTEXT`: the pause, the history's size and pace, the ratings."""
    count = len(choices)
    pause = max(scope.at - choices[0].time, 0) / SECOND if count else 1e7
    context[0], context[1] = 1, count == 0
    context[2], context[3], context[4] = pause < 1, pause <= 60, pause * SECOND <= BREAK
    context[5] = rough_log2(1 + min(pause, 1e8)) / 8 - 1
    context[6] = rough_log2(1 + scope.end + len(scope.recent)) / 4 - 1
    context[7] = rough_log2(1 + taste.together) / 2 - 1
    context[8], context[9] = scope.slots.newest - scope.at > BREAK, scope.seen != HIDE_SEEN
    if taste.together < count:
        context[10] = rough_log2(1 + min((choices[0].time - choices[taste.together].time) / SECOND, 1e8)) / 8
    in_visit = instant = brief = liked = 0
    fading = 1.0
    for age, choice in enumerate(choices):
        gap = choices[age - 1].time - choice.time if age else BREAK + 1
        in_visit += scope.at - choice.time <= 2 * BREAK
        instant, brief, liked = instant + (gap < SECOND), brief + (gap <= BREAK), liked + taste.liked[age]
        if not np.isnan(choice.rating):
            level = min(max((choice.rating - scale[MEAN]) / (scale[DEVIATION] + 0.01), -3), 3)
            context[11] += level * (age == 0)
            context[12] += level * fading * 0.3
        fading *= 0.7
    context[13] = rough_log2(1 + in_visit) / 3 - 1
    context[14], context[15] = 2 * instant / max(count - 1, 1) - 1, 2 * brief / max(count - 1, 1) - 1
    context[16], context[17] = 2 * (liked + 1) / (count + 2) - 1, rough_log2(1 + scope.slots.events) / 4 - 4


@compiled
def describe(scope: Structure, scratch: Structure, scale: np.ndarray, n: int, novelty: float) -> Described:
    """The candidates for a list of n, given the `landmarks` of the rating scale.

    Their `AFFINITY` is left to `describe_affinity`. If the index then `lacks_any` summaries, have it fetch
    them and start again.
    """
    choices = past(scope, DEPTH)
    taste = taste_of(choices, scale)
    refresh_links(scope.slots, choices[: taste.linked])
    candidates = find_candidates(scope, scratch, choices, taste, n, novelty)
    features, context = np.zeros((len(candidates), FEATURES), np.float32), np.zeros(CONTEXT, np.float32)
    places = scratch.places
    because = add_evidence(scope.slots, places, choices, taste, features)
    for slot in candidates:
        places[slot] = 0
    describe_standing(scope, choices, candidates, scale, features, context)
    disliked = _scale_lanes(features, context)
    _describe_likeness(scope.slots, choices, taste, candidates, features)
    opinions = describe_liking(scope.slots.items, choices, candidates, scale, features)
    describe_content(scope.slots, scratch.label_rows, choices, taste, candidates, features)
    if scope.seen != HIDE_SEEN:
        _describe_repeats(scope, candidates, features)
    _describe_user(scope, choices, taste, scale, context)
    context[DORMANT] = dormancy(scope, choices)
    return Described(candidates, features, context, because, disliked, opinions)
