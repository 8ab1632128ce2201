"""Estimators that use sequential minimal optimisation."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from webclf.errors import InputError
from webclf.estimators.base import SVM, ProblemMakers, Schedule
from webclf.estimators.docstrings import document
from webclf.estimators.inputs import one_of
from webclf.estimators.one_vs_one import ClassPairs, pair_weights
from webclf.estimators.probability import calibrate
from webclf.estimators.tasks import Classifier, Regressor
from webclf.solvers.gram import Gram
from webclf.solvers.monitor import Iterate, Limits, Solution
from webclf.solvers.pairs import least_margins, vote_scores, votes
from webclf.solvers.smo import solve_smo
from webclf.solvers.smo_block import Subsets

# Smaller problems are mostly Python's work, which threads cannot share.
_FEWEST_THREADED_ROWS = 200
_FEW_WEIGHTS = 2**20

_if_probability = available_if(lambda estimator: estimator.probability not in (False, "deprecated"))


class _FromSparse(np.ndarray):
    """A dense array that also has `toarray`, since SVC's is sparse after a fit to sparse rows."""

    def toarray(self) -> np.ndarray:
        return np.array(self)

    def todense(self) -> np.matrix:
        return np.matrix(self)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Return what is computed from it as a plain array or number."""
        return array[()] if return_scalar else array


class _SMO(SVM):
    selection: str
    shrinking: bool
    handover: bool

    def _solver(self, gram: Gram, problems: ProblemMakers, limits: Limits) -> Schedule:
        general = partial(
            solve_smo, selection=self.selection, shrinking=self.shrinking, handover=self.handover
        )
        rows = self._subsets(gram, len(problems))
        subsets = Subsets(gram, rows, limits, general, self.selection == "second_order")
        alone = subsets.caches_rows or max(map(len, rows)) < _FEWEST_THREADED_ROWS
        at_once = 1 if alone else min(gram.n_threads, len(problems))

        def solver(
            numbers: Sequence[int], limits: Limits, starts: Sequence[Iterate | None]
        ) -> list[Solution]:
            block = [problems[k]() for k in numbers]
            return subsets.solve(numbers, block, limits, starts, gram.n_threads // at_once)

        return Schedule(solver, subsets.block_size, at_once)

    def _order_support(self, support: np.ndarray) -> np.ndarray:
        self.n_support_ = np.array([support.size], np.int32)
        return support

    def _store_solutions(self, X: Any, gram: Gram, solutions: list[Solution]) -> None:
        super()._store_solutions(X, gram, solutions)
        self.fit_status_ = int(not self.converged_)
        for name in {"coef_", "dual_coef_"} & vars(self).keys() if sparse.issparse(X) else ():
            setattr(self, name, getattr(self, name).view(_FromSparse))
        if "support_vectors_" not in vars(self):
            self.support_vectors_ = (
                X[self.support_] if self.kernel == "linear" else np.empty((0, 0))
            )


@document
class SMOClassifier(_SMO, Classifier):
    """A kernel SVM with the hinge loss, in place of scikit-learn's `SVC`.

    Solved by sequential minimal optimisation. An iteration is one step on two samples.
    """

    _rules = Classifier._rules | {"multi_class": one_of("ovo", "ovr")}
    multi_class: str
    decision_function_shape: str
    break_ties: bool
    probability: bool | str

    def __init__(
        self,
        *,
        C: float = 1.0,
        class_weight: Any = None,
        multi_class: str = "ovo",
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        probability: bool = False,
        kernel: Any = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float = 1024,
        selection: str = "second_order",
        shrinking: bool = True,
        handover: bool = True,
        tol: float = 1e-3,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        history: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit until the model is within `tol` of the exact one, or warn and say why it is not."""
        self.__dict__.pop("_sigmoid", None)
        super().fit(X, y, sample_weight)
        if hasattr(self, "predict_proba"):
            self._sigmoid = calibrate(self, X, *self._check(X, y, sample_weight)[1:])
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.decision_function_shape == "ovo" and self.multi_class == "ovr":
            raise InputError("decision_function_shape='ovo' needs multi_class='ovo'.")

    def _class_problems(self, codes: np.ndarray, costs: np.ndarray) -> ProblemMakers:
        self._codes, self._by_pairs = codes, self.multi_class == "ovo" and self.classes_.size > 2
        if not self._by_pairs:
            return super()._class_problems(codes, costs)
        self._pairs = ClassPairs(codes, self.classes_.size)
        return self._pairs.problems(costs)

    def _subsets(self, gram: Gram, count: int) -> list[np.ndarray]:
        return self._pairs.subsets() if self._by_pairs else super()._subsets(gram, count)

    def _pack(self, betas: list[np.ndarray]) -> np.ndarray:
        return self._pairs.pack(betas) if self._by_pairs else super()._pack(betas)

    def _unpack(self, packed: np.ndarray) -> list[np.ndarray]:
        return self._pairs.unpack(packed) if self._by_pairs else super()._unpack(packed)

    def _order_support(self, support: np.ndarray) -> np.ndarray:
        codes = self._codes[support]
        self.n_support_ = np.bincount(codes, minlength=self.classes_.size).astype(np.int32)
        return support[codes.argsort(kind="stable")]

    def _store_solutions(self, X: Any, gram: Gram, solutions: list[Solution]) -> None:
        super()._store_solutions(X, gram, solutions)
        self.n_iter_ = np.array([solution.n_iter for solution in solutions])

    def _store_linear(self, gram: Gram, points: list[Iterate]) -> None:
        # On text, a dense w for every pair would take far more memory than the rows do.
        samples = gram.samples
        larger = len(points) * samples.width > max(4 * samples.X.size, _FEW_WEIGHTS)
        if not (self._by_pairs and larger and samples.shift is None):
            super()._store_linear(gram, points)

    @cached_property
    def coef_(self) -> np.ndarray:  # type: ignore[override]
        """Each pair's w, where it was too large to build before it was asked for."""
        if not self._by_pairs or self.kernel_.name != "linear":
            raise AttributeError("coef_ is only available after a fit with the linear kernel.")
        weights = pair_weights(np.asarray(self.dual_coef_), self.n_support_, self.support_vectors_)
        return weights.view(type(self.dual_coef_))

    def decision_function(self, X: Any) -> np.ndarray:
        """Return a score for each class, or for each pair if `decision_function_shape` says so.

        Two classes have one score, which speaks for the second.
        """
        if not self._by_pairs or self.decision_function_shape == "ovo":
            return super().decision_function(X)
        return self._decision_values(X, lambda values: vote_scores(values, self.classes_.size))

    def predict(self, X: Any) -> np.ndarray:
        """Return the class that wins most pairs or, against the rest, has the highest score."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'.")
        if not self._by_pairs or self.break_ties:
            return super().predict(X)
        counts = self._decision_values(X, lambda values: votes(values > 0, self.classes_.size))
        return self.classes_[counts.argmax(axis=1)]

    def _class_scores(self, X: Any) -> np.ndarray:
        """Return a score that says how sure each class is; of two classes, the second one's."""
        if not self._by_pairs:
            return self._decision_values(X)
        return self._decision_values(X, lambda values: least_margins(values, self.classes_.size))

    @_if_probability
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        check_is_fitted(self, "_sigmoid", msg="Fit this %(name)s with probability=True first.")
        return self._sigmoid.log_probabilities(self._class_scores(X))

    @_if_probability
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability. It needs `probability=True`."""
        return np.exp(self.predict_log_proba(X))


@document
class SMORegressor(_SMO, Regressor):
    """Kernel epsilon-SVR, in place of scikit-learn's `SVR`.

    Solved by sequential minimal optimisation. An iteration is one step on two samples.
    """

    _flat_coef = False

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Any = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float = 1024,
        selection: str = "second_order",
        shrinking: bool = True,
        handover: bool = True,
        tol: float = 1e-3,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        history: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())
