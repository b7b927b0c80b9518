"""Pretrained image networks: any timm model, or DINOv2. All studies load them here."""

import logging
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from wmlib.core.cache import digest
from wmlib.core.device import exact_convolutions
from wmlib.core.errors import WmlibError, first_line, is_out_of_memory

RESNET50 = "resnet50.a1_in1k"
DINOV2 = "dinov2-small"
# These are known without importing timm, so a run that uses one opens quickly.
_CHANNELS = {RESNET50: 2048, DINOV2: 384}
_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}

Images = Float[Tensor, "batch colours height width"]
FeatureMap = Float[Tensor, "batch channels rows columns"]


class Embedding(NamedTuple):
    """What a backbone makes of pictures: a vector for each, and one for each place."""

    vector: Float[Tensor, "batch features"]
    map: FeatureMap


class FrozenBackbone(nn.Module):
    """Images from 0 to 1 in, the last feature map out.

    `file` holds the weights, for use without the model hub. The network is loaded on
    first use and is no submodule. So `train()` cannot wake its BatchNorm, no optimiser
    sees it, and saved runs do not carry it.
    """

    def __init__(self, name: str = RESNET50, file: str | None = None) -> None:
        super().__init__()
        self.name = name
        self.file = file

    @torch.no_grad()
    def forward(self, images: Images) -> FeatureMap:
        return embed(frozen_backbone(self.name, self.file, images.device), images).map

    @property
    def channels(self) -> int:
        return _CHANNELS.get(self.name) or _count_channels(self.name)

    def key(self) -> str:
        return backbone_key(self.name, self.file)

    def extra_repr(self) -> str:
        return self.name


def backbone_key(name: str, file: str | None) -> str:
    """Names these weights in the cache."""
    return digest(name, _weights_file(file).read_bytes() if file else None)


def has_dinov2() -> bool:
    return find_spec("transformers") is not None


def load_backbone(
    name: str, file: str | None = None, pretrained: bool = True, **options: Any
) -> Any:
    """A new copy of a network, with weights from `file`, or else from the model hub.

    `options` go to `timm.create_model`.
    """
    if name == DINOV2:
        return _load_dinov2(file)
    timm = _import_quietly("timm")
    _check_timm_name(timm, name)
    if not pretrained:
        return timm.create_model(name, **options)
    overlay = {"file": str(_weights_file(file))} if file else None
    with _explained_failure(name, file):
        repository = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)
        if repository and not file:
            _check_reachable(repository)
        return timm.create_model(
            name, pretrained=True, pretrained_cfg_overlay=overlay, **options
        )


@cache
def frozen_backbone(name: str, file: str | None, device: torch.device) -> Any:
    """The one copy that everything which only reads features shares."""
    network = load_backbone(name, file).eval().requires_grad_(False)
    return network.to(device, memory_format=torch.channels_last)


def standardised(images: Images, pretrained_cfg: dict[str, Any]) -> Tensor:
    """Pictures from 0 to 1, on the scale that the pretrained network saw."""
    mean = images.new_tensor(pretrained_cfg["mean"]).view(-1, 1, 1)
    spread = images.new_tensor(pretrained_cfg["std"]).view(-1, 1, 1)
    return (images - mean) / spread


@exact_convolutions()  # features are cached, and must not depend on the device
def embed(network: Any, images: Images) -> Embedding:
    """Run a network from `load_backbone` on pictures from 0 to 1."""
    images = standardised(images, network.pretrained_cfg)
    images = images.contiguous(memory_format=torch.channels_last)
    if not hasattr(network, "forward_features"):  # DINOv2, whose first token sums up
        tokens = network(images).last_hidden_state
        return Embedding(tokens[:, 0], _on_grid(tokens[:, 1:], images))

    with _explained_size(network, images):
        features = network.forward_features(images)
    vector = network.forward_head(features, pre_logits=True)
    if features.ndim == 3:  # a transformer's tokens
        first_patch = getattr(network, "num_prefix_tokens", 0)
        return Embedding(vector, _on_grid(features[:, first_patch:], images))
    channels_come_last = features.shape[1] != network.num_features
    return Embedding(vector, features.movedim(3, 1) if channels_come_last else features)


