"""The N-back network, in the order of its *specification*: the design that is tested.

A *trial* is a short film: at each time step, one object at one of four places. The
*task* names a feature of objects (location, identity or category) and a number N. At
every step the network answers whether the object on screen has the same feature as
the one N steps ago: "match", "non-match", or "no action" in the first N steps.

It is told the task by a *task vector*: [1, 0, 0] for location, [0, 1, 0] for identity
and [0, 0, 1] for category. If N varies too, a one-hot N follows.

With B trials of T steps, and at the specified sizes, a pass goes like this:

    images            (B, T, 3, 224, 224)
    resnet_out        (B·T, 2048, 7, 7)     a frozen ResNet50 sees each image
    reduced           (B·T, 256, 7, 7)      a 1×1 convolution leaves fewer channels
    pooled            (B·T, 256)            each channel is averaged over the map
    cnn_features      (B, T, 256)
    gated_features    (B, T, 256)           the task turns each channel up or down
    rnn_input         (B, T, 259)           the task vector is appended
    hidden_seq        (B, T, 256)           a recurrent cell remembers
    logits            (B, T, 3)             a score for each answer

Each of these passes through a `Stage`, which changes nothing but gives it a name, so
that it can be recorded or changed from outside. The 256 is called the *width*.
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from wmlib.core.backbones import FrozenBackbone
from wmlib.core.errors import WmlibError
from wmlib.core.stages import Stage
from wmlib.nback.config import Config
from wmlib.nback.fast_paths.cached import features_from_cache
from wmlib.nback.variations import Bottleneck, QuadrantReadout, quadrant_means

# A tensor's type names its axes. A batch is a number of trials.
Images = Float[Tensor, "batch time 3 height breadth"]
TaskVector = Float[Tensor, "batch task"]
Maps = Float[Tensor, "batch time width rows columns"]
Features = Float[Tensor, "batch time width"]
Logits = Float[Tensor, "batch time answers"]
Input = Float[Tensor, "batch inputs"]  # one step of `rnn_input`
Hidden = Float[Tensor, "batch width"]  # one step of `hidden_seq`


class NBackModel(nn.Module):
    """The whole network. With no `gate` and no `spatial`, it is the baseline.

    Parameters
    ----------
    task_size : int
        The length of the task vector.
    width : int
        The number of channels after the reduction, and of hidden units.
    gate : nn.Module, optional
        Attention to channels: any `gate(features, task) -> features`.
    cell : nn.Module, optional
        The memory: any `cell(x, state) -> (output, state)`. By default a GRU.
    spatial : SpatialAttention, optional
        Attention to places, in place of the plain average over the map.
    backbone : FrozenBackbone, optional
        The pretrained image network, which is never trained. By default ResNet50.
    answers : int
        How many there are to choose from, with "no action".
    """

    def __init__(
        self,
        task_size: int = 3,
        width: int = 256,
        gate: nn.Module | None = None,
        cell: nn.Module | None = None,
        spatial: "SpatialAttention | None" = None,
        backbone: FrozenBackbone | None = None,
        answers: int = 3,
    ) -> None:
        super().__init__()
        self.backbone = FrozenBackbone() if backbone is None else backbone
        self.reduce = Reduction(self.backbone.channels, width)
        self.spatial = spatial
        self.gate = gate
        self.cell = GRUCell(width + task_size, width) if cell is None else cell
        self.classifier = nn.Linear(width, answers)  # no action, non-match, match
        # Two variations, in `variations.py`. `build_model` adds them if asked.
        self.readout: QuadrantReadout | None = None
        self.bottleneck: Bottleneck | None = None

        self.images = Stage()
        self.task_vector = Stage()
        self.resnet_out = Stage()
        self.reduced = Stage()
        self.pooled = Stage()
        self.cnn_features = Stage()
        self.gated_features = Stage()
        self.rnn_input = Stage()
        self.hidden_seq = Stage()
        self.logits = Stage()

    def forward(self, images: Images, task: TaskVector) -> Logits:
        """See each image, whose values run from 0 to 1, and then respond."""
        images = self.images(images)
        task = self.task_vector(task)
        batch, time = images.shape[:2]

        resnet_out = self.resnet_out(self.backbone(images.flatten(0, 1)))
        channels_last = resnet_out.movedim(1, -1)  # where a linear layer wants them
        reduced = self.reduced(self.reduce(channels_last).movedim(-1, 1))
        if self.readout is None:
            pooled = self.pooled(reduced.mean((-2, -1)))
        else:
            pooled = self.pooled(self.readout(quadrant_means(reduced)))
        features = self.cnn_features(pooled.unflatten(0, (batch, time)))
        if self.spatial is not None:  # its weighted average replaces the plain one
            features = self.spatial(reduced.unflatten(0, (batch, time)), task)
        return self.respond(features, task)

    def respond(self, features: Features, task: TaskVector) -> Logits:
        """Gate what was seen, remember it step by step, and score the answers."""
        if self.bottleneck is not None:
            features = self.bottleneck(features)
        if self.gate is not None:
            features = self.gate(features, task)
        features = self.gated_features(features)

        task_at_each_step = task[:, None].expand(-1, features.shape[1], -1)
        rnn_input = self.rnn_input(torch.cat([features, task_at_each_step], dim=-1))

        state = None  # nothing is remembered yet
        outputs = []
        for x in rnn_input.unbind(dim=1):  # one time step after another
            output, state = self.cell(x, state)
            outputs.append(output)
        hidden_seq = self.hidden_seq(torch.stack(outputs, dim=1))
        return self.logits(self.classifier(hidden_seq))

    def from_cache(
        self,
        cached: Float[Tensor, "stimuli ... channels"],
        stimulus: Int[Tensor, "batch time"],
        task: TaskVector,
    ) -> Logits:
        """The same logits as `forward`, without running the backbone.

        The backbone is frozen, so its output for each image can be computed once.
        `cached` holds those outputs, and `stimulus` says which each step shows.
        """
        task = self.task_vector(task)
        return self.respond(features_from_cache(self, cached, stimulus, task), task)


class Reduction(nn.Module):
    """The 1×1 convolution: one linear map, applied at every place of the map.

    Averaging over the map loses nearly all of an object's location. A trace is left,
    since the backbone's zero padding lets it tell which edges are near. To make that
    trace usable, each channel is standardised first. That is a fixed shift and
    scale, so the whole is still one 1×1 convolution.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(channels, width)
        self.register_buffer("mean", torch.zeros(channels))  # saved, but not learnt
        self.register_buffer("scale", torch.ones(channels))
        # A control, at the end of this file. Training adds it if `whiten` is set.
        self.whitening: Whitening | None = None

    def standardise_by(self, pooled: Float[Tensor, "stimuli channels"]) -> None:
        """Set the shift and scale from the backbone's view of the training images."""
        mean = pooled.mean(0)
        spread = pooled.std(0)
        scale = spread + spread.mean()  # so that a silent channel is not divided by 0
        self.mean.copy_(mean)
        self.scale.copy_(scale)
        if self.whitening is not None:
            self.whitening.fit((pooled - mean) / scale)

    def forward(
        self, x: Float[Tensor, "*places channels"]
    ) -> Float[Tensor, "*places width"]:
        x = (x - self.mean) / self.scale
        if self.whitening is not None:
            x = self.whitening(x)
        return self.linear(x)


