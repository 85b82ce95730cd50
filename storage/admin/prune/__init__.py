"""Pruning: `plan` reads and decides, and `carry_out` removes what was planned and no more."""

from storage.admin.prune.execution import carry_out
from storage.admin.prune.planning import Filters, plan
from storage.admin.prune.plans import Plan, Tally

__all__ = ["Filters", "Plan", "Tally", "carry_out", "plan"]
