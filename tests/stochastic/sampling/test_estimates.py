"""What sampling says beyond a test of a threshold: 0 and 1, rewards, closed classes and rare events."""

import itertools
import math
import random

import pytest
from scipy import stats

from benchmarks.stochastic import ALPHA, ESTIMATES, QUEUES, missed_intervals
from bmc.stochastic.sampling import decide
from bmc.stochastic.sampling.confidence import binomial_interval, looks
from bmc.stochastic.sampling.importance import distance_to
from bmc.stochastic.semantics.expression import Valuation
from bmc.stochastic.simulator import check_simulator
from tests.stochastic.chains import random_chain
from tests.stochastic.support import PUMP, TMR, assert_encloses, check, sample, study_of

COIN = "dtmc const double q; module m s : [0..2]; [] s=0 -> q : (s'=1) + 1-q : (s'=2); endmodule"


@pytest.fixture
def short_search(monkeypatch):
    monkeypatch.setattr(decide, "_SEARCH", 14)


@pytest.mark.parametrize(
    ("property", "verdict"),
    [
        ("P>0 [ F s=1 ]", "holds"),
        ("P<=0 [ F s=1 ]", "violated"),
        ("P>=1 [ F s=2 ]", "violated"),
        ("P<1 [ G s!=1 ]", "holds"),
    ],
)
def test_zero_and_one_are_settled_by_one_path_or_by_every_state(short_search, property, verdict):
    seen = sample(COIN, property, settings={"q": 0.002})
    assert (seen.verdict, seen.scope, seen.traces[0].steps[-1]["s"]) == (verdict, "unbounded", "1")
    assert sample(COIN, property, settings={"q": 1e-12}).verdict == "unknown"
    assert sample(COIN, f"P>0.5 [ F<=0 {property} ]", settings={"q": 1e-12}).verdict == "unknown"
    assert check(COIN, property, settings={"q": 1e-12}).verdict == verdict


class Coin:
    def __init__(self, chance):
        self.chance = chance

    def initial(self):
        return 0

    def step(self, state, rng):
        return None if state else (1, 1 if rng.random() < self.chance else 2)

    def observe(self, state):
        return {"s": state}


def test_a_simulator_is_never_judged_certain(short_search):
    properties = ["P<=0 [ F s=1 ]", "P>=1 [ F s=2 ]"]
    assert [each.verdict for each in check_simulator(Coin(0.002), properties)] == ["violated"] * 2
    assert [each.verdict for each in check_simulator(Coin(1e-12), properties)] == ["unknown"] * 2


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("accrual", ["C<=3", "I=2"])
def test_sampled_rewards_agree_with_exact_ones(seed, accrual):
    text = random_chain(random.Random(seed), discrete=seed % 2 == 0).text
    text += "\nrewards x0>0 : x1+1; [] x2<2 : 2; endrewards"
    exact = float(check(text, f"R=? [ {accrual} ]").values["estimate"])
    assert_encloses(sample(text, f"R=? [ {accrual} ]", delta=0.1, alpha=1e-6), exact, 1e-9)


def test_a_reward_with_general_delays():
    model = """gsmp module m done : bool; [] !done -> @U(0, 2) : (done'=true); endmodule
    rewards !done : 3; endrewards"""
    assert_encloses(check(model, "R=? [ C<=1 ]"), 2.25)
    assert [check(model, f"R<{bound} [ C<=1 ]").verdict for bound in (2.1, 2.4)] == ["violated", "holds"]


def test_samples_never_bound_a_reward_until_a_target_from_above():
    model = COIN + " module wait [] s=1 -> true; endmodule rewards true : 1; endrewards"
    for property, verdict in [("R=?", "unknown"), ("R<2", "unknown"), ("R>0.5", "holds")]:
        assert sample(model, f"{property} [ F s=2 ]", settings={"q": 1e-12}).verdict == verdict
    assert sample(model, "R=? [ F s=2 ]", settings={"q": 0.1}).values["infinite"] == "1"
    found = sample(TMR, "R{2}=? [ F down ]", relative_error=0.05).values
    assert float(found["low"]) < float(check(TMR, "R{2}=? [ F down ]").values["low"]) and "high" not in found


