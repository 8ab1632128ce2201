"""An account of a source's pages: how many are trained on, and why the others are not."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from webclf.errors import InputError
from webclf.labels import count_members, members
from webclf.model.several_labels import target_of
from webclf.model.targets import LabelTarget
from webclf.page import Page
from webclf.sources.skips import Skip, SkipLog
from webclf.wording import counted, listed

_EXAMPLES = 5
_FIND = "To get more pages like these, run `webclf find SOURCE --like EXAMPLES`."


@dataclass
class Census:
    """Counts of pages by what became of them. Those of a cluster's partitions add up."""

    skipped: SkipLog = field(default_factory=SkipLog)
    n_unlabelled: int = 0
    sizes: Counter[tuple[Any, str]] = field(default_factory=Counter)
    """The labelled pages, by label and by the reason to leave them out: "" for none."""
    examples: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def labelled(
        self, entries: Iterable[Page | Skip], unlabelled: Callable[[Page], None] | None = None
    ) -> Iterator[Page]:
        """Yield the pages that have a label. Count the rest, and pass on the `unlabelled` ones."""
        for entry in entries:
            if isinstance(entry, Skip):
                self.skipped(entry)
            elif entry.label:
                yield entry
            else:
                self.n_unlabelled += 1
                if unlabelled:
                    unlabelled(entry)

    @classmethod
    def of(cls, names: Iterable[str], labels: Iterable[Any], reasons: Iterable[str]) -> "Census":
        census = cls()
        for name, label, reason in zip(names, labels, reasons, strict=True):
            census.sizes[label, reason] += 1
            if reason and len(census.examples[reason]) < _EXAMPLES:
                census.examples[reason].append(name)
        return census

    def __add__(self, other: "Census") -> "Census":
        total = Census(SkipLog(), self.n_unlabelled + other.n_unlabelled, self.sizes + other.sizes)
        for part in (self, other):
            total.skipped.update(part.skipped)
            for reason, names in part.examples.items():
                total.examples[reason] = (total.examples[reason] + names)[:_EXAMPLES]
        return total

    @property
    def kept(self) -> dict[Any, int]:
        """The number of pages that each label is trained on."""
        return count_members((label, n) for (label, reason), n in self.sizes.items() if not reason)

    def target(self, names: Collection[str] = (), several: bool = False) -> LabelTarget:
        """Return the labels to learn, with any `names`, or raise the reason why they are few.

        With `several`, a page may get several of them even if no labelled page has a tuple.
        """
        kept = [label for label, reason in self.sizes if not reason]
        if names:
            if len(labels := [*{*self.kept, *names}]) < 2:
                raise InputError(f'--names needs two names or more, as in "{labels[0]}; other".')
            return target_of(kept, "page", names, several)
        if not self.sizes and not self.n_unlabelled:
            skips = self.skipped.lines()[:2]
            raise InputError(" ".join(["There are no pages to train on.", *skips]))
        if not self.sizes:
            raise InputError(
                f"None of the {counted(self.n_unlabelled, 'page')} has a label. Label some with "
                "`webclf review` or `webclf label`, give the seeds or the manifest a label column, "
                "or name the labels with --names."
            )
        try:
            return target_of(kept, "page with text", several=several)
        except InputError as error:
            advice = [_FIND] if len(self.kept) == 1 else []
            raise InputError(" ".join([str(error), *advice, *self._left_out()[:3]])) from None

    def _left_out(self) -> list[str]:
        notes = []
        for reason, names in self.examples.items():
            total = sum(size for (_, its), size in self.sizes.items() if its == reason)
            rest = f" and {total - len(names):,} more" if total > len(names) else ""
            notes.append(f"Left out {counted(total, 'page')} {reason}: {listed(names)}{rest}.")
        return notes

    def notes(self) -> list[str]:
        notes = self.skipped.lines()
        if self.n_unlabelled:
            notes.append(f"Left out {counted(self.n_unlabelled, 'page')} with no label.")
        notes += self._left_out()
        if lost := {name for label, _ in self.sizes for name in members(label)} - self.kept.keys():
            notes.append(f"No usable page is left for {listed(sorted(map(repr, lost)))}.")
        return notes + describe_lone_labels(self.kept)


def describe_lost_labels(typed: Iterable[Any], learnt: Iterable[str]) -> list[str]:
    """Return a note on the labels of sites that gave no page to learn them from."""
    lost = {name for label in typed for name in members(label)}.difference(learnt)
    names = listed(sorted(map(repr, lost)))
    return [f"The model lacks {names}: no site with such a label could be used."] if lost else []


def describe_lone_labels(sizes: dict[Any, int]) -> list[str]:
    lone = [repr(label) for label, size in sorted(sizes.items()) if size == 1]
    return [f"One example is too few to both learn and test {listed(lone)}."] if lone else []
