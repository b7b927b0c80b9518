"""The pad's pictures: where the model looked, and a still for a page with no kernel."""

import base64
import io

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from wmlib.ink.answer_sheet import Entry
from wmlib.ink.data.strokes import Ink
from wmlib.ink.evaluation import record
from wmlib.ink.page import Line
from wmlib.ink.plots import plot_attention
from wmlib.ink.run import Run

_MOST_TOKENS = 24  # of a line, in the picture of attention
_PIXELS_AN_INCH = 96  # a browser's

# The still is a second output, since JupyterLab shows no other form of a widget that
# has lost its kernel. A live pad hides the still, and the still hides a dead pad.
_STILL = """<style>
body:has(.wmlib-pad[data-name="{name}"]) .wmlib-still-{name} {{ display: none }}
.jp-OutputArea-child:has(+ * .wmlib-still-{name}):not(:has(.wmlib-pad)) {{
  display: none }}
</style>
<img class="wmlib-still-{name}" alt="A picture of the pad" style="max-width: 100%"
 src="data:image/png;base64,{png}">"""


def attention_picture(run: Run, line: Line, width: int) -> str:
    """A data URL. It is drawn for `width` pixels, so its labels keep their size."""
    recording = record(run, line.ink.relabelled(line.reading.tokens))
    inches = width / _PIXELS_AN_INCH
    figure = plot_attention(recording, most=_MOST_TOKENS, width=inches)
    return f"data:image/png;base64,{_encoded(figure, 2 * _PIXELS_AN_INCH)}"


def still_picture(ink: Ink, size: list[int], result: Entry) -> str:
    """A PNG file in base 64."""
    figure, ax = plt.subplots(figsize=(6, 2.7), layout="constrained")
    for stroke in ink.strokes:
        ax.plot(
            *stroke.reshape(-1, 2).T, c="k", lw=1.8, marker=".", markevery=[0], ms=2
        )
    width, height = size
    ax.set(xlim=(0, width), ylim=(height, 0), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(True)
    ax.set_title("A picture of the pad. Run the notebook to write on it.", size=9)
    texts = [result.get(key) for key in ("latex", "solution", "error")]
    caption = "\n".join(text for text in texts if text)
    ax.set_xlabel(caption, parse_math=False, family="monospace", loc="left")
    return _encoded(figure, 90)


def still_page(png: str, name: str) -> str:
    """The still as HTML, which shows only while the pad of this name does not."""
    return _STILL.format(png=png, name=name)


def _encoded(figure: Figure, dpi: int) -> str:
    """The figure as a PNG file in base 64. The figure is closed."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    plt.close(figure)
    return base64.b64encode(buffer.getvalue()).decode()
