"""Scoring readings against references, by exact match of their tokens."""

import warnings
from collections.abc import Mapping, Sequence

import pandas as pd
from rapidfuzz.distance import Levenshtein

from wmlib.core.errors import WmlibError
from wmlib.ink.language import usual
from wmlib.ink.latex import LatexError, label_tokens

_SCORED_COLUMNS = ("length", "errors", "correct", "within_1", "within_2")


def score(
    predictions: Mapping[str, str], references: Mapping[str, str]
) -> pd.DataFrame:
    """Compare predicted LaTeX with the right LaTeX, after normalising both.

    Parameters
    ----------
    predictions : mapping
        The predicted LaTeX by name, as `read_labels` gives it. A prediction that is
        missing, empty or over the limit on length is wrong.
    references : mapping
        The right LaTeX by name. Other names in `predictions` are left out.

    Returns
    -------
    DataFrame
        A row for each reference: `name`, `reference`, `prediction`, the reference's
        `length` in tokens, the `errors` (tokens to insert, delete or replace), and
        whether the prediction is `correct`, `within_1` or `within_2` errors of it.

    Examples
    --------
    >>> from wmlib import ink
    >>> table = ink.score({"a": "x^2", "b": "1-2"}, {"a": "x ^ { 2 }", "b": "1+2"})
    >>> table.errors.tolist()
    [0, 1]
    """
    rows = []
    for name, reference in references.items():
        prediction = predictions.get(name, "")
        comparison = compare_tokens(
            _predicted_tokens(prediction, name), _reference_tokens(reference, name)
        )
        row = {"name": name, "reference": reference, "prediction": prediction}
        rows.append(row | comparison)
    return pd.DataFrame(rows)


def compare_tokens(
    prediction: Sequence[str], reference: Sequence[str]
) -> dict[str, int | bool]:
    """An empty prediction is wrong at every tolerance, however short its reference."""
    errors = Levenshtein.distance(usual(prediction), usual(reference))
    has_both = bool(prediction) and bool(reference)
    return {
        "length": len(reference),
        "errors": errors,
        "correct": has_both and errors == 0,
        "within_1": has_both and errors <= 1,
        "within_2": has_both and errors <= 2,
    }


def rates(table: pd.DataFrame) -> dict[str, float]:
    """Sum up a table of scored expressions.

    Parameters
    ----------
    table : DataFrame
        As `score` or `evaluate` gives it.

    Returns
    -------
    dict
        `n` counts the expressions, and the rest is in per cent. `exprate` is the share
        that is exactly right, and `within_1` and `within_2` allow that many errors.
        `token_error_rate` is all the errors over all the references' tokens.

    Examples
    --------
    >>> from wmlib import ink
    >>> table = ink.score({"a": "x^2", "b": "1-2"}, {"a": "x^2", "b": "1+2"})
    >>> ink.rates(table)["exprate"]
    50.0
    """
    if table.empty:
        raise WmlibError("there is nothing to score")
    for column in _SCORED_COLUMNS:
        if column not in table:
            raise WmlibError(
                f"the table has no column {column!r}: "
                "give a table from ink.score or ink.evaluate"
            )
    return {
        "n": len(table),
        "exprate": _per_cent(table.correct.mean()),
        "within_1": _per_cent(table.within_1.mean()),
        "within_2": _per_cent(table.within_2.mean()),
        "token_error_rate": _per_cent(table.errors.sum() / max(1, table.length.sum())),
    }


def _per_cent(share: float) -> float:
    return round(100 * float(share), 2)


def _reference_tokens(latex: str, name: str) -> list[str]:
    _check_is_text(latex, f"the reference of {name!r}")
    try:
        return label_tokens(latex)
    except LatexError as error:
        raise WmlibError(f"cannot score the reference of {name!r}: {error}") from error


def _predicted_tokens(latex: str, name: str) -> list[str]:
    """One runaway prediction should not stop the scoring of all the others."""
    _check_is_text(latex, f"the prediction of {name!r}")
    try:
        return label_tokens(latex)
    except LatexError as error:
        message = f"the prediction of {name!r} counts as empty, and so wrong: {error}"
        warnings.warn(message, stacklevel=3)
        return []


def _check_is_text(latex: object, what: str) -> None:
    if not isinstance(latex, str):
        raise WmlibError(f"{what} is {latex!r}: give its LaTeX as text, or ''")
