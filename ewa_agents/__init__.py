"""Who plays: the learning rule, populations, matching, Mesa agents, bulk kernels and histories."""

import warnings

import lazy_loader

from ewa_agents.runtime.shadowing import shadowing

if _problem := shadowing("games"):
    raise ImportError(_problem)
if _problem := shadowing("estimation"):  # simulating does not need it
    warnings.warn(_problem, RuntimeWarning, stacklevel=2)

# The names in __init__.pyi are loaded on first use: reading a file needs no Mesa, and a fit no Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
