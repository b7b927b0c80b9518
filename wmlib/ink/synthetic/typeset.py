"""The typesetter: it lays a formula out with glyphs, as unevenly as a hand would.

As in TeX, each symbol is a box, and boxes are joined into larger ones. Lengths are in
heights of a digit, and y points down. `size` is 1 on the main line, and less in a
script or a fraction.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, zip_longest
from random import Random

import numpy as np

from wmlib.core.errors import WmlibError
from wmlib.ink import language
from wmlib.ink.data.strokes import SHAPES, Ink, Symbol
from wmlib.ink.language import ACCENTS, BEGIN, NEW_CELL, NEW_LINE, accent_and_letter
from wmlib.ink.latex import WITHOUT_A_GLYPH, Node, Row, parse, spell
from wmlib.ink.synthetic.boxes import Box, Mark, Placed, boxed, joined
from wmlib.ink.synthetic.glyphs import Glyph, Glyphs, as_glyph, writer_glyphs
from wmlib.ink.synthetic.shapes import (
    CLOSERS,
    COMPARISONS,
    FITS,
    OPENERS,
    SIGNS,
    SMALL_FIT,
    TALL_FIT,
)

_BAR_LEVEL = -0.42  # where a fraction's bar lies
_SMALLEST_SCRIPT = 0.42
_SPACED = {"=", "-", *SIGNS, *COMPARISONS, *language.RELATIONS, *language.ARROWS}
_BRACKETS = {*OPENERS, *CLOSERS, "|"}
# How often scripts stand above and below a symbol, and not to its right.
_CHANCE_OF_STACKING = {r"\sum": 0.9, r"\lim": 0.95, r"\int": 0.35}
_CHANCE_OF_STACKING |= dict.fromkeys(
    language.commands("prod bigcup bigcap bigoplus max min"), 0.8
)
# The least and the most height of an accent, and the most width of one that is a dot.
_ACCENT_HEIGHTS = {
    r"\widehat": (0.22, 0.42),
    r"\widetilde": (0.15, 0.32),
    r"\overrightarrow": (0.2, 0.45),
    r"\dot": (0.04, 0.13),
    r"\ddot": (0.05, 0.14),
}
_ACCENT_WIDTHS = {r"\dot": 0.1, r"\ddot": 0.45}


def typeset(latex: str, writer: int = 0, seed: int = 0) -> Ink:
    r"""Write a formula in the hand of a built-in writer.

    Parameters
    ----------
    latex : str
        The formula, in the symbols that the recogniser knows.
    writer : int
        Whose hand: any number from 0 up. Training on built-in ink uses writers 0 to
        199, validation 200 to 229, and testing 230 to 279.
    seed : int
        Another seed gives another attempt by the same writer.

    Returns
    -------
    Ink
        Its strokes and its tokens. Each of its symbols knows its strokes and its token.

    Examples
    --------
    >>> from wmlib import ink
    >>> written = ink.typeset(r"\frac{1}{x}", writer=3)
    >>> written.tokens
    ('\\frac', '{', '1', '}', '{', 'x', '}')
    >>> [symbol.label for symbol in written.symbols]
    ['-', '1', 'x']
    """
    if writer < 0:
        raise WmlibError(f"writer is {writer}: give a whole number of 0 or more")
    ink = lay_out(parse(latex), writer_glyphs(writer), Random(f"{writer} {seed}"))
    return ink.replace(name=f"writer {writer}")


def lay_out(formula: Row, glyphs: Glyphs, random: Random, room: float = 1.0) -> Ink:
    """A parsed formula, written with any glyphs. With less `room`, they crowd."""
    tokens = spell(formula)
    marks = _Hand(glyphs, random, room).row(formula, size=1.0).marks
    strokes: list[np.ndarray] = []
    symbols = []
    for mark, place in zip(marks, _inked_places(tokens, glyphs), strict=True):
        first = len(strokes)
        strokes += mark.strokes()
        symbols.append(Symbol(mark.label, tuple(range(first, len(strokes))), place))
    return Ink(strokes, tuple(tokens), tuple(symbols))


def _inked_places(tokens: Sequence[str], glyphs: Glyphs) -> list[int]:
    """The token of each mark. The brackets around a root's index leave none."""
    places = []
    awaited = []  # the closers of the groups that are open
    for place, token in enumerate(tokens):
        if token == "{":
            awaited.append("}")
        elif token == "[" and place > 0 and tokens[place - 1] == r"\sqrt":
            awaited.append("]")
        elif awaited and token == awaited[-1]:
            awaited.pop()
        elif token not in glyphs and accent_and_letter(token):
            places += [place, place]
        elif token not in WITHOUT_A_GLYPH:
            places.append(place)
    return places


