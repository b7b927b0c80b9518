"""The `wmlib` command. It parses arguments and calls the library, which is imported only when needed."""

import argparse
import io
import re
import sys
import typing
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import wmlib
from wmlib.core.errors import WmlibError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise WmlibError(f"{message}: see {self.prog} --help")


def _add_settings(parser: argparse.ArgumentParser, config: type) -> None:
    """A flag for each field of a configuration, with the field's annotation as its help."""
    group = parser.add_argument_group("settings, which override the preset's")
    for name, hint in typing.get_type_hints(config, include_extras=True).items():
        kind, text = typing.get_args(hint)
        options: dict[str, Any] = {"nargs": "+"} if typing.get_origin(kind) is tuple else {}
        options["type"] = (typing.get_args(kind) or [kind])[0]
        group.add_argument(f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, help=text, **options)


def _command(group: Any, name: str, module: str, text: str) -> argparse.ArgumentParser:
    """Its work is done by the function `<name>_command` of that module."""
    added = group.add_parser(name, help=text, description=text, allow_abbrev=False)
    added.set_defaults(action=(f"wmlib.{module}", f"{name}_command"))
    return added


def _add_study(commands: Any, study: str, text: str, presets: str, argv: Sequence[str]) -> Any:
    """A study's command with its `train` job. Returns the group that its other jobs join."""
    jobs = commands.add_parser(study, help=text, description=text).add_subparsers(required=True, metavar="JOB")
    train = _command(jobs, "train", f"{study}.commands", "train or resume models, and print each run's folder")
    train.add_argument("--preset", help=f"{presets}, smoke, laptop or paper (default: WMLIB_PROFILE, else laptop)")
    train.add_argument("--seeds", "--seed", nargs="+", type=int, default=[0], help="a run for each (default: 0)")
    where = train.add_mutually_exclusive_group()
    where.add_argument("--out", type=Path, default=Path("runs"), help="each run gets a folder here (default: runs)")
    where.add_argument("--to-cache", action="store_true", help="keep the runs in the cache, where notebooks find them")
    if list(argv[:2]) == [study, "train"]:  # the configuration imports torch, which other commands may not need
        _add_settings(train, getattr(wmlib, study).Config)
    return jobs


def _add_tools(commands: Any) -> None:
    figures = _command(commands, "figures", "core.commands", "execute the notebooks, and write figures and tables")
    figures.add_argument("--profile", help="smoke, laptop or paper (default: WMLIB_PROFILE, else laptop)")
    figures.add_argument("--out", type=Path, help="where to write (default: figures/<profile>)")
    figures.add_argument("--only", nargs="+", default=[], metavar="NUMBER", help="such as 13, or 2 for a whole study")
    figures.add_argument("--jobs", type=int, help="studies at once (default: one for each core)")
    notebooks = _command(commands, "notebooks", "core.commands", "copy the notebooks out to read")
    notebooks.add_argument("folder", type=Path)
    table = _command(commands, "table", "core.commands", "print a paper table, or any CSV, as LaTeX or Markdown")
    table.add_argument("name", metavar="TABLE", help="such as claims, ink_scores or mine.csv")
    table.add_argument("--format", dest="form", choices=("tex", "md", "csv"), default="tex", help="(default: tex)")
    sweep = _command(commands, "sweep", "sweep", "train a grid of configurations, and write one table")
    sweep.add_argument("spec", type=Path, metavar="SPEC.toml", help="its study, preset, seeds, [settings] and [grid]")
    sweep.add_argument("--out", type=Path, help="a folder for the runs and sweep.csv (default: runs/<SPEC>)")
    where = sweep.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, default=1, help="processes on this machine (default: 1)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler, whose workers can all write to --out")
    cache = _command(commands, "cache", "core.commands", "show or clear the cache")
    cache.add_argument("job", nargs="?", choices=("show", "clear"), default="show")
    cache.add_argument("kinds", nargs="*", metavar="KIND", help="what to clear, such as runs (default: everything)")


