"""What the writer says that a line is, where the recogniser got it wrong."""

import re

from wmlib.ink.data.own import check_label
from wmlib.ink.decoding import Reading
from wmlib.ink.latex import LatexError, label_tokens
from wmlib.ink.page import Line

# To LaTeX, x^10 is x¹0 and sqrt(2) is the root of a bracket. Nobody means those.
_LACKS_BRACES = re.compile(r"[\^_]\s*(?:\d\d|[-+(])|sqrt\s*(?:\d\d|\()")


def typed_label(latex: str) -> tuple[str, ...]:
    """The tokens of a correction, which must be fit to train on."""
    if unclear := _LACKS_BRACES.search(latex):
        raise LatexError(f"{unclear[0]} needs braces, as in x^{{10}} and \\sqrt{{x+1}}")
    tokens = tuple(label_tokens(latex))
    if not tokens:
        raise LatexError("it is empty: type what the line says")
    check_label(tokens)
    return tokens


def corrected(line: Line, tokens: tuple[str, ...]) -> Line:
    """The line read as `tokens`. The model's readings stay, to be chosen again."""
    readings = [] if line.refusal else [line.reading, *line.alternatives]
    others = tuple(reading for reading in readings if reading.tokens != tokens)
    return Line(line.ink, Reading(tokens, 0.0), others, warning="", refusal="")
