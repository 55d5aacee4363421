"""Systems with integers and reals, whose runs need not be lassos, and finite ones whose lassos are long."""

from dataclasses import replace
from fractions import Fraction

import pytest
from pysmt.environment import Environment
from pysmt.typing import INT, REAL

from bmc.certificates.invariant import confirm
from bmc.engines.budget import Budget
from bmc.engines.smt.checker import Checker
from bmc.result import Scope, Verdict
from encoders.temporal.formula import Formula, Op, always, eventually
from encoders.transition.monitors import constant
from encoders.transition.system import System, Variable


@pytest.fixture
def env():
    return Environment()


def machine(env, kind, start, step):
    """One variable, and its symbol. `step` relates its value to the next."""
    m = env.formula_manager
    x = Variable("x", m.Symbol("x", kind), m.Symbol("x'", kind))
    return System(env, (x,), (m.Equals(x.now, constant(m, kind, start)),), (step(x.now, x.next),)), x.now


def counter(env):
    m = env.formula_manager
    return machine(env, INT, 0, lambda now, later: m.Equals(later, m.Plus(now, m.Int(1))))


def atom(term):
    return Formula(Op.ATOM, atom=term)


def test_invariants_of_reals(env):
    m = env.formula_manager
    system, x = machine(env, REAL, 1, lambda now, later: m.Equals(m.Times(later, m.Real(3)), now))
    assert Checker(system).invariant(m.GT(x, m.Real(0)), 5, Budget()).is_proof
    (run,) = Checker(system).invariant(m.GT(x, m.Real(Fraction(1, 10))), 5, Budget()).runs
    assert [step["x"] for step in run.steps] == [Fraction(1, 3**n) for n in range(4)]


def test_an_invariant_that_is_not_inductive_is_strengthened(env):
    (system, x), m = counter(env), env.formula_manager
    term = m.NotEquals(x, m.Int(-1))
    certificate = Checker(system).invariant(term, None, Budget()).certificate
    assert confirm(system, term, certificate, Budget()).reproduced
    for weaker in ("true", "(>= v0 (- 2))", "(>= v0 1)", "(= v0 0)", "true)) (echo (and true", "(>= w 0)"):
        assert confirm(system, term, {**certificate, "formula": weaker}, Budget()).reproduced is False


def test_without_a_bound_a_deep_violation_is_found(env):
    (system, x), m = counter(env), env.formula_manager
    (run,) = Checker(system).invariant(m.LT(x, m.Int(60)), None, Budget()).runs
    assert len(run.steps) == 61


def test_without_a_bound_a_proof_may_need_more_than_twenty_steps(env):
    (system, x), m = counter(env), env.formula_manager
    system = replace(system, justice=(m.LT(m.Int(24), x), m.LT(x, m.Int(26))))
    answer = Checker(system).no_fair_path(None, Budget())
    assert answer.is_proof and confirm(system, Formula(Op.FALSE), answer.certificate, Budget()).reproduced


def test_each_depth_is_reported_as_it_is_cleared(env):
    (system, x), m, learnt = counter(env), env.formula_manager, []
    answer = Checker(system).invariant(m.LT(x, m.Int(99)), 4, Budget(), learnt.append)
    assert (answer.scope, answer.depth) == (Scope.BOUNDED, 4)
    assert [each.depth for each in learnt] == [0, 1, 2, 3, 4]
    assert [each.verdict for each in learnt] == [Verdict.HOLDS] * 5


def test_a_prefix_refutes_where_no_run_loops(env):
    (system, x), m = counter(env), env.formula_manager
    (run,) = Checker(system).ltl(always(atom(m.LT(x, m.Int(3)))), 5, Budget()).runs
    assert run.loop is None and len(run.steps) == 4


def test_the_absence_of_lassos_proves_nothing(env):
    (system, x), m = counter(env), env.formula_manager
    assert not Checker(system).ltl(eventually(atom(m.LT(x, m.Int(0)))), 6, Budget()).is_proof
    assert Checker(system).ltl(eventually(atom(m.GT(x, m.Int(2)))), 10, Budget()).is_proof


def test_a_prefix_that_dies_refutes_nothing(env):
    (system, x), m = counter(env), env.formula_manager
    system = replace(system, invar=(m.LT(x, m.Int(9)),))
    assert Checker(system).ltl(always(atom(m.LT(x, m.Int(3)))), 4, Budget()).verdict is not Verdict.VIOLATED
    assert len(Checker(system).deadlock(10, Budget()).runs[0].steps) == 9


@pytest.mark.parametrize(("width", "verdict"), [(6, Verdict.VIOLATED), (16, Verdict.UNKNOWN)])
def test_a_bad_prefix_is_never_passed_off_as_no_violation(env, width, verdict):
    m, one = env.formula_manager, env.formula_manager.BV(1, width)
    kind = env.type_manager.BVType(width)
    system, x = machine(env, kind, 0, lambda now, later: m.Equals(later, m.BVAdd(now, one)))
    system = replace(system, justice=(m.Equals(x, one),))
    assert Checker(system, patience=0).ltl(always(atom(m.BVULE(x, one))), 5, Budget()).verdict is verdict


def test_nested_ctl_on_integers(env):
    m = env.formula_manager
    system, x = machine(
        env, INT, 0, lambda now, later: m.Or(m.Equals(later, m.Plus(now, m.Int(1))), m.Equals(later, now))
    )
    back = Formula(Op.EXISTS, (eventually(atom(m.Equals(x, m.Int(0)))),))
    assert Checker(system).ctl(back, 4, Budget()).is_proof
    answer = Checker(system).ctl(Formula(Op.FORALL, (always(back),)), 4, Budget())
    assert answer.verdict is Verdict.VIOLATED and answer.runs[0].steps[-1] == {"x": 1}


def test_a_relation_between_counters_is_found_however_far_they_count(env):
    m, one = env.formula_manager, env.formula_manager.Int(1)
    x, y = (Variable(name, m.Symbol(name, INT), m.Symbol(f"{name}'", INT)) for name in "xy")
    moving = m.GT(y.now, m.Int(0))
    system = System(
        env,
        (x, y),
        (m.Equals(x.now, m.Int(0)), m.Equals(y.now, m.Int(10**6))),
        (
            m.Equals(x.next, m.Ite(moving, m.Plus(x.now, one), x.now)),
            m.Equals(y.next, m.Ite(moving, m.Minus(y.now, one), y.now)),
        ),
    )
    term = m.LE(x.now, m.Int(10**6))
    answer = Checker(system).invariant(term, None, Budget(120))
    assert answer.is_proof and confirm(system, term, answer.certificate, Budget()).reproduced
