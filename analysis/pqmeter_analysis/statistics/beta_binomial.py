"""An interval for a rate that holds however often one looks, also when events are few."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaln, xlog1py, xlogy

# Half of the prior expects a rate near 0.5%, as failures have. The other half expects anything.
_PRIORS = ((1.0, 200.0), (0.5, 0.5))
_EDGE = 1e-15


def mixture_interval(rate: float, count: float, *, tail: float) -> tuple[float, float]:
    """Robbins's (1970) confidence sequence: the rates that a mixture does not beat by 1 / error.

    >>> [round(limit, 4) for limit in mixture_interval(0, 1000, tail=0.025)]
    [0.0, 0.0054]
    """
    events, others = rate * count, (1 - rate) * count
    evidence = [betaln(a + events, b + others) - betaln(a, b) for a, b in _PRIORS]
    least = float(np.logaddexp.reduce(evidence)) - math.log(len(_PRIORS)) + math.log(2 * tail)

    def slack(candidate: float) -> float:
        return float(xlogy(events, candidate) + xlog1py(others, -candidate)) - least

    middle = min(max(rate, _EDGE), 1 - _EDGE)
    return (
        0.0 if slack(_EDGE) >= 0 else brentq(slack, _EDGE, middle),
        1.0 if slack(1 - _EDGE) >= 0 else brentq(slack, middle, 1 - _EDGE),
    )
