"""What to train: the settings of one experiment, and the two recipes."""

import dataclasses
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any, NamedTuple

from wmlib.core.errors import WmlibError, check_choice, check_count
from wmlib.core.tables import heading
from wmlib.nback.data.lures import USUAL_MATCHES, check_shares
from wmlib.nback.data.stimuli import StimulusConfig
from wmlib.nback.data.trials import FEATURES, RESPONSES, Task, check_tasks, task_vectors

MODELS = ("baseline", "channel", "spatial", "blind")
CELL_NAMES = ("rnn", "gru", "lstm")
READOUTS = ("average", "quadrants")
NOISES = ("noise", "memory_noise", "bottleneck")  # the settings that size a noise
# Single task and feature; single task (one N), multiple features; multiple of both.
REGIMES = ("STSF", "STMF", "MTMF")

# Within these limits, which docs/own-data.md lists, training fits in 6 GB of memory.
MAX_WIDTH = 1024
MAX_WHITEN = 2048
MAX_LENGTH = 100
MAX_N = 20
MAX_TRAINING_STEPS = 10_000_000
MAX_FACTOR = 1000  # for rate_scale, location_weight and each kind of noise
MAX_RESPONSES = 100
MAX_TRIAL_SIZE = 65_536  # see `trial_size`
MAX_BATCH_SIZE = 64 * MAX_TRIAL_SIZE


def trial_size(length: int, width: int) -> int:
    """A measure of the memory that one trial takes on its way through the network."""
    # In a narrow network, the backbone's features take more than its own units do.
    return length * max(width, 256)


def check_batch_fits(batch: int, length: int, width: int) -> None:
    size = trial_size(length, width)
    if size > MAX_TRIAL_SIZE:
        raise WmlibError(
            f"width is {width:,}, and the limit for trials of {length} steps is "
            f"{MAX_TRIAL_SIZE // length:,}: lower it, or shorten the trials"
        )
    if batch * size > MAX_BATCH_SIZE:
        raise WmlibError(
            f"batch is {batch:,}, and the limit for trials of {length} steps at width "
            f"{width:,} is {MAX_BATCH_SIZE // size:,}: lower one of the three"
        )


class Pace(NamedTuple):
    """How fast some weights learn: the peak learning rate, and the weight decay."""

    rate: float
    decay: float = 0.0


@dataclass(frozen=True)
class Recipe:
    """How long the network trains, and at what pace each of its parts does."""

    steps: int
    muon: bool  # whether Muon, and not AdamW, trains the next two
    reduction: Pace  # its matrix
    cell: Pace  # its matrices
    attention: Pace
    rest: Pace


RECIPES = {
    "muon": Recipe(
        steps=1200,
        muon=True,
        reduction=Pace(3e-3, decay=0.5),
        cell=Pace(3e-2, decay=0.1),
        attention=Pace(4e-3),
        rest=Pace(4e-3),
    ),
    "adamw": Recipe(
        steps=6000,
        muon=False,
        reduction=Pace(2e-3, decay=0.6),
        cell=Pace(2e-3, decay=0.1),
        attention=Pace(2e-3, decay=0.1),
        rest=Pace(2e-3, decay=0.1),
    ),
}


