"""What `wmlib ink read`, `train`, `solve`, `evaluate` and `score` print. Those that need no model import no torch."""

import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from wmlib import ink
from wmlib.core.errors import WmlibError, check_count
from wmlib.core.files import write_csv
from wmlib.ink.answer_sheet import Entry, answer_sheet
from wmlib.ink.data.files import find_files
from wmlib.ink.data.labels import labelled_inks

_AT_ONCE = 64
_NOTES = ("error", "warning", "solve_error")


def _complain(message: object) -> None:
    print(f"wmlib: {message}", file=sys.stderr)


def _chosen(run: Path | None) -> "ink.Run":
    return ink.load_run(run) if run else ink.shipped_run()


def read_command(
    files: list[str], as_json: bool, solve: bool, beam: int, run: Path | None, system: bool = False
) -> int:
    check_count("the beam's width", beam)
    paths = [path for given in files for path in [*map(str, find_files(Path(given), pictures=True))] or [given]]
    model, failed = _chosen(run), False
    for start in range(0, len(paths), _AT_ONCE):
        for sheet in _read(model, paths[start : start + _AT_ONCE], beam, solve, system):
            entries = sheet.get("lines", [sheet])
            if as_json:
                print(json.dumps(sheet, ensure_ascii=False))
            for entry in [] if as_json else [sheet] if system else entries:
                if "latex" in entry:
                    shown = [sheet["file"], entry["latex"], f"{entry['confidence']:.2f}", entry.get("solution")]
                    print("\t".join(filter(None, shown)))
            notes = [(key, entry[key]) for entry in entries for key in _NOTES if key in entry]
            notes += [("solve_error", sheet["solve_error"])] if system and "solve_error" in sheet else []
            for key, note in dict.fromkeys(notes):
                failed |= key != "warning"
                _complain(note)
    return int(failed)


def _read(model: "ink.Run", paths: list[str], beam: int, solve: bool, system: bool) -> list[Entry]:
    sheets, inks = list[Entry]({"file": path} for path in paths), {}
    for number, path in enumerate(paths):
        try:
            inks[number] = ink.load_ink(path)
        except WmlibError as error:
            sheets[number]["error"] = str(error)
    for number, lines in zip(inks, ink.read_lines(model, list(inks.values()), beam), strict=True):
        sheets[number] |= answer_sheet(lines, paths[number], solve, system)
    return sheets


def train_command(
    folder: Path | None, preset: str | None, seeds: list[int], out: Path, to_cache: bool, **settings: Any
) -> None:
    if folder and "dataset" in settings:
        raise WmlibError("give either a folder or --dataset, and not both")
    if folder and not folder.is_dir():
        raise WmlibError(f"{folder} is not a folder: give the one that holds the ink or pictures, and their labels")
    settings |= {"dataset": str(folder.resolve())} if folder else {}
    if settings.get("dataset", "typeset") not in ("typeset", "crohme"):
        preset, settings = preset or "finetune", {"renamed": 0.0, "typeset": 0.0} | settings
    config = ink.preset(preset, **settings)
    if config.is_folder and not config.start:
        _complain("this starts from random weights. To fine-tune, leave out --preset, or add --start shipped")
    for run in ink.train(config, seeds, out=None if to_cache else out):
        exprate = run.history.exprate.iloc[-1]
        measured = f"{exprate:.1%}" if pd.notna(exprate) else "not measured, with too few files to hold some out"
        print(f"Seed {run.seed}, validation ExpRate: {measured}", file=sys.stderr)
        print(run.path)


def solve_command(latex: list[str], unknown: str | None, seconds: float, as_json: bool) -> None:
    text = " ".join(latex)
    try:
        solution = ink.solve(text, unknown, seconds)
    except WmlibError as error:
        shown = " ".join(text.split())
        raise WmlibError(f"cannot solve {shown[:60] + '…' * (len(shown) > 60) or 'that'}: {error}") from error
    fields = {"kind": solution.kind, "solution": solution.text, "latex": solution.latex, "checked": solution.checked}
    print(json.dumps(fields, ensure_ascii=False) if as_json else solution)


def evaluate_command(folder: Path, references: Path | None, beam: int, run: Path | None, **output: Any) -> int:
    _check_out(output["out"], references, *folder.glob("[lL]abels.*"))
    inks = list(labelled_inks(folder, references))
    table = ink.evaluate(_chosen(run), inks, beam)
    for error in (errors := [error for error in table.error if error]):
        _complain(f"{error} (counted as wrong)")
    _report(table, **output)
    return int(bool(errors))


def score_command(predictions: Path, references: Path, **output: Any) -> None:
    _check_out(output["out"], predictions, references)
    predicted, expected = ink.read_labels(predictions, allow_empty=True), ink.read_labels(references)
    if predicted and not predicted.keys() & expected.keys():
        raise WmlibError(
            f"no name in {predictions} is in {references} ({min(predicted)[:40]!r}, for one): "
            "each line must be a name, a tab, then the LaTeX"
        )
    if missing := expected.keys() - predicted.keys():
        _complain(f"references with no prediction count as wrong: {len(missing)}, such as {min(missing)!r}")
    if extra := predicted.keys() - expected.keys():
        _complain(f"predictions with no reference are left out: {len(extra)}, such as {min(extra)!r}")
    _report(ink.score(predicted, expected), **output)


def _check_out(out: Path | None, *inputs: Path | None) -> None:
    if out and any(given and given.resolve() == out.resolve() for given in inputs):
        raise WmlibError(f"--out is {out}, which holds labels: give another name")
    if out and out.suffix.lower() != ".csv":
        raise WmlibError(f"--out is {out}: give a name that ends in .csv")


def _report(table: pd.DataFrame, as_json: bool, out: Path | None) -> None:
    rates = ink.rates(table)
    template = (
        "ExpRate {exprate:.2f}% of {n} expressions; with up to 1 error {within_1:.2f}%, and up to 2 {within_2:.2f}%. "
        "Token error rate {token_error_rate:.2f}%."
    )
    print(json.dumps(rates) if as_json else template.format(**rates))
    if out:
        write_csv(out, table)
