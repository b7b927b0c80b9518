"""The wider language: its spellings, its grammar, and the typesetter's layouts."""

from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from wmlib import WmlibError, find_dataset, ink
from wmlib.ink.decoding import joint_search
from wmlib.ink.language import MORE_SYMBOLS, usual
from wmlib.ink.latex import compact, label_tokens, mirror, spell
from wmlib.ink.synthetic.school import school_formula
from wmlib.ink.vocabulary import WIDER_TOKENS

WIDER = ink.Vocabulary(WIDER_TOKENS)
SYSTEM = r"\{ \begin{matrix} x = 1 \\ y = 2 \end{matrix}"


@pytest.mark.parametrize(
    ("latex", "tokens"),
    [
        (r"\begin{cases}x=1\\y=2\end{cases}", SYSTEM),
        (r"\left\{ \begin{matrix} x = 1 \\ y = 2 \\ \end{matrix} \right.", SYSTEM),
        (r"\left\{\begin{array}{r|l}x&=1\\y&=2\end{array}\right.", SYSTEM),
        (r"\left\{\begin{align*}x&=1\\y&=2\end{align*}\right.", SYSTEM),
        (r"\begin{Bmatrix}a&b\end{Bmatrix}", r"\{ \begin{matrix} a & b \end{matrix} \}"),
        (r"\begin{vmatrix}a&b\\c&d\end{vmatrix}", r"| \begin{matrix} a & b \\ c & d \end{matrix} |"),
        (r"\binom nk^2", r"( \begin{matrix} n \\ k \end{matrix} ) ^ { 2 }"),
        (r"\vec{AB}+\overrightarrow a", r"\overrightarrow { A B } + \vec{a}"),
        (r"\hat\theta_1\textcircled1", r"\hat{\theta} _ { 1 } \textcircled { 1 }"),
        (r"\angle D=90^\circ", r"\angle D = 9 0 ^ { \circ }"),
    ],
)
def test_each_way_to_write_a_layout_gives_the_same_tokens(latex, tokens):
    assert ink.normalise(latex) == label_tokens(latex) == tokens.split()


@pytest.mark.parametrize(
    ("latex", "cause"),
    [
        (r"a&b", "belongs inside a matrix"),
        (r"\begin{matrix}a&&b\end{matrix}", "empty cell"),
        (r"\begin{matrix}a", "lacks a closing"),
        (r"\begin{matrix}a\\^2\end{matrix}", "nothing before it"),
        (r"\begin{table}a\end{table}", "not supported"),
        (r"\hat", "lacks an argument"),
    ],
)
def test_a_malformed_layout_is_named(latex, cause):
    with pytest.raises(ink.LatexError, match=cause):
        ink.parse(latex)


def test_spellings_that_leave_the_same_ink_score_as_right():
    references = {"a": r"AB\bot CD", "b": r"\overline{x}^*\not=max", "c": r"a\times b"}
    predictions = {"a": r"AB\perp CD", "b": r"\bar x^\ast\neq\max", "c": r"a\ast b"}
    assert ink.score(predictions, references).correct.tolist() == [True, True, False]


def test_a_system_is_written_with_a_tall_brace_and_can_be_solved():
    latex = compact(ink.normalise(r"\begin{cases}x+y=3\\x-y=1\end{cases}"))
    assert latex == r"\left\{\begin{matrix}x+y=3\\x-y=1\end{matrix}\right."
    assert ink.solve(latex).text == "x = 2, y = 1"
    with pytest.raises(WmlibError):
        ink.solve(r"\begin{matrix}1\\2\end{matrix}")


@given(st.integers(0, 10**6))
def test_school_work_can_be_spelt_typeset_mirrored_and_decoded(seed):
    tokens = spell(school_formula(Random(seed)))
    assert ink.normalise(compact(tokens)) == tokens == list(mirror(mirror(tokens)))
    assert "<end>" in WIDER.next_tokens(WIDER.written(tokens))
    written = ink.typeset(compact(tokens), seed % 5)
    assert sorted(n for symbol in written.symbols for n in symbol.strokes) == list(range(len(written.strokes)))


@pytest.mark.parametrize("seed", range(4))
def test_an_untrained_network_writes_only_what_parses(seed):
    torch.manual_seed(seed)
    config = ink.preset("smoke", directions=2)
    network = ink.Recogniser(config, len(WIDER)).eval().requires_grad_(False)
    for token in r"\begin{matrix}", "&", r"\\", r"\widehat", r"\end{matrix}", "}", "x":
        network.decoder.logits.bias[WIDER.numbers[token]] += 4
    memory = network.encoder(ink.render([ink.typeset("1")], config.drawing).images)
    (readings,) = joint_search(network.decoder, memory, WIDER, width=8, max_tokens=16)
    assert any(r"\begin{matrix}" in reading.tokens or r"\hat" in reading.latex for reading in readings)
    for reading in readings:
        assert ink.normalise(reading.latex) == list(reading.tokens)


def test_an_accent_is_one_token_only_for_a_run_that_learnt_it_so():
    assert WIDER.written([r"\hat{x}", r"\bot"]) == [r"\widehat", "{", "x", "}", r"\perp"]
    older = ink.Vocabulary([*ink.Vocabulary().tokens, r"\hat{x}", r"\bot"])
    assert older.written([r"\hat{x}", r"\bot", r"\ell"]) == [r"\hat{x}", r"\bot", r"\ell"]


def boxes(latex):
    written = ink.typeset(latex, writer=4)
    points = {s.label: np.concatenate([written.strokes[n] for n in s.strokes]) for s in written.symbols}
    return {label: (*own.min(0), *own.max(0)) for label, own in points.items()}


def test_the_typesetter_puts_each_part_where_the_layout_says():
    left, top, right, bottom = range(4)
    at = boxes(r"\begin{cases}1\\2\\3\end{cases}")
    assert at["1"][bottom] < at["2"][top] and at[r"\{"][right] < at["2"][left]
    assert at[r"\{"][top] < at["1"][bottom] and at[r"\{"][bottom] > at["3"][top]
    at = boxes(r"\begin{matrix}1&2\\3&4\end{matrix}\hat{x}\underline{y}\textcircled{5}")
    assert at["3"][right] < at["2"][left] and at["2"][bottom] < at["3"][top]
    assert at[r"\widehat"][bottom] < at["x"][top] and at["y"][bottom] < at[r"\underline"][top]
    assert at[r"\textcircled"][left] < at["5"][left] < at["5"][right] < at[r"\textcircled"][right]
    assert set(boxes(" ".join(MORE_SYMBOLS))) == set(MORE_SYMBOLS)


def test_the_vocabulary_can_write_nine_in_ten_of_mathwritings_training_labels():
    try:
        files = (find_dataset("mathwriting-excerpt") / "train").glob("*.inkml")
    except WmlibError as error:
        pytest.skip(str(error))
    labels = [WIDER.written(usual(ink.load_ink(file).tokens)) for file in files]
    assert np.mean([set(label) <= set(WIDER_TOKENS) for label in labels]) >= 0.9
