"""Placing tasks on a Dask client's workers. Dask is imported only once there is a client."""

import secrets
import threading
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import cycle
from typing import Any, TypeVar

from webclf import __version__
from webclf.errors import InputError

Result = TypeVar("Result")

WAIT_SECONDS = 10

_FAN_IN = 4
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


def count_worker_threads(client: Any) -> int:
    """Return the number of threads that the workers have in all, and 1 at least."""
    return max(1, sum(client.nthreads().values()))


def _same(value: Any) -> Any:
    return value


def share(client: Any, value: Any) -> Any:
    """Send a value once, and return its future.

    Scattered data is lost for good with the workers that hold it. The scheduler keeps a task, and
    can run it again.
    """
    return submit_near(client, None, "shared", partial(_same, value))


def spread(
    client: Any, name: str, function: Callable[..., Any], items: Iterable[Any], *shared: Any
) -> Iterator[Any]:
    """Submit `function(item, *shared)` for each item, as the futures are drawn.

    Left alone, Dask would crowd the tasks on the worker that holds `shared`, so they are dealt
    round. It may still move them.
    """
    threads = sorted((turn, worker) for worker, n in client.nthreads().items() for turn in range(n))
    for item, (_, worker) in zip(items, cycle(threads or [(0, None)])):
        yield submit_near(client, worker, name, partial(function, item), *shared)


def submit_near(
    client: Any, worker: str | None, name: str, function: Callable[..., Any], *arguments: Any
) -> Any:
    """Submit a task to `worker`, or to any other if that one is gone."""
    place = {"workers": [worker], "allow_other_workers": True} if worker else {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(function, *arguments, key=f"{name}-{secrets.token_hex(16)}", **place)


def _reduce(combine: Callable[[Any, Any], Any], *values: Any) -> Any:
    return reduce(combine, values)


def add_up(client: Any, combine: Callable[[Any, Any], Any], futures: Sequence[Any]) -> Any:
    """Return the future of the combined results. The order is fixed, and so is the rounding."""
    while len(futures) > 1:
        futures = [
            submit_near(client, None, "add", partial(_reduce, combine), *futures[at : at + _FAN_IN])
            for at in range(0, len(futures), _FAN_IN)
        ]
    return futures[0]


def map_beside(
    client: Any, name: str, function: Callable[..., Any], futures: Sequence[Any], *shared: Any
) -> list[Any]:
    """Submit `function(future, *shared)` for each future, on the worker that holds it."""
    return [
        submit_near(client, home, name, function, future, *shared)
        for future, home in zip(futures, homes_of(client, futures), strict=True)
    ]


def homes_of(client: Any, futures: Sequence[Any]) -> list[str | None]:
    """Return, for each future, the least used of the workers that hold it."""
    holders, loads = client.who_has(futures), Counter[str | None]()
    homes = []
    for future in futures:
        homes.append(min(holders.get(future.key) or [None], key=loads.__getitem__))
        loads[homes[-1]] += 1
    return homes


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
    futures = list(spread(client, "fit", partial(_alone, function), tasks, share(client, shared)))
    yield from (future.result() for future in futures)


def _alone(function: Callable[[Any, Any], Result], task: Any, shared: Any) -> Result:
    with _TURN:
        return function(shared, task)
