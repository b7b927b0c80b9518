"""`wmlib nback train`, `grid` and `analyze`."""

import sys
from pathlib import Path
from typing import Any

import wmlib
from wmlib.cli.shared import FIGURE_FORMATS, Commands, add_command, add_group, add_train


def add_commands(commands: Commands) -> None:
    jobs = add_group(commands, "nback", "the working-memory study")
    _add_train(jobs)
    _add_grid(jobs)
    _add_analyze(jobs)


def _add_train(jobs: Commands) -> None:
    parser = add_train(
        jobs, train, lambda: wmlib.nback.Config, "specified, quadrants, scarce"
    )
    parser.add_argument(
        "--task", type=Path, help="a CSV table of trials to learn in place of N-back"
    )


def train(
    preset: str | None,
    seeds: list[int],
    out: Path,
    to_cache: bool,
    task: Path | None,
    **settings: Any,
) -> None:
    config = wmlib.nback.preset(preset, **settings)
    runs = wmlib.nback.train(config, seeds, out=None if to_cache else out, task=task)
    for run in runs:
        accuracies = run.history.filter(wmlib.nback.FEATURES).iloc[-1]
        scores = ", ".join(f"{name} {value:.1%}" for name, value in accuracies.items())
        summary = f"Seed {run.seed}, accuracy on validation views: {scores}"
        print(summary, file=sys.stderr)
        print(run.path)


def _add_grid(jobs: Commands) -> None:
    summary = "train every model, cell and regime into the cache"
    parser = add_command(jobs, "grid", grid, summary)
    parser.add_argument(
        "--profile", default="paper", help="smoke, laptop or paper (default: paper)"
    )
    parser.add_argument(
        "--seeds",
        nargs="+",
        type=int,
        default=range(5),
        help="a run for each (default: 0 to 4)",
    )
    parser.add_argument(
        "--part",
        action="store_true",
        help="only MTMF and the GRU's STSF",
    )


def grid(profile: str, seeds: list[int], part: bool) -> None:
    configs = wmlib.nback.grid(profile, full=not part)
    for run in wmlib.nback.train_many(configs, seeds):
        print(run.path)


def _add_analyze(jobs: Commands) -> None:
    summary = "write the behaviour, decoding, geometry and gates of runs"
    parser = add_command(jobs, "analyze", analyze, summary)
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="RUN", help="a run, or a folder of runs"
    )
    parser.add_argument(
        "--out", type=Path, required=True, help="where to write figures and tables"
    )
    parser.add_argument(
        "--dataset",
        type=Path,
        help="the folder of pictures, if it has moved since training",
    )
    parser.add_argument(
        "--format",
        dest="figure_format",
        choices=FIGURE_FORMATS,
        default="png",
        help="of the figures (default: png)",
    )
    parser.add_argument(
        "--hidden-states",
        action="store_true",
        help="also save them, with labels, as NetCDF",
    )


def analyze(
    paths: list[Path],
    out: Path,
    dataset: Path | None,
    figure_format: str,
    hidden_states: bool,
) -> None:
    from wmlib.core.runs import find_runs
    from wmlib.nback.analysis.export import export_analysis

    folders = [folder.resolve() for path in paths for folder in find_runs(path)]
    folders = list(dict.fromkeys(folders))  # a run that is named twice counts once
    runs = [wmlib.nback.load_run(folder, dataset=dataset) for folder in folders]
    export_analysis(runs, out, figure_format, hidden_states)
    print(f"Figures and tables are in {out}.")
