"""N-back working memory: does a task's gate keep irrelevant things out of an RNN?

`train` turns a `preset` into runs. `evaluate` and `record` show a run some trials. The
functions that end in `_table` analyse runs, and those that begin with `plot_` draw
their tables. `model.py` and `training.py` are the two files to read first.
"""

from wmlib.core.runs import history_table
from wmlib.nback.analysis.behaviour import behaviour_table
from wmlib.nback.analysis.decoding import decoding_table, probe_trials
from wmlib.nback.analysis.gates import gate_table
from wmlib.nback.analysis.geometry import geometry_tables
from wmlib.nback.analysis.geometry_measures import geometry_measures
from wmlib.nback.analysis.geometry_plots import plot_geometry
from wmlib.nback.config import Config
from wmlib.nback.data.stimuli import Stimuli, load_stimuli
from wmlib.nback.data.trials import (
    FEATURES,
    RESPONSES,
    Task,
    Trials,
    TrialSampler,
    correct_responses,
    task_vectors,
)
from wmlib.nback.evaluation import accuracy_table, evaluate, record
from wmlib.nback.fast_paths.stacked import train_many
from wmlib.nback.model import ChannelGate, NBackModel, build_model
from wmlib.nback.plots import (
    plot_accuracy,
    plot_decoding,
    plot_forgetting,
    plot_gates,
    plot_history,
)
from wmlib.nback.presets import experiment, grid, preset
from wmlib.nback.run import Run, load_run
from wmlib.nback.shipped import shipped_run
from wmlib.nback.training import train
from wmlib.nback.variations import Penalty

__all__ = [
    "FEATURES",
    "RESPONSES",
    "ChannelGate",
    "Config",
    "NBackModel",
    "Penalty",
    "Run",
    "Stimuli",
    "Task",
    "TrialSampler",
    "Trials",
    "accuracy_table",
    "behaviour_table",
    "build_model",
    "correct_responses",
    "decoding_table",
    "evaluate",
    "experiment",
    "gate_table",
    "geometry_measures",
    "geometry_tables",
    "grid",
    "history_table",
    "load_run",
    "load_stimuli",
    "plot_accuracy",
    "plot_decoding",
    "plot_forgetting",
    "plot_gates",
    "plot_geometry",
    "plot_history",
    "preset",
    "probe_trials",
    "record",
    "shipped_run",
    "task_vectors",
    "train",
    "train_many",
]
