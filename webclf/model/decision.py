"""A fitted SVM reduced to arrays, so that it can be saved and used without scikit-learn."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

if TYPE_CHECKING:
    from webclf.solvers.kernels import Kernel

CSR_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True)
class DecisionFunction:
    weights: NDArray[Any]
    """A column for each one-vs-rest problem; a row for each feature, or each support vector."""
    intercept: NDArray[np.float64]
    kernel: "Kernel | None" = None
    support_vectors: Any = None

    @classmethod
    def from_estimator(cls, estimator: Any, dtype: DTypeLike = np.float64) -> "DecisionFunction":
        """Copy what a fitted estimator needs in order to predict.

        `dtype` should be that of the patterns, or each product would convert the weights.
        """
        intercept = np.array(estimator.intercept_, np.float64, ndmin=1)
        if getattr(estimator, "kernel", "linear") == "linear":
            return cls(np.array(np.atleast_2d(estimator.coef_).T, dtype, order="C"), intercept)
        weights = np.array(estimator.dual_coef_.T, np.float64, order="C")
        return cls(weights, intercept, estimator.kernel_, estimator.support_vectors_)

    @property
    def n_features(self) -> int:
        return len(self.weights) if self.kernel is None else self.support_vectors.shape[1]

    def shifted(self, offsets: NDArray[np.float64] | None) -> "DecisionFunction":
        """Return the function with an offset added to each class's value."""
        if offsets is None:
            return self
        shift = np.diff(offsets) / 2 if len(self.intercept) == 1 else offsets
        return replace(self, intercept=self.intercept + shift)

    def take(self, features: NDArray[np.int64]) -> "DecisionFunction":
        """Return the function of these features alone, in this order."""
        if self.kernel is None:
            return replace(self, weights=self.weights[features])
        return replace(self, support_vectors=self.support_vectors[:, features])

    def to_state(self) -> tuple[dict[str, Any] | None, dict[str, NDArray[Any]]]:
        """Return the kernel as JSON can hold it, and the arrays."""
        arrays = {"weights": self.weights, "intercept": self.intercept}
        if self.kernel is None:
            return None, arrays
        vectors = self.support_vectors
        if sparse.issparse(vectors):
            arrays |= {f"support/{part}": getattr(vectors, part) for part in CSR_PARTS}
        else:
            arrays["support"] = vectors
        name, gamma, degree, coef0 = self.kernel
        numbers = {"gamma": float(gamma), "degree": int(degree), "coef0": float(coef0)}
        return {"name": name, **numbers}, arrays

    def values(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        """Return a row of decision values for each row of X."""
        if self.kernel is None:
            return X @ self.weights + self.intercept
        from webclf.solvers.expansion import decision_values

        dual_coef = np.ascontiguousarray(self.weights.T)
        return decision_values(
            self.kernel, self.support_vectors, dual_coef, self.intercept, X, n_threads
        )


def for_each_class(outputs: NDArray[Any], n_classes: int) -> NDArray[Any]:
    """Give each class a column. Two share one problem, whose output speaks for the second."""
    return np.hstack([-outputs, outputs]) if outputs.shape[1] < n_classes else outputs
