"""The reader's own task: their trials, with what those leave open drawn at random."""

import dataclasses
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wmlib.core.errors import WmlibError, check_choice, check_count
from wmlib.nback.data.stimuli import BLANK, PLACES, Stimuli
from wmlib.nback.data.task_table import (
    ANY,
    TaskSource,
    as_notes,
    codes,
    first_row,
    numbers,
    read_steps,
    spelling,
    trials_and_steps,
)
from wmlib.nback.data.trials import FEATURES, RESPONSES, Task, Trials

_NO_ACTION = RESPONSES.index("no_action")


@dataclass(frozen=True, eq=False)
class OwnTask:
    """Codes for each trial and step. Shorter trials end in blanks.

    A location, identity or category is an index into the stimuli's values of that
    feature, in their order, or ANY where it is to be drawn at random.
    """

    cue: np.ndarray  # (trials,) indices into the configuration's tasks
    location: np.ndarray  # (trials, steps), as are the rest
    identity: np.ndarray
    category: np.ndarray
    blank: np.ndarray  # whether the screen is black
    response: np.ndarray  # indices into RESPONSES

    def arrays(self) -> dict[str, np.ndarray]:
        return dataclasses.asdict(self)

    def splits(self, stimuli: Stimuli) -> list[str]:
        """The splits that have every identity that the trials name."""
        labels = stimuli.picture_labels
        identity = labels.identity.factorize()[0]
        named = self.identity[self.identity != ANY]
        return [
            split
            for split in stimuli.splits
            if np.isin(named, identity[labels.split == split]).all()
        ]


