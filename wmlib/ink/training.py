"""Training by teacher forcing: the decoder is given the true tokens so far, and predicts each next one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Adam, AdamW, Optimizer

from wmlib.core import runs
from wmlib.core.cache import digest
from wmlib.core.device import pick_device, seed_torch
from wmlib.core.loop import Schedule, fit
from wmlib.core.muon import Muon
from wmlib.core.provenance import REVISIONS
from wmlib.ink.config import Config
from wmlib.ink.data.batches import Batches
from wmlib.ink.data.sources import CrohmeSource, Source, TypesetSource
from wmlib.ink.model import Recogniser, WideEncoder
from wmlib.ink.presets import preset
from wmlib.ink.run import Builder, Run, load_run, read_inks
from wmlib.ink.vocabulary import PAD, TOKENS, Vocabulary

_SMOOTHING = 0.03


def train(
    config: Config | str | None = None,
    seeds: Iterable[int] = (0,),
    model: Builder | None = None,
    out: Path | str | None = None,
) -> list[Run]:
    """A run for each seed, in a folder of its own under `out`, or else in the cache.

    A finished run is reopened and an interrupted one resumes. `model(config)` builds the reader's own
    network. Since an edit to it would go unseen, it always trains afresh, under `out` or `runs/`.
    """
    config = config if isinstance(config, Config) else preset(config)
    seeds = runs.check_seeds(seeds)
    source = CrohmeSource(config.renamed, config.typeset) if config.dataset == "crohme" else TypesetSource()
    key = None if model else digest(config.explicit(), source.digest, REVISIONS["ink"])
    name = f"{'own' if model else config.network}-{config.dataset}"

    def train_seed(seed: int, checkpoint: Path | None) -> runs.Trained:
        seed_torch(seed)
        network = (model or Recogniser)(config)
        return network, fit_network(network, config, source, seed, checkpoint), {"tokens": TOKENS}

    folders = (runs.finished_run("ink", config, seed, train_seed, name=name, key=key, out=out) for seed in seeds)
    return [load_run(folder, model) for folder in folders]


@dataclass(frozen=True)
class InverseSquareRoot(Schedule):
    """The specification's schedule, for an optimiser whose own rate is d_model ** -0.5."""

    def factor(self, step: int) -> float:
        return min((step + 1) ** -0.5, (step + 1) * (self.warm_up * self.steps) ** -1.5)


def build_recipe(network: Recogniser, config: Config) -> tuple[list[Optimizer], Schedule]:
    warm_up, log_every = config.warm_up / config.steps, min(400, max(5, config.steps // 6))
    if config.recipe == "specified":
        adam = Adam(network.parameters(), config.width**-0.5, betas=(0.9, 0.98), eps=1e-9)
        return [adam], InverseSquareRoot(config.steps, warm_up, log_every=log_every)
    hidden, others = list[Tensor](), list[Tensor]()
    for name, weight in network.named_parameters():  # Muon suits the matrices that face neither input nor output
        is_outer = any(part in name for part in ("stage1.0", "embedding", "logits", "symbol_map", "gates"))
        (others if weight.ndim < 2 or is_outer else hidden).append(weight)
    muon = Muon(hidden, config.rate, momentum=0.93, weight_decay=config.decay)
    adamw = AdamW(others, config.rate / 3, betas=(0.9, 0.99), weight_decay=0.0)
    return [muon, adamw], Schedule(config.steps, warm_up, cool_down=0.75, log_every=log_every)


def recognition_loss(
    network: Recogniser, config: Config, images: Tensor, tokens: Tensor, symbols: Tensor | None = None
) -> Tensor:
    """Cross-entropy over the tokens that are not padding: their sum as specified, and otherwise their mean."""
    memory = network.encoder(images)
    logits, targets = network.decoder(tokens[:, :-1], memory).flatten(0, 1), tokens[:, 1:].flatten()
    if config.recipe == "specified":
        loss = functional.cross_entropy(logits, targets, ignore_index=PAD, reduction="sum")
    else:
        loss = functional.cross_entropy(logits, targets, ignore_index=PAD, label_smoothing=_SMOOTHING)
    if config.symbol_map and symbols is not None and isinstance(network.encoder, WideEncoder):
        ink = symbols.take_along_dim(memory.cells[..., None], dim=1)[memory.present]
        named = network.encoder.symbol_map(memory.features[memory.present]).log_softmax(-1)
        loss = loss - config.symbol_map * (ink * named).sum() / ink.sum().clamp(min=1)
    return loss


def fit_network(
    network: Recogniser, config: Config, source: Source, seed: int, checkpoint: Path | None = None
) -> pd.DataFrame:
    vocabulary, held_out = Vocabulary(), source.validation()
    longest = max(len(ink.tokens) for ink in held_out)

    def loss(_trained: nn.Module, *batch: Tensor) -> Tensor:
        return recognition_loss(network, config, *batch)

    def validate() -> dict[str, float]:
        readings = read_inks(network, held_out, config.drawing, vocabulary, width=1, max_tokens=longest + 1)
        right = sum(best.tokens == ink.tokens for (best,), ink in zip(readings, held_out, strict=True))
        return {"exprate": right / len(held_out)}

    return fit(
        network,
        Batches(source, vocabulary, config.drawing, config.batch, seed, pick_device()),
        loss,
        *build_recipe(network.to(pick_device()), config),
        seed=seed,
        max_norm=math.inf if config.recipe == "specified" else 1.0,
        validate=validate,
        checkpoint=checkpoint,
        label=f"{config.network}, {config.dataset}, seed {seed}",
    )
