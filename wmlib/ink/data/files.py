"""Ink from files and folders, as InkML or as pictures."""

from pathlib import Path

from wmlib.core.errors import WmlibError
from wmlib.core.files import files_under
from wmlib.core.images import is_picture, warn_of_unread
from wmlib.ink.data.inkml import read_inkml
from wmlib.ink.data.strokes import Ink


def is_inkml(path: Path) -> bool:
    return path.suffix.lower() in (".inkml", ".xml")


def load_ink(path: Path | str, pixels: bool = False) -> Ink:
    """Read handwriting from an InkML file or from a picture.

    Parameters
    ----------
    path : Path or str
        A file that ends in `.inkml` or `.xml` is read as InkML. Any other is read as
        a picture, whose pen lines are traced back into strokes.
    pixels : bool
        Keep a picture as levelled grey pixels, with no strokes, for a run that
        `reads_pixels`, such as `shipped_run(pictures=True)`.

    Returns
    -------
    Ink
        The strokes, named after the file. It has tokens if the InkML has a label.

    Examples
    --------
    >>> from pathlib import Path
    >>> from wmlib import ink
    >>> path = Path("seven.inkml")
    >>> _ = path.write_text("<ink><trace>0 0, 6 0, 2 9</trace></ink>")
    >>> ink.load_ink(path).strokes[0].tolist()
    [[0.0, 0.0], [6.0, 0.0], [2.0, 9.0]]
    """
    path = Path(path)
    if path.is_dir():
        raise WmlibError(f"cannot read {path}: it is a folder, with no ink to read")
    if not path.is_file():
        raise WmlibError(f"cannot read {path}: there is no such file")
    if is_inkml(path):
        return read_inkml(path)
    from wmlib.ink.tracing import levelling, pictures  # scikit-image loads slowly

    return levelling.level_picture(path) if pixels else pictures.trace_picture(path)


def find_files(folder: Path, pictures: bool = False) -> list[Path]:
    """The InkML at any depth, and pictures too if asked. PDFs and such are named."""
    paths = sorted(files_under(folder, lambda path: True))
    warn_of_unread(paths)
    return [path for path in paths if is_inkml(path) or (pictures and is_picture(path))]
