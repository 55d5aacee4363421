"""Parallel composition: which commands fire together, and what must be true of their weights."""

import itertools
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TypeAlias

from bmc.errors import suggest
from bmc.source import Place
from bmc.stochastic.language.modules import Command, Outcome
from bmc.stochastic.language.scope import Scope
from bmc.stochastic.language.syntax import Node
from bmc.stochastic.semantics import expression as ex
from bmc.stochastic.semantics.expression import Expr
from bmc.stochastic.semantics.model import Action, Branch, Delay, ModelType, Requirement, TimedEvent, Update

MAX_COMBINATIONS = 20_000
_PARALLEL = ("synchronised", "interleaved", "restricted")
_SUM_TOLERANCE = 1e-5  # As in PRISM, so that 0.333333 three times is a distribution.


@dataclass(frozen=True)
class Group:
    """Commands that fire together: one from each party."""

    name: str
    parties: tuple[Sequence[Command], ...]
    label: str | None = None
    """Its action in the whole system, after hiding and renaming."""

    @property
    def enabled(self) -> Expr:
        return ex.all_of(ex.any_of(command.guard for command in party) for party in self.parties)


_Process: TypeAlias = dict[str | None, list[Group]]
"""The ways to take each action. Those under None synchronise with nothing."""


def compose(modules: Mapping[str, Sequence[Command]], system: Node | None, scope: Scope) -> list[Group]:
    unused = {name: _process(name, commands) for name, commands in modules.items()}
    if system is None:
        whole = reduce(lambda left, right: _parallel(left, right, left.keys() & right), unused.values())
    else:
        whole = _system(system.children[1], unused, scope)
        if unused:
            raise scope.place(system).error(f"the system leaves out the module {next(iter(unused))}")
    groups = [replace(group, label=label) for label, groups in whole.items() for group in groups]
    for group in groups:
        _refuse_shared_writes(group)
    return groups


def _process(module: str, commands: Sequence[Command]) -> _Process:
    by_action: dict[str | None, list[Command]] = {}
    for command in commands:
        by_action.setdefault(command.action, []).append(command)
    return {action: [Group(action or module, (party,))] for action, party in by_action.items()}


def _parallel(left: _Process, right: _Process, shared: Iterable[str | None]) -> _Process:
    """Builds on `left`, so that composing many modules takes linear time."""
    joined: _Process = {}
    for action in sorted(filter(None, shared)):
        ours, theirs = left.get(action, []), right.get(action, [])
        if len(ours) * len(theirs) > MAX_COMBINATIONS:
            place = ours[0].parties[0][0].place
            raise place.error(f"[{action}] joins more than the limit of {MAX_COMBINATIONS:,} sets of modules")
        joined[action] = [Group(action, one.parties + other.parties) for one in ours for other in theirs]
    for label, groups in right.items():
        left.setdefault(label, []).extend(groups)
    left.update(joined)
    return left


def _system(node: Node, unused: dict[str, _Process], scope: Scope) -> _Process:
    first, *rest = node.children
    if node.data == "named":
        if first not in unused:
            raise scope.place(first).error(f"{first} is no module, or is used twice{suggest(first, unused)}")
        return unused.pop(first)
    left = _system(first, unused, scope)
    if node.data == "bracketed":
        return left
    if node.data in ("hidden", "relabelled"):
        labels = dict.fromkeys(rest[0].children) if node.data == "hidden" else dict(n.children for n in rest)
        relabelled: _Process = {}
        for action, groups in left.items():
            label = labels.get(action, action)
            relabelled.setdefault(label and str(label), []).extend(groups)
        return relabelled
    mixed = first.data in _PARALLEL and (first.data != node.data or node.data == "restricted")
    if mixed and not scope.names.lenient:
        raise scope.place(rest[-1]).error("this mix of ||, ||| and |[...]| is ambiguous: add parentheses")
    right = _system(rest[-1], unused, scope)
    if node.data == "restricted":
        return _parallel(left, right, set(map(str, rest[0].children)))
    return _parallel(left, right, left.keys() & right if node.data == "synchronised" else ())


def _refuse_shared_writes(group: Group) -> None:
    writers: dict[int, str] = {}
    for command in itertools.chain(*group.parties):
        for update in (update for outcome in command.outcomes for update in outcome.updates):
            if (other := writers.setdefault(update.variable, command.module)) != command.module:
                raise update.place.error(f"{other} updates this variable in the same action [{group.name}]")


def actions_of(groups: Iterable[Group]) -> Iterator[Action]:
    for group in groups:
        parties = [tuple(_branches(party)) for party in group.parties]
        if all(parties):
            yield Action(group.name, tuple(sorted(parties, key=len, reverse=True)), group.label)


