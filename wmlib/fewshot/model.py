"""The few-shot model, which learns to tell new classes apart from a few examples.

It is given one small problem at a time, called an *episode*. An episode has a few
classes, and their number is its *way*. Each class comes with a few labelled pictures,
its *shots*, and all the shots together are the *support*. The pictures to classify
are the *queries*. So "5-way 1-shot" is a choice among five classes, each seen once.

The model has two halves:

    pictures ── backbone ──> features ── head ──> a logit for each query and class

The *backbone*, in this file, describes each picture by itself. It gives a *map*, with
a vector of `channels` numbers for each position in the picture, and one *vector* that
sums the picture up.

The *head* compares a query's features with those of each class's shots. A logit is its
score, and the highest is the answer. The simplest head takes the mean of a class's
vectors, its *prototype*, and chooses the nearest. FSCT, the few-shot cosine
transformer, compares query and prototype by attention. CTX, the CrossTransformer,
compares maps position by position. The heads are in `heads.py`, and the best of them
in `whitening.py`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from einops import rearrange
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import interpolate

from wmlib.core.backbones import backbone_key, embed, frozen_backbone, load_backbone
from wmlib.core.cache import digest
from wmlib.core.errors import WmlibError
from wmlib.core.stages import Stage
from wmlib.fewshot.config import CONV_DEPTHS, WHITENED, Config
from wmlib.fewshot.heads import CTX, FSCT, Head, NearestMean, NormalisedMean, SimpleShot
from wmlib.fewshot.views import view
from wmlib.fewshot.whitening import WhitenedMean

Images = Float[Tensor, "pictures colours rows columns"]  # from 0 (black) to 1 (white)

_FEWEST_POSITIONS = 9  # a map smaller than 3×3 leaves CTX no parts to match


class Features(NamedTuple):
    """What a backbone makes of some pictures.

    The two have the same channels, except in a few pretrained networks.
    """

    vector: Float[Tensor, "pictures channels"]
    map: Float[Tensor, "pictures positions map_channels"]

    def choose(self, spatial: bool) -> Tensor:
        """A *spatial* head, such as CTX, takes the map. Any other takes the vector."""
        return self.map if spatial else self.vector


class ConvNet(nn.Module):
    """A small backbone that is trained from scratch: Conv4 or Conv6, by its `depth`.

    It is `depth` blocks of `width` channels. The first `poolings` halve the map.
    """

    def __init__(
        self, depth: int = 4, colours: int = 1, width: int = 64, poolings: int = 3
    ) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for number in range(depth):
            channels_in = colours if number == 0 else width
            block = nn.Sequential()
            block.append(nn.Conv2d(channels_in, width, 3, padding=1, bias=False))
            if number < poolings:
                block.append(nn.MaxPool2d(2))  # early, so BatchNorm has less to do
            block.append(nn.BatchNorm2d(width))
            block.append(nn.ReLU(inplace=True))
            self.blocks.append(block)
        # This order in memory makes convolutions faster. Shapes stay as they are.
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Images) -> Features:
        ink = 1 - images  # blank paper is then 0, like the padding
        grid = self.blocks(ink.to(memory_format=torch.channels_last))
        feature_map = _list_positions(grid)
        vector = feature_map.amax(1)  # the maximum stands for Conv4's last pooling
        return Features(vector, feature_map)

    def key(self) -> str:
        """A name for these layers and weights, under which features are cached."""
        return digest(repr(self), *weights_of(self))


class Pretrained(nn.Module):
    """A backbone that others have trained: a model of the timm library, or DINOv2.

    It scales pictures to `size` pixels a side. `file` holds its weights, if they are
    not to be downloaded. A `frozen` one never learns, so all models share one copy of
    the network, and none saves it. Otherwise it has its own copy, to fine-tune.
    """

    def __init__(
        self, name: str, size: int, file: str | None = None, frozen: bool = True
    ) -> None:
        super().__init__()
        self.name = name
        self.size = size
        self.file = file
        self.network = None
        if not frozen:
            network = load_backbone(name, file).eval()
            self.network = network.to(memory_format=torch.channels_last)

    def train(self, mode: bool = True) -> "Pretrained":
        """Stay in evaluation mode, or BatchNorm would mix an episode's pictures."""
        return super().train(False)

    def forward(self, images: Images) -> Features:
        network = self.network
        if network is None:
            network = frozen_backbone(self.name, self.file, images.device)
        images = interpolate(images, self.size, mode="bicubic", antialias=True)
        vector, grid = embed(network, images.clamp(0, 1))  # bicubic can overshoot
        return Features(vector, map=_list_positions(grid))

    def key(self) -> str:
        """A name for this network and size, under which features are cached."""
        return digest(backbone_key(self.name, self.file), self.size, *weights_of(self))

    def extra_repr(self) -> str:
        return f"{self.name}, {self.size} px"


Backbone = ConvNet | Pretrained


