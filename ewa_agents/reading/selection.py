"""Which rows make the history, and why each of the others is left out."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ewa_agents.reading import otree, repeats, ztree
from ewa_agents.reading.cells import Column, Integers, Mask, combine, unless_all
from ewa_agents.reading.options import Options
from ewa_agents.reading.parts import first_periods, lay_out, unreached
from ewa_agents.reading.rows import NO_PERIOD, Rows
from ewa_agents.reading.table import listed


@dataclass
class Selection:
    """`kept` rows make the history. `partners` are left out of it, but a kept row may have played against them."""

    rows: Rows
    kept: Mask
    partners: Mask
    left_out: dict[str, Integers] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def leave_out(self, mask: Mask, reason: str, still_partners: bool = False) -> None:
        if (newly := mask & self.kept).any():
            earlier = self.left_out.get(reason, np.zeros(0, np.intp))
            self.left_out[reason] = np.sort(np.append(earlier, np.flatnonzero(newly)))
        self.kept = self.kept & ~mask
        self.partners = self.partners | newly if still_partners else self.partners & ~mask
        if not self.kept.any():
            reasons = "; ".join(f"{len(rows):,} {why}" for why, rows in self.left_out.items())
            cause = f"Every row is left out: {reasons}." if reasons else "It has a header and no rows."
            raise ValueError(f"There is nothing to read in {listed(self.rows.sources)}. {cause}")


def select(rows: Rows, options: Options, chose: Mask) -> Selection:
    """Apply the filters, then check that what remains is one row per subject and period."""
    selection = Selection(rows, np.ones(len(rows), bool), np.zeros(len(rows), bool), notes=list(rows.notes))
    selection.leave_out((rows["period"].codes < 0) & (rows["subject"].codes < 0) & ~chose, "empty")
    if rows.program == otree.PROGRAM:
        _leave_out_idle_otree_rows(selection, options)
    rounds, _ = combine(rows.subjects, rows.part_periods)
    # Copies go before the filters, so that a filtered partner counts once, and after, for a filter on `file`.
    repeated = repeats.any_repeated(rounds, selection.kept)
    if repeated:
        _leave_out_copies(selection, rows.conditions)
    filtered = _apply_filters(selection, options, rounds)
    if "part" in rows:
        selection.leave_out(unreached(rows, selection.kept, chose), "without a choice, after the end of a part")
    _leave_out_practice(selection, options)
    if repeated:
        _leave_out_copies(selection, options.timeout)
        selection.leave_out(repeats.superseded(rows, rounds, selection.kept, chose), "whose choice is in another file")
    played = np.zeros(rows.subjects.max() + 1, bool)
    played[rows.subjects[unless_all(selection.kept & chose)]] = True
    selection.leave_out(~played[rows.subjects], "of subjects who never made a choice", still_partners=True)
    _check_identities(rows, selection.kept)
    if repeated:
        repeats.refuse_conflicts(rows, rounds, selection.kept)
    if (filtered := filtered & chose & played[rows.subjects] & (rows.periods != NO_PERIOD)).any():
        _check_panels_are_whole(selection, filtered, chose)
    return selection


def _leave_out_copies(selection: Selection, conditions: Iterable[str]) -> None:
    rows = selection.rows
    columns = [*rows.columns.values(), *(rows.conditions[name] for name in conditions)]
    selection.leave_out(repeats.copies(columns, selection.kept), "that repeat an earlier row")


def _leave_out_idle_otree_rows(selection: Selection, options: Options) -> None:
    rows, asked = selection.rows, {*options.where, *options.exclude}
    selection.leave_out(rows["period"].codes < 0, "of sessions that did not play this round of the app")
    for name, value, reason in (
        (otree.DEMO, 1, "in demo sessions (to read those, --where session.is_demo=1)"),
        (otree.VISITED, 0, "of slots that nobody opened"),
    ):
        if name in rows.conditions and name not in asked:
            selection.leave_out(rows.conditions[name].matches([value]), reason)


def _apply_filters(selection: Selection, options: Options, rounds: Integers) -> Mask:
    """Leave out what `where` and `exclude` reject, and return those of the rows that belong to the same play."""
    rows, usable = selection.rows, selection.kept
    for verb, filters in (("is not", options.where), ("is", options.exclude)):
        for name, values in filters.items():
            column = rows.conditions[name]
            _check_values_occur(column, values)
            passes = column.matches(values) == (filters is options.where)
            taken = np.bincount(rounds[usable & passes], minlength=rounds.max() + 1) > 0
            # Rows that reuse the kept rows' subject and period numbers are another part of the experiment.
            same_play = not taken[rounds[usable & ~passes]].any()
            selection.leave_out(~passes, f"where {name} {verb} {listed(values)}", still_partners=same_play)
    return selection.partners


def _check_values_occur(column: Column, values: list[object]) -> None:
    """A mistyped value would quietly drop a treatment, or keep someone who was to be excluded."""
    for value in values:
        if not column.find(value) and not column.matches([value]).any():
            raise ValueError(f"No row has {column.name} = {value!r}. Its values are {listed(column.labels)}.")


def _leave_out_practice(selection: Selection, options: Options) -> None:
    rows = selection.rows
    numbered = rows.periods != NO_PERIOD
    if options.practice:
        usable = selection.kept & numbered & (rows["part"].codes >= 0 if "part" in rows else True)
        in_play = np.isin(rows.session_parts, rows.session_parts[usable])
        early = lay_out(rows, options, usable).rounds < options.practice
        selection.leave_out(numbered & early & in_play, "in practice periods")
    if options.practice != 0 and rows.program == ztree.PROGRAM:
        reason = "in z-Tree's practice periods, numbered below 1 (to read those, --practice 0)"
        selection.leave_out(numbered & (rows.periods < 1), reason)


def _check_identities(rows: Rows, kept: Mask) -> None:
    for name in (name for name in ("session", "subject", "part") if name in rows):
        message = f"the {name} is blank. Fill in {rows[name].name!r} on every row, or remove the row."
        rows.refuse(kept & (rows[name].codes < 0), lambda _, message=message: message)  # type: ignore[misc]
    *part, period = [column.name for column in rows["period"].parts] or [""]
    restart = f"If periods restart, use --column part={'+'.join(part)} --column period={period}."
    remedy = restart if part else "Mend or remove the row."
    rows.refuse(
        kept & (rows.periods == NO_PERIOD),
        lambda row: f"the period is {rows['period'].shown(row)}, not a whole number. {remedy}",
    )


def _check_panels_are_whole(selection: Selection, filtered: Mask, chose: Mask) -> None:
    """Refuse a filter that removes rounds from the middle of a subject's play, since she learned from them."""
    rows, kept = selection.rows, selection.kept
    last = np.full(rows.subject_parts.max() + 1, NO_PERIOD)
    np.maximum.at(last, rows.subject_parts[kept & chose], rows.periods[kept & chose])
    earlier = filtered & selection.partners & (rows.periods < last[rows.subject_parts])
    rows.refuse(
        earlier & (rows.periods >= first_periods(rows, kept)),
        lambda _: (
            "a filter removes this round and keeps later ones of the same subject, so a fit would miss what she "
            "learned here. To let such rounds teach without being scored, use --timeout COLUMN=VALUE instead. "
            "Otherwise filter whole subjects or sessions."
        ),
    )
    if earlier.any():
        selection.notes.append(
            f"Filters removed {earlier.sum():,} earlier rounds of these subjects, so learning starts afresh after "
            "them. If they played the same game then, read all the rounds and pick those to score with `periods`."
        )
