"""The players that a fit describes, ready to be simulated or replayed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, ndtri

from estimation.likelihood.kernel import LOG, LOGIT
from estimation.likelihood.quadrature import sobol_points
from estimation.specification.layout import Layout
from estimation.specification.stretches import Stretches
from ewa_agents.history.codes import Codes
from ewa_agents.learners.foregone import FOREGONE_RULES
from ewa_agents.play.cohort import Players
from ewa_agents.populations.population import Population
from games.arrays import Floats


@dataclass(frozen=True, eq=False)
class FittedPlayers:
    """The estimated distribution of the parameters in one setting. It can serve as a `Population`'s `joint`.

    A player is a latent class and a point z of independent standard normals, which `at` turns into her parameters.
    """

    layout: Layout
    params: Mapping[str, float]
    treatment: int = 0  # the setting's number
    only: int | None = None  # one class of a mixture
    covariates: Floats | None = None  # [subject, term]: those of whom the players are copies

    def __call__(self, count: int, rng: np.random.Generator) -> dict[str, Any]:
        drawn = self.draw(count, rng)
        order = np.concatenate([which for which, _ in drawn]).argsort()
        listed = [keywords_of(players) for _, players in drawn]
        return {name: np.concatenate([own[name] for own in listed], axis=-1)[..., order] for name in listed[0]}

    @cached_property
    def values(self) -> Floats:
        return self.layout.values_of(self.params)

    @property
    def shares(self) -> Floats:
        shares = np.exp(self.layout.log_shares(self.values))
        return shares if self.only is None else np.eye(len(shares))[self.only]

    def draw_types(self, count: int, rng: np.random.Generator) -> tuple[Codes, Floats]:
        """Draw each player's latent class and her point z."""
        return rng.choice(len(self.shares), count, p=self.shares), rng.normal(size=(count, self.layout.dimensions))

    def draw(self, count: int, rng: np.random.Generator) -> list[tuple[Any, Players]]:
        """`count` players at random: for each class that has any, their places among the `count`, and the players."""
        classes, z = self.draw_types(count, rng)
        x = None if self.covariates is None else rng.choice(self.covariates, count)
        members = {k: np.flatnonzero(classes == k) for k in np.unique(classes)}
        return [(own, self.at(k, z[own], None if x is None else x[own])) for k, own in members.items()]

    def even_points(self, count: int) -> Floats:
        """`count` quasi-random points z, from a Sobol sequence. Where players do not differ there is one."""
        return ndtri(sobol_points(self.layout.dimensions, count)) if self.layout.dimensions else np.zeros((1, 0))

    def representatives(self, count: int) -> list[tuple[Players, Floats]]:
        """Evenly spread players of each class, about `count` of them where they differ, and their weights."""
        if (x := self.covariates) is None:
            z = self.even_points(count)
        else:  # each subject's covariates equally often
            z = self.even_points(count)
            z, x = np.resize(z, (size := len(x) * -(-len(z) // len(x)), z.shape[1])), x.repeat(size // len(x), axis=0)
        return [(self.at(k, z, x), np.full(len(z), share / len(z))) for k, share in enumerate(self.shares)]

    def median(self, number: int = 0) -> Players:
        """The player of this class at z = 0, with the subjects' mean covariates, or else the reference ones."""
        x = None if self.covariates is None else self.covariates.mean(axis=0, keepdims=True)
        return self.at(number, np.zeros((1, self.layout.dimensions)), x)

    def at(self, number: int, z: Floats, covariates: Floats | None = None, setting: int | None = None) -> Players:
        """The players of one class at these points z [player, dimension], with these covariates [player, term]."""
        component, setting = self.layout.components[number], self.treatment if setting is None else setting
        links, row = component.links, self.layout.rows(self.values, number)[setting]
        locations, loadings, coefficients = np.split(row[:, None], np.cumsum([component.count, len(links.loadings)]))
        values = np.tile(locations, len(z))
        np.add.at(values, links.loadings[:, 0], loadings * z.T[links.loadings[:, 1]])
        if covariates is not None:
            np.add.at(values, links.coefficients[:, 0], coefficients * covariates.T[links.coefficients[:, 1]])
        values[links.kinds == LOG] = np.exp(values[links.kinds == LOG].clip(max=300))
        values[links.kinds == LOGIT] = expit(values[links.kinds == LOGIT])
        return component.players(links.lows[:, None] + links.spans[:, None] * values, setting)

    def in_stretches(self, number: int, stretches: Stretches, z: Floats) -> Players:
        """For each of some stretches that share a setting, the players at z [stretch or 1, copy, dimension]."""
        count, (_, copies, dimensions) = len(stretches.settings), z.shape
        z = np.broadcast_to(z, (count, copies, dimensions)).reshape(count * copies, dimensions)
        return self.at(number, z, stretches.covariates.repeat(copies, axis=0), stretches.settings[0])

    def population(self, size: int) -> Population | list[Population]:
        """`size` such players. The keywords are medians, which `joint` replaces by draws where players differ.

        A mixture of theories gives a list, whose sizes are as near to the shares as whole numbers can be.
        """
        spec = self.layout.spec
        if len(spec.models) > 1 and self.only is None:
            counts = np.diff(np.round(size * self.shares.cumsum()), prepend=0).astype(int)
            return [replace(self, only=k).population(count) for k, count in enumerate(counts) if count]  # type: ignore[misc]
        median = self.median(self.only or 0)
        numbers = {name: values[..., 0].tolist() for name, values in keywords_of(median).items() if name != "effects"}
        differ = spec.of_class(self.only or 0).vary or spec.classes > len(spec.models)
        differ = differ or (self.covariates is not None and np.ptp(self.covariates, axis=0).any())
        return Population(size, agent_class=median.learner, joint=self if differ else None, **numbers)


def keywords_of(players: Players) -> dict[str, Any]:
    """These players' parameters as the keywords of a `Population`. That leaves out the carry, which a `Part` takes."""
    declared = players.learner.declared
    free = {
        name: values
        for name, values in players.parameters.items()
        if name in declared.keywords and not declared.holds(name)
    }
    return free | {"foregone": np.array(FOREGONE_RULES)[players.foregone]}
