"""The `wmlib` command. It parses arguments and calls the library, which is imported only when needed."""

import argparse
import sys
import typing
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import wmlib
from wmlib.core.errors import WmlibError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise WmlibError(f"{message}: see {self.prog} --help")


def _figures(profile: str | None, out: Path | None, only: list[str]) -> None:
    from wmlib.core.notebooks import make_figures

    make_figures(profile, out, [prefix for given in only for prefix in given.split(",") if prefix])


def _notebooks(folder: Path) -> None:
    from wmlib.core.notebooks import copy_notebooks

    copy_notebooks(folder)


def _nback_train(preset: str | None, seeds: list[int], out: Path, to_cache: bool, **settings: Any) -> None:
    from wmlib import nback

    for run in nback.train(nback.preset(preset, **settings), seeds, out=None if to_cache else out):
        last = run.history.iloc[-1]
        scores = ", ".join(f"{name} {last[name]:.1%}" for name in nback.FEATURES if name in last)
        print(f"Seed {run.seed}, accuracy on validation views: {scores}", file=sys.stderr)
        print(run.path)


def _nback_analyze(paths: list[Path], out: Path, dataset: Path | None, figure_format: str, hidden_states: bool) -> None:
    from wmlib.core.runs import find_runs
    from wmlib.nback import load_run
    from wmlib.nback.export import export_analysis

    folders = dict.fromkeys(folder.resolve() for path in paths for folder in find_runs(path))
    export_analysis([load_run(folder, dataset=dataset) for folder in folders], out, figure_format, hidden_states)
    print(f"Figures and tables are in {out}.")


def _add_settings(parser: argparse.ArgumentParser, config: type) -> None:
    """A flag for each field of a configuration, with the field's annotation as its help."""
    group = parser.add_argument_group("settings, which override the preset's")
    for name, hint in typing.get_type_hints(config, include_extras=True).items():
        kind, text = typing.get_args(hint)
        options: dict[str, Any] = {"nargs": "+"} if typing.get_origin(kind) is tuple else {}
        options["type"] = (typing.get_args(kind) or [kind])[0]
        group.add_argument(f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, help=text, **options)


def _parser(argv: Sequence[str]) -> _Parser:
    parser = _Parser(prog="wmlib", description="A reproducible companion to attention architectures.")
    parser.add_argument("--version", action="version", version=wmlib.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(group: Any, name: str, action: Any, text: str) -> argparse.ArgumentParser:
        added = group.add_parser(name, help=text, description=text, allow_abbrev=False)
        added.set_defaults(action=action)
        return added

    figures = command(commands, "figures", _figures, "execute the notebooks, and write their figures and tables")
    figures.add_argument("--profile", help="smoke, laptop or paper (default: WMLIB_PROFILE, else laptop)")
    figures.add_argument("--out", type=Path, help="where to write (default: figures/<profile>)")
    figures.add_argument("--only", nargs="+", default=[], metavar="NUMBER", help="just these notebooks, such as 13")
    command(commands, "notebooks", _notebooks, "copy the notebooks out to read").add_argument("folder", type=Path)

    nback = command(commands, "nback", None, "the working-memory study").add_subparsers(required=True, metavar="JOB")
    train = command(nback, "train", _nback_train, "train or resume N-back models, and print each run's folder")
    train.add_argument("--preset", help="specified, smoke, laptop or paper (default: WMLIB_PROFILE, else laptop)")
    train.add_argument("--seeds", "--seed", nargs="+", type=int, default=[0], help="a run for each (default: 0)")
    where = train.add_mutually_exclusive_group()
    where.add_argument("--out", type=Path, default=Path("runs"), help="each run gets a folder here (default: runs)")
    where.add_argument("--to-cache", action="store_true", help="keep the runs in the cache, where notebooks find them")
    if list(argv[:2]) == ["nback", "train"]:  # the configuration imports torch, which other commands may not need
        _add_settings(train, wmlib.nback.Config)

    analyze = command(nback, "analyze", _nback_analyze, "write the accuracy, decoding and gates of runs")
    analyze.add_argument("paths", nargs="+", type=Path, metavar="RUN", help="a run, or a folder of runs")
    analyze.add_argument("--out", type=Path, required=True, help="where to write figures and tables")
    analyze.add_argument("--dataset", type=Path, help="the folder of pictures, if it has moved since training")
    analyze.add_argument("--format", dest="figure_format", choices=("png", "pdf", "svg"), default="png")
    analyze.add_argument("--hidden-states", action="store_true", help="also save them, with labels, as NetCDF")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    try:
        arguments = vars(_parser(argv).parse_args(argv))
        arguments.pop("action")(**arguments)
    except (WmlibError, OSError) as error:
        print(f"wmlib: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("wmlib: interrupted. Finished work is kept: repeat the command to resume", file=sys.stderr)
        return 130
    return 0
