"""Compiling the later stages of a first run in other processes, while it compiles the scanner.

Each stage runs on a scrap of data, which leaves its code in numba's cache. The command loads
whatever is there when it needs it, and compiles the rest itself.
"""

import gc
import sys

import numpy as np

from webclf.features.html.scanner import Scanned
from webclf.page import Page

_TEXT = np.frombuffer(bytearray(b"This domain is for sale.\n"), np.uint8)
_PAGES = [Page(_TEXT.tobytes())]
_SCANNED = Scanned(_TEXT, np.zeros_like(_TEXT), np.array([len(_TEXT)]))


def compile_words() -> None:
    from webclf.features.stand_ins.survey import survey
    from webclf.features.text.words import split_words

    survey(_PAGES, _SCANNED, split_words(_SCANNED.text, _SCANNED.zones))


def compile_solver() -> None:
    from scipy import sparse

    from webclf.solvers.dcd import solve_dcd
    from webclf.solvers.gram import Gram
    from webclf.solvers.kernels import Kernel
    from webclf.solvers.loss import classification
    from webclf.solvers.monitor import Limits
    from webclf.solvers.samples import Samples

    X = sparse.random(60, 2000, 0.02, "csr", np.float32, np.random.default_rng(0))
    gram, start = Gram(Samples(X), Kernel("linear"), np.arange(60), cache_bytes=0), None
    for C in (1.0, 3.0):
        problem = classification(np.arange(60) % 5 == 0, np.full(60, C))
        start = solve_dcd(gram, problem, Limits(tol=1e-3), start).point
    gram.samples.combine(np.ones(60))


if __name__ == "__main__":
    gc.disable()
    for stage in sys.argv[1:]:
        {"words": compile_words, "solver": compile_solver}[stage]()
