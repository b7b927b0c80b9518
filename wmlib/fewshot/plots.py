"""Figures from tidy tables.

Each function takes `ax`: an Axes for each of its panels, or None for a new figure.
"""

import textwrap

import numpy as np
import pandas as pd
from einops import rearrange
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from wmlib.core.errors import WmlibError
from wmlib.core.style import PALETTE, Panels, make_panels, plain
from wmlib.fewshot.config import METHODS
from wmlib.fewshot.data.episodes import Episodes

CONDITION = ["dataset", "backbone", "training"]  # methods are compared within one
_MARKERS = ("o", "s", "D")


def plot_history(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Learning curves, from `history_table`, with a line for each method and seed.

    Each dataset and backbone gets two panels: the loss, and the validation accuracy.
    """
    conditions = _conditions(table)
    score = next(name for name in table if name.endswith("-shot"))
    methods = list(table.method.unique())
    figure, panels = make_panels(2 * len(conditions), ax, columns=2, size=(4, 2.3))
    for number, (title, rows) in enumerate(conditions.items()):
        loss, accuracy = panels[2 * number : 2 * number + 2]
        for (method, seed), curve in rows.groupby(["method", "seed"], sort=False):
            colour = _colour(methods.index(method))
            label = plain(method) if seed == rows.seed.iloc[0] else None
            loss.plot(curve.step, curve.loss, color=colour, lw=1, label=label)
            accuracy.plot(curve.step, curve[score], color=colour, lw=1)
        loss.set(xlabel="training step", ylabel="cross-entropy", title=title)
        accuracy.set(xlabel="training step", title=title)
        accuracy.set_ylabel(f"{score} validation accuracy")
        accuracy.yaxis.set_major_formatter(PercentFormatter(1))
    panels[0].legend(fontsize=8)
    return figure


def plot_accuracy(
    table: pd.DataFrame, ax: Panels = None, *, rows: str = "method"
) -> Figure:
    """Means with their 95% intervals, from `wmlib.summarise` or `wmlib.compare`.

    Group the table by `dataset`, `backbone`, `training`, `shot` and the column `rows`.
    The first three choose the panel, and the last labels its rows.
    """
    conditions = _conditions(table)
    value = "difference" if "difference" in table else "accuracy"
    shots = sorted(table.shot.unique())
    labels = [_row_names(condition[rows]) for condition in conditions.values()]
    are_alike = all(names == labels[0] for names in labels)
    size = (3.1 if are_alike else 4.4, 1 + 0.24 * max(4, *map(len, labels)))
    columns = 3 if are_alike else 2
    figure, panels = make_panels(len(conditions), ax, columns, size, sharey=are_alike)

    for panel, title, names in zip(panels, conditions, labels, strict=True):
        condition = conditions[title]
        for number, shot in enumerate(shots):
            means = condition[condition.shot == shot]
            side_step = 0.3 * (number - (len(shots) - 1) / 2)
            panel.errorbar(
                100 * means[value],
                means[rows].map(names.index) + side_step,
                xerr=100 * (means.ci_high - means[value]).fillna(0),
                fmt=_MARKERS[number % len(_MARKERS)],
                ms=3.5,
                lw=1,
                c=_colour(number),
                label=f"{shot}-shot",
            )
        if value == "difference":
            panel.axvline(0, color="0.4", lw=0.8, ls=":")
        xlabel = "gain (points)" if value == "difference" else "accuracy (%)"
        panel.set_yticks(range(len(names)), map(plain, names))
        panel.set(title=title, xlabel=xlabel, ylim=(len(names) - 0.5, -0.5))
        panel.grid(axis="y", color="0.92")
    if value == "difference":  # gains are compared between panels, so on one scale
        for panel in panels[1:]:
            panel.sharex(panels[0])
        panels[0].autoscale(axis="x")
    entries = panels[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper right", ncols=len(shots))
    return figure


def _row_names(column: pd.Series) -> list[str]:
    names = list(column.unique())
    return sorted(names, key=METHODS.index) if set(names) <= set(METHODS) else names


def plot_episode(episode: Episodes, ax: Axes | None = None) -> Figure:
    """The first episode: a row for each class, with its shots and then its queries."""
    way, shot = episode.way, episode.shot
    support, query = episode[0].images()
    query = rearrange(query[0], "(way query) ... -> way query ...", way=way)
    gap = np.ones_like(query[:, :1])
    grid = np.concatenate([support[0], gap, query], axis=1)
    columns = grid.shape[1]
    sheet = rearrange(grid, "row column colour y x -> (row y) (column x) colour")

    size = (0.55 * columns + 1.5, 0.55 * way + 0.8)
    figure, (panel,) = make_panels(1, ax, columns=1, size=size)
    panel.imshow(sheet, cmap="gray", vmin=0, vmax=1, extent=(0, columns, way, 0))
    panel.axvline(shot + 0.5, color="0.4", lw=0.8)
    panel.set_xticks([shot / 2, (shot + 1 + columns) / 2], ["support", "queries"])
    labels = episode.pictures.labels[episode.support[0, :, 0]]
    names = [_text(episode.pictures.classes[label]) for label in labels]
    panel.set_yticks(np.arange(way) + 0.5, names)
    panel.tick_params(length=0, labeltop=True, labelbottom=False)
    panel.spines[:].set_visible(False)
    return figure


def plot_confusion(
    table: pd.DataFrame, ax: Axes | None = None, *, most: int = 30
) -> Figure:
    """Pictures counted by their class and by the answer, from `leave_one_out`.

    If there are more than `most` classes, it shows those with the most mistakes.
    """
    names = _classes_to_show(table, most)
    crossed = pd.crosstab(table.label, table.predicted)
    counts = crossed.reindex(index=names, columns=names, fill_value=0).to_numpy()
    class_sizes = table.label.value_counts().reindex(names, fill_value=1).to_numpy()
    shares = counts / class_sizes[:, None]

    size = (2.6 + 0.3 * len(names), 2.2 + 0.3 * len(names))
    figure, (panel,) = make_panels(1, ax, columns=1, size=size)
    image = panel.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(image, label="share of the class", shrink=0.7)
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if shares[row, column] > 0.5 else "black"
        count = counts[row, column]
        panel.text(column, row, count, ha="center", va="center", color=colour)
    labels = [_text(textwrap.fill(name, 30)) for name in names]
    panel.set_xticks(range(len(names)), labels, rotation=45, ha="right")
    panel.set_yticks(range(len(names)), labels)
    panel.set(xlabel="answer", ylabel="class")
    return figure


def _classes_to_show(table: pd.DataFrame, most: int) -> list[str]:
    names = list(pd.concat([table.label, table.predicted]).unique())
    if len(names) <= most:
        return names
    wrong = table[~table.correct]
    confused = list(pd.concat([wrong.label, wrong.predicted]).value_counts().index)
    others = [name for name in names if name not in confused]
    return (confused + others)[:most]


def _conditions(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rows of each condition, by the title of its panel."""
    for name in CONDITION:
        if name not in table:
            raise WmlibError(
                f"the table has no column {name!r}: "
                f"group it by {', '.join(CONDITION)} too"
            )
    conditions = {}
    for (dataset, backbone, training), rows in table.groupby(CONDITION, sort=False):
        title = f"{dataset}, {training} {backbone.split('.')[0]}"
        conditions[_text(title)] = rows
    return conditions


def _text(name: str) -> str:
    # A folder's name from another system may hold bytes that are no UTF-8.
    return plain(name.encode(errors="backslashreplace").decode())


def _colour(number: int) -> str:
    return PALETTE[number % len(PALETTE)]
