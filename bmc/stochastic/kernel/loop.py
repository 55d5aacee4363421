"""The sampling loop: every lane follows a numbered path, and takes the next number when its path ends.

Outcomes are stored by number, so the order in which paths end has no effect on anything.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

from bmc.stochastic.kernel import variates
from bmc.stochastic.kernel.lanes import ALL, INT, LANES, MASK, NONE, REAL, WORD, Cell, Lanes, Value, splat
from bmc.stochastic.kernel.step import Step
from bmc.stochastic.semantics.expression import Expr, defined
from bmc.stochastic.semantics.formula import Formula, Path, envelope
from bmc.stochastic.semantics.model import Model
from bmc.stochastic.semantics.streams import GAMMA, Slots
from bmc.stochastic.semantics.system import MEASURED_PATHS, NO, UNDECIDED, YES

FAULT = 3
PASSED = 4
"""The outcome of a path that has reached the next level of importance splitting."""
HOLD, TARGET, POLL, CAUGHT, CAUGHT_AT_LAST = range(5)
"""The questions that the loop asks its caller: an operand's truth in `state`, whether to go on, and whether
the target is out of reach from `state`. The last is asked ever more seldom from step `check`, and at `limit`.
"""

SIGNATURE = """void @run(
    i64 %key, i64 %first, i64 %count, double %limit, double %check, double %level, ptr %start,
    ptr %outcomes, ptr %lengths, ptr %data, ptr %state, ptr %memo, i64 %buckets, ptr %ask
) nounwind"""
"""Follows `count` paths from number `first`. If one is at fault in lane 0, `state` is where it happened.

