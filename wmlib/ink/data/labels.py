"""Files of labels, and the folders of ink or pictures that they label."""

import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from wmlib.core.errors import WmlibError, check_choice
from wmlib.core.files import files_under
from wmlib.core.images import is_picture
from wmlib.core.tables import heading, read_table
from wmlib.ink.data.files import find_files, load_ink
from wmlib.ink.data.label_lines import is_file_name, labels_in_lines
from wmlib.ink.data.label_tables import (
    LATEX_HEADINGS,
    NAME_HEADINGS,
    ROLES,
    Label,
    labels_in_table,
)
from wmlib.ink.data.strokes import Ink
from wmlib.ink.latex import LatexError, is_several_lines, label_tokens

_OWN_LABELS = ("labels.csv", "labels.tsv", "labels.txt")
# A spreadsheet makes #NAME? of -x+1, and 02-Jan of 1/2.
_SPREADSHEET_DAMAGE = re.compile(
    r"#[A-Z/0]+[?!]|\d\d?-(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
)


def read_labels(
    path: Path | str, allow_empty: bool = False, role: str | None = None
) -> dict[str, str]:
    """Read a file that gives the LaTeX of each name.

    Parameters
    ----------
    path : Path or str
        A `.csv` file with the columns `file` and `latex`. Any other file has a name, a
        tab and the LaTeX on each line, or is the output of `wmlib ink read`.
    allow_empty : bool
        Whether a name may have no LaTeX, as where a model gave no answer.
    role : {"reference", "prediction"}, optional
        Which LaTeX to take from a table that has both, as `wmlib ink score --out`
        writes. Without it, such a table is refused.

    Returns
    -------
    dict
        The LaTeX by name. A file's name loses its ending, and its folders too unless
        they tell two files apart.

    Examples
    --------
    >>> from pathlib import Path
    >>> from wmlib import ink
    >>> _ = Path("read.csv").write_text("File,Truth,Prediction\\nscans/a.png,x^2,x2")
    >>> ink.read_labels("read.csv", role="prediction")
    {'a': 'x2'}
    """
    if role is not None:
        check_choice("role", role, ROLES)
    labels = _latex_by_name(Path(path), allow_empty, role)
    stems = {name: PurePosixPath(name).name for name in labels}
    uses = Counter(stems.values())
    return {
        stem if uses[stem] == 1 else name: labels[name] for name, stem in stems.items()
    }


def _latex_by_name(path: Path, allow_empty: bool, role: str | None) -> dict[str, str]:
    """Here a name keeps its folders."""
    if _is_csv(path):
        table = read_table(path, missing=())  # NA is a formula too
        labels = labels_in_table(table, path, role)
    else:
        labels = labels_in_lines(path, role)
    if not labels and not allow_empty:
        raise WmlibError(f"{path} has no labels")

    latex_by_name = {}
    for label in labels:
        where = f"{path}, line {label.line}"
        _check_label(label, where, allow_empty)
        name = _without_ending(_comparable(label.name))
        if name in latex_by_name:
            raise WmlibError(f"{where}: {name!r} is named a second time")
        latex_by_name[name] = label.latex
    return latex_by_name


def _check_label(label: Label, where: str, allow_empty: bool) -> None:
    _, name, latex = label
    if not name:
        raise WmlibError(f"{where}: {latex[:40]!r} has no file")
    if not latex and not allow_empty:
        raise WmlibError(
            f"{where}: {name[:40]!r} has no LaTeX: write a name, a tab, then the "
            "LaTeX, or remove the line if it is a title or a total"
        )
    if heading(name) in NAME_HEADINGS and heading(latex) in LATEX_HEADINGS:
        raise WmlibError(f"{where} is a header, and not the first line: remove it")
    if is_file_name(latex):
        raise WmlibError(
            f"{where} has the file {latex[:40]!r} in place of the LaTeX: "
            "swap the columns, or name them in a header"
        )
    if _SPREADSHEET_DAMAGE.fullmatch(latex):
        raise WmlibError(
            f"{where}: a spreadsheet has made {latex} of the LaTeX: "
            "put it between $ signs"
        )


