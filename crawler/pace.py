"""When a request may start: each host's delay and pauses, and the limits on connections."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from webclf.crawler.options import MAX_WAIT_SECONDS
from webclf.crawler.problem import Problem

MAX_CONNECTIONS = 64
MAX_CONNECTIONS_PER_HOST = 8
"""Only where there is no delay. Otherwise a host gets one request at a time."""


@dataclass(slots=True)
class _Host:
    delay: float
    ready_at: float = 0.0
    was_busy: bool = False
    active: int = 0
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    freed: asyncio.Event = field(default_factory=asyncio.Event)


class Pace:
    def __init__(self, delay: float, pauses: Mapping[str, float]) -> None:
        self.new_pauses: dict[str, float] = {}
        """The Unix time until which each host is paused, for the store to remember."""
        self._delay = delay
        self._hosts: dict[str, _Host] = {}
        self._connections = asyncio.Semaphore(MAX_CONNECTIONS)
        self._active = 0
        for name, until in pauses.items():
            self._host(name).ready_at = time.monotonic() + until - time.time()

    def _host(self, name: str) -> _Host:
        if name not in self._hosts:
            self._hosts[name] = _Host(self._delay)
        return self._hosts[name]

    def raise_delay(self, name: str, seconds: float) -> None:
        host = self._host(name)
        host.delay = max(host.delay, seconds)
        host.ready_at = max(host.ready_at, time.monotonic() + seconds)

    def pause(self, name: str, seconds: float) -> None:
        """Leave a busy host alone for a while, and then send it one request at a time."""
        host = self._host(name)
        host.was_busy = True
        host.ready_at = max(host.ready_at, time.monotonic() + seconds)
        self.new_pauses[name] = time.time() + host.ready_at - time.monotonic()

    @asynccontextmanager
    async def turn(self, name: str) -> AsyncIterator[None]:
        """Wait until `name` may be asked. Its delay counts from the end of the block."""
        host = self._host(name)
        async with host.queue:
            while True:
                await self._until_ready(host)
                await self._connections.acquire()
                if self._has_room(host) and host.ready_at <= time.monotonic():
                    break
                self._connections.release()
        host.active += 1
        self._active += 1
        try:
            yield
        finally:
            host.active -= 1
            self._active -= 1
            host.ready_at = max(host.ready_at, time.monotonic() + host.delay)
            host.freed.set()
            self._connections.release()

    def _has_room(self, host: _Host) -> bool:
        if not host.active:
            return True
        # Half of the connections are kept for hosts that have none, so slow ones cannot take all.
        spare = self._active < MAX_CONNECTIONS // 2 and host.active < MAX_CONNECTIONS_PER_HOST
        return spare and not host.delay and not host.was_busy

    async def _until_ready(self, host: _Host) -> None:
        while not self._has_room(host):
            host.freed.clear()
            await host.freed.wait()
        wait = host.ready_at - time.monotonic()
        if wait > MAX_WAIT_SECONDS:
            until = datetime.fromtimestamp(time.time() + wait, UTC)
            raise Problem("deferred", "asked to wait", f"until {until:%Y-%m-%d %H:%M} UTC")
        if wait > 0:
            await asyncio.sleep(wait)
