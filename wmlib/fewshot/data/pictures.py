"""Pictures in classes, and reading them from a folder of class folders."""

import os
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from wmlib.core.cache import digest
from wmlib.core.errors import WmlibError, check_count
from wmlib.core.files import natural_order, subfolders
from wmlib.core.images import (
    is_picture,
    on_paper,
    pictures_under,
    read_picture,
    warn_of_unread,
)
from wmlib.core.progress import progress

MAX_BYTES = 2**31  # of decoded pictures: 14,266 at 224 px
MAX_PICTURES = 100_000
MAX_SIZE = 1024

ClassFiles = Mapping[str, Sequence[Path]]  # the pictures of each class, by its name


@dataclass(frozen=True, eq=False, repr=False)
class Pictures:
    """Square pictures in classes, from which episodes are drawn.

    Attributes
    ----------
    images : array of shape (pictures, colours, size, size)
        Bytes, one class after another.
    classes : sequence of str
        The name of each class.
    counts : array of int
        The number of pictures in each class.
    files : sequence of str
        Where each picture came from.
    """

    images: np.ndarray
    classes: Sequence[str]
    counts: np.ndarray
    files: Sequence[str]

    def __repr__(self) -> str:
        return f"Pictures({len(self.images):,} in {len(self.classes):,} classes)"

    @cached_property
    def labels(self) -> np.ndarray:
        """Each picture's class, as an index into `classes`."""
        return np.repeat(np.arange(len(self.classes)), self.counts)

    @cached_property
    def starts(self) -> np.ndarray:
        """The index of each class's first picture."""
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def digest(self) -> str:
        """A short name for the content, which the cache goes by."""
        return digest(self.images, self.counts)

    @property
    def places(self) -> np.ndarray:
        """Each picture's place within its class, from 0."""
        return np.arange(len(self.images)) - self.starts[self.labels]

    def select(self, chosen: np.ndarray) -> "Pictures":
        """The pictures for which `chosen` is true. A class left empty is dropped."""
        kept = np.flatnonzero(chosen).tolist()
        labels, counts = np.unique(self.labels[kept], return_counts=True)
        classes = [self.classes[label] for label in labels.tolist()]
        files = [self.files[index] for index in kept]
        return Pictures(self.images[kept], classes, counts, files)


def read_image(path: Path, size: int, colours: int = 3) -> np.ndarray:
    """`(colours, size, size)` bytes, stretched to a square so nothing is cut off."""
    picture = on_paper(read_picture(path)).convert("RGB" if colours == 3 else "L")
    square = picture.resize((size, size), Image.Resampling.LANCZOS)
    return np.atleast_3d(np.asarray(square)).transpose(2, 0, 1)


def class_files(root: Path, fewest: int = 2) -> dict[str, list[Path]]:
    """The pictures of each class. Each folder in `root` is one."""
    if not root.is_dir():
        raise WmlibError(
            f"there is no folder {root}: "
            "give one that holds a folder of pictures for each class"
        )
    if strays := sorted(filter(is_picture, root.iterdir())):
        raise WmlibError(
            f"{strays[0]} is in no class's folder: "
            "lay pictures out as <class>/<picture>"
        )
    warn_of_unread(sorted(filter(Path.is_file, root.iterdir())))
    files: dict[str, list[Path]] = {}
    for folder in subfolders(root):
        paths = pictures_under(folder)
        if not paths:
            raise WmlibError(
                f"the class folder {folder} holds no pictures: "
                "add one, or remove the folder"
            )
        # macOS spells an accent as two characters, and other systems as one.
        name = unicodedata.normalize("NFC", folder.name)
        files.setdefault(name, []).extend(paths)
    if len(files) < fewest:
        raise WmlibError(
            f"{root} holds {len(files)} class folders, and {fewest} or more are "
            "needed: use <class>/<picture>"
        )
    return {name: files[name] for name in sorted(files, key=natural_order)}


def check_outside(out: Path, root: Path) -> None:
    """Refuse to put results where they would be taken for a class or an example."""
    places = [root, *subfolders(root)] if root.is_dir() else []  # some may be links
    if any(out.resolve().is_relative_to(place.resolve()) for place in places):
        raise WmlibError(
            f"{out} is among the pictures in {root}: give a folder outside it"
        )


def read_classes(files: ClassFiles, size: int, colours: int = 3) -> Pictures:
    paths = all_paths(files)
    check_room(paths, size, colours)
    images = np.empty((len(paths), colours, size, size), np.uint8)
    for index, path in enumerate(progress(paths, "reading pictures")):
        images[index] = read_image(path, size, colours)
    return in_classes(images, files)


def most_pictures(size: int, colours: int) -> int:
    """How many pictures of this size may be held in memory."""
    check_count("size", size, most=MAX_SIZE)
    return min(MAX_PICTURES, MAX_BYTES // (colours * size**2))


def check_room(paths: Sequence[Path], size: int, colours: int = 3) -> None:
    most = most_pictures(size, colours)
    if len(paths) > most:
        raise WmlibError(
            f"{os.path.commonpath(paths)} holds {len(paths):,} pictures, "
            f"and the limit at {size} px is {most:,}: use fewer"
        )


def all_paths(files: ClassFiles) -> list[Path]:
    return [path for paths in files.values() for path in paths]


def in_classes(images: np.ndarray, files: ClassFiles) -> Pictures:
    """The images that were read from these files, with their classes."""
    counts = np.array([len(paths) for paths in files.values()])
    return Pictures(images, list(files), counts, list(map(str, all_paths(files))))
