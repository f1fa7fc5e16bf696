"""From a file's labels to the game's roles, strategies and treatments."""

from collections.abc import Mapping, Sequence

import numpy as np

from ewa_agents.reading.cells import MISSING, Column, Integers, Mask, key, number, spelling, spread
from ewa_agents.reading.options import Options
from ewa_agents.reading.rows import Rows
from ewa_agents.reading.table import listed
from games import Game
from games.names import pick

BLANK, UNKNOWN = -1, -2
TRUE, FALSE = ("true", "yes", "y", "t"), ("false", "no", "n", "f")


class Codebook:
    """What each label in a column of choices means to each role of `game`. Codes may refer to any of `games`."""

    def __init__(self, game: Game, options: Options, games: Sequence[Game]) -> None:
        self.game, self.all_roles = game, list(dict.fromkeys(role for one in games for role in one.roles))
        self.meanings = [{key(label): j for j, label in enumerate(labels)} for labels in game.strategies.values()]
        self.coded = {key(code): targets for code, targets in options.codes.items()}
        labels = [label for one in games for labels in one.strategies.values() for label in labels]
        for code, targets in self.coded.items():
            known = dict.fromkeys([*labels, "missing"])
            self.coded[code] = [key(pick("missing" if to is None else to, known, "strategy")) for to in targets]
            if any(len(own.keys() & self.coded[code]) > 1 for own in self.meanings):
                raise ValueError(f"The code {code} stands for {listed(targets)}. Give it one strategy of each role.")
        own_labels = {"missing"}.union(*self.meanings)
        self.coded = {code: targets for code, targets in self.coded.items() if own_labels.intersection(targets)}

    def table(self, column: Column) -> Integers:
        """[role, label]: the strategy's number, `BLANK` or `UNKNOWN`. The last label is the blank cell."""
        taken = {target for targets in self.coded.values() for target in targets if not np.isnan(number(target))}
        table = np.full((len(self.meanings), len(column.labels) + 1), BLANK, np.int32)
        for place, text in enumerate(column.keys):
            # With 0 coded as 1, a 1 that has no code of its own is a slip and not the strategy 1.
            targets = self.coded.get(text, [] if text in taken else [text])
            found = [next((own[to] for to in targets if to in own), UNKNOWN) for own in self.meanings]
            if max(found) >= 0 or not (targets == ["missing"] if text in self.coded else text in MISSING):
                table[:, place] = found
        return table

    def filled(self, column: Column) -> Mask:
        """The rows in which a choice was made, whether or not it is a known strategy."""
        return (self.table(column)[0] != BLANK)[column.codes]

    def read(self, rows: Rows, name: str, roles: Integers, checked: Mask) -> Integers:
        """The strategies in one column, given whose they are. −1 is a missing choice."""
        column = rows[name]
        strategies = self.table(column)[roles, column.codes]
        rows.refuse(checked & (strategies == UNKNOWN), lambda row: self.complaint(column, row, roles[row]))
        strategies[(roles < 0) | (strategies == UNKNOWN)] = BLANK
        return strategies

    def complaint(self, column: Column, row: int, role: int | None) -> str:
        """The message for a cell that is no strategy, with the flags that would map it to one."""
        game = self.game
        roles = game.roles if role is None else [game.roles[role]]
        labels = list(dict.fromkeys(label for name in roles for label in game.strategies[name]))
        whose = f"the role {roles[0]!r}" if len(roles) < len(game.roles) else "the game"
        distinct = dict.fromkeys(column.keys)
        seen = [text for text in distinct if text not in MISSING and self.coded.get(text) != ["missing"]]
        if len(seen) == len(labels) and not np.isnan([number(text) for text in seen]).any():
            remedy = " ".join(f"--code {code}={label}" for code, label in zip(seen, labels, strict=True))
            remedy = f"If they are in the same order, say so: {remedy}."
        else:
            remedy = "Say what each code means: --code CODE=STRATEGY, or --code CODE=missing if no choice was made."
        if not column.text(row).isascii():
            remedy += " If the text is garbled, name the file's encoding, as in --encoding cp1250."
        return (
            f"{column.name} is {column.shown(row)}, which is not a strategy of {whose} ({listed(labels, 30)}). "
            f"The column holds {listed(column.labels)}. {remedy}"
        )


