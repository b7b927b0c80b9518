"""How each symbol sits on the line, and which symbols can stand in for each other."""

import string
from typing import NamedTuple

from wmlib.ink import language
from wmlib.ink.language import commands


class Fit(NamedTuple):
    """The box that a symbol's glyph is scaled to touch.

    A digit is 1 high, the baseline is at 0, and y points down.
    """

    top: float
    bottom: float
    width: float


DIGITS = tuple(string.digits)
SMALL = (*"acemnorsuvwxz", *commands("alpha pi sigma"))
TALL = (*"bdhkltABCEFGHILMNPRSTVXY", *commands("theta lambda Delta"))
DEEP = (*"gpqy", *commands("gamma mu"))  # these hang below the baseline
LONG = (*"fj", *commands("beta phi"))  # and these are both tall and deep
LETTERS = (*SMALL, *TALL, *DEEP, *LONG, "i")
SIGNS = ("+", *commands("times div pm"))
COMPARISONS = ("<", ">", *commands("leq geq neq"))
OPENERS = ("(", "[", *commands("{ langle lfloor lceil"))
CLOSERS = (")", "]", *commands("} rangle rfloor rceil"))

# Within each of these families, one symbol fits the place of another.
OF_ONE_HEIGHT = (
    DIGITS,
    SMALL,
    (*TALL, "i"),
    DEEP,
    LONG,
    SIGNS,
    COMPARISONS,
    commands("sin cos tan"),
)

TALL_FIT = Fit(top=-1.0, bottom=0.0, width=1.3)
SMALL_FIT = Fit(top=-0.7, bottom=0.0, width=1.25)
_FITS_BY_FAMILY = {
    (*DIGITS, *TALL, "i", "!", r"\forall", r"\exists"): TALL_FIT,
    (*SMALL, r"\infty", r"\in"): SMALL_FIT,
    DEEP: Fit(-0.7, 0.5, 1.2),
    LONG: Fit(-1.0, 0.4, 1.2),
    (*OPENERS, *CLOSERS, "|", "/"): Fit(-1.15, 0.25, 0.9),
    SIGNS: Fit(-0.78, -0.05, 0.8),
    COMPARISONS: Fit(-0.85, 0.05, 0.9),
    ("=", "-"): Fit(-0.7, -0.15, 0.72),
    (r"\rightarrow",): Fit(-0.75, -0.1, 1.3),
    (".",): Fit(-0.12, 0.0, 0.12),
    (",",): Fit(-0.12, 0.3, 0.3),
    (r"\cdot",): Fit(-0.47, -0.35, 0.12),
    (r"\ldots",): Fit(-0.22, 0.1, 1.2),
    (r"\cdots",): Fit(-0.58, -0.26, 1.2),
    (r"\prime",): Fit(-0.8, -0.2, 0.4),
    commands("sin tan lim"): Fit(-1.05, 0.0, 2.8),
    (r"\cos",): Fit(-0.8, 0.0, 2.5),
    (r"\log",): Fit(-1.05, 0.55, 2.6),
    (r"\sum",): Fit(-1.3, 0.4, 2.0),
    commands("int oint"): Fit(-1.7, 0.8, 1.3),
    (r"\iint",): Fit(-1.7, 0.8, 2.0),
    # The wider language. What is not named here is as tall as a digit.
    commands("epsilon iota kappa nu tau upsilon omega"): SMALL_FIT,
    commands("eta rho chi"): Fit(-0.7, 0.5, 1.2),
    commands("zeta xi psi dagger"): Fit(-1.0, 0.4, 1.2),
    commands("approx equiv sim simeq cong propto ll gg"): Fit(-0.8, -0.05, 0.95),
    commands("notin ni subset subseteq supset supseteq"): Fit(-0.85, 0.05, 0.95),
    commands("mp cup cap wedge vee oplus ominus otimes odot neg"): Fit(
        -0.82, -0.02, 0.85
    ),
    language.ARROWS: Fit(-0.8, -0.05, 1.4),
    commands("prod bigcup bigcap bigoplus"): Fit(-1.3, 0.4, 1.8),
    commands("parallel backslash"): Fit(-1.1, 0.15, 0.9),
    commands("therefore because"): Fit(-0.75, 0.0, 0.85),
    commands("ast circ"): Fit(-0.75, -0.15, 0.6),
    (r"\angle",): Fit(-0.85, 0.0, 1.0),
    (":",): Fit(-0.68, -0.02, 0.25),
    (";",): Fit(-0.68, 0.3, 0.35),
}
FITS = {token: fit for family, fit in _FITS_BY_FAMILY.items() for token in family}
