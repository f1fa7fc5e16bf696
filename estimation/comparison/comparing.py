"""Fit rival theories to the same choices, and score them in and out of sample."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import permutations
from typing import Any

import pandas as pd

from estimation.comparison.contest import Contest, Standings
from estimation.comparison.holdout import Holdout, Mask, Split
from estimation.comparison.leads import lead_errors, subject_log_likelihoods
from estimation.comparison.result import HEADINGS, Comparison
from estimation.comparison.rivals import named_rivals, options_for, parameter_options, rows_of
from estimation.fitting import specify
from estimation.inference.likelihood_ratio import likelihood_ratio_test, why_not_nested
from estimation.results.design import describe_design
from estimation.specification.curves import wants_curves
from ewa_agents.history.history import History
from ewa_agents.learners.foregone import FOREGONE_RULES
from ewa_agents.learners.library import Model
from games.arrays import Floats
from games.names import whole_number


def compare(
    history: History,
    role: str | Sequence[str] | None = None,
    estimator: str | None = None,
    holdout: Holdout = "periods",
    *,
    share: float = 0.3,
    models: Model | Iterable[Model] | None = None,
    foregone: str | None = None,
    initial: str | Sequence[float] = "free",
    fix: Mapping[str, Any] | None = None,
    bounds: Mapping[str, Sequence[float]] | None = None,
    by: str | Iterable[str] | None = None,
    vary: str | Iterable[str] | None = None,
    classes: int | None = None,
    nodes: int | None = None,
    starts: int | None = None,
    carry: float | str | None = None,
    covariates: Mapping[str, str | Iterable[str]] | None = None,
) -> Comparison:
    """Which theory explains the choices of a role, or of several? The same call always gives the same result.

    estimator: as for `fit`. By default "mixed", with smooth curves where "auto" would have them. "pooled" favours
        reinforcement (Wilcox 2006).
    holdout: "periods" predicts the last `share` of the periods, and "groups" that share of each treatment's matching
        groups. None fits everything. A number is a share of the periods. A treatment's name, or a list of them, holds
        out those whole games.
    models: any of `fit`'s, classes too, and "random", "own-frequencies", "nash" and "qre". "all" is the library.
        By default "ewa", "ewa+habit", "belief", "reinforcement", "q-learning", "self-tuning" and those four.
    foregone: one rule for every model. By default, under partial feedback, EWA has a row for each rule.

    The rest is passed to `fit`. A model ignores what `fix`, `bounds`, `by`, `vary` and `covariates` say of a parameter
    that it lacks or holds.
    """
    common: dict[str, Any] = {"estimator": "mixed" if estimator is None else estimator}
    common |= {"initial": initial, "classes": classes, "nodes": nodes}
    common |= {} if carry is None else {"carry": carry}
    spec = specify(history, role, foregone=foregone or "average", **common)
    learners, benchmarks = named_rivals(models)
    options = parameter_options(learners, fix=fix, bounds=bounds, by=by, vary=vary, covariates=covariates)
    guessing = any(game.feedback != "full" for game in history.games.values())
    rows = rows_of(learners, FOREGONE_RULES if guessing and foregone is None else (), spec.foregone[0])
    common["estimator"] = spec.estimator
    named = [*options.get("fix", ()), *options.get("bounds", ())]
    if estimator is None and wants_curves(spec.environment, spec.keywords, named, by_default=True):
        common["smooth"] = True
    rivals: dict[str, dict[str, Any]] = {
        name: common | {"model": learner, "foregone": rule} | options_for(learner, spec.environment, options)
        for name, (learner, rule) in rows.items()
    }
    starts = None if starts is None else whole_number(starts, "starts")
    contest = Contest(
        {"role": spec.roles, "initial": initial, "carry": carry}, holdout, share, rivals, benchmarks, starts
    )
    split, fits, scored, left_out, table = standings = contest.hold(history)

    notes = [split.describe(), *describe_design(spec, list(spec.environment.settings.values()), history.has_parts)]
    if split.holdout == "treatments" and fits and spec.initial == "free":
        notes.append(
            "A held-out game starts from equal attractions, unless a fitted one has its payoffs. To predict its first "
            "period too, use initial='cognitive-hierarchy'."
        )
    if any(one.specification.smooth for one in fits.values()):
        notes.append("Initial attractions and lasting effects are smooth curves over the strategies.")
    if guessing and fits:
        notes.append(f"Where a row names no rule for foregone payoffs, it is {spec.foregone[0]!r}.")
    for option, done in {"fix": "fixed", "bounds": "bounded"}.items():
        for parameter in options.get(option, ()):
            reached = [name for name in fits if parameter in rivals[name][option]]
            notes.append(f"{parameter} is {done} as asked in {', '.join(reached) or 'no model: none estimates it'}.")
    accuracy, by_subject = zip(*contest.each(split, partial(_predict, standings), list(table.index), ""), strict=True)
    table = table.join(pd.DataFrame(accuracy, table.index))
    return Comparison(
        role=spec.role,
        games=tuple(dict.fromkeys(game.name for game in history.games.values())),
        estimator=spec.estimator,
        holdout=split.holdout,
        share=float(share),
        table=table[[name for name in HEADINGS if name in table]],
        params={name: dict(one.params) for name, one in (*fits.items(), *scored.items())},  # type: ignore[attr-defined]
        fits=fits,
        tests={
            (narrow, wide): likelihood_ratio_test(fits[narrow], fits[wide])
            for narrow, wide in permutations(fits, 2)
            if why_not_nested(fits[narrow], fits[wide]) is None
        },
        left_out=left_out,
        notes=(*notes, *(benchmark.note for benchmark in scored.values() if benchmark.note)),
        lead_errors=lead_errors(standings, dict(zip(table.index, by_subject, strict=True))),
        contest=contest,
        history=history,
    )


def _predict(standings: Standings, name: str) -> tuple[dict[str, float], Floats]:
    """A row's hit rates and squared deviations, and each subject's log likelihood."""
    split, result = standings.split, standings.fits.get(name)
    probabilities = result.predict(split.history, split.roles) if result else standings.benchmarks[name].probabilities
    row = _accuracy(split, probabilities, split.fitted)
    if split.predicts:
        row |= {f"{measure}_out": value for measure, value in _accuracy(split, probabilities, split.held_out).items()}
    return row, subject_log_likelihoods(split, probabilities, result)


def _accuracy(split: Split, probabilities: Floats, scored: Mask) -> dict[str, float]:
    given, chosen = split.given_and_chosen(probabilities, scored)
    likeliest = given >= given.max(axis=1, keepdims=True) - 1e-9
    return {
        "hit_rate": (likeliest[chosen] / likeliest.sum(axis=1)).mean(),  # a tie counts as a guess among the tied
        "msd": (((given - chosen) ** 2).sum(axis=1) / split.sizes[split.settings[scored]]).mean(),
    }