def _add_nback(commands: Any, argv: Sequence[str]) -> None:
    jobs = _add_study(commands, "nback", "the working-memory study", "specified", argv)
    jobs.choices["train"].add_argument("--task", type=Path, help="a CSV table of trials to learn in place of N-back")
    grid = _command(jobs, "grid", "nback.commands", "train every model, cell and regime into the cache")
    grid.add_argument("--profile", default="paper", help="smoke, laptop or paper (default: paper)")
    grid.add_argument("--seeds", nargs="+", type=int, default=range(5), help="a run for each (default: 0 to 4)")
    grid.add_argument("--part", action="store_true", help="only MTMF and the GRU's STSF, as notebooks do on a CPU")
    analyze = _command(jobs, "analyze", "nback.commands", "write the behaviour, decoding, geometry and gates of runs")
    analyze.add_argument("paths", nargs="+", type=Path, metavar="RUN", help="a run, or a folder of runs")
    analyze.add_argument("--out", type=Path, required=True, help="where to write figures and tables")
    analyze.add_argument("--dataset", type=Path, help="the folder of pictures, if it has moved since training")
    analyze.add_argument("--format", dest="figure_format", choices=("png", "pdf", "svg"), default="png")
    analyze.add_argument("--hidden-states", action="store_true", help="also save them, with labels, as NetCDF")


def _add_probe(commands: Any) -> None:
    probe = _command(commands, "probe", "probes.commands", "decode labels from your own recording, at every time")
    probe.add_argument("activity", type=Path, metavar="ACTIVITY", help="trials × time × units, as .npy or NetCDF")
    probe.add_argument("labels", type=Path, metavar="LABELS", help="a CSV table with a row for each trial")
    probe.add_argument("--out", type=Path, required=True, help="where to write figures and tables")
    probe.add_argument("--properties", nargs="+", metavar="COLUMN", help="what to decode (default: every column)")
    probe.add_argument("--groups", metavar="COLUMN", help="trials that share its value stay in one fold")
    probe.add_argument("--folds", type=int, default=4, help="(default: 4)")
    probe.add_argument("--across-time", action="store_true", help="test each time's decoder at every other time")
    probe.add_argument("--permutations", type=int, default=200, help="shuffles for p-values (default: 200)")
    probe.add_argument("--decoder", choices=("ridge", "logistic", "svm"), default="ridge", help="ridge is far faster")
    probe.add_argument("--alpha", type=float, default=1.0, help="the decoder's penalty (default: 1)")
    probe.add_argument("--variable", help="the array to use, if the NetCDF file has several")
    probe.add_argument("--seed", type=int, default=0, help="for the folds and the shuffles (default: 0)")
    probe.add_argument("--format", dest="figure_format", choices=("png", "pdf", "svg"), default="png")


def _add_fewshot(commands: Any, argv: Sequence[str]) -> None:
    jobs = _add_study(commands, "fewshot", "the few-shot study", "specified, authors", argv)
    evaluate = _command(jobs, "evaluate", "fewshot.commands", "score runs on episodes, or test a folder of examples")
    evaluate.add_argument(
        "path", type=Path, metavar="DIR", help="a run, a folder of runs, or a folder of class folders"
    )
    evaluate.add_argument("--out", type=Path, help="a folder for the full tables")
    episodes = evaluate.add_argument_group("the episodes that runs are scored on")
    episodes.add_argument("--split", help="train, validation or test (default: test)")
    episodes.add_argument("--episodes", dest="count", type=int, help="how many (default: 600)")
    episodes.add_argument("--way", type=int, help="classes in each (default: 5)")
    episodes.add_argument("--shots", "--shot", nargs="+", type=int, help="examples of each class (default: 1 5)")
    episodes.add_argument("--queries", type=int, help="queries of each class (default: 15)")
    episodes.add_argument("--dataset", help="another dataset, or the run's own folder if it has moved")

    classify = _command(jobs, "classify", "fewshot.commands", "label pictures from a few examples, and print CSV")
    classify.add_argument("support", type=Path, metavar="SUPPORT_DIR", help="a folder of examples for each class")
    classify.add_argument("query", type=Path, metavar="QUERY_DIR", help="the pictures to label, or one picture")
    classify.add_argument("--reject", action="store_true", help="answer 'none of these' for a picture unlike them all")
    for job in evaluate, classify:
        model = job.add_mutually_exclusive_group()
        model.add_argument("--run", type=Path, help="your own trained run, in place of the ready-trained one")
        model.add_argument("--backbone", help="dinov2-small or resnet18 (default: the first, if transformers is there)")
        job.add_argument("--backbone-file", type=Path, help="the backbone's weights, for use without the model hub")


