"""Slips and sizes: each gets one line, before the work, and nothing stale or hidden is left behind."""

import dataclasses
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from wmlib import WmlibError, nback
from wmlib.cli import main
from wmlib.nback import config as limits
from wmlib.nback.analysis import export
from wmlib.nback.data import features, memory
from wmlib.nback.fast_paths import stacked

TABLES = [nback.accuracy_table, nback.behaviour_table, nback.decoding_table, nback.gate_table, nback.geometry_tables]


@pytest.fixture
def no_work(monkeypatch):
    for name in "training.load_stimuli", "fast_paths.stacked.load_stimuli", "analysis.export.history_table":
        monkeypatch.setattr(f"wmlib.nback.{name}", lambda *_: pytest.fail("the work began"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--width 1000000", "width is 1,000,000, and the limit is 1,024"),
        ("--batch 1000000", "batch is 1,000,000, and the limit for trials of 6 steps at width 128 is 2,730"),
        ("--length 1000000", "length is 1,000,000, and the limit is 100"),
        ("--length 100 --width 1024 --batch 1", "the limit for trials of 100 steps is 655"),
        ("--length 100 --n 99", "N is 99, and the limit is 20"),
        ("--steps 100000000000", "the limit is 10,000,000"),
        ("--location-weight 1000000000", "the limit is 1,000"),
        ("--rate-scale inf", "up to 1,000"),
        ("--noise nan", "noise is nan"),
        ("--whiten 1000000000", "the limit is 2,048"),
        ("--preset smoke --whiten 32", "whiten is 32, and the limit is 31"),
        ("--model spatial --identities 30", "up to 2,500 pictures, and there are 4,856"),
        ("--model spatial --identities 1000000000", "over 20,000 pictures"),
        ("--backbone resnet51", "unknown backbone 'resnet51'"),
        ("--backbone resnet50.a1_in2k", "no weights tagged 'a1_in2k'"),
        ("--backbone-file none.safetensors", "do not exist"),
    ],
)
def test_a_setting_past_its_limit_is_refused_before_the_work(flags, message, no_work, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["nback", "train", *flags.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not list(tmp_path.iterdir())


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[1] / "docs/own-data.md").read_text("utf-8")
    stated = [value for name, value in vars(limits).items() if name.startswith("MAX_")]
    for limit in *stated, features.MAX_PICTURES_AS_MAPS, memory.MAX_GIGABYTES, nback.run.MAX_STEPS_SHOWN:
        assert re.search(rf"(?<![\d,]){limit:,}(?!,?\d)", page), limit


@given(st.integers(1, 20_000), st.integers(3, 100), st.integers(1, 1024))
def test_a_batch_is_allowed_exactly_as_the_manual_says(batch, length, width):
    size = length * max(width, 256)
    try:
        limits.check_limits(nback.Config(batch=batch, length=length, width=width))
        allowed = True
    except WmlibError:
        allowed = False
    assert allowed == (size <= 65_536 and batch * size <= 4_194_304)


def test_an_own_tasks_length_counts_towards_the_batchs_limit(smoke):
    trial = [{"category": "car", "response": "match"}] * 100
    with pytest.raises(WmlibError, match="trials of 100 steps at width 16 is 163"):
        nback.train(smoke.replace(regime="STSF", feature="category", batch=164), task=[trial])


def test_a_read_only_out_is_found_before_the_work(run, no_work, tmp_path, monkeypatch, capsys):
    def read_only(**_):  # permissions would not stop the superuser
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "TemporaryFile", read_only)
        for job in ["train"], ["analyze", str(run.path)]:
            assert main(["nback", *job, "--out", str(tmp_path / "out")]) == 1
        with pytest.raises(WmlibError, match="cannot write to"):
            nback.train_many([run.config], out=tmp_path, stacked=True)
    assert capsys.readouterr().err.count("cannot write to") == 2


def test_too_many_trials_or_too_large_a_recording_is_refused(run, monkeypatch):
    for table in nback.accuracy_table, nback.behaviour_table:
        with pytest.raises(WmlibError, match="is 1,000,000,000, and the limit is 92,592"):
            table([run], per_task=10**9)
    monkeypatch.setattr(memory, "MAX_GIGABYTES", 0.001)
    with pytest.raises(WmlibError, match=r"recording hidden_seq would take .* the limit is 0\.001 GB"):
        nback.record(run, stages=["hidden_seq"])
    monkeypatch.setattr(memory, "MAX_GIGABYTES", np.inf)
    with pytest.raises(WmlibError, match="so much memory is not free"):
        memory.allocate((2**55,), "this", "ask for less")


