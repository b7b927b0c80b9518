import runpy
from pathlib import Path

import pytest
import torch

from wmlib.core import Schedule, fit

TOOL = runpy.run_path(Path(__file__).parents[1] / "tools/carry_training.py")
X = torch.linspace(-1, 1, 20)[:, None]


def train(runs, steps):
    torch.manual_seed(0)
    line, seen = torch.nn.Linear(1, 1), []
    history = fit(
        line,
        lambda step: seen.append(step) or (X, 3 * X),
        lambda model, x, y: (model(x) - y).square().mean(),
        [torch.optim.Adam(line.parameters(), lr=0.05)],
        Schedule(steps, log_every=10),
        checkpoint=runs / "line" / "checkpoint.safetensors",
    )
    return line.weight.item(), seen, history


def test_a_training_goes_on_elsewhere_from_its_packed_weights(tmp_path):
    here, packed, there = (tmp_path / name for name in ("here", "packed", "there"))
    weight, _, before = train(here, 20)
    TOOL["pack"](here, packed)
    TOOL["unpack"](packed, there)
    assert train(there, 20)[0] == pytest.approx(weight, rel=1e-3)

    _, seen, after = train(there, 30)
    assert seen == list(range(20, 30))
    assert after.loss[:2].tolist() == before.loss.tolist() and after.loss[2] < after.loss[1]


def test_an_older_checkpoint_never_replaces_a_newer_one(tmp_path):
    runs, older, packed = (tmp_path / name for name in ("runs", "older", "packed"))
    train(runs, 20)
    train(older, 10)
    TOOL["pack"](runs, packed)
    files = {path: path.read_bytes() for folder in (runs, packed) for path in folder.glob("*/*")}
    TOOL["unpack"](packed, runs)  # it would lose the optimiser's state
    TOOL["pack"](older, packed)
    assert len(files) == 2 and files == {path: path.read_bytes() for path in files}


def test_an_interrupted_unpacking_leaves_the_older_checkpoint_whole(tmp_path, monkeypatch):
    runs, newer, packed = (tmp_path / name for name in ("runs", "newer", "packed"))
    train(runs, 10)
    train(newer, 20)
    TOOL["pack"](newer, packed)

    def cut_off(source, target):
        Path(target).write_bytes(Path(source).read_bytes()[:50])
        raise KeyboardInterrupt

    monkeypatch.setattr("shutil.copyfile", cut_off)
    with pytest.raises(KeyboardInterrupt):
        TOOL["unpack"](packed, runs)
    assert train(runs, 20)[1] == list(range(10, 20))
