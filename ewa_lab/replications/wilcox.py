"""Wilcox (2006), part by part: what each study gave, beside what he found."""

from collections.abc import Iterator, Mapping

import pandas as pd

from ewa_agents import EWAAgent
from ewa_lab.replications import wilcox_published as published
from ewa_lab.replications import wilcox_studies as studies
from ewa_lab.replications.agreement import STANDARD_ERRORS, AgreementTable, ComparedValue, per_hundred, statistic
from ewa_lab.replications.paper import Item, NamedPicture, Paper, PaperRun
from ewa_lab.replications.wilcox_figures import bias_square, stag_hunt_panels, stag_path

SYMBOLS = {"delta": "δ", "phi": "φ", "kappa": "κ", "eta": "η", "lam": "λ", "z0": "z₀", "attraction": "z₀"}
STATISTICS = {"mean": "mean", "median": "median", "std": "s.d."}
FLOORS = {"delta": 0.02, "phi": 0.01, "kappa": 0.02, "lam": 0.01}
BARS = "Bars reach two Monte Carlo errors each way."
INDEPENDENT = "independent run"


def introduction(run: PaperRun) -> Iterator[str]:
    yield (
        "Wilcox (2006), Econometrica 74(5), shows that a pooled fit mistakes unlike belief learners for reinforcement "
        "learners. As in the paper, a sample has 40 row and 40 column players who meet round-robin for 36 periods, and "
        f"the row players are fitted with free initial attractions. Each cell has {run.samples or published.SAMPLES} "
        f"samples; the paper's have {published.SAMPLES}."
    )
    yield (
        "± is the Monte Carlo standard error. A value agrees with the one in brackets if it is within "
        f"{STANDARD_ERRORS} of their combined standard errors, or within 0.02 (0.01 for φ and λ, 5 for a count in "
        "100). Where the paper gives no error, its samples are taken to vary as ours do."
    )
    yield (
        "Figures 3 and 4 were missing from the copy of the paper at hand, so of their values only those in the text "
        "are compared as published. All are also compared with an independent run: a separate program written from "
        "the paper, under the same assumptions."
    )


def table_2(run: PaperRun) -> Iterator[Item]:
    samples = studies.table_2(run)
    tables: dict[str, dict[str, dict[str, ComparedValue]]] = {name: {} for name in studies.PARAMETERS}
    for (level, delta), own in samples.groupby(["heterogeneity", "delta"], sort=False):
        figures, only = published.TABLE_2[level, delta], level[5:-1]
        row = f"{f'HIGH[{SYMBOLS[only]}]' if only else level}, δ = {delta:g}"
        for k, name in enumerate(studies.PARAMETERS):
            theirs = dict(zip(STATISTICS, figures[3 * k : 3 * k + 3], strict=True))
            tables[name][row] = {
                f"{SYMBOLS[name]}: {label}": statistic(own[f"pooled.{name}"], kind, 3 if name in ("phi", "lam") else 2)
                .against(theirs[kind], published.SAMPLES, FLOORS[name], theirs["std"] if kind == "mean" else None)
                for kind, label in STATISTICS.items()
            }  # fmt: skip
        contests = {
            "WFP beats GRL": own["pooled.belief.log_likelihood"] > own["pooled.reinforcement.log_likelihood"],
            "EWA beats WFP": own["pooled.belief.p_value"] < 0.05,
            "EWA beats GRL": own["pooled.reinforcement.p_value"] < 0.05,
        }
        for (contest, won), count in zip(contests.items(), figures[-3:], strict=True):
            tables["delta"][row][contest] = per_hundred(won, count)

    notes = [
        "The counts are out of 100 samples. WFP is the belief model and GRL the reinforcement model. EWA beats one "
        "if a χ²(2) test rejects it at 5%. In HIGH[β], both roles vary in β alone.",
        "The running text gives 0.46, 0.33, 0.29 and 0.05 for LOW. That contradicts the table, which is used here.",
    ]
    yield AgreementTable(
        "table-2-delta", "Table II: pooled estimates of δ, and contests of fit", tables["delta"], notes
    )
    high = samples.query("heterogeneity == 'HIGH' and delta == 1")
    zeros = {"HIGH, δ = 1": {"in 100 samples": per_hundred(high["pooled.delta"] < 0.005, published.ZEROS_IN_HIGH)}}
    yield AgreementTable("table-2-zeros", "How often the estimate of δ is 0", zeros)
    for name, mean in (("phi", 0.85), ("kappa", 0.1), ("lam", 0.1)):
        yield AgreementTable(f"table-2-{name}", f"Table II: {SYMBOLS[name]}, whose true mean is {mean}", tables[name])