def test_stacks_are_bounded_and_still_hold_the_grid(smoke, tmp_path):
    def sizes(config, seeds):
        return [len(stack) for stack in stacked._unfinished_stacks([config], range(seeds), tmp_path)]

    assert sizes(smoke, 45) == [20, 20, 5] and sizes(smoke.replace(steps=100_000), 3) == [2, 1]
    assert sizes(smoke.replace(width=1024), 3) == []
    assert {stacked._most_members(config) for config in nback.grid("paper")} == {20}


@pytest.mark.parametrize("table", TABLES)
def test_a_table_of_something_other_than_runs_gets_one_line(table, run):
    for wrong in run.history, str(run.path), run.path, run.config, [run.history], [[run]], [], None:
        is_taken_for_answers = wrong is run.history and table is nback.behaviour_table
        with pytest.raises(WmlibError, match="give truth" if is_taken_for_answers else r"give runs from nback\.train"):
            table(wrong)


def test_one_run_or_one_stage_needs_no_list(run):
    pd.testing.assert_frame_equal(nback.behaviour_table(run, per_task=4), nback.behaviour_table([run], per_task=4))
    assert list(nback.record(run, run.trials(per_task=1), "logits").activity) == ["logits"]


@pytest.mark.parametrize("verb", [nback.evaluate, nback.record, nback.behaviour_table])
def test_something_other_than_this_runs_trials_gets_one_line(verb, run):
    trials = run.trials(per_task=1)
    with pytest.raises(WmlibError, match="a row for each step"):  # this table has a row for each trial
        verb(run, trials.table())
    with pytest.raises(WmlibError, match="data is of type list"):
        verb(run, [trials])
    for number in -1, len(run.stimuli.labels):
        with pytest.raises(WmlibError, match="stimuli that this run lacks"):
            verb(run, dataclasses.replace(trials, stimulus=np.full_like(trials.stimulus, number)))


def test_other_arguments_of_the_wrong_kind_get_one_line(run, smoke):
    for call, message in [
        (lambda: nback.evaluate([run]), "run is of type list"),
        (lambda: nback.probe_trials(run, -1), "steps is -1"),
        (lambda: nback.decoding_table([run], stages=[]), "no stage to read"),
        (lambda: nback.geometry_tables([run.untrained()]), "is untrained"),
        (lambda: nback.train({"width": 8}), "unknown preset"),
        (lambda: nback.train(smoke, model="baseline"), "model must be a function"),
        (lambda: nback.train_many(["smoke"]), "of type str"),
        (lambda: nback.plot_history([run]), "table is of type list: give a table from nback.history_table"),
        (lambda: nback.plot_accuracy(run.history), "lacks model, seed, n,"),
        (lambda: nback.plot_decoding(run.history), "nback.decoding_table"),
        (lambda: nback.plot_gates(run.history), "nback.gate_table"),
        (lambda: nback.plot_geometry({"memory": run.history}, "memory"), "table is of type dict"),
    ]:
        with pytest.raises(WmlibError, match=message):
            call()


def test_an_analysis_leaves_nothing_stale_and_touches_nothing_else(run, tmp_path, monkeypatch):
    out = Path(shutil.copytree(run.path, tmp_path / "run"))
    (out / "nback_notes.csv").write_text("mine")
    kept = {path: path.read_bytes() for path in out.iterdir()}
    for stale in "nback_memory.csv", "nback_memory.png", "nback_gates.png", "nback_history.svg", "nback_gates.csv":
        (out / stale).write_text("of other runs")
    history = nback.history_table([run])
    monkeypatch.setattr(export, "_tables", lambda _: {"history": history})
    monkeypatch.setattr(export, "_figures", lambda _: [("history", nback.plot_history(history))])
    assert main(["nback", "analyze", str(out), "--out", str(out)]) == 0
    assert {path.name for path in set(out.iterdir()) - set(kept)} == {"nback_history.csv", "nback_history.png"}
    assert {path: path.read_bytes() for path in kept} == kept


def test_an_analysis_is_not_written_among_the_pictures(run, no_work, tmp_path):
    on_a_folder = dataclasses.replace(run, config=run.config.replace(dataset=tmp_path))
    with pytest.raises(WmlibError, match="inside the dataset"):
        export.export_analysis([on_a_folder], tmp_path / "analysis")
    assert not list(tmp_path.iterdir())
