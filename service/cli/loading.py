"""Importing on demand, so that each command pays only for what it uses."""

import gc
import importlib
from typing import Any


def load(module: str, name: str) -> Any:
    """Modules are no garbage. Not scanning them saves a fifth of a start, and most of an exit."""
    gc.disable()
    try:
        return getattr(importlib.import_module(module), name)
    finally:
        gc.freeze()
        gc.enable()
