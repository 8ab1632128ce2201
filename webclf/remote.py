"""Spreading independent tasks over a Dask client. Dask is imported only once there is a client."""

import secrets
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

from webclf import __version__
from webclf.errors import InputError

Result = TypeVar("Result")

WAIT_SECONDS = 10

_TURN = threading.Lock()


def check_workers(client: Any) -> None:
    """Refuse a cluster that has no workers, or one whose webclf is not ours."""

    def installed() -> str | None:  # Nested, so that it travels by value and needs no webclf.
        try:
            return __import__("webclf").__version__
        except ImportError:
            return None

    try:
        client.wait_for_workers(1, timeout=WAIT_SECONDS)
    except TimeoutError:
        address = client.scheduler.address
        raise InputError(f"The cluster has no workers. Start some: dask worker {address}") from None
    for worker, version in client.run(installed, on_error="ignore").items():
        if version != __version__:
            has = f"webclf {version}" if version else "no webclf"
            raise InputError(
                f"The worker at {worker} has {has}, and this is webclf {__version__}. "
                "Install the same version on every machine."
            )


def _same(value: Any) -> Any:
    return value


def share(client: Any, value: Any) -> Any:
    """Send a value once, and return its future.

    Scattered data is lost for good with the workers that hold it. The scheduler keeps a task, and
    can run it again.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(partial(_same, value), key=f"shared-{secrets.token_hex(8)}")


def in_order(futures: Iterable[Any], ahead: int) -> Iterator[Any]:
    """Yield the futures' results, drawing on `futures` only `ahead` of the one awaited."""
    pending: deque[Any] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def map_alone(
    client: Any, function: Callable[[Any, Any], Result], shared: Any, tasks: Iterable[Any]
) -> Iterator[Result]:
    """Yield `function(shared, task)` for each task in order. No two run at once on one worker."""
    check_workers(client)
    data = share(client, shared)
    futures = [
        client.submit(_alone, function, data, partial(_same, task), pure=False) for task in tasks
    ]
    yield from in_order(futures, 0)


def _alone(function: Callable[[Any, Any], Result], shared: Any, task: Callable[[], Any]) -> Result:
    with _TURN:
        return function(shared, task())
