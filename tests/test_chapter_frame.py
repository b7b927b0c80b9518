"""Diagrams, exercises, figures that move, captions, and claims told as sentences."""

import importlib
import io

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from PIL import Image

import wmlib
from test_notebooks import PARAMETERS, write_notebook
from wmlib.publish.diagrams import KINDS, Box
from wmlib.publish.notebooks import execute


def test_a_diagram_has_its_own_paper_and_draws_things_where_they_are_put():
    diagram = wmlib.Diagram(2, "A box.")
    diagram.box(2.5, 0.5, "", "attention")
    png, metadata = diagram._repr_png_()
    image = Image.open(io.BytesIO(png)).convert("RGBA")
    pixels, unit = np.asarray(image).astype(int), image.width / 10
    assert (pixels[..., 3] == 255).all() and metadata["alt"] == "A box."
    rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 2] > 30)
    assert (columns.mean() / unit, rows.mean() / unit) == pytest.approx((2.5, 0.5), abs=0.02)
    assert not plt.get_fignums()


def test_a_diagram_refuses_an_unknown_kind():
    with pytest.raises(wmlib.WmlibError, match=", ".join(KINDS)):
        wmlib.Diagram(1, "").box(1, 1, "a", "red")


@given(st.floats(0, 2 * np.pi), st.floats(0.2, 3), st.floats(0.2, 3))
def test_an_arrow_starts_just_outside_its_box(angle, width, height):
    x, y = Box(0, 0, width, height).edge_towards((9 * np.cos(angle), 9 * np.sin(angle)))
    assert 0 < max(abs(x) - width / 2, abs(y) - height / 2) < 0.05


@wmlib.Exercise
def check_double(double):
    assert double(3) == 6, "3 should give 6."
    return "Well doubled."


def not_begun(x):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (lambda x: 2 * x, "Right. Well doubled."),
        (lambda x: x, "Not yet: 3 should give 6."),
        (lambda x: x / 0, "Not yet: it raised ZeroDivisionError: division by zero"),
        (not_begun, "Not begun"),
        (..., "Not begun"),
    ],
)
def test_a_check_says_what_is_wrong_and_does_not_raise(answer, said, capsys):
    check_double(answer)
    assert capsys.readouterr().out.startswith(said)


def test_a_wrong_solution_fails():
    with pytest.raises(AssertionError, match="should give 6"):
        check_double.solution(lambda x: x)


def test_a_figure_is_redrawn_when_a_control_moves_or_a_button_is_pressed(monkeypatch):
    drawn, pictures, presses = [], [], []

    def draw(task="b", shut=2):
        drawn.append((task, shut, len(presses)))
        figure, ax = plt.subplots(figsize=(1, 1))
        ax.set_title(str(drawn[-1]))
        return figure

    class Shown:
        def __init__(self, picture, display_id):
            self.update(picture)

        def update(self, picture):
            pictures.append(picture.data)

    monkeypatch.setattr(importlib.import_module("wmlib.publish.explore"), "display", Shown)
    menu, slider, button = wmlib.explore(draw, {"go": lambda: presses.append(1)}, task=["a", "b"], shut=(0, 8)).children
    menu.value, slider.value = "a", 5
    button.click()
    assert drawn == [("b", 2, 0), ("a", 2, 0), ("a", 5, 0), ("a", 5, 1)]
    assert len(set(pictures)) == 4 and not plt.get_fignums()


def test_a_stored_notebook_keeps_pictures_captions_and_folds(tmp_path):
    caption = """# @title Draw
import matplotlib.pyplot as plt, pandas as pd, wmlib
report = wmlib.Report("a", profile, out)
report.figure("a", plt.subplots()[0], pd.DataFrame({"x": [1]}), "A caption.")"""
    moving = "wmlib.explore(lambda size=1: plt.subplots()[0], size=(1, 3))"
    path = write_notebook(tmp_path / "a.ipynb", PARAMETERS, caption, moving)
    execute(path, path, "smoke", tmp_path)
    _, caption, moving = nbformat.read(path, 4).cells
    assert caption.metadata == {"cellView": "form", "jupyter": {"source_hidden": True}} and not moving.metadata
    for cell, words in (caption, "A caption."), (moving, "controls: size"):
        picture, text = cell.outputs
        assert "image/png" in picture.data and words in text.data["text/markdown"]


def summary(*rows):
    return pd.DataFrame(rows, columns=["dataset", "value", "ci_low", "ci_high"]).assign(repeats=3)


@pytest.mark.parametrize(
    ("measured", "bounds", "unit", "told"),
    [
        (
            summary(["a", 0.004, -0.009, 0.017]),
            {"low": 0},
            "points",
            "above 0. We measure +0.4 points (95% interval −0.9 to +1.7): **inconclusive**",
        ),
        (
            summary(["a", 0.99, 0.98, 1.0], ["b", 0.5, 0.4, 0.6]),
            {"low": 0.95},
            "%",
            "above 95%.\n>\n> - `a`: We measure 99.0% (95% interval 98.0% to 100.0%): **holds**.\n> - `b`: We",
        ),
        (0.02, {"low": 0.01, "high": 0.03}, "points", "from 1 point to 3 points. We measure +2.0 points"),
        (922371, {"low": 1.65e6, "high": 1.75e6}, "", "from 1,650,000 to 1,750,000. We measure 922,371: **fails**"),
        (float("nan"), {}, "", "It is so. It is **untested**"),
    ],
)
def test_a_claim_is_told_as_a_sentence_and_kept(tmp_path, measured, bounds, unit, told):
    report = wmlib.Report("12", "smoke", tmp_path)
    rows = wmlib.judge("my.claim", "It is so", "specification", measured, measure="m", **bounds)
    sentence = report.verdicts(rows, unit=unit)
    assert sentence.startswith("> **Claim**, from the specification: It is so.") and told in sentence
    report.verdicts(wmlib.paper_table("claims").head(3))  # told, and not kept
    report.finish()
    assert pd.read_csv(tmp_path / "claims.csv").id.tolist() == ["my.claim"] * len(rows)


def test_a_diagram_keeps_text_inside_its_box():
    diagram = wmlib.Diagram(2, "A box with too much in it.")
    box = diagram.box(5, 1, "far too many words for a box\nand a second line", shape="(B, T, 3, 224, 224, 1000)")
    for text in diagram.ax.texts:
        corners = diagram.ax.transData.inverted().transform(text.get_window_extent())
        assert (abs(corners - [box.x, box.y]) < [box.width / 2, box.height / 2]).all()
    assert len(diagram.ax.texts) == 2