class _Hand:
    """Writes one formula, with habits that last throughout it."""

    def __init__(self, glyphs: Glyphs, random: Random, room: float) -> None:
        self.glyphs = glyphs
        self.room = room
        self.random = random
        self.between = random.uniform
        self.spacing = self.between(0.08, 0.5) * room
        self.script_size = self.between(0.5, 0.8)
        self.small_letter_size = self.between(0.9, 1.3)
        self.unevenness = self.between(0.04, 0.13)
        self.last_used: dict[str, Glyph] = {}

    def row(self, row: Row, size: float) -> Box:
        # A node's base is the node without its scripts.
        bases = [self.base(node, size) for node in row]
        for opener, closer in _bracket_pairs(row):
            self.stretch_brackets(bases, opener, closer, size)
        for place in _system_braces(row):
            bases[place] = self.brace(bases[place], bases[place + 1])

        parts = []
        x = 0.0
        for node, box in zip(row, bases, strict=True):
            if node.sub or node.sup:
                box = self.with_scripts(node, box, size)
            margin = size * self.between(0, 0.25) * self.room
            if node.token not in _SPACED:
                margin = 0.0
            parts.append(Placed(box, x + margin))
            gap = size * self.spacing * self.between(0.3, 1.5)
            x += box.width + 2 * margin + gap
        return joined(parts)

    def base(self, node: Node, size: float) -> Box:
        if node.token == r"\frac":
            return self.fraction(node, size)
        if node.token == BEGIN:
            return self.matrix(node.parts[0], size)
        if node.token in ACCENTS:
            return self.accented(node.token, node.parts[0], size)
        if node.parts:
            return self.root(node, size)
        if node.token not in self.glyphs and (pair := accent_and_letter(node.token)):
            return self.accented(pair[0], (Node(pair[1]),), size)
        return self.symbol(node.token, size)

    def glyph(self, label: str) -> Glyph:
        """A symbol that comes again often looks the same, as it would in one hand."""
        if label not in self.last_used or self.random.random() < 0.6:
            if label not in self.glyphs:
                raise WmlibError(f"the typesetter has no glyph for {label}")
            self.last_used[label] = self.random.choice(self.glyphs[label])
        return self.last_used[label]

    def symbol(self, token: str, size: float) -> Box:
        if token not in self.glyphs:
            (token,) = language.usual([token])
        if token in language.WORDS and token not in self.glyphs:
            return self.word(token, size)
        label = SHAPES.get(token, token)
        glyph = self.glyph(label)
        fit = FITS.get(token, TALL_FIT)

        scale = size * math.exp(self.random.gauss(0, self.unevenness))
        if fit == SMALL_FIT:
            scale *= self.small_letter_size
        scale *= min((fit.bottom - fit.top) / glyph.height, fit.width / glyph.width)
        width, height = glyph.width * scale, glyph.height * scale

        wobble = self.random.gauss(0, 0.6 * self.unevenness)
        middle = size * ((fit.top + fit.bottom) / 2 + wobble)
        return boxed(Mark(label, glyph, 0, middle - height / 2, width, height))

    def word(self, token: str, size: float) -> Box:
        """A function's name, letter by letter, as one mark."""
        letters = self.row(tuple(map(Node, token[1:])), size)
        strokes = [stroke for mark in letters.marks for stroke in mark.strokes()]
        height = letters.bottom - letters.top
        mark = Mark(token, as_glyph(strokes), 0, letters.top, letters.width, height)
        return boxed(mark)

    def accented(self, accent: str, row: Row, size: float) -> Box:
        if accent == r"\textcircled":
            return self.circled(row, size)
        inside = self.row(row, size)
        is_line = accent not in _ACCENT_HEIGHTS
        height = size * self.between(*_ACCENT_HEIGHTS.get(accent, (0.01, 0.1)))
        width = max(inside.width, 0.55 * size) * self.between(0.8, 1.2)
        width = min(width, size * _ACCENT_WIDTHS.get(accent, math.inf))
        gap = size * self.between(0.08, 0.35)
        is_below = accent == r"\underline"
        top = inside.bottom + gap if is_below else inside.top - gap - height
        glyph = self.glyph("-" if is_line else accent)
        sign = boxed(Mark(accent, glyph, 0, top, width, height))
        x = (inside.width - width) / 2 + size * self.between(-0.1, 0.2)
        return joined([Placed(sign, x), Placed(inside)])

    def circled(self, row: Row, size: float) -> Box:
        inside = self.row(row, size * self.between(0.55, 0.8))
        height = inside.bottom - inside.top + size * self.between(0.15, 0.55)
        width = max(inside.width + 0.2 * size, height * self.between(0.7, 1.05))
        top = (inside.top + inside.bottom - height) / 2
        ring = Mark(r"\textcircled", self.glyph(r"\circ"), 0, top, width, height)
        x = (width - inside.width) * self.between(0.35, 0.65)
        return joined([Placed(boxed(ring)), Placed(inside, x)])

    def matrix(self, cells: Row, size: float) -> Box:
        """Columns of centred cells. Long lines start at the left, as in a system."""
        lines = [
            [self.row(cell, size) for cell in _split(line, NEW_CELL)]
            for line in _split(cells, NEW_LINE)
        ]
        columns = zip_longest(*lines, fillvalue=Box([], 0, 0, 0))
        widths = [max(cell.width for cell in column) for column in columns]
        is_left_aligned = len(widths) == 1 and widths[0] > 2.2 * size
        between_columns = size * self.between(0.7, 1.8)
        between_lines = size * self.between(0.15, 1.0) * (0.4 + 0.6 * self.room)

        parts = []
        y = 0.0
        for line in lines:
            y -= min(cell.top for cell in line)
            x = 0.0
            for cell, width in zip(line, widths, strict=False):
                indent = 0 if is_left_aligned else (width - cell.width) / 2
                indent += size * self.between(-0.25, 0.25)
                parts.append(Placed(cell, x + indent, y))
                x += width + between_columns
            y += max(cell.bottom for cell in line)
            y += between_lines * self.between(0.6, 1.4)
        whole = joined(parts)
        middle = (whole.top + whole.bottom) / 2
        return joined([Placed(whole, y=_BAR_LEVEL * size - middle)])

    def brace(self, small: Box, lines: Box) -> Box:
        """A system's brace. People seldom make it reach both ends."""
        height = lines.bottom - lines.top
        top = lines.top + height * self.between(-0.06, 0.2)
        bottom = lines.bottom - height * self.between(-0.06, 0.2)
        width = small.width * self.between(0.6, 1.5)
        return boxed(replace(small.marks[0], top=top, height=bottom - top, width=width))

    def stretch_brackets(
        self, bases: list[Box], opener: int, closer: int, size: float
    ) -> None:
        """Around something tall, such as a fraction, both brackets grow to match."""
        top = min(box.top for box in bases[opener:closer])
        height = max(box.bottom for box in bases[opener:closer]) - top
        if height <= 1.9 * size:
            return
        for place in opener, closer:
            bracket = bases[place].marks[0]
            shortfall = height * self.between(-0.06, 0.14)
            stretched = replace(
                bracket,
                top=top + shortfall,
                height=height - 2 * shortfall,
                width=1.3 * bracket.width,
            )
            bases[place] = boxed(stretched)

    def fraction(self, node: Node, size: float) -> Box:
        numerator, denominator = node.parts
        above = self.row(numerator, size * self.between(0.8, 1.0))
        below = self.row(denominator, size * self.between(0.8, 1.0))
        width = max(above.width, below.width) + size * self.between(0.05, 0.8)
        bar = self.fraction_bar(width, size)

        above_y = bar.top - size * self.between(0.1, 0.45) * self.room - above.bottom
        below_y = bar.bottom + size * self.between(0.1, 0.45) * self.room - below.top
        above_x = (width - above.width) * self.between(0.25, 0.75)
        below_x = (width - below.width) * self.between(0.25, 0.75)
        top_half = Placed(above, above_x, above_y)
        bottom_half = Placed(below, below_x, below_y)
        return joined([Placed(bar), top_half, bottom_half])

    def fraction_bar(self, width: float, size: float) -> Box:
        """A long minus sign, kept from growing as much in height."""
        glyph = self.glyph("-")
        tallest = size * self.between(0.05, 0.25)
        height = min(width * glyph.height / glyph.width, tallest)
        level = _BAR_LEVEL * size
        top, bottom = level - height / 2, level + height / 2
        return Box([Mark("-", glyph, 0, top, width, height)], width, top, bottom)

    def root(self, node: Node, size: float) -> Box:
        index = None
        if len(node.parts) == 2:
            index = self.row(node.parts[0], size * 0.85 * self.script_size)
        inside = self.row(node.parts[-1], size * self.between(0.85, 1.0))

        # The sign is a hook, and then a bar over what is inside.
        top = inside.top - size * self.between(0.3, 0.6)
        bottom = inside.bottom + size * self.between(-0.05, 0.3)
        height = bottom - top
        hook_width = size * self.between(0.45, 0.85) + 0.08 * height
        width = hook_width + inside.width + size * self.between(0.05, 0.6)
        glyph = _root_sign(self.glyph(r"\sqrt"), hook_share=hook_width / width)
        sign = Mark(r"\sqrt", glyph, 0, top, width, height)
        parts = [Placed(Box([sign], width, top, bottom))]

        index_bottom = top + height * self.between(0.1, 0.35)
        if index:
            index_x = 0.45 * hook_width - index.width
            parts.append(Placed(index, index_x, index_bottom - index.bottom))
        parts.append(Placed(inside, hook_width + size * self.between(0.05, 0.25)))
        return joined(parts)

    def with_scripts(self, node: Node, base: Box, size: float) -> Box:
        is_stacked = self.random.random() < _CHANCE_OF_STACKING.get(node.token, 0)
        parts = [Placed(base)]
        if node.sub:
            sub = self.subscript(node, base, size, is_stacked)
            parts.append(sub)
        if node.sup:
            sup = self.superscript(node, base, size, is_stacked)
            if node.sub and not is_stacked:  # keep it clear of the subscript
                sup.y = min(sup.y, sub.box.top + sub.y - 0.1 * size - sup.box.bottom)
            parts.append(sup)
        return joined(parts)

    def subscript(self, node: Node, base: Box, size: float, is_stacked: bool) -> Placed:
        small = self.smaller(size)
        script = self.row(node.sub, small)
        gap = size * self.between(0.05, 0.35)
        if is_stacked:
            x = self.centred(script, base, size)
            return Placed(script, x, base.bottom + gap - script.top)

        x = base.width + size * self.between(-0.03, 0.22)
        # It hangs from the foot of a fraction or an integral, but not of a y's tail.
        reaches_deep = node.token not in FITS or FITS[node.token].bottom > 0.6
        foot = base.bottom if reaches_deep else 0.4 * base.bottom
        extra_height = max(0, -script.top - 1.2 * small)
        drop = self.between(0.3, 0.8) - 0.4 * (1 - self.room)  # if crowded, on the line
        return Placed(script, x, foot + small * drop + extra_height)

    def superscript(
        self, node: Node, base: Box, size: float, is_stacked: bool
    ) -> Placed:
        small = self.smaller(size)
        script = self.row(node.sup, small)
        gap = size * self.between(0.05, 0.35)
        if is_stacked:
            x = self.centred(script, base, size)
            return Placed(script, x, base.top - gap - script.bottom)

        x = base.width + size * self.between(0, 0.28)
        extra_depth = max(0, script.bottom - 0.3 * small)
        y = base.top + small * self.between(-0.15, 0.5) - extra_depth
        return Placed(script, x, y)

    def smaller(self, size: float) -> float:
        """The size of a script."""
        return max(_SMALLEST_SCRIPT, size * self.script_size * self.between(0.9, 1.1))

    def centred(self, script: Box, base: Box, size: float) -> float:
        return (base.width - script.width) / 2 + size * self.between(-0.2, 0.3)


