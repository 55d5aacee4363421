"""The sampling loop with more to do: add up a reward, or stop at the next level of importance splitting."""

import math
from collections.abc import Sequence

from bmc.stochastic.kernel.lanes import INT, LANES, REAL, Cell, Value, splat
from bmc.stochastic.kernel.loop import FAULT, PASSED, Cases, Loop
from bmc.stochastic.kernel.step import Step
from bmc.stochastic.semantics.expression import Expr, defined
from bmc.stochastic.semantics.formula import Path, Reward
from bmc.stochastic.semantics.model import Model
from bmc.stochastic.semantics.system import YES


class RewardLoop(Loop):
    """Leaves each path's reward in `data`."""

    def __init__(self, model: Model, reward: Reward) -> None:
        super().__init__(model, reward.path)
        self._reward, self._earned = reward, self._b.cell(REAL)

    def _judge(self, step: Step, entry: Value, steps: Value, live: Value) -> Cases:
        b, cases = self._b, super()._judge(step, entry, steps, live)
        rate = earned = step.value(self._reward.rate)
        if self._reward.kind != "I":
            stay = b.op("-", b.least(step.exit, self._path.window.closes), entry)
            arrived = b.any_of(mask for mask, code in cases if code == YES)
            earned = b.op("+", b.load(self._earned), b.select(arrived, splat(REAL, 0), b.op("*", rate, stay)))
        b.store(self._earned, earned)
        valid = [
            step.value(defined(self._reward.rate)),
            b.compare(">=", rate, 0),
            b.compare("<", rate, math.inf),
        ]
        return [(b.negation(b.all_of(valid)), FAULT), *cases]

    def _kept(self, state: Sequence[Value], times: Sequence[Value]) -> list[Value]:
        return [self._b.load(self._earned)]

    def _starts(self) -> list[tuple[Cell, Value]]:
        return [*super()._starts(), (self._earned, splat(REAL, 0))]


class LevelLoop(Loop):
    """Each path starts from its row of `data`, which is a state, its time and its step, and ends there.

    It has `PASSED` on entering a state whose distance is at most `level`. The time that it would have stayed
    there is not looked at, so it may be drawn anew.
    """

    def __init__(self, model: Model, path: Path, distance: Expr) -> None:
        super().__init__(model, path)
        self._distance = distance

    def _judge(self, step: Step, entry: Value, steps: Value, live: Value) -> Cases:
        b = self._b
        fault, *others = super()._judge(step, entry, steps, live)
        near = b.compare("<=", step.value(self._distance), b.broadcast(Value("double", "%level")))
        return [fault, (near, PASSED), *others]

    def _kept(self, state: Sequence[Value], times: Sequence[Value]) -> list[Value]:
        return [*(self._b.cast("sitofp", value, REAL) for value in state), *times]

    def _starts(self) -> list[tuple[Cell, Value]]:
        b, cells = self._b, [*self._state, self._now, self._steps]
        columns = [b.cell(REAL) for _ in cells]
        with b.count(0, LANES) as lane:
            number = b.least(b.load(b.lane(self._number, lane)), b.op("-", Value("i64", "%count"), 1))
            row = b.item(f"[{len(cells)} x double]", "%data", number).address
            for position, column in enumerate(columns):
                b.store(b.lane(column, lane), b.load(b.item("double", row, position)))
        values = map(b.load, columns)
        return [
            (cell, b.integer(value) if cell.type == INT else value)
            for cell, value in zip(cells, values, strict=True)
        ]
