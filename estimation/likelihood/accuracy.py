"""An integral to the stated accuracy: its rule is refined, and if need be sliced, until one confirms the last."""

from typing import NamedTuple

import numpy as np

from estimation.likelihood.integrated import MAX_WORK, Likelihood
from estimation.likelihood.panel import Panel
from estimation.likelihood.quadrature import LEVELS
from estimation.likelihood.sliced import SlicedLikelihood, can_be_sliced
from estimation.specification.layout import Layout
from games.arrays import Floats

LAST_PLAIN_LEVEL = 3  # a rule that has not converged by then is on posteriors that are far from normal
FIRST_SLICED_LEVEL = 2


class Integral(NamedTuple):
    log_likelihood: float
    error: float
    likelihood: Likelihood  # on the rule that gave it


def confirmed(likelihood: Likelihood, values: Floats) -> Integral:
    """From the rule that `likelihood` has, whose nodes are placed for `values`."""
    heights = likelihood.heights(values)
    found = Integral(float(heights.sum()), np.inf if likelihood.can_refine() else 0.0, likelihood)
    while found.error > likelihood.tolerance and (current := found.likelihood).can_refine():
        if current.follows or (current.noisy and current is not likelihood):
            current = current.adapted(values)  # this rule sees more of each posterior than the one that placed it
        current = current.at_level(current.level + 1)
        heights, before = current.heights(values), heights
        found = Integral(float(heights.sum()), current.error(heights - before), current)
        if found.error > current.tolerance and current.level >= LAST_PLAIN_LEVEL and can_be_sliced(current):
            return confirmed(sliced(current).adapted(values), values)
        if is_hopeless(found):
            break
    return found


def is_hopeless(integral: Integral) -> bool:
    """Whether finer rules would be costly and still miss the tolerance. Each about halves the error."""
    likelihood = integral.likelihood
    slow = likelihood.noisy and likelihood.work() > MAX_WORK / 20
    slow &= not (likelihood.follows or can_be_sliced(likelihood))  # slices can gain far more than half
    return slow and integral.error > likelihood.tolerance * 2 ** (LEVELS - 1 - likelihood.level)


def accurate_total(likelihood: Likelihood, values: Floats) -> float:
    """The log likelihood, wherever the nodes were."""
    return confirmed(likelihood.at_level(1).adapted(values), values).log_likelihood


def sliced(likelihood: Likelihood) -> Likelihood:
    """The same model on a sliced rule, whose nodes are still to be placed."""
    return SlicedLikelihood(likelihood.panel, likelihood.layout).at_level(FIRST_SLICED_LEVEL)


def of_the_kind(fitted: Likelihood | None, panel: Panel, layout: Layout) -> Likelihood:
    """For other choices or a wider model: sliced if the `fitted` one had to be, and this one can be."""
    plain = Likelihood(panel, layout)
    return sliced(plain) if fitted is not None and fitted.follows and can_be_sliced(plain) else plain
