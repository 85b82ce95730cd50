"""The threads that decode and encode. Their number bounds the memory that pixels take."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Args = TypeVarTuple("Args")

COUNT = max(2, min(4, os.cpu_count() or 1))

_pool = ThreadPoolExecutor(COUNT, thread_name_prefix="pixels")


async def run(work: Callable[[*Args], T], *args: *Args) -> T:
    return await asyncio.get_running_loop().run_in_executor(_pool, work, *args)
