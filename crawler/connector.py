"""An aiohttp connector that drops the faulty header lines which browsers pass over.

aiohttp's parser refuses a whole response for one such line, and has no setting for it.
"""

import asyncio
import re
from typing import Any

import aiohttp

MAX_HEAD_BYTES = 256 * 2**10

_HEAD_END = re.compile(rb"\n\r?\n")
_NO_HEADER = re.compile(rb"\n(?![\w!#$%&'*+.^`|~-]+:|[ \t])[^\n]*")
_LENGTH = re.compile(rb"\ncontent-length:([^\n]*)", re.IGNORECASE)
_CHUNKED = re.compile(rb"\ntransfer-encoding:[^\n]*chunked", re.IGNORECASE)
_SPACE_BEFORE_COLON = re.compile(rb"(\n[\w-]+)[ \t]+:")


def tidy_head(head: bytes) -> bytes:
    """Return a response's head with only `Name: value` lines, and its length given once."""
    head = _NO_HEADER.sub(b"", _SPACE_BEFORE_COLON.sub(rb"\1:", head))
    lengths = b",".join(_LENGTH.findall(head)).replace(b",", b" ").split()
    if lengths and _CHUNKED.search(head):
        return _LENGTH.sub(b"", head)
    if len(lengths) > 1 and len(set(lengths)) == 1:
        return _LENGTH.sub(b"", head) + b"\nContent-Length: " + lengths[0] + b"\r"
    return head


class _HeadFilter(asyncio.Protocol):
    """Stands between a transport and aiohttp until the head of one response has arrived."""

    def __init__(self, transport: asyncio.Transport, protocol: asyncio.Protocol) -> None:
        self._transport, self._protocol, self._received = transport, protocol, b""

    def data_received(self, data: bytes) -> None:
        data = self._received = (self._received + data).lstrip(b"\r\n")
        if end := _HEAD_END.search(data):
            data = tidy_head(data[: end.start()]) + data[end.start() :]
        elif len(data) < MAX_HEAD_BYTES and b"HTTP/".startswith(data[:5]):
            return
        self._transport.set_protocol(self._protocol)
        self._protocol.data_received(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._protocol.connection_lost(error)


class LenientConnector(aiohttp.TCPConnector):
    async def connect(self, *arguments: Any, **options: Any) -> aiohttp.connector.Connection:
        connection = await super().connect(*arguments, **options)
        if (transport := connection.transport) and connection.protocol is not None:
            transport.set_protocol(_HeadFilter(transport, connection.protocol))
        return connection
