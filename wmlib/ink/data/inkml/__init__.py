"""Reading InkML (W3C, 2011), as CROHME, MathWriting, Word and OneNote write it.

A *trace* is one movement of the pen, written as text. Its *context* says which value
is X and which is Y, and what brush drew it.

- `document` parses the XML, and follows references from one element to another.
- `contexts` finds each trace's context, and `points` decodes its text.
- `drawing` decides which traces are shown, and makes strokes of them.
- `symbols` reads the label, and which strokes make each symbol.
- `writing` goes the other way, from ink to a file.
"""

import warnings
from pathlib import Path

from wmlib.core.errors import WmlibError
from wmlib.ink.data.inkml.document import Document
from wmlib.ink.data.inkml.drawing import draw
from wmlib.ink.data.inkml.symbols import annotation, read_symbols
from wmlib.ink.data.strokes import Ink, check_strokes
from wmlib.ink.latex import label_tokens


def read_inkml(path: Path | str) -> Ink:
    """The strokes, with the label and the symbols if the file has them."""
    path = Path(path)
    try:
        document = Document(path)
        drawing = draw(document)
        if drawing.notes and not drawing.strokes:
            raise WmlibError(f"it has no strokes: {'; '.join(drawing.notes)}")
        check_strokes(drawing.strokes)
        symbols = read_symbols(document, drawing)
        label = annotation(document.root, "truth", "normalizedLabel", "label")
        tokens = label_tokens(label)
    except WmlibError as error:
        raise WmlibError(f"cannot read {path}: {error}") from error
    except OSError as error:
        raise WmlibError(f"cannot read {path}: {error.strerror}") from error
    if drawing.notes:
        warnings.warn(f"{path}: {'; '.join(drawing.notes)}", stacklevel=2)
    return Ink(drawing.strokes, symbols=symbols, name=path.stem).relabelled(tokens)
