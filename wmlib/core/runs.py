"""Runs on disk. `run.json` is written last, so a folder without it is a run that has not finished."""

import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from wmlib.core.cache import cache_folder, lock
from wmlib.core.errors import WmlibError, check_count, first_line
from wmlib.core.files import read_json, write_csv, write_json
from wmlib.core.loop import save_tensors
from wmlib.core.provenance import REVISIONS, environment

FORMAT = 1
CHECKPOINT = "checkpoint.safetensors"
ARRAYS = "arrays.safetensors"
Trained = tuple[nn.Module, pd.DataFrame, dict[str, Any]]  # the network, its history, and its own entries of run.json


class TaggedRun(ABC):
    """What every study's run has: a history, and columns that name it in a table."""

    history: pd.DataFrame

    @property
    @abstractmethod
    def tags(self) -> dict[str, Any]: ...

    def __repr__(self) -> str:
        return f"Run({', '.join(f'{key}={value}' for key, value in self.tags.items())})"

    def tagged(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(**self.tags)[[*self.tags, *table]]


def history_table(runs: Iterable[TaggedRun]) -> pd.DataFrame:
    """The training loss and the validation scores, by step. Times are left out, so that a rerun gives the same."""
    return pd.concat([run.tagged(run.history.drop(columns="seconds")) for run in runs], ignore_index=True)


def run_folder(name: str, seed: int, key: str | None, out: Path | str | None) -> Path:
    parent = Path(out) if out else cache_folder() / "runs" if key else Path("runs")
    return parent / f"{name}-seed{seed}-{(key or uuid.uuid4().hex)[:10]}"


def finished_run(
    study: str,
    config: Any,
    seed: int,
    train: Callable[[int, Path | None], Trained],
    *,
    name: str,
    key: str | None,
    out: Path | str | None,
) -> Path:
    """The folder of a run. Unless it has finished, `train(seed, checkpoint)` is called and its result saved.

    A run of the reader's own network has no `key`. Since an edit to it would go unseen, it is trained afresh,
    and stays out of the cache.
    """
    folder = run_folder(name, seed, key, out)
    with lock(folder):
        if not is_finished(folder):
            network, history, particulars = train(seed, folder / CHECKPOINT if key else None)
            description = {"study": study, "revision": REVISIONS[study], "config": config.explicit(), "seed": seed}
            save_run(folder, description | {"own_model": key is None} | particulars, network, history)
    return folder


def check_seeds(seeds: Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        raise WmlibError(f"seeds is {seeds!r}: give them all, as in seeds=[0, 1, 2]")
    seeds = list(dict.fromkeys(seeds))
    for seed in seeds:
        check_count("a seed", seed, least=0)
    return seeds


def is_finished(folder: Path) -> bool:
    return (folder / "run.json").is_file()


def save_run(folder: Path, description: dict[str, Any], model: nn.Module, history: pd.DataFrame) -> None:
    """The description's `arrays`, if it has any, go to a file of their own."""
    save_tensors(folder / "weights.safetensors", model.state_dict())
    if arrays := description.get("arrays"):
        save_tensors(folder / ARRAYS, {name: torch.from_numpy(array) for name, array in arrays.items()})
        description = description | {"arrays": list(arrays)}
    write_csv(folder / "history.csv", history)
    write_json(folder / "run.json", {"format": FORMAT, **description, "provenance": environment()})
    (folder / CHECKPOINT).unlink(missing_ok=True)


def copy_at_half_precision(folder: Path, model: nn.Module, target: Path) -> None:
    shutil.copytree(folder, target, dirs_exist_ok=True)
    save_tensors(target / "weights.safetensors", model.half().state_dict())


def find_runs(path: Path) -> list[Path]:
    """The run at `path`, or all the runs directly inside it."""
    if is_finished(path):
        return [path]
    if not path.is_dir():
        raise WmlibError(f"there is no run folder {path}: give a path that training printed")
    folders = [path, *sorted(folder for folder in path.iterdir() if folder.is_dir())]
    for folder in folders:
        if (folder / CHECKPOINT).exists() and not is_finished(folder):
            raise WmlibError(f"the run {folder} has not finished: repeat its training command to resume, or delete it")
    if not any(map(is_finished, folders)):
        raise WmlibError(f"{path} holds no finished run (no run.json): give a path that training printed")
    return list(filter(is_finished, folders))


def read_description(folder: Path, study: str) -> dict[str, Any]:
    description = read_json(folder / "run.json")
    if not isinstance(description, dict) or description.get("study") != study:
        raise WmlibError(f"{folder} is not a run of wmlib's {study} study: give a path that its training printed")
    if description["format"] > FORMAT:
        raise WmlibError(f"{folder} has format {description['format']}, and this wmlib reads {FORMAT}: upgrade wmlib")
    return description


def open_run(path: Path, study: str, has_builder: bool) -> tuple[Path, dict[str, Any]]:
    """The folder and the description of the one run at `path`."""
    folder, *others = find_runs(path)
    if others:
        raise WmlibError(f"{path} holds {len(others) + 1} runs: give one of them, such as {folder}")
    description = read_description(folder, study)
    if description["own_model"] and not has_builder:
        raise WmlibError(f"{folder} was trained with your own network: pass its builder, as load_run(path, model=…)")
    return folder, description


def _read_tensors(path: Path) -> dict[str, torch.Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise WmlibError(f"cannot read {path} ({first_line(error)}): restore it, or delete the run") from error


def load_arrays(folder: Path) -> dict[str, np.ndarray]:
    return {name: tensor.numpy() for name, tensor in _read_tensors(folder / ARRAYS).items()}


def load_weights(folder: Path, model: nn.Module) -> None:
    path = folder / "weights.safetensors"
    try:
        model.load_state_dict(_read_tensors(path))
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:300]
        raise WmlibError(f"{path} does not fit the network ({cause}): build the one that was trained") from error
