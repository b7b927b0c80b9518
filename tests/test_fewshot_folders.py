import csv
import io
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from sklearn.model_selection import LeaveOneOut
from sklearn.neighbors import NearestCentroid

import wmlib
from wmlib import WmlibError, fewshot
from wmlib.cli import main
from wmlib.core.backbones import has_dinov2
from wmlib.fewshot import folders
from wmlib.fewshot.data.pictures import class_files, read_classes

NAMES = ["=1+1", 'café, "noir"', "$5 or $6", "007"]


@pytest.fixture(scope="module")
def nearest(own_cache):
    return fewshot.train(fewshot.preset("smoke", method="nearest_mean"))[0]


def command(capsys, *arguments):
    code = main(["fewshot", *map(str, arguments)])
    return code, *capsys.readouterr()


def planted(counts, centres, rng):
    """Pictures, and features for them that scatter around each class's centre."""
    labels = np.repeat(np.arange(len(counts)), counts)
    pictures = fewshot.Pictures(labels, [*map(str, range(len(counts)))], np.array(counts), [])
    return pictures, torch.tensor(centres[labels] + rng.normal(size=(len(labels), 8)), dtype=torch.float32)


@pytest.mark.filterwarnings("ignore")
def test_leaving_one_out_is_scikit_learns_nearest_centroid_less_its_bias(nearest, class_folder):
    folder = class_folder([5, 3, 1, 6], wobble=0.3)
    table, pictures = fewshot.leave_one_out(folder, nearest), read_classes(class_files(folder), 28, 1)
    x, y = nearest.features(pictures.images).double().numpy(), pictures.labels
    variance, expected = np.mean([x[y == label].var(0, ddof=1).sum() for label in (0, 1, 3)]), []
    for rest, (asked,) in LeaveOneOut().split(x):
        if y[asked] != 2:
            distances = ((NearestCentroid().fit(x[rest], y[rest]).centroids_ - x[asked]) ** 2).sum(1)
            expected.append(
                softmax(nearest.model.head.log_scale.exp().item() * (variance / np.bincount(y[rest]) - distances))
            )
    assert table.predicted.tolist() == [f"class {label}" for label in np.argmax(expected, 1)]
    np.testing.assert_allclose(table.confidence, np.max(expected, 1), atol=1e-3)
    assert table.attrs["untested"] == ["class 2"]
    assert fewshot.confusions(table).pictures.sum() == (table.label != table.predicted).sum() > 0


def test_a_class_of_one_shot_is_chosen_as_often_as_a_class_of_five(nearest):
    rng, chosen = np.random.default_rng(0), []
    for _ in range(150):  # the classes are all alike, so a fair classifier has no favourite
        classifier = fewshot.Classifier(nearest, *planted([1, 5], np.zeros((2, 8)), rng))
        chosen.append(classifier.logits(planted([20], np.zeros((1, 8)), rng)[1]).argmax(-1).numpy())
    assert np.mean(chosen) == pytest.approx(0.5, abs=0.08)  # uncorrected, it is 0.85


@pytest.mark.parametrize("method", ["fsct_softmax_enhanced", "ctx_cosine_enhanced"])
def test_the_order_of_unequal_classes_does_not_matter(method, class_folder):
    (run,), folder = fewshot.train(fewshot.preset("smoke", method=method)), class_folder([2, 4, 1])
    before = fewshot.leave_one_out(folder, run).confidence
    (folder / "class 0").rename(folder / "class 9")
    np.testing.assert_allclose(fewshot.leave_one_out(folder, run).confidence, np.roll(before, -2), atol=1e-4)


def test_the_threshold_accepts_95_per_cent_of_known_pictures_and_rejects_far_ones(nearest):
    rng, accepted = np.random.default_rng(0), []
    for _ in range(40):
        centres = 4 * rng.normal(size=(4, 8))
        classifier = fewshot.Classifier(nearest, *planted([10] * 4, centres, rng))
        for shift in 0, 20:
            best = classifier.logits(planted([25] * 4, centres + shift, rng)[1]).amax(-1)
            accepted.append((best.numpy() >= classifier.threshold()).mean())
    assert np.mean(accepted[::2]) == pytest.approx(0.95, abs=0.02) and max(accepted[1::2]) == 0


def test_classify_needs_no_training_and_takes_folders_as_they_come(class_folder, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(folders, "has_dinov2", lambda: False)
    support, query = class_folder([1, 5, 2, 2], NAMES, wobble=0.02), tmp_path / "to sort"
    (query / "deeper").mkdir(parents=True)
    for number, name in enumerate(NAMES):
        shutil.copy(support / name / "0.png", query / "deeper" / f"né {number}, a.PNG")
    (query / "broken.jpg").write_bytes(b"no picture")
    (query / ".hidden.png").write_bytes(b"")
    code, printed, said = command(capsys, "classify", support, query)
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert list(rows[0]) == ["file", "label", "confidence"] and rows[0]["file"] == str(query / "deeper/né 0, a.PNG")
    assert [row["label"] for row in rows] == ["'=1+1", *NAMES[1:]]
    assert all(0.25 < float(row["confidence"]) <= 1 for row in rows)
    assert code == 1 and "broken.jpg" in said and "hidden" not in said
    assert "transformers extra is not installed, so this uses timm's resnet18" in said


@pytest.mark.skipif(not has_dinov2(), reason="needs the transformers extra")
def test_dinov2_answers_none_of_these_only_on_request(class_folder, tmp_path, capsys):
    from PIL import Image

    support, query = class_folder([5, 5], wobble=0.05), tmp_path / "query"
    query.mkdir()
    shutil.copy(support / "class 1/0.png", query / "known.png")
    Image.fromarray(np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)).save(query / "noise.png")
    code, printed, said = command(capsys, "classify", support, query, "--reject")
    assert code == 0 and "dinov2-small" in said and "Too few" not in said
    assert pd.read_csv(io.StringIO(printed)).label.tolist() == ["class 1", "none of these"]
    assert fewshot.classify(support, query / "noise.png").label.isin(["class 0", "class 1"]).all()