# Attention. The specification describes two kinds: to channels, and to places.


class ChannelGate(nn.Module):
    """Feature-channel attention: the task sets a gate, from 0 to 1, on each channel.

    The hope is that channels which the task does not need are shut out of memory.
    """

    def __init__(
        self, task_size: int = 3, width: int = 256, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.network = nn.Sequential(
            nn.Linear(task_size, width),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(width, width),
        )
        self.task_bias = nn.Parameter(torch.zeros(task_size, width))
        self.gate_logits = Stage()
        self.gates = Stage()

    def forward(self, features: Features, task: TaskVector) -> Features:
        """Multiply each channel by its gate, which is the same at every step."""
        # The product picks out the bias of this task's feature, and adds that of its N.
        gate_logits = self.gate_logits(self.network(task) + task @ self.task_bias)
        gates = self.gates(torch.sigmoid(gate_logits))  # (batch, width)
        return features * gates[:, None]


class SpatialAttention(nn.Module):
    """A weighted average over the map, in which the task sets the weights.

    Each task learns a *query*, and a place counts for more if its channels match it.
    """

    def __init__(self, task_size: int = 3, width: int = 256) -> None:
        super().__init__()
        # At zero, all places count alike: it starts as the plain average.
        self.queries = nn.Parameter(torch.zeros(task_size, width))
        self.attention_weights = Stage()

    def query(self, task: TaskVector) -> Float[Tensor, "batch width"]:
        width = self.queries.shape[1]
        return task @ self.queries / width**0.5  # so scores do not grow with width

    def forward(self, maps: Maps, task: TaskVector) -> Features:
        # The dot product over channels (c), at each row (y) and column (x).
        scores = torch.einsum("btcyx,bc->btyx", maps, self.query(task))
        weights = scores.flatten(2).softmax(-1).view_as(scores)  # a map sums to 1
        weights = self.attention_weights(weights[:, :, None])  # one for all channels
        return (weights * maps).sum((-2, -1))


# Memory. These are torch's equations and initial weights, written out so that each
# step can be seen and changed. The state is None at a trial's first step.


class Cell(nn.Module):
    """What the cells share: a linear map of the input x, and one of the memory h.

    With `noise`, what is stored is disturbed at every step, so memory is scarce.
    """

    blocks: int  # how many vectors of `width` numbers each map gives, side by side

    def __init__(self, inputs: int, width: int, noise: float = 0.0) -> None:
        super().__init__()
        self.width = width
        self.noise = noise
        self.from_input = nn.Linear(inputs, self.blocks * width)
        self.from_state = nn.Linear(width, self.blocks * width)
        bound = width**-0.5
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound)

    def empty_memory(self, x: Input) -> Hidden:
        return x.new_zeros(len(x), self.width)

    def stored(self, memory: Hidden) -> Hidden:
        return memory + self.noise * torch.randn_like(memory) if self.noise else memory


