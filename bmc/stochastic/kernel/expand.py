"""The loop of a breadth-first search over packed states, and one that evaluates an expression in each.

The model's part is straight-line code that gives, for several states at once, each branch's weight and the
bits that it flips. Parties write different variables, so a loop that knows nothing of the model can then
combine the branches of an action, however many combinations there are.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

from bmc.stochastic.kernel.expressions import Expressions
from bmc.stochastic.kernel.lanes import INT, LANES, MASK, REAL, WORD, Cell, Lanes, Value, scalar
from bmc.stochastic.semantics.expression import Expr
from bmc.stochastic.semantics.model import Branch, Model, Variable
from bmc.stochastic.semantics.streams import GAMMA

PAUSED, FAULT, NO_ROOM_FOR_STATES, NO_ROOM_FOR_TRANSITIONS, TOO_WIDE = range(5)
EXPANDED, FOUND, HASHED = range(3)
"""The counts of states in `counts`. A search that returns for want of room can go on from them."""

MAX_WORK = 2**22
"""Entries of `work` and `chances`, in which the successors of one state by one action are built."""

_SEARCH = """i64 @run(
    ptr %counts, i64 %pause, ptr %states, i64 %most_states, ptr %table, i64 %shift,
    ptr %rows, ptr %targets, ptr %rates, i64 %most_transitions,
    ptr %parties, ptr %branches, ptr %enabled, ptr %weights, ptr %flips, ptr %work, ptr %chances
) nounwind"""
"""`parties` has each action's first party and `branches` each party's first branch, with one more to end."""


class Packing:
    """Where each variable lies in the 64-bit words of a state, less its lowest value."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables
        self.fields: list[tuple[int, int, int]] = []
        """The word, the first bit and the mask of each."""
        word = used = 0
        for variable in variables:
            bits = max(1, (variable.high - variable.low).bit_length())
            if used + bits > 64:
                word, used = word + 1, 0
            self.fields.append((word, used, (1 << bits) - 1))
            used += bits
        self.words = word + 1

    def unpack(self, words: Any) -> tuple[int, ...]:
        pairs = zip(self.variables, self.fields, strict=True)
        return tuple((int(words[word]) >> bit & mask) + each.low for each, (word, bit, mask) in pairs)

    def load(self, b: Lanes, first: Value, end: Value) -> list[Value]:
        """The variables of the states from `first` on. Lanes past the `end` repeat the last one."""
        cells = [b.cell(WORD) for _ in range(self.words)]
        with b.count(0, LANES) as lane:
            state = b.least(b.op("+", first, lane), b.op("-", end, 1))
            for cell, word in zip(cells, self.row(b, "%states", state), strict=True):
                b.store(b.lane(cell, lane), b.load(word))
        words = [b.load(cell) for cell in cells]
        return [
            b.op("+", b.cast("trunc", b.op("and", b.op("lshr", words[word], bit), mask), INT), each.low)
            for each, (word, bit, mask) in zip(self.variables, self.fields, strict=True)
        ]

    def row(self, b: Lanes, array: str, index: Value) -> list[Cell]:
        start = b.item(f"[{self.words} x i64]", array, index).address
        return [b.item("i64", start, word) for word in range(self.words)]


def values_ir(packing: Packing, expr: Expr) -> str:
    """Writes doubles to `out`, which needs room for a whole number of vectors."""
    b, count = Lanes(), Value("i64", "%count")
    with b.count(0, count, LANES) as first:
        value = Expressions(b, packing.load(b, first, count)).value(expr)
        if value.type != REAL:
            value = b.cast("uitofp" if value.type == MASK else "sitofp", value, REAL)
        b.store_lanes("%out", first, value)
    b.line("ret void")
    return b.text("void @run(ptr %states, i64 %count, ptr %out) nounwind")


def search_ir(model: Model, packing: Packing, stop: Expr) -> str:
    """A state where `stop` holds is given no successors."""
    return _Search(model, packing).emit(stop)


