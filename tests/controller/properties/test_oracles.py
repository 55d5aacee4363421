"""Every route to a verdict against enumeration, on seeded random designs in small formats."""

import itertools
import random
import shutil
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from bmc.certificates.controller.responses import Claim, examine
from bmc.controller.analysis.bounds import Analysis
from bmc.controller.properties.error import UpperBound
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
    mixed,
    periods,
    random_design,
    real_inputs,
    worst_of,
)
from tests.controller.graphs import MINIFLOAT, NotFinite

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


def few_inputs(design, rng):
    """With two or three values for each sample, so that longer runs can be listed."""
    (entry, *others), count = realize(design).inputs, rng.choice([2, 3])
    least = rng.choice(
        [entry.least, max(entry.least, entry.most - count + 1), min(entry.most, max(entry.least, -1))]
    )
    ends = least * entry.type.step, min(entry.most, least + count - 1) * entry.type.step
    is_converted = design.adc and not (design.gain or design.plant)
    return None if others or is_converted or not any(ends) else replace(design, input_ranges=(ends,))


@pytest.mark.parametrize("seed", range(30))
def test_mixed_number_formats_agree_with_enumeration_over_six_samples(seed):
    designs = filter(None, (mixed(each, frac_bits=3) for each in itertools.count(seed, 1000)))
    design = next(filter(None, (few_inputs(each, random.Random(seed)) for each in designs)))
    datapath = realize(design)
    worst, has_fault = worst_of(datapath, [real_inputs(datapath)] * 6)
    assert (checked("overflow", design, 6).verdict == "violated") == has_fault
    assert checked("quantization-error", design, 6, worst).verdict == "holds"
    assert not worst or checked("quantization-error", design, 6, worst - HAIR).verdict == "violated"


def test_bounds_and_certificates_in_a_tiny_float_cover_every_run():
    """Its subnormals begin below 1/64, and it is infinite past 224."""
    bounded = 0
    for seed in range(40):
        if (design := mixed(seed, floating=MINIFLOAT)) is None or len(design.input_ranges) > 1 or design.adc:
            continue
        ends = random.Random(seed).choice([("-1/256", "1/256"), ("3/256", "5/256"), ("7/8", "5/4"), (64, 96)])
        arithmetic = replace(design.arithmetic, formats=())
        datapath = realize(replace(design, arithmetic=arithmetic, input_ranges=(tuple(map(Fraction, ends)),)))
        try:
            worst = largest_error(datapath, 4)
        except NotFinite:
            worst = None
        with np.errstate(all="ignore"):
            analysis = Analysis(datapath, 4)
            for bounds in (analysis.bounded, analysis.unbounded):
                assert worst is not None or bounds.before_overflow.possible_overflows, seed
                if (bound := UpperBound(bounds, None).value) is not None:
                    assert worst is not None and worst <= bound * datapath.unit, seed
                    bounded += 1
            claim = Claim(datapath.by_name) if worst is None else Claim(error=worst - HAIR)
            assert examine(datapath, analysis.certificate(), claim, Budget()).failure, seed
    assert bounded > 20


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
