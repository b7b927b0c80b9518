"""How good a table of answers is: its accuracy, and its commonest mistakes."""

import pandas as pd
from scipy.stats import binomtest

from wmlib.core.errors import WmlibError


def score(table: pd.DataFrame) -> pd.DataFrame:
    """The share of right answers, with Wilson's 95% interval.

    The interval takes the pictures to be independent, which near-copies are not.

    Parameters
    ----------
    table : DataFrame
        From `leave_one_out`, or from `classify` with `truth`. Pictures that could not
        be read are not counted.

    Returns
    -------
    DataFrame
        One row: `accuracy`, `ci_low`, `ci_high`, and the numbers of `pictures` and of
        those that were `right`.

    Examples
    --------
    >>> import pandas as pd
    >>> from wmlib import fewshot
    >>> fewshot.score(pd.DataFrame({"correct": [True] * 9 + [False]})).round(2)
       accuracy  ci_low  ci_high  pictures  right
    0       0.9     0.6     0.98        10      9
    """
    if "correct" not in table or table.correct.isna().all():
        raise WmlibError(
            "no answer can be scored: that needs readable pictures, and their truth"
        )
    right, pictures = int(table.correct.sum()), int(table.correct.count())
    low, high = binomtest(right, pictures).proportion_ci(method="wilson")
    row = {"accuracy": right / pictures, "ci_low": low, "ci_high": high}
    return pd.DataFrame([row | {"pictures": pictures, "right": right}])


def confusions(table: pd.DataFrame) -> pd.DataFrame:
    """The mistakes in a table from `leave_one_out`, the commonest first.

    A row says how many `pictures` of a `label`, out `of` how many, were `predicted` to
    be of another class.
    """
    wrong = table[~table.correct]
    counts = wrong.groupby(["label", "predicted"]).size()
    mistakes = counts.reset_index(name="pictures")
    mistakes["of"] = mistakes.label.map(table.label.value_counts())
    mistakes = mistakes.sort_values("pictures", ascending=False, kind="stable")
    return mistakes.reset_index(drop=True)
