"""The `wmlib` command. It parses arguments and calls the library, which is imported only when needed."""

import argparse
import io
import re
import sys
import typing
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import wmlib
from wmlib.core.errors import WmlibError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise WmlibError(f"{message}: see {self.prog} --help")


def _figures(profile: str | None, out: Path | None, only: list[str], jobs: int | None) -> None:
    from wmlib.core.figures import make_figures

    make_figures(profile, out, [prefix for given in only for prefix in given.split(",") if prefix], jobs)


def _notebooks(folder: Path) -> None:
    from wmlib.core.notebooks import copy_notebooks

    copy_notebooks(folder)


def _table(name: str, form: str) -> None:
    from wmlib.core.export import FORMATS
    from wmlib.core.tables import read_table

    table = read_table(name).reset_index(drop=True) if name.lower().endswith(".csv") else wmlib.paper_table(name)
    print(FORMATS[form](table), end="")


def _sweep(spec: Path, out: Path | None, **where: Any) -> int:
    from wmlib.sweep import run_sweep

    table = run_sweep(spec, out := out or Path("runs", spec.stem), **where)
    for _, row in table[table.status == "failed"].iterrows():
        point = ", ".join(f"{name} {value}" for name, value in row[:"seed"].items())
        print(f"wmlib: failed ({point}): {row.error}", file=sys.stderr)
    statuses = table.status[table.run.isna() | ~table.run.duplicated()]
    print(
        ", ".join(f"{sum(statuses == status)} {status}" for status in ("trained", "skipped", "failed")), file=sys.stderr
    )
    print(out / "sweep.csv")
    return int("failed" in {*statuses})


def _cache(job: str, kinds: list[str]) -> None:
    from wmlib.core.cache import cache_folder
    from wmlib.core.cache_tools import cache_contents, clear_cache

    if job == "clear":
        clear_cache(kinds)
    print(cache_folder())
    for kind, (entries, size) in cache_contents().items():
        print(f"{kind:10}{entries:6} entries{size / 1e6:10.1f} MB")


def _nback_train(preset: str | None, seeds: list[int], out: Path, to_cache: bool, **settings: Any) -> None:
    from wmlib import nback

    task = settings.pop("task")
    for run in nback.train(nback.preset(preset, **settings), seeds, out=None if to_cache else out, task=task):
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


def _nback_grid(profile: str, seeds: list[int], part: bool) -> None:
    from wmlib import nback

    for run in nback.train_many(nback.grid(profile, full=not part), seeds):
        print(run.path)


def _probe(**arguments: Any) -> None:
    from wmlib.probes.command import probe_command

    probe_command(**arguments)


def _fewshot_train(preset: str | None, seeds: list[int], out: Path, to_cache: bool, **settings: Any) -> None:
    from wmlib import fewshot

    for run in fewshot.train(fewshot.preset(preset, **settings), seeds, out=None if to_cache else out):
        scores = ", ".join(f"{name} {score:.1%}" for name, score in run.history.iloc[-1].filter(like="-shot").items())
        print(f"Seed {run.seed}, accuracy on validation classes: {scores}", file=sys.stderr)
        print(run.path)


def _fewshot_evaluate(path: Path, out: Path | None, **settings: Any) -> None:
    from wmlib.fewshot.commands import evaluate_command

    model = {name: settings.pop(name) for name in ("run", "backbone", "backbone_file")}
    evaluate_command(path, out, {name: given for name, given in settings.items() if given is not None}, **model)


def _fewshot_classify(**arguments: Any) -> int:
    from wmlib.fewshot.commands import classify_command

    return classify_command(**arguments)


def _ink_job(name: str) -> Any:
    return lambda **arguments: getattr(wmlib.ink.commands, f"{name}_command")(**arguments)


def _add_settings(parser: argparse.ArgumentParser, config: type) -> None:
    """A flag for each field of a configuration, with the field's annotation as its help."""
    group = parser.add_argument_group("settings, which override the preset's")
    for name, hint in typing.get_type_hints(config, include_extras=True).items():
        kind, text = typing.get_args(hint)
        options: dict[str, Any] = {"nargs": "+"} if typing.get_origin(kind) is tuple else {}
        options["type"] = (typing.get_args(kind) or [kind])[0]
        group.add_argument(f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, help=text, **options)


def _command(group: Any, name: str, action: Any, text: str) -> argparse.ArgumentParser:
    added = group.add_parser(name, help=text, description=text, allow_abbrev=False)
    added.set_defaults(action=action)
    return added


def _add_study(commands: Any, study: str, text: str, action: Any, presets: str, argv: Sequence[str]) -> Any:
    """A study's command with its `train` job. Returns the group that its other jobs join."""
    jobs = _command(commands, study, None, text).add_subparsers(required=True, metavar="JOB")
    train = _command(jobs, "train", action, "train or resume models, and print each run's folder")
    train.add_argument("--preset", help=f"{presets}, smoke, laptop or paper (default: WMLIB_PROFILE, else laptop)")
    train.add_argument("--seeds", "--seed", nargs="+", type=int, default=[0], help="a run for each (default: 0)")
    where = train.add_mutually_exclusive_group()
    where.add_argument("--out", type=Path, default=Path("runs"), help="each run gets a folder here (default: runs)")
    where.add_argument("--to-cache", action="store_true", help="keep the runs in the cache, where notebooks find them")
    if list(argv[:2]) == [study, "train"]:  # the configuration imports torch, which other commands may not need
        _add_settings(train, getattr(wmlib, study).Config)
    return jobs


