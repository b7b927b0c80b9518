"""Training batches for a network that reads photographs as they are."""

from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wmlib.ink.data.batches import LEAST_TO_SORT, Batches
from wmlib.ink.data.pixels import Pixels, at_full_contrast
from wmlib.ink.data.render import MARGIN, PEN, Drawing, draw, place, whole_cells
from wmlib.ink.synthetic.camera import askew, photographed

# The size of a photograph's symbols is only an estimate, so it varies more than ink's.
_SIZE_ERROR = 0.12
_FINER_CUTS, _PARTS = (14, 14, 6), 4
_NO_STROKES = torch.tensor([[0.0, 0.0, -1.0]])


class PixelBatches(Batches):
    """A share `config.photographed` of the inks are made to look like photographs.

    An example may also be a real picture, which has `pixels` and no strokes.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # These pictures differ more in size. Smaller pieces leave less to be padded.
        if self.config.batch >= _PARTS * LEAST_TO_SORT:
            self.cuts, self.parts = _FINER_CUTS, _PARTS

    def _place(self, random: Random) -> None:
        rng = np.random.default_rng(random.getrandbits(62))
        count = len(self.inks)
        with_strokes = [ink for ink in self.inks if ink.pixels is None]
        seed = random.getrandbits(62)
        points = iter(
            place(with_strokes, self.canvas, 1.0, seed) if with_strokes else []
        )

        self.is_photographed = rng.random(count) < self.config.photographed
        clean_pens = PEN * rng.uniform(0.7, 1.4, count)
        any_pens = np.exp(rng.uniform(np.log(0.35), np.log(1.15), count))
        pens = np.where(self.is_photographed, any_pens, clean_pens)
        self.pens = torch.from_numpy(pens).float()

        self.placed, self.pictures = [], {}
        self.extents = np.empty((count, 2))
        for number, ink in enumerate(self.inks):
            if ink.pixels is not None:
                self.pictures[number] = self._varied(ink.pixels, rng)
                self.placed.append(_NO_STROKES)
                self.extents[number] = self.pictures[number].shape[::-1]
                continue
            placed, beyond = next(points), np.full(2, MARGIN / 2)
            if self.is_photographed[number]:
                placed, beyond = self._loosely_cropped(placed, rng)
            self.placed.append(placed)
            self.extents[number] = placed.numpy()[:, :2].max(0) + beyond

    def _loosely_cropped(
        self, placed: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, np.ndarray]:
        """The points with margins of their own, and the margins after them."""
        margins = self._symbol * 0.7 * rng.random((2, 2)) ** 2
        zoom = np.exp(rng.normal(0, _SIZE_ERROR))
        points = placed.numpy().copy()
        points[:, :2] = zoom * points[:, :2] + margins[0]
        return torch.from_numpy(points), margins[1] + MARGIN / 2

    def _varied(self, pixels: Pixels, rng: np.random.Generator) -> np.ndarray:
        pixels = pixels._replace(darkness=askew(pixels.darkness, rng))
        size = self._symbol * np.exp(rng.uniform(-0.15, 0.3))
        scaled = pixels.scaled(size, (self.canvas.height, self.canvas.width))
        return np.pad(at_full_contrast(scaled), rng.integers(1, 2 * MARGIN, (2, 2)))

    def _draw(self, chosen: np.ndarray) -> Drawing:
        extents = np.ceil(self.extents[chosen]).astype(int)
        width, height = whole_cells(extents.max(0), self.canvas.stride)
        placed = [self.placed[example] for example in chosen]
        drawing = draw(placed, self.canvas, self.pens[chosen], (height, width))

        images = drawing.images.numpy()[:, 0]
        frames = [image[:h, :w] for image, (w, h) in zip(images, extents, strict=True)]
        for frame, example in zip(frames, chosen, strict=True):
            if example in self.pictures:
                frame[:] = self.pictures[example]

        rng = np.random.default_rng([self.seed, self.round, chosen[0]])
        others = [frame.copy() for frame in frames]
        for frame, example in zip(frames, chosen, strict=True):
            # A real picture has been through one camera already.
            is_spared = example in self.pictures and rng.random() < 0.6
            if self.is_photographed[example] and not is_spared:
                frame[:] = photographed(frame, others, self._symbol, rng)
        return drawing

    @property
    def _symbol(self) -> int:
        assert self.canvas.symbol is not None  # the configuration has checked it
        return self.canvas.symbol
