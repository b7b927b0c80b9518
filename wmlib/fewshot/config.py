"""What to train: the methods and the settings."""

from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any, ClassVar, Self

from wmlib.core.backbones import DINOV2
from wmlib.core.errors import WmlibError, check_choice, check_count
from wmlib.core.settings import Settings
from wmlib.fewshot.attention import PARTS
from wmlib.fewshot.data.episodes import MAX_PER_CLASS, MAX_WAY
from wmlib.fewshot.data.pictures import MAX_SIZE
from wmlib.fewshot.data.sources import DATASETS
from wmlib.fewshot.views import MAX_VIEWS

# These compare a query with each class's mean, and learn only how confident to be.
MEANS = ("nearest_mean", "normalised_mean", "simpleshot")
# These do too, after whitening. The second also looks at the other queries.
WHITENED = ("whitened_mean", "whitened_mean_transductive")
METHODS = (
    *MEANS,
    "fsct_softmax_one_key",
    "fsct_cosine_table",
    "fsct_cosine",
    "fsct_cosine_enhanced",
    "fsct_softmax",
    "fsct_softmax_enhanced",
    "ctx_cosine",
    "ctx_cosine_enhanced",
    "ctx_softmax",
    "ctx_softmax_enhanced",
    *WHITENED,
)

CONV_DEPTHS = {"conv4": 4, "conv6": 6}  # the backbones that are trained from scratch
RESNET18 = "resnet18.a1_in1k"
_OTHER_NAMES = {
    f"facebook/{DINOV2}": DINOV2,
    "resnet18": RESNET18,
    "resnet34": "resnet34.a1_in1k",
}

# The least and the most of each setting.
_COUNTS = {
    "width": (1, 512),
    "way": (2, MAX_WAY),
    "queries": (1, MAX_PER_CLASS),
    "batch": (1, 1_000),
    "steps": (1, 10_000_000),
    "backbone_steps": (1, 10_000_000),
}
_USUAL_VIEWS = 4
_MOST_POOLINGS = 10
_MOST_AMOUNT = 100  # of the rate, the decay and the jitter
_MAX_CONV_NUMBERS = 2**24  # width × size², which a first layer makes of one picture

