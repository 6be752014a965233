"""How much of each candidate's categories, and of its title, the user's choices have too.

A match is the mean, over the candidate's labels, of the square root of the share of the choices that
have the label. The rarer a label is in the catalog, the more it counts. So two colours of one product
match, and a film matches its sequel, before anyone has chosen both.
"""

import numpy as np

from divrec_core.answering.labels import CATEGORIES, WORDS
from divrec_core.blend.columns import CATEGORY_MATCHES, TITLE_MATCHES, rough_log2
from divrec_core.blend.taste import Taste
from divrec_core.compiled import Structure, compiled

_WAYS = 4
"""Of weighing the choices: by rating, the last alone, the last few, and those made along with the last."""


@compiled(fastmath=True)
def _weigh(taste: Taste) -> np.ndarray:
    """(choices, ways). Each column sums to 1, or is 0."""
    support, liked = taste.support, taste.liked
    shares, fading = np.empty((len(support), _WAYS), np.float32), 1.0
    for age in range(len(support)):
        shares[age, 0], shares[age, 1] = support[age] * liked[age], support[age] * (age == 0)
        shares[age, 2], shares[age, 3] = support[age] * fading, support[age] * (age < taste.together)
        fading *= 0.7
    for way in range(_WAYS):
        total = np.float32(1e-9)
        for age in range(len(shares)):
            total += shares[age, way]
        for age in range(len(shares)):
            shares[age, way] *= np.float32(1) / total
    return shares


@compiled(fastmath=True)
def describe_content(
    slots: Structure,
    rows: np.ndarray,
    choices: np.ndarray,
    taste: Taste,
    candidates: np.ndarray,
    features: np.ndarray,
) -> None:
    """Each match is from 0 to 2. `rows` has a zero for each bucket, and is left that way."""
    if not slots.labelled:
        return
    items, bearers, shares = slots.items, slots.bearers, _weigh(taste)
    room = len(choices) * (CATEGORIES + WORDS) + 1
    profile, met, count = np.zeros((room, _WAYS), np.float32), np.zeros(room, np.uint16), 0
    for age in range(len(choices)):
        item = items[np.uint32(choices[age].slot)]
        for place in range(CATEGORIES + WORDS):
            label = item.labels[place]
            if label:
                if not rows[label]:
                    count += 1
                    rows[label], met[count] = count, label
                for way in range(_WAYS):
                    profile[rows[label], way] += shares[age, way]
    roots = profile.reshape(-1)
    for at in range(_WAYS * (count + 1)):
        roots[at] = np.sqrt(roots[at])
    everyone = rough_log2(slots.labelled) + np.float32(0.1)
    for start, end, column in (
        (0, CATEGORIES, CATEGORY_MATCHES),
        (CATEGORIES, CATEGORIES + WORDS, TITLE_MATCHES),
    ):
        for position in range(len(candidates)):
            item = items[np.uint32(candidates[position])]
            a = b = c = d = np.float32(0)
            total = np.float32(1e-9)
            for place in range(start, end):
                label = item.labels[np.uint32(place)]
                if not label:
                    break
                rarity, row = (everyone - rough_log2(bearers[label])) ** 2, rows[label]
                a, b = a + rarity * profile[row, 0], b + rarity * profile[row, 1]
                c, d = c + rarity * profile[row, 2], d + rarity * profile[row, 3]
                total += rarity
            for way, match in enumerate((a, b, c, d)):
                level = rough_log2(np.float32(1) + match * (np.float32(15) / total))
                features[position, np.uint32(column + way)] = np.float32(0.5) * level
    for at in range(count + 1):
        rows[met[at]] = 0
