"""Verdicts on random nonlinear ODEs, against an integrator that shares no code with the checker."""

import contextlib
import os
import random
from functools import partial

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from bmc.engines.budget import Budget, OutOfTime
from bmc.hybrid import check
from bmc.hybrid.certify import certify
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.replay import replay
from tests.hybrid.helpers import archive_of, problem

MONOMIALS = {"x": (1, 0), "y": (0, 1), "x*y": (1, 1), "x^2": (2, 0), "y^3": (0, 3), "1": (0, 0)}


def test_verdicts_agree_with_numerical_solutions():
    """The logic is undecidable, so a few may stay unknown."""
    seeds = range(int(os.environ.get("BMC_SEEDS", "12")))
    verdicts = [confirmed_verdict(seed) for seed in seeds]
    assert verdicts.count("unknown") <= len(seeds) / 4 and {"holds", "violated"} <= set(verdicts)


def first_round(text):
    archive, options = archive_of(text), HybridOptions()
    for attempt in check.plan(archive, options).tasks[0].attempts[1::-1]:
        with contextlib.suppress(OutOfTime):
            if (result := attempt.run(Budget().of_cpu(1))).is_final():
                recheck = (
                    partial(certify, budget=Budget()) if result.certificate else partial(replay, edited=False)
                )
                assert recheck(archive, options, result).reproduced
                return result
    return None


def confirmed_verdict(seed):
    chance = random.Random(seed)
    rates = [{m: chance.choice([-2, -1, 1]) for m in chance.sample(list(MONOMIALS), 2)} for _ in "xy"]
    texts = [" + ".join(f"({k})*{m}" for m, k in rate.items()) for rate in rates]
    a, b = chance.choice([-1, 1]), chance.choice([-1, 0, 1])
    result = first_round(
        problem(f"""(x - 0.5)^2 + y^2 <= 0.04 ->
        [{{x' = {texts[0]}, y' = {texts[1]} & x^2 + y^2 <= 9}}] ({a})*x + ({b})*y <= 1.5""")
    )

    def speeds(time, state):
        return [sum(k * np.prod(state ** np.array(MONOMIALS[m])) for m, k in r.items()) for r in rates]

    def leaves(time, state):
        return state @ state - 9.001

    leaves.terminal = True

    def path(start, duration):
        return solve_ivp(speeds, (0, duration), np.array(start), events=leaves, rtol=1e-9, atol=1e-11).y

    if result is None:
        return "unknown"
    if result.verdict == "violated":
        first, last = ({name: float(text) for name, text in step.items()} for step in result.traces[0].steps)
        end = path([first["x"], first["y"]], last["(time)"])[:, -1]
        assert end == pytest.approx([last["x"], last["y"]], abs=1e-4) and end @ [a, b] > 1.5
    else:
        for angle in np.linspace(0, 6, 8):
            assert ([a, b] @ path([0.5 + 0.2 * np.cos(angle), 0.2 * np.sin(angle)], 10)).max() <= 1.5
    return result.verdict
