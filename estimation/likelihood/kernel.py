"""The one likelihood behind every estimator and every learner, with its gradient, for eight subjects at a time.

A subject's parameter p is low_p + span_p link_p(location_p + Σ_c coefficient_pc x_c + Σ_d loading_pd z_d), with
covariates x and standard normal z. Her likelihood is a weighted sum over quadrature nodes z. With no loadings and one
node, that is the pooled likelihood. What happens at one node is generated from the learner's class: see
`ewa_agents.compiler.routines`. Her stretches are taken in order, and the derivatives are passed back in reverse.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ewa_agents.compiler.native import run
from ewa_agents.compiler.routines import LikelihoodRoutines
from ewa_agents.kernels.elementary import log, weight
from ewa_agents.kernels.jit import inline, kernel, subroutine
from ewa_agents.kernels.lanes import WIDTH, Lanes, fma, in_any, load, maximum, minimum, spread, store
from games.arrays import Floats

IDENTITY, LOG, LOGIT = range(3)
# A stretch's row of numbers, its first row in the rounds and in the path, its periods, and how many it learns from.
SETTING, ROUND, PATH, PERIODS, LESSONS = range(5)
_START, _FORWARD, _SCORE, _UNSCORE, _BACKWARD, _UNSTART, _STATES, _, _AT_ONCE = range(len(LikelihoodRoutines._fields))
_EXPONENT, _DIVISOR, _WEIGHT = range(3)
_HEADROOM = 150.0  # how far a node's log likelihood may exceed the one to which the sums are scaled
Integers = NDArray[np.int64]


class Links(NamedTuple):
    """How a row of locations, loadings and coefficients becomes a subject's parameters. A free carry is the last."""

    kinds: Integers  # [parameter]
    lows: Floats
    spans: Floats
    loadings: Integers  # [loading, (parameter, dimension)]
    coefficients: Integers  # [coefficient, (parameter, term)]
    varying: Integers  # the parameters that have a loading
    shared_path: bool  # whether all of a subject's nodes have the same states


class Code(NamedTuple):
    """The learner, as she was compiled for each setting."""

    routines: Integers  # [setting, field of LikelihoodRoutines]
    constants: Floats  # [setting, constant]
    places: Integers  # [setting, parameter]: where its routines read each parameter of the row


class Blocks(NamedTuple):
    rounds: Floats  # [round, field, lane]
    faced: Floats  # [round, situation, lane], with no situations unless the learner reads them
    firsts: Integers  # [block + 1]: where each block's stretches begin
    stretches: Integers  # [stretch, (SETTING, ROUND, PATH, PERIODS, LESSONS)]
    carries: Floats  # [stretch], negative where it is a parameter
    covariates: Floats  # [stretch, term, lane]
    stride: int  # 1 if a subject has derivatives by every setting's row, and 0 if she meets only one


class Nodes(NamedTuple):
    """A subject has a node z = centre + root @ point for each of her frames and each of the points."""

    points: Floats  # [point, dimension]
    log_weights: Floats  # [point], for an integral against no density
    frames: Floats  # [block, frame, (centre, root row by row, log weight), lane]

    @property
    def size(self) -> int:
        return len(self.points) * self.frames.shape[1]


class Scratch(NamedTuple):
    parameters: Floats  # [stretch, place, lane]
    by_parameters: Floats
    locations: Floats  # [stretch, (location, slope of the parameter by it, derivative by it), parameter, lane]
    path: Floats  # [period, state, lane]
    by_path: Floats  # 0 between blocks
    residuals: Floats  # [period, logit, lane]
    totals: Floats  # [1, 3, lane]
    z: Floats  # [dimension, lane]
    sums: Floats  # [output, lane]


_LOCATION, _SLOPE, _BY_LOCATION = range(3)


