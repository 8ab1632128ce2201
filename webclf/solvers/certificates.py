"""Certificates for a point whose dual bound comes from another beta than its own."""

import numpy as np

from webclf.solvers.baseline import Baseline
from webclf.solvers.gram import Gram
from webclf.solvers.loss import Problem
from webclf.solvers.monitor import Iterate
from webclf.solvers.objective import Certificate, certify, fill_subgradients, make_feasible
from webclf.solvers.samples import inner, squared_norm
from webclf.threads import map_threads


def certify_by(
    gram: Gram, problem: Problem, baseline: Baseline, point: Iterate, beta: np.ndarray
) -> tuple[Certificate, Iterate]:
    """Certify a point by any beta inside the box. Return the point too, with its outputs and w."""
    samples, (own, outputs, w, noise, apart) = gram.samples, point
    beta, _ = make_feasible(problem, baseline, beta, gram.diagonal)
    if gram.kernel.name == "linear":
        if w is None:
            threads = gram.n_threads if samples.worth_threads else 1
            w, u = map_threads(samples.combine, (own, beta), threads)
        else:
            u = samples.combine(beta)
        outputs = samples.dots(w, gram.n_threads) if outputs is None else outputs
        w_squared, distance = squared_norm(w), squared_norm(w - u)
    else:
        if outputs is None:
            outputs, noise = gram.times(own), gram.noise(samples.all, own)
        w_squared, distance = inner(own, outputs), abs(inner(own - beta, gram.times(own - beta)))
    certificate = certify(problem, baseline, beta, outputs, w_squared, distance, noise)
    return certificate, Iterate(beta if apart else own, outputs, w, noise, apart)


def certify_by_subgradients(
    gram: Gram, problem: Problem, baseline: Baseline, point: Iterate, b: float
) -> Certificate:
    """Certify a point by the beta that its outputs call for, with the intercept b.

    At a tiny C, w is right long before a solver's own beta shows it.
    """
    assert point.outputs is not None
    beta = np.empty(point.beta.size)
    fill_subgradients(problem, point.outputs, b, beta)
    return certify_by(gram, problem, baseline, point, beta)[0]
