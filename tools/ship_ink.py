"""Put the `paper` recogniser into the package, at half precision.

It is trained first, unless the cache holds it: WMLIB_DATA=… python tools/ship_ink.py
"""

from wmlib import ink
from wmlib.core.runs import copy_at_half_precision
from wmlib.ink.run import SHIPPED


def main() -> None:
    (run,) = ink.train("paper")
    copy_at_half_precision(run.path, run.model, SHIPPED)


if __name__ == "__main__":
    main()
