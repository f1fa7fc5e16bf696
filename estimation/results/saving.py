"""Saving a result: as versioned JSON, which names its learner and holds no code, or as a table."""

import json
import os
from dataclasses import fields
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ewa_agents.runtime.writing import write_csv, write_text

FORMAT, FORMAT_VERSION = "ewa-agents fit", 2
EXPORTS = (".json", ".csv", ".tex")
PLAIN = ("log_likelihood", "n_parameters", "n_subjects", "n_choices", "params", "search", "fingerprint")
OPTIONAL = ("first_period", "n_stale", "experience")  # version 0.1.0 did not write them
DESIGN = ("carry", "covariates", "coding", "roles", "smooth")  # a fit that uses none of these is saved as version 1


class Exportable(Protocol):
    def to_dict(self) -> Any: ...
    def to_frame(self) -> pd.DataFrame: ...
    def to_latex(self) -> str: ...


def save_tables(result: Exportable, path: str | os.PathLike[str]) -> None:
    match Path(path).suffix.lower():
        case ".json":
            write_text(path, json.dumps(result.to_dict(), indent=1, allow_nan=False))
        case ".csv":
            write_csv(path, result.to_frame().reset_index())
        case ".tex":
            write_text(path, result.to_latex() + "\n")
        case _:
            raise ValueError(f"Cannot tell how to save {path}. End its name in {', '.join(EXPORTS)}.")


def result_to_dict(result: Any) -> dict[str, Any]:
    """`result` is a `FitResult`."""
    errors = result.errors
    spec = {one.name: getattr(result.specification, one.name) for one in fields(result.specification) if one.compare}
    # JSON has no infinity, so an open bound and a marked error are null.
    spec["bounds"] = {
        name: [end if np.isfinite(end) else None for end in pair] for name, pair in spec["bounds"].items()
    }
    spec |= {"roles": result.roles if len(result.roles) > 1 else None, "smooth": spec["smooth"] or None}
    spec = {name: value for name, value in spec.items() if name not in DESIGN or value not in (None, {}, ())}
    return {
        "format": FORMAT,
        "format_version": 1 if spec.keys().isdisjoint(DESIGN) else FORMAT_VERSION,
        "role": result.role,
        "estimator": result.specification.estimator,
        **{name: getattr(result, name) for name in (*PLAIN, *OPTIONAL)},
        "scales": result.scales,
        "aic": result.aic,
        "bic": result.bic,
        "std_errors": {name: None if name in result.flags else error for name, error in errors.std_errors.items()},
        "flags": result.flags,
        "independent": errors.independent,
        "clusters": errors.clusters,
        "design_effects": errors.design_effects,
        "combinations": {name: one._asdict() for name, one in errors.combinations.items()},
        "intervals": [[name, level, *ends] for (name, level), ends in result.intervals.items()],
        "specification": spec,
        "games": {treatment: game.to_dict() for treatment, game in result.games.items()},
        "initial": {treatment: values.tolist() for treatment, values in result.initial.items()},
        "subjects": _columns(result.subjects),
        **({"clustered_on": result.clustered_on} if spec["estimator"] == "individual" else {}),
        **_covariates(result),
        "pooled": None if result.pooled is result else result_to_dict(result.pooled),
    }


def _covariates(result: Any) -> dict[str, Any]:
    """What a summary says of the covariates, which a result without its data could not work out."""
    if not result.specification.covariates:
        return {}
    wider = result.with_lam_free
    return {"effects": _columns(result.effects().reset_index()), "with_lam_free": wider and result_to_dict(wider)}


def _columns(frame: pd.DataFrame) -> dict[Any, list[Any]]:
    """JSON has no NaN."""
    return {name: [None if pd.isna(one) else one for one in own] for name, own in frame.to_dict("list").items()}
