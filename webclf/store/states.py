"""The states of a URL in the frontier."""

from enum import StrEnum


class State(StrEnum):
    WAITING = "waiting"
    STORED = "stored"
    STALE = "stale"
    """Stored, and waiting to be refreshed."""
    REDIRECTED = "redirected"
    UNREACHABLE = "unreachable"
    """One form of an address without a scheme. Another form stands for the address."""
    REMOVED = "removed"
    """Deleted by the user, though a remaining seed would otherwise fetch it again."""
    SKIPPED = "skipped"
    """Left out on purpose."""
    DEFERRED = "deferred"
    """Failed for a cause that may pass. The next run tries again."""
    FAILED = "failed"


def describe(state: str, cause: str | None, detail: str | None) -> str:
    """Return what became of a URL, in words."""
    return (cause or state) + (f": {detail}" if detail else "")
