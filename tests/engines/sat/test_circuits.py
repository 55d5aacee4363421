"""Each SAT engine alone, and all together, against explicit search on seeded random circuits."""

import math
import os
import random
import shutil

import psutil
import pytest

from bmc.certificates.invariant import confirm_goal
from bmc.engines.budget import Budget, OutOfTime
from bmc.engines.sat import frames, ic3
from bmc.engines.sat.abc import Abc, Failed, find_abc
from bmc.engines.sat.cnf import Step
from bmc.engines.sat.equivalences import equivalences
from bmc.engines.sat.reduction import Reduction
from bmc.engines.sat.search import CircuitSearch
from bmc.engines.solvers.sat import finish
from bmc.errors import InputError
from encoders.transition.circuit import TRUE, Circuit, Gates
from tests.oracles.circuit import is_run, random_circuit, shortest

SEEDS = range(int(os.environ.get("BMC_SEEDS", 150)))
ABC = find_abc() or shutil.which("yosys-abc")
needs_abc = pytest.mark.skipif(not ABC, reason="no ABC")


def cases(seeds=SEEDS):
    for seed in seeds:
        circuit = random_circuit(random.Random(seed))
        yield seed, circuit, shortest(circuit)


def simplified(circuit):
    reduction = Reduction.of(circuit)
    for with_gates in (False, True):
        reduction = reduction.merged(finish(equivalences(reduction, with_gates), Budget()))
    return reduction


def counter(bits):
    """The target is the last of its values."""
    gates, nexts, carry = Gates(), {}, TRUE
    for latch in [gates.leaf() for _ in range(bits)]:
        nexts[latch], carry = gates.choose(carry, -latch, latch), gates.both(carry, latch)
    return Circuit(
        gates, nexts, tuple(-latch for latch in nexts), (), (), carry, {str(n): [n] for n in nexts}
    )


def test_the_circuits_are_varied():
    found = list(cases(range(150)))
    depths = [depth for _, _, depth in found]
    assert depths.count(None) > 30 and sum(bool(depth and depth > 2) for depth in depths) > 10
    assert sum(bool(simplified(circuit).equal) for _, circuit, _ in found) > 50


@pytest.mark.parametrize("methods", ["all", "unrolling", "ic3"])
def test_searches_decide_with_a_run_or_a_certificate(methods):
    for seed, circuit, depth in cases():
        search = CircuitSearch(circuit, None, methods=methods)
        search.run(Budget(), math.inf, lambda clear: None)
        if depth is None:
            assert confirm_goal(circuit, search.proof.certificate, Budget()).reproduced, seed
        else:
            assert is_run(circuit, search.path) and search.clear <= depth and not search.proof, seed
            assert methods != "unrolling" or len(search.path) == depth + 1, seed


def test_a_bound_hides_only_longer_runs():
    for seed, circuit, depth in cases():
        for bound in (depth - 1, depth) if depth else ():
            search, told = CircuitSearch(circuit, bound), []
            search.run(Budget(), math.inf, told.append)
            assert not search.proof and bool(search.path) == (bound == depth) and max(told) == depth, seed


@pytest.mark.parametrize("strained", [False, True])
def test_ic3_on_simplified_circuits(strained, monkeypatch):
    if strained:  # What otherwise happens only on large circuits.
        monkeypatch.setattr(ic3, "_STUBBORN", 0)
        monkeypatch.setattr(frames, "_MOST_SOLVERS", 2)
        monkeypatch.setattr(frames, "_TEMPORARY_CLAUSES", 5)
    for seed, circuit, depth in cases():
        reduction = simplified(circuit)
        prover = ic3.Ic3(Step(reduction.circuit))
        path = finish(prover.run(), Budget())
        assert (path is None) == (depth is None), seed
        if path is None:
            assert confirm_goal(circuit, reduction.certificate(prover.invariant), Budget()).reproduced, seed
        else:
            assert is_run(circuit, reduction.steps(path)) and prover.clear <= depth, seed


def test_induction_with_distinct_states_is_certified():
    certificates = []
    for seed, circuit, depth in cases(range(400)):
        if depth is None:
            search = CircuitSearch(circuit, None, methods="unrolling")
            search.contenders.pop(0)  # Simplifying would leave little to prove.
            search.run(Budget(), math.inf, lambda clear: None)
            certificates.append(search.proof.certificate)
            assert confirm_goal(circuit, certificates[-1], Budget()).reproduced, seed
    assert any("apart" in certificate for certificate in certificates)


def test_a_deep_run_is_found_without_a_bound():
    search = CircuitSearch(circuit := counter(8), None)
    search.run(Budget(), math.inf, lambda clear: None)
    assert len(search.path) == 256 and is_run(circuit, search.path)


@needs_abc
def test_what_abc_finds_is_confirmed():
    for seed, circuit, depth in cases(SEEDS[: len(SEEDS) // 4]):
        reduction = simplified(circuit) if seed % 3 == 0 else Reduction.of(circuit)
        if -TRUE in (reduction.circuit.target, *reduction.circuit.invar):
            continue  # Newer releases of ABC give no answer for a constant output.
        abc = Abc(ABC, reduction.circuit)
        path = abc.run(Budget())
        assert (path is None) == (depth is None), seed
        if path is None:
            assert confirm_goal(
                circuit, reduction.certificate(abc.invariant, steps=1), Budget()
            ).reproduced, seed
        else:
            assert is_run(circuit, reduction.steps(path)), seed


@needs_abc
def test_abc_ends_with_the_search():
    before, search = set(psutil.Process().children()), CircuitSearch(counter(40), None, abc=ABC)
    started = set()

    def cancelled():
        started.update(set(psutil.Process().children()) - before)
        return bool(started)

    with pytest.raises(OutOfTime):
        search.run(Budget(cancelled=cancelled), math.inf, lambda clear: None)
    assert not any(process.is_running() for process in started)


def test_an_abc_that_says_nothing_decides_nothing(monkeypatch):
    with pytest.raises(Failed):
        Abc(shutil.which("true"), Reduction.of(counter(2)).circuit).run(Budget())
    monkeypatch.setenv("BMC_ABC", "no-such-program")
    with pytest.raises(InputError, match="BMC_ABC"):
        find_abc()
