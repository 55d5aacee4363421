"""Every domain of `step` against enumeration, on seeded random graphs with every kind of node."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest

from bmc.controller.analysis.cuts import linearized
from bmc.controller.search.batch import Lanes
from bmc.engines.budget import Budget
from bmc.engines.solvers.smt import Outcome, solve
from encoders.controller import simulate
from encoders.controller.domains.affine import Affine
from encoders.controller.domains.integers import BitVectors, Integers
from encoders.controller.domains.intervals import Intervals, is_bounded, over, span_of
from encoders.controller.domains.reals import Reals
from encoders.controller.domains.terms import Terms
from encoders.controller.formats import FLOAT32, FLOAT64, Rounding
from encoders.controller.step import step
from tests.controller.designs import rational
from tests.controller.graphs import (
    MINIFLOAT,
    ROUND,
    NotFinite,
    every_case,
    random_graph,
    reference,
    values_of,
)


def graphs(count, floats=MINIFLOAT):
    return ((seed, random_graph(seed, floats if seed % 3 == 2 else None)) for seed in range(count))


def samples(datapath, most):
    cases = list(every_case(datapath))
    cases = random.Random(0).sample(cases, min(most, len(cases)))
    return [(x, u, simulate.step(datapath, [x], [u])) for x, u in cases]


def is_finite(sample):
    return not any(isinstance(value, float) for value in sample.values.values())


def inside(value, span):
    return not is_bounded(span) or (not isinstance(value, float) and span[0] <= rational(value) <= span[1])


def test_division_rounds_as_fractions_do():
    for mode in Rounding:
        for divisor in range(1, 13):
            expected = [ROUND[mode](Fraction(value, divisor)) for value in range(-40, 41)]
            assert [mode.divide(value, divisor) for value in range(-40, 41)] == expected
            assert mode.divide(np.arange(-40, 41), divisor).tolist() == expected


def test_floats_round_as_the_hardware_does():
    rng = random.Random(0)
    for _ in range(3000):
        value = math.ldexp(
            rng.randint(-(2**26), 2**26), rng.choice([-176, -160, -150, -30, 0, 101, 102, 103])
        )
        with np.errstate(over="ignore"):
            assert FLOAT32.nearest(Fraction(value)) == float(np.float32(value))
        ratio = Fraction(rng.getrandbits(55), rng.choice([1, 3, 7])) * Fraction(2) ** rng.choice(
            [-1120, -1080, 0, 960]
        )
        assert FLOAT64.nearest(ratio) == float(ratio)
        assert abs(FLOAT64.nearest(ratio) - ratio) <= FLOAT64.error(ratio)


def test_the_simulator_equals_the_definitions():
    for seed, datapath in graphs(150):
        for x, u, sample in samples(datapath, 25 if datapath.has_floats else 80):
            try:
                values, faults = reference(datapath, x, u)
            except NotFinite:
                assert not is_finite(sample), seed
                continue
            assert {name: rational(value) for name, value in sample.values.items()} == values, seed
            assert list(sample.faults) == faults, seed


@pytest.mark.parametrize("floats", [FLOAT32, FLOAT64])
def test_lanes_equal_the_simulator(floats):
    rng = random.Random(0)
    for seed, datapath in graphs(120, floats):
        lanes, layout = Lanes(datapath), datapath.delays[0].type
        inputs = rng.choices(values_of(datapath.inputs[0].type), k=24)
        states = (
            [floats.nearest(Fraction(rng.randint(-30, 30), 8)) for _ in inputs]
            if layout == floats
            else rng.choices(values_of(layout), k=24)
        )
        with np.errstate(all="ignore"):
            batch = lanes.step([lanes.words(states, layout)], [lanes.words(inputs)])
        for lane, (x, u) in enumerate(zip(states, inputs, strict=True)):
            sample = simulate.step(datapath, [x], [u])
            if is_finite(sample):
                found = {name: Fraction(value.tolist()[lane]) for name, value in batch.values.items()}
                assert found == {name: rational(value) for name, value in sample.values.items()}, seed
                assert np.broadcast_to(batch.overflowed, 24)[lane] == bool(sample.faults), seed


def test_intervals_and_affine_forms_cover_every_case():
    for seed, datapath in graphs(200):
        (entry,), cases = datapath.inputs, samples(datapath, 40)
        affine = Affine()
        for x, u, sample in cases[:4]:
            point = step(datapath, affine, [affine.symbol((x, x))], [affine.symbol((u, u))])
            assert all(inside(sample.values[n], affine.extent(f.weights)) for n, f in point.values.items()), (
                seed
            )
        state = min(case[0] for case in cases), max(case[0] for case in cases)
        forms = step(datapath, affine, [affine.symbol(state)], [affine.symbol(span_of(entry.type))])
        plain = over(datapath, Intervals(), {"x": state})
        for _, _, sample in cases:
            for name, value in sample.values.items():
                assert inside(value, plain.values[name]) and inside(value, forms.values[name].span), (
                    seed,
                    name,
                )
            for flags in (plain.faults, forms.faults):
                assert all(flag in (None, name in sample.faults) for name, flag in flags.items()), seed


@pytest.mark.parametrize("theory", [BitVectors, Integers])
def test_solver_terms_have_exactly_the_simulators_runs(theory):
    for seed in range(25):
        datapath, solver = random_graph(seed), theory()
        terms, domain = solver.terms, Terms(solver)
        x, u = (solver.variable(name, *span_of(datapath.types[name])) for name in "xu")
        result, wrong = step(datapath, domain, [x], [u]), []
        for x0, u0, sample in samples(datapath, 6):
            right = [solver.equal(result.values[name], value) for name, value in sample.values.items()]
            right += [
                terms.Iff(solver.truth(f), terms.Bool(name in sample.faults))
                for name, f in result.faults.items()
            ]
            wrong.append(terms.And(solver.equal(x, x0), solver.equal(u, u0), terms.Not(terms.And(right))))
        assert solve([*solver.assertions, terms.Or(wrong)], Budget(60)).outcome is Outcome.UNSAT, seed


@pytest.mark.parametrize("integral", [False, True])
def test_the_relaxation_over_the_reals_admits_every_run(integral):
    for seed, datapath in graphs(30):
        reals = Reals(integral)
        for x, u, sample in samples(datapath, 3):
            if is_finite(sample):
                result = step(datapath, reals, [reals.constant(x)], [reals.constant(u)])
                for name, value in sample.values.items():
                    reals.assertions.append(
                        reals.within(result.values[name], rational(value), rational(value))
                    )
        assert solve(reals.assertions, Budget(60)).outcome is Outcome.SAT, seed


def runs_until_a_fault(datapath):
    """Every sample of every such run."""
    seen, waiting = {datapath.initial_state}, [datapath.initial_state]
    while waiting:
        state = waiting.pop()
        for u in values_of(datapath.inputs[0].type):
            sample = simulate.step(datapath, state, [u])
            yield sample
            following = tuple(
                value if isinstance(value, int | float) else rational(value) for value in sample.following
            )
            if not sample.faults and following not in seen and is_finite(sample):
                seen.add(following)
                waiting.append(following)


def test_the_ranges_of_a_cut_graph_cover_every_run():
    safe = 0
    for seed, datapath in graphs(150):
        with np.errstate(all="ignore"):
            found = linearized(datapath)
        safe += not found.possible_faults
        for sample in runs_until_a_fault(datapath):
            if sample.faults:
                assert sample.faults[0] in found.possible_faults, seed
            else:
                assert all(inside(value, found.spans[name]) for name, value in sample.values.items()), seed
    assert safe > 5
