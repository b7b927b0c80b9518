"""Formulas of the kinds that pupils write, which printed collections lack.

Those hold questions. These are workings: chains of arithmetic, systems, angles and
lengths, quantities with their units, and chemical equations. None need be true.
"""

import string
from random import Random

from wmlib.ink.latex import Row, parse

_UNITS = "m|cm|km|kg|g|s|h|N|J|W|V|A|Pa|L|mol|m/s|km/h|m^2|cm^2|m^3|cm^3|dm|kg/m^3"
_QUANTITIES = (*"FGPWQUIRVSvtmsfh", r"\rho", r"\eta")
_SUBSTANCES = (
    "H_2O CO_2 O_2 H_2 HCl NaOH NaCl CaCO_3 CaCl_2 Na_2CO_3 H_2SO_4 CuSO_4 Fe Cu Zn "
    "Mg Al CO CuO Fe_2O_3 KMnO_4 MnO_2 KCl Ca(OH)_2 NH_3 SO_2 AgNO_3 BaSO_4 H^+ OH^- "
    "Cl_2 Cl^- FeCl_2 FeSO_4 BaCl_2 NaHCO_3 Na_2SO_4 HNO_3 CH_4 Cu(OH)_2 Fe^{3+} N_2"
)
_UNKNOWNS = ("xy", "xy", "xy", "xy", "xy", "xy", "ab", "ab", "kb", "mn", "bc", "xz")


def school_formula(random: Random) -> Row:
    return parse(_Pupil(random).working())


