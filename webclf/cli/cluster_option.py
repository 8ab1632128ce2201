"""What `--cluster` means."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any


def connected(address: str | None) -> AbstractContextManager[Any]:
    """Give a Dask client, or None if the option was not used."""
    if address is None:
        return nullcontext()
    from webclf.cluster.connection import connect

    return connect(address)