def column_players(run: PaperRun) -> Iterator[Item]:
    means = _means(_estimates(studies.column_players(run)), {"pooled": published.COLUMN_PLAYERS})
    yield AgreementTable("note-16", "Note 16: mean estimates of the column players' δ in HIGH", means)


def figure_3(run: PaperRun) -> Iterator[Item]:
    yield (
        "Assumed: q* = 0.6 in the bottom row, which the text implies but does not state; z₀ normal with mean 4.15, so "
        "that stag starts at 0.55, and the coefficient of variation 0.8 that it has in pennies; and two populations "
        "of 40, one of them fitted. λ is half of HIGH's, as note 18 says."
    )
    samples = studies.figure_3(run)
    yield NamedPicture(
        stag_hunt_panels(samples), "Figure 3. Adjustment paths and pooled estimates at δ = 1.", "figure-3"
    )
    paths: dict[str, dict[str, ComparedValue]] = {}
    others: dict[str, dict[str, ComparedValue]] = {}
    for (threshold, premium), own in samples.groupby(["threshold", "premium"], sort=False):
        mean, theirs = statistic(own["pooled.delta"]), published.FIGURE_3.get((threshold, premium))
        row = {f"stag in {block}": statistic(shares, decimals=3) for block, shares in stag_path(own).items()}
        paths[f"q* = {threshold / 100}, R = {premium}"] = row | {
            "δ: mean": mean.against(theirs, published.SAMPLES, 0.02)
        }
        other = mean.against(published.INDEPENDENT_FIGURE_3[threshold][premium], published.INDEPENDENT_SAMPLES, 0.02)
        others.setdefault(f"q* = {threshold / 100}", {})[f"R = {premium}"] = other
    yield AgreementTable("figure-3", "Figure 3: paths and mean pooled estimates", paths)
    yield AgreementTable(
        "figure-3-independent", f"Figure 3: mean δ beside the {INDEPENDENT}", others, source=INDEPENDENT
    )


def figure_4(run: PaperRun) -> Iterator[Item]:
    estimates = _estimates(studies.figure_4(run))
    yield NamedPicture(bias_square(estimates), f"Figure 4. The estimators in HIGH. {BARS}", "figure-4")
    means = _means(estimates, published.INDEPENDENT_FIGURE_4, published.INDEPENDENT_SAMPLES)
    notes = [f"The integrals use his {studies.NODES} Gauss–Hermite nodes. The samples are those of Table II."]
    yield AgreementTable("figure-4", "Figure 4: mean estimates of δ in HIGH", means, notes, INDEPENDENT)

    low, high = published.FIGURE_4_SD
    spreads: dict[str, dict[str, ComparedValue]] = {}
    for estimator in studies.ESTIMATORS:
        for delta, own in estimates[estimator].groupby(level=0, sort=False):
            sd = statistic(own, "std")
            nearest = None if low <= sd.reproduced <= high else min(max(sd.reproduced, low), high)
            spreads.setdefault(f"δ = {delta:g}", {})[estimator] = sd.against(nearest, published.SAMPLES, 0.02)
    notes = [f"Section 5 puts them between {low} and {high}. One outside is compared with the nearer end."]
    yield AgreementTable("figure-4-sd", "Standard deviations of the estimates of δ", spreads, notes)


def random_coefficients(run: PaperRun) -> Iterator[Item]:
    varying = ", ".join(SYMBOLS[name] for name in EWAAgent.search_hints.random_coefficients or ())
    yield f"Not in the paper. On the samples of figure 4, this estimator lets {varying} vary between subjects."
    estimates = _estimates(studies.figure_4(run)) | _estimates(studies.random_coefficients(run))
    caption = f"Figure 4 with random coefficients added. {BARS}"
    yield NamedPicture(bias_square(estimates), caption, "figure-4-random-coefficients")
    accuracy = _accuracy({name: estimates[name] for name in ("mixed", "random-coefficients")})
    yield AgreementTable("random-coefficients", "Estimates of δ in HIGH", accuracy)