class VanillaCell(Cell):
    """The plain RNN, which rewrites all of its memory at every step."""

    blocks = 1

    def forward(self, x: Input, state: Hidden | None) -> tuple[Hidden, Hidden]:
        h = self.empty_memory(x) if state is None else state
        h = self.stored(torch.tanh(self.from_input(x) + self.from_state(h)))
        return h, h


class GRUCell(Cell):
    """The gated recurrent unit, which is the specification's cell."""

    blocks = 3

    def forward(self, x: Input, state: Hidden | None) -> tuple[Hidden, Hidden]:
        h = self.empty_memory(x) if state is None else state
        x_reset, x_update, x_new = self.from_input(x).chunk(3, dim=-1)
        h_reset, h_update, h_new = self.from_state(h).chunk(3, dim=-1)
        reset = torch.sigmoid(x_reset + h_reset)  # how much of the memory to consult
        update = torch.sigmoid(x_update + h_update)  # how much of it to keep
        candidate = torch.tanh(x_new + reset * h_new)
        h = candidate + update * (h - candidate)  # update·h + (1 − update)·candidate
        h = self.stored(h)
        return h, h


class LSTMCell(Cell):
    """Long short-term memory. It keeps a store c, and shows a part of it as h."""

    blocks = 4

    def forward(
        self, x: Input, state: tuple[Hidden, Hidden] | None
    ) -> tuple[Hidden, tuple[Hidden, Hidden]]:
        if state is None:
            state = self.empty_memory(x), self.empty_memory(x)
        h, c = state
        drive = self.from_input(x) + self.from_state(h)
        write, keep, candidate, show = drive.chunk(4, dim=-1)
        c = self.stored(keep.sigmoid() * c + write.sigmoid() * candidate.tanh())
        h = show.sigmoid() * c.tanh()
        return h, (h, c)