def test_a_path_caught_in_a_closed_class_ends():
    model = "module m s : [0..3]; [] s=0 -> 0.6 : (s'=1) + 0.4 : (s'=2); [] s>=2 -> {} : (s'=5-s); endmodule"
    for text in ("dtmc " + model.format(1), "gsmp " + model.format("@U(1, 2)")):
        assert_encloses(sample(text, "P=? [ F s=1 ]", max_steps=10**12), 0.6)
        failing = sample(text, "P>=1 [ F s=1 ]")
        assert failing.verdict == "violated" and len(failing.traces[0].steps) == 2


def test_a_long_path_that_is_not_caught_goes_on():
    model = "dtmc module m n : [0..40000]; [] n<40000 -> (n'=n+1); endmodule"
    assert sample(model, "P>0.5 [ F n=40000 ]", delta=0.2).verdict == "holds"


def test_an_estimate_stops_once_it_is_narrow_enough():
    easy, hard = (sample(COIN, "P=? [ F s=1 ]", settings={"q": q}, delta=0.01) for q in (0.01, 0.5))
    assert int(easy.values["samples"]) * 5 < int(hard.values["samples"])
    assert math.fsum(share for _, share in looks(0.01, 12345)) <= 0.01 * (1 + 1e-12)
    relative = check(PUMP, 'P=? [ F<=20 "broken" ]', relative_error=0.1).values
    assert float(relative["high"]) <= 1.1 * float(relative["estimate"]) < 0.01


@pytest.mark.parametrize(
    ("hits", "samples"), [(0, 64), (1, 64), (30, 64), (64, 64), (7, 10**9), (10**6, 10**7)]
)
def test_intervals_are_a_little_wider_than_those_of_clopper_and_pearson(hits, samples):
    exact, (low, high) = (
        stats.binomtest(hits, samples).proportion_ci(0.999),
        binomial_interval(hits, samples, 0.001),
    )
    assert low <= exact.low * (1 + 1e-4) and exact.high * (1 - 1e-4) <= high
    assert high - low <= 1.02 * (exact.high - exact.low)


@pytest.mark.parametrize("case", ESTIMATES, ids=lambda case: case.title)
def test_intervals_seldom_miss(case):
    runs = 12 if "splitting" in case.title else 100
    assert missed_intervals(case, runs) <= stats.binom.ppf(0.95, runs, ALPHA)


def test_a_rare_event_is_estimated_unasked_and_its_thresholds_decided(short_search):
    exact = float(check(QUEUES, "P=? [ F<=1 a=12 ]").values["estimate"])
    assert exact < 1e-9
    assert_encloses(
        result := sample(QUEUES, "P=? [ F<=4 a=12 ]"),
        float(check(QUEUES, "P=? [ F<=4 a=12 ]").values["estimate"]),
    )
    assert float(result.values["high"]) < 1.25 * float(result.values["low"])
    verdicts = [sample(QUEUES, f"P<{bound} [ F<=1 a=12 ]").verdict for bound in (exact / 3, exact * 3)]
    assert verdicts == ["violated", "holds"]
    assert sample(QUEUES, "P=? [ F<=1 a=13 ]").values["low"] == "0"


def test_splitting_that_runs_out_of_time_says_how_to_give_it_more(monkeypatch):
    monkeypatch.setattr(decide, "_SECONDS_TO_SPLIT_UNASKED", 0)
    result = sample(QUEUES, "P=? [ F<=4 a=12 ]")
    assert_encloses(result, float(check(QUEUES, "P=? [ F<=4 a=12 ]").values["estimate"]))
    assert any("--relative-error" in note for note in result.notes)
    assert not any("--relative-error" in note for note in sample(QUEUES, "P=? [ F<=3 a=2 ]").notes)


def test_plain_sampling_goes_on_where_splitting_finds_no_levels():
    assert_encloses(sample(COIN, "P=? [ F s=1 ]", settings={"q": 1e-6}, relative_error=0.9), 1e-6)


def test_distance_follows_the_guards_of_modes():
    model = """dtmc module m mode : [0..9]; n : [0..5];
    [] mode=0 & n<5 -> (n'=n+1); [] mode=0 & n=5 -> (mode'=7);
    [] mode=7 -> 0.5 : (mode'=2) + 0.5 : (mode'=0); endmodule"""
    study, _ = study_of(model, "P=? [ F mode=2 ]")
    distance = distance_to(study.properties[0].path(0).target, study.model)
    way = [Valuation(state).of(distance) for state in [(0, 0), (0, 4), (0, 5), (7, 5), (2, 5)]]
    assert all(later < earlier for earlier, later in itertools.pairwise(way)) and way[-1] == 0
