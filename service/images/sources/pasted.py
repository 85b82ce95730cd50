"""What a pasted path may stand for: without its quotes, escapes and markup, or in another syntax.

Each step undoes one thing that a program or a person does to a path. Steps combine, since a path
may be quoted and percent-encoded and end in a newline. None of them looks at the file.
"""

import os
import re
import shlex
import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import unquote

from picledger.platform import paths

_MOST_READINGS = 100

_INVISIBLE = re.compile("[\0\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_PAIRS = ('""', "''", "``", "“”", "‘’", "„“", "””", "«»", "「」", "『』", "<>", "()", "[]", "**")
_MARKUP = re.compile(
    r"""!?\[[^\]]*\]\((.+?)(?:\ "[^"]*")?\)  # a markdown link or image
    | <img\ (?:[^>]*\ )?src=("[^"]*"|'[^']*')[^>]*>
    | ```\w*\n(.+)```
    | @(.+)  # a mention of a file in a chat
    | (?:&\ *|[r$])(["'].+)  # PowerShell's call operator; Python's and bash's prefixes
    | (?:sandbox:|vscode://file)(/.+)
    | (.+\.\w{2,5})[?\#][^/\\]*  # a link's query or fragment
    | (.+[^./\\])[.,;:!?。，]  # the end of a sentence
    """,
    re.VERBOSE | re.DOTALL,
)
_FILE_URL = re.compile(r"file:(?://(?![a-z][:|])([^/\\]*)|//)?(.+)", re.IGNORECASE | re.DOTALL)
_DRIVE = re.compile(
    r"(?:/?([a-z])[:|]|(?:/mnt|/cygdrive)?/([a-z]))[\\/](.*)", re.IGNORECASE | re.DOTALL
)
_WSL_SHARE = re.compile(
    r"[\\/]{2,4}wsl(?:\$|\.localhost)[\\/]+([^\\/]+)(.*)", re.IGNORECASE | re.DOTALL
)
# Only variables that name a folder are expanded: a request must not learn any other's value.
_FOLDER_VARIABLE = re.compile(
    r"(?:%|\$\{?(?:env:)?)(HOME|USERPROFILE|(?:LOCAL)?APPDATA|ONEDRIVE|TE?MP|TMPDIR)[%}]?(?=[\\/])",
    re.IGNORECASE,
)


def readings(text: str) -> Iterator[list[str]]:
    """Yield the text itself, then all that it becomes in one step, then in two, and so on."""
    seen, group = {text}, [text]
    while group and len(seen) <= _MOST_READINGS:
        yield group
        changed = dict.fromkeys(step(one) for one in group for step in _STEPS)
        group = [one for one in changed if one and one not in seen]
        seen.update(group)


def _trim(text: str) -> str:
    """Remove spaces and invisible marks, such as the one that Explorer puts before a path."""
    return _INVISIBLE.sub("", text).strip()


def _join_lines(text: str) -> str:
    """Join the lines of a path that a terminal has wrapped, and perhaps indented."""
    return "".join(map(str.strip, text.splitlines()))


def _unquote(text: str) -> str | None:
    if len(text) < 3 or text[0] + text[-1] not in _PAIRS:
        return None
    return text[1:-1].replace("''", "'") if text[0] == "'" else text[1:-1]  # as PowerShell does


def _remove_markup(text: str) -> str | None:
    found = _MARKUP.fullmatch(text)
    return next(filter(None, found.groups())) if found else None


def _unescape(text: str) -> str | None:
    """Undo a shell's or markdown's escapes. A backslash before a letter marks a Windows path."""
    if re.search(r"\\[^\W_]", text):
        return None
    with suppress(ValueError):
        if text[0] in "'~/" and len(words := shlex.split(text)) == 1 and _is_quoted_in_part(text):
            return words[0]
    return re.sub(r"\\(.)", r"\1", text)


def _is_quoted_in_part(text: str) -> bool:
    return bool(re.search(r"""'\\''|'"'"'|/["']""", text))


def _unescape_for_windows(text: str) -> str:
    """Remove PowerShell's backticks and cmd's carets, which are their escapes."""
    return re.sub(r"[`^](\W)", r"\1", text)


def _decode_numbers(text: str) -> str | None:
    """Decode the octal bytes in which git prints other alphabets, or JSON's code points."""
    if not re.search(r"\\[23][0-7]{2}|\\u[0-9a-fA-F]{4}", text):
        return None
    with suppress(UnicodeError):
        if "\\u" in text:
            points = re.sub(r"\\u([0-9a-fA-F]{4})", lambda m: chr(int(m[1], 16)), text)
            return points.encode("utf-16", "surrogatepass").decode("utf-16")
        return re.sub(
            rb"\\([0-3][0-7]{2})", lambda m: bytes([int(m[1], 8)]), text.encode()
        ).decode()
    return None


def _decode_percents(text: str) -> str | None:
    if _FILE_URL.match(text):  # `_from_file_url` decodes it, so try it with literal percent signs
        return None if "%25" in text else text.replace("%", "%25")
    return unquote(text, errors="surrogateescape")


def _from_file_url(text: str) -> str | None:
    if not (found := _FILE_URL.fullmatch(text)):
        return None
    host, path = found[1] or "", unquote(found[2], errors="surrogateescape")
    if host in ("~", ".", ".."):
        return host + path
    return (
        path
        if host.lower() in ("", "localhost", socket.gethostname().lower())
        else f"//{host}{path}"
    )


def _from_drive(text: str) -> str | None:
    """Translate `C:\\x`, `/C:/x`, `/c/x`, or Cygwin's or WSL's form into this system's path."""
    found = _DRIVE.fullmatch(text)
    folder = paths.drive_folder(found[1] or found[2]) if found else None
    return str(folder / found[3].replace("\\", "/").lstrip("/")) if found and folder else None


def _from_wsl_share(text: str) -> str | None:
    """Translate Explorer's name for a WSL file, if this process runs in that distribution."""
    found = _WSL_SHARE.fullmatch(text)
    if not found or not paths.may_be_in_wsl(found[1]):
        return None
    return found[2].replace("\\", "/")


def _use_slashes(text: str) -> str | None:
    return None if text.startswith("\\") else text.replace("\\", "/")


def _expand_variable(text: str) -> str | None:
    if not (found := _FOLDER_VARIABLE.match(text)):
        return None
    name = found[1].upper()
    folder = "~" if name in ("HOME", "USERPROFILE") else os.environ.get(name)
    return folder and folder + text[found.end() :]


_STEPS: tuple[Callable[[str], str | None], ...] = (
    _trim,
    _join_lines,
    _unquote,
    _remove_markup,
    _unescape,
    _unescape_for_windows,
    _decode_numbers,
    _decode_percents,
    _from_file_url,
    _from_drive,
    _from_wsl_share,
    _use_slashes,
    _expand_variable,
)
