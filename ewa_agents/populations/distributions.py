"""Drawing from SciPy's distributions, both the classic ones (`stats.norm`) and the newer (`stats.Normal`)."""

from typing import Any

import numpy as np

from games.arrays import Floats


def is_distribution(value: Any) -> bool:
    # A pandas Series can be sampled too, but has no cdf.
    return hasattr(value, "rvs") or (hasattr(value, "sample") and hasattr(value, "icdf"))


def draw_from(distribution: Any, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    if hasattr(distribution, "rvs"):
        return np.asarray(distribution.rvs(size=shape, random_state=rng), float)
    return np.asarray(distribution.sample(shape, rng=rng), float)
