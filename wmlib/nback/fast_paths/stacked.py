"""Many networks of one shape, trained as one: a small one leaves a GPU nearly idle.

The networks are the *members* of a *stack*. Each weight of the stack holds all of the
members' along a new first axis, and `torch.vmap` runs the ordinary model over that
axis. The stack's loss is the sum of its members', so each gets its own gradient.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from wmlib.core.cache import cache_folder, digest, lock
from wmlib.core.device import pick_device
from wmlib.core.errors import WmlibError
from wmlib.core.loop import fit
from wmlib.core.runs import RunFolder, check_seeds, run_folder
from wmlib.nback.builders import initial_model
from wmlib.nback.checks import check_can_train
from wmlib.nback.config import RECIPES, Config, trial_size
from wmlib.nback.data.batches import Batch
from wmlib.nback.data.features import load_features
from wmlib.nback.data.stimuli import load_stimuli
from wmlib.nback.model import NBackModel
from wmlib.nback.run import Run
from wmlib.nback.training import (
    build_optimizers,
    build_schedule,
    load_data,
    run_key,
    run_name,
    standardise,
    task_accuracies,
    train,
)

# A stack's memory grows with its members. A larger network keeps a GPU busy by itself.
MAX_MEMBERS = 20
MAX_STACKED_WIDTH = 512
MAX_STACKED_BATCH_SIZE = 128 * trial_size(length=6, width=512)
MAX_STEPS_DRAWN_AHEAD = 50_000_000  # by all the members together. They take 2 GB


class Member(NamedTuple):
    config: Config
    seed: int


def train_many(
    configs: Iterable[Config],
    seeds: Iterable[int] = (0,),
    out: Path | str | None = None,
    stacked: bool | None = None,
) -> list[Run]:
    """`train` for each configuration, with networks of one shape trained together.

    Parameters
    ----------
    configs : iterable of Config
        Such as those of `grid`.
    seeds : iterable of int
        Each configuration is trained with each.
    out : Path or str, optional
        Each run gets a folder here. By default they go to the disposable cache.
    stacked : bool, optional
        Whether to train them together, which by default is done on a CUDA GPU. A
        network starts from the weights and sees the trials that it would alone, so its
        run differs only by rounding. Those with spatial attention, the quadrant
        readout, dropout, any noise or a stopping criterion always train alone, and so
        do large ones.

    Returns
    -------
    list of Run
        The first configuration's seeds, then the second's, and so on.

    Examples
    --------
    >>> from wmlib import nback
    >>> configs = [nback.preset("smoke", cell=cell) for cell in ("gru", "rnn")]
    >>> [run.config.cell for run in nback.train_many(configs, seeds=[0, 1])]
    ['gru', 'gru', 'rnn', 'rnn']
    """
    configs = list(configs) if isinstance(configs, Iterable) else [configs]
    seeds = check_seeds(seeds)
    for config in configs:
        if not isinstance(config, Config):
            raise WmlibError(
                f"one of the configs is of type {type(config).__name__}: "
                "give a list of configurations, such as nback.grid()"
            )
        check_can_train(config, builder=None, out=out)

    if stacked is None:
        stacked = pick_device().type == "cuda"
    if stacked:
        for folders in _unfinished_stacks(configs, seeds, out):
            _train_stack(folders)
        all_batches.cache_clear()
    # `train` reopens the runs that the stacks saved, and trains any others.
    return [run for config in configs for run in train(config, seeds, out=out)]


def _unfinished_stacks(
    configs: Sequence[Config], seeds: Sequence[int], out: Path | str | None
) -> list[dict[Member, RunFolder]]:
    """For each stack, its members and the folders where their runs belong."""
    by_shape: dict[tuple[Config, int], dict[Member, RunFolder]] = defaultdict(dict)
    for config in filter(_can_stack, configs):
        key = run_key(config, load_stimuli(config.stimuli))
        # Members may differ in their tasks, if the task vectors are of one length.
        apart_from_tasks = config.replace(regime="STSF", feature="location", n=1)
        for seed in seeds:
            folder = run_folder("nback", run_name(config), seed, key, out)
            if not folder.is_finished:
                alike = by_shape[apart_from_tasks, config.task_size]
                alike[Member(config, seed)] = folder

    stacks = []
    for (config, _), folders in by_shape.items():
        members = list(folders.items())
        size = _most_members(config)
        for start in range(0, len(members), size):
            stacks.append(dict(members[start : start + size]))
    return stacks


def _can_stack(config: Config) -> bool:
    """Members cannot draw random numbers of their own, or stop at their own time."""
    if config.gate_dropout or config.noise or config.criterion:
        return False
    if config.memory_noise or config.bottleneck is not None:
        return False
    reads_average = config.model != "spatial" and config.readout == "average"
    return reads_average and _most_members(config) > 1


def _most_members(config: Config) -> int:
    batch_size = config.batch * trial_size(config.length, config.width)
    if config.width > MAX_STACKED_WIDTH or batch_size > MAX_STACKED_BATCH_SIZE:
        return 1
    steps_shown = config.total_steps * config.batch * config.length
    return min(MAX_MEMBERS, MAX_STEPS_DRAWN_AHEAD // steps_shown)


def _train_stack(folders: dict[Member, RunFolder]) -> None:
    """Train or resume one stack, and save each member as an ordinary run."""
    members = list(folders)
    names = [folder.path.name for folder in folders.values()]
    checkpoint = cache_folder() / "stacks" / digest(names)
    files = load_stimuli(members[0].config.stimuli).files_digest
    with lock(checkpoint):
        trained = fit_stack(members, checkpoint)
        for member, (network, history) in zip(members, trained, strict=True):
            folder = folders[member]
            with folder.lock():
                if not folder.is_finished:
                    folder.save(member.config, network, history, files=files)
        checkpoint.unlink(missing_ok=True)


class Stack(nn.Module):
    """The `template` network, with each weight replaced by all of the `networks`'."""

    def __init__(self, template: NBackModel, networks: Sequence[NBackModel]) -> None:
        super().__init__()
        self.network = template
        for name in dict(template.named_parameters()):
            weights = [network.get_parameter(name).detach() for network in networks]
            layer_name, _, attribute = name.rpartition(".")
            layer = template.get_submodule(layer_name)
            setattr(layer, attribute, nn.Parameter(torch.stack(weights)))

    def forward(self, pooled: Tensor, task: Tensor) -> Tensor:
        """One member's pass. Only `logits` calls it, with that member's weights."""
        return self.network.respond(self.network.reduce(pooled), task)

    def logits(self, pooled: Tensor, task: Tensor) -> Tensor:
        """Every member's pass. The first axis of each tensor runs over the members."""
        one_pass = partial(torch.func.functional_call, self)
        return torch.vmap(one_pass)(dict(self.named_parameters()), (pooled, task))

    def clip_gradients(self, *_hook_arguments: object) -> None:
        """Scale each member's gradient down to length 1, as `fit` would alone."""
        gradients = [
            weight.grad for weight in self.parameters() if weight.grad is not None
        ]
        lengths = [gradient.flatten(1).norm(dim=1) for gradient in gradients]
        member_lengths = torch.stack(lengths).norm(dim=0)
        factors = (1 / (member_lengths + 1e-6)).clamp(max=1)
        for gradient in gradients:
            other_axes = [1] * (gradient.ndim - 1)
            gradient.mul_(factors.view(-1, *other_axes))

    def member_state(self, number: int) -> dict[str, Tensor]:
        """One member's weights, with the fixed statistics that all of them share."""
        state = self.network.state_dict()
        for name, _ in self.network.named_parameters():
            state[name] = state[name][number]
        return state


