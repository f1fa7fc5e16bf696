"""Matching groups: the sets of subjects whose play can have influenced each other."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ewa_agents.history.codes import Codes


def matching_groups(sessions: Codes, groups: Codes, situations: Codes) -> Codes:
    """The connected components of who met whom. A session in which partners were not recorded is one component."""
    subjects, count = len(sessions), int(sessions.max()) + 1
    unrecorded = np.zeros(count, bool)
    unrecorded[sessions[((groups < 0) & (situations >= 0)).any(axis=0)]] = True
    component = np.where(unrecorded[sessions], sessions, count + np.arange(subjects))
    component = np.unique(component, return_inverse=True)[1]
    for met in groups:
        if component.max() + 1 == count:  # each session is already connected
            break
        present = np.flatnonzero(met >= 0)
        meeting = np.unique(sessions[present] * (int(met.max()) + 1) + met[present], return_inverse=True)[1]
        links = coo_array((np.ones(len(present)), (component[present], subjects + meeting)), shape=(2 * subjects,) * 2)
        component = np.unique(connected_components(links, directed=False)[1][component], return_inverse=True)[1]
    return component
