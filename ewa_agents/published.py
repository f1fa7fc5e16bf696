"""The simulated players of Wilcox (2006), and those that Ho, Wang & Camerer (2008) estimate."""

from typing import Any

import numpy as np

from ewa_agents.populations.population import Population
from games.names import pick

# Wilcox (2006), Table I: the two shapes of 1 − φ, κ and η, and the shape of λ. The rest follows from the means.
_SHAPES: dict[str, dict[str, Any]] = {
    "LOW": {"phi": (5.1625, 29.254), "kappa": (5.525, 49.725), "eta": (5.5, 5.5), "lam": 4},
    "HIGH": {"phi": (1.178, 6.676), "kappa": (1.30625, 11.75625), "eta": (1, 1), "lam": 1},
}
HETEROGENEITY = ("NONE", *_SHAPES)

# Ho, Wang & Camerer (2008): Table 2's shares of each strategy, and Table 7's clusters (subjects, φ, δ, κ).
CENTIPEDE_SHARES = {"odd": (0.5, 1.6, 5.4, 26.1, 33.1, 22.5, 10.8), "even": (0.9, 1.7, 11.3, 33.1, 31.1, 14.3, 7.7)}
CENTIPEDE_CLUSTERS = {
    "odd": ((20, 0.96, 0.40, 0.07), (10, 0.82, 0.51, 1.0)),
    "even": ((21, 0.96, 0.48, 0.02), (9, 0.76, 0.44, 0.98)),
}


def wilcox_pennies_players(
    heterogeneity: str = "HIGH", delta: float = 1, size: int = 40, only: str | None = None
) -> dict[str, Population]:
    """Wilcox's (2006) row and column players of asymmetric matching pennies.

    heterogeneity: "NONE", "LOW" or "HIGH", as in his Table I.
    only: the one of phi, kappa, eta, lam and z0 that varies, as in his HIGH[β]. By default all do.
    """
    return {
        "row": _wilcox(heterogeneity, delta, size, only, lam=0.1, z0=15, z0_sd=12),
        "column": _wilcox(heterogeneity, delta, size, only, lam=1.9, z0=0, z0_sd=0.6),
    }


def wilcox_stag_hunters(heterogeneity: str = "HIGH", delta: float = 1, size: int = 40) -> Population:
    """Wilcox's (2006) players of the stag hunts, for whom λ is halved and stag starts at 0.55 (his note 18).

    He does not state the spread of the initial attraction z₀, so it is taken from matching pennies.
    """
    return _wilcox(heterogeneity, delta, size, None, lam=0.05, z0=4.15, z0_sd=0.8 * 4.15)


def centipede_clusters(size: int = 6, foregone: str = "clairvoyant") -> dict[str, list[Population]]:
    """The two types in each role of Ho, Wang & Camerer's (2008) Table 7, who start from the shares of their Table 2.

    Table 7 gives no λ, so Table 5's is used: 0.13 for the type that averages, 0.01 for the type that cumulates.
    """
    players = {}
    for role, (averaging, cumulating) in CENTIPEDE_CLUSTERS.items():
        first = round(size * averaging[0] / (averaging[0] + cumulating[0]))
        logits = np.log(np.divide(CENTIPEDE_SHARES[role], min(CENTIPEDE_SHARES[role])))
        kinds = ((first, averaging, 0.13, 7.91), (size - first, cumulating, 0.01, 1.0))
        players[role] = [
            Population(count, delta, phi, kappa, lam, n0, (logits / lam).tolist(), foregone)
            for count, (_, phi, delta, kappa), lam, n0 in kinds
            if count
        ]
    return players


def _wilcox(level: str, delta: float, size: int, only: str | None, lam: float, z0: float, z0_sd: float) -> Population:
    from scipy import stats

    values: dict[str, Any] = {"phi": 0.85, "kappa": 0.1, "eta": 0.5, "lam": lam, "z0": z0}
    if (level := pick(level, HETEROGENEITY, "level of heterogeneity")) != "NONE":
        shapes = _SHAPES[level]
        spread = {
            "phi": stats.beta(*shapes["phi"][::-1]),
            "kappa": stats.beta(*shapes["kappa"]),
            "eta": stats.beta(*shapes["eta"]),
            "lam": stats.gamma(shapes["lam"], loc=0.2 * lam, scale=0.8 * lam / shapes["lam"]),
            "z0": stats.norm(z0, z0_sd / np.sqrt(shapes["lam"])),
        }
        values |= {name: spread[name] for name in (spread if only is None else [pick(only, spread, "parameter")])}
    return Population(size, delta, attractions=[values.pop("z0"), 0], **values)
