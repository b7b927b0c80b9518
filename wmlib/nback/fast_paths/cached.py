"""What the network sees in a trial, from the backbone's cached outputs.

`NBackModel.forward` reduces every place of the backbone's map, and then averages. The
reduction is linear, so averaging first gives the same result with a 49th of the work.
A stimulus that a batch shows several times is also reduced only once.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import embedding  # table[index], with a quicker gradient

from wmlib.nback.data.features import load_features
from wmlib.nback.data.stimuli import Stimuli

if TYPE_CHECKING:
    from wmlib.nback.model import NBackModel, Reduction, SpatialAttention


def features_from_cache(
    model: NBackModel,
    cached: Float[Tensor, "stimuli ... channels"],
    stimulus: Int[Tensor, "batch time"],
    task: Float[Tensor, "batch task"],
) -> Float[Tensor, "batch time width"]:
    """What `forward` would hand to `respond`.

    `cached` has each stimulus's average over the map. For the quadrant readout it has
    four averages, and for spatial attention the whole map, as (places, channels).
    """
    shown, index = stimulus.unique(return_inverse=True)  # shown[index] is stimulus
    if model.spatial is None:
        reduced = model.reduce(cached[shown])
        pooled = reduced if model.readout is None else model.readout(reduced)
        return model.cnn_features(embedding(index, pooled))

    # A list of views, since copying the maps into a batch costs more than using them.
    maps = [cached[number] for number in shown.tolist()]
    pooled = torch.stack([places.mean(0) for places in maps])
    model.cnn_features(embedding(index, model.reduce(pooled)))  # only to be recorded
    return _attend(model.spatial, model.reduce, maps, index, task)


def cached_features(
    model: NBackModel, stimuli: Stimuli, blank: bool = False
) -> Float[Tensor, "stimuli ... channels"]:
    """The form of the backbone's output that this network's `from_cache` takes."""
    return load_features(
        stimuli,
        model.backbone,
        maps=model.spatial is not None,
        blank=blank,
        quadrants=model.readout is not None,
    )


def _attend(
    spatial: SpatialAttention,
    reduce: Reduction,
    maps: list[Float[Tensor, "places channels"]],
    index: Int[Tensor, "batch time"],
    task: Float[Tensor, "batch task"],
) -> Float[Tensor, "batch time width"]:
    """Spatial attention ahead of the reduction, once for each stimulus and task."""
    tasks, task_index = task.cpu().unique(dim=0, return_inverse=True)  # MPS lacks it
    tasks = tasks.to(task.device)
    task_index = task_index.to(task.device)

    # Carried back through the reduction, a query scores the backbone's own channels.
    # The reduction's shift adds the same to every score, which the softmax ignores.
    queries = spatial.query(tasks) @ reduce.linear.weight / reduce.scale
    scores = torch.stack([queries @ places.T for places in maps])
    weights = scores.softmax(-1)  # (shown, tasks, places)
    averages = torch.cat(
        [weight @ places for weight, places in zip(weights, maps, strict=True)]
    )

    row = index * len(tasks) + task_index[:, None]  # each step's row of the averages
    spatial.attention_weights(_as_maps(weights.flatten(0, 1)[row]))  # to be recorded
    return reduce(embedding(row, averages))


def _as_maps(
    weights: Float[Tensor, "batch time places"],
) -> Float[Tensor, "batch time 1 rows columns"]:
    """The images are square, and so is the map, unless its places form no grid."""
    places = weights.shape[-1]
    rows = round(math.sqrt(places))
    if places % rows:
        rows = 1
    return weights.unflatten(-1, (1, rows, -1))
