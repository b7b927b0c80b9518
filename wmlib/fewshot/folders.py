"""The reader's own folders: classifying pictures from examples, and testing the examples on each other."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from wmlib.core.errors import WmlibError, check_choice
from wmlib.fewshot.backbones import DINOV2, has_dinov2
from wmlib.fewshot.config import RESNET18, Config
from wmlib.fewshot.data.features import extract_features
from wmlib.fewshot.data.pictures import Pictures, class_files, find_pictures, read_classes, read_image
from wmlib.fewshot.evaluation import ACCEPTED, queries_per_pass
from wmlib.fewshot.run import Run, load_run

NONE_OF_THESE = "none of these"
SHIPPED = Path(__file__).with_name("shipped")
# Of classes × the largest class's pictures, since smaller classes are padded to it. CTX holds a map for each.
MAX_PLACES, MAX_PLACES_AS_MAPS = 100_000, 5_000
_FEWEST_TO_CALIBRATE = 10


def default_run(backbone: str | None = None, backbone_file: Path | str | None = None) -> Run:
    """The method that did best on the validation classes of CIFAR-FS, ready trained: with DINOv2 if it can be had."""
    if backbone is None and not has_dinov2():
        print(f"The transformers extra is not installed, so this uses timm's {RESNET18}, not DINOv2.", file=sys.stderr)
    name = Config(backbone=backbone or (DINOV2 if has_dinov2() else RESNET18)).backbone
    check_choice("ready-trained backbone", name, (DINOV2, RESNET18))
    return load_run(SHIPPED / name, backbone_file=backbone_file)


class Classifier:
    """A run, and the examples that it compares queries with. `features` are the examples', if already known."""

    def __init__(self, run: Run, examples: Pictures, features: torch.Tensor | None = None) -> None:
        self.run, self.examples = run, examples
        self.features = run.features(examples.images) if features is None else features
        shape = (1, len(examples.classes), int(examples.counts.max()))
        self.support = self.features.new_zeros(*shape, *self.features.shape[1:])
        self.present = self.features.new_zeros(shape, dtype=torch.bool)
        self.support[0, examples.labels, examples.places] = self.features
        self.present[0, examples.labels, examples.places] = True
        self._batch = min(64, 8 * queries_per_pass(run.model, self.features, *shape[1:]))

    @torch.no_grad()
    def logits(self, features: torch.Tensor) -> torch.Tensor:
        score = self.run.model.from_features
        return torch.cat(
            [score(self.support, part[None], self.present)[0] for part in features.split(self._batch)]
        ).cpu()

    @torch.no_grad()
    def left_out(self) -> tuple[np.ndarray, torch.Tensor]:
        """The examples that are not alone in their class, and the logits of each against all the others."""
        labels, places = self.examples.labels, self.examples.places
        tested, parts = np.flatnonzero(self.examples.counts[labels] > 1), [torch.empty(0, self.present.shape[1])]
        for start in range(0, len(tested), self._batch):
            asked = tested[start : start + self._batch]
            present = self.present.repeat(len(asked), 1, 1)
            present[np.arange(len(asked)), labels[asked], places[asked]] = False
            parts.append(self.run.model.from_features(self.support, self.features[asked, None], present)[:, 0].cpu())
        return tested, torch.cat(parts)

    @property
    def calibrates_itself(self) -> bool:
        return self.examples.counts[self.examples.counts > 1].sum() >= _FEWEST_TO_CALIBRATE

    def thresholds(self) -> np.ndarray:
        """For each class, the logit below which its best match is none of these.

        The run's thresholds say how it rises with the shots. They are then shifted until they
        would accept 95% of the examples, each left out in turn, if there are enough to tell.
        """
        shots = sorted(self.run.thresholds, reverse=True)

        def stored(counts: np.ndarray) -> np.ndarray:
            return np.interp(1 / counts, 1 / np.array(shots), [self.run.thresholds[shot] for shot in shots])

        counts = self.examples.counts
        if not self.calibrates_itself:
            return stored(counts)
        tested, logits = self.left_out()
        best, chosen = (part.numpy() for part in logits.max(-1))
        margins = best - stored(counts[chosen] - (chosen == self.examples.labels[tested]))
        return stored(counts) + np.quantile(margins, 1 - ACCEPTED, method="weibull")  # unbiased for a new picture


