from .config import Config as Config
from .data.files import load_ink as load_ink
from .data.inkml.writing import save_ink as save_ink
from .data.labels import read_labels as read_labels
from .data.render import render as render
from .data.strokes import Ink as Ink, symbol_size as symbol_size
from .decoding import Reading as Reading, beam_search as beam_search
from .evaluation import (
    evaluate as evaluate,
    load_test_set as load_test_set,
    record as record,
)
from .latex import (
    LatexError as LatexError,
    normalise as normalise,
    parse as parse,
    tokenise as tokenise,
)
from .pad.widget import Pad as Pad
from .page import Line as Line, read_lines as read_lines
from .plots import (
    plot_attention as plot_attention,
    plot_by_length as plot_by_length,
    plot_history as plot_history,
    plot_ink as plot_ink,
)
from .presets import preset as preset, test_sets as test_sets
from .recipes import build_recipe as build_recipe
from .recogniser import Recogniser as Recogniser
from .run import (
    Run as Run,
    history_table as history_table,
    load_run as load_run,
    shipped_run as shipped_run,
)
from .scoring import rates as rates, score as score
from .solver.problem import RefusalError as RefusalError
from .solver.solution import Solution as Solution
from .solver.timed import solve as solve
from .synthetic.typeset import typeset as typeset
from .training import train as train
from .vocabulary import Vocabulary as Vocabulary
