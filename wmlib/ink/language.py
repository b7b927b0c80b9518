r"""The wider language: what people write beyond CROHME's symbols.

The symbols are those of school maths, and those that are commonest in
`latex-formulas`. Many spellings leave the same ink, and a recogniser cannot tell
which was meant. So each gets one spelling here: every kind of array is a `matrix`
between brackets, and `\bot` is `\perp`.
"""

import re
import string
from collections.abc import Sequence


def commands(names: str) -> tuple[str, ...]:
    """Each of these names with a backslash before it."""
    return tuple(f"\\{name}" for name in names.split())


BEGIN, END = r"\begin{matrix}", r"\end{matrix}"
NEW_LINE, NEW_CELL = r"\\", "&"

# An accent's name over a row, and its name over one letter, if that is a token.
ACCENTS = {
    r"\widehat": r"\hat",
    r"\widetilde": r"\tilde",
    r"\overline": r"\bar",
    r"\overrightarrow": r"\vec",
    r"\dot": r"\dot",
    r"\ddot": r"\ddot",
    r"\underline": None,
    r"\textcircled": None,
}
OVER_A_ROW = {short: wide for wide, short in ACCENTS.items() if short}
OVER_A_ROW |= {wide: wide for wide in ACCENTS}

MORE_GREEK = commands(
    "delta epsilon zeta eta iota kappa nu xi rho tau upsilon chi psi omega "
    "Gamma Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
WORDS = commands("ln exp cot sec csc arcsin arccos arctan sinh cosh tanh max min")
NUMBER_SETS = tuple(rf"\mathbb{{{letter}}}" for letter in "NZQRCEP")
RELATIONS = commands(
    "approx equiv sim simeq cong propto ll gg perp parallel "
    "notin ni subset subseteq supset supseteq vdash"
)
ARROWS = commands(
    "leftarrow leftrightarrow Rightarrow Leftrightarrow mapsto hookrightarrow "
    "rightleftharpoons"
)
OPERATIONS = commands("mp ast cup cap wedge vee oplus ominus otimes odot")
LARGE_OPERATORS = commands("prod iint oint bigcup bigcap bigoplus")
MORE_BRACKETS = commands("langle rangle lfloor rfloor lceil rceil")
MORE_SYMBOLS = (
    *"DJKOQUWZ:;?",
    *MORE_GREEK,
    *WORDS,
    *NUMBER_SETS,
    *RELATIONS,
    *ARROWS,
    *OPERATIONS,
    *LARGE_OPERATORS,
    *MORE_BRACKETS,
    *commands("partial nabla hbar dagger emptyset neg backslash circ angle %"),
    *commands("therefore because uparrow downarrow top aleph #"),
)
LAYOUT_TOKENS = (*ACCENTS, BEGIN, END, NEW_LINE, NEW_CELL)

_LOOK_ALIKES = {
    r"\perp": "bot",
    r"\emptyset": "varnothing",
    r"\theta": "vartheta",
    r"\rho": "varrho",
    r"\phi": "varphi",
    r"\epsilon": "varepsilon",
    r"\Delta": "triangle",
    r"\rightarrow": "longrightarrow",
    r"\leftarrow": "longleftarrow gets",
    r"\leftrightarrow": "longleftrightarrow",
    r"\Rightarrow": "Longrightarrow implies",
    r"\Leftrightarrow": "Longleftrightarrow iff",
    r"\mapsto": "longmapsto",
    r"\backslash": "setminus",
    r"\dagger": "dag",
    r"\neg": "lnot",
    r"\wedge": "land",
    r"\vee": "lor",
    ":": "colon",
    "l": "ell",
}
_USUAL = {
    other: token for token, others in _LOOK_ALIKES.items() for other in commands(others)
}
_MARKED = re.compile(r"(\\[a-z]+)\{(.+)\}")
_TWO_AS_ONE = {
    (r"\not", "="): r"\neq",
    (r"\not", r"\in"): r"\notin",
}
_LETTERS_AS_ONE = ("max", "min")


def usual(tokens: Sequence[str]) -> list[str]:
    """The tokens, with one spelling for all that look alike on the page."""
    respelt: list[str] = []
    for token in tokens:
        marked = _MARKED.fullmatch(token)
        if marked and marked[1] in OVER_A_ROW:
            mark = ACCENTS[OVER_A_ROW[marked[1]]]
            token = f"{mark}{{{_USUAL.get(marked[2], marked[2])}}}"
        respelt.append(_USUAL.get(token, token))

        if tuple(respelt[-2:]) in _TWO_AS_ONE:
            respelt[-2:] = [_TWO_AS_ONE[respelt[-2], respelt[-1]]]
        elif "".join(respelt[-3:]) in _LETTERS_AS_ONE:
            respelt[-3:] = ["\\" + "".join(respelt[-3:])]
        elif respelt[-4:] in (["^", "{", r"\times", "}"], ["_", "{", r"\times", "}"]):
            respelt[-2] = r"\ast"  # elsewhere, * is typed for a times sign
    return respelt


def accent_and_letter(token: str) -> tuple[str, str] | None:
    r"""`\widehat` and `x`, for the one token `\hat{x}`."""
    marked = _MARKED.fullmatch(token)
    if marked and marked[1] in OVER_A_ROW:
        return OVER_A_ROW[marked[1]], marked[2]
    return None


# Arrays

_BRACKETS_OF = {
    "pmatrix": (["("], [")"]),
    "bmatrix": (["["], ["]"]),
    "Bmatrix": ([r"\{"], [r"\}"]),
    "vmatrix": (["|"], ["|"]),
    "cases": ([r"\{"], []),
}
_OF_LINES = ("aligned", "align", "gathered", "split")  # their & only lines things up
_ARRAYS = (*_BRACKETS_OF, *_OF_LINES, "matrix", "smallmatrix", "array")


def with_plain_arrays(tokens: Sequence[str]) -> list[str]:
    """Every array as a matrix. A system, which is one after a lone brace, has no &."""
    plain: list[str] = []
    starts = []  # of the matrices that are open
    place = 0
    while place < len(tokens):
        token = tokens[place]
        name, after = _argument(tokens, place + 1)
        name = name.removesuffix(r"\times")  # the star of align*
        if token == r"\begin" and name in _ARRAYS:
            plain += [*_BRACKETS_OF.get(name, ([], []))[0], BEGIN]
            starts.append(len(plain))
            place = _argument(tokens, after)[1] if name == "array" else after
        elif token == r"\end" and name in _ARRAYS and starts:
            start = starts.pop()
            closer = _BRACKETS_OF.get(name, ([], []))[1]
            is_open = r"\}" not in (*closer, *tokens[after : after + 1])
            is_system = is_open and plain[max(0, start - 2)] == r"\{"
            cells = plain[start:]
            if is_system or name in _OF_LINES:
                cells = [cell for cell in cells if cell != NEW_CELL]
            if cells[-1:] == [NEW_LINE]:
                cells.pop()
            plain[start:] = [*cells, END, *closer]
            place = after
        else:
            plain.append(token)
            place += 1
    return plain


def _argument(tokens: Sequence[str], place: int) -> tuple[str, int]:
    """The word in braces that starts here, if one does, and the place after it."""
    letters = (*string.ascii_letters, "|", r"\times")
    end = place + 1
    while end < len(tokens) and tokens[end] in letters:
        end += 1
    if tuple(tokens[place : place + 1]) + tuple(tokens[end : end + 1]) != ("{", "}"):
        return "", place
    return "".join(tokens[place + 1 : end]), end + 1


_OPENERS = ("(", "[", "|", r"\{")
_CLOSERS = (")", "]", "|", r"\}")


def with_tall_brackets(tokens: Sequence[str]) -> list[str]:
    r"""With `\left` and `\right` around each matrix that a bracket opens."""
    sized = list(tokens)
    openers = []
    for place, token in enumerate(tokens):
        if token == BEGIN:
            openers.append(place - 1)
        elif token == END and openers:
            opener = openers.pop()
            if opener < 0 or sized[opener] not in _OPENERS:
                continue
            sized[opener] = rf"\left{tokens[opener]}"
            if place + 1 < len(tokens) and tokens[place + 1] in _CLOSERS:
                sized[place + 1] = rf"\right{tokens[place + 1]}"
            else:
                sized[place] += r"\right."
    return sized
