"""Sizes past a limit, awkward names and places for results: each works, or gets one line before the work."""

import io
import os
import shutil
import tempfile

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from wmlib import WmlibError, fewshot
from wmlib.cli import main
from wmlib.core.tables import read_table
from wmlib.fewshot import evaluation, folders, memory, training
from wmlib.fewshot.data import features


@pytest.fixture(autouse=True)
def six_gibibytes(monkeypatch):
    for module in memory, features:
        monkeypatch.setattr(module, "usable_memory", lambda: 6 * 2**30)


@pytest.fixture(scope="module")
def nearest(own_cache):
    return fewshot.train(fewshot.preset("smoke", method="nearest_mean"))[0]


@pytest.fixture(scope="module")
def ctx(own_cache):
    return fewshot.train(fewshot.preset("smoke", method="ctx_cosine_enhanced"))[0]


@pytest.fixture
def no_work(nearest, ctx, monkeypatch):
    """After this, any training, scoring or reading of examples fails the test."""
    for module, name in (training, "fit"), (evaluation, "episode_logits"), (folders, "read_classes"):
        monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail("the work began"))


def command(capsys, *arguments):
    code = main(["fewshot", *map(str, arguments)])
    return code, *capsys.readouterr()


def refusal(capsys, *arguments):
    code, printed, said = command(capsys, *arguments)
    assert (code, printed) == (1, "") and said.count("\n") == 1
    return said


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--width 1000000", "width is 1,000,000, and the limit is 512"),
        ("--size 100000", "size is 100,000, and the limit is 256"),
        ("--size 100000 --backbone resnet18", "the limit is 1,024"),
        ("--size 256 --width 512", "width × size² is 33,554,432"),
        ("--way 1000000", "the limit is 2,000"),
        ("--shots 1 1000000", "the limit is 1,000"),
        ("--queries 1000000", "the limit is 1,000"),
        ("--batch 1000000", "the limit is 1,000"),
        ("--poolings 99999999999", "the limit is 10"),
        ("--steps 99999999999", "the limit is 10,000,000"),
        ("--backbone-steps 99999999999", "the limit is 10,000,000"),
        ("--rate 1e300", "give a number from 0 to 100"),
        ("--jitter inf", "give a number from 0 to 100"),
        ("--batch 100 --way 300", "and the limit on this CPU is 2"),
        ("--batch 1000 --training joint --method nearest_mean", "and the limit on this CPU is 2"),
        ("--method ctx_softmax --poolings 0 --width 64", "the maps of 7,040 pictures take 1.32 GiB"),
        ("--method ctx_softmax --poolings 0 --way 100", "numbers in one tensor of this head"),
    ],
)
def test_training_past_a_limit_is_refused_before_it_starts(flags, message, no_work, tmp_path, capsys):
    assert message in refusal(capsys, "train", "--preset", "smoke", *flags.split(), "--out", tmp_path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--episodes 1000000000", "the limit is 100,000"),
        ("--episodes 100000 --way 90", "the limit on their product is 50,000,000"),
        ("--episodes 1000 --way 90", "episodes × way² × queries is 121,500,000"),
        ("--episodes 7 --shots 1 6", "the episode needs 21"),
    ],
)
def test_evaluating_past_a_limit_is_refused_before_it_starts(flags, message, nearest, no_work, capsys):
    assert message in refusal(capsys, "evaluate", nearest.path, *flags.split())


