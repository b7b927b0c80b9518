"""What a notebook leaves behind: figures beside their tables, claims, and manifest entries."""

import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from wmlib.core import layout
from wmlib.core.cache import digest, lock
from wmlib.core.claims import COLUMNS
from wmlib.core.datasets import MissingDatasetError
from wmlib.core.errors import WmlibError
from wmlib.core.files import read_json, write_csv, write_json
from wmlib.core.profiles import get_profile
from wmlib.core.provenance import REVISIONS, environment, package_and_datasets
from wmlib.core.style import save_figure, use_style
from wmlib.core.table_cache import Tables, cached_tables


class Report:
    """One notebook's share of `figures/<profile>/`. Nothing is written until `finish`.

    So a notebook that fails or is interrupted leaves its earlier results whole.
    """

    def __init__(self, notebook: str, profile: str | None = None, out: str | Path | None = None) -> None:
        self.notebook, self.profile = notebook, get_profile(profile)
        self.folder = Path(out) if out else layout.figures_folder(self.profile.name)
        self._began = time.perf_counter()
        self._figures: dict[str, tuple[Figure, str, str]] = {}
        self._tables: dict[str, pd.DataFrame] = {}
        self._claims: dict[str, pd.DataFrame] = {}
        self._runs: dict[str, dict[str, Any]] = {}
        self._skipped: set[str] = set()
        self._so_far = [self.profile.name, package_and_datasets()]  # what a cached table may depend on
        use_style()

    def runs(
        self, train: Callable[..., list[Any]], configs: Sequence[Any], seeds: Sequence[int] | None = None
    ) -> list[Any]:
        """Train or fetch each configuration, and note it for the manifest. A missing dataset is skipped aloud."""
        seeds, runs = list(self.profile.seeds if seeds is None else seeds), []
        for config in configs:
            with self._unless_missing(config.dataset):
                runs += (trained := train(config, seeds=seeds))
                self._so_far += [run.path.name for run in trained]
                seconds = [round(run.history.seconds.iloc[-1]) for run in trained]
                self._runs[repr(config)] = {"config": config.explicit(), "seeds": seeds, "training_seconds": seconds}
        return runs

    @contextmanager
    def _unless_missing(self, dataset: str) -> Iterator[None]:
        """If the block finds that its dataset is not on this machine, it is skipped aloud."""
        try:
            yield
        except MissingDatasetError as missing:
            if dataset not in self._skipped:
                print(f"Skipped, and its stored results are kept: {missing}", file=sys.stderr)
            self._skipped.add(dataset)

    def load(self, load: Callable[..., Any], datasets: Mapping[str, Any]) -> dict[str, Any]:
        """`load(name, setting)` for each dataset that is on this machine."""
        loaded = {}
        for name, setting in datasets.items():
            with self._unless_missing(name):
                loaded[name] = load(name, setting)
        return loaded

    def cached(self, analysis: Callable[..., Tables], *arguments: Any, **options: Any) -> Any:
        """`analysis(*arguments, **options)`, which gives a table or several by name. The index is not kept.

        It is computed again if wmlib, a run, or any cell that the kernel has executed so far differs. An edit to
        another file of yours would go unseen. Outside a notebook, nothing is kept.
        """
        if not any(cells := getattr(sys.modules["__main__"], "In", ())):  # nbval's kernel keeps no history either
            return analysis(*arguments, **options)
        # No table depends on the folder for the figures, which papermill injects as a line of code.
        cells = [re.sub(r"\nout = .*", "", cell) if cell.startswith("# Parameters\n") else cell for cell in cells]
        self._so_far.append("another table")
        return cached_tables(digest(cells, self._so_far, environment()), lambda: analysis(*arguments, **options))

    def table(self, name: str, table: pd.DataFrame) -> pd.DataFrame:
        """Keep `name`.csv. Returns the table, with the stored rows of any dataset that was skipped."""
        self._tables[name] = self._with_skipped(table, self.folder / f"{name}.csv")
        return self._tables[name]

    def figure(self, name: str, figure: Figure, table: str, caption: str) -> None:
        """Write `caption` under the figure, and keep it as `name`.png. `table` names what it was drawn from."""
        if table not in self._tables:
            raise WmlibError(f"the figure {name} is drawn from {table}: pass that to Report.table first")
        figure.supxlabel(caption, fontsize=8.5, color="0.25", wrap=True)
        self._figures[name] = figure, table, caption

    def claims(self, *ledgers: pd.DataFrame) -> pd.DataFrame:
        """Keep rows made by `wmlib.judge`, and return them in short."""
        rows = pd.concat(ledgers, ignore_index=True).assign(profile=self.profile.name)
        self._claims |= {str(claim): own for claim, own in rows.groupby("id", sort=False)}
        shown = rows[["claim", "dataset", "recipe", "expected", "measured", "ci_low", "ci_high", "verdict"]]
        return shown.set_index("claim").round(3)

    def finish(self) -> None:
        part = self.folder / "parts" / f"{self.notebook}.json"
        earlier = read_json(part) if part.exists() else {"files": {}, "runs": []}
        files: dict[str, Any] = {f"{name}.csv": {} for name in self._tables}
        for name, table in self._tables.items():
            write_csv(self.folder / f"{name}.csv", table)
        for name, (figure, source, caption) in self._figures.items():
            save_figure(figure, self.folder / f"{name}.png")
            files[f"{name}.png"] = {"table": f"{source}.csv", "caption": caption}
        for stale in earlier["files"].keys() - files.keys():
            (self.folder / Path(stale).name).unlink(missing_ok=True)

        claims = part.with_suffix(".csv")
        if self._claims:
            write_csv(claims, pd.concat(self._claims.values()))
        else:
            claims.unlink(missing_ok=True)
        # Rows that were kept from a skipped dataset keep their runs, and their age.
        kept = [run for run in earlier["runs"] if run["config"]["dataset"] in self._skipped]
        revisions = earlier["revisions"] if kept else REVISIONS
        made = {"notebook": self.notebook, "profile": self.profile.name, "revisions": revisions}
        made |= {"runs": [*self._runs.values(), *kept], "skipped": sorted(self._skipped), **environment()}
        write_json(part, made | {"seconds": round(time.perf_counter() - self._began), "files": files})
        _merge(self.folder)

    def _with_skipped(self, table: pd.DataFrame, stored: Path) -> pd.DataFrame:
        if not (self._skipped and stored.exists() and "dataset" in table):
            return table
        rows = pd.read_csv(stored)
        return pd.concat([table, rows[rows.dataset.isin(self._skipped)]], ignore_index=True)