`memo` has a power of two of `buckets` for each operand. A bucket is a state, and 1 more than its answer.
"""

_POLL_WORK = 2**24


Cases: TypeAlias = list[tuple[Value, int | Value]]
"""The ways for a path to end, each with its outcome. The first that applies counts."""


class Loop:
    def __init__(self, model: Model, path: Path) -> None:
        self._model, self._path = model, path
        self._b = b = Lanes()
        self._state = [b.cell(INT) for _ in model.variables]
        self._clocks = [b.cell(REAL) for _ in model.timed]
        self._now, self._steps, self._stream, self._number = map(b.cell, (REAL, REAL, WORD, WORD))
        self._check = b.cell(REAL)
        self._next, self._rounds, self._live = b.cell("i64"), b.cell("i64"), b.cell(INT)

    def emit(self) -> str:
        b = self._b
        b.store(self._number, Value(WORD, f"<{', '.join(f'i64 {lane}' for lane in range(LANES))}>"))
        b.store(self._next, Value("i64", str(LANES)))
        b.store(self._rounds, Value("i64", "0"))
        self._restart(ALL)
        top = b.label()
        state = [b.load(cell) for cell in self._state]
        now, steps, stream = b.load(self._now), b.load(self._steps), b.load(self._stream)
        live = b.compare("<", b.load(self._live), 0)
        step = Step(b, self._model, state, now, stream, self._clocks)
        cases = self._judge(step, now, steps, live)
        successor, out_of_range = step.successor()
        cases.append((out_of_range, FAULT))
        ended = b.all_of([live, b.any_of(mask for mask, _ in cases)])
        for cell, value in zip(self._state, successor, strict=True):
            b.store(cell, value)
        b.store(self._now, step.exit)
        b.store(self._steps, b.op("+", steps, 1))
        b.store(self._stream, variates.advanced(b, stream, Slots.of(self._model).count))
        with b.when(b.any(ended)):
            self._retire(ended, cases, state, [now, steps])
        self._poll()
        b.repeat_if(b.any(b.compare("<", b.load(self._live), 0)), top)
        b.line("ret void")
        return b.text(SIGNATURE)

    def _judge(self, step: Step, entry: Value, steps: Value, live: Value) -> Cases:
        b, path, window = self._b, self._path, self._path.window
        yes, no = (NO, YES) if path.negated else (YES, NO)
        exit, lasts = step.exit, b.compare("=", step.exit, math.inf)
        if window.counts_steps:
            entry, exit = steps, b.select(lasts, exit, b.op("+", steps, 1))
        entered = b.compare(">=", entry, window.opens) if window.opens else ALL
        within = b.any_of([entered, b.compare(">", exit, window.outlasts)])
        asked = b.all_of([live, step.valid])
        reached, unsure_target = self._operand(TARGET, path.target, step, b.all_of([asked, within]))
        reached = b.all_of([within, reached])
        arrived = b.all_of([entered, reached])
        needed = b.all_of([asked, b.negation(b.any_of([arrived, unsure_target[0]]))])
        held, unsure_hold = self._operand(HOLD, path.hold, step, needed)
        bounded = window.closes < math.inf
        valid = b.all_of(
            step.value(defined(side)) for each in (path.hold, path.target) for side in envelope(each)
        )
        cases: Cases = [
            (b.negation(b.all_of([step.valid, valid])), FAULT),
            unsure_target,
            (arrived, yes),
            unsure_hold,
            (b.negation(held), no),
            (reached, yes),
            (b.compare(">", exit, window.closes) if bounded else lasts, no),
        ]
        if not bounded:
            cases += self._given_up(cases, steps, live, no)
        return cases

    def _given_up(self, cases: Cases, steps: Value, live: Value, no: int) -> Cases:
        """The paths that are caught where the target is out of reach, or are at the limit on steps."""
        b, limit = self._b, self._b.broadcast(Value("double", "%limit"))
        check, answers, questions = b.load(self._check), b.cell(INT), b.cell(INT)
        due = b.compare(">=", steps, check)
        ended = b.cell(MASK)
        b.store(ended, NONE)
        with b.when(b.any(due)):
            last = b.compare(">=", steps, limit)
            b.store(self._check, b.select(due, b.least(b.op("*", steps, 4), limit), check))
            b.store(questions, b.select(last, splat(INT, CAUGHT_AT_LAST), CAUGHT))
            b.store(answers, splat(INT, NO))
            going = b.all_of([due, live, b.negation(b.any_of(mask for mask, _ in cases))])
            with b.when(b.any(going)), b.each(going) as lane:
                for position, cell in enumerate(self._state):
                    b.store(b.item("i32", "%state", position), b.load(b.lane(cell, lane)))
                question = b.load(b.lane(questions, lane))
                b.store(b.lane(answers, lane), b.effect("i32", f"call i32 %ask({question})"))
            caught = b.compare("=", b.load(answers), YES)
            b.store(answers, b.select(caught, splat(INT, no), UNDECIDED))
            b.store(ended, b.any_of([caught, last]))
        return [(b.load(ended), b.load(answers))]

    def _operand(
        self, question: int, formula: Formula, step: Step, needed: Value
    ) -> tuple[Value, tuple[Value, int | Value]]:
        """Where it holds; and where the answer is instead the path's outcome, undecided or a fault."""
        if isinstance(formula, Expr):
            return step.value(formula), (NONE, UNDECIDED)
        b = self._b
        surely, possibly = map(step.value, envelope(formula))
        answers = b.cell(INT)
        b.store(answers, b.select(surely, splat(INT, YES), NO))
        open_lanes = b.all_of([needed, possibly, b.negation(surely)])
        with b.when(b.any(open_lanes)), b.each(open_lanes) as lane:
            b.store(b.lane(answers, lane), self._recall(question, lane))
        found = b.load(answers)
        return b.compare("=", found, YES), (b.compare(">=", found, UNDECIDED), found)

    def _recall(self, question: int, lane: Value) -> Value:
        """A direct-mapped cache in front of the caller, who remembers every verdict but is slow to ask."""
        b, buckets = self._b, Value("i64", "%buckets")
        state = [b.load(b.lane(cell, lane)) for cell in self._state]
        digest = Value("i64", "0")
        for value in state:
            digest = b.op("*", b.op("xor", digest, b.cast("zext", value, "i64")), GAMMA)
        index = b.op("and", b.op("lshr", digest, 40), b.op("-", buckets, 1))
        index = b.op("+", index, b.op("*", buckets, question))
        bucket = b.item(f"[{len(state) + 1} x i32]", "%memo", index).address
        *keys, answer = (b.item("i32", bucket, position) for position in range(len(state) + 1))
        missed = b.compare("=", b.load(answer), 0)
        for key, value in zip(keys, state, strict=True):
            missed = b.op("or", missed, b.pure("i1", f"icmp ne {b.load(key)}, {value.name}"))
        with b.when(missed):
            for position, (key, value) in enumerate(zip(keys, state, strict=True)):
                b.store(key, value)
                b.store(b.item("i32", "%state", position), value)
            b.store(answer, b.op("+", self._ask(question), 1))
        return b.op("-", b.load(answer), 1)

    def _kept(self, state: Sequence[Value], times: Sequence[Value]) -> list[Value]:
        """The doubles that a path leaves in its row of `data` when it ends."""
        return []

    def _retire(self, ended: Value, cases: Cases, state: Sequence[Value], times: Sequence[Value]) -> None:
        b = self._b
        outcome = splat(INT, FAULT)
        for mask, code in reversed(cases):
            outcome = b.select(mask, splat(INT, code) if isinstance(code, int) else code, outcome)
        with b.when(b.any(b.all_of([ended, b.compare("=", outcome, FAULT)]))):
            for position, value in enumerate(state):
                b.store(b.item("i32", "%state", position), b.pure("i32", f"extractelement {value}, i32 0"))
        outcomes, lengths = b.cell(INT), b.cell(REAL)
        b.store(outcomes, outcome)
        b.store(lengths, times[1])
        kept = self._kept(state, times)
        with b.each(ended) as lane:
            number, following = b.load(b.lane(self._number, lane)), b.load(self._next)
            b.store(b.item("i8", "%outcomes", number), b.cast("trunc", b.load(b.lane(outcomes, lane)), "i8"))
            b.store(
                b.item("double", "%lengths", b.least(number, MEASURED_PATHS)), b.load(b.lane(lengths, lane))
            )
            for position, value in enumerate(kept):
                cell = b.item("double", "%data", b.op("+", b.op("*", number, len(kept)), position))
                b.store(cell, b.pure("double", f"extractelement {value}, {lane}"))
            b.store(b.lane(self._number, lane), following)
            b.store(self._next, b.op("+", following, 1))
        self._restart(ended)

    def _restart(self, mask: Value) -> None:
        b = self._b
        number = b.load(self._number)
        live = b.compare("<", number, b.broadcast(Value("i64", "%count")))
        b.store(self._live, b.cast("sext", live, INT))
        path = b.op("+", number, b.broadcast(Value("i64", "%first")))
        fresh: list[tuple[Cell, Value]] = [
            (self._stream, variates.stream_of(b, b.broadcast(Value("i64", "%key")), path)),
            *((clock, splat(REAL, math.inf)) for clock in self._clocks),
            *self._starts(),
        ]
        if self._path.window.closes == math.inf:
            fresh.append((self._check, b.broadcast(Value("double", "%check"))))
        for cell, value in fresh:
            b.store(cell, b.select(mask, value, b.load(cell)))

    def _starts(self) -> list[tuple[Cell, Value]]:
        b = self._b
        return [
            (self._now, splat(REAL, 0)),
            (self._steps, splat(REAL, 0)),
            *((cell, b.broadcast(b.load(b.item("i32", "%start", i)))) for i, cell in enumerate(self._state)),
        ]

    def _poll(self) -> None:
        """Lets the caller stop the loop at its deadline, however long a path is."""
        b = self._b
        rounds = b.op("+", b.load(self._rounds), 1)
        b.store(self._rounds, rounds)
        with b.when(b.compare(">", rounds, _POLL_WORK // self._model.size)):
            b.store(self._rounds, Value("i64", "0"))
            with b.when(b.compare("=", self._ask(POLL), NO)):
                b.store(self._live, splat(INT, 0))

    def _ask(self, question: int) -> Value:
        return self._b.effect("i32", f"call i32 %ask(i32 {question})")