def _add_ink(commands: Any, argv: Sequence[str]) -> None:
    presets = "small, default, large, slim, wide, crohme, finetune (the default for a folder)"
    jobs = _add_study(commands, "ink", "the handwriting study", presets, argv)
    jobs.choices["train"].add_argument(
        "folder",
        nargs="?",
        type=Path,
        metavar="DIR",
        help="labelled ink or pictures, to fine-tune the shipped model on",
    )
    read = _command(jobs, "read", "ink.commands", "print each file's name, its LaTeX and a confidence")
    read.add_argument("files", nargs="+", metavar="FILE", help="InkML, a picture, or a folder of them")
    read.add_argument("--solve", action="store_true", help="also solve what was read, line by line")
    read.add_argument("--system", action="store_true", help="solve the lines of each file together")
    solve = _command(jobs, "solve", "ink.commands", "evaluate, simplify or solve a formula")
    solve.add_argument("latex", nargs="+", metavar="LATEX", help="in single quotes, so that the shell leaves it alone")
    solve.add_argument("--for", dest="unknown", metavar="LETTER", help="the unknown (default: x, y, z or the like)")
    solve.add_argument("--seconds", type=float, default=10.0, help="the time limit (default: 10)")
    evaluate = _command(jobs, "evaluate", "ink.commands", "read a folder of labelled ink, and score the readings")
    evaluate.add_argument("folder", type=Path, metavar="DIR")
    evaluate.add_argument("--references", type=Path, help="labels as for score, for pictures or in place of the ink's")
    score = _command(jobs, "score", "ink.commands", "score predictions against references")
    for name in "predictions", "references":
        score.add_argument(name, type=Path, metavar=name.upper(), help="lines of a name, a tab and LaTeX")
    for job in read, evaluate:
        job.add_argument("--beam", type=int, default=5, help="the beam's width; 1 is greedy (default: 5)")
        job.add_argument("--run", type=Path, help="your own trained run, in place of the shipped one")
    for job in evaluate, score:
        job.add_argument("--out", type=Path, help="a .csv file for the table, with a row for each expression")
    for job in read, solve, evaluate, score:
        job.add_argument("--json", dest="as_json", action="store_true", help="print JSON, a line for each result")


def _parser(argv: Sequence[str]) -> _Parser:
    parser = _Parser(prog="wmlib", description="A reproducible companion to attention architectures.")
    parser.add_argument("--version", action="version", version=wmlib.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_tools(commands)
    _add_nback(commands, argv)
    _add_probe(commands)
    _add_fewshot(commands, argv)
    _add_ink(commands, argv)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it could not hold every name
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if list(argv[:2]) == ["ink", "solve"]:  # with a space before it, -x+1=0 is taken for no flag
        argv = [f" {word}" if re.match(r"-(?!-|h$)", word) else word for word in argv]
    try:
        arguments = vars(_parser(argv).parse_args(argv))
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"wmlib: {message}", file=sys.stderr)  # type: ignore[assignment]
            module, function = arguments.pop("action")
            return getattr(import_module(module), function)(**arguments) or 0
    except (WmlibError, OSError) as error:
        print(f"wmlib: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("wmlib: interrupted. Finished work is kept: repeat the command to resume", file=sys.stderr)
        return 130
