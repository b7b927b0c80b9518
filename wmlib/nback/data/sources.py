"""Where pictures come from: the built-in objects, the reader's folder, or ETH-80.

Each source gives a catalogue, in which `catalogue[category][identity]()` lists the
views of one object. No picture is read or rendered until a view's `draw` is called.
"""

import re
import warnings
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wmlib.core.datasets import find_dataset
from wmlib.core.errors import WmlibError
from wmlib.core.files import files_under, is_hidden, natural_order, subfolders
from wmlib.core.images import is_picture, read_square, warn_of_unread
from wmlib.nback.data.meshes import is_mesh, is_unread_mesh, read_mesh
from wmlib.nback.data.objects import CATEGORIES, build_object, repainted_object
from wmlib.nback.data.render import Mesh, render

PICTURE_SIZE = 112
_MOST_NAMED = 5  # files in one warning
_GOLDEN_ANGLE = 137.508
_HIGHEST_CAMERA, _LOWEST_CAMERA = 40, 85  # degrees from overhead
_ANGLES = re.compile(r"(?:^|[-_ ])(?P<polar>\d{3})-(?P<azimuth>\d{3})$")
_ETH80_NAME = re.compile(r"(?P<identity>(?P<category>[a-z]+)\d+)-\d{3}-\d{3}")


class View(NamedTuple):
    name: str
    angles: tuple[float, float] | None  # polar and azimuth in degrees, if known
    draw: Callable[[], np.ndarray]
    file: Path | None = None


# Views are listed on demand, since a folder may hold far more meshes than are used.
Identities = dict[str, Callable[[], list[View]]]
Catalogue = dict[str, Identities]


def rendered_catalogue(
    identities: int, views: int, seed: int, repainted: bool = False
) -> Catalogue:
    """The built-in objects, each in its own paint, or `repainted` for every view."""
    # An object's views are drawn one after another, so it is built only once.
    build = lru_cache(maxsize=1)(build_object)
    catalogue: Catalogue = {category: {} for category in CATEGORIES}
    for category in CATEGORIES:
        for number in range(identities):
            if repainted:
                in_view = partial(repainted_object, category, number, seed)
                list_views = partial(_repainted_views, in_view, views)
            else:
                mesh = partial(build, category, number, seed)
                list_views = partial(_mesh_views, mesh, views)
            catalogue[category][f"{category}{number + 1}"] = list_views
    return catalogue


def _repainted_views(mesh: Callable[[int], Mesh], count: int) -> list[View]:
    return [
        _mesh_view(partial(mesh, number), angles)
        for number, angles in enumerate(_cameras(count))
    ]


def folder_catalogue(root: Path, views: int = 40, up: str = "y") -> Catalogue:
    """The objects in `root/<category>/<identity>`.

    An identity is a folder of pictures, a mesh, or a folder with a mesh at any depth,
    as in ShapeNet. Warnings name the pictures and models that are passed over.
    """
    if not root.is_dir():
        raise WmlibError(
            f"there is no folder {root}: "
            "give renders, repainted, eth80 or a folder of <category>/<identity>/<view>"
        )
    files = files_under(root, lambda path: True)
    warn_of_unread(files)
    _warn_passed_over(
        [path for path in files if is_unread_mesh(path)],
        "such models are not read, so export them as OBJ, PLY, STL or GLB",
    )
    outside = [path for path in files if path.parent == root]
    misplaced = [path for path in outside if is_picture(path) or is_mesh(path)]

    read = lru_cache(maxsize=1)(read_mesh)
    catalogue: Catalogue = {}
    for category in subfolders(root):
        meshes = _mesh_files(category)
        if meshes:
            catalogue[category.name] = {
                identity: partial(_mesh_views, partial(read, file, up), views, file)
                for identity, file in meshes.items()
            }
        else:
            catalogue[category.name] = _photographed_identities(category)
            misplaced += _pictures_too_deep(category)
    _warn_passed_over(misplaced, "only <category>/<identity>/<view> is read")
    return catalogue


def _warn_passed_over(paths: list[Path], reason: str) -> None:
    if not paths:
        return
    names = ", ".join(str(path) for path in paths[:_MOST_NAMED])
    if len(paths) > _MOST_NAMED:
        names += f" and {len(paths) - _MOST_NAMED:,} more"
    warnings.warn(f"passed over {names}: {reason}", stacklevel=2)


