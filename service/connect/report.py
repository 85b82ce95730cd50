"""What `connect` and `disconnect` tell the user. It holds no secret, and no value of theirs."""

from typing import Any, Literal

from msgspec import UNSET

from picledger.connect import operations, state
from picledger.connect.clients import AgentClient
from picledger.connect.clients.base import WRITING_TOOL
from picledger.connect.document import Document, dotted
from picledger.connect.operations import ConnectPlan
from picledger.connect.records import Change
from picledger.connect.saving import Write
from picledger.proxy.threads.offer import offer
from picledger.schemas.base import ApiModel


class Edit(ApiModel, frozen=True):
    action: Literal["set", "add", "remove"]
    key: str
    value: Any = None


class FileReport(ApiModel, frozen=True):
    path: str
    action: Literal["create", "change", "delete"]
    edits: list[Edit]


class Report(ApiModel, frozen=True, omit_defaults=False):
    client: str
    dry_run: bool
    files: list[FileReport]
    """The files that change."""
    notes: list[str]
    approve: bool = False
    upstream: str | None = None


def of_connect(plan: ConnectPlan, dry_run: bool) -> Report:
    client, choice = plan.client, plan.choice
    approve = bool(plan.connection and plan.connection.approve)
    files = [_file(write, _edits(client.files[write.path])) for write in plan.file_writes()]
    notes = [*_proxy_notes(plan), _approval_note(client, approve), *_quit_first(client)]
    return Report(client.name, dry_run, files, notes, approve, choice and choice.upstream.name)


def of_disconnect(plan: ConnectPlan, dry_run: bool) -> Report:
    client, notes = plan.client, []
    if client.registered():
        notes.append(f"{client.config_file} has a picledger entry of your own, which stays.")
    if plan.connection is None and plan.file_writes():
        notes.append("The record of what `connect` changed is gone, so only its entry is removed.")
    if operations.base_url_in_files(client):
        provider = client.provider()
        notes.append(
            f"{dotted(provider.keys)} in {provider.file} still names the proxy. "
            "Set it to your provider's own URL."
        )
    elif route := plan.connection and plan.connection.route:
        name = route.upstream
        notes.append(
            f"The upstream {name} stays, since other clients may use it. "
            f"The server's admin can remove it with `picledger upstreams rm {name}`."
        )
    files = [_file(write, []) for write in plan.file_writes()]
    return Report(client.name, dry_run, files, notes + (_quit_first(client) if files else []))


def _quit_first(client: AgentClient) -> list[str]:
    note = (
        f"Quit {client.title} first, since it rewrites {client.config_file.name} while it runs. "
        "If it is running now, quit it, run this command again, and then start it."
    )
    return [note] if client.rewrites_config else []


def _file(write: Write, edits: list[Edit]) -> FileReport:
    if write.new.content is None:
        return FileReport(str(write.path), "delete", [])
    return FileReport(str(write.path), "create" if write.old.content is None else "change", edits)


def _edits(document: Document) -> list[Edit]:
    def edit(change: Change) -> Edit:
        if change.new is UNSET:
            return Edit("remove", dotted(change.keys))
        value = "(hidden)" if change.keys in document.secrets else change.new
        return Edit("add" if change.is_item else "set", dotted(change.keys), value)

    return [edit(change) for change in document.changes if not change.made_container]


def _proxy_notes(plan: ConnectPlan) -> list[str]:
    if refusal := plan.proxy_refusal:
        change = "no longer uses" if plan.had_proxy else "cannot use"
        notes = [f"It {change} the proxy, and has the tools alone: {refusal}."]
        if refusal.run_options is not None and (
            run := plan.client.run_command(refusal.run_options)
        ):
            notes.append(f"To use the proxy for one session, start it with `{run}`.")
        return notes
    if (choice := plan.choice) is None:
        return []
    upstream, which = choice.upstream, "new upstream" if choice.is_new else "upstream"
    conflicts = state.shell_conflicts(plan.client, choice.base_url, choice.url)
    threads = offer(upstream.name, upstream.url, has_threads=upstream.threads)
    return [
        f"Its model requests go through the {which} {upstream.name}, to {upstream.url}. "
        "The proxy stores the images in them.",
        *plan.client.proxy_notes(),
        *([threads] if threads and plan.client.speaks_messages() else []),
        *(f"Warning: {fault}. {remedy}" for fault, remedy in conflicts),
    ]


def _approval_note(client: AgentClient, approve: bool) -> str:
    if approve:
        return f"The tools run unasked, except {WRITING_TOOL}, which writes files."
    if client.is_terminal:
        remedy = f"picledger connect {client.name} --approve"
        return f"For a headless run, use `{remedy}`: {client.headless_needs}."
    return (
        "It asks before it runs a tool. Its own dialog can allow that for good; --approve cannot."
    )
