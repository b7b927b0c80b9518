"""Training batches of like size, so that little of a picture is padding."""

import math
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from wmlib.ink.config import Config
from wmlib.ink.data.render import PEN, Drawing, draw, ink_by_cell, place, stroke_groups
from wmlib.ink.data.sources import Source
from wmlib.ink.data.strokes import Ink
from wmlib.ink.synthetic.everyday import everyday
from wmlib.ink.vocabulary import PAD, Vocabulary

CUTS = (7, 7, 3)  # into so many pieces by height, then by width, then by length
LEAST_TO_SORT = 16  # a smaller batch could come out empty
PICTURE_COST = 10  # in tokens


class Batches:
    """`batches(step)` gives pictures, tokens, and each symbol's ink in each cell.

    They depend on the seed and the step alone. Examples are sampled for a *round* of
    many steps at once, and sorted by height, width and length. Each batch gets about
    the same number of tokens, so `config.batch` is the mean number of examples. With
    two directions, each picture has two rows of tokens.
    """

    cuts: tuple[int, ...] = CUTS
    parts = 1  # a batch is so many of the pieces, with three tensors for each

    def __init__(
        self,
        source: Source,
        vocabulary: Vocabulary,
        config: Config,
        seed: int,
        device: torch.device,
    ) -> None:
        self.source = source
        self.vocabulary = vocabulary
        self.config = config
        self.canvas = config.drawing
        self.seed = seed
        self.device = device
        self.round = -1

    def __call__(self, step: int) -> tuple[Tensor, ...]:
        number, first = divmod(step * self.parts, math.prod(self.cuts))
        if number != self.round:
            self._start_round(number)
        batch = []
        for chosen in self.members[first : first + self.parts]:
            inks = [self.inks[example] for example in chosen]
            images, strokes = self._draw(chosen)
            batch += [images, self._tokens(inks), self._symbols(inks, strokes)]
        return tuple(tensor.to(self.device) for tensor in batch)

    def _draw(self, chosen: np.ndarray) -> Drawing:
        placed = [self.placed[example] for example in chosen]
        return draw(placed, self.canvas, self.pens[chosen])

    def _tokens(self, inks: list[Ink]) -> Tensor:
        rows = []
        for ink in inks:
            rows.append(torch.tensor(self.vocabulary.encode(ink.tokens)))
            if self.config.directions == 2:
                rows.append(torch.tensor(self.vocabulary.encode_backward(ink.tokens)))
        return pad_sequence(rows, batch_first=True, padding_value=PAD)

    def _symbols(self, inks: list[Ink], strokes: Tensor) -> Tensor:
        numbers = self.vocabulary.numbers
        labels = [[numbers.get(symbol.label) for symbol in ink.symbols] for ink in inks]
        groups = stroke_groups(inks, labels)
        return ink_by_cell(strokes, groups, len(self.vocabulary), self.canvas.stride)

    def _start_round(self, number: int) -> None:
        """Sample its examples, and choose the `members` of each of its batches."""
        self.round = number
        random = Random(f"{self.seed} {number}")
        pieces = math.prod(self.cuts)
        count = pieces * self.config.batch // self.parts
        self.inks = [self._sample(random) for _ in range(count)]
        self._place(random)

        # On a canvas of fixed size there is no padding to save.
        if self.canvas.symbol and self.config.batch >= LEAST_TO_SORT:
            self.members = self._sorted_by_size()
            random.shuffle(self.members)
        else:
            self.members = np.split(np.arange(count), pieces)

    def _place(self, random: Random) -> None:
        """Each example's points and pen, and its width and height in `extents`."""
        seed = random.getrandbits(62)
        self.placed = place(self.inks, self.canvas, jitter=1.0, seed=seed)
        self.pens = torch.tensor([PEN * random.uniform(0.7, 1.4) for _ in self.inks])
        corners = torch.stack([points.amax(0) for points in self.placed])
        self.extents = corners.numpy()[:, :2]

    def _sample(self, random: Random) -> Ink:
        ink = self.source.sample(random)
        has_strokes = ink.pixels is None
        if (
            has_strokes
            and self.config.everyday
            and random.random() < self.config.everyday
        ):
            return everyday(ink, self.source.glyphs, random)
        return ink

    def _sorted_by_size(self) -> list[np.ndarray]:
        widths, heights = self.extents.T
        costs = np.array([len(ink.tokens) + PICTURE_COST for ink in self.inks])
        groups = [np.arange(len(self.inks))]
        for sizes, count in zip((heights, widths, costs), self.cuts, strict=True):
            groups = [
                piece for group in groups for piece in _cut(group, sizes, costs, count)
            ]
        return groups


def _cut(
    examples: np.ndarray, sizes: np.ndarray, costs: np.ndarray, count: int
) -> list[np.ndarray]:
    """Sort the examples by size, and cut them into `count` pieces of equal cost."""
    examples = examples[sizes[examples].argsort(kind="stable")]
    cost_so_far = costs[examples].cumsum()
    bounds = cost_so_far[-1] * np.arange(1, count) / count
    return np.split(examples, cost_so_far.searchsorted(bounds))
