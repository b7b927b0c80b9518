"""A trained model, with what it was trained on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from wmlib.core.device import pick_device
from wmlib.core.errors import WmlibError, check_choice
from wmlib.core.runs import TaggedRun, load_history, load_weights, open_run
from wmlib.fewshot.attention import PARTS
from wmlib.fewshot.config import WHITENED, Config
from wmlib.fewshot.data.episodes import Episodes, draw_episodes
from wmlib.fewshot.data.features import head_features
from wmlib.fewshot.data.sources import SPLITS, Splits, load_splits
from wmlib.fewshot.model import FewShotModel, build_model

Builder = Callable[[Config], FewShotModel]


@dataclass(frozen=True, eq=False, repr=False)
class Run(TaggedRun):
    """One trained model, as `train` and `load_run` give it.

    Attributes
    ----------
    path : Path
        The folder in which it is saved.
    config, seed
        What it was trained with.
    model : FewShotModel
        On the device of `wmlib.pick_device`, and in evaluation mode.
    history : DataFrame
        The loss and the validation accuracy, at some of the steps.
    trained_classes : frozenset of str
        Kept only for a folder of your own, whose split could change.
    thresholds : dict of int to float
        For each number of shots, the best logit that 95% of validation queries reach.
    builder : callable or None
        What built the network, if it is your own.
    """

    path: Path
    config: Config
    seed: int
    model: FewShotModel
    history: pd.DataFrame
    trained_classes: frozenset[str]
    thresholds: dict[int, float]
    builder: Builder | None = None

    @property
    def tags(self) -> dict[str, Any]:
        """The columns that name this run in a table."""
        method = self.config.method
        if self.builder:
            method = getattr(self.builder, "__name__", "custom")
        elif self.config.method not in WHITENED and self.config.view_count > 1:
            method += f", {self.config.view_count} views"
        parts = "+".join(self.config.active_parts) or "none"
        if self.config.active_parts == PARTS:
            parts = "all"
        return {
            "dataset": self.config.dataset_name,
            "backbone": self.config.backbone,
            "training": self.config.training,
            "method": method,
            "parts": parts,
            "seed": self.seed,
        }

    @cached_property
    def splits(self) -> Splits:
        """The `Pictures` of the "train", "validation" and "test" classes."""
        config = self.config
        splits = load_splits(config.dataset, config.stored_size, config.way)
        held_out = {*splits["validation"].classes, *splits["test"].classes}
        if leaked := self.trained_classes & held_out:
            raise WmlibError(
                f"the classes in {config.dataset} have changed, and {min(leaked)!r}, "
                f"which {self.path} was trained on, would now be held out: "
                "restore them, or train again"
            )
        return splits

    def episodes(
        self,
        split: str = "test",
        count: int = 600,
        way: int = 5,
        shot: int = 1,
        queries: int = 15,
        seed: int = 0,
    ) -> Episodes:
        """`draw_episodes` from one split.

        Every run on this dataset gets the same episodes, so their results pair up.
        """
        check_choice("split", split, SPLITS)
        return draw_episodes(self.splits[split], count, way, shot, queries, seed)

    def features(self, images: np.ndarray) -> Tensor:
        """What the head takes, for `(pictures, colours, size, size)` bytes."""
        size = self.config.stored_size
        expected = (self.config.colours, size, size)
        if self.config.is_conv and images.shape[1:] != expected:
            raise WmlibError(
                f"the pictures are {images.shape[1:]}, "
                f"and this backbone takes {expected}"
            )
        return head_features(images, self.model)


def load_run(
    path: Path | str,
    model: Builder | None = None,
    dataset: Path | str | None = None,
    backbone_file: Path | str | None = None,
) -> Run:
    """Open a saved run.

    Parameters
    ----------
    path : Path or str
        The run's folder.
    model : callable, optional
        The builder that `train` was given, if the network is your own.
    dataset : Path or str, optional
        Where the run's pictures are now, or another dataset to test it on.
    backbone_file : Path or str, optional
        Where the pretrained backbone's weights are now.

    Returns
    -------
    Run

    Examples
    --------
    >>> from wmlib import fewshot
    >>> (run,) = fewshot.train("smoke")
    >>> fewshot.load_run(run.path).tags["method"]
    'fsct_cosine'
    """
    folder, saved = open_run(Path(path), "fewshot", has_builder=model is not None)
    as_trained = Config().replace(**saved["config"])
    config = as_trained.replace(
        dataset=dataset or as_trained.dataset,
        backbone_file=backbone_file or as_trained.backbone_file,
    )
    _check_other_dataset(folder, as_trained, config)

    network = model(config) if model else build_model(config)
    load_weights(folder, network)
    network.to(pick_device()).eval()
    return Run(
        path=folder,
        config=config,
        seed=saved["seed"],
        model=network,
        history=load_history(folder),
        trained_classes=frozenset(saved["classes"]),
        thresholds={int(shot): logit for shot, logit in saved["thresholds"].items()},
        builder=model,
    )


def _check_other_dataset(folder: Path, as_trained: Config, config: Config) -> None:
    if as_trained.dataset == "omniglot" and config.dataset == "omniglot-background":
        raise WmlibError(
            f"{folder} was trained on test classes of omniglot-background: "
            "train on that dataset instead"
        )
    if config.is_conv and config.colours != as_trained.colours:
        raise WmlibError(
            f"{folder} takes pictures of {as_trained.colours} colours, "
            f"and {config.dataset} has {config.colours}"
        )
