"""`once`."""

from collections.abc import Callable

import click
import msgspec

from service.cli import options, terminal
from service.cli.output import print_json
from service.config import stores, units
from service.once import rules
from service.once.policy import REMEDIES, Verdict
from service.schemas import parsing
from service.schemas.once import Config, Rule
from storage.ledger import Transaction
from storage.tables.once import lock_rules, read_counts


@click.group(invoke_without_command=True)
@options.as_json
@options.home
@click.pass_context
def once(context: click.Context, as_json: bool) -> None:
    """Report what image-once saved and why images were kept in, or edit its rules."""
    if context.invoked_subcommand:
        return
    settings = options.settings()
    with stores.existing(settings) as store, store.ledger.reading() as tx:
        config, counts = rules.read(tx), read_counts(tx)
    saved = [count for count in counts if count.verdict == Verdict.REPLACED]
    total = {"images": sum(c.images for c in saved), "bytes": sum(c.bytes for c in saved)}
    kept = [(c, REMEDIES[Verdict(c.verdict)]) for c in counts if c not in saved]
    if as_json:
        reasons = [
            {
                "provider": c.provider,
                "reason": c.verdict,
                "images": c.images,
                "bytes": c.bytes,
                "remedy": remedy,
            }
            for c, remedy in kept
        ]
        print_json(
            {
                "home": str(settings.home),
                "providers": config.providers,
                "saved": total,
                "kept": reasons,
            }
        )
        return
    terminal.name_home(settings.home)
    size = units.format_size(total["bytes"])
    terminal.say(f"Not sent again: {units.count(total['images'], 'image')} ({size})")
    if kept:
        rows = ([c.provider, c.verdict, c.images, remedy] for c, remedy in kept)
        terminal.table(["Provider", "Kept in as", "Images>", "Remedy (flags of `once set`)"], rows)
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
    _edit(
        lambda old: old | {provider: msgspec.structs.replace(old.get(provider, Rule()), **changes)}
    )


@once.command("reset")
@click.argument("provider", type=options.TEXT)
@options.home
def reset_rule(provider: str) -> None:
    """Drop a provider's rule, which makes it active."""
    _edit(lambda old: {name: rule for name, rule in old.items() if name != provider})


def _names(text: str | None) -> list[str] | None:
    return None if text is None else [name for part in text.split(",") if (name := part.strip())]


def _edit(change: Callable[[dict[str, Rule]], dict[str, Rule]]) -> None:
    def apply(tx: Transaction) -> Config:
        lock_rules(tx)
        changed = Config(change(rules.read(tx).providers))
        return rules.write(tx, parsing.convert(msgspec.to_builtins(changed), Config))

    settings = options.settings()
    with stores.existing(settings) as store:
        config = store.ledger.write(apply)
    terminal.name_home(settings.home)
    _print_rules(config)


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
