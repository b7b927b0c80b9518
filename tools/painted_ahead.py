"""Training examples for `train_on_gpu.py`, painted by every core into a folder.

A *part* is some examples that are padded to one of a few fixed *shapes*. A *round* is
a file with a list of parts. Their pictures are kept as bytes, and only where inked.
"""

import gc
import math
import multiprocessing
import os
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wmlib.core.files import atomic, read_json, write_json
from wmlib.ink.data.batches import PICTURE_COST, Batches
from wmlib.ink.data.render import MARGIN, stroke_groups, whole_cells
from wmlib.ink.vocabulary import PAD
from wmlib.ink.wide import LEAST_INK

SHAPES = 40
SAMPLE = 8000  # examples, from which the shapes are chosen
CUTS = (4, 3, 3)  # a short round, so that the first is soon ready


class Example(NamedTuple):
    pixels: np.ndarray  # (height, width, 2): darkness, and the symbol that it is of
    tokens: np.ndarray  # (directions, length)
    size: tuple[int, int, int, int]  # its height, width, length and inked cells


class Shape(NamedTuple):
    examples: int
    height: int
    width: int
    length: int
    cells: int


class Part(NamedTuple):
    shape: Shape
    places: Tensor  # of the inked pixels, among all of the part's
    pixels: Tensor  # (places, 2), as in `Example`
    tokens: Tensor  # (examples × directions, length)


def examples(batches: Batches, rounds: Iterator[int]) -> Iterator[Example]:
    """Those that the library would train on. Their round is its own, not a file."""
    numbers, canvas = batches.vocabulary.numbers, batches.canvas
    margin = 0 if batches.config.photographed else MARGIN / 2  # those have their own
    for number in rounds:
        batches._start_round(number)
        for chosen in batches.members:
            inks = [batches.inks[example] for example in chosen]
            images, strokes = batches._draw(chosen)
            labels = [[numbers.get(one.label) for one in ink.symbols] for ink in inks]
            # The column that is added is the last, where a pixel of no stroke looks.
            symbols = np.pad(stroke_groups(inks, labels), [(0, 0), (0, 1)]).clip(PAD)
            for row, ink in enumerate(inks):
                height, width = canvas.height, canvas.width
                if canvas.symbol:
                    extent = batches.extents[chosen[row]] + margin
                    width, height = whole_cells(extent, canvas.stride)
                darkness = (255 * images[row, 0, :height, :width]).round().numpy()
                symbol = symbols[row][strokes[row, :height, :width].numpy()]
                pixels = np.dstack([darkness, symbol]).astype(np.uint8)
                tokens = batches._tokens([ink]).numpy()
                cells = _count_cells(darkness / 255, canvas.stride)
                yield Example(pixels, tokens, (height, width, tokens.shape[1], cells))


