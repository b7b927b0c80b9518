"""Pictures that are read as pixels, and the training that prepares for them."""

import json
from random import Random

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from wmlib import WmlibError, ink
from wmlib.ink import training
from wmlib.ink.data.drawings import COLLECTIONS, collected_glyphs
from wmlib.ink.data.pixel_batches import PixelBatches
from wmlib.ink.data.sources import TypesetSource
from wmlib.ink.synthetic.hurry import hurried

FORMULA = "35+82=476"


def drawn(latex=FORMULA, size=30, pen=3, paper=230, colour=40, light=0.0):
    """By Pillow, which shares nothing with the training's painter."""
    strokes = ink.typeset(latex, writer=2).strokes
    corner = np.concatenate(strokes).min(0)
    strokes = [(stroke - corner + 1) * size for stroke in strokes]
    width, height = np.concatenate(strokes).max(0).astype(int) + size
    picture = Image.new("L", (width, height), paper)
    for stroke in strokes:
        ImageDraw.Draw(picture).line(stroke.ravel().tolist(), colour, pen)
    return Image.fromarray((np.asarray(picture) * np.linspace(1, 1 - light, width)).astype(np.uint8))


def seen(picture, tmp_path):
    picture.save(tmp_path / "a.png")
    return ink.render([ink.load_ink(tmp_path / "a.png", pixels=True)], ink.preset("pixels").drawing).images[0, 0]


@pytest.mark.parametrize("change", [{"colour": 180}, {"paper": 20, "colour": 240}, {"light": 0.5}])
def test_the_paper_the_pen_and_the_light_leave_the_same_picture(change, tmp_path):
    plain, changed = seen(drawn(), tmp_path), seen(drawn(**change), tmp_path)
    assert plain.max() == 1 and plain.median() == 0
    assert plain.shape == changed.shape and (plain - changed).abs().mean() < 0.01


@pytest.mark.parametrize(("size", "pen"), [(12, 1), (30, 5), (150, 6)])
def test_writing_of_any_size_is_seen_about_as_large_as_its_ink(size, pen, tmp_path):
    as_ink = ink.render([ink.typeset(FORMULA, writer=2)], ink.preset("pixels").drawing).images
    assert seen(drawn(size=size, pen=pen), tmp_path).shape[1] == pytest.approx(as_ink.shape[3], rel=0.25)


def test_what_cannot_be_read_as_pixels_is_named(tmp_path):
    with pytest.raises(WmlibError, match=r"a\.png: the picture is blank"):
        seen(Image.new("L", (80, 40), 200), tmp_path)
    drawn().save(tmp_path / "a.png")
    with pytest.raises(WmlibError, match="does not read pixels"):
        ink.shipped_run().read([ink.load_ink(tmp_path / "a.png", pixels=True)])
    with pytest.raises(WmlibError, match="needs a symbol_size"):
        ink.preset("small", photographed=0.5)


def test_a_batch_depends_on_its_step_alone_and_its_labels_lie_on_its_ink():
    def batches():
        config = ink.preset("smoke", photographed=1.0, batch=4)
        return PixelBatches(TypesetSource(), ink.Vocabulary(), config, 0, torch.device("cpu"))

    first = batches()
    first(0)
    images, tokens, symbols = first(3)
    assert all(map(torch.equal, (images, tokens, symbols), batches()(3)))
    darkness = torch.nn.functional.max_pool2d(images, 8).flatten(1)
    assert images.min() == 0 and images.max() == 1 and (darkness[symbols.sum(-1) > 3] > 0.2).float().mean() > 0.95


def test_hurry_changes_the_strokes_and_keeps_the_label():
    careful = ink.typeset(r"\frac{x+1}{2}=y")
    hasty = hurried(careful, Random(0))
    assert (hasty.tokens, hasty.symbols) == (careful.tokens, careful.symbols)
    moves = [np.abs(a.mean(0) - b.mean(0)).max() for a, b in zip(careful.strokes, hasty.strokes, strict=True)]
    assert 0.01 < max(moves) < 2.5


@pytest.mark.parametrize("bfloat16", [False, True])
def test_a_run_that_reads_pixels_goes_on_doing_so_on_a_folder(bfloat16, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "has_bfloat16", lambda _: bfloat16)
    (parent,) = ink.train(ink.preset("smoke", photographed=0.5), out=tmp_path / "parent")
    folder = tmp_path / "pictures"
    folder.mkdir()
    labels = {"a": FORMULA, "b": r"\begin{cases}x=1\\y=2\end{cases}"}
    for name, latex in labels.items():
        drawn(latex).save(folder / f"{name}.png")
    (folder / "labels.tsv").write_text("".join(f"{name}\t{latex}\n" for name, latex in labels.items()))

    config = ink.preset("smoke", dataset=folder, start=parent.path)
    (child,) = ink.train(config, out=tmp_path / "child")
    assert child.reads_pixels and r"\begin{matrix}" in child.vocabulary.tokens
    assert np.isfinite(child.history.loss).all()
    monkeypatch.setattr("wmlib.ink.tracing.pictures.trace", None)
    assert ink.evaluate(child, folder, beam=1).error.tolist() == ["", ""]


def test_collected_drawings_stand_for_the_right_tokens(tmp_path, monkeypatch):
    monkeypatch.setenv("WMLIB_DATA", str(tmp_path))
    heights = {r"\mathds{R}": 101, r"\upalpha": 102, r"\uparrow": 103, "*": 104, r"\therefore": 105, r"\skull": 106}
    for name in COLLECTIONS:
        (tmp_path / name).mkdir()
        samples = [{"label": label, "strokes": [[[0, 0], [50, height]]]} for label, height in heights.items()]
        (tmp_path / name / "samples.jsonl").write_text("\n".join(map(json.dumps, samples)))
    firsts = {token: round(glyphs[0].height) for token, glyphs in collected_glyphs().items()}
    assert {token: height for token, height in firsts.items() if height > 100} == {
        r"\mathbb{R}": 101,
        r"\alpha": 102,
        r"\uparrow": 103,
        r"\ast": 104,
        r"\therefore": 105,
        r"\because": 105,
    }
