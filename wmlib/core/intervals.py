"""95% intervals over independent repeats, usually seeds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from wmlib.core.errors import WmlibError


def summarise(table: pd.DataFrame, by: Sequence[str] = (), value: str = "accuracy", over: str = "seed") -> pd.DataFrame:
    """For each group, the mean of `value` with Student's t interval over the levels of `over`.

    Rows are averaged within each level first. One level gives no interval.
    """
    _check_columns(table, [*by, value, over])
    groups = list(by) or ["_all"]
    levels = table.assign(_all=0).groupby([*groups, over], sort=False, dropna=False)[value].mean()
    summary = levels.groupby(groups, sort=False, dropna=False).agg(["mean", "sem", "count"])
    half = summary["sem"] * stats.t.ppf(0.975, np.maximum(summary["count"] - 1, 1))
    mean = summary["mean"]
    columns = {value: mean, "ci_low": mean - half, "ci_high": mean + half, "repeats": summary["count"]}
    return pd.DataFrame(columns).reset_index(drop=not by)


def compare(
    a: pd.DataFrame, b: pd.DataFrame, by: Sequence[str] = (), value: str = "accuracy", over: str | None = None
) -> pd.DataFrame:
    """The paired difference `a - b` for each group, with its interval.

    Pairs are seeds where the tables hold several, and otherwise trials. Name another column with `over`.
    """
    if over is None:
        one_seed = "seed" not in a or a["seed"].nunique() == 1
        over = "trial" if one_seed and "trial" in a else "seed"
    for table in a, b:
        _check_columns(table, [*by, value, over])
    first, second = (table.groupby([*by, over], sort=False, dropna=False)[value].mean() for table in (a, b))
    if unpaired := len(first.index.symmetric_difference(second.index)):
        raise WmlibError(f"{unpaired} groups are in only one table: both need the same {', '.join([*by, over])}")
    difference = (first - second.reindex(first.index)).rename("difference").reset_index()
    return summarise(difference, by, "difference", over)


def _check_columns(table: pd.DataFrame, needed: Sequence[str]) -> None:
    if missing := [name for name in needed if name not in table]:
        raise WmlibError(f"the table has no column {missing[0]!r}: choose from {', '.join(map(str, table.columns))}")
    if table.empty:
        raise WmlibError("the table has no rows: check how it was filtered")
