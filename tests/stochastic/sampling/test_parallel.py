"""One seed gives one answer, wherever the batches run."""

import os
import signal

import pytest

from benchmarks.stochastic import EDGE_CASES, wrong_verdicts
from bmc.errors import InputError
from bmc.processes.workers import stop_idle
from bmc.stochastic.sampling import batches
from tests.stochastic.support import TMR, sample

DRAW = batches._draw


@pytest.fixture(autouse=True)
def spread_at_once(monkeypatch):
    monkeypatch.setattr(batches, "SECONDS_ALONE", 0)
    yield
    stop_idle()  # They were forked with the patches of the test.


@pytest.mark.parametrize(
    "property",
    ["P=? [ F<=120 down ]", "P>=0.29 [ F<=120 down ]", "P=? [ F<=50 P>=0.2 [ F<=10 down ] ]"],
)
def test_results_are_equal_for_any_number_of_jobs(property):
    assert (
        sample(TMR, property, jobs=3, seed=5)
        == sample(TMR, property, seed=5)
        != sample(TMR, property, seed=6)
    )


def test_workers_err_exactly_when_one_process_does():
    assert wrong_verdicts(EDGE_CASES[1], 40, jobs=2) == wrong_verdicts(EDGE_CASES[1], 40) > 0


def draw_or_die(job, budget):
    if job[2].start < 300:
        os.kill(os.getpid(), signal.SIGKILL)
    return DRAW(job, budget)


def test_a_batch_lost_with_its_worker_is_run_again(monkeypatch):
    monkeypatch.setattr(batches, "_draw", draw_or_die)
    assert sample(TMR, "P=? [ F<=120 down ]", jobs=2) == sample(TMR, "P=? [ F<=120 down ]")


def test_an_easy_test_starts_no_worker(monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(batches, "executor", lambda *_: pytest.fail("workers were started"))
    assert sample(TMR, "P>=0.1 [ up U<=120 down ]", jobs=4).verdict == "holds"


RARE_FAULT = "dtmc module m x : [0..1]; [] x=0 -> 0.9995 : (x'=1) + 0.0005 : (x'=2); endmodule"


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_fault_counts_only_if_the_test_reaches_its_path(jobs):
    assert sample(RARE_FAULT, "P>=0.5 [ X x=1 ]", jobs=jobs).verdict == "holds"
    with pytest.raises(InputError, match="x'=2 is outside the range"):
        sample(RARE_FAULT, "P=? [ X x=1 ]", jobs=jobs)
