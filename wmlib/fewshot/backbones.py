"""Networks that turn pictures into features: small ones trained here, and pretrained ones."""

import warnings
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from wmlib.core.backbones import FrozenBackbone, explained_failure, load_timm, standardised
from wmlib.core.cache import digest
from wmlib.core.errors import WmlibError, first_line

CONV_DEPTHS = {"conv4": 4, "conv6": 6}
DINOV2 = "dinov2-small"

Images = Float[Tensor, "batch colours height width"]
Features = tuple[Float[Tensor, "batch channels"], Float[Tensor, "batch positions channels_of_map"]]


class ConvNet(nn.Module):
    """Blocks of convolution, BatchNorm and ReLU. Pictures from 0 to 1 in; a vector and a map out.

    The first `poolings` blocks halve the map. The vector is the map's maximum, which is Conv4's last pooling.
    """

    def __init__(self, depth: int = 4, colours: int = 1, width: int = 64, poolings: int = 3) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for block in range(depth):
            convolution = nn.Conv2d(width if block else colours, width, 3, padding=1, bias=False)
            pooling = [nn.MaxPool2d(2)] if block < poolings else []  # straight after the convolution, to save work
            self.blocks.append(nn.Sequential(convolution, *pooling, nn.BatchNorm2d(width), nn.ReLU(inplace=True)))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Images) -> Features:
        ink = 1 - images  # blank paper is then 0, like the padding
        cells = self.blocks(ink.to(memory_format=torch.channels_last)).flatten(2).mT
        return cells.amax(1), cells

    def key(self) -> str:
        return digest(repr(self), *(tensor.cpu().numpy() for tensor in self.state_dict().values()))


class Pretrained(nn.Module):
    """A timm model or DINOv2. Pictures from 0 to 1, of any size, in; a vector and a map out.

    Frozen, the network is loaded on first use and is no submodule, so runs do not carry it.
    Fine-tuned, it stays in evaluation mode, so that BatchNorm never mixes an episode's pictures.
    """

    def __init__(self, name: str, size: int, file: str | None = None, frozen: bool = True) -> None:
        super().__init__()
        self.name, self.size, self.file = name, size, file
        self.network = None if frozen else _load(name, file)

    def train(self, mode: bool = True) -> "Pretrained":
        return super().train(False)

    def forward(self, images: Images) -> Features:
        network = _frozen(self.name, self.file, images.device) if self.network is None else self.network
        images = functional.interpolate(images, self.size, mode="bicubic", antialias=True).clamp(0, 1)
        images = standardised(images, network.pretrained_cfg).contiguous(memory_format=torch.channels_last)
        if self.name == DINOV2:
            tokens = network(images).last_hidden_state
            return tokens[:, 0], tokens[:, 1:]
        try:
            cells = network.forward_features(images)
        except (AssertionError, RuntimeError) as error:
            usual = network.pretrained_cfg["input_size"][-1]
            if usual == self.size:
                raise
            raise WmlibError(f"{self.name} fails at size {self.size} ({first_line(error)}): try {usual}") from error
        vector = network.forward_head(cells, pre_logits=True)
        if cells.ndim == 3:
            return vector, cells[:, getattr(network, "num_prefix_tokens", 0) :]
        return vector, cells.flatten(2).mT if cells.shape[1] == network.num_features else cells.flatten(1, 2)

    def key(self) -> str:
        tuned = [tensor.cpu().numpy() for tensor in self.state_dict().values()]
        return digest(FrozenBackbone(self.name, self.file).key(), self.size, *tuned)

    def extra_repr(self) -> str:
        return f"{self.name}, {self.size} px"


def has_dinov2() -> bool:
    return find_spec("transformers") is not None


@cache
def _frozen(name: str, file: str | None, device: torch.device) -> Any:
    return _load(name, file).requires_grad_(False).to(device)


def _load(name: str, file: str | None) -> Any:
    network = _load_dinov2(file) if name == DINOV2 else load_timm(name, file)
    return network.eval().to(memory_format=torch.channels_last)


def _load_dinov2(file: str | None) -> Any:
    if not has_dinov2():
        raise WmlibError(f"{DINOV2} needs the transformers extra: pip install transformers, or choose a timm backbone")
    if file and (Path(file).name != "model.safetensors" or not Path(file).with_name("config.json").is_file()):
        raise WmlibError(
            f"{file} is not laid out as {DINOV2} is: give its model.safetensors, with config.json beside it"
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")
        import transformers

    transformers.logging.disable_progress_bar()
    with explained_failure(DINOV2, file):
        source = Path(file).parent if file else f"facebook/{DINOV2}"
        loaded: Any = transformers.Dinov2Model.from_pretrained(source, output_loading_info=True)
        network, report = loaded
        if report["missing_keys"]:  # they would be left random
            raise ValueError("these are the weights of another model")
    network.pretrained_cfg = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
    return network
