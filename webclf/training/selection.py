"""Which labelled pages are trained on. Stand-ins are not, unless the user wants them as a class."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from webclf.features.corpus import Corpus
from webclf.features.stand_ins.copies import CopyFinder
from webclf.features.stand_ins.rules import KINDS
from webclf.labels import count_members, members
from webclf.model.fitted import Hashes, hash_sites
from webclf.model.label_sets import as_objects
from webclf.model.targets import Target
from webclf.model.trust import StandIns
from webclf.wording import listed

NO_TEXT = "with no text"
REPEAT = "as repeats, whose labels were joined"
# With fewer, a label's stand-ins are bad luck with its seeds, not a class of their own.
_FEWEST_FOR_A_CLASS = 3


def page_keys(corpus: Corpus) -> Hashes:
    """Return numbers that are equal for the same text at the same URL, or 0 for no text."""
    return (corpus.fingerprints ^ hash_sites(page.url for page in corpus.pages)) * corpus.usable


def join_repeats(keys: Hashes, labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Give a page that is listed once for each label all of them. Also tell which rows repeat.

    Copies whose labels agree are mere duplicates, and stay.
    """
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    firsts = np.where(keys == 0, np.arange(len(keys)), firsts[numbers])
    listed_with: defaultdict[int, set[tuple[Any, ...]]] = defaultdict(set)
    for first, label in zip(firsts.tolist(), labels, strict=True):
        listed_with[first].add(members(label))
    found = [listed_with[first] for first in firsts.tolist()]
    joined = as_objects(tuple(sorted(set().union(*sets))) for sets in found)
    return joined, (firsts != np.arange(len(keys))) & np.array([len(s) > 1 for s in found], bool)


@dataclass(frozen=True)
class Selection:
    stand_ins: StandIns
    stand_in_labels: frozenset[Any]
    """The labels that are mostly stand-ins."""

    @classmethod
    def of(cls, corpus: Corpus, labels: NDArray[Any]) -> "Selection":
        """Find the copies and the classes of stand-ins among these pages, which may be a sample."""
        copies = CopyFinder()
        copies.add(corpus, labels)
        stand_ins = StandIns(copies.stand_ins())
        sizes = count_members(Counter(labels[corpus.usable].tolist()).items())
        is_stand_in = corpus.usable & (stand_ins.kinds(corpus) != "")
        found = count_members(Counter(labels[is_stand_in].tolist()).items())
        mostly = (
            label for label, n in found.items() if n >= _FEWEST_FOR_A_CLASS and 2 * n > sizes[label]
        )
        return cls(stand_ins, frozenset(mostly))

    def reasons(
        self, corpus: Corpus, labels: NDArray[Any], repeats: NDArray[np.bool_]
    ) -> NDArray[np.object_]:
        """Return why each page is left out, or "" if it is trained on.

        `repeats` are the rows whose labels `join_repeats` has given to an earlier one.
        """
        reasons = self.stand_ins.kinds(corpus)
        for row in np.flatnonzero(reasons):
            wanted = corpus.pages[row].label_source == "manual"
            wanted |= not self.stand_in_labels.isdisjoint(members(labels[row]))
            reasons[row] = "" if wanted and corpus.usable[row] else f"as unusable ({reasons[row]})"
        reasons[(reasons == "") & ~corpus.usable] = NO_TEXT
        reasons[repeats] = REPEAT
        return reasons

    def taught(self, kept: Corpus, y: NDArray[Any], target: Target) -> StandIns:
        """Return what a model that is trained on the `kept` pages knows of stand-ins."""
        rows, codes = target.indicator(y).nonzero()
        answered = set(zip(self.stand_ins.kinds(kept)[rows], codes.tolist(), strict=True))
        for code, label in enumerate(target.classes.tolist()):
            answered |= {(kind, code) for kind in KINDS if label in self.stand_in_labels}
        return StandIns(self.stand_ins.copies, frozenset(pair for pair in answered if pair[0]))

    def notes(self) -> list[str]:
        if not self.stand_in_labels:
            return []
        labels = listed(sorted(map(repr, self.stand_in_labels)))
        return [f"Most pages of {labels} are stand-ins, so such pages may get that label."]
