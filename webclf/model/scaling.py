"""The scale that a table model applies to its columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


@dataclass(frozen=True)
class Scale:
    """Maps a table X to X * factor + offset. The default leaves it as it is."""

    factor: NDArray[np.float64] | None = None
    offset: NDArray[np.float64] | None = None

    @classmethod
    def fit(cls, X: Any) -> "Scale":
        """Fit each column of X into [-1, 1]. A sparse table keeps its zeros."""
        if sparse.issparse(X):
            reach, middle = abs(X).max(axis=0).toarray().ravel(), None
        else:
            low, high = X.min(axis=0), X.max(axis=0)
            reach, middle = high / 2 - low / 2, high / 2 + low / 2
        factor = np.divide(1, reach, out=np.zeros(len(reach)), where=reach > 0)
        return cls(factor, None if middle is None else -middle * factor)

    def transform(self, X: Any) -> Any:
        if self.factor is None:
            return X
        if sparse.issparse(X) and self.offset is None:
            return X @ sparse.diags_array(self.factor, format="csr")
        scaled = (X.toarray() if sparse.issparse(X) else X) * self.factor
        return scaled if self.offset is None else scaled + self.offset
