"""The learnt gates, set against what each channel encodes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from wmlib import probes
from wmlib.core.errors import WmlibError
from wmlib.nback.analysis import probe_trials, record
from wmlib.nback.data.trials import FEATURES
from wmlib.nback.model import ChannelGate
from wmlib.nback.run import Run


def gate_table(runs: Iterable[Run]) -> pd.DataFrame:
    """A row for each run, task and channel: its `gate`, and the shares of its variance that each property explains.

    Identity fixes category, so `identity` is the share beyond category's. A channel `encodes` the largest of the three.
    """
    tables = []
    for run in runs:
        if not isinstance(run.model.gate, ChannelGate):
            raise WmlibError(f"{run} has no channel gate: give runs of the channel model")
        recording = record(run, probe_trials(run, steps=1), ["cnn_features", "gate.gates"])
        for (task, n), labels in recording.labels.groupby(["task", "n"], sort=False):
            shares = probes.variance_explained(recording["cnn_features"][labels.index, 0], labels, FEATURES)
            shares = shares[list(FEATURES)].assign(identity=(shares.identity - shares.category).clip(lower=0))
            gates = recording["gate.gates"][labels.index[0]]
            channels = pd.DataFrame({"n": n, "task": task, "channel": np.arange(len(gates)), "gate": gates})
            tables.append(run.tagged(channels.assign(encodes=shares.idxmax(axis=1)).join(shares)))
    return pd.concat(tables, ignore_index=True)
