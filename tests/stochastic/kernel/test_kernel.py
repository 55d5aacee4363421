"""The compiled loop against the plain evaluator, path by path."""

import itertools
import math
import random

import llvmlite.binding as llvm
import pytest

from bmc.engines.budget import Budget, OutOfTime
from bmc.stochastic.kernel import jit, native
from bmc.stochastic.semantics.expression import Valuation
from bmc.stochastic.semantics.formula import outcome
from bmc.stochastic.semantics.system import CODES
from tests.stochastic.chains import predicate, random_chain, telling_path
from tests.stochastic.support import PUMP, TMR, check, study_of


def compiled(text, path):
    study, _ = study_of(text, [f"P=? [ {path} ]"])
    return native.CompiledModel(study.model, 1000), study.properties[0].path(0)


def sample(system, path, numbers, budget=None):
    return system.sample(path, system.initial, 7, numbers, None, budget or Budget())


def assert_same_paths(text, formula):
    system, path = compiled(text, formula)
    batch = sample(system, path, range(5, 65))
    for index, number in enumerate(range(5, 65)):
        steps = itertools.count()
        stays = (stay for stay, _ in zip(system.stays(system.initial, 7, number), steps, strict=False))
        expected = outcome(path, stays, lambda operand, state: Valuation(state).of(operand))
        assert (batch.outcomes[index], batch.lengths[index]) == (CODES[expected], next(steps) - 1)


@pytest.mark.parametrize("seed", range(10))
def test_random_chains(seed):
    rng = random.Random(100 + seed)
    chain = random_chain(rng, discrete=seed % 2 == 0)
    assert_same_paths(chain.text, telling_path(rng, chain)[0])


@pytest.mark.parametrize("seed", range(8))
def test_random_general_delays(seed):
    rng = random.Random(seed)
    delays = ["@W(1, 2)", "@W(2, 0.5)", "@L(1, 0.8)", "@U(0.5, 2)", "@U(1, 1)", "0.7"]
    modules = "".join(
        f"""module m{i} x{i} : [0..2];
        [] {predicate(rng)[0]} -> {rng.choice(delays)} : (x{i}'=mod(x{i}+1, 3));
        [a] {predicate(rng)[0]} -> {1 if i else rng.choice(delays)} : (x{i}'={rng.randrange(3)});
        endmodule """
        for i in range(3)
    )
    assert_same_paths(f"gsmp {modules}", "F[3,6] x0+x1+x2=4")


def random_number(rng, depth):
    if not depth:
        return rng.choice(["x", "y", "x", "0", "3", "2000000000", "0.5"])
    a, b = random_number(rng, depth - 1), random_number(rng, rng.randrange(depth))
    divisor = f"({b}>=1 ? floor({b}) : 7)"
    forms = [f"({a}{op}{b})" for op in "+-*/"] + [f"{name}({a},{b})" for name in ("min", "max", "log")]
    forms += [f"pow({a}/1,{b})", f"pow({a},{divisor})"]
    forms += [f"{name}({a})" for name in ("floor", "ceil", "round", "-")]
    return rng.choice([*forms, f"mod(floor({a}),{divisor})", f"({a}<{b} ? {b} : x)"])


@pytest.mark.parametrize("seed", range(6))
def test_random_expressions_with_overflow_infinity_and_nan(seed):
    rng = random.Random(seed)
    tests = [
        f"({random_number(rng, 3)} {rng.choice(['<', '>=', '!='])} {random_number(rng, 1)})"
        for _ in range(12)
    ]
    jumps = " + ".join(f"1 : (x'={x}) & (y'={y})" for x in range(-3, 4) for y in (-2, 0, 5))
    model = f"ctmc module m x : [-3..3]; y : [-2..5]; [] true -> {jumps}; endmodule"
    assert_same_paths(model, f"X {' <=> '.join(tests)}")


@pytest.mark.parametrize(
    "fact",
    [
        "7/x = 3.5",
        "mod(-7, x+1) = 2",
        "x*2000000000*2 = 8000000000",
        "floor(-x/4) = -1 & ceil(x/4) = 1 & round(-x*0.75) = -1",
        "pow(x, 10) = 1024 & x^3 = 8 & log(4, x) = 2",
        "func(max, 1, x, 0) = 2",
        "!x=3",
        "1-x-x = -3",
        "(x=1 ? 5 : x=2 ? 6 : 7) = 6",
        "x=1 => false",
        "1/(x-2) > 1e300",
    ],
)
def test_what_expressions_mean(fact):
    assert check("dtmc module m x : [0..9] init 2; endmodule", fact).verdict == "holds"
    assert check("dtmc const x = 2; module m endmodule", fact).verdict == "holds"


def test_outcomes_do_not_depend_on_how_paths_are_batched():
    system, path = compiled(TMR, "F<=200 down")
    cuts = [0, 1, 4, 13, 100, 777, 2000]
    pieces = [sample(system, path, range(*ends)).outcomes for ends in itertools.pairwise(cuts)]
    assert b"".join(pieces) == sample(system, path, range(2000)).outcomes


@pytest.mark.parametrize("optimised", [True, False])
def test_outcomes_do_not_depend_on_the_processor(monkeypatch, optimised):
    expected = sample(*compiled(PUMP, 'F<=300 "broken"'), range(20_000)).outcomes
    monkeypatch.setattr(native, "compiled", jit.compiled.__wrapped__)
    monkeypatch.setattr(jit, "_LINES_TO_OPTIMISE", math.inf if optimised else 0)
    monkeypatch.setattr(llvm, "get_host_cpu_name", str)
    monkeypatch.setattr(llvm, "get_host_cpu_features", llvm.FeatureMap)
    assert sample(*compiled(PUMP, 'F<=300 "broken"'), range(20_000)).outcomes == expected


def test_an_endless_path_stops_at_the_deadline():
    with pytest.raises(OutOfTime):
        sample(*compiled(TMR, "G<=1e300 true"), range(8), Budget(0))
