"""Threads for work that releases the GIL."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

from webclf.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# On Windows, Ctrl-C takes effect only between waits, so none may be longer than this.
WAIT_SECONDS = 0.2
# Ctrl-C can leave a library's lock held, such as numba's, so that another thread never ends.
GRACE_SECONDS = 3.0

_current = threading.local()


def count_threads(n_jobs: int | None) -> int:
    """Return the threads that `n_jobs` asks for: None and -1 mean all cores, -2 all but one.

    Only a positive number overrides the limits that `_thread_limit` finds.
    """
    if n_jobs == 0:
        raise InputError("n_jobs must not be 0. Use -1 for all cores.")
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return max(1, min(cores + 1 + (n_jobs or -1), _thread_limit()))


def _thread_limit() -> int:
    """Return the threads that OMP_NUM_THREADS, threadpoolctl and joblib leave to this caller."""
    setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limits = [int(setting)] if setting.isdecimal() and int(setting) else []
    # A library that is not imported has set no limit, and importing it would take long.
    if not limits and (parallel := sys.modules.get("joblib.parallel")):
        # joblib sets the variable for its own processes, but not for threads or forked workers.
        in_worker = hasattr(parallel, "Parallel") and parallel.get_active_backend()[0].nesting_level
        limits = [1] if in_worker else []
    if "sklearn.base" in sys.modules:
        limits += [runtime.get_num_threads() for runtime in _openmp_runtimes()]
    return min(limits, default=sys.maxsize)


@cache
def _openmp_runtimes() -> list[Any]:
    """Return the OpenMP libraries, scikit-learn's among them. Finding them takes milliseconds."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp").lib_controllers


@cache
def _pool(_process_id: int) -> ThreadPoolExecutor:
    """Return this process's pool. Threads do not survive a fork, so each has its own."""
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="webclf")


def result_of(future: Future[Result]) -> Result:
    """Wait for a future's result, in a way that Ctrl-C can interrupt on every system."""
    while not future.done():
        wait([future], WAIT_SECONDS)
    return future.result()


def exit_soon(code: int) -> None:
    """End the process after a while, if by then it is still waiting for its threads."""
    timer = threading.Timer(GRACE_SECONDS, os._exit, [code])
    timer.daemon = True
    timer.start()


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
        running = [helper for helper in helpers if not helper.cancel()]
        if any(isinstance(failure, KeyboardInterrupt) for failure in failures):
            wait(running, GRACE_SECONDS)
        else:
            for helper in running:
                result_of(helper)
    except BaseException as failure:
        failures.append(failure)
    if failures:
        raise failures[0]
    return results
