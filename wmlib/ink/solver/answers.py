"""Answers, each checked against the question where that can be done."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import sympy
from sympy import Eq, Expr, Rational, S, Set, Symbol
from sympy.core.relational import Relational

from wmlib.ink.latex import Row, rows_within
from wmlib.ink.solver.meaning import Problem, RefusalError, meanings

_CALCULUS = {sympy.Sum: "sum", sympy.Product: "product", sympy.Limit: "limit", sympy.Integral: "integral"}
_CALCULUS |= {sympy.Derivative: "derivative"}
_PREFERRED = "xyztuvwn"
_PROBES = [Rational(n, 7) for n in (-703, -89, -31, -16, -5, -1, 2, 4, 9, 18, 33, 47, 95, 701)]
Values = Mapping[Symbol, Expr]


class Solution(NamedTuple):
    kind: str  # arithmetic, expression, statement, identity, equation, system, inequality, sum, limit, integral, …
    text: str
    latex: str
    value: Any  # SymPy's; for a formula with ±, a tuple of two
    checked: bool = False  # by substitution; an antiderivative, by differentiating it

    def __str__(self) -> str:
        return self.text

    def _repr_latex_(self) -> str:
        return f"${self.latex}$"


def answer(formula: Row, unknown: str | None) -> Solution:
    try:
        found = [_solved(problem, unknown) for problem in meanings(formula)]
    except RefusalError:
        raise
    except Exception as error:  # SymPy has no one error for what it cannot do
        too_long = "Exceeds the limit" in str(error)
        cause = "it is too costly: the answer is too long to write" if too_long else "SymPy has no method for it"
        raise RefusalError(cause) from error
    if any(node.token == r"\log" and not node.sub for row in rows_within(formula) for node in row):
        found[-1] = found[-1]._replace(text=found[-1].text + r" (log is natural: for base 10, write \log_{10})")
    if len(found) == 1:
        return found[0]
    kinds, texts, latexes, values, checks = zip(*found, strict=True)
    both = "{} with the upper signs; {} with the lower".format(*texts)
    return Solution(kinds[0], both, r"\quad\text{or}\quad ".join(latexes), values, all(checks))


def _solved(problem: Problem, unknown: str | None) -> Solution:
    if not isinstance(problem.parts[0], Relational):
        return _simplified(problem.parts[0])
    relations = [part.func(_worked_out(part.lhs), _worked_out(part.rhs), evaluate=False) for part in problem.parts]
    problem = problem._replace(parts=relations)
    letters = {letter for part in [*relations, *problem.divisors] for letter in part.free_symbols}
    ranked = sorted(letters, key=lambda letter: ((_PREFERRED + letter.name[0]).index(letter.name[0]), letter.name))
    if unknown:
        ranked.sort(key=lambda letter: letter.name != unknown)
        if not ranked or ranked[0].name != unknown:
            raise RefusalError(f"{unknown} is not an unknown of the formula")
    if not ranked:
        if (truth := _holds(problem, {})) is None:
            raise RefusalError("SymPy cannot tell whether it is true")
        return _in_words("statement", str(truth).lower(), truth)
    if not all(isinstance(relation, Eq) for relation in relations):
        return _inequality(problem, ranked)
    if all(sympy.simplify(relation.lhs - relation.rhs) == 0 for relation in relations):
        return _in_words("identity", "true wherever it is defined", True)
    return _equation(problem, ranked[0]) if len(ranked) == 1 else _system(problem, ranked)


def _in_words(kind: str, text: str, value: Any) -> Solution:
    return Solution(kind, text, rf"\text{{{text}}}", value)


def _worked_out(expression: Expr) -> Expr:
    try:
        value = expression.doit()
    except ValueError as error:
        if "does not exist" in str(error):
            raise RefusalError("the limit does not exist: its two sides differ") from error
        raise
    if value.has(*_CALCULUS):
        raise RefusalError("SymPy found no closed form")
    if value.has(S.NaN, S.ComplexInfinity, sympy.AccumBounds):
        raise RefusalError("the limit does not exist" if expression.has(sympy.Limit) else "its value is undefined")
    return value


def _simplified(expression: Expr) -> Solution:
    kind = next((name for operator, name in _CALCULUS.items() if expression.has(operator)), None)
    value = sympy.simplify(_worked_out(expression))
    text, latex, checked = _with_decimal(value), sympy.latex(value), False
    if any(len(limits) == 1 for integral in expression.atoms(sympy.Integral) for limits in integral.limits):
        text, latex = f"{text} + C", f"{latex} + C"
        if isinstance(expression, sympy.Integral) and len(expression.limits) == 1:
            checked = sympy.simplify(value.diff(*expression.variables) - expression.function) == 0
    return Solution(kind or ("expression" if expression.free_symbols else "arithmetic"), text, latex, value, checked)


def _with_decimal(value: Expr) -> str:
    if value.is_Integer or not (value.is_number and value.is_real) or not 1e-300 < abs(value.evalf()) < 1e300:
        return str(value)
    decimal = f"{float(value):.8g}"
    return f"{value} {'=' if value == Rational(decimal) else '≈'} {decimal}"


def _holds(problem: Problem, values: Values) -> bool | None:
    """Whether the relations are true of these numbers. None where SymPy cannot tell."""
    if any(sympy.simplify(divisor.subs(values)).is_zero for divisor in problem.divisors):
        return False
    truths = []
    for relation in problem.parts:
        left, right = relation.lhs.subs(values), relation.rhs.subs(values)
        gap = S.Zero if left == right else left - right
        if any(side.has(S.NaN, S.ComplexInfinity) for side in (left, right)):
            return False
        try:
            size = gap.evalf(strict=True)
        except sympy.PrecisionExhausted:  # the sides agree to 100 digits. A statement needs a proof as well
            if not values and not gap.equals(0):
                return None
            size = S.Zero
        if not size.is_extended_real and relation.rel_op not in ("==", "!="):
            return False
        truths.append(relation.func(size, 0))
    return False if S.false in truths else True if all(truth == S.true for truth in truths) else None


def _members(solutions: Set) -> Iterator[Expr]:
    """Every member of a finite set, and a few of an infinite one."""
    if isinstance(solutions, sympy.Union):
        yield from itertools.chain.from_iterable(map(_members, solutions.args))
    elif isinstance(solutions, sympy.Interval):
        ends = [end for end in (solutions.start, solutions.end) if end.is_finite]
        nearby = [*ends, *(end + step for end in ends for step in (-Rational(1, 9), Rational(1, 9))), *_PROBES]
        yield from (point for point in [*nearby, sum(ends) / S(2)] if solutions.contains(point) == S.true)
    elif isinstance(solutions, sympy.ImageSet):
        yield from itertools.islice(solutions, 5)
    elif isinstance(solutions, sympy.FiniteSet) or solutions is S.EmptySet:
        yield from solutions
    else:
        raise RefusalError("SymPy found no closed form")


def _solve_set(relation: Relational, unknown: Symbol) -> Set:
    """A cubic's real roots come out of its formula as complex numbers, so they are isolated instead."""
    polynomial = (relation.lhs - relation.rhs).as_poly(unknown) if isinstance(relation, Eq) else None
    if polynomial and polynomial.degree() > 2 and polynomial.domain in (sympy.ZZ, sympy.QQ):
        return sympy.FiniteSet(*polynomial.real_roots())
    return sympy.solveset(relation, unknown, S.Reals)


