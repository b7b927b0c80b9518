"""The table of a reader's own task, with a row for each step, and its columns."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from wmlib.core.errors import WmlibError
from wmlib.core.tables import MISSING, Table, find_column, heading, read_table
from wmlib.nback.data.trials import FEATURES

GENERATED_TRIALS = 10_000  # taken from a generator, which may be endless
MAX_STEPS = 100
MAX_STEPS_IN_ALL = 10_000_000  # the trials times the steps of the longest
ANY = -1  # the code of an empty cell

TaskSource: TypeAlias = Table | Iterable[Sequence[Mapping[str, Any]]]

# Trials may be numbered afresh in each of these.
_BLOCKS = ("subject", "participant", "session", "run", "block")
_COLUMNS = (*_BLOCKS, "trial", "step", "feature", "n", *FEATURES, "response")
_NAMED_BY_THE_READER = ("identity", "category")  # so one of them may be called NA
# The columns of our results. The reader's columns of these names get a prefix.
_OURS = (
    *("model", "regime", "cell", "recipe", "dataset", "seed", "trial", "task"),
    *("stimulus", "view", "split", "accuracy", "answer", "truth"),
)
_PLAIN_NUMBER = r"-?(?:(?:0|[1-9]\d{0,14})(?:\.\d+)?|\.\d+)(?:e[+-]\d+)?"


def read_steps(source: TaskSource) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every column that a task may have, as text, and then the table's other columns.

    A column that the table lacks is all missing.
    """
    if not isinstance(source, pd.DataFrame | Path | str):
        source = _table_of_trials(source)
    table = read_table(source, missing=())
    columns = {name: find_column(table, name) for name in _COLUMNS}
    has_stimuli = any(columns[name] for name in FEATURES)
    if table.empty or not (columns["trial"] and columns["response"] and has_stimuli):
        headings = ", ".join(map(str, table.columns))
        raise WmlibError(
            f"the task has {len(table)} rows, with the columns {headings}: give a "
            "header and then a row for each step, with trial, response, and any of "
            "location, identity and category"
        )

    steps = pd.DataFrame(index=table.index, columns=_COLUMNS, dtype=object)
    for name, column in columns.items():
        if column is not None:
            empty = [""] if name in _NAMED_BY_THE_READER else ["", *MISSING]
            text = table[column].astype(object).map(str).astype(object)
            steps[name] = text.mask(table[column].isna() | text.isin(empty))
    return steps, table.drop(columns=[name for name in columns.values() if name])


