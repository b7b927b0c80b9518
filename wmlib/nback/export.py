"""Everything that `wmlib nback analyze` writes about some runs."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from wmlib.core.errors import WmlibError
from wmlib.core.files import write_csv
from wmlib.core.intervals import compare
from wmlib.core.style import save_figure, use_style
from wmlib.nback import plots
from wmlib.nback.analysis import STAGES, accuracy_table, decoding_table, history_table, probe_trials, record
from wmlib.nback.behaviour import behaviour_table
from wmlib.nback.gates import gate_table
from wmlib.nback.geometry import geometry_tables
from wmlib.nback.geometry_plots import DRAWINGS, plot_geometry
from wmlib.nback.run import Run


def export_analysis(runs: Sequence[Run], out: Path, figure_format: str = "png", hidden_states: bool = False) -> None:
    _check_comparable(runs)
    out.mkdir(parents=True, exist_ok=True)
    use_style()
    tables = {"history": history_table(runs), "accuracy": accuracy_table(runs), "decoding": decoding_table(runs)}
    figures = {"history": plots.plot_history(tables["history"]), "accuracy": plots.plot_accuracy(tables["accuracy"])}
    panels = {f"decoding_{stage}": (stage, True) for stage in STAGES} | {"decoding_untrained": ("hidden", False)}
    for name, (stage, trained) in panels.items():
        figures[name] = plots.plot_decoding(tables["decoding"], stage=stage, trained=trained)
        figures[name].suptitle(
            f"Decoding accuracy (%) at the {stage} stage, {'after' if trained else 'before'} training"
        )
    if gated := [run for run in runs if run.model.gate is not None]:
        tables["gates"] = gate_table(gated)
        figures["gates"] = plots.plot_gates(tables["gates"])
    tables |= {"behaviour": behaviour_table(runs)} | geometry_tables(runs)
    figures |= {name: plot_geometry(tables[name], name) for name in DRAWINGS if name in tables}
    if (difference := _channel_minus_baseline(tables["decoding"])) is not None:
        tables["decoding_difference"] = difference

    for name, table in tables.items():
        write_csv(out / f"nback_{name}.csv", table)
    for name, figure in figures.items():
        save_figure(figure, out / f"nback_{name}.{figure_format}")
        plt.close(figure)
    if hidden_states:
        for run in runs:
            record(run, probe_trials(run), ["hidden_seq"]).save(out / f"{run.path.name}.nc")


def _channel_minus_baseline(decoding: pd.DataFrame) -> pd.DataFrame | None:
    """For the conditions and seeds that both models have."""
    hidden = decoding[decoding.trained & (decoding.stage == "hidden") & decoding.model.isin(["channel", "baseline"])]
    condition = ["regime", "cell", "recipe", "dataset"]
    paired = hidden[hidden.groupby([*condition, "seed"]).model.transform("nunique") == 2]
    if paired.empty:
        return None
    channel, baseline = (paired[paired.model == model] for model in ("channel", "baseline"))
    return compare(channel, baseline, [*condition, "task", "property"])


def _check_comparable(runs: Sequence[Run]) -> None:
    """Runs that the tables would call by one name must be the same experiment, or they would be averaged as seeds."""
    first: dict[tuple[object, ...], Run] = {}
    for run in runs:
        other = first.setdefault(tuple(run.tags[name] for name in ("regime", "cell", "recipe", "dataset")), run)
        ours, theirs = (each.config.explicit() | {"dataset": each.files_digest} for each in (run, other))
        if differing := [name for name in ours if name != "model" and ours[name] != theirs[name]]:
            raise WmlibError(f"{other.path} and {run.path} differ in {', '.join(differing)}: analyse them separately")
