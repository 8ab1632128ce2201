"""What a source held that could not be read as a page."""

from collections import Counter, defaultdict
from typing import NamedTuple

from webclf.page import MAX_PAGE_BYTES

TOO_LARGE = f"over the limit of {MAX_PAGE_BYTES // 2**20} MiB"
NOT_A_PAGE = "not HTML or text"
_EXAMPLES = 3


class Skip(NamedTuple):
    name: str
    reason: str
    label: str | None = None


class SkipLog:
    """Counts skips by reason, with the first few names of each, in constant memory."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._examples: defaultdict[str, list[str]] = defaultdict(list)

    def __call__(self, skip: Skip) -> None:
        self.counts[skip.reason] += 1
        if len(self._examples[skip.reason]) < _EXAMPLES:
            self._examples[skip.reason].append(skip.name)

    def update(self, other: "SkipLog") -> None:
        self.counts.update(other.counts)
        for reason, names in other._examples.items():
            self._examples[reason] = (self._examples[reason] + names)[:_EXAMPLES]

    @property
    def total(self) -> int:
        return self.counts.total()

    def lines(self) -> list[str]:
        return [
            f"Skipped {count:,}, {reason}: {', '.join(map(repr, self._examples[reason]))}"
            + (", ..." if count > _EXAMPLES else "")
            for reason, count in self.counts.most_common()
        ]
