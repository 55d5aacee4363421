"""Reachability by saturation (Ciardo, Lüttgen and Siminiceanu), with events that are learnt on the way.

An event is the part of the relation that changes only a few given variables. Each node of the diagram is
closed under the events below it before those above fire, which avoids the huge rings that a breadth-first
search meets in a loosely coupled system. Events only speed the search up: it ends when a full image adds
nothing, so the result is exact for any system. The same events then speed up searches backwards.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from bmc.engines.bdd.manager import Bdd, and_exists
from bmc.engines.bdd.relation import Conjunct, Machine
from bmc.engines.budget import Budget

_MAX_EVENT_NODES = 10_000
_MAX_MISSES = 3
_EVENTS_A_VARIABLE = 4
"""Components that move together have exponentially many events, which are not worth learning."""


@dataclass(frozen=True)
class _Event:
    relation: Bdd
    """Over the current state, and the next values of the variables that it may change."""
    changed: Bdd
    changed_next: Bdd
    same: Bdd
    """Each of those variables equals its next value."""

    def image(self, states: Bdd) -> Bdd:
        return and_exists(and_exists(states, self.relation, self.changed), self.same, self.changed_next)

    def preimage(self, states: Bdd) -> Bdd:
        return and_exists(and_exists(states, self.same, self.changed), self.relation, self.changed_next)

    def top(self) -> int:
        return min(self.relation.node_level() or 0, self.changed.node_level() or 0)


class Saturation:
    """Can be taken up again after `OutOfTime`."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self._space = machine, machine.space
        self.reached = machine.init
        self.complete = False
        self._events: dict[frozenset[str], _Event] = {}
        self._tried: set[frozenset[str]] = set()
        self._closed: dict[tuple[Bdd, Bdd, int, bool], Bdd] = {}
        self._singles = 0
        """How many variables have been tried as events of their own."""
        self._saturated = False
        self.explains = True
        """Whether the events accounted for all that the last full step added."""

    @property
    def has_events(self) -> bool:
        return bool(self._events)

    def grow(self, budget: Budget) -> bool:
        """Close under the known events and take one full step; or say that there is nothing new."""
        if self._events:
            self._add_singles(budget)
        if not self._saturated:
            self.reached |= self._saturate(self.reached & self._settled, self._space.true, False, budget)
            self._saturated = True
        new = self._machine.image(self.reached, budget) & ~self.reached
        if new.satisfiable():
            self.explains = self._learn(new, budget)
            self.reached |= new
            self._saturated = False
        else:
            self.complete = True
            self._closed = {}
        return not self.complete

    def leading_to(self, goal: Bdd, within: Bdd, budget: Budget) -> Bdd:
        """The goal, and those states of a set from which events lead to it within the set."""
        states = self._machine.states & self._settled
        found = goal | self._saturate(goal & states, (goal | within) & states, True, budget)
        self._closed = {}
        return found

    @cached_property
    def _settled(self) -> Bdd:
        """Conjuncts over next values alone hold after any step, and stay true while those are unchanged."""
        lasting = (conjunct.bdd for conjunct in self._machine.conjuncts if not conjunct.now)
        return self._space.unprime(self._space.conjunction(lasting))

    @cached_property
    def _idle(self) -> list[tuple[Conjunct, Bdd]]:
        """What each other conjunct demands of a step that changes none of its variables, if anything."""
        pairs = (
            (each, self._space.unchanged(each.bdd, each.next)) for each in self._machine.conjuncts if each.now
        )
        return [(conjunct, idle) for conjunct, idle in pairs if not idle.valid()]

    @cached_property
    def _mentioning(self) -> dict[str, list[Conjunct]]:
        mentioning: dict[str, list[Conjunct]] = {name: [] for name in self._machine.names}
        for conjunct in self._machine.conjuncts:
            for name in conjunct.next:
                mentioning[name].append(conjunct)
        return mentioning

    def _learn(self, new: Bdd, budget: Budget) -> bool:
        """Find events that lead to the new states, until several tries fail. Says whether none did."""
        machine, misses, first = self._machine, 0, not self._events
        near = machine.pick(self.reached)
        while new.satisfiable() and misses < _MAX_MISSES:
            budget.check()
            after = machine.state_of(machine.pick(new, near))
            before = machine.pick(machine.steps_into(after, self.reached), near=after)
            event = self._add(frozenset(name for name in after if after[name] != before[name]))
            if event is None:
                misses += 1
                new &= ~machine.point(after)
            elif first:
                return True
            else:
                new &= ~event.image(self.reached)
        return not misses

    def _add_singles(self, budget: Budget) -> None:
        """Add the events that change one variable. They are common, and finding them now saves rounds."""
        names = self._machine.names
        while self._singles < len(names):
            budget.check()
            self._add(frozenset([names[self._singles]]))
            self._singles += 1
            if self._singles > 10 + 3 * len(self._events):
                self._singles = len(names)

    def _add(self, names: frozenset[str]) -> _Event | None:
        """The event that changes some of these variables and no other, if there is one and it is small."""
        space = self._space
        if names in self._tried or 2 * len(names) > len(self._machine.names):
            return None
        if len(self._tried) > (1 + _EVENTS_A_VARIABLE) * len(self._machine.names):
            return None
        self._tried.add(names)
        same = space.same(names)
        own = {id(conjunct): conjunct for name in sorted(names) for conjunct in self._mentioning[name]}
        relation = ~same
        for conjunct in own.values():
            relation &= space.unchanged(conjunct.bdd, conjunct.next - names)
        for conjunct, idle in self._idle:
            if id(conjunct) not in own:
                relation &= idle
                if not relation.satisfiable() or relation.node_count() > _MAX_EVENT_NODES:
                    return None
        relation = relation.exists(space.cube(self._machine.inputs))
        if not relation.satisfiable() or relation.node_count() > _MAX_EVENT_NODES:
            return None
        self._events = {known: event for known, event in self._events.items() if not known < names}
        self._events[names] = _Event(relation, space.cube(names), space.cube((), names), same)
        self._closed, self._saturated = {}, False
        return self._events[names]

    def _saturate(self, states: Bdd, within: Bdd, backward: bool, budget: Budget) -> Bdd:
        """Close some states of a set under the events, without leaving it (after Zhao and Ciardo)."""
        by_top: dict[int, list[Callable[[Bdd], Bdd]]] = defaultdict(list)
        for event in self._events.values():
            by_top[event.top()].append(event.preimage if backward else event.image)
        tops, closed, manager = sorted(by_top), self._closed, self._space.manager
        bottom, false = manager.num_vars(), self._space.false

        def halves(node: Bdd, level: int) -> tuple[Bdd, Bdd]:
            return cast(tuple[Bdd, Bdd], node.cofactors()) if node.node_level() == level else (node, node)

        def close(node: Bdd, room: Bdd, first: int) -> Bdd:
            """Under the events from `tops[first]` down."""
            if first == len(tops) or node in (false, room):
                return node
            if (result := closed.get((node, room, first, backward))) is not None:
                return result
            level = min(bottom if (own := each.node_level()) is None else own for each in (node, room))
            if level < tops[first]:
                (high, low), (high_room, low_room) = halves(node, level), halves(room, level)
                test = manager.var(manager.level_to_var(level))
                result = test.ite(close(high, high_room, first), close(low, low_room, first))
            else:
                result, before = node, None
                while (result := close(result, room, first + 1)) != before:
                    before = result
                    budget.check()
                    budget.progress("BDD saturation")
                    for fire in by_top[tops[first]]:
                        result |= fire(result) & room
                        self._space.tidy()
            closed[node, room, first, backward] = closed[result, room, first, backward] = result
            return result

        return close(states, within, 0)
