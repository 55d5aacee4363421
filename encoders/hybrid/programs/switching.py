"""A program as a switched system: its ODEs are the modes, and its discrete code says how one follows
another."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from encoders.hybrid.logic.formulas import defined, names
from encoders.hybrid.logic.syntax import (
    TRUE,
    Formula,
    Loop,
    Name,
    Number,
    Ode,
    Program,
    Term,
    loops,
    statements,
    written,
)
from encoders.hybrid.logic.terms import names_in, number
from encoders.hybrid.programs.execution import Execution, Path
from encoders.hybrid.programs.flow import Flow

_MODE = "(mode)"
_START, _ANY = number(-1), number(-2)
_MOST_PATHS = 4096


@dataclass(frozen=True)
class Switch:
    source: int | None
    """None as the program starts."""
    target: int
    path: Path
    """In it, each variable of an ODE stands for its own value as the source's motion ends."""


class NotSwitched(Exception):
    """The program is not such a system."""


def modes_of(program: Program) -> list[Ode]:
    return list(dict.fromkeys(statement for statement in statements(program) if isinstance(statement, Ode)))


def switches_of(program: Program, state: Collection[str]) -> list[Switch]:
    """Every way from the start, or from the end of a motion, into a motion. None may change the `state`."""
    runs = _Switching(modes_of(program), state)
    for end in runs.run(program, [Path().storing({_MODE: _START})]):
        runs.keeps_state(end)
    return runs.switches


class _Switching(Execution):
    def __init__(self, modes: Sequence[Ode], state: Collection[str]) -> None:
        super().__init__(width=_MOST_PATHS, guard=False)
        self._modes = modes
        self._state = state
        self._moving = {name for ode in modes for name, _ in ode.rates}
        self.switches: list[Switch] = []

    def keeps_state(self, path: Path) -> None:
        if changed := [name for name in self._state if path.value(name) != Name(name)]:
            raise NotSwitched(f"the program assigns to {changed[0]}")

    def run(self, program: Program, paths: list[Path]) -> list[Path]:
        if not isinstance(program, Ode):
            return super().run(program, paths)
        return [self._through(program, path) for path in paths]

    def repeat(self, loop: Loop, paths: list[Path]) -> list[Path]:
        if loops(loop.body):
            raise NotSwitched("the program has nested loops")
        others = (name for name in written(loop.body) if name not in self._moving and name not in self._state)
        anywhere = Path().storing({_MODE: _ANY, **{name: self.fresh(name) for name in others}})
        ends = self.run(loop.body, [anywhere])
        if any(end.value(_MODE) == _ANY for end in ends):
            raise NotSwitched("an iteration may have no ODE")
        self.run(loop.body, [*paths, *ends])
        return [*paths, *ends]

    def merged(self, paths: list[Path], width: int | None = None) -> list[Path]:
        if len(paths) > _MOST_PATHS:
            raise NotSwitched("the program has too many paths")
        return paths

    def demand(self, path: Path, term: Term) -> Path:
        if path.at_end(defined(term)) != TRUE:
            raise NotSwitched("an assignment may divide by zero")
        return path

    def evolve(self, ode: Ode, flow: Flow, domain: Formula, path: Path) -> Path:
        raise AssertionError("`run` follows each ODE itself")

    def _through(self, ode: Ode, path: Path) -> Path:
        self.keeps_state(path)
        source, target, domain = path.value(_MODE), self._modes.index(ode), self.condition(ode.domain)
        if source != _ANY and isinstance(source, Number):
            origin = None if source == _START else int(source.value)
            self.switches.append(Switch(origin, target, path.assuming(path.at_end(domain))))
        facts = tuple(fact for fact in path.facts if names(fact).isdisjoint(self._moving))
        store = {
            name: value if names_in(value).isdisjoint(self._moving) else self.fresh(name)
            for name, value in path.store.items()
            if name not in self._moving
        }
        after = Path(facts, {**store, _MODE: number(target)})
        return after.assuming(after.at_end(domain))