def classify(support: Path | str, query: Path | str, run: Run | None = None, reject: bool = False) -> pd.DataFrame:
    """A row for each picture under `query`: `file`, `label` and `confidence`, or else why not, in `error`.

    `support` holds a folder of examples for each class. With `reject`, a picture unlike all of
    them is labelled "none of these", and has no confidence.
    """
    classes, query = class_files(Path(support).expanduser()), Path(query).expanduser()
    if not (paths := [query] if query.is_file() else find_pictures(query)):
        raise WmlibError(f"there are no pictures at {query}: give a picture, or a folder that holds some")
    if reject and NONE_OF_THESE in classes:
        raise WmlibError(f"a class in {support} is named {NONE_OF_THESE!r}, like a rejected picture: rename it")
    classifier = _classifier(classes, run)
    if reject and not classifier.calibrates_itself:
        print(
            f"Too few examples to learn when to reject ({_FEWEST_TO_CALIBRATE}, in classes of two or more): the "
            f"threshold is the one for {classifier.run.config.dataset_name}, and may not suit these pictures.",
            file=sys.stderr,
        )
    thresholds = classifier.thresholds() if reject else np.full(len(classes), -np.inf)
    rows = []
    for start in tqdm(range(0, len(paths), 32), desc="classifying", unit="batch", delay=2, leave=False):
        rows += _classify_files(classifier, paths[start : start + 32], thresholds)
    return pd.DataFrame(rows, columns=["file", "label", "confidence", "error"])


def leave_one_out(folder: Path | str, run: Run | None = None) -> pd.DataFrame:
    """Classify each picture from all the others: its `file`, `label`, `predicted`, `confidence` and `correct`.

    A class of one picture competes for the others' pictures. It cannot be tested, so `attrs["untested"]` names it.
    """
    classes = class_files(Path(folder).expanduser())
    untested = [name for name, files in classes.items() if len(files) == 1]
    if len(untested) == len(classes):
        raise WmlibError(f"every class in {folder} has 1 picture, and leaving one out needs 2: add pictures")
    classifier = _classifier(classes, run)
    tested, logits = classifier.left_out()
    confidence, chosen = (part.numpy() for part in logits.softmax(-1).max(-1))
    names, labels = np.array(list(classes)), classifier.examples.labels[tested]
    table = pd.DataFrame({"file": np.array(classifier.examples.files)[tested], "label": names[labels]})
    table = table.assign(predicted=names[chosen], confidence=confidence, correct=chosen == labels)
    table.attrs["untested"] = untested
    return table


def confusions(table: pd.DataFrame) -> pd.DataFrame:
    """From `leave_one_out`: how many `pictures` of a `label`, out `of` how many, were taken for another class."""
    mistakes = table[~table.correct].groupby(["label", "predicted"]).size().rename("pictures").reset_index()
    mistakes["of"] = mistakes.label.map(table.label.value_counts())
    return mistakes.sort_values("pictures", ascending=False, kind="stable", ignore_index=True)


def _classifier(classes: dict[str, list[Path]], run: Run | None) -> Classifier:
    run = run or default_run()
    limit, largest = MAX_PLACES_AS_MAPS if run.model.head.spatial else MAX_PLACES, max(map(len, classes.values()))
    if len(classes) * largest > limit:
        raise WmlibError(
            f"there are {len(classes):,} classes, with {largest:,} pictures in the largest, and {run.config.method} "
            f"takes a product of up to {limit:,}: use fewer pictures in the largest classes"
        )
    return Classifier(run, read_classes(classes, run.config.picture_size, run.config.colours))


def _classify_files(classifier: Classifier, paths: list[Path], thresholds: np.ndarray) -> list[dict[str, object]]:
    config, model = classifier.run.config, classifier.run.model
    rows: list[dict[str, object]] = [{"file": str(path)} for path in paths]
    images = []
    for row, path in zip(rows, paths, strict=True):
        try:
            images.append(read_image(path, config.picture_size, config.colours))
        except WmlibError as error:
            row["error"] = str(error)
    if images:
        logits = classifier.logits(extract_features(np.stack(images), model.backbone, model.head.spatial))
        for row, scores in zip([row for row in rows if "error" not in row], logits, strict=True):
            best = int(scores.argmax())
            if scores[best] < thresholds[best]:
                row["label"] = NONE_OF_THESE
            else:
                row.update(label=classifier.examples.classes[best], confidence=scores.softmax(0)[best].item())
    return rows
