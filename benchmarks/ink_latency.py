"""One expression at a time, from its file to its reading, with the model loaded.

Run it as `python benchmarks/ink_latency.py [FOLDER]`. By default it reads 50 files,
spread evenly over CROHME 2014. The reader is the pixel model, as in the commands.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np

from wmlib import ink
from wmlib.core.device import describe_hardware
from wmlib.ink.data.crohme import crohme_folder
from wmlib.ink.data.files import find_files

EXPRESSIONS = 50


def main(folder: str | None = None) -> None:
    root = Path(folder) if folder else crohme_folder("test2014")
    everything = find_files(root, pictures=True)
    paths = everything[:: max(1, len(everything) // EXPRESSIONS)][:EXPRESSIONS]
    run = ink.shipped_run(pictures=True)
    searches = {
        "default: a beam of 5 each way": (run, 5),
        "one way": (run.one_way(), 5),
        "greedy": (run, 1),
    }
    milliseconds: dict[str, list[float]] = {name: [] for name in searches}
    for path in paths:
        for name, (reader, beam) in searches.items():
            began = time.perf_counter()
            ink.read_lines(reader, [ink.load_ink(path, run.reads_pixels)], beam)
            milliseconds[name].append(1000 * (time.perf_counter() - began))

    print(f"{len(paths)} expressions; {describe_hardware()}")
    for name, times in milliseconds.items():
        median, slow = np.percentile(times, [50, 95])
        print(f"{name}: median {median:.0f} ms, 95th percentile {slow:.0f} ms")
    unit = 1 if sys.platform == "darwin" else 1024  # bytes, or kilobytes
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    print(f"peak memory of the process: {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
