"""Checking an Apprise URL, and sending a message to it. No error repeats the URL."""

import asyncio
import os
import subprocess
import sys
import time
from typing import IO, cast

import msgspec

from picledger.config.settings import ENV_PREFIX, Settings
from picledger.errors import InvalidRequest
from picledger.notifications import worker
from picledger.notifications.worker import Job, Message
from picledger.platform import processes

_SECONDS = 45
_POLL_SECONDS = 0.05


async def check(settings: Settings, url: str) -> None:
    """Raise `InvalidRequest` unless Apprise can use the URL. Nothing is sent."""
    if await _run(settings, Job(url, None)) != worker.SENT:
        raise InvalidRequest(
            "Apprise cannot use it. Give one such as ntfys://TOPIC or tgram://TOKEN/CHAT_ID; "
            "for a plain webhook, write json:// in place of http://, or jsons:// for https://",
            field="url",
        )


async def send(settings: Settings, url: str, message: Message) -> bool:
    """Return whether the target accepted the message."""
    return await _run(settings, Job(url, message)) == worker.SENT


async def _run(settings: Settings, job: Job) -> int | None:
    """Return the worker's exit status, or None if it could not start.

    If this is cancelled the worker goes on, so that stopping the server loses no message.
    """
    try:
        process = await asyncio.to_thread(_start, settings, job)
    except OSError:
        return None
    deadline = time.monotonic() + _SECONDS
    while process.poll() is None:  # a thread that waited for it would hold up a stop
        if time.monotonic() > deadline:
            process.kill()
        await asyncio.sleep(_POLL_SECONDS)
    return process.returncode


def _start(settings: Settings, job: Job) -> subprocess.Popen[bytes]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", worker.__name__],
        env=_environment(settings),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **processes.DETACHED,
    )
    with cast(IO[bytes], process.stdin) as pipe:
        pipe.write(msgspec.json.encode(job))
    return process


def _environment(settings: Settings) -> dict[str, str]:
    """Return our environment without picledger's variables, and with the network settings."""
    variables = {k: v for k, v in os.environ.items() if not k.upper().startswith(ENV_PREFIX)}
    direct = [variables.get("no_proxy") or variables.get("NO_PROXY", ""), "localhost,127.0.0.1,::1"]
    variables["no_proxy"] = ",".join([*direct, *settings.outbound_no_proxy])
    if settings.outbound_proxy:
        variables |= dict.fromkeys(("http_proxy", "https_proxy"), settings.outbound_proxy)
    if settings.ca_file:
        variables["REQUESTS_CA_BUNDLE"] = str(settings.ca_file)
    return variables
