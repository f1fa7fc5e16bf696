"""The scale on which a parameter is estimated and varies between subjects, which follows from its declaration."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from estimation.likelihood.kernel import IDENTITY, LOG, LOGIT
from ewa_agents.learners.declarations import Parameter, fitted_range

NAMES = {IDENTITY: "value", LOG: "log", LOGIT: "logit"}


class Scale(NamedTuple):
    """A parameter is low + span × link(x)."""

    link: int = IDENTITY
    low: float = 0.0
    span: float = 1.0

    def to_kernel(self, value: float) -> float:
        value = (value - self.low) / self.span
        if self.link == LOG:
            return min(math.log(value), 300) if value > 0 else -1e6
        return float(np.clip(logit(min(max(value, 0), 1)), -1e6, 1e6)) if self.link == LOGIT else value

    def from_kernel(self, x: float) -> float:
        linked = math.exp(x) if self.link == LOG else float(expit(x)) if self.link == LOGIT else x
        return self.low + self.span * linked


def scale_of(parameter: Parameter, varies: bool, unit: float, origin: float = 0.0) -> Scale:
    """The log, logit or plain scale on which a parameter is estimated. A logit is used only if it `varies`.

    `unit` is that of the payoffs, and `origin` is where a parameter without bounds is measured from.
    """
    (low, high), size = fitted_range(parameter), unit**parameter.dimension
    if math.isfinite(high - low):
        return Scale(LOGIT if varies else IDENTITY, low, high - low)
    if math.isfinite(low) or math.isfinite(high):
        return Scale(LOG, low, size) if math.isfinite(low) else Scale(LOG, high, -size)
    return Scale(IDENTITY, origin, size)
