"""The search for the likeliest formula.

*Beam search* keeps the few likeliest beginnings of a formula, its *beam*. At each step
it extends each by every token, and keeps the best few of those. A beam of 1 is greedy
decoding. Here the beams of all pictures go through the decoder together.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from wmlib.core.errors import check_count
from wmlib.ink.language import ACCENTS
from wmlib.ink.latex import compact, mirror, spell, tree
from wmlib.ink.limits import MAX_LENGTH, MAX_SEARCH_WIDTH
from wmlib.ink.model import KeysAndValues, LayerCache, Memory
from wmlib.ink.vocabulary import (
    BACKWARD,
    END,
    MAX_TOKENS,
    PAD,
    START,
    State,
    Vocabulary,
)
from wmlib.ink.wide import WideLayerCache


class Reading(NamedTuple):
    """One way to read an ink: its tokens, and the model's log-probability for them.

    `calibrated` is the chance that it is right, where a run has worked that out.
    """

    tokens: tuple[str, ...]
    log_probability: float
    calibrated: float | None = None

    @property
    def latex(self) -> str:
        """The tokens, joined as one would type them."""
        return compact(self.tokens)

    @property
    def confidence(self) -> float:
        """The chance that it is exactly right, or else the model's own probability."""
        if self.calibrated is None:
            return math.exp(self.log_probability)
        return self.calibrated

    def score(self, length_power: float) -> float:
        """What readings are ranked by. A power of 1 gives the mean for each token."""
        return self.log_probability / (len(self.tokens) + 1) ** length_power


class _Beginning(NamedTuple):
    """One place in a beam."""

    tokens: tuple[str, ...]
    log_probability: float
    state: State
    last: int  # the number of its newest token
    parent: int  # the row of the decoder's batch that it grew from


_Beam = list[_Beginning]


@torch.inference_mode()
def beam_search(
    decoder: nn.Module,
    memory: Memory,
    vocabulary: Vocabulary,
    width: int = 5,
    length_power: float = 1.0,
    max_tokens: int = MAX_TOKENS,
    steps: list[list[Reading]] | None = None,
    starts: Sequence[int] | None = None,
) -> list[list[Reading]]:
    """For each picture, up to `width` readings that parse, best first.

    As in the specification, a finished reading keeps its place in the beam until
    better ones push it out, and the search ends when all have finished.

    Parameters
    ----------
    decoder : nn.Module
        A recogniser's `decoder`.
    memory : Memory
        From its `encoder`, or from `run.encode`.
    vocabulary : Vocabulary
        The tokens that it was trained on.
    width : int
        The places in the beam.
    length_power : float
        Finished readings are ranked by log-probability / length ** `length_power`.
    max_tokens : int
        The longest reading.
    steps : list, optional
        It is given the first picture's beam after each step.
    starts : sequence of int, optional
        The number of each picture's first token, if that is not `<start>`.

    Returns
    -------
    list of list of Reading
        Their confidences are the model's own probabilities.

    Examples
    --------
    >>> from wmlib import ink
    >>> run = ink.shipped_run()
    >>> memory = run.encode([ink.typeset("4+7", writer=201)])
    >>> ink.beam_search(run.model.decoder, memory, run.vocabulary)[0][0].latex
    '4+7'
    """
    check_count("the beam's width", width, most=MAX_SEARCH_WIDTH)
    check_count("max_tokens", max_tokens, most=MAX_LENGTH)
    device = memory.features.device
    count = len(memory.features)
    beams = [[_Beginning((), 0.0, State(), START, 0)] for _ in range(count)]
    active = list(range(count))  # the pictures whose search goes on
    tokens = torch.tensor(starts or [START] * count, device=device)
    cache: dict[int, LayerCache] = {}

    for step in range(max_tokens + 1):
        logits = decoder(tokens[:, None], memory, cache, seen=step)[:, 0]
        log_probabilities = logits.log_softmax(-1).cpu().numpy()
        before = [beams[picture] for picture in active]
        totals = _totals(before, log_probabilities, vocabulary, max_tokens - step)
        after = _best(before, totals, vocabulary, width)
        for picture, beam in zip(active, after, strict=True):
            beams[picture] = beam
        if steps is not None and active[0] == 0:
            steps.append([_with_its_end(beginning) for beginning in beams[0]])

        going = [place for place, beam in enumerate(after) if not _has_ended(beam)]
        if not going:
            break
        rows = _as_rows([after[place] for place in going])
        # One upload for all three, since a GPU makes the program wait for each.
        numbers = [row.last for row in rows] + [row.parent for row in rows] + going
        sizes = [len(rows), len(rows), len(going)]
        tokens, parents, kept = torch.tensor(numbers, device=device).split(sizes)

        some_have_ended = len(going) < len(active)
        if some_have_ended:
            active = [active[place] for place in going]
            memory = Memory(*(tensor[kept] for tensor in memory))
            _keep_pictures(cache, kept)
        if some_have_ended or width > 1:
            _keep_rows(cache, parents)

    return [_ranked(map(_as_reading, beam), length_power) for beam in beams]