class OwnSampler:
    """Draws an own task's trials, with views from one split, as a `TrialSampler` would.

    `cues` are all the configuration's tasks, and `tasks` are those to draw.
    """

    def __init__(
        self,
        stimuli: Stimuli,
        own: OwnTask,
        cues: Sequence[Task],
        tasks: Sequence[Task],
        split: str,
    ) -> None:
        check_choice("split", split, own.splits(stimuli))
        self.own = own
        rows = {task: np.flatnonzero(own.cue == cue) for cue, task in enumerate(cues)}
        self.tasks = tuple(task for task in tasks if len(rows[task]))
        self._rows_by_task = [rows[task] for task in self.tasks]

        labels = stimuli.picture_labels
        self._pictures = np.flatnonzero(labels.split == split)
        self._categories = labels.category.factorize()[0][self._pictures]
        self._identities = labels.identity.factorize()[0][self._pictures]

    def draw(
        self, count: int, seed: int | Sequence[int] = 0, share_views: bool = False
    ) -> Trials:
        """The tasks take turns. Views are always drawn freely, whatever is asked."""
        check_count("the number of trials", count)
        rng = np.random.default_rng(seed)
        task = (np.arange(count) + rng.integers(len(self.tasks))) % len(self.tasks)
        row = np.empty(count, int)  # each trial's row in the own task's arrays
        for number, rows in enumerate(self._rows_by_task):
            row[task == number] = rng.choice(rows, (task == number).sum())
        return self._shown(row, task, rng)

    def each(self, repeats: int, notes: pd.DataFrame, seed: Sequence[int]) -> Trials:
        """Every trial in its order, `repeats` times over, with its `notes`."""
        task = np.empty(len(self.own.cue), int)
        for number, rows in enumerate(self._rows_by_task):
            task[rows] = number
        row = np.tile(np.arange(len(task)), repeats)
        trials = self._shown(row, task[row], np.random.default_rng(seed))
        repeated_notes = pd.concat([notes] * repeats, ignore_index=True)
        return dataclasses.replace(trials, notes=repeated_notes)

    def _shown(
        self, row: np.ndarray, task: np.ndarray, rng: np.random.Generator
    ) -> Trials:
        """These rows of the own task, with what they leave open drawn at random."""
        location = self.own.location[row]
        random_place = rng.integers(len(PLACES), size=location.shape)
        place = np.where(location == ANY, random_place, location)
        first, end = self._fitting_pictures(row)
        picture = self._pictures[rng.integers(first, end)]

        stimulus = np.where(self.own.blank[row], BLANK, len(PLACES) * picture + place)
        return Trials(self.tasks, task, stimulus, self.own.response[row])

    def _fitting_pictures(self, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each trial and step, the range of the split's pictures that it allows.

        The pictures of a category are adjacent, and so are those of an identity.
        """
        first = np.zeros_like(self.own.identity[row])
        end = np.full_like(first, len(self._pictures))
        for wanted, of_pictures in (
            (self.own.category[row], self._categories),
            (self.own.identity[row], self._identities),
        ):
            is_open = wanted == ANY
            first = np.where(is_open, first, of_pictures.searchsorted(wanted, "left"))
            end = np.where(is_open, end, of_pictures.searchsorted(wanted, "right"))
        return first, end


def read_task(
    source: TaskSource,
    stimuli: Stimuli,
    cues: Sequence[Task],
    answers: Sequence[str] = RESPONSES,
) -> OwnTask:
    """`source` has a row for each step of each trial, or yields lists of such rows."""
    steps, others = read_steps(source)
    if len(others.columns):
        unused = ", ".join(map(str, others.columns))
        warnings.warn(f"these columns of the task are not used: {unused}", stacklevel=3)
    return _coded(steps, *trials_and_steps(steps), stimuli, cues, answers)


def read_test(
    source: TaskSource, stimuli: Stimuli, cues: Sequence[Task], answers: Sequence[str]
) -> tuple[OwnTask, pd.DataFrame]:
    """A task to test on, and its other columns, with a row for each trial and step."""
    steps, others = read_steps(source)
    trial, step = trials_and_steps(steps)
    task = _coded(steps, trial, step, stimuli, cues, answers)
    place = np.ravel_multi_index((trial, step), task.response.shape)
    notes = as_notes(steps, others).set_axis(place)
    return task, notes.reindex(range(task.response.size))


def _coded(
    steps: pd.DataFrame,
    trial: np.ndarray,
    step: np.ndarray,
    stimuli: Stimuli,
    cues: Sequence[Task],
    answers: Sequence[str],
) -> OwnTask:
    def by_trial_and_step(values: np.ndarray, padding: int) -> np.ndarray:
        grid = np.full((trial.max() + 1, step.max() + 1), padding)
        grid[trial, step] = values
        return grid

    words = steps[list(FEATURES)].map(spelling, na_action="ignore")
    is_blank = words.eq("blank").any(axis="columns")
    shown = _shown(steps.mask(is_blank, axis="index"), stimuli)
    try:
        right = codes(steps, "response", answers)
    except WmlibError as error:
        raise WmlibError(f"{error}. For others, train with responses set") from error
    right[right == ANY] = _NO_ACTION

    blank = by_trial_and_step(is_blank.to_numpy(), padding=True)
    response = by_trial_and_step(right, padding=_NO_ACTION)
    is_idle = blank.all(axis=1) | (response == _NO_ACTION).all(axis=1)
    if is_idle.any():
        raise WmlibError(
            f"{is_idle.sum()} trials show nothing, or ask for no response, "
            f"first that of {first_row(steps, is_idle[trial])}: "
            "give each a stimulus and a response"
        )

    tasks = _task_of_each_trial(steps, trial, cues)
    _warn_of_unnamed_feature(tasks, shown)
    return OwnTask(
        cue=np.array([cues.index(task) for task in tasks]),
        location=by_trial_and_step(shown["location"], padding=ANY),
        identity=by_trial_and_step(shown["identity"], padding=ANY),
        category=by_trial_and_step(shown["category"], padding=ANY),
        blank=blank,
        response=response,
    )


def _shown(steps: pd.DataFrame, stimuli: Stimuli) -> dict[str, np.ndarray]:
    """The code of each feature in each row. Only a trained identity may be named."""
    objects = stimuli.picture_labels.drop_duplicates("identity")
    trained = np.flatnonzero(objects.split != "novel_identity")
    among_trained = codes(steps, "identity", objects.identity.iloc[trained].tolist())
    identity = np.where(among_trained == ANY, ANY, trained[among_trained])

    category_of_identity, categories = objects.category.factorize()
    category = codes(steps, "category", categories.tolist())
    names_both = (identity != ANY) & (category != ANY)
    clashes = names_both & (category_of_identity[identity] != category)
    if clashes.any():
        raise WmlibError(
            f"{first_row(steps, clashes)} names an identity of another category: "
            "correct one of the two"
        )
    location = codes(steps, "location", PLACES)
    return {"location": location, "identity": identity, "category": category}


def _task_of_each_trial(
    steps: pd.DataFrame, trial: np.ndarray, cues: Sequence[Task]
) -> list[Task]:
    """Where the configuration has one feature or one N, its column may be left out."""

    def one_for_each_trial(name: str, cells: pd.Series, choices: list) -> pd.Series:
        choices = list(dict.fromkeys(choices))
        values = cells.groupby(trial).first()
        if len(choices) == 1:
            values = values.where(values.notna(), choices[0])
        wrong = (cells.groupby(trial).nunique() > 1) | ~values.isin(choices)
        if wrong.any():
            raise WmlibError(
                f"the trial of {first_row(steps, wrong.to_numpy()[trial])} needs one "
                f"{name} out of {', '.join(map(str, choices))}: give it one, or "
                "change the settings regime, feature or n"
            )
        return values

    feature_codes = codes(steps, "feature", FEATURES)
    feature_cells = pd.Series(feature_codes).map(dict(enumerate(FEATURES)))
    n_cells = numbers(steps, "n", allow_empty=True)
    features = one_for_each_trial("feature", feature_cells, [c.feature for c in cues])
    ns = one_for_each_trial("n", n_cells, [cue.n for cue in cues])
    return [Task(feature, int(n)) for feature, n in zip(features, ns, strict=True)]


def _warn_of_unnamed_feature(tasks: list[Task], shown: dict[str, np.ndarray]) -> None:
    named = {feature for feature in FEATURES if (shown[feature] != ANY).any()}
    if "identity" in named:
        named.add("category")
    unnamed = {task.feature for task in tasks} - named
    if unnamed:
        warnings.warn(
            f"the analyses will take {min(unnamed)} for the task's feature, and no "
            "trial names one: set feature",
            stacklevel=5,
        )
