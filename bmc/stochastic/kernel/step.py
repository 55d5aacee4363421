"""One transition of a model in every lane, without a branch except to draw a general delay.

Its cost is linear in the text of the model: the parties of an action choose their branches one by one, so
their combinations are never listed.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import partial, reduce

from bmc.stochastic.kernel import variates
from bmc.stochastic.kernel.expressions import Expressions
from bmc.stochastic.kernel.lanes import NONE, REAL, Cell, Lanes, Value, splat
from bmc.stochastic.semantics.model import TIME_TOLERANCE, Branch, Model, ModelType, Update, Variable
from bmc.stochastic.semantics.streams import CHOICE_SLOT, TIME_SLOT, Slots

_NEVER = splat(REAL, math.inf)
_ONE = splat(REAL, 1)


class Step(Expressions):
    """Emits the time of the next transition when made, and the transition itself in `successor`."""

    def __init__(
        self,
        b: Lanes,
        model: Model,
        state: Sequence[Value],
        now: Value,
        stream: Value,
        clocks: Sequence[Cell],
    ) -> None:
        super().__init__(b, state)
        self._model, self._stream, self._clocks = model, stream, clocks
        self._slots = Slots.of(model)
        self._dues = self._set_clocks(now)
        self._due = reduce(b.least, self._dues or [_NEVER])
        self._sums = self._running(self._options())
        total = self._sums[-1] if self._sums else splat(REAL, 0)
        if model.type is ModelType.DTMC:
            raced = b.op("+", now, 1)
        elif self._sums:
            raced = b.op("+", now, b.op("/", variates.exponential(b, stream, TIME_SLOT), total))
        else:
            raced = _NEVER
        self._timed = b.compare("<=", self._due, raced) if clocks else NONE
        self.exit = b.select(self.value(model.moving), b.select(self._timed, self._due, raced), _NEVER)
        required = [self.value(requirement.holds) for requirement in model.requirements]
        self.valid = b.all_of([*required, b.compare("<", total, math.inf)])

    def successor(self) -> tuple[list[Value], Value]:
        """The next state, and the lanes where it is out of range."""
        b = self._b
        state, faults = list(self._state), []
        checked: dict[int, Variable] = {}
        for chosen, updates in itertools.chain(self._raced_choices(), self._timed_choices()):
            for update in updates:
                index, variable = update.variable, self._model.variables[update.variable]
                value, fractional = self.stored(update.value)
                faults.append(b.all_of([chosen, fractional]))
                if update.value.low < variable.low or update.value.high > variable.high:
                    checked[index] = variable
                if value != self._state[index]:
                    state[index] = b.select(chosen, value, state[index])
        faults += [self.outside(state[index], variable) for index, variable in checked.items()]
        return state, b.any_of(faults)

    def _set_clocks(self, now: Value) -> list[Value]:
        """A clock holds its firing time, which is infinite while the event is disabled."""
        b, dues = self._b, []
        for index, (event, clock) in enumerate(zip(self._model.timed, self._clocks, strict=True)):
            enabled, kept = self.value(event.enabled), b.load(clock)
            fresh = b.all_of([enabled, b.compare("=", kept, _NEVER)])
            with b.when(b.any(fresh)):
                delay = variates.sample(b, event.delay, self._stream, self._slots.clock(index))
                b.store(clock, b.select(fresh, b.op("+", now, delay), kept))
            dues.append(b.select(enabled, b.load(clock), _NEVER))
        return dues

    def _options(self) -> Iterable[Value]:
        b = self._b
        for action in self._model.actions:
            # A party with one branch is a condition and a factor, which is most often 1.
            allowed, factors = [], []
            for party in action.parties[1:]:
                if len(party) == 1:
                    allowed.append(self.value(party[0].active))
                    factors.append(self.value(party[0].weight))
                else:
                    factors.append(self._running(map(self._weight, party))[-1])
            partners = reduce(self._times, factors, _ONE)
            for lead in action.parties[0]:
                active = b.all_of([self.value(lead.active), b.all_of(allowed)])
                yield b.select(active, self._times(self.value(lead.weight), partners), 0)

    def _raced_choices(self) -> Iterable[tuple[Value, Sequence[Update]]]:
        b = self._b
        leads = iter(self._pick(self._sums, CHOICE_SLOT, b.negation(self._timed)))
        for action in self._model.actions:
            chosen = list(itertools.islice(leads, len(action.parties[0])))
            yield from zip(chosen, (lead.updates for lead in action.parties[0]), strict=True)
            for slot, party in enumerate(action.parties[1:], CHOICE_SLOT + 1):
                masks = self._pick(self._running(map(self._weight, party)), slot, b.any_of(chosen))
                yield from zip(masks, (branch.updates for branch in party), strict=True)

    def _timed_choices(self) -> Iterable[tuple[Value, Sequence[Update]]]:
        b = self._b
        instant = b.op("*", self._due, 1 + TIME_TOLERANCE)
        ties = self._running(b.select(b.compare("<=", due, instant), _ONE, 0) for due in self._dues)
        masks = self._pick(ties, CHOICE_SLOT, self._timed)
        for event, clock, due, fired in zip(self._model.timed, self._clocks, self._dues, masks, strict=True):
            b.store(clock, b.select(fired, _NEVER, due))
            yield fired, event.updates

    def _pick(self, sums: Sequence[Value], slot: int, among: Value) -> list[Value]:
        """One mask for each of some running sums: the first sum above a random fraction of the last."""
        b = self._b
        if len(sums) < 2:
            return [among] * len(sums)
        level = b.op("*", variates.uniform(b, self._stream, slot), sums[-1])
        above = [NONE, *(b.all_of([among, b.compare(">", each, level)]) for each in sums[:-1]), among]
        return [b.op("xor", before, here) for before, here in itertools.pairwise(above)]

    def _weight(self, branch: Branch) -> Value:
        return self._b.select(self.value(branch.active), self.value(branch.weight), 0)

    def _running(self, weights: Iterable[Value]) -> list[Value]:
        return list(itertools.accumulate(weights, partial(self._b.op, "+")))

    def _times(self, left: Value, right: Value) -> Value:
        return right if left == _ONE else left if right == _ONE else self._b.op("*", left, right)
