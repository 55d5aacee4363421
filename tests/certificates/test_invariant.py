"""No certificate, however it is made or spoilt, may pass for a target that can be reached."""

import random
from dataclasses import replace

import pytest
import z3

from bmc.certificates.invariant import confirm, confirm_goal
from bmc.certificates.transition.formulas import formulas
from bmc.certificates.transition.induction import Certificate
from bmc.engines.budget import Budget
from bmc.engines.smt.checker import Checker
from bmc.engines.solvers.smt import script
from encoders.transition.circuit import TRUE, Circuit, Gates
from encoders.transition.netlist import circuit_of
from encoders.transition.system import Goal
from tests.oracles.circuit import random_circuit, shortest
from tests.oracles.transition import Oracle, random_system, random_term


def invented(rng, circuit):
    bits = [[name, place] for name, word in circuit.words.items() for place in range(len(word))]
    literals = [sign * number for number in range(1, len(bits) + 2) for sign in (1, -1)]
    steps = rng.randint(0, 3)
    return {
        "bits": bits,
        "clauses": [rng.sample(literals, rng.randint(1, 2)) for _ in range(rng.randint(0, 2))],
        "steps": steps,
        "apart": [sorted(rng.sample(range(steps + 1), 2)) for _ in range(rng.randint(0, steps))],
        "state": rng.sample(literals, rng.randint(0, 3)),
    }


def ring():
    """One token goes round three latches, and the target is two tokens."""
    gates = Gates()
    a, b, c = (gates.leaf() for _ in range(3))
    circuit = Circuit(gates, {a: c, b: a, c: b}, (a, -b, -c), (), (), gates.both(a, b), {"x": [a, b, c]})
    return circuit, {"bits": [["x", 0], ["x", 1], ["x", 2]], "clauses": [[-2, -3], [-3, -4], [-4, -2]]}


def test_each_obligation_refuses_its_fault():
    circuit, sound = ring()
    assert confirm_goal(circuit, sound, Budget()).reproduced
    faults = {
        "initial": {"clauses": [*sound["clauses"], [-2]]},
        "inductive": {"clauses": sound["clauses"][:-1]},
        "step": {"clauses": [[2, 3, 4]]},
    }
    for obligation, fault in faults.items():
        found = confirm_goal(circuit, sound | fault, Budget())
        assert found.reproduced is False and f"`{obligation}`" in found.summary
    # Three steps without the target do keep it away, but this one is met at the second.
    reachable = replace(circuit, target=3)
    assert "`base`" in confirm_goal(reachable, {"steps": 3}, Budget()).summary


@pytest.mark.parametrize(
    "fault",
    [
        {"bits": [["y", 0]]},
        {"bits": [["x", 3]]},
        {"bits": [["x", -1]]},
        {"gates": [[2, 5]]},
        {"gates": [[2]]},
        {"clauses": [[0]]},
        {"clauses": [[9]]},
        {"clauses": 7},
        {"steps": -1},
        {"steps": 2, "apart": [[1, 1]]},
        {"steps": 2, "apart": [[1, 3]]},
        {"formula": "false"},
    ],
)
def test_a_malformed_certificate_is_refused(fault):
    circuit, sound = ring()
    assert confirm_goal(circuit, sound | fault, Budget()).reproduced is False


def test_invented_certificates_prove_nothing_false_of_circuits():
    accepted = 0
    for seed in range(120):
        circuit = random_circuit(rng := random.Random(seed))
        depth = shortest(circuit)
        for _ in range(12):
            passed = confirm_goal(circuit, invented(rng, circuit), Budget()).reproduced
            assert not passed or depth is None, seed
            accepted += passed
    assert accepted > 50


def test_invented_certificates_prove_nothing_false_as_smtlib():
    accepted = 0

    def unsatisfiable(formula):
        solver = z3.Solver()
        solver.from_string(script([formula]))
        return solver.check() == z3.unsat

    for seed in range(40):
        system = random_system(rng := random.Random(seed))
        term = random_term(rng, system)
        goal = Goal(system, system.env.formula_manager.Not(term))
        words = circuit_of(goal).words
        states = Circuit(Gates(), {}, (), (), (), TRUE, {v.name: words[v.name] for v in system.states})
        for _ in range(4):
            passed = all(
                unsatisfiable(each) for _, each in formulas(goal, Certificate(invented(rng, states)))
            )
            assert not passed or Oracle(system).invariant(term) is None, seed
            accepted += passed
    assert accepted > 5


def test_the_proof_of_one_invariant_is_none_of_a_false_one():
    tried = 0
    for seed in range(40):
        system = random_system(rng := random.Random(seed))
        oracle, terms = Oracle(system), [random_term(rng, system) for _ in range(6)]
        true = [term for term in terms if oracle.invariant(term) is None]
        for proved in true[:1]:
            certificate = Checker(system).invariant(proved, None, Budget()).certificate
            for false in (term for term in terms if term not in true):
                assert confirm(system, false, certificate, Budget()).reproduced is False, seed
                tried += 1
    assert tried > 20
