"""Why a URL gave no page."""

from webclf.store.states import State

# These causes follow from the options and seeds, so each run judges them afresh.
EXCLUDED = "excluded"
OUT_OF_SCOPE = "out of scope"
PRIVATE_ADDRESS = "private address"
IGNORED = "ignored by a middleware"
JUDGED_AFRESH = (EXCLUDED, OUT_OF_SCOPE, PRIVATE_ADDRESS, IGNORED)


class FetchError(Exception):
    """A URL gave no page. `status` groups URLs by `cause`, and `detail` is particular to one."""

    def __init__(self, state: State, cause: str, detail: str = "") -> None:
        super().__init__(f"{cause}: {detail}" if detail else cause)
        self.state, self.cause, self.detail = state, cause, detail

    def copy(self) -> "FetchError":
        """Return the error without its traceback, which holds on to requests and responses."""
        return FetchError(self.state, self.cause, self.detail)


class TransientError(FetchError):
    """A request was sent, and failed for a reason that may pass."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(State.DEFERRED, cause, detail)