class FewShotModel(nn.Module):
    """A backbone, which turns pictures into features, and a head that compares them.

    `build_model` makes one. The stages `support` and `query` hold the features. With
    several `views`, a picture's features are the mean over so many crops of it.
    """

    views = 1

    def __init__(self, backbone: Backbone, head: Head) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = head
        self.support = Stage()  # a Stage changes nothing: it names a tensor to look at
        self.query = Stage()

    def forward(
        self,
        support: Float[Tensor, "episodes way shot colours rows columns"],
        query: Float[Tensor, "episodes queries colours rows columns"],
        present: Bool[Tensor, "#episodes way shot"] | None = None,
    ) -> Float[Tensor, "episodes queries way"]:
        """A logit for each query and class, from pictures that run from 0 to 1.

        If classes have unequal numbers of shots, pad the smaller ones with anything,
        and give `present`, which is true for the shots that are real.
        """
        # In a type, "#episodes" means that the axis may also be 1, and is then shared.
        # The backbone knows nothing of episodes, and takes one long list of pictures.
        support_list = support.flatten(0, 2)
        query_list = query.flatten(0, 1)
        pictures = torch.cat([support_list, query_list])
        of_each_view = [
            self.backbone(view(pictures, number)).choose(self.head.spatial)
            for number in range(self.views)
        ]
        features = torch.stack(of_each_view).mean(0)

        # Give the features their episodes back.
        of_support, of_query = features.split([len(support_list), len(query_list)])
        of_support = of_support.unflatten(0, support.shape[:3])  # episodes, way, shot
        of_query = of_query.unflatten(0, query.shape[:2])  # episodes, queries
        return self.from_features(of_support, of_query, present)

    def from_features(
        self, support: Tensor, query: Tensor, present: Tensor | None = None
    ) -> Tensor:
        """The same logits, with each picture replaced by its features."""
        if present is None:
            present = support.new_ones(support.shape[:3], dtype=torch.bool)
        return self.head(self.support(support), self.query(query), present)


def build_model(
    config: Config, head: Callable[[int], Head] | None = None
) -> FewShotModel:
    """A new model, on the CPU. Only a pretrained backbone has learned anything yet.

    Parameters
    ----------
    config : Config
        Its `backbone` and its `method` name the two halves.
    head : callable, optional
        `head(channels)` builds your own `Head`, in place of `config.method`. For a
        head that takes maps, name a CTX method, so that `channels` are the map's.

    Returns
    -------
    FewShotModel
        `model(support, query)` gives logits of shape `(episodes, queries, way)`.

    Examples
    --------
    >>> import torch
    >>> from wmlib import fewshot
    >>> model = fewshot.build_model(fewshot.preset("smoke"))
    >>> support = torch.rand(1, 5, 2, 1, 28, 28)  # 1 episode, 5 classes, 2 shots
    >>> query = torch.rand(1, 3, 1, 28, 28)  # 3 grey pictures of 28×28 pixels
    >>> model(support, query).shape
    torch.Size([1, 3, 5])
    """
    backbone = _build_backbone(config)
    sample = _features_of_a_blank(backbone, config)  # to learn their sizes
    positions = sample.map.shape[1]
    if config.is_ctx and positions < _FEWEST_POSITIONS:
        raise WmlibError(
            f"CTX needs a map of {_FEWEST_POSITIONS} positions or more, "
            f"and this has {positions}: raise the size"
        )
    channels = sample.choose(spatial=config.is_ctx).shape[-1]
    chosen = head(channels) if head else build_head(config, channels)
    model = FewShotModel(backbone, chosen)
    model.views = config.view_count
    return model


def build_head(config: Config, channels: int) -> Head:
    """The head that `config.method` names."""
    if config.method == "nearest_mean":
        return NearestMean()
    if config.method == "normalised_mean":
        return NormalisedMean()
    if config.method == "simpleshot":
        return SimpleShot(channels)
    if config.method in WHITENED:
        return WhitenedMean(channels, config.active_parts)
    if config.method == "fsct_cosine_table":
        return FSCT(channels, table=(config.way, config.shots[0]))
    # The rest are called <model>_<variant>, and may end in _enhanced.
    model, variant = config.method.removesuffix("_enhanced").split("_", 1)
    if model == "fsct":
        return FSCT(channels, variant, config.active_parts)
    return CTX(channels, variant, config.active_parts)


def _build_backbone(config: Config) -> Backbone:
    if config.backbone in CONV_DEPTHS:
        depth = CONV_DEPTHS[config.backbone]
        return ConvNet(depth, config.colours, config.width, config.poolings)
    frozen = config.training == "frozen"
    size = config.picture_size
    return Pretrained(config.backbone, size, config.backbone_file, frozen)


@torch.no_grad()
def _features_of_a_blank(backbone: Backbone, config: Config) -> Features:
    blank = torch.ones(1, config.colours, config.picture_size, config.picture_size)
    backbone.eval()  # or BatchNorm would learn from the blank
    # Loading a frozen network draws random numbers, but only at its first use. They
    # are put back, so that a seed always gives the same head.
    with torch.random.fork_rng(devices=[]):
        features = backbone(blank)
    backbone.train()
    return features


def _list_positions(grid: Tensor) -> Tensor:
    return rearrange(grid, "picture channel row column -> picture (row column) channel")


def weights_of(module: nn.Module) -> list[np.ndarray]:
    """All that a module has learned, as arrays."""
    return [tensor.cpu().numpy() for tensor in module.state_dict().values()]
