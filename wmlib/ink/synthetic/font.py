"""The strokes of the built-in symbols.

Most are from the Hershey fonts, which Dr. A. V. Hershey made at the U.S. National
Bureau of Standards.
"""

import string
from functools import cache

import numpy as np

from wmlib.ink.data.strokes import resample
from wmlib.ink.language import NUMBER_SETS, commands

Font = dict[str, list[np.ndarray]]  # the strokes of each symbol

_PRINTED, _JOINED_UP = "futural", "cursive"  # Hershey's names for two of his fonts
_PLAIN = string.digits + string.ascii_uppercase + "+-=<>()|/.,!"
# A Hershey font keeps its symbols in the places of ASCII characters.
_BORROWED = {
    "greeks": {
        r"\alpha": "a",
        r"\beta": "b",
        r"\gamma": "c",
        r"\lambda": "k",
        r"\mu": "l",
        r"\pi": "p",
        r"\sigma": "r",
        r"\phi": "u",
        r"\Delta": "D",
        r"\sum": "R",
    },
    "mathlow": {
        r"\pm": "!",
        r"\times": "#",
        r"\neq": "?",
        r"\infty": "_",
        r"\in": "h",
        r"\rightarrow": "i",
        r"\exists": "v",
        r"\div": "x",
    },
    _PRINTED: {r"\{": "{", r"\}": "}"},
}
# Our own strokes, where Hershey's shape is a printer's, or is missing.
_DRAWN = {
    "[": [[(5, -16), (-2, -16), (-2, 16), (5, 16)]],
    "]": [[(-5, -16), (2, -16), (2, 16), (-5, 16)]],
    r"\leq": [[(8, -10), (-8, -3), (8, 4)], [(-8, 8), (8, 9)]],
    r"\geq": [[(-8, -10), (8, -3), (-8, 4)], [(-8, 9), (8, 8)]],
    r"\forall": [[(-8, -12), (0, 9), (8, -12)], [(-5, -4), (5, -4)]],
    r"\prime": [[(2, -5), (-1, 5)]],
    r"\ldots": [[(x, 0), (x + 1, 1)] for x in (-9, 0, 9)],
    r"\int": [
        [(8, -19), (6, -21), (3, -20), (1, -13), (-1, 13), (-3, 20), (-6, 21), (-8, 19)]
    ],
    r"\sqrt": [[(-14, 2), (-11, 0), (-6, 12), (0, -12), (16, -12)]],
}
_THETA_BAR = np.array([(-7.0, -1.0), (7.0, -2.0)])
_WORDS = ("sin", "cos", "tan", "log", "lim")

_MORE_BORROWED = {
    "greeks": (
        commands(
            "delta epsilon zeta eta kappa nu xi rho tau chi psi omega "
            "Gamma Theta Lambda Xi Pi Sigma Phi Psi Omega prod iota upsilon"
        ),
        "defgjmnqsvwxCHKNPRUWXPit",
    ),
    "mathlow": (
        commands(
            "mp ast % equiv propto backslash circ subset cup supset cap bigcup bigcap "
            "uparrow leftarrow downarrow parallel perp angle therefore aleph"
        ),
        '"*%@^\\`defgegjklyz|~w',
    ),
}
_WAVE = [(-9, 1), (-6, -2), (-3, -2), (3, 2), (6, 2), (9, -1)]
_RING = [(9 * np.cos(turn), 9 * np.sin(turn)) for turn in np.linspace(0, 6.4, 15)]
_LEFT_HEAD, _RIGHT_HEAD = [(-6, -5), (-12, 0), (-6, 5)], [(6, -5), (12, 0), (6, 5)]


def _bar(y: float, half: float = 9) -> list[tuple[float, float]]:
    return [(-half, y), (half, y)]


def _dots(*places: tuple[float, float]) -> list[list[tuple[float, float]]]:
    return [[(x, y), (x + 1, y + 1)] for x, y in places]


