"""A stimulus set: pictures of objects, each of which can be shown at four places.

A category (car) has identities (one particular car), and an identity has views.
Some views and some identities are held out of training, and are called novel.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd

from wmlib.core.cache import REVISIONS, cached_array, digest
from wmlib.core.errors import WmlibError, check_choice, check_count
from wmlib.core.settings import Settings
from wmlib.nback.data.meshes import is_mesh, open_scene
from wmlib.nback.data.render import direction
from wmlib.nback.data.sources import (
    PICTURE_SIZE,
    Catalogue,
    View,
    eth80_catalogue,
    folder_catalogue,
    rendered_catalogue,
)

PLACES = ("top left", "top right", "bottom left", "bottom right")
BUILT_IN = ("renders", "repainted")  # in the second, paint changes from view to view
BLANK = -1  # stands for a stimulus where the screen is black
SPLITS = ("train", "validation", "novel_view", "novel_identity")
NOVEL_DEGREES = 15  # the least angle between a held-out view and a training view
MIN_VIEWS = 4  # two to train on, one to validate, one novel
MIN_IDENTITIES = 2  # a non-match within a category needs two
MAX_PICTURES = 20_000  # their cached features take 16 GB of disk
_PICTURES_PER_ENTRY = 1000  # of the cache, which copies an entry as it writes it
# A large artefact, an animal, a small artefact and a fruit.
_ETH80_CATEGORIES = ("car", "cow", "cup", "pear")


@dataclass(frozen=True)
class StimulusConfig(Settings):
    """Which pictures a model sees."""

    dataset: Annotated[
        str,
        "renders or repainted (both built in), eth80, "
        "or a folder of <category>/<identity>: pictures or a mesh",
    ] = "renders"
    categories: Annotated[
        tuple[str, ...], "The categories to use. By default all, or four of ETH-80's"
    ] = ()
    identities: Annotated[
        int | None,
        "Training identities a category. By default 2, or all a folder can spare",
    ] = None
    novel_identities: Annotated[
        int, "Identities in each category that training never sees: 0, or 2 or more"
    ] = 2
    views: Annotated[int, "Views of each built-in object or mesh"] = 40
    stimulus_seed: Annotated[
        int, "Seeds the built-in shapes and the choice of held-out views"
    ] = 0
    up: Annotated[
        str,
        "The axis that points up in mesh files: x, y (as in ShapeNet and glTF) or z",
    ] = "y"

    def __post_init__(self) -> None:
        # A frozen dataclass can set its own fields only in this way.
        object.__setattr__(self, "dataset", str(self.dataset))
        object.__setattr__(self, "categories", tuple(dict.fromkeys(self.categories)))
        if self.dataset == "eth80" and not self.categories:
            object.__setattr__(self, "categories", _ETH80_CATEGORIES)
        if self.dataset == "eth80" and self.identities is None:
            object.__setattr__(self, "identities", MIN_IDENTITIES)

        if self.identities is not None:
            check_count("identities", self.identities, least=MIN_IDENTITIES)
        if self.novel_identities != 0:
            name = "novel_identities, unless it is 0,"
            check_count(name, self.novel_identities, least=MIN_IDENTITIES)
        check_count("views", self.views, least=MIN_VIEWS)
        check_count("stimulus_seed", self.stimulus_seed, least=0)
        check_choice("up", self.up, ("x", "y", "z"))

    @property
    def is_folder(self) -> bool:
        """Whether the dataset is a folder of the reader's own."""
        return self.dataset not in (*BUILT_IN, "eth80")


