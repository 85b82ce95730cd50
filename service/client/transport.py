"""One HTTP exchange with the service.

It uses the standard library's client in a thread, because importing aiohttp takes longer than all
the rest of a command such as `picledger show`.
"""

import asyncio
import os
import socket
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPSConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

ERRORS = (OSError, HTTPException)

_CONNECT_SECONDS = 10


class Payload(NamedTuple):
    media_type: str
    pieces: Sequence[bytes]


class Response(NamedTuple):
    status: int
    reason: str
    headers: HTTPMessage
    body: bytes


def multipart(parts: Mapping[str, bytes]) -> Payload:
    """Encode a multipart form. The names of its parts must need no escaping."""
    boundary, pieces = os.urandom(16).hex(), []
    for name, data in parts.items():
        head = f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n'
        pieces += [head.encode(), data, b"\r\n"]
    pieces.append(f"--{boundary}--\r\n".encode())
    return Payload(f"multipart/form-data; boundary={boundary}", pieces)


async def exchange(
    method: str,
    url: str,
    headers: Mapping[str, str],
    payload: Payload | None,
    read_seconds: float | None,
    ca_file: Path | None,
) -> Response:
    """Send one request, and read its whole response. Raises one of `ERRORS`.

    Cancelling the call closes the connection.
    """
    address = urlsplit(url)
    connection = _connection(address, ca_file)
    target = address._replace(scheme="", netloc="").geturl()
    if payload:
        length = str(sum(map(len, payload.pieces)))
        headers = {**headers, "Content-Type": payload.media_type, "Content-Length": length}

    def run() -> Response:
        connection.sock.settimeout(read_seconds)
        with suppress(ConnectionError):  # a refusal may come before the body is sent
            connection.request(method, target, payload.pieces if payload else None, headers)
        with connection.getresponse() as response:
            return Response(response.status, response.reason, response.headers, response.read())

    # Each exchange has a thread of its own, since a long poll would hold up a shared one.
    loop, thread = asyncio.get_running_loop(), ThreadPoolExecutor(1)
    try:
        await loop.run_in_executor(thread, connection.connect)
        return await loop.run_in_executor(thread, run)
    finally:
        if own := connection.sock:
            with suppress(OSError):
                own.shutdown(socket.SHUT_RDWR)
        thread.submit(connection.close)
        thread.shutdown(wait=False)


def _connection(address: SplitResult, ca_file: Path | None) -> HTTPConnection:
    if address.scheme != "https":
        return HTTPConnection(address.netloc, timeout=_CONNECT_SECONDS)
    from picledger.config.tls import client_context  # slow to import

    return HTTPSConnection(
        address.netloc, timeout=_CONNECT_SECONDS, context=client_context(ca_file)
    )
