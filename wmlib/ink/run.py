"""A trained recogniser, and how it reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from wmlib.core import runs
from wmlib.core.device import pick_device
from wmlib.core.errors import WmlibError
from wmlib.ink.config import Config
from wmlib.ink.data.render import Canvas, render
from wmlib.ink.data.strokes import Ink, check_strokes
from wmlib.ink.decoding import MAX_TOKENS, Reading, beam_search, stack
from wmlib.ink.model import Memory, Recogniser
from wmlib.ink.vocabulary import Vocabulary

Builder = Callable[[Config], Recogniser]
SHIPPED = Path(__file__).parent / "shipped"
_DECODED_AT_ONCE = 100


@torch.no_grad()
def encode(model: Recogniser, inks: Sequence[Ink], canvas: Canvas) -> Memory:
    """One at a time, so that no picture is padded and no reading depends on its neighbours in the batch."""
    device = next(model.parameters()).device
    return stack([model.encoder(render([ink], canvas, device).images) for ink in inks])


def read_inks(
    model: Recogniser, inks: Sequence[Ink], canvas: Canvas, vocabulary: Vocabulary, **search: Any
) -> list[list[Reading]]:
    order = sorted(range(len(inks)), key=lambda number: len(inks[number].strokes))
    readings: dict[int, list[Reading]] = {}
    for start in range(0, len(inks), _DECODED_AT_ONCE):
        chosen = order[start : start + _DECODED_AT_ONCE]
        memory = encode(model, [inks[number] for number in chosen], canvas)
        readings |= zip(chosen, beam_search(model.decoder, memory, vocabulary, **search), strict=True)
    return [readings[number] for number in range(len(inks))]


@dataclass(frozen=True, eq=False, repr=False)
class Run(runs.TaggedRun):
    path: Path
    config: Config
    seed: int
    model: Recogniser
    vocabulary: Vocabulary
    history: pd.DataFrame

    @property
    def tags(self) -> dict[str, Any]:
        config = self.config
        return {"network": config.network, "recipe": config.recipe, "trained_on": config.dataset, "seed": self.seed}

    def read(
        self, inks: Sequence[Ink], beam: int = 5, length_power: float = 1.0, max_tokens: int = MAX_TOKENS
    ) -> list[Reading]:
        """The best reading of each ink. A beam of 1 is greedy decoding."""
        for number, ink in enumerate(inks):
            try:
                check_strokes(ink.strokes)
            except WmlibError as error:
                raise WmlibError(f"cannot read ink {ink.name or number}: {error}") from error
        search = {"width": beam, "length_power": length_power, "max_tokens": max_tokens}
        return [best for best, *_ in read_inks(self.model, inks, self.config.drawing, self.vocabulary, **search)]

    def encode(self, inks: Sequence[Ink]) -> Memory:
        """What the decoder reads, as one batch for `beam_search`."""
        return encode(self.model, inks, self.config.drawing)


def load_run(path: Path | str, model: Builder | None = None) -> Run:
    """Open a saved run. `model` builds the reader's own network."""
    folder, saved = runs.open_run(Path(path), "ink", has_builder=model is not None)
    config, vocabulary = Config().replace(**saved["config"]), Vocabulary(saved["tokens"])
    network = model(config) if model else Recogniser(config, len(vocabulary))
    runs.load_weights(folder, network)
    network.to(pick_device()).eval()
    return Run(folder, config, saved["seed"], network, vocabulary, pd.read_csv(folder / "history.csv"))


@cache
def shipped_run() -> Run:
    """The recogniser inside the package. It was trained on CROHME, so it is for research only."""
    return load_run(SHIPPED)
