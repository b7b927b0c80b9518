"""A trained recogniser, and how it reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch.nn.utils.rnn import pad_sequence

from wmlib.core import runs
from wmlib.core.device import pick_device
from wmlib.core.errors import WmlibError
from wmlib.core.runs import history_table as history_table
from wmlib.ink.calibration import Calibration
from wmlib.ink.config import Config
from wmlib.ink.data.render import Canvas, render
from wmlib.ink.data.strokes import Ink, check_ink
from wmlib.ink.decoding import Reading, beam_search, joint_search
from wmlib.ink.limits import check_reading, inks_at_once
from wmlib.ink.model import Memory
from wmlib.ink.recogniser import Recogniser
from wmlib.ink.vocabulary import MAX_TOKENS, Vocabulary
from wmlib.ink.wide import WideEncoder

Builder = Callable[[Config], Recogniser]
SHIPPED = Path(__file__).parent / "shipped"
SHIPPED_FOR_PICTURES = SHIPPED.with_name("shipped_pictures")
# Ink is read at the largest size that training draws, where small scripts are clearest.
READING_ZOOM = 1.23


@dataclass(frozen=True, eq=False, repr=False)
class Run(runs.TaggedRun):
    """A trained recogniser, from `train`, `load_run` or `shipped_run`.

    Attributes
    ----------
    path : Path
        Its folder.
    config : Config
        What was trained.
    seed : int
        What decided its first weights and its examples.
    model : Recogniser
        The network, on the device of `wmlib.pick_device`.
    vocabulary : Vocabulary
        The tokens that it can write.
    history : DataFrame
        Its learning curve.
    calibration : Calibration or None
        What turns the network's probability for a reading into a confidence.
    zoom : float
        Ink is read at this many times the usual size of training.
    picture_calibration : Calibration or None
        It takes the place of `calibration` for a picture that is read as pixels.
    """

    path: Path
    config: Config
    seed: int
    model: Recogniser
    vocabulary: Vocabulary
    history: pd.DataFrame
    calibration: Calibration | None = None
    zoom: float = READING_ZOOM
    picture_calibration: Calibration | None = None

    @property
    def canvas(self) -> Canvas:
        """What ink is drawn on, to be read."""
        return self.config.zoomed(self.zoom).drawing

    @property
    def reads_pixels(self) -> bool:
        """Whether it learnt to read a picture as it is, without tracing it."""
        return self.config.photographed > 0

    @property
    def tags(self) -> dict[str, Any]:
        """The columns that name this run in a table."""
        return {
            "network": self.config.network,
            "recipe": self.config.recipe,
            "trained_on": self.config.dataset_name,
            "seed": self.seed,
        }

    def read(
        self,
        inks: Sequence[Ink],
        beam: int = 5,
        length_power: float = 1.0,
        max_tokens: int = MAX_TOKENS,
    ) -> list[Reading]:
        """The best reading of each ink, as one formula.

        A `beam` of 1 is greedy decoding, from left to right. `beam_search` explains
        the other arguments. For a page of several lines, use `read_lines`.
        """
        found = self.readings(inks, beam, length_power, max_tokens)
        return [readings[0] for readings in found]

    def readings(
        self,
        inks: Sequence[Ink],
        beam: int = 5,
        length_power: float = 1.0,
        max_tokens: int = MAX_TOKENS,
    ) -> list[list[Reading]]:
        """All that the search found for each ink, best first."""
        check_reading(beam, max_tokens)
        check_inks(inks)
        config = self.config.zoomed(self.zoom)
        found = read_inks(
            self.model, inks, config, self.vocabulary, beam, length_power, max_tokens
        )
        return list(map(self._calibrated, inks, found))

    def _calibrated(self, ink: Ink, readings: list[Reading]) -> list[Reading]:
        calibration = self.calibration
        if ink.pixels is not None:
            calibration = self.picture_calibration or calibration
        return calibration.applied(readings) if calibration else readings

    def one_way(self) -> "Run":
        """The same weights, read only from left to right."""
        return replace(self, config=self.config.replace(directions=1))

    def encode(self, inks: Sequence[Ink]) -> Memory:
        """What the decoder reads, as one batch for `beam_search`."""
        check_inks(inks)
        return encode(self.model, inks, self.canvas)


def load_run(path: Path | str, model: Builder | None = None) -> Run:
    """Open a saved run.

    Parameters
    ----------
    path : str or Path
        The run's folder, or a folder that holds just one run.
    model : callable, optional
        For a network of your own, the `model` that `train` was given.

    Returns
    -------
    Run
        Ready to read, on the device of `wmlib.pick_device`.

    Examples
    --------
    >>> from wmlib import ink
    >>> (trained,) = ink.train("smoke")
    >>> ink.load_run(trained.path)
    Run(network=wide, recipe=muon, trained_on=typeset, seed=0)
    """
    folder, saved = runs.open_run(Path(path), "ink", has_builder=model is not None)
    config = Config().replace(**saved["config"])
    vocabulary = Vocabulary(saved["tokens"])
    network = model(config) if model else Recogniser(config, len(vocabulary))
    runs.load_weights(folder, network)
    network.to(pick_device()).eval()
    history = runs.load_history(folder)
    calibrations: dict[str, Any] = {
        name: Calibration(**saved[name])
        for name in ("calibration", "picture_calibration")
        if name in saved
    }
    seed = saved["seed"]
    return Run(folder, config, seed, network, vocabulary, history, **calibrations)


def shipped_run(pictures: bool = False) -> Run:
    """A recogniser inside the package. It learnt from CROHME, so it is for research.

    Parameters
    ----------
    pictures : bool
        Give the *pixel model*, which the commands and the pad use. It reads ink more
        accurately, knows more symbols, and also takes `load_ink(path, pixels=True)`.
        The default is the smaller *stroke model*, which the chapters take apart.

    Returns
    -------
    Run
        The same one at every call.

    Examples
    --------
    >>> from wmlib import ink
    >>> ink.shipped_run().read([ink.typeset("4+7", writer=201)])[0].latex
    '4+7'
    """
    return _load_once(SHIPPED_FOR_PICTURES if pictures else SHIPPED)


_load_once = cache(load_run)


def check_inks(inks: Sequence[Ink]) -> None:
    for number, ink in enumerate(inks):
        try:
            check_ink(ink)
        except WmlibError as error:
            name = ink.name or number
            raise WmlibError(f"cannot read ink {name}: {error}") from error


def read_inks(
    model: Recogniser,
    inks: Sequence[Ink],
    config: Config,
    vocabulary: Vocabulary,
    beam: int = 5,
    length_power: float = 1.0,
    max_tokens: int = MAX_TOKENS,
) -> list[list[Reading]]:
    """Each ink's readings, best first, with the network's own probabilities."""
    if not config.photographed and any(ink.pixels for ink in inks):
        raise WmlibError("this run does not read pixels: load the picture as strokes")
    search = joint_search if config.directions == 2 and beam != 1 else beam_search
    # Inks of like length go together, so that their searches end together.
    order = sorted(range(len(inks)), key=lambda number: _rough_length(inks[number]))
    at_once = inks_at_once(config, beam, max_tokens)
    readings: dict[int, list[Reading]] = {}
    for start in range(0, len(inks), at_once):
        chosen = order[start : start + at_once]
        memory = encode(model, [inks[number] for number in chosen], config.drawing)
        found = search(
            model.decoder, memory, vocabulary, beam, length_power, max_tokens
        )
        readings.update(zip(chosen, found, strict=True))
    return [readings[number] for number in range(len(inks))]


def _rough_length(ink: Ink) -> float:
    if ink.pixels is None:
        return len(ink.strokes)
    return ink.pixels.darkness.size / ink.pixels.symbol**2 / 2


@torch.no_grad()
def encode(model: Recogniser, inks: Sequence[Ink], canvas: Canvas) -> Memory:
    """Each picture is encoded alone, so that none is padded to suit its neighbours.

    A GPU is waited for only once: the pictures are uploaded together, and their inked
    cells are counted on the CPU.
    """
    device = next(model.parameters()).device
    images = [render([ink], canvas).images for ink in inks]
    all_pixels = torch.cat([image.flatten() for image in images]).to(device)
    uploaded = all_pixels.split([image.numel() for image in images])

    encoder = model.encoder
    memories = []
    for image, pixels in zip(images, uploaded, strict=True):
        on_device = pixels.view(image.shape)
        if isinstance(encoder, WideEncoder):
            memories.append(encoder(on_device, encoder.count_cells(image)))
        else:
            memories.append(encoder(on_device))
    return stack(memories)


def stack(memories: Sequence[Memory]) -> Memory:
    """The memories of single pictures, padded into one batch."""
    return Memory(
        pad_sequence([memory.features[0] for memory in memories], batch_first=True),
        pad_sequence([memory.present[0] for memory in memories], batch_first=True),
        pad_sequence([memory.cells[0] for memory in memories], batch_first=True),
    )