@dataclass(frozen=True, eq=False)
class Stimuli:
    """Pictures of objects and their labels, as `load_stimuli` gives them.

    A stimulus is a picture at one of four places on a black screen. Stimulus number
    `4 * p + place` is picture `p` at that place.

    Attributes
    ----------
    pictures : ndarray
        `(pictures, 112, 112, 3)` bytes. An identity's pictures are adjacent.
    picture_labels : DataFrame
        A row for each picture: `category`, `identity`, `view` (its number),
        `view_name`, the camera's `polar` and `azimuth` if known, and `split`.
    files_digest : str
        A digest of the files that the pictures came from, if any. Unlike one of their
        pixels, it stays the same when a library that decodes them is updated.
    """

    pictures: np.ndarray
    picture_labels: pd.DataFrame
    files_digest: str = ""

    @cached_property
    def labels(self) -> pd.DataFrame:
        """A row for each stimulus: its picture's labels, and its `location`."""
        repeated = self.picture_labels.index.repeat(len(PLACES))
        rows = self.picture_labels.loc[repeated].reset_index(drop=True)
        rows["location"] = PLACES * len(self.pictures)
        return rows.rename_axis("stimulus")

    @cached_property
    def digest(self) -> str:
        """A short name that changes whenever a pixel or a label does."""
        labels = self.picture_labels[["category", "identity", "view", "split"]]
        return digest(self.pictures, labels.to_dict("list"))

    @property
    def splits(self) -> list[str]:
        """The splits that have pictures, out of `SPLITS`."""
        present = set(self.picture_labels.split.unique())
        return [split for split in SPLITS if split in present]

    def images(self, stimulus: np.ndarray) -> np.ndarray:
        """What the screen shows: `(*stimulus.shape, 3, 224, 224)` from 0 to 1."""
        numbers = np.ravel(stimulus)
        picture, place = np.divmod(numbers, len(PLACES))
        row, column = np.divmod(place, 2)
        channels_first = self.pictures[picture].transpose(0, 3, 1, 2)

        # The axes are screen, colour, the quadrant's row, y, its column, and x.
        shape = (len(numbers), 3, 2, PICTURE_SIZE, 2, PICTURE_SIZE)
        screens = np.zeros(shape, np.float32)
        screens[np.arange(len(numbers)), :, row, :, column] = channels_first
        screens[numbers == BLANK] = 0
        side = 2 * PICTURE_SIZE
        return screens.reshape(*np.shape(stimulus), 3, side, side) / 255


def load_stimuli(config: StimulusConfig) -> Stimuli:
    """Render or read the pictures that a configuration asks for, and split them.

    Parameters
    ----------
    config : Config
        An `nback.Config`, or its `stimuli`. The settings that count are `dataset`,
        `categories`, `identities`, `novel_identities`, `views`, `stimulus_seed` and
        `up`.

    Returns
    -------
    Stimuli
        At most 20,000 pictures. Each is in one split: `train`, `validation`,
        `novel_view` (a new view of a training identity) or `novel_identity`.

    Examples
    --------
    >>> from wmlib import nback
    >>> stimuli = nback.load_stimuli(nback.preset("smoke"))
    >>> stimuli.pictures.shape
    (24, 112, 112, 3)
    >>> stimuli.labels.loc[5, ["identity", "location"]].tolist()
    ['car/car1', 'top right']
    >>> stimuli.images([5, 6]).shape
    (2, 3, 224, 224)
    """
    return _rendered(config) if config.dataset in BUILT_IN else _from_files(config)


def picture_labels(config: StimulusConfig) -> pd.DataFrame:
    """Those that `load_stimuli` would give. No picture is read or rendered."""
    _, labels = _choose_views(_catalogue(config), config)
    return labels


@lru_cache(maxsize=4)
def _rendered(config: StimulusConfig) -> Stimuli:
    """Rendering takes seconds, so the cache saves every process from doing it again."""
    views, labels = _choose_views(_catalogue(config), config)
    key = digest(labels.to_csv(), config.stimulus_seed, REVISIONS["nback"])
    if config.dataset != "renders":
        key = digest(key, config.dataset)

    def render(block: slice) -> dict[str, np.ndarray]:
        return {"renders": _draw(views[block])}

    pictures = _empty_pictures(len(views))
    for start in range(0, len(views), _PICTURES_PER_ENTRY):
        block = slice(start, start + _PICTURES_PER_ENTRY)
        entry = digest(key, start)
        compute = partial(render, block)
        pictures[block] = cached_array("pictures", entry, "renders", compute)
    return Stimuli(pictures, labels)


def _from_files(config: StimulusConfig) -> Stimuli:
    views, labels = _choose_views(_catalogue(config), config)
    files = [view.file for view in views if view.file]
    distinct_files = list(dict.fromkeys(files))  # the views of a mesh share its file
    for file in filter(is_mesh, distinct_files):
        open_scene(file)  # refuse a bad mesh before any is rendered
    pictures = _draw(views)
    contents = {file: digest(file.read_bytes()) for file in distinct_files}
    files_digest = digest([contents[file] for file in files], labels.identity.tolist())
    return Stimuli(pictures, labels, files_digest)


def _draw(views: list[View]) -> np.ndarray:
    pictures = _empty_pictures(len(views))
    for number, view in enumerate(views):
        pictures[number] = view.draw()
    return pictures


def _empty_pictures(count: int) -> np.ndarray:
    return np.empty((count, PICTURE_SIZE, PICTURE_SIZE, 3), np.uint8)


def _check_size(pictures: int) -> None:
    if pictures > MAX_PICTURES:
        raise WmlibError(
            f"over {MAX_PICTURES:,} pictures were asked for: "
            "use fewer categories, identities or views"
        )


# Choosing the pictures, and their splits


class _Label(NamedTuple):
    category: str
    identity: str
    view: int
    view_name: str
    polar: float
    azimuth: float
    split: str


