"""Classifying your own pictures from folders of examples, and testing those."""

import math
import sys
import warnings
from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from wmlib.core.backbones import DINOV2, has_dinov2
from wmlib.core.errors import WmlibError, check_choice
from wmlib.core.images import pictures_under
from wmlib.core.progress import progress
from wmlib.fewshot.classifier import FEWEST_TO_CALIBRATE, Classifier
from wmlib.fewshot.config import RESNET18, Config
from wmlib.fewshot.data.features import head_features
from wmlib.fewshot.data.labelled import (
    Classes,
    example_files,
    folded,
    is_table,
    labelled_files,
    table_of,
)
from wmlib.fewshot.data.pictures import all_paths, read_classes, read_image
from wmlib.fewshot.memory import head_size, sample_features
from wmlib.fewshot.run import Run, load_run

NONE_OF_THESE = "none of these"
SHIPPED = Path(__file__).with_name("shipped")
# These limit classes × the largest class's pictures, since smaller classes are padded.
MAX_PLACES = 100_000
MAX_PLACES_AS_MAPS = 5_000  # CTX holds a whole map in each place
DETAILS = [
    "guess",
    "guess_confidence",
    "runner_up",
    "runner_up_confidence",
    "match",
    "nearest_example",
]
_QUERIES_AT_ONCE = 32
_FEWEST_TO_WARN = 3  # queries, of which most were rejected


def default_run(
    backbone: str | None = None, backbone_file: Path | str | None = None
) -> Run:
    """A ready-trained run: the method that did best on CIFAR-FS's validation classes.

    Only methods that take each query alone were considered.

    Parameters
    ----------
    backbone : str, optional
        "dinov2-small" or "resnet18". By default the first, if the transformers extra
        is installed.
    backbone_file : Path or str, optional
        Its weights, for use without the model hub.
    """
    if not backbone and has_dinov2():
        backbone = DINOV2
    elif not backbone:
        backbone = RESNET18
        print(
            "The transformers extra is not installed, "
            f"so this uses timm's {RESNET18}, not DINOv2.",
            file=sys.stderr,
        )
    full_name = Config(backbone=backbone).backbone
    check_choice("ready-trained backbone", full_name, (DINOV2, RESNET18))
    return load_run(SHIPPED / full_name, backbone_file=backbone_file)


def classify(
    support: Path | str,
    query: Path | str,
    run: Run | None = None,
    reject: bool = False,
    *,
    threshold: float | None = None,
    details: bool = False,
    labels: Path | str | None = None,
    truth: Path | str | bool = False,
) -> pd.DataFrame:
    """Label pictures from a few examples of each class, with no training.

    Parameters
    ----------
    support : Path or str
        A folder that holds a folder of examples for each class, or a CSV file with
        the columns `file` and `label`.
    query : Path or str
        A picture to label, or a folder of them, at any depth. A CSV file like the
        support's lists pictures to be scored.
    run : Run, optional
        By default, `default_run()`.
    reject : bool
        Label a picture "none of these", with no confidence, if it is unlike them all.
    threshold : float, optional
        Reject the pictures whose `match` is below this. Without it, `reject` learns
        one from the examples. `attrs["threshold"]` has the one that was used.
    details : bool
        Add the best `guess`, rejected or not, and the `runner_up`, each with its
        confidence; the `nearest_example`; and the `match`, which is the guess's score.
        For the ready-trained runs that is a cosine, so 1 is a perfect match.
    labels : Path or str, optional
        A CSV file that labels the pictures in the folder `support`. Those that it
        labels are left out of the queries.
    truth : bool, Path or str
        Add each query's `truth`, and whether its label is `correct`, for `score`.
        It is True if `query` is laid out as `support` can be, or else a CSV file.

    Returns
    -------
    DataFrame
        A row for each picture: its `file`, and either its `label` and `confidence`, or
        the `error` that kept it from being read.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> from wmlib import fewshot
    >>> for colour in "black", "white":
    ...     Path("support", colour).mkdir(parents=True)
    ...     Image.new("RGB", (28, 28), colour).save(f"support/{colour}/1.png")
    >>> Image.new("RGB", (28, 28), "ivory").save("query.png")
    >>> (run,) = fewshot.train(fewshot.preset("smoke", method="nearest_mean"))
    >>> fewshot.classify("support", "query.png", run).label.tolist()
    ['white']
    """
    support, query = Path(support).expanduser(), Path(query).expanduser()
    classes = example_files(support, labels)
    truths = {}
    if truth or is_table(query):
        truths = _truths(query, None if isinstance(truth, bool) else truth, classes)
        paths = all_paths(truths)
    elif table_of(support, labels):
        paths = _unlabelled(_query_files(query), classes, query)
    else:
        paths = _query_files(query, support)
    _check_rejection(classes, support, reject, threshold)
    classifier = _build_classifier(classes, run or default_run())
    threshold = _least_match(classifier, reject, threshold)

    rows = []
    starts = range(0, len(paths), _QUERIES_AT_ONCE)
    for start in progress(starts, "classifying", unit="batch"):
        rows += _classify_files(classifier, paths[start : start + _QUERIES_AT_ONCE])
    table = pd.DataFrame(rows, columns=["file", "error", *DETAILS])
    is_rejected = table.match < threshold
    table.insert(1, "label", table.guess.mask(is_rejected, NONE_OF_THESE))
    table.insert(2, "confidence", table.guess_confidence.mask(is_rejected))
    _warn_if_most_are_rejected(table.match, threshold)

    if truths:
        table = _scored(table, truths, classes)
    if math.isfinite(threshold):
        table.attrs["threshold"] = threshold
    return table if details else table.drop(columns=DETAILS)


