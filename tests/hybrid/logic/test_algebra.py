import itertools
import math
import random
from fractions import Fraction

import pytest
import z3

from bmc.hybrid.proof.to_z3 import Translation
from encoders.hybrid.logic.elimination import Elimination
from encoders.hybrid.logic.formulas import both, compare, either, holds, names, negation, substitute
from encoders.hybrid.logic.polynomial import constant, expand, series, variable
from encoders.hybrid.logic.roots import has_solution
from encoders.hybrid.logic.syntax import TRUE, Name, Number
from encoders.hybrid.logic.terms import apply, number, value_of
from encoders.hybrid.modelplex.conditions import conditions_of
from encoders.hybrid.programs.domain import throughout

RELATIONS = ("=", "!=", "<", "<=", ">", ">=")


def polynomial(chance, degree, symbols=()):
    coefficients = [*map(variable, symbols), *map(constant, (-2, -1, 0, 1, 3))]
    return series(chance.choices(coefficients, k=degree + 1), variable("s"))


def term(chance, depth=3):
    if not depth:
        return chance.choice([Name("x"), Name("y"), number(chance.choice([-3, 2, Fraction(1, 10)]))])
    operator = chance.choice(["+", "*", "/", "min", "max", "neg", "abs", "^"])
    first = term(chance, depth - 1)
    if operator in ("neg", "abs"):
        return apply(operator, first)
    return apply(
        operator, first, number(chance.randint(2, 3)) if operator == "^" else term(chance, depth - 1)
    )


def test_root_isolation_agrees_with_z3():
    chance = random.Random(0)
    for _ in range(150):
        shared = polynomial(chance, 2)
        parts = [
            (polynomial(chance, 2) * shared ** chance.randint(0, 2)).compared(chance.choice(RELATIONS))
            for _ in "abc"
        ]
        formula, solver = both(parts[0], either(*parts[1:])), z3.SolverFor("QF_NRA")
        solver.add(Translation(linear=False)([formula]))
        assert has_solution(formula, "s") == (solver.check() == z3.sat)


@pytest.mark.parametrize("quadratic", [False, True])
def test_elimination_is_exact(quadratic):
    chance = random.Random(1)
    for _ in range(25):
        parts = [polynomial(chance, 1, "pq").compared(chance.choice(RELATIONS)) for _ in "ab"]
        formula = both(*parts, *([polynomial(chance, 2, "pq").compared("=")] if quadratic else []))
        result = Elimination().exists(["s"], formula)
        assert "s" not in names(result)
        for p, q in itertools.product((-2, 0, 1, 3), repeat=2):
            instance = substitute(formula, {"p": number(p), "q": number(q)})
            assert holds(result, {"p": Fraction(p), "q": Fraction(q)}) == has_solution(instance, "s")


def test_throughout_brackets_the_truth():
    chance, exact = random.Random(2), 0
    for _ in range(120):
        atoms = [
            polynomial(chance, chance.choice((1, 1, 2, 2, 3)), "p").compared(chance.choice(RELATIONS))
            for _ in "ab"
        ]
        formula = chance.choice([atoms[0], either(*atoms)])
        bracket = throughout(formula, "s")
        exact += bracket.exact
        for p, end in itertools.product((-1, 0, 2), (0, 1, 3)):
            during = both(compare(Name("s"), ">="), compare(Name("s"), "<=", number(end)))
            truth = not has_solution(both(during, substitute(negation(formula), {"p": number(p)})), "s")
            values = {"p": Fraction(p), "s": Fraction(end)}
            assert holds(bracket.sufficient, values) <= truth <= holds(bracket.necessary, values)
    assert exact > 60


def test_expansion_and_tolerance_keep_a_term_s_value():
    chance, error, checked = random.Random(3), Fraction(1, 50), 0
    for _ in range(300):
        true = {name: Fraction(chance.randint(-30, 30), 7) for name in "xy"}
        try:
            value = value_of(built := term(chance), true)
        except ZeroDivisionError:
            continue
        assert value_of(expand(built).term(), true) == value
        monitor = conditions_of(TRUE, compare(built, "=", Number(value)), dict.fromkeys("xy", error))
        for dx, dy in itertools.product((-error, error), repeat=2):
            accepted, margin = monitor.judged({"x": true["x"] + dx, "y": true["y"] + dy})
            assert accepted or margin == -math.inf
            checked += accepted
    assert checked > 800
