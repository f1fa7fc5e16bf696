"""The coordinates in which the optimiser moves.

Each is of order 1, whatever the payoffs' unit. Data mostly pin down λA(0), so attractions are measured in logits. A
learner's hints may add a chart that straightens its own ridges.
"""

import math
from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from estimation.likelihood.kernel import IDENTITY, LOG, LOGIT
from estimation.specification.layout import Layout, Unknown
from ewa_agents.learners.declarations import Parameter, fitted_range
from ewa_agents.learners.hints import Chart, Freedom
from games.arrays import Floats

_LIMITS = {"lam": (-14.0, 9.0), "share": (-12.0, 12.0)}
_LINK_LIMITS = {IDENTITY: (-50.0, 50.0), LOG: (-9.0, 9.0), LOGIT: (-9.0, 9.0)}
_SPREAD_LIMIT = 6.0
_WIDEST = 1e3  # for a bound beyond a parameter's declared range, where the likelihood may still be defined


class Coordinates:
    """Maps a point x, one number per free unknown, to the values of all unknowns, and a gradient back again."""

    def __init__(self, layout: Layout, periods: int) -> None:
        self.layout, unknowns = layout, layout.unknowns
        held, self._bounds = (
            list(map(layout.held, unknowns)),
            [layout.setting(layout.spec.bounds, one) for one in unknowns],
        )
        self._places = [k for k, value in enumerate(held) if value is None]
        self.free = np.array(self._places, int)
        freedom = [
            Freedom(
                one.kind,
                one.scale.link == IDENTITY,
                value is None,
                value is None and bounds is None,
                getattr(self.parameter(one), "dimension", 0),
            )
            for one, value, bounds in zip(unknowns, held, self._bounds, strict=True)
        ]
        self._charts: list[Chart] = []
        for number, component in enumerate(layout.components):
            cells = [cell for cell in layout.cells if cell[0] == number]
            numbers = [{name: layout.number_of[name, (), cell] for name in component.scalars} for cell in cells]
            self._charts.append(component.hints.chart(numbers, freedom, component.spec, periods))

        self.names = [unknowns[k].name for k in self._places]
        self.kinds = np.array([self._chart(k).kind(k, unknowns[k].kind) for k in self._places], str)
        self.spreads = np.char.endswith(self.kinds, "_sd")
        lams = {k: self._lam_of(unknowns[k]) for k in self._places if freedom[k].plain}
        self._in_logits = {k: lam for k, lam in lams.items() if lam is not None and held[lam] != 0}

        self._identity = np.eye(len(unknowns))
        self._held = [0.0 if value is None else self._fixed(k, value) for k, value in enumerate(held)]
        low, high = list(self._held), list(self._held)
        for k in self._places:
            low[k], high[k] = self._limits(k)
        for chart in self._charts:
            chart.narrow(low, high)
        self.low, self.high = np.array(low, float)[self.free], np.array(high, float)[self.free]
        self.constrained = any(chart.constraints for chart in self._charts)

    def unknown(self, i: int) -> Unknown:
        return self.layout.unknowns[self._places[i]]

    def parameter(self, unknown: Unknown) -> Parameter | None:
        """Its declaration, unless it is a spread or a share."""
        return self.layout.components[unknown.cell[0]].declarations.get(unknown.kind)

    def values(self, x: Floats) -> Floats:
        return self.values_and_chain(x)[0]

    def values_and_chain(self, x: Floats) -> tuple[Floats, Floats]:
        """The unknowns' values, and their derivatives [unknown, coordinate]."""
        raw = self._raw(x.tolist())
        values, chain = list(raw), self._identity.copy()
        for chart in self._charts:
            chart.apply(raw, values, chain)
        for k, lam in self._in_logits.items():
            unit = math.exp(-values[lam])
            values[k] = raw[k] * unit
            chain[k], chain[k, k] = -values[k] * chain[lam], unit
        return np.array(values), chain.take(self.free, axis=1)

    def point(self, values: Floats) -> Floats:
        """The reverse of `values`, moved within the bounds."""
        raw = self._raw(values[self.free].tolist())
        for chart in self._charts:
            chart.invert(values, raw)
        for k, lam in self._in_logits.items():
            raw[k] = values[k] * math.exp(values[lam])
        return self.inside(np.array(raw)[self.free])

    def point_of(self, params: Mapping[str, float], default: Floats | None = None) -> Floats:
        """The point nearest to another fit's estimates. What they leave out is as at `default`, or else 0."""
        layout, near = self.layout, dict(params)
        for cell in layout.cells:
            own = layout.components[cell[0]].hints.neighbour(layout.scalars_in(params, cell))
            near |= {layout.name(kind, cell): value for kind, value in own.items()}
        return self.point(layout.values_of(near, None if default is None else self.values(default)))

    def inside(self, x: Floats) -> Floats:
        return np.minimum(np.maximum(x, self.low), self.high)

    def pinned(self, i: int, value: float) -> Self:
        other, here = copy(self), np.arange(len(self.low)) == i
        other.low, other.high = np.where(here, value, self.low), np.where(here, value, self.high)
        return other

    def with_positive_spreads(self) -> Self:
        other = copy(self)
        other.low = np.where(self.spreads, self.low.clip(0), self.low)
        return other

    def bounded(self) -> list[int]:
        """The coordinates of parameters that run from 0 to 1 by default."""
        return [i for i, k in enumerate(self._places) if self._runs_to_one(k)]

    def snapped(self, x: Floats) -> Floats:
        """With what is all but on a bound put there."""
        return np.where(x - self.low < 1e-7, self.low, np.where(self.high - x < 1e-7, self.high, x))

    def interior(self, x: Floats) -> Floats:
        """A point near `x` at which no parameter has lost its effect by being at an end of its range."""
        margin = 0.05 * np.minimum(self.high - self.low, 1)
        return np.clip(x + 0.01, self.low + margin, self.high - margin)

    def at_bound(self, x: Floats) -> NDArray[np.bool_]:
        return (x <= self.low) | (x >= self.high) | (self.spreads & (x == 0))

    def runs_away(self, x: Floats) -> NDArray[np.bool_]:
        """Which coordinates have been stopped on their way to infinity."""
        return self.at_bound(x) & (np.abs(x) > 1)

    def room(self, x: Floats) -> tuple[Floats, Floats]:
        """By how much each constraint on a derived parameter holds, and the derivatives [constraint, coordinate]."""
        raw = self._raw(x.tolist())
        found = [constraint for chart in self._charts for constraint in chart.room(raw)]
        chain = [[slopes.get(k, 0.0) for k in self._places] for _, slopes in found]
        return np.array([room for room, _ in found]), np.array(chain)

    def allows(self, x: Floats) -> bool:
        return not self.constrained or bool((self.room(x)[0] > -1e-9).all())

    def report(self, x: Floats) -> dict[str, float]:
        return self.layout.report(self.values(x))

    def like(self, x: Floats, simpler: "Coordinates", number: int | None, point: Floats) -> Floats:
        """`point`, with class `number` (or every class) placed like `x`, a point of a pooled fit to the same panel."""
        known, point = dict(zip(simpler.free.tolist(), x.tolist(), strict=True)), point.copy()
        for i, one in enumerate(map(self.unknown, range(len(point)))):
            k = simpler.layout.number_of.get((one.kind, one.detail, (0, one.cell[1])))
            if k is not None and k in known and number in (None, one.cell[0]):
                share = simpler._runs_to_one(k)
                point[i] = self._at_share(one, min(max(known[k], 0.1), 0.95)) if share else known[k]
        return self.inside(point)

    def moved(self, x: Floats, kinds: Mapping[str, Any], number: int | None = None) -> Floats:
        """`x` with coordinates replaced, by a number for each kind or an array [class, treatment] for its copies.

        A share from 0 to 1 places a bounded parameter. `number` confines the move to one class.
        """
        x = x.copy()
        for i, kind in enumerate(self.kinds.tolist()):
            if (value := kinds.get(kind)) is not None and number in (None, (one := self.unknown(i)).cell[0]):
                x[i] = self._at_share(
                    one, value[one.cell[0], one.cell[1] % value.shape[1]] if isinstance(value, np.ndarray) else value
                )
        return self.inside(x)

    def _at_share(self, unknown: Unknown, share: float) -> float:
        if unknown.scale.link == IDENTITY or (unknown.scale.link == LOG and not self._is_linear_kind(unknown)):
            return share
        share = min(max(share, 0.03), 0.97)
        return math.log(share / (1 - share) if unknown.scale.link == LOGIT else share)

    def _is_linear_kind(self, unknown: Unknown) -> bool:
        return unknown.kind in self.layout.components[unknown.cell[0]].hints.linear

    def _chart(self, k: int) -> Chart:
        return self._charts[self.layout.unknowns[k].cell[0]]

    def _runs_to_one(self, k: int) -> bool:
        unknown = self.layout.unknowns[k]
        if unknown.scale.link != IDENTITY or (parameter := self.parameter(unknown)) is None:
            return False
        return self._chart(k).limits(k) is not None or all(map(math.isfinite, fitted_range(parameter)))

    def _lam_of(self, unknown: Unknown) -> int | None:
        """The λ that multiplies it, if it is an attraction or a shift of one."""
        component = self.layout.components[unknown.cell[0]]
        name = {"attraction": "attractions", "attraction_sd": "attractions", "effect_sd": "effects"}.get(unknown.kind)
        if name is None or "lam" not in component.scalars or component.scales[name].link != IDENTITY:
            return None
        if component.scales["lam"].link != LOG or (name == "attractions" and component.logit_initials):
            return None
        return self.layout.number_of["lam", (), unknown.cell]

    def _raw(self, free: list[float]) -> list[float]:
        """A coordinate for every unknown, the fixed ones included."""
        raw = list(self._held)
        for k, coordinate in zip(self._places, free, strict=True):
            raw[k] = coordinate
        return raw

    def _range(self, unknown: Unknown) -> tuple[float, float]:
        if (parameter := self.parameter(unknown)) is None:
            return 0, math.inf
        return fitted_range(parameter) if unknown.scale.link != IDENTITY else parameter.range

    def _fixed(self, k: int, value: float) -> float:
        unknown = self.layout.unknowns[k]
        low, high = self._range(unknown)
        if not low <= value <= high:
            allowed = f"between {low:g} and {high:g}" if math.isfinite(high) else f"at least {low:g}"
            raise ValueError(f"{unknown.name} must be {allowed}, not {value:g}.")
        return self._chart(k).coordinate(k, unknown.scale.to_kernel(value))

    def _default_limits(self, k: int) -> tuple[float, float]:
        unknown = self.layout.unknowns[k]
        if unknown.kind == "cholesky" or unknown.kind.endswith("_sd"):
            # A spread's sign means nothing. Leaving it free keeps the search from sticking at 0, where it is flat.
            limit = _SPREAD_LIMIT * (4 if self._lam_of(unknown) is not None else 1)
            return -limit, limit
        if limits := self._chart(k).limits(k):
            return limits
        return (0, 1) if self._runs_to_one(k) else _LIMITS.get(unknown.kind, _LINK_LIMITS[unknown.scale.link])

    def _limits(self, k: int) -> tuple[float, float]:
        unknown, default, given = self.layout.unknowns[k], self._default_limits(k), self._bounds[k]
        if given is None:
            return default
        lowest, highest = self._range(unknown)
        if unknown.kind in self.layout.components[unknown.cell[0]].hints.unbounded and unknown.scale.link == IDENTITY:
            lowest, highest = -_WIDEST, _WIDEST
        if any(math.isfinite(end) and not lowest <= end <= highest for end in given) or given[1] <= lowest:
            raise ValueError(f"The bounds of {unknown.name} must lie within {lowest:g} to {highest:g}, not {given}.")
        ends = np.clip(given, max(lowest, -1e150), min(highest, 1e150)).tolist()
        low, high = sorted(self._chart(k).coordinate(k, unknown.scale.to_kernel(end)) for end in ends)
        if unknown.scale.link != IDENTITY:
            return float(np.clip(-30, low, high - 1)), float(np.clip(30, low + 1, high)) if high - low > 2 else high
        return low, min(high, default[1]) if self._chart(k).limits(k) and math.isinf(given[1]) else high
