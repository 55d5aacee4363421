"""Stability and attraction, by Lyapunov functions."""

import random
from dataclasses import replace

import numpy as np
import pytest

from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.hybrid.certify import certify
from bmc.hybrid.options import HybridOptions
from tests.hybrid.helpers import archive_of, model_of, problem, safety

NORM = "x^2 + y^2"
FIRST, SECOND = "x' = -x/8 - y, y' = 2*x - y/8", "x' = -x/8 - 2*y, y' = x - y/8"


def stable(program, assumed="true"):
    inner = f"\\forall x \\forall y ({NORM} < d^2 -> [{program}] {NORM} < e^2)"
    return problem(f"{assumed} -> \\forall e (e > 0 -> \\exists d (d > 0 & {inner}))")


def attracts(program):
    inner = f"\\forall x \\forall y ({NORM} < d^2 -> [t := 0; {program}] (t >= T -> {NORM} < e^2))"
    return problem(f"\\forall d (d > 0 -> \\forall e (e > 0 -> \\exists T (T >= 0 & {inner})))")


def dwelling(seconds):
    """Each mode is stable, and quick switching between them is not."""
    modes = f"?u = 1; {{{FIRST}, s' = 1, t' = 1}} ++ ?u = 2; {{{SECOND}, s' = 1, t' = 1}}"
    return f"s := 0; u := 1; {{if (s >= {seconds}) {{s := 0; {{u := 1; ++ u := 2;}}}} {{{modes}}}}}*"


@pytest.mark.parametrize(
    ("text", "proved"),
    [
        (stable("{x' = y, y' = -x}"), True),
        (attracts("{x' = y, y' = -x, t' = 1}"), False),
        (stable("{x' = y, y' = -sin(x) - y}"), True),
        (stable("{x' = -x + x^3, y' = -y}"), True),
        (attracts("{x' = -x + x^3, y' = -y, t' = 1}"), False),
        (attracts("{x' = -x^3, y' = -y, t' = 1}"), True),
        (stable("{x' = x^3, y' = -y}"), False),
        (stable("{x' = y, y' = -k*x}", "k > 0"), True),
        (stable("{x' = y, y' = -k*x}", "k >= 0"), False),
        (stable(f"{{{{{FIRST}}} ++ {{{SECOND}}}}}*"), False),
        (stable(f"{{{{{FIRST} & x >= 0}} ++ {{{SECOND} & x <= 0}}}}*"), True),
        (stable(f"{{{{{FIRST} & x*y >= 0}} ++ {{{SECOND} & x*y <= 0}}}}*"), False),
        (attracts(dwelling(3)), True),
        (stable(dwelling(1)), False),
        (stable("{x := 2*x; {x' = -x, y' = -y}}*"), False),
        (stable("{x' = -x, y' = 1 - y}"), False),
        (problem("\\forall e (e > 0 -> <{x' = -x^3}>[{x' = -x^3}] x^2 < e)"), True),
        (problem("\\forall e (e >= 0 -> <{x' = -x^3}>[{x' = -x^3}] x^2 < e)"), False),
    ],
)
def test_verdicts(text, proved):
    assert safety(text).verdict == ("holds" if proved else "unknown")


@pytest.mark.parametrize(
    "formula",
    [
        "\\exists d (d > 0 & \\forall e (e > 0 -> \\forall x (x^2 < d -> [{x' = -x}] x^2 < e)))",
        "\\forall e (e > 0 -> \\exists d (d > 1 & \\forall x (x^2 < d -> [{x' = -x}] x^2 < e)))",
        "\\forall e (e > 0 -> \\exists d (d > 0 & \\forall x (x^2 < 1 + d -> [{x' = -x}] x^2 < e)))",
        "e > 0 -> \\exists T (T >= 0 & \\forall x [t := 0; {x' = -x, t' = 1}] (t >= T -> x^2 < e))",
        "e > 0 -> \\exists T (T >= 0 & \\forall x (x^2 < 1 -> [{x' = -x, t' = 1}] (t >= T -> x^2 < e)))",
        "e > 0 -> <{x' = -x & x >= 1}>[{x' = -x & x >= 1}] x^2 < e",
    ],
)
def test_a_claim_that_only_looks_like_one_is_refused(formula):
    with pytest.raises(InputError, match="stability or the attraction"):
        model_of(problem(formula))


@pytest.mark.parametrize("seed", range(12))
def test_linear_systems_agree_with_their_eigenvalues(seed):
    chance = random.Random(seed)
    a, b, c, d = entries = [chance.randint(-4, 2) for _ in "abcd"]
    result = safety(attracts(f"{{x' = {a}*x + {b}*y, y' = {c}*x + {d}*y, t' = 1}}"))
    assert (result.verdict == "holds") == (np.linalg.eigvals(np.reshape(entries, (2, 2))).real.max() < -1e-9)


@pytest.mark.parametrize(
    "change",
    [
        {"functions": [["+", ["^", "x", "2"], ["^", "y", "2"]]] * 2},
        {"timer": None},
        {"rates": ["9", "9"]},
        {"radius": "1"},
    ],
)
def test_a_corrupted_certificate_is_refused(change):
    result = safety(text := attracts(dwelling(3)))
    forged = replace(result, certificate={**result.certificate, **change})
    assert certify(archive_of(text), HybridOptions(), forged, Budget(60)).reproduced is False
