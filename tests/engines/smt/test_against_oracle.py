"""The SMT engine against explicit-state search, on seeded random systems with deadlocks and fairness."""

import os
import random
from dataclasses import replace

import pytest
import z3

from bmc.certificates.invariant import confirm, obligations
from bmc.engines.budget import Budget
from bmc.engines.smt.checker import Checker
from bmc.result import Scope, Verdict
from encoders.temporal.formula import Op
from tests.oracles.transition import Oracle, random_ctl, random_ltl, random_system, random_term

SEEDS = range(int(os.environ.get("BMC_SEEDS", 60)))
ENOUGH = 80


def case(seed):
    rng = random.Random(seed)
    system = random_system(rng)
    oracle = Oracle(system)
    total = {source for source, _, _ in oracle.edges} == set(oracle.states)
    return rng, replace(system, total=total and rng.random() < 0.5), oracle


def truth(answer):
    """True or False if decided for all time."""
    decided = answer.verdict is not Verdict.UNKNOWN and answer.scope is Scope.UNBOUNDED
    return answer.verdict is Verdict.HOLDS if decided else None


@pytest.mark.parametrize("seed", SEEDS)
def test_invariants_are_decided_with_shortest_runs(seed):
    rng, system, oracle = case(seed)
    for inputs, nexts in ((False, False), (False, False), (True, False), (True, True)):
        term = random_term(rng, system, inputs, nexts)
        depth, answer = oracle.invariant(term), Checker(system).invariant(term, ENOUGH, Budget())
        assert truth(answer) == (depth is None)
        if depth is None:
            assert confirm(system, term, answer.certificate, Budget()).reproduced
        else:
            (run,) = answer.runs
            reads_next = any(v.next in system.env.fvo.get_free_variables(term) for v in system.states)
            assert oracle.is_run(run) and len(run.steps) == depth + 1 + reads_next
            assert Checker(system).invariant(term, depth, Budget()).verdict is Verdict.VIOLATED
        if depth:
            short = Checker(system).invariant(term, depth - 1, Budget())
            assert (short.verdict, short.scope, short.depth) == (Verdict.HOLDS, Scope.BOUNDED, depth - 1)


@pytest.mark.parametrize("methods", ["unrolling", "ic3"])
@pytest.mark.parametrize("seed", SEEDS)
def test_each_half_decides_invariants_without_a_bound(seed, methods):
    rng, system, oracle = case(seed)
    for inputs in (False, True):
        term = random_term(rng, system, inputs)
        answer = Checker(system, methods=methods).invariant(term, None, Budget())
        assert truth(answer) == (oracle.invariant(term) is None)
        assert all(map(oracle.is_run, answer.runs))
        if answer.is_proof:
            assert confirm(system, term, answer.certificate, Budget()).reproduced
            for text in obligations(system, term, answer.certificate).values():
                solver = z3.Solver()
                solver.from_string(text)
                assert solver.check() == z3.unsat


@pytest.mark.parametrize("seed", SEEDS)
def test_deadlocks_and_consistency(seed):
    _, system, oracle = case(seed)
    depth, answer = oracle.deadlock(), Checker(system).deadlock(ENOUGH, Budget())
    assert truth(answer) == (depth is None)
    if depth is not None:
        (run,) = answer.runs
        assert oracle.is_run(run) and len(run.steps) == depth + 1
        assert all(source != oracle.state(run.steps[-1]) for source, _, _ in oracle.edges)
    answer = Checker(system).consistency(ENOUGH, Budget())
    assert truth(answer) == oracle.has_fair_path()
    assert (answer.method == "no initial state") == (not oracle.initial)


@pytest.mark.parametrize("seed", SEEDS)
def test_ltl_is_sound_at_any_bound_and_decided_at_a_large_one(seed):
    rng, system, oracle = case(seed)
    for inputs, nexts in ((False, False), (True, True)):
        formula = random_ltl(rng, system, inputs=inputs, nexts=nexts)
        expected = oracle.ltl(formula)
        assert truth(Checker(system).ltl(formula, rng.randrange(3), Budget())) in (None, expected)
        answer = Checker(system).ltl(formula, ENOUGH, Budget())
        assert truth(answer) == expected
        assert not expected or confirm(system, formula, answer.certificate, Budget()).reproduced
        for run in answer.runs:
            if run.loop is None:
                assert oracle.is_run(run) and not system.has_fairness and oracle.deadlock() is None
            else:
                assert oracle.refutes(formula, run)


@pytest.mark.parametrize("seed", SEEDS)
def test_ctl_is_sound_at_any_bound_and_decided_at_a_large_one(seed):
    rng, system, oracle = case(seed)
    formula = random_ctl(rng, system, size=4 + seed % 4)
    expected = oracle.ctl(formula)
    short = Checker(system).ctl(formula, rng.randrange(3), Budget())
    assert short.verdict is Verdict.UNKNOWN or truth(short) == expected
    answer = Checker(system).ctl(formula, ENOUGH, Budget())
    assert truth(answer) == expected
    for run in answer.runs:
        assert oracle.is_run(run)
        if run.parent:
            origin = answer.runs[run.parent[0]].steps[run.parent[1]]
            assert oracle.state(origin) == oracle.state(run.steps[0])
        if run.shows:
            assert_shows(oracle, run)
    if not expected:
        assert oracle.state(answer.runs[0].steps[0]) not in oracle.satisfying(formula)


def assert_shows(oracle, run):
    """The run is a witness of its E, or a counterexample of its A."""
    path, exists = run.shows.args[0], run.shows.op is Op.EXISTS
    states = [oracle.state(step) for step in run.steps]
    *left, right = ([(state in oracle.satisfying(arg)) == exists for state in states] for arg in path.args)
    assert states[-1] in oracle.fair
    if path.op is Op.NEXT:
        assert len(states) == 2 and right[1]
    elif (path.op is Op.UNTIL) == exists:
        assert all(left[0][:-1]) and right[-1]
    else:
        assert all(right) and (oracle.is_fair(run, compassion=False) or (run.loop is None and left[0][-1]))
