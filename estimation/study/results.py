"""A study's table, with a row for each replication, and its summaries."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from estimation.results.tables import Table, format_cell
from estimation.study.folder import Records, StudyFolder
from estimation.study.statistics import COMPANIONS, STATISTICS, summarise_cells
from ewa_agents.runtime.writing import write_csv
from games.names import Label, as_list, pick
from games.toml_files import FilePath, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Truth = Mapping[str, float | str]
ROWS_SHOWN = 120


class StudyResults:
    """What `Study.run` returns: the numbers from every replication. It prints as its summary.

    `axes` and `measures` name the columns of `to_frame`, whose rows are in the grid's order however they were run.
    """

    def __init__(self, cells: Sequence[Mapping[str, Label]], replications: int, records: Records) -> None:
        kept = [records[key] for key in sorted(records) if key[1] <= replications]
        self.cells, self.replications, self.axes = list(cells), replications, list(cells[0])
        self._cell_numbers = np.array([record.cell for record in kept], int)
        labels = pd.DataFrame(self.cells).iloc[self._cell_numbers].reset_index(drop=True)
        values = pd.DataFrame([record.values for record in kept], labels.index, dtype=float)
        labels["replication"] = [record.replication for record in kept]
        labels["seed"] = [record.seed for record in kept]
        errors = pd.Series([record.error or None for record in kept], name="error", dtype="str")
        self._table = pd.concat([labels, values, errors], axis=1)
        companions = {f"{name}.{companion}" for name in values for companion in COMPANIONS}
        self.measures = [name for name in values if name not in companions]

    def to_frame(self) -> pd.DataFrame:
        """A row per replication: its cell, number and seed, what was measured, and the `error` if it failed."""
        return self._table.copy()

    @property
    def failures(self) -> pd.DataFrame:
        """The replications that raised, each with its cell, number, seed and `error`."""
        return self._table.loc[self._table["error"].notna(), [*self.axes, "replication", "seed", "error"]]

    def summary(
        self, measures: str | Sequence[str] | None = None, truth: Truth | None = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """A row per cell and measure. Each `..._error` is a Monte Carlo standard error.

        `failed` counts the replications that raised, and `count` those that gave a number. Bias, RMSE and coverage need
        the true value: a column `name.true`, or `truth`, which maps a measure to a number or to a column's name.
        A p-value at or below `alpha` counts as a rejection.
        """
        if not 0 < alpha < 1:
            raise ValueError(f"alpha must be between 0 and 1, such as 0.05, not {alpha!r}.")
        wanted = self.measures if measures is None else as_list(measures)
        names = [self._measure(name) for name in wanted]
        true = {
            self._measure(name): (
                self._table[pick(value, self._table, "column")] if isinstance(value, str) else number(value, name)
            )
            for name, value in (truth or {}).items()
        }
        # Where nothing was measured, one nameless row for each cell still counts its failures.
        frame = summarise_cells(self._table, self._cell_numbers, list(dict.fromkeys(names)) or [""], true, alpha)
        return pd.DataFrame(self.cells).iloc[frame.index].reset_index(drop=True).join(frame.reset_index(drop=True))

    def path(self, strategy: str) -> pd.DataFrame:
        """The mean path that `Shares` measured: a row per cell and block, with its `first` and `last` period."""
        parts = [found for name in self.measures if (found := re.fullmatch(r"(.*)\[(\d+)(?:-(\d+))?\]", name))]
        strategy = pick(strategy, dict.fromkeys(part[1] for part in parts), "path")
        blocks = {part[0]: (int(part[2]), int(part[3] or part[2])) for part in parts if part[1] == strategy}
        frame = self.summary(list(blocks)).query("count > 0").reset_index(drop=True)
        frame[["first", "last"]] = [blocks[name] for name in frame["measure"]]
        return frame[[*self.axes, "first", "last", "mean", "mean_error"]]

    def plot(
        self,
        measure: str,
        x: str | None = None,
        statistic: str | None = None,
        ax: "Axes | None" = None,
        truth: Truth | None = None,
        alpha: float = 0.05,
    ) -> "Axes":
        """A statistic against one axis of the grid, with a line for each combination of the others.

        By default it is a p-value's rejection rate, which makes a power curve, or any other measure's mean.
        """
        from estimation.study.curves import plot_curves

        frame = self.summary(measure, truth, alpha)
        known = [name for name in STATISTICS if name in frame]
        statistic = pick(statistic or ("rejection" if "rejection" in known else "mean"), known, "statistic")
        if not self.axes:
            raise ValueError("This study has no grid, so there is nothing to plot against. Use summary().")
        return plot_curves(frame, self.axes, pick(x or self.axes[0], self.axes, "axis"), statistic, ax)

    def save(self, folder: FilePath) -> None:
        """Write the table as results.csv and the summary as summary.csv."""
        write_csv(Path(folder, "results.csv"), self._table)
        write_csv(Path(folder, "summary.csv"), self.summary())

    def describe_failures(self) -> str:
        """How many replications failed, and the commonest reasons. It is "" if none did."""
        if not (reasons := Counter(self._table["error"].dropna())):
            return ""
        commonest = "".join(f"\n  {count:,} × {reason}" for reason, count in reasons.most_common(3))
        return f"{reasons.total():,} of {len(self._table):,} replications failed, and enter no statistic:{commonest}"

    def __repr__(self) -> str:
        return self._shown().to_text()

    def _repr_html_(self) -> str:
        return self._shown().to_html()

    def _shown(self) -> Table:
        frame = self.summary()
        shown = frame.head(ROWS_SHOWN).copy()
        for axis in self.axes:
            shown[axis] = [f"{axis} = {label}" for label in shown[axis]]
        shown = shown.set_index([*self.axes, "measure"])
        for name in (name for name in STATISTICS if name in shown):
            pairs = zip(shown[name], shown.pop(f"{name}_error"), strict=True)
            shown[name] = [" ± ".join(filter(None, map(format_cell, pair))) for pair in pairs]
        notes = ["± is the Monte Carlo standard error.", self.describe_failures()]
        if "rejection" in shown:
            notes.append("Rejection rates are at the 5% level.")
        if len(frame) > ROWS_SHOWN:
            notes.append(f"These are the first {ROWS_SHOWN} of the summary's {len(frame):,} rows.")
        title = f"{len(self._table):,} of {len(self.cells) * self.replications:,} replications"
        return Table(title, shown.drop(columns=["replications", "median"]), list(filter(None, notes)))

    def _measure(self, name: str) -> str:
        if not self.measures:
            raise ValueError(f"Nothing was measured. {self.describe_failures()}")
        return pick(f"measured.{name}" if f"measured.{name}" in self.measures else name, self.measures, "measure")


def load_study_results(folder: FilePath) -> StudyResults:
    """The results that a study's folder holds so far. It may be read while the study runs."""
    store = StudyFolder(folder)
    manifest = store.manifest()
    return StudyResults(manifest["cells"], manifest["replications"], store.records(manifest["fingerprint"]))
