"""Handwritten maths: from ink or a picture to LaTeX, and from LaTeX to a solution.

Names are imported on first use, so that solving and scoring load no torch.
"""

from typing import TYPE_CHECKING

from wmlib.core.lazy import on_first_use

if TYPE_CHECKING:
    from wmlib.core.runs import history_table
    from wmlib.ink.config import Config
    from wmlib.ink.data.files import load_ink
    from wmlib.ink.data.labels import read_labels
    from wmlib.ink.data.render import render
    from wmlib.ink.data.strokes import Ink
    from wmlib.ink.data.typeset import typeset
    from wmlib.ink.decoding import Reading, beam_search
    from wmlib.ink.evaluation import evaluate, load_test_set, record
    from wmlib.ink.latex import LatexError, normalise, parse, tokenise
    from wmlib.ink.model import Recogniser
    from wmlib.ink.pad.widget import Pad
    from wmlib.ink.page import Line, read_lines
    from wmlib.ink.plots import plot_attention, plot_by_length, plot_history, plot_ink
    from wmlib.ink.presets import preset, test_sets
    from wmlib.ink.run import Run, load_run, shipped_run
    from wmlib.ink.scoring import rates, score
    from wmlib.ink.solver.meaning import RefusalError
    from wmlib.ink.solver.solution import Solution
    from wmlib.ink.solver.timed import solve
    from wmlib.ink.training import train

__all__ = [
    "Config",
    "Ink",
    "LatexError",
    "Line",
    "Pad",
    "Reading",
    "Recogniser",
    "RefusalError",
    "Run",
    "Solution",
    "beam_search",
    "evaluate",
    "history_table",
    "load_ink",
    "load_run",
    "load_test_set",
    "normalise",
    "parse",
    "plot_attention",
    "plot_by_length",
    "plot_history",
    "plot_ink",
    "preset",
    "rates",
    "read_labels",
    "read_lines",
    "record",
    "render",
    "score",
    "shipped_run",
    "solve",
    "test_sets",
    "tokenise",
    "train",
    "typeset",
]
__getattr__ = on_first_use(
    __name__,
    {
        ".core.runs": "history_table",
        "config": "Config",
        "data.files": "load_ink",
        "data.labels": "read_labels",
        "data.render": "render",
        "data.strokes": "Ink",
        "data.typeset": "typeset",
        "decoding": "Reading beam_search",
        "evaluation": "evaluate load_test_set record",
        "latex": "LatexError normalise parse tokenise",
        "model": "Recogniser",
        "pad.widget": "Pad",
        "page": "Line read_lines",
        "plots": "plot_attention plot_by_length plot_history plot_ink",
        "presets": "preset test_sets",
        "run": "Run load_run shipped_run",
        "scoring": "rates score",
        "solver.solution": "Solution",
        "solver.meaning": "RefusalError",
        "solver.timed": "solve",
        "training": "train",
    },
)