def _is_csv(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def _comparable(name: str) -> str:
    """People type é as one character, and macOS stores it as an e and an accent."""
    name = re.sub("[\u00a0\u202f]", " ", name)  # no-break spaces look like any other
    return unicodedata.normalize("NFC", name)


def _without_ending(name: str) -> str:
    path = name.replace("\\", "/")  # as Windows separates folders
    return str(PurePosixPath(path).with_suffix("")) if is_file_name(path) else name


def labelled_inks(
    folder: Path, file: Path | None = None, pixels: bool = False
) -> Iterator[Ink]:
    """The labels are those in `file`, in the folder's file of labels, or in the InkML.

    A file that is missing or cannot be read comes as ink with no strokes and an
    `error`, so that it counts as wrong. With `pixels`, pictures are not traced.
    """
    file = file or _labels_in(folder)
    paths = find_files(folder, pictures=file is not None)
    if not paths:
        raise WmlibError(
            f"{folder} is no folder with InkML files in it. "
            "Pictures need a labels.csv beside them"
        )
    if file is None:
        _warn_of_unlabelled_pictures(folder)
        yield from map(_load_labelled, paths)
        return

    tokens = _tokens_by_name(file)
    names = _names_of_files(paths, folder, tokens)
    names_with_files = set(names.values())
    for name in tokens:
        if name not in names_with_files:
            error = f"{folder} has no file named {name}"
            yield Ink([], tokens[name], name=name, error=error)
    unlisted = [path for path in paths if path not in names]
    if unlisted:
        warnings.warn(
            f"files with no reference are left out: {len(unlisted)}, "
            f"such as {unlisted[0]}",
            stacklevel=2,
        )
    for path in sorted(names):
        ink = _load_labelled(path, tokens[names[path]], pixels)
        # A page is large, and serves only to find the lines.
        yield ink if is_several_lines(ink.tokens) else ink.replace(page=None)


def _warn_of_unlabelled_pictures(folder: Path) -> None:
    """InkML can hold its own label, but a picture needs a file of labels."""
    pictures = files_under(folder, is_picture)
    if pictures:
        warnings.warn(
            f"pictures with no labels.csv are left out: {len(pictures)}, "
            f"such as {pictures[0]}",
            stacklevel=2,
        )


def _labels_in(folder: Path) -> Path | None:
    files = [path for path in folder.glob("*") if path.name.lower() in _OWN_LABELS]
    if len(files) > 1:
        first, second = sorted(files)[:2]
        raise WmlibError(f"{folder} has both {first.name} and {second.name}: keep one")
    return files[0] if files else None


def _tokens_by_name(file: Path) -> dict[str, tuple[str, ...]]:
    # A spreadsheet that lists a folder may be only partly filled in.
    labels = _latex_by_name(file, allow_empty=_is_csv(file), role="reference")
    tokens = {}
    for name, latex in labels.items():
        try:
            tokens[name] = tuple(label_tokens(latex))
        except LatexError as error:
            raise WmlibError(f"{file}, the label of {name!r}: {error}") from error
    return tokens


def _names_of_files(
    paths: list[Path], folder: Path, names: Iterable[str]
) -> dict[Path, str]:
    """The name that each listed file goes by. Names and files must pair off."""
    by_stem = defaultdict(list)
    for path in paths:
        by_stem[_comparable(path.stem)].append(path)

    names_of_files: dict[Path, str] = {}
    for name in names:
        namesakes = by_stem[PurePosixPath(name).name]
        matches = [path for path in namesakes if _folders_agree(path, folder, name)]
        if len(matches) > 1:
            raise WmlibError(
                f"{matches[0]} and {matches[1]} share a name, and so a label: "
                "name their folders too"
            )
        for path in matches:
            if path in names_of_files:
                raise WmlibError(
                    f"{path} fits the labels of both {names_of_files[path]!r} and "
                    f"{name!r}: remove one, or give the folder that holds both"
                )
            names_of_files[path] = name
    return names_of_files


def _folders_agree(path: Path, root: Path, name: str) -> bool:
    """A file's folders under the root and a name's, as far back as both go."""
    actual = [_comparable(part) for part in path.relative_to(root).parent.parts]
    named = PurePosixPath(name).parent.parts
    pairs = zip(reversed(actual), reversed(named), strict=False)
    return all(one == other for one, other in pairs)


def _load_labelled(
    path: Path, tokens: tuple[str, ...] | None = None, pixels: bool = False
) -> Ink:
    """A file's ink, with these tokens or else its own."""
    try:
        ink = load_ink(path, pixels)
    except WmlibError as error:
        ink = Ink([], name=path.stem, error=str(error))
    ink = ink.relabelled(ink.tokens if tokens is None else tokens)
    if ink.tokens or ink.error:
        return ink
    return ink.replace(strokes=[], error=f"{path} has no label")
