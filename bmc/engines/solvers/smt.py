"""Every solver call: z3 in this process, or another SMT-LIB solver as a program.

An answer is `sat`, `unsat` or `unknown`, and only the first two say anything. Running out of time is never an
answer: it raises `OutOfTime`, so that a loop over bounds cannot carry on by mistake.
"""

import contextlib
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from typing import Any, cast

import z3

from bmc.engines.budget import Budget
from bmc.engines.solvers.z3terms import Converter, Expr
from bmc.errors import InputError, suggest
from encoders.transition.system import Memory, Term, Value

__all__ = ["Converter", "Decision", "Expr", "Irrational", "Outcome", "check", "smtlib", "solve", "value"]

_POLL_SECONDS = 0.02
_MOST_INDEX_BITS = 12
_PROGRAMS = {
    "bitwuzla": ("bitwuzla",),
    "boolector": ("boolector", "--smt2"),
    "cvc4": ("cvc4", "--lang=smt2"),
    "cvc5": ("cvc5", "--lang=smt2"),
    "mathsat": ("mathsat",),
    "yices": ("yices-smt2",),
}
_LOGICS = ("QF_BV", "QF_LRA", "QF_LIA", "QF_NRA", "QF_NIA", "LRA", "LIA", "NRA")


class Outcome(StrEnum):
    SAT = "sat"
    UNSAT = "unsat"
    UNKNOWN = "unknown"


class Irrational(Exception):
    """A model holds an algebraic number, which no exact trace can show."""


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    values: Mapping[Term, Value] = field(default_factory=dict)
    """If `sat`, the value of each wanted term."""
    reason: str = ""
    """If `unknown`, why."""


def check(
    solver: z3.Solver, budget: Budget, assumptions: Sequence[Expr] = (), seconds: float | None = None
) -> Outcome:
    """Run z3, for at most `seconds`. Raises `OutOfTime` when the budget ends or is cancelled."""
    budget.check()
    stage = budget if seconds is None else budget.part(seconds)
    done, stopped = threading.Event(), threading.Event()

    def watch() -> None:
        # An interrupt that comes just before z3 starts is lost, so it is repeated.
        while not done.wait(_POLL_SECONDS):
            if stage.remaining() <= 0:
                stopped.set()
                solver.interrupt()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        outcome = Outcome(str(solver.check(*assumptions)))
    except z3.Z3Exception:
        if not stopped.is_set():
            raise
        outcome = Outcome.UNKNOWN
    finally:
        done.set()
        watcher.join()
    if outcome is Outcome.UNKNOWN:
        budget.check()
        # z3 swallows Ctrl-C and a failed allocation, and tells of them only here.
        if "keyboard" in solver.reason_unknown():
            raise KeyboardInterrupt
        if "out of memory" in solver.reason_unknown():
            raise MemoryError
    return outcome


def value(model: z3.ModelRef, expr: Expr) -> Value:
    """Exact; a bit-vector's is unsigned. What is left open gets some value. May raise `Irrational`."""
    found = model.eval(expr, model_completion=True)
    if isinstance(found, z3.BitVecNumRef | z3.IntNumRef):
        return int(found.as_long())
    if isinstance(found, z3.RatNumRef):
        return Fraction(found.as_fraction())
    if z3.is_true(found) or z3.is_false(found):
        return bool(z3.is_true(found))
    if z3.is_array(found):
        return cast(Value, _memory(model, found))
    raise Irrational(str(found))


def _memory(model: z3.ModelRef, array: Expr) -> Memory:
    cells: dict[int, int] = {}
    while z3.is_store(array):
        cells.setdefault(array.arg(1).as_long(), array.arg(2).as_long())
        array = array.arg(0)
    if z3.is_const_array(array):
        return Memory(array.arg(0).as_long(), cells)
    # A function of the index, which z3 gives where the indices are few.
    if (bits := array.domain().size()) > _MOST_INDEX_BITS:
        raise Irrational(str(array))
    return Memory(0, {index: int(value(model, array[index])) for index in range(1 << bits)} | cells)


def solve(
    assertions: Iterable[Term],
    budget: Budget,
    wanted: Iterable[Term] = (),
    solver: str = "z3",
    seconds: float | None = None,
) -> Decision:
    """One query in pySMT terms of any environment, on z3 or on the installed solver of that name."""
    convert = Converter()
    exprs, asked = [convert(term) for term in assertions], {term: convert(term) for term in wanted}
    if solver == "z3":
        inner = z3.Solver()
        inner.add(exprs)
        outcome = check(inner, budget, seconds=seconds)
        model = inner.model() if outcome is Outcome.SAT else None
        reason = inner.reason_unknown() if outcome is Outcome.UNKNOWN else ""
    else:
        outcome, model, reason = _run_program(command_of(solver), exprs, budget, seconds)
    if outcome is not Outcome.SAT:
        return Decision(outcome, reason=reason)
    try:
        return Decision(outcome, {term: value(model, expr) for term, expr in asked.items()})
    except Irrational:
        return Decision(Outcome.UNKNOWN, reason="the only solution found is irrational")


