"""Pages of several lines, exercise numbers, and doubt."""

import json
import math
from random import Random

import numpy as np
import pytest
import skimage.data
from hypothesis import given, strategies as st
from PIL import Image, ImageDraw, ImageFilter
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from wmlib import ink
from wmlib.cli import main
from wmlib.ink import doubt, page
from wmlib.ink.answer_sheet import answer_sheet
from wmlib.ink.calibration import Calibration
from wmlib.ink.data.strokes import check_strokes
from wmlib.ink.synthetic.everyday import everyday, numbered, paint, scribble
from wmlib.ink.synthetic.glyphs import writer_glyphs
from wmlib.ink.tracing.lines import split_lines
from wmlib.ink.tracing.litter import without_litter
from wmlib.ink.tracing.pictures import trace


def stacked(*formulas, gap=0.9, slope=0.0, writer=201):
    lines, top = [], 0
    for formula in formulas:
        strokes = ink.typeset(formula, writer).strokes if isinstance(formula, str) else formula
        points = np.concatenate(strokes)
        lines.append([(stroke - points.min(0) + [0, top]) @ [[1, slope], [0, 1]] for stroke in strokes])
        top += np.ptp(points[:, 1]) + gap
    return lines


def whole(lines):
    return ink.Ink([stroke for line in lines for stroke in line])


def save(written, path):
    points = np.concatenate(written.strokes)
    picture = Image.new("L", tuple(int(side) for side in 50 * np.ptp(points, axis=0) + 80), 255)
    for stroke in written.strokes:
        ImageDraw.Draw(picture).line((50 * (stroke - points.min(0)) + 40).ravel().tolist(), 0, 3)
    picture.save(path)
    return str(path)


@pytest.mark.parametrize("slope", [0, 0.06])
@pytest.mark.parametrize(
    "formulas",
    [
        ["x+y=3", "x-y=1", "x+2=4"],
        [r"\frac{x+1}{2}=3", "x^2+1=5"],
        ["2x+3+4+5+6+7=y+9", "x=2"],
        [r"\frac{x^2+3x+1}{\frac{1}{x}+2}"],
        [r"\sum_{i=1}^{n}i^{2}+x_{1}^{a+b}"],
    ],
)
def test_planted_lines_are_found(formulas, slope):
    lines = stacked(*formulas, slope=slope)
    assert [len(line.strokes) for line in split_lines(whole(lines))] == list(map(len, lines))


def test_a_systems_brace_is_dropped():
    lines = stacked("x+y=3", "x-y=1")
    bottom = np.concatenate(lines[1])[:, 1].max()
    brace = np.column_stack([[-0.3, -0.6, -0.6, -0.9, -0.6, -0.6, -0.3], np.linspace(-0.2, bottom + 0.2, 7)])
    assert [len(line.strokes) for line in split_lines(whole([[brace], *lines]))] == list(map(len, lines))


def latex_of(written):
    (lines,) = ink.read_lines(ink.shipped_run(), [written])
    return [line.reading.latex for line in lines]


@pytest.mark.parametrize("gap", [0.6, -0.1])
def test_a_system_is_split_though_its_brace_is_short_and_its_lines_touch(gap):
    lines = stacked("2x+y=7", "3x-y=8", gap=gap)
    bottom = np.concatenate(lines[1])[:, 1].max()
    brace = np.column_stack([[-0.3, -0.6, -0.6, -0.9, -0.6, -0.6, -0.3], np.linspace(0.15, 0.85, 7) * bottom])
    assert latex_of(whole([[brace], *lines])) == ["2x+y=7", "3x-y=8"]


def test_an_integral_is_not_taken_for_a_brace(monkeypatch):
    monkeypatch.setattr(doubt, "UNSURE", 1)  # so that the system is tried
    written = ink.typeset(r"\int\frac{2x+3}{4x+7}", 201)
    assert len(page.split_system(written)) == 2 and len(latex_of(written)) == 1


@pytest.mark.parametrize("angle", [90, 270])
def test_a_page_on_its_side_is_turned_with_a_warning(tmp_path, angle):
    picture = Image.open(save(whole(stacked("2x+3=7", "4x-8=2")), tmp_path / "page.png"))
    (lines,) = ink.read_lines(ink.shipped_run(), [trace(picture.rotate(angle, expand=True))])
    assert [line.reading.latex for line in lines] == ["2x+3=7", "4x-8=2"]
    assert any("turned" in line.warning for line in lines)


