"""The job behind `wmlib probe`."""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

from wmlib.core.errors import WmlibError
from wmlib.core.style import save_figure, use_style
from wmlib.probes.decoding import probe
from wmlib.probes.plots import plot_across_time, plot_over_time


def probe_command(out: Path, decoder: str, figure_format: str, **settings: Any) -> None:
    if out.exists() and not out.is_dir():
        raise WmlibError(f"{out} is a file: give a folder to --out")
    result = probe(**settings, estimator=_estimator(decoder, settings["alpha"], settings["seed"]))
    summary = result.summary
    result.save(out)
    use_style()
    plots = {"over_time": plot_over_time}
    if (summary.train_time != summary.test_time).any():
        plots["across_time"] = plot_across_time
    for name, plot in plots.items():
        figure = plot(summary)
        save_figure(figure, out / f"{name}.{figure_format}")
        plt.close(figure)
    for name, rows in summary[summary.train_time == summary.test_time].groupby("property", sort=False):
        best = rows.loc[rows.accuracy.idxmax()]
        evidence = f", corrected p = {best.p_corrected:.3g}" if "p_corrected" in rows else ""
        print(f"{name}: best at time {best.test_time}, {best.accuracy:.1%} (chance {best.chance:.1%}{evidence})")
    print(f"{len(result.folds)} trials were used. Figures and tables are in {out}.")


def _estimator(decoder: str, alpha: float, seed: int) -> Any:
    if decoder == "ridge":
        return None
    if not alpha > 0:
        raise WmlibError(f"alpha is {alpha}: give a number above 0")
    from sklearn import linear_model, pipeline, preprocessing, svm

    shared = {"C": 1 / alpha, "class_weight": "balanced", "random_state": seed}
    classifier = (
        linear_model.LogisticRegression(max_iter=1000, **shared) if decoder == "logistic" else svm.SVC(**shared)
    )
    return pipeline.make_pipeline(preprocessing.StandardScaler(), classifier)
