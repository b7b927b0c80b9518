"""A Jupyter-first, reproducible companion to attention architectures. Importing it loads no torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wmlib.core.errors import WmlibError

if TYPE_CHECKING:
    from wmlib.core.claims import judge
    from wmlib.core.intervals import compare, summarise
    from wmlib.core.report import Report, paper_table
    from wmlib.core.stages import capture, trace
    from wmlib.core.style import save_figure

__version__ = "0.1.0"
__all__ = ["Report", "WmlibError", "capture", "compare", "judge", "paper_table", "save_figure", "summarise", "trace"]

_HOMES = {
    "claims": ("judge",),
    "intervals": ("compare", "summarise"),
    "report": ("Report", "paper_table"),
    "stages": ("capture", "trace"),
    "style": ("save_figure",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"wmlib.core.{module}"), name)
    if name in ("core", "fewshot", "nback", "probes"):
        return import_module(f"wmlib.{name}")
    raise AttributeError(f"module 'wmlib' has no attribute {name!r}")
