"""Training an N-back network: configuration → data → model → fit → run.

A *stimulus* is one picture of an object at one of four places on the screen. A trial
shows a sequence of them. Its *task* is to compare each with the one N steps before, in
location, identity or category. So each step has a right answer: no action (0),
non-match (1) or match (2). The network learns from nothing but those answers.

A configuration's *regime* says which tasks are trained together, and its *recipe* which
optimisers and learning rates are used.

Its backbone, a pretrained image network, is frozen. So the backbone's *features* for
every stimulus are computed once, and a trial only lists its stimuli by number.

The result is a *run*: a folder with the settings, the weights and the history.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import pandas as pd
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import AdamW, Optimizer

from wmlib.core.backbones import backbone_key
from wmlib.core.cache import REVISIONS, digest
from wmlib.core.device import pick_device, rough_products
from wmlib.core.loop import Schedule, fit
from wmlib.core.muon import Muon
from wmlib.core.runs import check_seeds, run_folder
from wmlib.core.stages import intervene
from wmlib.nback.builders import Builder, initial_model
from wmlib.nback.checks import check_can_train
from wmlib.nback.config import RECIPES, Config, Pace, Recipe, check_batch_fits
from wmlib.nback.data.batches import Batch, TrialSource
from wmlib.nback.data.features import load_features
from wmlib.nback.data.own_task import OwnTask, TaskSource, read_task
from wmlib.nback.data.stimuli import Stimuli, load_stimuli
from wmlib.nback.data.trials import FEATURES as TASK_FEATURES
from wmlib.nback.fast_paths.cached import cached_features
from wmlib.nback.model import NBackModel
from wmlib.nback.presets import preset
from wmlib.nback.run import Run, load_run
from wmlib.nback.variations import penalties

# At their defaults these settings change nothing, so a run's key leaves them out.
_OPTIONAL = ("readout", "memory_noise", "bottleneck", "matches", "lures", "responses")
_NARROWEST_FOR_BFLOAT16 = 256  # in a narrower network, rounding costs what it saves


def train(
    config: Config | str | None = None,
    seeds: Iterable[int] = (0,),
    model: Builder | None = None,
    out: Path | str | None = None,
    task: TaskSource | None = None,
) -> list[Run]:
    """Train a network for each seed. A finished run is reopened, and a cut one resumes.

    Parameters
    ----------
    config : Config or str, optional
        The settings, or a preset's name. By default the one that `WMLIB_PROFILE`
        names, or else "laptop".
    seeds : iterable of int
        A seed sets the initial weights and the training trials.
    model : callable, optional
        `model(config)` builds a network of your own. An edit to its code would go
        unseen, so it always trains afresh, under `out` or else under `runs/`.
    out : Path or str, optional
        Each run gets a folder here. By default they go to the disposable cache.
    task : table or iterable, optional
        Trials to learn in place of N-back, as docs/bench.md describes. They are saved
        with the run.

    Returns
    -------
    list of Run
        One for each seed.

    Examples
    --------
    >>> from wmlib import nback
    >>> runs = nback.train("smoke", seeds=[0, 1])
    >>> runs[1].seed, list(runs[1].history)
    (1, ['step', 'loss', 'seconds', 'location', 'identity', 'category'])
    """
    if not isinstance(config, Config):
        config = preset(config)
    seeds = check_seeds(seeds)
    check_can_train(config, model, out, has_task=task is not None)

    data = load_data(config, task)
    name = run_name(config, is_own=model is not None)
    key = None if model else run_key(config, data.stimuli, data.own_task)

    runs = []
    for seed in seeds:
        folder = run_folder("nback", name, seed, key, out)
        with folder.lock():  # a second process waits here, and then finds it finished
            if not folder.is_finished:
                network = initial_model(config, seed, model)
                history = fit_network(network, data, config, seed, folder.checkpoint)
                task_arrays = data.own_task.arrays() if data.own_task else None
                files = data.stimuli.files_digest  # to notice if the pictures change
                folder.save(config, network, history, task_arrays, files=files)
        runs.append(load_run(folder.path, model, config.dataset))
    return runs


def load_data(config: Config, task: TaskSource | None = None) -> TrialSource:
    """The stimuli and the tasks, from which trials are drawn."""
    tasks = config.tasks
    stimuli = load_stimuli(config.stimuli)
    if task is None:
        shares = config.matches, config.lures
        return TrialSource(stimuli, tasks, config.length, None, *shares)
    own_task = read_task(task, stimuli, tasks, config.answers)
    length = own_task.response.shape[1]
    check_batch_fits(config.batch, length, config.width)
    return TrialSource(stimuli, tasks, length, own_task)


def fit_network(
    network: NBackModel,
    data: TrialSource,
    config: Config,
    seed: int,
    checkpoint: Path | None = None,
) -> pd.DataFrame:
    """Train the network in place, and give its loss and accuracy over the steps."""
    device = pick_device()
    standardise(network, data.stimuli)
    network.to(device)
    may_be_blank = data.own_task is not None
    features = cached_features(network, data.stimuli, may_be_blank).to(device)
    validation = data.validation_batch().to(device)

    def loss(
        network: NBackModel, stimulus: Tensor, task_vector: Tensor, response: Tensor
    ) -> Tensor:
        noisy: AbstractContextManager[None] = nullcontext()
        if config.noise:
            # A control: noise after the gate, by which the task weights each channel.
            # It needs no seed of its own, since `fit` seeds torch at every step.
            noisy = intervene(network, "gated_features", noise=config.noise, seed=None)
        with noisy, penalties(network) as costs:  # of a gate or a cell of your own
            logits = network.from_cache(features, stimulus, task_vector)
        # Every step of every trial counts alike.
        return cross_entropy(logits.flatten(0, 1), response.flatten()) + sum(costs)

    def validate() -> dict[str, float]:
        logits = network.from_cache(features, validation.stimulus, validation.task)
        return task_accuracies(logits, validation)

    def is_good_enough(scores: Mapping[str, float]) -> bool:
        if config.criterion is None:
            return False
        accuracies = [scores[name] for name in TASK_FEATURES if name in scores]
        return min(accuracies) >= config.criterion

    # Location is hard to learn, so its trials come `location_weight` times as often.
    batches = data.training_batches(config.batch, config.location_weight, seed)

    # At each step `fit` draws a batch, takes the gradient of its loss, clips that to
    # length 1, and lets the optimisers step. Now and then it validates and saves.
    condition = f"{config.model}, {config.recipe_name}, {config.dataset_name}"
    with precision(config.width):
        return fit(
            network,
            batches,
            loss,
            build_optimizers(network, RECIPES[config.recipe], config.rate_scale),
            build_schedule(config.total_steps),
            seed=seed,
            validate=validate,
            until=is_good_enough,
            checkpoint=checkpoint,
            label=f"{condition}, seed {seed}",
        )


def precision(width: int) -> AbstractContextManager[None]:
    """A wide network trains faster with fewer digits, on a CPU that is made for it."""
    is_wide = width >= _NARROWEST_FOR_BFLOAT16
    return rough_products(pick_device()) if is_wide else nullcontext()


def standardise(network: NBackModel, stimuli: Stimuli) -> None:
    """Fix the mean and scale of the backbone's channels, by training stimuli only."""
    pooled = load_features(stimuli, network.backbone)
    is_training = (stimuli.labels.split == "train").tolist()
    reduction = network.reduce
    reduction.standardise_by(pooled[is_training])
    if reduction.whitening is not None and network.readout is not None:
        # It is given the quarters, which vary in ways that their average hides.
        quarters = cached_features(network, stimuli)[is_training].flatten(0, 1)
        reduction.whitening.fit((quarters - reduction.mean) / reduction.scale)


