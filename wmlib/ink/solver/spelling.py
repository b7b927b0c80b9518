"""Keyboard and Unicode spellings of signs and phrases, rewritten as LaTeX.

Here and in `numerals`, `words` and `keyboard`, a function that chooses between two
readings adds a sentence to `notes`, which the answer then carries.
"""

import re
import unicodedata

from wmlib.ink.latex import NEW_LINE, tokenise
from wmlib.ink.solver.problem import RefusalError

RELATION = re.compile(r"[=<>≤≥≠]|\\(?:[lg]eq?|neq?|[lg]t|[lg]eqslant)(?![A-Za-z])")
_SUPERSCRIPTS = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁿⁱˣʸᵃᵇᵏᵐᵗ]+")
_SUBSCRIPTS = re.compile("[₀-₉₊₋ₐₑₓₖₘₙᵢⱼ]+")
_FRACTIONS = re.compile("[¼-¾⅐-⅞]")
_COMMAND = re.compile(r"\\(?:left|right)\s*\.|\\[A-Za-z]+|\\.|[$~]")
_TEXT = re.compile(r"([_^]?)\\(?:text|textrm|mbox|mathrm|operatorname)\s*\{([^{}]*)\}")
_SYSTEM = re.compile(
    r"(?:\\\{)?\s*\\begin\{(cases|aligned|align\*?|gathered|array|matrix)\}"
    r"(?:\{[lcr ]+\})?"
    r"(?P<lines>.*)\\end\{\1\}[\s.,]*",
    re.DOTALL,
)
_CHARACTERS = {
    "⩽": "≤",
    "⩾": "≥",
    "➗": "÷",
    "→": "->",
    **dict.fromkeys("º˚", "°"),
    **dict.fromkeys("−–—‐‑➖", "-"),
    **dict.fromkeys("∗∙•✕✖⨯", "*"),
    **dict.fromkeys("∕⁄", "/"),
    **dict.fromkeys("\u200b\u2061\u2062\ufe0f\ufeff", ""),  # which cannot be seen
}
_AS_COMMANDS = {
    "√": r"\sqrt ",
    "∛": r"\sqrt[3]",
    "∜": r"\sqrt[4]",
    "∫": r"\int ",
    "∑": r"\sum ",
    "∏": r"\prod ",
    "∂": r"\partial ",
    "⌊": r"\lfloor ",
    "⌋": r"\rfloor ",
    "⌈": r"\lceil ",
    "⌉": r"\rceil ",
    "∓": r"\mp ",
}
# Each pattern is replaced in turn, in any letter case.
_SIGNS = {
    r"\*\*": "^",
    r"=/=|<>": "≠",
    r"==": "=",
    r"=<": "≤",
    r"\+/-": "±",
    r"\{,\}": ",",
    r"\^ ?(?:\\circ|\{ ?\\circ ?\})|°": r"\\degree ",
    r"(?<=\d) ?\^ ?(?:o\b|\{ ?o ?\})": r"\\degree ",  # as in handwriting
    r"\\lfloor": r"\\floor(",
    r"\\lceil": r"\\ceil(",
    r"\\rfloor|\\rceil": ")",
    r"\\[dt]?binom(?![a-z])(?! ?\()": r"\\choose\\frac",  # which is laid out alike
    r"(?<![a-z])\\?log(\d+)(?= ?\(| \w)": r" \\log_{\1}",
    r"(?<![a-z])d ?/ ?d([a-z])": r"\\frac{d}{d\1}",
    r"(?<![a-z])d\^\{?(\d)\}? ?/ ?d([a-z])\^(?:\1|\{\1\})": r"\\frac{d^\1}{d\2^\1}",
    r"\\partial ?/ ?\\partial ?([a-z])": r"\\frac{d}{d\1}",
    r"(?<![a-z\\])lim(?:it)?_? ?\((\w+) ?-> ?([^()]+)\)": r"\\lim_{\1->\2}",
    r"(?<![a-z\\])lim(?:it)? (\w+) ?-> ?(\S+)": r"\\lim_{\1->\2}",
    r"(->[^{}]*[^{}^])([-+])\}": r"\1^\2}",  # from one side, as in x->0+
    r"->": r"\\to ",
    r" / ?(?=-?[\w.]+/\S)": " ÷ ",  # the wider gap of 3/4 / 1/2
    r"\bdivided by\b": "÷",
    r"\bmultiplied by\b": "*",
    r"\bto the power(?: of)?\b": "^",
    r"\b(?:the )?square root(?: of)?\b": r"\\sqrt ",
    r"\b(?:the )?cube root(?: of)?\b": r"\\sqrt[3]",
    r"(%|percent|\d/\d+|\}) ?of\b": r"\1*",
    r",? ?(?:\b(?:and|where|when|if|given|what is|find)\b|&&?)": ";",
    r",? \b(?:at|for|with) (?=[a-z]+ ?=)": ";",
}