def eth80_catalogue() -> Catalogue:
    """ETH-80, as `car/car1/066-063.jpg` or as the publisher's `car1-066-063.png`."""
    files: dict[tuple[str, str], list[Path]] = {}
    for path in sorted(find_dataset("eth80").rglob("*"), key=natural_order):
        if is_picture(path) and _ANGLES.search(path.stem):
            files.setdefault(_eth80_object(path), []).append(path)

    catalogue: Catalogue = {category: {} for category, _ in sorted(files)}
    for category, identity in sorted(files, key=lambda names: natural_order(names[1])):
        catalogue[category][identity] = partial(_file_views, files[category, identity])
    return catalogue


def _eth80_object(path: Path) -> tuple[str, str]:
    """The category and the identity, from the file's name or else from its folders."""
    name = _ETH80_NAME.fullmatch(path.stem)
    if name:
        return name["category"], name["identity"]
    return path.parent.parent.name, path.parent.name


# Meshes


def _mesh_views(
    mesh: Callable[[], Mesh], count: int, file: Path | None = None
) -> list[View]:
    return [_mesh_view(mesh, angles, file) for angles in _cameras(count)]


def _mesh_view(
    mesh: Callable[[], Mesh], angles: tuple[int, int], file: Path | None = None
) -> View:
    polar, azimuth = angles

    def draw() -> np.ndarray:
        return render(mesh(), polar, azimuth, PICTURE_SIZE)

    return View(f"{polar:03}-{azimuth:03}", angles, draw, file)


@cache
def _cameras(count: int) -> list[tuple[int, int]]:
    """Angles on a spiral, which covers a band around the object evenly."""
    top = np.cos(np.radians(_HIGHEST_CAMERA))
    bottom = np.cos(np.radians(_LOWEST_CAMERA))
    cameras = []
    for number, height in enumerate(np.linspace(top, bottom, count)):
        polar = round(np.degrees(np.arccos(height)))
        azimuth = round(_GOLDEN_ANGLE * number + 30) % 360
        cameras.append((polar, azimuth))
    return cameras


def _mesh_files(category: Path) -> dict[str, Path]:
    """Each identity's mesh, if any. Pictures beside meshes are their textures."""
    files: dict[str, Path] = {}
    for path in filter(is_mesh, category.rglob("*")):
        names = path.relative_to(category).parts
        if any(is_hidden(name) for name in names):
            continue
        identity = path.stem if path.parent == category else names[0]
        if identity in files:
            raise WmlibError(
                f"{files[identity]} and {path} are both the identity {identity}: "
                "keep one mesh for each"
            )
        files[identity] = path
    if not files:
        return {}

    bare = [folder for folder in subfolders(category) if folder.name not in files]
    has_loose_files = any(path.parent == category for path in files.values())
    if bare and not has_loose_files:
        raise WmlibError(
            f"{bare[0]} has no mesh, as the other identities of {category} do: "
            "add one, or move it away"
        )
    _warn_passed_over(bare, "beside meshes, such a folder is taken for their textures")
    return {identity: files[identity] for identity in sorted(files, key=natural_order)}


# Pictures


def _photographed_identities(category: Path) -> Identities:
    strays = _pictures(category)
    if strays:
        raise WmlibError(
            f"{strays[0]} is in no identity's folder: "
            "lay pictures out as <category>/<identity>/<view>"
        )
    return {
        identity.name: partial(_file_views, _pictures(identity))
        for identity in subfolders(category)
    }


def _pictures(folder: Path) -> list[Path]:
    return sorted(filter(is_picture, folder.iterdir()), key=natural_order)


def _pictures_too_deep(category: Path) -> list[Path]:
    """The pictures in folders inside an identity's folder, other than masks."""
    pictures = files_under(category, is_picture)
    masks = {_mask_file(path) for path in pictures}
    deep = [path for path in pictures if path.parent.parent != category]
    return [path for path in deep if path not in masks]


def _file_views(paths: list[Path]) -> list[View]:
    return [_file_view(path) for path in paths]


def _file_view(path: Path) -> View:
    ending = _ANGLES.search(path.stem)
    angles = (int(ending["polar"]), int(ending["azimuth"])) if ending else None
    return View(path.stem, angles, partial(_read_masked, path), path)


def _read_masked(path: Path) -> np.ndarray:
    """The picture, with its background in black if it has a mask, as ETH-80's do."""
    picture = read_square(path, PICTURE_SIZE)
    mask = _mask_file(path)
    if not mask.exists():
        return picture
    is_object = read_square(mask, PICTURE_SIZE) > 127
    return picture * is_object


def _mask_file(picture: Path) -> Path:
    return picture.parent / "maps" / f"{picture.stem}-map.png"
