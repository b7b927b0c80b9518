"""What a linear reader can tell from a population of units."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from wmlib.core.errors import WmlibError, check_count


def decode(
    activity: ArrayLike,
    labels: pd.DataFrame,
    properties: Sequence[str],
    *,
    groups: str | None = None,
    folds: int = 4,
    alpha: float = 1.0,
    seed: int = 0,
) -> pd.DataFrame:
    """Cross-validated balanced accuracy of a ridge classifier, a row for each property and fold.

    `activity` is trials × units, and `labels` has a row for each trial. Trials that share a value of
    the column `groups` stay in one fold. Units are standardised on the training folds alone.
    """
    units = _checked(activity, labels, [*properties, *([groups] if groups else [])])
    fold_of = assign_folds(labels[groups] if groups else np.arange(len(units)), folds, seed)
    members = {name: _membership(labels[name]) for name in properties}
    rows = []
    for fold in range(folds):
        test = fold_of == fold
        mean, spread = units[~test].mean(0), units[~test].std(0)
        silent = spread <= 1e-12 * np.abs(mean)  # constant but for rounding
        scaled = (units - mean) / np.where(silent, np.inf, spread)
        train = scaled[~test]
        # One solve serves every property.
        reader = np.linalg.solve(train.T @ train + alpha * np.eye(units.shape[1]), scaled[test].T).T
        for name, member in members.items():
            if not member[~test].any(0).all():
                raise WmlibError(f"a class of {name} lies in one fold alone: add trials of it, or use other groups")
            guess = (reader @ (train.T @ member[~test]) + member[~test].mean(0)).argmax(1)
            present = member[test].any(0)
            hits = (member[test] * (guess[:, None] == np.arange(member.shape[1]))).sum(0)
            recall = hits[present] / member[test].sum(0)[present]
            rows.append((name, fold, recall.mean(), 1 / member.shape[1]))
    return pd.DataFrame(rows, columns=["property", "fold", "accuracy", "chance"])


def variance_explained(activity: ArrayLike, labels: pd.DataFrame, properties: Sequence[str]) -> pd.DataFrame:
    """For each unit, its `variance` and the share of it that lies between the classes of each property."""
    units = _checked(activity, labels, properties)
    units = units - units.mean(0)
    variance = units.var(0)
    table = pd.DataFrame({"variance": variance}).rename_axis("unit")
    for name in properties:
        member = _membership(labels[name])
        between = ((member.T @ units) ** 2 / member.sum(0)[:, None]).sum(0) / len(units)
        table[name] = between / np.where(variance > 0, variance, np.inf)
    return table


def assign_folds(groups: ArrayLike, folds: int, seed: int = 0) -> np.ndarray:
    """Each trial's fold. The groups are shuffled, then dealt round."""
    check_count("folds", folds, least=2)
    codes, names = pd.factorize(np.asarray(groups), sort=True)
    if len(names) < folds:
        raise WmlibError(f"{len(names)} groups cannot fill {folds} folds: add groups, or lower folds")
    return np.random.default_rng(seed).permutation(len(names))[codes] % folds


def _membership(values: pd.Series) -> np.ndarray:
    """Trials × classes, one-hot, with the classes sorted."""
    member = pd.get_dummies(values.to_numpy(), dtype=float).to_numpy()
    if member.shape[1] < 2:
        raise WmlibError(f"{values.name} has a single class in {len(values)} trials: there is nothing to tell apart")
    return member


def _checked(activity: ArrayLike, labels: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    units = np.asarray(activity, dtype=np.float64)
    if units.ndim != 2:
        raise WmlibError(f"activity has shape {units.shape}: give trials × units, one time step at a time")
    if len(units) != len(labels):
        raise WmlibError(f"activity has {len(units)} trials and labels has {len(labels)} rows: give a row for each")
    if bad := int((~np.isfinite(units)).sum()):
        raise WmlibError(f"activity has {bad} missing or infinite values: fill them, or remove their trials")
    for name in columns:
        if name not in labels:
            raise WmlibError(f"labels has no column {name!r}: choose from {', '.join(map(str, labels.columns))}")
        if missing := int(labels[name].isna().sum()):
            raise WmlibError(f"{name} is missing in {missing} rows of labels: fill them, or remove those trials")
    return units
