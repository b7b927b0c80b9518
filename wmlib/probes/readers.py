"""The two ways to read labels out of activity: batched ridge classifiers, or any scikit-learn estimator."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from wmlib.core.errors import WmlibError, first_line
from wmlib.probes.ridge import Decoders, fit_ridge

_WEIGHTS_A_BATCH = 20_000_000


class Reading(NamedTuple):
    guesses: np.ndarray  # (trials, training times, test times), held out; one test time stands for the training time
    weights: np.ndarray | None  # (times, classes, units), the mean over folds


def read_with_ridge(
    activity: np.ndarray, labellings: Sequence[np.ndarray], fold: np.ndarray, across_time: bool, alpha: float
) -> Iterator[Reading]:
    per_labelling = activity[0].size * (fold.max() + 1) * max(codes.max() + 1 for codes in labellings)
    batch = max(1, _WEIGHTS_A_BATCH // per_labelling)
    held_out = [np.flatnonzero(fold == k) for k in range(fold.max() + 1)]
    for start in range(0, len(labellings), batch):
        for decoders in fit_ridge(activity, labellings[start : start + batch], fold, alpha):
            guesses = np.empty((*activity.shape[:2], activity.shape[1] if across_time else 1), np.int16)
            for k, trials in enumerate(held_out):
                for chunk in np.array_split(trials, -(-len(trials) // 64)):  # its scores then fit a processor's cache
                    guesses[chunk] = _guess(decoders, k, activity[chunk], across_time)
            standardised = decoders.weights * decoders.spreads[..., None]
            yield Reading(guesses, 2 * standardised.mean(0).swapaxes(1, 2))  # scikit-learn's targets are ±1


def _guess(decoders: Decoders, fold: int, states: np.ndarray, across_time: bool) -> np.ndarray:
    weights = decoders.weights[fold]
    intercepts = decoders.priors[fold] - (decoders.means[fold][:, None] @ weights)[:, 0]
    if not across_time:
        return (states.swapaxes(0, 1) @ weights + intercepts[:, None]).argmax(-1).T[..., None]
    scores = np.tensordot(states, weights, (2, 1))
    scores += intercepts
    return scores.argmax(-1).swapaxes(1, 2)


def read_with_estimator(
    activity: np.ndarray, labellings: Sequence[np.ndarray], fold: np.ndarray, across_time: bool, estimator: Any
) -> Iterator[Reading]:
    from sklearn.base import clone

    trials, times, units = activity.shape
    for codes in labellings:
        guesses, weights = np.empty((trials, times, times if across_time else 1), np.int16), []
        for k in range(fold.max() + 1):
            test = activity[fold == k]
            for time in range(times):
                states = test.reshape(-1, units) if across_time else test[:, time]
                try:
                    fitted = clone(estimator).fit(activity[fold != k, time], codes[fold != k])
                    answers = np.asarray(fitted.predict(states))
                except (TypeError, ValueError, AttributeError) as error:
                    raise WmlibError(f"the estimator failed ({first_line(error)}): check its settings") from error
                if not np.isin(answers, codes).all():
                    raise WmlibError(f"{type(estimator).__name__} does not predict classes: give a classifier")
                guesses[fold == k, time] = answers.reshape(len(test), -1)
                weights.append(_coefficients(fitted, (codes.max() + 1, units)))
        stacked = np.reshape(weights, (-1, times, codes.max() + 1, units))
        yield Reading(guesses, None if np.isnan(stacked).any() else stacked.mean(0))


def _coefficients(fitted: Any, shape: tuple[int, int]) -> np.ndarray:
    """A weight for each class and unit, where a linear model reads the units themselves, at most rescaled."""
    *before, last = [step for _, step in fitted.steps] if hasattr(fitted, "steps") else [fitted]
    weights = np.atleast_2d(getattr(last, "coef_", np.nan))
    weights = np.vstack([-weights, weights]) if len(weights) == 1 else weights
    by_pairs = hasattr(last, "dual_coef_") and shape[0] > 2
    if weights.shape != shape or by_pairs or not all(hasattr(step, "scale_") for step in before):
        return np.full(shape, np.nan)
    return weights
