"""What to train. The defaults are the specification's `default` model and recipe."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Annotated

from wmlib.core.errors import WmlibError, check_choice, check_count
from wmlib.core.settings import Settings, absolute
from wmlib.ink.data.render import Canvas

DATASETS = ("typeset", "crohme", "crohme-plus")  # any other name is a folder
# The two runs in the package, and whether each is the pixel model.
SHIPPED_RUNS = {"shipped": False, "shipped-pictures": True}
# The settings that a network's weights belong to.
NETWORK = (
    "network",
    "canvas",
    "symbol_size",
    "channels",
    "blocks",
    "encoder",
    "context_layers",
    "coverage",
    "width",
    "heads",
    "layers",
    "feedforward",
)
ONLY_WIDE = ("blocks", "context_layers", "coverage", "symbol_map", "encoder")
# The least of each whole number, and the most that `limits.py` lets a training have.
COUNTS = {
    "width": (1, 4096),
    "heads": (1, 64),
    "layers": (1, 48),
    "context_layers": (0, 48),
    "coverage": (0, 47),
    "feedforward": (1, 16_384),
    "steps": (1, 10**9),
    "batch": (1, None),
    "warm_up": (1, 10**9),
}
LARGEST_SIDE = 4096
LISTS = {"canvas": (1, LARGEST_SIDE), "channels": (1, 4096), "blocks": (0, 48)}
MOST_STAGES = 8
# These run from 0 to the number here.
FRACTIONS = {
    "renamed": 1,
    "typeset": 1,
    "everyday": 1,
    "photographed": 1,
    "dropout": 0.45,
    "rate": 1,
    "decay": 1,
    "symbol_map": 10,
}
SMALLEST_SIDE = 16


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    """One handwriting experiment: its data, its network and its training.

    Get one from `preset`, and change it with `replace`. Each field's annotation says
    what it is for, and so does `wmlib ink train --help`.

    Examples
    --------
    >>> from wmlib import ink
    >>> ink.Config().replace(layers=2).drawing
    Canvas(height=128, width=128, symbol=None, stride=16)
    """

    # The data
    dataset: Annotated[
        str,
        "typeset (built in), crohme, crohme-plus (with the wider language), "
        "or a folder of your own labelled ink or pictures",
    ] = "typeset"
    labels: Annotated[
        str | None,
        "A file of labels for that folder (default: its labels.csv, .tsv or .txt)",
    ] = None
    start: Annotated[
        str | None,
        "Go on from these weights: shipped, shipped-pictures, a preset or a run",
    ] = None
    renamed: Annotated[
        float, "Share of CROHME's examples whose symbols are renamed"
    ] = 0.0
    typeset: Annotated[
        float, "Share of CROHME's examples that are typeset afresh from its glyphs"
    ] = 0.0
    everyday: Annotated[
        float,
        "Share of the examples that are painted and traced, numbered, or scribbles",
    ] = 0.0
    photographed: Annotated[
        float,
        "Share of the examples that are made to look like photographs. "
        "Above 0, the run reads pictures as pixels, and does not trace them",
    ] = 0.0

    # The encoder
    network: Annotated[
        str,
        "specified (plain CNN, post-norm) or "
        "wide (residual CNN, 2-D positions, pre-norm)",
    ] = "specified"
    canvas: Annotated[
        tuple[int, ...],
        "Height and width of the picture; with symbol_size, the largest",
    ] = (128, 128)
    symbol_size: Annotated[
        int | None, "Pixels of a typical symbol. By default the ink fills the canvas"
    ] = None
    channels: Annotated[
        tuple[int, ...],
        "Channels of the CNN's stages",
    ] = (64, 128, 256, 512, 512)
    blocks: Annotated[
        tuple[int, ...], "Residual blocks in each stage of a wide CNN"
    ] = ()
    encoder: Annotated[
        str | None,
        "A pretrained timm network in the wide CNN's place, such as resnet18.a1_in1k",
    ] = None
    backbone_file: Annotated[
        str | None, "That network's weights, for use without the model hub"
    ] = None
    context_layers: Annotated[
        int, "Layers of self-attention among a wide CNN's cells"
    ] = 0

    # The decoder
    coverage: Annotated[
        int,
        "How many of a wide decoder's last layers are told which cells have been read",
    ] = 0
    width: Annotated[int, "The Transformer's d_model"] = 512
    heads: Annotated[int, "Attention heads"] = 8
    layers: Annotated[int, "Decoder layers"] = 4
    feedforward: Annotated[int, "Hidden units of a feed-forward block"] = 2048
    dropout: Annotated[
        float, "In the Transformer. The specified CNN has twice as much"
    ] = 0.1
    directions: Annotated[
        int, "With 2, the decoder also learns to read from right to left"
    ] = 1

    # The training
    recipe: Annotated[
        str, "specified (Adam, inverse square root) or muon (with a final cool-down)"
    ] = "specified"
    steps: Annotated[int, "Training steps"] = 20_000
    batch: Annotated[int, "Expressions in a step"] = 32
    warm_up: Annotated[int, "Steps over which the learning rate rises"] = 4000
    rate: Annotated[float, "Peak learning rate of the muon recipe"] = 0.01
    decay: Annotated[float, "Weight decay of the muon recipe"] = 0.03
    symbol_map: Annotated[
        float,
        "Weight of a second loss, which names the symbols in each cell of a wide CNN",
    ] = 0.0

    def __post_init__(self) -> None:
        # Paths and lists are taken too, and kept as text and as tuples.
        for name in "dataset", "labels", "start", "backbone_file":
            if getattr(self, name):
                object.__setattr__(self, name, str(getattr(self, name)))
        for name in LISTS:
            sizes = getattr(self, name)
            if not isinstance(sizes, Iterable):
                raise WmlibError(f"{name} is {sizes!r}: give a list of numbers")
            object.__setattr__(self, name, tuple(sizes))
        self._check_each_setting()
        self._check_network()
        self._check_data()

    @property
    def is_folder(self) -> bool:
        """Whether the dataset is a folder of your own."""
        return self.dataset not in DATASETS

    @property
    def drawing(self) -> Canvas:
        """What ink is drawn on for this network, as `render` takes it."""
        halvings = len(self.channels)
        if self.network == "specified":
            halvings -= 1  # its last stage is not pooled
        height, width = self.canvas
        return Canvas(height, width, self.symbol_size, stride=2**halvings)

    def zoomed(self, zoom: float) -> "Config":
        """A copy whose symbols are drawn `zoom` times as large, if they have a size."""
        if self.symbol_size is None:
            return self
        size = min(round(zoom * self.symbol_size), LARGEST_SIDE)
        return self.replace(symbol_size=size)

    def with_network_of(self, other: "Config") -> "Config":
        """A copy that trains the other's network, with this data and this recipe."""
        changes = {name: getattr(other, name) for name in NETWORK}
        if other.network != "wide":
            changes["symbol_map"] = 0 * self.symbol_map
        if other.photographed and not self.photographed:  # or it would forget them
            changes["photographed"] = other.photographed
        return self.replace(**changes)

    def absolute_paths(self) -> dict[str, str]:
        """The settings that are paths, spelt so that they work from any folder."""
        from wmlib.ink.presets import PRESETS  # they are made of this class

        paths = super().absolute_paths()
        if self.labels:
            paths["labels"] = absolute(self.labels)
        if self.start and self.start not in (*SHIPPED_RUNS, *PRESETS):
            paths["start"] = absolute(self.start)
        return paths

    def _check_each_setting(self) -> None:
        check_choice("directions", repr(self.directions), ("1", "2"))
        check_choice("network", self.network, ("specified", "wide"))
        check_choice("recipe", self.recipe, ("specified", "muon"))
        for name, (least, _) in LISTS.items():
            for number in getattr(self, name):
                check_count(f"a number in {name}", number, least)
        for name, (least, _) in COUNTS.items():
            check_count(name, getattr(self, name), least)
        stages = len(self.channels)
        check_count("the number of stages in channels", stages, 2, MOST_STAGES)
        if self.symbol_size is not None:
            check_count("symbol_size", self.symbol_size, 4, LARGEST_SIDE)
        for name, top in FRACTIONS.items():
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 <= float(value) <= top):
                raise WmlibError(f"{name} is {value!r}: give a number from 0 to {top}")

    def _check_network(self) -> None:
        # The first layer has none below it to take its coverage from.
        check_count("layers, with this coverage,", self.layers, least=self.coverage + 1)
        if len(self.canvas) != 2 or not all(map(self._is_side, self.canvas)):
            raise WmlibError(
                f"canvas is {self.canvas}: give a height and a width, "
                f"of {SMALLEST_SIDE} or more, that the CNN's stride divides"
            )
        if self.width % self.heads or self.width % 4:
            raise WmlibError(
                f"width is {self.width}: "
                f"give a multiple of 4 and of heads ({self.heads})"
            )
        stages = len(self.channels)
        if self.network == "wide" and len(self.blocks) != stages:
            raise WmlibError(
                f"blocks is {self.blocks}: "
                f"give a number for each of the {stages} stages"
            )
        if self.network != "wide" and any(getattr(self, name) for name in ONLY_WIDE):
            raise WmlibError(f"only the wide network takes {', '.join(ONLY_WIDE)}")

    def _is_side(self, pixels: int) -> bool:
        return pixels >= SMALLEST_SIDE and pixels % self.drawing.stride == 0

    def _check_data(self) -> None:
        if self.photographed and self.symbol_size is None:
            raise WmlibError("photographed needs a symbol_size: give one, such as 15")
        if self.dataset == "crohme-plus" and not self.photographed:
            raise WmlibError("crohme-plus holds scans: set photographed above 0")
        most_varied = 1 if self.dataset in ("crohme", "crohme-plus") else 0
        if self.renamed + self.typeset > most_varied:
            raise WmlibError(
                "renamed and typeset are shares of crohme: "
                "use that dataset, and keep their sum within 1"
            )
        if self.labels and not self.is_folder:
            raise WmlibError(
                "labels are for a folder of your own, "
                f"and the dataset is {self.dataset}"
            )