_MORE_DRAWN: dict[str, list] = {
    r"\sim": [_WAVE],
    r"\widetilde": [_WAVE],
    r"\approx": [_WAVE, [(x, y + 7) for x, y in _WAVE]],
    r"\simeq": [_WAVE, _bar(7)],
    r"\cong": [_WAVE, _bar(6), _bar(11)],
    r"\ll": [[(x + 8, -8), (x - 4, 0), (x + 8, 8)] for x in (0, 7)],
    r"\gg": [[(x - 8, -8), (x + 4, 0), (x - 8, 8)] for x in (0, 7)],
    r"\wedge": [[(-7, 8), (0, -8), (7, 8)]],
    r"\widehat": [[(-7, 3), (0, -3), (7, 3)]],
    r"\vee": [[(-7, -8), (0, 8), (7, -8)]],
    r"\nabla": [[(-8, -10), (8, -10), (0, 10), (-8, -10)]],
    r"\partial": [
        [(-4, -9), (0, -11), (4, -9), (6, -3), (5, 5), (2, 10), (-2, 10), (-5, 7)],
        [(-5, 7), (-5, 2), (-2, -1), (2, -2), (6, 0)],
    ],
    r"\neg": [[(-8, -3), (8, -3), (8, 4)]],
    r"\oplus": [_RING, _bar(0), [(0, -9), (0, 9)]],
    r"\bigoplus": [_RING, _bar(0), [(0, -9), (0, 9)]],
    r"\ominus": [_RING, _bar(0)],
    r"\odot": [_RING, *_dots((0, 0))],
    r"\top": [_bar(-10), [(0, -10), (0, 10)]],
    r"\vdash": [[(-9, -9), (-9, 9)], _bar(0)],
    r"\#": [_bar(-4), _bar(4), [(-2, -11), (-5, 11)], [(5, -11), (2, 11)]],
    r"\hookrightarrow": [[(-9, -6), (-12, -3), (-9, 0), (12, 0)], _RIGHT_HEAD],
    r"\otimes": [_RING, [(-6, -6), (6, 6)], [(6, -6), (-6, 6)]],
    r"\emptyset": [_RING, [(9, -12), (-9, 12)]],
    r"\dagger": [[(0, -12), (0, 14)], _bar(-5, half=6)],
    r"\overrightarrow": [_bar(0, half=12), _RIGHT_HEAD],
    r"\leftrightarrow": [_bar(0, half=12), _LEFT_HEAD, _RIGHT_HEAD],
    r"\mapsto": [[(-12, -4), (-12, 4)], _bar(0, half=12), _RIGHT_HEAD],
    r"\Rightarrow": [[(-12, y), (8, y)] for y in (-3, 3)]
    + [[(4, -7), (12, 0), (4, 7)]],
    r"\Leftrightarrow": [_bar(-3), _bar(3)]
    + [[(5 * side, -7), (13 * side, 0), (5 * side, 7)] for side in (-1, 1)],
    r"\rightleftharpoons": [
        [(-12, -2), (12, -2), (6, -7)],
        [(12, 3), (-12, 3), (-6, 8)],
    ],
    r"\langle": [[(4, -16), (-4, 0), (4, 16)]],
    r"\rangle": [[(-4, -16), (4, 0), (-4, 16)]],
    r"\lfloor": [[(-2, -16), (-2, 16), (6, 16)]],
    r"\rfloor": [[(2, -16), (2, 16), (-6, 16)]],
    r"\lceil": [[(6, -16), (-2, -16), (-2, 16)]],
    r"\rceil": [[(-6, -16), (2, -16), (2, 16)]],
    r"\because": _dots((-8, -7), (8, -7), (0, 7)),
    r"\dot": _dots((0, 0)),
    r"\ddot": _dots((-4, 0), (4, 0)),
}
# A symbol that is another with one more stroke, which lies about the other's middle.
_WITH_A_STROKE = {
    r"\notin": (r"\in", [(5, -12), (-5, 12)]),
    r"\subseteq": (r"\subset", _bar(12, half=8)),
    r"\supseteq": (r"\supset", _bar(12, half=8)),
    r"\ni": (r"\supset", _bar(0, half=6)),
    r"\iint": (r"\int", [(x + 10, y) for x, y in _DRAWN[r"\int"][0]]),
    r"\hbar": ("h", [(-9, -4), (1, -8)]),
    r"\oint": (r"\int", [(0.6 * x, 0.6 * y) for x, y in _RING]),
    **{token: (token[-2], [(-3, -10), (-3, 10)]) for token in NUMBER_SETS},
}


@cache
def font_strokes(joined_up: bool) -> Font:
    """Every symbol, in Hershey's units: a digit is 21 high."""
    printed = _hershey(_PRINTED)
    lower_case = _hershey(_JOINED_UP) if joined_up else printed
    font = {character: printed[character] for character in _PLAIN}
    font |= {letter: lower_case[letter] for letter in string.ascii_lowercase}
    for name, places in _BORROWED.items():
        lender = _hershey(name)
        font |= {label: lender[place] for label, place in places.items()}
    for label, strokes in _DRAWN.items():
        font[label] = [np.array(stroke, float) for stroke in strokes]
    font[r"\theta"] = [*font["0"], _THETA_BAR]
    for word in _WORDS:
        font[f"\\{word}"] = _word(word, font, spacing=0 if joined_up else 4)
    font |= _wider_language(
        font
    )  # last, so that a writer's other symbols stay the same
    # A straight stroke needs points along it, or it could not be bent.
    return {
        label: [resample(stroke, 2.0) for stroke in strokes]
        for label, strokes in font.items()
    }


def _wider_language(font: Font) -> Font:
    more = {character: _hershey(_PRINTED)[character] for character in ":;?"}
    for name, (labels, places) in _MORE_BORROWED.items():
        for label, place in zip(labels, places, strict=True):
            more[label] = _hershey(name)[place]
    for label, strokes in _MORE_DRAWN.items():
        more[label] = [np.array(stroke, float) for stroke in strokes]
    for label, (plain, stroke) in _WITH_A_STROKE.items():
        base = (font | more)[plain]
        points = np.concatenate(base)
        middle = (points.min(0) + points.max(0)) / 2
        more[label] = [*base, np.array(stroke) + middle]
    return more


@cache
def _hershey(name: str) -> Font:
    from HersheyFonts import HersheyFonts

    font = HersheyFonts()
    font.load_default_font(name)
    return {
        character: [np.array(stroke, float) for stroke in glyph.strokes]
        for character, glyph in font.all_glyphs.items()
    }


def _word(letters: str, font: Font, spacing: float) -> list[np.ndarray]:
    strokes: list[np.ndarray] = []
    left = 0.0
    for letter in letters:
        x = np.concatenate(font[letter])[:, 0]
        shift = np.array([left - x.min(), 0])
        strokes += [stroke + shift for stroke in font[letter]]
        left += np.ptp(x) + spacing
    return strokes
