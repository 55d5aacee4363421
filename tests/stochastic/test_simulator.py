"""A user's own simulator goes through the same tests."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest

from bmc.errors import InputError
from bmc.processes.workers import stop_idle
from bmc.stochastic.sampling import batches
from bmc.stochastic.simulator import check_simulator
from tests.stochastic.support import EXAMPLES


class Stages:
    """Three stages of rate 1."""

    def initial(self):
        return 0

    def step(self, state, rng):
        return None if state == 3 else (rng.expovariate(1), state + 1)

    def observe(self, state):
        return {"stage": state, "done": np.bool_(state == 3)}


class InPlace(Stages):
    def initial(self):
        return [0]

    def step(self, state, rng):
        if state[0] == 3:
            return None
        state[0] += 1
        return rng.expovariate(1), state

    def observe(self, state):
        return super().observe(state[0])


def test_estimates_tests_and_nesting():
    nested = "P=? [ F<=1 P>=0.5 [ F<=1 done ] ]"  # The inner formula holds from stage 2 on.
    estimate, test, inner = check_simulator(
        Stages(), ["P=? [ F<=2 done ]", 'P>=0.9 [ stage<3 U<=2 "done" ]', nested], delta=0.03, alpha=1e-4
    )
    assert float(estimate.values["low"]) <= 1 - 5 * math.exp(-2) <= float(estimate.values["high"])
    assert float(inner.values["low"]) <= 1 - 2 * math.exp(-1) <= float(inner.values["high"])
    assert test.verdict == "violated"
    assert test.traces[0].steps[0] == {"time": "0.0", "stage": "0", "done": "0"}


def test_a_state_may_be_changed_in_place_unless_a_formula_is_nested():
    (ours,), (theirs,) = (
        check_simulator(each, "P=? [ F<=2 done ]", delta=0.05) for each in (Stages(), InPlace())
    )
    assert ours.values == theirs.values
    with pytest.raises(InputError, match="hash by value"):
        check_simulator(InPlace(), "P>0.5 [ X P>0.5 [ X done ] ]")


def test_other_processes_give_the_same_result(monkeypatch):
    monkeypatch.setattr(batches, "SECONDS_ALONE", 0)
    (alone,), (spread,) = (check_simulator(Stages(), "P=? [ F<=2 done ]", delta=0.04, jobs=n) for n in (1, 2))
    stop_idle()  # They were forked with the patch.
    assert replace(alone, seconds=0) == replace(spread, seconds=0)


def variant(**methods):
    return type("Variant", (Stages,), methods)()


def test_paths_that_do_not_end_are_unknown():
    endless = variant(step=lambda self, state, rng: (1, 1 - state))
    assert check_simulator(endless, "P>0.5 [ F done ]", max_steps=10)[0].verdict == "unknown"
    assert check_simulator(endless, "P>0.5 [ F<=1e15 done ]", timeout=0.01)[0].verdict == "unknown"


def test_bad_simulators_are_refused():
    starts = random.Random(0)
    for simulator, message in [
        (variant(step=lambda self, state, rng: (-1, 1)), "gave the delay -1"),
        (variant(initial=lambda self: starts.randrange(3)), "several initial states"),
        (variant(observe=lambda self, state: {"done": "no"}), "not a number or a truth value"),
    ]:
        with pytest.raises(InputError, match=message):
            check_simulator(simulator, "P>0.5 [ F<=2 done ]")


def test_the_example_in_the_manual(capsys):
    manual = (EXAMPLES.parent / "docs" / "stochastic.md").read_text()
    exec(manual.split("```python")[1].split("```")[0], {})
    assert capsys.readouterr().out.startswith("holds")
