"""Glyphs from three collections of single symbols, for the wider language."""

import json
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from wmlib.core.datasets import find_dataset
from wmlib.ink.data.strokes import SHAPES, resample
from wmlib.ink.language import commands, usual
from wmlib.ink.latex import tokenise
from wmlib.ink.synthetic.glyphs import Glyph, Glyphs, as_glyph, writer_glyphs
from wmlib.ink.vocabulary import WIDER_TOKENS

COLLECTIONS = ("detexify", "unipen-chars", "chars74k-strokes")
_POINT_SPACING = 16  # a drawing is 255 across
_FEWEST_GLYPHS = 300  # of a symbol. With fewer, distorted copies are added

# Beside its own, the drawings that will do for a token, by the collections' labels.
_BORROWED = {
    r"\Delta": commands("bigtriangleup vartriangle Updelta"),
    r"\circ": commands("degree textdegree textopenbullet bigcirc"),
    r"\Omega": commands("ohm Upomega"),
    r"\parallel": (r"\|",),
    r"\ast": ("*", r"\textasteriskcentered"),
    r"\#": ("#",),
    r"\prime": ("'",),
    r"\neg": (r"\textlnot",),
    r"\hbar": (r"\hslash",),
    r"\{": ("{", r"\textbraceleft"),
    r"\}": ("}", r"\textbraceright"),
    r"\backslash": ("\\",),
    r"\simeq": (r"\backsimeq",),
    r"\widehat": ("^", r"\textasciicircum"),
    r"\widetilde": ("~", r"\sim", r"\textasciitilde"),
    r"\overrightarrow": commands("rightarrow rightharpoonup textrightarrow"),
    r"\dot": (".",),
}


def collected_glyphs() -> Glyphs:
    """For each token of the wider language, people's drawings where there are any."""
    glyphs = defaultdict(list)
    for tokens, strokes in _drawings():
        glyph = as_glyph([resample(stroke, _POINT_SPACING) for stroke in strokes])
        for token in tokens:
            glyphs[token].append(glyph)
    glyphs[r"\because"] = [_upside_down(glyph) for glyph in glyphs[r"\therefore"]]

    rng = np.random.default_rng(0)
    glyphs[r"\{"] += [_hasty_brace(rng) for _ in range(_FEWEST_GLYPHS)]
    for token in writer_glyphs(0):
        own = glyphs[token] or [writer_glyphs(k)[token][0] for k in range(20)]
        more = range(_FEWEST_GLYPHS - len(own))
        glyphs[token] = own + [_distorted(own[k % len(own)], rng) for k in more]
    return dict(glyphs)


def _drawings() -> Iterator[tuple[list[str], list[np.ndarray]]]:
    """The strokes of each useful drawing, with the tokens that it can stand for."""
    tokens_of: dict[str, list[str]] = {}
    for name in COLLECTIONS:
        text = (find_dataset(name) / "samples.jsonl").read_text("utf-8")
        for sample in map(json.loads, text.splitlines()):
            label = sample["label"]
            if label not in tokens_of:
                tokens_of[label] = _tokens_for(label)
            if tokens_of[label]:
                strokes = [np.array(points, float) for points in sample["strokes"]]
                yield tokens_of[label], strokes


def _tokens_for(label: str) -> list[str]:
    tokens = [token for token, labels in _BORROWED.items() if label in labels]
    plain = label.replace(r"\mathds", r"\mathbb")
    if not plain.endswith("arrow"):
        plain = plain.replace(r"\up", "\\")  # as in \upalpha
    own = usual(tokenise(plain))
    if len(own) == 1 and own[0] in WIDER_TOKENS and label not in ("*", "{", "}"):
        tokens.append(SHAPES.get(own[0], own[0]))
    return tokens


def _upside_down(glyph: Glyph) -> Glyph:
    return glyph._replace(strokes=[1 - stroke for stroke in glyph.strokes])


def _distorted(glyph: Glyph, rng: np.random.Generator) -> Glyph:
    """Stretched, slanted and bent."""
    posture = np.eye(2) + rng.normal(0, [[0.12, 0.05], [0.12, 0.12]])
    frequencies, phases = rng.normal(0, 3.5, (2, 2)), rng.uniform(0, 7, 2)
    size = np.array([glyph.width, glyph.height])
    strokes = []
    for stroke in glyph.strokes:
        bent = stroke + 0.06 * np.sin(stroke @ frequencies + phases)
        strokes.append((bent + rng.normal(0, 0.02, 2)) * size @ posture)
    return as_glyph(strokes)


def _hasty_brace(rng: np.random.Generator) -> Glyph:
    """The brace of a system is mostly a long line, with a kink in its middle."""
    kink = rng.uniform(0.35, 0.6)
    y = np.array([0, 0.03, 0.12, kink - 0.08, kink, kink + 0.07, 0.88, 0.97, 1])
    x = np.array([1, 0.6, 0.45, 0.45, 0, 0.45, 0.4, 0.5, rng.uniform(0.4, 1)])
    x += rng.normal(0, 0.09, len(x)) + rng.normal(0, 0.25) * y
    return as_glyph([np.column_stack([0.3 * x, y])])
