"""Frozen, pretrained image networks from timm."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from wmlib.core.cache import digest
from wmlib.core.errors import WmlibError, first_line


class FrozenBackbone(nn.Module):
    """Images from 0 to 1 in, the last feature map out. `file` holds the weights, for use without the hub.

    The network is loaded on first use and is no submodule. So `train()` cannot wake its BatchNorm,
    no optimiser sees it, and saved runs do not carry it.
    """

    def __init__(self, name: str = "resnet50.a1_in1k", file: str | None = None) -> None:
        super().__init__()
        self.name, self.file = name, file

    @torch.no_grad()
    def forward(self, images: Float[Tensor, "batch 3 height width"]) -> Float[Tensor, "batch channels rows columns"]:
        network = _load(self.name, self.file, images.device)
        images = standardised(images, network.pretrained_cfg)
        return network.forward_features(images.contiguous(memory_format=torch.channels_last))

    def key(self) -> str:
        """Names these weights in the cache."""
        return digest(self.name, _weights_file(self.file).read_bytes() if self.file else None)

    def extra_repr(self) -> str:
        return self.name


def standardised(images: Tensor, pretrained_cfg: dict[str, Any]) -> Tensor:
    """Pictures from 0 to 1, as the pretrained network saw them."""
    mean, std = (images.new_tensor(pretrained_cfg[key]).view(-1, 1, 1) for key in ("mean", "std"))
    return (images - mean) / std


def _weights_file(file: str) -> Path:
    if not Path(file).is_file():
        raise WmlibError(f"the backbone's weights {file} do not exist: give the path of timm's model.safetensors")
    return Path(file)


@cache
def _load(name: str, file: str | None, device: torch.device) -> Any:
    return load_timm(name, file).eval().requires_grad_(False).to(device, memory_format=torch.channels_last)


def load_timm(name: str, file: str | None = None, pretrained: bool = True, **options: Any) -> Any:
    """A new copy of a timm network, with weights from `file`, or else from the model hub."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")  # the hub client then draws a plain progress bar
        import timm

    if not timm.is_model(name):
        raise WmlibError(f"unknown backbone {name!r}: give a timm name such as resnet50.a1_in1k")
    if not pretrained:
        return timm.create_model(name, **options)
    overlay = {"file": str(_weights_file(file))} if file else None
    with explained_failure(name, file):
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)


@contextmanager
def explained_failure(name: str, file: str | None) -> Iterator[None]:
    """Turns a failure to fetch or read pretrained weights into one line."""
    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(logging.CRITICAL)  # it logs every retry; the error below says it once
    try:
        yield
    except Exception as error:  # the hub client and its transports share no base class
        source, remedy = (
            (file, "give the model.safetensors of that model")
            if file
            else ("the model hub", "connect to huggingface.co, copy its cache here, or use --backbone-file")
        )
        cause = first_line(error.__cause__ or error)[:160]
        raise WmlibError(f"cannot load {name} from {source} ({cause}): {remedy}") from error
    finally:
        hub_log.setLevel(level)
