"""The commands `users` and `audit`."""

from collections.abc import Sequence
from datetime import timedelta

import click
from msgspec import UNSET, UnsetType

from picledger.admin import users as endpoints
from picledger.admin.audit import list_audit
from picledger.cli import admin, options, terminal
from picledger.cli.output import print_json
from picledger.config import units
from picledger.config.settings import ENV_PREFIX
from picledger.errors import quoted
from picledger.schemas.users import NewToken, NewUser, UserChanges, UserView

_name = click.argument("name", type=options.TEXT)


@click.group(invoke_without_command=True)
@options.as_json
@options.home
@click.pass_context
def users(context: click.Context, as_json: bool) -> None:
    """List the users of a shared server, with what each holds, or manage them."""
    if context.invoked_subcommand:
        return
    with admin.connect() as backend:
        backend.announce(aside=as_json)
        found = backend.call(endpoints.list_users)
    if as_json:
        print_json(found)
    else:
        _print_users(found)


@users.command()
@_name
@click.option("--admin", "is_admin", is_flag=True, help="Let them manage users and all images.")
@click.option("--quota", type=options.SIZE, help="The most that they may hold, such as 5GB.")
@click.option(
    "--expires", type=options.LIFETIME, metavar="AGE", help="How long they may come, such as 90d."
)
@options.as_json
@options.home
def add(
    name: str, is_admin: bool, quota: int | None, expires: timedelta | None, as_json: bool
) -> None:
    """Add a user, and print their token. It is shown only this once."""
    with admin.connect() as backend:
        backend.announce(aside=True)
        new = backend.call(endpoints.add_user, NewUser(name, is_admin, quota, _seconds(expires)))
    _print_token(f"Added {new.name}.", new, as_json)


@users.command("set")
@_name
@click.option(
    "--admin/--no-admin", "is_admin", default=None, help="Whether they manage users and all images."
)
@click.option("--quota", metavar="SIZE|none", help="The most that they may hold.")
@click.option("--expires", metavar="AGE|none", help="How long they may come, from now.")
@options.as_json
@options.home
def change(
    name: str, is_admin: bool | None, quota: str | None, expires: str | None, as_json: bool
) -> None:
    """Change a user's rights, quota or expiry, at once."""
    lifetime = options.setting(expires, options.LIFETIME, "--expires")
    changes = UserChanges(
        admin=UNSET if is_admin is None else is_admin,
        quota=options.setting(quota, options.SIZE, "--quota"),
        expires_in_seconds=UNSET if isinstance(lifetime, UnsetType) else _seconds(lifetime),
    )
    if changes == UserChanges():
        raise click.UsageError("Give --admin, --no-admin, --quota or --expires.")
    with admin.connect() as backend:
        backend.announce(aside=as_json)
        user = backend.call(endpoints.change_user, name, changes)
    if as_json:
        print_json(user)
    else:
        _print_users([user])


@users.command()
@_name
@options.as_json
@options.home
def rotate(name: str, as_json: bool) -> None:
    """Replace a user's token, and print the new one."""
    with admin.connect() as backend:
        backend.announce(aside=True)
        new = backend.call(endpoints.rotate_user, name)
    _print_token(f"The old token, cookies and proxy URLs of {new.name} have ended.", new, as_json)


@users.command()
@_name
@options.yes
@options.as_json
@options.home
def revoke(name: str, yes: bool, as_json: bool) -> None:
    """Shut a user out for good. Their images stay, and their public links keep working."""
    with admin.connect() as backend:
        backend.announce(aside=as_json)
        if terminal.can_ask() and not yes:
            terminal.confirm(f"Revoke {quoted(name)}? The name can never be used again.")
        user = backend.call(endpoints.revoke_user, name)
    if as_json:
        print_json(user)
        return
    terminal.say(f"Revoked {user.name}.")
    if user.bytes:
        terminal.say(
            f"Their images ({units.format_size(user.bytes)}) and public links remain; "
            f"`picledger prune --owner {user.name}` removes them, but for pinned shows, "
            "pending picks and unused uploads."
        )


@users.command()
@click.argument("name", type=options.TEXT, required=False)
@click.option("--all", "everybody", is_flag=True, help="Every suspended user.")
@options.as_json
@options.home
def resume(name: str | None, everybody: bool, as_json: bool) -> None:
    """Let in users whom a restore has suspended."""
    if (name is not None) == everybody:
        raise click.UsageError("Give either NAME or --all.")
    with admin.connect() as backend:
        backend.announce(aside=as_json)
        names = suspended(backend) if name is None else [name]
        resumed = [backend.call(endpoints.resume_user, one) for one in names]
    if as_json:
        print_json(resumed)
    elif resumed:
        terminal.say(f"Resumed {', '.join(user.name for user in resumed)}.")
    else:
        terminal.say("No user is suspended.")
    if resumed:
        terminal.say(
            "The backup cannot know of revocations made after it, nor of rotations: "
            "repeat them with `picledger users revoke` and `picledger users rotate`.",
            aside=as_json,
        )


def suspended(backend: admin.Backend) -> list[str]:
    return [user.name for user in backend.call(endpoints.list_users) if user.status == "suspended"]


@click.command()
@options.limit
@options.as_json
@options.home
def audit(limit: int | None, as_json: bool) -> None:
    """List deletions, prunes and changes, with who made them and from where, newest first."""
    limit = limit or (None if as_json else options.ROWS)
    with admin.connect() as backend:
        backend.announce(aside=as_json)
        entries, has_more = admin.collect(
            lambda size, cursor: backend.call(list_audit, size, cursor, None if as_json else "en"),
            limit,
            lambda entry: entry,
        )
    if as_json:
        print_json(entries)
    elif entries:
        rows = (
            [f"{e.at.astimezone():%Y-%m-%d %H:%M:%S}", e.user, e.address, e.description]
            for e in entries
        )
        terminal.table(["When", "User", "From", "What"], rows)
        if has_more:
            terminal.say(f"These are the newest {limit}; --limit lists more.")
    else:
        terminal.say("Nothing has been deleted or changed.")


def _seconds(span: timedelta | None) -> float | None:
    return None if span is None else span.total_seconds()


def _print_token(news: str, new: NewToken, as_json: bool) -> None:
    """Print a new token. Standard output gets nothing else, so that a script can keep it."""
    if as_json:
        print_json(new)
        return
    terminal.say(f"{news} This is their {ENV_PREFIX}TOKEN, shown only this once:", aside=True)
    terminal.say(new.token)


def _print_users(found: Sequence[UserView]) -> None:
    rows = (
        [
            user.name,
            "admin" if user.admin else "user",
            user.status,
            units.format_size(user.bytes),
            "none" if user.quota is None else units.format_size(user.quota),
            terminal.relative(user.last_used_at),
            terminal.relative(user.expires_at),
        ]
        for user in found
    )
    terminal.table(["User", "Role", "Status", "Holds>", "Quota>", "Last used>", "Expires>"], rows)
