"""Scarce memory, the quadrant readout, and the second built-in set."""

import numpy as np
import pytest
import torch

from wmlib import WmlibError, capture, nback
from wmlib.nback.model import CELLS
from wmlib.nback.training import run_key
from wmlib.nback.variations import Bottleneck, quadrant_means


def test_a_quadrant_is_the_mean_of_its_corner_with_the_middle_shared():
    maps = torch.randn(2, 3, 7, 7)
    corners = [
        maps[..., rows, columns].mean((-2, -1))
        for rows in (slice(4), slice(3, 7))
        for columns in (slice(4), slice(3, 7))
    ]
    torch.testing.assert_close(quadrant_means(maps), torch.stack(corners, dim=1))


def test_the_quadrant_readout_gives_the_same_from_the_cache_as_from_images(smoke):
    (run,) = nback.train(smoke.replace(readout="quadrants", bottleneck=0))
    stimulus, task = torch.tensor([[0, 5, 10]]), torch.eye(6)[:1]
    with torch.no_grad(), capture(run.model, ["cnn_features"]) as seen:
        run.model(torch.from_numpy(run.stimuli.images(stimulus.numpy())), task)
        from_images = seen["cnn_features"]
        run.model.from_cache(run.features(), stimulus, task)
    torch.testing.assert_close(seen["cnn_features"], from_images, atol=5e-3, rtol=0)
    assert nback.load_run(run.path).tags["recipe"] == "muon + quadrants + bottleneck 0"

    # The gate is measured from the bits that it is given.
    with torch.no_grad(), capture(run.model, ["gate.gates"]) as seen:
        run.model.from_cache(run.features(), stimulus, torch.tensor([[1.0, 0, 0, 1, 0, 0]]))
    measured = nback.gate_table([run]).query("task == 'location' and n == 1").gate.to_numpy()
    varies = ~np.isnan(measured)
    assert varies.sum() > 8
    np.testing.assert_allclose(measured[varies], seen["gate.gates"][0][varies], atol=1e-5)


def test_the_bottleneck_gives_signs_with_the_slope_of_tanh():
    x = torch.tensor([-2.0, -0.1, 0.3, 4.0], requires_grad=True)
    bits = Bottleneck(noise=5).eval()(x)
    bits.sum().backward()
    assert bits.tolist() == [-1, -1, 1, 1]
    torch.testing.assert_close(x.grad, 1 - x.detach().tanh() ** 2)


def test_in_training_a_bit_flips_as_often_as_a_normal_tail_says():
    torch.manual_seed(0)
    flipped = (Bottleneck(noise=2)(torch.ones(100_000)) < 0).float().mean()
    assert flipped == pytest.approx(0.3085, abs=0.005)


@pytest.mark.parametrize("name", CELLS)
def test_memory_noise_has_its_size_and_is_remembered(name):
    torch.manual_seed(0)
    cell, x = CELLS[name](4, 64, noise=0.3).eval(), torch.randn(2000, 4)
    _, noisy = cell(x, None)
    cell.noise = 0
    _, clean = cell(x, None)
    difference = noisy[1] - clean[1] if name == "lstm" else noisy - clean
    assert difference.std().item() == pytest.approx(0.3, rel=0.02)


def test_a_noisy_memory_is_evaluated_alike_unless_the_seed_changes(smoke):
    (run,) = nback.train(smoke.replace(memory_noise=0.5))
    trials = run.trials(per_task=4)
    before = torch.get_rng_state()
    usual, again, other = (nback.record(run, trials, ["cell"], seed)["cell"] for seed in (None, 0, 1))
    assert np.array_equal(usual, again) and np.std(usual - other) > 0.5
    assert torch.equal(torch.get_rng_state(), before)


