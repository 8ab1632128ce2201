"""Decorators for compiled loops that allocate nothing."""

from typing import Any

import numba

from webclf.jit import jit

# Without numba's runtime there is no reference counting, which would cost two atomic operations
# for each array that a row's helper touches.
loop: Any = jit(_nrt=False)
inline: Any = numba.njit(  # type: ignore[call-overload]
    _nrt=False,
    forceinline=True,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    error_model="numpy",
    fastmath={"reassoc", "contract", "nsz"},
)
