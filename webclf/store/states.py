"""The states of a URL in the frontier."""

from enum import StrEnum


class State(StrEnum):
    WAITING = "waiting"
    STORED = "stored"
    STALE = "stale"
    """Stored, and waiting to be refreshed."""
    REDIRECTED = "redirected"
    SKIPPED = "skipped"
    """Left out on purpose."""
    DEFERRED = "deferred"
    """Failed for a cause that may pass. The next run tries again."""
    FAILED = "failed"
