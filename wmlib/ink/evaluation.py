"""Test sets, tidy tables and recordings from a trained recogniser."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from wmlib import probes
from wmlib.core.datasets import find_dataset
from wmlib.core.errors import WmlibError, check_choice, check_count
from wmlib.core.stages import capture
from wmlib.ink.data.crohme import crohme_folder
from wmlib.ink.data.labels import labelled_inks
from wmlib.ink.data.render import ink_by_cell, render, stroke_groups
from wmlib.ink.data.sources import typeset_examples
from wmlib.ink.data.strokes import Ink, check_ink
from wmlib.ink.decoding import Reading
from wmlib.ink.latex import NEW_LINE, compact, is_several_lines
from wmlib.ink.limits import check_reading
from wmlib.ink.page import read_lines
from wmlib.ink.run import Run, check_inks
from wmlib.ink.scoring import compare_tokens

CROHME = ("crohme2013", "crohme2014", "crohme2016", "crohme2019")
# The samples of Google's MathWriting: each one's dataset, and its folder there.
MATHWRITING = {
    "mathwriting-formulas": ("inkml-samples", "mathwriting/train"),
    "mathwriting-symbols": ("inkml-samples", "mathwriting/symbols"),
    "mathwriting-valid": ("mathwriting-excerpt", "valid"),
}
TEST_SETS = ("typeset", *CROHME, *MATHWRITING)
MAX_TEST_SET = 100_000
NO_READING = Reading((), -math.inf)


def load_test_set(name: str, count: int | None = None) -> list[Ink]:
    """Labelled inks that the shipped model was not trained on.

    Parameters
    ----------
    name : str
        "typeset" is built in. "crohme2013", "crohme2014", "crohme2016", "crohme2019",
        "mathwriting-valid", "mathwriting-formulas" and "mathwriting-symbols" are looked
        for in the folder `WMLIB_DATA`. CROHME is labelled by the published captions
        where it has them. The pixel model did train on "mathwriting-formulas".
    count : int, optional
        Only the first so many. By default all of a real set, or 500 built-in ones.

    Returns
    -------
    list of Ink
        One that could not be read has an `error`, and no strokes.

    Examples
    --------
    >>> from wmlib import ink
    >>> len(ink.load_test_set("typeset", 3))
    3
    """
    check_choice("test set", name, TEST_SETS)
    if count is not None:
        check_count("count", count, least=0, most=MAX_TEST_SET)
    if name == "typeset":
        return typeset_examples("test", count or 500)
    if name in MATHWRITING:
        dataset, part = MATHWRITING[name]
        return list(labelled_inks(find_dataset(dataset) / part))[:count]
    folder = crohme_folder(name.replace("crohme", "test"))
    captions = folder.parent / "captions" / f"{folder.name}.txt"
    return list(labelled_inks(folder, captions if captions.exists() else None))[:count]


def evaluate(
    run: Run, data: Sequence[Ink] | Path | str, beam: int = 5, length_power: float = 1.0
) -> pd.DataFrame:
    """Read labelled inks, and compare each reading with its label.

    An ink is read as one formula, unless its label has several lines. One that cannot
    be read counts as wrong.

    Parameters
    ----------
    run : Run
        The recogniser.
    data : sequence of Ink, str or Path
        Labelled inks, or a folder of labelled InkML or pictures.
    beam : int
        The beam's width. 1 is greedy decoding.
    length_power : float
        Readings are ranked by log-probability / length ** `length_power`.

    Returns
    -------
    DataFrame
        A row for each ink, with its `reference`, `prediction`, `confidence`, the
        number of token `errors` and `accuracy` (1 or 0). `rates` sums it up.

    Examples
    --------
    >>> from wmlib import ink
    >>> table = ink.evaluate(ink.shipped_run(), [ink.typeset("4+7", writer=201)])
    >>> table[["reference", "prediction", "accuracy"]].values.tolist()
    [['4+7', '4+7', 1.0]]
    """
    check_reading(beam)
    if isinstance(data, Path | str):
        inks = list(labelled_inks(Path(data), pixels=run.reads_pixels))
    else:
        inks = list(data)
    if not any(ink.tokens for ink in inks):
        cause = f": {inks[0].error}" if inks and inks[0].error else ""
        raise WmlibError(f"there is no labelled ink to evaluate{cause}")

    inks = [_with_its_error(ink, trial) for trial, ink in enumerate(inks)]
    formulas = [ink for ink in inks if not (ink.error or is_several_lines(ink.tokens))]
    formula_readings = iter(run.read(formulas, beam, length_power))
    rows = []
    for trial, ink in enumerate(inks):
        if ink.error:
            rows.append(_row(trial, ink, NO_READING))
        elif is_several_lines(ink.tokens):
            rows.append(_page_row(trial, ink, run, beam))
        else:
            rows.append(_row(trial, ink, next(formula_readings)))
    table = pd.DataFrame(rows)
    return run.tagged(table.assign(accuracy=table.correct.astype(float)))


def _with_its_error(ink: Ink, trial: int) -> Ink:
    """So that one bad ink counts as wrong, and does not stop the others."""
    if ink.error:
        return ink
    try:
        check_ink(ink)
    except WmlibError as error:
        return ink.replace(error=f"cannot read ink {ink.name or trial}: {error}")
    return ink


def _page_row(trial: int, ink: Ink, run: Run, beam: int) -> dict[str, Any]:
    """The readings of its lines are joined into one."""
    try:
        lines = [line.reading for line in read_lines(run, [ink], beam)[0]]
    except WmlibError as error:  # a line by itself may pass a limit
        return _row(trial, ink.replace(error=str(error)), NO_READING)
    tokens = list(lines[0].tokens)
    for line in lines[1:]:
        tokens += [NEW_LINE, *line.tokens]
    log_probability = sum(line.log_probability for line in lines)
    confidence = math.prod(line.confidence for line in lines)
    return _row(trial, ink, Reading(tuple(tokens), log_probability, confidence))


def _row(trial: int, ink: Ink, reading: Reading) -> dict[str, Any]:
    return {
        "trial": trial,
        "name": ink.name,
        "reference": compact(ink.tokens),
        "prediction": reading.latex,
        "confidence": reading.confidence,
        "probability": math.exp(reading.log_probability),
        **compare_tokens(reading.tokens, ink.tokens),
        "error": ink.error,
    }


@dataclass(frozen=True, eq=False, repr=False)
class Recording(probes.Recording):
    """One pass over one picture, as a recording of one trial.

    Step `t` is the one that writes `tokens[t]`, and the last token is `<end>`. Rows and
    columns are those of the encoder's grid of cells.
    """

    tokens: tuple[str, ...]
    image: Float[Tensor, "height width"]
    stages: dict[str, Tensor]  # `activity` as tensors, without the axis of trials
    attention: Float[Tensor, "layers heads tokens rows columns"]  # on the cells
    visible: Bool[Tensor, "rows columns"]  # the cells that attention can fall on
    own_ink: Float[Tensor, "tokens rows columns"]  # pixels of each token's own strokes


@torch.no_grad()
def record(run: Run, ink: Ink, stages: Sequence[str] | None = None) -> Recording:
    """What happens inside a recogniser while it is led through one ink.

    Parameters
    ----------
    run : Run
        The recogniser.
    ink : Ink
        The decoder is given its label, or without one the run's own reading.
    stages : sequence of str, optional
        Names of submodules, such as "decoder.layers.0". By default every `Stage`.

    Returns
    -------
    Recording
        A `wmlib.probes.Recording` of one trial: `recording[stage]` is an array,
        `labels` gives each `step` its `token`, and `save` writes both to a file. It
        also has the `tokens`, the `image`, the `stages` as tensors, and on the grid of
        cells the cross-`attention`, the `visible` cells and each token's `own_ink`.

    Examples
    --------
    >>> from wmlib import ink
    >>> recording = ink.record(ink.shipped_run(), ink.typeset("x+1"))
    >>> recording.labels.token.tolist()
    ['x', '+', '1', '<end>']
    >>> recording["decoder.positioned"].shape
    (1, 4, 128)
    """
    check_inks([ink])
    if not ink.tokens:
        ink = ink.relabelled(run.read([ink])[0].tokens)
    tokens = (*ink.tokens, "<end>")
    images, strokes = render([ink], run.canvas)
    numbers = torch.tensor([run.vocabulary.encode(ink.tokens)[:-1]])

    model = run.model
    device = next(model.parameters()).device
    names = [name for name, _ in model.named_modules()]
    cross = [name for name in names if name.endswith("cross_attention.weights")]
    with capture(model, stages) as outputs, capture(model, cross) as by_layer:
        memory = model.encoder(images.to(device))
        model.decoder(numbers.to(device), memory)
    tensors = {name: output[0].cpu() for name, output in outputs.items()}
    weights = torch.cat(list(by_layer.values())).cpu()
    cells = memory.cells[0].cpu()

    stride = run.canvas.stride
    grid = (images.shape[2] // stride, images.shape[3] // stride)
    token_of_stroke = stroke_groups([ink], [[symbol.token for symbol in ink.symbols]])
    own_ink = ink_by_cell(strokes, token_of_stroke, len(tokens), stride)[0].T
    return Recording(
        activity={name: tensor[None].numpy() for name, tensor in tensors.items()},
        labels=pd.DataFrame({"trial": 0, "step": range(len(tokens)), "token": tokens}),
        tokens=tokens,
        image=images[0, 0],
        stages=tensors,
        attention=_on_grid(weights, cells, grid),
        visible=_on_grid(torch.ones(len(cells), dtype=torch.bool), cells, grid),
        own_ink=own_ink.unflatten(1, grid),
    )


def _on_grid(values: Tensor, cells: Tensor, grid: tuple[int, int]) -> Tensor:
    """Spread the last axis, a value for each of `cells`, over rows and columns."""
    spread = values.new_zeros(*values.shape[:-1], math.prod(grid))
    spread[..., cells] = values
    return spread.unflatten(-1, grid)
