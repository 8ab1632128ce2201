"""Each solver as the benchmark calls it: on its best input type, with one knob for precision."""

import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config
from scipy import sparse
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, SVR, LinearSVC

from webclf import PathSearchCV
from webclf.estimators.choice import make_estimator

# From loose to tight. Each ladder has steps of about the same size.
GAPS = (2, 0.3, 0.15, 0.1, 0.05, 0.03, 0.02, 0.015, 0.01, 5e-3, 3e-3, 2e-3, 1.5e-3, 1e-3)
VIOLATIONS = (3, 2, 1.5, 1, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 5e-3, 1e-3, 1e-4)
GRADIENTS = (0.3, 0.1, 0.05, 0.02, 0.01, 5e-3, 2e-3, 1e-3, 5e-4, 2e-4, 1e-4, 3e-5, 1e-5, 1e-6)
EPOCHS = (1, 2, 3, 4, 6, 9, 14, 20, 30, 45, 70, 100, 200, 400, 1000)
PATH = {"C": np.logspace(-2, 2, 9)}
CACHE_MB = 1024
# liblinear-multicore has the import name of liblinear-official, so it needs a folder of its own.
MULTICORE = os.environ.get("WEBCLF_MULTICORE")


class Case(NamedTuple):
    solver: str
    data: str
    C: float
    gamma: float | None = None
    """None for a linear kernel."""
    regress: bool = False
    squared: bool = False
    intercept: bool = False
    """Whether DCD has its free intercept. LIBLINEAR would penalise one, so only we run this."""
    handover: bool = True


class Model(NamedTuple):
    """A fit as the judge reads it: `weights` are w, or the coefficients of rows `support`."""

    weights: np.ndarray
    intercept: Any
    support: Any = None


class Rival(NamedTuple):
    build: Callable[[Case, float, int, int], Any]
    """From the case, a rung of the ladder, the number of rows and of threads."""
    ladder: tuple[float, ...]
    layout: str = "given"


def _kernel(case: Case) -> dict[str, Any]:
    return {"kernel": "linear"} if case.gamma is None else {"kernel": "rbf", "gamma": case.gamma}


def _loss(case: Case) -> str:
    return "squared_hinge" if case.squared else "hinge"


def _webclf(case: Case, tol: float, _rows: int, threads: int) -> Any:
    settings = _kernel(case) if case.solver == "smo" else {"fit_intercept": case.intercept}
    settings["handover"] = case.handover
    task = "regress" if case.regress else "classify"
    settings |= (
        {"loss": "epsilon_insensitive", "epsilon": 0.1}
        if case.regress
        else {"loss": _loss(case), "multi_class": "ovr"}
    )
    return make_estimator(
        case.solver, task, C=case.C, tol=tol, n_jobs=threads, random_state=0, **settings
    )


def _libsvm_in_sklearn(case: Case, tol: float, *_: int) -> Any:
    return (SVR if case.regress else SVC)(C=case.C, tol=tol, cache_size=CACHE_MB, **_kernel(case))


def _intelex(case: Case, tol: float, _rows: int, threads: int) -> Any:
    from sklearnex import svm

    kind = svm.SVR if case.regress else svm.SVC
    return kind(C=case.C, tol=tol, cache_size=CACHE_MB, n_jobs=threads, **_kernel(case))


class _Libsvm(NamedTuple):
    options: str

    def fit(self, X: Any, y: np.ndarray) -> Any:
        from libsvm.svmutil import svm_train

        return svm_train(y, X, self.options)


def _libsvm(case: Case, tol: float, *_: int) -> Any:
    kernel = "-t 0" if case.gamma is None else f"-t 2 -g {case.gamma}"
    return _Libsvm(f"-q -s {3 if case.regress else 0} {kernel} -c {case.C} -e {tol} -m {CACHE_MB}")


class _Liblinear(NamedTuple):
    options: str

    def fit(self, X: Any, y: np.ndarray) -> Any:
        from liblinear.liblinearutil import train

        return train(y, X, self.options)


def _liblinear(primal: bool = False, multicore: bool = False) -> Callable[..., Any]:
    def build(case: Case, tol: float, _rows: int, threads: int) -> Any:
        if multicore and MULTICORE not in sys.path:  # Each rival has a process of its own.
            sys.path.insert(0, str(MULTICORE))
        solver = 2 if primal else 1 if case.squared else 3
        return _Liblinear(f"-q -s {solver} -c {case.C} -e {tol}" + f" -m {threads}" * multicore)

    return build


def _linear_svc(case: Case, tol: float, *_: int) -> Any:
    return LinearSVC(
        C=case.C, loss=_loss(case), fit_intercept=False, tol=tol, max_iter=10**6, random_state=0
    )