def test_the_other_sizes_have_limits_too(ctx, no_work, class_folder, monkeypatch):
    with pytest.raises(WmlibError, match="the number of pictures is 320,000,000"):
        fewshot.generate_alphabets(alphabets=10**6)
    with pytest.raises(WmlibError, match="the limit is 1,024"):
        fewshot.generate_alphabets(size=10**6)
    with pytest.raises(WmlibError, match="seed is -1"):
        ctx.episodes(seed=-1)
    with pytest.raises(WmlibError, match="record fewer episodes"):
        fewshot.record(ctx, ctx.episodes(count=5000))
    monkeypatch.setattr(features, "usable_memory", lambda: 60_000)
    with pytest.raises(WmlibError, match="the maps of 1,920 pictures"):
        fewshot.record(ctx)
    folder = class_folder([2, 2, 2])
    monkeypatch.setattr(memory, "MAX_NUMBERS", 1000)
    with pytest.raises(WmlibError, match="3 classes of 2 shots need 6,912 numbers"):
        fewshot.leave_one_out(folder, ctx)
    monkeypatch.setattr("wmlib.fewshot.data.labelled.MAX_WAY", 2)
    with pytest.raises(WmlibError, match="holds 3 classes, and the limit is 2"):
        fewshot.leave_one_out(folder, ctx)


def test_an_episode_too_large_for_one_pass_is_scored_in_pieces(ctx, monkeypatch):
    episodes = ctx.episodes(count=3, way=3, queries=5)
    maps = ctx.features(episodes.pictures.images)
    whole = ctx.model.from_features(maps[episodes.support], maps[episodes.query]).detach()
    monkeypatch.setattr(memory, "MAX_NUMBERS", 4 * 3 * 9 * 128)  # room for 4 queries
    passes = []
    with ctx.model.query.register_forward_hook(lambda _, __, query: passes.append(query.shape[1])):
        np.testing.assert_allclose(evaluation.episode_logits(ctx.model, maps, episodes), whole, rtol=1e-4)
    assert passes == [4, 4, 4, 3]


def test_shots_that_are_given_twice_count_once(nearest):
    assert len(fewshot.episode_table([nearest], count=3, shots=[1, 1])) == 3


def test_one_episode_is_said_to_have_no_interval(nearest, capsys):
    assert (
        "(too few episodes for an interval; seeds: 1)" in command(capsys, "evaluate", nearest.path, "--episodes", 1)[1]
    )


def test_running_out_of_memory_is_not_blamed_on_the_pictures_size(timm_file, tmp_path, capsys, monkeypatch):
    network, file = timm_file("test_resnet")

    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(type(network), "forward_features", full)
    flags = "--backbone", "test_resnet", "--backbone-file", file, "--size", 32, "--out", tmp_path
    said = refusal(capsys, "train", "--preset", "smoke", *flags)
    assert said.startswith("wmlib: out of memory") and "fails at size" not in said and "try" not in said


def test_bad_pictures_are_named_and_the_rest_are_classified(nearest, class_folder, tmp_path, capsys):
    support, query = class_folder([2, 2]), tmp_path / "query"
    shutil.copytree(support / "class 1", query)
    Image.new("1", (13_000, 13_000)).save(query / "huge.png")
    (query / "cut.png").write_bytes((query / "0.png").read_bytes()[:100])
    (query / "empty.jpg").touch()
    (query / "scan.pdf").touch()
    (support / "loose.pdf").touch()
    (support / "class 0/notes.pdf").touch()
    code, printed, said = command(capsys, "classify", support, query, "--run", nearest.path)
    assert code == 1 and pd.read_csv(io.StringIO(printed)).file.tolist() == [str(query / f"{n}.png") for n in "01"]
    assert "huge.png has over 52,000,000 pixels" in said
    for name in "cut.png", "empty.jpg", "scan.pdf", "loose.pdf", "notes.pdf":
        assert said.count(name) == 1, name
    shutil.move(query / "huge.png", support / "class 0")
    assert "the pixel limit" in command(capsys, "classify", support, query, "--run", nearest.path)[2]