def fit_stack(
    members: Sequence[Member], checkpoint: Path | None = None
) -> list[tuple[NBackModel, pd.DataFrame]]:
    """Each member's trained network and history: `fit_network`, for all at once."""
    config = members[0].config  # they share every setting but their tasks
    device = pick_device()
    stimuli = load_stimuli(config.stimuli)

    template = initial_model(config, members[0].seed)
    networks = [initial_model(member.config, member.seed) for member in members]
    standardise(template, stimuli)
    stack = Stack(template, networks).to(device)
    features = load_features(stimuli, template.backbone).to(device)

    # Neither the attention nor the cell changes the trials, so stacks share them.
    drawn = [
        all_batches(member.config.replace(model="baseline", cell="gru"), member.seed)
        for member in members
    ]
    batches = _stack_batches(drawn, dim=1).to(device)  # (steps, members, trials, …)
    validations = [load_data(member.config).validation_batch() for member in members]
    validation = _stack_batches(validations).to(device)
    recent_losses: list[Tensor] = []

    def loss(model: Stack, stimulus: Tensor, task: Tensor, response: Tensor) -> Tensor:
        logits = model.logits(features[stimulus], task)
        step_losses = cross_entropy(logits.movedim(-1, 1), response, reduction="none")
        member_losses = step_losses.mean((1, 2))
        recent_losses.append(member_losses.detach())
        return member_losses.sum()

    def validate() -> dict[str, float]:
        """Member 3's scores are named "3/loss", "3/location" and so on."""
        logits = stack.logits(features[validation.stimulus], validation.task).cpu()
        mean_losses = torch.stack(recent_losses).mean(0).tolist()
        recent_losses.clear()
        scores = {}
        for number, batch in enumerate(validations):
            scores[f"{number}/loss"] = mean_losses[number]
            for feature, accuracy in task_accuracies(logits[number], batch).items():
                scores[f"{number}/{feature}"] = accuracy
        return scores

    recipe = RECIPES[config.recipe]
    optimizers = build_optimizers(template, recipe, config.rate_scale, stacked=True)
    optimizers[0].register_step_pre_hook(stack.clip_gradients)
    history = fit(
        stack,
        lambda step: [tensor[step] for tensor in batches],
        loss,
        optimizers,
        build_schedule(config.total_steps),
        max_norm=math.inf,  # the hook above clips each member by itself
        validate=validate,
        checkpoint=checkpoint,
        label=f"{len(members)} × {config.model}, {config.cell}",
    )

    trained = []
    for number, network in enumerate(networks):
        network.load_state_dict(stack.member_state(number))
        trained.append((network, _member_history(history, number, len(members))))
    return trained


@lru_cache(maxsize=32)
def all_batches(config: Config, seed: int) -> Batch:
    """Every step's trials, drawn ahead so that the GPU never waits for them."""
    data = load_data(config)
    draw = data.training_batches(config.batch, config.location_weight, seed)
    return _stack_batches([draw(step) for step in range(config.total_steps)])


def _stack_batches(batches: Sequence[Batch], dim: int = 0) -> Batch:
    return Batch(
        torch.stack([batch.stimulus for batch in batches], dim),
        torch.stack([batch.task for batch in batches], dim),
        torch.stack([batch.response for batch in batches], dim),
    )


def _member_history(history: pd.DataFrame, number: int, members: int) -> pd.DataFrame:
    """One member's columns of the stack's history, and its share of the time."""
    scores = history.filter(regex=f"^{number}/")
    scores = scores.rename(columns=lambda name: name.split("/")[1])
    first_columns = {
        "step": history.step,
        "loss": scores.pop("loss"),
        "seconds": history.seconds / members,
    }
    return pd.DataFrame(first_columns).join(scores)
