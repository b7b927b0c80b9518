"""`wmlib fewshot train`, `evaluate` and `classify`."""

from __future__ import annotations

import sys
import warnings
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import wmlib
from wmlib.cli.shared import (
    Commands,
    Parser,
    add_command,
    add_group,
    add_train,
    complain,
)
from wmlib.core.errors import WmlibError
from wmlib.core.files import check_writable

if TYPE_CHECKING:
    import pandas as pd

    from wmlib.fewshot import Run

_MOST_CONFUSIONS_PRINTED = 20
# What `evaluate --out` writes.
_RUN_RESULTS = ["episodes.csv"]
_FOLDER_RESULTS = ["leave_one_out.csv", "confusions.csv", "confusions.png"]


def add_commands(commands: Commands) -> None:
    jobs = add_group(commands, "fewshot", "the few-shot study")
    add_train(jobs, train, lambda: wmlib.fewshot.Config, "specified, authors")
    _add_evaluate(jobs)
    _add_classify(jobs)


def _add_evaluate(jobs: Commands) -> None:
    summary = "score runs on episodes, or test a folder of examples"
    parser = add_command(jobs, "evaluate", evaluate, summary)
    parser.add_argument(
        "path",
        type=Path,
        metavar="DIR",
        help="a run, a folder of runs or of class folders, or a CSV file of labels",
    )
    parser.add_argument("--out", type=Path, help="a folder for the full tables")
    _add_model_flags(parser)

    add = parser.add_argument_group("the episodes that runs are scored on").add_argument
    add("--split", help="train, validation or test (default: test)")
    add("--episodes", dest="count", type=int, help="how many (default: 600)")
    add("--way", type=int, help="classes in each (default: 5)")
    add("--shots", "--shot", nargs="+", type=int, help="of each class (default: 1 5)")
    add("--queries", type=int, help="of each class (default: 15)")
    add("--dataset", help="another dataset, or the run's own folder if it has moved")


def _add_classify(jobs: Commands) -> None:
    summary = "label pictures from a few examples, and print CSV"
    parser = add_command(jobs, "classify", classify, summary)
    parser.add_argument(
        "support",
        type=Path,
        metavar="SUPPORT_DIR",
        help="a folder of examples for each class, or a CSV file of file,label",
    )
    parser.add_argument(
        "query",
        type=Path,
        metavar="QUERY_DIR",
        help="the pictures to label, one picture, or a CSV file of those to score",
    )
    parser.add_argument(
        "--reject",
        action="store_true",
        help="answer 'none of these' for a picture unlike them all",
    )
    parser.add_argument(
        "--threshold",
        type=float,
        help="reject the pictures whose match is below this (--details shows it)",
    )
    parser.add_argument(
        "--details",
        action="store_true",
        help="add the best guess, the runner-up, the match and the nearest example",
    )
    parser.add_argument(
        "--score",
        action="store_true",
        help="say how many answers are right, by the class folders in QUERY_DIR",
    )
    parser.add_argument(
        "--truth",
        type=Path,
        metavar="CSV",
        help="score against this file of file,label for the pictures in QUERY_DIR",
    )
    _add_model_flags(parser)


def _add_model_flags(parser: Parser) -> None:
    parser.add_argument(
        "--labels",
        type=Path,
        metavar="CSV",
        help="a file of file,label for the examples, in place of class folders",
    )
    model = parser.add_mutually_exclusive_group()
    model.add_argument(
        "--run", type=Path, help="your own run, in place of the ready-trained one"
    )
    model.add_argument(
        "--backbone",
        help="dinov2-small or resnet18 (default: the first, if transformers is there)",
    )
    parser.add_argument(
        "--backbone-file",
        type=Path,
        help="the backbone's weights, for use without the model hub",
    )


def train(
    preset: str | None, seeds: list[int], out: Path, to_cache: bool, **settings: Any
) -> None:
    config = wmlib.fewshot.preset(preset, **settings)
    for run in wmlib.fewshot.train(config, seeds, out=None if to_cache else out):
        last_scores = run.history.iloc[-1].filter(like="-shot")
        scores = ", ".join(f"{name} {score:.1%}" for name, score in last_scores.items())
        _note(f"Seed {run.seed}, accuracy on validation classes: {scores}")
        print(run.path)