def _real_solutions(problem: Problem, unknown: Symbol) -> Set:
    """Checked both ways: members satisfy the problem, and probes outside the set do not."""
    solutions = sympy.Intersection(*(_solve_set(part, unknown) for part in problem.parts))
    if isinstance(solutions, sympy.Intersection) and (finite := solutions.atoms(sympy.FiniteSet)):
        solutions = sympy.FiniteSet(*(root for root in sympy.Union(*finite) if root.evalf(chop=True).is_real))
    if isinstance(solutions, sympy.FiniteSet):
        truths = {root: _holds(problem, {unknown: root}) for root in solutions}
        solutions = sympy.FiniteSet(*(root for root, truth in truths.items() if truth is not False))
    else:
        for divisor in problem.divisors:
            solutions -= sympy.solveset(divisor, unknown, S.Reals)
    inside = all(_holds(problem, {unknown: member}) for member in _members(solutions))
    outside = (probe for probe in [*_PROBES, *map(S, range(-3, 4))] if solutions.contains(probe) == S.false)
    if not inside or any(_holds(problem, {unknown: probe}) for probe in outside):
        raise RefusalError("SymPy's answer failed the check by substitution")
    return solutions


def _as_set(kind: str, unknown: Symbol, solutions: Set) -> Solution:
    if solutions is S.EmptySet:
        return _in_words(kind, "no real solution", solutions)
    if isinstance(solutions, sympy.FiniteSet):
        return _listed(kind, [{unknown: root} for root in sorted(solutions, key=float)], solutions)
    pieces = [_piece(unknown, piece) for piece in (solutions.args if solutions.is_Union else [solutions])]
    text = " or ".join(pieces) + ", for any integer n" * solutions.has(sympy.ImageSet)
    return Solution(kind, text, rf"{sympy.latex(unknown)} \in {sympy.latex(solutions)}", solutions, True)


