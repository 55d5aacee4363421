"""Unsafe runs that are not rational: found, and replayed with no solver."""

import math
from dataclasses import replace

import pytest

from bmc.engines.budget import Budget
from bmc.hybrid import check
from bmc.hybrid.options import HybridOptions
from tests.hybrid.helpers import archive_of, problem, replayed

DRAINING = "h = 20 -> [{h' = -h}] h >= 10"
THERMOSTAT = """T = 20 -> [{{?T < 22; h := 30; ++ ?T >= 22; h := 10;}
    t := 0; {T' = (h - T)/2, t' = 1 & t <= 0.5}}*] T <= 23"""


def searched(formula, **options):
    plan = check.plan(archive_of(problem(formula), **options), HybridOptions(**options))
    return plan.tasks[0].attempts[1].run(Budget(120))


@pytest.mark.parametrize(
    "formula",
    [
        DRAINING,
        THERMOSTAT,
        "[x := *; ?x^2 = 2;] false",
        "x^2 = 2 & y = x -> [y := y + 1;] y < 2",
        "x = 1 -> [y := sin(x);] y < 0.8",
        "x = 1 -> [{x' = -x}] x != 0.5",
        "x = 1 -> [{x' = -x & x >= 0.5}] x > 0.5",
        "a = 1 & w = 0 -> [{a' = w, w' = -sin(a)}] a > -0.9",
        "x^2 + y^2 <= 1 -> [{x' = -y, y' = 2*x}] y <= 1.3",
        "x = 5 & v = 0 & n = 0 -> [{{x' = v, v' = -10 - v & x >= 0} ?x = 0; v := -v; n := n + 1;}*] n <= 2",
        "x = 1 & k > 0 -> [{u := *; ?0 <= u & u <= k; t := 0; {x' = u - x, t' = 1 & t <= 1}}*] x <= 1 + k/2",
    ],
)
def test_it_is_refuted_and_replays(formula):
    result = searched(formula)
    assert result.verdict == "violated"
    assert replayed(problem(formula), result).reproduced


def test_the_run_is_the_true_solution():
    last = searched(DRAINING).traces[0].steps[-1]
    assert float(last["h"]) == pytest.approx(20 * math.exp(-float(last["(time)"])), rel=1e-8)


def test_a_landing_is_at_the_irrational_root():
    result = searched("x = 1 & v = 0 -> [{x' = v, v' = -1 & x >= 0}] x > 0")
    assert result.traces[0].steps[-1] == {"(time)": "1.41421356", "x": "0", "v": "-1.41421356"}


def test_a_tampered_or_mended_run_does_not_reproduce():
    result = searched(DRAINING)
    shorter = replace(result, evidence={**result.evidence, "decisions": {"duration": ["0.69"]}})
    assert replayed(problem(DRAINING), shorter).reproduced is False
    first, last = result.traces[0].steps
    misprinted = replace(result, traces=[replace(result.traces[0], steps=[first, {**last, "h": "9"}])])
    assert replayed(problem(DRAINING), misprinted).reproduced is False
    mended = problem("h = 20 -> [{h' = -h & h >= 10}] h >= 10")
    assert replayed(mended, result, edited=True).reproduced is False


def test_a_bound_limits_the_simulation(monkeypatch):
    monkeypatch.setattr("bmc.hybrid.proof.unrolling._SECONDS_TO_SIMULATE_LAST", 0.1)
    assert searched(THERMOSTAT, bound=1).verdict != "violated"


def test_rounding_error_refutes_nothing(monkeypatch):
    monkeypatch.setattr("bmc.hybrid.proof.unrolling._SECONDS_TO_SIMULATE_LAST", 0.1)
    assert searched("x = 1 -> [{x' = -x}] x > 0").verdict == "unknown"


def test_the_smt_engine_does_not_simulate():
    assert "no polynomial solution" in searched(DRAINING, engine="smt").summary
