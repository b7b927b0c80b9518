"""Trials as people get them, tables of their answers, and testing on another table."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.stats import norm

from wmlib import WmlibError, find_dataset, nback
from wmlib.cli import main


@pytest.fixture(scope="module")
def stimuli():
    return nback.load_stimuli(nback.preset("smoke", categories=()))


@given(st.sampled_from(nback.FEATURES), st.integers(1, 4), st.floats(0.1, 0.5), st.floats(0, 0.2), st.integers(0, 99))
def test_the_sampler_gives_the_shares_that_are_asked_for(stimuli, feature, n, matches, lures, seed):
    trials = nback.TrialSampler(stimuli, [(feature, n)], 10, matches=matches, lures=lures).draw(200, seed)
    is_match, is_lure = [], []
    for film in stimuli.labels[feature].to_numpy()[trials.stimulus]:
        for step in range(n, 10):
            neighbours = [film[step - back] for back in (n - 1, n + 1) if 0 < back <= step]
            is_match.append(film[step] == film[step - n])
            is_lure.append(not is_match[-1] and film[step] in neighbours)
    assert np.mean(is_match) == pytest.approx(matches, abs=0.002)
    assert np.mean(is_lure) == pytest.approx(lures, abs=0.002)
    assert (trials.response[:, n:].ravel() == 1 + np.array(is_match)).all()


def test_with_other_shares_half_of_the_changes_of_identity_are_still_near(stimuli):
    trials = nback.TrialSampler(stimuli, [("identity", 1), ("location", 1)], matches=0.2).draw(2000)
    category = stimuli.labels.category.to_numpy()[trials.stimulus]
    repeats, changes = category[:, 1:] == category[:, :-1], trials.response[:, 1:] == 1
    assert repeats[changes & (trials.task == 0)[:, None]].mean() == pytest.approx(0.5, abs=0.03)
    assert repeats[trials.task == 1].mean() == pytest.approx(0.25, abs=0.03)


def test_matches_and_lures_may_fill_every_step(stimuli):
    assert nback.TrialSampler(stimuli, [("location", 2)], matches=0.8, lures=0.2).draw(1).stimulus.shape == (1, 6)


def test_a_share_of_lures_that_cannot_be_met_is_told(stimuli):
    with pytest.warns(UserWarning, match="lures are 0% of the 1-back steps, and not 30%"):
        nback.TrialSampler(stimuli, [("location", 1)], length=2, lures=0.3).draw(100)


def test_a_run_is_trained_and_tested_with_its_own_shares(smoke):
    (run,) = nback.train(smoke.replace(matches=0.1))
    responses = run.trials().response
    assert (responses == 2).sum() / (responses > 0).sum() == pytest.approx(0.1, abs=0.002)
    assert nback.behaviour_table([run]).hits.mean() < 0.1  # it has learnt that matches are rare


TRUTH = ["match"] * 4 + ["lure"] * 2 + ["non_match"] * 4
SAID = [1, 1, 1, 0, 1, 0, 1, 0, 0, 0]
OUTCOMES = ["target hit"] * 3 + ["target miss", "lure false alarm", "Lure correct rejection", "False_Alarm"]


@pytest.mark.parametrize(
    "columns",
    [
        {"truth": TRUTH, "answer": SAID},
        {"Trial Type": [t.replace("non_match", "Distractor") for t in TRUTH], "Response": np.array(SAID, bool)},
        {"truth": TRUTH, "correct": [1.0, 1, 1, 0, 0, 1, 0, 1, 1, 1]},
        {"trial_type": OUTCOMES + ["correct rejection"] * 3},
        {"trial_type": TRUTH, "outcome": [o.split(" ", 1)[-1] for o in OUTCOMES] + ["correct rejection"] * 3},
    ],
)
@pytest.mark.parametrize("separator", [None, ",", ";", "\t"])
def test_a_persons_answers_are_scored_in_any_of_their_forms(columns, separator, tmp_path):
    table = pd.DataFrame(columns).assign(Subject="007", n=2)
    table = pd.concat([pd.DataFrame({"Subject": ["007"], "n": 2}), table])  # a step too early to answer
    if separator:
        table.to_csv(tmp_path / "a.csv", sep=separator, index=False, encoding="utf-8-sig", na_rep="n/a")
        table = tmp_path / "a.csv"
    (row,) = nback.behaviour_table(table).itertuples()
    assert (row.Subject, row.n, row.hits, row.lure, row.no_lure, row.accuracy) == ("007", 2, 0.75, 0.5, 0.25, 0.7)
    assert row.d_prime == pytest.approx(norm.ppf(3.5 / 5) - norm.ppf(2.5 / 7))


def test_groups_keep_their_own_values_whatever_they_are_called():
    table = pd.DataFrame({"truth": TRUTH, "answer": SAID, "hits": ["1.1", "1.10"] * 5})
    assert nback.behaviour_table(table, by="truth").accuracy.tolist() == [0.5, 0.75, 0.75]
    assert nback.behaviour_table(table, by="hits").task_hits.tolist() == ["1.1", "1.10"]
    with pytest.warns(UserWarning, match="'Ann' and 'ANN' under subject are scored apart"):
        assert len(nback.behaviour_table(pd.concat({"Ann": table, "ANN": table}, names=["subject"]))) == 2


def test_whether_it_was_correct_counts_for_more_than_the_key():
    table = pd.DataFrame({"truth": [1, 0, 0, 0], "response": ["f", "f", None, None], "correct": [1, 0, 0, 1]})
    (row,) = nback.behaviour_table(table).itertuples()
    assert (row.hits, row.false_alarms, row.omissions, row.accuracy) == (1, 1 / 3, 0.25, 0.5)


def test_a_networks_answers_score_the_same_as_a_table(run):
    recording = nback.record(run, stages=["logits"])
    names = np.array(nback.RESPONSES)
    steps = recording.labels[["task", "n"]].assign(
        truth=names[recording.labels.response], answer=names[recording["logits"].argmax(-1).ravel()]
    )
    columns = ["task", "n", "accuracy", "hits", "false_alarms", "omissions", "d_prime", "criterion"]
    pd.testing.assert_frame_equal(nback.behaviour_table(steps)[columns], nback.behaviour_table([run])[columns])


@pytest.mark.parametrize(
    ("columns", "by", "cause"),
    [
        ({"key": ["f"]}, (), "give truth"),
        ({"truth": ["match"], "answer": ["f"]}, (), "the answer in row 0, 'f', is not understood"),
        ({"truth": ["match"], "answer": [-1]}, (), "'-1', is not understood"),
        ({"truth": ["match"]}, (), "add a column answer or correct"),
        ({"truth": [None], "answer": [1]}, (), "no row"),
        ({"truth": [1], "answer": [1], "response": [1]}, (), "could both be"),
        ({"truth": [1], "answer": [1]}, ["age"], "no column 'age'"),
    ],
)
def test_a_table_of_answers_that_is_unclear_is_refused(columns, by, cause):
    with pytest.raises(WmlibError, match=cause):
        nback.behaviour_table(pd.DataFrame(columns), by=by)


def test_the_published_events_give_the_published_false_alarms():
    try:
        folder = find_dataset("ds000148-2back-lures")
    except WmlibError as error:
        pytest.skip(str(error))
    events = pd.concat(pd.read_csv(path, sep="\t") for path in folder.rglob("*_events.tsv"))
    (row,) = nback.behaviour_table(events).itertuples()
    assert (round(row.lure, 3), round(row.no_lure, 3)) == (0.083, 0.014)


def naming(delays, **extra):
    """See an object, wait, and name its category when another appears."""
    rows = []
    for delay in delays:
        for category in "car", "chair":
            steps = [{"category": category}, *[{"category": "blank"}] * delay, {"response": category}]
            rows += [step | {"trial": f"{category}{delay}", "delay": delay} | extra for step in steps]
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def namer(smoke):
    config = smoke.replace(regime="STSF", feature="category", steps=150, responses=["car", "chair", "cup"])
    return nback.train(config, task=naming([1, 2]).drop(columns="delay"))[0]


def test_a_task_may_have_responses_of_its_own(namer, tmp_path):
    reopened = nback.load_run(namer.path)
    assert reopened.config.answers == ("no_action", "car", "chair", "cup")
    assert nback.record(reopened, "train", ["logits"])["logits"].shape[-1] == 4
    row = nback.behaviour_table([reopened], "train").iloc[0]
    assert row.accuracy > 0.95 and np.isnan(row.d_prime)

    naming([1]).drop(columns="delay").to_csv(tmp_path / "task.csv", index=False)
    command = ["nback", "train", "--preset", "smoke", "--regime", "STSF", "--feature", "category"]
    command += ["--task", str(tmp_path / "task.csv"), "--out", str(tmp_path / "runs")]
    assert main(command) == 1
    assert main([*command, "--responses", "car", "chair"]) == 0
    assert main(["nback", "analyze", str(tmp_path / "runs"), "--out", str(tmp_path / "out")]) == 0


def test_a_run_is_tested_on_another_table_whose_columns_are_kept(namer, tmp_path):
    table = naming([1, 9], seed="007", Note="=1+1")
    table["clock"] = range(len(table))
    table.to_csv(tmp_path / "longer.csv", index=False)
    trials = namer.trials("train", per_task=10, task=tmp_path / "longer.csv")
    assert trials.stimulus.shape == (12, 11)

    scores = nback.evaluate(namer, trials)
    assert scores.delay.tolist() == [1, 1, 9, 9] * 3 and "clock" not in scores
    assert scores.iloc[2][["task_trial", "task_seed", "seed", "Note"]].tolist() == ["car9", "007", 0, "=1+1"]
    assert scores.query("delay == 1").accuracy.mean() == 1
    labels = nback.record(namer, trials, ["cell"]).labels
    assert labels.query("trial == 1").clock.dropna().tolist() == [3, 4, 5]
    by_delay = nback.behaviour_table([namer], trials, by="delay").set_index("delay").accuracy
    assert by_delay.to_dict() == scores.groupby("delay").accuracy.mean().to_dict()
    flagged = nback.evaluate(namer, table.assign(long=table.delay > 1, task_trial=0))
    assert len(flagged) == 400 and flagged.columns.is_unique and set(flagged[~flagged.long].delay) == {1}


def test_trials_are_not_scored_by_a_run_with_other_responses(namer, run):
    with pytest.raises(WmlibError, match="other responses"):
        nback.evaluate(run, namer.trials())


def test_an_n_back_run_can_be_shown_a_blank(run):
    steps = [{"category": "car"}, {"category": "blank"}, {"category": "car", "response": "match"}]
    table = pd.DataFrame(steps).assign(trial=0, feature="category", n=2)
    seen = nback.record(run, table, ["cnn_features"])["cnn_features"]
    assert np.ptp(seen[:, 1], axis=0).max() == 0
    last_stimulus = run.model.reduce(run.features()[-1]).detach().numpy()
    assert not np.allclose(seen[0, 1], last_stimulus, atol=1e-3)
