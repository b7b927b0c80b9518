import pandas as pd
import pytest
import torch
from hypothesis import given, strategies as st
from torch import nn

from wmlib import WmlibError
from wmlib.core import Schedule, device, fit
from wmlib.core.device import pick_device
from wmlib.core.muon import Muon, orthogonalise


def train_toy(checkpoint=None, stop_at=None, seed=0, rate=0.02):
    def batches(step):
        if step == stop_at:
            raise KeyboardInterrupt
        drawn.append(step)
        x = torch.randn(16, 4)
        return x, x.sum(1, keepdim=True)

    drawn = []
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.1), nn.Linear(8, 1))
    optimizers = [Muon([model[0].weight], rate), torch.optim.AdamW([model[0].bias, *model[2].parameters()], rate)]
    history = fit(
        model,
        batches,
        lambda m, x, y: (m(x) - y).square().mean(),
        optimizers,
        Schedule(95, log_every=10),
        seed=seed,
        checkpoint=checkpoint,
    )
    return model, history.drop(columns="seconds"), drawn


def test_an_interrupted_fit_resumes_to_the_same_bits(tmp_path):
    whole, history, _ = train_toy()
    with pytest.raises(KeyboardInterrupt):
        train_toy(tmp_path / "checkpoint", stop_at=47)
    resumed, resumed_history, drawn = train_toy(tmp_path / "checkpoint")
    assert drawn == list(range(40, 95))
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    pd.testing.assert_frame_equal(resumed_history, history)
    assert history.step.iloc[-1] == 95 and history.loss.iloc[-1] < history.loss.iloc[0] / 5


def test_another_seed_gives_another_result():
    assert not train_toy(seed=1)[1].equals(train_toy()[1])


def test_divergence_and_a_damaged_checkpoint_are_named(tmp_path):
    with pytest.raises(WmlibError, match="diverged by step 10"):
        train_toy(tmp_path / "checkpoint", rate=1e30)
    assert not (tmp_path / "checkpoint").exists()
    (tmp_path / "checkpoint").write_bytes(b"half a file")
    with pytest.raises(WmlibError, match="is damaged"):
        train_toy(tmp_path / "checkpoint")


def test_the_schedule_rises_holds_and_falls():
    schedule = Schedule(100, warm_up=0.1, cool_down=0.5)
    assert [schedule.factor(step) for step in (0, 9, 50, 75, 99)] == pytest.approx([0.1, 1, 1, 0.5, 0.02])


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_best_device_is_chosen(monkeypatch, cuda, mps, expected):
    monkeypatch.delenv("WMLIB_DEVICE")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert pick_device().type == expected


@given(rows=st.integers(1, 40), columns=st.integers(1, 40), rank=st.integers(1, 40), seed=st.integers(0, 99))
def test_orthogonalising_applies_the_quintic_to_each_singular_value(rows, columns, rank, seed):
    torch.manual_seed(seed)
    matrix = torch.randn(rows, rank) @ torch.randn(rank, columns)
    u, s, vh = torch.linalg.svd(matrix.double() / matrix.norm(), full_matrices=False)
    for _ in range(5):
        s = 3.4445 * s - 4.7750 * s**3 + 2.0315 * s**5
    torch.testing.assert_close(orthogonalise(matrix), (u * s @ vh).float(), atol=5e-3, rtol=0)


@pytest.mark.parametrize("shape", [(24, 8), (8, 24)])
def test_muon_follows_torchs_to_within_bfloat16(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = nn.Parameter(start.clone()), nn.Parameter(start.clone())
    optimizers = Muon([ours], 0.1, weight_decay=0.1), torch.optim.Muon([theirs], 0.1, weight_decay=0.1)
    for _ in range(5):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()


@pytest.mark.parametrize(("capability", "expected"), [((6, 1), "cpu"), ((7, 5), "cuda"), ((12, 0), "cuda")])
def test_a_card_too_old_for_this_torch_gets_a_message_and_the_cpu(monkeypatch, recwarn, capability, expected):
    monkeypatch.delenv("WMLIB_DEVICE")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_100", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "GTX 1080")
    assert pick_device().type == expected
    assert any("GTX 1080 is too old" in str(warning.message) for warning in recwarn) == (expected == "cpu")


def test_rough_products_orthogonalise_nearly_alike_and_are_switched_off_again(monkeypatch):
    monkeypatch.setattr(device, "has_bfloat16", lambda _: True)
    torch.manual_seed(0)
    matrix, cpu = torch.randn(40, 8) @ torch.randn(8, 64) + 0.3 * torch.randn(40, 64), torch.device("cpu")
    exact = orthogonalise(matrix)
    with device.rough_products(cpu):
        rough = orthogonalise(matrix)
    assert 0 < (rough - exact).norm() < 0.15 * exact.norm() and rough.dtype == torch.float32
    assert not device.products_are_rough(cpu) and torch.equal(orthogonalise(matrix), exact)
