"""Which unknowns a specification has, what they are called, and where each one enters the kernel's rows.

A cell is one class in one setting, which is a role in a treatment, and has one row. Cells share an unknown unless it is
asked to differ. An unknown's value is on the kernel's scale: see `Scale`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from estimation.specification.component import Component
from estimation.specification.environment import Setting
from estimation.specification.scales import Scale
from estimation.specification.specification import Specification
from ewa_agents.learners.hints import base_name
from games.arrays import Floats
from games.names import pick

Cell = tuple[int, int]  # class, setting


@dataclass(frozen=True)
class Unknown:
    name: str  # as reported, such as delta[low]
    kind: str  # such as delta
    detail: tuple[str, ...]  # the strategy of an attraction, or the two parameters of a Cholesky entry
    cell: Cell  # the first that uses it
    scale: Scale


class Layout:
    def __init__(self, spec: Specification, initial: Mapping[str, Floats]) -> None:
        """`initial` names the settings, and has the given initial attractions of those in which learning starts."""
        self.spec, self.initial, self.treatments = spec, initial, list(initial)
        environment = spec.environment
        self.settings = [environment.settings[label] for label in initial]
        self._own_labels = _telling_labels(
            [environment.settings[environment.stand_ins.get(one, one)] for one in initial], initial
        )
        self._several_treatments = len({one.treatment for one in self.settings}) > 1
        self.components = [Component(spec, k, initial) for k in range(spec.classes)]
        self.cells: list[Cell] = list(product(range(spec.classes), range(len(initial))))
        self.dimensions = max(component.dimensions for component in self.components)
        self.unknowns: list[Unknown] = []
        self.number_of: dict[tuple[str, tuple[str, ...], Cell], int] = {}
        self._numbers: dict[str, int] = {}

        placed = [
            [[self._number(e.kind, e.detail, (k, t), e.scale) for e in own] for t, own in enumerate(component.entries)]
            for k, component in enumerate(self.components)
        ]
        self.shares = [self._number("share", (), (k, 0), Scale()) for k in range(1, spec.classes)]
        # A class's rows are its `given` + placement @ values.
        self.placements = [np.zeros((component.given.size, len(self.unknowns))) for component in self.components]
        for component, placement, by_treatment in zip(self.components, self.placements, placed, strict=True):
            for t, numbers in enumerate(by_treatment):
                for entry, number in zip(component.entries[t], numbers, strict=True):
                    placement[t * component.given.shape[1] + entry.place, number] = entry.factor
        self._order = _report_order(self.components)
        self._derived = {cell: self._derived_names(cell) for cell in self.cells}
        self._check_names()

    def name(self, kind: str, cell: Cell, detail: tuple[str, ...] = ()) -> str:
        """The reported name of a parameter in a cell: it carries only the labels that tell cells apart."""
        labels, spec, component = list(detail), self.spec, self.components[cell[0]]
        inputs = {kind}
        if kind in component.keywords and kind not in component.parameters:
            inputs = component.learner.declared.sources(kind, component.parameters)
        if spec.correlated and kind in ("cholesky", "corr", *(f"{name}_sd" for name in component.varying)):
            inputs = {f"{name}_sd" for name in component.varying}
        if spec.classes > 1 and not (len(spec.models) == 1 and inputs <= spec.held.keys()):
            labels.append(spec.class_names[cell[0]])
        if kind == "attraction":
            labels += self._own_labels[cell[1]]
        elif self._several_treatments and not inputs.isdisjoint(spec.by):
            labels.append(self.settings[cell[1]].treatment)
        return f"{kind}[{', '.join(labels)}]" if labels else kind

    def setting(self, options: Mapping[str, Any], unknown: Unknown) -> Any:
        """What `fix` or `bounds` says of an unknown: by its full name, or else by a shorter one."""
        return next((options[name] for name in self.aliases(unknown) if name in options), None) if options else None

    def held(self, unknown: Unknown) -> float | None:
        """Its value, if its class or the user holds it."""
        own = self.components[unknown.cell[0]].learner.declared.held
        return own.get(unknown.kind, self.setting(self.spec.fix, unknown))

    def aliases(self, unknown: Unknown) -> list[str]:
        within = [*unknown.detail, *[self.spec.class_names[unknown.cell[0]]] * (self.spec.classes > 1)]
        shorter = [f"{unknown.kind}[{', '.join(labels)}]" for labels in (within, unknown.detail) if labels]
        return [unknown.name, *shorter, unknown.kind]

    def rows(self, values: Floats, number: int) -> Floats:
        """One class's [treatment, place in the row]."""
        given = self.components[number].given
        return given + self.placements[number].dot(values).reshape(given.shape)

    def log_shares(self, values: Floats) -> Floats:
        logits = np.append(0.0, values[self.shares])
        return logits - np.logaddexp.reduce(logits)

    def largest_class_first(self, values: Floats) -> Floats:
        """The same mixture with its classes in order of size, where nothing else tells them apart."""
        spec, log_shares = self.spec, self.log_shares(values)
        if (
            len(spec.models) > 1
            or len(set(spec.foregone)) > 1
            or any(map(spec.names_a_class, (*spec.fix, *spec.bounds)))
        ):
            return values
        order, ordered = np.argsort(-log_shares, kind="stable"), values.copy()
        for (kind, detail, (k, treatment)), number in self.number_of.items():
            if kind != "share":
                ordered[number] = values[self.number_of[kind, detail, (order[k], treatment)]]
        ordered[self.shares] = log_shares[order[1:]] - log_shares[order[0]]
        return ordered

    def report(self, values: Floats) -> dict[str, float]:
        """Every parameter by name, in the user's units, with those that follow from the others."""
        natural = [one.scale.from_kernel(value) for one, value in zip(self.unknowns, values.tolist(), strict=True)]
        params = {
            one.name: abs(value) if one.kind.endswith("_sd") else value
            for one, value in zip(self.unknowns, natural, strict=True)
            if one.kind not in ("share", "cholesky")
        }
        for cell in self.cells:
            component, varying = self.components[cell[0]], self.components[cell[0]].varying
            if self._derived[cell]:
                own = {name: natural[self.number_of[name, (), cell]] for name in component.scalars}
                own = component.learner.declared.in_every_notation(own)
                params |= {name: float(own[kind]) for kind, name in self._derived[cell].items()}
            if self.spec.correlated and varying:
                root = np.zeros((len(varying), len(varying)))
                for a, b in zip(*np.tril_indices(len(varying)), strict=True):
                    root[a, b] = natural[self.number_of["cholesky", (varying[a], varying[b]), cell]]
                sd = np.sqrt((root**2).sum(axis=-1))
                for name, spread in zip(varying, sd, strict=True):
                    params[self.name(f"{name}_sd", cell)] = float(spread * component.spread_scale(name).span)
                for a, b in zip(*np.triu_indices(len(sd), 1), strict=True):
                    correlation = root[a] @ root[b] / max(sd[a] * sd[b], 1e-300)
                    params[self.name("corr", cell, (varying[a], varying[b]))] = float(correlation)
        if self.shares:
            shares = zip(self.spec.class_names, self.log_shares(values), strict=True)
            params |= {f"share[{name}]": math.exp(log) for name, log in shares}
        return dict(sorted(params.items(), key=lambda item: self._order[base_name(item[0])]))

    def values_of(self, params: Mapping[str, float], default: Floats | None = None) -> Floats:
        """The reverse of `report`. A name with fewer labels stands for all that it covers."""
        values = np.zeros(len(self.unknowns)) if default is None else default.copy()
        for k, unknown in enumerate(self.unknowns):
            if unknown.kind == "share":
                if unknown.name in params:
                    first = params[f"share[{self.spec.class_names[0]}]"]
                    values[k] = math.log(max(params[unknown.name], 1e-300) / max(first, 1e-300))
            elif unknown.kind == "cholesky":
                if self.name(f"{unknown.detail[0]}_sd", unknown.cell) in params:
                    varying = self.components[unknown.cell[0]].varying
                    values[k] = self._root(params, unknown.cell)[tuple(map(varying.index, unknown.detail))]
            elif (value := self.setting(params, unknown)) is not None or (value := self.held(unknown)) is not None:
                values[k] = unknown.scale.to_kernel(value)
        return values

    def scalars_in(self, params: Mapping[str, float], cell: Cell) -> dict[str, float]:
        """What `params` says of one cell's numbers, in any notation, under their plain names."""
        kinds = [name for name, parameter in self.components[cell[0]].keywords.items() if not parameter.per]
        found = {kind: self.setting(params, Unknown(self.name(kind, cell), kind, (), cell, Scale())) for kind in kinds}
        return {kind: value for kind, value in found.items() if value is not None}

    def _root(self, params: Mapping[str, float], cell: Cell) -> Floats:
        component = self.components[cell[0]]
        varying, correlation = component.varying, np.eye(len(component.varying))
        for a, b in zip(*np.triu_indices(len(varying), 1), strict=True):
            correlation[b, a] = params.get(self.name("corr", cell, (varying[a], varying[b])), 0.0)
        sd = [params.get(self.name(f"{name}_sd", cell), 0.0) / component.spread_scale(name).span for name in varying]
        return np.array(sd)[:, None] * np.linalg.cholesky(correlation + 1e-12 * np.eye(len(sd)))

    def _number(self, kind: str, detail: tuple[str, ...], cell: Cell, scale: Scale) -> int:
        if (kind, detail, cell) not in self.number_of:
            if (name := self.name(kind, cell, detail)) not in self._numbers:
                self._numbers[name] = len(self.unknowns)
                self.unknowns.append(Unknown(name, kind, detail, cell, scale))
            self.number_of[kind, detail, cell] = self._numbers[name]
        return self.number_of[kind, detail, cell]

    def _derived_names(self, cell: Cell) -> dict[str, str]:
        component = self.components[cell[0]]
        return {kind: self.name(kind, cell) for kind in component.keywords if kind not in component.parameters}

    def _check_names(self) -> None:
        spec, usable = self.spec, [one for one in self.unknowns if one.kind not in ("share", "cholesky")]
        derived = {kind for names in self._derived.values() for kind in names}  # a chart may keep these within bounds
        names = [*spec.fix, *(name for name in spec.bounds if name not in derived)]
        for name in names if spec.estimator != "individual" else ():
            pick(name, dict.fromkeys(alias for one in usable for alias in self.aliases(one)), "parameter of this fit")
        spreads = [f"{name}_sd" for name in spec.vary]
        for name in spec.by:
            pick(name, dict.fromkeys([*(one.kind for one in usable), *spreads]), "parameter of this fit")
        if spec.by and not self._several_treatments:
            raise ValueError("by needs two or more treatments, and these data have one. Map a treatment column.")


def _telling_labels(settings: list[Setting], initial: Mapping[str, Floats]) -> list[list[str]]:
    """For each setting, its treatment and its role, as far as they tell apart those in which learning starts."""
    opening = [one for one, values in zip(settings, initial.values(), strict=True) if len(values)]
    telling = [name for name in ("treatment", "role") if len({getattr(one, name) for one in opening}) > 1]
    return [[getattr(one, name) for name in telling] for one in settings]


def _report_order(components: list[Component]) -> dict[str, int]:
    """Numbers, their coefficients, spreads, correlations and shares, and last what each strategy has."""
    declared = [parameter for component in components for parameter in component.keywords.values()]
    numbers, arrays = ([one.label for one in declared if bool(one.per) == per] for per in (False, True))
    coefficients = [kind for component in components for kind in component.declarations if ":" in kind]
    kinds = [*numbers, *coefficients, *(f"{name}_sd" for name in (*numbers, *arrays)), "corr", "share", *arrays]
    return {kind: place for place, kind in enumerate(dict.fromkeys(kinds))}
