"""What the solvers cost in themselves: an epoch, memory, and the first fit of a process.

python -m benchmarks.solver_costs
"""

import os
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

import numpy as np

from benchmarks.common import describe_machine, publish
from benchmarks.datasets import load
from benchmarks.race import Race
from benchmarks.rivals import Case
from webclf import DCDClassifier, PegasosClassifier

EPOCHS = 8
FIRST_FIT = """
import sys, time, numpy as np, webclf
model = getattr(webclf, sys.argv[1])()
X = np.random.default_rng(0).normal(size=(2000, 20))
began = time.perf_counter()
model.fit(X, X[:, 0] + X[:, 1] ** 2 > 1)
print(time.perf_counter() - began)
"""


def epochs() -> None:
    """Time epochs with their certificates and the input's checks. Only Pegasos skips rows."""
    settings = {"C": 0.3, "loss": "hinge", "tol": 1e-12, "max_iter": EPOCHS, "n_jobs": 1}
    settings["handover"] = False
    models = DCDClassifier(shrinking=False, **settings), PegasosClassifier(**settings)
    rows = []
    for name in ("webkb", "20newsgroups", "imdb:2500", "imdb", "imdb*10"):
        X, y = load(name)
        w = np.ones(X.shape[1], np.float32)
        seconds = [min(repeat(partial(m.fit, X, y), number=1, repeat=4)) / EPOCHS for m in models]
        seconds.append(min(repeat(partial(X.dot, w), number=1, repeat=10)))
        rows.append([name, f"{X.nnz / 1e6:.1f}", *(f"{X.nnz / s / 1e9:.2f}" for s in seconds)])
    header = ["data", "million nonzeros", "DCD, billion a second", "Pegasos", "SciPy's X @ w"]
    publish("solver-epochs", header, rows)


def memory() -> None:
    cases = [
        Case("dcd", "imdb", 1),
        Case("dcd", "imdb*10", 1),
        Case("dcd", "20newsgroups-all", 1),
        Case("dcd", "w8a", 1),
        Case("pegasos", "imdb", 0.1),
        Case("smo", "imdb", 1),
        Case("smo", "w8a", 1, 0.09),
        Case("smo", "imdb-svd", 1, 1.0),
    ]
    rows = []
    for case in cases:
        X, _ = load(case.data)
        with TemporaryDirectory() as folder:  # A new process, with no freed memory to use again.
            track = Race(Path(folder), 60, 1)
            _, peak, model = track.run("webclf", case, 1e-2, 60)
            track.close()
        size = X.nbytes if isinstance(X, np.ndarray) else 8 * X.nnz + X.indptr.nbytes
        sizes = (f"{n_bytes / 2**20:.1f}" for n_bytes in (size, model.weights.nbytes))
        kernel = "linear" if case.gamma is None else "Gaussian"
        rows.append([f"{case.solver}, {kernel}", case.data, *sizes, f"{peak:.0f}"])
    publish("solver-memory", ["solver", "data", "input MB", "model MB", "added peak MB"], rows)


def first_fits() -> None:
    rows = []
    for name in ("SMOClassifier", "DCDClassifier", "PegasosClassifier"):
        with TemporaryDirectory() as cache:
            command = [sys.executable, "-W", "ignore", "-c", FIRST_FIT, name]
            fresh = os.environ | {"NUMBA_CACHE_DIR": cache}
            seconds = [float(subprocess.check_output(command, env=fresh)) for _ in range(2)]
        rows.append([name, *(f"{value:.2f}" for value in seconds)])
    publish("solver-first-fit", ["first fit", "in a new install, s", "in a later process, s"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(describe_machine("scipy"))
    epochs()
    memory()
    first_fits()
