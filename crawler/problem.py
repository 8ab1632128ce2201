"""Why a URL gave no page."""

from typing import Literal

Verdict = Literal["failed", "deferred", "skipped"]


class Problem(Exception):
    """`cause` is a short phrase by which `status` groups URLs, and `detail` is particular to one.

    A deferred URL failed for a reason that may pass. A skipped one was left out on purpose.
    """

    def __init__(self, verdict: Verdict, cause: str, detail: str = "") -> None:
        super().__init__(f"{cause}: {detail}" if detail else cause)
        self.verdict, self.cause, self.detail = verdict, cause, detail

    def again(self) -> "Problem":
        """Return a copy to raise, since raising one object many times lengthens its traceback."""
        return Problem(self.verdict, self.cause, self.detail)
