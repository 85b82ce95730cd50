"""The `picledger` command."""

from picledger.cli.loading import importing

with importing():
    from picledger.cli.app import COMMANDS, main

__all__ = ["COMMANDS", "main"]
