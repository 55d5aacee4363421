import csv
from dataclasses import replace
from fractions import Fraction

import pytest

from bmc.errors import InputError
from bmc.hybrid.semantics.conform import makes_step
from bmc.result import Trace
from encoders.hybrid.logic.formulas import holds
from encoders.hybrid.logic.text import formula_text
from tests.hybrid.helpers import (
    EXAMPLES,
    HASTY,
    ROBOT,
    TANK,
    derived_of,
    exactly,
    monitored,
    problem,
    replayed,
)

GUARD = "-2 <= flowpost & flowpost <= (full - level)/cycle & level >= 0"
CONTROLLER = f"{GUARD} & levelpost = level & tpost = 0"


def test_monitors_read_like_the_model():
    assert formula_text(derived_of(TANK, kind="controller")[1].formula) == CONTROLLER
    assert formula_text(derived_of(TANK)[1].formula) == (
        f"{GUARD} & tpost >= 0 & levelpost = level + flowpost*tpost & levelpost >= 0 & tpost <= cycle"
    )
    assert monitored(TANK)[0].values == {"comparisons": "7", "exact": "1"}


def test_the_domain_holds_between_the_ends_too():
    derived = derived_of(problem("[{{x' = v, v' = -10 & x <= 5}}*] true"))[1]
    assert derived.faithful
    assert holds(derived.formula, exactly(x=0, v=10, xpost=0, vpost=-10))
    assert not holds(derived.formula, exactly(x=0, v=12, xpost=0, vpost=-12))


def test_a_duration_that_only_a_quadratic_gives():
    derived = derived_of(problem("[{v := 2; {x' = v, v' = -1} v := 0;}*] true"))[1]
    assert derived.faithful
    assert [holds(derived.formula, exactly(x=0, xpost=x, vpost=0)) for x in (-7, 2, 2.01)] == [
        True,
        True,
        False,
    ]


def test_a_choice_left_to_z3():
    derived = derived_of(problem("[{u := *; ?u^2 <= x; u := 0;}*] true"))[1]
    assert [holds(derived.formula, exactly(x=x, upost=0)) for x in (-1, 0)] == [False, True]


def test_a_step_never_divides_by_zero():
    derived = derived_of(problem("[{y := 1/x; y := 0;}*] true"))[1]
    assert [holds(derived.formula, exactly(x=x, ypost=0)) for x in (0, 1)] == [False, True]


def test_an_inexact_monitor_says_so_and_raises_no_false_alarm(tmp_path):
    text = problem("[{t := 0; {t' = 1 & (t - 1)^4 + 0.001 >= 0}}*] true")
    assert "not shown exact" in monitored(text)[0].summary
    (log := tmp_path / "run.csv").write_text("t\n0\n2\n")
    assert monitored(text, log=log)[0].verdict == "unknown"
    log.write_text("t\n0\n-1\n")
    assert monitored(text, log=log)[0].verdict == "violated"


def test_an_unsolved_ode_is_replaced_by_proved_invariants_only():
    text = (EXAMPLES / "spring.kyx").read_text().replace("@invariant(", "@invariant(x >= old(x), ")
    [result] = monitored(text)
    assert "approximation" in result.summary and result.values["exact"] == "0"
    assert "not used: x >= old(x)" in result.notes[-1]
    assert formula_text(derived_of(text)[1].formula) == "k*xpost^2 + vpost^2 <= k*x^2 + v^2"


def test_prediction_rejects_a_legal_decision_that_is_not_safe():
    step = exactly(wall=1, A=1, B=1, cycle=1, x=0.4, v=0, xpost=0.4, vpost=0, apost=1, tpost=0)
    assert holds(derived_of(HASTY, kind="controller")[1].formula, step)
    prediction = derived_of(HASTY, kind="prediction")[1]
    assert prediction.faithful and not holds(prediction.formula, step)
    assert holds(prediction.formula, step | exactly(x=0, xpost=0))


def test_prediction_with_a_disturbance():
    formula = derived_of(TANK, kind="prediction", disturbance="level=0.5")[1].formula
    steps = (exactly(full=10, cycle=2, level=6, levelpost=6, flowpost=f, tpost=0) for f in (1.5, 1.51))
    assert [holds(formula, step) for step in steps] == [True, False]


def test_candidates():
    for candidate, note in (
        (CONTROLLER, "equivalent"),
        (f"{CONTROLLER} & flowpost >= 0", "rejects some"),
        ("false", "no step"),
    ):
        [result] = monitored(TANK, kind="controller", candidate=candidate)
        assert result.verdict == "holds" and note in result.notes[0]
    options = {"kind": "controller", "candidate": CONTROLLER.replace("/cycle", "")}
    [result] = monitored(TANK, **options)
    before, after = (exactly(**step) for step in result.traces[0].steps)
    assert result.verdict == "violated" and after["flow"] * before["cycle"] > before["full"] - before["level"]
    assert replayed(TANK, result, **options).reproduced
    legal = {"full": "1", "cycle": "1", "level": "0", "flow": "0", "t": "0"}
    assert (
        replayed(TANK, replace(result, traces=[Trace("step", [legal, legal])]), **options).reproduced is False
    )


