"""MCP Tasks: the client waits for an answer by polling, which costs no requests to its model.

A task's id holds its pick's id and its own start, and its state is the pick's. So nothing is
stored, and any replica can report on it, also after a restart.
"""

import re
import time
from datetime import UTC, datetime
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext

from picledger.errors import NotFound
from picledger.links import SECRET_ID

EXTENSION_ID = "io.modelcontextprotocol/tasks"

_TASK_ID = re.compile(rf"{SECRET_ID.pattern}\.[0-9]{{1,10}}")
_POLL_MILLISECONDS = 2_000

Task = dict[str, Any]


class TaskParams(types.RequestParams):
    task_id: str


def is_declared(context: ServerRequestContext[Any, Any]) -> bool:
    """Return whether the client accepts a task as a call's result, as it may since 2026-07-28."""
    capabilities = context.session.client_capabilities
    extensions = (capabilities and capabilities.extensions) or {}
    return EXTENSION_ID in extensions and context.protocol_version >= "2026-07-28"


def new_task(pick_id: str, message: str) -> Task:
    """Return the result that turns a call into a task."""
    return working(f"{pick_id}.{int(time.time())}", message) | {"resultType": "task"}


def pick_of(task_id: str) -> str:
    if not _TASK_ID.fullmatch(task_id):
        raise NotFound("there is no such task")
    return task_id.partition(".")[0]


def working(task_id: str, message: str) -> Task:
    return {
        "taskId": task_id,
        "status": "working",
        "statusMessage": message,
        "createdAt": datetime.fromtimestamp(int(task_id.partition(".")[2]), UTC).isoformat(),
        "lastUpdatedAt": datetime.now(UTC).isoformat(),
        "ttlMs": None,
        "pollIntervalMs": _POLL_MILLISECONDS,
    }


def completed(task_id: str, content: list[types.ContentBlock]) -> Task:
    result = types.CallToolResult(content=content)
    return working(task_id, "The question is closed") | {
        "status": "completed",
        "result": result.model_dump(mode="json", by_alias=True, exclude_none=True),
    }


async def acknowledge(*_: object) -> types.EmptyResult:
    """Answer `tasks/cancel` and `tasks/update`. The question stays open, as after any stop."""
    return types.EmptyResult()
