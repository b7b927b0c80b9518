"""The tokeniser, the parser, and the grammar that decoding obeys."""

import itertools
from random import Random

import pytest
from hypothesis import given, strategies as st

from wmlib import ink
from wmlib.ink.latex import compact, spell
from wmlib.ink.synthetic.formulas import sample_formula
from wmlib.ink.vocabulary import TOKENS, State


@pytest.mark.parametrize(
    ("latex", "normal"),
    [
        ("$x^2_i$", "x _ { i } ^ { 2 }"),
        (r"\frac12", r"\frac { 1 } { 2 }"),
        (r"{{a}+{b}}^{{2}}", "a + b ^ { 2 }"),
        (r"\sqrt[3]x", r"\sqrt [ 3 ] { x }"),
        (r"\left( \mbox{a} \right. \Bigg)", "( a )"),
        (r"\int\limits_0^1 \, x \mathrm{d}x", r"\int _ { 0 } ^ { 1 } x d x"),
        (r"i\ltN \to \gt", r"i < N \rightarrow >"),
        ("f''", r"f ^ { \prime \prime }"),
        ("f^{'}", r"f ^ { \prime }"),
        ("2×π − λ ≤ sin x", r"2 \times \pi - \lambda \leq \sin x"),
    ],
)
def test_spellings_normalise(latex, normal):
    assert ink.normalise(latex) == normal.split()


@pytest.mark.parametrize(
    ("latex", "cause"),
    [
        (" $ ", "empty"),
        ("{x", "lacks a closing }"),
        ("x}", "closes nothing"),
        (r"\frac{1}", "lacks an argument"),
        ("x^", "lacks an argument"),
        ("^2", "nothing before it"),
        ("x^2^3", "two superscripts"),
        (r"\begin{table}", r"\\begin is not supported"),
        ("{" * 100 + "x" + "}" * 100, "nested more than"),
        (r"\sqrt" * 900 + " x", "nested more than"),
        ("x" * 5001, "limit is 5,000"),
    ],
)
def test_malformed_latex_is_refused_in_words(latex, cause):
    with pytest.raises(ink.LatexError, match=cause):
        ink.parse(latex)


@given(st.integers(0, 10**6))
def test_sampled_formulas_survive_the_round_trip(seed):
    formula = sample_formula(Random(seed))
    assert ink.parse(compact(spell(formula))) == formula


@given(st.lists(st.sampled_from([*"sinlog<=2", r"\pi", r"\{"]), min_size=1, max_size=12))
def test_compact_text_never_merges_tokens(tokens):
    assert ink.tokenise(compact(tokens)) == tokens


def state_after(tokens):
    state = State()
    for token in tokens:
        state = state and state.after(token)
    return state


def test_the_grammar_accepts_exactly_what_the_parser_leaves_unchanged():
    accepted = 0
    for length in range(1, 6):
        for tokens in itertools.product(["x", "{", "}", "^", "_", r"\sqrt", "]"], repeat=length):
            try:
                is_normal = ink.normalise(" ".join(tokens)) == list(tokens)
            except ink.LatexError:
                is_normal = False
            assert (state_after([*tokens, "<end>"]) is not None) == is_normal, tokens
            accepted += is_normal
    assert accepted > 70


@given(st.integers(0, 10**6), st.integers(1, 40))
def test_a_random_walk_that_pays_its_debts_always_parses(seed, room):
    random, state, tokens = Random(seed), State(), []
    while state.last != "end":
        choices = [*TOKENS[:10], "[", "]"]
        allowed = [t for t in choices if (after := state.after(t)) and after.owed <= room - len(tokens)]
        tokens.append(random.choice(allowed))
        state = state.after(tokens[-1])
    assert ink.normalise(" ".join(tokens[:-1])) == tokens[:-1]
    assert len(tokens) - 1 <= room
