"""Fine-tuning on a folder, reading in both directions, and encoders from timm."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from PIL import Image, ImageDraw

from wmlib import WmlibError, ink
from wmlib.cli import main
from wmlib.ink.data.labels import labelled_inks
from wmlib.ink.data.own import FolderSource
from wmlib.ink.decoding import joint_search
from wmlib.ink.latex import label_tokens, mirror, spell
from wmlib.ink.synthetic.formulas import sample_formula
from wmlib.ink.training import recognition_loss
from wmlib.ink.vocabulary import TOKENS, Vocabulary

NABLA = ink.Ink([np.array([[0, 0], [1, 0], [0.5, 1.1], [0, 0.0]])], (r"\nabla",))
QUICK = {"steps": 2, "batch": 2, "everyday": 0.0}


def nabla_before(latex, writer):
    written = ink.typeset(latex, writer)
    return ink.Ink([NABLA.strokes[0] - [1.3, 1.05], *written.strokes], (r"\nabla", *written.tokens))


def test_a_new_symbol_is_learnt_and_the_old_ones_are_kept(inkml, tmp_path, capsys):
    for number, written in enumerate([NABLA, *(nabla_before(latex, 250) for latex in ("f", "u=2", "p+1"))]):
        inkml(written, f"mine/{number}.inkml")
    flags = ["--steps", "45", "--batch", "6", "--rate", "0.003", "--everyday", "0", "--out", str(tmp_path / "runs")]
    assert main(["ink", "train", str(tmp_path / "mine"), "--start", "shipped", *flags]) == 0
    printed = capsys.readouterr()
    assert r"\nabla (files: 4, such as 0)" in printed.err and "too few files" in printed.err
    files = [str(inkml(nabla_before("h=7", 201), "new.inkml")), str(inkml(ink.typeset("4+7", 201), "old.inkml"))]
    assert main(["ink", "read", "--json", "--run", printed.out.strip(), *files]) == 0
    new, old = (json.loads(line)["latex"] for line in capsys.readouterr().out.splitlines())
    assert (new[:7], new[-2:], old) == ("\\nabla ", "=7", "4+7")  # the joined-up h between them may be read as k


def test_by_default_the_pixel_model_is_taught_and_only_what_it_lacks_is_new(inkml, tmp_path, capsys):
    for number, label in enumerate([r"\nabla", r"\wp", r"\mathfrak{g}"]):
        inkml(NABLA.replace(tokens=(label,)), f"mine/{number}.inkml")
    flags = ["--steps", "2", "--batch", "2", "--everyday", "0", "--out", str(tmp_path / "runs")]
    assert main(["ink", "train", str(tmp_path / "mine"), *flags]) == 0
    known, tokens = ink.shipped_run(pictures=True).vocabulary.tokens, ink.load_run(tmp_path / "runs").vocabulary.tokens
    assert tokens[: len(known)] == known and set(tokens[len(known) :]) == {r"\wp", r"\mathfrak{g}"}
    assert r"\nabla" not in capsys.readouterr().err


def test_a_run_goes_on_from_its_start_whatever_network_is_set(ink_run, inkml, tmp_path):
    inkml(NABLA, "mine/a.inkml")
    (run,) = ink.train(ink.preset("finetune", dataset=tmp_path / "mine", start=ink_run.path, rate=0.0, **QUICK))
    assert (run.config.channels, run.vocabulary.tokens) == (ink_run.config.channels, (*TOKENS, r"\nabla"))
    for new, old in zip(run.model.parameters(), ink_run.model.parameters(), strict=True):
        assert torch.equal(new[: len(old)], old)


@pytest.fixture
def pictures(tmp_path):
    (tmp_path / "mine").mkdir()
    for name, line in ("a", [20, 10, 20, 50]), ("b 2", [10, 30, 50, 10, 50, 50]):
        ImageDraw.Draw(picture := Image.new("L", (60, 60), 255)).line(line, 0, 2)
        picture.save(tmp_path / "mine" / f"{name}.png")
    return tmp_path / "mine"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.csv", 'file,latex\na.png,x^2\nb 2.png,"\\vec v,\\omega"\n'),
        ("Labels.CSV", "\ufeffLaTeX; Writer; File\r\n$x^{2}$; me; a\r\n;;\r\n\\vec{v},ω ; me; scans\\b 2.png\r\n"),
        ("labels.tsv", "a.png\tx ^ 2\nb 2.png\t\\vec { v } , \\omega\n"),
    ],
)
def test_labels_as_people_save_them(pictures, name, text):
    (pictures / name).write_bytes(text.encode())
    labelled = {one.name: " ".join(one.tokens) for one in FolderSource(pictures).inks}
    assert labelled == {"a": "x ^ { 2 }", "b 2": r"\vec{v} , \omega"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "Pictures need a labels.csv"),
        ("a.png,x\nb 2.png,y\n", "names its columns"),
        ("file,latex\na.png,f(x,y)\n", "quote values"),
        ("file,latex\na.png,x\na,y\n", "line 3: 'a' is named a second time"),
        ("file,latex\na.png,\\frac{1}\nb 2.png,x^\n", "nothing to train on.*lacks an argument"),
        ("file,latex\na.png,\\farc{1}{2}\nb 2.png,\n", "takes an argument, so it is no symbol"),
        ("file,latex\na.png,x²\nb 2.png,\n", "² is not LaTeX"),
        ("file,latex\na.png,02-Jan\n", "line 2: a spreadsheet has made 02-Jan"),
    ],
)
def test_a_folder_that_cannot_be_trained_on(pictures, text, cause):
    if text:
        (pictures / "labels.csv").write_text(text, "utf-8")
    with pytest.raises(WmlibError, match=cause):
        ink.train(ink.preset("finetune", dataset=pictures))


def test_folders_tell_files_of_one_name_apart(inkml, tmp_path):
    for writer in "ann", "bob":
        inkml(NABLA, f"{writer}/1.inkml")
    (tmp_path / "labels.csv").write_text("file,latex\nbob/1.inkml,y\nann/1.inkml,x\ncy/1.inkml,z\n")
    assert [(one.tokens, bool(one.error)) for one in labelled_inks(tmp_path)] == [
        (("z",), True),
        (("x",), False),
        (("y",), False),
    ]


def test_a_label_that_means_missing_in_r_is_a_formula(tmp_path):
    (tmp_path / "labels.csv").write_text("file,latex\na.png,NA\nb.png,N/A\n")
    assert ink.read_labels(tmp_path / "labels.csv") == {"a": "NA", "b": "N/A"}


def test_a_flag_that_the_start_would_override_is_refused(pictures, capsys):
    assert main(["ink", "train", str(pictures), "--width", "64"]) == 1
    assert "width cannot change" in capsys.readouterr().err


def test_each_file_that_is_left_out_is_named(pictures):
    (pictures / "labels.csv").write_text("file,latex\na,1\nb 2,\\overset{A}{B}\nlost,2\n")
    with pytest.warns(UserWarning) as warnings:
        assert len(FolderSource(pictures).inks) == 1
    assert ["lost" in str(warnings[0].message), r"b 2 cannot be learnt: \overset" in str(warnings[1].message)] == [
        True
    ] * 2


def test_what_is_held_out_is_not_trained_on_and_takes_no_symbol_away(inkml, tmp_path):
    for number, letter in enumerate("DJKOQUWZ" + "x" * 20):
        inkml(NABLA.replace(tokens=(letter,)), f"mine/{number}.inkml")
    source = FolderSource(tmp_path / "mine")
    assert [one.tokens for one in source.validation()] == [("x",)] * 4
    assert not {one.name for one in source.inks} & {one.name for one in source.validation()}


def test_new_symbols_are_normalised_like_the_others():
    assert label_tokens(r"\nabla^2\mathbb R\dots") == [r"\nabla", "^", "{", "2", "}", r"\mathbb{R}", r"\ldots"]


@given(st.randoms(use_true_random=True))
def test_a_mirror_is_well_formed_and_mirrors_back(random):
    tokens = tuple(spell(sample_formula(random)))
    assert tuple(ink.normalise(" ".join(mirror(tokens)))) == mirror(tokens)
    assert mirror(mirror(tokens)) == tokens


def test_a_mirror_by_hand():
    assert mirror(ink.normalise(r"\frac{a+1}{2}=x^{2n}")) == tuple(ink.normalise(r"x^{n2}=\frac{1+a}{2}"))


def test_joint_scores_are_the_mean_of_two_plain_passes():
    run, inks = ink.shipped_run(), [ink.typeset(r"\frac{x}{2}+1", 233), ink.typeset("z^2", 233)]
    for one, readings in zip(inks, joint_search(run.model.decoder, run.encode(inks), run.vocabulary, 3), strict=True):
        assert len(readings) >= 3
        for reading in readings:
            total = 0
            for spelt in run.vocabulary.encode, run.vocabulary.encode_backward:
                numbers = torch.tensor([spelt(reading.tokens)])
                logits = run.model(ink.render([one], run.canvas).images, numbers[:, :-1])
                total += logits.log_softmax(-1).gather(2, numbers[:, 1:, None]).sum().item()
            assert reading.log_probability == pytest.approx(total / 2, abs=1e-3)


def test_two_rows_for_a_picture_cost_what_two_pictures_would():
    config, vocabulary, inks = ink.preset("smoke"), Vocabulary(), [ink.typeset("x+1"), ink.typeset("7=y")]
    network, images = ink.Recogniser(config).eval(), ink.render(inks, config.drawing).images
    rows = [spelt(one.tokens) for one in inks for spelt in (vocabulary.encode, vocabulary.encode_backward)]
    shared, apart = (
        recognition_loss(network, config, given, torch.tensor(rows))
        for given in (images, images.repeat_interleave(2, 0))
    )
    assert shared.item() == pytest.approx(apart.item(), abs=1e-5)


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "swin_tiny_patch4_window7_224"])
def test_a_timm_network_stands_in_as_the_encoder(name):
    config = ink.preset("smoke", encoder=name)
    images = ink.render([ink.typeset("x+1")], config.drawing).images
    own, theirs = (ink.Recogniser(one).eval().encoder(images) for one in (ink.preset("smoke"), config))
    assert own.features.shape == theirs.features.shape and torch.equal(own.cells, theirs.cells)
    assert theirs.features.std(1).min() > 0


def test_a_pretrained_encoder_starts_from_its_file_and_reopens_without_it(timm_file):
    network, file = timm_file("test_resnet")
    (run,) = ink.train(ink.preset("smoke", encoder="test_resnet", backbone_file=file, rate=0.0, steps=1))
    file.unlink()
    assert torch.equal(ink.load_run(run.path).model.encoder.cnn.network.conv1[0].weight, network.conv1[0].weight)
    with pytest.raises(WmlibError, match="unknown backbone 'resnet81'"):
        ink.train(ink.preset("smoke", encoder="resnet81"))
