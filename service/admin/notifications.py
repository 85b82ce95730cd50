"""Setting and testing where users' questions are sent."""

from picledger.admin.endpoints import Context, endpoint
from picledger.admin.users import require_known
from picledger.errors import InvalidRequest, NotFound, quoted
from picledger.notifications import sending
from picledger.notifications.notifier import is_local, links_for
from picledger.notifications.worker import Message
from picledger.schemas.users import NotificationRequest, NotificationTest, NotificationView
from picledger.storage.ledger import Transaction
from picledger.storage.tables import notifications
from picledger.storage.tables.notifications import NotificationTarget

_DEFAULT_DELAY_MS = 60_000


@endpoint("GET", "/notifications")
async def list_notifications(context: Context) -> list[NotificationView]:
    """For admins: the users whose questions are sent somewhere."""
    targets = await context.store.ledger.read(notifications.read_targets)
    return [_view(context, target) for target in targets]


@endpoint("PUT", "/notifications/{user}")
async def put_notification(
    context: Context, user: str, data: NotificationRequest
) -> NotificationView:
    """For admins: send a user's untouched questions to an Apprise URL. Its readers can answer."""
    old = await context.store.ledger.read(_find, owner := user.strip().lower())
    if data.url is not None:
        await sending.check(context.settings, url := data.url.strip())
    elif old:
        url = old.url
    else:
        raise InvalidRequest(f"is needed, since {owner} has no target yet", field="url")
    delay_ms = old.delay_ms if old else _DEFAULT_DELAY_MS
    if data.after_seconds is not None:
        delay_ms = round(data.after_seconds * 1000)
    links = context.caller.links
    kept_base = old.link_base if old and data.url is None else None
    target = NotificationTarget(owner, url, delay_ms, kept_base if is_local(links) else links.base)

    def write(tx: Transaction) -> None:
        notifications.put_target(tx, target)
        context.caller.record(tx, "notify", f"{owner} {target.scheme} {delay_ms / 1000:g}s")

    await context.store.ledger.write(write)
    return _view(context, target)


@endpoint("DELETE", "/notifications/{user}", status=204)
async def delete_notification(context: Context, user: str) -> None:
    """For admins: stop sending a user's questions, and forget the URL."""

    def delete(tx: Transaction) -> None:
        if target := _find(tx, user.strip().lower()):
            notifications.remove_target(tx, target.owner)
            context.caller.record(tx, "notify off", target.owner)

    await context.store.ledger.write(delete)


@endpoint("POST", "/notifications/{user}/test")
async def test_notification(context: Context, user: str) -> NotificationTest:
    """For admins: send a test message to a user's target."""
    if (target := await context.store.ledger.read(_find, user.strip().lower())) is None:
        raise NotFound(f"{quoted(user)} has no target; `picledger notify URL` sets one")
    message = Message("A test from picledger", f"Questions for {target.owner} will arrive here.")
    return NotificationTest(await sending.send(context.settings, target.url, message))


def _find(tx: Transaction, owner: str) -> NotificationTarget | None:
    """Return a user's target, if they have one. Raises `NotFound` if there is no such user."""
    require_known(tx, owner)
    return notifications.find_target(tx, owner)


def _view(context: Context, target: NotificationTarget) -> NotificationView:
    links = links_for(target, context.settings)
    seconds = target.delay_ms / 1000
    return NotificationView(target.owner, target.scheme, seconds, links.base, is_local(links))
