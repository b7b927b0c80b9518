r"""One tokeniser and one parser for the LaTeX of handwritten formulas.

`tokenise` cuts text into tokens, such as `x`, `^` and `\frac`. `parse` arranges them in
a tree, which says where things stand on the page, and not what they mean. `spell`
writes the tree out again, the typesetter draws it, and the solver gives it a meaning.
"""

import re
import string
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

from wmlib.core.errors import WmlibError
from wmlib.ink.language import (
    ACCENTS,
    BEGIN,
    END,
    LAYOUT_TOKENS,
    MORE_SYMBOLS,
    NEW_CELL,
    NEW_LINE,
    OVER_A_ROW,
    accent_and_letter,
    commands,
    usual,
    with_plain_arrays,
    with_tall_brackets,
)

MAX_CHARACTERS = 5000
MAX_DEPTH = 40


class LatexError(WmlibError):
    """The text is not LaTeX of the kind that this package reads."""


# Tokens

WITHOUT_A_GLYPH = {"{", "}", "^", "_", BEGIN, END, NEW_CELL, NEW_LINE}
GREEK = commands(
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho "
    "sigma tau upsilon phi chi psi omega "
    "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
FUNCTIONS = commands(
    "sin cos tan cot sec csc arcsin arccos arctan sinh cosh tanh log ln exp"
)
SYMBOLS = {
    *string.ascii_letters,
    *string.digits,
    *"+-=<>()[]|/.,;:!",
    *GREEK,
    *FUNCTIONS,
    *commands("frac sqrt sum prod int lim infty times cdot div pm mp leq geq neq"),
    *commands("approx rightarrow ldots cdots prime in forall exists partial { } %"),
}
_WITHOUT_INK = {
    *commands("left right big Big bigg Bigg bigl bigr Bigl Bigr"),
    *commands("limits nolimits displaystyle textstyle"),
    *commands("mbox hbox vtop text mathrm mathit operatorname"),
    *commands("quad qquad , ; : ! ( ) [ ]"),
    *"$~",
}
# A mark is an accent or another alphabet. On one letter, it makes a symbol of its own.
_MARKS = commands("hat vec bar tilde dot ddot overline mathbb mathcal mathfrak mathbf")
_BINOMIALS = commands("binom dbinom tbinom")
_WITH_ARGUMENTS = {*OVER_A_ROW, *_BINOMIALS, BEGIN, NEW_CELL, NEW_LINE}
_UNREAD_LAYOUTS = {"#", *commands("begin end choose over overset underset")}
_UNREAD_LAYOUTS |= set(_MARKS) - set(OVER_A_ROW)
_WRITTEN = {*SYMBOLS, *MORE_SYMBOLS, *LAYOUT_TOKENS, *_WITH_ARGUMENTS}
# People, and CROHME's labels, leave out the backslash of these.
BARE_NAMES = [command[1:] for command in FUNCTIONS] + ["lim", "sqrt", "frac"]
_OTHER_SPELLINGS = {
    "<": r"\lt",
    ">": r"\gt",
    "[": r"\lbrack",
    "]": r"\rbrack",
    "|": r"\vert \lvert \rvert \mid",
    "-": "\N{MINUS SIGN} \N{EN DASH}",
    "'": "\N{RIGHT SINGLE QUOTATION MARK} \N{PRIME}",
    r"\{": r"\lbrace",
    r"\}": r"\rbrace",
    r"\leq": r"\le \leqslant <= ≤",
    r"\geq": r"\ge \geqslant >= ≥",
    r"\neq": r"\ne ≠",
    r"\times": "* \N{MULTIPLICATION SIGN}",
    r"\cdot": "· ⋅",
    r"\div": "÷",
    r"\%": "%",
    r"\pm": "±",
    r"\infty": "∞",
    r"\rightarrow": r"\to →",
    r"\ldots": r"\dots …",
    r"\frac": r"\dfrac \tfrac",
    r"\phi": r"\varphi",
    r"\epsilon": r"\varepsilon",
}


def _usual_spellings() -> dict[str, str]:
    usual = {name: f"\\{name}" for name in BARE_NAMES}
    for token, others in _OTHER_SPELLINGS.items():
        usual.update(dict.fromkeys(others.split(), token))
    for letter in GREEK:
        case = "capital" if letter[1].isupper() else "small"
        name = letter[1:].lower().replace("lambda", "lamda")  # as Unicode spells it
        usual[unicodedata.lookup(f"greek {case} letter {name}")] = letter
    return usual


_USUAL_SPELLING = _usual_spellings()
_MARK = "|".join(map(re.escape, _MARKS))
_BRACED_LETTER = r"\s*\{\s*(?:[A-Za-z]|\\[A-Za-z]+)\s*\}"
_MARKED_LETTER = re.compile(rf"(?:{_MARK})(?:{_BRACED_LETTER}|\s+[A-Za-z])")
_TOKEN_PATTERNS = [
    _MARKED_LETTER.pattern,
    r"\\(?:left|right)\s*\.",  # the dot stands for no bracket
    r"\\[lg]t(?=[A-Za-z](?![A-Za-z]))",  # CROHME glues these to a letter, as in \ltN
    r"\\[A-Za-z]+",
    r"\\\S",
    *sorted(BARE_NAMES, key=len, reverse=True),  # sinh before sin
    "[<>]=",
    r"[^\s\\]",
]
_TOKEN = re.compile("|".join(_TOKEN_PATTERNS))


def check_length(latex: str) -> None:
    if len(latex) > MAX_CHARACTERS:
        raise LatexError(
            f"the LaTeX has {len(latex):,} characters, "
            f"and the limit is {MAX_CHARACTERS:,}"
        )


def tokenise(latex: str) -> list[str]:
    r"""Cut LaTeX into tokens, each in its usual spelling.

    Those that leave no ink, such as `$`, `\left` and `\limits`, are left out.

    Examples
    --------
    >>> from wmlib import ink
    >>> print(*ink.tokenise(r"$\left(x^2\right) \le 10$"))
    ( x ^ 2 ) \leq 1 0
    """
    check_length(latex)
    tokens = _TOKEN.findall(latex)
    inked = [token for token in tokens if token.rstrip(". \t") not in _WITHOUT_INK]
    return [_respelt(token) for token in inked]


def _respelt(token: str) -> str:
    if token.startswith(_MARKS) and _MARKED_LETTER.fullmatch(token):
        mark, letter = re.findall(r"\\?[A-Za-z]+", token)
        return f"{mark}{{{letter}}}"
    return _USUAL_SPELLING.get(token, token)


def compact(tokens: Sequence[str]) -> str:
    """Tokens as people type them, with a space only where one is needed."""
    text = ""
    for token in reversed(with_tall_brackets(tokens)):
        first = _TOKEN.match(token + text)
        would_merge = first is not None and len(first[0]) > len(token)
        is_command_before_word = token[1:].isalpha() and text[:1].isalnum()
        space = " " if would_merge or is_command_before_word else ""
        text = token + space + text
    return text


def count_symbols(tokens: Sequence[str]) -> int:
    """How many of the tokens leave ink."""
    return sum(token not in WITHOUT_A_GLYPH for token in tokens)


def check_symbols(tokens: Sequence[str]) -> None:
    """Refuse any token that the recogniser could not learn as a symbol."""
    for token in tokens:
        if token in _UNREAD_LAYOUTS:
            raise LatexError(
                f"{token} is a layout, and only fractions, roots, scripts, accents and "
                "matrices are read"
            )
    for token, following in zip_longest(tokens, tokens[1:]):
        if not token.isascii():
            raise LatexError(f"{token} is not LaTeX: write its command")
        is_new_command = token.startswith("\\") and token not in _WRITTEN
        if is_new_command and following == "{" and not token.endswith("}"):
            raise LatexError(
                f"{token} takes an argument, so it is no symbol: is it misspelt?"
            )


def check_known(tokens: Sequence[str], known: Collection[str] = SYMBOLS) -> None:
    """Refuse any token that is not `known`, a brace or a script's sign."""
    for token in tokens:
        if token not in known and token not in ("{", "}", "^", "_", "'"):
            kind = "command" if len(token) > 1 else "character"
            raise LatexError(f"the {kind} {token} is not supported")


# The tree


class Node(NamedTuple):
    """A symbol, fraction, root, accent or matrix, with its subscript and superscript.

    A fraction's parts are the rows above and below its bar. A root's are its index, if
    it has one, and then its inside. An accent has one part, and so has a matrix: all of
    its cells, with the tokens that separate them.
    """

    token: str
    parts: tuple["Row", ...] = ()
    sub: "Row" = ()
    sup: "Row" = ()


Row = tuple[Node, ...]  # what stands side by side, from left to right
_SEPARATORS = (NEW_CELL, NEW_LINE)
PRIME = Node(r"\prime")


def parse(latex: str) -> Row:
    """The tree of a formula: a row of nodes, each of which may hold further rows.

    A node has a `token`, the `parts` of a fraction or a root, and its scripts `sub` and
    `sup`. Text that is malformed, or has an unknown symbol, raises `LatexError`.

    Examples
    --------
    >>> from wmlib import ink
    >>> three, x = ink.parse("3x^2")
    >>> x.token, x.sup[0].token
    ('x', '2')
    """
    tokens = with_plain_arrays(tokenise(latex))
    bare = [(accent_and_letter(token) or [token])[-1] for token in usual(tokens)]
    check_known(bare, _WRITTEN)
    return tree(tokens)


def tree(tokens: Sequence[str]) -> Row:
    """Like `parse`, but any token that it does not know is taken for a plain symbol."""
    waiting = list(reversed(tokens))  # the next token is the last, and is popped off
    row = _read_row(waiting, closer=None, depth=0)
    if not row:
        raise LatexError("the LaTeX is empty")
    return row


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise LatexError(f"the LaTeX is nested more than {MAX_DEPTH} deep")


def _read_row(waiting: list[str], closer: str | None, depth: int) -> Row:
    check_depth(depth)
    row: list[Node] = []
    while waiting and waiting[-1] != closer:
        if waiting[-1] in ("^", "_", "'"):
            _attach_script(row, waiting, depth)
        elif closer == END and waiting[-1] in _SEPARATORS:
            row.append(Node(waiting.pop()))
        else:
            row += _read_item(waiting, depth)
    if closer:
        if not waiting:
            raise LatexError(f"the LaTeX lacks a closing {closer}")
        waiting.pop()
    return tuple(row)


def _read_item(waiting: list[str], depth: int) -> Row:
    """One node, or all those in a pair of braces."""
    token = waiting.pop()
    if token == "{":
        return _read_row(waiting, "}", depth + 1)
    if token in ("}", END):
        raise LatexError(f"the LaTeX has a {token} that closes nothing")
    if token in _SEPARATORS:
        raise LatexError(f"{token} belongs inside a matrix")
    if token == BEGIN:
        return (_matrix(_read_row(waiting, END, depth + 1)),)
    if token in _BINOMIALS:
        above = _read_argument(token, waiting, depth)
        below = _read_argument(token, waiting, depth)
        return Node("("), _matrix((*above, Node(NEW_LINE), *below)), Node(")")
    if token in OVER_A_ROW:
        return (_accented(OVER_A_ROW[token], _read_argument(token, waiting, depth)),)
    if token == r"\frac":
        above = _read_argument(token, waiting, depth)
        below = _read_argument(token, waiting, depth)
        return (Node(token, (above, below)),)
    if token == r"\sqrt":
        index: Row = ()
        if waiting and waiting[-1] == "[":
            waiting.pop()
            index = _read_row(waiting, "]", depth + 1)
        inside = _read_argument(token, waiting, depth)
        return (Node(token, (index, inside) if index else (inside,)),)
    return (Node(token),)


def _matrix(cells: Row) -> Node:
    is_gap = [True, *(node.token in _SEPARATORS for node in cells), True]
    if any(one and following for one, following in pairwise(is_gap)):
        raise LatexError("a matrix has an empty cell")
    return Node(BEGIN, (cells,))


def _accented(accent: str, row: Row) -> Node:
    """On one letter, it makes a token of its own, as in `tokenise`."""
    marked = f"{ACCENTS[accent]}{{{row[0].token}}}"
    if row == (Node(row[0].token),) and _MARKED_LETTER.fullmatch(marked):
        return Node(marked)
    return Node(accent, (row,))


def _read_argument(owner: str, waiting: list[str], depth: int) -> Row:
    check_depth(depth)
    argument: Row = ()
    if waiting and waiting[-1] not in ("}", "^", "_", "'"):
        argument = _read_item(waiting, depth + 1)
    if not argument:
        raise LatexError(f"{owner} lacks an argument")
    return argument


def _attach_script(row: list[Node], waiting: list[str], depth: int) -> None:
    """Give the row's last node a subscript, a superscript or a prime."""
    sign = waiting.pop()
    if sign == "'" and (not row or row[-1] == PRIME):  # as in f^{''}
        row.append(PRIME)
        return
    if not row or row[-1].token in _SEPARATORS:
        raise LatexError(f"{sign} has nothing before it to stand on")

    base = row[-1]
    script = (PRIME,) if sign == "'" else _read_argument(sign, waiting, depth)
    if sign == "_":
        if base.sub:
            raise LatexError(f"{base.token} has two subscripts: use brackets")
        row[-1] = base._replace(sub=script)
    else:
        if any(node != PRIME for node in base.sup):
            raise LatexError(f"{base.token} has two superscripts: use brackets")
        row[-1] = base._replace(sup=base.sup + script)


def rows_within(row: Row) -> Iterator[Row]:
    """The row, and every row inside it."""
    yield row
    for node in row:
        for inner in (*node.parts, node.sub, node.sup):
            if inner:
                yield from rows_within(inner)


# From the tree back to tokens


def spell(row: Row) -> list[str]:
    """The one way to write a tree.

    Every argument is in braces, there are no other braces, and a subscript comes before
    a superscript.
    """
    tokens = []
    for node in row:
        tokens.append(node.token)
        arguments = node.parts
        if node.token == r"\sqrt" and len(arguments) == 2:
            tokens += ["[", *spell(arguments[0]), "]"]
            arguments = arguments[1:]
        if node.token == BEGIN:
            tokens += [*spell(arguments[0]), END]
            arguments = ()
        for argument in arguments:
            tokens += ["{", *spell(argument), "}"]
        if node.sub:
            tokens += ["_", "{", *spell(node.sub), "}"]
        if node.sup:
            tokens += ["^", "{", *spell(node.sup), "}"]
    return tokens


def normalise(latex: str) -> list[str]:
    """The tokens of a formula, which are the same however it was spelt.

    Examples
    --------
    >>> from wmlib import ink
    >>> print(*ink.normalise("x^2_i"))
    x _ { i } ^ { 2 }
    """
    return spell(parse(latex))


def label_tokens(latex: str) -> list[str]:
    """Normalised. A label that does not parse stays plain tokens, and can be scored."""
    tokens = with_plain_arrays(tokenise(latex))
    if NEW_LINE in tokens and not {BEGIN, r"\begin"}.intersection(tokens):
        lines = []
        for line in latex.split(NEW_LINE):
            lines += [NEW_LINE, *label_tokens(line)]
        return lines[1:]
    try:
        check_symbols(tokens)
        return spell(tree(tokens))
    except LatexError:
        return tokens


def is_several_lines(tokens: Sequence[str]) -> bool:
    """Whether a label has lines that are no matrix's."""
    return NEW_LINE in tokens and BEGIN not in tokens


def system_rows(tokens: Sequence[str]) -> list[tuple[str, ...]]:
    """The equations, if the tokens are a brace before one matrix. Otherwise none."""
    is_system = (*tokens[:2], *tokens[-1:]) == (r"\{", BEGIN, END)
    if not is_system or tokens.count(BEGIN) > 1:
        return []
    inside = [token for token in tokens[2:-1] if token != "&"]
    rows = groupby(inside, lambda token: token == NEW_LINE)
    return [tuple(row) for is_break, row in rows if not is_break]


def mirror(tokens: Sequence[str]) -> tuple[str, ...]:
    """Every row from right to left. It is still well formed, and mirrors back."""
    return tuple(spell(_mirrored(tree(tokens))))


def _mirrored(row: Row) -> Row:
    nodes = []
    for node in reversed(row):
        parts = tuple(_mirrored(part) for part in node.parts)
        nodes.append(Node(node.token, parts, _mirrored(node.sub), _mirrored(node.sup)))
    return tuple(nodes)
