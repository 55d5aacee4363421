"""Invariants cover every run, and the checker refuses one that has been weakened."""

import copy
import functools
import random
from dataclasses import replace
from fractions import Fraction

import pytest
import z3

from bmc.certificates import inductive
from bmc.controller.invariants.prove import prove
from bmc.controller.search.extremes import Extremes
from bmc.controller.semantics.goals import Faults, response_goal
from bmc.engines.budget import Budget
from encoders.controller.domains.pieces import NotPiecewise, Pieces
from encoders.controller.simulate import run, step
from tests.controller.designs import rational, reachable
from tests.controller.graphs import every_case, random_graph
from tests.controller.support import load

PLANTS = {"first order": "tf(0.28, [1 -0.86], Ts)", "third order": "c2d(zpk([], [-1 -2 -4], 16), Ts)"}


def invariant_of(datapath, goal):
    beam = Extremes(datapath, goal)
    beam.search(300, Budget())
    return prove(datapath, goal, beam.cloud, Budget(), work=4e4)


@functools.cache
def loop(plant):
    text = f"""Ts = 0.125; plant = {PLANTS[plant]}; controller = pid(0.5, 0.5, 0, 0, Ts);
    output_limit = [-1 1]; anti_windup = 'clamp'; int_bits = 6; frac_bits = 12;"""
    datapath = load(text).datapath()
    return datapath, invariant_of(datapath, response_goal(datapath, ()))


def is_confirmed(datapath, certificate, claim):
    return inductive.check(datapath, certificate, claim, Budget()).reproduced


@pytest.mark.parametrize("plant", PLANTS)
def test_random_runs_stay_within_every_facet(plant):
    (datapath, invariant), rng = loop(plant), random.Random(0)
    inputs = [[word] for _ in range(8) for word in [rng.choice([-4096, 4096])] * rng.randint(1, 25)]
    for sample in run(datapath, inputs):
        state = {name: float(rational(sample.values[name])) for name in datapath.state_names}
        for facet in invariant.certificate["facets"]:
            assert sum(int(w) * state[name] for name, w in facet["weights"].items()) <= Fraction(
                facet["bound"]
            )


@pytest.mark.parametrize("plant", PLANTS)
def test_a_weakened_invariant_is_refused(plant):
    datapath, invariant = loop(plant)
    certificate, claim = invariant.certificate, invariant.claim
    assert is_confirmed(datapath, certificate, claim)
    assert any("multipliers" in facet for facet in certificate["facets"]) or plant == "first order"

    def scaled(factor, chosen=slice(None)):
        changed = copy.deepcopy(certificate)
        for facet in changed["facets"][chosen]:
            facet["bound"] = str(Fraction(facet["bound"]) * factor)
        return changed

    assert is_confirmed(datapath, scaled(Fraction(9, 10)), claim) is False
    assert is_confirmed(datapath, scaled(Fraction(9, 10), slice(1)), claim) is False
    assert is_confirmed(datapath, scaled(2), claim) is False
    assert is_confirmed(datapath, certificate | {"facets": [], "needs": []}, claim) is False
    assert is_confirmed(datapath, certificate, replace(claim, bands=(("y1", None, Fraction(1)),))) is False
    assert is_confirmed(datapath, certificate, replace(claim, error=Fraction(100))) is False


def test_an_invariant_of_another_design_is_refused():
    datapath, invariant = loop("third order")
    nodes = [
        replace(node, constant=replace(node.constant, value=2 * node.constant.value))
        if "limit" in node.name
        else node
        for node in datapath.nodes
    ]
    assert (
        is_confirmed(replace(datapath, nodes=tuple(nodes)), invariant.certificate, invariant.claim) is False
    )


@pytest.mark.parametrize(
    "facets",
    [
        None,
        [1],
        [{"bound": 1}],
        [{"bound": "1e9"}],
        [{"bound": "1", "weights": {"x": "1"}}],
        [{"bound": "1", "needs": [7]}],
    ],
)
def test_a_malformed_certificate_is_refused(facets):
    datapath, invariant = loop("first order")
    assert is_confirmed(datapath, {"facets": facets}, invariant.claim) is False


def test_the_exported_obligations_need_no_multipliers():
    datapath, invariant = loop("first order")
    for claim, answer in (
        (invariant.claim, z3.unsat),
        (inductive.Claim(bands=(("y1", None, Fraction(1)),)), z3.sat),
    ):
        answers = set()
        for script in inductive.obligations(datapath, invariant.certificate, claim):
            (solver := z3.Solver()).from_string(script)
            answers.add(str(solver.check()))
        assert answers == {"unsat", str(answer)}


def span(form, point, one):
    middle = sum(weight * point[place] for place, weight in form.items() if place <= one)
    radius = sum(abs(weight) for place, weight in form.items() if place > one)
    return middle - radius, middle + radius


def test_every_sample_of_random_graphs_is_in_some_piece():
    covered = 0
    for seed in range(60):
        graph = random_graph(seed, size=4)
        domain = Pieces(graph, set(graph.by_name), (), [0])
        try:
            pieces = list(domain.pieces())
        except NotPiecewise:
            continue
        covered += 1
        for x, u in random.Random(seed).sample(list(every_case(graph)), 8):
            (following,) = step(graph, [x], [u]).following
            possible = (p for p in pieces if all(span(guard, [x, u, 1], 2)[0] <= 0 for guard in p.guards))
            spans = (span(piece.following[0], [x, u, 1], 2) for piece in possible)
            assert any(low <= following <= high for low, high in spans), seed
    assert covered > 25


def test_no_random_graph_with_a_fault_is_proved():
    proved = 0
    for seed in range(100, 160):
        graph = random_graph(seed, size=3)
        if invariant_of(graph, Faults()) is not None:
            proved += 1
            assert not any(sample.faults for sample in reachable(graph)), seed
    assert proved > 5