CELLS: dict[str, type[Cell]] = {"rnn": VanillaCell, "gru": GRUCell, "lstm": LSTMCell}


def build_model(
    config: Config, gate: nn.Module | None = None, cell: nn.Module | None = None
) -> NBackModel:
    """The network that a configuration describes, with random weights.

    Parameters
    ----------
    config : Config
        Its `model` chooses the attention, and its `cell` the memory.
    gate, cell : nn.Module, optional
        Parts of your own, which take the place of the configuration's.

    Returns
    -------
    NBackModel

    Examples
    --------
    >>> from wmlib import nback
    >>> model = nback.build_model(nback.preset("specified"))
    >>> sum(weight.numel() for weight in model.parameters())
    1055747
    """
    task_size = config.task_size
    width = config.width
    if gate is None and config.model == "channel":
        gate = ChannelGate(task_size, width, config.gate_dropout)
    if gate is None and config.model == "blind":
        gate = BlindGate(task_size, width, config.gate_dropout)
    if cell is None:
        cell = CELLS[config.cell](width + task_size, width, config.memory_noise)
    elif config.memory_noise:
        raise WmlibError(
            "memory_noise cannot reach the state of a cell of your own: "
            "set it to 0, and add noise in the cell with torch.randn_like"
        )
    spatial = SpatialAttention(task_size, width) if config.model == "spatial" else None
    backbone = FrozenBackbone(config.backbone, config.backbone_file)
    answers = len(config.answers)
    model = NBackModel(task_size, width, gate, cell, spatial, backbone, answers)
    if config.readout == "quadrants":
        model.readout = QuadrantReadout(width)
    if config.bottleneck is not None:
        model.bottleneck = Bottleneck(config.bottleneck)
    return model


# Two controls, which are no part of the specification. Each tests another explanation
# of what the gate does.


class BlindGate(ChannelGate):
    """Does the task matter? This gate is shown the same vector in every task."""

    def forward(self, features: Features, task: TaskVector) -> Features:
        average_task = torch.full_like(task, 1 / 3)  # each of the 3 features a third
        return super().forward(features, average_task)


class Whitening(nn.Module):
    """Does the gate only make faint features louder? This does so with no gate.

    The principal components are the directions in which the features vary most. The
    first few are shrunk to the spread of the last of them, and then everything is
    scaled up, so that the total variance is as it was.
    """

    axes: Tensor  # the direction of each component
    shrinkage: Tensor  # the share of it that is taken away
    gain: Tensor

    def __init__(self, channels: int, components: int) -> None:
        super().__init__()
        self.register_buffer("axes", torch.zeros(components, channels))
        self.register_buffer("shrinkage", torch.zeros(components))
        self.register_buffer("gain", torch.ones(()))

    def fit(self, centred: Float[Tensor, "stimuli channels"]) -> None:
        components = len(self.axes)
        most = min(centred.shape) - 1
        if components > most:
            raise WmlibError(
                f"whiten is {components}, and the training stimuli give "
                f"{most} components: lower it"
            )
        _, spread, axes = torch.linalg.svd(centred, full_matrices=False)
        level = spread[components - 1]  # the spreads come largest first
        self.axes.copy_(axes[:components])
        self.shrinkage.copy_(1 - level / spread[:components])
        self.gain.copy_(spread.norm() / spread.clamp(max=level).norm())

    def forward(
        self, x: Float[Tensor, "*places channels"]
    ) -> Float[Tensor, "*places channels"]:
        along_axes = x @ self.axes.T
        excess = (along_axes * self.shrinkage) @ self.axes
        return self.gain * (x - excess)
