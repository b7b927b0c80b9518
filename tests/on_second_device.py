"""Each study on a simulated GPU must give the CPU's results. `test_devices.py` runs this in a process of its own."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch

import second_device
import wmlib
from wmlib import fewshot, ink, nback
from wmlib.cli import main
from wmlib.core import loop

second_device.install()
SIM = second_device.NAME


@pytest.fixture
def on_both(tmp_path, monkeypatch):
    """Calls `work(out)` on the CPU and then on the device, each with a cache of its own, and compares the results."""

    def compare(work):
        results = {}
        for device in "cpu", SIM:
            monkeypatch.setenv("WMLIB_DEVICE", device)
            monkeypatch.setenv("WMLIB_CACHE", str(tmp_path / device / "cache"))
            second_device.CALLS.clear()
            results[device] = work(tmp_path / device / "runs")
            assert bool(second_device.CALLS) == (device == SIM)
        for name, expected in results["cpu"].items():
            if isinstance(expected, pd.DataFrame):
                pd.testing.assert_frame_equal(results[SIM][name], expected, atol=2e-3, rtol=2e-3, obj=name)
            else:
                np.testing.assert_allclose(results[SIM][name], expected, atol=2e-3, rtol=2e-3, err_msg=name)

    return compare


def stopped_and_resumed(study, config, out):
    """Training is interrupted just after its first checkpoint."""
    save = loop.save_checkpoint

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "save_checkpoint", save_and_stop)
        study.train(config, out=out)
    (run,) = study.train(config, out=out)
    assert {weight.device.type for weight in run.model.parameters()} == {wmlib.pick_device().type}
    return run


def test_the_device_computes_and_refuses_as_a_gpu_does():
    x, here = torch.arange(6.0, device=SIM).view(2, 3), torch.ones(2, 3)
    assert type(x) is torch.Tensor and (x @ x.T).tolist() == [[5, 14], [14, 50]]
    assert (x * torch.tensor(2.0))[torch.tensor([1])].sum().item() == 24  # CUDA allows both
    for refused in (
        lambda: x + here,
        lambda: torch.cat([x, here]),
        lambda: here[x[0, :2].long()],
        lambda: x.index_select(0, torch.tensor([0])),
        lambda: torch.nn.Linear(3, 1)(x),
        lambda: torch.randn(2, device=SIM, generator=torch.Generator()),
        lambda: x.numpy(),
        lambda: x.double(),
    ):
        with pytest.raises((RuntimeError, TypeError), match=r"same device|generator|numpy|float64"):
            refused()


def test_a_gpu_is_asked_for_repeatable_kernels_while_it_trains(monkeypatch):
    monkeypatch.setenv("WMLIB_DEVICE", SIM)
    line = torch.nn.Linear(1, 1)
    history = loop.fit(
        line,
        lambda _: [torch.ones(1)],
        lambda model, x: model(x).sum(),
        [torch.optim.SGD(line.parameters(), 0.1)],
        loop.Schedule(1),
        validate=lambda: {"asked": torch.are_deterministic_algorithms_enabled()},
    )
    assert history.asked.item() and not torch.are_deterministic_algorithms_enabled()


def test_nback(on_both, timm_file, picture_folder):
    _, weights = timm_file("test_resnet")
    small = {"dataset": picture_folder(identities=2), "novel_identities": 0, "regime": "STMF", "steps": 3}
    config = nback.preset("smoke", backbone="test_resnet", backbone_file=weights, **small)

    def work(out):
        run = stopped_and_resumed(nback, config.replace(noise=0.1, whiten=2, gate_dropout=0.1), out)
        others = nback.train(config.replace(model="spatial", cell="lstm", recipe="adamw"), out=out)
        others += nback.train(config.replace(readout="quadrants", bottleneck=0.1, memory_noise=0.1), out=out)
        others += nback.train_many([config], seeds=[0, 1], out=out, stacked=True)
        trials = run.trials(per_task=8)
        results = nback.record(run, trials, ["gated_features", "cell"]).activity
        with wmlib.intervene(run.model, "cell", add=np.ones(16), noise=0.1, step=1):
            results["pushed"] = nback.record(run, trials, ["logits"])["logits"]
        images = torch.from_numpy(run.stimuli.images(trials.stimulus[:1, :2])).to(wmlib.pick_device())
        results["from pictures"] = run.model(images, images.new_ones(1, 3)).numpy(force=True)
        return results | {
            "history": nback.history_table([run, *others]),
            "accuracy": pd.concat([nback.evaluate(one, trials) for one in (run, *others, run.untrained())]),
            "gates": nback.gate_table([run]).gate,
        }

    on_both(work)


def test_fewshot(on_both, timm_file, class_folder):
    _, weights = timm_file("test_resnet")
    folder = class_folder([2, 3, 6])
    config = fewshot.preset("smoke", method="fsct_cosine_enhanced", way=3, backbone_steps=2, steps=6)

    def work(out):
        joint = stopped_and_resumed(fewshot, config.replace(training="joint"), out)
        (frozen,) = fewshot.train(config.replace(method="ctx_cosine_enhanced"), out=out)
        (whitened,) = fewshot.train(config.replace(method="whitened_mean"), out=out)
        pretrained = {"backbone": "test_resnet", "backbone_file": weights, "size": 16, "per_class": 6}
        (tuned,) = fewshot.train(config.replace(training="joint", steps=1, **pretrained), out=out)
        pictures = fewshot.generate_alphabets(1, 4, drawings=4)
        episodes = fewshot.draw_episodes(pictures, count=2, way=3, shot=2, queries=2)
        results = fewshot.record(frozen, episodes, ["head.attention.gate"]).activity
        with wmlib.intervene(joint.model, "head.attention.gate", clamp=0.25):
            results["clamped"] = fewshot.record(joint, episodes)["head.logits"]
        return results | {
            "history": fewshot.history_table([joint, frozen, tuned]),
            "accuracy": fewshot.evaluate(joint, episodes),
            "classified": fewshot.classify(folder, folder / "class 2" / "0.png", joint, reject=True),
            "whitened": fewshot.classify(folder, folder / "class 2" / "0.png", whitened, reject=True, details=True),
            "left out": fewshot.leave_one_out(folder, joint),
        }

    on_both(work)


def test_ink(on_both):
    specified = ink.Config(canvas=(32, 32), channels=(4, 8, 8), width=16, heads=2, layers=1, feedforward=16, batch=2)
    wide = ink.preset("smoke", steps=6, context_layers=1, directions=2, recipe="muon", rate=1e-3)
    inks = [ink.typeset(latex, writer=240) for latex in ("2x+3=7", r"\frac{1}{y}")]

    def work(out):
        trained = [stopped_and_resumed(ink, wide, out), *ink.train(specified.replace(steps=2), out=out)]
        shipped = ink.load_run(ink.run.SHIPPED)
        results = {"attention": ink.record(shipped, inks[0]).attention}
        with wmlib.intervene(shipped.model, "encoder.positioned", noise=0.5):
            results["noisy"] = [reading.log_probability for reading in shipped.read(inks, beam=1)]
        lines = itertools.chain(*ink.read_lines(shipped, inks))
        return results | {
            "history": ink.history_table(trained),
            "scores": ink.evaluate(shipped, inks),
            "lines": pd.DataFrame([(line.reading.latex, line.reading.confidence) for line in lines]),
        }

    on_both(work)


def test_reading_ink_waits_for_the_device_a_few_times_however_many_pictures(monkeypatch):
    monkeypatch.setenv("WMLIB_DEVICE", SIM)
    shipped, inks = ink.load_run(ink.run.SHIPPED), [ink.typeset("1+x")] * 12
    second_device.CALLS.clear()
    shipped.encode(inks)
    waits = sum(second_device.CALLS[name] for name in ("download", "_local_scalar_dense", "nonzero"))
    assert waits <= 3 and second_device.CALLS["convolution"]


def test_the_check_passes_and_names_a_study_that_the_device_gets_wrong(monkeypatch, capsys):
    def wrong_on_the_device(x):
        return torch.special.expit(-x if x.device.type == SIM else x)

    monkeypatch.setenv("WMLIB_DEVICE", SIM)
    monkeypatch.setattr(fewshot.PrototypeAttention, "compute_gate", lambda _, a, b: wrong_on_the_device(a @ b.mT))
    assert main(["check"]) == 1
    versions, device, memory, episodes, writing, verdict = capsys.readouterr().out.splitlines()
    assert "torch" in versions and "SIM" in device and verdict == "Failed: Few-shot."
    assert "steps/s" in memory and "steps/s" in writing and "off the CPU's" in episodes
