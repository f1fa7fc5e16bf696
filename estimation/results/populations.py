"""The players that a fit describes in the treatment and the role that a user names."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from estimation.specification.covariates import Covariate
from estimation.specification.environment import Setting
from estimation.specification.layout import Layout
from games.arrays import Floats
from games.names import pick


def settings_named(settings: Sequence[Setting], treatment: str | None, role: str | None) -> list[int]:
    """The positions of the settings with this treatment and this role. None stands for any."""
    numbered = dict(enumerate(settings))
    for what, wanted in (("treatment", treatment), ("role", role)):
        if wanted is not None:
            wanted = pick(wanted, dict.fromkeys(getattr(one, what) for one in numbered.values()), what)
            numbered = {k: one for k, one in numbered.items() if getattr(one, what) == wanted}
    return list(numbered)


def one_setting(layout: Layout, params: Mapping[str, float], numbers: list[int], ignore_initial: bool) -> int:
    """One of the settings `numbers`, to stand for them all. Raises if the players differ between them."""
    spec, settings, values = layout.spec, [layout.settings[k] for k in numbers], layout.values_of(params)
    starting = [k for k in numbers if len(layout.initial[layout.treatments[k]])] or numbers
    rows = np.hstack([layout.rows(values, k) for k in range(spec.classes)])[starting]
    unlike = not ignore_initial and ((rows != rows[0]).any() or len({one.strategies for one in settings}) > 1)
    for what in ("treatment", "role"):
        labels = list(dict.fromkeys(getattr(one, what) for one in settings))
        moves = any(what in own for own in spec.covariates.values()) or (what == "treatment" and spec.by)
        if len(labels) > 1 and (unlike or moves):
            raise ValueError(f"The players differ by {what}. Say which with {what}=: {labels}.")
    return starting[0]


def covariate_sample(
    coding: Sequence[Covariate], subjects: pd.DataFrame, setting: Setting, given: Mapping[str, Any]
) -> Floats:
    """These subjects' covariates [subject, term] in the setting's first part, with the values `given` in place."""
    values = {one.name: one.levels[0] for one in coding if one.name == "part"}
    values |= {"role": setting.role, "treatment": setting.treatment}
    for name, value in given.items():
        if np.ndim(value) or pd.isna(value):
            raise ValueError(f"The covariate {name} must be one number or text, not {value!r}.")
        values[pick(name, [one.name for one in coding], "covariate")] = value
    return np.hstack([one.columns(subjects.assign(**values)[one.name].to_numpy()) for one in coding])
