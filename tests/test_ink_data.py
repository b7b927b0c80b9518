"""The typesetter, renaming, drawing and batches, and CROHME where it is present."""

from collections import Counter
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from wmlib import WmlibError, ink
from wmlib.core.datasets import MissingDatasetError, find_dataset
from wmlib.ink.data.batches import Batches
from wmlib.ink.data.own import FolderSource
from wmlib.ink.data.render import Canvas, draw, place
from wmlib.ink.data.sources import WRITERS, CrohmeSource, TypesetSource, typeset_examples
from wmlib.ink.data.strokes import SHAPES
from wmlib.ink.latex import spell
from wmlib.ink.synthetic.formulas import Substitutes, Variations, sample_formula
from wmlib.ink.synthetic.glyphs import writer_glyphs
from wmlib.ink.synthetic.rename import rename
from wmlib.ink.synthetic.typeset import lay_out
from wmlib.ink.vocabulary import SYMBOLS, Vocabulary

WIDE = Canvas(104, 544, symbol=13, stride=8)


def points_of(written):
    return {symbol.label: np.concatenate([written.strokes[k] for k in symbol.strokes]) for symbol in written.symbols}


@given(st.integers(0, 20), st.integers(0, 999))
def test_the_typesetter_puts_things_where_they_belong(writer, seed):
    at = points_of(ink.typeset(r"\frac{1}{2}x_3^4\sqrt{5}", writer, seed))
    x, y = ({label: (points[:, k].min() + points[:, k].max()) / 2 for label, points in at.items()} for k in (0, 1))
    assert at["1"][:, 1].max() < y["-"] < at["2"][:, 1].min()
    assert y["4"] < y["x"] < y["3"]
    assert x["-"] < x["x"] < min(x["3"], x["4"]) < x["5"]
    assert at[r"\sqrt"][:, 1].min() < at["5"][:, 1].min()
    assert at[r"\sqrt"][:, 0].min() < at["5"][:, 0].min()


@given(st.integers(0, 10**6))
def test_every_stroke_has_one_symbol_and_every_symbol_its_token(seed):
    written = lay_out(sample_formula(Random(seed)), writer_glyphs(seed % 3), Random(seed))
    assert [stroke for symbol in written.symbols for stroke in symbol.strokes] == list(range(len(written.strokes)))
    assert all(SHAPES.get(token := written.tokens[s.token], token) == s.label for s in written.symbols)


def test_brackets_of_an_index_leave_no_ink_and_others_do():
    assert [symbol.token for symbol in ink.typeset(r"\sqrt[3]{[x]}").symbols] == [0, 2, 5, 6, 7]


