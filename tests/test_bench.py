"""Runs through behaviour and geometry, and the reader's own cells, tasks and meshes."""

import dataclasses
import itertools

import numpy as np
import pandas as pd
import pytest
import torch
import trimesh
from PIL import Image, ImageOps
from scipy.stats import norm

from wmlib import WmlibError, nback, probes
from wmlib.cli import main
from wmlib.nback.analysis import geometry
from wmlib.nback.analysis.export import export_analysis
from wmlib.nback.data.meshes import read_mesh
from wmlib.nback.data.own_task import read_task


class ShiftRegister(torch.nn.Module):
    """Holds the last four locations, each at its age, and says match if the one `back` steps ago is on screen."""

    def __init__(self, back):
        super().__init__()
        self.back = back

    def forward(self, x, state):
        held = torch.cat([x[:, :4], x.new_zeros(len(x), 12) if state is None else state[:, :12]], dim=1)
        same = (held[:, :4] * held[:, 4 * self.back : 4 * self.back + 4]).sum(1, keepdim=True)
        state = torch.cat([held, same, x.new_zeros(len(x), 3)], dim=1)
        return state, state


@pytest.fixture
def planted(run, monkeypatch):
    """Makes a run of the location 2-back task whose memory is a shift register."""
    features = torch.zeros(len(run.stimuli.labels), 2048)
    features[:, :4] = torch.tensor(pd.get_dummies(run.stimuli.labels.location).to_numpy(np.float32))
    monkeypatch.setattr(nback.Run, "features", lambda _: features)

    def make(back=2):
        config = run.config.replace(regime="STSF", n=2, width=20, model="baseline")
        model = nback.build_model(config, cell=ShiftRegister(back)).requires_grad_(False)
        for tensor in model.parameters():
            tensor.zero_()
        model.reduce.linear.weight.copy_(torch.eye(20, 2048))
        model.classifier.weight[2, 16] = 20
        model.classifier.bias[1] = 10
        return dataclasses.replace(run, config=config, model=model, history=pd.DataFrame({"location": [1.0]}))

    return make


def test_a_perfect_observer_has_a_finite_d_prime(planted):
    row = nback.behaviour_table([planted()], per_task=100).iloc[0]
    assert row[["hits", "false_alarms", "omissions", "no_lure", "interference"]].tolist() == [1, 0, 0, 0, 0]
    assert row.d_prime == pytest.approx(2 * norm.ppf(200.5 / 201)) and row.criterion == pytest.approx(0)


@pytest.mark.parametrize(("back", "lure"), [(1, "lure_n_minus_1"), (3, "lure_n_plus_1")])
def test_an_observer_who_miscounts_falls_for_that_lure(planted, back, lure):
    row = nback.behaviour_table([planted(back)]).iloc[0]
    assert row[lure] == 1 and row.no_lure == 0 and abs(row.interference) < 0.1


def test_an_observer_of_the_wrong_property_shows_full_interference(planted):
    run = planted()
    row = nback.behaviour_table([dataclasses.replace(run, config=run.config.replace(feature="identity"))]).iloc[0]
    assert row.interference == 1 and abs(row.d_prime) < 0.25


def test_a_network_that_is_a_shift_register_comes_out_as_one(planted):
    tables = nback.geometry_tables([planted()], per_task=1200)
    free = tables["memory"].query("sequences == 'independent' and age < 4")
    found = probes.hypothesis(free).set_index("property").hypothesis
    assert found.to_dict() == {"location": "H2", "identity": "nothing held", "category": "nothing held"}
    swaps = tables["rotations"].query("age < 3").groupby("rotation").accuracy.mean()
    assert swaps["other position"] > 0.95 and swaps["other age"] < 0.4
    # At the comparison, half of the task's trials show the first item again: that alone looks like a recovery.
    encoded = tables["memory"].query("decoder == 'across time' and age == 2 and property == 'location'")
    assert encoded.groupby("sequences").accuracy.mean().tolist() == pytest.approx([0.25, 0.5], abs=0.05)
    pushed = tables["perturbation"].query("size in (0, 1)").groupby("direction", sort=False).match
    assert pushed.first().min() > 0.99 and pushed.last().normal < 0.01 < 0.7 < pushed.last().random

    measures = nback.geometry_measures(tables).iloc[0]
    truth = {"slot (H1)": 0, "age (H2)": 1, "one encoding space": 1, "relevant − unrelated, held": 1}
    truth |= {"recovery, independent items": 0, "recovery, task items": (0.5 - 0.25) / 0.75}
    truth |= {"rotation: own": 1, "rotation: other position": 1, "rotation: shuffled start": 1}
    assert measures[list(truth)].to_dict() == pytest.approx(truth, abs=0.08)
    assert measures["push: match"] < -0.3 and "transfer between tasks" not in measures


