"""A table of anyone's answers in a match task: a person's, or another program's."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from wmlib.core.errors import WmlibError
from wmlib.core.tables import Table, find_column, heading, read_table
from wmlib.nback.data.task_table import with_numbers

# These say whose answers a row is, and in which condition.
_GROUPS = ("group", "subject", "participant", "participant_id", "task", "n")
_TRUTH = ("truth", "trial_type", "correct_response")

_YES = ("match", "target", "same", "yes", "true", "1", "1.0")
_NO = (
    *("non match", "nonmatch", "no match", "non target", "nontarget", "distractor"),
    *("different", "no", "false", "0", "0.0"),
)
_ANSWERS = dict.fromkeys(_YES, "match") | dict.fromkeys(_NO, "non_match")
_ANSWERS["no action"] = "no_action"
_TRUTHS = _ANSWERS | {"lure": "lure"}
_RIGHT_OR_WRONG = dict.fromkeys(("1", "1.0", "true", "yes", "correct"), "right")
_RIGHT_OR_WRONG |= dict.fromkeys(("0", "0.0", "false", "no", "incorrect"), "wrong")
# An outcome gives both what was right and what was said.
_OUTCOMES = {
    "hit": ("match", "match"),
    "miss": ("match", "non_match"),
    "false alarm": ("non_match", "match"),
    "correct rejection": ("non_match", "non_match"),
}
_OUTCOME = re.compile(rf"(?:(?:target|distractor|(lure)) )?({'|'.join(_OUTCOMES)})")


def read_answers(source: Table, by: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each step's `truth`, `answer` and `is_lure`, and beside them its groups.

    The truth and the answer are each "match", "non_match" or "no_action".
    """
    if isinstance(source, pd.DataFrame) and source.index.nlevels > 1:
        source = source.reset_index()  # as pd.concat names each person's table
    elif not isinstance(source, pd.DataFrame) and Path(source).is_dir():
        raise WmlibError(
            f"{source} is a folder: join its tables, with pd.concat, "
            "or give runs from nback.train or nback.load_run"
        )
    table = read_table(source)
    groups = table[_group_columns(table, by)].apply(with_numbers)
    _warn_of_namesakes(groups)
    steps = _steps(table)
    if (steps.truth == "no_action").all():
        raise WmlibError("no row of the table asks for an answer: fill in its truth")
    return steps, groups


def _steps(table: pd.DataFrame) -> pd.DataFrame:
    truth = find_column(table, *_TRUTH)
    outcome = find_column(table, "outcome")
    correct = find_column(table, "correct")
    answer = find_column(table, "answer", "response")
    if not (truth or outcome):
        raise WmlibError(
            f"the table has the columns {', '.join(map(str, table.columns))}: give "
            "truth (match, non_match or lure) with answer or correct, or give outcome"
        )
    if outcome:
        steps = _from_outcomes(table, outcome)
        if truth:
            steps["is_lure"] |= table[truth].map(heading) == "lure"
        return steps
    assert truth
    has_outcomes = table[truth].map(heading).str.fullmatch(_OUTCOME).any()
    if has_outcomes or not (correct or answer):
        return _from_outcomes(table, truth)

    steps = _from_truth(table, truth)
    if answer and not correct:
        return steps.assign(answer=_words(table, answer, _ANSWERS))
    # An answer may be the name of a key, and whether it was correct is always clear.
    assert correct
    verdict = _words(table, correct, _RIGHT_OR_WRONG)
    opposite = steps.truth.map({"match": "non_match", "non_match": "match"})
    is_omitted = verdict == "no_action"
    if answer:
        is_omitted |= table[answer].isna() & (verdict == "wrong")
    given = steps.truth.where(verdict == "right", opposite)
    return steps.assign(answer=given.mask(is_omitted, "no_action"))


def _group_columns(table: pd.DataFrame, by: Sequence[str]) -> list[str]:
    columns = [find_column(table, name) for name in by or _GROUPS]
    if by and None in columns:
        raise WmlibError(
            f"the table has no column {by[columns.index(None)]!r}: "
            f"choose from {', '.join(map(str, table.columns))}"
        )
    return [column for column in dict.fromkeys(columns) if column is not None]


def _warn_of_namesakes(groups: pd.DataFrame) -> None:
    """Ann and ANN are scored apart, and are probably one person."""
    for column, values in groups.items():
        spellings: dict[str, object] = {}
        for value in values.dropna().unique():
            plain = unicodedata.normalize("NFKC", str(value)).casefold().strip(" .")
            if spellings.setdefault(plain, value) != value:
                warnings.warn(
                    f"{spellings[plain]!r} and {value!r} under {column} are scored "
                    "apart: spell them alike if they are one",
                    stacklevel=4,
                )


def _from_truth(table: pd.DataFrame, column: str) -> pd.DataFrame:
    truth = _words(table, column, _TRUTHS)
    is_lure = truth == "lure"
    return pd.DataFrame({"truth": truth.mask(is_lure, "non_match"), "is_lure": is_lure})


def _from_outcomes(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Cells such as "hit", or "lure false alarm"."""
    meanings = {}
    for cell in table[column].dropna().unique():
        found = _OUTCOME.fullmatch(heading(cell))
        if not found:
            raise WmlibError(
                f"{_where(table, column, cell)} is no outcome ({', '.join(_OUTCOMES)}):"
                " write one, or add a column answer or correct"
            )
        meanings[cell] = (*_OUTCOMES[found[2]], found[1] is not None)
    unscored = ("no_action", "no_action", False)
    rows = [meanings.get(cell, unscored) for cell in table[column]]
    return pd.DataFrame(rows, table.index, ["truth", "answer", "is_lure"])


def _words(table: pd.DataFrame, column: str, meanings: dict[str, str]) -> pd.Series:
    """What each cell means. An empty one is "no_action"."""
    known = {}
    for cell in table[column].dropna().unique():
        word = heading(cell) if str(cell).strip()[:1] != "-" else cell  # -1 is not 1
        if word not in meanings:
            raise WmlibError(
                f"{_where(table, column, cell)} is not understood: "
                f"leave the cell empty, or choose from {', '.join(meanings)}"
            )
        known[cell] = meanings[word]
    return table[column].astype(object).map(known).astype(object).fillna("no_action")


def _where(table: pd.DataFrame, column: str, cell: object) -> str:
    line = table.index[(table[column] == cell).to_numpy(na_value=False)][0]
    return f"the {column} in {table.index.name} {line}, {str(cell)!r},"
