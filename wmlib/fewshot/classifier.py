"""A run with one fixed set of examples, whose classes may differ in size."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from wmlib.core.errors import WmlibError
from wmlib.fewshot.data.pictures import Pictures
from wmlib.fewshot.evaluation import ACCEPTED
from wmlib.fewshot.memory import head_size
from wmlib.fewshot.run import Run
from wmlib.fewshot.whitening import WhitenedMean

FEWEST_TO_CALIBRATE = 10
# How much is sampled to measure what a small class loses.
_HANDICAP_QUERIES = 64
_HANDICAP_SHOTS = 8


class Classifier:
    """Scores pictures against one set of labelled examples. `classify` uses it.

    The mean of many shots is nearer to everything than one shot is, so a small class
    would seldom be chosen. The logits are therefore raised to what they would be if
    every class were as large as the largest.

    Parameters
    ----------
    run : Run
        The trained model.
    examples : Pictures
        The support, with any number of shots in each class.
    features : Tensor, optional
        Those of the examples, if they are known already.
    """

    def __init__(
        self, run: Run, examples: Pictures, features: Tensor | None = None
    ) -> None:
        if run.model.head.transductive:
            raise WmlibError(
                f"{run.path} looks at the other queries, and here each is answered "
                "alone: train whitened_mean instead"
            )
        self.run = run
        self.examples = examples
        self.features = run.features(examples.images) if features is None else features

        # One episode, in which every class is padded to the size of the largest.
        way = len(examples.classes)
        shot = int(examples.counts.max())
        size = head_size(run.model.head, self.features, way, shot)
        self._support = self.features.new_zeros(1, way, shot, *self.features.shape[1:])
        self._present = self.features.new_zeros(1, way, shot, dtype=torch.bool)
        self._support[0, examples.labels, examples.places] = self.features
        self._present[0, examples.labels, examples.places] = True
        # The work on the support is repeated in each pass, so passes are made larger.
        fastest = 8 * size.best_queries(self.features.device)
        self._batch = min(64, fastest, size.most_queries)

    def logits(self, features: Tensor) -> Tensor:
        """`(queries, classes)` on the CPU, from the queries' `run.features`."""
        logits = self._score(features, self._support, self._present)
        return self._evened(logits, self._present)

    @property
    def scale(self) -> float:
        """The learned factor in the logits, which sets only the confidence."""
        return self.run.model.head.log_scale.exp().item()

    def nearest(self, features: Tensor) -> list[int]:
        """For each query, the index of the example that is most like it."""
        cosines = self._directions(features) @ self._example_directions.T
        return cosines.argmax(-1).tolist()

    @cached_property
    def _example_directions(self) -> Tensor:
        return self._directions(self.features)

    def _directions(self, features: Tensor) -> Tensor:
        head = self.run.model.head
        if isinstance(head, WhitenedMean):
            return head.whiten(features)
        return normalize(features.flatten(1), dim=-1)

    @torch.no_grad()
    def left_out(self) -> tuple[np.ndarray, Tensor]:
        """Score each example against all the others, unless it is alone in its class.

        It gives the indices of those that were tested, and their logits.
        """
        labels = self.examples.labels
        places = self.examples.places
        tested = np.flatnonzero(self.examples.counts[labels] > 1)
        batches = [torch.empty(0, len(self.examples.classes))]
        for start in range(0, len(tested), self._batch):
            # Each is the only query of an episode, from whose support it is absent.
            asked = tested[start : start + self._batch]
            present = self._present.repeat(len(asked), 1, 1)
            present[np.arange(len(asked)), labels[asked], places[asked]] = False
            query = self.features[asked, None]
            logits = self.run.model.from_features(self._support, query, present)
            batches.append(self._evened(logits[:, 0].cpu(), present))
        return tested, torch.cat(batches)

    @property
    def calibrates_itself(self) -> bool:
        """Whether there are enough examples to learn `threshold` from."""
        counts = self.examples.counts
        return counts[counts > 1].sum() >= FEWEST_TO_CALIBRATE

    def threshold(self) -> float:
        """The best logit below which a picture is taken to be of no known class.

        95% of the left-out examples reach it or, if they are too few, 95% of the run's
        validation queries.
        """
        if self.calibrates_itself:
            _, logits = self.left_out()
            best = logits.amax(-1).numpy()
            # Weibull's rule is unbiased for the share of new pictures.
            return float(np.quantile(best, 1 - ACCEPTED, method="weibull"))
        # The run has thresholds for a few numbers of shots. They change as 1 / shots.
        shots = sorted(self.run.thresholds, reverse=True)
        thresholds = [self.run.thresholds[shot] for shot in shots]
        largest = self.examples.counts.max()
        return float(np.interp(1 / largest, 1 / np.array(shots), thresholds))

    def _evened(self, logits: Tensor, present: Tensor) -> Tensor:
        if present.all():
            return logits
        shots = present.sum(-1).cpu()
        most_shots = present.shape[-1]
        return logits + self._handicap * (1 / shots - 1 / most_shots)

    @cached_property
    def _handicap(self) -> float:
        """A class of k shots loses this much of its logit, divided by k.

        For a nearest mean, it is the variance within a class. It is measured by cutting
        the classes to one shot, and scoring a few examples of the other classes.
        """
        counts = self.examples.counts
        way = len(counts)
        per_class = max(1, _HANDICAP_QUERIES // way)
        asked = np.flatnonzero(self.examples.places < per_class)
        features = self.features[asked]
        shots = range(min(_HANDICAP_SHOTS, counts.max()))

        # These three have the axes (shots, queries, classes), or the last two.
        whole = self._score(features, self._support, self._present)
        lost = np.stack([whole - self._score_one_shot(features, k) for k in shots])
        is_other_class = self.examples.labels[asked, None] != np.arange(way)
        has_shot = np.array(shots)[:, None, None] < counts

        by_class = np.mean(lost, axis=(0, 1), where=is_other_class & has_shot)
        was_cut = counts > 1
        return float(np.mean(by_class[was_cut] / (1 - 1 / counts[was_cut])))

    def _score_one_shot(self, features: Tensor, shot: int) -> Tensor:
        """With only this shot of each class, or its first if it has too few."""
        counts = self.examples.counts
        places = np.where(shot < counts, shot, 0)
        support = self._support[:, np.arange(len(counts)), places, None]
        return self._score(features, support, self._present[:, :, :1])

    @torch.no_grad()
    def _score(self, features: Tensor, support: Tensor, present: Tensor) -> Tensor:
        batches = [
            self.run.model.from_features(support, query[None], present)[0]
            for query in features.split(self._batch)
        ]
        return torch.cat(batches).cpu()
