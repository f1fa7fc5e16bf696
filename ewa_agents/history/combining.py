"""Several histories as the treatments of one."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ewa_agents.history.codes import PLAY, SETTINGS, unrepeated
from ewa_agents.history.history import History
from games import Game


def combine_histories(arms: Mapping[str, History]) -> History:
    """Join {name: history} into one history, with a treatment for each name. Sessions are numbered afresh from 1."""
    games: dict[str, Game] = {}
    rosters, arrays, sessions, clusters, histories = [], [], 0, 0, arms.values()
    numbered = any(history.period_labels is not None for history in histories)
    for arm, history in arms.items():
        own = history.arrays | {"treatments": history.treatments + np.int32(len(games))}
        arrays.append(own | ({"period_labels": history.period_numbers()} if numbered else {}))
        games |= {
            f"{arm}: {name}" if len(history.games) > 1 else str(arm): game for name, game in history.games.items()
        }
        roster = {name: values.ravel() for name, values in history.roster.items()}
        roster = (
            {"first_period": np.ones(len(history.roles), int)} | roster | {"session": history.sessions + sessions + 1}
        )
        if any("cluster" in other.roster for other in histories):
            roster["cluster"] = history.clusters + clusters + 1
            clusters = roster["cluster"].max()
        rosters.append(pd.DataFrame(roster))
        sessions = roster["session"].max()
    subjects = pd.concat(rosters)
    covariates = pd.concat(pd.DataFrame(dict(one.covariates), range(len(one.roles))) for one in histories)
    return History(
        games,
        {name: subjects[name].to_numpy() for name in subjects},
        **{name: _side_by_side(name, [own[name] for own in arrays]) for name in arrays[0]},
        **_parts(histories),
        covariates={name: covariates[name].to_numpy() for name in covariates},
        learners={name: learner for history in histories for name, learner in history.learners.items()},
    )


def _side_by_side(name: str, arrays: list[np.ndarray]) -> Any:
    if name in SETTINGS and name != "period_labels" and all(len(unrepeated(values)) == 1 for values in arrays):
        return np.concatenate([values[0] for values in arrays])
    periods = max(map(len, arrays))
    fill: dict[str, Any] = {"constant_values": -1} if name in PLAY else {"mode": "edge"}
    return np.hstack([np.pad(values, ((0, periods - len(values)), (0, 0)), **fill) for values in arrays])


def _parts(histories: Collection[History]) -> dict[str, Any]:
    """Parts correspond by their place in the order of play. They keep their labels where the histories agree."""
    labels, carries = max((history.part_labels for history in histories), key=len), dict[int, float]()
    for history in histories:
        for part, carry in history.carries.items():
            if carries.setdefault(part, carry) != carry:
                raise ValueError(
                    f"These histories carry {carries[part]:g} and {carry:g} of what was learned into part {part + 1}, "
                    "and one history records one share. Keep them apart, or drop it: replace(history, carries={})."
                )
    agreed = all(labels[: len(one.part_labels)] == one.part_labels for one in histories if one.has_parts)
    return {"part_labels": labels if agreed else range(1, len(labels) + 1), "carries": carries}