def test_every_symbol_has_a_glyph_and_a_writer_a_style():
    assert len(ink.typeset(" ".join(SYMBOLS)).symbols) == len(SYMBOLS)
    first, again, other = (ink.typeset("a", writer).strokes[0] for writer in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    with pytest.raises(WmlibError, match=r"\\cdotp is not supported"):
        ink.typeset(r"\cdotp")


def test_the_test_set_is_new_and_as_hard_as_stated():
    test, random = typeset_examples("test", 500), Random(0)
    assert not {tuple(spell(sample_formula(random))) for _ in range(3000)} & {written.tokens for written in test}
    assert not set(WRITERS["train"]) & {int(written.name.split()[-1]) for written in test}
    assert np.median([len(written.tokens) for written in test]) == 10
    assert np.mean(["{" in written.tokens for written in test]) == pytest.approx(1 / 3, abs=0.04)


def test_renaming_changes_the_ink_and_the_label_alike():
    written, glyphs = ink.typeset(r"\frac{1}{x}-1"), writer_glyphs(5)
    substitutes, labels = Substitutes(Counter({"4": 9, "a": 9})), set()
    for seed in range(40):
        renamed = rename(written, glyphs, substitutes, Random(seed))
        labels.add("".join(renamed.tokens))
        for old, new in zip(written.symbols, renamed.symbols, strict=True):
            before, after = ([one.strokes[k] for k in s.strokes] for one, s in ((written, old), (renamed, new)))
            assert SHAPES.get(token := renamed.tokens[new.token], token) == new.label
            assert len(after) == len(before if new.label == old.label else glyphs[new.label][0].strokes)
            assert np.ptp(np.concatenate(after)[:, 1]) == pytest.approx(np.ptp(np.concatenate(before)[:, 1]))
    assert {r"\frac{4}{a}-4", r"\frac{1}{a}-4"} <= labels


def test_variations_are_new_and_well_formed():
    variations, random = Variations([ink.parse(r"x_1^2+\sqrt[3]{y}"), ink.parse(r"\frac{a+1}{2}")]), Random(0)
    formulas = {variations.sample(random) for _ in range(200)}
    assert len(formulas) > 100
    assert all(ink.parse(" ".join(spell(formula))) == formula for formula in formulas)


def test_a_line_is_drawn_by_its_distance():
    (start, end), canvas = np.array([[5.2, 6.1], [25.7, 14.4]]), Canvas(32, 32)
    image = draw([torch.tensor([[*start, 0], [*end, 0]]).float()], canvas).images[0, 0]
    centres = np.stack(np.meshgrid(np.arange(32), np.arange(32)), -1) + 0.5
    along = ((centres - start) @ (end - start) / np.sum((end - start) ** 2)).clip(0, 1)
    distance = np.linalg.norm(centres - start - along[..., None] * (end - start), axis=-1)
    assert np.abs(image.numpy() - (1.2 - distance).clip(0, 1)).max() < 0.16


def test_the_pen_is_lifted_between_strokes_and_between_pictures():
    dots = torch.tensor([[4.5, 4.5, 0], [24.5, 4.5, 1]])
    images, strokes = draw([dots, dots[1:] + torch.tensor([0, 20, 0])], Canvas(32, 32))
    assert (images > 0.5).sum((1, 2, 3)).tolist() == [2, 1]
    assert strokes[0, 4, [4, 14, 24]].tolist() == [0, -1, 1]


@pytest.mark.parametrize("canvas", [Canvas(), WIDE])
def test_units_and_origin_do_not_matter(canvas):
    written = ink.typeset("x^2=4")
    moved = written.replace(strokes=[3000 * stroke - 7e6 for stroke in written.strokes])
    assert torch.allclose(*(ink.render([one], canvas).images for one in (written, moved)), atol=0.02)


@pytest.mark.parametrize("canvas", [Canvas(), WIDE])
def test_augmented_ink_stays_on_the_canvas(canvas):
    inks = [*typeset_examples("train", 30), ink.typeset("1+" * 60 + "1"), ink.Ink([np.zeros((1, 2))])]
    first, again, other = (torch.cat(place(inks, canvas, jitter=1.0, seed=seed)) for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert first[:, :2].min() > 1 and first[:, 0].max() < canvas.width - 1 and first[:, 1].max() < canvas.height - 1


def test_batches_depend_on_the_step_alone_and_map_their_symbols():
    vocabulary, config = Vocabulary(), ink.preset("slim", batch=16)
    used, fresh = (Batches(TypesetSource(), vocabulary, config, 0, torch.device("cpu")) for _ in range(2))
    used(0)
    assert all(map(torch.equal, used(3), fresh(3)))
    assert sorted(np.concatenate(used.members)) == list(range(len(used.inks)))
    for tokens, symbols in zip(*used(3)[1:], strict=True):
        inked = {vocabulary.tokens[number] for number in symbols.sum(0).nonzero()[:, 0]}
        assert inked <= {SHAPES.get(token := vocabulary.tokens[number], token) for number in tokens}
        assert inked


def test_training_on_a_crohme_folder_reports_what_it_skipped(inkml, tmp_path, monkeypatch):
    (tmp_path / "crohme").mkdir()
    for split in "train", "test2013":
        inkml(ink.typeset("x+1"), f"crohme/{split}/good.inkml")
    inkml("<trace>", "crohme/train/cut.inkml")
    inkml("<trace>1 2</trace>", "crohme/train/unlabelled.inkml")
    monkeypatch.setenv("WMLIB_DATA", str(tmp_path))
    with pytest.warns(UserWarning) as warned:
        (run,) = ink.train(ink.preset("smoke", dataset="crohme", renamed=0.3, typeset=0.3))
    messages = " ".join(str(warning.message) for warning in warned)
    assert "1 of 3 files were skipped: cannot read cut.inkml" in messages
    assert "label: unlabelled" in messages
    assert np.isfinite(run.history.loss).all()


def test_a_folder_to_learn_from_names_the_pictures_and_documents_that_it_leaves_out(inkml, tmp_path):
    inkml(ink.typeset("x+1"), "mine/good.inkml")
    for name in "photo.jpg", "scan.pdf":
        (tmp_path / "mine" / name).write_bytes(b"x")
    with pytest.warns(UserWarning) as warned:
        assert len(FolderSource(tmp_path / "mine").inks) == 1
    messages = " ".join(str(warning.message) for warning in warned)
    assert messages.count("photo.jpg") == messages.count("scan.pdf") == 1


@pytest.mark.filterwarnings("ignore:files with no reference")
def test_labels_that_name_no_file_are_refused(inkml, tmp_path):
    inkml(ink.typeset("x+1"), "mine/good.inkml")
    (tmp_path / "mine/labels.csv").write_text("file,latex\n")
    with pytest.raises(WmlibError, match=r"labels|rows"):
        FolderSource(tmp_path / "mine")


def test_a_negative_writer_is_refused():
    with pytest.raises(WmlibError, match="writer is -1"):
        ink.typeset("x", writer=-1)


def real(name):
    try:
        return find_dataset(name)
    except MissingDatasetError as missing:
        pytest.skip(str(missing))


def test_crohme_labels_agree_with_the_published_captions():
    captions = ink.read_labels(real("crohme") / "captions/train.txt")
    with pytest.warns(UserWarning, match="skipped"):
        inks = CrohmeSource(0, 0).inks
    assert len(inks) > 8830
    assert np.mean([list(written.tokens) == ink.normalise(captions[written.name]) for written in inks]) > 0.99


@pytest.mark.parametrize(("year", "exprate"), [(2014, 82.66), (2016, 78.90)])
def test_the_scorer_gives_uni_mumers_published_numbers(year, exprate):
    files = (real("crohme") / folder / f"test{year}.txt" for folder in ("scorer-check", "captions"))
    assert ink.rates(ink.score(*map(ink.read_labels, files)))["exprate"] == exprate


def test_files_from_mathwriting_and_office():
    paths = [path for path in real("inkml-samples").rglob("*") if path.suffix in (".inkml", ".xml")]
    inks = {path.name: ink.load_ink(path) for path in paths}
    assert len(inks) == 204
    assert inks["word_output.xml"].strokes[0][:3].tolist() == [[2561, 1], [2532, 36], [2505, 73]]
    assert sum(bool(written.tokens) for written in inks.values()) == 201