def per_owner(owners: Integers, values: Integers, kept: Mask) -> tuple[Integers, Mask]:
    """For a column that should be constant within each owner, such as a subject: her value on every row.

    That is her first value which is not −1. The mask marks the kept rows that differ from it.
    """
    given = values >= 0
    own = spread(owners, values, owners.max() + 1).take(owners)
    if np.array_equal(own, values):
        return values, np.zeros(len(owners), bool)
    order = np.concatenate([np.flatnonzero(given & kept), np.flatnonzero(given & ~kept)])
    first = np.full(owners.max() + 1, len(order))
    np.minimum.at(first, owners[order], np.arange(len(order)))
    own = np.append(values[order], -1)[first][owners]
    return own, kept & given & (values != own)


def per_part(rows: Rows, values: Integers, kept: Mask) -> tuple[Integers, Mask]:
    """As `per_owner`, for each subject in each part. A part without a value has hers, if she only ever has one."""
    own, changed = per_owner(rows.subject_parts, values, kept)
    if "part" in rows and (own < 0).any():
        usual, varies = per_owner(rows.subjects, values, kept)
        own = np.where((own < 0) & ~_any_by(rows.subjects, varies), usual, own)
    return own, changed


def read_roles(rows: Rows, codebook: Codebook, options: Options, kept: Mask) -> Integers:
    names = codebook.game.roles
    numbers = {name: names.index(name) if name in names else None for name in codebook.all_roles}
    everyone = None if options.role is None else numbers[pick(options.role, numbers, "role")]
    if "role" not in rows or len(names) == 1 < len(numbers):
        return np.zeros(len(rows), np.intp) if len(names) == 1 else _roles_from_choices(rows, codebook, kept, everyone)
    column = rows["role"]
    meanings = {key(name): role for role, name in enumerate(names)}
    for code, targets in options.roles.items():
        meanings |= {key(code): role for to in targets if (role := numbers[pick(to, numbers, "role")]) is not None}
    given = column.translate([meanings.get(text, BLANK if text in MISSING else UNKNOWN) for text in column.keys], BLANK)
    remedy = "Say what each means: --role-code CODE=ROLE." if len(names) > 1 else "Ignore it: --column role=none."
    rows.refuse(
        kept & (given == UNKNOWN),
        lambda row: (
            f"{column.name} is {column.shown(row)}, which is not a role of the game ({listed(names)}). "
            f"The column holds {listed(column.labels)}. {remedy}"
        ),
    )
    roles, changed = per_part(rows, given, kept)
    rows.refuse(changed, lambda row: _changes_role(names[roles[row]], names[given[row]]))
    if len(names) == 1:
        return np.zeros(len(rows), np.intp)
    rows.refuse(kept & (roles < 0), lambda _: f"the subject has no role. Fill in {column.name!r}.")
    return roles


def _changes_role(before: str, after: str) -> str:
    return (
        f"the subject changes role from {before!r} to {after!r}, and attractions belong to one role. If subject "
        "numbers are reused across sessions, name the sessions: --column session=NAME. If roles change "
        "between supergames or blocks, name their column: --column part=NAME. If they alternate within one, "
        "make each role a learner of its own: --column subject=SUBJECT+ROLE, with your two columns' names, and "
        "name the matching group or session with --column cluster=NAME, so that nobody counts as two people."
    )


def _roles_from_choices(rows: Rows, codebook: Codebook, kept: Mask, everyone: int | None) -> Integers:
    column, names = rows["choice"], codebook.game.roles
    table = codebook.table(column)
    rows.refuse(kept & (table == UNKNOWN).all(axis=0)[column.codes], lambda row: codebook.complaint(column, row, None))
    only = np.where((table >= 0).sum(axis=0) == 1, table.argmax(axis=0), BLANK)[column.codes]
    roles, changed = per_part(rows, only, kept)
    rows.refuse(changed, lambda row: _changes_role(names[roles[row]], names[only[row]]))
    if everyone is not None and np.isin(roles, [BLANK, everyone]).all():
        return np.full(len(rows), everyone)
    rows.refuse(
        kept & (roles < 0),
        lambda _: (
            f"the subject's choices do not tell which of the roles {listed(names)} she has. Name the column of roles "
            "with --column role=NAME, and if it holds codes add --role-code CODE=ROLE. If everyone has the same "
            "role, as in play against a program, say which with --role ROLE."
        ),
    )
    return roles