def test_cases_cover_each_branch_and_agree_with_the_model(tmp_path):
    result = monitored(ROBOT, tests=10, cases=tmp_path / "cases.csv")[1]
    with (tmp_path / "cases.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    assert len({tuple(row.values()) for row in rows}) == 10 and result.values["covered"] == "3"
    assert len({(row["branch"], row["sort"]) for row in rows}) == 9
    model = derived_of(ROBOT)[0]
    for row in rows:
        before = {name: Fraction(row[name]) for name in model.variables}
        after = {name: Fraction(row[f"{name}post"]) for name in model.state}
        assert makes_step(model, before, after, errors={}, moves=True) == (row["expected"] == "accept")
        margin = Fraction(row["margin"])
        assert {"safe": margin >= 0, "boundary": margin == 0, "unsafe": margin < 0}[row["sort"]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (problem("[{x := 1;}* {x := 2;}*] true"), {}, "several"),
        (problem("[{x := xpost;}*] true"), {}, "rename"),
        (problem("c > 1 & c < 0 -> [{x := c;}*] true"), {}, "contradict"),
        (TANK, {"candidate": "flowpots > 0"}, "--candidate:1:1: .* did you mean flowpost"),
        (TANK, {"bound": 3}, "--bound"),
        (TANK, {"margins": "m.csv"}, "needs --log"),
        (TANK, {"log": "a.csv", "margins": "a.csv"}, "overwritten"),
        (TANK, {"log": "a.csv", "tolerance": "levle=1"}, "did you mean level"),
        (TANK, {"log": "a.csv", "tolerance": "0,1"}, "takes a number"),
    ],
)
def test_refusals(text, options, message):
    with pytest.raises(InputError, match=message):
        monitored(text, **options)


def test_a_prediction_for_two_vehicles():
    text = problem(
        "T > 0 -> [{b := *; ?-6 <= b & b <= 2; a := *; ?-6 <= a & a <= 2; t := 0;"
        " {x' = v, v' = a, y' = w, w' = b, t' = 1 & v >= 0 & w >= 0 & t <= T}}*] x + v^2/8 < y + w^2/12"
    )
    formula = derived_of(text, kind="prediction")[1].formula
    step = exactly(T=1, x=0, v=4, y=3, w=0, xpost=0, vpost=4, ypost=3, wpost=0, bpost=0, tpost=0)
    assert [holds(formula, step | exactly(apost=a)) for a in (-4, 0)] == [True, False]


def test_a_prediction_promises_later_cycles_only_from_an_invariant(tmp_path):
    (log := tmp_path / "run.csv").write_text("wall,A,B,cycle,x,v,a,t\n1,1,1,1,0.4,0,0,0\n1,1,1,1,0.4,0,1,0\n")
    bare = HASTY.replace("@invariant(v >= 0 & x + stopping(v) <= wall)", "")
    assert monitored(HASTY, kind="prediction", log=log)[0].verdict == "violated"
    assert monitored(bare, kind="prediction", log=log)[0].verdict == "unknown"
    assert "nothing of later cycles" in monitored(bare, kind="prediction")[0].notes[1]
    assert "passes too" in monitored(HASTY, kind="prediction")[0].notes[1]


def test_cases_replace_only_what_bmc_wrote(tmp_path):
    (other := tmp_path / "other.kyx").write_text(ROBOT)
    with pytest.raises(InputError, match="not written by bmc"):
        monitored(TANK, tests=1, cases=other)
    assert other.read_text() == ROBOT


def test_an_inner_loop_that_one_iteration_exhausts():
    text = problem("[{t := 0; {u := *; ?0 <= u & u <= 1; {x' = u, t' = 1 & t <= 1} u := 0;}*}*] true")
    derived = derived_of(text)[1]
    assert derived.faithful
    steps = (exactly(x=0, u=0, xpost=x, upost=0, tpost=0.5) for x in (-0.1, 0, 0.5, 0.6))
    assert [holds(derived.formula, step) for step in steps] == [False, True, True, False]


def test_an_inner_loop_that_never_settles(tmp_path):
    text = problem("[{{n := n + 1;}*}*] true")
    for rows, verdict in (("0\n2\n2", "holds"), ("0\n7", "unknown")):
        (log := tmp_path / "run.csv").write_text(f"n\n{rows}\n")
        assert monitored(text, log=log)[0].verdict == verdict
    annotated = problem("[{{n := n + 1;}* @invariant(n >= old(n), n <= 3)}*] true")
    assert "approximation" in monitored(annotated)[0].summary
    assert formula_text(derived_of(annotated)[1].formula) == "npost >= n"


def test_a_prediction_covers_what_follows_the_ode():
    text = problem(
        "[{u := *; t := 0; {x' = u, t' = 1 & t <= 1} d := *; ?0 <= d & d <= 1; x := x + d;}*] x <= 5"
    )
    formula = derived_of(text, kind="prediction")[1].formula
    steps = (exactly(x=0, xpost=0, upost=u, tpost=0, dpost=0) for u in (4, 4.1))
    assert [holds(formula, step) for step in steps] == [True, False]


def test_a_prediction_for_a_plant_that_comes_first():
    text = problem("[{t := 0; {x' = u, t' = 1 & t <= 1} u := *;}*] x <= 5")
    formula = derived_of(text, kind="prediction")[1].formula
    steps = (exactly(x=1, xpost=1, u=0, upost=u, tpost=0) for u in (4, 4.1))
    assert [holds(formula, step) for step in steps] == [True, False]


def test_a_quantified_test():
    formula = derived_of(problem("[{u := *; ?\\forall d (0 <= d & d <= 1 -> u + d <= x);}*] true"))[1].formula
    assert [holds(formula, exactly(x=3, upost=u)) for u in (2, 2.1)] == [True, False]


def test_a_rejection_names_the_branch_that_was_taken(tmp_path):
    """Its equation holds, however near another branch's is to holding."""
    text = problem("[{?x <= 1; u := 1; ++ u := 1.001;}*] true")
    (log := tmp_path / "run.csv").write_text("x,u\n9,0\n9,1\n")
    assert monitored(text, log=log)[0].notes[:2] == [
        "It breaks x <= 1, where x is 9.",
        "Another branch needs upost = 1.001, where upost is 1.",
    ]
