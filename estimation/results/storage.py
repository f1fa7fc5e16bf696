"""Opening a saved fit: alone, or together with its data and its learner's class."""

import json
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from estimation.inference.standard_errors import Determined, Errors, Marked
from estimation.likelihood.panel import Panel, build_panel
from estimation.results.fingerprints import experience_fingerprint, game_fingerprint
from estimation.results.fit_result import FitResult
from estimation.results.individual import IndividualResult
from estimation.results.robustness import Check
from estimation.results.saving import FORMAT, FORMAT_VERSION, OPTIONAL, PLAIN
from estimation.search.maximum import height_at, maximise
from estimation.specification.covariates import Covariate
from estimation.specification.environment import Environment
from estimation.specification.specification import Specification, theories_in
from ewa_agents.history.history import History
from ewa_agents.history.period_numbers import first_period
from ewa_agents.learners.library import Model, learner_class
from games import Game

MAX_BYTES = 500_000_000
Loaded = TypeVar("Loaded")


def result_from_dict(data: dict[str, Any], classes: Sequence[Model] = ()) -> FitResult:
    """`classes` are the user's own, which the data only name."""
    games = {treatment: Game.from_dict(game) for treatment, game in data["games"].items()}
    spec: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in data["specification"].items()}
    spec["bounds"] = {
        name: (-np.inf if low is None else low, np.inf if high is None else high)
        for name, (low, high) in spec["bounds"].items()
    }
    spec["covariates"] = {name: tuple(own) for name, own in spec.get("covariates", {}).items()}
    spec["coding"] = tuple(Covariate(name, tuple(levels), *rest) for name, levels, *rest in spec.get("coding", ()))
    environment = Environment(games, spec.pop("roles", spec["role"]))
    result = (IndividualResult if spec["estimator"] == "individual" else FitResult)(
        specification=Specification(**spec, known=_known(spec["model"], classes), environment=environment),
        games=games,
        initial={treatment: np.array(values) for treatment, values in data["initial"].items()},
        intervals={(name, level): (low, high) for name, level, low, high in data["intervals"]},
        **{name: data[name] for name in PLAIN},
        **{name: data[name] for name in OPTIONAL if name in data},
    )
    std_errors = data["std_errors"] | {name: Marked(reason) for name, reason in data["flags"].items()}
    combinations = {name: Determined(**one) for name, one in data.get("combinations", {}).items()}
    vars(result).update(
        errors=Errors(std_errors, data["independent"], data["clusters"], data["design_effects"], None, combinations),
        subjects=_frame(data["subjects"]),
        checks={add_on: Check(**check) for add_on, check in data.get("checks", {}).items()},
        pooled=result_from_dict(data["pooled"], classes) if data["pooled"] else result,
    )
    vars(result).update({name: data[name] for name in ("scales", "clustered_on") if name in data})
    if "effects" in data:
        wider = data["with_lam_free"] and result_from_dict(data["with_lam_free"], classes)
        vars(result).update(_effects=_frame(data["effects"]).set_index("coefficient"), with_lam_free=wider)
    return result


def _frame(columns: dict[str, list[Any]]) -> pd.DataFrame:
    return pd.DataFrame({name: [np.nan if one is None else one for one in own] for name, own in columns.items()})


def _known(model: str, classes: Sequence[Model]) -> tuple[Any, ...]:
    """The class of each theory in `model`, from the user's `classes` or the library. It is empty if one is unknown."""
    own = {learner.model_name: learner for learner in map(learner_class, classes)}
    try:
        parts = [name.split("+") for name in theories_in(model)]
        return tuple(own.get("+".join(part)) or learner_class(own.get(part[0], part[0]), *part[1:]) for part in parts)
    except ValueError:
        return ()


def read_versioned(path: str | os.PathLike[str], kind: str, version: int) -> list[dict[str, Any]]:
    """The one or more objects of a JSON file, each checked to be of this format and no newer than `version`."""
    path = Path(path).expanduser()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES:,} bytes")
        data = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise ValueError(f"Cannot read {path}: {error}. Name a JSON file that `save` wrote.") from error
    objects = data if isinstance(data, list) else [data]
    if not objects or not all(isinstance(one, dict) and one.get("format") == kind for one in objects):
        raise ValueError(f"{path} does not hold an {kind}. Name a JSON file that `save` wrote.")
    if any(one.get("format_version") not in range(1, version + 1) for one in objects):
        raise ValueError(
            f"{path} has format version {objects[0].get('format_version')}. Upgrade ewa-agents to open it."
        )
    return objects


