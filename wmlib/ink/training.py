"""Training: from a configuration to its data, a network, the loop, and a saved run.

An *ink* is the pen strokes of one handwritten formula. It is drawn as a picture, which
the network's encoder cuts into a grid of *cells*; their vectors are its *memory*. From
that, the decoder writes LaTeX *tokens*, such as `x`, `^` and `{`.

The decoder learns by *teacher forcing*: it is given the true tokens so far, and must
predict each next one. Progress is measured by *ExpRate*, the share of formulas that are
read with no mistake, on inks that are held out of training.

A *recipe* is a loss, optimisers and a schedule. "specified" is the one in the design
that this study tests, and "muon" is ours. A *run* is a folder with the trained weights.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from wmlib.core import runs
from wmlib.core.backbones import backbone_key
from wmlib.core.cache import REVISIONS, digest
from wmlib.core.device import has_bfloat16, pick_device, seed_torch
from wmlib.core.errors import WmlibError
from wmlib.core.files import check_writable
from wmlib.core.loop import fit
from wmlib.ink.calibration import Calibration
from wmlib.ink.config import SHIPPED_RUNS, Config
from wmlib.ink.data.batches import Batches
from wmlib.ink.data.own import FolderSource
from wmlib.ink.data.pixel_batches import PixelBatches
from wmlib.ink.data.sources import CrohmeSource, Source, TypesetSource
from wmlib.ink.data.strokes import Ink
from wmlib.ink.data.wider import WiderSource
from wmlib.ink.decoding import Reading
from wmlib.ink.limits import check_training
from wmlib.ink.model import Memory
from wmlib.ink.presets import PRESETS, check_start, preset
from wmlib.ink.recipes import build_recipe
from wmlib.ink.recogniser import Recogniser
from wmlib.ink.run import READING_ZOOM, Builder, Run, load_run, read_inks, shipped_run
from wmlib.ink.scoring import compare_tokens
from wmlib.ink.vocabulary import PAD, TOKENS, Vocabulary
from wmlib.ink.wide import WideEncoder

LABEL_SMOOTHING = 0.03
# At most one ink is held out for this many steps, or a short run would mostly validate.
STEPS_FOR_EACH_HELD_OUT = 4


class Data(NamedTuple):
    """What a network learns from."""

    source: Source  # it samples the training examples
    held_out: list[Ink]
    vocabulary: Vocabulary  # the tokens that the network can write


def train(
    config: Config | str | None = None,
    seeds: Iterable[int] = (0,),
    model: Builder | None = None,
    out: Path | str | None = None,
) -> list[Run]:
    """Train a recogniser for each seed.

    A finished run is reopened, and an interrupted one resumes.

    Parameters
    ----------
    config : Config or str, optional
        A configuration, or a preset's name. By default, the current profile's.
    seeds : iterable of int
        Each decides a run's first weights and its examples.
    model : callable, optional
        `model(config)` builds a network of your own. An edit to it would go unseen, so
        it always trains afresh, under `out` or else `runs/`.
    out : str or Path, optional
        Each run gets a folder here. By default, it goes to the cache.

    Returns
    -------
    list of Run
        One for each seed.

    Examples
    --------
    >>> from wmlib import ink
    >>> (run,) = ink.train("smoke")
    >>> run.history.columns.tolist()
    ['step', 'loss', 'seconds', 'exprate']
    """
    config = config if isinstance(config, Config) else preset(config)
    seeds = runs.check_seeds(seeds)
    if out or model:
        check_writable(Path(out or "runs"))
    check_training(config)

    source = _open_source(config)
    parent = _load_parent(config, model)  # the run that this one goes on from, if any
    if parent:
        check_start(config, parent.config)
        config = config.with_network_of(parent.config)
        check_training(config)  # it is another network now
    vocabulary = _build_vocabulary(source, parent, is_own_network=model is not None)

    name = f"{'own' if model else config.network}-{config.dataset_name}"
    key = None if model else _run_key(config, source, parent)
    finished = []
    for seed in seeds:
        folder = runs.run_folder("ink", name, seed, key, out)
        with folder.lock():
            if not folder.is_finished:
                network = _build_network(config, vocabulary, seed, model, parent)
                data = Data(source, _hold_out(source, config.steps), vocabulary)
                history = _fit(network, config, data, seed, folder.checkpoint)
                details = _calibrate(network, config, data, parent)
                folder.save(
                    config, network, history, tokens=vocabulary.tokens, **details
                )
        finished.append(load_run(folder.path, model))
    return finished


# 1. The data


def _open_source(config: Config) -> Source:
    """Made-up handwriting ("typeset"), the CROHME benchmark, or the reader's folder.

    CROHME is small, so a share of its inks get other symbols (`renamed`), and a share
    are new formulas that are laid out from its symbols (`typeset`).
    """
    if config.dataset == "typeset":
        return TypesetSource()
    if config.dataset == "crohme":
        return CrohmeSource(config.renamed, config.typeset)
    if config.dataset == "crohme-plus":
        return WiderSource(config.renamed, config.typeset)
    folder = Path(config.dataset).expanduser()
    if not folder.is_dir():
        raise WmlibError(
            f"unknown dataset {config.dataset!r}: "
            "give typeset, crohme, crohme-plus or a folder"
        )
    labels = Path(config.labels).expanduser() if config.labels else None
    return FolderSource(folder, labels, pixels=_reads_pixels(config))


def _reads_pixels(config: Config) -> bool:
    """A run does if the one that it goes on from does, which may be yet to train."""
    if config.photographed or not config.start:
        return config.photographed > 0
    if config.start in PRESETS:
        return _reads_pixels(PRESETS[config.start])
    if config.start in SHIPPED_RUNS:
        return SHIPPED_RUNS[config.start]
    _, saved = runs.open_run(Path(config.start).expanduser(), "ink", has_builder=True)
    return saved["config"].get("photographed", 0) > 0


def _hold_out(source: Source, steps: int) -> list[Ink]:
    inks = source.validation()
    every = math.ceil(STEPS_FOR_EACH_HELD_OUT * len(inks) / steps)
    return inks[:: max(1, every)]


def _build_vocabulary(
    source: Source, parent: Run | None, is_own_network: bool
) -> Vocabulary:
    """The tokens that are known already, and after them the data's new ones."""
    known = parent.vocabulary if parent else Vocabulary()
    tokens = list(dict.fromkeys([*known.tokens, *known.written(source.tokens)]))
    if is_own_network and len(tokens) > len(TOKENS):
        raise WmlibError(
            "your own network cannot be given new symbols, "
            f"such as {tokens[len(TOKENS)]}"
        )
    return Vocabulary(tokens)


