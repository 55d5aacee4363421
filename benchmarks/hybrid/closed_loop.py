"""Driving a sandbox in floating point: a random controller, and the model's own ODEs as the plant.

This interprets the model's program by itself, and uses neither the monitor nor anything else of the sandbox.
"""

import ctypes
import math
import random
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from bmc.engines.budget import Budget
from bmc.hybrid.model import Model
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.proof.rational import short_solution
from encoders.hybrid.logic.formulas import (
    atoms,
    both,
    conjuncts,
    either,
    gap,
    gap_relation,
    guarded,
    holds,
    is_algebraic,
    names,
)
from encoders.hybrid.logic.syntax import (
    And,
    Assign,
    Assume,
    Block,
    Choice,
    Compare,
    Formula,
    Loop,
    Name,
    Number,
    Ode,
    Or,
    Program,
    Term,
    statements,
    written,
)
from encoders.hybrid.logic.terms import names_in
from encoders.hybrid.modelplex.decision import moves, plant_first, steps_of

State: TypeAlias = dict[str, float]
Step: TypeAlias = Callable[[State, State], tuple[State, bool]]
"""From a state and a proposal: the action, and whether the proposal was accepted."""

C_FLAGS = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O2", "-ffp-contract=fast"]
_ROOM = 1e-6
_SCALES = (Fraction(1, 32), 1, 1, 1, 16)
_EPISODE = 100
_MOST_STEPS = 28
_STARTS = 8


@dataclass
class Tally:
    cycles: int = 0
    unsafe: int = 0
    allowed: int = 0
    """Proposals that the model allows with room to spare."""
    accepted: int = 0
    """Of those."""
    overruled: int = 0
    moved: int = 0
    """Cycles in which the plant ran for some time."""


def drive(model: Model, step: Step, starts: Sequence[State], cycles: int, seed: int = 0) -> Tally:
    world, tally = _World(model, random.Random(seed)), Tally()
    while tally.cycles < cycles:
        state, idle = dict(world.chance.choice(starts)), 0
        for _ in range(min(_EPISODE, cycles - tally.cycles)):
            proposal, allowed = world.proposal(state)
            state, accepted = step(state, proposal)
            tally.cycles += 1
            tally.allowed += allowed
            tally.accepted += allowed and accepted
            tally.overruled += not accepted
            tally.moved += (moved := world.move(state))
            idle = 0 if moved else idle + 1
            tally.unsafe += not _holds(model.safe_between_cycles, state, -_ROOM)
            if idle > 8 or max(map(abs, state.values())) > 1e6:
                break
    return tally


def initial_states(model: Model) -> list[State]:
    """Random ones in which some ODE can start, with parameters away from zero where that is allowed."""
    chance, prover, found = random.Random(0), Prover(Budget(120)), []
    odes = [s for s in statements(model.cycle) if isinstance(s, Ode)]
    wanted = guarded(both(model.init, either(*(ode.domain for ode in odes))))

    def guess() -> dict[str, Fraction]:
        return {n: Fraction(chance.randint(1, 24), 8) * chance.choice(_SCALES) for n in model.variables}

    for _ in range(_STARTS):
        # Plain chance serves where there is no equation, and there a solver can take long.
        guesses = (guess() for _ in range(40))
        if values := next((v for v in guesses if is_algebraic(wanted) and holds(wanted, v)), None):
            found.append(values)
            continue
        if prover.undecided and found:
            break
        query = [wanted] if prover.patiently([wanted]).model is not None else [guarded(model.init)]
        if solution := short_solution(prover, query, prover.settle(query), wished := guess()):
            found.append(wished | solution)
    return [{name: float(value) for name, value in values.items()} for values in found]


def python_step(module: str) -> Step:
    """That of a sandbox's Python source."""
    scope: dict[str, Any] = {}
    exec(module, scope)

    def step(state: State, proposal: State) -> tuple[State, bool]:
        action, accepted, _ = scope["step"](state, proposal)
        return {name: float(value) for name, value in action.items()}, accepted

    return step