def classify(
    support: Path,
    query: Path,
    score: bool,
    truth: Path | None,
    labels: Path | None,
    run: Path | None,
    backbone: str | None,
    backbone_file: Path | None,
    **options: Any,
) -> int:
    from wmlib.core.tables import csv_text

    _example_files(support, labels)  # a wrong folder is refused before any download
    chosen = _choose_run(run, backbone, backbone_file)
    table = wmlib.fewshot.classify(
        support, query, chosen, labels=labels, truth=truth or score, **options
    )
    _name_model(chosen)
    answers = table[table.error.isna()].drop(columns="error")
    print(csv_text(answers.round(4)), end="")
    errors = table.error.dropna()
    for error in errors:
        complain(error)
    if "threshold" in table.attrs:
        _note(f"A match below {table.attrs['threshold']:.3f} is rejected.")
    if "correct" in table and len(answers):
        _note_score(table)
    return 1 if len(errors) else 0


def _note_score(table: pd.DataFrame) -> None:
    (row,) = wmlib.fewshot.score(table).itertuples()
    _note(
        f"Accuracy: {row.accuracy:.1%} ({row.right} of {row.pictures} pictures; "
        f"95% interval {row.ci_low:.1%} to {row.ci_high:.1%})"
    )
    if unknown := table.attrs["unknown"]:
        names = ", ".join(map(repr, unknown[:_MOST_CONFUSIONS_PRINTED]))
        _note(f"Right only if rejected, since they have no examples: {names}")


def evaluate(
    path: Path,
    out: Path | None,
    labels: Path | None,
    run: Path | None,
    backbone: str | None,
    backbone_file: Path | None,
    dataset: str | None,
    **episode_flags: Any,
) -> None:
    """`path` holds either runs, to score on episodes, or pictures, to leave one out."""
    from wmlib.core.runs import find_runs

    episodes = {
        name: value for name, value in episode_flags.items() if value is not None
    }
    if out:
        check_writable(out)
    if _holds_runs(path):
        if run or backbone or labels:
            raise WmlibError(
                f"{path} is a run, with its own backbone: "
                "--run, --backbone and --labels are for a folder of pictures"
            )
        runs = [
            wmlib.fewshot.load_run(folder, None, dataset, backbone_file)
            for folder in find_runs(path)
        ]
        _evaluate_runs(runs, episodes, out)
    elif (episodes or dataset) and path.exists():
        raise WmlibError(
            f"{path} is no run, and each of its pictures is left out in turn: "
            "drop the episodes' settings"
        )
    else:
        examples = _example_files(path, labels)
        if out:
            _check_out(out, path, [*examples, labels or path])
        _evaluate_folder(path, labels, _choose_run(run, backbone, backbone_file), out)


def _holds_runs(path: Path) -> bool:
    from wmlib.core.runs import CHECKPOINT, DESCRIPTION

    patterns = [DESCRIPTION, CHECKPOINT, f"*/{DESCRIPTION}", f"*/{CHECKPOINT}"]
    return any(list(path.glob(pattern)) for pattern in patterns)


def _evaluate_runs(runs: list[Run], episodes: dict[str, Any], out: Path | None) -> None:
    import pandas as pd

    from wmlib.core.tables import write_csv

    for run in runs:
        if out and run.config.is_folder:
            _check_out(out, Path(run.config.dataset), examples=[])

    # Only the seeds of one configuration, trained on the same data, are averaged.
    groups = defaultdict(list)
    for run in runs:
        data_digest = run.path.name.rpartition("-")[2]
        groups[run.config, data_digest].append(run)
    tables = [
        wmlib.fewshot.episode_table(seeds, **episodes).assign(run=seeds[0].path.name)
        for seeds in groups.values()
    ]
    table = pd.concat(tables, ignore_index=True)

    by = ["dataset", "backbone", "training", "run", "way", "shot"]
    for row in wmlib.summarise(table, by, over=("seed", "episode")).itertuples():
        interval = f"95% interval {row.ci_low:.2%} to {row.ci_high:.2%}"
        if pd.isna(row.ci_low):
            interval = "too few episodes for an interval"
        print(
            f"{row.run} on {row.dataset}, {row.way}-way {row.shot}-shot: "
            f"{row.accuracy:.2%} ({interval}; seeds: {row.repeats})"
        )
    if out:
        write_csv(out / "episodes.csv", table)
        _remove_earlier_results(out, _FOLDER_RESULTS)