def leave_one_out(
    folder: Path | str, run: Run | None = None, *, labels: Path | str | None = None
) -> pd.DataFrame:
    """Test a folder of examples, by classifying each picture from all the others.

    Parameters
    ----------
    folder : Path or str
        It holds a folder of examples for each class. Or it is a CSV file with the
        columns `file` and `label`.
    run : Run, optional
        By default, `default_run()`.
    labels : Path or str, optional
        Such a CSV file, for the pictures in `folder`.

    Returns
    -------
    DataFrame
        A row for each picture: its `file`, `label`, `predicted`, `confidence` and
        `correct`. A class of one picture competes for the others' pictures, but cannot
        be tested itself, so `attrs["untested"]` names it.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> from wmlib import fewshot
    >>> for name, greys in {"dark": (0, 10), "light": (245, 255)}.items():
    ...     Path("examples", name).mkdir(parents=True)
    ...     for grey in greys:
    ...         Image.new("L", (28, 28), grey).save(f"examples/{name}/{grey}.png")
    >>> (run,) = fewshot.train(fewshot.preset("smoke", method="nearest_mean"))
    >>> fewshot.leave_one_out("examples", run).predicted.tolist()
    ['dark', 'dark', 'light', 'light']
    """
    classes = example_files(folder, labels)
    untested = [name for name, files in classes.items() if len(files) == 1]
    if len(untested) == len(classes):
        raise WmlibError(
            f"every class in {folder} has 1 picture, and leaving one out needs 2: "
            "add pictures"
        )
    classifier = _build_classifier(classes, run or default_run())
    tested, logits = classifier.left_out()
    best = logits.softmax(-1).max(-1)
    chosen = best.indices.numpy()
    truths = classifier.examples.labels[tested]
    names = np.array(list(classes))
    table = pd.DataFrame(
        {
            "file": [classifier.examples.files[index] for index in tested],
            "label": names[truths],
            "predicted": names[chosen],
            "confidence": best.values.numpy(),
            "correct": chosen == truths,
        }
    )
    table.attrs["untested"] = untested
    return table


def _query_files(query: Path, support: Path | None = None) -> list[Path]:
    if query.is_file():
        return [query]
    paths = pictures_under(query)
    if not paths:
        raise WmlibError(
            f"there are no pictures at {query}: "
            "give a picture, or a folder that holds some"
        )
    if support and query.resolve().parent == support.resolve():
        raise WmlibError(
            f"{query} is one of the class folders in {support}, "
            "so it would match itself: move it out"
        )
    return paths


def _unlabelled(paths: list[Path], classes: Classes, query: Path) -> list[Path]:
    examples = {path.resolve() for path in all_paths(classes)}
    others = [path for path in paths if path.resolve() not in examples]
    if not others:
        raise WmlibError(
            f"every picture at {query} is a labelled example: "
            "give others, or test these with evaluate"
        )
    return others


def _truths(query: Path, labels: Path | str | None, classes: Classes) -> Classes:
    truths = labelled_files(query, labels)
    examples = {path.resolve() for path in all_paths(classes)}
    for path in all_paths(truths):
        if path.resolve() in examples:
            raise WmlibError(
                f"{path} is an example too, so it would match itself: "
                "score other pictures, or test these with evaluate"
            )
    return truths