# 2. The network


def _load_parent(config: Config, model: Builder | None) -> Run | None:
    if not config.start:
        return None
    if config.start in SHIPPED_RUNS:
        return shipped_run(pictures=SHIPPED_RUNS[config.start])
    if config.start in PRESETS:
        check_start(config, PRESETS[config.start])  # fail before a long training
        return train(config.start)[0]
    return load_run(Path(config.start).expanduser(), model)


def _build_network(
    config: Config,
    vocabulary: Vocabulary,
    seed: int,
    model: Builder | None,
    parent: Run | None,
) -> Recogniser:
    seed_torch(seed)
    if model:
        network = model(config)
    else:
        network = Recogniser(config, len(vocabulary), pretrained=parent is None)
    if parent:
        _inherit_weights(network, parent.model)
    return network.to(pick_device())


def _inherit_weights(network: nn.Module, parent: nn.Module) -> None:
    """Rows for new symbols come last, and keep their random start."""
    weights = network.state_dict()
    for name, inherited in parent.state_dict().items():
        if inherited.ndim == 0:  # BatchNorm's count of batches
            weights[name].copy_(inherited)
        else:
            weights[name][: len(inherited)].copy_(inherited)


# 3. The loop


def _fit(
    network: Recogniser, config: Config, data: Data, seed: int, checkpoint: Path | None
) -> pd.DataFrame:
    """Train the network in place, and return its learning curve."""
    device = pick_device()
    precision: Callable[[], AbstractContextManager] = nullcontext
    if config.photographed and has_bfloat16(device):  # older presets keep their results
        precision = partial(torch.autocast, device.type, torch.bfloat16)

    def loss(_network: nn.Module, *batch: Tensor) -> Tensor:
        parts = zip(batch[::3], batch[1::3], batch[2::3], strict=True)
        with precision():
            losses = [recognition_loss(network, config, *part) for part in parts]
        return torch.stack(losses).mean()

    def validate() -> dict[str, float]:
        _, correct = _read_held_out(network, config, data, beam=1)
        right = pd.Series(correct, dtype=float)
        is_picture = pd.Series([ink.pixels is not None for ink in data.held_out])
        if is_picture.nunique() < 2:
            return {"exprate": right.mean()}
        by_kind = right.groupby(is_picture).mean()
        return {"exprate": by_kind[False], "exprate_pictures": by_kind[True]}

    kind = PixelBatches if config.photographed else Batches
    batches = kind(data.source, data.vocabulary, config, seed, device)
    optimizers, schedule = build_recipe(network, config)
    return fit(
        network,
        batches,
        loss,
        optimizers,
        schedule,
        seed=seed,
        max_norm=math.inf if config.recipe == "specified" else 1.0,
        validate=validate,
        checkpoint=checkpoint,
        label=f"{config.network}, {config.dataset}, seed {seed}",
    )