def _evaluate_folder(
    folder: Path, labels: Path | None, run: Run, out: Path | None
) -> None:
    from wmlib.core.style import save_figure, use_style
    from wmlib.core.tables import write_csv

    table = wmlib.fewshot.leave_one_out(folder, run, labels=labels)
    mistakes = wmlib.fewshot.confusions(table)
    _name_model(run)
    _print_accuracy(table)
    _print_confusions(mistakes)
    if out:
        use_style()
        write_csv(out / "leave_one_out.csv", table)
        write_csv(out / "confusions.csv", mistakes)
        save_figure(wmlib.fewshot.plot_confusion(table), out / "confusions.png")
        _remove_earlier_results(out, _RUN_RESULTS)


def _check_out(out: Path, folder: Path, examples: list[Path]) -> None:
    from wmlib.fewshot.data.pictures import check_outside

    check_outside(out, folder.expanduser())
    results = {out.resolve() / name for name in _FOLDER_RESULTS}
    for example in examples:
        if example.resolve() in results:  # by way of a link
            raise WmlibError(f"{example} would be overwritten: give another --out")


def _remove_earlier_results(out: Path, names: list[str]) -> None:
    for path in (out / name for name in names):
        if path.is_file():
            path.unlink()
            _note(f"Removed {path}, which was from an earlier evaluation.")


def _print_accuracy(table: pd.DataFrame) -> None:
    correct = table.correct
    print(
        f"Leave-one-out accuracy: {correct.mean():.1%} "
        f"({correct.sum()} of {len(table)} pictures)"
    )
    classes = table.groupby("label", sort=False)
    by_class = classes.correct.agg(right="sum", pictures="size", share="mean")
    print(f"With every class counted equally: {by_class.share.mean():.1%}")
    worst_first = by_class.sort_values("share", kind="stable")
    for name, right, pictures, share in worst_first.itertuples():
        print(f"  {share:6.1%}  {name} ({right} of {pictures})")
    if untested := table.attrs["untested"]:
        names = ", ".join(map(repr, untested))
        print(f"Not tested, with 1 picture where 2 are needed: {names}")


def _print_confusions(mistakes: pd.DataFrame) -> None:
    print("Confused classes:" if len(mistakes) else "No classes were confused.")
    commonest = mistakes.head(_MOST_CONFUSIONS_PRINTED)
    for label, predicted, pictures, of in commonest.itertuples(index=False):
        print(f"  {label!r} was taken for {predicted!r}: {pictures} of {of}")
    if len(mistakes) > len(commonest):
        print(f"  and {len(mistakes) - len(commonest)} more pairs, which --out writes")


def _example_files(folder: Path, labels: Path | None) -> list[Path]:
    from wmlib.fewshot.data.labelled import example_files
    from wmlib.fewshot.data.pictures import all_paths

    with warnings.catch_warnings(action="ignore"):  # the work itself gives them
        return all_paths(example_files(folder, labels))


def _choose_run(
    run: Path | None, backbone: str | None, backbone_file: Path | None
) -> Run:
    if run:
        return wmlib.fewshot.load_run(run, backbone_file=backbone_file)
    return wmlib.fewshot.default_run(backbone, backbone_file)


def _name_model(run: Run) -> None:
    _note(f"The model is {run.config.method} on {run.config.backbone}.")


def _note(message: str) -> None:
    print(message, file=sys.stderr)
