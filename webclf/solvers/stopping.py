"""How small the duality gap must be for a model to predict and rank like the exact one.

A gap below tol P is not enough where most of P cannot change, as with one wild target or a rare
class at a small C: the constant model passes it. So the gap must also be small beside P0 - D,
the most that any model can gain over the best constant one, whose objective is P0. Where the loss
is flat around that model, P0 - D is about |w|^2 / 2, and |w - w*|^2 <= 2 (P - D) then bounds the
relative error of w itself.
"""

# The gap may be this many times tol of the possible gain. The test therefore asks nothing more
# of a model that gains a quarter of P.
_GAIN_FACTOR = 4.0


def relative_gap(primal: float, gap: float) -> float:
    """Return (P - D) / P, and 0 where P is 0."""
    return min(max(gap / primal, 0.0), 1.0) if primal > 0 else 0.0


def gap_scale(tol: float, possible_gain: float, baseline_loss: float, term_size: float) -> float:
    """Return the amount of which the gap may be the share `tol`, besides P.

    `baseline_loss` is P0 with outliers' losses cut, so that what is gained on an outlier cannot
    excuse a poor fit to the other samples.

    Where the exact w is 0 there is nothing to gain, and no gap would be small enough. `term_size`
    is sum_i |beta_i (x_i - mean)|^2: what |w|^2 would be if its terms did not cancel. A possible
    gain below tol^2 times that shows w to be 0, and not merely short because C or gamma is small.
    """
    size = min(term_size, baseline_loss)
    if possible_gain <= tol * tol * size:
        return size
    return max(_GAIN_FACTOR * min(possible_gain, baseline_loss), tol * size)