_DATASET_HELP = f"{', '.join(DATASETS)} or a folder of class folders"
_PARTS_HELP = f"What an enhanced or a whitened method has, of {', '.join(PARTS)}"
_FILE_HELP = "Pretrained weights as a local file, for use without the model hub"
_TRAINING_HELP = (
    "frozen (the head alone; a conv backbone is trained first) or joint (both)"
)
_SIZE_HELP = "Side of the pictures that the backbone sees. By default it suits both"
_RATE_HELP = "Peak learning rate. A pretrained backbone gets a tenth of it"
_VIEWS_HELP = (
    f"Crops of a picture whose features are averaged, up to {MAX_VIEWS}. "
    f"By default {_USUAL_VIEWS} for a whitened method with invariance, and otherwise 1"
)
_JITTER_HELP = "Strength of the random distortions while a backbone trains; 0 for none"


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    """One few-shot experiment. `preset` gives one whose settings suit each other.

    Each field's annotation says what it sets, and `wmlib fewshot train --help` lists
    them. An *episode* is one small problem: `way` classes, each with a few labelled
    pictures (its `shots`) and some to classify (its `queries`).
    """

    dataset: Annotated[str, _DATASET_HELP] = "alphabets"
    per_class: Annotated[int | None, "Most pictures of a class to train on"] = None
    method: Annotated[str, ", ".join(METHODS)] = "fsct_cosine"
    parts: Annotated[tuple[str, ...], _PARTS_HELP] = PARTS

    backbone: Annotated[str, f"conv4, conv6, {DINOV2} or any timm model"] = "conv4"
    backbone_file: Annotated[str | None, _FILE_HELP] = None
    training: Annotated[str, _TRAINING_HELP] = "frozen"
    size: Annotated[int | None, _SIZE_HELP] = None
    views: Annotated[int | None, _VIEWS_HELP] = None
    width: Annotated[int, "Channels of a conv backbone"] = 64
    poolings: Annotated[int, "How many blocks of a conv backbone halve the map"] = 3
    backbone_steps: Annotated[int, "Steps before a conv backbone is frozen"] = 2000

    way: Annotated[int, "Classes in a training episode"] = 5
    shots: Annotated[tuple[int, ...], "Examples of each class, taken in turn"] = (1, 5)
    queries: Annotated[int, "Queries of each class in a training episode"] = 5
    batch: Annotated[int, "Episodes in a step"] = 1
    steps: Annotated[int, "Training steps"] = 1000
    rate: Annotated[float, _RATE_HELP] = 1e-3
    decay: Annotated[float, "Weight decay of the matrices"] = 0.1
    jitter: Annotated[float, _JITTER_HELP] = 0.1

    # The call of `preset` that made it, if one did. It is no setting.
    _remake: ClassVar[Any] = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("training", self.training, ("frozen", "joint"))
        self._tidy()
        self._check_numbers()
        self._check_combination()

    def _tidy(self) -> None:
        """Spell each setting in one way, so that equal experiments share a run."""
        parts = [self.parts] if isinstance(self.parts, str) else self.parts
        for part in parts:
            check_choice("part", part, PARTS)
        shots = [self.shots] if isinstance(self.shots, int) else self.shots
        backbone = self.backbone.removeprefix("timm/")
        tidied = {
            "dataset": str(self.dataset),
            "parts": tuple(part for part in PARTS if part in parts),
            "shots": tuple(shots),
            "backbone": _OTHER_NAMES.get(backbone, backbone),
        }
        if self.backbone_file:
            tidied["backbone_file"] = str(self.backbone_file)
        for name, value in tidied.items():
            object.__setattr__(self, name, value)  # the dataclass is frozen

    def _check_numbers(self) -> None:
        for name, (least, _) in _COUNTS.items():
            check_count(name, getattr(self, name), least)
        check_count("poolings", self.poolings, least=0, most=_MOST_POOLINGS)
        smallest = 2**self.poolings if self.is_conv else 16
        check_count("size", self.picture_size, least=smallest)
        if self.views is not None:
            check_count("views", self.views, most=MAX_VIEWS)
        if self.per_class is not None:
            check_count("per_class", self.per_class)
        for shot in self.shots or [None]:
            check_count("a shot", shot)
        for name in "rate", "decay", "jitter":
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) <= _MOST_AMOUNT:
                raise WmlibError(
                    f"{name} is {value!r}: give a number from 0 to {_MOST_AMOUNT}"
                )
        if self.rate == 0:
            raise WmlibError("rate is 0: give a number above 0")

    def _check_combination(self) -> None:
        if self.parts != PARTS and not self._has_parts:
            raise WmlibError(
                f"{self.method} has no parts to choose from: "
                "use a method that ends in _enhanced, or whitened_mean"
            )
        if self.method == "whitened_mean_transductive" and not self.is_transductive:
            raise WmlibError(
                "without dynamic_weight no query affects another: "
                "add that part, or use whitened_mean"
            )
        if self.is_ctx and self.view_count > 1:
            raise WmlibError(
                "the maps of different crops do not line up: give CTX 1 view"
            )
        if self.method == "fsct_cosine_table" and len(self.shots) > 1:
            raise WmlibError(
                "fsct_cosine_table learns a weight for each shot: "
                "give one number of shots, such as 5"
            )
        if self.method in ("simpleshot", *WHITENED) and self.training == "joint":
            raise WmlibError(
                f"{self.method} centres the features of a finished backbone: "
                "set training to frozen"
            )
        if self.backbone_file and self.is_conv:
            raise WmlibError(
                f"{self.backbone} is trained here, and takes no backbone_file: "
                "name the file's backbone"
            )

    @property
    def active_parts(self) -> tuple[str, ...]:
        """The parts that the model really has: none, unless enhanced or whitened."""
        if self.method not in WHITENED:
            return self.parts if self._has_parts else ()
        has = {part: part in self.parts for part in PARTS}
        has["invariance"] = self.view_count > 1
        has["dynamic_weight"] = self.is_transductive
        return tuple(part for part in PARTS if has[part])

    @property
    def _has_parts(self) -> bool:
        return self.method.endswith("_enhanced") or self.method in WHITENED

    @property
    def view_count(self) -> int:
        """How many views of a picture the backbone sees."""
        is_invariant = self.method in WHITENED and "invariance" in self.parts
        return self.views or (_USUAL_VIEWS if is_invariant else 1)

    @property
    def is_transductive(self) -> bool:
        """Whether the answer for one query depends on the other queries."""
        return self.method.endswith("_transductive") and "dynamic_weight" in self.parts

    @property
    def is_conv(self) -> bool:
        """Whether the backbone is Conv4 or Conv6, and so is trained from scratch."""
        return self.backbone in CONV_DEPTHS

    @property
    def is_ctx(self) -> bool:
        """Whether the method is a CrossTransformer, and so compares maps."""
        return self.method.startswith("ctx")

    @property
    def is_folder(self) -> bool:
        """Whether the dataset is a folder of your own."""
        return self.dataset not in DATASETS

    @property
    def colours(self) -> int:
        """1 for a grey dataset, and otherwise 3."""
        return 3 if self.is_folder else DATASETS[self.dataset].colours

    @property
    def picture_size(self) -> int:
        """The side, in pixels, of the pictures that the backbone sees."""
        if self.size is not None:
            return self.size
        if self.is_conv:
            return 32 if self.is_folder else DATASETS[self.dataset].size
        return 112 if self.backbone.startswith("resnet") else 224

    @property
    def stored_size(self) -> int:
        """Their side in memory. A pretrained backbone enlarges small ones itself."""
        if self.is_folder or self.is_conv:
            return self.picture_size
        return DATASETS[self.dataset].size

    def explicit(self) -> dict[str, Any]:
        """Every setting, with no default left for later code to fill."""
        filled = {"size": self.picture_size, "views": self.view_count}
        return super().explicit() | filled

    def replace(self, **changes: Any) -> Self:
        """A copy with these settings changed.

        If this came from `preset`, a rate or a number of steps that you left open is
        chosen afresh. With a new `method`, so is the shape of the training episodes.
        """
        if self._remake is None:
            return super().replace(**changes)
        remade = self._remake(**changes)
        if "method" in changes:
            return remade
        # Larger episodes might not fit the pictures that the old ones did.
        shape = {"way", "shots", "queries"} - changes.keys()
        kept = Settings.replace(remade, **{name: getattr(self, name) for name in shape})
        object.__setattr__(kept, "_remake", remade._remake)  # it is frozen
        return kept


def check_limits(config: Config) -> None:
    """Refuse what is too large to train. A saved run opens whatever its size."""
    for name, (least, most) in _COUNTS.items():
        check_count(name, getattr(config, name), least, most)
    check_count("a shot", max(config.shots), most=MAX_PER_CLASS)
    size = config.picture_size
    if config.is_conv and not config.is_folder:
        check_count("size", size, most=DATASETS[config.dataset].max_size)
    check_count("size", size, most=MAX_SIZE)
    if config.is_conv:
        check_count("width × size²", config.width * size**2, most=_MAX_CONV_NUMBERS)
