"""Figures. Each takes `ax`: an Axes for each of its panels, or None for a new figure."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from wmlib.core.panels import Panels, make_panels
from wmlib.core.style import PALETTE, plain
from wmlib.ink.data.strokes import Ink
from wmlib.ink.latex import compact


def plot_ink(
    inks: Sequence[Ink], ax: Panels = None, *, titles: Sequence[str] = (), columns: int = 3, by_symbol: bool = False
) -> Figure:
    """A panel for each ink, under its title or its label. `by_symbol` colours each symbol's strokes alike."""
    figure, panels = make_panels(len(inks), ax, columns, size=(9 / max(2, columns), 1.35))
    for panel, ink, title in zip(panels, inks, titles or [compact(ink.tokens) for ink in inks], strict=True):
        owners = {stroke: number for number, symbol in enumerate(ink.symbols) for stroke in symbol.strokes}
        for number, stroke in enumerate(ink.strokes):
            colour = PALETTE[owners[number] % len(PALETTE)] if by_symbol and number in owners else "black"
            panel.plot(*stroke.T, color=colour, lw=1.3, marker=".", ms=1.3, markevery=[0])
        panel.set_title(plain(title), fontsize=8)
        panel.margins(0.1)
        panel.set_aspect("equal", "datalim")
        panel.invert_yaxis()
        panel.axis("off")
    return figure


def plot_history(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """From `history_table`: the training loss and the validation ExpRate, with a line for each run."""
    figure, (loss, exprate) = make_panels(2, ax, columns=2, size=(4, 2.6))
    for (network, dataset, seed), curve in table.groupby(["network", "trained_on", "seed"], sort=False):
        loss.plot(curve.step, curve.loss, marker=".", label=f"{network} on {dataset}, seed {seed}")
        exprate.plot(curve.step, curve.exprate, marker=".")
    loss.set(xlabel="training step", ylabel="training loss", ylim=(0, None))
    exprate.set(xlabel="training step", ylabel="validation ExpRate (greedy)", ylim=(0, 1))
    exprate.yaxis.set_major_formatter(PercentFormatter(1))
    loss.legend()
    return figure
