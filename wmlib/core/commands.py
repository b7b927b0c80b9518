"""What the commands that belong to no study print. Each imports only what it needs, so that it starts quickly."""

from pathlib import Path

import wmlib


def figures_command(profile: str | None, out: Path | None, only: list[str], jobs: int | None) -> None:
    from wmlib.core.figures import make_figures

    make_figures(profile, out, [prefix for given in only for prefix in given.split(",") if prefix], jobs)


def notebooks_command(folder: Path) -> None:
    from wmlib.core.notebooks import copy_notebooks

    copy_notebooks(folder)


def table_command(name: str, form: str) -> None:
    from wmlib.core.export import FORMATS
    from wmlib.core.tables import read_table

    is_file = name.lower().endswith(".csv")
    table = read_table(name, missing=()).reset_index(drop=True) if is_file else wmlib.paper_table(name)
    print(FORMATS[form](table), end="")


def cache_command(job: str, kinds: list[str]) -> None:
    from wmlib.core.cache import cache_folder
    from wmlib.core.cache_tools import cache_contents, clear_cache

    if job == "clear":
        clear_cache(kinds)
    print(cache_folder())
    for kind, (entries, size) in cache_contents().items():
        print(f"{kind:10}{entries:6} entries{size / 1e6:10.1f} MB")
