"""Carry an unfinished training to another machine, by way of git.

    python tools/carry_training.py pack      # from runs/ to unfinished/, to commit
    python tools/carry_training.py unpack    # and back, before training goes on

A packed checkpoint holds the weights at half precision and the history. It is a fifth
of the size, since the optimisers' running means are left out. They start again from
zero, so the training differs a little from one that was never moved.
"""

import argparse
import json
import shutil
from pathlib import Path

from safetensors import safe_open

from wmlib.core.checkpoints import read_tensors, save_tensors
from wmlib.core.files import atomic
from wmlib.core.runs import CHECKPOINT, is_finished

ROOT = Path(__file__).parents[1]


def pack(runs: Path, packed: Path) -> None:
    for source in _further_on(runs, packed):
        tensors, metadata = read_tensors(source)
        weights = {
            name: tensor.half() if tensor.is_floating_point() else tensor
            for name, tensor in tensors.items()
            if name.startswith("model/")
        }
        target = packed / source.relative_to(runs)
        save_tensors(target, weights, history=metadata["history"])
        print(f"Packed {target}, at step {_step(target)}.")


def unpack(packed: Path, runs: Path) -> None:
    for source in _further_on(packed, runs):
        target = runs / source.relative_to(packed)
        if not is_finished(target.parent):
            with atomic(target) as scratch:
                shutil.copyfile(source, scratch)
            print(f"Unpacked {target}, at step {_step(target)}.")


def _further_on(here: Path, there: Path) -> list[Path]:
    """The checkpoints that are ahead of their copies, so that no training is lost."""
    return [
        path
        for path in sorted(here.glob(f"*/{CHECKPOINT}"))
        if _step(path) > _step(there / path.relative_to(here))
    ]


def _step(checkpoint: Path) -> int:
    if not checkpoint.exists():
        return 0
    with safe_open(checkpoint, "pt") as file:
        return int(json.loads(file.metadata()["history"])[-1]["step"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=["pack", "unpack"])
    if parser.parse_args().action == "pack":
        pack(ROOT / "runs", ROOT / "unfinished")
    else:
        unpack(ROOT / "unfinished", ROOT / "runs")
