"""Sharing a crawl's page budget fairly between its seeds, in constant time for each page."""

from collections import Counter


class PageBudget:
    """Keeps an equal share, `level`, for every seed that wants more pages.

    The level rises as far as the total allows, so what one seed cannot use goes to the others.
    A seed is known here only by its number of pages, and by whether it wants more.
    """

    def __init__(self, total: float) -> None:
        self._total = total
        self._level = 0
        self._used = 0
        self._reserved = 0
        """The pages used, and those kept for wanting seeds below the level."""
        self._wanting: Counter[int] = Counter()
        self._n_low = 0
        """The wanting seeds at or below the level: what it costs to raise it by one."""

    def count(self, used: int, wanting: bool, sign: int = 1) -> None:
        """Count a seed. Before it changes, take it out again with a `sign` of -1."""
        self._used += sign * used
        self._reserved += sign * (max(used, self._level) if wanting else used)
        if wanting:
            self._wanting[used] += sign
            self._n_low += sign * (used <= self._level)

    def allows(self, used: int) -> bool:
        """Tell whether a wanting seed with `used` pages may have one more."""
        while used >= self._level and self._reserved + self._n_low <= self._total:
            self._reserved += self._n_low
            self._level += 1
            self._n_low += self._wanting[self._level]
        # A remainder too small to raise the level goes to the first seeds that ask.
        in_share = used < self._level or (used == self._level and self._reserved < self._total)
        return in_share and self._used < self._total