def _totals(
    beams: list[_Beam], log_probabilities: np.ndarray, vocabulary: Vocabulary, room: int
) -> np.ndarray:
    """The log-probability of each row's beginning, followed by each token.

    It is minus infinity if the formula could not then be finished in `room` tokens.
    """
    # The sums are in float64, and so on the CPU: an Apple GPU has no such type.
    log_probabilities = log_probabilities.astype(np.float64)
    totals = np.full(log_probabilities.shape, -np.inf)
    rows_each = len(totals) // len(beams)
    for place, beam in enumerate(beams):
        for row, beginning in enumerate(beam, place * rows_each):
            so_far = beginning.log_probability
            if beginning.last == END:  # it stays as it is
                totals[row, END] = so_far
            else:
                allowed = vocabulary.moves(beginning.state).owed <= room
                np.add(log_probabilities[row], so_far, out=totals[row], where=allowed)
    return totals


def _best(
    beams: list[_Beam], totals: np.ndarray, vocabulary: Vocabulary, width: int
) -> list[_Beam]:
    """Each picture's next beam: the `width` continuations with the highest totals."""
    rows_each = len(totals) // len(beams)
    count = len(vocabulary)
    by_picture = torch.from_numpy(totals).view(len(beams), rows_each * count)
    best = by_picture.topk(min(width, rows_each * count))
    best_totals = best.values.tolist()
    best_choices = best.indices.tolist()

    new_beams = []
    for place, beam in enumerate(beams):
        new_beam = []
        for total, choice in zip(best_totals[place], best_choices[place], strict=True):
            if total > -math.inf:
                rank, number = divmod(choice, count)
                tokens, _, state, _, _ = beam[rank]
                if number != END:
                    tokens = (*tokens, vocabulary.tokens[number])
                    state = vocabulary.moves(state).states[number] or state
                parent = place * rows_each + rank
                new_beam.append(_Beginning(tokens, total, state, number, parent))
        new_beams.append(new_beam)
    return new_beams


def _has_ended(beam: _Beam) -> bool:
    return all(beginning.last == END for beginning in beam)


def _as_reading(beginning: _Beginning) -> Reading:
    tokens = beginning.tokens
    if not ACCENTS.keys().isdisjoint(tokens):  # one on a letter makes a single token
        tokens = tuple(spell(tree(tokens)))
    return Reading(tokens, beginning.log_probability)


def _with_its_end(beginning: _Beginning) -> Reading:
    ending = ("<end>",) if beginning.last == END else ()
    return Reading(beginning.tokens + ending, beginning.log_probability)


def _as_rows(beams: list[_Beam]) -> list[_Beginning]:
    """The decoder needs as many rows for each picture, so a short beam is repeated."""
    longest = max(map(len, beams))
    return [beginning for beam in beams for beginning in (beam * longest)[:longest]]


def _keep_pictures(cache: dict[int, LayerCache], pictures: Tensor) -> None:
    for layer in cache.values():
        layer.cells = _selected(layer.cells, pictures)


