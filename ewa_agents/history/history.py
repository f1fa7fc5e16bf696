"""A record of play, by agents or by people: all that passes from play to estimation."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field, fields, replace
from functools import cached_property, partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ewa_agents.history.codes import (
    PLAY,
    SETTINGS,
    Codes,
    checked_copies,
    compact_type,
    labelled,
    private_copy,
    read_only,
    unrepeated,
)
from ewa_agents.history.covariates import RESERVED, checked_covariates
from ewa_agents.history.parts import check_parts, count_within_parts, game_form, only_rounds
from ewa_agents.learners.foregone import FOREGONE_RULES
from ewa_agents.runtime.memory import check_memory
from ewa_agents.runtime.writing import write_csv
from games import Game
from games.arrays import Floats
from games.names import Label, canonical, pick, whole_number


@dataclass(frozen=True, eq=False, repr=False)
class History:
    """Compact arrays inside, a tidy table outside (`to_frame`).

    The arrays are [period, subject]. They count from 0 and hold −1 for what is absent or unknown. They are
    read-only copies of those given: to change one, use `dataclasses.replace`. The first axis is a session's rounds
    through all its parts, laid end to end. Codes refer to the game and the role of their own round.

    games: the game of each treatment.
    roster: one value per subject, in any shape that flattens to their order. `session` and `subject` are labels, and
        `role` is the number of her first role. Optional: `cluster`, `first_period` (the label of the session's first
        period), and the `model` and true parameters of simulated players.
    choices: the number of the chosen strategy.
    situations: what the others did, as the game numbers it. With two players it is the opponent's choice.
    groups: who met whom, numbered within a session and period.
    treatments: the number of each round's game. One number, or one per subject, stands for all periods.
    scored: False for a choice that was played but not chosen. It teaches, and is not scored.
    parts: the number of each round's supergame, block or game, in the order of play. It broadcasts like `treatments`.
    part_labels: the parts' names, by default 1, 2 and so on.
    carries: {the number of a part: the share of what was learned that a simulation carried into it}.
    round_roles: the number of her role in each round's game. Unless it varies by period, it is the roster's role.
    period_labels: the data's own number for each round. By default each part counts from `first_period`.
    covariates: {name: one number or text per subject}, with NaN or None where it is missing.
    report: for a history that was read from a file, what was read and what was left out.
    learners: the classes that the roster's `model` names. They are never saved.
    trusted: skip the checks and the copies, for a kernel's own output, to which nothing else refers.
    """

    games: Mapping[str, Game]
    roster: Mapping[str, NDArray[Any]]
    choices: Codes
    situations: Codes
    groups: Codes
    treatments: Any = 0
    scored: Any = True
    _: KW_ONLY
    parts: Any = 0
    part_labels: Sequence[Label] = ()
    carries: Mapping[int, float] = field(default_factory=dict)
    round_roles: Any = None
    period_labels: Any = None
    covariates: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    seed: int | None = None
    matching: str | None = None
    report: str = ""
    learners: Mapping[str, type] = field(default_factory=dict)
    trusted: InitVar[bool] = False

    def __post_init__(self, trusted: bool) -> None:
        if not self.games:
            raise ValueError("A history needs a game. Give games={name: game}.")
        protect = read_only if trusted else private_copy
        roster = {name: protect(np.asarray(values)) for name, values in self.roster.items()}
        arrays = {name: np.asarray(values) for name, values in self.arrays.items()}
        arrays["parts"] = unrepeated(arrays["parts"])
        if len(np.atleast_2d(unrepeated(arrays.get("round_roles", np.zeros(1))))) <= 1:
            arrays["round_roles"] = np.ravel(roster.get("role", 0))
        if trusted:
            arrays["treatments"] = arrays["treatments"].astype(compact_type(len(self.games)), copy=False)
        else:
            arrays = checked_copies(self.games, roster, arrays)
        shape = arrays["choices"].shape
        vars(self).update(
            {name: np.broadcast_to(values, shape) for name, values in arrays.items()},
            games=MappingProxyType(dict(self.games)),
            roster=MappingProxyType(roster),
            part_labels=check_parts(arrays["parts"], self.part_labels, self.carries),
            carries=MappingProxyType({int(part): float(carry) for part, carry in self.carries.items()}),
            covariates=MappingProxyType(checked_covariates(self.covariates, shape[1], roster)),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, since NumPy's copies and pickles are writable.
        return partial(History, **self._fields()), ()

    def _fields(self) -> dict[str, Any]:
        values = {one.name: getattr(self, one.name) for one in fields(self)}
        return values | {name: dict(values[name]) for name in ("games", "roster", "carries", "covariates")}

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """The [period, subject] arrays by name."""
        return {name: values for name in (*PLAY, *SETTINGS) if (values := getattr(self, name)) is not None}

    @cached_property
    def games_alike(self) -> bool:
        """Whether all the games have the same roles, strategies and group size."""
        return len(set(map(game_form, self.games.values()))) == 1

    @property
    def game(self) -> Game:
        """The first treatment's game. Raises if the treatments differ in their roles or strategies."""
        if not self.games_alike:
            raise ValueError(
                f"This needs one set of roles and strategies, and the games of {', '.join(self.games)} differ in them. "
                f"Take one at a time, as in history.select(treatment={next(iter(self.games))!r})."
            )
        return next(iter(self.games.values()))

    @property
    def has_parts(self) -> bool:
        """Whether the subjects played more than one supergame, block or game."""
        return len(self.part_labels) > 1

    @property
    def periods(self) -> int:
        """The number of periods in the longest session, counted through all parts."""
        return len(self.choices)

    @property
    def nbytes(self) -> int:
        """The memory that the arrays take. Values that are shared by broadcasting count once."""
        settings = [values for name, values in self.arrays.items() if name != "round_roles" or values.strides[0]]
        return sum(unrepeated(one).nbytes for one in (*settings, *self.roster.values(), *self.covariates.values()))

    @cached_property
    def roles(self) -> Codes:
        """Each subject's first role, as its position in that game's `roles`."""
        return read_only(self.roster["role"].ravel())

    @property
    def role_names(self) -> list[str]:
        """The roles of all the games. Roles of one name in several games count as one."""
        return list(dict.fromkeys(role for game in self.games.values() for role in game.roles))

    @property
    def roles_with_data(self) -> list[str]:
        """The roles in which someone made a choice that can be scored."""
        return [role for role in self.role_names if self.free_choices(role).any()]

    def in_role(self, role: str) -> NDArray[np.bool_]:
        """A mask [period, subject] of where a subject has this role, whether or not she played."""
        numbers = np.array([game.roles.index(role) if role in game.roles else -1 for game in self.games.values()])
        own = numbers[0] if (numbers == numbers[0]).all() else numbers[unrepeated(self.treatments)]
        return np.broadcast_to(unrepeated(self.round_roles) == own, self.choices.shape)

    def free_choices(self, role: str) -> NDArray[np.bool_]:
        """A mask [period, subject] of this role's choices, without timeouts and scripted choices."""
        return self.scored & (self.choices >= 0) & self.in_role(role)

    def pick_role(self, role: str | None) -> str:
        """The role that is named, or else the only one with data."""
        if role is not None:
            return pick(role, self.role_names, "role")
        present = self.roles_with_data
        if len(present) != 1:
            cause = f"Several roles have data: {', '.join(present)}. Say which with role=" if present else None
            raise ValueError(cause or "This history has no choices to score. Check the data and its `scored` column.")
        return present[0]

    def period_numbers(self) -> Codes:
        """[period, subject]: each round's period as the data number it, which may restart in each part."""
        if self.period_labels is not None:
            return self.period_labels
        first = self.roster["first_period"].ravel() if "first_period" in self.roster else 1
        return np.broadcast_to(count_within_parts(self.parts) + first, self.choices.shape)

    @cached_property
    def sessions(self) -> Codes:
        """Each subject's session, numbered from 0."""
        return read_only(pd.factorize(self.roster["session"].ravel())[0])

    @cached_property
    def first_treatments(self) -> Codes:
        """The treatment in which each subject began, as its position in `games`."""
        if not self.periods:
            return read_only(np.zeros(len(self.roles), np.int8))
        return read_only(self.treatments[(self.choices >= 0).argmax(axis=0), np.arange(len(self.roles))])

    @cached_property
    def clusters(self) -> Codes:
        """Each subject's cluster for standard errors: as the data give it, or else found from who met whom."""
        from ewa_agents.history.clusters import matching_groups

        if "cluster" in self.roster:
            return read_only(pd.factorize(self.roster["cluster"].ravel())[0])
        return read_only(matching_groups(self.sessions, self.groups, self.situations))

    @property
    def subjects(self) -> pd.DataFrame:
        """A row per subject, with her covariates. For simulated play it has each agent's true parameters."""
        frame = pd.DataFrame({name: values.ravel() for name, values in self.roster.items() if name != "first_period"})
        frame["role"] = self.role_labels(self.first_treatments, self.roles)
        if "foregone" in frame:
            frame["foregone"] = labelled(FOREGONE_RULES, frame["foregone"].fillna(-1).to_numpy(int))
        return frame.assign(**self.covariates)

    def payoffs(self) -> Floats:
        """What each subject earned, [period, subject], NaN where it is unknown."""
        earned = np.full(self.choices.shape, np.nan)
        known = (self.choices >= 0) & (self.situations >= 0)
        for treatment, game in enumerate(self.games.values()):
            for number, table in enumerate(game.payoffs.values()):
                cells = known & (self.treatments == treatment) & (self.round_roles == number)
                earned[cells] = table[self.choices[cells], self.situations[cells]]
        return earned

    def rows(self) -> tuple[Codes, Codes]:
        """The period and the subject of each row of `to_frame`, ordered by session, period and subject."""
        period, subject = np.nonzero((self.choices >= 0) | (self.groups >= 0))
        order = self.sessions[subject].argsort(kind="stable")
        return period[order], subject[order]

    def to_frame(self) -> pd.DataFrame:
        """A tidy table with a row per subject and period.

        The columns `part`, `treatment`, `cluster` and `scored` appear only where they carry information.
        """
        check_table_fits(self.choices.size)
        rounds = period, subject = self.rows()
        games, role = self.treatments[rounds], self.round_roles[rounds]
        groups = self.groups[rounds].astype(np.int64) + 1
        columns = self.round_labels(period, subject) | {
            "group": groups if groups.all() else pd.arrays.IntegerArray(groups, groups == 0),
            "choice": self.strategy_labels(role, self.choices[rounds], games),
        }
        sizes, situations = np.array([game.group_size for game in self.games.values()]), self.situations[rounds]
        if (sizes == 2).any():
            others = np.array([len(game.roles) - 1 for game in self.games.values()])[games] - role
            columns["other_choice"] = self.strategy_labels(others, np.where(sizes[games] == 2, situations, -1), games)
        if (known := (sizes[games] > 2) & (situations >= 0)).any():
            meetings = ((self.sessions[subject] * self.periods + period) * (groups.max() + 1) + groups)[known]
            meetings = pd.factorize(meetings)[0]
            if not groups[known].all() or (np.bincount(meetings)[meetings] != sizes[games[known]]).any():
                # Some partners have no rows, so nothing else in the table says what they did.
                columns["situation"] = pd.arrays.IntegerArray(situations.astype(np.int64), ~known)
        columns["payoff"] = self.payoffs()[rounds]
        if list(self.games) != [next(iter(self.games.values())).name]:
            columns["treatment"] = labelled(list(self.games), games)
        if "cluster" in self.roster:
            columns["cluster"] = self.roster["cluster"].ravel()[subject]
        if not self.scored.all():
            columns["scored"] = self.scored[rounds]
        return pd.DataFrame(columns | {name: values[subject] for name, values in self.covariates.items()})

    def round_labels(self, period: Codes, subject: Codes) -> dict[str, Any]:
        """The columns that name these rounds as the data do: session, part (if several), period, subject, role."""
        return {
            "session": self.roster["session"].ravel()[subject],
            **({"part": labelled(self.part_labels, self.parts[period, subject])} if self.has_parts else {}),
            "period": self.period_numbers()[period, subject].astype(np.int64),
            "subject": self.roster["subject"].ravel()[subject],
            "role": self.role_labels(self.treatments[period, subject], self.round_roles[period, subject]),
        }

    def select(
        self, subjects: Any = slice(None), periods: int | None = None, *, part: Any = None, treatment: Any = None
    ) -> "History":
        """A history of some subjects (a mask or their numbers) over the first `periods` periods.

        What they faced is kept, even if their opponents are not. `part` and `treatment`, each a label or a list of
        them, keep only those rounds and the subjects who played them.
        """
        if not isinstance(subjects, slice):
            subjects = _subject_numbers(subjects, len(self.roles))
        if periods:
            periods = whole_number(periods, "periods")
        if part is not None or treatment is not None:
            return self.select(subjects)._only(part, treatment).select(periods=periods)
        changes: dict[str, Any] = {name: values[:periods, subjects] for name, values in self.arrays.items()}
        for name in ("roster", "covariates"):
            changes[name] = {key: values.ravel()[subjects] for key, values in getattr(self, name).items()}
        for name in ("parts", "round_roles"):  # indexing would spell out what broadcasting shares
            if not getattr(self, name).strides[0]:
                changes[name] = getattr(self, name)[:1, subjects]
        return replace(self, **changes, trusted=True)

    def _only(self, part: Any, treatment: Any) -> "History":
        """The rounds of these parts and treatments alone, and the subjects who played them."""
        kept = (self.choices >= 0) | (self.groups >= 0)
        for what, wanted, labels, codes in (
            ("part", part, self.part_labels, self.parts),
            ("treatment", treatment, list(self.games), self.treatments),
        ):
            if wanted is not None:
                names = [canonical(label) for label in labels]
                wanted = [wanted] if np.ndim(wanted) == 0 else wanted
                kept &= np.isin(codes, [names.index(pick(canonical(one), names, what)) for one in wanted])
        if not (playing := kept.any(axis=0)).any():
            raise ValueError("None of these subjects played such a round. Name another part or treatment.")
        own = self.select(playing)
        arrays = only_rounds(own.arrays | {"period_labels": own.period_numbers()}, kept[:, playing], own.sessions)
        games, arrays["treatments"] = np.unique(arrays["treatments"], return_inverse=True)
        parts, arrays["parts"] = np.unique(arrays["parts"], return_inverse=True)
        first = (arrays["choices"] >= 0).argmax(axis=0), np.arange(len(own.roles))
        return replace(
            own,
            games=dict(list(self.games.items())[number] for number in games),
            roster={**own.roster, "role": arrays["round_roles"][first], "first_period": arrays["period_labels"][0]},
            part_labels=[self.part_labels[number] for number in parts],
            carries={new: self.carries[old] for new, old in enumerate(parts) if new and old in self.carries},
            **arrays,
        )

    def with_covariates(
        self,
        table: Any,
        covariates: Sequence[str] | None = None,
        columns: Mapping[str, Any] | None = None,
        *,
        partial: bool = False,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> "History":
        """This history with a questionnaire joined to it: a DataFrame, a file or several, with a row per subject.

        covariates: the columns to keep, by default all. They replace covariates of the same name.
        columns: the table's names for `session` and `subject`.
        partial: let subjects have no row. Their covariates are then missing.
        """
        from ewa_agents.reading.options import Options
        from ewa_agents.reading.questionnaires import join_questionnaire

        options = Options.gather(
            None, covariates=covariates, questionnaire_columns=columns, sheet=sheet, encoding=encoding
        )
        found, lines = join_questionnaire(table, self.roster, [*RESERVED, *self.roster], options, partial)
        report = "\n".join([self.report, *lines]).strip()
        return replace(self, covariates={**self.covariates, **found}, report=report, trusted=True)

    def replay(self, populations: Any = None) -> pd.DataFrame:
        """The learning behind the choices, with a row per subject, period and strategy.

        Each row has the attraction, other states and probability before the choice, and the payoff estimate after it.
        By default simulated subjects have their true parameters. Give a fit, or populations of numbers, to try others.
        An archive holds no code, so for one that was played by classes of your own, give the class or a list of them.
        """
        from ewa_agents.history.replay import replay_columns
        from ewa_agents.history.replayed_players import given_players, true_players

        listed = populations if isinstance(populations, list | tuple) else [] if populations is None else [populations]
        if hasattr(populations, "replay_columns"):  # a fit, whose package this one cannot import
            subjects, columns = populations.replay_columns(self)
        elif all(isinstance(one, type) for one in listed):
            subjects, columns = replay_columns(self, true_players(self, listed))
        else:
            subjects, columns = replay_columns(self, given_players(self, populations))
        own = self.select(subjects)
        period, subject = own.rows()
        row, strategy = np.nonzero(~np.isnan(columns["probability"][subject, period]))
        period, subject = period[row], subject[row]
        labels = own.strategy_labels(own.round_roles[period, subject], strategy, own.treatments[period, subject])
        return pd.DataFrame(
            own.round_labels(period, subject)
            | {"strategy": labels, "chosen": own.choices[period, subject] == strategy}
            | {name: values[subject, period, strategy] for name, values in columns.items()}
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.parquet` archive, which `load_history` opens whole, or the table of `to_frame` as `.csv`."""
        from ewa_agents.history.archive import write_archive

        match Path(path).suffix.lower():
            case ".parquet":
                write_archive(path, self._fields())
            case ".csv":
                write_csv(path, self.to_frame())
            case _:
                raise ValueError(f"Cannot tell how to save {path}. End its name in .parquet or .csv.")

    def role_labels(self, treatments: Codes, roles: Codes) -> Any:
        """The names of these roles of these games, as a pandas array."""
        names = [game.roles for game in self.games.values()]
        return labelled([role for own in names for role in own], np.cumsum([0, *map(len, names)])[treatments] + roles)

    def strategy_labels(self, roles: Codes, choices: Codes, treatments: Any = 0) -> Any:
        """The labels of these strategies of these roles of these games, as a pandas array."""
        strategies = [labels for game in self.games.values() for labels in game.strategies.values()]
        first_roles = np.cumsum([0, *(len(game.roles) for game in self.games.values())])
        starts = np.cumsum([0, *map(len, strategies)])[first_roles[treatments] + roles]
        return labelled([label for own in strategies for label in own], np.where(choices < 0, -1, starts + choices))

    def __repr__(self) -> str:
        names = ", ".join(dict.fromkeys(game.name for game in self.games.values()))
        sessions = self.sessions.max() + 1
        periods = f"{self.periods:,} periods" + f" in {len(self.part_labels):,} parts" * self.has_parts
        return f"<History of {names}: {sessions:,} session(s), {len(self.roles):,} subjects, {periods}>"


def load_history(path: str | os.PathLike[str]) -> History:
    """Open an archive that `History.save("name.parquet")` wrote."""
    from ewa_agents.history.archive import read_archive

    return read_archive(path, History)


def check_table_fits(rows: int) -> None:
    check_memory(200 * rows, "A table of this history", "Use `select`, or save it as .parquet.")


def _subject_numbers(subjects: Any, count: int) -> Codes:
    picked = np.atleast_1d(subjects)
    if picked.ndim > 1 or (picked.size and picked.dtype.kind not in "biu"):
        raise ValueError("Select subjects by a list of their numbers, counted from 0, or by a mask of True and False.")
    if picked.dtype == bool:
        if len(picked) != count:
            raise ValueError(f"The mask has {len(picked):,} values for {count:,} subjects. Give one for each subject.")
        return np.flatnonzero(picked)
    if len(picked) == count > 2 and np.isin(picked, (0, 1)).all():
        raise ValueError(
            f"As subject numbers, these {count:,} zeros and ones would give copies of the first two subjects. "
            "For a mask, pass `mask == 1`."
        )
    if (outside := picked[(picked < -count) | (picked >= count)]).size:
        raise ValueError(f"There is no subject number {outside[0]}. Give numbers from 0 to {count - 1}.")
    return picked.astype(np.intp)
