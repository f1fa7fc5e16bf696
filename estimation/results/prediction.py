"""One-step predictions: each choice's probabilities given all that the subject did and saw before it."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from estimation.likelihood.panel import Panel
from estimation.likelihood.stepping import PlayersIn, step_through
from estimation.specification.environment import Setting
from estimation.specification.stretches import Mask
from games.arrays import Floats

PLAYERS_PER_BATCH = 2**13
# For each class, the players that a subject might be in some stretches, and her prior weights on them.
Candidates = Sequence[tuple[PlayersIn, Floats]]


def filtered_probabilities(panel: Panel, settings: Sequence[Setting], candidates: Candidates, scored: Mask) -> Floats:
    """Probabilities [period, subject, strategy], NaN outside the panel and 0 for a strategy that a game lacks.

    They are means over the `candidates`, whose weights are updated by Bayes' rule on the subject's earlier `scored`
    choices. So no prediction uses the choice that it predicts.
    """
    history, owners = panel.history, panel.stretches.numbered()[0]
    predicted = np.full((*history.choices.shape, len(panel.strategies)), np.nan)
    prior = np.log(np.concatenate([weights for _, weights in candidates]).clip(1e-300))
    for batch in np.unique(batches := owners // max(1, PLAYERS_PER_BATCH // len(prior))):
        some = panel.stretches.take(batches == batch)
        turns = [step_through(history, settings, some, players, len(weights)) for players, weights in candidates]
        evidence, who = np.tile(prior, (len(np.unique(some.subjects)), 1)), some.numbered()[0]
        for classes in zip(*turns, strict=True):
            present, (periods, subjects) = classes[0].present, classes[0].place
            place, own = (periods[present], subjects[present]), who[classes[0].stretches[present]]
            given = np.concatenate([one.probabilities[present] for one in classes], axis=1)
            predicted[place] = 0
            predicted[*place, : given.shape[2]] = (softmax(evidence[own], axis=1)[:, None] @ given)[:, 0]
            made = given[np.arange(len(given)), :, history.choices[place]]
            evidence[own] += np.where(scored[place][:, None], np.log(made.clip(1e-300)), 0)
    return predicted
