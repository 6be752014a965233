"""Shares memory among stages. It loads no compiled code, which a router does without."""

from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from divrec_core.stages.stage import Stage


def share_budget(stages: Collection["Stage"], budget: int) -> int:
    """Lets each stage keep what it holds and grow, or cuts all in proportion. Returns what they hold."""
    sizes = [stage.resident_bytes for stage in stages]
    total = sum(sizes)
    for stage, size in zip(stages, sizes, strict=True):
        share = size + (budget - total) // len(sizes) if total <= budget else size * budget // total
        stage.budget = max(share, budget // (8 * len(sizes)), 1)
    return total
