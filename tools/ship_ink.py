"""Put the two recognisers into the package, at half precision.

Each is trained first, unless the cache holds it: WMLIB_DATA=… python tools/ship_ink.py
"""

from wmlib import ink
from wmlib.core.runs import copy_at_half_precision
from wmlib.ink.run import SHIPPED, SHIPPED_FOR_PICTURES


def main() -> None:
    # In this order, since the second goes on from the first as it is shipped.
    for preset, folder in ("paper", SHIPPED), ("photographs", SHIPPED_FOR_PICTURES):
        (run,) = ink.train(preset)
        copy_at_half_precision(run.path, run.model, folder)


if __name__ == "__main__":
    main()
