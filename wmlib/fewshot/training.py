"""Training on episodes, so that a model learns to compare pictures of any classes.

An *episode* is a small classification problem, drawn at random. It has a few classes,
and their number is its *way*. Each class has a few labelled pictures, its *shots*
(together, the *support*), and some more to classify, its *queries*. A step scores
each query against each class, and lowers the cross-entropy of these scores, the
*logits*. The classes that validate and test a model are never trained on.

A model's *backbone* turns each picture into *features*, and its *head* turns features
into logits. `config.training` says which of them learn:

- "joint": both do, so every step passes its pictures through the backbone.
- "frozen": only the head does, so each picture's features are computed just once. A
  *conv* backbone (Conv4 or Conv6) starts from random weights, and is trained first.

The file reads downwards: config → data → model → fit → run. A *run* is one trained
model, saved in a folder with its settings and its history.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import affine_grid, cross_entropy, grid_sample
from torch.optim import AdamW, Optimizer

from wmlib.core.backbones import backbone_key
from wmlib.core.cache import REVISIONS, digest
from wmlib.core.device import pick_device, seed_torch
from wmlib.core.files import check_writable
from wmlib.core.loop import Schedule, fit
from wmlib.core.muon import Muon
from wmlib.core.runs import check_seeds, run_folder
from wmlib.fewshot.config import MEANS, WHITENED, Config, check_limits
from wmlib.fewshot.data.episodes import check_episodes, draw_episodes
from wmlib.fewshot.data.features import head_features
from wmlib.fewshot.data.pictures import Pictures, check_outside
from wmlib.fewshot.data.sources import Splits, load_splits
from wmlib.fewshot.evaluation import ACCEPTED, episode_logits
from wmlib.fewshot.heads import SimpleShot
from wmlib.fewshot.memory import check_training
from wmlib.fewshot.model import Backbone, FewShotModel, build_model
from wmlib.fewshot.presets import preset
from wmlib.fewshot.run import Builder, Run, load_run
from wmlib.fewshot.whitening import WhitenedMean

# It takes the indices of the support's and the queries' pictures, and gives logits.
Scorer = Callable[[Tensor, Tensor], Tensor]

_VALIDATION_EPISODES = 40
_VALIDATION_WAY = 5
_SPARE_VALIDATION_CLASSES = 64  # beyond one episode's. More would only slow it down
_PROTONET_WAY = 60  # a choice among many classes teaches a backbone more in a step
_KERNEL_RATE = 0.03  # the peak learning rate of a conv backbone's kernels
_SCALE_RATE = 0.05  # and of a head that learns only the scale of its logits


def train(
    config: Config | str | None = None,
    seeds: Iterable[int] = (0,),
    model: Builder | None = None,
    out: Path | str | None = None,
) -> list[Run]:
    """Train a model for each seed. A finished run is reopened, and a cut one resumes.

    Parameters
    ----------
    config : Config or str, optional
        The settings, or the name of a preset. By default, the current profile's.
    seeds : iterable of int
        A seed sets the first weights, and the training episodes.
    model : callable, optional
        `model(config)` builds your own `FewShotModel`. An edit to its code would go
        unseen, so it is always trained afresh, under `out` or else `runs/`.
    out : Path or str, optional
        Each run gets a folder here. By default, they go to the cache.

    Returns
    -------
    list of Run
        One for each seed, with its trained `model`, its `history` and its `path`.

    Examples
    --------
    >>> from wmlib import fewshot
    >>> (run,) = fewshot.train("smoke", seeds=[0])
    >>> list(run.history)
    ['step', 'loss', 'seconds', '1-shot', '5-shot']
    """
    if not isinstance(config, Config):
        config = preset(config)
    seeds = check_seeds(seeds)
    check_limits(config)
    if out:
        check_writable(Path(out))
    if out and config.is_folder:  # a run among the classes would be taken for one
        check_outside(Path(out), Path(config.dataset).expanduser())
    splits = _load_data(config)
    return [_train_one(config, splits, seed, model, out) for seed in seeds]


def _load_data(config: Config) -> Splits:
    """The pictures of the "train", "validation" and "test" classes."""
    splits = dict(load_splits(config.dataset, config.stored_size, config.way))
    if config.per_class:
        pictures = splits["train"]
        index_in_class = pictures.places
        splits["train"] = pictures.select(index_in_class < config.per_class)

    shot = max(config.shots)
    check_episodes(splits["train"], config.batch, config.way, shot, config.queries)
    held_out = splits["validation"]
    way = _validation_way(config, held_out)
    check_episodes(held_out, _VALIDATION_EPISODES, way, shot, config.queries)
    return splits


def _train_one(
    config: Config,
    splits: Splits,
    seed: int,
    builder: Builder | None = None,
    out: Path | str | None = None,
) -> Run:
    """Build, fit and save one seed's model, unless its folder already holds it."""
    backbone_name = config.backbone.split(".")[0]  # without the tag of its weights
    if builder is None:
        name = f"{config.method}-{backbone_name}"
        folder = run_folder("fewshot", name, seed, run_key(config, splits), out)
    else:
        folder = run_folder("fewshot", f"own-{backbone_name}", seed, None, out)

    with folder.lock():
        if not folder.is_finished:
            seed_torch(seed)
            model = builder(config) if builder else build_model(config)
            check_training(model, config, splits)  # that it will fit in memory
            if config.is_conv and config.training == "frozen":
                model.backbone = _trained_backbone(config, splits, seed)
            history = _fit_model(model, config, splits, seed, folder.checkpoint)
            thresholds = _rejection_thresholds(model, config, splits["validation"])
            # Classes are saved, so none is ever tested on if a folder of them grows.
            classes = splits["train"].classes if config.is_folder else []
            folder.save(config, model, history, classes=classes, thresholds=thresholds)
    return load_run(folder.path, builder, config.dataset, config.backbone_file)


