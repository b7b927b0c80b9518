import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from wmlib.cli import main
from wmlib.probes import Recording


def wmlib(*arguments):
    return main([str(argument) for argument in arguments])


def test_train_then_analyze_two_models(run, tmp_path, capsys):
    for model in "baseline", "channel":
        assert wmlib("nback", "train", "--preset", "smoke", "--model", model, "--seeds", 0, 1, "--out", tmp_path) == 0
    folders = [Path(line) for line in capsys.readouterr().out.splitlines()]
    assert len(folders) == 4
    assert wmlib("nback", "analyze", tmp_path, "--out", tmp_path / "out", "--hidden-states") == 0
    decoding = pd.read_csv(tmp_path / "out/nback_decoding.csv")
    assert (
        decoding.groupby(["model", "seed", "trained", "stage", "n", "task", "property"]).ngroups == len(decoding) == 648
    )
    assert pd.read_csv(tmp_path / "out/nback_decoding_difference.csv").repeats.tolist() == [2] * 9
    assert len(list(tmp_path.glob("out/*.png"))) == 7
    assert Recording.load(tmp_path / "out" / f"{folders[0].name}.nc")["hidden_seq"].shape == (9 * 64, 6, 16)

    assert wmlib("nback", "train", "--preset", "smoke", "--steps", 5, "--out", tmp_path) == 0
    assert wmlib("nback", "analyze", tmp_path, "--out", tmp_path / "out") == 1
    assert "differ in steps" in capsys.readouterr().err


def test_a_folder_trains_and_can_move_but_not_change(picture_folder, tmp_path, capsys, monkeypatch):
    folder = picture_folder(identities=2, name="my pictures")
    monkeypatch.chdir(tmp_path)
    settings = "--preset", "smoke", "--regime", "STSF", "--cell", "lstm", "--novel-identities", 0
    assert wmlib("nback", "train", "--dataset", folder.name, *settings) == 0
    analyze = "nback", "analyze", "runs", "--out", "out", "--format", "pdf"
    folder.rename("moved")
    assert wmlib(*analyze) == 1 and "there is no folder" in capsys.readouterr().err
    assert wmlib(*analyze, "--dataset", "moved") == 0
    assert set(pd.read_csv("out/nback_accuracy.csv").split) == {"train", "novel_view"}
    Path("moved/cup/cup1/a.png").rename("moved/cup/cup1/z.png")
    assert wmlib(*analyze, "--dataset", "moved") == 1 and "are not those that" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "required"),
        ("figures --profile huge", "unknown profile 'huge': choose from smoke, laptop, paper"),
        ("figures --only 99", "no notebook starts with '99'"),
        ("nback train --preset lap", "unknown preset 'lap'"),
        ("nback train --widht 3", "--widht"),
        ("nback train --width x", "invalid int value"),
        ("nback train --n 6", "not below the sequence length"),
        ("nback train --seeds -1", "a seed is -1"),
        ("nback train --dataset nowhere", "there is no folder nowhere"),
        ("nback analyze nowhere --out x", "there is no run folder nowhere"),
        ("nback analyze . --out x", "holds no finished run"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert wmlib(*arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not list(tmp_path.iterdir())


def test_no_model_hub_gets_one_line_and_no_random_weights(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub"), "WMLIB_CACHE": str(tmp_path / "cache")}
    command = [sys.executable, "-m", "wmlib", "nback", "train", "--preset", "smoke"]
    result = subprocess.run(command, env=os.environ | offline, cwd=tmp_path, capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "from the model hub" in line and "--backbone-file" in line
    assert {path.parent.name for path in tmp_path.rglob("*.safetensors")} == {"pictures"}  # no features or weights


def test_copying_the_notebooks_never_overwrites_an_edit(tmp_path):
    assert wmlib("notebooks", tmp_path) == wmlib("notebooks", tmp_path) == 0
    edited = tmp_path / "13_nback_decoding.ipynb"
    edited.write_text("my edits")
    assert wmlib("notebooks", tmp_path) == 1 and edited.read_text() == "my edits"
