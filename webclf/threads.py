"""Threads for work that releases the GIL."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from webclf.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_current = threading.local()


def count_threads(n_jobs: int | None) -> int:
    """Return the threads that `n_jobs` asks for: None and -1 mean all cores, -2 all but one."""
    if n_jobs == 0:
        raise InputError("n_jobs must not be 0. Use -1 for all cores.")
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return max(1, cores + 1 + (n_jobs or -1))


@cache
def _pool(_process_id: int) -> ThreadPoolExecutor:
    """Return this process's pool. Threads do not survive a fork, so each has its own."""
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="webclf")


def abandoned() -> bool:
    """Tell whether Ctrl-C or an error has ended the `map_threads` call that runs this."""
    return any(failures for failures in getattr(_current, "failures", ()))


def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> list[Result]:
    """Return `[function(item) for item in items]`, computed by this thread and some helpers."""
    work = list(items)
    if n_threads <= 1 or len(work) <= 1:
        return [function(item) for item in work]

    results: list[Any] = [None] * len(work)
    unclaimed = iter(range(len(work)))
    failures: list[BaseException] = []
    enclosing = getattr(_current, "failures", ())

    def drain() -> None:
        _current.failures = (*enclosing, failures)
        try:
            for position in unclaimed:
                if failures:
                    break
                results[position] = function(work[position])
        except BaseException as failure:
            failures.append(failure)
        finally:
            _current.failures = enclosing

    helpers = [_pool(os.getpid()).submit(drain) for _ in range(min(n_threads, len(work)) - 1)]
    try:
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    except BaseException as failure:
        failures.append(failure)
    if failures:
        raise failures[0]
    return results
