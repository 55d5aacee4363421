from dataclasses import replace

import pytest

from bmc.engines.budget import Budget
from bmc.hybrid.proof.induction import prove
from bmc.hybrid.proof.prover import Prover
from bmc.result import Trace
from tests.hybrid.helpers import EXAMPLES, HASTY, ROBOT, TANK, checked, model_of, problem, replayed, safety

FILLING = problem("x = 0 -> [{t := 0; {x' = 2, t' = 1 & t <= 1}}*] x <= 9")


@pytest.mark.parametrize(
    "formula",
    [
        "x >= 0 & y = 0 -> [{x := x + y; y := y + 1;}*] x >= 0",
        "x = 1 -> [{x := x + 1;}* @invariant(x = 1)] x > 0",
        "x >= 0 -> [{{x := x + 1;}* x := 2*x;}*] x >= 0",
        "x > 0 -> [{x' = -3*x}] x > 0",
        "x != 0 -> [{x' = x^2 - x}] x != 0",
        "x^2 + y^2 = 1 -> [{x' = -w*y, y' = w*x}] x <= 1",
        "v <= 2 -> [{v' = 1 - v}] v <= 2",
        "x = 0 & v = 1 & c^2 + s^2 = 1 -> [t := 0; {x' = v*c, c' = -s, s' = c, t' = 1 & t <= 3}] x <= 3",
        "x = 20 -> [{t := 0; if (x < 20) {{x' = 4 - x/10, t' = 1 & t <= 1/2}}"
        " else {{x' = -x/10, t' = 1 & t <= 1/2}}}* @invariant(19 <= x & x <= 22)] x >= 19",
        "x = 0 & v = 4 -> [{x' = v, v' = -1 & x <= 5}] v > 0",
        "x = 0 -> [{x' = 1 & x <= 1 | x >= 2}] x <= 1",
        "x = 0 -> [{x' = 1 & x != 1}] x < 1",
        "x = -1 -> [{x' = 1 & x >= 0}] false",
        "\\forall x [if (x < 0) {x := -x;} else {x := x + 1;}] x > 0",
        "[y := x; {x := x + 1;}* @invariant(x >= old(x))] x >= y",
        "[y := x; {x := x + 1; {x := x + 2;}* @invariant(x >= old(x))}* @invariant(x >= old(x))] x >= y",
    ],
)
def test_proved(formula):
    result = safety(problem(formula))
    assert (result.verdict, result.scope) == ("holds", "unbounded")


@pytest.mark.parametrize(
    "formula",
    [
        "x = 1 -> [{x' = -x} @invariant(x >= 1)] x >= 1",
        "x = 0 -> [{x' = 1 + x^2} @invariant(x^2 <= 0)] x^2 <= 0",
        "x = 0 -> [{x' = 1 + x^2} @invariant(x^3 = 0)] x = 0",
        "x = 1 & y = 0 -> [{x' = -y, y' = x} @invariant(x > 0 | y > 0)] (x > 0 | y > 0)",
        "x = 1 & y = 0 -> [{x' = -y, y' = x} @invariant(x != 0)] x != 0",
        "x = 1 -> [{x' = -1/x} @invariant(x^2 > 0)] x > 1/2",
        "x = 1 & y = 0 -> [{x' = -x, y' = x} @invariant((y' = 1 -> false))] false",
        "x = 0 -> [{x := x + 1;}* @invariant(x <= 30)] x <= 30",
        "x = 0 -> [{x := x + 1;}* @invariant(false)] x <= 30",
        "[y := x/x;] y = 1",
        "x = 1 & t = 0 -> [{x' = x, t' = 1 & t <= 1}] x <= 2",
        "[y := x; {x := x - 1; {x := x + 2;}* @invariant(x >= old(x))}* @invariant(x >= old(x))] x >= y",
    ],
)
def test_a_false_annotation_proves_nothing(formula):
    assert not prove(model_of(problem(formula)), Prover(Budget(120))).proved


def test_examples():
    for text in (ROBOT, TANK, (EXAMPLES / "spring.kyx").read_text()):
        assert safety(text).scope == "unbounded"
    assert safety(HASTY).values == {"iterations": "2"}
    assert safety(HASTY, settings={"A": 0}).verdict == "holds"


def test_the_counterexample_is_shortest_and_the_bound_is_kept():
    result = safety(FILLING)
    assert (result.verdict, result.values["iterations"], len(result.traces[0].steps)) == ("violated", "5", 6)
    assert result.figures[0].series[0].y[-1] > 9
    result = safety(FILLING, bound=4)
    assert (result.verdict, result.scope, result.bound) == ("holds", "bounded", 4)


