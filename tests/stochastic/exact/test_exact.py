"""The exact engine's bounds enclose the true values, and are narrow."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.linalg import expm
from scipy.sparse.linalg import expm_multiply

from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.stochastic import check as checking
from bmc.stochastic.exact import linear, long_run
from bmc.stochastic.exact.chain import Chain
from bmc.stochastic.exact.checker import Checker
from bmc.stochastic.kernel.listing import Lister, Listing
from tests.stochastic.chains import STATES, random_chain, random_path
from tests.stochastic.rational import rational_chain
from tests.stochastic.support import PUMP, TMR, assert_encloses, check, check_all, study_of


def in_every_state(text, properties):
    """For each, the enclosure in each state, or the truth of a formula."""
    study, _ = study_of(text, list(properties))
    lister = Lister(study.model)
    listing = Listing(lister, lister.initial(10**6, Budget()))
    listing.finish(10**6, Budget())
    checker = Checker(chain := Chain(listing), Budget())
    with np.errstate(all="ignore"):
        return [
            checker.value(each.quantities[-1], chain.initial)
            if each.formula is None
            else checker.truth(each.formula)
            for each in study.properties
        ]


def assert_enclosed(text, expected, slack=0, width=1e-5):
    for (property, values), found in zip(expected.items(), in_every_state(text, expected), strict=True):
        for value, low, high in zip(values, found.low.tolist(), found.high.tolist(), strict=True):
            assert low - slack <= value <= high + slack, (text, property)
            assert low == high or high - low <= width * value + slack, (text, property)


@pytest.mark.parametrize("seed", range(16))
def test_against_fractions_however_stiff(seed):
    chain = rational_chain(random.Random(seed), seed % 2 == 0, spread=1 if seed < 8 else 12)
    assert_enclosed(chain.text, chain.values())


@pytest.mark.parametrize("method", ["factored", "iterative"])
@pytest.mark.parametrize("seed", range(4))
def test_the_methods_for_large_chains_against_fractions(monkeypatch, method, seed):
    for name in (
        "_ELIMINATE_FIRST",
        "_MOST_TO_ELIMINATE",
        *["_CHEAP_TO_FACTOR", "_MOST_TO_FACTOR"] * (method == "iterative"),
    ):
        monkeypatch.setattr(linear, name, -1)
    monkeypatch.setattr(long_run, "_LARGE_CLASS", 2)
    chain = rational_chain(random.Random(seed), seed % 2 == 0, size=14)
    assert_enclosed(chain.text, chain.values())


@pytest.mark.parametrize("seed", range(4))
def test_a_wrong_solver_only_widens_the_bounds(monkeypatch, seed):
    factored = linear.System.factored
    monkeypatch.setattr(linear, "_ELIMINATE_FIRST", -1)
    monkeypatch.setattr(linear, "_MOST_TO_ELIMINATE", -1)
    monkeypatch.setattr(linear.System, "factored", lambda self: lambda *given: 0.7 * factored(self)(*given))
    chain = rational_chain(random.Random(seed), seed % 2 == 0, size=14)
    assert_enclosed(chain.text, chain.values(), width=1e9)


@pytest.mark.parametrize("seed", range(10))
def test_synchronised_chains_against_a_matrix_exponential(seed):
    rng = random.Random(seed)
    chain = random_chain(rng, discrete=seed % 2 == 0)
    paths = dict(random_path(rng, chain) for _ in range(4))
    text = chain.text + " init true endinit rewards true : x0+2*x1; endrewards"
    expected = {f"P=? [ {path} ]": chances for path, chances in paths.items()}
    expected |= {f"P=? [ !({path}) ]": 1 - chances for path, chances in paths.items()}
    if not chain.discrete:
        rewards, size = np.array([x0 + 2 * x1 for x0, x1, _ in STATES]), len(STATES)
        table = np.zeros((size + 1, size + 1))
        table[:size] = np.column_stack([chain.jumps - np.diag(chain.jumps.sum(axis=1)), rewards])
        for time in (2, 300):
            later = expm(table * time)[:size]
            expected |= {f"R=? [ I={time} ]": later[:, :size] @ rewards, f"R=? [ C<={time} ]": later[:, size]}
    assert_enclosed(text, expected, slack=1e-9)
    for path, chances in paths.items():
        above, below = in_every_state(text, [f"P>0 [ {path} ]", f"P<1 [ {path} ]"])
        assert above.low.tolist() == above.high.tolist() == (chances > 1e-13).tolist()
        assert below.low.tolist() == below.high.tolist() == (chances < 1 - 1e-13).tolist()


@pytest.mark.parametrize("seed", range(12))
def test_against_the_exact_engine_of_storm(tmp_path, seed):
    stormpy = pytest.importorskip("stormpy")
    rng = random.Random(seed)
    text = random_chain(rng, discrete=seed % 2 == 0).text
    text += "\nrewards x0>0 : x1+1; [] x2=1 : 2; " + "[a] true : 3; " * ("[a]" in text) + "endrewards"
    properties = ["P=? [ x2!=2 U x0=2 ]", "R=? [ F x1=1 ]", "S=? [ x0=x1 ]", "R=? [ S ]"]
    properties += ["P=? [ F<=5 x0=2 ]", "R=? [ C<=5 ]", "R=? [ I=3 ]"] * (seed % 2 == 0)
    (tmp_path / "model.sm").write_text(text)
    program = stormpy.parse_prism_program(str(tmp_path / "model.sm"), prism_compatibility=True)
    theirs = stormpy.parse_properties(";".join(properties), program)
    model = stormpy.build_model[stormpy.Rational](program, theirs)
    for ours, property in zip(check_all(text, properties), theirs, strict=True):
        value = str(stormpy.model_checking(model, property)[model.initial_states[0]]).split()[0]
        if "infinite" in ours.values:
            assert value == "inf" or Fraction(value) >= 10**11  # Storm's stand-in for infinity.
        else:
            assert_encloses(ours, Fraction(value))


def queue(size, up, down):
    return f"""ctmc module m n : [0..{size}]; [] n<{size} -> {up} : (n'=n+1);
    [] n>0 -> {down} : (n'=n-1); endmodule
    rewards true : 1; endrewards"""


@pytest.mark.parametrize(("size", "up", "down"), [(100, 1, 10), (300, 1, 2), (3000, 50, 51), (1500, 2, 1)])
def test_rare_events_keep_their_digits(size, up, down):
    odds = Fraction(down, up)
    powers = [odds**k for k in range(size + 1)]
    full, time = check_all(queue(size, up, down), [f"S=? [ n={size} ]", f"R=? [ F n={size} ]"])
    assert_encloses(full, (odds - 1) / (powers[-1] * odds - 1))
    assert_encloses(time, ((powers[-1] - 1) * odds / (odds - 1) - size) / (odds - 1) / up)
    assert_encloses(check(queue(size, up, down), f"P=? [ n<{size} U>=1e-9 n={size} ]"), 1)


def test_a_short_time_needs_only_the_states_nearby():
    mean, far = check_all(
        queue(20_000, 3, 0) + " rewards true : n; endrewards", ["R{2}=? [ I=5 ]", "P=? [ F<=5 n=120 ]"]
    )
    assert_encloses(mean, 15)
    assert_encloses(far, stats.poisson.sf(119, 15))
    assert float(far.values["low"]) > 0


def test_a_tiny_probability_within_a_time_and_of_its_negation():
    tail = math.fsum(math.exp(-1) / math.factorial(k) for k in range(30, 60))
    result = check(queue(30, 1, 0), "P=? [ F<=1 n=30 ]")
    assert_encloses(result, tail)
    assert float(result.values["high"]) < tail * 1.00001
    assert float(check(queue(30, 1, 0), "P=? [ G<=200 n=0 ]").values["low"]) == pytest.approx(
        math.exp(-200), 1e-6, 0
    )


DIE = """dtmc module m s : [0..7]; d : [0..6];
[] s=0 -> 0.5 : (s'=1) + 0.5 : (s'=2);
[] s=1 -> 0.5 : (s'=3) + 0.5 : (s'=4);
[] s=2 -> 0.5 : (s'=5) + 0.5 : (s'=6);
[] s=3 -> 0.5 : (s'=1) + 0.5 : (s'=7) & (d'=1);
[] s=4 | s=5 -> 0.5 : (s'=7) & (d'=2*s-6) + 0.5 : (s'=7) & (d'=2*s-5);
[] s=6 -> 0.5 : (s'=2) + 0.5 : (s'=7) & (d'=6);
endmodule rewards "flips" [] true : 1; endrewards rewards "done" s=7 : 1; endrewards"""


@pytest.mark.parametrize(
    ("property", "value"),
    [
        ("R=? [ F s=7 ]", Fraction(11, 3)),
        ('R{"flips"}max=? [ C ]', Fraction(11, 3)),
        ("R{2}=? [ C<=4 ]", Fraction(3, 4)),
        ("Pmin=? [ !(F d=1) ]", Fraction(5, 6)),
        ("1 - P=? [ F d=1 ] / P=? [ F d>0 & d<4 ]", Fraction(2, 3)),
        ("P=? [ F d=1 {s=3} ]", Fraction(2, 3)),
        ("R=? [ F s=7 {s>0 & s<7}{max} ]", Fraction(8, 3)),
        ("filter(min, R=? [ F s=7 ], s<7)", 1),
        ("filter(avg, P=? [ F d=1 ], s=1 | s=3)", Fraction(1, 2)),
        ("filter(+, d)", 21),
        ("filter(count, P>0 [ F d=1 ])", 4),
        ("filter(first, d, s=7)", 1),
        ("P=? [ X R<2.5 [ F s=7 ] ]", 0),
        ("S=? [ P>=1 [ G d=6 ] ]", Fraction(1, 6)),
    ],
)
def test_the_property_language(property, value):
    assert_encloses(check(DIE, property), value)


@pytest.mark.parametrize(
    ("property", "verdict"),
    [
        ("P>=1 [ F s=7 ]", "holds"),
        ("P>=1 [ F<=1000 s=7 ]", "violated"),
        ("P>=1 [ F d=1 ]", "violated"),
        ("P<=0 [ F<=2 s=7 ]", "holds"),
        ("P>=0.5 [ X s=1 ]", "holds"),
        ("P>0.5 [ X s=1 ]", "violated"),
        ("P<=0.5 [ F d>3 ] & P>=0.5 [ F d>3 ]", "holds"),
        ("P<0.75 [ F[2,3] s=7 ]", "violated"),
        ("P<0.1 [ F P>=0.5 [ X d=6 ] ]", "violated"),
        ("R<4 [ F s=7 ]", "holds"),
        ("R<1000 [ F d=1 ]", "violated"),
        ("S>=1 [ s=7 ]", "holds"),
        ("S>0 [ s=6 ]", "violated"),
        ("P=? [ F d=1 ] < P=? [ F d>4 ]", "holds"),
        ("P=? [ F d=1 ] < P=? [ F d=2 ]", "unknown"),
        ("filter(forall, P>=1 [ F s=7 ])", "holds"),
        ("filter(exists, d>0, s<7)", "violated"),
        ("P>0.1 [ F d=1 {s<3} ]", "violated"),
    ],
)
def test_verdicts_are_not_statistical(property, verdict):
    result = check(DIE, property)
    assert (result.verdict, result.scope) == (verdict, "unbounded")


@pytest.mark.parametrize("seed", range(10))
def test_a_violation_comes_with_a_path_that_replays(seed):
    rng = random.Random(seed)
    chain = random_chain(rng, discrete=seed % 2 == 0)
    paths = ["F x0=2", "G x1<2", "x2<2 U<=3 x0=2", "G<=4 x1<2", "X x0=0", "F<=2 P>0.37 [ X x1=1 ]"]
    results = check_all(chain.text, [f"P{side}0.4321 [ {path} ]" for path in paths for side in "<>"])
    assert sum(bool(result.traces) for result in results if result.verdict == "violated") == len(paths)


def test_an_infinite_reward():
    result = check(DIE, "R=? [ F d=1 ]")
    assert (result.verdict, result.summary, result.values["infinite"]) == (
        "measured",
        "expected reward infinite",
        "1",
    )


def test_several_initial_states():
    model = DIE + " init d=0 & (s=1 | s=3) endinit"
    assert check(model, "P>0.3 [ F d=1 ]").verdict == "holds"
    failing = check(model, "P>0.5 [ F d=1 ]")
    assert (
        failing.verdict == "violated"
        and "1 of the 2 initial states" in failing.notes[0]
        and "s=1" in failing.notes[0]
    )
    assert "from 0.3333333 to 0.6666667 over the 2" in check(model, "P=? [ F d=1 ]").summary
    assert_encloses(check(model, 'filter(max, P=? [ F d=1 ], "init")'), Fraction(2, 3))


@pytest.mark.parametrize(
    ("model", "property", "engine", "message"),
    [
        (DIE, "P=? [ F d=1 {s>5} ]", "auto", "needs exactly one state, but 7"),
        (DIE, "filter(max, d, s=9)", "auto", "no reachable state"),
        (DIE.replace("s=7 : 1", "true : 1-s"), "R{2}=? [ I=3 ]", "auto", "the reward is -1"),
        (DIE.replace("s=7 : 1", "true : 1-s"), "R{2}=? [ I=3 ]", "sampling", "the reward is -"),
        (DIE + " init s<2 endinit", "P=? [ F d=1 ]", "sampling", "several initial states"),
        (TMR, "S=? [ up ]", "sampling", "in the long run needs every state"),
        (PUMP, 'S=? [ "broken" ]', "auto", "can only be sampled"),
        (PUMP, 'P=? [ F "broken" ]', "exact", "can only be sampled"),
    ],
)
def test_what_has_no_answer(model, property, engine, message):
    with pytest.raises(InputError, match=message):
        check(model, property, engine=engine)


def test_a_chain_that_does_not_fit_is_sampled_or_unknown(monkeypatch):
    for name in ("FEW_STATES", "MANY_STATES", "MOST_STATES"):
        monkeypatch.setattr(checking, name, 1000)
    tested, steady = check_all(queue(10**9, 1, 2), ["P>0.5 [ F<=9 n=1 ]", "S=? [ n=0 ]"])
    assert (tested.verdict, tested.scope) == ("holds", "statistical")
    assert steady.verdict == "unknown" and "more than 1,000 states" in steady.summary
    assert check(queue(10**9, 1, 2), "P>=1 [ F n=5 ]").verdict == "holds"  # What follows is not listed.


def test_states_of_several_words_and_wide_synchronisation():
    base = "module m0 x0 : int init -5; [go] x0=-5 -> 0.25 : (x0'=7) + 0.75 : (x0'=-9); endmodule"
    copies = "".join(f"module m{i} = m0 [x0=x{i}] endmodule\n" for i in range(1, 11))
    result = check(f"dtmc {base} {copies}", f"P=? [ X {' & '.join(f'x{i}=7' for i in range(11))} ]")
    assert_encloses(result, Fraction(1, 4**11))
    assert result.values["states"] == str(2**11 + 1)


def test_a_property_that_cannot_be_checked_is_reported_alone(cli, tmp_path):
    (tmp_path / "tmr.sm").write_text(TMR)
    (tmp_path / "all.csl").write_text(
        """const int K;
        P>0.5 [ F<=1 up ] &
          P=? [ G F up ] > 0.5
        "steady": S>0.9 [ up ]
        "open": P=? [ F<=K down ]
        "ltl": P=? [ (F up) & (F down) ]; "last": R{"downtime"}<5 [ C<=10 ]"""
    )
    checked = cli("check", tmp_path / "tmr.sm", "--spec", tmp_path / "all.csl", "--json")
    assert checked.status == 2
    assert [(each["property"], each["verdict"]) for each in checked.results] == [
        ("steady", "holds"),
        ("last", "holds"),
    ]


@pytest.mark.parametrize(("up", "down"), [(1, 4), (3, 2)])
def test_a_long_time_needs_only_the_states_that_are_likely(up, down):
    def queue(size):
        return f"""ctmc module m n : [0..{size}]; [] n<{size} -> {up} : (n'=n+1); [] n>0 -> {down} : (n'=n-1);
        endmodule rewards true : min(n, 600); endrewards"""

    rates = np.diag([up] * 1200, 1) + np.diag([down] * 1200, -1)
    chances = expm_multiply(sparse.csr_array(rates - np.diag(rates.sum(1))).T * 400.0, np.eye(1, 1201)[0])
    result = check(queue(20000), "R=? [ I=400 ]")
    expected = chances @ np.minimum(np.arange(1201), 600)
    assert result.numbers["low"] == pytest.approx(expected, rel=1e-6) == result.numbers["high"]