@pytest.mark.parametrize("backbone", ["dinov2-small", "resnet18.a1_in1k"])
def test_the_shipped_method_is_the_best_on_validation_classes(backbone):
    ours = wmlib.paper_table("fewshot_whitened_validation").query("queries == 'alone'")
    table = pd.concat([wmlib.paper_table("fewshot_validation").assign(views=1), ours])
    table = table.query("dataset == 'cifar-fs' and backbone == @backbone")
    config = wmlib.core.files.read_json(folders.SHIPPED / backbone / "run.json")["config"]
    best = table.groupby(["method", "views"]).accuracy.mean().idxmax()
    assert (config["backbone"], config["method"], config["views"]) == (backbone, *best)


def test_evaluate_tells_how_well_a_folder_will_work(nearest, class_folder, tmp_path, capsys):
    folder = class_folder([3, 3, 3, 1], NAMES, wobble=0)
    shutil.copy(folder / NAMES[0] / "0.png", folder / NAMES[2] / "misfiled.png")
    code, printed, _ = command(capsys, "evaluate", folder, "--run", nearest.path, "--out", tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/leave_one_out.csv")
    assert code == 0 and f"Leave-one-out accuracy: {table.correct.mean():.1%} ({table.correct.sum()} of 10" in printed
    assert "'$5 or $6' was taken for '=1+1': 1 of 4" in printed and "where 2 are needed: '007'" in printed
    assert (tmp_path / "out/confusions.png").stat().st_size and "'=1+1" in set(table.label)
    wmlib.save_figure(fewshot.plot_confusion(fewshot.leave_one_out(folder, nearest)), tmp_path / "plot.svg")
    assert ">$5 or $6</text>" in (tmp_path / "plot.svg").read_text("utf-8")


def test_train_then_evaluate_from_the_command_line(tmp_path, capsys):
    settings = "--preset", "smoke", "--method", "ctx_cosine_enhanced", "--parts", "variance", "--seeds", 0, 1
    code, printed, _ = command(capsys, "train", *settings, "--out", tmp_path)
    runs = [fewshot.load_run(line) for line in printed.splitlines()]
    assert code == 0 and [run.tags["parts"] for run in runs] == ["variance"] * 2
    code, printed, _ = command(capsys, "evaluate", tmp_path, "--episodes", 9, "--shots", 2, "--way", 3)
    expected = np.mean([fewshot.evaluate(run, run.episodes(count=9, way=3, shot=2)).accuracy for run in runs])
    assert code == 0 and f"3-way 2-shot: {expected:.2%}" in printed and "seeds: 2" in printed
    code, _, said = command(capsys, "evaluate", tmp_path, "--shots", 6)
    assert code == 1 and "has 20 pictures, and the episode needs 21" in said


def test_bad_folders_get_one_line(nearest, class_folder, tmp_path, capsys, monkeypatch):
    folder = class_folder([1, 1], ["none of these", "other"])
    for arguments, message in [
        (("classify", tmp_path / "missing", folder), "there is no folder"),
        (("classify", folder, tmp_path / "missing"), "there are no pictures at"),
        (("classify", folder / "other", folder), "is in no class's folder"),
        (("classify", folder, folder / "other"), "would match itself"),
        (("classify", folder, folder, "--reject"), "rename it"),
        (("evaluate", folder), "has 1 picture, and leaving one out needs 2"),
        (("evaluate", folder, "--way", 2), "is no run"),
        (("evaluate", nearest.path), "is a run, with its own backbone"),
    ]:
        code, printed, said = command(capsys, *arguments, "--run", nearest.path)
        assert (code, printed) == (1, "") and message in said and said.count("\n") == 1
    for split in "train", "test":
        shutil.copytree(folder, tmp_path / "split" / split)
    with pytest.raises(WmlibError, match="are splits, not classes"):
        fewshot.leave_one_out(tmp_path / "split", nearest)
    with pytest.raises(WmlibError, match="takes pictures of 1 colours"):
        fewshot.load_run(nearest.path, dataset=folder)
    (folder / "other/bad.png").write_text("")
    with pytest.raises(WmlibError, match=r"cannot read the picture .*bad\.png"):
        fewshot.classify(folder, folder, nearest)
    monkeypatch.setattr(folders, "MAX_PLACES", 3)
    with pytest.raises(WmlibError, match="2 classes, with 2 pictures in the largest"):
        fewshot.classify(folder, folder, nearest)
