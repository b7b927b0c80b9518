"""Scoring readings against references, by exact match of their tokens."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from rapidfuzz.distance import Levenshtein

from wmlib.core.errors import WmlibError
from wmlib.core.images import is_picture
from wmlib.ink.data.files import is_inkml
from wmlib.ink.latex import LatexError, label_tokens

MAX_BYTES = 50_000_000
_HEADINGS = ("latex", "label", "truth", "prediction", "reference", "caption", "formula", "expression")


def _tokens(latex: str) -> list[str]:
    try:
        return label_tokens(latex)
    except LatexError:  # past the limit on length
        return []


def compare_tokens(prediction: Sequence[str], reference: Sequence[str]) -> dict[str, int | bool]:
    """No prediction is wrong at every tolerance, however short its reference is."""
    errors, given = Levenshtein.distance(list(prediction), list(reference)), bool(prediction and reference)
    within = {name: given and errors <= most for most, name in enumerate(("correct", "within_1", "within_2"))}
    return {"length": len(reference), "errors": errors, **within}


def score(predictions: Mapping[str, str], references: Mapping[str, str]) -> pd.DataFrame:
    """A row for each reference. Both map names to LaTeX."""
    rows = []
    for name, reference in references.items():
        prediction = predictions.get(name, "")
        row = {"name": name, "reference": reference, "prediction": prediction}
        rows.append(row | compare_tokens(_tokens(prediction), _tokens(reference)))
    return pd.DataFrame(rows)


def rates(table: pd.DataFrame) -> dict[str, float]:
    """From `score` or `evaluate`, in per cent. The token error rate is all the edits over all the reference tokens."""
    if table.empty:
        raise WmlibError("there is nothing to score")
    shares = {"exprate": table.correct.mean(), "within_1": table.within_1.mean(), "within_2": table.within_2.mean()}
    shares["token_error_rate"] = table.errors.sum() / max(1, table.length.sum())
    return {"n": len(table)} | {name: round(100 * float(share), 2) for name, share in shares.items()}


def read_labels(path: Path | str, allow_empty: bool = False) -> dict[str, str]:
    """Lines of a name, a tab and LaTeX, or the lines of `wmlib ink read`. A name may be that of its file."""
    path, labels = Path(path), dict[str, str]()
    if path.stat().st_size > MAX_BYTES:
        raise WmlibError(f"{path} is over the limit of {MAX_BYTES:,} bytes")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise WmlibError(f"{path} is not UTF-8 text: save it again as that") from error
    for number, line in enumerate(lines, 1):
        name, latex = _fields(line.strip(), f"{path}, line {number}")
        if number <= 5 and latex.lower() in _HEADINGS:
            labels.clear()  # what stood above the heading was a title
            continue
        if not name:
            continue
        if name in labels:
            raise WmlibError(f"{path}, line {number}: {name!r} is named a second time")
        if not (latex or allow_empty):
            raise WmlibError(f"{path}, line {number}: {name[:40]!r} has no LaTeX. Write a name, a tab, then the LaTeX")
        labels[name] = latex
    if not (labels or allow_empty):
        raise WmlibError(f"{path} has no labels")
    return labels


def _fields(line: str, where: str) -> tuple[str, str]:
    if "\0" in line:
        raise WmlibError(f"{where} is not UTF-8 text: save it again as that")
    if line.startswith("#"):
        return "", ""
    if line.startswith("{"):
        try:
            entry = json.loads(line)
            return Path(entry["file"]).stem, str(entry.get("latex", ""))
        except (ValueError, KeyError, TypeError) as error:
            raise WmlibError(f"{where} is not a line of wmlib ink read --json") from error
    fields = [field.strip(' "') for field in (line.split("\t") if "\t" in line else line.split(maxsplit=1))]
    name, latex, *more = [*filter(None, fields), "", ""]
    if any(more) and not re.fullmatch(r"[01]\.\d\d", more[0]):  # wmlib ink read prints a confidence there
        raise WmlibError(f"{where} has more than two columns: keep the name and the LaTeX")
    return Path(name).stem if is_inkml(Path(name)) or is_picture(Path(name)) else name, latex