def _branches(party: Sequence[Command]) -> Iterator[Branch]:
    for command in party:
        for outcome in command.outcomes:
            if isinstance(weight := outcome.weight, Expr):
                active = ex.all_of(
                    [command.guard, ex.comparison(">", weight, ex.constant(0)), _finite(weight)]
                )
                if active.high:
                    yield Branch(active, weight, outcome.updates)


def _finite(weight: Expr) -> Expr:
    return ex.comparison("<=", weight, ex.constant(sys.float_info.max))


def requirements_of(groups: Iterable[Group], kind: ModelType) -> Iterator[Requirement]:
    """A command's weights matter only where it can fire: elsewhere they may be negative, or NaN."""
    noun = "probability" if kind is ModelType.DTMC else "rate"
    for group in groups:
        enabled = group.enabled
        for command in itertools.chain(*group.parties):
            idle = ex.negation(ex.all_of([command.guard, enabled]))
            weights = [(o.weight, o.place) for o in command.outcomes if isinstance(o.weight, Expr)]
            values = [update.value for outcome in command.outcomes for update in outcome.updates]
            for expr in (command.guard, *(weight for weight, _ in weights), *values):
                excused = ex.FALSE if expr is command.guard else idle
                if not (holds := ex.any_of([excused, ex.defined(expr)])).low:
                    yield Requirement(holds, "this has no value", expr, command.place)
            for weight, place in weights:
                valid = ex.all_of([ex.comparison(">=", weight, ex.constant(0)), _finite(weight)])
                if not (holds := ex.any_of([valid, idle])).low:
                    yield Requirement(
                        holds, f"this {noun} is {{:g}}, which is negative or not finite,", weight, place
                    )
            if kind is ModelType.DTMC:
                total = reduce(lambda left, right: ex.arithmetic("+", left, right), (w for w, _ in weights))
                above = ex.comparison(">=", total, ex.constant(1 - _SUM_TOLERANCE))
                below = ex.comparison("<=", total, ex.constant(1 + _SUM_TOLERANCE))
                if not (holds := ex.any_of([ex.all_of([above, below]), idle])).low:
                    message = "the probabilities of this command sum to {:g}, not 1,"
                    yield Requirement(holds, message, total, command.place)


def timed_events_of(groups: Sequence[Group], actions: Sequence[Action]) -> list[TimedEvent]:
    """Each combination has a clock of its own, so only here is synchronisation multiplied out."""
    events: list[TimedEvent] = []
    for event, place in (found for group in groups for found in _combinations(group)):
        events.append(event)
        if len(events) > MAX_COMBINATIONS:
            raise place.error(f"the model needs more than the limit of {MAX_COMBINATIONS:,} clocks")
    uses = Counter([*(event.name for event in events), *(action.name for action in actions)])
    seen = Counter[str]()
    for index, event in enumerate(events):
        if uses[event.name] > 1:
            seen[event.name] += 1
            events[index] = replace(event, name=f"{event.name}#{seen[event.name]}")
    return events


def _combinations(group: Group) -> Iterator[tuple[TimedEvent, Place]]:
    parties = [[(c.guard, outcome) for c in party for outcome in c.outcomes] for party in group.parties]
    for party in parties:
        for guard, outcome in party:
            if isinstance(outcome.weight, Delay):
                for partners in itertools.product(*(other for other in parties if other is not party)):
                    enabled, updates = ex.all_of([guard, *(each for each, _ in partners)]), outcome.updates
                    for _, partner in partners:
                        _require_rate_one(partner, group.name)
                        updates += partner.updates
                    yield TimedEvent(group.name, enabled, outcome.weight, updates, group.label), outcome.place


def _require_rate_one(outcome: Outcome, action: str) -> None:
    weight = outcome.weight
    if not (isinstance(weight, Expr) and weight.is_constant and weight.value == 1):
        raise outcome.place.error(f"another module gives [{action}] a general delay, so this must be rate 1")


def moving(actions: Iterable[Action], timed: Iterable[TimedEvent], variables: Sequence[Expr]) -> Expr:
    """Whether some transition changes the state."""

    def changes(active: Expr, updates: Iterable[Update]) -> Expr:
        return ex.all_of([active, ex.any_of(_differs(u.value, variables[u.variable]) for u in updates)])

    ways = [changes(event.enabled, event.updates) for event in timed]
    for action in actions:
        changing = ex.any_of(changes(b.active, b.updates) for party in action.parties for b in party)
        possible = [ex.any_of(branch.active for branch in party) for party in action.parties]
        ways.append(ex.all_of([*possible, changing]) if len(possible) > 1 else changing)
    return ex.any_of(ways)


def _differs(value: Expr, variable: Expr) -> Expr:
    if value is variable:
        return ex.FALSE
    if value.op in ("+", "-") and value.args[0] is variable and value.args[1].low > 0:
        return ex.TRUE
    return ex.comparison("!=", value, variable)
