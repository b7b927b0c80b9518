"""The few-shot methods. Each is a *head*: it scores every query against every class.

A head sees no pictures, only their features. Its tensors have these axes:

- `episodes`: separate small problems. `#episodes` may be 1, and is then shared by all.
- `way`: the classes of an episode.
- `shot`: the labelled examples of a class. All of them together are the *support*.
- `queries`: the pictures to classify.
- `channels`: the features of a picture, or of one of the `positions` in it.

Classes may have unequal numbers of shots. The smaller are then padded, and `present`
is true for the shots that exist. A class's *prototype* is the mean of its shots.
"""

import math
from collections.abc import Collection

import torch
from einops import einsum, reduce
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import normalize

from wmlib.core.errors import WmlibError
from wmlib.core.stages import Stage
from wmlib.fewshot.attention import PrototypeAttention, SpatialAttention

Support = Float[Tensor, "#episodes way shot channels"]
Query = Float[Tensor, "episodes queries channels"]
Present = Bool[Tensor, "#episodes way shot"]
Prototypes = Float[Tensor, "episodes way channels"]
Logits = Float[Tensor, "episodes queries way"]

COSINE_SCALE = 10.0  # scores from -1 to 1 are too close for a confident softmax
_MLP_WIDTH = 512
_NARROW_WIDTH = 64


def class_means(support: Support, present: Present) -> Prototypes:
    """Each class's prototype: the mean of those of its shots that are `present`."""
    counted = present.to(support.dtype)
    shares = counted / counted.sum(-1, keepdim=True)
    pattern = "episode way shot, episode way shot channel -> episode way channel"
    return einsum(shares, support, pattern)


class Head(nn.Module):
    """The base of every method, and of your own.

    A subclass defines `forward(support, query, present)`. It takes features of shape
    `(episodes, way, shot, channels)` and `(episodes, queries, channels)`, with a mask
    of the shots that exist, and gives logits of shape `(episodes, queries, way)`.

    Parameters
    ----------
    scale : float
        The first value of the learned factor by which `scaled` multiplies scores.
    """

    spatial = False  # if true, it takes a vector for each position of a picture
    transductive = False  # if true, its answer for a query depends on the other queries

    def __init__(self, scale: float = 1.0) -> None:
        super().__init__()
        self.log_scale = nn.Parameter(torch.tensor(math.log(scale)))
        self.prototypes = Stage()
        self.logits = Stage()

    def scaled(self, scores: Tensor) -> Tensor:
        """Scores as logits. The scale changes the confidence, and never the answer."""
        return self.logits(self.log_scale.exp() * scores)


class NearestMean(Head):
    """ProtoNet's head: minus the squared distance from a query to the prototype."""

    def forward(self, support: Support, query: Query, present: Present) -> Logits:
        prototypes = self.prototypes(class_means(support, present))
        # -|x - p|² = 2 x·p - (|x|² + |p|²), which needs no tensor of all differences.
        query_squares = query.norm(dim=-1).square()[:, :, None]
        prototype_squares = prototypes.norm(dim=-1).square()[:, None, :]
        squares = query_squares + prototype_squares
        return self.scaled(2 * (query @ prototypes.mT) - squares)


class NormalisedMean(Head):
    """The cosine between a query and the mean of the class's unit vectors."""

    def __init__(self) -> None:
        super().__init__(scale=COSINE_SCALE)

    def forward(self, support: Support, query: Query, present: Present) -> Logits:
        support = normalize(support, dim=-1)
        prototypes = self.prototypes(class_means(support, present))
        cosines = normalize(query, dim=-1) @ normalize(prototypes, dim=-1).mT
        return self.scaled(cosines)


class SimpleShot(NearestMean):
    """The nearest mean, once features are centred and scaled to length 1."""

    centre: Tensor  # training sets it to the mean over all the training pictures

    def __init__(self, channels: int) -> None:
        super().__init__(scale=COSINE_SCALE)
        self.register_buffer("centre", torch.zeros(channels))

    def forward(self, support: Support, query: Query, present: Present) -> Logits:
        support = normalize(support - self.centre, dim=-1)
        query = normalize(query - self.centre, dim=-1)
        return super().forward(support, query, present)


