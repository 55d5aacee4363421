"""Bounds on the gap between a design with limits and its ideal system cover every run, and are checked."""

import copy
import functools
import itertools
import random
from dataclasses import replace
from fractions import Fraction

import pytest
import z3

from bmc.certificates import inductive
from bmc.controller.invariants.gaps import ceilings
from bmc.controller.semantics.goals import ErrorOver
from bmc.controller.semantics.run import Run
from encoders.controller.domains.gaps import Gaps
from encoders.controller.domains.intervals import span_of
from encoders.controller.simulate import run
from tests.controller.designs import every_stimulus, rational
from tests.controller.invariants.test_inductive import invariant_of, is_confirmed
from tests.controller.support import load

LOOP = """Ts = 0.125; plant = tf(0.146, [1 -0.927], Ts); controller = pid(0.81, 1.1, 0, 0, Ts);
output_limit = [-0.9 0.7]; anti_windup = 'back-calculation'; int_bits = 6; frac_bits = 8;"""


@pytest.mark.parametrize("seed", range(9))
def test_the_ceilings_cover_every_run(seed):
    rng = random.Random(seed)
    scheme = ("none", "clamp", "back-calculation")[seed % 3]
    extra = ("", "rate_limit = [-0.7 0.3];", "dead_zone = [-0.3 0.2];")[seed // 3]
    datapath = load(
        f"""controller = pid({rng.uniform(0.3, 2):.2f}, {rng.uniform(0.2, 0.6):.2f}, 0, 0, 1); {extra}
        output_limit = [-1.1 0.6]; anti_windup = '{scheme}'; input_range = [-0.5 0.75];
        rounding = '{rng.choice(["floor", "nearest", "zero"])}'; int_bits = 4; frac_bits = 2;"""
    ).datapath()
    box = {delay.name: span_of(delay.type) for delay in datapath.delays}
    bounds = [sizes[0] for sizes in itertools.islice(ceilings(Gaps(datapath, box)), 3)]
    errors = [Run(datapath, inputs).errors("y1").floats(1) for inputs in every_stimulus(datapath, 3)]
    worst = [max(map(abs, column)) for column in zip(*errors, strict=True)]
    assert all(0 < error <= bound for error, bound in zip(worst, bounds, strict=True))


@functools.cache
def loop():
    datapath = load(LOOP).datapath()
    return datapath, invariant_of(datapath, ErrorOver(Fraction(1, 10)))


def test_random_runs_stay_within_every_facet_of_the_gap():
    (datapath, invariant), rng = loop(), random.Random(0)
    inputs = [[word] for _ in range(10) for word in [rng.randint(-256, 256)] * rng.randint(1, 15)]
    for ours, ideal in zip(run(datapath, inputs), run(datapath.ideal, inputs), strict=True):
        gap = {name: rational(ideal.values[name]) - rational(ours.values[name]) for name in datapath.types}
        assert abs(gap["y1"]) / 256 <= invariant.claim.error <= Fraction(1, 10)
        for facet in invariant.certificate["gaps"]["facets"]:
            assert sum(int(w) * gap[name] for name, w in facet["weights"].items()) <= Fraction(facet["bound"])


def test_a_weakened_invariant_of_the_gap_is_refused():
    datapath, invariant = loop()
    certificate, claim = invariant.certificate, invariant.claim
    smaller = copy.deepcopy(certificate)
    for facet in smaller["gaps"]["facets"]:
        facet["bound"] = str(Fraction(facet["bound"]) / 10)
    assert is_confirmed(datapath, smaller, claim) is False
    assert is_confirmed(datapath, certificate | {"facets": [], "needs": []}, claim) is False
    assert is_confirmed(datapath, certificate | {"gaps": {"facets": []}}, claim) is False
    assert is_confirmed(datapath, certificate | {"gaps": 1}, claim) is False
    assert is_confirmed(datapath, certificate, replace(claim, error=claim.error / 2)) is False
    coarser = load(LOOP.replace("1.1,", "1.1078,")).datapath()
    assert is_confirmed(coarser, certificate, claim) is False


def test_z3_confirms_the_exported_obligations():
    datapath, invariant = loop()
    for script in inductive.obligations(datapath, invariant.certificate, invariant.claim):
        (solver := z3.Solver()).from_string(script)
        assert solver.check() == z3.unsat
