"""Shares memory among stages. It loads no compiled code, which a router does without."""

from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from divrec_core.stages.stage import Stage


def share_budget(stages: Collection["Stage"], budget: int) -> int:
    """Divides a budget by what each stage holds, so that none lies unused. Returns what all of them hold."""
    sizes, least = [stage.resident_bytes for stage in stages], budget // (8 * len(stages)) + 1
    for stage, size in zip(stages, sizes, strict=True):
        stage.budget = budget * (size + least) // (sum(sizes) + least * len(sizes))
    return sum(sizes)