def test_no_view_is_in_two_folds_and_the_objects_stay(run):
    trials, rng = run.trials("train", 40), np.random.default_rng(0)
    folded = geometry._with_views_by_fold(run, trials, rng)
    before, after, free = (
        geometry._record(run, each).labels for each in (trials, folded, geometry._independent(folded, rng))
    )
    pd.testing.assert_frame_equal(before[list(nback.FEATURES)], after[list(nback.FEATURES)])
    assert (pd.concat([after, free]).groupby(["identity", "view"]).fold.nunique() == 1).all()


def test_a_run_that_did_not_learn_is_shown_and_left_out(run):
    with pytest.warns(UserWarning, match="did not learn its task"):
        tables = nback.geometry_tables([run])
    assert list(tables) == ["members"] and not tables["members"].learnt.any()
    with pytest.raises(WmlibError, match="there is nothing to measure"):
        nback.geometry_measures(tables)


def test_transfer_is_the_share_of_what_a_tasks_own_decoder_reads_above_chance(run):
    scores = {
        "train": ["a", "a"],
        "test": ["a", "b"],
        "accuracy": [0.85, 0.4],
        "recentred": [0.85, 0.7],
        "chance": 0.25,
    }
    row = nback.geometry_measures({"cross_task": run.tagged(pd.DataFrame(scores))}).iloc[0]
    assert row[["transfer between tasks", "transfer, recentred"]].tolist() == pytest.approx([0.25, 0.75])


def delayed_match():
    for sample, other in itertools.product(["car", "chair"], repeat=2):
        response = "match" if sample == other else "Non-match"
        yield [
            {"category": "blank"},
            {"category": sample},
            {"category": "blank"},
            {"category": other, "response": response},
        ]


class Halving(torch.nn.Module):
    def forward(self, features, task):
        return features.mul_(0.5).add_(0.1)


class TorchCell(torch.nn.GRUCell):
    def forward(self, x, state):
        state = super().forward(x, state)
        return state, state


def own(config):
    return nback.build_model(config, gate=Halving(), cell=TorchCell(config.width + config.task_size, config.width))


@pytest.fixture(scope="module")
def matching(smoke):
    return smoke.replace(regime="STSF", feature="category", steps=150, width=48)


def test_an_own_gate_cell_and_task_learn_reopen_and_go_through_every_analysis(matching, tmp_path):
    trained = nback.train(matching, [0, 1], model=own, out=tmp_path, task=delayed_match())
    runs = [nback.load_run(run.path, model=own) for run in trained]
    pd.testing.assert_frame_equal(nback.evaluate(runs[1]), nback.evaluate(trained[1]))
    assert nback.behaviour_table(runs, "train").d_prime.min() > 3
    runs = [dataclasses.replace(run, history=run.history.assign(category=1.0)) for run in runs]
    export_analysis(runs, tmp_path / "out", hidden_states=True)
    tables = {path.stem[6:]: pd.read_csv(path) for path in tmp_path.glob("out/*.csv")}
    assert set(tables) >= {
        "accuracy",
        "decoding",
        "memory",
        "rotations",
        "orthogonality",
        "perturbation",
        "trajectories",
    }
    assert np.allclose(tables["gates"].gate, 0.5) and set(tables["memory"]["item"]) == {1, 3}
    assert tables["decoding"].query("trained and property == 'category' and stage == 'hidden'").accuracy.min() > 0.75
    labels = probes.Recording.load(next(tmp_path.glob("out/*.nc"))).labels
    assert (labels.category.isna() == (labels.step % 2 == 0)).all()


