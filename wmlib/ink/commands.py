"""What `wmlib ink read`, `solve`, `evaluate` and `score` print. Those that need no model import no torch."""

import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from wmlib import ink
from wmlib.core.errors import WmlibError, check_count
from wmlib.core.files import write_csv
from wmlib.ink.data.files import find_files

_AT_ONCE = 64


def _complain(message: object) -> None:
    print(f"wmlib: {message}", file=sys.stderr)


def _chosen(run: Path | None) -> "ink.Run":
    return ink.load_run(run) if run else ink.shipped_run()


def read_command(files: list[str], as_json: bool, solve: bool, beam: int, run: Path | None) -> int:
    check_count("the beam's width", beam)
    paths = [path for given in files for path in [*map(str, find_files(Path(given), pictures=True))] or [given]]
    model, failed = _chosen(run), False
    for start in range(0, len(paths), _AT_ONCE):
        for line in _read(model, paths[start : start + _AT_ONCE], beam):
            if solve and "latex" in line:
                try:
                    line["solution"] = ink.solve(line["latex"]).text
                except WmlibError as error:
                    line["solve_error"] = f"cannot solve {line['file']}: {error}"
            if as_json:
                print(json.dumps(line, ensure_ascii=False))
            elif "latex" in line:
                shown = [line["file"], line["latex"], f"{line['confidence']:.2f}", line.get("solution")]
                print("\t".join(filter(None, shown)))
            if cause := line.get("error") or line.get("solve_error"):
                failed = True
                _complain(cause)
    return int(failed)


def _read(model: "ink.Run", paths: list[str], beam: int) -> list[dict[str, Any]]:
    lines, inks = list[dict[str, Any]]({"file": path} for path in paths), {}
    for number, path in enumerate(paths):
        try:
            inks[number] = ink.load_ink(path)
        except WmlibError as error:
            lines[number]["error"] = str(error)
    for number, reading in zip(inks, model.read(list(inks.values()), beam), strict=True):
        lines[number] |= {"latex": reading.latex, "confidence": round(reading.confidence, 4)}
    return lines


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
    from wmlib.ink.evaluation import labelled_inks

    inks = list(labelled_inks(folder, ink.read_labels(references) if references else None))
    table = ink.evaluate(_chosen(run), inks, beam)
    for error in (errors := [error for error in table.error if error]):
        _complain(f"{error} (counted as wrong)")
    _report(table, **output)
    return int(bool(errors))


def score_command(predictions: Path, references: Path, **output: Any) -> None:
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


def _report(table: pd.DataFrame, as_json: bool, out: Path | None) -> None:
    rates = ink.rates(table)
    template = (
        "ExpRate {exprate:.2f}% of {n} expressions; with up to 1 error {within_1:.2f}%, and up to 2 {within_2:.2f}%. "
        "Token error rate {token_error_rate:.2f}%."
    )
    print(json.dumps(rates) if as_json else template.format(**rates))
    if out and out.suffix.lower() != ".csv":  # which also keeps a slip from replacing the labels
        raise WmlibError(f"--out is {out}: give a name that ends in .csv")
    if out:
        write_csv(out, table)