class _Search:
    def __init__(self, model: Model, packing: Packing) -> None:
        self._model, self._packing = model, packing
        self._b = b = Lanes()
        self._expanded, self._found, self._hashed = (b.item("i64", "%counts", i) for i in range(3))
        self._transitions = b.cell("i64")

    def emit(self, stop: Expr) -> str:
        b = self._b
        with b.count(b.load(self._hashed), b.load(self._found)) as state:
            slot = self._slot([b.load(word) for word in self._packing.row(b, "%states", state)])
            b.store(slot, b.cast("trunc", b.op("+", state, 1), "i32"))
        top = b.label()
        first, found = b.load(self._expanded), b.load(self._found)
        b.return_if(b.compare(">=", first, b.least(found, Value("i64", "%pause"))), PAUSED)
        faulty = b.bits(self._branches(self._packing.load(b, first, found), stop))
        with b.count(0, b.least(b.op("-", found, first), LANES)) as lane:
            state = b.op("+", first, lane)
            b.return_if(self._bit(faulty, lane), FAULT)
            b.store(self._transitions, b.index("%rows", state))
            with b.count(0, len(self._model.actions)) as action:
                enabled = b.cast("zext", b.load(b.item("i8", "%enabled", action)), "i64")
                with b.when(self._bit(enabled, lane)):
                    self._take(action, state, lane)
            following = b.op("+", state, 1)
            b.store(b.item("i32", "%rows", following), b.cast("trunc", b.load(self._transitions), "i32"))
            b.store(self._expanded, following)
        b.line(f"br label %{top}")
        return b.text(_SEARCH)

    def _branches(self, state: Sequence[Value], stop: Expr) -> Value:
        """Fills `enabled`, `weights` and `flips`. Returns the lanes where the model is at fault."""
        b, values = self._b, Expressions(self._b, state)
        going = b.negation(values.value(stop))
        faults = [b.negation(values.value(each.holds)) for each in self._model.requirements]
        number = 0
        for index, action in enumerate(self._model.actions):
            ready = (b.any_of(values.value(branch.active) for branch in party) for party in action.parties)
            enabled = b.all_of([going, *ready])
            b.store(b.item("i8", "%enabled", index), b.cast("bitcast", enabled, "i8"))
            for branch in (branch for party in action.parties for branch in party):
                active = values.value(branch.active)
                b.store_lanes("%weights", number * LANES, b.select(active, values.value(branch.weight), 0))
                faults.append(b.all_of([enabled, active, self._flips(branch, number, values, state)]))
                number += 1
        return b.any_of(faults)

    def _flips(self, branch: Branch, number: int, values: Expressions, state: Sequence[Value]) -> Value:
        b, faults = self._b, []
        flips: dict[int, list[Value]] = {}
        for update in branch.updates:
            variable = self._model.variables[update.variable]
            word, bit, _ = self._packing.fields[update.variable]
            value, fractional = values.stored(update.value)
            if update.value.low < variable.low or update.value.high > variable.high:
                faults.append(values.outside(value, variable))
            faults.append(fractional)
            changed = b.op(
                "xor", b.op("-", value, variable.low), b.op("-", state[update.variable], variable.low)
            )
            flips.setdefault(word, []).append(b.op("shl", b.cast("zext", changed, WORD), bit))
        for word, parts in flips.items():
            position = (number * self._packing.words + word) * LANES
            b.store_lanes("%flips", position, reduce(partial(b.op, "or"), parts))
        return b.any_of(faults)

    def _take(self, action: Value, state: Value, lane: Value) -> None:
        """Each party extends every combination of the parties before it by each of its active branches."""
        b, row, zero = self._b, self._packing.row, scalar("i64", 0)
        start, end = b.cell("i64"), b.cell("i64")
        for word, source in zip(row(b, "%work", zero), row(b, "%states", state), strict=True):
            b.store(word, b.load(source))
        b.store(b.item("double", "%chances", 0), scalar("double", 1))
        b.store(start, zero)
        b.store(end, scalar("i64", 1))
        with b.count(b.index("%parties", action), b.index("%parties", b.op("+", action, 1))) as party:
            earlier = b.load(start), b.load(end)
            with b.count(b.index("%branches", party), b.index("%branches", b.op("+", party, 1))) as branch:
                weight = b.load(b.item("double", "%weights", b.op("+", b.op("*", branch, LANES), lane)))
                with b.when(b.compare(">", weight, 0)), b.count(*earlier) as old:
                    new = b.load(end)
                    b.return_if(b.compare(">=", new, MAX_WORK // self._packing.words), TOO_WIDE)
                    flips = b.op("+", b.op("*", branch, LANES * self._packing.words), lane)
                    pairs = zip(row(b, "%work", old), row(b, "%work", new), strict=True)
                    for position, (source, target) in enumerate(pairs):
                        flip = b.load(b.item("i64", "%flips", b.op("+", flips, position * LANES)))
                        b.store(target, b.op("xor", b.load(source), flip))
                    chance = b.op("*", b.load(b.item("double", "%chances", old)), weight)
                    b.store(b.item("double", "%chances", new), chance)
                    b.store(end, b.op("+", new, 1))
            b.store(start, earlier[1])
        with b.count(b.load(start), b.load(end)) as entry:
            words = [b.load(word) for word in row(b, "%work", entry)]
            self._record(words, b.load(b.item("double", "%chances", entry)))

    def _record(self, words: Sequence[Value], weight: Value) -> None:
        b, transitions = self._b, self._b.load(self._transitions)
        b.return_if(b.compare(">=", weight, math.inf), FAULT)
        b.return_if(b.compare(">=", transitions, Value("i64", "%most_transitions")), NO_ROOM_FOR_TRANSITIONS)
        slot = self._slot(words)
        with b.when(b.compare("=", b.load(slot), 0)):
            found = b.load(self._found)
            b.return_if(b.compare(">=", found, Value("i64", "%most_states")), NO_ROOM_FOR_STATES)
            for cell, word in zip(self._packing.row(b, "%states", found), words, strict=True):
                b.store(cell, word)
            b.store(self._found, b.op("+", found, 1))
            b.store(slot, b.cast("trunc", b.op("+", found, 1), "i32"))
        b.store(b.item("i32", "%targets", transitions), b.op("-", b.load(slot), 1))
        b.store(b.item("double", "%rates", transitions), weight)
        b.store(self._transitions, b.op("+", transitions, 1))

    def _slot(self, words: Sequence[Value]) -> Cell:
        """By linear probing, the entry of `table` that has 1 more than this state's number, or else 0."""
        b, shift, digest = self._b, Value("i64", "%shift"), scalar("i64", 0)
        for word in words:
            digest = b.op("*", b.op("xor", digest, word), GAMMA)
            digest = b.op("xor", digest, b.op("lshr", digest, 32))
        position, differs = b.cell("i64"), b.cell("i1")
        b.store(position, b.op("lshr", b.op("*", digest, GAMMA), shift))
        top = b.label()
        here = b.load(position)
        b.store(position, b.op("and", b.op("+", here, 1), b.op("lshr", scalar("i64", -1), shift)))
        b.store(differs, scalar("i1", 0))
        entry = b.index("%table", here)
        with b.when(b.compare(">", entry, 0)):
            pairs = zip(self._packing.row(b, "%states", b.op("-", entry, 1)), words, strict=True)
            same = reduce(partial(b.op, "and"), [b.compare("=", b.load(cell), word) for cell, word in pairs])
            b.store(differs, b.op("xor", same, 1))
        b.repeat_if(b.load(differs), top)
        return b.item("i32", "%table", here)

    def _bit(self, bits: Value, lane: Value) -> Value:
        return self._b.cast("trunc", self._b.op("lshr", bits, lane), "i1")
