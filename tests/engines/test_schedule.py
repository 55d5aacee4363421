"""The scheduler, on workers and a clock that are scripted."""

from dataclasses import dataclass

import pytest

from bmc.engines.budget import Budget, OutOfTime
from bmc.engines.schedule import deepening, first_of
from bmc.processes.pacing import Pacer


@dataclass
class Scripted:
    stalls: bool = False
    outlook: float = 1.0
    steps: int = 1
    spent: float = 0.0
    paused: bool = False

    def cpu_seconds(self):
        return self.spent

    def pause(self, paused):
        self.paused = paused


def raced(workers, shares, ticks=4000, start_up=0.0, favourite=0):
    pacer, running = Pacer(shares, start_up, favourite), {}
    for _ in range(ticks):
        running |= {number: worker for number, worker in enumerate(workers) if pacer.is_due(number)}
        for worker in running.values():
            worker.spent += 0 if worker.paused else 0.01
            worker.steps += not (worker.paused or worker.stalls)
        pacer.pace(running)
    return [worker.spent / workers[0].spent for worker in workers[1:]]


def test_attempts_are_held_to_their_shares():
    assert raced([Scripted(), Scripted(), Scripted()], [1, 0.5, 0.2]) == pytest.approx([0.5, 0.2], rel=0.05)


def test_shares_follow_progress():
    assert raced([Scripted(outlook=4), Scripted()], [1, 0.5]) == pytest.approx([0.125], rel=0.05)
    assert raced([Scripted(stalls=True), Scripted()], [1, 0.5]) == pytest.approx([2], rel=0.05)


def test_a_process_is_not_started_before_it_is_owed_its_cost_unless_it_won_last_time():
    assert raced([Scripted(), Scripted()], [1, 0.5], ticks=100, start_up=0.6) == [0]
    assert raced([Scripted(), Scripted()], [1, 0.5], ticks=100, start_up=0.6, favourite=1) == [1]


def test_a_way_that_never_ends_does_not_keep_another_from_answering():
    def endless(turn):
        raise OutOfTime

    assert first_of([endless, lambda turn: None, lambda turn: 7], bool, Budget()) == 7
    assert first_of([lambda turn: 0], bool, Budget()) == 0


def test_only_a_search_with_no_bound_goes_deeper():
    assert list(deepening(3)) == [3]
    assert list(deepening(None))[:3] == [20, 40, 80]
