"""The BDD engine against the explicit-state oracle, on seeded random systems."""

import contextlib
import itertools
import random

import pytest

from bmc.engines.bdd.checker import Checker
from bmc.engines.bdd.fixpoints import reach
from bmc.engines.bdd.workshop import Workshop
from bmc.engines.budget import Budget, OutOfTime
from bmc.result import Scope, Verdict
from encoders.temporal.formula import Op
from tests.oracles.transition import (
    Oracle,
    evaluate,
    random_ctl,
    random_ltl,
    random_system,
    random_term,
    subformulas,
)


def holds(answer):
    assert answer.scope is Scope.UNBOUNDED
    assert answer.verdict is not Verdict.UNKNOWN
    return answer.verdict is Verdict.HOLDS


def check_invariant(rng, oracle, checker):
    system = oracle.system
    term = random_term(rng, system, inputs=rng.random() < 0.3, nexts=rng.random() < 0.2)
    answer, depth = checker.invariant(term, Budget()), oracle.invariant(term)
    assert holds(answer) == (depth is None)
    if depth is not None:
        (run,) = answer.runs
        reads_next = any(v.next in system.env.fvo.get_free_variables(term) for v in system.variables)
        assert oracle.is_run(run)
        assert len(run.steps) == depth + 1 + reads_next
        values = {v.now: run.steps[depth].get(v.name) for v in system.variables}
        assert not evaluate(term, values | {v.next: run.steps[-1][v.name] for v in oracle.variables})


def check_faults(oracle, checker):
    answer, depth = checker.deadlock(Budget()), oracle.deadlock()
    assert holds(answer) == (depth is None)
    if depth is not None:
        (run,) = answer.runs
        assert oracle.is_run(run)
        assert len(run.steps) == depth + 1
        assert all(source != oracle.state(run.steps[-1]) for source, _, _ in oracle.edges)
    answer = checker.consistency(Budget())
    assert holds(answer) == oracle.has_fair_path()
    assert (answer.method == "no initial state") == (not oracle.initial)


def check_ltl(rng, oracle, checker):
    formula = random_ltl(rng, oracle.system, rng.randint(1, 4), inputs=True, nexts=rng.random() < 0.2)
    answer = checker.ltl(formula, Budget())
    assert holds(answer) == oracle.ltl(formula)
    if not holds(answer):
        assert oracle.refutes(formula, answer.runs[0])


def check_ctl(rng, oracle, checker):
    formula = random_ctl(rng, oracle.system, rng.randint(1, 5))
    answer = checker.ctl(formula, Budget(), witness=True)
    assert holds(answer) == oracle.ctl(formula)
    assert holds(answer) or answer.runs
    for run in answer.runs:
        start = oracle.state(run.steps[0])
        assert oracle.is_run(run)
        if run.parent is None:
            assert start == oracle.state(answer.runs[0].steps[0])
            assert start in oracle.fair
            assert (start in oracle.satisfying(formula)) == holds(answer)
        else:
            assert start == oracle.state(answer.runs[run.parent[0]].steps[run.parent[1]])
        if run.shows is not None:
            assert run.shows in subformulas(formula)
            check_shows(oracle, run)
        elif run.parent is not None:
            assert oracle.is_fair(run, compassion=False)

    found = checker.states(formula, Budget(), 5)
    expected = sorted(oracle.satisfying(formula) & oracle.distance.keys())
    assert (found.count, found.reachable) == (len(expected), len(oracle.distance))
    assert [oracle.state(state) for state in found.listed] == expected[:5]


def check_shows(oracle, run):
    path, sign = run.shows.args[0], run.shows.op is Op.EXISTS
    states = [oracle.state(step) for step in run.steps]
    args = [[(state in oracle.satisfying(arg)) == sign for state in states] for arg in path.args]
    assert states[-1] in oracle.fair
    if path.op is Op.NEXT:
        assert args[0][1]
    elif (path.op is Op.UNTIL) == sign:
        assert all(args[0][:-1]) and args[1][-1]
    else:
        assert all(args[1])
        assert args[0][-1] if run.loop is None else oracle.is_fair(run, compassion=False)


def check_system(seed):
    """One checker takes all the questions in a random order, since it shares work between them."""
    rng = random.Random(seed)
    oracle = Oracle(random_system(rng, bits=5))
    checker = Checker(oracle.system)
    for check in rng.sample([check_invariant, check_ltl, check_ctl] * 3, 9):
        check(rng, oracle, checker)
    check_faults(oracle, rng.choice((checker, Checker(oracle.system))))


@pytest.mark.parametrize("seed", range(1000, 1060))
def test_searches_that_need_no_reachable_states_agree_too(seed, monkeypatch):
    monkeypatch.setattr(reach, "_RIVAL_DELAY", -1000)
    check_system(seed)


@pytest.mark.parametrize("seed", range(2000, 2030))
def test_a_new_order_in_mid_question_changes_no_answer(seed, monkeypatch):
    rng, ticks = random.Random(seed), itertools.count(1)

    def shuffled(self, work, terms, budget):
        if next(ticks) not in (3, 20, 50, 100):
            return False
        self._order = tuple(rng.sample(self._order, len(self._order)))
        return True

    monkeypatch.setattr("bmc.engines.bdd.workshop._FIRST_CONTEST", 0)
    monkeypatch.setattr("bmc.engines.bdd.workshop._NODES_A_TERM", 0)
    monkeypatch.setattr(Workshop, "_holds_contest", shuffled)
    check_system(seed)


@pytest.mark.parametrize("seed", range(3000, 3030))
def test_a_question_goes_on_after_running_out_of_time(seed):
    rng = random.Random(seed)
    oracle = Oracle(random_system(rng, bits=5))
    checker, formula = Checker(oracle.system), random_ctl(rng, oracle.system)
    for allowed in itertools.count(0, 5):
        looks = itertools.count()
        with contextlib.suppress(OutOfTime):
            answer = checker.ctl(formula, Budget(cancelled=lambda: next(looks) >= allowed))  # noqa: B023
            break
    assert holds(answer) == oracle.ctl(formula)


@pytest.mark.parametrize("seed", range(150))
def test_answers_agree_with_the_oracle(seed):
    check_system(seed)
