"""Does the model play like the subjects? Statistics of the data against those of play simulated from a fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from estimation.results.fit_result import FitResult
from estimation.results.paths import BAND, ChoicePaths, choice_paths
from estimation.results.play_statistics import Statistic
from estimation.results.tables import ShownAsTables, Table, format_cell

LEVEL = 0.05  # the chance that a true model is said to miss any statistic
MIN_DRAWS = 20
_DEFINITIONS = (
    "Early and late are the first and last third of the periods. Switching is the share of choices unlike the last, "
    "and its spread is across subjects. The longest run of one choice is the mean of the subjects'. Best replies are "
    "to the others' last round, and coordination is a best reply to the same round."
)


@dataclass(frozen=True, eq=False, repr=False)
class GoodnessOfFit(ShownAsTables):
    """What `goodness_of_fit` returns. It prints as a table, with its `verdict` below."""

    paths: ChoicePaths

    def to_frame(self) -> pd.DataFrame:
        """A row per statistic: the `data`, the `model`'s mean and band, and whether it is `missed`."""
        keys = pd.MultiIndex.from_tuples([key[:2] for key in self.paths.statistics], names=["treatment", "statistic"])
        frame = self._frame.set_axis(keys)
        return frame if len(keys.levels[0]) > 1 else frame.droplevel("treatment")

    @property
    def verdict(self) -> str:
        model, frame = self.paths.result.specification.model, self._frame
        if not frame["missed"].any():
            return f"Play simulated from {model} is like the subjects' in all {len(frame)} statistics."
        several = len({key.treatment for key in self.paths.statistics}) > 1
        rows = zip(self.paths.statistics, frame["data"], frame["model"], frame["missed"], strict=True)
        misses = [_in_words(key, data, mean, several) for key, data, mean, missed in rows if missed]
        return f"Play simulated from {model} misses {len(misses)} of {len(frame)} statistics. {' '.join(misses)}"

    def tables(self) -> list[Table]:
        paths, frame = self.paths, self.to_frame()
        frame["missed"] = np.where(frame["missed"], np.where(frame["model"] < frame["data"], "too low", "too high"), "")
        facing = "play each other" if paths.interactive else "face the others' recorded play"
        method = (
            f"In {len(paths.simulated)} repeats of the experiment, players drawn from the fit {facing}, and "
            f"{BAND:.0%} of the repeats lie from lower to upper. A miss is so far out that under {LEVEL:.0%} of the "
            "repeats have any statistic as far."
        )
        title = f"Does the model play like the subjects of role {paths.role}?"
        return [Table(title, frame, [self.verdict, method, _DEFINITIONS])]

    @cached_property
    def _frame(self) -> pd.DataFrame:
        """Misses are judged by the largest standardised distance in each repeat, which allows for their number."""
        values = np.array(list(self.paths.statistics.values())).T
        data, simulated = values[0], values[1:]
        # With the data among the repeats, all are exchangeable, and a statistic that no repeat moves has a spread.
        distances = np.abs(values - values.mean(axis=0)) / values.std(axis=0).clip(1e-9)
        farthest = distances.max(axis=1)
        missed = (farthest[:, None] >= distances[0]).mean(axis=0) < LEVEL
        lower, upper = np.quantile(simulated, [(1 - BAND) / 2, (1 + BAND) / 2], axis=0)
        return pd.DataFrame(
            {"data": data, "model": simulated.mean(axis=0), "lower": lower, "upper": upper, "missed": missed}
        )


def goodness_of_fit(result: FitResult | ChoicePaths) -> GoodnessOfFit:
    """Shares early and late, switching, runs, best replies and coordination: which of them does the model miss?

    Pass `choice_paths(result, ...)` to take in held-out data or other roles' fits, to name one role of a fit of
    several, or to set the number of draws.
    """
    paths = result if isinstance(result, ChoicePaths) else choice_paths(result)
    if len(paths.simulated) < MIN_DRAWS:
        raise ValueError(f"{len(paths.simulated)} simulated paths cannot show a miss. Use draws={MIN_DRAWS} or more.")
    return GoodnessOfFit(paths)


def _in_words(statistic: Statistic, data: float, model: float, name_treatment: bool) -> str:
    low = model < data
    data_text, model_text = (f"{x:.1%}" if statistic.is_share else format_cell(x) for x in (data, model))
    said = {
        "switching": f"its players switch too {'seldom' if low else 'often'}",
        "spread of switching": f"its players are too {'alike' if low else 'unlike'} in how often they switch",
        "longest run": f"its players' longest runs are too {'short' if low else 'long'}",
        "best replies": f"its players best-reply to the last round too {'seldom' if low else 'often'}",
        "coordination": f"its players coordinate too {'seldom' if low else 'often'}",
    }.get(statistic.name, f"its {statistic.name} is too {'low' if low else 'high'}")
    start = f"In treatment {statistic.treatment}, {said}" if name_treatment else said[0].upper() + said[1:]
    return f"{start} ({model_text}, against {data_text} in the data)."
