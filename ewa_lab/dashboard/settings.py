"""The panel of settings. Its sliders, their ranges and their hints come from the players' classes."""

from collections.abc import Iterable, Sequence

import numpy as np

from ewa_agents import Parameter
from ewa_agents.learners.foregone import FOREGONE_RULES
from ewa_agents.learners.library import ADD_ONS
from ewa_lab.dashboard.figures import by_role, figure
from ewa_lab.dashboard.players import published_for
from ewa_lab.dashboard.published_games import catalogue_keys
from ewa_lab.dashboard.recording import Recording
from ewa_lab.dashboard.setup import MATCHING_NAMES, matching_title
from ewa_lab.dashboard.state import DashboardState
from ewa_lab.dashboard.theories import estimated_in, is_held, label_of, parameters_in, range_of, summary_of, title_of
from ewa_lab.dashboard.widgets import Control, button, entry, note, select, slider
from games import Game

TWENTIETHS = [step / 20 for step in range(21)]
RULE_HINTS = {"last": "what it last paid", "average": "the average possible", "clairvoyant": "the true payoff"}
FEEDBACK = {"full": "all choices", "own-payoff": "own payoff", "statistic": "the statistic"}


def run_settings(state: DashboardState) -> list[Control]:
    run, setup, game = state.run, state.setup, state.run.game
    feedback = {name: title for name, title in FEEDBACK.items() if game.statistic or name != "statistic"}
    from_file, matching = setup.from_file is not None, matching_title(run.matching)
    named = {name: name for name in MATCHING_NAMES}
    matchings = (matching, named) if matching in named else ("", named | {"": matching})
    rules = {run.player(seat).foregone for role in state.edited_roles for seat in _seats(state, role)}
    return [
        _games(catalogue_keys().get(game.name, ""), game.name),
        *_theory_controls(state),
        *(control | {"disabled": True} if from_file else control for control in _sliders(state)),
        select("feedback", "Players see", game.feedback, feedback, style="half", disabled=bool(setup.parts)),
        select("matching", "Matching", *matchings, style="half", disabled=bool(setup.parts)),
        *[_guess(rules) | {"disabled": from_file}] * any(part.game.feedback != "full" for part in setup.scenario.parts),
        entry("size", "Per role", len(run.seats[game.roles[0]]), style="third", disabled=from_file),
        entry("seed", "Seed", setup.seed, style="third"),
        entry("session", "Session", setup.session, style="third"),
    ]


def stops_of(parameter: Parameter, game: Game) -> list[float]:
    """Twenty even steps over a bounded range. Else round values over powers of ten, around the scale of its unit."""
    low, high = range_of(parameter)
    if np.isfinite(high - low):
        stops = [float(f"{low + (high - low) * step:.3g}") for step in TWENTIETHS[1:-1]] + [low, high]
    else:
        scale = round(np.log10(max(np.ptp(table) for table in game.payoffs.values()) or 1))
        powers = {None: range(-1, 2), "per payoff": range(-scale - 1, -scale + 4)}.get(
            parameter.unit, range(scale - 2, scale + 1)
        )
        steps = [0.0, *(float(f"{digit}e{power}") for power in powers for digit in (1, 1.5, 2, 3, 5, 7, 10))]
        origin = next((end for end in (low, high) if np.isfinite(end)), 0.0)
        stops = [stop for step in steps for stop in (origin + step, origin - step) if low <= stop <= high]
    return sorted(set(stops) if callable(parameter.default) else {*stops, parameter.default})


def _games(key: str, title: str) -> Control:
    """A game or data set that is not in the catalogue has an empty `key`, and is listed by its `title`."""
    catalogue = {key: name for name, key in catalogue_keys().items()}
    return select("game", "Game", key, catalogue if key else catalogue | {"": title})


def _guess(rules: set[str]) -> Control:
    guesses = {name: f"{name}: {RULE_HINTS[name]}" if name in RULE_HINTS else name for name in FOREGONE_RULES}
    rule = next(iter(rules)) if len(rules) == 1 else ""
    return select("set:foregone", "Guess at an unseen payoff", rule, guesses | ({} if rule else {"": "several rules"}))


def _add_ons(in_use: Iterable[Sequence[str]], disabled: bool = False) -> list[Control]:
    """A toggle for each add-on, pressed if all the players being edited have it."""
    shared = set(ADD_ONS).intersection(*in_use)
    return [
        button(f"add:{name}", f"+{name}", value=name not in shared, pressed=name in shared, hint=summary_of(add_on))
        | {"style": "chip", "disabled": disabled}
        for name, add_on in ADD_ONS.items()
    ]