def test_what_an_own_task_or_cell_does_not_allow_is_named(matching, tmp_path):
    never = (trial for trial in delayed_match() if trial[-1]["response"] != "match")
    runs = [nback.train(matching.replace(steps=1), task=task)[0] for task in (never, delayed_match())]
    assert runs[0].tags != runs[1].tags
    with pytest.warns(UserWarning, match="no perturbation table"):
        assert "memory" in nback.geometry_tables(runs[:1], 80, least=0)
    with pytest.warns(UserWarning, match="will take location for the task's feature"):
        nback.train(matching.replace(steps=1, feature="location"), task=delayed_match())
    with pytest.raises(WmlibError, match="takes 51 inputs"):
        nback.train(matching, model=lambda config: nback.build_model(config, cell=TorchCell(48, 48)), out=tmp_path)


def test_a_table_gives_the_trials_that_its_generator_does(matching, tmp_path, capsys):
    rows = [{"Trial": k, **row} for k, trial in enumerate(delayed_match()) for row in trial]
    pd.DataFrame(rows).to_csv(tmp_path / "task.csv", sep=";", index=False, encoding="utf-8-sig")
    settings = "--preset smoke --regime STSF --feature category --steps 2 --to-cache --task"
    assert main(["nback", "train", *settings.split(), str(tmp_path / "task.csv")]) == 0
    (run,) = nback.train(nback.preset("smoke", regime="STSF", feature="category", steps=2), task=delayed_match())
    assert capsys.readouterr().out.strip() == str(run.path)
    steps = nback.record(run).labels
    sample, test = (steps[steps.step == step].reset_index() for step in (1, 3))
    assert (test.response == 1 + (sample.category == test.category)).all() and set(test.split) == {"novel_view"}
    assert sample.location.nunique() == 4 and sample.identity.nunique() == 4


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (delayed_match, "as in task=mine"),
        ([], "has 0 rows"),
        ([[{"category": "cat", "response": "match"}]], "row 0 of the task, 'cat'"),
        ([[{"category": "car", "response": "yes"}]], "'yes'"),
        ([[{"category": "car", "response": "no action"}]], "1 trials show nothing, or ask for no response"),
        ([[{"category": "car", "identity": "chair/chair1", "response": "match"}]], "identity of another category"),
        ([[{"category": "car", "feature": "location", "response": "match"}]], "needs one feature out of category"),
        ([[{"category": "car", "step": 1, "response": "match"}] * 2], "repeats a step"),
        ([[{"category": "car", "response": "match"}] * 101], "the limit is 100"),
        ([itertools.repeat({"category": "car", "response": "match"})], "the limit is 100"),
    ],
)
def test_a_bad_task_is_named(matching, task, message):
    with pytest.raises(WmlibError, match=message):
        nback.train(matching, task=task)


