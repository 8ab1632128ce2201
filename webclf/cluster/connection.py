"""Starting a cluster on this machine, or reaching one that the user started."""

import asyncio
import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from webclf.errors import InputError
from webclf.extras import needs_extra
from webclf.remote import check_workers
from webclf.threads import count_threads

CONNECT_SECONDS = 5
NO_WORKERS_SECONDS = 60
"""How long a job waits for a new worker once it has lost all."""


def local_cluster(n_workers: int, threads_per_worker: int = 1) -> Any:
    """Start worker processes that listen on loopback only."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=threads_per_worker,
        host="127.0.0.1",
        dashboard_address=None,
        # Even with no dashboard, the scheduler would claim port 8787 for its status pages.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )


async def _greet(address: str) -> None:
    """Dask's own timeout ends at the connection: it would wait for ever on a silent server."""
    from distributed import Security, comm

    async with asyncio.timeout(CONNECT_SECONDS):
        security = Security().get_connection_args("client")
        await (await comm.connect(address, **security)).close()


@contextmanager
def _failing_without_workers(client: Any) -> Iterator[None]:
    """End the block with an error if the cluster has lost all its workers, and gains none.

    Dask would wait for ever, so a thread watches, and cancels whatever the block waits for.
    """
    from distributed import Future

    ended, gave_up = threading.Event(), threading.Event()

    def watch() -> None:
        last_seen = time.monotonic()
        with suppress(Exception):  # If the scheduler is gone, the block hears of it by itself.
            while not ended.wait(NO_WORKERS_SECONDS / 20):
                if client.nthreads():
                    last_seen = time.monotonic()
                elif time.monotonic() - last_seen > NO_WORKERS_SECONDS:
                    gave_up.set()
                    client.cancel([Future(key, client) for key in list(client.futures)])

    threading.Thread(target=watch, name="webclf cluster watch", daemon=True).start()
    try:
        yield
    except CancelledError:
        if not gave_up.is_set():
            raise
        raise InputError(
            f"The cluster lost all its workers, and none came within {NO_WORKERS_SECONDS} s. "
            f"Start some, and run the command again: dask worker {client.scheduler.address}"
        ) from None
    finally:
        ended.set()


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """Yield a client for "local", or for a scheduler's address such as tcp://host:8786."""
    with needs_extra("cluster", "--cluster"):
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError

    with ExitStack() as stack:
        if address == "local":
            address = stack.enter_context(local_cluster(count_threads(None))).scheduler_address
        try:
            asyncio.run(_greet(address))
            client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}. Give `local`, or the address that "
                "`dask scheduler` printed, such as tcp://host:8786."
            ) from error
        stack.enter_context(client)
        check_workers(client)
        try:
            with _failing_without_workers(client):
                yield client
        except (CancelledError, CommClosedError):
            raise InputError(f"The connection to the scheduler at {address} was lost.") from None
        except KilledWorker:
            raise InputError(
                "One task ended every worker that tried it, most likely for lack of memory. "
                "Give the workers more, or split the input into smaller files."
            ) from None