@kernel
def integrate(
    first: int,
    last: int,
    rows: Floats,
    links: Links,
    code: Code,
    blocks: Blocks,
    nodes: Nodes,
    scratch: Scratch,
    out: Floats,
) -> None:
    """Fill `out` [subject] with the log likelihood, then its derivative by each number in her row or rows.

    If `out` has one column, the derivatives are left out. If it has more than they need, posterior means follow: of
    the parameters in each stretch, and at the end of z and z zᵀ.
    """
    sums, outputs, width = scratch.sums, out.shape[1], rows.shape[1]
    moments = 1 + width * (len(rows) if blocks.stride else 1)
    count = len(nodes.points) * nodes.frames.shape[1]
    for block in range(first, last):
        begin, end, scale = blocks.firsts[block], blocks.firsts[block + 1], spread(0.0)
        for k in range(outputs):
            store(sums, (k,), spread(0.0))
        for s in range(begin, end):
            _locate(rows, links, code, blocks, scratch, s, s - begin)

        for node in range(count):
            log_weight = _place_node(nodes, block, node, scratch.z)
            _score(rows, links, code, blocks, scratch, begin, end, node == 0)

            # Sums are kept relative to one of the largest terms so far, so that long histories cannot underflow.
            exponent = load(scratch.totals, (0, _EXPONENT)) + log_weight
            if node == 0:
                scale = exponent
            elif in_any(exponent > scale + _HEADROOM):
                _fade(scratch, outputs, weight(minimum(scale - exponent, 0.0)))
                scale = maximum(exponent, scale)
            share = weight(exponent - scale) / load(scratch.totals, (0, _DIVISOR))
            store(scratch.totals, (0, _WEIGHT), share)
            _add(sums, 0, share)
            for s in range(end - 1, begin - 1 if outputs > 1 else end, -1):
                setting = blocks.stretches[s, SETTING]
                _backward(code, blocks, scratch, s, s - begin, not links.shared_path or node == count - 1)
                _add_varying(links, code, setting, scratch, s - begin, 1 + blocks.stride * setting * width)
            if outputs > moments:
                _add_moments(code, blocks, scratch, begin, end, share, moments, outputs)

        for s in range(begin, end if outputs > 1 else begin):
            _add_locations(links, code, blocks, scratch, s, s - begin, width)
        total = load(sums, (0,))
        store(sums, (0,), scale + log(total))
        for k in range(outputs):
            if k:
                store(sums, (k,), load(sums, (k,)) / total)
            for lane in range(WIDTH):
                out[block * WIDTH + lane, k] = sums[k, lane]


@kernel
def probe(
    first: int,
    last: int,
    rows: Floats,
    links: Links,
    code: Code,
    blocks: Blocks,
    scratch: Scratch,
    points: Floats,
) -> None:
    """Replace each of the `points` [block, point, (z, spare), lane] by the log likelihood's slopes in z, and itself."""
    dimensions, count, totals = len(scratch.z), len(links.kinds), scratch.totals
    for block in range(first, last):
        begin, end = blocks.firsts[block], blocks.firsts[block + 1]
        for s in range(begin, end):
            _locate(rows, links, code, blocks, scratch, s, s - begin)
        for point in range(points.shape[1]):
            for d in range(dimensions):
                store(scratch.z, (d,), load(points, (block, point, d)))
                store(points, (block, point, d), spread(0.0))
            _score(rows, links, code, blocks, scratch, begin, end, point == 0)
            store(points, (block, point, dimensions), load(totals, (0, _EXPONENT)) - log(load(totals, (0, _DIVISOR))))
            store(totals, (0, _WEIGHT), spread(1.0))
            for s in range(end - 1, begin - 1, -1):
                setting, own = blocks.stretches[s, SETTING], s - begin
                _backward(code, blocks, scratch, s, own, not links.shared_path or point == points.shape[1] - 1)
                for m in range(len(links.loadings)):
                    p, d = links.loadings[m, 0], links.loadings[m, 1]
                    by_parameter = load(scratch.by_parameters, (own, code.places[setting, p]))
                    by_z = by_parameter * load(scratch.locations, (own, _SLOPE, p)) * rows[setting, count + m]
                    store(points, (block, point, d), load(points, (block, point, d)) + by_z)
                for p in links.varying:
                    store(scratch.by_parameters, (own, code.places[setting, p]), spread(0.0))


# Below, `s` numbers a stretch among all of them, and `own` among those of its block.


@inline
def _add(sums: Floats, k: int, term: Lanes) -> None:
    store(sums, k * WIDTH, load(sums, k * WIDTH) + term)


@inline
def _set_parameter(links: Links, scratch: Scratch, own: int, p: int, place: int, location: Lanes) -> None:
    value, slope = location, spread(1.0)
    if links.kinds[p] != IDENTITY:
        value = slope = weight(minimum(location, 300.0))
        if links.kinds[p] == LOGIT:
            rest = 1.0 / (1.0 + value)
            value, slope = value * rest, value * rest * rest
    store(scratch.parameters, (own, place), fma(value, links.spans[p], links.lows[p]))
    store(scratch.locations, (own, _SLOPE, p), slope * links.spans[p])


