"""Few-shot learning: does attention gated by variance and covariance gain 5-10 points?

A model tells new classes apart from a few examples of each. Start with `preset`,
`train` and `evaluate`, or give `classify` your own pictures, with no training.
"""

from wmlib.core.runs import history_table
from wmlib.fewshot.answers import confusions, score
from wmlib.fewshot.attention import PARTS, PrototypeAttention, SpatialAttention
from wmlib.fewshot.classifier import Classifier
from wmlib.fewshot.config import METHODS, Config
from wmlib.fewshot.data.alphabets import generate_alphabets
from wmlib.fewshot.data.episodes import Episodes, draw_episodes
from wmlib.fewshot.data.pictures import Pictures
from wmlib.fewshot.data.sources import omniglot_runs
from wmlib.fewshot.evaluation import episode_table, evaluate, record
from wmlib.fewshot.folders import classify, default_run, leave_one_out
from wmlib.fewshot.heads import CTX, FSCT, Head, class_means
from wmlib.fewshot.model import FewShotModel, build_model
from wmlib.fewshot.plots import (
    plot_accuracy,
    plot_confusion,
    plot_episode,
    plot_history,
)
from wmlib.fewshot.presets import experiment, preset
from wmlib.fewshot.run import Run, load_run
from wmlib.fewshot.training import train
from wmlib.fewshot.whitening import WhitenedMean

__all__ = [
    "CTX",
    "FSCT",
    "METHODS",
    "PARTS",
    "Classifier",
    "Config",
    "Episodes",
    "FewShotModel",
    "Head",
    "Pictures",
    "PrototypeAttention",
    "Run",
    "SpatialAttention",
    "WhitenedMean",
    "build_model",
    "class_means",
    "classify",
    "confusions",
    "default_run",
    "draw_episodes",
    "episode_table",
    "evaluate",
    "experiment",
    "generate_alphabets",
    "history_table",
    "leave_one_out",
    "load_run",
    "omniglot_runs",
    "plot_accuracy",
    "plot_confusion",
    "plot_episode",
    "plot_history",
    "preset",
    "record",
    "score",
    "train",
]
