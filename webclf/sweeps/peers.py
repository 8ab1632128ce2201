"""scikit-learn's solvers in a sweep, timed to the same distance from the optimum as ours.

They stop by rules of their own and give no certificate. So each is run at ever tighter settings,
its objective is computed here, and the time that counts is that of the first run to come within
`tol` of a lower bound from our own solver. They cannot be interrupted either, so they run in a
child process, which a watchdog ends when a fit uses up its budget.
"""

import faulthandler
import io
import math
import pickle
import subprocess
import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR
from sklearn.utils.class_weight import compute_sample_weight

from webclf.estimators.choice import make_estimator
from webclf.estimators.tasks import best_classes, squeeze_values
from webclf.solvers.stopping import relative_gap
from webclf.sweeps.results import Fit
from webclf.sweeps.timing import SHARED_PROBLEMS, Split, TimingTask
from webclf.threads import count_threads, map_threads

_CHILD = "from webclf.sweeps.peers import run_in_child; run_in_child()"


class Bound(NamedTuple):
    """What our own solver found out, so that a peer can be held to the same two tests."""

    dual: float
    gap_scale: float


def peer_fits(split: Split, timing: TimingTask) -> Iterator[Fit]:
    """Yield a peer's fits at one C. `timing.parameters` are those of our solver for the problem."""
    solver = "smo" if "kernel" in timing.parameters else "dcd"
    stop = {"C": timing.grid[0], "tol": timing.tol / 20, "max_time": 10 * timing.max_time + 60}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        ours = make_estimator(solver, split.task, **(timing.parameters | stop | SHARED_PROBLEMS))
        ours.fit(split.X, split.y)
    bound = Bound(ours.objective_ * (1 - ours.duality_gap_), ours._gap_scale)
    problem = {"kernel": "linear", "loss": "", "epsilon": 0.0} | ours.get_params()

    child = subprocess.run(
        [sys.executable, "-P", "-c", _CHILD],
        input=pickle.dumps((split, timing, problem, bound)),
        capture_output=True,
    )
    if child.returncode and b"Timeout (" not in child.stderr:
        cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ChildProcessError(f"{timing.method.title} failed: {cause or child.returncode}")
    answers = io.BytesIO(child.stdout)
    latest = {}
    while answers.tell() < len(child.stdout):
        fit = pickle.load(answers)
        latest[fit.repeat] = fit
    yield from latest.values()


def run_in_child() -> None:
    """Run a peer's fits, and before each send the result that stands if it times out."""
    split, timing, problem, bound = pickle.load(sys.stdin.buffer)
    warnings.simplefilter("ignore")
    # The peers work in float64. Converting here keeps that out of their time.
    split = replace(split, X=split.X.astype(np.float64), X_test=split.X_test.astype(np.float64))
    peers = _peer_settings(timing.method.solver, problem, split)
    clone(peers[0]).fit(split.X[[0, 0]], [-1, 1])  # The first call in a process costs more.
    for repeat in timing.repeats:
        best = Fit(
            timing.method,
            timing.grid[0],
            repeat,
            timing.max_time,
            objective=math.nan,
            duality_gap=math.nan,
            converged=False,
            scores=split.scores(None),
            iterations=math.nan,
            support_vectors=math.nan,
            tol=timing.tol,
            max_time=timing.max_time,
        )
        for peer in peers:
            _send(replace(best, seconds=timing.max_time))
            fit = _fit(peer, split, problem, bound, best)
            if not fit.objective > best.objective:
                best, winner = fit, peer
            if fit.converged:
                break
        _send(best)
        if not best.converged:
            break
        peers = [winner]


def _send(fit: Fit) -> None:
    """Write a fit to the parent process."""
    sys.stdout.buffer.write(pickle.dumps(fit))
    sys.stdout.buffer.flush()


