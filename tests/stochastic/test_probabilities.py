"""The probabilities of both engines against independent ones."""

import math
import random

import numpy as np
import pytest
from scipy import stats

from tests.stochastic.chains import random_chain, random_path, telling_path
from tests.stochastic.support import PUMP, assert_probability, sample


@pytest.mark.parametrize("seed", range(40))
def test_estimates_on_random_chains(seed):
    rng = random.Random(seed)
    chain = random_chain(rng, discrete=seed % 2 == 0)
    path, chances = telling_path(rng, chain)
    assert_probability(chain.text, path, chances[0], delta=0.005)


@pytest.mark.parametrize("seed", range(12))
def test_nested_estimates_on_random_chains(seed):
    rng = random.Random(seed)
    chain = random_chain(rng, discrete=seed % 2 == 0)
    while True:
        inner, chances = random_path(rng, chain)
        ordered = np.sort(chances)
        if (gaps := np.diff(ordered)).max() > 0.06:
            break
    threshold = ordered[gaps.argmax()] + gaps.max() / 2
    operand = rng.choice(
        [
            (f"P>={threshold} [ {inner} ]", chances >= threshold),
            (f"P<{threshold} [ {inner} ]", chances < threshold),
        ]
    )
    path, outer = telling_path(rng, chain, **{rng.choice(["hold", "target"]): operand})
    assert_probability(chain.text, path, outer[0])


def timer(delay, more=""):
    return f"gsmp module a done : bool; [] !done -> {delay} : (done'=true); endmodule {more}"


TICKER = "module b k : [0..1]; [] true -> 5 : (k'=1-k); endmodule"


@pytest.mark.parametrize(
    ("delay", "distribution"),
    [
        ("@W(2, 3)", stats.weibull_min(3, scale=2)),
        ("@W(2, 0.4)", stats.weibull_min(0.4, scale=2)),
        ("@L(2, 0.7)", stats.lognorm(0.7, scale=2 * math.exp(-0.49 / 2))),
        ("@U(1, 4)", stats.uniform(1, 3)),
    ],
)
def test_a_clock_keeps_its_time_while_other_events_fire(delay, distribution):
    assert_probability(timer(delay, TICKER), "F<=1.5 done", distribution.cdf(1.5))


def test_a_disabled_clock_starts_again():
    # No cycle of 40 days is long enough for a wear-out time above 41.
    assert_probability(PUMP.replace("@W(100, 3)", "@U(41, 42)"), 'F<=400 "broken"', 0)
    assert_probability(PUMP, 'F<=40.1 "broken"', 1 - math.exp(-(0.4**3)))


def test_an_event_that_stays_enabled_draws_anew():
    model = "gsmp module a n : [0..2]; [] n<2 -> @U(0, 1) : (n'=n+1); endmodule"
    assert_probability(model, "F<=0.6 n=2", 0.18)


def test_ties_are_broken_uniformly_even_after_rounding():
    model = """gsmp
    module a n : [0..4]; [] n=0 -> 1 : (n'=1); [] n>0 & n<4 -> @U(0.1, 0.1) : (n'=n+1); endmodule
    module b late : bool; [] n>0 & !late -> @U(0.3, 0.3) : (late'=true); endmodule"""
    assert_probability(model, "!late U n=4", 0.5)


@pytest.mark.parametrize(("bound", "exact"), [("<=0.3", 1), ("<0.3", 0), ("=0.3", 1)])
def test_fixed_delays_add_up_to_their_decimal_sum(bound, exact):
    model = "gsmp module a n : [0..4]; [] n<4 -> @U(0.1, 0.1) : (n'=n+1); endmodule"
    assert_probability(model, f"F{bound} n=3", exact)


def test_each_combination_has_its_own_clock():
    model = """gsmp
    module a done : bool; [go] !done -> @U(0, 1) : (done'=true); endmodule
    module b way : [0..2]; [go] true -> (way'=1); [go] true -> 1 : (way'=2); endmodule"""
    assert_probability(model, "F<=0.5 done", 0.75)


DECAY = "ctmc module m x : [0..1]; [] x=0 -> 1 : (x'=1); endmodule"


