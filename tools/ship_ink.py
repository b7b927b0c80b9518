"""Put the `paper` recogniser into the package, at half precision.

It is trained first, unless the cache holds it: WMLIB_DATA=… python tools/ship_ink.py
"""

import shutil

from wmlib import ink
from wmlib.core.loop import save_tensors
from wmlib.ink.run import SHIPPED


def main() -> None:
    (run,) = ink.train("paper")
    shutil.copytree(run.path, SHIPPED, dirs_exist_ok=True)
    save_tensors(SHIPPED / "weights.safetensors", run.model.half().state_dict())


if __name__ == "__main__":
    main()
