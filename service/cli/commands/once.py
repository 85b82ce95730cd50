"""The command `once`."""

from collections.abc import Mapping, Sequence
from typing import get_args

import click
from msgspec.structs import asdict, fields

from picledger.admin.once import change_rule, get_report
from picledger.admin.upstreams import list_upstreams
from picledger.cli import admin, options, terminal
from picledger.cli.output import print_json
from picledger.config import units
from picledger.errors import quoted
from picledger.schemas.once import Keep, Rule, RuleChange

_COUNT = options.Parsed(
    "number", lambda text: 0 if text.lower() == "none" else units.parse_count(text)
)
_BYTES = options.Parsed(
    "size", lambda text: 0 if text.lower() in ("none", "0") else units.parse_size(text)
)


@click.group(invoke_without_command=True)
@options.owner
@options.as_json
@options.home
@click.pass_context
def once(context: click.Context, owner: str | None, as_json: bool) -> None:
    """Report what image-once saved and why images were kept in, or edit its rules."""
    if context.invoked_subcommand:
        return
    with admin.connect() as backend:
        report = backend.call(get_report, owner)
    if as_json:
        print_json(backend.place() | asdict(report))
        return
    backend.announce()
    size = units.format_size(report.saved.bytes)
    terminal.say(f"Not sent again: {units.count(report.saved.images, 'image')} ({size})")
    if report.kept:
        rows = ([k.provider, k.reason, k.images, k.remedy] for k in report.kept)
        terminal.table(["Provider", "Reason", "Images>", "Remedy"], rows)
    if report.learned:
        limits = (
            [one.provider, one.model, _limits(one.max_images, one.max_request_bytes)]
            for one in report.learned
        )
        terminal.table(
            ["Provider", "Model", "Learned limits (`once reset NAME` forgets them)"], limits
        )
    _print_rules(report.providers)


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
    type=click.Choice(get_args(Keep)),
    help="When a seen image is replaced: in batches during a tool turn (the proxy's default), "
    "when its turn ends, or after one request.",
)
@click.option("--max-images", type=_COUNT, help="Images in a request. 0 or none lifts a limit.")
@click.option("--max-request-bytes", type=_BYTES, help="The size of a request, as in 2MB.")
@click.option("--max-image-bytes", type=_BYTES, help="The size of one image, as base64.")
@click.option("--max-image-side", type=_COUNT, help="Pixels on an image's longer side.")
@options.home
def set_rule(
    provider: str,
    enabled: bool | None,
    models: str | None,
    force: str | None,
    keep: str | None,
    **limits: int | None,
) -> None:
    """Change a provider's rule, from the next request on. The proxy meets the --max limits."""
    given = {"enabled": enabled, "models": _names(models), "force": _names(force), "keep": keep}
    changes: dict[str, object] = {name: value for name, value in given.items() if value is not None}
    changes |= {name: value or None for name, value in limits.items() if value is not None}
    if not changes:
        raise click.UsageError("Give --on, --off, --models, --force, --keep or a --max limit.")
    keys = {field.name: field.encode_name for field in fields(Rule)}
    _apply(RuleChange(provider, {keys[name]: value for name, value in changes.items()}))


@once.command("reset")
@click.argument("provider", type=options.TEXT)
@options.home
def reset_rule(provider: str) -> None:
    """Drop a provider's rule, which makes it active, and forget its limits and edits."""
    _apply(RuleChange(provider, None))


def _apply(change: RuleChange) -> None:
    with admin.connect() as backend:
        backend.announce()
        report = backend.call(get_report)
        upstreams = [one.name for one in backend.call(list_upstreams)]
        _print_rules(backend.call(change_rule, change).providers)
    known = {*upstreams, *(one.provider for one in report.kept)}
    known |= {one.provider for one in report.learned}
    if change.changes is None:
        known |= report.providers.keys()
    if change.provider not in known:
        _warn_of_unknown(change, upstreams)


def _warn_of_unknown(change: RuleChange, upstreams: Sequence[str]) -> None:
    """Warn that no upstream has the name. That is no error, since dsh names its own providers."""
    name, listed = quoted(change.provider), ", ".join(upstreams) or "none"
    effect = "It had no rule."
    if change.changes is not None:
        effect = "The rule applies only to a provider of that name in dsh or the projection API."
    terminal.say(
        f"Warning: no upstream is named {name} (there are: {listed}). {effect}", aside=True
    )


def _names(text: str | None) -> list[str] | None:
    return None if text is None else [name for part in text.split(",") if (name := part.strip())]


def _limits(
    images: int | None, size: int | None, image_size: int | None = None, side: int | None = None
) -> str:
    parts = [
        "takes no images" if images == 0 else images and units.count(images, "image"),
        size and f"{units.format_size(size)} a request",
        image_size and f"{units.format_size(image_size)} an image",
        side and f"{side} px",
    ]
    return ", ".join(part for part in parts if part)


def _print_rules(providers: Mapping[str, Rule]) -> None:
    if not providers:
        terminal.say("No rules: every provider is active.")
        return
    rows = (
        [
            name,
            "on" if r.enabled else "off",
            ",".join(r.models) or "all",
            ",".join(r.force),
            r.keep or "default",
            _limits(*r.limits()),
        ]
        for name, r in providers.items()
    )
    terminal.table(["Rule for", "State", "Models", "Forced", "Keep", "Limits"], rows)
