import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import wmlib
from wmlib import nback
from wmlib.core.cache import REVISIONS, cache_folder, cached_array
from wmlib.core.files import atomic
from wmlib.core.tables import write_csv
from wmlib.publish import layout


def write_report(folder, notebook, names):
    report = wmlib.Report(notebook, "smoke", folder)
    for name in names:
        table = report.table(name, pd.DataFrame({"seed": [0, 1], "accuracy": [0.7, 0.8]}))
        report.figure(name, plt.subplots()[0], name, "A caption.")
        report.claims(wmlib.judge(name, "claim", "source", wmlib.summarise(table), low=0, measure="m"))
    return report


def test_a_notebook_replaces_its_own_results_and_no_others(tmp_path):
    write_report(tmp_path, "12", ["a", "b"]).finish()
    write_report(tmp_path, "13", ["c"]).finish()
    write_report(tmp_path, "13", ["never_finished"])
    write_report(tmp_path, "12", ["a"]).finish()
    assert pd.read_csv(tmp_path / "claims.csv").id.tolist() == ["a", "c"]
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert (
        set(manifest["files"]) == {path.name for path in tmp_path.glob("?.*")} == {"a.csv", "a.png", "c.csv", "c.png"}
    )
    assert manifest["files"]["c.png"] == {"table": "c.csv", "caption": "A caption.", "notebook": "13"}
    assert {"runs", "versions", "hardware", "seconds"} < set(manifest["notebooks"]["13"])


def test_a_missing_dataset_is_skipped_aloud_and_its_rows_stay(tmp_path, smoke, monkeypatch, capsys):
    monkeypatch.delenv("WMLIB_DATA", raising=False)
    write_csv(tmp_path / "scores.csv", pd.DataFrame({"dataset": ["renders", "eth80"], "accuracy": [0.1, 0.2]}))
    report = wmlib.Report("12", "smoke", tmp_path)
    assert len(report.runs(nback.train, [smoke, smoke.replace(dataset="eth80")], seeds=[0])) == 1
    assert "Skipped" in capsys.readouterr().err
    report.table("scores", pd.DataFrame({"dataset": ["renders"], "accuracy": [0.9]}))
    report.finish()
    assert pd.read_csv(tmp_path / "scores.csv").to_numpy().tolist() == [["renders", 0.9], ["eth80", 0.2]]


def test_a_table_from_an_older_revision_is_labelled_stale(tmp_path, monkeypatch):
    write_report(tmp_path, "12", ["nback_a"]).finish()
    monkeypatch.setattr(layout, "PAPER_TABLES", tmp_path)
    assert "stale" not in wmlib.paper_table("nback_a").attrs["label"]
    monkeypatch.setitem(REVISIONS, "nback", REVISIONS["nback"] + 1)
    assert all("stale" in wmlib.paper_table(name).attrs["label"] for name in ("nback_a", "claims"))


def test_text_in_a_csv_is_never_a_formula_and_numbers_are_untouched(tmp_path):
    write_csv(tmp_path / "t.csv", pd.DataFrame({"name": ["=1+1", "@x", "a=b", None], "value": [-1.5, 2, 3, 4]}))
    assert (tmp_path / "t.csv").read_text() == "name,value\n'=1+1,-1.5\n'@x,2\na=b,3\n,4\n"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="disk"), atomic(tmp_path / "file") as scratch:
        scratch.write_text("half")
        raise OSError("disk full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_cache_entry_is_computed_once_and_again_if_damaged():
    calls = []

    def compute():
        calls.append(1)
        return {"a": np.arange(6).reshape(2, 3).T}

    for damage, expected_calls in (False, 1), (False, 1), (True, 2):
        if damage:
            (cache_folder() / "test" / "key.safetensors").write_bytes(b"junk")
        assert cached_array("test", "key", "a", compute).tolist() == [[0, 3], [1, 4], [2, 5]]
        assert len(calls) == expected_calls


def test_an_experiment_in_parts_keeps_the_rows_and_runs_of_the_others(tmp_path, smoke):
    for cells, accuracy in (["rnn", "gru"], 0.1), (["gru"], 0.9):
        report = wmlib.Report("15", "smoke", tmp_path)
        report.runs(nback.train, [smoke.replace(cell=cell) for cell in cells], seeds=[0])
        table = pd.DataFrame({"cell": cells, "seed": 0, "accuracy": accuracy})
        report.table("scores", report.with_stored("scores", table, ["cell", "seed"]))
        report.finish()
    assert pd.read_csv(tmp_path / "scores.csv").to_numpy().tolist() == [["gru", 0, 0.9], ["rnn", 0, 0.1]]
    runs = json.loads((tmp_path / "manifest.json").read_text())["notebooks"]["15"]["runs"]
    assert [run["config"]["cell"] for run in runs] == ["gru", "rnn"]
