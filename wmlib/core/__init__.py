"""What the studies share. Only the training loop is public, and torch loads when it is first asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wmlib.core.loop import Schedule, fit

__all__ = ["Schedule", "fit"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("wmlib.core.loop"), name)
    raise AttributeError(f"module 'wmlib.core' has no attribute {name!r}")
