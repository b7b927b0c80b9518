"""A Jupyter-first, reproducible companion to attention architectures. Importing it loads no torch."""

from typing import TYPE_CHECKING

from wmlib.core.errors import WmlibError
from wmlib.core.lazy import on_first_use

if TYPE_CHECKING:
    from wmlib.core.claims import judge
    from wmlib.core.export import save_table
    from wmlib.core.intervals import compare, summarise
    from wmlib.core.interventions import intervene
    from wmlib.core.listing import source
    from wmlib.core.report import Report, paper_table
    from wmlib.core.stages import capture, trace
    from wmlib.core.style import save_figure

__version__ = "0.1.0"
__all__ = [
    "Report",
    "WmlibError",
    "capture",
    "compare",
    "intervene",
    "judge",
    "paper_table",
    "save_figure",
    "save_table",
    "source",
    "summarise",
    "trace",
]

__getattr__ = on_first_use(
    __name__,
    {
        "core.claims": "judge",
        "core.export": "save_table",
        "core.intervals": "compare summarise",
        "core.interventions": "intervene",
        "core.listing": "source",
        "core.report": "Report paper_table",
        "core.stages": "capture trace",
        "core.style": "save_figure",
    },
)