@inline
def _locate(rows: Floats, links: Links, code: Code, blocks: Blocks, scratch: Scratch, s: int, own: int) -> None:
    """Set a stretch's parameters as they are at z = 0."""
    setting, count, m = blocks.stretches[s, SETTING], len(links.kinds), 0
    for p in range(count):
        location = spread(rows[setting, p])
        while m < len(links.coefficients) and links.coefficients[m, 0] == p:  # they are in the parameters' order
            coefficient = rows[setting, count + len(links.loadings) + m]
            location = fma(load(blocks.covariates, (s, links.coefficients[m, 1])), coefficient, location)
            m += 1
        _set_parameter(links, scratch, own, p, code.places[setting, p], location)
        store(scratch.locations, (own, _LOCATION, p), location)
        store(scratch.locations, (own, _BY_LOCATION, p), spread(0.0))
        store(scratch.by_parameters, (own, p), spread(0.0))


@inline
def _place_node(nodes: Nodes, block: int, node: int, z: Floats) -> Lanes:
    """Set z, and return the log of the node's weight times the normal density there."""
    dimensions, frames, (frame, point) = len(z), nodes.frames, divmod(node, len(nodes.points))
    log_weight = load(frames, (block, frame, dimensions * (dimensions + 1))) + nodes.log_weights[point]
    for d in range(dimensions):
        value = load(frames, (block, frame, d))
        for e in range(dimensions):
            value = fma(load(frames, (block, frame, (d + 1) * dimensions + e)), nodes.points[point, e], value)
        store(z, (d,), value)
        log_weight -= 0.5 * value * value
    return log_weight


@inline
def _vary(rows: Floats, links: Links, code: Code, setting: int, scratch: Scratch, own: int) -> None:
    m = 0
    for p in links.varying:  # loadings are in the order of their parameters
        location = load(scratch.locations, (own, _LOCATION, p))
        while m < len(links.loadings) and links.loadings[m, 0] == p:
            location = fma(load(scratch.z, (links.loadings[m, 1],)), rows[setting, len(links.kinds) + m], location)
            m += 1
        _set_parameter(links, scratch, own, p, code.places[setting, p], location)


@inline
def _score(
    rows: Floats, links: Links, code: Code, blocks: Blocks, scratch: Scratch, begin: int, end: int, first_node: bool
) -> None:
    """Leave the likelihood at z of a block's stretches in the totals."""
    store(scratch.totals, (0, _EXPONENT), spread(0.0))
    store(scratch.totals, (0, _DIVISOR), spread(1.0))
    for s in range(begin, end):
        _vary(rows, links, code, blocks.stretches[s, SETTING], scratch, s - begin)
        _forward(code, blocks, scratch, s, s - begin, first_node or not links.shared_path)


@inline
def _buffers(code: Code, blocks: Blocks, scratch: Scratch, s: int, own: int) -> Any:
    setting, round_, row = blocks.stretches[s, SETTING], blocks.stretches[s, ROUND], blocks.stretches[s, PATH]
    return (
        code.constants[setting : setting + 1],
        scratch.parameters[own:],
        scratch.path[row:],
        blocks.rounds[round_:],
        blocks.faced[round_:],
        scratch.residuals[row:],
        scratch.by_path[row:],
        scratch.by_parameters[own:],
        scratch.totals,
    )


@inline
def _carry(blocks: Blocks, scratch: Scratch, s: int, own: int) -> Lanes:
    last = scratch.parameters.shape[1] - 1
    return load(scratch.parameters, (own, last)) if blocks.carries[s] < 0 else spread(blocks.carries[s])


@inline
def _forward(code: Code, blocks: Blocks, scratch: Scratch, s: int, own: int, new_path: bool) -> None:
    """Score a stretch's choices. A logarithm is taken only when the divisor grows too large."""
    routines, buffers = code.routines[blocks.stretches[s, SETTING]], _buffers(code, blocks, scratch, s, own)
    periods, row, path, totals = blocks.stretches[s, PERIODS], blocks.stretches[s, PATH], scratch.path, scratch.totals
    if new_path:
        run(routines[_START], 0, 1, buffers)
        for j in range(routines[_STATES] if blocks.carries[s] else 0):
            # No routine reads the last stretch's final states, so their row keeps the derivative by the carry.
            before, initial, carry = load(path, (row - 1, j)), load(path, (row, j)), _carry(blocks, scratch, s, own)
            store(path, (row, j), carry * before + (1.0 - carry) * initial)
            store(path, (row - 1, j), before - initial)
        run(routines[_FORWARD], 0, blocks.stretches[s, LESSONS], buffers)
    start = 0
    while start < periods:
        run(routines[_SCORE], start, min(start + routines[_AT_ONCE], periods), buffers)
        if in_any(load(totals, (0, _DIVISOR)) > 1e100):
            _add(totals, _EXPONENT, 0.0 - log(load(totals, (0, _DIVISOR))))
            store(totals, (0, _DIVISOR), spread(1.0))
        start += routines[_AT_ONCE]


