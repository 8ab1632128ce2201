"""Random orders from a generator that belongs to one fit, so that threads cannot disturb it."""

import numpy as np
from numba import uint64

from webclf.jit import loop


def generator(seed: int) -> np.ndarray:
    """Return the state that `shuffle` draws from."""
    return np.array([seed], np.uint64)


@loop
def shuffle(order: np.ndarray, state: np.ndarray) -> None:
    """Shuffle in place, with the high bits of Knuth's 64-bit linear congruential generator."""
    value = state[0]
    for k in range(1, order.size):
        value = value * uint64(6364136223846793005) + uint64(1442695040888963407)
        other = ((value >> uint64(32)) * uint64(k + 1)) >> uint64(32)
        order[k], order[other] = order[other], order[k]
    state[0] = value
