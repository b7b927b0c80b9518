"""The tokens that a recogniser can write, and the rules that keep them well formed."""

import string
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wmlib.core.errors import WmlibError
from wmlib.ink import language
from wmlib.ink.language import ACCENTS, BEGIN, NEW_CELL, NEW_LINE, commands
from wmlib.ink.latex import mirror

PAD, START, END = range(3)
BACKWARD = END  # as the first token, it asks for the mirrored formula
MAX_TOKENS = 220
MAX_OPEN_GROUPS = 12

SYMBOLS = (  # CROHME's
    *string.digits,
    *string.ascii_lowercase,
    *"ABCEFGHILMNPRSTVXY+-=<>()[]|/.,!",
    *commands("alpha beta gamma theta lambda mu pi sigma phi Delta"),
    *commands("sin cos tan log lim sum int infty times cdot div"),
    *commands("pm leq geq neq rightarrow ldots cdots prime in forall exists { }"),
)
TOKENS = ("<pad>", "<start>", "<end>", "{", "}", "^", "_", r"\frac", r"\sqrt", *SYMBOLS)
WIDER_TOKENS = (*TOKENS, *language.MORE_SYMBOLS, *language.LAYOUT_TOKENS)

# The kind of group that each of these opens. "above" is a fraction's numerator, and
# after a "plain" group the whole counts as one symbol. A root may have an "index".
_OPENS = {"_": "sub", "^": "sup", r"\frac": "above", r"\sqrt": "plain"}
_OPENS |= dict.fromkeys(ACCENTS, "plain") | {BEGIN: "matrix"}
_CLOSERS = {"index": "]", "matrix": language.END}
# The fewest tokens that close a group: `} { x }` a numerator, and `] { x }` an index,
# whose last brace belongs to the root.
_TO_CLOSE = {"sub": 1, "sup": 1, "plain": 1, "above": 4, "index": 3, "matrix": 1}
# The fewest tokens that the last one still needs, and then `<end>`.
_TO_END = {
    "end": 0,
    "symbol": 1,
    "sub": 1,
    "sup": 1,
    "nothing": 2,
    "command": 3,
    "root": 3,
}


class State(NamedTuple):
    """How far a formula has come.

    `groups` are those still open, innermost last. `last` is what was just written:
    "nothing" in this group yet, a "symbol", a whole "sub" or "sup" script, a "command"
    that waits for its brace, a "root" that may have an index first, or the "end".
    """

    groups: tuple[str, ...] = ()
    last: str = "nothing"

    def after(self, token: str) -> "State | None":
        """None if the token cannot come next in normalised LaTeX."""
        if self.last == "end":
            return None
        if self.last == "root" and token == "[":
            return State((*self.groups, "index"), "nothing")
        if self.last in ("root", "command"):
            return State(self.groups, "nothing") if token == "{" else None
        if token == self._closer():
            return None if self.last == "nothing" else self._closed()
        if token in ("<pad>", "<start>", "<end>", "{", "}", language.END):
            return None
        if token in (NEW_CELL, NEW_LINE):  # between the cells of a matrix
            ends_a_cell = self.groups[-1:] == ("matrix",) and self.last != "nothing"
            return State(self.groups, "nothing") if ends_a_cell else None
        if token in _OPENS:
            return self._opened(token)
        return State(self.groups, "symbol")

    @property
    def owed(self) -> int:
        """The fewest tokens that finish the formula, `<end>` included."""
        return sum(_TO_CLOSE[group] for group in self.groups) + _TO_END[self.last]

    def _closer(self) -> str:
        if not self.groups:
            return "<end>"
        return _CLOSERS.get(self.groups[-1], "}")

    def _opened(self, token: str) -> "State | None":
        if len(self.groups) >= MAX_OPEN_GROUPS:
            return None
        # A script needs a symbol to stand on, and the lower one comes first.
        if token == "_" and self.last != "symbol":
            return None
        if token == "^" and self.last not in ("symbol", "sub"):
            return None
        last = {r"\sqrt": "root", BEGIN: "nothing"}.get(token, "command")
        return State((*self.groups, _OPENS[token]), last)

    def _closed(self) -> "State":
        if not self.groups:
            return State((), "end")
        outer = self.groups[:-1]
        closed = self.groups[-1]
        if closed == "above":  # the denominator must follow
            return State((*outer, "plain"), "command")
        if closed == "index":  # and here what is under the root
            return State(outer, "command")
        return State(outer, closed if closed in ("sub", "sup") else "symbol")


class Moves(NamedTuple):
    """What each token of a vocabulary would do to one state."""

    states: list[State | None]  # None, if the token cannot come next
    owed: np.ndarray  # by that state, or else infinity


class Vocabulary:
    """The tokens that a recogniser can write, and the number that it has for each.

    Parameters
    ----------
    tokens : sequence of str
        By default CROHME's. A trained run has its own, as `run.vocabulary`.

    Attributes
    ----------
    tokens : tuple of str
        The token for each number.
    numbers : dict of str to int
        The number for each token.

    Examples
    --------
    >>> from wmlib import ink
    >>> vocabulary = ink.Vocabulary()
    >>> [vocabulary.tokens[number] for number in vocabulary.encode(["x", "+", "1"])]
    ['<start>', 'x', '+', '1', '<end>']
    >>> vocabulary.next_tokens(["x", "^"])
    {'{': 3}
    """

    def __init__(self, tokens: Sequence[str] = TOKENS) -> None:
        self.tokens = tuple(tokens)
        self.numbers = {token: number for number, token in enumerate(self.tokens)}
        self.moves = lru_cache(maxsize=4096)(self._moves)

    def __len__(self) -> int:
        return len(self.tokens)

    def written(self, tokens: Sequence[str]) -> list[str]:
        r"""The tokens as this recogniser writes them, as far as it can.

        In the wider language, a token that is lacking gives way to one that looks the
        same. And `\hat{x}` is an accent with an argument, so any letter can have one.
        """
        is_wider = all(accent in self.numbers for accent in ACCENTS)
        if not is_wider or all(token in self.numbers for token in tokens):
            return list(tokens)
        written = []
        for token in tokens:
            (alike,) = language.usual([token])
            accent, letter = language.accent_and_letter(alike) or (None, alike)
            if token in self.numbers or letter not in self.numbers:
                written.append(token)
            elif accent is None:
                written.append(letter)
            else:
                written += [accent, "{", letter, "}"]
        return written

    def encode(self, tokens: Sequence[str]) -> list[int]:
        """The tokens' numbers, between those of `<start>` and `<end>`."""
        tokens = self.written(tokens)
        for token in tokens:
            if token not in self.numbers:
                raise WmlibError(f"{token} is not among the recogniser's tokens")
        return [START, *(self.numbers[token] for token in tokens), END]

    def encode_backward(self, tokens: Sequence[str]) -> list[int]:
        """The same for the formula from right to left, which begins with `<end>`."""
        return [BACKWARD, *self.encode(mirror(tokens))[1:]]

    def next_tokens(self, tokens: Sequence[str]) -> dict[str, int]:
        """What may follow these tokens, each with the fewest more that then finish."""
        state = State()
        for token in tokens:
            following = state.after(token)
            if following is None:
                return {}
            state = following
        moves = zip(self.tokens, self.moves(state).states, strict=True)
        return {token: reached.owed for token, reached in moves if reached}

    def _moves(self, state: State) -> Moves:
        states = [state.after(token) for token in self.tokens]
        owed = [np.inf if reached is None else reached.owed for reached in states]
        return Moves(states, np.array(owed))
