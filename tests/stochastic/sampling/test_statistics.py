"""The tests keep their promises."""

import math
import random

import pytest
from scipy import stats

from benchmarks.stochastic import ALPHA, BETA, EDGE_CASES, wrong_verdicts
from bmc.stochastic.sampling.confidence import binomial_interval, samples_for
from bmc.stochastic.sampling.sprt import Wald, indifference
from tests.stochastic.support import TMR, sample


@pytest.mark.parametrize("case", EDGE_CASES, ids=lambda case: case.title)
def test_error_rates_at_the_edge_of_the_indifference_region(case):
    runs, bound = 1000, ALPHA if case.is_true else BETA
    wrong = wrong_verdicts(case, runs)
    # The lower limit shows that the case is hard enough to expose a wrong budget.
    assert runs * bound / 3 < wrong <= stats.binom.ppf(0.95, runs, bound)


@pytest.mark.parametrize("seed", range(30))
def test_leaping_stops_where_single_steps_would(seed):
    rng = random.Random(seed)
    threshold, delta = rng.choice([0, 0.01, 0.3, 0.5, 0.97, 1]), rng.choice([0.01, 0.05])
    low, high = indifference(threshold, delta)
    outcomes = bytes(rng.random() < rng.choice([low, high]) for _ in range(6000))
    test = Wald((low, high), 0.05, 0.2, drawn=seed % 2 == 0)
    for start in range(0, len(outcomes), 999):
        test.feed(outcomes[start : start + 999])
    ratio, expected = 1.0, (None, len(outcomes))
    for count, satisfied in enumerate(outcomes, 1):
        ratio *= (high / low if low else math.inf) if satisfied else (1 - high) / (1 - low)
        if not 0.05 < ratio < 1 / 0.2:
            expected = (ratio > 1, count)
            break
    assert (test.answer, test.samples) == expected


@pytest.mark.parametrize("chance", [0.001, 0.1, 0.5, 0.93])
def test_intervals_are_narrow_and_seldom_miss(chance):
    samples = samples_for(0.1, 0.05)
    intervals = [binomial_interval(satisfied, samples, 0.05) for satisfied in range(samples + 1)]
    missing = [count for count, (low, high) in enumerate(intervals) if not low <= chance <= high]
    assert stats.binom.pmf(missing, samples, chance).sum() <= 0.05
    assert max(high - low for low, high in intervals) <= 2 * 0.05


def test_the_default_region_suits_a_small_threshold():
    model = "dtmc module m x : [0..2]; [] x=0 -> 0.0005 : (x'=1) + 0.9995 : (x'=2); endmodule"
    assert sample(model, "P<=0.0001 [ X x=1 ]").verdict == "violated"
    assert sample(model, "P<=0.001 [ X x=1 ]").verdict == "holds"


@pytest.mark.parametrize(
    ("property", "verdict"),
    [
        ("P>=0 [ F<=1 down ]", "holds"),
        ("P>1 [ F<=1 down ]", "violated"),
        ("P<=1 [ F<=1 down ]", "holds"),
        ("P>=0.5 [ F<=1 down ] & down", "violated"),
        ("down => P>=0.5 [ F<=1 down ]", "holds"),
    ],
)
def test_what_needs_no_sampling_gets_none(property, verdict):
    result = sample(TMR, property)
    assert (result.verdict, result.scope, result.values) == (verdict, "unbounded", {})


YES, NO = "P>0.5 [ F<=1 up ]", "P>0.5 [ F<=1 down ]"


@pytest.mark.parametrize("form", ["{} & {}", "{} | {}", "{} => {}", "{} <=> {}", "{} != {}", "{} ? !{} : up"])
def test_connectives(form):
    for left, right in [(YES, YES), (YES, NO), (NO, YES), (NO, NO)]:
        plain = form.format(*(str(each == YES).lower() for each in (left, right)))
        assert sample(TMR, form.format(left, right)).verdict == sample(TMR, plain).verdict


def test_the_result_states_its_samples_guarantee_and_chart():
    result = sample(TMR, "P>=0.3 [ up U<=120 down ]", alpha=0.02, beta=0.03, delta=0.002)
    notes = " ".join(result.notes)
    assert "0.02 (alpha)" in notes and "0.03 (beta)" in notes and "between 0.298 and 0.302" in notes
    evidence, accept, reject = result.figures[0].series
    assert evidence.x[-1] == int(result.values["samples"]) > 1000
    assert all(reject.y[0] < y < accept.y[0] for y in evidence.y[:-1]) and len(evidence.y) <= 401
    assert not reject.y[0] < evidence.y[-1] < accept.y[0]


def test_running_out_of_time_is_unknown():
    result = sample(TMR, "P=? [ F<=100 down ]", delta=1e-6, seconds=0)
    assert result.verdict == "unknown" and "out of time" in result.summary
