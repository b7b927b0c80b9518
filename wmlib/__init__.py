"""A Jupyter-first, reproducible companion to three attention architectures.

`wmlib.nback`, `wmlib.fewshot` and `wmlib.ink` are the studies, and `wmlib.probes`
decodes any recording. The names here serve all of them: looking inside a network,
intervals, saving figures and tables, and writing a chapter.

Everything is imported on first use, so `import wmlib` loads no torch.
"""

import lazy_loader

__version__ = "0.2.0"
__all__ = [
    "Diagram",
    "Exercise",
    "Report",
    "Stage",
    "WmlibError",
    "capture",
    "compare",
    "explore",
    "find_dataset",
    "format_table",
    "intervene",
    "judge",
    "paper_table",
    "pick_device",
    "save_figure",
    "save_table",
    "source",
    "summarise",
    "trace",
]

# __init__.pyi says where each name lives, to this loader and to editors alike.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