def _count_cells(darkness: np.ndarray, stride: int) -> int:
    height, width = darkness.shape
    by_cell = darkness.reshape(height // stride, stride, width // stride, stride)
    return max(1, int((by_cell.sum((1, 3)) > LEAST_INK).sum()))


def _work(sizes: np.ndarray) -> np.ndarray:
    """Roughly what an example costs a GPU, in cells of the CNN's grid."""
    height, width, length, cells = np.moveaxis(sizes, -1, 0)
    return height * width / 64 + 1.2 * cells + 3 * length + 0.02 * cells * length


def choose_shapes(sizes: np.ndarray, examples_in_part: int) -> list[Shape]:
    """Add the shape that saves most padding, again and again. The cheapest is first.

    As in the library's batches, each part gets about the same number of tokens.
    """
    rounded = 8 * -(-sizes // 8)
    triples = np.random.default_rng(0).choice(rounded, (2000, 3))
    candidates = np.concatenate([rounded[:2000], triples.max(1)])
    fits = (sizes <= candidates[:, None]).all(-1)
    costs = np.where(fits, _work(candidates)[:, None], np.inf)

    chosen = [rounded.max(0)]
    paid = np.full(len(sizes), _work(chosen[0]))
    for _ in range(SHAPES - 1):
        best = np.minimum(costs, paid).sum(1).argmin()
        chosen.append(candidates[best])
        paid = np.minimum(costs[best], paid)

    chosen.sort(key=_work)
    homes = (sizes[:, None] <= np.array(chosen)).all(-1).argmax(1)
    tokens = sizes[:, 2] + PICTURE_COST
    shapes = []
    for home in np.unique(homes):
        share = tokens.mean() / tokens[homes == home].mean()
        shapes.append(
            Shape(math.ceil(share * examples_in_part), *chosen[home].tolist())
        )
    return shapes


def packed(some: list[Example], shape: Shape) -> Part:
    rows = len(some[0].tokens)
    tokens = np.full((len(some), rows, shape.length), PAD, np.int16)
    places, pixels = [], []
    for number, example in enumerate(some):
        y, x = (example.pixels[..., 0] | example.pixels[..., 1]).nonzero()
        places.append(((number * shape.height + y) * shape.width + x).astype(np.int32))
        pixels.append(example.pixels[y, x])
        tokens[number, :, : example.tokens.shape[1]] = example.tokens
    arrays = np.concatenate(places), np.concatenate(pixels), np.concatenate(tokens)
    return Part(shape, *map(torch.from_numpy, arrays))


def sorted_by_shape(stream: Iterator[Example], shapes: list[Shape]) -> Iterator[Part]:
    """The rare example that fits no shape is left out."""
    limits = np.array(shapes)[:, 1:]
    waiting: dict[Shape, list[Example]] = defaultdict(list)
    for example in stream:
        fits = (limits >= example.size).all(1)
        if fits.any():
            shape = shapes[fits.argmax()]
            waiting[shape].append(example)
            if len(waiting[shape]) == shape.examples:
                yield packed(waiting.pop(shape), shape)


def as_they_come(stream: Iterator[Example], examples_in_part: int) -> Iterator[Part]:
    """On a canvas of fixed size, a part is a batch of the library's."""
    while True:
        some = list(islice(stream, examples_in_part))
        height, width, length, _ = np.max(
            [example.size for example in some], 0
        ).tolist()
        yield packed(some, Shape(len(some), height, width, 16 * -(-length // 16), 0))


class Pool:
    """The folder of rounds for one kind of examples, and the painters that fill it."""

    def __init__(self, folder: Path, batches: Batches, examples_in_part: int) -> None:
        self.folder, self.batches = folder, batches
        self.examples_in_part = examples_in_part
        self.is_sorted = batches.canvas.symbol is not None
        assert len(batches.vocabulary) <= 256, "a symbol's number must fit a byte"
        if self.is_sorted:
            batches.cuts = CUTS

    def path(self, number: int) -> Path:
        return self.folder / f"{number}.pt"

    def shapes(self) -> list[Shape]:
        path = self.folder / "shapes.json"
        if not path.exists():
            sample = islice(examples(self.batches, count()), SAMPLE)
            sizes = np.array([example.size for example in sample])
            write_json(path, choose_shapes(sizes, self.examples_in_part))
        return [Shape(*shape) for shape in read_json(path)]

    @contextmanager
    def being_painted(self, painters: int, parts: int) -> Iterator[None]:
        """They stop at the end of the block, or when there are so many parts."""
        shapes = self.shapes() if self.is_sorted else []
        gc.freeze()  # a forked process must not collect the GPU's tensors
        process = multiprocessing.get_context("fork").Process
        rounds = math.ceil(parts / math.prod(self.batches.cuts))
        self.painters = [
            process(target=self._paint, args=(range(first, rounds, painters), shapes))
            for first in range(painters)
        ]
        for painter in self.painters:
            painter.start()
        try:
            yield
        finally:
            for painter in self.painters:
                painter.kill()
                painter.join()
            gc.unfreeze()

    def _paint(self, numbers: range, shapes: list[Shape]) -> None:
        os.nice(10)
        torch.set_num_threads(1)
        missing = [number for number in numbers if not self.path(number).exists()]
        if shapes:
            # A file takes no whole number of the library's rounds, so give each painter
            # rounds of its own.
            stream = examples(self.batches, count(10**6 * min(missing, default=0)))
            parts = sorted_by_shape(stream, shapes)
        else:
            stream = examples(self.batches, iter(missing))
            parts = as_they_come(stream, self.examples_in_part)
        for number in missing:
            made = islice(parts, math.prod(self.batches.cuts))
            with atomic(self.path(number)) as scratch:
                torch.save([(tuple(shape), *rest) for shape, *rest in made], scratch)

    def parts(self, showings: int, skip: int = 0) -> Iterator[Part]:
        """New rounds in order, but for the first `skip` parts.

        While the next is not ready, the one that was seen longest ago comes again, up
        to `showings` times in all.
        """
        new, skip = divmod(skip, math.prod(self.batches.cuts))
        while showings > 1 and new and not self.path(new - 1).exists():
            new -= 1  # some of what is skipped was repeats
        seen = deque((number, 1) for number in range(new) if showings > 1)
        while True:
            if self.path(new).exists():
                (number, times), new = (new, 0), new + 1
            elif seen:
                number, times = seen.popleft()
            else:
                self._wait_for(new)
                continue
            parts = torch.load(self.path(number), mmap=True)
            if self.is_sorted:
                Random(f"{number} {times}").shuffle(parts)
            for shape, *tensors in parts[skip:]:
                yield Part(Shape(*shape), *tensors)
            skip = 0
            if times + 1 < showings:
                seen.append((number, times + 1))

    def _wait_for(self, number: int) -> None:
        painter = self.painters[number % len(self.painters)]
        if not painter.is_alive() and not self.path(number).exists():
            raise RuntimeError(f"the painter of round {number} has stopped")
        time.sleep(0.02)
