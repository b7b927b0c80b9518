"""95% intervals over independent repeats, usually seeds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from wmlib.core.errors import WmlibError

Over = str | tuple[str, str]


def summarise(
    table: pd.DataFrame, by: Sequence[str] = (), value: str = "accuracy", over: Over = "seed"
) -> pd.DataFrame:
    """For each group, the mean of `value` with Student's t interval over the levels of `over`.

    Rows are averaged within each level first. One level gives no interval. Two columns, such as
    `("seed", "episode")`, give an interval that covers the luck of both; `repeats` counts the first.
    """
    _check_columns(table, [*by, value, *_columns(over)])
    groups = list(by) or ["_all"]
    if not isinstance(over, str):
        cells = table.assign(_all=0).groupby([*groups, *over], sort=False, dropna=False)[value].mean()
        rows = [
            [*key, *_crossed(own.droplevel(groups).unstack().to_numpy(float), over)]
            for key, own in cells.groupby(groups, sort=False, dropna=False)
        ]
        crossed = pd.DataFrame(rows, columns=[*groups, value, "ci_low", "ci_high", "repeats"])
        return crossed.drop(columns="_all", errors="ignore")
    levels = table.assign(_all=0).groupby([*groups, over], sort=False, dropna=False)[value].mean()
    summary = levels.groupby(groups, sort=False, dropna=False).agg(["mean", "sem", "count"])
    half = summary["sem"] * stats.t.ppf(0.975, np.maximum(summary["count"] - 1, 1))
    mean = summary["mean"]
    columns = {value: mean, "ci_low": mean - half, "ci_high": mean + half, "repeats": summary["count"]}
    return pd.DataFrame(columns).reset_index(drop=not by)


def compare(
    a: pd.DataFrame, b: pd.DataFrame, by: Sequence[str] = (), value: str = "accuracy", over: Over | None = None
) -> pd.DataFrame:
    """The paired difference `a - b` for each group, with its interval.

    Pairs are seeds where the tables hold several, and otherwise trials. Tables of episodes
    are paired by seed and by episode. Name other columns with `over`.
    """
    if over is None and "episode" in a and "seed" in a:
        over = ("seed", "episode")
    if over is None:
        one_seed = "seed" not in a or a["seed"].nunique() == 1
        over = "trial" if one_seed and "trial" in a else "seed"
    pairs = [*by, *_columns(over)]
    for table in a, b:
        _check_columns(table, [*pairs, value])
    first, second = (table.groupby(pairs, sort=False, dropna=False)[value].mean() for table in (a, b))
    if unpaired := len(first.index.symmetric_difference(second.index)):
        raise WmlibError(f"{unpaired} groups are in only one table: both need the same {', '.join(pairs)}")
    difference = (first - second.reindex(first.index)).rename("difference").reset_index()
    return summarise(difference, by, "difference", over)


def _crossed(grid: np.ndarray, over: tuple[str, str]) -> tuple[float, float, float, int]:
    """The mean of a seeds × episodes grid, with both as random effects, and Hillis's (2007) degrees of freedom."""
    if np.isnan(grid).any():
        raise WmlibError(f"some {over[0]} lacks some {over[1]}: score every {over[0]} on the same ones")
    (seeds, episodes), mean = grid.shape, grid.mean()
    if episodes == 1:
        return mean, np.nan, np.nan, seeds
    square, freedom = seeds * grid.mean(0).var(ddof=1), episodes - 1.0
    if seeds > 1:
        of_seeds = episodes * grid.mean(1).var(ddof=1)
        residuals = grid - grid.mean(0) - grid.mean(1, keepdims=True) + mean
        square = of_seeds + max(0, square - (residuals**2).sum() / (seeds - 1) / (episodes - 1))
        if of_seeds > 1e-12:
            freedom = min(freedom, (seeds - 1) * (square / of_seeds) ** 2)
    half = stats.t.ppf(0.975, freedom) * np.sqrt(square / grid.size)
    return mean, mean - half, mean + half, seeds


def _columns(over: Over) -> list[str]:
    return [over] if isinstance(over, str) else list(over)


def _check_columns(table: pd.DataFrame, needed: Sequence[str]) -> None:
    if missing := [name for name in needed if name not in table]:
        raise WmlibError(f"the table has no column {missing[0]!r}: choose from {', '.join(map(str, table.columns))}")
    if table.empty:
        raise WmlibError("the table has no rows: check how it was filtered")