def as_notes(steps: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """What a table of results keeps: the trials' own names, and the other columns."""
    names = steps[[*_BLOCKS, "trial"]].dropna(axis="columns", how="all")
    notes = pd.concat([names, others.mask(others.isin(["", *MISSING]))], axis=1)
    notes = notes.map(lambda cell: cell if is_scalar(cell) else str(cell))
    for name in notes.columns.intersection(_OURS):
        new_name = f"task_{name}"
        while new_name in notes:
            new_name = f"task_{new_name}"
        notes = notes.rename(columns={name: new_name})
    return notes.apply(with_numbers).reset_index(drop=True)


def with_numbers(cells: pd.Series) -> pd.Series:
    """A column of plain numbers or of truths gets that type. 007 stays text."""
    text = cells.dropna().astype(str).str.lower()
    if len(text) and text.isin(["true", "false"]).all():
        return (
            (cells.astype(str).str.lower() == "true")
            .astype("boolean")
            .mask(cells.isna())
        )
    if not text.str.fullmatch(_PLAIN_NUMBER).all():
        return cells
    values = pd.to_numeric(cells)
    return values if values.nunique() == text.nunique() else cells  # as 1.1 and 1.10


def _table_of_trials(trials: Iterable[Sequence[Mapping[str, Any]]]) -> pd.DataFrame:
    rows = []
    try:
        if not isinstance(trials, Collection):
            trials = islice(trials, GENERATED_TRIALS)
        for number, trial in enumerate(trials):
            for row in islice(trial, MAX_STEPS + 1):  # enough to refuse an endless one
                rows.append({**row, "trial": number})
    except TypeError as error:
        raise WmlibError(
            f"the task gives no trials ({error}): give a table, or a generator of "
            "lists of dicts, as in task=mine()"
        ) from error
    return pd.DataFrame(rows, dtype=object)


def trials_and_steps(steps: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The trial of each row, and its step in that trial, both counted from 0."""
    blocks = [name for name in _BLOCKS if steps[name].notna().any()]
    for name in (*blocks, "trial"):
        if steps[name].isna().any():
            raise WmlibError(
                f"{first_row(steps, steps[name].isna())} has no {name}: "
                f"name the {name} in every row"
            )
    trial = steps.groupby([*blocks, "trial"], sort=False).ngroup().to_numpy()

    if steps.step.isna().all():
        order = pd.Series(range(len(steps)))
    else:
        order = numbers(steps, "step", allow_empty=False)
    _check_trials_are_distinct(steps, trial, order)
    step = order.groupby(trial).rank().to_numpy(int) - 1

    if step.max() >= MAX_STEPS:
        raise WmlibError(
            f"the trial of {first_row(steps, step >= MAX_STEPS)} has too many steps, "
            f"and the limit is {MAX_STEPS}: check the trial column"
        )
    if (trial.max() + 1) * (step.max() + 1) > MAX_STEPS_IN_ALL:
        raise WmlibError(
            f"the task has {trial.max() + 1:,} trials of up to {step.max() + 1} steps, "
            f"and the limit is {MAX_STEPS_IN_ALL:,} steps in all: give fewer trials"
        )
    return trial, step


def _check_trials_are_distinct(
    steps: pd.DataFrame, trial: np.ndarray, order: pd.Series
) -> None:
    """Two trials of one name must not be joined into a long one."""
    remedy = "if the trials' numbers start again, add a column block"
    repeated = pd.MultiIndex.from_arrays([trial, order]).duplicated()
    if repeated.any():
        raise WmlibError(
            f"{first_row(steps, repeated)} repeats a step of its trial: "
            f"give each step one row, and {remedy}"
        )
    # Steps that each trial counts for itself say where a row belongs, in any order.
    # Steps that are counted through the whole table do not.
    resumed = _resumes_a_trial(trial)
    in_order_of_steps = trial[np.argsort(order.to_numpy())]
    if order.is_unique and resumed.any() and _resumes_a_trial(in_order_of_steps).any():
        raise WmlibError(
            f"{first_row(steps, resumed)} goes back to an earlier trial: "
            f"keep a trial's rows together, and {remedy}"
        )


def _resumes_a_trial(trial: np.ndarray) -> np.ndarray:
    """Whether each row is of a trial that other trials have followed since."""
    rows = pd.Series(trial)
    return (rows.duplicated() & (rows != rows.shift())).to_numpy()


def codes(steps: pd.DataFrame, column: str, choices: Sequence[str]) -> np.ndarray:
    """Each cell as an index into `choices`, or ANY where it is empty."""
    uses = Counter(map(spelling, choices))
    exact = {choice: code for code, choice in enumerate(choices)}
    loose = {spelling(name): exact[name] for name in exact if uses[spelling(name)] == 1}

    cells = steps[column]
    code_of = {}
    for cell in cells.dropna().unique():
        whole = cell.removesuffix(".0")  # pandas makes 1.0 of 1 beside an empty cell
        code_of[cell] = exact.get(cell, exact.get(whole, loose.get(spelling(cell))))
        if code_of[cell] is None:
            raise WmlibError(
                f"unknown {column} in {first_row(steps, cells == cell)}, {cell!r}: "
                f"leave the cell empty, or choose from {', '.join(choices)}"
            )
    return np.array([code_of.get(cell, ANY) for cell in cells])


def numbers(steps: pd.DataFrame, column: str, allow_empty: bool) -> pd.Series:
    values = pd.to_numeric(steps[column], errors="coerce")
    wrong = values.isna()
    if allow_empty:
        wrong &= steps[column].notna()
    if wrong.any():
        raise WmlibError(
            f"the {column} in {first_row(steps, wrong)} is no number: give one"
        )
    return values.reset_index(drop=True)


def spelling(name: object) -> str:
    """Non-match, non_match and "non match" are one word, and so are two forms of é."""
    return heading(unicodedata.normalize("NFC", str(name)))


def first_row(steps: pd.DataFrame, chosen: np.ndarray | pd.Series) -> str:
    """Where the first of the chosen rows is, in words: "line 7 of the task"."""
    return f"{steps.index.name} {steps.index[np.asarray(chosen)][0]} of the task"
