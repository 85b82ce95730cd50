"""Collecting the log entries that the proxy writes when it fails open."""

import logging
import re

_ENTRY = re.compile(r"failed open: .*(?:\n  .*)*")


class _Collector(logging.Handler):
    """Collects the entries of apps in this process, and those in servers' log files."""

    def __init__(self):
        super().__init__()
        self._entries, self._offsets = [], {}
        logging.getLogger("picledger").addHandler(self)

    def emit(self, record):
        self._entries += _ENTRY.findall(record.getMessage())

    def watch(self, log_file):
        self._offsets.setdefault(log_file, 0)

    def stop_watching(self, log_file):
        self._read(log_file, self._offsets.pop(log_file, None))

    def take(self):
        """Return the entries that were written since the last call."""
        self._offsets = {file: self._read(file, start) for file, start in self._offsets.items()}
        entries, self._entries = self._entries, []
        return entries

    def _read(self, log_file, start):
        if start is None or not log_file.is_file():
            return start
        text = log_file.read_bytes()
        self._entries += _ENTRY.findall(text[start:].decode(errors="replace"))
        return len(text)


failures = _Collector()