def read_treatments(rows: Rows, games: Game | Mapping[str, Game], chose: Mask) -> tuple[dict[str, Game], Integers]:
    """The games that were played, and the number of each row's game."""
    if "treatment" not in rows:
        if not isinstance(games, Game) and len(games) > 1:
            raise ValueError(
                f"There are games for the treatments {listed(games)}, and no column says who played which. "
                "Name it: --column treatment=NAME."
            )
        return {games.name: games} if isinstance(games, Game) else dict(games), np.zeros(len(rows), np.intp)
    column = rows["treatment"]
    # A treatment that is recorded once per subject, or per part, holds for all those rounds.
    usual, changed = per_part(rows, column.codes, chose)
    ignore = ", or ignore it with --column treatment=none" if isinstance(games, Game) else ""
    rows.refuse(
        (column.codes < 0) & chose & ((usual < 0) | _any_by(rows.subject_parts, changed)),
        lambda _: f"the treatment is blank. Fill in {column.name!r}{ignore}.",
    )
    in_use = np.bincount(column.codes[chose & (column.codes >= 0)], minlength=len(column.labels)) > 0
    column = Column(column.name, np.where(column.translate(in_use, False), column.codes, usual), column.labels)
    if isinstance(games, Game):
        games = dict.fromkeys(map(str, column.labels.tolist()), games)
    numbers = {label: place for place, name in enumerate(games) for label in column.find(name)}
    spelled = {spelling(name): place for place, name in enumerate(games)}
    places = [spelled.get(text, numbers.get(label, UNKNOWN)) for label, text in enumerate(column.spellings)]
    treatments = column.translate(places, UNKNOWN)
    rows.refuse(
        treatments == UNKNOWN,
        lambda row: (
            f"{column.name} is {column.shown(row)}, and there are games only for {listed(games)}. Add "
            f"--game {column.text(row)}=GAME, or leave it out with --exclude {column.name}={column.text(row)}."
        ),
    )
    used = np.bincount(treatments, minlength=len(games)) > 0
    played = {name: game for (name, game), present in zip(games.items(), used, strict=True) if present}
    return played, (used.cumsum() - 1)[treatments]


def _any_by(owners: Integers, mask: Mask) -> Mask:
    """For each row, whether `mask` holds in any row of the same owner."""
    return spread(owners[mask], mask[mask], owners.max() + 1, 0)[owners] > 0


def read_scored(rows: Rows, options: Options, chose: Mask) -> Mask:
    """The rows whose choice is scored: all but the timeouts, and those that a column `scored` marks as false."""
    scored = np.ones(len(rows), bool)
    if "scored" in rows:
        scored = _truth(rows, rows["scored"], blank=True, first="--column scored=none ")
    for name, values in options.timeout.items():
        column = rows.conditions[name]
        is_flag = len(values) == 1 and values[0] is True
        scored &= ~(_truth(rows, column, blank=False) if is_flag else column.matches(values))
    if not (scored & chose).any():
        raise ValueError("Every choice is marked as not scored. Check the column `scored` and the timeouts.")
    return scored | ~chose


def _truth(rows: Rows, column: Column, blank: bool, first: str = "") -> Mask:
    true, absent = column.matches(TRUE), column.absent()
    rows.refuse(
        ~(true | absent | column.matches(FALSE)),
        lambda row: (
            f"{column.name} is {column.shown(row)}, neither true nor false. Write 1 or 0, or name the value that "
            f"marks a timeout: {first}--timeout {column.name}=VALUE."
        ),
    )
    return true | (absent & blank)
