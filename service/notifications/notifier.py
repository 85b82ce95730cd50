"""Sending each question that nobody has touched to its owner's target."""

import logging
from functools import partial
from urllib.parse import urlsplit

from picledger.addresses import is_loopback
from picledger.concurrency.tasks import BackgroundTasks, SingleFlight, repeat
from picledger.config import instance
from picledger.config.settings import Settings
from picledger.links import Links, format_base
from picledger.notifications import sending
from picledger.notifications.worker import Message
from picledger.picks import records
from picledger.storage.ledger import Ledger
from picledger.storage.tables import notifications
from picledger.storage.tables.notifications import NotificationTarget
from picledger.storage.tables.picks import Pick

log = logging.getLogger("picledger")

_POLL_SECONDS = 1


class Notifier:
    """Sends the questions that are due, and tries again later if a target refuses one.

    A question is marked in the ledger just before it is sent, so that no other replica sends it.
    Each user's questions go one at a time, so a slow target holds up only its own.
    """

    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._ledger, self._settings = ledger, settings
        self._tasks = BackgroundTasks()
        self._sending = SingleFlight[None](self._tasks)

    async def run(self) -> None:
        try:
            await repeat(self.send_due_notifications, _POLL_SECONDS)
        finally:
            await self._tasks.finish(timeout=0)

    async def send_due_notifications(self) -> None:
        for owner in await self._ledger.read(notifications.owners_with_due_picks):
            self._sending.join(owner, partial(self._send_all, owner))

    async def _send_all(self, owner: str) -> None:
        while claimed := await self._ledger.write(notifications.claim_due_pick, owner):
            target, pick = claimed
            message = _message(pick, links_for(target, self._settings))
            if not await sending.send(self._settings, target.url, message):
                await self._ledger.write(notifications.retry_later, target, pick)
                log.warning(
                    "the %s target of %s did not accept a question, which will be sent again; "
                    "try `picledger notify --test`",
                    target.scheme,
                    owner,
                )


def links_for(target: NotificationTarget, settings: Settings) -> Links:
    """Return links for a notification, which has no request to take its address from."""
    own = instance.last_url(settings.home) or format_base("http", settings.host, settings.port)
    return Links(settings.public_url or target.link_base or own)


def is_local(links: Links) -> bool:
    """Return whether the links work only on the server's own machine."""
    return is_loopback(urlsplit(links.base).hostname or "")


def _message(pick: Pick, links: Links) -> Message:
    view = records.view(pick, links)
    footer = view.url
    if is_local(links):
        footer += "\nThis link works only on the machine that runs picledger."
    text = "\n".join(one.question for one in view.questions)
    return Message(f"A question waits for {pick.owner}", text, footer)
