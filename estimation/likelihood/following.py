"""Nodes that follow the parameters, and so stay on posteriors that are far narrower than a step of the search.

A subject's nodes move by the change of variables z → (z + shifts) / scales, both linear in the kernel's rows. It leaves
the integral as it is, and as far as can be her choice probabilities too. That is a partly centred parameterisation.
For the gradient it is a control variate, since slopes in z integrate to 0.
"""

import numpy as np

from estimation.likelihood.compiled import CompiledComponent
from estimation.likelihood.kernel import Nodes
from estimation.likelihood.quadrature import frames_of, spherical_radial
from games.arrays import Floats

PROBE_RADIUS = 2.5  # in standard deviations, where the choices have begun to object
GENTLE = 3.0  # a slope in z that is no steeper than the prior's
LEAST_SHARE = 0.01  # of the probes' slopes that must point in a direction, for it to be followed
INFORMED, NARROW = 4.0, 100.0  # posterior precisions, where the prior's is 1
LEAST_SPREAD = 0.5  # of log λ, for λ to be followed
STEEPEST = 300.0  # a response to one of the learner's scalars


class Following:
    """One class's compiled likelihood, with nodes that were placed at `rows`. `axis` is the dimension that moves λ.

    `centres` and `roots` [lane, slice] are a few of each subject's slices, on which her responses are measured.
    """

    def __init__(self, compiled: CompiledComponent, rows: Floats, axis: int, centres: Floats, roots: Floats) -> None:
        self._compiled, self._placed = compiled, compiled.by_lane(rows)
        component, links = compiled.component, compiled.component.links
        owners = np.concatenate([np.arange(component.count), links.loadings[:, 0], links.coefficients[:, 0]])
        scalars = [component.places[name].start for name in component.scalars]
        is_scalar, is_lam, is_loading = (
            np.tile(mask, self._placed.shape[1] // len(owners))
            for mask in (
                np.isin(owners, scalars),
                owners == component.places["lam"].start,
                np.isin(np.arange(len(owners)), compiled.loading_columns),
            )
        )

        # Shifts undo a change of the locations. λ has its own, which holds each slice at its λ.
        by_rows, loadings = _probed(compiled, rows, axis, centres, roots), compiled.loadings(self._placed)
        others = np.arange(centres.shape[2]) != axis
        responses = _regressed(by_rows * ~(is_lam | is_loading), by_rows @ loadings * others)
        variances = (loadings[:, :, axis] ** 2).sum(axis=1)
        follows_lam = variances > LEAST_SPREAD**2
        responses[follows_lam, axis] = -loadings[follows_lam, :, axis] / variances[follows_lam, None]

        # Scales undo a change of the spreads, in the dimensions that her choices say something about.
        precisions = (np.linalg.inv(roots[:, :, others][..., others]) ** 2).sum(axis=2).max(axis=1)
        scaled = np.insert(precisions > INFORMED, axis, follows_lam, axis=1)
        spreads = compiled.loadings(self._placed, in_place=True)
        stretches = spreads * (scaled / (spreads**2).sum(axis=1).clip(1e-100))[:, None]

        # Along a ridge z itself is what stays put, so nodes follow only where they must. Near a singular point, such as
        # ρ = 1 where N(0) is η / (1 − ρ), a linear response is worse than none.
        follows = (precisions.max(axis=1) > NARROW) & ((np.abs(responses) * is_scalar).max(axis=(1, 2)) < STEEPEST)
        self._responses, self._stretches = responses * follows[:, None, None], stretches * follows[:, None, None]

    def integrate(self, rows: Floats, nodes: Nodes, columns: int) -> Floats:
        """As `CompiledComponent.integrate`, with a gradient that allows for the nodes' moving."""
        compiled, own = self._compiled, self._compiled.by_lane(rows)
        shifts, scales = _times(self._responses, own - self._placed), 1 + _times(self._stretches.mT, own - self._placed)
        scales = np.where(scales, scales, 1e-50)  # at a spread of 0
        out = compiled.integrate(rows, _moved(nodes, shifts, scales), 1 if columns == 1 else compiled.with_moments)
        if columns > 1:
            gradient, moments = out[:, 1 : compiled.with_gradient], compiled.moments_of_z(out)
            by_shifts = _times(compiled.loadings(own).mT, gradient) - moments[:, 0]
            by_growth = _times(compiled.loadings(own, in_place=True).mT, gradient)
            by_growth += 1 - moments[:, 1:].diagonal(axis1=1, axis2=2)  # from the Jacobian and the prior
            gradient += _times(self._responses.mT, by_shifts / scales) - _times(self._stretches, by_growth / scales)
        return out[:, :columns]


def _probed(compiled: CompiledComponent, rows: Floats, axis: int, centres: Floats, roots: Floats) -> Floats:
    """[lane, probe, column]: the gradient by the rows, at points on a sphere about each slice's centre."""
    directions = spherical_radial(centres.shape[2] - 1, 2 * centres.shape[2] - 2)[0]
    points = np.insert(directions * PROBE_RADIUS / np.linalg.norm(directions, axis=1)[:, None], axis, 0, axis=1)
    frames = frames_of(centres, roots, np.zeros(centres.shape[:2]))
    probes = [Nodes(np.array([p]), np.zeros(1), frames[:, [k]].copy()) for k in range(frames.shape[1]) for p in points]
    gradients = np.stack([compiled.integrate(rows, probe, compiled.with_gradient)[:, 1:] for probe in probes], axis=1)
    return np.nan_to_num(gradients, posinf=0, neginf=0)


def _regressed(by_rows: Floats, by_z: Floats) -> Floats:
    """[lane, dimension, column]: the shifts of z that best undo a change of the rows, with all steep probes alike."""
    weighted = (by_z / (GENTLE**2 + (by_z**2).sum(axis=2, keepdims=True))).mT / by_z.shape[1]
    shares, axes = np.linalg.eigh(weighted @ by_z)
    return -(axes * (shares**3 / (shares**4 + LEAST_SHARE**4))[:, None]) @ axes.mT @ weighted @ by_rows


def _moved(nodes: Nodes, shifts: Floats, scales: Floats) -> Nodes:
    frames, dimensions = nodes.frames.copy(), shifts.shape[1]
    shifts, scales = (own.reshape(len(frames), 1, -1, dimensions).mT for own in (shifts, scales))
    frames[:, :, :dimensions] = (frames[:, :, :dimensions] + shifts) / scales
    frames[:, :, dimensions:-1] /= scales.repeat(dimensions, axis=2)
    frames[:, :, -1] -= np.log(np.abs(scales)).sum(axis=2)
    return nodes._replace(frames=frames)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[:, :, None])[:, :, 0]
