"""One spelling for a word, whatever its letter case and Unicode form."""

import re
from unicodedata import normalize

# Greek letters with an iota below, which folds to a letter and so must follow the other marks.
_IOTA_BELOW = re.compile("[\u1f80-\u1ffc][\u0300-\u036f]")


def fold_case(text: str) -> str:
    """Return `text.casefold()`, with Turkish dotted and dotless i both as i.

    I is the capital of ı in Turkish and of i elsewhere, so the three cannot be kept apart.
    """
    return text.casefold().replace("ı", "i").replace("i\u0307", "i")


def fold(text: str) -> str:
    """Return the text in one case and in normal form NFKC.

    The time is quadratic in the longest run of combining marks, which callers must bound.
    """
    text = normalize("NFKC", text)
    if _IOTA_BELOW.search(text):
        text = normalize("NFD", text)
    return normalize("NFKC", fold_case(text))  # Folding the case can undo a normal form.
