"""The Axes that a plot function draws on: the caller's, or a new grid."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wmlib.core.errors import WmlibError

Panels = Axes | Sequence[Axes] | np.ndarray | None


def make_panels(
    count: int, ax: Panels, columns: int, size: tuple[float, float], sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    if ax is not None:
        given = list(np.ravel(np.asarray(ax, dtype=object)))
        if len(given) != count:
            raise WmlibError(f"this figure has {count} panels, and ax holds {len(given)}: give an Axes for each")
        return given[0].get_figure(root=True), given
    columns = min(columns, count)
    rows = -(-count // columns)
    shape = (size[0] * columns + 1.8 * sharey, size[1] * rows)
    figure, grid = plt.subplots(rows, columns, figsize=shape, sharey=sharey, squeeze=False, layout="constrained")
    for unused in grid.flat[count:]:
        unused.remove()
    return figure, list(grid.flat[:count])