@pytest.fixture
def read_saved_task(matching, tmp_path):
    def read(text, rename=None):
        stimuli = nback.load_stimuli(matching)
        labels = stimuli.picture_labels.replace({"category": rename or {}})
        (tmp_path / "task.csv").write_text(text.replace(" ", "\n"), "utf-8")
        return read_task(tmp_path / "task.csv", dataclasses.replace(stimuli, picture_labels=labels), matching.tasks)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "Block,TRIAL,Category,response 1,1,car, 1,1,car,match 2,1,car, 2,1,chair,non-match",
        "session,trial,step,category,response a,1,1,car, b,1,1,car, a,1,2,car,match b,1,2,chair,non_match",
        "trial,step,category,response 1,2,car,match 2,4,chair,non_match 1,1,car, 2,3,car,",
        "trial,location,category,response 1,NA,car,NA 1,NA,car,match 2,NA,car,NA 2,NA,chair,non_match",
    ],
)
def test_a_task_as_people_save_it(read_saved_task, text):
    clean = read_saved_task("trial,category,response 1,car 1,car,match 2,car 2,chair,non_match")
    assert clean.response.tolist() == [[0, 2], [0, 1]]
    np.testing.assert_equal(read_saved_task(text).arrays(), clean.arrays())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("trial,category,response 1,car,match 2,car,match 1,car,match", "line 4 .* earlier trial.* column block"),
        ("trial,step,category,response 1,1,car,match 2,2,car,match 1,3,car,match", "line 4 .* earlier trial"),
        ("trial,step,category,response 1,1,car,match 2,1,car,match 1,1,car,match", "line 4 .* column block"),
        ("block,trial,category,response 1,1,car,match ,2,car,match", "line 3 of the task has no block"),
        ("trial,category,Category,response 1,car,car,match", "'category' and 'Category'"),
        ("trial,category,response 1,NA,match", "line 2 of the task, 'NA': leave the cell empty"),
        ("Pilot trial;category;response 1;car;match", "title"),
    ],
)
def test_an_ambiguous_task_is_refused_with_its_cause(read_saved_task, text, cause):
    with pytest.raises(WmlibError, match=cause):
        read_saved_task(text)


@pytest.mark.parametrize(("folder", "typed"), [("NA", "NA"), ("cafe\u0301", "Caf\xe9")])
def test_a_category_is_found_whatever_it_is_called(read_saved_task, folder, typed):
    chair = read_saved_task("trial,category,response 1,chair,match").category.item()
    assert read_saved_task(f"trial,category,response 1,{typed},match", {"chair": folder}).category.item() == chair


@pytest.fixture
def meshes(tmp_path):
    for category, shape in ("box", trimesh.creation.box((1, 3, 1))), ("ball", trimesh.creation.icosphere(1)):
        (tmp_path / category / "b" / "models").mkdir(parents=True)
        shape.export(tmp_path / category / "b/models/model_normalized.obj")
        shape.visual.face_colors = (255, 0, 0, 255)
        shape.export(tmp_path / category / "a.ply")
    return nback.preset("smoke", dataset=tmp_path, novel_identities=0)


def test_meshes_are_drawn_upright_and_in_their_colours(meshes):
    def tallness(config):
        stimuli = nback.load_stimuli(config)
        assert stimuli.picture_labels.identity.unique().tolist() == ["ball/a", "ball/b", "box/a", "box/b"]
        red, grey = stimuli.pictures[8:12], stimuli.pictures[12:]
        assert red[..., 0].max() > 100 > red[..., 1:].max() and (grey[..., 0] == grey[..., 2]).all()
        return grey.any((2, 3)).sum() / grey.any((1, 3)).sum()

    assert tallness(meshes) > 1.5 and tallness(meshes.replace(up="z")) < 1


@pytest.mark.parametrize(
    ("material", "colour"),
    [("Kd 0 1 0", [0, 1, 0]), ("map_Kd red.png", [1, 0, 0]), ("Kd 0 0 1\nmap_Kd no.png", [0, 0, 1])],
)
def test_a_face_takes_its_materials_colour(tmp_path, material, colour):
    ImageOps.expand(Image.new("RGB", (12, 12), "red"), 2).save(tmp_path / "red.png")
    (tmp_path / "a.mtl").write_text(f"newmtl paint\n{material}\n")
    corners = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\n"
    (tmp_path / "a.obj").write_text(f"mtllib a.mtl\n{corners}usemtl paint\nf 1/1 2/2 3/3\n")
    assert read_mesh(tmp_path / "a.obj", "y")[1].tolist() == [colour]


@pytest.mark.parametrize(("name", "message"), [("a.ply", "cannot read the mesh"), ("a.stl", "both the identity a")])
def test_a_bad_mesh_is_named(meshes, tmp_path, name, message):
    (tmp_path / "box" / name).write_text("no mesh")
    with pytest.raises(WmlibError, match=message):
        nback.load_stimuli(meshes)
