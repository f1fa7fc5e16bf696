"""What every replication shares: running its parts' studies, and writing the tables, figures and report."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from estimation import Study, StudyResults
from estimation.results.tables import Table
from ewa_agents import History
from ewa_agents.runtime.writing import replacing, write_csv
from ewa_lab.replications.agreement import AgreementTable, disagreements
from ewa_lab.report import Block, Heading, Picture, write_report
from games.names import pick

FEW_SAMPLES = 20


@dataclass
class PaperRun:
    """`samples` replaces each study's own number, and `how` holds keywords of `Study.run`."""

    out: Path
    samples: int | None = None
    seed: int = 0
    how: Mapping[str, Any] = field(default_factory=dict)
    data: History | None = None
    tell: Callable[[str], object] = lambda text: None
    results: dict[str, StudyResults] = field(default_factory=dict)

    def study(self, name: str, samples: int, **design: Any) -> pd.DataFrame:
        """The samples that succeeded. The study is run, or resumed, in a folder of this name."""
        if name not in self.results:
            study = Study(**design, replications=self.samples or samples, seed=self.seed)
            self.results[name] = study.run(self.out / "studies" / name, **self.how)
        table = self.results[name].to_frame()
        succeeded = table[table["error"].isna()]
        if succeeded.empty:
            raise ValueError(f"The study {name} gave nothing. {self.results[name].describe_failures()}")
        return succeeded


@dataclass(frozen=True)
class NamedPicture(Picture):
    name: str


Item = str | AgreementTable | NamedPicture


@dataclass(frozen=True)
class Paper:
    name: str
    title: str
    introduction: Callable[[PaperRun], Iterable[str]]
    parts: Mapping[str, tuple[str, Callable[[PaperRun], Iterable[Item]]]]  # {name: (heading, what stands under it)}
    titled: Callable[[PaperRun, str], str] = lambda run, title: title  # adds what every table must say


def replicate_paper(paper: Paper, run: PaperRun, parts: Sequence[str] = (), command: str | None = None) -> str:
    """Run these parts, or all, and write their files. Returns a few lines on what was found and where it is."""
    wanted = {pick(name, paper.parts, "part") for name in parts} or set(paper.parts)
    for folder in ("tables", "figures"):
        (run.out / folder).mkdir(parents=True, exist_ok=True)
    body: list[Block] = []
    comparisons: list[AgreementTable] = []
    for name, (heading, make) in paper.parts.items():
        if name in wanted:
            start, items = time.perf_counter(), list(make(run))
            body += [Heading(heading), *(_saved(item, run.out) for item in items)]
            comparisons += [item for item in items if isinstance(item, AgreementTable)]
            run.tell(f"{name}: {time.perf_counter() - start:.0f} s")

    differing, title = disagreements(comparisons), paper.titled(run, "Values beyond the allowed gap")
    write_csv(run.out / "tables" / "disagreements.csv", differing.reset_index().assign(about=title))
    compared = sum(value.agrees is not None for table in comparisons for *_, value in table.entries())
    failures = [f"{name}: {text}" for name, found in run.results.items() if (text := found.describe_failures())]
    verdict = f"Of {compared:,} values that can be compared, {len(differing):,} disagree."
    if (run.samples or FEW_SAMPLES) < FEW_SAMPLES and run.results:
        verdict += f" With {run.samples} samples the errors are rough, and many disagreements are chance."
    if left_out := [name for name in paper.parts if name not in wanted]:
        verdict += f" Parts not run: {', '.join(left_out)}."
    blocks: list[Block] = [*paper.introduction(run), verdict, *failures, *body, Heading("Every disagreement")]
    blocks.append(Table(title, differing) if len(differing) else "There is none.")
    if run.results:
        blocks += [Heading("Studies"), _studies(run)]
    write_report(run.out / "report.html", paper.title, blocks, command)
    return "\n".join([verdict, *failures, f"Saved {run.out / 'report.html'}, with tables/ and figures/ beside it."])


def _saved(item: Item, out: Path) -> Block:
    if isinstance(item, AgreementTable):
        write_csv(out / "tables" / f"{item.name}.csv", item.to_frame())
        return item.to_table()
    if isinstance(item, NamedPicture):
        with replacing(out / "figures" / f"{item.name}.png") as temporary:
            item.figure.savefig(temporary, dpi=150)
    return item


def _studies(run: PaperRun) -> Table:
    rows = {name: (len(found.cells), found.replications, len(found.failures)) for name, found in run.results.items()}
    frame = pd.DataFrame(list(rows.values()), list(rows), ["cells", "samples in each", "failed"])
    return Table(
        f"Simulated with seed {run.seed}", frame, ["Each sample's seed and estimates are in studies/NAME/results.csv."]
    )