def plain_text(text: str) -> str:
    """On one line, without what leaves no ink, and with Unicode's layouts as LaTeX."""
    text = _SUPERSCRIPTS.sub(r"^{\g<0>}", text)
    text = _SUBSCRIPTS.sub(r"_{\g<0>}", text)
    text = _FRACTIONS.sub(_as_fraction, text)
    # NFKC then turns ² into 2, and wide or italic letters into plain ones.
    characters = str.maketrans(_CHARACTERS)
    text = unicodedata.normalize("NFKC", text.translate(characters))
    text = text.translate(characters)
    text = _TEXT.sub(_unwrapped, text)
    text = _COMMAND.sub(lambda match: match[0] if tokenise(match[0]) else " ", text)
    return " ".join(_on_one_line(text.strip()).split())


def with_latex_signs(text: str, notes: list[str]) -> str:
    text = text.translate(str.maketrans(_AS_COMMANDS))
    text = re.sub(r"(?<! )!=(?!=)", lambda match: _not_equal(match, notes), text)
    text = re.sub(r" !=", "≠", text)
    for pattern, replacement in _SIGNS.items():
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    if re.search(r"\\degree +[CF]\b", text):
        raise RefusalError("units of temperature are not supported: leave them out")
    return text.lstrip("; ")  # which a first "if" has left


def _as_fraction(character: re.Match[str]) -> str:
    above, below = unicodedata.normalize("NFKC", character[0]).split("⁄")
    return rf"\frac{{{above}}}{{{below}}}"


def _unwrapped(match: re.Match[str]) -> str:
    script_sign, inside = match.groups()
    return f"{script_sign}{{{inside}}}" if script_sign else f" {inside} "


def _on_one_line(text: str) -> str:
    """The lines of a system, with semicolons between them."""
    if system := _SYSTEM.search(text):
        if system[1] == "matrix" and not system[0].startswith(r"\{"):
            raise RefusalError("matrices are not supported")
        before = text[: system.start()]
        # In a piecewise function, & stands between a value and its condition.
        has_columns = re.search(r"\w[,\s]*&\s*\w", system["lines"])
        if has_columns or RELATION.search(before):
            raise RefusalError("a piecewise function is not supported")
        text = before + system["lines"].replace("&", "") + text[system.end() :]
    lines = [line.strip(" ,;") for line in text.splitlines() if line.strip()]
    is_system = len(lines) > 1 and all(RELATION.search(line) for line in lines)
    if not is_system:
        lines = [line.strip() for line in text.split(NEW_LINE)]
    lines = [line.removesuffix(NEW_LINE) for line in lines]
    return "; ".join(line.rstrip(",;") for line in lines if line)


def _not_equal(match: re.Match[str], notes: list[str]) -> str:
    """5!=120 has a factorial, and x!=3 has not."""
    if re.search(r"(?<![A-Za-z])[xyz]", match.string[: match.start()]):
        notes.append("!= is read as ≠: for a factorial, write ! =")
        return "≠"
    notes.append("!= is read as a factorial and then =: for ≠, put a space before it")
    return "! ="
