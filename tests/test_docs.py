import importlib
import re
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]


def test_the_quoted_forgetting_is_that_of_the_paper_table():
    table = pd.read_csv(ROOT / "figures/paper/nback_forgetting.csv")
    table = table.query("(task == 'location') != (property == 'location')")
    means = 100 * table.groupby(["dataset", "recipe", "step", "model"]).accuracy.mean()
    rows = re.findall(
        r"^\| (ETH-80|Renders) \| `(\w+)` \| (.*→.*) \|$", (ROOT / "docs/nback.md").read_text("utf-8"), re.MULTILINE
    )
    assert len(rows) == 4
    for dataset, recipe, cells in rows:
        pairs = (means[dataset.lower().replace("-", ""), recipe, step] for step in range(3))
        assert cells == " | ".join(f"{pair.baseline:.1f}% → {pair.channel:.1f}%" for pair in pairs)


def test_the_quoted_caveats_are_those_of_the_paper_tables():
    page, paper = (ROOT / "docs/nback.md").read_text("utf-8"), ROOT / "figures/paper"
    gated = pd.read_csv(paper / "nback_decoding_penalty.csv").query("model == 'channel'")
    read = gated.groupby(["width", "penalty"]).accuracy.mean()
    assert f"{read[256, 'tuned']:.1%} at 256 units and {read[128, 'tuned']:.1%} at 128" in page
    assert f"would read only {read[128, '10,000']:.1%}" in page
    novel = pd.read_csv(paper / "nback_accuracy.csv").query("split == 'novel_identity' and feature == 'identity'")
    novel = novel.groupby(["dataset", "recipe", "model"]).accuracy.mean()
    assert f"scores {100 * novel.min():.0f}–{novel.max():.0%}" in page
    gates = pd.read_csv(paper / "nback_gates.csv").query("recipe == 'adamw'")
    live = gates.groupby("dataset").live.mean()
    assert f"only {100 * live.min():.0f}–{live.max():.0%} of channels" in page
    needed = gates.query("dataset == 'eth80' and live and task == encodes").groupby("task").gate.mean()
    assert f"average {needed.location:.2f}, {needed.identity:.2f} and {needed.category:.2f}" in page


def test_the_quoted_few_shot_figures_are_those_of_the_paper_tables():
    table = pd.read_csv(ROOT / "figures/paper/fewshot_accuracy.csv").query("training == 'frozen'")
    means = 100 * table.groupby(["method", "dataset", table.backbone.str.split("[.-]").str[0], "shot"]).accuracy.mean()
    page = (ROOT / "docs/fewshot.md").read_text("utf-8")
    columns = ("omniglot", "conv4"), ("cifar-fs", "resnet18"), ("cifar-fs", "dinov2"), ("alphabets", "conv4")
    for method in "nearest_mean", "simpleshot", "fsct_cosine", "fsct_cosine_enhanced":
        quoted = re.findall(r"\d+\.\d+", re.search(rf"^\| `{method}` \|.*", page, re.MULTILINE)[0])
        measured = [means[(method, *column, shot)] for column in columns for shot in (1, 5)]
        assert list(map(float, quoted)) == pytest.approx(measured, abs=0.051)

    ours = pd.read_csv(ROOT / "figures/paper/fewshot_whitened.csv").query("backbone == 'resnet18.a1_in1k'")
    means = ours.query("shot == 1").set_index(["method", "views"]).accuracy
    fives = ours.query("shot == 5").set_index(["method", "views"]).accuracy
    for row in means.index:
        assert f"| {100 * means[row]:.1f} / {100 * fives[row]:.1f} |" in page
    readme = (ROOT / "README.md").read_text("utf-8")
    assert f"from {means['simpleshot', 1]:.1%} to {means['whitened_mean', 4]:.1%}" in readme
    assert f"same four crops of each picture, it has {means['simpleshot', 4]:.1%}" in readme


def test_the_quoted_share_of_real_photographs_is_that_of_the_paper_table():
    share = pd.read_csv(ROOT / "figures/paper/ink_transfer.csv").set_index(["dataset", "way"]).accuracy["mlhme-photos"]
    for page in "README.md", "wmlib/ink/shipped/MODEL_CARD.md":
        assert f"reads {share.pixels:.0%} of a collection of school work" in (ROOT / page).read_text("utf-8")


def test_the_quoted_exprates_are_those_of_the_paper_table():
    table = pd.read_csv(ROOT / "figures/paper/ink_scores.csv").query("model == 'shipped'").set_index("dataset")
    quoted = f"{table.exprate.crohme2014:.1f}% of CROHME 2014 and {table.exprate.crohme2016:.1f}% of CROHME 2016"
    for page in "README.md", "wmlib/ink/shipped/MODEL_CARD.md":
        assert quoted in (ROOT / page).read_text("utf-8")


