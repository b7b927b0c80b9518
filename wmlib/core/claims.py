"""Rows of the claims ledger. The rule for a verdict is stated here, once."""

import math

import pandas as pd

COLUMNS = ["id", "study", "claim", "source", "expected", "measured", "ci_low", "ci_high"]
COLUMNS += ["seeds", "dataset", "recipe", "profile", "rule", "verdict"]


def verdict(ci_low: float, ci_high: float, low: float = -math.inf, high: float = math.inf) -> str:
    """A claim holds if the whole interval lies in the expected range, and fails if none of it does."""
    if low < ci_low and ci_high < high:
        return "holds"
    return "fails" if ci_high <= low or ci_low >= high else "inconclusive"


def judge(
    id: str,
    claim: str,
    source: str,
    summary: pd.DataFrame | float,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    measure: str,
) -> pd.DataFrame:
    """A ledger row for each dataset and recipe in `summary`, a table from `summarise` or `compare`, or an exact number.

    Where a dataset and recipe have several rows, the claim is about all of them: it holds only if
    each does, and the ledger shows the one that decides the verdict.
    """
    if not isinstance(summary, pd.DataFrame):
        summary = pd.DataFrame({"value": [summary], "ci_low": summary, "ci_high": summary, "repeats": 0})
    value = summary.columns[list(summary.columns).index("ci_low") - 1]
    rows = summary.assign(measured=summary[value], seeds=summary["repeats"])
    rows = rows.assign(**{column: "none" for column in ("dataset", "recipe") if column not in rows})
    verdicts = [verdict(*interval, low, high) for interval in zip(rows.ci_low, rows.ci_high, strict=True)]
    rows["verdict"] = pd.Series(verdicts, rows.index).mask(rows.measured.isna(), "untested")
    rows["severity"] = rows.verdict.map(["fails", "untested", "inconclusive", "holds"].index)
    rows["margin"] = pd.concat([rows.measured - low, high - rows.measured], axis=1).min(axis=1)
    deciding = rows.sort_values(["severity", "margin"]).drop_duplicates(["dataset", "recipe"])

    bounded = f"{low:.10g} to {high:.10g}"
    expected = f"above {low:g}" if high == math.inf else f"below {high:g}" if low == -math.inf else bounded
    rule = f"{measure}; holds if the 95% interval is all in the expected range, fails if all outside it"
    ledger = deciding.assign(id=id, study=id.split(".")[0], claim=claim, source=source, expected=expected, rule=rule)
    return ledger.sort_values(["dataset", "recipe"]).reindex(columns=COLUMNS).reset_index(drop=True)