class _Pupil:
    """Writes the LaTeX of one piece of work."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.pick = random.choice
        self.unknowns = self.pick(_UNKNOWNS)
        if self.chance(0.15):
            self.unknowns = "".join(random.sample(string.ascii_lowercase, 2))
        letters = string.ascii_uppercase if self.chance(0.25) else "AABBCCDDEEFGHOOPMN"
        self.points = random.sample(sorted({*random.choices(letters, k=14), *"ABC"}), 3)
        self.points += random.choices(letters, k=2)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def sometimes(self, text: str, probability: float) -> str:
        return text if self.chance(probability) else ""

    def working(self) -> str:
        kinds = {
            self.system: 27,
            self.algebra: 24,
            self.arithmetic: 20,
            self.geometry: 18,
            self.physics: 8,
            self.chemistry: 4,
        }
        (kind,) = self.random.choices(list(kinds), list(kinds.values()))
        opener = self.pick(["=", "=", r"\therefore", r"\because", r"\Rightarrow"])
        return f"{self.sometimes(opener, 0.07)} {kind()} {self.sometimes('.', 0.06)}"

    def whole(self) -> str:
        digits = self.pick((1, 1, 1, 1, 1, 2, 2, 2, 3))
        number = self.random.randrange(digits > 1 or self.chance(0.9), 10**digits)
        return str(number) + self.sometimes(self.pick(["0", "0", "00", "000"]), 0.08)

    def number(self) -> str:
        roll = self.random.random()
        if roll < 0.22:
            return rf"\frac{{{self.whole()}}}{{{self.whole()}}}"
        if roll < 0.34:
            return f"{self.pick(['0', self.whole()])}.{self.whole()}"
        if roll < 0.39:
            return self.surd()
        if roll < 0.42:
            above = self.sometimes(f"{self.whole()} {self.sign()}", 0.5) + self.surd()
            return rf"\frac{{{above}}}{{{self.whole()}}}"
        return self.whole()

    def surd(self) -> str:
        factor = self.sometimes(self.pick("2234"), 0.4)
        return rf"{factor} \sqrt{{{self.pick(['2', '3', '5', self.whole()])}}}"

    def signed(self) -> str:
        return self.sometimes("-", 0.28) + self.number()

    def sign(self) -> str:
        return self.pick("++-" if self.chance(0.5) else "+--")

    def term(self, depth: int) -> str:
        first, second = list(self.unknowns)
        letter = self.pick([first, first, first, second, second, first + second])
        factor = self.sometimes(
            self.number() if self.chance(0.2) else self.whole(), 0.55
        )
        roll = self.random.random()
        if depth == 0 and roll < 0.13:
            return (
                rf"\frac{{{self.sum(1)}}}{{{self.pick([self.whole(), self.sum(1)])}}}"
            )
        if depth == 0 and roll < 0.25:
            return f"{factor} ({self.sum(1, 2)}) {self.sometimes('^2', 0.3)}"
        if roll > 0.72:
            return self.whole()
        return f"{factor} {letter} {self.sometimes('^' + self.pick('22223'), 0.25)}"

    def sum(self, depth: int = 0, terms: int | None = None) -> str:
        latex = self.sometimes("-", 0.1) + self.term(depth)
        for _ in range((terms or self.pick((1, 2) if depth else (1, 2, 2, 3))) - 1):
            latex += f" {self.sign()} {self.term(depth)}"
        return latex

    def relation(self) -> str:
        others = ["<", ">", "<", ">", r"\leq", r"\geq", r"\neq"]
        return self.pick(others) if self.chance(0.13) else "="

    def equation(self) -> str:
        right = self.pick(["0", self.whole(), self.signed(), self.sum(1)])
        return f"{self.sum()} {self.relation()} {right}"

    def algebra(self) -> str:
        letter = self.unknowns[0]
        roots = (
            f"{letter}_1={self.signed()} {self.pick(', ')} {letter}_2={self.signed()}"
        )
        value = f"{letter} {self.relation()} {self.signed()}"
        point = f"{self.points[0]} ({self.signed()}, {self.signed()})"
        chain = f"{self.sum()} = {self.sum()}"
        equation = self.equation() + self.sometimes(
            self.circled(self.pick("123")), 0.04
        )
        if self.chance(0.06):
            return self.set_piece(letter)
        return self.pick(
            [equation, equation, equation, chain, chain, value, roots, point]
        )

    def set_piece(self, letter: str) -> str:
        """The roots of a quadratic, or how two numbered equations are combined."""
        roots = rf"\frac{{{self.signed()} \pm {self.surd()}}}{{{self.whole()}}}"
        formula = r"\frac{-b \pm \sqrt{b^2-4ac}}{2a}"
        first, second = map(self.circled, self.random.sample("123", 2))
        factor = self.sometimes(rf"\times {self.pick('2345')}", 0.6)
        return self.pick(
            [
                f"{letter} = {roots}",
                f"{letter} = {formula} {self.sometimes(f'= {roots}', 0.7)}",
                rf"\Delta = b^2-4ac = {self.calculation()}",
                f"{first} {factor} {self.sign()} {second}",
            ]
        )

    def circled(self, number: object) -> str:
        return rf" \textcircled{{{number}}}"

    def system(self) -> str:
        count = 3 if self.chance(0.15) else 2
        roll = self.random.random()
        if roll < 0.42:
            index = self.sometimes("_" + self.pick("111222334"), 0.6)
            letters = self.unknowns + "z"
            lines = [f"{letters[k]}{index} = {self.signed()}" for k in range(count)]
        elif roll < 0.52:
            lines = [self.equal_parts() for _ in range(3)]
        else:
            lines = [self.equation() for _ in range(count)]
            if self.chance(0.15):
                lines = [line + self.circled(k) for k, line in enumerate(lines, 1)]
        body = r" \\ ".join(
            line + self.sometimes(self.pick(",."), 0.04) for line in lines
        )
        kind = "cases" if self.chance(0.94) else "matrix"
        onward = self.sometimes(self.pick([r"\Rightarrow", ",", "."]), 0.07)
        return rf"\begin{{{kind}}} {body} \end{{{kind}}} {onward}"

    def calculation(self) -> str:
        signs = ["+", "-", r"\times", r"\times", r"\div", self.pick(":+-")]
        latex = self.number() + self.sometimes(r"\%", 0.03)
        for _ in range(self.pick((0, 1, 1, 1, 2, 3))):
            operand = self.number()
            if self.chance(0.15):
                operand = f"({self.signed()} {self.sign()} {self.number()})"
            latex += f" {self.pick(signs)} {operand}"
        return latex

    def unit(self) -> str:
        return self.pick([*_UNITS.split("|"), r"\Omega", r"\Omega", r"\min"])

    def arithmetic(self) -> str:
        steps = [self.calculation() for _ in range(self.pick((1, 1, 2)))]
        if self.chance(0.75):
            steps.append(self.number() + self.sometimes(f"({self.unit()})", 0.2))
        return (r" \approx " if self.chance(0.03) else " = ").join(steps)

    def figure(self, corners: int) -> str:
        return " ".join(self.random.sample(self.points, corners))

    def angle(self) -> str:
        names = [self.figure(3), self.figure(3), self.figure(1), self.pick("1234")]
        return rf"\angle {self.pick(names)}"

    def degrees(self) -> str:
        size = self.pick(["90", "90", "180", "60", "45", "30", self.whole()])
        return rf"{size}^\circ"

    def equal_parts(self) -> str:
        if self.chance(0.5):
            return f"{self.angle()} = {self.angle()}"
        return f"{self.figure(2)} = {self.figure(2)}"

    def geometry(self) -> str:
        a, b, c, d = (self.figure(2) for _ in range(4))
        one, other = (rf"\Delta {self.figure(3)}" for _ in range(2))
        ratio = self.pick([rf"\frac{{{c}}}{{{d}}}", self.number()])
        function = self.pick([r"\sin", r"\cos", r"\tan"])
        argument = self.pick([self.angle(), self.degrees(), r"\alpha", self.figure(1)])
        crossing = self.pick([r"\perp", r"\parallel", "/ /"])
        likeness = self.pick([r"\sim", r"\cong"])
        return self.pick(
            [
                self.equal_parts(),
                f"{self.angle()} = {self.degrees()}",
                f"{self.angle()} = {self.angle()} = {self.degrees()}",
                f"{self.angle()} {self.sign()} {self.angle()} = {self.degrees()}",
                f"{a} = {self.number()}",
                f"{a} = {self.number()} {b}",
                f"{a} = {b} {self.sign()} {c} = {self.calculation()}",
                f"{a}^2 + {b}^2 = {c}^2",
                rf"{a} = \sqrt{{{b}^2 {self.sign()} {c}^2}} = {self.number()}",
                rf"\frac{{{a}}}{{{b}}} = {ratio}",
                rf"\frac{{{a}}}{{{b}}} = {ratio} = {self.number()}",
                rf"{a} \cdot {b} = {c} \cdot {d}",
                rf"S_{{{one}}} = {self.number()} {a} \cdot {b}",
                f"S_{{{one}}} = {self.calculation()}",
                f"{one} {likeness} {other}",
                f"{a} {crossing} {b}",
                f"{function} {argument} = {ratio}",
                rf"\vec{{{a}}} = \vec{{{b}}} {self.sign()} \vec{{{c}}}",
            ]
        )

    def quantity(self) -> str:
        return self.pick(_QUANTITIES) + self.sometimes("_" + self.pick("1122A0"), 0.4)

    def measured(self) -> str:
        size = self.whole() + self.sometimes(f".{self.whole()}", 0.25)
        power = rf"\times 10^{{{self.sometimes('-', 0.3)}{self.pick('234567')}}}"
        return f"{size} {self.sometimes(power, 0.12)} {self.unit()}"

    def physics(self) -> str:
        first, second = self.quantity(), self.quantity()
        one, other = self.measured(), self.measured()
        steps = [f"{first} {second}", rf"{one} \times {other}"]
        if self.chance(0.6):
            steps = [rf"\frac{{{first}}}{{{second}}}", rf"\frac{{{one}}}{{{other}}}"]
        kept = [step for step in (*steps, self.measured()) if self.chance(0.7)]
        return " = ".join([self.quantity(), *(kept or steps)])

    def chemistry(self) -> str:
        def side() -> str:
            names = self.random.sample(_SUBSTANCES.split(), self.pick((1, 2, 2, 3)))
            return " + ".join(self.sometimes(self.pick("2234"), 0.3) + n for n in names)

        ending = self.sometimes(self.pick([r"\uparrow", r"\downarrow"]), 0.5)
        return f"{side()} = {side()} {ending}"
