"""Put the two recognisers into the package, at half precision.

Each is trained first, unless runs/ holds it: WMLIB_DATA=… python tools/ship_ink.py
For the preset `pixels` that takes days of a CPU, so run `train_on_gpu.py` beforehand.
"""

from wmlib import ink
from wmlib.core.runs import copy_at_half_precision
from wmlib.ink.run import SHIPPED, SHIPPED_FOR_PICTURES


def main() -> None:
    for preset, folder in ("paper", SHIPPED), ("pixels", SHIPPED_FOR_PICTURES):
        (run,) = ink.train(preset, out="runs")
        copy_at_half_precision(run.path, run.model, folder)


if __name__ == "__main__":
    main()
