"""The examples of `crohme-plus`: CROHME's, and more in the wider language.

Only sets whose terms allow it are trained on. The photographs of `mlhme-photos` state
no terms, so they only measure progress.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator
from random import Random

from wmlib.core.cache import digest
from wmlib.core.datasets import MissingDatasetError, find_dataset
from wmlib.ink import language
from wmlib.ink.data.drawings import collected_glyphs
from wmlib.ink.data.labels import labelled_inks
from wmlib.ink.data.sources import WRITERS, CrohmeSource
from wmlib.ink.data.strokes import Ink
from wmlib.ink.latex import LatexError, Node, Row, parse, spell, tree
from wmlib.ink.synthetic.formulas import Substitutes
from wmlib.ink.synthetic.glyphs import writer_glyphs
from wmlib.ink.synthetic.hurry import hurried
from wmlib.ink.synthetic.school import school_formula
from wmlib.ink.synthetic.shapes import COMPARISONS, DIGITS, LETTERS, SIGNS
from wmlib.ink.synthetic.typeset import lay_out
from wmlib.ink.vocabulary import WIDER_TOKENS, Vocabulary

# Where an example comes from. The last three are files of `latex-formulas`.
SHARES = {
    "crohme": 0.41,
    "real": 0.03,
    "school": 0.25,
    "school-printed": 0.10,
    "mathwriting-test": 0.11,
    "im2latex": 0.10,
}
_TEXTS = list(SHARES)[3:]
_LONGEST = 60  # tokens
_VALIDATION_PHOTOGRAPHS = 400
# A pen shows no typeface, and quotation marks are no part of a formula.
_UNSEEN = re.compile(
    r'"|\\(?:cal|bf|it|rm|boldmath|boldsymbol|mathbf|mathcal|mathsf|nonumber)\b'
)
_LETTERS = (*LETTERS, *"DJKOQUWZ", *language.MORE_GREEK)
_FAMILIES = (
    DIGITS,
    _LETTERS,
    (*SIGNS, *language.OPERATIONS),
    (*COMPARISONS, r"\in", *language.RELATIONS),
    (r"\rightarrow", *language.ARROWS),
    (r"\sum", r"\int", *language.LARGE_OPERATORS),
    (*language.commands("sin cos tan log"), *language.WORDS),
    language.NUMBER_SETS,
)


class WiderSource:
    """CROHME's examples, real scans, and formulas typeset from people's glyphs."""

    def __init__(self, renamed: float, typeset: float) -> None:
        self.tokens = WIDER_TOKENS
        self.vocabulary = Vocabulary(WIDER_TOKENS)
        self.crohme = CrohmeSource(renamed, typeset)
        collected = collected_glyphs()
        self.glyphs = {
            token: self.crohme.glyphs.get(token, []) + collected.get(token, [])
            for token in collected | self.crohme.glyphs
        }
        self.real = list(self._real_examples())

        folder = find_dataset("latex-formulas")
        texts = {name: (folder / f"{name}.txt").read_text("utf-8") for name in _TEXTS}
        self.formulas = {name: text.splitlines() for name, text in texts.items()}
        written = Counter(texts["mathwriting-test"].split())
        written.update(dict.fromkeys(WIDER_TOKENS, 20))  # so that none is left out
        self.substitutes = Substitutes(written, _FAMILIES)

        glyph_counts = {token: len(glyphs) for token, glyphs in self.glyphs.items()}
        labels = [ink.tokens for ink in self.real]
        self.digest = digest(self.crohme.digest, texts, glyph_counts, labels)

    def sample(self, random: Random) -> Ink:
        (kind,) = random.choices(list(SHARES), list(SHARES.values()))
        if kind == "crohme":
            return self.crohme.sample(random)
        if kind == "real":
            return random.choice(self.real)
        formula = None
        while formula is None or len(spell(formula)) > _LONGEST:
            if kind == "school":
                formula = school_formula(random)
            else:
                formula = self._from_text(random.choice(self.formulas[kind]), random)
        glyphs = self.glyphs
        if random.random() < 0.03:  # so that notebooks can show pictures of our own
            glyphs = writer_glyphs(random.choice(WRITERS["train"]))
        if random.random() < (0.8 if kind.startswith("school") else 0.3):
            crowded = lay_out(formula, glyphs, random, room=random.uniform(0.05, 1))
            return hurried(crowded, random)
        return lay_out(formula, glyphs, random)

    def validation(self) -> list[Ink]:
        photographs = []
        with contextlib.suppress(MissingDatasetError):
            folder = find_dataset("mlhme-photos") / "train"
            for ink in labelled_inks(folder, pixels=True):
                photographs += [] if ink.error else [ink]
                if len(photographs) == _VALIDATION_PHOTOGRAPHS:
                    break
        return self.crohme.validation() + photographs

    def _real_examples(self) -> Iterator[Ink]:
        """Scans of calculus notes, and the training ink of MathWriting's excerpt."""
        folders = [find_dataset("notes-scans") / part for part in ("train", "test")]
        excerpt = find_dataset("mathwriting-excerpt")
        for folder in *folders, excerpt / "train", excerpt / "synthetic":
            for ink in labelled_inks(folder, pixels=True):
                formula = None if ink.error else self._parsed(" ".join(ink.tokens))
                if formula:
                    yield ink.relabelled(spell(formula))

    def _parsed(self, latex: str) -> Row | None:
        """The formula in its usual spelling, if the vocabulary can write it."""
        try:
            tokens = language.usual(spell(parse(_UNSEEN.sub(" ", latex))))
            written = self.vocabulary.written(tokens)
            is_known = all(token in self.vocabulary.numbers for token in written)
            can_end = "<end>" in self.vocabulary.next_tokens(written)
            return tree(tokens) if is_known and can_end else None
        except LatexError:
            return None

    def _from_text(self, latex: str, random: Random) -> Row | None:
        formula = self._parsed(latex)
        if formula is None:
            return None
        # Print runs longer than handwriting, so a long one is cut at an equals sign.
        signs = [place for place, node in enumerate(formula) if node.token == "="]
        if signs and len(spell(formula)) > random.randint(20, _LONGEST):
            cut = random.choice(signs)
            formula = random.choice([formula[:cut], formula[cut + 1 :]]) or formula
        if formula[-1] in (Node(","), Node(".")) and random.random() < 0.9:
            formula = formula[:-1] or formula  # that was the sentence's
        return self._renamed(formula, random, {}) if random.random() < 0.6 else formula

    def _renamed(self, row: Row, random: Random, stand_ins: dict[str, str]) -> Row:
        nodes = []
        for token, parts, sub, sup in row:
            if token in _LETTERS:  # a letter keeps its stand-in throughout
                if token not in stand_ins:
                    stand_ins[token] = self._letter_for(token, random)
                token = stand_ins[token]
            elif random.random() < 0.5:
                token = self.substitutes.draw(token, random, {})
            *inner, sub, sup = (
                self._renamed(part, random, stand_ins) for part in (*parts, sub, sup)
            )
            nodes.append(Node(token, tuple(inner), sub, sup))
        return tuple(nodes)

    def _letter_for(self, token: str, random: Random) -> str:
        letter = self.substitutes.draw(token, random, {})
        if random.random() < 0.97:
            return letter
        accent = random.choice(language.commands("hat tilde bar vec dot"))
        return f"{accent}{{{letter}}}"
