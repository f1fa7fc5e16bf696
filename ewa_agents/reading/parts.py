"""Supergames, blocks and second games: whether a file has them, and where each round lies in its session."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ewa_agents.reading.cells import Column, Integers, Mask, key, number, renumber, unless_all
from ewa_agents.reading.options import Options
from ewa_agents.reading.rows import NO_PERIOD, Rows
from ewa_agents.reading.table import listed
from games.names import Label


class Timeline(NamedTuple):
    """Each row's round, counted from 0 through all of its session's parts, and its part's number."""

    rounds: Integers
    parts: Integers | None = None
    labels: Sequence[Label] = ()
    counterbalanced: bool = False  # sessions differ in their order, so the parts are numbered as they were played


def settle_parts(rows: Rows, options: Options) -> Rows:
    """`rows`, without the column `part` unless the user named it or periods restart in the rows that are kept."""
    if "part" not in rows or "part" in options.columns or len(options.app) > 1 or len(options.ztree_treatment) > 1:
        return rows
    kept = (rows.periods != NO_PERIOD) & (rows["subject"].codes >= 0)
    for filters in (options.where, options.exclude):
        for name, values in filters.items():
            kept &= rows.conditions[name].matches(values) == (filters is options.where)
    rounds = renumber(rows.subjects, rows["period"].codes)[kept]
    if kept.any() and renumber(rounds, rows["part"].codes[kept]).max() > renumber(rounds).max():
        return rows
    part, columns = rows["part"], {name: column for name, column in rows.columns.items() if name != "part"}
    note = f"Periods do not restart, so {part.name!r} is not read. To read its parts, add --column part={part.name}."
    in_several = len(np.unique(rows.subject_parts[kept])) > len(np.unique(rows.subjects[kept]))
    return replace(rows, columns=columns, notes=[note] * in_several)


def first_periods(rows: Rows, among: Mask | slice = slice(None)) -> Integers:
    """For each row, the first period of its session's part among the given rows."""
    first = np.full(rows.session_parts.max() + 2, np.iinfo(np.intp).max // 2)  # the last is for a blank session
    np.minimum.at(first, rows.session_parts[among], rows.periods[among])
    return first[rows.session_parts]


def lay_out(rows: Rows, options: Options, among: Mask | slice = slice(None)) -> Timeline:
    """Lay each session's parts end to end. The result means nothing for a row that is not `among` those given."""
    within = rows.periods - first_periods(rows, among)
    if "part" not in rows:
        return Timeline(within)
    part, session = rows["part"], rows["session"]
    cells = {"session_part": rows.session_parts, "session": session.codes, "part": part.codes, "period": rows.periods}
    grouped = pd.DataFrame(cells)[among].groupby(["session", "part", "session_part"])["period"]
    spans = grouped.agg(["min", "max"]).reset_index().sort_values(["session", "min"], kind="stable")
    orders, starts, places = [], *np.zeros((2, rows.session_parts.max() + 1), np.intp)
    known: dict[tuple[Any, ...], Integers] = {}  # most sessions have the same parts
    values = spans[["session", "part", "session_part", "min", "max"]].to_numpy()
    for own in np.split(values, np.flatnonzero(np.diff(values[:, 0])) + 1) if len(values) else ():
        codes, order, session_parts, first, last = own.T
        played = np.arange(len(order))
        if (first[1:] <= last[:-1]).any():  # periods restart
            given = _given_order(options, session.labels[codes[0]])
            if (alike := (order.tobytes(), *given)) not in known:
                known[alike] = _order_by_label(part, order, given)
            played = known[alike]
        lengths = (last - first + 1)[played]
        starts[session_parts[played]], places[session_parts[played]] = lengths.cumsum() - lengths, np.arange(len(order))
        orders.append(order[played].tolist())
    rounds = within + starts[rows.session_parts]
    if (common := _common_order(orders)) is None:
        return Timeline(rounds, places[rows.session_parts], counterbalanced=True)
    numbers = np.zeros(len(part.labels), np.intp)
    numbers[common] = np.arange(len(common))
    return Timeline(rounds, numbers[part.codes], part.labels[common].tolist())


def unreached(rows: Rows, kept: Mask, chose: Mask) -> Mask:
    """Blank rows after the end of a part, which oTree writes when a supergame stops before the app's last round."""
    last = np.full(rows.subject_parts.max() + 1, NO_PERIOD)
    np.maximum.at(last, rows.subject_parts[unless_all(kept & chose)], rows.periods[unless_all(kept & chose)])
    after = kept & (rows.periods > last[rows.subject_parts])
    if "group" not in rows or not after.any():
        return after
    meetings = renumber(rows["session"].codes, rows.part_periods, rows["group"].codes)
    return after & (rows["group"].absent() | (np.bincount(meetings, chose)[meetings] == 0))


def _given_order(options: Options, session: Label) -> list[Any]:
    order = options.part_order or options.app
    if isinstance(order, Mapping):
        return next((own for name, own in order.items() if key(name) == key(session)), options.app)
    return order


def _order_by_label(part: Column, codes: Integers, given: Sequence[Any]) -> Integers:
    """Where periods restart, the order is the one that is given, or else that of the parts' numbers."""
    places = {key(label): place for place, label in enumerate(given)}
    labels = [str(label) for label in part.labels[codes].tolist()]
    if all(key(label) in places for label in labels):
        return np.argsort([places[key(label)] for label in labels])
    ranks = []
    for pieces in zip(*(label.split("/") if part.parts else [label] for label in labels), strict=False):
        texts = [key(piece) for piece in pieces]
        ranks.append([places[text] for text in texts] if places.keys() >= set(texts) else _numbers(texts))
    if np.isnan(ranks).any():
        unnamed = [label for label in labels if key(label) not in places]
        cause = f"the order that is given lacks {listed(unnamed)}" if given else "their names do not tell their order"
        raise ValueError(
            f"Periods restart in the parts {listed(labels)} of {part.name!r}, and {cause}. List them as they were "
            f"played, as in --part-order FIRST,SECOND. Where sessions differ, give one order for each "
            "(--part-order SESSION=FIRST,SECOND), or name a column that numbers the parts: --column part=NAME."
        )
    return np.lexsort(ranks[::-1])


def _numbers(texts: Sequence[str]) -> list[float]:
    """NaN where labels are not numbered. `Block 1` and `Block 2` are, but `T50` and `T90` are only names."""
    if len(set(texts)) == 1:
        return [0.0] * len(texts)
    found = [re.fullmatch(r"(\D*)(\d{1,9})(\D*)", text) for text in texts]
    values = [number(text) for text in texts]
    if np.isnan(values).any() and all(found) and len({(one[1], one[3]) for one in found if one}) == 1:
        counted = [float(one[2]) for one in found if one]
        return counted if max(counted) - min(counted) + 1 == len(set(counted)) else values
    return values


def _common_order(orders: Sequence[list[int]]) -> list[int] | None:
    """An order of all the parts that every session follows, if there is one."""
    natural = sorted({part for order in orders for part in order})
    if all(order == sorted(order) for order in orders):
        return natural
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(natural, ()))
    for earlier, later in (pair for order in orders for pair in pairwise(order)):
        sorter.add(later, earlier)
    try:
        return list(sorter.static_order())
    except CycleError:
        return None
