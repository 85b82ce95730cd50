"""Pruning: `plan` reads and decides, and `execute` removes what was planned and no more."""

from storage.admin.prune.execution import execute
from storage.admin.prune.planning import Filters, plan
from storage.admin.prune.plans import Counts, Plan

__all__ = ["Counts", "Filters", "Plan", "execute", "plan"]