def _piece(unknown: Symbol, piece: Set) -> str:
    if isinstance(piece, sympy.ImageSet):
        return f"{unknown} = {piece.lamda(Symbol('n'))}"
    if not isinstance(piece, sympy.Interval):
        return " or ".join(f"{unknown} = {root}" for root in piece)
    if piece == S.Reals:
        return f"any real {unknown}"
    if piece.end.is_infinite:
        return f"{unknown} {'>' if piece.left_open else '>='} {piece.start}"
    lower = f"{piece.start} {'<' if piece.left_open else '<='} " * piece.start.is_finite
    return f"{lower}{unknown} {'<' if piece.right_open else '<='} {piece.end}"


def _listed(kind: str, solutions: list[dict[Symbol, Expr]], value: Any) -> Solution:
    text = " or ".join(", ".join(f"{x} = {_with_decimal(root)}" for x, root in one.items()) for one in solutions)
    pairs = (r",\ ".join(sympy.latex(Eq(*pair, evaluate=False)) for pair in one.items()) for one in solutions)
    return Solution(kind, text, r"\quad\text{or}\quad ".join(pairs), value, True)


def _equation(problem: Problem, unknown: Symbol) -> Solution:
    solutions, gap = _real_solutions(problem, unknown), problem.parts[0].lhs - problem.parts[0].rhs
    if solutions is S.EmptySet and gap.is_polynomial(unknown):
        roots = [root for root in sympy.roots(gap, unknown) if _holds(problem, {unknown: root})]
        if roots:
            found = _listed("equation", [{unknown: root} for root in roots], sympy.FiniteSet(*roots))
            return found._replace(text=f"no real solution; {found.text}")
    return _as_set("equation", unknown, solutions)


def _inequality(problem: Problem, letters: list[Symbol]) -> Solution:
    if len(letters) > 1:
        raise RefusalError(f"an inequality may have one unknown, and this has {len(letters)}")
    return _as_set("inequality", letters[0], _real_solutions(problem, letters[0]))


def _system(problem: Problem, letters: list[Symbol]) -> Solution:
    """As many unknowns as equations. The other letters are parameters, and the check tries numbers for them."""
    gaps, kind = [part.lhs - part.rhs for part in problem.parts], "system" if len(problem.parts) > 1 else "equation"
    unknowns = letters[: len(gaps)]
    is_rational = all(gap.is_rational_function(*unknowns) for gap in gaps)
    candidates = sympy.solve(gaps, unknowns, dict=True)
    if not candidates and is_rational and len(unknowns) == len(letters):
        return _in_words(kind, "no real solution", [])
    kept = []
    for candidate in candidates:
        free = [letter for letter in letters if letter not in candidate]
        trials = [{letter: _PROBES[(start + 3 * k) % 6 + 5] for k, letter in enumerate(free)} for start in range(4)]
        if any(_holds(problem, trial | {x: root.subs(trial) for x, root in candidate.items()}) for trial in trials):
            kept.append(candidate)
    if not kept:
        raise RefusalError("SymPy found no solution that passes the check by substitution")
    found = _listed(kind, kept, kept)
    return found if is_rational else found._replace(text=f"{found.text} (where defined; there may be others)")