def _peer_settings(solver: str, problem: dict[str, Any], split: Split) -> list[Any]:
    """Return the peer at each of its settings, the cheapest first."""
    regress = split.task == "regress"
    shared = {"epsilon": problem["epsilon"]} if regress else {}
    if solver == "libsvm":
        names = ("C", "kernel", "gamma", "degree", "coef0", "cache_size")
        shared |= {name: problem[name] for name in names if name in problem}
        return [(SVR if regress else SVC)(tol=10.0**-k, **shared) for k in range(1, 7)]
    shared |= {"loss": problem["loss"], "random_state": problem["random_state"]}
    if solver == "liblinear":
        # It penalises the intercept. A larger constant column weakens that, but slows it down.
        steps = ((1e-1, 1), (1e-2, 1), (1e-3, 1), (1e-2, 10), (1e-3, 10), (1e-4, 10), (1e-4, 100))
        kind = LinearSVR if regress else LinearSVC
        shared |= {"C": problem["C"], "dual": True, "max_iter": 10**9}
        return [kind(tol=tol, intercept_scaling=scale, **shared) for tol, scale in steps]
    shared |= {"alpha": 1 / (problem["C"] * len(split.y)), "tol": None, "learning_rate": "optimal"}
    kind = SGDRegressor if regress else SGDClassifier
    return [kind(max_iter=4**k, **shared) for k in range(2, 10)]


def _fit(peer: Any, split: Split, problem: dict[str, Any], bound: Bound, blank: Fit) -> Fit:
    """Fit one-vs-rest, on as many threads as our solvers get, and fill in `blank`."""
    classes = np.unique(split.y)
    if split.task == "regress":
        targets, weights = [split.y], np.ones(len(split.y))
    else:
        positive = classes[1:] if len(classes) == 2 else classes
        targets = [np.where(split.y == label, 1, -1) for label in positive]
        weights = compute_sample_weight(problem["class_weight"], split.y)

    faulthandler.dump_traceback_later(blank.max_time, exit=True)
    start = perf_counter()
    models = map_threads(
        lambda y: clone(peer).fit(split.X, y, sample_weight=weights),
        targets,
        count_threads(problem["n_jobs"]),
    )
    seconds = perf_counter() - start
    faulthandler.cancel_dump_traceback_later()

    def predict(X: Any) -> NDArray[Any]:
        values = np.column_stack([_values(model, X) for model in models])
        values = squeeze_values(values)
        return values if split.task == "regress" else best_classes(values, classes)

    objective = sum(
        _objective(model, split, y, weights, problem)
        for model, y in zip(models, targets, strict=True)
    )
    gap = objective - bound.dual
    support = [model.support_ for model in models if hasattr(model, "support_")]
    return replace(
        blank,
        seconds=seconds,
        objective=objective,
        duality_gap=relative_gap(objective, gap),
        converged=gap <= blank.tol * min(objective, bound.gap_scale),
        scores=split.scores(predict),
        iterations=max(int(np.max(model.n_iter_)) for model in models),
        support_vectors=len(np.unique(np.concatenate(support))) if support else math.nan,
    )


def _dense(vector: Any) -> NDArray[np.float64]:
    return np.ravel(vector.toarray() if sparse.issparse(vector) else vector)


def _values(model: Any, X: Any) -> NDArray[np.float64]:
    """Return a peer's decision values."""
    if hasattr(model, "coef_"):
        return X @ _dense(model.coef_) + model.intercept_
    return getattr(model, "decision_function", model.predict)(X)


def _objective(
    model: Any, split: Split, y: NDArray[Any], weights: NDArray[Any], problem: dict[str, Any]
) -> float:
    """Return ‖w‖²/2 + C Σ weight · loss, with no penalty on the intercept."""
    values = _values(model, split.X)
    if hasattr(model, "coef_"):
        squared_norm = _dense(model.coef_) @ _dense(model.coef_)
    else:
        squared_norm = _dense(model.dual_coef_) @ (values[model.support_] - model.intercept_)
    regress = split.task == "regress"
    shortfall = np.abs(y - values) - problem["epsilon"] if regress else 1 - y * values
    losses = np.maximum(shortfall, 0) ** (2 if "squared" in problem["loss"] else 1)
    return float(squared_norm / 2 + problem["C"] * weights @ losses)
