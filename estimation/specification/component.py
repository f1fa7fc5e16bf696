"""One class of a mixture, or the whole of a model that has one class: its learner, and the kernel's rows for it."""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from estimation.likelihood.kernel import IDENTITY, Integers, Links
from estimation.specification.covariates import term_numbers
from estimation.specification.curves import curves
from estimation.specification.environment import Setting
from estimation.specification.initial import in_logits, in_payoffs
from estimation.specification.scales import Scale, scale_of
from estimation.specification.specification import Specification
from estimation.specification.stretches import CARRY
from ewa_agents.compiler.routines import offsets, path_parameters
from ewa_agents.compiler.rule import CannotPlay
from ewa_agents.learners.declarations import Parameter, fitted_range
from ewa_agents.learners.foregone import FOREGONE_RULES
from ewa_agents.play.cohort import Players
from games.arrays import Floats

COEFFICIENT = Parameter(0.0)


class Entry(NamedTuple):
    """A place in the row is `factor` times the unknown of this kind and detail."""

    place: int
    kind: str
    detail: tuple[str, ...]
    scale: Scale
    factor: float = 1.0


class Component:
    """A row has a location for each of the learner's numbers, then the loadings of z and the covariates' coefficients.

    Each setting has a row, with room for as many strategies as any has. `given` [setting, place] has what is not
    estimated, and each setting's `entries` say where the unknowns go.
    """

    def __init__(self, spec: Specification, number: int, initial: Mapping[str, Floats]) -> None:
        self.spec, self.learner, environment = spec.of_class(number), spec.learners[number], spec.environment
        self.foregone, spec, self.hints = spec.foregone[number], self.spec, self.learner.search_hints
        self.keywords = spec.keywords_of(self.learner)
        given = self.hints.notation(spec, self.keywords.keys() & self.learner.declared.alternatives.keys())
        self.logit_initials = in_logits(spec.initial) and "attractions" in self.keywords
        if self.logit_initials and ("lam" not in self.keywords or self.keywords["attractions"].low is not None):
            raise CannotPlay(
                f"initial={spec.initial!r} is for a logit, which {spec.model} lacks. Use 'free' or 'equal'."
            )
        rules = dict(
            zip(environment.settings, environment.rules(self.learner, given, self.logit_initials), strict=True)
        )
        self.settings = [environment.settings[label] for label in initial]
        self.rules = [rules[label] for label in initial]
        self.programs = [rule.needed for rule in self.rules]
        widest = max(self.programs, key=lambda program: program.probabilities.size)
        self.parameters, self.places = self.rules[0].parameters, offsets(widest.parameters)
        self.defaults, self.count = dict(self.rules[0].defaults), sum(leaf.size for leaf in widest.parameters)
        if spec.carry == "free":
            self.parameters, self.defaults["carry"] = self.parameters | {"carry": CARRY}, CARRY.default
            self.places["carry"], self.count = slice(self.count, self.count + 1), self.count + 1
        self.scalars = [name for name, parameter in self.parameters.items() if not parameter.per]
        self.varying = [name for name in self.scalars if name in spec.vary]
        self.scales = {name: self._scale(name) for name in self.parameters}
        self.declarations = {parameter.label: parameter for parameter in self.parameters.values()}

        loadings = [dict(sorted(self._loadings(label), key=lambda item: item[0][0])) for label in initial]
        coefficients = [dict(self._coefficients(setting)) for setting in self.settings]
        loaded, regressed = (sorted({pair for own in found for pair in own}) for found in (loadings, coefficients))
        self.dimensions = max((dimension + 1 for _, dimension in loaded), default=0)
        self.links = self._links(loaded, regressed)
        self.given = np.zeros((len(initial), self.count + len(loaded) + len(regressed)))
        self.entries: list[list[Entry]] = []
        for number, values in enumerate(initial.values()):
            entries = [Entry(self.places[name].start, name, (), self.scales[name]) for name in self.scalars]
            for name in (name for name in self.parameters if name not in self.scalars):
                entries += self._per_strategy(name, number, values)
            for start, pairs, own in (
                (self.count, loaded, loadings),
                (self.count + len(loaded), regressed, coefficients),
            ):
                entries += [Entry(start + pairs.index(pair), *entry[1:]) for pair, entry in own[number].items()]
            self.declarations |= {entry.kind: COEFFICIENT for entry in coefficients[number].values()}
            self.entries.append(entries)

    def free_entries(self, name: str, setting: Setting) -> int:
        """Of a parameter per strategy. Where only differences matter, the last is held at 0."""
        return len(setting.strategies) - (not self.spec.environment.level_matters(self.learner, name))

    def spread_scale(self, name: str) -> Scale:
        """A spread is that of the log or the logit, or else is in the parameter's own unit."""
        return Scale(span=self.scales[name].span) if self.scales[name].link == IDENTITY else Scale()

    def routine_places(self, number: int) -> list[int]:
        """Where a setting's routines read each location of the row. What they do not read comes after the rest."""
        own, places = offsets(self.programs[number].parameters), [-1] * self.count
        for name, place in own.items():
            places[self.places[name].start : self.places[name].start + place.stop - place.start] = range(
                place.start, place.stop
            )
        spare = iter(range(max(places, default=-1) + 1, self.count))
        return [next(spare) if place < 0 else place for place in places]

    def players(self, values: Floats, number: int) -> Players:
        """In a setting, those whose parameters are `values` [place, player]."""
        strategies = len(self.settings[number].strategies)
        named = {
            name: values[place.start] if name in self.scalars else values[place][:strategies]
            for name, place in self.places.items()
        }
        if self.logit_initials:
            named["attractions"] = named["attractions"] / named["lam"].clip(1e-100)
        rules = np.full(values.shape[1], FOREGONE_RULES.index(self.foregone))
        return Players(self.learner, self.learner.declared.solved(named), rules)

    def _scale(self, name: str) -> Scale:
        parameter, environment = self.parameters[name], self.spec.environment
        if name == "attractions" and self.logit_initials:
            return Scale()
        differs = parameter.label in self.spec.vary or parameter.label in self.spec.covariates
        if name in self.hints.linear and not differs and self.learner.declared.twins(name) <= self.keywords.keys():
            return Scale()
        level = parameter.unit == "payoff level" or (
            name == "attractions" and environment.level_matters(self.learner, name)
        )
        return scale_of(parameter, differs, environment.unit, environment.centre * level)

    def _links(self, loaded: list[tuple[int, int]], regressed: list[tuple[int, int]]) -> Links:
        scales = [self.scales[name] for name, place in self.places.items() for _ in range(place.start, place.stop)]
        kinds, lows, spans = np.array(scales, float).reshape(-1, 3).T.copy()
        moved = {name for name, parameter in self.parameters.items() if parameter.label in self.spec.vary}
        shared = "carry" not in moved and all(moved.isdisjoint(path_parameters(one)) for one in self.programs)
        pairs: list[Integers] = [np.array(own, np.int64).reshape(-1, 2) for own in (loaded, regressed)]
        varying = np.array(sorted({place for place, _ in loaded}), np.int64)
        return Links(kinds.astype(np.int64), lows, spans, pairs[0], pairs[1], varying, shared)

    def _per_strategy(self, name: str, number: int, initial: Floats) -> list[Entry]:
        """Fill in what is given of the parameter in a setting, and return the entries that are estimated."""
        spec, parameter, scale, setting = self.spec, self.parameters[name], self.scales[name], self.settings[number]
        start, starts_here = self.places[name].start, name == "attractions" and len(initial) > 0
        estimated = name not in ("attractions", "effects")
        estimated |= starts_here and spec.initial == "free" and spec.estimator != "individual"
        if not starts_here or spec.initial == "equal" or estimated:
            values = np.zeros(len(setting.strategies)) + self.rules[number].defaults[name]
        else:  # attractions that must be positive measure payoffs from the lowest
            values = initial - setting.payoffs.min() * (in_payoffs(spec.initial) and parameter.low is not None)
        free = self.free_entries(name, setting) if estimated else 0
        given = [scale.to_kernel(value) for value in parameter.checked(values).tolist()[free:]]
        self.given[number, start + free : start + len(values)] = given
        if estimated and (terms := self._curves(name, setting)):
            return [
                Entry(
                    start + j, parameter.label, (term,), scale if term == "level" else self.spread_scale(name), factor
                )
                for term, curve in terms.items()
                for j, factor in enumerate(curve)
            ]
        return [Entry(start + j, parameter.label, (str(setting.strategies[j]),), scale) for j in range(free)]

    def _curves(self, name: str, setting: Setting) -> dict[str, list[float]]:
        """What each term adds to the free entries, in a smooth fit. A range with two ends rules curves out."""
        if not self.spec.smooth or math.isfinite(np.ptp(fitted_range(self.parameters[name]))):
            return {}
        free = self.free_entries(name, setting)
        terms = curves(setting.strategies, with_level=free == len(setting.strategies))
        return {term: curve[:free].tolist() for term, curve in terms.items()}

    def _shifts(self, name: str, setting: Setting) -> list[tuple[int, int, float, tuple[str, ...]]]:
        """How a parameter per strategy varies: each entry, the dimension that moves it, by how much, and its term."""
        if terms := self._curves(name, setting):
            return [(j, e, by, (term,)) for e, term in enumerate(terms) for j, by in enumerate(terms[term])]
        count = self.free_entries(name, setting)
        return [(*shift, ()) for shift in _root_of_shifts(count, leads=count < len(setting.strategies))]

    def _loadings(self, label: str) -> Iterator[tuple[tuple[int, int], Entry]]:
        """Each way in which z moves a parameter in a setting, under the parameter's place and the dimension."""
        for d, name in enumerate(self.varying):
            place = self.places[name].start
            if self.spec.correlated:
                for e in range(d + 1):
                    yield (place, e), Entry(place, "cholesky", (name, self.varying[e]), Scale())
            else:
                yield (place, d), Entry(place, f"{name}_sd", (), self.spread_scale(name))
        dimension, environment = len(self.varying), self.spec.environment
        setting, tier = environment.settings[label], environment.tiers[environment.strategy_sets[label]]
        for name, parameter in self.parameters.items():
            if parameter.per and parameter.label in self.spec.vary:
                sizes = [0] * (max(environment.tiers) + 1)  # the dimensions of each tier
                for other, own in environment.strategy_sets.items():
                    count = 1 + self._shifts(name, environment.settings[other])[-1][1]
                    sizes[environment.tiers[own]] = max(sizes[environment.tiers[own]], count)
                kind, scale = f"{parameter.label}_sd", self.spread_scale(name)
                for j, e, factor, term in self._shifts(name, setting):
                    place = self.places[name].start + j
                    yield (place, dimension + sum(sizes[:tier]) + e), Entry(place, kind, term, scale, factor)
                dimension += sum(sizes)

    def _coefficients(self, setting: Setting) -> Iterator[tuple[tuple[int, int], Entry]]:
        """Each way in which a covariate moves a parameter, under the parameter's place and the term."""
        spec = self.spec
        for name, parameter in self.parameters.items() if spec.covariates else ():
            strategies = setting.strategies[: self.free_entries(name, setting)] if parameter.per else ()
            details = [(str(label),) for label in strategies] if parameter.per else [()]
            for covariate in (one for one in spec.coding if one.name in spec.covariates.get(parameter.label, ())):
                kind, scale = (
                    f"{parameter.label}:{covariate.name}",
                    Scale(span=self.spread_scale(name).span / covariate.spread),
                )
                for term, level in zip(term_numbers(spec.coding)[covariate.name], covariate.terms, strict=True):
                    for place, detail in enumerate(details, self.places[name].start):
                        yield (place, term), Entry(place, kind, (*detail, *level), scale)


@cache
def _root_of_shifts(count: int, leads: bool) -> list[tuple[int, int, float]]:
    """Independent shifts of variance sd²/2 give leads over the last with variance sd² and correlation ½."""
    root = np.linalg.cholesky((np.eye(count) + 1) / 2) if leads else np.eye(count) / math.sqrt(2)
    return [(j, e, float(root[j, e])) for j, e in np.argwhere(root).tolist()]
