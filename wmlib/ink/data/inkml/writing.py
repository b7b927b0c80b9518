"""Writing ink as InkML, in the plainest form that the standard allows."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from wmlib.core.errors import WmlibError
from wmlib.core.files import check_writable, write_text
from wmlib.ink.data.strokes import Ink, check_strokes


def save_ink(ink: Ink, path: Path | str) -> None:
    """Write the strokes, and the label if there is one, for `load_ink` to read.

    Parameters
    ----------
    ink : Ink
        Its `tokens` are the label. Which strokes make each symbol is not kept.
    path : Path or str
        A name that ends in `.inkml`. A file of that name is replaced.

    Examples
    --------
    >>> from wmlib import ink
    >>> ink.save_ink(ink.typeset("x+1"), "mine/first.inkml")
    >>> ink.load_ink("mine/first.inkml").tokens
    ('x', '+', '1')
    """
    path = Path(path).expanduser()
    if path.suffix.lower() != ".inkml" or path.is_dir():
        raise WmlibError(f"cannot save {path}: give a file's name that ends in .inkml")
    try:
        check_strokes(ink.strokes)
    except WmlibError as error:
        raise WmlibError(f"cannot save {path}: {error}") from error
    check_writable(path.parent)

    root = Element("ink", xmlns="http://www.w3.org/2003/InkML")
    if ink.tokens:
        SubElement(root, "annotation", type="truth").text = " ".join(ink.tokens)
    for stroke in ink.strokes:
        points = (f"{_decimal(x)} {_decimal(y)}" for x, y in stroke)
        SubElement(root, "trace").text = ", ".join(points)
    indent(root)
    write_text(path, tostring(root, encoding="unicode") + "\n")


def _decimal(value: float) -> str:
    """Every digit, and no exponent, which InkML lacks."""
    return np.format_float_positional(value, trim="-")
