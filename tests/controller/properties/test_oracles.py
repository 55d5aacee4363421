"""Every route to a verdict against enumeration, on seeded random designs in small formats."""

import shutil
from dataclasses import replace
from fractions import Fraction

import pytest

from bmc.controller.analysis.bounds import Analysis
from bmc.controller.search.beam import Search
from bmc.controller.search.subdivision import feedback_loops, periodic_states
from bmc.engines.budget import Budget
from bmc.engines.solvers.smt import Outcome, solve
from encoders.controller import queries
from encoders.controller.formats import Overflow
from encoders.controller.realize import realize
from encoders.controller.simulate import run
from tests.controller.designs import (
    can_overflow,
    checked,
    errors,
    every_stimulus,
    largest_error,
    periods,
    random_design,
)

HAIR = Fraction(1, 10**20)
ENGINES = ("auto", "smt")


@pytest.mark.parametrize("seed", range(24))
def test_the_error_verdict_turns_exactly_at_the_true_maximum(seed):
    design, bound = random_design(seed), 1 + seed % 2
    worst = largest_error(realize(design), bound)
    for engine in ENGINES:
        result = checked("quantization-error", design, bound, worst, engine=engine)
        assert result.verdict == "holds"
        assert Fraction(result.values["reached"]) <= worst <= Fraction(result.values["proved"]) + HAIR
        if worst:
            assert (
                checked("quantization-error", design, bound, worst - HAIR, engine=engine).verdict
                == "violated"
            )


def test_overflow_agrees_with_enumeration():
    verdicts = set()
    for seed in range(100, 170):
        design, bound = random_design(seed), 1 + seed % 3
        verdicts.add(expected := "violated" if can_overflow(realize(design), bound) else "holds")
        for engine in ENGINES:
            assert checked("overflow", design, bound, engine=engine).verdict == expected, seed
    assert len(verdicts) == 2


def small_open_loops(seeds):
    for seed in seeds:
        datapath = realize(design := random_design(seed, loops=False))
        if len(datapath.delays) * datapath.arithmetic.signal.bits <= 10:
            yield seed, design, datapath


def test_limit_cycles_agree_with_enumeration():
    verdicts = set()
    for seed, design, datapath in small_open_loops(range(45)):
        found, bound = periods(datapath), 1 + seed % 4
        verdicts.add(expected := "violated" if min(found, default=bound + 1) <= bound else "holds")
        for engine in ENGINES:
            result = checked("limit-cycle", design, bound, engine=engine)
            assert result.verdict == expected, seed
            assert not (found and result.scope == "unbounded")
    assert len(verdicts) == 2


def test_subdivision_finds_a_cycle_exactly_where_there_is_one():
    for seed, _, datapath in small_open_loops(range(200, 320)):
        whole = datapath.arithmetic.signal.least, datapath.arithmetic.signal.most
        loops = feedback_loops(datapath)
        found = (periodic_states(loop, [whole] * len(loop.delays), 10**6, lambda: None) for loop in loops)
        assert any(states.any() for states in found) == bool(periods(datapath)), seed


def test_limit_cycles_around_a_plant_agree_on_both_routes():
    """A period of 2 through a sensor that wraps can take a solver minutes, so two designs saturate."""
    verdicts = set()
    for seed, bound in [(seed, 1) for seed in (*range(30), 47, 69)] + [(seed, 2) for seed in range(90)]:
        design = random_design(seed)
        if bound == 2 and seed in (6, 69):
            design = replace(design, arithmetic=replace(design.arithmetic, overflow=Overflow.SATURATE))
        if design.gain or design.plant:
            both = {checked("limit-cycle", design, bound, engine=engine).verdict for engine in ENGINES}
            assert both in ({"holds"}, {"violated"}), seed
            verdicts |= both
    assert len(verdicts) == 2


@pytest.mark.parametrize("solver", ["z3", "cvc5"])
def test_each_plain_formula_agrees_with_enumeration(solver):
    """Without the ranges that narrow them, and in each theory alone."""
    if solver != "z3" and not shutil.which(solver):
        pytest.skip(f"{solver} is not installed")

    def satisfiable(query):
        outcome = solve(query.assertions, Budget(120), solver=solver).outcome
        assert outcome is not Outcome.UNKNOWN
        return outcome is Outcome.SAT

    for seed in range(300, 340 if solver == "z3" else 306):
        datapath = realize(random_design(seed))
        worst = largest_error(datapath, 2) / datapath.arithmetic.signal.step
        for theory in queries.theories(datapath):
            assert satisfiable(queries.overflow_query(datapath, theory(), 2, None)) == can_overflow(
                datapath, 2
            )
            assert not satisfiable(queries.error_query(datapath, theory(), [0, 1], worst, None))
            assert satisfiable(queries.error_query(datapath, theory(), [0, 1], worst - HAIR, None))


def test_the_bounds_over_the_reals_cover_every_run():
    for seed in range(400, 500):
        datapath = realize(random_design(seed))
        analysis, samples = Analysis(datapath, 2), 2
        worst = largest_error(datapath, samples) / datapath.arithmetic.signal.step
        for bounds in (analysis.bounded, analysis.unbounded):
            assert worst <= float(
                bounds.error_peaks(bounds.error_envelope(analysis.tightening(2**20))).max()
            ), seed
        spans = analysis.bounded.ranges.spans
        for stimulus in every_stimulus(datapath, samples):
            for sample in run(datapath, stimulus):
                assert all(low <= sample.values[name] <= high for name, (low, high) in spans.items()), seed
                assert sample.overflows.keys() <= analysis.bounded.ranges.excess.keys(), seed


def test_dynamic_programming_finds_the_true_maximum():
    for seed in range(500, 540):
        datapath = realize(random_design(seed, loops=False))
        analysis, outputs = Analysis(datapath, 3), len(datapath.outputs)
        if len(datapath.inputs) > 1:
            continue
        worst = max(max(errors(datapath, stimulus)[-outputs:]) for stimulus in every_stimulus(datapath, 3))
        found = [
            Search(analysis).exhaust(
                objective, float(worst) - 1e-6, analysis.bounded.ranges, 1e9, Budget(), False
            )
            for objective in (sign * analysis.responses.error.values[:3, 0] for sign in (1, -1))
        ]
        assert max(errors(datapath, each.best)[-1] for each in found if each.best) == worst, seed
