"""`wmlib ink`. The commands that need no model import no torch."""

import json
import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wmlib import ink
from wmlib.cli.shared import (
    Commands,
    Parser,
    add_command,
    add_group,
    add_train,
    complain,
)
from wmlib.core.errors import WmlibError, first_line
from wmlib.core.files import check_writable

if TYPE_CHECKING:
    import pandas as pd

FILES_AT_ONCE = 64
LONGEST_QUOTE = 60
Sheet = dict[str, Any]  # what `answer_sheet` makes of one file, and the file's name


def add_commands(commands: Commands) -> None:
    jobs = add_group(commands, "ink", "the handwriting study")
    for add_job in _add_train, _add_read, _add_solve, _add_evaluate, _add_score:
        add_job(jobs)


def _add_train(jobs: Commands) -> None:
    presets = (
        "small, default, large, slim, wide, crohme, pixels, "
        "finetune (the default for a folder)"
    )
    parser = add_train(jobs, train, lambda: ink.Config, presets)
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        metavar="DIR",
        help="labelled ink or pictures, to fine-tune the shipped model on",
    )


def _add_read(jobs: Commands) -> None:
    summary = "print each file's name, its LaTeX and a confidence"
    parser = add_command(jobs, "read", read, summary)
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="InkML, a picture, or a folder of them"
    )
    parser.add_argument(
        "--solve", action="store_true", help="also solve what was read, line by line"
    )
    parser.add_argument(
        "--system", action="store_true", help="solve the lines of each file together"
    )
    _add_beam_and_run(parser)
    _add_json(parser)


def _add_solve(jobs: Commands) -> None:
    parser = add_command(jobs, "solve", solve, "evaluate, simplify or solve a formula")
    parser.add_argument(
        "latex",
        nargs="+",
        metavar="LATEX",
        help="in single quotes, so that the shell leaves it alone",
    )
    parser.add_argument(
        "--for",
        dest="unknown",
        metavar="LETTER",
        help="the unknown (default: x, y, z or the like)",
    )
    parser.add_argument(
        "--seconds", type=float, default=10.0, help="the time limit (default: 10)"
    )
    _add_json(parser)


def _add_evaluate(jobs: Commands) -> None:
    summary = "read a folder of labelled ink, and score the readings"
    parser = add_command(jobs, "evaluate", evaluate, summary)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument(
        "--references",
        type=Path,
        help="labels as for score, for pictures or in place of the ink's",
    )
    _add_beam_and_run(parser)
    _add_out(parser)
    _add_json(parser)


def _add_score(jobs: Commands) -> None:
    parser = add_command(jobs, "score", score, "score predictions against references")
    for name in "predictions", "references":
        parser.add_argument(
            name,
            type=Path,
            metavar=name.upper(),
            help="lines of a name, a tab and LaTeX",
        )
    _add_out(parser)
    _add_json(parser)


def _add_beam_and_run(parser: Parser) -> None:
    parser.add_argument(
        "--beam",
        type=int,
        default=5,
        help="the beam's width, from 1 (greedy) to 100 (default: 5)",
    )
    parser.add_argument(
        "--run",
        type=Path,
        help="your own trained run, or one of the two in the package: "
        "shipped-pictures (the default, for ink too) or the smaller shipped",
    )


def _add_out(parser: Parser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        help="a .csv file for the table, with a row for each expression",
    )


def _add_json(parser: Parser) -> None:
    parser.add_argument(
        "--json",
        dest="as_json",
        action="store_true",
        help="print JSON, a line for each result",
    )


def protect_formula(argv: list[str]) -> list[str]:
    """With a space before it, -x+1=0 is taken for no flag."""
    if argv[:2] != ["ink", "solve"]:
        return argv
    return [f" {word}" if re.match(r"-(?!-|h$)", word) else word for word in argv]


