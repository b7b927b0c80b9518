"""The shipped pixel model, and how the commands choose between the two models."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageFilter

from test_ink_pages import save, stacked, whole
from wmlib import WmlibError, ink
from wmlib.cli import main
from wmlib.ink import page
from wmlib.ink.calibration import Calibration
from wmlib.ink.latex import system_rows
from wmlib.ink.tracing.levelling import with_own_pixels, with_strokes
from wmlib.ink.tracing.lines import split_lines


def lines_of(path):
    (lines,) = ink.read_lines(ink.shipped_run(pictures=True), [ink.load_ink(path, pixels=True)])
    return lines


def sheets_of(capsys, *arguments):
    main(["ink", "read", "--json", *map(str, arguments)])
    return [json.loads(row) for row in capsys.readouterr().out.splitlines()]


def test_the_pixel_model_is_its_preset_and_keeps_the_other_models_tokens():
    run, parent = ink.shipped_run(pictures=True), ink.shipped_run()
    assert run.config == ink.preset("pixels") and run.reads_pixels and not parent.reads_pixels
    assert run.vocabulary.tokens[: len(parent.vocabulary)] == parent.vocabulary.tokens


@pytest.mark.parametrize("quarters", [0, 1, -1])
def test_traced_strokes_lie_on_the_ink_of_their_page(quarters, tmp_path):
    path = save(whole(stacked("2x+3=7", "4x-8=2")), tmp_path / "a.png")
    traced = with_strokes(ink.load_ink(path, pixels=True))
    traced = page._turned(traced, quarters) if quarters else traced
    x, y = np.concatenate(traced.strokes).round().astype(int).T
    assert (traced.page[y, x] > 0.3).mean() > 0.9 and (traced.page > 0.3).mean() < 0.1


def test_a_line_is_cut_out_without_its_neighbours(tmp_path):
    lines = stacked("2x+3=7", "4x-8=2+y", gap=0.6)
    traced = with_strokes(ink.load_ink(save(whole(lines), tmp_path / "page.png"), pixels=True))
    for line, strokes in zip(split_lines(traced), lines, strict=True):
        cut = with_own_pixels(line).pixels
        alone = ink.load_ink(save(ink.Ink(strokes), tmp_path / "line.png"), pixels=True).pixels
        assert cut.darkness.sum() / cut.symbol**2 == pytest.approx(alone.darkness.sum() / alone.symbol**2, rel=0.1)


@pytest.mark.parametrize("angle", [0, 90, 270])
def test_a_page_is_read_from_its_pixels_whichever_way_it_lies(angle, tmp_path):
    path = save(whole(stacked("2x+3=7", "4x-8=2")), tmp_path / "page.png")
    Image.open(path).rotate(angle, expand=True).save(path)
    lines = lines_of(path)
    assert [line.reading.latex for line in lines] == ["2x+3=7", "4x-8=2"]
    assert any("turned" in line.warning for line in lines) == bool(angle)


def test_small_soft_writing_is_read(tmp_path):
    path = save(ink.typeset("86+9=38", writer=201), tmp_path / "a.png")
    Image.open(path).filter(ImageFilter.MinFilter(3)).filter(ImageFilter.GaussianBlur(3)).reduce(4).save(path)
    assert [line.reading.latex for line in lines_of(path)] == ["86+9=38"]


@pytest.mark.parametrize(
    ("latex", "rows"),
    [
        (r"\begin{cases}x=1\\y=2\end{cases}", ["x=1", "y=2"]),
        (r"\left\{\begin{array}{rl}x&=1\\y&=2\end{array}\right.", ["x=1", "y=2"]),
        (r"\begin{pmatrix}1\\2\end{pmatrix}", []),
        (r"f=\begin{cases}1\\2\end{cases}", []),
        ("x", []),
    ],
)
def test_only_a_lone_brace_makes_a_system(latex, rows):
    assert ["".join(row) for row in system_rows(ink.normalise(latex))] == rows


def test_a_system_that_is_read_at_once_keeps_its_confidence():
    reading = ink.Reading(tuple(ink.normalise(r"\begin{cases}x=1\\y=2\end{cases}")), -2.0, 0.36)
    lines = page._equations(ink.Line(ink.typeset("x"), reading, (), "doubtful", ""))
    assert [(line.reading.latex, line.warning) for line in lines] == [("x=1", "doubtful"), ("y=2", "doubtful")]
    assert math.prod(line.reading.confidence for line in lines) == pytest.approx(0.36)


def test_a_photographed_system_is_solved(tmp_path, capsys):
    path = save(ink.typeset(r"\begin{cases}x+y=7\\x-y=1\end{cases}", writer=201), tmp_path / "a.png")
    assert sheets_of(capsys, "--system", path)[0]["solution"] == "x = 4, y = 3"


def test_the_pixel_model_reads_ink_and_pictures_unless_another_is_named(tmp_path, capsys):
    written = ink.typeset("2x+3=7", writer=201)
    picture, inkml = save(written, tmp_path / "a.png"), tmp_path / "a.inkml"
    ink.save_ink(written, inkml)
    files = [picture, inkml, picture]
    by_strokes, by_pixels = (sheets_of(capsys, "--run", name, *files) for name in ("shipped", "shipped-pictures"))
    assert sheets_of(capsys, *files) == by_pixels
    assert all(a["confidence"] != b["confidence"] for a, b in zip(by_strokes, by_pixels, strict=True))


def test_a_picture_gets_its_own_calibration_if_the_run_has_one(tmp_path):
    written = ink.typeset("2x+3=7", writer=201)
    both = [written, ink.load_ink(save(written, tmp_path / "a.png"), pixels=True)]
    even, three_to_one = Calibration(0, 0, 0), Calibration(math.log(3), 0, 0)
    for for_pictures, confidences in (three_to_one, [0.5, 0.75]), (None, [0.5, 0.5]):
        run = replace(ink.shipped_run(pictures=True), calibration=even, picture_calibration=for_pictures)
        assert [reading.confidence for reading in run.read(both)] == pytest.approx(confidences)


@pytest.mark.parametrize("as_pictures", [False, True])
def test_fine_tuning_adjusts_only_the_calibration_of_what_it_held_out(as_pictures, tmp_path):
    rows = ["file,latex"]
    for number in range(21):
        written, name = ink.typeset(f"x+{number}", writer=number), f"{number}.{'png' if as_pictures else 'inkml'}"
        (save if as_pictures else ink.save_ink)(written, tmp_path / name)
        rows.append(f"{name},x+{number}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    (tuned,) = ink.train(ink.preset("finetune", dataset=tmp_path, start="shipped-pictures", steps=1, batch=2))
    parent = ink.shipped_run(pictures=True)
    assert (tuned.calibration == parent.calibration) == as_pictures
    assert (tuned.picture_calibration == parent.picture_calibration) != as_pictures


def test_a_folder_of_pictures_is_evaluated_and_learnt_by_the_pixel_model(tmp_path, capsys):
    folder = tmp_path / "mine"
    folder.mkdir()
    save(ink.typeset(r"\angle ABD=60", writer=203), folder / "a.png")
    (folder / "labels.csv").write_text("file,latex\na.png,\\angle ABD=60\n")
    rates = []
    for options in [], ["--run", "shipped"]:
        assert main(["ink", "evaluate", "--json", str(folder), *options]) == 0
        rates.append(json.loads(capsys.readouterr().out)["exprate"])
    assert rates == [100, 0]  # the stroke model has no angle and no D
    assert main(["ink", "train", str(folder), "--steps", "1", "--batch", "2", "--out", str(tmp_path / "runs")]) == 0
    assert ink.load_run(tmp_path / "runs").reads_pixels


def test_a_picture_that_is_too_busy_to_find_lines_in_is_refused_by_name(tmp_path):
    dots = np.full((400, 400), 255, np.uint8)
    dots[(np.indices(dots.shape) % 10 < 3).all(axis=0)] = 0
    Image.fromarray(dots).resize((1200, 1200)).save(tmp_path / "dots.png")
    with pytest.raises(WmlibError, match="dots: it is too busy"):
        lines_of(tmp_path / "dots.png")
