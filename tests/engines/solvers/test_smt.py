"""The solver layer: outcomes, exact values, deadlines, SMT-LIB and other solvers."""

import shutil
from fractions import Fraction

import pytest
import z3
from pysmt.environment import Environment
from pysmt.typing import INT, REAL

from bmc.engines.budget import Budget, OutOfTime
from bmc.engines.solvers.sat import Sat
from bmc.engines.solvers.smt import Converter, Outcome, check, command_of, smtlib, solve
from bmc.errors import InputError

SOLVERS = ["z3", pytest.param("cvc5", marks=pytest.mark.skipif(not shutil.which("cvc5"), reason="no cvc5"))]


@pytest.fixture
def env():
    return Environment()


def factoring():
    a, b = z3.BitVecs("a b", 128)
    solver = z3.Solver()
    solver.add(a * b == (2**61 - 1) * (2**59 - 55), z3.ULT(a, 2**62), z3.ULT(b, 2**62))
    return solver


def cancelled_after(looks):
    left = iter(range(looks))
    return Budget(cancelled=lambda: next(left, None) is None)


@pytest.mark.parametrize("solver", SOLVERS)
def test_values_are_exact(env, solver):
    m = env.formula_manager
    word, real, big = m.Symbol("a|b", env.type_manager.BVType(8)), m.Symbol("exp", REAL), m.Symbol("n", INT)
    query = [
        m.Equals(m.BVRol(word, 1), m.BV(255 - 2, 8)),
        m.Equals(m.Times(real, m.Real(3)), m.Real(-1)),
        m.Equals(big, m.Div(m.Int(2**60 - 1), m.Int(2**31))),
    ]
    assert solve(query, Budget(), [word, real, big], solver).values == {
        word: 254,
        real: Fraction(-1, 3),
        big: 2**29 - 1,
    }
    assert solve([*query, m.LT(big, m.Int(0))], Budget(), solver=solver).outcome is Outcome.UNSAT
    assert solve([], Budget(), solver=solver).outcome is Outcome.SAT


def test_an_irrational_solution_is_not_rounded(env):
    m = env.formula_manager
    x = m.Symbol("x", REAL)
    assert solve([m.Equals(m.Times(x, x), m.Real(2))], Budget(), [x]).outcome is Outcome.UNKNOWN


def test_a_hard_query_stops_when_told():
    assert check(factoring(), Budget(), seconds=0.01) is Outcome.UNKNOWN
    with pytest.raises(OutOfTime):
        check(factoring(), cancelled_after(3))


def test_a_hard_sat_query_stops_when_told():
    solver, holes = Sat("cadical"), range(1, 15)
    for pigeon in range(15):
        solver.add([14 * pigeon + hole for hole in holes])
        solver.add_all([-14 * pigeon - hole, -14 * other - hole] for other in range(pigeon) for hole in holes)
    with pytest.raises(OutOfTime):
        solver.solve([], cancelled_after(5))


def test_smtlib_keeps_names_and_comments_as_text(env):
    m = env.formula_manager
    one, other = m.Symbol("x| (assert false)", INT), m.Symbol("x\\", INT)
    script = smtlib([m.LT(one, m.Div(other, m.Int(2)))], "first\n(assert false)")
    solver = z3.Solver()
    solver.from_string(script)
    assert "div" in script and solver.check() == z3.sat


def test_depth_costs_no_stack(env):
    m = env.formula_manager
    term = m.Symbol("p")
    for number in range(5000):
        term = m.Iff(term, m.Symbol(f"q{number % 7}"))
    assert z3.is_bool(Converter()(term))


def test_a_misspelt_solver_is_refused():
    with pytest.raises(InputError, match="did you mean cvc"):
        command_of("cvc6")
