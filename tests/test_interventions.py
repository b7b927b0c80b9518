import numpy as np
import pytest
import torch

import wmlib
from wmlib import WmlibError, nback


@pytest.fixture(params=["gru", "lstm"])
def model(request, smoke):
    torch.manual_seed(0)
    return nback.build_model(smoke.replace(cell=request.param)).requires_grad_(False)


def seen(model, *change, **settings):
    features = torch.randn(200, 5, 16, generator=torch.Generator().manual_seed(0))
    with wmlib.capture(model) as stages, wmlib.intervene(model, *change or ["logits"], **settings):
        model.respond(features, torch.eye(6)[torch.arange(200) % 3])
    return stages | {"features": features}


def test_a_lesion_zeroes_its_units_at_its_step_and_leaves_no_trace(model):
    expected = seen(model)["gated_features"].clone()
    intact = expected.clone()
    expected[:, 2, [1, 4]] = 0
    assert torch.equal(
        seen(model, "gated_features", lesion=True, units=[1, 4], step=2)["rnn_input"][..., :16], expected
    )
    assert torch.equal(seen(model)["gated_features"], intact)


def test_open_gates_pass_the_features(model):
    stages = seen(model, "gate.gates", clamp=1)
    assert torch.equal(stages["gated_features"], stages["features"])


def test_a_push_on_the_cell_is_carried_on_as_by_hand(model):
    stages, state, expected = seen(model, "cell", add=np.arange(16), step=1), None, []
    for step, x in enumerate(stages["rnn_input"].unbind(1)):
        h, state = model.cell(x, state)
        if step == 1:
            h = h + torch.arange(16)
            state = (h, state[1]) if isinstance(state, tuple) else h
        expected.append(h)
    torch.testing.assert_close(stages["hidden_seq"], torch.stack(expected, 1))


class Wrapped(torch.nn.GRU):
    squash = False

    def forward(self, x, state):
        output, state = super().forward(x[None], state)
        return output[0].tanh() if self.squash else output[0], state


def test_a_change_to_an_own_cell_is_remembered_or_refused(smoke):
    model = nback.build_model(smoke, cell=Wrapped(22, 16)).requires_grad_(False)
    change = seen(model, "cell", lesion=True, step=1)["hidden_seq"] - seen(model)["hidden_seq"]
    assert change.abs().amax((0, 2)).bool().tolist() == [False, True, True, True, True]
    model.cell.squash = True
    with pytest.raises(WmlibError, match="no part of its state"):
        seen(model, "cell", lesion=True, step=1)


def test_noise_is_seeded_and_in_proportion(model):
    clean = seen(model)["gated_features"]
    first, again, other = (seen(model, "gated_features", noise=2, seed=seed)["gated_features"] for seed in (0, 0, 1))
    assert (first - clean).std() / clean.std() == pytest.approx(2, abs=0.05)
    assert torch.equal(first, again) and not torch.equal(first, other)


@pytest.mark.parametrize(
    ("stage", "settings", "message"),
    [
        ("hiden", {"lesion": True}, "unknown stage 'hiden'"),
        ("pooled", {"lesion": True}, "did not run"),
        ("cell", {"lesion": True, "clamp": 1}, "not both"),
        ("cell", {"lesion": True, "step": 5}, "give 0 to 4"),
        ("cell", {"add": np.ones(3)}, r"shape \(200, 16\)"),
        ("hidden_seq", {"lesion": True, "units": [16]}, "does not fit"),
        ("gate.gates", {"lesion": True, "step": 0}, "no time axis"),
    ],
)
def test_a_change_that_cannot_be_made_is_named(model, stage, settings, message):
    with pytest.raises(WmlibError, match=message):
        seen(model, stage, **settings)