def train(
    folder: Path | None,
    preset: str | None,
    seeds: list[int],
    out: Path,
    to_cache: bool,
    **settings: Any,
) -> None:
    from wmlib.ink.config import DATASETS

    if folder:
        if "dataset" in settings:
            raise WmlibError("give either a folder or --dataset, and not both")
        if not folder.is_dir():
            raise WmlibError(
                f"{folder} is not a folder: "
                "give the one that holds the ink or pictures, and their labels"
            )
        settings["dataset"] = str(folder.resolve())
    if settings.get("dataset", "typeset") not in DATASETS:
        preset = preset or "finetune"
        settings = {"renamed": 0.0, "typeset": 0.0} | settings  # those need CROHME
        if preset == "finetune":
            settings.setdefault("start", "shipped-pictures")
    config = ink.preset(preset, **settings)
    if config.is_folder and not config.start:
        complain(
            "this starts from random weights. "
            "To fine-tune, leave out --preset, or add --start shipped-pictures"
        )

    for run in ink.train(config, seeds, out=None if to_cache else out):
        exprate = run.history.exprate.iloc[-1]
        measured = f"{exprate:.1%}"
        if math.isnan(exprate):
            measured = "not measured, with too few files to hold some out"
        print(f"Seed {run.seed}, validation ExpRate: {measured}", file=sys.stderr)
        print(run.path)


def read(
    files: list[str],
    as_json: bool,
    solve: bool,
    system: bool,
    beam: int,
    run: Path | None,
) -> int:
    from wmlib.ink.limits import check_reading

    check_reading(beam)
    paths = [path for name in files for path in _files_in(name)]
    reader = _open_run(run)
    status = 0
    for start in range(0, len(paths), FILES_AT_ONCE):
        batch = paths[start : start + FILES_AT_ONCE]
        for sheet in _read_files(reader, batch, beam, solve, system):
            if as_json:
                print(json.dumps(sheet, ensure_ascii=False))
            else:
                _print_columns(sheet, system)
            for kind, message in _notes(sheet, system):
                complain(message)
                if kind != "warning":
                    status = 1
    return status


def _files_in(name: str) -> list[str]:
    """A folder's ink and pictures. Any other name stands for itself."""
    from wmlib.ink.data.files import find_files

    found = find_files(Path(name), pictures=True)
    return [str(path) for path in found] or [name]


def _open_run(path: Path | None) -> "ink.Run":
    from wmlib.ink.config import SHIPPED_RUNS

    if path is None:
        return ink.shipped_run(pictures=True)
    if str(path) in SHIPPED_RUNS and not path.exists():
        return ink.shipped_run(pictures=SHIPPED_RUNS[str(path)])
    return ink.load_run(path)


def _read_files(
    reader: "ink.Run", paths: list[str], beam: int, solve: bool, system: bool
) -> list[Sheet]:
    from wmlib.ink.answer_sheet import answer_sheet

    sheets: list[Sheet] = [{"file": path} for path in paths]
    inks = {}
    for number, sheet in enumerate(sheets):
        with _failure_noted_on(sheet):
            inks[number] = ink.load_ink(sheet["file"], reader.reads_pixels)

    # Together they are read faster. If that fails, each is read alone, to find which.
    pages = {}
    with suppress(Exception):
        together = ink.read_lines(reader, list(inks.values()), beam)
        pages = dict(zip(inks, together, strict=True))
    for number, written in inks.items():
        with _failure_noted_on(sheets[number]):
            lines = pages.get(number) or ink.read_lines(reader, [written], beam)[0]
            sheets[number] |= answer_sheet(lines, paths[number], solve, system)
    return sheets


@contextmanager
def _failure_noted_on(sheet: Sheet) -> Iterator[None]:
    """Whatever stops one file must not stop the others."""
    try:
        yield
    except Exception as error:
        message = str(error) if isinstance(error, WmlibError) else first_line(error)
        if str(Path(sheet["file"])) not in message:
            message = f"cannot read {sheet['file']}: {message}"
        sheet["error"] = message


def _print_columns(sheet: Sheet, system: bool) -> None:
    """A row for each line that was read, or for a system, one for them all."""
    for entry in [sheet] if system else sheet.get("lines", [sheet]):
        if "latex" in entry:
            columns = [sheet["file"], entry["latex"], f"{entry['confidence']:.2f}"]
            if entry.get("solution"):
                columns.append(entry["solution"])
            print("\t".join(columns))


