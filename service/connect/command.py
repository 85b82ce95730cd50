"""The command that a client runs to start our MCP server."""

import os
import sysconfig
from pathlib import Path
from typing import NamedTuple

from picledger.client import api, launch
from picledger.config.settings import ENV_PREFIX, Settings
from picledger.platform import processes

HOME, URL, TOKEN, WAIT = (ENV_PREFIX + name for name in ("HOME", "URL", "TOKEN", "MCP_WAIT"))
SECRETS = (TOKEN, f"{ENV_PREFIX}DATABASE_URL", f"{ENV_PREFIX}OUTBOUND_PROXY")


class Command(NamedTuple):
    program: str
    arguments: list[str]
    variables: dict[str, str]


def program() -> list[str]:
    """Return the command that starts this installation.

    Its path is absolute, since a desktop client does not have the shell's PATH.
    """
    script = Path(sysconfig.get_path("scripts"), f"picledger{processes.PROGRAM_SUFFIX}")
    return [str(script)] if script.is_file() else [*launch.COMMAND]


def mcp_command(settings: Settings, *, opens_pages: bool) -> Command:
    """Return the command for a client's entry.

    It carries the home and this shell's settings, since clients pass on few variables.
    """
    in_shell = {name.upper() for name in os.environ}
    variables = {HOME: str(settings.home)}
    for name, value in settings.spelled().items():
        if (variable := ENV_PREFIX + name.upper()) in in_shell and value is not None:
            variables[variable] = ",".join(value) if isinstance(value, list) else str(value)
    if URL in variables:
        variables[TOKEN] = api.Client(settings).token()
    first, *rest = program()
    return Command(first, [*rest, *_arguments(opens_pages)], variables)


def has_our_form(entry: Command, *, opens_pages: bool) -> bool:
    """Return whether `mcp_command` could have made this entry, in any installation."""
    ending = _arguments(opens_pages)
    is_ours = entry.arguments in (ending, [*launch.COMMAND[1:], *ending])
    return is_ours and Path(entry.program).is_absolute() and HOME in entry.variables


def _arguments(opens_pages: bool) -> list[str]:
    return ["mcp", "--open"] if opens_pages else ["mcp"]