def _add_tools(commands: Any) -> None:
    table = _command(commands, "table", _table, "print a stored paper table, or any CSV file, as LaTeX or Markdown")
    table.add_argument("name", metavar="TABLE", help="such as claims, ink_scores or mine.csv")
    table.add_argument("--format", dest="form", choices=("tex", "md", "csv"), default="tex", help="(default: tex)")
    sweep = _command(commands, "sweep", _sweep, "train a grid of configurations, and write one table")
    sweep.add_argument("spec", type=Path, metavar="SPEC.toml", help="its study, preset, seeds, [settings] and [grid]")
    sweep.add_argument("--out", type=Path, help="a folder for the runs and sweep.csv (default: runs/<SPEC>)")
    where = sweep.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, default=1, help="processes on this machine (default: 1)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler, whose workers can all write to --out")
    cache = _command(commands, "cache", _cache, "show or clear the cache")
    cache.add_argument("job", nargs="?", choices=("show", "clear"), default="show")
    cache.add_argument("kinds", nargs="*", metavar="KIND", help="what to clear, such as runs (default: everything)")


def _add_nback(commands: Any, argv: Sequence[str]) -> None:
    jobs = _add_study(commands, "nback", "the working-memory study", _nback_train, "specified", argv)
    jobs.choices["train"].add_argument("--task", type=Path, help="a CSV table of trials to learn in place of N-back")
    grid = _command(jobs, "grid", _nback_grid, "train every model, cell and regime into the cache, stacked on a GPU")
    grid.add_argument("--profile", default="paper", help="smoke, laptop or paper (default: paper)")
    grid.add_argument("--seeds", nargs="+", type=int, default=range(5), help="a run for each (default: 0 to 4)")
    grid.add_argument("--part", action="store_true", help="only MTMF and the GRU's STSF, as notebooks do on a CPU")
    analyze = _command(jobs, "analyze", _nback_analyze, "write the behaviour, decoding, geometry and gates of runs")
    analyze.add_argument("paths", nargs="+", type=Path, metavar="RUN", help="a run, or a folder of runs")
    analyze.add_argument("--out", type=Path, required=True, help="where to write figures and tables")
    analyze.add_argument("--dataset", type=Path, help="the folder of pictures, if it has moved since training")
    analyze.add_argument("--format", dest="figure_format", choices=("png", "pdf", "svg"), default="png")
    analyze.add_argument("--hidden-states", action="store_true", help="also save them, with labels, as NetCDF")


def _add_probe(commands: Any) -> None:
    probe = _command(commands, "probe", _probe, "decode labels from your own recording, at every time")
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
    jobs = _add_study(commands, "fewshot", "the few-shot study", _fewshot_train, "specified, authors", argv)
    evaluate = _command(jobs, "evaluate", _fewshot_evaluate, "score runs on episodes, or test a folder of examples")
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

    classify = _command(jobs, "classify", _fewshot_classify, "label pictures from a few examples, and print CSV")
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
    jobs = _add_study(commands, "ink", "the handwriting study", _ink_job("train"), presets, argv)
    jobs.choices["train"].add_argument(
        "folder",
        nargs="?",
        type=Path,
        metavar="DIR",
        help="labelled ink or pictures, to fine-tune the shipped model on",
    )
    read = _command(jobs, "read", _ink_job("read"), "print each file's name, its LaTeX and a confidence")
    read.add_argument("files", nargs="+", metavar="FILE", help="InkML, a picture, or a folder of them")
    read.add_argument("--solve", action="store_true", help="also solve what was read, line by line")
    read.add_argument("--system", action="store_true", help="solve the lines of each file together")
    solve = _command(jobs, "solve", _ink_job("solve"), "evaluate, simplify or solve a formula")
    solve.add_argument("latex", nargs="+", metavar="LATEX", help="in single quotes, so that the shell leaves it alone")
    solve.add_argument("--for", dest="unknown", metavar="LETTER", help="the unknown (default: x, y, z or the like)")
    solve.add_argument("--seconds", type=float, default=10.0, help="the time limit (default: 10)")
    evaluate = _command(jobs, "evaluate", _ink_job("evaluate"), "read a folder of labelled ink, and score the readings")
    evaluate.add_argument("folder", type=Path, metavar="DIR")
    evaluate.add_argument("--references", type=Path, help="labels as for score, for pictures or in place of the ink's")
    score = _command(jobs, "score", _ink_job("score"), "score predictions against references")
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
    figures = _command(commands, "figures", _figures, "execute the notebooks, and write their figures and tables")
    figures.add_argument("--profile", help="smoke, laptop or paper (default: WMLIB_PROFILE, else laptop)")
    figures.add_argument("--out", type=Path, help="where to write (default: figures/<profile>)")
    figures.add_argument("--only", nargs="+", default=[], metavar="NUMBER", help="these notebooks, such as 13, or 2 for a study")
    figures.add_argument("--jobs", type=int, help="studies at once (default: one for each core)")
    _command(commands, "notebooks", _notebooks, "copy the notebooks out to read").add_argument("folder", type=Path)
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
            return arguments.pop("action")(**arguments) or 0
    except (WmlibError, OSError) as error:
        print(f"wmlib: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("wmlib: interrupted. Finished work is kept: repeat the command to resume", file=sys.stderr)
        return 130
