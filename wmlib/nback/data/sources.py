"""Where pictures come from. Every source gives a catalogue: category -> identity -> its views."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wmlib.core.datasets import find_dataset
from wmlib.core.errors import WmlibError
from wmlib.core.images import is_picture, natural_order, read_square, subfolders
from wmlib.nback.data.objects import CATEGORIES, build_object
from wmlib.nback.data.render import render

PICTURE_SIZE = 112
_ANGLES = re.compile(r"(?:^|[-_ ])(\d{3})-(\d{3})$")
_ETH80_NAME = re.compile(r"(([a-z]+)\d+)-\d{3}-\d{3}")


class View(NamedTuple):
    name: str
    angles: tuple[float, float] | None  # polar and azimuth in degrees, where they are known
    draw: Callable[[], np.ndarray]
    file: Path | None = None


Catalogue = dict[str, dict[str, list[View]]]


def rendered_catalogue(identities: int, views: int, seed: int) -> Catalogue:
    """The views lie on a golden-angle spiral, which covers the band from 40° to 85° evenly."""
    heights = np.linspace(np.cos(np.radians(40)), np.cos(np.radians(85)), views)
    angles = [(round(np.degrees(np.arccos(z))), round(137.508 * k + 30) % 360) for k, z in enumerate(heights)]
    catalogue: Catalogue = {category: {} for category in CATEGORIES}
    for category, members in catalogue.items():
        for number in range(identities):
            mesh = build_object(category, number, seed)
            members[f"{category}{number + 1}"] = [
                View(f"{polar:03}-{azimuth:03}", (polar, azimuth), partial(render, mesh, polar, azimuth, PICTURE_SIZE))
                for polar, azimuth in angles
            ]
    return catalogue


def folder_catalogue(root: Path) -> Catalogue:
    """Reads `<category>/<identity>/<view>`. Hidden files, and files that are no pictures, are passed over."""
    if not root.is_dir():
        raise WmlibError(f"there is no folder {root}: give renders, eth80 or a folder of <category>/<identity>/<view>")
    catalogue: Catalogue = {}
    for category in subfolders(root):
        if stray := _pictures(category):
            raise WmlibError(f"{stray[0]} is in no identity's folder: lay pictures out as <category>/<identity>/<view>")
        catalogue[category.name] = {
            identity.name: [_file_view(path) for path in _pictures(identity)] for identity in subfolders(category)
        }
    return catalogue


def eth80_catalogue() -> Catalogue:
    """Reads `car/car1/066-063.jpg`, or the publisher's `car1-066-063.png` in any folders, masks in `maps/`."""
    found: Catalogue = defaultdict(lambda: defaultdict(list))
    for path in sorted(find_dataset("eth80").rglob("*"), key=natural_order):
        if is_picture(path) and _ANGLES.search(path.stem):
            named = _ETH80_NAME.fullmatch(path.stem)
            identity, category = named.groups() if named else (path.parent.name, path.parent.parent.name)
            found[category][identity].append(_file_view(path))
    return {
        category: {name: found[category][name] for name in sorted(found[category], key=natural_order)}
        for category in sorted(found)
    }


def _file_view(path: Path) -> View:
    named = _ANGLES.search(path.stem)
    return View(path.stem, (int(named[1]), int(named[2])) if named else None, partial(_read_masked, path), path)


def _read_masked(path: Path) -> np.ndarray:
    picture, mask = read_square(path, PICTURE_SIZE), path.parent / "maps" / f"{path.stem}-map.png"
    return picture * (read_square(mask, PICTURE_SIZE) > 127) if mask.exists() else picture


def _pictures(folder: Path) -> list[Path]:
    return sorted(filter(is_picture, folder.iterdir()), key=natural_order)
