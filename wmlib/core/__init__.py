"""What the studies share. Only the training loop is public, and torch loads when it is first asked for."""

from typing import TYPE_CHECKING

from wmlib.core.lazy import on_first_use

if TYPE_CHECKING:
    from wmlib.core.loop import Schedule, fit

__all__ = ["Schedule", "fit"]
__getattr__ = on_first_use(__name__, {"loop": "Schedule fit"})
