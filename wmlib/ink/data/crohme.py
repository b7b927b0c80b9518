"""CROHME's sets, read once and then kept in the cache.

The cache holds a set as two arrays. `points` is all of its strokes, end to end, and
`notes` is the bytes of a JSON text that says how to cut them up again.
"""

import json
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np

from wmlib.core.cache import REVISIONS, cached_array, digest
from wmlib.core.datasets import MissingDatasetError, find_dataset
from wmlib.core.errors import WmlibError, check_choice
from wmlib.ink.data.files import find_files
from wmlib.ink.data.inkml import read_inkml
from wmlib.ink.data.strokes import Ink, Symbol, normalised, resample

CROHME_SPLITS = ("train", "test2013", "test2014", "test2016", "test2019")
_POINT_SPACING = 0.1  # in sizes of a symbol


def crohme_folder(split: str) -> Path:
    check_choice("CROHME split", split, CROHME_SPLITS)
    folder = find_dataset("crohme2019" if split == "test2019" else "crohme") / split
    if not find_files(folder):
        raise MissingDatasetError(
            f"{folder} holds no InkML: put that set's files there, in any subfolders"
        )
    return folder


def load_crohme(split: str) -> list[Ink]:
    """A set's expressions, normalised. It warns of those that cannot be read."""
    paths = find_files(crohme_folder(split))
    sizes = [(path.name, path.stat().st_size) for path in paths]
    inks, skipped = _load(digest(REVISIONS["ink"], sizes), tuple(paths))
    if skipped:
        warnings.warn(
            f"{len(skipped)} of {len(paths)} files were skipped: {'; '.join(skipped)}",
            stacklevel=2,
        )
    return inks


@cache
def _load(key: str, paths: tuple[Path, ...]) -> tuple[list[Ink], list[str]]:
    """The inks, and why each of the other files was skipped."""
    pack = partial(_pack, paths)
    points = cached_array("ink", key, "points", pack)
    notes = cached_array("ink", key, "notes", pack)
    descriptions, skipped = json.loads(notes.tobytes())

    inks = []
    start = 0
    for name, tokens, symbol_fields, stroke_lengths in descriptions:
        strokes = []
        for length in stroke_lengths:
            strokes.append(points[start : start + length])
            start += length
        symbols = [
            Symbol(label, tuple(members), token)
            for label, members, token in symbol_fields
        ]
        inks.append(Ink(strokes, tuple(tokens), tuple(symbols), name))
    return inks, skipped


def _pack(paths: tuple[Path, ...]) -> dict[str, np.ndarray]:
    all_strokes, descriptions, skipped = [], [], []
    for path in paths:
        try:
            ink = normalised(read_inkml(path))
        except WmlibError as error:
            skipped.append(str(error).replace(str(path), path.name))
            continue
        strokes = [resample(stroke, _POINT_SPACING) for stroke in ink.strokes]
        all_strokes += strokes
        stroke_lengths = [len(stroke) for stroke in strokes]
        descriptions.append([ink.name, ink.tokens, ink.symbols, stroke_lengths])
    if not all_strokes:
        raise WmlibError(f"no file in {paths[0].parent} could be read: {skipped[0]}")
    notes = json.dumps([descriptions, skipped]).encode()
    return {
        "points": np.concatenate(all_strokes),
        "notes": np.frombuffer(notes, np.uint8),
    }