def _split(row: Row, separator: str) -> list[Row]:
    pieces = groupby(row, key=lambda node: node.token == separator)
    return [tuple(nodes) for is_separator, nodes in pieces if not is_separator]


def _system_braces(row: Row) -> list[int]:
    """The places of the braces that open a matrix which no brace closes."""
    tokens = [node.token for node in row]
    return [
        place
        for place, token in enumerate(tokens)
        if tokens[place : place + 2] == [r"\{", BEGIN]
        and tokens[place + 2 : place + 3] != [r"\}"]
    ]


def _bracket_pairs(row: Row) -> list[tuple[int, int]]:
    """The places of each opening bracket and of its closer, inner pairs first."""
    pairs = []
    unclosed: list[int] = []
    braces = _system_braces(row)
    for place, node in enumerate(row):
        if node.token not in _BRACKETS or place in braces:
            continue
        last_opened = row[unclosed[-1]].token if unclosed else None
        is_second_bar = node.token == "|" and last_opened == "|"
        if unclosed and (node.token in CLOSERS or is_second_bar):
            pairs.append((unclosed.pop(), place))
        else:
            unclosed.append(place)
    return pairs


def _root_sign(glyph: Glyph, hook_share: float) -> Glyph:
    """The glyph, reshaped so that its hook takes this share of its width."""
    # The hook ends where the line, rising from its lowest point, nears the top.
    x, y = np.concatenate(glyph.strokes).T
    on_bar = (x >= x[y.argmax()]) & (y < 0.3)
    corner = 0.5
    if on_bar.any():
        corner = float(np.clip(x[on_bar].min() + 0.03, 0.05, 0.9))

    strokes = []
    for stroke in glyph.strokes:
        x, y = stroke.T
        stretched_x = np.interp(x, [0, corner, 1], [0, hook_share, 1])
        levelled_y = np.where(x > corner, np.minimum(y, 0.12), y)  # a bar must not sag
        strokes.append(np.column_stack([stretched_x, levelled_y]))
    return glyph._replace(strokes=strokes)
