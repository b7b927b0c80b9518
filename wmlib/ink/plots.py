"""Figures. Each takes `ax`: an Axes for each of its panels, or None for a new one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from wmlib.core.style import PALETTE, Panels, make_panels, plain
from wmlib.ink.data.strokes import Ink
from wmlib.ink.evaluation import Recording
from wmlib.ink.latex import compact

PAGE_WIDTH = 9  # in inches


def plot_ink(
    inks: Sequence[Ink],
    ax: Panels = None,
    *,
    titles: Sequence[str] = (),
    columns: int = 3,
    by_symbol: bool = False,
) -> Figure:
    """A panel for each ink, under its title or else its label.

    With `by_symbol`, the strokes of one symbol share a colour.
    """
    size = (PAGE_WIDTH / max(2, columns), 1.35)
    figure, panels = make_panels(len(inks), ax, columns, size)
    titles = titles or [compact(ink.tokens) for ink in inks]
    for panel, ink, title in zip(panels, inks, titles, strict=True):
        _draw_strokes(panel, ink, by_symbol)
        panel.set_title(plain(title), fontsize=8)
    return figure


def _draw_strokes(panel: Axes, ink: Ink, by_symbol: bool) -> None:
    colours: dict[int, str] = {}
    if by_symbol:
        for number, symbol in enumerate(ink.symbols):
            colours |= dict.fromkeys(symbol.strokes, PALETTE[number % len(PALETTE)])
    for number, stroke in enumerate(ink.strokes):
        colour = colours.get(number, "black")
        # The marker shows a stroke that is a single point.
        panel.plot(*stroke.T, color=colour, lw=1.3, marker=".", ms=1.3, markevery=[0])
    panel.margins(0.1)
    panel.set_aspect("equal", "datalim")
    panel.invert_yaxis()
    panel.axis("off")


def plot_attention(
    recording: Recording,
    ax: Panels = None,
    *,
    most: int | None = None,
    width: float = PAGE_WIDTH,
) -> Figure:
    """From `record`: a panel for each token, or for the first `most` of them.

    It shows the mean attention of all layers and heads, under the ink. `width` is the
    figure's, in inches.
    """
    maps = recording.attention.mean((0, 1))[:most].numpy()
    down, across = recording.image.shape
    shape = min(1, down / across)
    columns = max(2, round(min(6, 13 * shape) * width / PAGE_WIDTH))
    size = (width / columns, 0.35 + 0.83 * width / columns * shape)
    figure, panels = make_panels(len(maps), ax, columns, size)

    black = np.zeros((down, across))
    extent = (0, across, down, 0)
    peak = float(maps.max())
    for panel, token, weights in zip(panels, recording.tokens, maps, strict=False):
        shown = panel.imshow(weights, cmap="Oranges", vmin=0, vmax=peak, extent=extent)
        panel.imshow(black, cmap="gray", alpha=recording.image.numpy(), extent=extent)
        panel.set_title(plain(token))
        panel.axis("off")

    # Beside a low figure the bar's label would be cut, and a narrow one lacks the room.
    is_below = ax is None and (figure.get_figheight() < 2.5 or width < 6)
    if is_below:
        figure.set_size_inches(width, figure.get_figheight() + 0.7)
    place = "bottom" if is_below else "right"
    label = "share of attention"
    figure.colorbar(
        shown, ax=panels, label=label, shrink=0.7, location=place, aspect=30
    )
    return figure


def plot_by_length(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """From `ink_by_length.csv`: ExpRate and its interval, by model and dataset."""
    figure, (panel,) = make_panels(1, ax, columns=1, size=(6.5, 3))
    bands = list(table.tokens.unique())
    lines = table.groupby(["model", "dataset"], sort=False)
    for number, ((model, dataset), rows) in enumerate(lines):
        x = rows.tokens.map(bands.index) + 0.04 * number  # so that no bars overlap
        margin = rows.ci_high - rows.accuracy
        label = f"{model}, on {dataset}"
        panel.errorbar(x, rows.accuracy, margin, marker="o", ms=4, label=label)
    panel.set(xticks=range(len(bands)), xticklabels=bands)
    panel.set(xlabel="tokens in the formula", ylabel="ExpRate", ylim=(0, 1.02))
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def plot_history(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """From `history_table`: each run's training loss and validation ExpRate."""
    figure, (loss, exprate) = make_panels(2, ax, columns=2, size=(4, 2.6))
    curves = table.groupby(["network", "trained_on", "seed"], sort=False)
    for (network, dataset, seed), curve in curves:
        label = f"{network} on {dataset}, seed {seed}"
        loss.plot(curve.step, curve.loss, marker=".", label=label)
        exprate.plot(curve.step, curve.exprate, marker=".")
    loss.set(xlabel="training step", ylabel="training loss", ylim=(0, None))
    loss.legend()
    exprate.set(xlabel="training step", ylabel="validation ExpRate (greedy)")
    exprate.set_ylim(0, 1)
    exprate.yaxis.set_major_formatter(PercentFormatter(1))
    return figure
