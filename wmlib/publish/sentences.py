"""Rows of the ledger, told as sentences: the claim, the measurement, the verdict."""

import re
from typing import Any

import pandas as pd

from wmlib.core.errors import check_choice
from wmlib.publish.claims import BOUND, close_to_bound

UNITS = ("", "%", "points")


class Prose(str):
    """Markdown, which a notebook shows as text."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_markdown_(self) -> str:
        return str(self)


def tell(ledger: pd.DataFrame, unit: str = "") -> Prose:
    """A quoted paragraph for each claim, with a line for each of its conditions."""
    check_choice("unit", unit, UNITS)
    ledger = ledger.assign(close_to_bound=close_to_bound(ledger))
    paragraphs = []
    for _, rows in ledger.groupby("id", sort=False):
        first = rows.iloc[0]
        source = (
            "the specification" if first.source == "specification" else first.source
        )
        claim = f"> **Claim**, from {source}: {first.claim}."
        if (rows.verdict != "untested").any():
            claim += f" It needs a measurement {_expected(first.expected, unit)}."
        outcomes = [_outcome(row, unit) for row in rows.itertuples()]
        if len(rows) == 1:
            paragraphs.append(f"{claim} {outcomes[0]}")
        else:
            names = [_condition(row) for row in rows.itertuples()]
            lines = map("> - {}: {}".format, names, outcomes)
            paragraphs.append("\n".join([claim, ">", *lines]))
    return Prose("\n\n".join(paragraphs))


def _expected(words: str, unit: str) -> str:
    """The ledger's "above 0.95" or "0.1 to 0.3", in the reader's unit."""
    bounds = re.sub(BOUND, lambda found: _bound(float(found[0]), unit), words)
    return bounds if words.startswith(("above", "below")) else f"from {bounds}"


def _bound(value: float, unit: str) -> str:
    if value == 0 or not unit:
        return _minus(f"{value:,.10g}")
    number = f"{100 * value:g}"
    if unit == "%":
        return f"{_minus(number)}%"
    return _minus(number) + (" point" if number == "1" else " points")


def _condition(row: Any) -> str:
    return ", ".join(
        f"`{name}`" for name in (row.dataset, row.recipe) if name != "none"
    )


def _outcome(row: Any, unit: str) -> str:
    if row.verdict == "untested":
        return "It is **untested**."
    measured = _number(row.measured, unit) + (" points" if unit == "points" else "")
    if row.ci_low < row.ci_high:
        low, high = _number(row.ci_low, unit), _number(row.ci_high, unit)
        measured += f" (95% interval {low} to {high})"
    return f"We measure {measured}: **{row.verdict}**{_closeness(row)}."


def _closeness(row: Any) -> str:
    if not row.close_to_bound:
        return ""
    if row.verdict == "inconclusive":
        return ", as the interval crosses the bound"
    return ", though another run might change that"


def _number(value: float, unit: str) -> str:
    if unit == "%":
        return _minus(f"{value:.1%}")
    if unit == "points":
        return _minus(f"{100 * value:+z.1f}")
    return _minus(f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.2f}")


def _minus(number: str) -> str:
    return number.replace("-", "−")