def solve_script(script: str, budget: Budget, solver: str = "z3") -> Outcome:
    """A small SMT-LIB script with one `check-sat`. If another solver cannot answer, z3 does."""
    if solver != "z3" and (reply := _communicate(command_of(solver), script, budget).strip()) in (
        "sat",
        "unsat",
    ):
        return Outcome(reply)
    inner = z3.SimpleSolver()
    inner.from_string(script)
    return check(inner, budget)


def command_of(solver: str) -> tuple[str, ...]:
    """The command of a solver other than z3; an `InputError` if it is unknown or not installed."""
    if solver not in _PROGRAMS:
        names = ["z3", *_PROGRAMS]
        raise InputError(f"--solver takes {', '.join(names)}, not {solver!r}{suggest(solver, names)}")
    command = _PROGRAMS[solver]
    if shutil.which(command[0]) is None:
        raise InputError(f"--solver {solver} needs the program {command[0]} on PATH")
    return command


def smtlib(assertions: Iterable[Term], comment: str = "") -> str:
    """A whole SMT-LIB 2 script. z3 prints it, since pySMT's printer writes integer division as `/`."""
    convert = Converter(printable)
    return script([convert(term) for term in assertions], comment)


def printable(name: str) -> str:
    """A name that can stand in an SMT-LIB script. z3 would print an apostrophe without quoting it."""
    return re.sub(r"[|\\%']|[^ -~]", lambda found: f"%{ord(found[0]):x};", name)


def script(exprs: Sequence[Expr], comment: str = "") -> str:
    """The same for z3's expressions, whose names are printable."""
    header = "".join(f"; {line}\n" for line in comment.splitlines())
    goal, printer = z3.Goal(), z3.Solver()
    goal.add(exprs)
    printer.add(exprs)
    # A goal drops what follows a false assertion, and with it the sorts that the script still declares.
    fits = (logic for logic in _LOGICS if z3.Probe("is-" + logic.lower().replace("_", ""))(goal))
    logic = "ALL" if goal.inconsistent() else next(fits, "ALL")
    # `sexpr` lays the text out, at ten times the cost. This has a comment and a status line first.
    body = printer.to_smt2().split("\n", 2)[2]
    return f"{header}(set-logic {logic})\n{body}"


def _run_program(
    command: Sequence[str], exprs: Sequence[Expr], budget: Budget, seconds: float | None
) -> tuple[Outcome, Any, str]:
    """The outcome, a z3 model of what the program found, and the reason for `unknown`."""
    # Plain names cannot clash with a solver's own words, and make its reply easy to read.
    constants = _constants(exprs)
    plain = {f"v{i}": z3.Const(f"v{i}", constant.sort()) for i, constant in enumerate(constants)}
    pairs = list(zip(constants, plain.values(), strict=True))
    query = "(set-option :produce-models true)\n" + script([z3.substitute(expr, *pairs) for expr in exprs])
    query += "".join(f"(get-value ({name}))\n" for name in plain)
    reply = _communicate(command, query, budget if seconds is None else budget.part(seconds))
    budget.check()
    first, _, rest = reply.strip().partition("\n")
    if first.strip() == "unsat":
        return Outcome.UNSAT, None, ""
    if first.strip() != "sat":
        return Outcome.UNKNOWN, None, f"{command[0]} answered: {first[:200] or 'nothing in time'}"
    reader = z3.Solver()
    try:
        equations = re.sub(r"\(\s*\((v\d+)\s", r"(assert (= \1 ", rest)
        reader.add(z3.parse_smt2_string(equations, decls=plain))
    except z3.Z3Exception:
        return Outcome.UNKNOWN, None, f"{command[0]} found a solution that cannot be read exactly"
    reader.add([constant == renamed for constant, renamed in pairs])
    if check(reader, budget) is not Outcome.SAT:
        return Outcome.UNKNOWN, None, f"{command[0]} found a solution that cannot be read exactly"
    return Outcome.SAT, reader.model(), ""


def _communicate(command: Sequence[str], script: str, budget: Budget) -> str:
    """The program's output, or nothing if the budget ended first."""
    # A file, since `communicate` stops writing to a pipe once a first call has timed out.
    with tempfile.TemporaryFile("w+") as query:
        query.write(script)
        query.seek(0)
        with subprocess.Popen(
            command, stdin=query, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            try:
                while budget.remaining() > 0:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        return process.communicate(timeout=_POLL_SECONDS)[0]
            finally:
                process.kill()
    return ""


def _constants(exprs: Sequence[Expr]) -> list[Expr]:
    found, seen, stack = [], set(), list(exprs)
    while stack:
        expr = stack.pop()
        if expr.get_id() not in seen:
            seen.add(expr.get_id())
            stack.extend(expr.children())
            if z3.is_const(expr) and expr.decl().kind() == z3.Z3_OP_UNINTERPRETED:
                found.append(expr)
    return found
