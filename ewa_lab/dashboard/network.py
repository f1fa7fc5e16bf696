"""Where a network's players and edges are drawn, in a square of side 1000."""

from functools import lru_cache
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.spatial import KDTree

from ewa_agents.history.codes import Codes
from ewa_agents.play.networks import Network
from games.arrays import Floats

SIDE, LARGEST_RADIUS, SMALLEST_RADIUS = 1000, 55, 9


class NetworkPicture(NamedTuple):
    places: Floats  # [seat, (x, y)]
    radius: float
    wraps: bool  # a lattice's opposite sides are joined
    edges: str = ""

    def lines(self, pairs: Codes) -> str:
        """An SVG path that joins each of `pairs` [pair, seat]. An edge that wraps around is drawn as two stubs."""
        starts, ends = self.places[pairs.T]
        if self.wraps:
            spacing = np.hypot(*(self.places[1:] - self.places[0]).T).min()
            moves = ends - starts
            far = np.abs(moves).max(axis=1) > 1.5 * spacing
            stubs = -0.5 * spacing * np.sign(moves[far].round())
            starts, ends = (
                np.vstack([starts[~far], starts[far], ends[far]]),
                np.vstack([ends[~far], starts[far] + stubs, ends[far] - stubs]),
            )
        return "".join("M{} {} {} {}".format(*line) for line in np.hstack([starts, ends]).round().astype(int).tolist())

    def meetings(self, groups: Codes) -> str:
        """The lines between those who met, from each seat's group."""
        return self.lines(groups.argsort(kind="stable")[np.count_nonzero(groups < 0) :].reshape(-1, 2))


def edges_of(network: Network) -> Codes:
    """[edge, seat]"""
    pairs = np.column_stack([np.arange(len(network.nodes)).repeat(np.diff(network.starts)), network.neighbours])
    return pairs[pairs[:, 0] < pairs[:, 1]]


@lru_cache(maxsize=8)
def picture_of(network: Network, shape: str) -> NetworkPicture:
    """A lattice as a grid, a ring or a small world as a circle, and any other by the Kamada–Kawai layout."""
    nodes, edges = np.array(network.nodes), edges_of(network)
    if shape == "lattice":
        places, margin = nodes[:, ::-1].astype(float), SIDE / 2 / (nodes.max() + 1)
    elif shape in ("ring", "small-world"):
        angles = 2 * np.pi * nodes / len(nodes)
        places, margin = np.column_stack([np.sin(angles), -np.cos(angles)]), 1.3 * LARGEST_RADIUS
    else:
        graph = nx.Graph(edges.tolist())
        layout = nx.kamada_kawai_layout(graph) if nx.is_connected(graph) else nx.spring_layout(graph, seed=0)
        places, margin = np.array([layout[seat] for seat in range(len(nodes))]), 1.3 * LARGEST_RADIUS
    centred = places - (places.min(axis=0) + places.max(axis=0)) / 2
    places = SIDE / 2 + centred / np.abs(centred).max() * (SIDE / 2 - margin)
    nearest = np.median(KDTree(places).query(places, 2)[0][:, 1])
    picture = NetworkPicture(
        places, float(np.clip(0.38 * nearest, SMALLEST_RADIUS, LARGEST_RADIUS)), shape == "lattice"
    )
    return picture._replace(edges=picture.lines(edges))