@dataclass(frozen=True, kw_only=True)
class Config(StimulusConfig):
    """One N-back experiment. The defaults are the specification's model.

    Each setting has its meaning beside its type, which `wmlib nback train --help`
    prints too. `preset` gives a named configuration, and `replace` a changed copy.
    """

    # The network
    model: Annotated[
        str,
        "baseline, channel (the gate), spatial, or blind (a gate not told the task)",
    ] = "channel"
    cell: Annotated[str, "rnn, gru or lstm"] = "gru"
    width: Annotated[int, "Channels after the reduction, and hidden units"] = 256
    gate_dropout: Annotated[float, "Dropout inside the gate's network"] = 0.0
    readout: Annotated[
        str, "average (over the map, as specified) or quadrants (a learnt 2×2 sum)"
    ] = "average"

    # Its capacity
    memory_noise: Annotated[
        float, "Noise that is added to the memory at every step, in testing too"
    ] = 0.0
    bottleneck: Annotated[
        float | None,
        "Cut each channel to one bit before the gate, with this much noise in training",
    ] = None

    # The tasks
    regime: Annotated[
        str, "STSF (one N and feature), STMF (one N, all features) or MTMF (N up to n)"
    ] = "STMF"
    n: Annotated[
        int | None, "How far back to compare. By default 2, or up to 3 in MTMF"
    ] = None
    feature: Annotated[str, "For STSF: location, identity or category"] = "location"
    length: Annotated[int, "Images in a trial"] = 6
    matches: Annotated[
        float, "Share of the steps that ask for an answer which are matches"
    ] = USUAL_MATCHES
    lures: Annotated[
        float | None,
        "Share of them that match one step too near or too far. By default, by chance",
    ] = None
    responses: Annotated[
        tuple[str, ...], "The answers of a task of your own, beside no action"
    ] = RESPONSES[1:]

    # Training
    recipe: Annotated[str, "muon or adamw"] = "muon"
    steps: Annotated[int | None, "Training steps. By default the recipe's"] = None
    batch: Annotated[int, "Trials in a step"] = 128
    rate_scale: Annotated[float, "Multiplies the recipe's learning rates"] = 1.0
    location_weight: Annotated[
        int, "How many times as often a location task is trained as any other"
    ] = 4

    # Controls
    noise: Annotated[
        float, "Noise after the gate in training, as a multiple of the signal's size"
    ] = 0.0
    whiten: Annotated[
        int, "Principal components of the backbone's features to give equal variance"
    ] = 0
    criterion: Annotated[
        float | None, "Stop once every feature's validation accuracy is this, as in 0.9"
    ] = None

    # The frozen image network
    backbone: Annotated[str, "Any timm model, or dinov2-small"] = "resnet50.a1_in1k"
    backbone_file: Annotated[
        str | None, "The backbone's weights as a local file, for use without the hub"
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_responses()
        self._check_network()
        self._check_tasks()
        self._check_training()
        self._check_controls()
        # Equal settings are spelt alike, so that they find the same run in the cache.
        for name in *NOISES, "matches", "lures":
            if getattr(self, name) is not None:
                object.__setattr__(self, name, float(getattr(self, name)))
        object.__setattr__(self, "responses", tuple(map(str, self.responses)))
        if self.backbone_file is not None:
            object.__setattr__(self, "backbone_file", str(self.backbone_file))

    @property
    def largest_n(self) -> int:
        """The setting `n`, or else the regime's usual one."""
        if self.n is not None:
            return self.n
        return 3 if self.regime == "MTMF" else 2

    @property
    def total_steps(self) -> int:
        """The setting `steps`, or else the recipe's."""
        return RECIPES[self.recipe].steps if self.steps is None else self.steps

    @property
    def recipe_name(self) -> str:
        """The recipe with its controls, so no table takes a control for a seed."""
        words = [self.recipe]
        if self.readout != Config.readout:
            words.append(self.readout)
        for name in (
            *("bottleneck", "memory_noise", "matches", "lures"),
            *("noise", "whiten", "criterion"),
        ):
            value = getattr(self, name)
            if value != getattr(Config, name):
                words.append(f"{name} {value:g}")
        return " + ".join(words)

    @property
    def answers(self) -> tuple[str, ...]:
        """What each of the network's logits stands for."""
        return RESPONSES[0], *self.responses

    @property
    def tasks(self) -> tuple[Task, ...]:
        """Each pair of a feature and an N that the regime trains."""
        features = [self.feature] if self.regime == "STSF" else FEATURES
        largest_n = self.largest_n
        smallest_n = 1 if self.regime == "MTMF" else largest_n
        ns = range(smallest_n, largest_n + 1)
        return tuple(Task(feature, n) for feature in features for n in ns)

    @property
    def task_size(self) -> int:
        """The length of the task vector."""
        return task_vectors(self.tasks).shape[1]

    @property
    def stimuli(self) -> StimulusConfig:
        """Only the settings that choose the pictures."""
        names = [field.name for field in dataclasses.fields(StimulusConfig)]
        return StimulusConfig(**{name: getattr(self, name) for name in names})

    def explicit(self) -> dict[str, Any]:
        """Every setting, with no default left for later code to fill."""
        return super().explicit() | {"steps": self.total_steps, "n": self.largest_n}

    def _check_network(self) -> None:
        check_choice("model", self.model, MODELS)
        check_choice("cell", self.cell, CELL_NAMES)
        check_choice("readout", self.readout, READOUTS)
        if self.model == "spatial" and self.readout != "average":
            raise WmlibError(
                "spatial attention is a readout of its own: set readout to average"
            )
        check_count("width", self.width)
        if not 0 <= self.gate_dropout < 1:
            raise WmlibError(
                f"gate_dropout is {self.gate_dropout}: "
                "give a share from 0 up to, but not, 1"
            )

    def _check_tasks(self) -> None:
        check_choice("regime", self.regime, REGIMES)
        check_choice("feature", self.feature, FEATURES)
        if self.feature != "location" and self.regime != "STSF":
            raise WmlibError(
                f"{self.regime} trains all three features, not {self.feature} alone: "
                "set regime to STSF"
            )
        check_tasks([Task(self.feature, self.largest_n)], self.length)
        check_shares(self.matches, self.lures)

    def _check_responses(self) -> None:
        is_list = isinstance(self.responses, list | tuple)
        names = [heading(name) for name in self.answers] if is_list else []
        if len(names) < 2 or len(set(names)) < len(names) or not all(names):
            raise WmlibError(
                f"responses is {self.responses!r}: give a list of different names, "
                'such as ["left", "right"], and leave out no_action'
            )
        check_count("the number of responses", len(self.responses), most=MAX_RESPONSES)

    def _check_training(self) -> None:
        check_choice("recipe", self.recipe, RECIPES)
        check_count("steps", self.total_steps)
        check_count("batch", self.batch)
        check_count("location_weight", self.location_weight)
        if not self.rate_scale > 0:
            raise WmlibError(f"rate_scale is {self.rate_scale}: give a number above 0")

    def _check_controls(self) -> None:
        for name in NOISES:
            size = getattr(self, name)
            if name == "bottleneck" and size is None:
                continue
            if isinstance(size, bool) or not (
                isinstance(size, Real) and float(size) >= 0
            ):
                raise WmlibError(f"{name} is {size}: give a number of 0 or more")
        check_count("whiten", self.whiten, least=0)
        if self.criterion is not None and not 0 < self.criterion <= 1:
            raise WmlibError(
                f"criterion is {self.criterion}: "
                "give an accuracy above 0 and up to 1, such as 0.9"
            )


def check_limits(config: Config) -> None:
    """Refuse what is too large to train. A saved run opens whatever its size."""
    check_count("width", config.width, most=MAX_WIDTH)
    check_count("length", config.length, most=MAX_LENGTH)
    check_count("N", config.largest_n, most=MAX_N)
    check_count("steps", config.total_steps, most=MAX_TRAINING_STEPS)
    check_batch_fits(config.batch, config.length, config.width)
    check_count("whiten", config.whiten, least=0, most=MAX_WHITEN)
    check_count("location_weight", config.location_weight, most=MAX_FACTOR)
    for name in "rate_scale", *NOISES:
        factor = getattr(config, name) or 0
        if factor > MAX_FACTOR:
            raise WmlibError(f"{name} is {factor}: give a number up to {MAX_FACTOR:,}")
