"""Quantifiers, boxes and diamonds inside formulas, roots and transcendental functions, and divisions."""

from dataclasses import replace

import pytest

from bmc.hybrid.options import HybridOptions
from bmc.hybrid.read import read
from bmc.source import Inputs, Source
from encoders.hybrid.logic.text import formula_text
from tests.hybrid.helpers import checked, problem, replayed, safety

BRAKES = "[{x' = v, v' = -b}] x <= m"


def verdicts(formula):
    return [r.verdict for r in checked(problem(formula), bound=2) if r.property.endswith("safety")]


@pytest.mark.parametrize(
    "formula",
    [
        "x >= 0 -> [?\\forall x (x >= 1 -> y >= 1); x := y;] x >= 1",
        "x > 0 -> [x := x + 1;] \\exists y (y > 0 & y*y < x)",
        "\\forall x, y (x > y -> \\exists z (x > z & z > y))",
        "[?\\forall d (-1 <= d & d <= 1 -> x + d*d*d > 0); e := *; ?-1 <= e & e <= 1;] x + e*e*e > 0",
        f"v >= 0 & b > 0 -> (v^2 <= 2*b*(m - x) <-> {BRAKES})",
        f"b > 0 & {BRAKES} -> [{{{{x' = v, v' = -b}}}}*] x <= m",
        "x = 0 -> [{x := x + 1;}*] x >= 0 & [{x := x - 1;}*] x <= 0",
        "x = 0 -> [{x := x + 1;}*] (x >= 0 & [x := 2*x;] x >= 0)",
        "x < 5 -> <{x' = 2}> x = 5",
        "x = 0 -> <{x := x + 1;}*> x >= 25",
        "<v := *; ?v > 0; {x' = v & x <= 10}> x = 10 | x > 10",
        "x = 0 -> !<{x' = 1 & x^3 - x <= 0}> x > 1",
        "x >= 4 -> [y := x^(1/2);] y >= 2",
        "x > 0 -> [{x' = x^(1/3)}] x > 0",
        "x > 0 & v^2/2 - 1/sqrt(x) = E -> [{x' = v, v' = -1/(2*x^(3/2)) & x > 0}] v^2/2 - 1/sqrt(x) = E",
        "w^2/2 - cos(a) <= 0 -> [{a' = w, w' = -sin(a)}] w^2 <= 2",
        "x = 0 & t = 0 -> [{x' = cos(t), t' = 1}] x <= 1",
        "x = 1 & t = 0 -> [{x' = x, t' = 1}] x = exp(t)",
        "x > 0 -> [y := 1/x;] y*x = 1",
        "x = 1 -> [{y := 1/x; x := x + 1;}* @invariant(x >= 1)] x > 0",
    ],
)
def test_proved(formula):
    assert set(verdicts(formula)) == {"holds"} and safety(problem(formula)).scope == "unbounded"


@pytest.mark.parametrize(
    "formula",
    [
        "x >= 0 -> [x := x + 1;] \\exists y (y > 1 & y*y < x)",
        "[?\\forall d (0 <= d & d <= 1 -> x + d > 0); e := *; ?-1 <= e & e <= 1;] x + e > 0",
        f"v >= 0 & b > 0 -> (v^2 <= b*(m - x) <-> {BRAKES})",
        "x = 0 -> [{x := x + 1;}*] x >= 0 & [{x := x - 1;}*] x >= 0",
        "<{x' = 2}> x = 5",
        "x >= 4 -> [y := x^(1/2);] y > 2",
        "x = 2 -> sqrt(x) > 1.5",
        "x = 1 -> sin(x) > 1",
        "x = 8 & y = 4 -> [z := x/-2*y;] z >= -1",
    ],
)
def test_violated(formula):
    assert "violated" in verdicts(formula)


@pytest.mark.parametrize(
    "formula",
    [
        "x = 0 -> <{x := x + 1;}*> x >= 100",
        "x = 1 -> <{x' = x}> x >= 2",
        "x = 0 -> <{x' = 1 & x^3 - x <= 0}> x > 1",
        "x = 1 -> sin(x) > 0.84",
        "[y := x^(1/2);] y >= 0",
        "[y := 0/x;] y = 0",
        "[y := 0*(1/x);] y = 0",
        "[y := (1/x)^0;] y = 1",
        "[y := 1/x; y := 0;] y = 0",
        "x = 0 & y = 0 -> [z := y/x;] z = 0",
        "1/x = 1/x",
        "x = 0 -> [?y/x > 0;] y != 0",
        "x = 0 & y = 0 -> [{y' = y/x}] y = 0",
        "x = 0 & y = 0 -> [{y' = 0/x}] y = 0",
        "x = 1 & y = 0 -> [{x' = -1, y' = 0/x}] y = 0",
        "x = 0 -> !<y := 1/x;> y != y",
        "\\exists y (x*y/x = y)",
    ],
)
def test_neither_proved_nor_refuted(formula):
    """Each is out of reach, or divides by zero."""
    assert verdicts(formula) == ["unknown"]


def test_an_argument_is_not_captured_by_a_quantifier():
    text = "Definitions Bool least(Real a) <-> \\forall t (a <= t); End. ProgramVariables Real t; End."
    assert safety(f"{text} Problem least(t) End.").verdict == "violated"


def test_formulas_are_shown_as_written():
    definitions = "Definitions Bool near(Real p) <-> (p > 2 -> !(p >= 5)); End. ProgramVariables Real x; End."
    text = (
        f"{definitions} Problem x = 0 -> [{{x := 1 - x;}}* @invariant(x = 0 | /* or */ x=1)] near(x + 1) End."
    )
    result = safety(text)
    assert result.summary == "every run ends with (x + 1) > 2 -> !((x + 1) >= 5)"
    assert result.notes == ["Loop invariant: x = 0 | x=1"]


def test_a_counterexample_of_the_first_release_keeps_its_reading_of_a_sign():
    inputs = Inputs((Source.of("m.kyx", problem("8/-2*4 = x")),))
    readings = (read(replace(inputs, from_first_release=old), HybridOptions()) for old in (False, True))
    assert [formula_text(archive.only().safe) for archive in readings] == ["-16 = x", "-1 = x"]


def test_a_violation_with_quantifiers_replays():
    text = problem("[?\\forall d (0 <= d & d <= 1 -> x + d > 0); x := x - 1;] \\exists y (y*y < x)")
    assert replayed(text, safety(text)).reproduced
