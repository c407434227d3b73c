"""Railbed: a lab for the rail-optimized networks of GPU clusters.

The names here are the public API (docs/commands.md). Everything in the submodules may change.
They load on first use, so that the command line starts quickly.
"""

import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from railbed.api.public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name == "__all__" or not (name.startswith("_") or importlib.util.find_spec(f"{__name__}.{name}")):
        return getattr(importlib.import_module("railbed.api.public"), name)
    raise AttributeError(name)


def __dir__() -> list[str]:
    """So that an interactive Python completes the names before they have loaded."""
    return [*globals(), *__getattr__("__all__")]