class FSCT(Head):
    """The few-shot cosine transformer: one block for each pair of query and prototype.

    Parameters
    ----------
    channels : int
        The length of a picture's vector.
    variant, parts
        Those of its `PrototypeAttention`.
    table : (int, int), optional
        A way and a shot. A prototype is then a weighted mean, with a learned weight
        for each of these slots, as the authors have it. No other way or shot fits.
    """

    def __init__(
        self,
        channels: int,
        variant: str = "cosine",
        parts: Collection[str] = (),
        table: tuple[int, int] | None = None,
    ) -> None:
        super().__init__(scale=1.0 if variant == "softmax_one_key" else COSINE_SCALE)
        self.table = nn.Parameter(torch.ones(*table, 1)) if table else None
        self.attention = PrototypeAttention(channels, variant, parts)
        self.mlp = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, _MLP_WIDTH),
            nn.GELU(),
            nn.Linear(_MLP_WIDTH, channels),
        )
        self.narrow = nn.Sequential(
            nn.LayerNorm(channels), nn.Linear(channels, _NARROW_WIDTH)
        )
        self.classifier = nn.Linear(_NARROW_WIDTH, 1, bias=False)
        self.after_attention = Stage()
        self.after_mlp = Stage()
        self.narrowed = Stage()

    def forward(self, support: Support, query: Query, present: Present) -> Logits:
        """A logit for each query and class."""
        # 1. A prototype for each class.
        if self.table is None:
            prototypes = class_means(support, present)
        else:
            prototypes = self.weighted_means(support, present)

        # 2. A transformer block. From here, x has a vector for each query and class.
        prototypes = self.prototypes(prototypes)
        x = self.after_attention(
            prototypes[:, None] + self.attention(prototypes, query)
        )
        x = self.after_mlp(x + self.mlp(x))

        # 3. Narrow it, and take its cosine with one learned vector.
        x = self.narrowed(self.narrow(x))
        if self.attention.variant == "softmax_one_key":
            # The authors give this baseline a plain dot product instead.
            return self.scaled(self.classifier(x)[..., 0])
        cosines = normalize(x, dim=-1) @ normalize(self.classifier.weight[0], dim=0)
        return self.scaled(cosines)

    def weighted_means(self, support: Support, present: Present) -> Tensor:
        """The prototypes, with each class's shots weighted by the learned table."""
        assert self.table is not None
        way, shot, _ = self.table.shape
        if present.shape[1:] != (way, shot) or not present.all():
            raise WmlibError(
                f"the learned table needs exactly {way} classes of {shot} shots: "
                "use fsct_cosine instead"
            )
        shares = self.table.softmax(1)  # over a class's shots
        return (shares * support).sum(2)


class CTX(Head):
    """The CrossTransformer, which compares pictures position by position.

    Attention rebuilds each class in the query's own layout. The score is minus the
    squared distance between the two, as a mean over the positions.

    Parameters
    ----------
    channels : int
        The length of the vector at each position of a picture's map.
    variant, parts
        Those of its `SpatialAttention`.
    """

    spatial = True

    def __init__(
        self, channels: int, variant: str = "softmax", parts: Collection[str] = ()
    ) -> None:
        super().__init__(scale=0.3)
        self.attention = SpatialAttention(channels, variant, parts)

    def forward(
        self,
        support: Float[Tensor, "#episodes way shot positions channels"],
        query: Float[Tensor, "episodes queries positions channels"],
        present: Present,
    ) -> Logits:
        """A logit for each query and class."""
        aligned, query_values = self.attention(support, query, present)
        distances = (self.prototypes(aligned) - query_values).square().sum(-1)
        pattern = "episode way (query position) -> episode query way"
        mean_distances = reduce(distances, pattern, "mean", query=query.shape[1])
        return self.scaled(-mean_distances)