def _notes(sheet: Sheet, system: bool) -> list[tuple[str, str]]:
    """The kind and the message of each error and warning, once each."""
    notes = []
    for entry in sheet.get("lines", [sheet]):
        for kind in "error", "warning", "solve_error":
            if kind in entry:
                notes.append((kind, entry[kind]))
    if "system_warning" in sheet:
        notes.append(("warning", sheet["system_warning"]))
    if system and "solve_error" in sheet:
        notes.append(("solve_error", sheet["solve_error"]))
    return list(dict.fromkeys(notes))


def solve(latex: list[str], unknown: str | None, seconds: float, as_json: bool) -> None:
    text = " ".join(latex)
    try:
        solution = ink.solve(text, unknown, seconds)
    except WmlibError as error:
        quote = " ".join(text.split()) or "that"
        if len(quote) > LONGEST_QUOTE:
            quote = quote[:LONGEST_QUOTE] + "…"
        raise WmlibError(f"cannot solve {quote}: {error}") from error
    fields = {
        "kind": solution.kind,
        "solution": solution.text,
        "latex": solution.latex,
        "checked": solution.checked,
    }
    print(json.dumps(fields, ensure_ascii=False) if as_json else solution)


def evaluate(
    folder: Path,
    references: Path | None,
    beam: int,
    run: Path | None,
    as_json: bool,
    out: Path | None,
) -> int:
    from wmlib.ink.data.labels import labelled_inks
    from wmlib.ink.limits import check_reading

    check_reading(beam)
    if out and out.name.lower() == "labels.csv" and _is_same(out.parent, folder):
        raise WmlibError(
            f"--out is {out}, where the folder's labels belong: give another name"
        )
    reader = _open_run(run)
    labels = [path for path in folder.glob("*") if path.stem.lower() == "labels"]
    _check_out(out, references, *labels, *reader.path.iterdir())
    inks = labelled_inks(folder, references, pixels=reader.reads_pixels)
    table = ink.evaluate(reader, list(inks), beam)
    errors = [error for error in table.error if error]
    for error in errors:
        complain(f"{error} (counted as wrong)")
    _report(table, as_json, out)
    return 1 if errors else 0


def score(predictions: Path, references: Path, as_json: bool, out: Path | None) -> None:
    _check_out(out, predictions, references)
    predicted = ink.read_labels(predictions, allow_empty=True, role="prediction")
    expected = ink.read_labels(references, role="reference")
    if predicted and not predicted.keys() & expected.keys():
        raise WmlibError(
            f"no name in {predictions} is in {references} "
            f"({min(predicted)[:40]!r}, for one): "
            "each line must be a name, a tab, then the LaTeX"
        )
    if missing := expected.keys() - predicted.keys():
        complain(
            "references with no prediction count as wrong: "
            f"{len(missing)}, such as {min(missing)!r}"
        )
    if extra := predicted.keys() - expected.keys():
        complain(
            "predictions with no reference are left out: "
            f"{len(extra)}, such as {min(extra)!r}"
        )
    _report(ink.score(predicted, expected), as_json, out)


def _check_out(out: Path | None, *inputs: Path | None) -> None:
    """Before the work: the table can be written, and takes the place of no input."""
    if out is None:
        return
    if any(path and _is_same(path, out) for path in inputs):
        raise WmlibError(f"--out is {out}, which is an input: give another name")
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise WmlibError(f"--out is {out}: give a file's name that ends in .csv")
    if out.exists() and not os.access(out, os.W_OK):
        raise WmlibError(f"--out is {out}, which is read-only: give another name")
    check_writable(out.parent)


def _is_same(first: Path, second: Path) -> bool:
    """Links, and a disk that ignores letter case, give a file several names."""
    return first.exists() and second.exists() and first.samefile(second)


def _report(table: "pd.DataFrame", as_json: bool, out: Path | None) -> None:
    from wmlib.core.tables import write_csv

    rates = ink.rates(table)
    if as_json:
        print(json.dumps(rates))
    else:
        print(
            f"ExpRate {rates['exprate']:.2f}% of {rates['n']} expressions; "
            f"with up to 1 error {rates['within_1']:.2f}%, "
            f"and up to 2 {rates['within_2']:.2f}%. "
            f"Token error rate {rates['token_error_rate']:.2f}%."
        )
    if out:
        write_csv(out, table)
