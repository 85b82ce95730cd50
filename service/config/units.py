"""Durations and sizes as people write them."""

import re
from datetime import timedelta
from decimal import Decimal

from picledger import limits
from picledger.errors import quoted

_AMOUNT = re.compile(r"([0-9]{1,18}(?:\.[0-9]+)?)\s*([A-Za-z]*)")

_SECONDS = {
    name: Decimal(seconds)
    for seconds, names in {
        "0.001": "ms",
        "1": "s sec secs second seconds",
        "60": "m min mins minute minutes",
        "3600": "h hr hrs hour hours",
        "86400": "d day days",
        "604800": "w week weeks",
        "31536000": "y year years",
    }.items()
    for name in names.split()
}

_BYTES = {"b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("b", 1000), ("ib", 1024))
}


def parse_duration(text: str) -> timedelta:
    """Read `90s`, `30m`, `24h` or `90d`. Raises `ValueError`; only 0 may go without a unit."""
    match = _AMOUNT.fullmatch(text.strip())
    if match and match[2] == "M":
        raise ValueError(f"{quoted(text)} could be minutes or months; write 30m or 90d")
    if not match or not (match[2].lower() in _SECONDS or match[0] == "0"):
        raise ValueError(f"{quoted(text)} is not a duration such as 90s, 30m, 24h or 90d")
    seconds = Decimal(match[1]) * _SECONDS.get(match[2].lower(), 0)
    if seconds > limits.TTL_SECONDS:
        raise ValueError(f"{quoted(text)} is longer than 100 years")
    return timedelta(seconds=float(seconds))


def parse_lifetime(text: str) -> timedelta:
    """Read a duration as `parse_duration` does, but refuse 0."""
    if span := parse_duration(text):
        return span
    raise ValueError("must be longer than 0")


def parse_age(text: str) -> timedelta:
    """Read the age at which data is deleted, where `6m` may well have been meant as months."""
    if (match := _AMOUNT.fullmatch(text.strip())) and match[2].lower() == "m":
        raise ValueError(
            f"{quoted(text)} could be minutes or months; write {match[1]}min, or days such as 90d"
        )
    return parse_lifetime(text)


def parse_count(text: str) -> int:
    if not (found := re.fullmatch(r"\s*([0-9]{1,9})\s*(px)?\s*", text)):
        raise ValueError(f"{quoted(text)} is not a whole number")
    return int(found[1])


def parse_size(text: str) -> int:
    """Read `500MB` or `5GiB`. Raises `ValueError`; only 0 may go without a unit."""
    match = _AMOUNT.fullmatch(text.strip())
    if not match or not (match[2].lower() in _BYTES or match[0] == "0"):
        raise ValueError(f"{quoted(text)} is not a size such as 500MB or 5GiB")
    return int(Decimal(match[1]) * _BYTES.get(match[2].lower(), 0))


def spell_duration(span: timedelta) -> str:
    """Return a spelling that `parse_duration` reads back exactly."""
    seconds = span.total_seconds()
    units = "dhm" if seconds > 86_400 else "hm"  # one day reads better as 24h
    unit = next((unit for unit in units if seconds and seconds % float(_SECONDS[unit]) == 0), "s")
    return f"{seconds / float(_SECONDS[unit]):.12g}{unit}"


def spell_age(span: timedelta) -> str:
    """Return a spelling that `parse_age` reads back exactly."""
    return spell_duration(span).replace("m", "min")


def spell_size(size: int) -> str:
    """Return a spelling that `parse_size` reads back exactly."""
    units = ("TiB", "TB", "GiB", "GB", "MiB", "MB", "KiB", "kB")
    unit = next((unit for unit in units if size and size % _BYTES[unit.lower()] == 0), "B")
    return f"{size // _BYTES[unit.lower()]}{unit}"


def format_size(size: float) -> str:
    """Return a size rounded for reading, such as `4.2 MB`."""
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.95:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def count(number: float, noun: str) -> str:
    """Return a number with its noun, such as `1 show` or `1,200 shows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
