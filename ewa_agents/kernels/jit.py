"""The ways in which this project compiles a function."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's cache watches only a kernel's own file. Naming each kernel after the sources that it may inline means
# that an edit to one of them reaches every kernel, in whichever package.
_PACKAGE = Path(__file__).parents[1]
_SOURCES = [path for folder in ("kernels", "compiler") for path in sorted((_PACKAGE / folder).glob("*.py"))]
FINGERPRINT = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]

# Callers allocate every array, so kernels need no reference counting, which would slow their inner loops.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def inline(function: Function) -> Function:
    """Plain Python that is compiled into each kernel that calls it."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """The same, but called and not inlined, so that its loops have the processor's registers to themselves."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """A compiled function that releases the GIL and is cached on disk."""
    function.__qualname__ += f"_{FINGERPRINT}"
    options: dict[str, Any] = {"nogil": True, **_OPTIONS}
    compiled = numba.njit(**options)(function)
    # Where no folder is writable each process compiles for itself, and under NUMBA_DISABLE_JIT there is no cache.
    with suppress(RuntimeError, AttributeError):
        compiled.enable_caching()
    return cast(Function, compiled)
