"""A head that takes the specification's four ideas over examples, and gains by them.

The specified gate takes its moments over one vector's coordinates. Here they say how
the pictures of one class differ, which is what a classifier should overlook.

- `variance`: each channel is divided by its spread within the training classes.
- `covariance`: directions are shrunk by how much a class varies along them, and again
  if the classes' means do not differ along them. Those are the two halves of Fisher's
  linear discriminant. Simple CNAPS (Bateni et al., 2020) has the first.
- `invariance`: a picture's features are a mean over several crops of it, as in EASY
  (Bendou et al., 2022). That is done before the head, in `views.py`.
- `dynamic_weight`: the prototypes attend to the queries, and move towards them. This is
  soft k-means (Ren et al., 2018). It makes the head *transductive*: its answer for one
  query depends on the others.

The square root is from PT-MAP (Hu et al., 2021), and the centring from SimpleShot
(Wang et al., 2019). `heads.py` explains the names of the axes.
"""

from collections.abc import Collection

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import normalize

from wmlib.core.errors import check_choice
from wmlib.core.stages import Stage
from wmlib.fewshot.attention import PARTS
from wmlib.fewshot.heads import (
    COSINE_SCALE,
    Head,
    Logits,
    Present,
    Query,
    Support,
    class_means,
)

# These were chosen on the validation classes of CIFAR-FS, in chapter 23b.
TRUST = 0.5  # in the measured covariance. The rest goes to a round cloud
FOCUS = 0.4  # what is taken from a direction in which no training classes differ
SHARPNESS = 10.0  # of the softmax by which a query is shared among the classes
ROUNDS = 10


class WhitenedMean(Head):
    """The cosine between a query and a prototype, once the classes are made round.

    Parameters
    ----------
    channels : int
        The length of a picture's vector.
    parts : collection of str
        Out of `PARTS`. With "dynamic_weight", the queries affect each other.
    trust : float
        From 0 to 1: the weight of the measured covariance, against a round one.
    sharpness, rounds : float, int
        Of the softmax that shares the queries out, and how often that is done.
    focus : float
        From 0 to 1: how far to shrink what tells no training classes apart.

    Examples
    --------
    >>> import torch
    >>> from wmlib import fewshot
    >>> head = fewshot.WhitenedMean(channels=8)
    >>> head.fit(torch.rand(40, 8), torch.arange(40) % 4)  # the training classes
    >>> support, present = torch.rand(1, 3, 1, 8), torch.ones(1, 3, 1, dtype=bool)
    >>> head(support, support[:, :, 0], present).argmax(-1)
    tensor([[0, 1, 2]])
    """

    centre: Tensor
    whitening: Tensor
    power: Tensor

    def __init__(
        self,
        channels: int,
        parts: Collection[str] = ("covariance",),
        trust: float = TRUST,
        sharpness: float = SHARPNESS,
        rounds: int = ROUNDS,
        focus: float = FOCUS,
    ) -> None:
        super().__init__(scale=COSINE_SCALE)
        for part in parts:
            check_choice("part", part, PARTS)
        self.parts = parts
        self.trust = trust
        self.focus = focus
        self.sharpness = sharpness
        self.transductive = "dynamic_weight" in parts
        self.rounds = rounds if self.transductive else 0
        self.register_buffer("power", torch.ones(()))
        self.register_buffer("centre", torch.zeros(channels))
        self.register_buffer("whitening", torch.eye(channels))
        self.whitened = Stage()

    def forward(self, support: Support, query: Query, present: Present) -> Logits:
        """A logit for each query and class."""
        support, query = self.whiten(support), self.whitened(self.whiten(query))
        sums = class_means(support, present) * present.sum(-1, keepdim=True)
        prototypes = normalize(sums, dim=-1)
        for _ in range(self.rounds):
            shares = (self.sharpness * query @ prototypes.mT).softmax(-1)
            prototypes = normalize(sums + shares.mT @ query, dim=-1)
        return self.scaled(query @ self.prototypes(prototypes).mT)

    def whiten(self, features: Tensor) -> Tensor:
        """Unit vectors, in the space in which this head compares pictures."""
        centred = normalize(self._tamed(features) - self.centre, dim=-1)
        return normalize(centred @ self.whitening, dim=-1)

    def fit(
        self,
        features: Float[Tensor, "pictures channels"],
        labels: Int[Tensor, " pictures"],
    ) -> None:
        """Measure how the training classes vary. It needs no gradient."""
        # After a ReLU a few channels are very loud, and a square root quietens them.
        self.power.fill_(0.5 if features.min() >= 0 else 1)
        x = self._tamed(features).cpu().double()
        centre = x.mean(0)
        x = normalize(x - centre, dim=-1)
        classes, own_class = labels.cpu().unique(return_inverse=True)
        means = torch.stack([x[own_class == k].mean(0) for k in range(len(classes))])
        departures = x - means[own_class]

        whitening = torch.eye(x.shape[1], dtype=x.dtype)
        if "variance" in self.parts:
            whitening = torch.diag(_inverse_root(departures.square().mean(0)))
        if "covariance" in self.parts:
            whitening = whitening @ _rounding(departures @ whitening, self.trust)
            whitening = whitening @ _focusing(means @ whitening, self.focus)
        self.centre.copy_(centre.float())
        self.whitening.copy_(whitening.float())

    def _tamed(self, features: Tensor) -> Tensor:
        roots = features.abs().sqrt().copysign(features)  # far faster than a power
        return normalize(torch.where(self.power < 1, roots, features), dim=-1)


def _rounding(departures: Tensor, trust: float) -> Tensor:
    """The matrix that shrinks each direction by a class's spread along it."""
    spreads, axes = torch.linalg.eigh(departures.T @ departures)
    return (axes * _inverse_root(spreads.mean().lerp(spreads, trust))) @ axes.T


def _focusing(means: Tensor, focus: float) -> Tensor:
    """The matrix that keeps the directions in which the classes' means differ."""
    spreads, axes = torch.linalg.eigh(means.T @ means)
    usefulness = (spreads / (spreads + spreads.mean())).nan_to_num(1)  # from 0 to 1
    return (axes * (1 - focus + focus * usefulness)) @ axes.T


def _inverse_root(variances: Tensor) -> Tensor:
    """Relative to their mean. A channel that never varies is not blown up."""
    return (variances / variances.mean()).nan_to_num(1).clamp(min=0.01).rsqrt()
