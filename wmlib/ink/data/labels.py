"""Files of labels, and the folders of ink or pictures that they label."""

import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from wmlib.core.errors import WmlibError
from wmlib.core.images import is_picture
from wmlib.core.tables import read_table
from wmlib.ink.data.files import find_files, is_inkml, load_ink
from wmlib.ink.data.strokes import Ink
from wmlib.ink.latex import label_tokens

MAX_BYTES = 50_000_000
_NAMES = ("file", "filename", "file name", "name", "image", "picture", "path", "id")
_HEADINGS = ("latex", "label", "truth", "prediction", "reference", "caption", "formula", "expression")


def read_labels(path: Path | str, allow_empty: bool = False) -> dict[str, str]:
    """Lines of a name, a tab and LaTeX, the lines of `wmlib ink read`, or a CSV table. A name may be its file's."""
    path, labels = Path(path), dict[str, str]()
    for number, name, latex in _csv_rows(path) if path.suffix.lower() == ".csv" else _text_rows(path):
        if number <= 5 and latex.lower() in _HEADINGS:
            labels.clear()  # what stood above the heading was a title
            continue
        if not name:
            continue
        if name in labels:
            raise WmlibError(f"{path}, line {number}: {name!r} is named a second time")
        if not (latex or allow_empty):
            raise WmlibError(f"{path}, line {number}: {name[:40]!r} has no LaTeX. Write a name, a tab, then the LaTeX")
        labels[name] = latex
    if not (labels or allow_empty):
        raise WmlibError(f"{path} has no labels")
    return labels


def _csv_rows(path: Path) -> Iterator[tuple[int, str, str]]:
    table = read_table(path).fillna("").rename(columns=str.lower)
    name, latex = (next((column for column in known if column in table), None) for known in (_NAMES, _HEADINGS))
    if not (name and latex):
        raise WmlibError(f"{path} needs a first row that names its columns, as in: file,latex")
    for number, file, formula in table[[name, latex]].itertuples():
        if not file:
            raise WmlibError(f"{path}, line {number}: {formula[:40]!r} has no file")
        yield number, _stem(file), formula


def _text_rows(path: Path) -> Iterator[tuple[int, str, str]]:
    if path.stat().st_size > MAX_BYTES:
        raise WmlibError(f"{path} is over the limit of {MAX_BYTES:,} bytes")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise WmlibError(f"{path} is not UTF-8 text: save it again as that") from error
    for number, line in enumerate(lines, 1):
        yield number, *_fields(line.strip(), f"{path}, line {number}")


def _stem(name: str) -> str:
    return PureWindowsPath(name).stem if is_inkml(Path(name)) or is_picture(Path(name)) else name


def _fields(line: str, where: str) -> tuple[str, str]:
    if "\0" in line:
        raise WmlibError(f"{where} is not UTF-8 text: save it again as that")
    if line.startswith("#"):
        return "", ""
    if line.startswith("{"):
        try:
            entry = json.loads(line)
            return Path(entry["file"]).stem, str(entry.get("latex", ""))
        except (ValueError, KeyError, TypeError) as error:
            raise WmlibError(f"{where} is not a line of wmlib ink read --json") from error
    fields = [field.strip(' "') for field in (line.split("\t") if "\t" in line else line.split(maxsplit=1))]
    name, latex, *more = [*filter(None, fields), "", ""]
    if any(more) and not re.fullmatch(r"[01]\.\d\d", more[0]):  # wmlib ink read prints a confidence there
        raise WmlibError(f"{where} has more than two columns: keep the name and the LaTeX")
    return _stem(name), latex


def _labels_in(folder: Path) -> Path | None:
    found = sorted(path for path in folder.glob("*") if re.fullmatch(r"labels\.(csv|tsv|txt)", path.name.lower()))
    if len(found) > 1:
        raise WmlibError(f"{folder} has both {found[0].name} and {found[1].name}: keep one")
    return found[0] if found else None


def labelled_inks(folder: Path, file: Path | None = None) -> Iterator[Ink]:
    """The labels are those in `file`, or in the folder's own file of labels, or else in the InkML.

    So that it counts as wrong, a file that cannot be read or is missing comes as ink with no strokes and an `error`.
    """
    file = file or _labels_in(folder)
    references = read_labels(file) if file else None
    paths = find_files(folder, pictures=references is not None)
    if not paths:
        raise WmlibError(f"{folder} is no folder with InkML files in it. Pictures need a labels.csv beside them")
    labels = {name: tuple(label_tokens(latex)) for name, latex in (references or {}).items()}
    if references is not None:
        if unlisted := [path for path in paths if path.stem not in labels]:
            warnings.warn(f"files with no reference are left out: {len(unlisted)}, such as {unlisted[0]}", stacklevel=2)
        paths = [path for path in paths if path.stem in labels]
        by_name = {path.stem: path for path in paths}
        if twin := next((path for path in paths if by_name[path.stem] != path), None):
            raise WmlibError(f"{twin} and {by_name[twin.stem]} share a name, and so a reference: move one of them")
        for name in sorted(labels.keys() - by_name.keys()):
            yield Ink([], labels[name], name=name, error=f"{folder} has no file named {name}")
    for path in paths:
        try:
            ink = load_ink(path)
        except WmlibError as error:
            ink = Ink([], name=path.stem, error=str(error))
        ink = ink.relabelled(labels.get(ink.name, ink.tokens))
        yield ink if ink.tokens or ink.error else ink.replace(strokes=[], error=f"{path} has no label")