def task_accuracies(logits: Tensor, batch: Batch) -> dict[str, float]:
    """The accuracy in the location, identity and category tasks, where there are any.

    Steps that ask for no action are too easy to count, so chance is a half.
    """
    is_right = logits.argmax(-1) == batch.response
    needs_answer = batch.response > 0
    accuracies = {}
    for number, feature in enumerate(TASK_FEATURES):
        is_this_task = batch.task[:, number] == 1  # task vectors start one-hot
        counted = is_this_task[:, None] & needs_answer
        if counted.any():
            accuracies[feature] = is_right[counted].float().mean().item()
    return accuracies


def build_schedule(steps: int) -> Schedule:
    """The learning rate rises for 5% of the steps, holds, and falls for 40% of them."""
    # Validate 20 times, and at least every 200 steps.
    steps_between = min(200, max(1, steps // 20))
    return Schedule(steps, warm_up=0.05, cool_down=0.4, log_every=steps_between)


def build_optimizers(
    network: NBackModel, recipe: Recipe, rate_scale: float = 1.0, stacked: bool = False
) -> list[Optimizer]:
    """AdamW, and if the recipe says so, Muon for the two largest parts' matrices.

    Muon learns the faint directions of a gradient as fast as the strong ones. That
    suits location, which is faint in the features. With `stacked`, the weights have a
    first axis of several networks, which `train_many` trains together on a GPU.
    """
    matrix_axes = 3 if stacked else 2
    for_muon = []
    for_adamw = []
    for name, weight in network.named_parameters():
        part = name.split(".")[0]  # "cell", out of "cell.from_input.weight"
        is_main_matrix = part in ("reduce", "cell") and weight.ndim == matrix_axes
        rate, decay = _pace(recipe, part, is_main_matrix)
        group = {"params": [weight], "lr": rate_scale * rate, "weight_decay": decay}
        if recipe.muon and is_main_matrix:
            for_muon.append(group)
        else:
            for_adamw.append(group)

    adamw = AdamW(for_adamw, betas=(0.9, 0.99), fused=True)
    if not for_muon:
        return [adamw]
    return [Muon(for_muon, stacked=stacked), adamw]


def _pace(recipe: Recipe, part: str, is_main_matrix: bool) -> Pace:
    """The peak learning rate and the weight decay of one of the network's weights."""
    if is_main_matrix:
        return recipe.reduction if part == "reduce" else recipe.cell
    if part in ("gate", "spatial"):
        return recipe.attention
    return recipe.rest


def run_name(config: Config, is_own: bool = False) -> str:
    """How the name of a run's folder begins. Its seed and its key follow."""
    model = "own" if is_own else config.model
    return f"{model}-{config.cell}-{config.regime}-{config.recipe}"


def run_key(config: Config, stimuli: Stimuli, own_task: OwnTask | None = None) -> str:
    """A hash of all that decides the result, so the same request finds the same run."""
    # Pictures and weights count by their content, and not by where they are kept.
    settings = config.explicit() | {"dataset": stimuli.digest, "backbone_file": None}
    for name in _OPTIONAL:
        if settings[name] == getattr(Config, name):
            del settings[name]
    weights = backbone_key(config.backbone, config.backbone_file)
    recipe = dataclasses.asdict(RECIPES[config.recipe])
    task_arrays = own_task.arrays().values() if own_task else ()
    # The revision is raised whenever a change of the code alters the results.
    return digest(REVISIONS["nback"], settings, recipe, weights, *task_arrays)
