"""Objectives and optima worked out without any of webclf's solver code."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import is_classifier
from sklearn.metrics.pairwise import pairwise_kernels


def dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, float)


def kernel_matrix(model, A, B):
    name, gamma, degree, coef0 = model.kernel_
    settings = {"gamma": gamma, "degree": degree, "coef0": coef0}
    return pairwise_kernels(dense(A), dense(B), metric=name, filter_params=True, **settings)


def objective(model, X, y, weights=1.0):
    """Return P for the public attributes of a regressor or a two-class model."""
    if model.kernel == "linear":
        w = model.coef_.ravel()
        norm, outputs = w @ w, dense(X) @ w
    else:
        outputs = kernel_matrix(model, X, X)[:, model.support_] @ model.dual_coef_[0]
        norm = outputs[model.support_] @ model.dual_coef_[0]
    outputs = outputs + model.intercept_[0]
    if is_classifier(model):
        excess = 1 - np.where(y == model.classes_[1], 1, -1) * outputs
    else:
        excess = abs(y - outputs) - model.epsilon
    if model.loss == "squared_error":
        return norm / 2 + model.C * np.sum(weights * (y - outputs) ** 2) / 2
    power = 2 if model.loss.startswith("squared") else 1
    return norm / 2 + model.C * np.sum(weights * np.maximum(excess, 0) ** power)


def optimum(model, X, y, weights):
    """Solve the textbook dual, with two variables a sample for regression, by SLSQP."""
    K, costs = kernel_matrix(model, X, X), model.C * weights
    if is_classifier(model):
        signs, p = np.where(y == model.classes_[1], 1.0, -1.0), np.ones(y.size)
    else:
        signs, p = np.repeat([1.0, -1.0], y.size), np.concatenate((y, -y)) - model.epsilon
        K, costs = np.tile(K, (2, 2)), np.tile(costs, 2)
    Q, upper = K * np.outer(signs, signs), costs
    if model.loss.startswith("squared"):
        Q = Q + np.diag(0.5 / np.where(costs > 0, costs, 1))
        upper = np.where(costs > 0, np.inf, 0)
    balanced = {"type": "eq", "fun": lambda alpha: signs @ alpha, "jac": lambda _: signs}
    result = minimize(
        lambda alpha: (alpha @ Q @ alpha / 2 - p @ alpha, Q @ alpha - p),
        np.zeros(p.size),
        jac=True,
        method="SLSQP",
        bounds=[(0, bound) for bound in upper],
        constraints=[balanced] if model.fit_intercept else [],
        options={"ftol": 1e-13, "maxiter": 2000},
    )
    return -result.fun


def libsvm_loss(task):
    """Return the parameters with which every solver has LIBSVM's default loss."""
    return (
        {"loss": "hinge"} if task == "classify" else {"loss": "epsilon_insensitive", "epsilon": 0.1}
    )


def make_data(seed, n=60, width=5, regress=False, density=1.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, width)) * (random.random((n, width)) < density)
    y = X @ random.normal(size=width) + random.normal(size=n) * 0.5 + 0.3
    return X, y if regress else (y > np.median(y)).astype(int)
