"""N-back tasks, and balanced trials of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from wmlib.core.errors import WmlibError, check_choice, check_count
from wmlib.nback.data.lures import USUAL_MATCHES, check_shares, deal_values
from wmlib.nback.data.stimuli import PLACES, Stimuli

FEATURES = ("location", "identity", "category")
RESPONSES = ("no_action", "non_match", "match")
_LOCATION = FEATURES.index("location")
_IDENTITY = FEATURES.index("identity")
_NO_ACTION, _NON_MATCH, _MATCH = range(len(RESPONSES))

# The kinds of step. Only the identity task tells the two kinds of change apart.
_TOO_EARLY = 0  # one of the first N, with nothing to compare
_REPEAT = 1  # the task's feature is as it was N steps ago
_NEAR_CHANGE = 2  # another identity of the same category
_FAR_CHANGE = 3  # an identity of another category
_DECK = np.array([_REPEAT, _NEAR_CHANGE, _REPEAT, _FAR_CHANGE])


class Task(NamedTuple):
    """One N-back task: is this `feature` the same as it was `n` steps ago?

    The feature is "location", "identity" or "category".
    """

    feature: str
    n: int


@dataclass(frozen=True)
class Trials:
    """Sequences of stimuli, with the correct response at each step.

    Attributes
    ----------
    tasks : tuple of Task
        The tasks that the trials belong to.
    task : ndarray
        `(trials,)` indices into `tasks`.
    stimulus : ndarray
        `(trials, steps)` rows of `Stimuli.labels`.
    response : ndarray
        `(trials, steps)` indices into `RESPONSES`, or into your own responses.
    notes : DataFrame or None
        For trials from a table: its other columns, with a row for each trial and step.
    answers : tuple of str or None
        For trials from a run: what each number in `response` stands for.
    """

    tasks: tuple[Task, ...]
    task: np.ndarray
    stimulus: np.ndarray
    response: np.ndarray
    notes: pd.DataFrame | None = None
    answers: tuple[str, ...] | None = None

    def table(self) -> pd.DataFrame:
        """The feature and N of each trial, and the notes that hold throughout it."""
        rows = pd.DataFrame(self.tasks).iloc[self.task].reset_index(drop=True)
        if self.notes is not None:
            by_trial = self.notes.groupby(rows.index.repeat(self.stimulus.shape[1]))
            is_steady = by_trial.nunique().max() <= 1
            rows = rows.join(by_trial.first().loc[:, is_steady])
        return rows.rename_axis("trial")


def task_vectors(tasks: Sequence[Task]) -> np.ndarray:
    """The vectors that tell a network its task, as a row for each of `tasks`.

    A row is the task's feature, one-hot, and then its N, one-hot. The N is left out
    if it is the same in all the tasks.

    Examples
    --------
    >>> from wmlib.nback import Task, task_vectors
    >>> task_vectors([Task("location", 1), Task("category", 2)]).tolist()
    [[1.0, 0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 1.0, 0.0, 1.0]]
    """
    ns = sorted({task.n for task in tasks})
    rows = []
    for task in tasks:
        row = [task.feature == feature for feature in FEATURES]
        if len(ns) > 1:
            row += [task.n == n for n in ns]
        rows.append(row)
    return np.array(rows, dtype=np.float32)


def correct_responses(values: np.ndarray, n: int | np.ndarray) -> np.ndarray:
    """The N-back rule: the correct response at each step, as indices into `RESPONSES`.

    `values` holds the task's feature, with the steps as its last axis. `n` is one
    number, or one for each trial.

    Examples
    --------
    >>> from wmlib.nback import RESPONSES, correct_responses
    >>> [RESPONSES[k] for k in correct_responses(["car", "cup", "car", "car"], n=2)]
    ['no_action', 'no_action', 'match', 'non_match']
    """
    values = np.asarray(values)
    steps = np.arange(values.shape[-1])
    earlier_steps = np.broadcast_to(steps - np.asarray(n)[..., None], values.shape)
    earlier_values = np.take_along_axis(values, earlier_steps.clip(0), axis=-1)
    responses = np.where(values == earlier_values, _MATCH, _NON_MATCH)
    return np.where(earlier_steps < 0, _NO_ACTION, responses)


def check_tasks(tasks: Sequence[Task], length: int) -> None:
    check_count("length", length)
    for feature, n in tasks:
        check_choice("feature", feature, FEATURES)
        check_count("N", n)
        if n >= length:
            raise WmlibError(
                f"N = {n} is not below the sequence length {length}: "
                "lower n or raise length"
            )


class TrialSampler:
    """Draws balanced trials from one split of a stimulus set.

    By default, half of the steps that ask for a response are matches. Half of the
    identity task's non-matches share the category, so comparing categories scores
    only 75% there. What a task ignores is random.

    Parameters
    ----------
    stimuli : Stimuli
        From `load_stimuli`.
    tasks : sequence of Task
        Such as a configuration's `tasks`.
    length : int
        The steps in a trial.
    split : str
        The pictures to show: one of `stimuli.splits`.
    matches : float
        The share of the steps that ask for a response which are matches.
    lures : float, optional
        The share of them which are non-matches that repeat the item N − 1 or N + 1
        back. By default such lures come by chance.

    Examples
    --------
    >>> from wmlib import nback
    >>> stimuli = nback.load_stimuli(nback.preset("smoke"))
    >>> trials = nback.TrialSampler(stimuli, [nback.Task("category", 2)]).draw(10)
    >>> trials.stimulus.shape
    (10, 6)
    >>> float((trials.response[:, 2:] == nback.RESPONSES.index("match")).mean())
    0.5
    """

    def __init__(
        self,
        stimuli: Stimuli,
        tasks: Sequence[Task],
        length: int = 6,
        split: str = "train",
        matches: float = USUAL_MATCHES,
        lures: float | None = None,
    ) -> None:
        check_tasks(tasks, length)
        check_shares(matches, lures)
        check_choice("split", split, stimuli.splits)
        self.tasks = tuple(Task(*task) for task in tasks)
        self.length = length
        self.matches = matches
        self.lures = lures
        self._pictures = np.flatnonzero(stimuli.picture_labels.split == split)
        views = stimuli.picture_labels.iloc[self._pictures]
        identities = views.drop_duplicates("identity")
        self._views_per_identity = np.bincount(views.identity.factorize()[0])
        self._identities_per_category = np.bincount(identities.category.factorize()[0])

    def draw(
        self, count: int, seed: int | Sequence[int] = 0, share_views: bool = False
    ) -> Trials:
        """`count` trials, which take the tasks in turn.

        With `share_views`, trials that show one identity at the same place and step
        use the same view. Each trial is as random as before, and a training batch has
        far fewer distinct stimuli to process.
        """
        check_count("the number of trials", count)
        rng = np.random.default_rng(seed)
        task = _in_turn(len(self.tasks), count, rng)
        feature = np.array([FEATURES.index(name) for name, _ in self.tasks])[task]
        n = np.array([n for _, n in self.tasks])[task]

        if self.matches == USUAL_MATCHES and self.lures is None:
            kinds = self._deal_kinds(task, n, rng)
            place, identity, category = self._choose_objects(kinds, feature, n, rng)
        else:
            place, identity, category = self._objects_in_shares(task, rng)
        picture = self._choose_pictures(identity, place, share_views, rng)
        stimulus = len(PLACES) * picture + place
        compared = np.choose(feature[:, None], (place, identity, category))
        return Trials(self.tasks, task, stimulus, correct_responses(compared, n))

    def _deal_kinds(
        self, task: np.ndarray, n: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """`(trials, steps)` kinds. Dealing them round gives each task an even share."""
        trial, step = np.nonzero(np.arange(self.length) >= n[:, None])
        # Task by task, and in random order within each task.
        order = np.argsort(task[trial] + rng.random(len(trial)))
        kinds = np.full((len(task), self.length), _TOO_EARLY)
        kinds[trial[order], step[order]] = _DECK[_in_turn(len(_DECK), len(order), rng)]
        return kinds

    def _choose_objects(
        self,
        kinds: np.ndarray,
        feature: np.ndarray,
        n: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The place, identity and category at each step.

        All start at random. Step by step, what the task compares is then tied to its
        value N steps ago.
        """
        categories = len(self._identities_per_category)
        place = rng.integers(len(PLACES), size=kinds.shape)
        category = rng.integers(categories, size=kinds.shape)
        member = np.zeros_like(category)  # which identity of its category
        trials = np.arange(len(kinds))

        def tie(
            values: np.ndarray,
            step: int,
            choices: np.ndarray | int,
            where: np.ndarray,
            same: np.ndarray,
        ) -> None:
            """In some trials, repeat the earlier value if `same`, or pick any other."""
            shift = np.where(same, 0, rng.integers(1, choices, size=len(trials)))
            tied = (values[trials, step - n] + shift) % choices
            values[where, step] = tied[where]

        for step, kind in enumerate(kinds.T):
            by_place = (kind != _TOO_EARLY) & (feature == _LOCATION)
            by_object = (kind != _TOO_EARLY) & (feature != _LOCATION)
            repeats = kind == _REPEAT
            by_member = by_object & (feature == _IDENTITY) & (kind != _FAR_CHANGE)

            tie(place, step, len(PLACES), where=by_place, same=repeats)
            tie(category, step, categories, where=by_object, same=repeats | by_member)
            members = self._identities_per_category[category[:, step]]
            member[:, step] = rng.integers(members)
            tie(member, step, members, where=by_member, same=repeats)

        identity = _starts(self._identities_per_category)[category] + member
        return place, identity, category

    def _objects_in_shares(
        self, task: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `_choose_objects`, with the chosen shares of matches and of lures."""
        members = self._identities_per_category
        category_of = np.repeat(np.arange(len(members)), members)
        is_near = category_of[:, None] == category_of
        near = is_near & ~np.eye(len(category_of), dtype=bool)
        changes = {
            "location": 1 - np.eye(len(PLACES)),
            "category": 1 - np.eye(len(members)),
            # Half of the changes of identity stay within the category.
            "identity": near / near.sum(1)[:, None]
            + ~is_near / (~is_near).sum(1)[:, None],
        }

        shape = len(task), self.length
        drawn = {
            "location": rng.integers(len(PLACES), size=shape),
            "category": rng.integers(len(members), size=shape),
            "identity": np.full(shape, -1),
        }
        for number, (feature, n) in enumerate(self.tasks):
            rows = task == number
            size = int(rows.sum()), self.length
            drawn[feature][rows] = deal_values(
                size, n, changes[feature], self.matches, self.lures, rng
            )
        category = drawn["category"]
        any_member = _starts(members)[category] + rng.integers(members[category])
        identity = np.where(drawn["identity"] < 0, any_member, drawn["identity"])
        return drawn["location"], identity, category_of[identity]

    def _choose_pictures(
        self,
        identity: np.ndarray,
        place: np.ndarray,
        share_views: bool,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """A random view of each identity, as a row of `Stimuli.pictures`."""
        views = self._views_per_identity
        if share_views:
            shared = rng.random((self.length, len(views), len(PLACES)))
            fraction = shared[np.arange(self.length), identity, place]
        else:
            fraction = rng.random(identity.shape)
        view = (fraction * views[identity]).astype(int)
        return self._pictures[_starts(views)[identity] + view]


def _in_turn(choices: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` numbers that go round `range(choices)`, from a random start."""
    return (np.arange(count) + rng.integers(choices)) % choices


def _starts(sizes: np.ndarray) -> np.ndarray:
    """Where each group starts, when groups of these sizes stand in a row."""
    return sizes.cumsum() - sizes
