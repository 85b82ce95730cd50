"""The process that uses Apprise. It reads a `Job` as JSON, and its exit status is the outcome.

Apprise is slow to import, may block, and logs parts of a secret URL. In a process of its own, whose
output is discarded, none of that reaches the server.
"""

import re
import sys

import msgspec

SENT, UNKNOWN_URL, NOT_SENT = 0, 10, 11

# These chats act on a mention even in plain text. Apprise escapes those of Slack and Telegram.
_CHATS = ("discord", "feishu", "google_chat", "lark", "mattermost", "rocketchat")
_MENTION_START = re.compile(r"(?<!\w)@|<(?=at\b|users/)")


class Message(msgspec.Struct, frozen=True):
    title: str
    text: str
    footer: str = ""
    """The footer holds the link, so the text is cut short to keep room for it."""


class Job(msgspec.Struct, frozen=True):
    url: str
    message: Message | None
    """Without a message, the URL is only checked."""


def _run(job: Job) -> int:
    import truststore

    truststore.inject_into_ssl()
    import apprise

    if (target := apprise.Apprise.instantiate(job.url)) is None:
        return UNKNOWN_URL
    if (message := job.message) is None:
        return SENT
    text = message.text
    if type(target).__module__.split(".")[2] in _CHATS:
        text = _MENTION_START.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
    title_length = 0 if target.title_maxlen > 0 else len(message.title)
    room = max(0, target.body_maxlen - title_length - len(message.footer) - 8)
    body = f"{text[:room]}{'…' * (len(text) > room)}\n\n{message.footer}".strip()
    sent = apprise.Apprise(target).notify(
        body, message.title, body_format=apprise.NotifyFormat.TEXT
    )
    return SENT if sent else NOT_SENT


if __name__ == "__main__":
    sys.exit(_run(msgspec.json.decode(sys.stdin.buffer.read(), type=Job)))