def stag_hunt_mixed(run: PaperRun) -> Iterator[Item]:
    estimates, title = _estimates(studies.stag_hunt_mixed(run)), "Mean estimates of δ where q* = 0.9 and R = 50"
    notes = ["The assumptions are those of figure 3."]
    yield AgreementTable("stag-hunt-mixed", title, _means(estimates, {"mixed": published.STAG_HUNT_MIXED}), notes)
    others = _means(estimates, {"mixed": published.INDEPENDENT_STAG_HUNT_MIXED}, published.INDEPENDENT_SAMPLES)
    yield AgreementTable(
        "stag-hunt-mixed-independent", f"{title}, beside the {INDEPENDENT}", others, source=INDEPENDENT
    )


def phi_types(run: PaperRun) -> Iterator[Item]:
    yield (
        "Section 5 mixes Cournot players (φ = 0), fictitious players (φ = 1) and players with φ in a small interval "
        "between, and gives neither the shares nor the interval. Assumed: 13, 13 and 14 players in each role, φ "
        "uniform from 0.8 to 0.9, and all else as in HIGH."
    )
    theirs = {delta: delta + published.PHI_TYPES_BIAS for delta in published.DELTAS if delta < 1}
    means = _means(_estimates(studies.phi_types_mixed(run)), {"mixed": theirs})
    notes = [f"He reports only that the estimate is about {published.PHI_TYPES_BIAS} too high, except at δ = 1."]
    yield AgreementTable("phi-types", "Mean estimates of δ among distinct φ types", means, notes)


def latent_class(run: PaperRun) -> Iterator[Item]:
    yield (
        "Section 5 suggests this estimator and does not try it: three latent classes, with lognormal λ in each. Its "
        "estimate is the mean of the classes' δ, weighted by their shares. The samples are those of the φ types."
    )
    estimates = _estimates(studies.phi_types_mixed(run)) | _estimates(studies.phi_types_latent(run))
    yield NamedPicture(bias_square(estimates), f"Two estimators among distinct φ types. {BARS}", "latent-class")
    yield AgreementTable("latent-class", "Estimates of δ among distinct φ types", _accuracy(estimates))


def _estimates(samples: pd.DataFrame) -> dict[str, pd.Series]:
    """Each estimator's estimates of δ, indexed by the true δ."""
    by_truth = samples.set_index("delta")
    return {name.removesuffix(".delta"): by_truth[name] for name in by_truth if name.endswith(".delta")}


def _means(
    estimates: Mapping[str, pd.Series],
    references: Mapping[str, Mapping[float, float]],
    samples: int = published.SAMPLES,
) -> dict[str, dict[str, ComparedValue]]:
    rows: dict[str, dict[str, ComparedValue]] = {}
    for estimator, values in estimates.items():
        for delta, own in values.groupby(level=0, sort=False):
            theirs = references.get(estimator, {}).get(delta)
            rows.setdefault(f"δ = {delta:g}", {})[estimator] = statistic(own).against(theirs, samples, FLOORS["delta"])
    return rows


def _accuracy(estimates: Mapping[str, pd.Series]) -> dict[str, dict[str, ComparedValue]]:
    rows: dict[str, dict[str, ComparedValue]] = {}
    for estimator, values in estimates.items():
        for delta, own in values.groupby(level=0, sort=False):
            columns = {"mean": statistic(own), "mean absolute error": statistic((own - delta).abs())}
            rows.setdefault(f"δ = {delta:g}", {}).update({f"{estimator}: {k}": v for k, v in columns.items()})
    return rows


PAPER = Paper(
    "wilcox-2006",
    "Wilcox (2006): Theories of learning in games and heterogeneity bias",
    introduction,
    {
        "table-2": ("Table II", table_2),
        "column-players": ("Column players", column_players),
        "figure-3": ("Figure 3", figure_3),
        "figure-4": ("Figure 4", figure_4),
        "stag-hunt-mixed": ("Mixed fits in the stag hunt", stag_hunt_mixed),
        "phi-types": ("Distinct φ types", phi_types),
        "random-coefficients": ("Random coefficients", random_coefficients),
        "latent-class": ("Latent classes", latent_class),
    },
)