def recognition_loss(
    network: Recogniser,
    config: Config,
    images: Tensor,
    tokens: Tensor,
    symbols: Tensor | None = None,
) -> Tensor:
    """The cross-entropy of each next token, apart from padding.

    The specified recipe sums it. Ours takes the mean, and smooths the labels. Our wide
    network adds a second loss, weighted by `config.symbol_map`, for which `symbols`
    is `(pictures, cells, vocabulary)`: each symbol's pixels in each cell.
    """
    memory = network.encoder(images)
    logits = network.decoder(tokens[:, :-1], memory).flatten(0, 1)
    targets = tokens[:, 1:].flatten()
    if config.recipe == "specified":
        loss = functional.cross_entropy(
            logits, targets, ignore_index=PAD, reduction="sum"
        )
    else:
        loss = functional.cross_entropy(
            logits, targets, ignore_index=PAD, label_smoothing=LABEL_SMOOTHING
        )
    encoder = network.encoder
    if config.symbol_map and symbols is not None and isinstance(encoder, WideEncoder):
        loss = loss + _symbol_map_loss(encoder, memory, symbols, config.symbol_map)
    return loss


def _symbol_map_loss(
    encoder: WideEncoder, memory: Memory, symbols: Tensor, weight: float
) -> Tensor:
    """Each cell must name the symbols whose ink it holds: a mean over their pixels.

    The encoder's `symbol_map` is the linear layer that does the naming.
    """
    inked = memory.present.nonzero(as_tuple=True)
    # The memory holds only some of the grid's cells. Both are (inked cells, tokens).
    pixels = symbols.take_along_dim(memory.cells[..., None], dim=1)[inked]
    log_probabilities = encoder.symbol_map(memory.features[inked]).log_softmax(-1)
    return -weight * (pixels * log_probabilities).sum() / pixels.sum().clamp(min=1)


def _read_held_out(
    network: Recogniser, config: Config, data: Data, beam: int
) -> tuple[list[Reading], list[bool]]:
    """The best reading of each held-out ink, and whether it is right.

    `beam` is how many candidate readings the search keeps at each token.
    """
    inks = data.held_out
    longest = max((len(ink.tokens) for ink in inks), default=0)
    found = read_inks(
        network, inks, config, data.vocabulary, beam, max_tokens=longest + 1
    )
    best = [readings[0] for readings in found]
    pairs = zip(best, inks, strict=True)
    return best, [
        bool(compare_tokens(one.tokens, ink.tokens)["correct"]) for one, ink in pairs
    ]


# 4. The run


def _calibrate(
    network: Recogniser, config: Config, data: Data, parent: Run | None
) -> dict[str, Any]:
    """Learn how the network's probability for a reading relates to its being right.

    Pictures are fitted apart from ink, as the same probability means less for them.
    """
    as_it_will_read = config.zoomed(READING_ZOOM)  # a little larger
    readings, correct = _read_held_out(network, as_it_will_read, data, beam=5)

    def fitted(start: Calibration, pictures: bool) -> Calibration:
        chosen = [(ink.pixels is not None) == pictures for ink in data.held_out]
        return start.fitted([*compress(readings, chosen)], [*compress(correct, chosen)])

    for_ink = fitted((parent and parent.calibration) or Calibration(), pictures=False)
    calibrations = {"calibration": for_ink._asdict()}
    if config.photographed:
        start = (parent and parent.picture_calibration) or for_ink
        calibrations["picture_calibration"] = fitted(start, pictures=True)._asdict()
    return calibrations


def _run_key(config: Config, source: Source, parent: Run | None) -> str:
    """A digest of all that decides the result. It ends the name of a run's folder."""
    settings = config.explicit()
    settings["start"] = config.start  # as it was typed: its weights count below
    if not config.photographed:  # so that runs from before this setting are found
        del settings["photographed"]
    if config.is_folder:  # a folder is known by what it holds, wherever it is
        settings |= {"dataset": None, "labels": None}

    first_weights: list[bytes | str] = []
    if parent:
        first_weights.append((parent.path / runs.WEIGHTS).read_bytes())
    elif config.encoder:
        first_weights.append(backbone_key(config.encoder, config.backbone_file))
    return digest(settings, source.digest, REVISIONS["ink"], *first_weights)