@inline
def _backward(code: Code, blocks: Blocks, scratch: Scratch, s: int, own: int, along_path: bool) -> None:
    routines, buffers = code.routines[blocks.stretches[s, SETTING]], _buffers(code, blocks, scratch, s, own)
    run(routines[_UNSCORE], 0, blocks.stretches[s, PERIODS], buffers)
    if along_path:
        run(routines[_BACKWARD], 0, blocks.stretches[s, LESSONS], buffers)
        row, by_path, count = blocks.stretches[s, PATH], scratch.by_path, scratch.parameters.shape[1]
        for j in range(routines[_STATES] if blocks.carries[s] else 0):
            by_state, carry = load(by_path, (row, j)), _carry(blocks, scratch, s, own)
            store(by_path, (row - 1, j), carry * by_state)
            store(by_path, (row, j), (1.0 - carry) * by_state)
            if blocks.carries[s] < 0:
                _add(scratch.by_parameters, (own + 1) * count - 1, by_state * load(scratch.path, (row - 1, j)))
        run(routines[_UNSTART], 0, 1, buffers)


@subroutine
def _fade(scratch: Scratch, outputs: int, factor: Lanes) -> None:
    _multiply(scratch.sums, outputs, factor)
    _multiply(scratch.by_parameters, scratch.by_parameters.size // WIDTH, factor)
    _multiply(scratch.by_path, scratch.by_path.size // WIDTH, factor)
    for own in range(len(scratch.locations)):
        _multiply(scratch.locations[own, _BY_LOCATION], scratch.locations.shape[2], factor)


@inline
def _multiply(values: Floats, count: int, factor: Lanes) -> None:
    for k in range(count):
        store(values, k * WIDTH, load(values, k * WIDTH) * factor)


@inline
def _add_varying(links: Links, code: Code, setting: int, scratch: Scratch, own: int, offset: int) -> None:
    """`offset` is where the derivatives by this setting's row begin in the sums."""
    locations, m = scratch.locations, 0
    for p in links.varying:
        place = code.places[setting, p]
        by_location = load(scratch.by_parameters, (own, place)) * load(locations, (own, _SLOPE, p))
        store(scratch.by_parameters, (own, place), spread(0.0))
        store(locations, (own, _BY_LOCATION, p), load(locations, (own, _BY_LOCATION, p)) + by_location)
        while m < len(links.loadings) and links.loadings[m, 0] == p:
            _add(scratch.sums, offset + len(links.kinds) + m, by_location * load(scratch.z, (links.loadings[m, 1],)))
            m += 1


@inline
def _add_locations(links: Links, code: Code, blocks: Blocks, scratch: Scratch, s: int, own: int, width: int) -> None:
    setting, count, locations, m = blocks.stretches[s, SETTING], len(links.kinds), scratch.locations, 0
    offset = 1 + blocks.stride * setting * width
    for p in range(count):  # what does not vary has been summing over the nodes by itself
        steady = load(scratch.by_parameters, (own, code.places[setting, p])) * load(locations, (own, _SLOPE, p))
        by_location = load(locations, (own, _BY_LOCATION, p)) + steady
        _add(scratch.sums, offset + p, by_location)
        while m < len(links.coefficients) and links.coefficients[m, 0] == p:
            covariate = load(blocks.covariates, (s, links.coefficients[m, 1]))
            _add(scratch.sums, offset + count + len(links.loadings) + m, by_location * covariate)
            m += 1


@inline
def _add_moments(
    code: Code, blocks: Blocks, scratch: Scratch, begin: int, end: int, share: Lanes, offset: int, outputs: int
) -> None:
    sums, z, count = scratch.sums, scratch.z, scratch.parameters.shape[1]
    for own in range(end - begin):
        for p in range(count):
            place = code.places[blocks.stretches[begin + own, SETTING], p]
            _add(sums, offset + own * count + p, share * load(scratch.parameters, (own, place)))
    offset = outputs - len(z) * (len(z) + 1)
    for d in range(len(z)):
        weighted = share * load(z, (d,))
        _add(sums, offset + d, weighted)
        for e in range(len(z)):
            _add(sums, offset + (d + 1) * len(z) + e, weighted * load(z, (e,)))
