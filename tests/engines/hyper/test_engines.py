"""The HyperLTL engines against enumeration, on random systems with deadlocks, fairness and a lying `halt`."""

import itertools
import os
import random
from dataclasses import replace

import pytest

from bmc.engines.budget import Budget
from bmc.engines.hyper.checker import Checker
from bmc.result import Scope, Verdict
from bmc.smv.check import plan
from bmc.smv.options import SmvOptions
from bmc.smv.read import read
from bmc.source import Inputs, Source
from encoders.temporal.bounded import Semantics
from encoders.temporal.formula import Formula, Op
from encoders.temporal.hyper import HyperFormula
from tests.engines.hyper.brute import bounded_truth, has_partner, lassos, random_formula, trace_of
from tests.oracles.transition import Oracle

SEEDS = range(int(os.environ.get("BMC_SEEDS", 45)))


def truth(answer):
    decided = answer.verdict is not Verdict.UNKNOWN and answer.scope is Scope.UNBOUNDED
    return answer.verdict is Verdict.HOLDS if decided else None


@pytest.mark.parametrize("seed", SEEDS)
def test_bounded_semantics_agree_with_enumeration(seed):
    formula, graphs = random_formula(seed, 1 + seed % 3 + (seed % 9 == 3))
    bound = random.Random(seed).randrange(4)
    for semantics in Semantics:
        expected = bounded_truth(formula, graphs, semantics, bound)
        by_smt = Checker(formula).smt(bound, Budget(60), semantics)
        by_bdds = Checker(formula).bdd(Budget(60), bound, semantics)
        assert (by_smt.bounded, by_bdds.bounded) == (expected, expected), semantics
        assert truth(by_smt) in (None, truth(by_bdds))


@pytest.mark.parametrize("seed", SEEDS)
def test_verdicts_on_infinite_traces(seed):
    formula, graphs = random_formula(1000 + seed, 2, size=5)
    by_bdds, by_smt = Checker(formula).bdd(Budget(60)), Checker(formula).smt(5, Budget(60))
    assert truth(by_bdds) is not None and truth(by_smt) in (None, truth(by_bdds))
    assert truth(Checker(formula, interleave=True).bdd(Budget(60))) == truth(by_bdds)
    universal = formula.prefix[0].universal
    if len(formula.blocks) == 1:
        claim = formula.body if universal else Formula(Op.NOT, (formula.body,))
        assert truth(by_bdds) == (Oracle(formula.whole).ltl(claim) == universal)
    elif truth(by_bdds) == universal:
        for lasso in itertools.islice(lassos(graphs[0], 4), 8):
            assert has_partner(formula, [lasso])
    for answer in (by_bdds, by_smt) if len(formula.blocks) == 2 else ():
        assert bool(answer.runs) == (truth(answer) == (not universal))
        for run in answer.runs:
            oracle, path = Oracle(formula.systems[0]), [step["A"] for step in run.steps]
            assert oracle.is_run(run) and (run.loop is None or oracle.is_fair(run))
            assert not has_partner(
                formula, [(path, run.loop) if run.loop is not None else closed(path, graphs[0])]
            )


def test_what_holds_meanwhile_says_how_deep_it_is():
    meanwhile = []
    for seed in range(20):
        formula, _ = random_formula(4000 + seed, 2, faults=False)
        Checker(formula).smt(3, Budget(60), learnt=meanwhile.append)
    assert {answer.depth for answer in meanwhile if answer.verdict is Verdict.HOLDS} == {0, 1, 2, 3}


def test_an_eventuality_that_a_short_lasso_refutes_does_not_hold_up_to_the_bound():
    """Every lasso has to be tried, and there are more of them here than the search has rounds."""
    model = "MODULE main VAR x : 0..63; ASSIGN next(x) := x; INIT x {}"
    models = [Source.of("a.smv", model.format(">= 0")), Source.of("b.smv", model.format("!= 37"))]
    spec = Source.of("f.hq", "Forall A . Exists B . F (x[A] = x[B])")
    request = Inputs(tuple(models), {"spec": spec})
    options = SmvOptions(spec="f.hq", engine="smt", bound=2)
    (attempt,) = plan(read(request, options), options).tasks[0].attempts
    assert attempt.run(Budget(60)).verdict is not Verdict.HOLDS


def closed(path, graph):
    """Some lasso that begins with the path."""
    while (target := graph[1][path[-1]][0]) not in path:
        path = [*path, target]
    return path, path.index(target)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_trace_with_one_run_may_take_either_quantifier(seed):
    """This turns three blocks into one, and so checks the nested subset constructions on infinite traces."""
    formula, _ = random_formula(2000 + seed, 3, size=5)
    first, _, last = formula.prefix
    only = ([0], {0: [1], 1: [2], 2: [3], 3: [seed % 4]}, [], [], [])
    verdicts = []
    for universal in (True, False):
        middle = trace_of(formula.whole.env, "B", universal, only, None)
        prefix = (first, middle, replace(last, universal=first.universal))
        verdicts.append(truth(Checker(HyperFormula(prefix, formula.body)).bdd(Budget(60))))
    assert verdicts in ([True, True], [False, False])


@pytest.mark.parametrize("seed", SEEDS)
def test_three_quantifiers_respect_the_conclusive_bounded_values(seed):
    formula, graphs = random_formula(3000 + seed, 3, faults=False)
    verdict = truth(Checker(formula).bdd(Budget(60)))
    assert bounded_truth(formula, graphs, "pes", 3) <= verdict <= bounded_truth(formula, graphs, "opt", 3)
