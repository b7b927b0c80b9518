"""Put the runs that `wmlib fewshot classify` uses into the package, at half precision.

For each backbone, that is the best on CIFAR-FS's validation classes, among the methods
that take each query alone. Run it after `make figures PROFILE=paper ONLY=21,23b`, with
the same cache:

    python tools/ship_fewshot.py
"""

import pandas as pd

import wmlib
from wmlib import fewshot
from wmlib.core.runs import copy_at_half_precision
from wmlib.fewshot.folders import SHIPPED


def main() -> None:
    specified = wmlib.paper_table("fewshot_validation").assign(views=1)
    ours = wmlib.paper_table("fewshot_whitened_validation").query("queries == 'alone'")
    validation = pd.concat([specified, ours]).query("dataset == 'cifar-fs'")
    configs = fewshot.experiment("paper", ["simpleshot"])
    for backbone, scores in validation.groupby("backbone"):
        method, views = scores.groupby(["method", "views"]).accuracy.mean().idxmax()
        config = next(config for config in configs if config.backbone == backbone)
        (run,) = fewshot.train(config.replace(method=method, views=int(views)))
        copy_at_half_precision(run.path, run.model, SHIPPED / backbone)
        print(f"{backbone}: {method}, {views} views")


if __name__ == "__main__":
    main()
