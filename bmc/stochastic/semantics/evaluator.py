"""The plain simulator of a model: one path at a time, in Python.

It draws the same random numbers as the compiled kernel, so it is that kernel's oracle path by path. It also
writes out sample paths, and says what is wrong where the kernel only notices a fault.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

from bmc.errors import InputError
from bmc.source import Place
from bmc.stochastic.semantics.expression import Expr, Valuation, power
from bmc.stochastic.semantics.formula import Reward, Stay
from bmc.stochastic.semantics.model import (
    TIME_TOLERANCE,
    Action,
    Branch,
    Delay,
    Model,
    ModelType,
    Party,
    Update,
)
from bmc.stochastic.semantics.streams import CHOICE_SLOT, TIME_SLOT, Slots, uniform

Vector: TypeAlias = tuple[int, ...]
_Draw: TypeAlias = Callable[[int], float]


class Moment:
    """What can happen in one state. Raises `InputError` if the model is at fault there."""

    def __init__(self, model: Model, state: Vector) -> None:
        self._model, self._state = model, state
        self.values = Valuation(state, strict=False)
        for requirement in model.requirements:
            if not self.values.of(requirement.holds):
                raise self._fault(
                    requirement.place, requirement.message.format(self.strictly(requirement.shown))
                )

    def strictly(self, expr: Expr) -> Any:
        """Its value, or an error that names this state."""
        try:
            return Valuation(self._state).of(expr)
        except InputError as error:
            message = f"{error.message} in the state {self._model.describe(self._state)}"
            raise InputError(message, error.file, error.line, error.column) from None

    def reward(self, reward: Reward) -> float:
        value: float = self.strictly(reward.rate)
        if not 0 <= value < math.inf:
            raise self._fault(reward.place, f"the reward is {value:g}, which is negative or not finite,")
        return value

    @property
    def lasts(self) -> bool:
        return not self.values.of(self._model.moving)

    def active(self, party: Party) -> list[Branch]:
        return [branch for branch in party if self.values.of(branch.active)]

    def options(self) -> list[tuple[Action, Branch, float]]:
        """Each active branch of a first party, with the weight of all transitions that include it."""
        found = []
        for action in self._model.actions:
            if leads := self.active(action.parties[0]):
                partners = math.prod(sum(self._weights(self.active(party))) for party in action.parties[1:])
                found += [
                    (action, lead, self.values.of(lead.weight) * partners) for lead in leads if partners
                ]
        if not math.isfinite(sum(weight for _, _, weight in found)):
            raise self._fault(self._model.place, "the sum of the rates overflows")
        return found

    def partner(self, party: Party, chance: float) -> Branch:
        branches = self.active(party)
        return branches[_pick(self._weights(branches), chance)]

    def after(self, updates: Iterable[Update]) -> Vector:
        state = list(self._state)
        for update in updates:
            variable, value = self._model.variables[update.variable], self.values.of(update.value)
            if not variable.low <= value <= variable.high or value % 1:
                limits = f"[{variable.low}..{variable.high}]"
                raise self._fault(
                    update.place, f"{variable.name}'={value:.16g} is outside the range {limits}"
                )
            state[update.variable] = int(value)
        return tuple(state)

    def leads(self, action: Action, target: Vector) -> bool:
        """Whether the action can lead there. Parties write different variables, so each is matched alone."""
        if not all(self.active(party) for party in action.parties):
            return False
        unexplained = {index for index, value in enumerate(self._state) if value != target[index]}
        for party in action.parties:
            own = {update.variable for branch in party for update in branch.updates}
            for branch in self.active(party):
                written = {update.variable: self.values.of(update.value) for update in branch.updates}
                if all(written.get(index, self._state[index]) == target[index] for index in own):
                    break
            else:
                return False
            unexplained -= own
        return not unexplained

    def try_everything(self) -> None:
        """Raise if any transition from here is at fault."""
        for action, lead, _ in self.options():
            for branch in itertools.chain([lead], *map(self.active, action.parties[1:])):
                self.after(branch.updates)
        for event in self._model.timed:
            if self.values.of(event.enabled):
                self.after(event.updates)

    def _weights(self, branches: Iterable[Branch]) -> list[float]:
        return [self.values.of(branch.weight) for branch in branches]

    def _fault(self, place: Place, message: str) -> InputError:
        return place.error(f"{message} in the state {self._model.describe(self._state)}")


def simulate(model: Model, state: Vector, stream: int) -> Iterator[Stay[Vector]]:
    slots = Slots.of(model)
    clocks = [math.inf] * len(model.timed)
    now, event = 0.0, ""
    for step in itertools.count():
        draw = partial(_draw, stream, step * slots.count)
        moment = Moment(model, state)
        options = moment.options()
        weights = [weight for _, _, weight in options]
        for index, timed in enumerate(model.timed):
            if not moment.values.of(timed.enabled):
                clocks[index] = math.inf
            elif clocks[index] == math.inf:
                clocks[index] = now + _sample(
                    timed.delay, draw(slots.clock(index)), draw(slots.clock(index) + 1)
                )
        if model.type is ModelType.DTMC:
            raced = now + 1
        else:
            raced = now - math.log(draw(TIME_SLOT)) / sum(weights) if sum(weights) else math.inf
        due = min(clocks, default=math.inf)
        exit = math.inf if moment.lasts else min(raced, due)
        yield Stay(state, now, exit, event)
        if exit == math.inf:
            return
        if due <= raced:
            index = _pick([float(clock <= due * (1 + TIME_TOLERANCE)) for clock in clocks], draw(CHOICE_SLOT))
            event, updates, clocks[index] = model.timed[index].name, model.timed[index].updates, math.inf
        else:
            action, lead, _ = options[_pick(weights, draw(CHOICE_SLOT))]
            event, updates = action.name, lead.updates
            for slot, party in enumerate(action.parties[1:], CHOICE_SLOT + 1):
                updates += moment.partner(party, draw(slot)).updates
        state, now = moment.after(updates), exit


def _draw(stream: int, first: int, slot: int) -> float:
    return uniform(stream, first + slot)


def _pick(weights: Sequence[float], chance: float) -> int:
    sums = list(itertools.accumulate(weights))
    return sum(partial_sum <= chance * sums[-1] for partial_sum in sums[:-1])


def _sample(delay: Delay, chance: float, other: float) -> float:
    match delay.family:
        case "U":
            return delay.first + chance * (delay.second - delay.first)
        case "W":
            return delay.first * power(-math.log(chance), 1 / delay.second)
        case _:
            normal = math.sqrt(-2 * math.log(chance)) * math.sin(math.pi * (other - 0.5))  # Box and Muller.
            return delay.first * power(math.e, delay.second * (normal - delay.second / 2))