@given(st.integers(0, 99), st.sampled_from(["2x+3=7", "3=1", r"a-1\cdot1", r"1,2,\ldots", r"\frac{1}{2}-1"]))
def test_far_specks_and_creases_are_dropped_and_the_writing_is_not(seed, formula):
    strokes, rng = list(ink.typeset(formula, seed).strokes), np.random.default_rng(seed)
    corner = np.concatenate(strokes).min(axis=0)
    crease = corner - [5, 0] + np.linspace(0, 1, 9)[:, None] * [rng.uniform(-1, 0), 1.2]
    speck = corner - [0, 5] + rng.uniform(0, 0.1, (3, 2))
    kept = without_litter([crease, *strokes, speck])
    assert len(kept) == len(strokes) and all(a is b for a, b in zip(kept, strokes, strict=True))


@pytest.mark.parametrize("writer", [201, 203, 206])
def test_a_limit_stays_with_its_sign(writer):
    (lines,) = ink.read_lines(ink.shipped_run(), [ink.typeset(r"\lim_{x\to0}x^2+1", writer)])
    assert len(lines) == 1


def test_a_page_is_solved_line_by_line_or_as_a_system(tmp_path, capsys):
    path = save(whole(stacked("3)x+y=7", "x-y=1")), tmp_path / "page.png")
    assert main(["ink", "read", "--solve", path]) == 0
    rows = [row.split("\t") for row in capsys.readouterr().out.splitlines()]
    assert [(row[0], row[1], row[3][:9]) for row in rows] == [
        (path, "x+y=7", "x = 7 - y"),
        (path, "x-y=1", "x = y + 1"),
    ]
    assert main(["ink", "read", "--system", "--json", path]) == 0
    sheet = json.loads(capsys.readouterr().out)
    assert (sheet["latex"], sheet["solution"]) == (r"x+y=7 \\ x-y=1", "x = 4, y = 3")
    assert sheet["confidence"] == pytest.approx(math.prod(line["confidence"] for line in sheet["lines"]), abs=1e-3)
    for line in sheet["lines"]:
        confidences = [line["confidence"], *(other["confidence"] for other in line["alternatives"])]
        assert len(confidences) == 4 and max(confidences) == confidences[0] and sum(confidences) <= 1.001


def test_a_page_can_be_scored_and_evaluated(tmp_path, capsys):
    main(["ink", "read", save(whole(stacked("4+7", "3-1=2")), tmp_path / "page.png")])
    (tmp_path / "read.txt").write_text(capsys.readouterr().out)
    (tmp_path / "labels.txt").write_text("page\t4+7 \\\\ {3}-1=2")
    assert ink.score(*(ink.read_labels(tmp_path / name) for name in ("read.txt", "labels.txt"))).correct.item()
    assert ink.evaluate(ink.shipped_run(), tmp_path).correct.item()


def test_a_system_with_an_unreadable_line_is_not_solved(tmp_path, capsys):
    tangle = np.random.default_rng(0).uniform(0, [6, 2], (60, 2))
    path = save(whole(stacked("x+y=7", [tangle], "x-y=1", gap=1.5)), tmp_path / "page.png")
    assert main(["ink", "read", "--system", "--json", path]) == 1
    sheet = json.loads(capsys.readouterr().out)
    assert "solution" not in sheet and "could not be read" in sheet["solve_error"]
    assert f"The other 2 alone give {ink.solve('x+y=7, x-y=1')}" in sheet["solve_error"]
    assert ["error" in line for line in sheet["lines"]] == [False, True, False]


@pytest.mark.parametrize(
    ("read", "meant"),
    [("3)x+1", "x+1"), ("12)7=y", "7=y"), ("b)(x)", "(x)"), ("(3)x", "(3)x"), ("3.5x", "3.5x"), ("3)", "3)")],
)
def test_only_what_cannot_be_a_formula_is_taken_for_a_number(read, meant):
    assert page._without_number(ink.Reading(tuple(ink.normalise(read)), 0.0)).latex == meant


@pytest.mark.parametrize("latex", ["(3+x)y", "3.5+x", "(a)+7"])
def test_a_formula_that_begins_like_a_number_is_read_whole(latex):
    ((line,),) = ink.read_lines(ink.shipped_run(), [ink.typeset(latex, 201)])
    assert line.reading.latex == latex