def run_key(config: Config, splits: Splits) -> str:
    """A short name for all that decides a run, apart from its seed.

    Pictures and pretrained weights count by their content, and not by their place.
    """
    classes = splits["train"].classes if config.is_folder else None
    data = [splits["train"].digest, splits["validation"].digest, classes]
    settings = config.explicit() | {"dataset": data, "backbone_file": None}
    if config.view_count == 1:  # so that runs from before this setting are found
        del settings["views"]
    weights = backbone_key(config.backbone, config.backbone_file)
    return digest(REVISIONS["fewshot"], settings, weights)


def _trained_backbone(config: Config, splits: Splits, seed: int) -> Backbone:
    """It is a run of its own, in the cache, so all the heads of a seed share it."""
    protonet = _train_one(protonet_config(config, splits), splits, seed)
    return protonet.model.backbone


def protonet_config(config: Config, splits: Splits) -> Config:
    """How a conv backbone learns before it is frozen: as a *ProtoNet*.

    That is a backbone trained jointly with the simplest head, which chooses the class
    whose *prototype*, the mean of its shots' features, is nearest to the query's.
    """
    return Config(
        dataset=config.dataset,
        per_class=config.per_class,
        backbone=config.backbone,
        size=config.size,
        width=config.width,
        poolings=config.poolings,
        jitter=config.jitter,
        steps=config.backbone_steps,
        method="nearest_mean",
        training="joint",
        way=min(_PROTONET_WAY, len(splits["train"].classes)),
        shots=(1,),
        queries=1,
        rate=4e-3,
    )


