"""The fast trainer, with its graphs switched off on a CPU, against the library's own loop."""

import copy
import math
import sys
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest
import torch

from wmlib import ink
from wmlib.core import fit
from wmlib.ink.data.batches import Batches
from wmlib.ink.data.sources import TypesetSource
from wmlib.ink.training import recognition_loss

sys.path.insert(0, str(Path(__file__).parents[1] / "tools"))
import painted_ahead
import train_on_gpu

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it forks")
WIDE = ink.preset("smoke", context_layers=1, directions=2, batch=6)
SPECIFIED = ink.Config(canvas=(32, 32), channels=(4, 8), width=16, heads=2, layers=1, feedforward=16, dropout=0.0)
SPECIFIED = SPECIFIED.replace(steps=5, batch=3, warm_up=20)


def batches_of(config):
    return Batches(TypesetSource(), ink.Vocabulary(), config, 0, torch.device("cpu"))


@pytest.mark.parametrize("config", [WIDE, SPECIFIED])
def test_steps_move_the_weights_as_the_librarys_do(config):
    batches = batches_of(config)
    stream = painted_ahead.examples(batches_of(config), count())
    torch.manual_seed(0)
    start = ink.Recogniser(config)
    expected, network = copy.deepcopy(start), copy.deepcopy(start)
    max_norm = math.inf if config.recipe == "specified" else 1.0

    def in_bytes(step):
        images, tokens, symbols = batches(step)
        return (255 * images).round() / 255, tokens, symbols

    def loss(network, *batch):
        return recognition_loss(network, config, *batch)

    history = fit(expected, in_bytes, loss, *ink.build_recipe(expected, config), max_norm=max_norm)
    optimizers, schedule = ink.build_recipe(network, config)
    stepper = train_on_gpu.Stepper(network, config, optimizers, max_norm)
    for step in range(config.steps):
        some = list(islice(stream, config.batch))
        height, width, length, cells = np.max([example.size for example in some], 0).tolist()
        shape = painted_ahead.Shape(len(some), height, width, length + 3, cells + 2)
        stepper.step([painted_ahead.packed(some, shape)], schedule.factor(step))

    assert stepper.total_loss.item() / config.steps == pytest.approx(history.loss.item(), rel=1e-3)
    for name, weight in expected.named_parameters():
        if weight.ndim > 1:  # some biases have no effect, and Adam magnifies their rounding
            moved = (weight - start.get_parameter(name)).norm()
            assert (network.get_parameter(name) - weight).norm() <= 0.05 * moved, name


def test_every_example_of_the_sample_has_a_shape_with_little_padding():
    rng = np.random.default_rng(0)
    sizes = np.array([[16, 32, 7, 8], [64, 400, 50, 200]])[rng.integers(2, size=300)]
    short, long = painted_ahead.choose_shapes(sizes, examples_in_part=10)
    assert (short[1:], long[1:]) == ((16, 32, 8, 8), (64, 400, 56, 200))
    assert short.examples > 10 > long.examples


@pytest.mark.parametrize("config", [WIDE, SPECIFIED])
def test_a_stopped_training_resumes_and_saves_an_ordinary_run(config, tmp_path, monkeypatch):
    monkeypatch.setattr(painted_ahead, "SAMPLE", 100)
    save = train_on_gpu.save_checkpoint

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(train_on_gpu, "save_checkpoint", save_and_stop)
        train_on_gpu.train(config, tmp_path, showings=2, painters=2)
    run = train_on_gpu.train(config, tmp_path, showings=2, painters=2)
    assert run.history.step.tolist() == [1, 2, 3, 4, 5]
    assert ink.train(config, out=tmp_path)[0].path == run.path


def test_rounds_come_again_only_while_no_new_one_is_ready(tmp_path):
    pool = painted_ahead.Pool(tmp_path, batches_of(WIDE), 2)

    def paint(number):
        torch.save([((number, 0, 0, 0, 0), None, None, None)], pool.path(number))

    paint(0), paint(1)
    shown = (part.shape.examples for part in pool.parts(showings=2))
    assert list(islice(shown, 3)) == [0, 1, 0]
    paint(2)
    assert list(islice(shown, 3)) == [2, 1, 2]
    pool.painters = [painted_ahead.multiprocessing.Process()]
    with pytest.raises(RuntimeError, match="round 3 has stopped"):
        next(shown)