def load_for_role(
    path: str | os.PathLike[str], kind: str, version: int, role: str | None, from_dict: Callable[[Any], Loaded]
) -> Loaded:
    """The file's only object, or the one for `role`."""
    objects = read_versioned(path, kind, version)
    try:
        wanted = [from_dict(one) for one in objects if role in (None, one["role"])]
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is damaged ({error!r}). Make and save it again.") from error
    if len(wanted) != 1:
        raise ValueError(f"{path} holds results for {[one['role'] for one in objects]}. Say which with role=.")
    return wanted[0]


def load_result(
    path: str | os.PathLike[str],
    history: History | None = None,
    role: str | None = None,
    *,
    model: Model | Sequence[Model] = (),
) -> FitResult:
    """Open a saved fit. With the `history` that was fitted, new intervals and tests can be worked out too.

    `role` picks one from the list that `ewa fit --json` prints. A file holds no code, so a fit of your own class
    prints and exports as it is, and needs that class as `model` for anything more.
    """
    classes: Any = model if isinstance(model, list | tuple) else [model]
    result = load_for_role(path, FORMAT, FORMAT_VERSION, role, partial(result_from_dict, classes=classes))
    if classes and not result.specification.known:
        raise ValueError(f"{path} is a fit of {result.specification.model}. Give that class as model.")
    return result if history is None else _with_history(result, history)


def _with_history(result: FitResult, history: History) -> FitResult:
    """The loaded result with its data attached, after checking that `history` is the one that was fitted."""
    found = result.pooled if isinstance(result, IndividualResult) else result
    if absent := [role for role in result.roles if role not in history.role_names]:
        raise _other_history(f"it has no role {absent[0]!r}")
    environment = Environment.of(history, result.roles)
    spec, pooled = (replace(one.specification, environment=environment) for one in (found, result.pooled))
    panel = build_panel(history, spec, score_stale=result.n_stale is None)
    experience = experience_fingerprint(history, panel.subjects, panel.periods)
    if panel.fingerprint != result.fingerprint:
        raise _other_history("its choices differ")
    games = {one.treatment: one.game for one in map(environment.settings.__getitem__, panel.initial)}
    # Version 0.1.0 left out the games that subjects met only later, which come last.
    if list(map(game_fingerprint, games.values()))[: len(result.games)] != list(
        map(game_fingerprint, result.games.values())
    ):
        raise _other_history("its payoffs or feedback differ")
    if result.experience not in (None, experience) or not _reproduces(
        replace(result.pooled, specification=pooled), panel
    ):
        raise _other_history(
            "its subjects learned from other rounds, have other treatments or covariates, or the class has changed"
        )
    maximum = maximise(panel, spec, guesses=[found.params])
    whole = replace(
        result,
        specification=replace(result.specification, environment=environment),
        games=games,
        initial=dict(panel.initial) | dict(zip(panel.initial, result.initial.values(), strict=False)),
        history=history,
        maximum=maximum,
        first_period=first_period(history),
        experience=experience,
    )
    vars(whole).update(errors=result.errors, subjects=result.subjects)
    vars(whole).update({name: vars(result)[name] for name in ("_effects",) if name in vars(result)})
    return whole


def _reproduces(pooled: FitResult, panel: Panel) -> bool:
    """A pooled likelihood is exact, so it checks what the fingerprints of an older file leave out."""
    if list(panel.initial)[: len(pooled.initial)] != list(pooled.initial) and len(pooled.initial) > 1:
        return False  # the estimates are named after the treatments
    return math.isclose(height_at(panel, pooled.specification, pooled.params), pooled.log_likelihood, abs_tol=1e-5)


def _other_history(cause: str) -> ValueError:
    return ValueError(
        f"This history is not the one that was fitted: {cause}. Load the result alone, or with its own data."
    )