def _fit_model(
    model: FewShotModel,
    config: Config,
    splits: Splits,
    seed: int,
    checkpoint: Path | None,
) -> pd.DataFrame:
    """Hand the episodes and their loss to `fit`, the loop that all studies share."""
    pictures = splits["train"]
    model.to(pick_device())
    learner: nn.Module
    if config.training == "joint":
        learner = model
        score = _scorer_from_pictures(model, pictures, config.jitter)
    else:
        learner = model.head
        score = _scorer_from_features(model, pictures)

    def batches(step: int) -> list[Tensor]:
        shot = config.shots[step % len(config.shots)]  # such as 1, 5, 1, 5, …
        # This seed does not depend on the head, so all heads see the same episodes.
        # The 1 sets it apart from the seed of the step's other random numbers.
        step_seed = (seed, step, 1)
        episodes = draw_episodes(
            pictures, config.batch, config.way, shot, config.queries, step_seed
        )
        indices = [episodes.support, episodes.query, episodes.target]
        return [torch.from_numpy(array) for array in indices]

    def loss(_: nn.Module, support: Tensor, query: Tensor, target: Tensor) -> Tensor:
        logits = score(support, query)  # episodes, queries, way
        # `target` is each query's class, and is the same in every episode.
        return cross_entropy(logits.flatten(0, 1), target.repeat(len(logits)))

    # The learning rate falls to zero over the last 60% of the steps.
    between_validations = min(400, max(5, config.steps // 5))
    schedule = Schedule(config.steps, cool_down=0.6, log_every=between_validations)
    return fit(
        learner,
        batches,
        loss,
        _build_optimizers(learner, config),
        schedule,
        seed=seed,
        validate=lambda: _validation_accuracy(model, config, splits["validation"]),
        checkpoint=checkpoint,
        label=f"{config.method}, {config.backbone}, {config.dataset_name}, seed {seed}",
    )


def _scorer_from_pictures(
    model: FewShotModel, pictures: Pictures, strength: float
) -> Scorer:
    """For joint training: the pictures are distorted anew at every step."""
    images = torch.from_numpy(pictures.images).to(pick_device())  # bytes

    def score(support: Tensor, query: Tensor) -> Tensor:
        support_images = jitter(images[support] / 255, strength)
        query_images = jitter(images[query] / 255, strength)
        return model(support_images, query_images)

    return score


def _scorer_from_features(model: FewShotModel, pictures: Pictures) -> Scorer:
    """For a frozen backbone: the features are computed once, and then looked up."""
    features = head_features(pictures.images, model)
    if isinstance(model.head, SimpleShot):  # this head subtracts their mean
        model.head.centre = features.mean(0)
    if isinstance(model.head, WhitenedMean):  # and this one measures their spread
        model.head.fit(features, torch.from_numpy(pictures.labels))

    def score(support: Tensor, query: Tensor) -> Tensor:
        return model.from_features(features[support], features[query])

    return score


def jitter(images: Tensor, strength: float) -> Tensor:
    """Turn, stretch, shear and shift each picture by its own small random amount."""
    if strength == 0:
        return images
    listed = images.flatten(0, -4)  # pictures, colours, height, width
    # A 2×3 matrix says where each pixel comes from. The identity would move nothing.
    matrices = torch.eye(2, 3) + strength * torch.randn(len(listed), 2, 3)
    matrices = matrices.to(images.device)
    sources = affine_grid(matrices, list(listed.shape), align_corners=False)
    moved = grid_sample(listed, sources, padding_mode="reflection", align_corners=False)
    return moved.view_as(images)


def _build_optimizers(learner: nn.Module, config: Config) -> list[Optimizer]:
    """AdamW trains everything but a conv backbone's kernels.

    Those go to Muon, which evens out an update's directions, and needs far fewer steps.
    """
    kernels = []
    groups = defaultdict(list)  # the other weights, by their rate and their decay
    for name, weight in learner.named_parameters():
        if config.is_conv and name.startswith("backbone.") and weight.ndim == 4:
            kernels.append(weight)
        else:
            decay = config.decay if weight.ndim > 1 else 0.0  # none on biases or gains
            groups[_peak_rate(name, config), decay].append(weight)

    settings = [
        {"params": weights, "lr": rate, "weight_decay": decay}
        for (rate, decay), weights in groups.items()
    ]
    adamw = AdamW(settings, betas=(0.9, 0.99), fused=True)
    if not kernels:
        return [adamw]
    muon = Muon(kernels, _KERNEL_RATE, momentum=0.9, weight_decay=config.decay)
    return [muon, adamw]


def _peak_rate(weight_name: str, config: Config) -> float:
    if weight_name.startswith("backbone.") and not config.is_conv:
        return config.rate / 10  # pretrained weights are nearly right already
    if weight_name == "log_scale" and config.method in MEANS + WHITENED:
        # These heads only measure distances to class means. The scale of their logits
        # is all that they learn, so it has far to go.
        return _SCALE_RATE
    return config.rate


def _validation_accuracy(
    model: FewShotModel, config: Config, held_out: Pictures
) -> dict[str, float]:
    """The share of queries that are right, for each number of shots."""
    accuracy = {}
    for shot, (logits, target) in _validate(model, config, held_out).items():
        is_right = logits.argmax(-1) == target
        accuracy[f"{shot}-shot"] = is_right.float().mean().item()
    return accuracy


def _rejection_thresholds(
    model: FewShotModel, config: Config, held_out: Pictures
) -> dict[int, float]:
    """For each number of shots, a value that 95% (`ACCEPTED`) of top logits exceed.

    Below it, `fewshot.classify` may answer that a picture is of none of the classes.
    """
    thresholds = {}
    for shot, (logits, _) in _validate(model, config, held_out).items():
        thresholds[shot] = logits.amax(-1).quantile(1 - ACCEPTED).item()
    return thresholds


def _validate(
    model: FewShotModel, config: Config, held_out: Pictures
) -> dict[int, tuple[Tensor, Tensor]]:
    """For each number of shots, some fixed episodes' logits, and the right classes."""
    way = _validation_way(config, held_out)
    # A fixed random sample of the classes: those that draw the lowest numbers.
    lots = np.random.default_rng(0).permutation(len(held_out.classes))
    is_sampled = lots < way + _SPARE_VALIDATION_CLASSES
    sample = held_out.select(is_sampled[held_out.labels])
    # In joint training the backbone keeps changing, so nothing is cached.
    features = head_features(sample.images, model, cached=config.training != "joint")

    results = {}
    for shot in config.shots:
        drawn = draw_episodes(sample, _VALIDATION_EPISODES, way, shot, config.queries)
        logits = episode_logits(model, features, drawn)
        results[shot] = torch.from_numpy(logits), torch.from_numpy(drawn.target)
    return results


def _validation_way(config: Config, held_out: Pictures) -> int:
    if config.method == "fsct_cosine_table":
        return config.way  # this head has weights for each class, so no other way fits
    return min(_VALIDATION_WAY, config.way, len(held_out.classes))
