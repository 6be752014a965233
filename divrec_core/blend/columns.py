"""The layout of what the ranker is told. A change to any feature needs new starting weights.

All values are ratios or logarithms of about unit size, so that one set of weights fits a catalog
of any size and any rating scale.
"""

from typing import Any

import numpy as np

from divrec_core.blend.evidence import LANES
from divrec_core.compiled import compiled
from divrec_core.lanes import bits

# The lanes of `evidence` come first. A step is a distance from the user's latest choices.
(
    POPULARITY, TREND_0, TREND_1, TREND_2, TREND_3, RARITY, LIKED_SHARE, RATING, IDLE, AGE,
    POPULARITY_STEP, RATING_STEP, MOMENTUM_STEP, UNRELEASED,
    LIKE_LAST, LIKE_RECENT, LIKE_NEAREST, LIKE_LIKED, LIKE_OTHERS,
    SEEN, SEEN_LONG_AGO, SEEN_THIS_VISIT,
    AFFINITY, EXPECTED, CATEGORY_MATCHES,
) = range(LANES, LANES + 25)  # fmt: skip

TITLE_MATCHES, FEATURES = CATEGORY_MATCHES + 4, CATEGORY_MATCHES + 8
"""There are four matches of each kind, the first of them to the liked choices."""

STANDING_CONTEXT, LINK_CONTEXT, DORMANT, CONTEXT = 18, 26, 32, 33
"""The context describes the user, then the best of the candidates, then the strongest links."""

STREAM_CONTEXT = [14, 15, 16, 17, 18, 19, 20, 21, 22, 24, 25]
"""The places that say more about which stream this is than about the request."""

RECENT = 5
"""The choices that a candidate is compared with one by one."""


_PER_BIT, _BIAS = np.float32(2.0**-23), np.float32(-127)


@compiled(inline="always")
def rough_log2(value: float) -> np.float32:
    """Exact at powers of two and straight between them, which costs one conversion."""
    return np.float32(np.float32(value).view(np.int32)) * _PER_BIT + _BIAS


@compiled(inline="always")
def rough_logs(lanes: Any) -> Any:
    """The `rough_log2` of each of some `Lanes`."""
    return bits(lanes) * _PER_BIT + _BIAS