def _on_grid(
    patches: Float[Tensor, "batch patches channels"], images: Tensor
) -> Tensor:
    height, width = images.shape[-2:]
    rows = round(math.sqrt(patches.shape[1] * height / width))
    if patches.shape[1] % rows:  # the network's tokens form no grid
        rows = 1
    return patches.mT.unflatten(2, (rows, -1))


@cache
def _count_channels(name: str) -> int:
    with torch.random.fork_rng(devices=[]):  # building it draws random numbers
        return load_backbone(name, pretrained=False).num_features


def _check_timm_name(timm: Any, name: str) -> None:
    if not timm.is_model(name):
        raise WmlibError(
            f"unknown backbone {name!r}: give a timm name such as {RESNET50}"
        )
    architecture, _, tag = name.partition(".")
    try:
        timm.models.get_pretrained_cfg(name)
    except RuntimeError as error:
        known = timm.list_pretrained(f"{architecture}.*")
        raise WmlibError(
            f"{architecture} has no weights tagged {tag!r}: "
            f"choose from {', '.join(known or [architecture])}"
        ) from error


def _load_dinov2(file: str | None) -> Any:
    if not has_dinov2():
        raise WmlibError(
            f"{DINOV2} needs the transformers extra: "
            "pip install transformers, or choose a timm backbone"
        )
    source = Path(file).parent if file else f"facebook/{DINOV2}"
    if file and not (
        Path(file).name == "model.safetensors" and Path(source, "config.json").is_file()
    ):
        raise WmlibError(
            f"{file} is not laid out as {DINOV2} is: "
            "give its model.safetensors, with config.json beside it"
        )
    transformers = _import_quietly("transformers")
    transformers.logging.disable_progress_bar()
    with _explained_failure(DINOV2, file):
        if not file:
            _check_reachable(str(source))
        network, report = transformers.Dinov2Model.from_pretrained(
            source, output_loading_info=True
        )
        if report["missing_keys"]:  # they would be left random
            raise ValueError("these are the weights of another model")
    network.pretrained_cfg = _IMAGENET
    return network


def _check_reachable(repository: str) -> None:
    """With no network, the hub's client would retry in silence for a minute."""
    hub = _import_quietly("huggingface_hub")
    if isinstance(hub.try_to_load_from_cache(repository, "model.safetensors"), str):
        return
    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, "config.json"), timeout=10)
    except Exception as error:  # its class depends on the client's version
        if re.search("Connect|Proxy", type(error).__name__):
            raise


def _import_quietly(package: str) -> Any:
    """These take seconds to import, and in a notebook warn of a widget they lack."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")
        return import_module(package)


def _weights_file(file: str) -> Path:
    if not Path(file).is_file():
        raise WmlibError(
            f"the backbone's weights {file} do not exist: "
            "give the path of timm's model.safetensors"
        )
    return Path(file)


@contextmanager
def _explained_failure(name: str, file: str | None) -> Iterator[None]:
    """Turn a failure to fetch or read pretrained weights into one line."""
    source, remedy = (
        "the model hub",
        ("connect to huggingface.co, copy its cache here, or use --backbone-file"),
    )
    if file:
        source, remedy = file, "give the model.safetensors of that model"
    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(logging.CRITICAL)  # it logs every retry, and we say it once
    try:
        yield
    except Exception as error:  # the hub client and its transports share no base class
        cause = first_line(error.__cause__ or error)[:160]
        raise WmlibError(
            f"cannot load {name} from {source} ({cause}): {remedy}"
        ) from error
    finally:
        hub_log.setLevel(level)


@contextmanager
def _explained_size(network: Any, images: Tensor) -> Iterator[None]:
    """Some networks take only the size of picture that they were trained on."""
    try:
        yield
    except (AssertionError, RuntimeError) as error:
        size = images.shape[-1]
        usual_size = network.pretrained_cfg["input_size"][-1]
        if size == usual_size or is_out_of_memory(error):
            raise
        raise WmlibError(
            f"{network.pretrained_cfg['architecture']} fails at size {size} "
            f"({first_line(error)}): try {usual_size}"
        ) from error
