"""The command `once`."""

import asyncio

import click

from service.admin import reports, rules
from service.cli import admin, options, terminal
from service.cli.output import print_json
from service.config import units
from service.schemas.once import Config


@click.group(invoke_without_command=True)
@options.as_json
@options.home
@click.pass_context
def once(context: click.Context, as_json: bool) -> None:
    """Report what image-once saved and why images were kept in, or edit its rules."""
    if context.invoked_subcommand:
        return
    with admin.local() as (caller, store, settings):
        config = asyncio.run(rules.read(caller, store))
        report = asyncio.run(reports.once_report(caller, store))
    if as_json:
        saved = {"images": report.saved_images, "bytes": report.saved_bytes}
        details = {"providers": config.providers, "saved": saved, "kept": report.kept}
        print_json({"home": str(settings.home), **details})
        return
    terminal.name_home(settings.home)
    size = units.format_size(report.saved_bytes)
    terminal.say(f"Not sent again: {units.count(report.saved_images, 'image')} ({size})")
    if report.kept:
        rows = ([k.provider, k.reason, k.images, k.remedy] for k in report.kept)
        terminal.table(
            ["Provider", "Sent because", "Images>", "Remedy (flags of `once set`)"], rows
        )
    _print_rules(config)


@once.command("set")
@click.argument("provider", type=options.TEXT)
@click.option("--on/--off", "enabled", default=None, help="Whether images are replaced at all.")
@click.option(
    "--models", type=options.TEXT, metavar="A,B", help="Only these models. Empty means all."
)
@click.option(
    "--force",
    type=options.TEXT,
    metavar="A,B",
    help="Claude models whose history may be edited anyway.",
)
@click.option(
    "--keep",
    type=click.Choice(["turn", "request"]),
    help="Keep an image until its tool turn ends, or for one request.",
)
@options.home
def set_rule(
    provider: str, enabled: bool | None, models: str | None, force: str | None, keep: str | None
) -> None:
    """Change a provider's rule, from the next request on."""
    given = {"enabled": enabled, "models": _names(models), "force": _names(force), "keep": keep}
    changes = {name: value for name, value in given.items() if value is not None}
    if not changes:
        raise click.UsageError("Give --on, --off, --models, --force or --keep.")
    with admin.local() as (caller, store, settings):
        terminal.name_home(settings.home)
        _print_rules(asyncio.run(rules.update(caller, store, provider, changes)))


@once.command("reset")
@click.argument("provider", type=options.TEXT)
@options.home
def reset_rule(provider: str) -> None:
    """Drop a provider's rule, which makes it active."""
    with admin.local() as (caller, store, settings):
        terminal.name_home(settings.home)
        _print_rules(asyncio.run(rules.reset(caller, store, provider)))


def _names(text: str | None) -> list[str] | None:
    return None if text is None else [name for part in text.split(",") if (name := part.strip())]


def _print_rules(config: Config) -> None:
    if not config.providers:
        terminal.say("No rules: every provider is active.")
        return
    rows = (
        [
            name,
            "on" if r.enabled else "off",
            ",".join(r.models) or "all",
            ",".join(r.force),
            r.keep or "default",
        ]
        for name, r in config.providers.items()
    )
    terminal.table(["Rule for", "State", "Models", "Forced", "Keep"], rows)