def _check_rejection(
    classes: Classes, support: Path, reject: bool, threshold: float | None
) -> None:
    is_number = isinstance(threshold, Real) and math.isfinite(threshold)
    if threshold is not None and not is_number:
        raise WmlibError(f"threshold is {threshold!r}: give a number, such as 0.3")
    if (reject or is_number) and NONE_OF_THESE in classes:
        raise WmlibError(
            f"a class in {support} is named {NONE_OF_THESE!r}, "
            "like a rejected picture: rename it"
        )


def _build_classifier(classes: Classes, run: Run) -> Classifier:
    limit = MAX_PLACES_AS_MAPS if run.model.head.spatial else MAX_PLACES
    largest = max(len(files) for files in classes.values())
    if len(classes) * largest > limit:
        raise WmlibError(
            f"there are {len(classes):,} classes, with {largest:,} pictures in the "
            f"largest, and {run.config.method} takes a product of up to {limit:,}: "
            "use fewer pictures in the largest classes"
        )
    sample = sample_features(run.model, run.config)
    head_size(run.model.head, sample, len(classes), largest)  # it refuses too much
    examples = read_classes(classes, run.config.picture_size, run.config.colours)
    return Classifier(run, examples)


def _least_match(
    classifier: Classifier, reject: bool, threshold: float | None
) -> float:
    if threshold is not None:
        return threshold
    if not reject:
        return -math.inf
    if not classifier.calibrates_itself:
        print(
            f"Too few examples to learn when to reject ({FEWEST_TO_CALIBRATE}, in "
            "classes of two or more): the threshold is the one for "
            f"{classifier.run.config.dataset_name}, and may not suit these pictures.",
            file=sys.stderr,
        )
    return classifier.threshold() / classifier.scale


def _classify_files(classifier: Classifier, paths: list[Path]) -> list[dict[str, Any]]:
    """A row for each path. One that cannot be read does not stop the others."""
    config = classifier.run.config
    images = {}
    outcomes: dict[Path, dict[str, Any]] = {}
    for path in paths:
        try:
            images[path] = read_image(path, config.picture_size, config.colours)
        except WmlibError as error:
            outcomes[path] = {"error": str(error)}
    if images:
        stacked = np.stack(list(images.values()))
        features = head_features(stacked, classifier.run.model, cached=False)
        outcomes |= zip(images, _details(classifier, features), strict=True)
    return [{"file": str(path), **outcomes[path]} for path in paths]


def _details(classifier: Classifier, features: Tensor) -> Iterator[dict[str, Any]]:
    examples = classifier.examples
    nearest = classifier.nearest(features)
    for logits, example in zip(classifier.logits(features), nearest, strict=True):
        best, second = logits.argsort(descending=True, stable=True)[:2].tolist()
        confidences = logits.softmax(0)
        yield {
            "guess": examples.classes[best],
            "guess_confidence": confidences[best].item(),
            "runner_up": examples.classes[second],
            "runner_up_confidence": confidences[second].item(),
            "match": logits[best].item() / classifier.scale,
            "nearest_example": examples.files[example],
        }


def _warn_if_most_are_rejected(matches: pd.Series, threshold: float) -> None:
    rejected = (matches < threshold).sum()
    if matches.count() >= _FEWEST_TO_WARN and rejected > matches.count() / 2:
        warnings.warn(
            f"{rejected} of {matches.count()} pictures were rejected, with a match "
            f"below {threshold:.2f} (their median is {matches.median():.2f}). If they "
            "are of your classes, add examples that are more like them, such as other "
            "angles, or give a lower threshold",
            stacklevel=3,
        )


def _scored(table: pd.DataFrame, truths: Classes, classes: Classes) -> pd.DataFrame:
    """A picture of a class that has no examples is right only if it is rejected."""
    known = {folded(name): name for name in classes} | {name: name for name in classes}
    truth_of, expected = {}, {}
    for name, paths in truths.items():
        for file in map(str, paths):
            truth_of[file] = name
            expected[file] = known.get(name) or known.get(folded(name), NONE_OF_THESE)
    correct = (table.label == table.file.map(expected)).astype("boolean")
    table = table.assign(
        truth=table.file.map(truth_of), correct=correct.mask(table.error.notna())
    )
    table.attrs["unknown"] = [
        name for name, paths in truths.items() if expected[str(paths[0])] not in classes
    ]
    return table
