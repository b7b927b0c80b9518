"""`wmlib ink`, as typed."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from wmlib import ink
from wmlib.cli import main


@pytest.fixture
def call(capsys):
    def run(*words):
        code, printed = main(["ink", *map(str, words)]), capsys.readouterr()
        return code, printed.out.splitlines(), printed.err.splitlines()

    return run


def save_picture(written, path):
    picture, corner = Image.new("L", (600, 200), 255), np.concatenate(written.strokes).min(0)
    for stroke in written.strokes:
        ImageDraw.Draw(picture).line((60 * (stroke - corner) + 40).ravel().tolist(), 0, 4)
    picture.save(path)
    return path


def test_read_goes_on_past_bad_files(call, inkml, tmp_path):
    written = ink.typeset("2x+3=7", writer=201)
    (tmp_path / "text.png").write_text("hello")
    files = [inkml("", "empty.inkml"), inkml(written), tmp_path / "text.png", save_picture(written, tmp_path / "b.jpg")]
    code, out, err = call("read", "--json", "--solve", *files, tmp_path / "absent.inkml")
    lines = [json.loads(line) for line in out]
    assert code == 1
    assert [line["file"] for line in lines[:4]] == list(map(str, files))
    for line in lines[1], lines[3]:
        assert (line["latex"], line["solution"]) == ("2x+3=7", "x = 2")
        assert 0.2 < line["confidence"] <= 1
    assert err == [f"wmlib: {lines[number]['error']}" for number in (0, 2, 4)]
    assert all(line.keys() == {"file", "error"} and line["file"] in line["error"] for line in lines[::2])


def test_read_takes_a_folder_and_prints_columns(call, inkml, tmp_path):
    path = inkml(ink.typeset("4+7", writer=201), "mine/a.inkml")
    (tmp_path / "mine/._a.inkml").write_text("junk")
    code, (line,), err = call("read", tmp_path / "mine")
    assert (code, line.split("\t")[:2], err) == (0, [str(path), "4+7"], [])


def test_solve(call):
    assert call("solve", "-x+1=0") == (0, ["x = 1"], [])
    assert call("solve", "--", "-2", "+", "5") == (0, ["3"], [])
    assert json.loads(call("solve", "--json", "--for", "y", "x=2y")[1][0])["solution"] == "y = x/2 (for general x)"
    code, out, (line,) = call("solve", "9^{9^{9}}")
    assert (code, out) == (1, [])
    assert line.startswith("wmlib: cannot solve 9^{9^{9}}: it is too costly")


def test_evaluate_counts_what_it_cannot_read_as_wrong(call, inkml, tmp_path):
    written = ink.typeset("4+7", writer=201)
    inkml(written, "set/right.inkml")
    inkml(written.replace(tokens=("=", "+", "7")), "set/near.inkml")
    inkml(written.replace(tokens=()), "set/unlabelled.inkml")
    inkml("<trace>", "set/cut.inkml")
    code, (line,), err = call("evaluate", tmp_path / "set", "--json", "--out", tmp_path / "table.csv")
    assert (code, len(err)) == (1, 2)
    assert json.loads(line) == {"n": 4, "exprate": 25, "within_1": 50, "within_2": 50, "token_error_rate": 16.67}
    assert pd.read_csv(tmp_path / "table.csv").set_index("name").reference["near"] == "'=+7"


def test_evaluate_pictures_against_references(call, tmp_path):
    save_picture(ink.typeset("4+7", writer=201), tmp_path / "a.png")
    (tmp_path / "labels.txt").write_text("a.png\t4 + 7\nlost\tx\n")
    code, (line,), (error,) = call("evaluate", tmp_path, "--references", tmp_path / "labels.txt")
    assert code == 1
    assert line.startswith("ExpRate 50.00% of 2")
    assert "no file named lost" in error


REFERENCES = "a\tx ^ { 2 }\nb\t1 + 2 + 3\nc\t\\sum \\limits _ { i } y\nd\t7\ne\t8\n"
PREDICTIONS = "a\tx^2\nb\t1 - 2 + 4\nc\t\\sum _ { i } y }\nd\t\n"


def scored(call, tmp_path, predictions, references=REFERENCES):
    for name, text in ("p.txt", predictions), ("r.txt", references):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return call("score", "--json", tmp_path / "p.txt", tmp_path / "r.txt")


@pytest.mark.parametrize(
    "saved",
    [
        PREDICTIONS,
        "\ufeff" + PREDICTIONS.replace("\n", " \r\n\r\n"),
        PREDICTIONS.replace("\t", "  "),
        PREDICTIONS.replace("2\n", "2\t0.93\n"),
        "Results of May\nname\tLaTeX\n# checked\n" + PREDICTIONS.replace("\t", ".inkml\t"),
        "".join('"' + line.replace("\t", '"\t"') + '"\t\n' for line in PREDICTIONS.splitlines()),
        "\n".join(json.dumps({"file": f"in/{line[0]}.png", "latex": line[2:]}) for line in PREDICTIONS.splitlines()),
    ],
)
def test_score_as_counted_by_hand(call, tmp_path, saved):
    code, (line,), (warning,) = scored(call, tmp_path, saved)
    # Edits: 0, 2, 1, and 1 each for the empty and the missing prediction, over 5 + 5 + 6 + 1 + 1 tokens.
    assert json.loads(line) == {"n": 5, "exprate": 20, "within_1": 40, "within_2": 60, "token_error_rate": 27.78}
    assert code == 0
    assert "count as wrong: 1, such as 'e'" in warning


@pytest.mark.parametrize(
    ("predictions", "references", "cause"),
    [
        ("a\tx\na\ty\n", REFERENCES, "line 2: 'a' is named a second time"),
        (PREDICTIONS.replace("\t", ","), REFERENCES, "a name, a tab, then the LaTeX"),
        (PREDICTIONS.encode("utf-16"), REFERENCES, "not UTF-8"),
        ("a\tx\ty\n", REFERENCES, "more than two columns"),
        (PREDICTIONS, "", "has no labels"),
        (PREDICTIONS, "a\n", "has no LaTeX"),
    ],
)
def test_score_names_what_is_wrong_with_a_file(call, tmp_path, predictions, references, cause):
    code, out, (line,) = scored(call, tmp_path, predictions, references)
    assert (code, out) == (1, [])
    assert cause in line


def test_train_then_read_with_that_run(call, inkml, tmp_path):
    code, (folder,), _ = call("train", "--preset", "smoke", "--channels", 4, 8, 8, "--out", tmp_path)
    assert (code, ink.load_run(folder).config.channels) == (0, (4, 8, 8))
    code, (line,), _ = call("read", "--json", "--beam", 1, "--run", folder, inkml(ink.typeset("1")))
    assert (code, json.loads(line).keys()) == (1, {"file", "error", "confidence"})  # it had 5 steps, and is refused