def _keep_rows(cache: dict[int, LayerCache], rows: Tensor) -> None:
    """Each new row takes over what the decoder computed for the row it grew from."""
    for layer in cache.values():
        layer.tokens = _selected(layer.tokens, rows)
        if isinstance(layer, WideLayerCache) and layer.read is not None:
            layer.read = layer.read.index_select(0, rows)


def _selected(cached: KeysAndValues | None, kept: Tensor) -> KeysAndValues | None:
    if cached is None:
        return None
    keys, values = cached
    return KeysAndValues(keys.index_select(0, kept), values.index_select(0, kept))


def _ranked(readings: Iterable[Reading], length_power: float) -> list[Reading]:
    return sorted(readings, key=lambda reading: -reading.score(length_power))


# Reading in both directions

_Scores = dict[tuple[str, ...], float]  # log-probabilities, by tokens in reading order


class _Unscored(NamedTuple):
    """A reading that was found in one direction, to be scored in the other."""

    scores: _Scores  # those of that other direction
    tokens: tuple[str, ...]
    numbers: list[int]  # as that direction writes it


@torch.inference_mode()
def joint_search(
    decoder: nn.Module,
    memory: Memory,
    vocabulary: Vocabulary,
    width: int = 5,
    length_power: float = 1.0,
    max_tokens: int = MAX_TOKENS,
) -> list[list[Reading]]:
    """A beam each way. A reading that either finds gets the mean of its two scores."""
    twice = Memory(*(tensor.repeat_interleave(2, dim=0) for tensor in memory))
    starts = [START, BACKWARD] * len(memory.features)
    beams = beam_search(
        decoder, twice, vocabulary, width, length_power, max_tokens, starts=starts
    )
    directions = [
        (
            {reading.tokens: reading.log_probability for reading in forward},
            {mirror(reading.tokens): reading.log_probability for reading in backward},
        )
        for forward, backward in zip(beams[::2], beams[1::2], strict=True)
    ]
    unscored = [_unscored(*scores, vocabulary) for scores in directions]
    _score(decoder, memory, unscored)

    results = []
    for forward, backward in directions:
        means = [Reading(one, (forward[one] + backward[one]) / 2) for one in forward]
        results.append(_ranked(means, length_power))
    return results


def _unscored(
    forward: _Scores, backward: _Scores, vocabulary: Vocabulary
) -> list[_Unscored]:
    unscored = []
    for tokens in forward:
        if tokens not in backward:
            numbers = vocabulary.encode_backward(tokens)
            unscored.append(_Unscored(backward, tokens, numbers))
    for tokens in backward:
        if tokens not in forward:
            unscored.append(_Unscored(forward, tokens, vocabulary.encode(tokens)))
    return unscored


def _score(
    decoder: nn.Module, memory: Memory, by_picture: list[list[_Unscored]]
) -> None:
    """Fill in the missing scores, with one upload and one download for all."""
    missing = [reading for readings in by_picture for reading in readings]
    if not missing:
        return
    numbers = [torch.tensor(reading.numbers) for reading in missing]
    padded = pad_sequence(numbers, batch_first=True, padding_value=PAD)
    counts = [len(readings) for readings in by_picture]
    all_rows = padded.to(memory.features.device).split(counts)
    cell_counts = memory.present.sum(1).tolist()

    totals = []
    for picture, readings in enumerate(by_picture):
        if not readings:
            continue
        # Each picture is scored alone, without the padding that the others cause.
        cells = slice(cell_counts[picture])
        alone = Memory(*(tensor[None, picture, cells] for tensor in memory))
        longest = max(len(reading.numbers) for reading in readings)
        rows = all_rows[picture][:, :longest]
        totals.append(_log_probabilities(decoder, alone, rows))
    for reading, total in zip(missing, torch.cat(totals).tolist(), strict=True):
        reading.scores[reading.tokens] = total


def _log_probabilities(decoder: nn.Module, memory: Memory, rows: Tensor) -> Tensor:
    logits = decoder(rows[:, :-1], memory)
    surprise = cross_entropy(logits.mT, rows[:, 1:], ignore_index=PAD, reduction="none")
    return -surprise.sum(1)
