"""The reader's own folder of labelled handwriting, as a source of training examples."""

import warnings
from collections import Counter
from pathlib import Path
from random import Random

from wmlib.core.cache import digest
from wmlib.core.errors import WmlibError
from wmlib.ink.data.labels import labelled_inks
from wmlib.ink.data.sources import WRITERS
from wmlib.ink.data.strokes import Ink
from wmlib.ink.latex import LatexError, check_symbols, spell, tree
from wmlib.ink.synthetic.formulas import sample_formula
from wmlib.ink.synthetic.glyphs import Glyphs, as_glyph, cut_glyphs, writer_glyphs
from wmlib.ink.synthetic.shapes import LETTERS
from wmlib.ink.synthetic.typeset import lay_out
from wmlib.ink.vocabulary import MAX_TOKENS, TOKENS, WIDER_TOKENS, Vocabulary

_FEWEST_FILES_TO_HOLD_OUT = 20
_MOST_HELD_OUT = 200


class FolderSource:
    """Half of the examples are the folder's, and half are typeset.

    The typeset ones keep the model from forgetting what the folder lacks. Half of
    them are in a built-in hand, and half use the folder's glyphs, where it has any.
    """

    def __init__(
        self, folder: Path, labels: Path | None = None, pixels: bool = False
    ) -> None:
        inks = _usable_inks(folder, labels, pixels)
        strokes = [stroke for ink in inks for stroke in ink.strokes]
        pictures = [ink.pixels.darkness for ink in inks if ink.pixels]
        self.digest = digest([ink.tokens for ink in inks], *strokes, *pictures)
        self.tokens = tuple(sorted({token for ink in inks for token in ink.tokens}))
        known = Vocabulary(WIDER_TOKENS if pixels else TOKENS)
        new_tokens = [
            token
            for token in self.tokens
            if not set(known.written([token])) <= set(known.tokens)
        ]
        if new_tokens:
            _warn_of_new_tokens(new_tokens, inks)

        self.inks, self.held_out = _hold_out(inks)
        folder_glyphs = _glyphs_in(self.inks)
        self.glyphs = writer_glyphs(0) | folder_glyphs
        self.new_with_glyphs = [token for token in new_tokens if token in folder_glyphs]

    def sample(self, random: Random) -> Ink:
        if random.random() < 0.5:
            return random.choice(self.inks)
        tokens = spell(sample_formula(random))
        if random.random() < 0.5:
            writer = random.choice(WRITERS["train"])
            return lay_out(tree(tokens), writer_glyphs(writer), random)

        # A new symbol takes the place of a letter, and so is seen in many formulas.
        letters = [token for token in tokens if token in LETTERS]
        if letters and self.new_with_glyphs:
            letter = random.choice(letters)
            new = random.choice(self.new_with_glyphs)
            tokens = [new if token == letter else token for token in tokens]
        return lay_out(tree(tokens), self.glyphs, random)

    def validation(self) -> list[Ink]:
        return self.held_out


def _usable_inks(folder: Path, labels: Path | None, pixels: bool) -> list[Ink]:
    """The inks that can be learnt from. Each of the others is named in a warning."""
    inks, faults = [], []
    for ink in labelled_inks(folder, labels, pixels):
        fault = _fault(ink)
        if fault:
            faults.append(fault)
        else:
            inks.append(ink)
    if not inks:
        cause = faults[0] if faults else "its file of labels names no file"
        raise WmlibError(f"{folder} has nothing to train on: {cause}")
    for fault in faults:
        warnings.warn(f"{fault} (left out)", stacklevel=2)
    return inks


def _fault(ink: Ink) -> str | None:
    """Why this ink cannot be learnt from, if it cannot."""
    if ink.error:
        return ink.error
    if ink.warning:
        return f"the picture {ink.name} could not be traced: {ink.warning}"
    try:
        check_label(ink.tokens)
    except LatexError as error:
        return f"the label of {ink.name} cannot be learnt: {error}"
    return None


def check_label(tokens: tuple[str, ...]) -> None:
    if len(tokens) > MAX_TOKENS:
        raise LatexError(f"it has {len(tokens)} tokens, and the limit is {MAX_TOKENS}")
    check_symbols(tokens)
    tree(tokens)


def _warn_of_new_tokens(new_tokens: list[str], inks: list[Ink]) -> None:
    uses = []
    for token in new_tokens:
        names = [ink.name for ink in inks if token in ink.tokens]
        uses.append(f"{token} (files: {len(names)}, such as {names[0]})")
    message = f"new symbols, so check their spelling: {', '.join(uses)}"
    warnings.warn(message, stacklevel=3)


def _hold_out(inks: list[Ink]) -> tuple[list[Ink], list[Ink]]:
    """The inks to train on, and a seventh that are kept back to measure progress.

    The last example of a new symbol is never kept back.
    """
    training = Random(0).sample(inks, len(inks))
    if len(inks) < _FEWEST_FILES_TO_HOLD_OUT:
        return training, []
    wanted = min(len(inks) // 7, _MOST_HELD_OUT)
    examples_left = Counter(token for ink in inks for token in set(ink.tokens))
    held_out: list[Ink] = []
    for ink in training[: 3 * wanted]:
        new_tokens = set(ink.tokens).difference(TOKENS)
        can_be_spared = all(examples_left[token] > 1 for token in new_tokens)
        if can_be_spared and len(held_out) < wanted:
            training.remove(ink)
            held_out.append(ink)
            examples_left.subtract(new_tokens)
    return training, held_out


def _glyphs_in(inks: list[Ink]) -> Glyphs:
    """From ink that is segmented into symbols, and from files of one symbol."""
    glyphs = cut_glyphs(inks)
    for ink in inks:
        if len(ink.tokens) == 1 and ink.pixels is None:
            glyphs.setdefault(ink.tokens[0], []).append(as_glyph(ink.strokes))
    return glyphs