def _merge(folder: Path) -> None:
    with lock(folder / "parts" / "merge"):
        parts = [read_json(path) for path in sorted(folder.glob("parts/*.json"))]
        files = {
            name: entry | {"notebook": part["notebook"]} for part in parts for name, entry in part["files"].items()
        }
        notebooks = {part["notebook"]: {key: part[key] for key in part if key != "files"} for part in parts}
        write_json(folder / "manifest.json", {"format": 1, "files": files, "notebooks": notebooks})
        ledgers = [pd.read_csv(path).assign(notebook=path.stem) for path in sorted(folder.glob("parts/*.csv"))]
        write_csv(
            folder / "claims.csv", pd.concat(ledgers) if ledgers else pd.DataFrame(columns=[*COLUMNS, "notebook"])
        )


def paper_table(name: str) -> pd.DataFrame:
    """A committed `paper` table. Its `attrs["label"]` says where it is from, and whether it is stale."""
    path = layout.PAPER_TABLES / f"{name}.csv"
    if not path.exists():
        known = ", ".join(sorted(table.stem for table in layout.PAPER_TABLES.glob("*.csv")))
        raise WmlibError(f"there is no paper table {name!r}: choose from {known}")
    manifest = read_json(layout.PAPER_TABLES / "manifest.json")
    owner = manifest["files"].get(path.name)  # the ledger has none: every notebook adds to it
    makers = [manifest["notebooks"][owner["notebook"]]] if owner else manifest["notebooks"].values()
    studies = [study for study in REVISIONS if name.startswith(study) or not owner]
    stale = any(
        made["revisions"].get(study, REVISIONS[study]) < REVISIONS[study] for made in makers for study in studies
    )
    table = pd.read_csv(path)
    table.attrs["label"] = "Stored results of the paper profile" + (" (stale: made by older code)" if stale else "")
    return table