def test_each_new_setting_gives_a_run_of_its_own_and_none_is_stacked_wrongly(smoke, tmp_path):
    changes = [{}, {"bottleneck": 0}, {"bottleneck": 1}, {"memory_noise": 1}, {"readout": "quadrants"}, {"lures": 0}]
    configs = [smoke.replace(steps=2, **change) for change in changes]
    stimuli = nback.load_stimuli(smoke)
    assert len({run_key(config, stimuli) for config in configs}) == len({c.recipe_name for c in configs}) == 6
    stacked = nback.train_many(configs, out=tmp_path, stacked=True)
    for config, run in zip(configs, stacked, strict=True):
        assert run.history.loss.iloc[-1] == pytest.approx(nback.train(config)[0].history.loss.iloc[-1], rel=1e-3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"bottleneck": -1}, "bottleneck is -1"),
        ({"bottleneck": True}, "bottleneck is True"),
        ({"memory_noise": float("nan")}, "memory_noise is nan"),
        ({"memory_noise": 1e9}, "up to 1,000"),
        ({"readout": "2x2"}, "choose from average, quadrants"),
        ({"readout": "quadrants", "model": "spatial"}, "a readout of its own"),
        ({"matches": 32}, "such as 0.3"),
        ({"lures": 0.6}, "from 0 to 0.5"),
        ({"responses": "left"}, "a list of different names"),
        ({"responses": ["Left", "left"]}, "a list of different names"),
        ({"responses": ["left", "right"]}, "give a task of your own"),
    ],
)
def test_a_bad_setting_is_named(smoke, change, cause):
    with pytest.raises(WmlibError, match=cause):
        nback.train(smoke.replace(**change))


def test_memory_noise_is_not_silently_lost_on_an_own_cell(smoke):
    with pytest.raises(WmlibError, match="cannot reach"):
        nback.build_model(smoke.replace(memory_noise=1), cell=torch.nn.Identity())
    with pytest.raises(WmlibError, match="does not follow the setting bottleneck"):
        nback.train(smoke.replace(bottleneck=1), model=lambda c: nback.NBackModel(c.task_size, c.width))


class CostlyCell(torch.nn.Module):
    def __init__(self, config, cost):
        super().__init__()
        self.inner = CELLS["gru"](config.width + config.task_size, config.width)
        self.cost, self.penalty = cost, nback.Penalty()

    def forward(self, x, state):
        output, state = self.inner(x, state)
        self.penalty(self.cost(output))
        return output + 0.1 * torch.randn_like(output), state


def trained_with(config, cost, out):
    return nback.train(config, model=lambda c: nback.build_model(c, cell=CostlyCell(c, cost)), out=out)[0]


def test_a_penalty_is_added_at_every_step_and_is_learnt_from(smoke, tmp_path):
    free = trained_with(smoke, lambda h: 0 * h.sum(), tmp_path)
    constant = trained_with(smoke, lambda h: 0 * h.sum() + 0.5, tmp_path)
    np.testing.assert_allclose(constant.history.loss - free.history.loss, 0.5 * smoke.length, atol=1e-4)
    thrifty = trained_with(smoke, lambda h: 10 * h.square().mean(), tmp_path)
    sizes = [np.square(nback.record(run, stages=["cell.inner"])["cell.inner"]).mean() for run in (thrifty, free)]
    assert sizes[0] < sizes[1] / 5
    with pytest.raises(WmlibError, match=r"was given \(3, 16\)"):
        trained_with(smoke, lambda h: h, tmp_path)

    trials = free.trials(per_task=20)
    first, second, seeded, again = (nback.record(free, trials, ["logits"], s)["logits"] for s in (None, None, 3, 3))
    assert not np.array_equal(first, second) and np.array_equal(seeded, again)
    assert nback.evaluate(free, trials, seed=3).equals(nback.evaluate(free, trials, seed=3))


def test_paint_names_an_identity_in_renders_and_not_when_repainted(smoke):
    def paint_alone(dataset):
        """How often the picture nearest in colour, within a category, is of the same object."""
        stimuli = nback.load_stimuli(smoke.replace(dataset=dataset, categories=["car", "chair"], views=12))
        pixels = stimuli.pictures.reshape(len(stimuli.pictures), -1, 3).astype(float)
        tint = (pixels - pixels.mean(2, keepdims=True)).sum(1)
        tint /= np.linalg.norm(tint, axis=1, keepdims=True)
        labels = stimuli.picture_labels
        trained = labels[labels.split != "novel_identity"]
        right = []
        for _, own in trained.groupby("category"):
            likeness = tint[own.index] @ tint[own.index].T - 9 * np.eye(len(own))
            right += list(own.identity.to_numpy()[likeness.argmax(1)] == own.identity.to_numpy())
        return np.mean(right)

    assert paint_alone("renders") > 0.95 and paint_alone("repainted") < 0.7
