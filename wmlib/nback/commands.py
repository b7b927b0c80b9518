"""What `wmlib nback train`, `grid` and `analyze` print."""

import sys
from pathlib import Path
from typing import Any

from wmlib import nback
from wmlib.core.runs import find_runs
from wmlib.nback.export import export_analysis


def train_command(
    preset: str | None, seeds: list[int], out: Path, to_cache: bool, task: Path | None, **settings: Any
) -> None:
    for run in nback.train(nback.preset(preset, **settings), seeds, out=None if to_cache else out, task=task):
        last = run.history.iloc[-1]
        scores = ", ".join(f"{name} {last[name]:.1%}" for name in nback.FEATURES if name in last)
        print(f"Seed {run.seed}, accuracy on validation views: {scores}", file=sys.stderr)
        print(run.path)


def grid_command(profile: str, seeds: list[int], part: bool) -> None:
    for run in nback.train_many(nback.grid(profile, full=not part), seeds):
        print(run.path)


def analyze_command(paths: list[Path], out: Path, dataset: Path | None, **options: Any) -> None:
    folders = dict.fromkeys(folder.resolve() for path in paths for folder in find_runs(path))
    export_analysis([nback.load_run(folder, dataset=dataset) for folder in folders], out, **options)
    print(f"Figures and tables are in {out}.")
