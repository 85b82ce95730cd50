"""Pruning: `plan` reads and decides, and `carry_out` removes what was planned and no more."""

from storage.prune.carrying_out import carry_out
from storage.prune.planning import Filters, plan
from storage.prune.plans import Plan, Tally

__all__ = ["Filters", "Plan", "Tally", "carry_out", "plan"]