def test_the_quoted_extensions_and_easy_task_are_those_of_the_paper_tables():
    text = (ROOT / "docs/handwriting.md").read_text("utf-8").replace("−", "-")
    quoted = re.findall(r"\| (\S+) ± (\S+) \| (\S+) ± (\S+) \|$", text, re.MULTILINE)
    table = pd.read_csv(ROOT / "figures/paper/ink_extensions.csv").query("rung != below and rung != 'slim, seed 1'")
    changes = 100 * table.filter(regex="_gain|_margin").to_numpy()
    assert [float(number) for row in quoted for number in row] == pytest.approx(changes.ravel(), abs=0.051)

    curve = pd.read_csv(ROOT / "figures/paper/ink_specified.csv").set_index("step").exprate
    assert f"reads {curve[600]:.0%} after 600 steps and {curve.iloc[-1]:.0%} after the last" in text
    assert f"as low as {curve.loc[600:].min():.0%}" in text


def test_claims_md_is_the_ledger():
    ledger, page = pd.read_csv(ROOT / "figures/paper/claims.csv"), (ROOT / "CLAIMS.md").read_text("utf-8")
    rows = [
        line.split(" | ") for line in page.splitlines() if re.search(r"\| (holds|fails|inconclusive|untested) \|", line)
    ]
    assert len(rows) == len(ledger) and ledger[ledger.verdict != "untested"].id.nunique() >= 28
    for cells, row in zip(rows, ledger.itertuples(), strict=True):
        assert row.verdict in cells
        assert row.verdict == "untested" or float(cells[4]) == pytest.approx(row.measured, rel=1e-3)
        assert f"(notebooks/{row.notebook}.ipynb)" in page and (ROOT / f"notebooks/{row.notebook}.ipynb").exists()


def test_the_quoted_effect_of_noise_is_that_of_the_paper_table():
    table = pd.read_csv(ROOT / "figures/paper/nback_controls.csv").query("recipe == 'muon + noise 1'")
    means = table.groupby("model").unrelated.mean()
    quoted = f"| {100 * means.baseline:.1f} → {100 * means.channel:.1f} |"
    assert quoted in (ROOT / "docs/capacity.md").read_text("utf-8")


def test_the_quoted_worth_of_the_gate_is_that_of_the_paper_tables():
    readme, paper = (ROOT / "README.md").read_text("utf-8"), ROOT / "figures/paper"
    capacity = pd.read_csv(paper / "nback_capacity.csv")
    means = capacity.query("bottleneck == 1").groupby("model")[["accuracy", "unrelated"]].mean()
    for value in means.accuracy, means.unrelated:
        assert f"from {value.baseline:.1%} to {value.channel:.1%}" in readme
    longer = pd.read_csv(paper / "nback_capacity_longer.csv").query("bottleneck == 1").accuracy.mean()
    assert f"reaches {means.accuracy.blind:.1%}, and a baseline that trains three times as long {longer:.1%}" in readme


def test_the_preset_scarce_is_the_point_that_validation_picks():
    from wmlib import nback

    means = pd.read_csv(ROOT / "figures/paper/nback_capacity.csv").pivot_table("validation", "recipe", "model")
    solved = means[means.channel >= 0.98]
    assert (solved.channel - solved.baseline).idxmax() == nback.preset("scarce").recipe_name


def test_the_readmes_other_findings_are_those_of_the_paper_tables():
    readme, claims = (ROOT / "README.md").read_text("utf-8"), pd.read_csv(ROOT / "figures/paper/claims.csv")
    alignment = pd.read_csv(ROOT / "figures/paper/ink_alignment.csv").set_index(["dataset", "model", "layer"])
    share, chance = alignment.loc[("crohme2014", "trained", "all"), ["share", "chance"]]
    assert f"{share:.0%} of it falls on the token's own strokes, where chance is {chance:.0%}" in readme
    assert f"{claims[claims.verdict != 'untested'].id.nunique()} of {claims.id.nunique()} claims" in readme
    second_hand = claims[(claims.verdict != "untested") & claims.source.str.contains("summaries")]
    assert f"Of the measured ones, {second_hand.id.nunique()} rest on summaries" in readme
    for finding, ids in {
        "does not gain 5 points in any condition, and none of its four parts gives its share": "fewshot.gain",
        "With room to spare it gains nothing": "nback.generalises_",
        "It is not the state of the art": "ink.best_",
    }.items():
        verdicts = set(claims[claims.id.str.startswith(ids)].verdict)
        assert finding in readme and verdicts and "holds" not in verdicts


@pytest.mark.parametrize("package", ["", ".core", ".sweep", ".nback", ".probes", ".fewshot", ".ink"])
def test_every_public_name_exists_and_is_in_the_manual(package):
    module, page = importlib.import_module(f"wmlib{package}"), (ROOT / "docs/api.md").read_text("utf-8")
    for name in module.__all__:
        assert hasattr(module, name) and re.search(rf"[`.]{name}[`(]", page), name


def test_every_link_of_the_manual_leads_somewhere():
    for page in ROOT / "README.md", *ROOT.glob("docs/*.md"):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], page
