"""Which of your pictures are of which class: by their folders, or by a table."""

import os
import unicodedata
from collections import defaultdict
from pathlib import Path

from wmlib.core.errors import WmlibError
from wmlib.core.files import natural_order
from wmlib.core.images import is_picture, pictures_under
from wmlib.core.tables import find_column, read_table
from wmlib.fewshot.data.episodes import MAX_WAY
from wmlib.fewshot.data.pictures import class_files

Classes = dict[str, list[Path]]

_FOR_FILES = [("file", "filename", "file name"), ("path", "image", "picture", "photo")]
_FOR_LABELS = [("label", "class"), ("category", "truth")]


def example_files(source: Path | str, labels: Path | str | None = None) -> Classes:
    """The examples of each class, if they are enough to choose among."""
    classes = labelled_files(source, labels, fewest=2)
    if len(classes) > MAX_WAY:
        raise WmlibError(
            f"{source} holds {len(classes):,} classes, and the limit is {MAX_WAY:,}: "
            "use fewer"
        )
    return classes


def labelled_files(
    source: Path | str, labels: Path | str | None = None, fewest: int = 1
) -> Classes:
    """`source` is a folder of class folders, a table, or the folder of `labels`."""
    source = Path(source).expanduser()
    table = table_of(source, labels)
    if table is None:
        classes = class_files(source, fewest)
        if {name.lower() for name in classes} - {"val", "validation"} == {
            "train",
            "test",
        }:
            raise WmlibError(
                f"the folders in {source} are splits, not classes: give one of them"
            )
        return classes
    classes = _read_labels(table, table.parent if table == source else source)
    if len(classes) < fewest:
        raise WmlibError(
            f"{table} labels pictures of {len(classes)} classes, "
            f"and {fewest} or more are needed"
        )
    return classes


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv") and not path.is_dir()


def table_of(source: Path, labels: Path | str | None = None) -> Path | None:
    """The table that labels `source`, unless its folders do."""
    if labels and not source.is_dir():
        raise WmlibError(
            f"{source} is no folder: give that of the pictures which {labels} labels"
        )
    if labels:
        return Path(labels).expanduser()
    if is_table(source):
        return source
    beside = source / "labels.csv"
    return (
        beside if beside.is_file() and any(map(is_picture, source.iterdir())) else None
    )


def _read_labels(path: Path, folder: Path) -> Classes:
    """A row with no label is a picture that is yet to be labelled."""
    if not path.is_file():
        raise WmlibError(f"there is no file {path}: give a CSV file of file,label")
    table = read_table(path, missing=[""])
    columns = []
    for groups in _FOR_FILES, _FOR_LABELS:
        found = filter(None, (find_column(table, *names) for names in groups))
        columns.append(next(found, None))
    if None in columns:
        raise WmlibError(
            f"{path} needs a first row that names its columns: "
            "call one of them file, and another label"
        )

    pictures = _by_name(folder)
    label_of: dict[Path, tuple[str, int]] = {}
    spellings: dict[str, str] = {}
    for line, name, label in table[columns].fillna("").itertuples():
        if not label:
            continue
        where = f"{path}, line {line}"
        # A pasted no-break space would otherwise make a second class that looks alike.
        label = " ".join(unicodedata.normalize("NFC", label).split())
        if spellings.setdefault(folded(label), label) != label:
            raise WmlibError(
                f"{where}: {label!r} and {spellings[folded(label)]!r} differ only in "
                "their letter case: spell a class in one way"
            )
        picture = _find_picture(name, pictures, folder, where)
        first_label, first_line = label_of.setdefault(picture, (label, line))
        if first_label != label:
            raise WmlibError(
                f"{where}: {name} is labelled {label!r}, and on line {first_line} "
                f"{first_label!r}: keep one"
            )

    classes = defaultdict(list)
    for picture in sorted(label_of, key=natural_order):
        classes[label_of[picture][0]].append(picture)
    return {name: classes[name] for name in sorted(classes, key=natural_order)}


def folded(name: str) -> str:
    """A name as it is compared: in one letter case, and one spelling of accents."""
    return unicodedata.normalize("NFC", name).casefold()


def _by_name(folder: Path) -> dict[str, list[Path]]:
    """The pictures that each name could mean: with or without folders and an ending."""
    pictures = defaultdict(list)
    for path in pictures_under(folder):
        whole = path.relative_to(folder)
        names = {whole.as_posix(), whole.with_suffix("").as_posix()}
        for name in names | {path.name, path.stem}:
            pictures[folded(name)].append(path)
    return pictures


def _find_picture(
    name: str, pictures: dict[str, list[Path]], folder: Path, where: str
) -> Path:
    name = name.replace("\\", "/")  # as Windows writes a path
    if os.path.isfile(folder / name):
        return folder / name
    matches = pictures.get(folded(name), [])
    if len(matches) > 1:
        raise WmlibError(
            f"{where}: {name} could be {matches[0]} or {matches[1]}: "
            "give its folders and its ending"
        )
    if matches:
        return matches[0]
    if os.path.isfile(name):  # as classify writes it, from the current folder
        return Path(name)
    raise WmlibError(f"{where}: there is no picture {name!r} in {folder}")