@pytest.mark.parametrize(
    ("path", "exact"),
    [
        ("x=0 U[1,2] x=1", math.exp(-1) - math.exp(-2)),
        ("x=0 U>=1 x=1", math.exp(-1)),
        ("false U>=0 x=0", 1),
        ("false U>0 x=0", 0),
        ("x=0 W<=1 false", math.exp(-1)),
        ("x=0 W[1,2] false", 1 - math.exp(-1) + math.exp(-2)),
        ("x=1 R<=1 x=0", math.exp(-1)),
        ('F<=1 "deadlock"', 1 - math.exp(-1)),
        ('X "init"', 0),
    ],
)
def test_windows_and_derived_operators(path, exact):
    assert_probability(DECAY, path, exact)


COUNTER = "dtmc module m x : [0..9]; [] x<9 -> (x'=x+1); endmodule"


@pytest.mark.parametrize(
    ("path", "exact"), [("F<=3 x=3", 1), ("F<3 x=3", 0), ("F>3 x=3", 0), ("F>=3 x=3", 1), ("F=50 x=9", 1)]
)
def test_bounds_in_a_dtmc_count_steps(path, exact):
    assert_probability(COUNTER, path, exact)


RUIN = """dtmc module m x : [0..4] init 1;
[] x>0 & x<4 -> 0.5 : (x'=x-1) + 0.5 : (x'=x+1);
[] x=0 -> 0.5 : (x'=0) + 0.5 : true;
endmodule"""
RESTLESS = """dtmc module m x : [0..3]; n : [0..1000000];
[] x=0 -> 0.6 : (x'=1) + 0.4 : (x'=2);
[] x>=2 -> (x'=5-x) & (n'=mod(n+1, 1000001));
endmodule"""


def test_an_unbounded_until_is_decided_where_paths_end():
    assert_probability(RUIN, "F x=4", 0.25)
    assert_probability(RUIN, "G x>0", 0.25)


@pytest.mark.parametrize(
    ("property", "verdict"),
    [
        ("P=? [ F x=1 ]", "unknown"),
        ("P>=0.8 [ F x=1 ]", "unknown"),
        ("P<0.8 [ F x=1 ]", "unknown"),
        ("P>=0.5 [ X P>=0.8 [ F x=0 ] ] | P>=0.8 [ F x=1 ]", "unknown"),
        ("P>=0.1 [ F<=5 P>=0.5 [ F x=0 & x=1 ] ]", "unknown"),
        ("P>=0.4 [ F x=1 ]", "holds"),
        ("P>=0.6 [ G x!=1 ]", "violated"),
        ("P>=0.8 [ F x=1 ] & P>=0.8 [ X x=1 ]", "violated"),
    ],
)
def test_a_path_that_does_not_end_is_never_counted_either_way(property, verdict):
    assert sample(RESTLESS, property, max_steps=50).verdict == verdict


def test_wide_synchronisation_stays_factored():
    base = "module m0 x0 : bool; [go] true -> 0.02 : (x0'=true) + 0.98 : true; endmodule"
    copies = "".join(f"module m{i} = m0 [x0=x{i}] endmodule\n" for i in range(1, 40))
    none = " & ".join(f"!x{i}" for i in range(40))
    assert_probability(f"dtmc {base} {copies}", f"X {none}", 0.98**40)


PAIR = """ctmc
module a x : [0..1]; [go] x=0 -> 2 : (x'=1); endmodule
module b y : [0..1]; [go] y=0 -> 3 : (y'=1); endmodule
"""


@pytest.mark.parametrize(
    ("system", "exact"),
    [("a || b", 1), ("a |[go]| b", 1), ("a ||| b", 0.4), ("a/{go} || b", 0.4), ("(a{go<-run}) || b", 0.4)],
)
def test_system_blocks(system, exact):
    assert_probability(f"{PAIR} system {system} endsystem", "X x=1", exact)


def test_renaming_reaches_into_formulas_and_swaps_at_once():
    model = """ctmc const double fast = 3; const double slow = 1; formula idle = x=0 & y=0;
    formula speed = fast*(1-x);
    module a x : [0..1]; [] idle -> speed : (x'=1); endmodule
    module b = a [x=y, y=x, fast=slow] endmodule"""
    assert_probability(model, "F y=1", 0.25)