def test_names_in_latin_1_give_the_results_of_clean_ones(nearest, class_folder, tmp_path, capsys):
    folder, name = class_folder([3] * 6, wobble=0.4), os.fsdecode(b"caf\xe9")
    clean = fewshot.leave_one_out(folder, nearest)
    try:
        (folder / "class 0/2.png").rename(folder / f"class 0/2 {name}.png")
    except (OSError, UnicodeError):
        pytest.skip("this system has no such names")
    (folder / "class 4").rename(folder / f"class 4 {name}")
    (folder / "class 5").rename(folder / os.fsdecode(b"class 4 caf\xea"))
    folder, out = folder.rename(tmp_path / name), tmp_path / f"{name} results"
    assert command(capsys, "evaluate", folder, "--run", nearest.path, "--out", out)[0] == 0
    table = pd.read_csv(out / "leave_one_out.csv")
    assert table.correct.tolist() == clean.correct.tolist() and table.label.nunique() == 6
    assert pd.read_csv(out / "confusions.csv").pictures.tolist() == fewshot.confusions(clean).pictures.tolist()
    assert (out / "confusions.png").stat().st_size
    code, printed, _ = command(capsys, "classify", folder, folder, "--run", nearest.path)
    assert code == 0 and len(pd.read_csv(io.StringIO(printed))) == 18

    episodes = "--way", 2, "--shots", 1, "--queries", 1
    assert (
        command(capsys, "train", "--preset", "smoke", "--dataset", folder, *episodes, "--out", tmp_path / "r")[0] == 0
    )
    assert command(capsys, "evaluate", tmp_path / "r", *episodes, "--episodes", 3, "--out", out / "r")[0] == 0
    run = fewshot.load_run(tmp_path / "r")
    fewshot.plot_history(fewshot.history_table([run])).canvas.draw()
    for split in run.splits:
        fewshot.plot_episode(run.episodes(split, 1, 2, 1, 1)).canvas.draw()


def test_a_class_keeps_a_name_that_looks_like_something_else(nearest, class_folder, tmp_path, capsys):
    names = ["-1", "=x", "NA", "007", "nan", "True"]
    folder = class_folder([2] * 6, names, wobble=0)
    assert command(capsys, "evaluate", folder, "--run", nearest.path, "--out", tmp_path / "out")[0] == 0
    assert set(read_table(tmp_path / "out/leave_one_out.csv", missing=()).label) == set(names)
    printed = command(capsys, "classify", folder, folder, "--run", nearest.path)[1]
    answers = pd.read_csv(io.StringIO(printed), dtype=str, keep_default_na=False)
    assert set(answers.label) == {*names, "'=x"} - {"=x"}  # the apostrophe keeps a spreadsheet from running it
    assert set(fewshot.classify(folder, folder, nearest).label) == set(names)


def test_a_place_for_results_is_checked_before_the_work(nearest, no_work, class_folder, tmp_path, capsys, monkeypatch):
    folder = class_folder([2] * 6)
    jobs = [("evaluate", folder, "--run", nearest.path), ("train", "--preset", "smoke", "--dataset", folder)]
    for job in jobs:
        for out in folder, folder / "results", folder / "class 0":
            assert "is among the pictures" in refusal(capsys, *job, "--out", out)
        assert "is a file" in refusal(capsys, *job, "--out", folder / "class 0/0.png")

    def read_only(**_):  # the superuser ignores a folder's permissions
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(tempfile, "TemporaryFile", read_only)
    for job in *jobs, ("evaluate", nearest.path):
        assert "cannot write to" in refusal(capsys, *job, "--out", tmp_path / "out")


def test_an_example_is_not_overwritten_through_a_link(nearest, class_folder, tmp_path, capsys):
    folder = class_folder([2, 2])
    shutil.move(folder / "class 0/0.png", tmp_path / "confusions.png")
    try:
        (folder / "class 0/0.png").symlink_to(tmp_path / "confusions.png")
    except OSError:
        pytest.skip("this system gives no links")
    assert "would be overwritten" in refusal(capsys, "evaluate", folder, "--run", nearest.path, "--out", tmp_path)


def test_a_second_evaluation_leaves_nothing_of_the_first(nearest, class_folder, tmp_path, capsys):
    out = tmp_path / "out"
    command(capsys, "evaluate", class_folder([2, 2]), "--run", nearest.path, "--out", out)
    (out / "notes.txt").touch()
    code, _, said = command(capsys, "evaluate", nearest.path, "--episodes", 3, "--out", out)
    assert code == 0 and sorted(os.listdir(out)) == ["episodes.csv", "notes.txt"] and "confusions.png" in said
