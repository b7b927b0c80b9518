"""A backbone's features of every picture, computed once."""

from functools import partial, reduce

import numpy as np
import torch
from torch import Tensor

from wmlib.core.cache import cached_array, digest
from wmlib.core.device import pick_device, usable_memory
from wmlib.core.errors import WmlibError
from wmlib.core.progress import progress
from wmlib.fewshot.model import Backbone, FewShotModel, Pretrained
from wmlib.fewshot.views import view

_FEATURE_REVISION = 1  # raise it when the same picture would give other features
MAPS_SHARE = 1 / 6  # of the memory


def head_features(
    images: np.ndarray, model: FewShotModel, cached: bool = True
) -> Tensor:
    """What the model's head takes: the mean over the views. Each is cached apart."""
    features = load_features if cached else extract_features
    of_each_view = (
        features(images, model.backbone, model.head.spatial, number)
        for number in range(model.views)
    )
    return reduce(Tensor.add_, of_each_view).div_(model.views)  # maps are large


def load_features(
    images: np.ndarray, backbone: Backbone, maps: bool = False, view_number: int = 0
) -> Tensor:
    """`extract_features`, through the cache.

    An entry is a minute's work or less, so an interruption loses little.
    """
    if maps:
        check_maps(len(images), extract_features(images[:1], backbone, maps))
    source = digest(backbone.key(), view_number) if view_number else backbone.key()
    per_entry = 100 if isinstance(backbone, Pretrained) else 10_000

    def compute(group: np.ndarray) -> dict[str, np.ndarray]:
        features = extract_features(group, backbone, maps, view_number)
        return {"features": features.cpu().numpy()}

    entries = []
    for start in progress(range(0, len(images), per_entry), "backbone features"):
        group = images[start : start + per_entry]
        key = digest(_FEATURE_REVISION, source, maps, group)
        entry = cached_array("features", key, "features", partial(compute, group))
        entries.append(entry)
    return torch.from_numpy(np.concatenate(entries)).to(pick_device())


@torch.no_grad()
def extract_features(
    images: np.ndarray, backbone: Backbone, maps: bool = False, view_number: int = 0
) -> Tensor:
    """The vector of each picture, or else its map, on the device. Images are bytes."""
    device = pick_device()
    backbone.eval().to(device)
    size = backbone.size if isinstance(backbone, Pretrained) else images.shape[-1]
    per_batch = _pictures_per_batch(size, device)
    batches = []
    for start in range(0, len(images), per_batch):
        batch = torch.tensor(images[start : start + per_batch], device=device) / 255
        features = backbone(view(batch, view_number)).choose(spatial=maps)
        batches.append(features.clone())  # a view would keep all that it was cut from
    return torch.cat(batches)


def _pictures_per_batch(size: int, device: torch.device) -> int:
    # A CPU is fastest while the activations fit its cache.
    at_224 = 4 if device.type == "cpu" else 128
    with_as_many_pixels = at_224 * 224**2 // size**2
    return min(max(1, with_as_many_pixels), 16 * at_224)


def check_maps(pictures: int, one_map: Tensor) -> None:
    """Refuse more maps than may be held in memory."""
    needed = pictures * one_map.nbytes
    limit = MAPS_SHARE * usable_memory()
    if needed > limit:
        raise WmlibError(
            f"the maps of {pictures:,} pictures take {needed / 2**30:,.2f} GiB, "
            f"and the limit here is {limit / 2**30:.1f}: "
            "use fewer pictures, a smaller size, or a method other than CTX"
        )