def _theory_controls(state: DashboardState) -> list[Control]:
    """Which theories play, and whose parameters the sliders set."""
    setup, game, roles = state.setup, state.run.game, state.edited_roles
    theories = {name: title_of(theory) for name, theory in state.menu.items()}
    first, second, edited = state.edited_players(0), state.edited_players(1), state.edited_players(state.kind)
    given = setup.from_file is not None or any(own.published for own in first.values())

    presets, titles = {own.preset for own in first.values()}, {own.title for own in first.values()}
    preset = presets.pop() if len(presets) == 1 and setup.from_file is None else ""
    unlisted = (
        "From the file" if setup.from_file is not None else titles.pop() if len(titles) == 1 else "Differs by role"
    )
    options = theories | published_for(game) | ({} if preset else {"": unlisted})
    hint = summary_of(state.menu[preset]) if preset in state.menu else ""
    others = {second[role].base.model_name if role in second else "none" for role in roles}
    other = others.pop() if len(others) == 1 else ""
    mixed = {"none": "no other"} | theories | ({} if other else {"": "differs by role"})
    controls = [
        select("preset", "Players", preset, options, hint=hint),
        select("second", "Mixed with", other, mixed, style="half" * (len(game.roles) > 1), disabled=given),
    ]
    if len(game.roles) > 1:
        role = game.roles.index(state.role) if state.role else "all"
        controls.append(
            select("role", "Role to set", role, {"all": "all roles"} | dict(enumerate(game.roles)), style="half")
        )
    if second:
        sizes = setup.sizes(next(iter(second)))
        names = [by_role({role: own.title for role, own in kind.items()}) for kind in (first, second)]
        share = slider("share", "Mix", " and ".join(names), {"": setup.share}, TWENTIETHS[1:-1])
        controls += [
            share | {"text": "{} and {}".format(*sizes)},
            select("kind", "Theory to set", state.kind, dict(enumerate(names))),
        ]
    return controls + _add_ons((() if given else own.add_ons for own in edited.values()), given)


def _seats(state: DashboardState, role: str) -> Sequence[int]:
    """Those of this role's players whom the sliders set."""
    seats, types = state.run.seats[role].tolist(), state.setup.players[role]
    if state.setup.from_file is not None or len(types) == 1:
        return seats * (state.kind == 0)
    first = state.setup.sizes(role)[0]
    return seats[first:] if state.kind else seats[:first]


def _sliders(state: DashboardState) -> list[Control]:
    """Where a theory, a paper or a file decides, a slider shows the mean of the players who were seated."""
    run, game = state.run, state.run.game
    edited, from_file = state.edited_players(state.kind), state.setup.from_file is not None
    values: dict[str, dict[str, float]] = {}
    parameters: dict[str, Parameter] = {}
    for role, own in edited.items():
        seats, by_hand = _seats(state, role), {} if from_file else own.set_by_hand(game, role)
        shown = own.numbers(game, role) | own.arrays(game, role)
        if from_file:
            theories = dict.fromkeys(run.player(seat).theory for seat in seats)
            shown = {
                name: one
                for theory in theories
                for name, one in parameters_in(theory, game, role).items()
                if not one.per
            }
        for name, parameter in shown.items():
            column = run.truth[name].to_numpy()
            values.setdefault(name, {})[role] = by_hand[name] if name in by_hand else float(np.nanmean(column[seats]))
            parameters.setdefault(name, parameter)

    controls = []
    for name, parameter in parameters.items():
        control = slider(
            f"set:{name}", label_of(parameter), parameter.help, values[name], stops_of(parameter, game), list(edited)
        )
        if parameter.per:
            control["hint"] += ", for the first strategy"
        if not from_file and any(is_held(own.theory, name) and not own.freeing(name) for own in edited.values()):
            control |= {"disabled": True, "text": f"fixed at {control['text']}"}
        controls.append(control)

    varying = dict.fromkeys(one.symbol for role, own in edited.items() for one in own.varying(game, role).values())
    spreads = {role: own.spread for role, own in edited.items()}
    spread = slider("spread", "Spread", f"How much players differ in {', '.join(varying)}", spreads, TWENTIETHS)
    if from_file or any(own.published for own in edited.values()):
        edits = any(own.edits for own in edited.values())
        origin = "as in the file" if from_file else "not as published" if edits else "as in the paper"
        return [*controls, spread | {"disabled": True, "text": origin, "hint": "How much players differ", "value": 0}]
    return controls + [spread] * bool(varying)


def data_settings(state: DashboardState, recording: Recording) -> list[Control]:
    laboratory, fitted, game = recording.laboratory, recording.fitted, recording.game
    theories = {name: title_of(theory) for name, theory in state.menu.items()}
    parts = dict(enumerate(map(str, laboratory.separate_parts), start=1))
    progress = f"{fitted.doing}…" if fitted.doing else fitted.problem
    notes = [note("fitting", progress, style="caution")] if progress else []
    for role, result in dict(fitted.results).items():
        estimated = estimated_in(fitted.theory, game, role)
        estimates = ", ".join(
            f"{one.symbol}\u00a0=\u00a0{figure(result.params[name], 3)}" for name, one in estimated.items()
        )
        size = f"{result.n_subjects} subjects and {result.n_choices:,} choices here"
        method = f"From {size}, by the {result.specification.estimator} estimator."
        notes.append(note(f"fit:{role}", f"{role}: {estimates or 'nothing to estimate'}. {method}"))
    return [
        _games("", f"Data: {laboratory.name}"),
        select("session", "Session", laboratory.session, laboratory.nearby_sessions),
        *[select("part", "Part", min(laboratory.part, len(parts)), parts)] * bool(parts),
        select("preset", "Theory to fit", laboratory.base.model_name, theories, hint=summary_of(laboratory.base)),
        *_add_ons([laboratory.add_ons]),
        *[_guess({laboratory.foregone})] * any(one.feedback != "full" for one in laboratory.history.games.values()),
        *notes,
    ]