def _cyanure(case: Case, epochs: float, rows: int, threads: int) -> Any:
    """Cyanure has no plain hinge. It averages half the squared one, and checks no gap here."""
    from cyanure.estimators import Classifier

    return Classifier(
        loss="sqhinge",
        lambda_1=1 / (2 * case.C * rows),
        fit_intercept=False,
        tol=1e-12,
        max_iter=int(epochs),
        duality_gap_interval=int(epochs),
        n_threads=threads,
        verbose=False,
    )


def _rehline(case: Case, tol: float, *_: int) -> Any:
    from rehline import plq_Ridge_Classifier

    return plq_Ridge_Classifier(
        loss={"name": "svm"}, C=case.C, tol=tol, fit_intercept=False, max_iter=10**6
    )


def _sgd(average: bool) -> Callable[..., Any]:
    def build(case: Case, epochs: float, rows: int, threads: int) -> Any:
        return SGDClassifier(
            alpha=1 / (case.C * rows),
            fit_intercept=False,
            max_iter=int(epochs),
            tol=None,
            average=average,
            n_jobs=threads,
            random_state=0,
        )

    return build


RIVALS = {
    "webclf": Rival(_webclf, GAPS),
    "intelex": Rival(_intelex, VIOLATIONS),
    "intelex, dense": Rival(_intelex, VIOLATIONS, "dense"),
    "LIBSVM": Rival(_libsvm, VIOLATIONS, "double"),
    "SVC": Rival(_libsvm_in_sklearn, VIOLATIONS, "double"),
    "LIBLINEAR": Rival(_liblinear(), VIOLATIONS, "double"),
    "LIBLINEAR, primal": Rival(_liblinear(primal=True), GRADIENTS, "double"),
    "multicore": Rival(_liblinear(multicore=True), VIOLATIONS, "double"),
    "multicore, primal": Rival(_liblinear(primal=True, multicore=True), GRADIENTS, "double"),
    "Cyanure": Rival(_cyanure, EPOCHS),
    "LinearSVC": Rival(_linear_svc, VIOLATIONS, "double"),
    "LinearSVC, threads": Rival(
        lambda *given: OneVsRestClassifier(_linear_svc(*given), n_jobs=given[3]),
        VIOLATIONS,
        "double",
    ),
    "ReHLine": Rival(_rehline, (30, 10, 5, *VIOLATIONS), "dense double"),
    "SGD": Rival(_sgd(False), EPOCHS),
    "SGD, averaged": Rival(_sgd(True), EPOCHS),
}


def lay_out(X: Any, layout: str) -> Any:
    X = X.toarray() if "dense" in layout and sparse.issparse(X) else X
    return X.astype(np.float64) if "double" in layout else X


def fit(estimator: Any, X: Any, y: np.ndarray) -> Any:
    """Fit; scikit-learn's solvers release the GIL, and threads spare them copying X."""
    with parallel_config(backend="threading"):
        return estimator.fit(X, y)


def search(name: str, estimator: Any, X: Any, y: np.ndarray) -> Any:
    """Search the path over C with 5 folds. intelex uses all cores inside each fit."""
    if name == "webclf":
        return PathSearchCV(estimator, PATH, cv=5).fit(X, y)
    n_jobs = None if name.startswith("intelex") else os.cpu_count()
    return fit(GridSearchCV(estimator, PATH, cv=5, n_jobs=n_jobs), X, y)


def read_model(fitted: Any, case: Case) -> Model:
    if isinstance(fitted, OneVsRestClassifier):
        return Model(np.vstack([one.coef_ for one in fitted.estimators_]), 0.0)
    if hasattr(fitted, "get_sv_indices"):
        sign = 1 if case.regress else fitted.get_labels()[0]
        support = np.array(fitted.get_sv_indices(), int) - 1
        return Model(sign * np.array(fitted.get_sv_coef()).T, -sign * fitted.rho[0], support)
    if hasattr(fitted, "get_nr_feature"):
        labels = fitted.get_labels()
        shape = fitted.get_nr_feature(), 1 if len(labels) == 2 else len(labels)
        w = np.ctypeslib.as_array(fitted.w, shape).T
        return Model(w * labels[0] if len(labels) == 2 else w[np.argsort(labels)], 0.0)
    if case.solver == "smo":
        coefficients = fitted.dual_coef_
        coefficients = coefficients.toarray() if sparse.issparse(coefficients) else coefficients
        return Model(np.atleast_2d(coefficients), fitted.intercept_, fitted.support_)
    if hasattr(fitted, "lambda_1"):  # Cyanure has a column for each problem.
        return Model(fitted.coef_.reshape(fitted.n_features_in_, -1).T, 0.0)
    return Model(np.atleast_2d(fitted.coef_), fitted.intercept_ if case.intercept else 0.0)