def _catalogue(config: StimulusConfig) -> Catalogue:
    if config.dataset in BUILT_IN:
        identities = (config.identities or MIN_IDENTITIES) + config.novel_identities
        _check_size(identities * config.views)
        repainted = config.dataset == "repainted"
        return rendered_catalogue(
            identities, config.views, config.stimulus_seed, repainted
        )
    if config.dataset == "eth80":
        return eth80_catalogue()
    _check_size(config.views)
    return folder_catalogue(Path(config.dataset).expanduser(), config.views, config.up)


def _choose_views(
    catalogue: Catalogue, config: StimulusConfig
) -> tuple[list[View], pd.DataFrame]:
    """The views that will be shown, and a row of labels for each."""
    chosen, labels = [], []
    for category in _choose_categories(catalogue, config):
        trained, novel = _choose_identities(list(catalogue[category]), category, config)
        for name in trained + novel:
            identity = f"{category}/{name}"
            views = catalogue[category][name]()
            _check_size(len(views))
            splits = _split_views(views, identity, config, is_novel=name in novel)
            for number, split in sorted(splits.items()):
                view = views[number]
                polar, azimuth = view.angles or (np.nan, np.nan)
                chosen.append(view)
                labels.append(
                    _Label(category, identity, number, view.name, polar, azimuth, split)
                )
            _check_size(len(chosen))
    return chosen, pd.DataFrame(labels)


def _choose_categories(catalogue: Catalogue, config: StimulusConfig) -> tuple[str, ...]:
    for category in config.categories:
        check_choice(f"category of {config.dataset}", category, catalogue)
    categories = config.categories or tuple(catalogue)
    if len(categories) < 2:
        raise WmlibError(
            f"{config.dataset} gives {len(categories)} categories: "
            "give 2 or more, as <category>/<identity>/<view>"
        )
    return categories


def _choose_identities(
    names: list[str], category: str, config: StimulusConfig
) -> tuple[list[str], list[str]]:
    """The first identities, which train, and the next, which are novel."""
    novel = config.novel_identities
    trained = config.identities or max(MIN_IDENTITIES, len(names) - novel)
    if len(names) < trained + novel:
        raise WmlibError(
            f"{config.dataset}/{category} has {len(names)} identities, "
            f"too few for {trained} training and {novel} novel ones: "
            "add some, or ask for fewer (--identities 2 --novel-identities 0)"
        )
    return names[:trained], names[trained : trained + novel]


def _split_views(
    views: list[View], identity: str, config: StimulusConfig, is_novel: bool
) -> dict[int, str]:
    """The split of one identity's views, by their numbers.

    Of the views that lie well apart, a sixth are novel and an eighth are for
    validation. Training takes every view that is close to none of those.
    """
    if len(views) < MIN_VIEWS:
        raise WmlibError(
            f"{config.dataset}/{identity} has {len(views)} views: "
            f"give each identity {MIN_VIEWS} or more pictures"
        )
    cameras = _cameras(views)
    rng = np.random.default_rng(config.stimulus_seed)
    shuffled = rng.permutation(len(views)).tolist()
    apart: list[int] = []
    is_close_to_one = np.zeros(len(views), bool)
    for view in shuffled:
        if not is_close_to_one[view]:
            apart.append(view)
            is_close_to_one[_close_to([view], cameras)] = True
    if len(apart) < MIN_VIEWS:
        raise WmlibError(
            f"{config.dataset}/{identity} has {len(apart)} views that lie "
            f"{NOVEL_DEGREES}° apart: give each identity {MIN_VIEWS} or more"
        )

    novel_count = max(1, round(len(apart) / 6))
    validation_count = max(1, round(len(apart) / 8))
    held_out = apart[: novel_count + validation_count]
    barred = set(_close_to(held_out, cameras))
    training = [view for view in shuffled if view not in barred]
    if is_novel:  # it is shown from training views, so that only its identity is new
        return dict.fromkeys(training[: max(2, novel_count)], "novel_identity")
    return {
        **dict.fromkeys(training, "train"),
        **dict.fromkeys(held_out[:novel_count], "novel_view"),
        **dict.fromkeys(held_out[novel_count:], "validation"),
    }


def _cameras(views: list[View]) -> np.ndarray | None:
    """`(views, xyz)` directions, if every view's angles are known."""
    if not all(view.angles for view in views):
        return None
    polar, azimuth = np.array([view.angles for view in views]).T
    return direction(polar, azimuth)


def _close_to(views: list[int], cameras: np.ndarray | None) -> list[int]:
    """These views, and any others that are less than `NOVEL_DEGREES` from one."""
    if cameras is None:
        return views
    cosines = cameras @ cameras[views].T
    is_close = cosines > np.cos(np.radians(NOVEL_DEGREES - 1e-6))
    return np.flatnonzero(is_close.any(axis=1)).tolist()
