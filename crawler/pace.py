"""When a request may start: each host's delay and pauses, and the limits on connections."""

import asyncio
import sys
import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from webclf.crawler.errors import FetchError
from webclf.crawler.options import MAX_WAIT_SECONDS
from webclf.store.states import State

MAX_CONNECTIONS = 512
MAX_CONNECTIONS_PER_HOST = 8
"""Only where there is no delay. Otherwise a host gets one request at a time."""

# A connection may try IPv6 and IPv4 at once, and the rest of the process needs files too.
_FILES_PER_CONNECTION = 3


def _possible_connections() -> int:
    """Return MAX_CONNECTIONS, or fewer if the process cannot be allowed enough open files."""
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    wanted = MAX_CONNECTIONS * _FILES_PER_CONNECTION
    soft, hard = (wanted if n < 0 else n for n in resource.getrlimit(resource.RLIMIT_NOFILE))
    if soft < wanted:
        with suppress(OSError, ValueError):
            limits = min(wanted, hard), resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
            soft = limits[0]
    return max(1, min(wanted, soft) // _FILES_PER_CONNECTION)


@dataclass(slots=True)
class _Host:
    delay: float
    ready_at: float = 0.0
    has_answered: bool = False
    was_busy: bool = False
    active: int = 0
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    freed: asyncio.Future[None] | None = None


class Pace:
    """Holds each request from `acquire` until it may start. `release` must follow."""

    def __init__(self, delay: float, pauses: Mapping[str, float]) -> None:
        self.new_pauses: dict[str, float] = {}
        """The Unix time until which each host is paused, for the store to remember."""
        self._delay = delay
        self._hosts: dict[str, _Host] = {}
        self._max_connections = _possible_connections()
        self._connections = asyncio.Semaphore(self._max_connections)
        self._low_priority = asyncio.Lock()
        self._active = 0
        self._waiting: set[Any] = set()
        self._closed = False
        for name, until in pauses.items():
            self._host(name).ready_at = time.monotonic() + until - time.time()

    @property
    def n_hosts(self) -> int:
        return len(self._hosts)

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

    async def acquire(self, name: str, backoff: float, low_priority: bool) -> None:
        """Wait for `backoff` seconds, and then until the host may be asked."""
        if self._closed:
            raise asyncio.CancelledError
        host, task = self._host(name), asyncio.current_task()
        self._waiting.add(task)
        try:
            if backoff:
                await asyncio.sleep(backoff)
            async with host.queue:
                while True:
                    await self._until_ready(host)
                    # Only one request of low priority at a time stands in line for a connection.
                    async with self._low_priority if low_priority else nullcontext():
                        if low_priority:  # The answers that have come meanwhile go first.
                            await asyncio.sleep(0)
                        await self._connections.acquire()
                    if self._has_room(host) and host.ready_at <= time.monotonic():
                        break
                    self._connections.release()
        finally:
            self._waiting.remove(task)
        host.active += 1
        self._active += 1

    def release(self, name: str, answered: bool) -> None:
        """End a request. The host's delay counts from now."""
        host = self._hosts[name]
        host.active -= 1
        self._active -= 1
        host.has_answered |= answered
        host.ready_at = max(host.ready_at, time.monotonic() + host.delay)
        if host.freed and not host.freed.done():
            host.freed.set_result(None)
        self._connections.release()

    def close(self) -> None:
        """Cancel the requests that are waiting, and any that come later."""
        self._closed = True
        for task in self._waiting:
            task.cancel()

    def _has_room(self, host: _Host) -> bool:
        if not host.active:
            return True
        # Half of the connections are kept for hosts that have none, so slow ones cannot take all.
        spare = self._active < self._max_connections // 2 and host.active < MAX_CONNECTIONS_PER_HOST
        return spare and host.has_answered and not host.delay and not host.was_busy

    async def _until_ready(self, host: _Host) -> None:
        while not self._has_room(host):
            host.freed = asyncio.get_running_loop().create_future()
            await host.freed
        wait = host.ready_at - time.monotonic()
        if wait > MAX_WAIT_SECONDS:
            until = datetime.fromtimestamp(time.time() + min(wait, 1e9), UTC)
            raise FetchError(State.DEFERRED, "asked to wait", f"until {until:%Y-%m-%d %H:%M} UTC")
        if wait > 0:
            await asyncio.sleep(wait)
