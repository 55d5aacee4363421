"""The shared subset construction, on language inclusion between random automata."""

import itertools
import random

import pytest

from bmc.engines.budget import Budget, OutOfTime
from bmc.engines.subsets import FROZEN, Construction, Node, search


def inclusion(seed, greedy=False):
    """A goal is a word that state 0 can read and state 1 cannot."""
    rng = random.Random(seed)
    table = {key: rng.sample(range(6), rng.choice([0, 1, 2, 2])) for key in itertools.product(range(6), "ab")}

    def successors(node):
        for symbol in "ab":
            yield (
                symbol,
                Node(*(frozenset(y for x in states for y in table[x, symbol]) for states in node[:2])),
            )

    start = Node(frozenset({0}), frozenset({1}))
    return Construction(FROZEN, [start], successors, lambda node: not node.inner, greedy)


def distance(construction):
    """By a breadth-first search of every node."""
    queue = [(node, 0) for node in construction.starts]
    seen = set(construction.starts)
    for node, depth in queue:
        if construction.is_goal(node):
            return depth
        fresh = {successor for _, successor in construction.successors(node) if successor.outer} - seen
        seen |= fresh
        queue += ((successor, depth + 1) for successor in fresh)
    return None


def test_subsumption_keeps_the_answer_and_the_shortest_path():
    lengths = set()
    for seed in range(400):
        construction = inclusion(seed)
        outcome, expected = search([construction], Budget(60)), distance(construction)
        assert (len(outcome.labels) if outcome.path else None) == expected
        assert bool(search([inclusion(seed, greedy=True)], Budget(60)).path) == bool(outcome.path)
        lengths.add(expected)
    assert {None, 1, 2, 3, 4} <= lengths


def counting():
    one = frozenset({0})
    return Construction(
        FROZEN, [Node(one, one, 0)], lambda n: [("a", Node(one, one, n.key + 1))], lambda _: False
    )


def test_the_construction_that_finishes_answers_for_all():
    finite = inclusion(0)
    assert search([counting(), finite], Budget(60)).construction is finite


def test_stops_at_the_deadline():
    with pytest.raises(OutOfTime):
        search([counting()], Budget(0.01))
