"""The pad's side in Python: strokes come from the browser, and readings go back."""

import uuid
from pathlib import Path
from typing import Any

import anywidget
import numpy as np
import traitlets
from IPython.display import DisplayHandle, display

from wmlib.core.cache import digest
from wmlib.core.errors import WmlibError
from wmlib.ink.answer_sheet import Entry, answer_sheet
from wmlib.ink.data.inkml.writing import save_ink
from wmlib.ink.data.strokes import Ink, check_strokes
from wmlib.ink.latex import LatexError
from wmlib.ink.pad.corrections import corrected, typed_label
from wmlib.ink.pad.pictures import attention_picture, still_page, still_picture
from wmlib.ink.page import Line, read_lines
from wmlib.ink.run import Run, shipped_run

WIDTH, HEIGHT = 760, 260  # pixels
_MARGIN, _FILLED = 30, 0.7  # where given ink starts, and the share that it may fill


class Pad(anywidget.AnyWidget):
    """A pad in Jupyter that reads and solves what a mouse, pen or finger writes.

    Parameters
    ----------
    run : Run, optional
        The recogniser. The default is `shipped_run(pictures=True)`.
    ink : Ink, optional
        What is on the pad at first. It may also be given first, as in `Pad(some_ink)`.
    system : bool
        Whether to solve several lines together, as a system of equations.
    folder : Path or str
        Where `save` and the Save button put the writing.

    Attributes
    ----------
    result : dict
        What was made of the writing, with the fields of `wmlib ink read --json`.
        A line that you corrected also has `corrected`.

    Examples
    --------
    >>> from wmlib import ink
    >>> pad = ink.Pad(ink=ink.typeset("4+7", writer=201))
    >>> pad.result["latex"], pad.result["solution"]
    ('4+7', '11')
    >>> pad.correct("4+1")
    >>> pad.result["solution"], ink.load_ink(pad.save()[0]).tokens
    ('5', ('4', '+', '1'))
    """

    _esm = Path(__file__).with_name("pad.js")
    _css = Path(__file__).with_name("pad.css")

    # The browser shares these. `attention` has a picture for each line, as a data URL,
    # and `_room` is the width that the browser has for them.
    size = traitlets.List([WIDTH, HEIGHT]).tag(sync=True)
    strokes: Any = traitlets.List().tag(sync=True)
    system = traitlets.Bool(False).tag(sync=True)
    result: Any = traitlets.Dict().tag(sync=True)
    attention: Any = traitlets.List().tag(sync=True)
    _room = traitlets.Int(WIDTH).tag(sync=True)
    _name = traitlets.Unicode().tag(sync=True)

    def __init__(
        self,
        run: Run | Ink | None = None,
        ink: Ink | None = None,
        system: bool = False,
        folder: Path | str = "handwriting",
    ) -> None:
        self._lines: list[Line] = []  # as the model read them
        self._labels: dict[str, tuple[str, ...]] = {}  # corrections, by a line's ink
        self._stills: list[DisplayHandle] = []
        super().__init__(_name=uuid.uuid4().hex)
        if isinstance(run, Ink) and ink is None:
            run, ink = None, run
        if not isinstance(run, Run | None) or not isinstance(ink, Ink | None):
            raise WmlibError(
                "a pad takes a Run, from ink.load_run, and an Ink, from ink.load_ink"
            )
        self.run = run or shipped_run(pictures=True)
        self.folder = Path(folder)
        self.system = system
        self.on_msg(self._obey)
        if ink:
            self.strokes = _fitted(ink, self.size)

    def __repr__(self) -> str:
        return f"Pad({self.result.get('latex', '')!r})"

    @property
    def ink(self) -> Ink:
        """What is written on the pad now."""
        strokes = [np.array(stroke, float) for stroke in self.strokes]
        return Ink(strokes, name="the pad")

    def correct(self, latex: str, line: int = 1) -> None:
        """Say what a line is, counting from 1 at the top, and solve that instead.

        The correction lasts as long as the line's strokes stay the same.
        """
        if line not in range(1, len(self._lines) + 1):
            raise WmlibError(f"there is no line {line}: the pad has {len(self._lines)}")
        try:
            self._labels[_key(self._lines[line - 1])] = typed_label(latex)
        except LatexError as error:
            raise LatexError(f"cannot take that correction: {error}") from error
        self._answer()

    def save(self, folder: Path | str | None = None) -> list[Path]:
        """Write an InkML file for each line, with the label that the pad shows.

        A file is named after its strokes, so saving a line again replaces its label.
        """
        lines = self._corrected_lines()
        if not lines:
            raise WmlibError("there is nothing to save: write something first")
        for number, line in enumerate(lines, 1):
            if line.refusal:
                raise WmlibError(f"line {number} has no label: type what it says")
        folder = Path(folder or self.folder).expanduser()
        paths = [folder / f"pad-{_key(line)}.inkml" for line in lines]
        for line, path in zip(lines, paths, strict=True):
            save_ink(line.ink.relabelled(line.reading.tokens), path)
        return paths

    def _obey(self, _widget: Any, request: dict[str, Any], _buffers: Any) -> None:
        """Correct or save at the browser's request, and tell it how that went."""
        reply = {}
        try:
            if request["kind"] == "correct":
                self.correct(request["latex"], request["line"])
            else:
                paths = self.save()
                names = ", ".join(path.name for path in paths)
                reply["text"] = f"Saved {names} in {paths[0].parent.resolve()}"
        except (WmlibError, OSError) as error:
            reply["problem"] = str(error)
        self.send(reply)

    @traitlets.observe("strokes")
    def _read(self, _change: Any) -> None:
        try:
            self._lines = read_lines(self.run, [self.ink])[0] if self.strokes else []
        except WmlibError as error:
            self._lines = []
            self._show({"error": str(error)})
        else:
            self._answer()
        self._draw_attention()

    @traitlets.observe("system")
    def _answer(self, _change: Any = None) -> None:
        sheet: Entry = {}
        if lines := self._corrected_lines():
            sheet = answer_sheet(lines, "the pad", solving=True, system=self.system)
            for line, entry in zip(lines, sheet.get("lines", [sheet]), strict=True):
                if _key(line) in self._labels:
                    entry["corrected"] = True
        self._show(sheet)

    def _corrected_lines(self) -> list[Line]:
        labels = [self._labels.get(_key(line)) for line in self._lines]
        return [
            corrected(line, label) if label else line
            for line, label in zip(self._lines, labels, strict=True)
        ]

    def _show(self, sheet: Entry) -> None:
        # The browser hears only of changes, and the answer may be the same as the last.
        self.result = sheet | {"revision": self.result.get("revision", 0) + 1}
        for still in self._stills:
            still.update(self._still(), raw=True)

    @traitlets.observe("_room")
    def _draw_attention(self, _change: Any = None) -> None:
        read = [line for line in self._lines if not line.refusal]
        self.attention = [attention_picture(self.run, x, self._room) for x in read]

    def _still(self) -> dict[str, str]:
        png = still_picture(self.ink, self.size, self.result)
        page = still_page(png, self._name)
        return {"image/png": png, "text/html": page, "text/plain": repr(self)}

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """For front ends that take one output: the pad, or else its still."""
        live, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return live | self._still(), metadata

    def _ipython_display_(self) -> None:
        """The pad, and then a still that follows it, for a notebook with no kernel."""
        live, metadata = super()._repr_mimebundle_() or ({}, {})
        display(live | {"text/plain": ""}, metadata=metadata, raw=True)
        if still := display(self._still(), raw=True, display_id=True):
            self._stills.append(still)


def _key(line: Line) -> str:
    return digest(*line.ink.strokes)


def _fitted(ink: Ink, size: list[int]) -> list[Any]:
    """The strokes scaled to fit a pad of this size, as lists that can be sent."""
    try:
        check_strokes(ink.strokes)
    except WmlibError as error:
        raise WmlibError(f"cannot put that ink on the pad: {error}") from error
    points = np.concatenate(ink.strokes)
    corner = points.min(axis=0)
    extent = np.ptp(points, axis=0).clip(1e-9)
    scale = (_FILLED * np.array(size) / extent).min()
    placed = [(stroke - corner) * scale + _MARGIN for stroke in ink.strokes]
    return [stroke.round(1).tolist() for stroke in placed]
