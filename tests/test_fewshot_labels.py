"""`classify` for real work: details, thresholds, labels in a table, and scoring."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from wmlib import WmlibError, fewshot
from wmlib.cli import main
from wmlib.fewshot.data.labelled import example_files, labelled_files

NAMES = ["NA", "007", 'café, "noir"']


@pytest.fixture(scope="module")
def whitened(own_cache):
    return fewshot.train(fewshot.preset("smoke", method="whitened_mean"))[0]


@pytest.fixture
def folders(class_folder, tmp_path):
    """Examples, and a labelled copy of the second of each class."""
    support = class_folder([4, 4, 4], NAMES, wobble=0.02)
    for name in NAMES:
        (tmp_path / "query" / name).mkdir(parents=True)
        shutil.copy(support / name / "1.png", tmp_path / "query" / name)
    return support, tmp_path / "query"


def command(capsys, *arguments):
    code = main(["fewshot", *map(str, arguments)])
    printed, notes = capsys.readouterr()
    return code, pd.read_csv(io.StringIO(printed), dtype=str, keep_default_na=False), notes


def test_details_keep_the_guess_of_a_rejected_picture_and_find_its_twin(whitened, folders):
    support, query = folders
    plain = fewshot.classify(support, query, whitened)
    assert list(plain) == ["file", "label", "confidence", "error"]
    with pytest.warns(UserWarning, match="3 of 3 pictures were rejected"):
        table = fewshot.classify(support, query, whitened, threshold=1.5, details=True)
    assert (table.label == "none of these").all() and table.confidence.isna().all()
    assert table.guess.tolist() == plain.label.tolist() and (table.runner_up != table.guess).all()
    np.testing.assert_allclose(table.guess_confidence, plain.confidence)
    assert (table.runner_up_confidence <= table.guess_confidence).all() and table.match.between(0, 1).all()
    assert table.nearest_example.tolist() == [file.replace(str(query), str(support)) for file in table.file]


@pytest.mark.filterwarnings("error")
def test_a_threshold_rejects_exactly_the_matches_below_it(whitened, folders):
    matches = fewshot.classify(*folders, whitened, details=True).match
    table = fewshot.classify(*folders, whitened, threshold=matches.median())
    assert (table.label == "none of these").tolist() == (matches == matches.min()).tolist()
    with pytest.raises(WmlibError, match="threshold is nan"):
        fewshot.classify(*folders, whitened, threshold=float("nan"))


def test_the_learnt_threshold_can_be_given_back(whitened, folders):
    learnt = fewshot.classify(*folders, whitened, reject=True)
    classifier = fewshot.folders._build_classifier(example_files(folders[0]), whitened)
    assert learnt.attrs["threshold"] * classifier.scale == pytest.approx(classifier.threshold())
    assert fewshot.classify(*folders, whitened, threshold=learnt.attrs["threshold"]).equals(learnt)


@pytest.mark.parametrize("form", ["table", "flag", "beside", "windows", "stems"])
def test_a_table_of_labels_gives_what_folders_do(form, whitened, folders, tmp_path):
    support, query = folders
    flat = tmp_path / "flat"
    flat.mkdir()
    rows = []
    for number, path in enumerate(path for paths in example_files(support).values() for path in paths):
        shutil.copy(path, flat / f"IMG_{number}.png")
        name = {"windows": f"flat\\IMG_{number}.png", "stems": f"img_{number}"}.get(form, f"IMG_{number}.png")
        rows.append({"Notes": "", "Class": path.parent.name, "File name": name})
    table = {"windows": tmp_path / "a.csv", "flag": tmp_path / "a.csv"}.get(form, flat / "labels.csv")
    style = {"sep": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n"} if form == "windows" else {}
    pd.DataFrame(rows[::-1]).to_csv(table, index=False, **style)
    source, labels = {"flag": (flat, table), "beside": (flat, None)}.get(form, (table, None))
    given = fewshot.classify(source, query, whitened, labels=labels)
    pd.testing.assert_frame_equal(given, fewshot.classify(support, query, whitened), atol=1e-4)
    assert len(fewshot.leave_one_out(source, whitened, labels=labels)) == 12


def test_the_unlabelled_rest_of_one_folder_is_classified(whitened, class_folder, tmp_path):
    folder = class_folder([2, 2])
    (tmp_path / "a.csv").write_text("file,label\nclass 0/0.png,a\nclass 0/1.png,\nclass 1/0.png,b\n")
    table = fewshot.classify(folder, folder, whitened, labels=tmp_path / "a.csv")
    assert table.file.tolist() == [str(folder / name / "1.png") for name in ("class 0", "class 1")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("class 0/0.png,a\nclass 1/0.png,b", "needs a first row"),
        ("file,label\nclass 0/0.png,a\nclass 1/9.png,b", "line 3: there is no picture 'class 1/9.png'"),
        ("file,label\n0.png,a\nclass 1/1.png,b", "line 2: 0.png could be"),
        ("file,label\nclass 0/0.png,a\nclass 0/0.png,b", "on line 2 'a'"),
        ("file,label\nclass 0/0.png,Cat\nclass 1/0.png,cat", "letter case"),
        ("file,label\nclass 0/0.png,a\nclass 1/0.png,a", "of 1 classes"),
    ],
)
def test_a_faulty_table_is_refused_by_its_line(rows, message, class_folder):
    table = class_folder([2, 2]) / "a.csv"
    table.write_text(rows)
    with pytest.raises(WmlibError, match=message):
        example_files(table)


def test_the_command_scores_a_labelled_folder_and_still_prints_csv(whitened, folders, capsys):
    support, query = folders
    shutil.copytree(query / "NA", query / "stranger")
    (query / "007/broken.png").write_text("no picture")
    code, table, notes = command(capsys, "classify", support, query, "--run", whitened.path, "--score")
    assert code == 1 and list(table) == ["file", "label", "confidence", "truth", "correct"]
    assert dict(zip(table.truth, table.correct, strict=True)) == dict.fromkeys(NAMES, "True") | {"stranger": "False"}
    assert "75.0% (3 of 4 pictures; 95% interval 30.1% to 95.4%)" in notes and "'stranger'" in notes
    _, table, _ = command(capsys, "classify", support, query, "--run", whitened.path, "--score", "--threshold", 2)
    assert table.truth[table.correct == "True"].tolist() == ["stranger"]


def test_its_own_output_can_be_given_back_as_the_truth(whitened, folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answers = fewshot.classify("classes", "query", whitened).drop(columns="error")
    answers.loc[0, "label"] = answers.label[1].upper()
    answers.drop(index=1).to_csv("checked.csv", index=False)
    for query, truth in ("query", "checked.csv"), ("checked.csv", False):
        assert sorted(fewshot.classify("classes", query, whitened, truth=truth).correct) == [False, True]


def test_examples_are_not_scored_against_themselves(whitened, folders):
    with pytest.raises(WmlibError, match="is an example too"):
        fewshot.classify(folders[0], folders[0], whitened, truth=True)


def test_the_interval_is_wilsons():
    (row,) = fewshot.score(pd.DataFrame({"correct": [True] * 17 + [False] * 3})).itertuples()
    for bound in row.ci_low, row.ci_high:
        assert abs(0.85 - bound) == pytest.approx(norm.ppf(0.975) * np.sqrt(bound * (1 - bound) / 20))
    with pytest.raises(WmlibError, match="no answer can be scored"):
        fewshot.score(pd.DataFrame({"label": ["a"]}))


def test_any_kind_of_space_gives_the_same_class(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.png").touch()
    (tmp_path / "labels.csv").write_text("file,label\na.png,red fox\nb.png,red\xa0fox\nc.png,red  fox\n", "utf-8")
    assert {label: len(files) for label, files in labelled_files(tmp_path).items()} == {"red fox": 3}
