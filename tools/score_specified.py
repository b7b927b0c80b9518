"""Train the specification's three sizes on CROHME, and store what each reads.

It needs a CUDA GPU: WMLIB_DATA=… python tools/score_specified.py
"""

from pathlib import Path

import pandas as pd
from train_on_gpu import train

from wmlib import ink
from wmlib.core.tables import write_csv

TABLE = Path(__file__).parents[1] / "figures/paper/ink_sizes.csv"
SIZES, TESTS = ("small", "default", "large"), ("crohme2014", "crohme2016")
STEPS = 10_000  # half of the presets' own


def main() -> None:
    columns = {}
    for size in SIZES:
        run = train(ink.preset(size, dataset="crohme", steps=STEPS), Path("runs"))
        tables = {name: ink.evaluate(run, ink.load_test_set(name)) for name in TESTS}
        columns[size] = pd.concat(tables, names=["dataset", "trial"]).correct
    write_csv(TABLE, pd.DataFrame(columns).astype(int).reset_index())


if __name__ == "__main__":
    main()
