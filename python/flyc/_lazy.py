"""Loads the compiler, which is large and may be absent, only when something needs it."""

import importlib.util

from ._runtime import Error


def require_compiler() -> None:
    """Call this before `from . import _compiler`, for a clear error where there is none."""
    if importlib.util.find_spec("flyc._compiler") is None:
        raise Error(
            "this flyc was built with FLYC_COMPILER=OFF, so it only runs artifacts: compile one "
            "elsewhere with `flyc compile`, and give its path to flyc.load"
        )
