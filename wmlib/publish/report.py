"""What a notebook leaves behind: figures beside their tables, claims and a manifest."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from wmlib.core.cache import REVISIONS, lock
from wmlib.core.datasets import MissingDatasetError
from wmlib.core.errors import WmlibError
from wmlib.core.files import read_json, write_json
from wmlib.core.settings import get_profile
from wmlib.core.style import save_figure, use_style
from wmlib.core.tables import read_csv, write_csv
from wmlib.publish import layout
from wmlib.publish.claims import COLUMNS
from wmlib.publish.sentences import Prose, tell
from wmlib.publish.table_cache import Tables, cached_call


class _KeptFigure(NamedTuple):
    figure: Figure
    table: str
    caption: str


class Report:
    """One notebook's share of `figures/<profile>/`.

    Nothing is written until `finish`, so a notebook that fails or is interrupted
    leaves its earlier results whole.

    Parameters
    ----------
    notebook : str
        The notebook's name, such as "13_nback_decoding".
    profile : str, optional
        "smoke", "laptop" or "paper". By default `WMLIB_PROFILE`, else "laptop".
    out : str or Path, optional
        The folder to write to. By default `figures/<profile>`.

    Attributes
    ----------
    profile : Profile
        Its `name`, `seeds`, and how many `trials` and `episodes` to evaluate.
    folder : Path
        Where the results go.

    Examples
    --------
    >>> import pandas as pd, wmlib
    >>> report = wmlib.Report("40_mine", "smoke", out="results")
    >>> table = pd.DataFrame({"x": [1, 2], "y": [1, 4]})
    >>> report.figure("squares", table.plot("x").figure, table, "Two squares.")
    >>> report.finish()
    >>> sorted(path.name for path in report.folder.glob("squares.*"))
    ['squares.csv', 'squares.png']
    """

    def __init__(
        self, notebook: str, profile: str | None = None, out: str | Path | None = None
    ) -> None:
        self.notebook = notebook
        self.profile = get_profile(profile)
        self.folder = Path(out) if out else layout.figures_folder(self.profile.name)
        self._began = time.perf_counter()
        self._figures: dict[str, _KeptFigure] = {}
        self._tables: dict[str, pd.DataFrame] = {}
        self._claims: dict[str, pd.DataFrame] = {}
        self._runs: dict[str, dict[str, Any]] = {}
        self._skipped_datasets: set[str] = set()
        self._is_a_part = False  # of an experiment whose other rows are stored
        use_style()

    def runs(
        self,
        train: Callable[..., list[Any]],
        configs: Sequence[Any],
        seeds: Sequence[int] | None = None,
    ) -> list[Any]:
        """Train or fetch each configuration, and note it for the manifest.

        `train` is a study's. A dataset that is not on this machine is skipped aloud.
        """
        seeds = list(self.profile.seeds if seeds is None else seeds)
        runs = []
        for config in configs:
            with self._unless_missing(config.dataset):
                trained = train(config, seeds=seeds)
                runs += trained
                seconds = [round(run.history.seconds.iloc[-1]) for run in trained]
                self._runs[repr(config)] = {
                    "config": config.explicit(),
                    "seeds": seeds,
                    "training_seconds": seconds,
                }
        return runs

    def trained_on(self, runs: Sequence[Any]) -> str:
        """A sentence that says on which device `runs` were trained, and how long."""
        from wmlib.core.runs import DESCRIPTION  # it loads torch

        descriptions = [read_json(run.path / DESCRIPTION) for run in runs]
        devices = {one["provenance"]["hardware"] for one in descriptions}
        seconds = sum(run.history.seconds.iloc[-1] for run in runs)
        took = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} minutes"
        return Prose(
            f"Training took {took} in all, on: {' and '.join(sorted(devices))}."
        )

    def load(
        self, load: Callable[..., Any], datasets: Mapping[str, Any]
    ) -> dict[str, Any]:
        """`load(name, setting)` for each dataset that is on this machine."""
        loaded = {}
        for name, setting in datasets.items():
            with self._unless_missing(name):
                loaded[name] = load(name, setting)
        return loaded

    def cached(
        self, analysis: Callable[..., Tables], *arguments: Any, **options: Any
    ) -> Any:
        """`analysis(*arguments, **options)`, which gives a table or several by name.

        It is computed again when an argument changes, or your function, or a variable
        or another function that it names, or wmlib's revision. A change to a file
        that it reads would go unseen. The index is not kept, and at the `smoke`
        profile nothing is.
        """
        call = partial(analysis, *arguments, **options)
        return cached_call(call) if self.profile.keeps_tables else call()

    def table(self, name: str, table: pd.DataFrame) -> pd.DataFrame:
        """Keep `name`.csv. It is returned with the stored rows of skipped datasets."""
        path = self.folder / f"{name}.csv"
        if self._skipped_datasets and path.exists() and "dataset" in table:
            stored = read_csv(path)
            missing = self._skipped_datasets.difference(table.dataset)
            kept = stored[stored.dataset.isin(missing)]
            table = pd.concat([table, kept], ignore_index=True)
        self._tables[name] = table
        return table

    def with_stored(
        self, name: str, table: pd.DataFrame, by: list[str]
    ) -> pd.DataFrame:
        """`table`, and the rows of the folder's `name`.csv that it does not replace.

        Rows are told apart by the columns `by`. So a long experiment can be run in
        parts, on any machines, and the manifest keeps the runs of them all.
        """
        path = self.folder / f"{name}.csv"
        if not path.exists():
            return table
        stored = read_csv(path)
        kept = stored[~stored.set_index(by).index.isin(table.set_index(by).index)]
        self._is_a_part |= not kept.empty
        return pd.concat([table, kept], ignore_index=True)

    def figure(
        self, name: str, figure: Figure, table: str | pd.DataFrame, caption: str
    ) -> None:
        """Keep `name`.png. A notebook shows it, with `caption` as text under it.

        It was drawn from `table`, which is kept as `name`.csv, or else names a table
        that is kept already.
        """
        if isinstance(table, pd.DataFrame):
            self.table(name, table)
            table = name
        if table not in self._tables:
            raise WmlibError(
                f"the figure {name} is drawn from {table}: "
                "pass that to Report.table first"
            )
        self._figures[name] = _KeptFigure(figure, table, caption)
        _show_with_caption(caption)

    def claims(self, *ledgers: pd.DataFrame) -> pd.DataFrame:
        """Keep rows made by `wmlib.judge`, and return them in short."""
        rows = pd.concat(ledgers, ignore_index=True).assign(profile=self.profile.name)
        for claim_id, claim_rows in rows.groupby("id", sort=False):
            self._claims[str(claim_id)] = claim_rows
        condition = ["dataset", "recipe", "expected"]
        outcome = ["measured", "ci_low", "ci_high", "verdict"]
        return rows.set_index("claim")[condition + outcome].round(3)

    def verdicts(self, *ledgers: pd.DataFrame, unit: str = "") -> str:
        """Keep rows made by `wmlib.judge`, and tell each claim as a sentence.

        `unit` is "%" for an accuracy, "points" for a difference of two, or "" for a
        plain number. Rows that are stored already, as `paper_table("claims")` gives
        them, are told and not kept.
        """
        own = [ledger for ledger in ledgers if "notebook" not in ledger]
        if own:
            self.claims(*own)
        return tell(pd.concat(ledgers, ignore_index=True), unit)

    def finish(self) -> None:
        """Write all that was kept, and remove what this notebook no longer makes."""
        from wmlib.core.device import environment  # it loads torch

        part = self.folder / "parts" / f"{self.notebook}.json"
        earlier = read_json(part) if part.exists() else {"files": {}, "runs": []}
        files = self._write_tables_and_figures()
        for stale in earlier["files"].keys() - files.keys():
            (self.folder / Path(stale).name).unlink(missing_ok=True)
        if self._claims:
            write_csv(part.with_suffix(".csv"), pd.concat(self._claims.values()))
        else:
            part.with_suffix(".csv").unlink(missing_ok=True)

        # Stored rows that stay keep their runs, and their age.
        kept_runs = [
            run
            for run in earlier["runs"]
            if run["config"]["dataset"] in self._skipped_datasets
            or (self._is_a_part and not self._has_run(run["config"]))
        ]
        entry = {
            "notebook": self.notebook,
            "profile": self.profile.name,
            "revisions": earlier["revisions"] if kept_runs else REVISIONS,
            "runs": [*self._runs.values(), *kept_runs],
            "skipped": sorted(self._skipped_datasets),
            **environment(),
            "seconds": round(time.perf_counter() - self._began),
            "files": files,
        }
        write_json(part, entry)
        with lock(self.folder / "parts" / "merge"):
            _merge_manifest(self.folder)
            _merge_claims(self.folder)

    def _has_run(self, stored: dict[str, Any]) -> bool:
        """A stored configuration has lists for tuples, and lacks any newer setting."""
        configs = json.loads(json.dumps([run["config"] for run in self._runs.values()]))
        return any(config | stored == config for config in configs)

    def _write_tables_and_figures(self) -> dict[str, Any]:
        """Returns each file's entry in the manifest."""
        files: dict[str, Any] = {}
        for name, table in self._tables.items():
            write_csv(self.folder / f"{name}.csv", table)
            files[f"{name}.csv"] = {}
        for name, kept in self._figures.items():
            save_figure(kept.figure, self.folder / f"{name}.png")
            files[f"{name}.png"] = {
                "table": f"{kept.table}.csv",
                "caption": kept.caption,
            }
        return files

    @contextmanager
    def _unless_missing(self, dataset: str) -> Iterator[None]:
        """Skip the rest of the block, aloud, if it finds that its dataset is absent."""
        try:
            yield
        except MissingDatasetError as missing:
            if dataset not in self._skipped_datasets:
                message = f"Skipped, and its stored results are kept: {missing}"
                print(message, file=sys.stderr)
            self._skipped_datasets.add(dataset)


def _show_with_caption(caption: str) -> None:
    from IPython import get_ipython
    from IPython.display import display

    if not hasattr(get_ipython(), "kernel"):  # a script only saves its figures
        return
    plt.show()  # or the notebook would show it last, under its caption
    display(Prose(f"<small>{' '.join(caption.split())}</small>"))


def _merge_manifest(folder: Path) -> None:
    files, notebooks = {}, {}
    for path in sorted(folder.glob("parts/*.json")):
        part = read_json(path)
        for name, entry in part.pop("files").items():
            files[name] = entry | {"notebook": part["notebook"]}
        notebooks[part["notebook"]] = part
    manifest = {"format": 1, "files": files, "notebooks": notebooks}
    write_json(folder / "manifest.json", manifest)


def _merge_claims(folder: Path) -> None:
    paths = sorted(folder.glob("parts/*.csv"))
    ledgers = [read_csv(path).assign(notebook=path.stem) for path in paths]
    empty = pd.DataFrame(columns=[*COLUMNS, "notebook"])
    write_csv(folder / "claims.csv", pd.concat(ledgers) if ledgers else empty)
