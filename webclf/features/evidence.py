"""How much a page's text gives a model to go on, and how like the training pages' text it is."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.features.compiled import Bytes, Integers, Positions, unsigned
from webclf.jit import loop

if TYPE_CHECKING:
    from webclf.features.corpus import Corpus

EVIDENCE = np.dtype(
    [
        ("words", "f4"),  # all the page's visible words
        ("known_words", "f4"),  # the share of its text's different words that the model has
        ("known_pairs", "f4"),  # the same for its pairs of words, counting repeats
        ("quoted", "f4"),  # of its pairs that are not common, the share that a few pages have
        ("topical", "f4"),  # the weight, for each word, of terms that one label favours
        ("suspicion", "f4"),  # its points towards being a stand-in, if they were too few
    ]
)
Evidence = NDArray[np.void]

# Added to a text's length, so that a share of very few words is not taken at face value.
_SHORT_TEXT = 10


class TextProfile(NamedTuple):
    """For each column of the first field, which is the text, what training showed of its term."""

    labels: Positions
    """The number of the label that uses it most."""
    strengths: NDArray[np.float32]
    """How much more that label uses it than the others do. 0 for a term that says nothing."""
    rare: Bytes
    """1 if only a few training pages have it."""

    @classmethod
    def blank(cls, n_columns: int) -> "TextProfile":
        return cls(*(np.zeros(n_columns, dtype) for dtype in ("i4", "f4", "u1")))


def measure_evidence(
    corpus: "Corpus", columns: Positions, profile: TextProfile, is_pair: NDArray[np.bool_]
) -> Evidence:
    """Return a record for each page. `columns` gives each term's column in the model, or -1."""
    sums, traits = np.zeros((len(corpus), 4)), corpus.traits
    by_label = np.zeros(int(profile.labels.max(initial=0)) + 1)
    _sum_terms(
        corpus.terms, corpus.counts, corpus.starts, corpus.ends, columns, is_pair, *profile,
        by_label, sums,
    )  # fmt: skip
    known, pairs, rare_pairs, topical = sums.T
    length = traits["text_words"] + _SHORT_TEXT
    evidence = np.empty(len(corpus), EVIDENCE)
    evidence["words"], evidence["suspicion"] = traits["words"], traits["suspicion"]
    evidence["known_words"] = (known + 0.5) / (traits["distinct_words"] + 0.5)
    evidence["known_pairs"] = pairs / length
    evidence["quoted"] = rare_pairs / np.maximum(length - pairs + rare_pairs, 1)
    evidence["topical"] = topical / length
    return evidence


@loop
def _sum_terms(
    terms: Positions,
    counts: Bytes,
    starts: Integers,
    ends: Integers,
    columns: Positions,
    is_pair: NDArray[np.bool_],
    labels: Positions,
    strengths: NDArray[np.float32],
    rare: Bytes,
    by_label: NDArray[np.float64],
    sums: NDArray[np.float64],
) -> None:
    """Sum each page's known words, known pairs, rare pairs and strengths. `by_label` is scratch.

    Strengths count twice for the label that has most of them: a real topic is one label's.
    """
    for page in range(len(starts)):
        words = pairs = rare_pairs = 0
        total = largest = 0.0
        for entry in range(starts[page], ends[page]):
            column = columns[unsigned(terms[unsigned(entry)])]
            if column >= len(is_pair):
                break  # The text's terms come first.
            if column >= 0:
                at, count = unsigned(column), counts[unsigned(entry)]
                words += not is_pair[at]
                pairs += count * is_pair[at]
                rare_pairs += count * is_pair[at] * rare[at]
                weight = np.sqrt(np.float32(count)) * strengths[at] * (0.5 if is_pair[at] else 1.0)
                by_label[unsigned(labels[at])] += weight
                total += weight
        for label in range(len(by_label)):
            largest, by_label[label] = max(largest, by_label[label]), 0.0
        sums[page, 0], sums[page, 1], sums[page, 2] = words, pairs, rare_pairs
        sums[page, 3] = (total + largest) / 2
