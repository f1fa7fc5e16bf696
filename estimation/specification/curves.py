"""Smooth curves over strategies that are numbers on a scale, such as prices, guesses or contributions.

A parameter per strategy is then a parabola: `slope` is how far its highest strategy lies above its lowest, and `hump`
how far the middle of the scale lies above the mean of those two.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from estimation.specification.covariates import labels_in, owner_of
from estimation.specification.environment import Environment, Setting
from ewa_agents.learners.declarations import Parameter
from games.arrays import Floats
from games.names import Label

TERMS = ("level", "slope", "hump")
MANY = 8  # strategies, from which `auto` prefers curves
_SMOOTHNESS = 0.5  # the most that neighbours' payoffs may differ, in mean square, against any two strategies'


def curves(strategies: Sequence[Label], with_level: bool) -> dict[str, Floats]:
    """What one unit of each term adds to each strategy. But for the level, the last strategy's is 0."""
    if (numbers := _numbers(strategies)) is None:
        raise ValueError("Smooth curves need three or more strategies that are numbers. Leave smooth out.")
    place = 2 * (numbers - numbers.min()) / np.ptp(numbers) - 1
    terms = {"slope": (place - place[-1]) / 2, "hump": place[-1] ** 2 - place**2}
    return {"level": np.ones(len(place)), **terms} if with_level else terms


def wants_curves(
    environment: Environment, keywords: Mapping[str, Parameter], named: Iterable[str], by_default: bool
) -> bool:
    """Whether to fit curves where the user has not said. `named` are the parameters that she fixed or bounded.

    Naming a curve's term, such as `attraction[slope]`, asks for curves. Naming one strategy's entry rules them out.
    """
    arrays = [name for name in named if owner_of(name) in keywords and keywords[owner_of(name)].per]
    labels = {labels_in(name)[0] for name in arrays}
    if labels.isdisjoint(TERMS):
        return by_default and not labels and all(map(_is_a_long_scale, environment.settings.values()))
    return all(_numbers(one.strategies) is not None for one in environment.settings.values())


def _is_a_long_scale(setting: Setting) -> bool:
    """Whether there are many strategies, all numbers, and near numbers earn alike: codes for actions do not."""
    if len(setting.strategies) < MANY or (numbers := _numbers(setting.strategies)) is None:
        return False
    payoffs = setting.payoffs[numbers.argsort()]
    return bool((np.diff(payoffs, axis=0) ** 2).mean() <= _SMOOTHNESS * 2 * payoffs.var(axis=0).mean())


def _numbers(strategies: Sequence[Label]) -> Floats | None:
    try:
        numbers = np.array(strategies, float)
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() and len(set(numbers.tolist())) == len(numbers) > 2 else None
