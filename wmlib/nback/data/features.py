"""The frozen backbone's output for every stimulus, computed once and cached."""

import math
from functools import partial

import numpy as np
import torch

from wmlib.core.backbones import FrozenBackbone
from wmlib.core.cache import cached_array, digest
from wmlib.core.device import pick_device
from wmlib.core.errors import WmlibError
from wmlib.core.progress import progress
from wmlib.nback.data.memory import allocate
from wmlib.nback.data.stimuli import BLANK, PLACES, Stimuli
from wmlib.nback.variations import quadrant_means

_FEATURE_REVISION = 1  # raise it when the same picture would give other features
MAX_PICTURES_AS_MAPS = 2_500  # ResNet50's maps of so many take 4 GB of memory
_PICTURES_AN_ENTRY = 100  # which bounds the memory that extracting them takes


def load_features(
    stimuli: Stimuli,
    backbone: FrozenBackbone,
    maps: bool = False,
    blank: bool = False,
    quadrants: bool = False,
) -> torch.Tensor:
    """Each stimulus's average over the backbone's map, as (stimuli, channels).

    With `maps` it is the whole map, as (stimuli, places, channels), which is cached at
    half precision. With `quadrants` it is the average over each quarter of that.
    `blank` adds a last row, where `BLANK` finds the black screen.
    """
    if maps:
        check_maps_fit(len(stimuli.pictures))
    kind = "maps" if maps else "pooled"
    entries = _cache_entries(stimuli, backbone.key(), blank)

    def load(key: str, shown: np.ndarray) -> np.ndarray:
        extract = partial(extract_features, stimuli, shown, backbone)
        if not quadrants:
            return cached_array("features", key, kind, extract)

        def average() -> dict[str, np.ndarray]:
            whole_maps = cached_array("features", key, "maps", extract)
            return {"quadrants": _quadrants(whole_maps, backbone.name)}

        return cached_array("features", digest(key, "quadrants"), "quadrants", average)

    rows = sum(len(shown) for _, shown in entries)
    shape = (rows, *load(*entries[0]).shape[1:])  # the map's size is the backbone's
    features = allocate(shape, "the backbone's features", "use fewer pictures")
    for key, shown in progress(entries, "backbone features", unit="identity"):
        features[shown] = load(key, shown)
    return torch.from_numpy(features)


def _quadrants(maps: np.ndarray, backbone: str) -> np.ndarray:
    """From (stimuli, places, channels) to (stimuli, 4, channels)."""
    side = math.isqrt(maps.shape[1])
    if side < 2 or side**2 != maps.shape[1]:
        raise WmlibError(
            f"{backbone} gives no square map to cut into quarters: "
            "set readout to average"
        )
    grid = torch.from_numpy(maps).float().mT.unflatten(2, (side, side))
    return quadrant_means(grid).numpy()


def check_maps_fit(pictures: int) -> None:
    if pictures > MAX_PICTURES_AS_MAPS:
        raise WmlibError(
            f"spatial attention takes up to {MAX_PICTURES_AS_MAPS:,} pictures, and "
            f"there are {pictures:,}: use fewer categories, identities or views"
        )


def _cache_entries(
    stimuli: Stimuli, weights_key: str, blank: bool
) -> list[tuple[str, np.ndarray]]:
    """The key of each entry, and the stimuli that it holds.

    Each identity has entries of its own, so an interruption keeps the finished ones.
    """
    identities = stimuli.picture_labels.groupby("identity", sort=False).indices
    entries = []
    for views in map(np.asarray, identities.values()):
        for start in range(0, len(views), _PICTURES_AN_ENTRY):
            pictures = views[start : start + _PICTURES_AN_ENTRY]
            key = digest(_FEATURE_REVISION, weights_key, stimuli.pictures[pictures])
            at_each_place = len(PLACES) * pictures[:, None] + np.arange(len(PLACES))
            entries.append((key, at_each_place.ravel()))
    if blank:
        key = digest(_FEATURE_REVISION, weights_key, "blank")
        entries.append((key, np.array([BLANK])))
    return entries


def extract_features(
    stimuli: Stimuli, shown: np.ndarray, backbone: FrozenBackbone
) -> dict[str, np.ndarray]:
    """Run the backbone on the stimuli `shown`, and give both `pooled` and `maps`."""
    device = pick_device()
    # A CPU is fastest while the activations fit its cache.
    batch = 4 if device.type == "cpu" else 64
    pooled = []
    maps = []
    for start in range(0, len(shown), batch):
        images = torch.from_numpy(stimuli.images(shown[start : start + batch]))
        output = backbone(images.to(device))  # (images, channels, rows, columns)
        places = output.flatten(2).mT.cpu()  # (images, places, channels)
        pooled.append(places.mean(1))
        maps.append(places.half())
    return {"pooled": torch.cat(pooled).numpy(), "maps": torch.cat(maps).numpy()}
