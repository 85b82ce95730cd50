"""The `picledger` command."""

from service.cli.app import COMMANDS, main

__all__ = ["COMMANDS", "main"]