def compiled_step(model: Model, source: Path) -> Step:
    """That of a C sandbox whose prefix is `model`."""
    library = source.with_suffix(".so")
    subprocess.run(["gcc", *C_FLAGS, "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
    function = ctypes.CDLL(str(library)).model_sandbox_step

    def step(state: State, proposal: State) -> tuple[State, bool]:
        groups = ((model.parameters, state), (model.state, state), (model.state, state | proposal))
        fixed, now, asked = ((ctypes.c_double * (len(g) + 1))(*(s[name] for name in g)) for g, s in groups)
        outcome = function(fixed, now, asked, now)
        return state | dict(zip(model.state, now, strict=False)), outcome == 0

    return step


class _World:
    def __init__(self, model: Model, chance: random.Random) -> None:
        self.chance = chance
        parts, steps = plant_first(model.cycle), list(steps_of(model.cycle))
        self._controller = Block((parts[1], parts[0])) if parts else model.cycle
        last = max(k for k, step in enumerate(steps) if moves(step))
        self._sensors = Block(() if parts else tuple(steps[last + 1 :]))
        first = next(step for step in steps if moves(step))
        self._odes = [s for s in statements(first) if isinstance(s, Ode)]
        found = [a for s in statements(model.cycle) if isinstance(s, Assume) for a in atoms(s.condition)]
        self._atoms = {name: [atom for atom in found if name in names(atom)] for name in model.state}

    def proposal(self, state: State) -> tuple[State, bool]:
        """A run of the controller that ignores its tests, or half of the time one sought to pass them."""
        for _ in range(self.chance.choice((1, 12))):
            after, tests = dict(state), dict[Formula, bool]()
            try:
                moving = self._run(self._controller, after, tests, set())
            except ArithmeticError:
                after, moving = dict(state), False
            if allowed := moving and all(tests.values()):
                break
        return {name: value for name, value in after.items() if value != state[name]}, allowed

    def move(self, state: State) -> bool:
        """Follows an ODE for a random time, or to the edge of its domain, and then reads the sensors."""
        moved = False
        if odes := [ode for ode in self._odes if _holds(ode.domain, state, 0)]:
            ode, left, size = self.chance.choice(odes), self.chance.choice((self.chance.random(), 1)), 0.125
            for _ in range(_MOST_STEPS):
                if left <= 0 or size <= 1e-4:
                    break
                if (ahead := _advanced(ode, state, min(size, left))) is None:
                    size /= 4
                else:
                    state.update(ahead)
                    left, moved = left - size, True
            # A vehicle that brakes comes to rest, and a ball reaches the floor.
            for name in (name for name, _ in ode.rates if name in _names(ode.domain) and size <= 1e-4):
                if state[name] and (ahead := _landed(ode, state, name)):
                    state.update(ahead)
        for _ in range(200 if written(self._sensors) else 0):
            after, tests = dict(state), dict[Formula, bool]()
            self._run(self._sensors, after, tests, set(), 0)
            if all(tests.values()):
                state.update(after)
                break
        return moved

    def _run(
        self,
        program: Program,
        state: State,
        tests: dict[Formula, bool],
        chosen: set[str],
        room: float = _ROOM,
    ) -> bool:
        """Up to the first ODE, and whether there is one."""
        match program:
            case Block(steps):
                return any(self._run(step, state, tests, chosen, room) for step in steps)
            case Choice(branches):
                return self._run(self.chance.choice(branches), state, tests, chosen, room)
            case Loop(body):
                return self.chance.random() < 0.8 and self._run(body, state, tests, chosen, room)
            case Assign(name, None):
                state[name] = self._guess(name, state)
                chosen.add(name)
            case Assign(name, value) if value is not None:
                state[name] = _function(value)(state)
                chosen.discard(name)
            case Assume(condition):
                for part in conjuncts(condition):
                    tests[part] = self._solve(part, state, chosen, tests) or _holds(part, state, room)
            case Ode(_, domain):
                tests[domain] = _holds(domain, state, room)
                return True
        return False

    def _guess(self, name: str, state: State) -> float:
        """Anything, or near the present value, or between the values at which the model's tests turn."""
        chance = self.chance
        tests = chance.sample(self._atoms[name], min(2, len(self._atoms[name])))
        if chance.random() < 0.7 and (marks := [mark for test in tests for mark in _zero(test, name, state)]):
            low, high = marks[0], marks[-1]
            return chance.uniform(low, high) if low != high else low + chance.gauss(0, 1)
        return chance.choice((0, state[name])) + chance.gauss(0, 10 ** chance.uniform(-2, 1.5))

    def _solve(self, test: Formula, state: State, chosen: set[str], tests: dict[Formula, bool]) -> bool:
        """Meets an equation as a floating-point controller would, by computing one of its choices."""
        if isinstance(test, Compare) and test.relation == "=" and (own := sorted(_names(test) & chosen)):
            name = self.chance.choice(own)
            for value in _zero(test, name, state):
                state[name] = value
                tests.update({t: _holds(t, state, _ROOM) for t in tests if name in _names(t)})
                return True
        return False


def _zero(atom: Compare, name: str, state: State) -> Iterator[float]:
    """Where the sides are equal, if their difference is linear in the variable."""
    if name in _names(atom):
        try:
            first, second, third = (_gap(atom)(state | {name: value}) for value in (0.0, 1.0, 2.0))
        except ArithmeticError:
            return
        if first != second and math.isclose(first + third, 2 * second, rel_tol=1e-9, abs_tol=1e-9):
            yield first / (first - second)


def _advanced(ode: Ode, state: State, time: float, inside: bool = True) -> State | None:
    """By a Runge-Kutta step. None if that is too coarse, or does not end `inside` the domain."""
    try:
        ahead = _runge_kutta(ode)(state, time)
    except ArithmeticError:
        return None
    return ahead if ahead and (not inside or _holds(ode.domain, ahead, 0)) else None


def _landed(ode: Ode, state: State, name: str) -> State | None:
    """The state at which the variable is zero, if that is a moment away."""
    ahead = state
    for _ in range(3):
        rate = _function(dict(ode.rates)[name])(ahead)
        if (
            not rate
            or abs(time := -ahead[name] / rate) > 1e-3
            or not (ahead := _advanced(ode, ahead, time, False) or {})
        ):
            return None
    return ahead if _holds(ode.domain, ahead := ahead | {name: 0.0}, 0) else None


def _is_solved(ode: Ode) -> bool:
    """Whether no variable drives itself, so that a Runge-Kutta step is exact or nearly."""
    left = dict(ode.rates)
    while ready := [name for name, rate in left.items() if names_in(rate).isdisjoint(left)]:
        left = {name: rate for name, rate in left.items() if name not in ready}
    return not left


def _holds(formula: Formula, state: State, room: float) -> bool:
    """Each comparison needs so much `room`, for its size; one with no arithmetic needs none."""
    try:
        return bool(_test(formula, room)(state))
    except ArithmeticError:
        return False


_names = cache(names)


@cache
def _gap(atom: Compare) -> Any:
    return _function(gap(atom))


@cache
def _function(term: Term) -> Any:
    return _compiled(f"def f(s): return {_text(term)}")


@cache
def _test(formula: Formula, room: float) -> Any:
    def text(part: Formula) -> str:
        if isinstance(part, And | Or):
            word = " and " if isinstance(part, And) else " or "
            return f"({word.join(map(text, part.parts)) or isinstance(part, And)})"
        if not isinstance(part, Compare) or not is_algebraic(part):
            return str(room <= 0)
        sides = (part.right, part.left) if part.relation in ("<", "<=") else (part.left, part.right)
        distance, relation = f"(a := {_text(sides[0])}) - (b := {_text(sides[1])})", gap_relation(part)
        plain = room == 0 or (room > 0 and all(isinstance(side, Name | Number) for side in sides))
        margin = "0" if plain else f"{room} * (1 + abs(a) + abs(b))"
        if relation in ("=", "!="):
            return f"abs({distance}) {'<= -' if relation == '=' else '>'} {margin}"
        return f"{distance} {relation} {margin}"

    return _compiled(f"def f(s): return {text(formula)}")


@cache
def _runge_kutta(ode: Ode) -> Any:
    lines = ["def f(first, h):", "s = first.copy()"]
    for stage, share in zip("abcd", ("h / 2", "h / 2", "h", ""), strict=True):
        lines += [f"{stage}{k} = {_text(rate)}" for k, (_, rate) in enumerate(ode.rates)]
        for k, (name, _) in enumerate(ode.rates):
            change = f"{share} * {stage}{k}" if share else f"h * (a{k} + 2 * b{k} + 2 * c{k} + d{k}) / 6"
            lines.append(f"s[{name!r}] = first[{name!r}] + {change}")
    if not _is_solved(ode):
        lines += [f"if abs(b{k} - c{k}) > 1e-3 * (abs(b{k}) + 1): return" for k in range(len(ode.rates))]
    return _compiled("\n    ".join([*lines, "return s"]))


def _text(term: Term) -> str:
    if isinstance(term, Name | Number):
        return f"s[{term.name!r}]" if isinstance(term, Name) else f"({float(term.value)!r})"
    parts = list(map(_text, term.arguments))
    if sign := {"+": "+", "*": "*", "/": "/", "^": "**", "pow": "**"}.get(term.operator):
        return f"({sign.join(parts)})"
    return f"{'-' if term.operator == 'neg' else term.operator}({', '.join(parts)})"


def _compiled(source: str) -> Any:
    scope: dict[str, Any] = {"sin": math.sin, "cos": math.cos, "exp": math.exp}
    exec(source, scope)
    return scope["f"]
