"""The look of every figure, and the one way to save one."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from wmlib.core.errors import check_choice
from wmlib.core.files import atomic

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_UNDATED = {"png": {"Software": None}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


def use_style() -> None:
    mpl.rcParams["axes.prop_cycle"] = cycler(color=PALETTE)
    mpl.rc("axes.spines", top=False, right=False)
    mpl.rc("axes", titlesize=10)
    mpl.rc("font", size=9)
    mpl.rc("legend", frameon=False)
    mpl.rc("figure", dpi=100, titlesize=11)
    mpl.rc("figure.constrained_layout", use=True)


def plain(text: object) -> str:
    """A user's text for a label: without this, matplotlib reads `$…$` as mathematics."""
    return str(text).replace("$", r"\$")


def save_figure(figure: Figure, path: Path | str) -> None:
    """As PNG, or as PDF or SVG with its text kept as text. The same figure gives the same bytes."""
    path = Path(path)
    kind = path.suffix.lower().lstrip(".")
    check_choice("figure format", kind, _UNDATED)
    with mpl.rc_context({"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "wmlib"}), atomic(path) as scratch:
        figure.savefig(scratch, format=kind, dpi=130, bbox_inches="tight", metadata=_UNDATED[kind])