@pytest.mark.parametrize(
    "formula",
    [
        "x = 0 & v = 2 -> [{x' = v, v' = -1 & x <= 5}] v > 0",
        "x > 0 & v = 0 -> [{x' = v, v' = -3 & x >= 0} ?x = 0;] v > -1",
        "x = 0 & c = 1 & s = 0 -> [w := *; {x' = c, c' = -w*s, s' = w*c}] x <= 1",
        "x = 0 & v = 0 & a = 0 -> [{x' = v, v' = a, a' = 1 & x <= 10}] x < 5",
        "x = 0 -> [{{x := x + 1;}* x := 3*x;}*] x != 12",
        "[x := 0; {x := x + 1;}*] x <= 1",
        "false",
    ],
)
def test_violated(formula):
    assert safety(problem(formula)).verdict == "violated"


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("[x := *; ?x^2 = 2; y := x*x*x;] y != 2*x", "replay can confirm"),
        ("[y := x/x;] y = 1", "division by zero"),
    ],
)
def test_what_cannot_be_replayed_is_unknown(formula, reason):
    result = safety(problem(formula))
    assert result.verdict == "unknown" and reason in result.summary


def test_a_tampered_counterexample_does_not_reproduce():
    result = safety(FILLING)
    assert replayed(FILLING, result).reproduced
    first, *rest = result.traces[0].steps
    decisions = result.evidence["decisions"]
    for tampered in (
        replace(result, traces=[Trace("run", [{**first, "x": "5"}, *rest])]),
        replace(result, traces=[Trace("run", [first, *rest[:-1], {**rest[-1], "x": "99"}])]),
        replace(result, evidence={**result.evidence, "decisions": decisions | {"duration": ["9"] * 5}}),
        replace(result, evidence={**result.evidence, "decisions": decisions | {"repeat": ["1", "0"]}}),
    ):
        assert replayed(FILLING, tampered).reproduced is False


def test_replay_on_an_edited_model():
    result = safety(HASTY)
    assert replayed(ROBOT, result, edited=True).reproduced is False
    swapped = HASTY.replace("    {\n      ?x", "    { ?false; ++ ?x")
    assert swapped != HASTY and replayed(swapped, result, edited=True).reproduced


@pytest.mark.parametrize(
    ("formula", "iterations"),
    [
        ("x = 0 -> [{x := x + 1;}*] x <= 25", 26),
        ("x = 0 -> [{x := x + 1;}*] x <= 1000", 1001),
        ("x = 0 -> [{t := 0; {x' = 2, t' = 1 & t <= 1}}*] x <= 45", 23),
    ],
)
def test_with_no_bound_a_late_fault_is_found(formula, iterations):
    assert safety(problem(formula)).values["iterations"] == str(iterations)
    assert safety(problem(formula), bound=20).scope == "bounded"


def test_with_no_bound_a_search_that_finds_nothing_is_unknown(monkeypatch):
    monkeypatch.setattr("bmc.hybrid.proof.unrolling._DEEPEST", 256)
    result = safety(problem("x = 0 -> [{x := x + 2;}*] x != 7"))
    assert (result.verdict, result.bound) == ("unknown", 64)


@pytest.mark.parametrize(
    ("formula", "stuck"),
    [
        ("T > 0 -> [{t := 0; {x' = 1, t' = 1 & t >= T}}*] true", True),
        ("x = 0 -> [{x' = 1 & x > 0}] true", True),
        ("x = 0 -> [{{x' = 1 & x > 0}}*] true", True),
        ("x = 0 -> [{?x > 0; {x' = 1}}*] true", True),
        ("[{t := 0; {{x' = 1, t' = 1 & t <= 1} ++ {x' = 2, t' = 1 & t >= 1}}}*] true", True),
        ("[{x' = 1} t := 0; {t' = 1 & t > 0}] true", True),
        ("x = 0 -> [{{x' = 1 & x <= 5} ++ {x' = 2 & x >= 5}}*] true", False),
        ("x = 0 -> [{x := x + 1; ++ {y' = 1 & x >= 50}}*] true", False),
        ("c = 0 -> [{?c = 0; {x' = 1} ++ ?c = 1; {x' = 2}}*] true", False),
    ],
)
def test_an_ode_that_can_never_start_is_a_fault(formula, stuck):
    consistency = checked(problem(formula))[1]
    assert (consistency.verdict == "violated") == stuck == ("can never start" in consistency.summary)