def test_noise_and_photographs_get_no_confident_answer(tmp_path, capsys):
    grain = Image.fromarray(np.random.default_rng(1).integers(256, size=(150, 300), dtype=np.uint8))
    for blur in 0, 1, 2:
        grain.filter(ImageFilter.GaussianBlur(blur)).save(tmp_path / f"{blur}.png")
    for name in "chelsea", "coins", "rocket", "horse":
        Image.fromarray(getattr(skimage.data, name)()).reduce(1).save(tmp_path / f"{name}.png")
    assert main(["ink", "read", "--json", str(tmp_path)]) == 1
    sheets = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert len(sheets) == 7
    assert all("error" in sheet or "warning" in sheet for sheet in sheets)
    assert any("error" in sheet and "confidence" in sheet for sheet in sheets)


def test_a_loop_is_refused_and_true_repetition_only_warned_of():
    repeated = ink.typeset("1+" * 14 + "1")
    sure = ink.Reading(repeated.tokens, -0.01)
    assert "loop" in doubt.refusal(ink.typeset("1+1+1+1"), sure)
    assert (doubt.refusal(repeated, sure), "repeats" in doubt.warning(repeated, [sure])) == ("", True)
    assert "not accounted for" in doubt.refusal(repeated, ink.Reading(("1",), -0.01))


@given(st.text("ab", max_size=24))
def test_the_longest_repeat_against_brute_force(text):
    spans = (text[start:end] for start in range(len(text)) for end in range(start + 1, len(text) + 1))
    lengths = [
        len(span) for span in spans for period in range(1, len(span) // 4 + 1) if span[period:] == span[:-period]
    ]
    assert doubt.longest_repeat(text) == max(lengths, default=0)


def test_calibration_finds_planted_odds_as_scikit_learn_does():
    random = np.random.default_rng(0)
    surprise, lengths = random.lognormal(size=4000), random.integers(1, 40, 4000)
    features = np.log(np.column_stack([surprise + 1e-3, lengths + 1]))
    correct = random.random(4000) < expit(features @ [-2, 0.7] - 1)
    readings = [ink.Reading(("x",) * length, -value) for value, length in zip(surprise, lengths, strict=True)]
    fitted, reference = Calibration().fitted(readings, correct), LogisticRegression(C=1e6).fit(features, correct)
    assert fitted == pytest.approx((*reference.intercept_, *reference.coef_[0]), abs=0.03)
    assert fitted.applied(readings[:1])[0].confidence == pytest.approx(
        reference.predict_proba(features)[0, 1], abs=0.01
    )
    assert Calibration(1, -2, 3).fitted([], []) == pytest.approx((1, -2, 3))


@given(st.integers(0, 10**6))
def test_everyday_examples_are_ink_that_can_be_drawn(seed):
    written, glyphs = ink.typeset("x^2+1", seed % 200), writer_glyphs(0)
    for example in everyday(written, glyphs, Random(seed)), scribble(Random(seed)):
        check_strokes(example.strokes)
        assert example.tokens
    extended = numbered(written, glyphs, Random(seed))
    own, number = (
        np.concatenate(part) for part in np.split(np.array(extended.strokes, object), [len(written.strokes)])
    )
    assert extended.tokens == written.tokens and number[:, 0].max() < own[:, 0].min()


def test_what_is_painted_for_training_can_mostly_be_read_back():
    written = ink.typeset("2x+3=5", 240)
    readings = ink.shipped_run().read([trace(paint(written, Random(seed))) for seed in range(10)])
    assert sum(reading.tokens == written.tokens for reading in readings) >= 8


def test_a_close_second_reading_is_shown():
    written, best = ink.typeset("9q"), ink.Reading(("g", "q"), -0.1, 0.7)
    assert doubt.warning(written, [best, ink.Reading(("9", "q"), -1, 0.25)]) == "another reading is close: 9q"
    assert doubt.warning(written, [best, ink.Reading(("9", "q"), -3, 0.04)]) == ""


@pytest.mark.parametrize(("each", "is_doubtful"), [(0.6, True), (0.8, False)])
def test_a_system_is_doubted_by_the_confidence_of_the_whole(each, is_doubtful):
    lines = [ink.Line(ink.typeset(f), ink.Reading(tuple(f), -0.1, each), (), "", "") for f in ("x+y=7", "x-y=1")]
    sheet = answer_sheet(lines, "page", system=True)
    assert sheet["solution"] == "x = 4, y = 3"
    assert ("doubtful (confidence 0.36)" in sheet.get("warning", "")) == is_doubtful == ("system_warning" in sheet)
    assert "warning" not in answer_sheet(lines, "page", solving=True)
