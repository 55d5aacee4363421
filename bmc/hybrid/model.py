"""A hybrid system's safety claim, `init -> [program] safe`, as read from an archive."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

from bmc.errors import InputError
from bmc.hybrid.language.archive import listing
from bmc.source import Source
from encoders.hybrid.logic.formulas import both, conjuncts, is_algebraic, names, substitute
from encoders.hybrid.logic.stability import Stability
from encoders.hybrid.logic.syntax import (
    TRUE,
    Block,
    Formula,
    Loop,
    Name,
    Ode,
    Program,
    loops,
    post,
    statements,
    written,
)

Values: TypeAlias = Mapping[str, Fraction]


@dataclass(frozen=True)
class Model:
    name: str
    source: Source
    start: int
    """Where its problem is in the source."""
    variables: tuple[str, ...]
    """Those that it mentions, constants included, in the order of their declaration."""
    settings: Mapping[str, Fraction]
    """The parameters that `--set` has replaced by numbers."""
    init: Formula
    program: Program
    safe: Formula
    candidate: Formula | None = None
    understated: bool = False
    """A diamond stands for only some of its runs, so the claim may be true even if this one is not."""
    stability: Stability | None = None
    """If there is one, this is what the model claims, and not that it is `safe`."""
    part: bool = False
    """It is one of several claims that its entry makes."""

    unmeasured: tuple[str, ...] = ()
    """Variables of which a monitor has no readings."""

    def error(self, message: str) -> InputError:
        return self.source.error(message, self.start)

    @cached_property
    def constants(self) -> tuple[str, ...]:
        changed = set(written(self.program))
        return tuple(name for name in self.variables if name not in changed)

    @cached_property
    def assumptions(self) -> Formula:
        """What a monitor is proved under, and checks."""
        return self.measurable(self.constraints)

    @property
    def unchecked(self) -> Formula:
        """The constraints on unmeasured parameters."""
        return both(
            *(part for part in conjuncts(self.constraints) if part not in conjuncts(self.assumptions))
        )

    def measurable(self, formula: Formula) -> Formula:
        """Its conjuncts that mention nothing unmeasured."""
        hidden = {*self.unmeasured, *map(post, self.unmeasured)}
        return both(*(part for part in conjuncts(formula) if names(part).isdisjoint(hidden)))

    @cached_property
    def constraints(self) -> Formula:
        """What the initial condition says of constants alone, and so is always true."""
        parts = (part for part in conjuncts(self.init) if names(part).issubset(self.constants))
        return both(*filter(is_algebraic, parts))

    @cached_property
    def loop(self) -> Loop | None:
        """The control loop that a monitor follows."""
        found = loops(self.program)
        if found and len(found) > len(loops(found[0])):
            raise self.error("a monitor follows one control loop, but this program has several in turn")
        return found[0] if found else None

    @property
    def claimed(self) -> Formula:
        """What that loop's annotation says of one state, which leaves out any part with `old`."""
        parts = conjuncts(both(*self.loop.claims)) if self.loop else ()
        return both(*(part for part in parts if names(part).issubset(self.variables)))

    @property
    def cycle(self) -> Program:
        """One step of a monitor: the loop's body, or else the whole program."""
        return self.loop.body if self.loop else self.program

    @property
    def safe_between_cycles(self) -> Formula:
        """`safe`, unless it is about the end of something that follows the loop."""
        last = self.program
        while isinstance(last, Block) and last.steps:
            last = last.steps[-1]
        return self.safe if last is self.loop or self.loop is None else TRUE

    @property
    def safe_after_step(self) -> Formula:
        return substitute(
            self.measurable(self.safe_between_cycles), {name: Name(post(name)) for name in self.state}
        )

    @cached_property
    def state(self) -> tuple[str, ...]:
        """The variables that a cycle may change."""
        changed = set(written(self.cycle))
        for name in changed:
            if post(name) in self.variables:
                raise self.error(f"{post(name)} is a monitor's name for {name} after a step; rename it")
        return tuple(name for name in self.variables if name in changed)

    @property
    def measured(self) -> tuple[str, ...]:
        """Of the `state`."""
        return tuple(name for name in self.state if name not in self.unmeasured)

    @property
    def moving(self) -> tuple[str, ...]:
        """The variables of a cycle's ODEs."""
        odes = (statement for statement in statements(self.cycle) if isinstance(statement, Ode))
        return tuple(dict.fromkeys(name for ode in odes for name, _ in ode.rates))

    @property
    def parameters(self) -> tuple[str, ...]:
        """What no cycle changes."""
        return tuple(name for name in self.variables if name not in self.state)

    @property
    def symbols(self) -> tuple[str, ...]:
        """Every name that a monitor may use."""
        return (*self.parameters, *self.state, *map(post, self.state))

    def step(self, before: Values, after: Values) -> dict[str, Fraction]:
        """Two states under the names that a monitor uses."""
        return {**before, **{post(name): after[name] for name in self.state if name in after}}

    def unkept(self, before: Values, after: Values) -> list[str]:
        """The parameters that differ between two states, or from what `--set` gave."""
        sources = (before, after, self.settings)
        fixed = (*self.parameters, *self.settings)
        return [name for name in fixed if len({values[name] for values in sources if name in values}) > 1]


@dataclass(frozen=True)
class Archive:
    """The entries that were asked for."""

    models: tuple[Model, ...]
    refused: tuple[InputError, ...] = ()
    """Why each of the others could not be read."""

    def only(self) -> Model:
        if len({model.start for model in self.models}) == 1 and self.models[0].part and not self.refused:
            # Beside a claim of safety, one that some run reaches a goal has no loop to monitor.
            if len(looping := [m for m in self.models if loops(m.program) and not m.stability]) == 1:
                return looping[0]
            raise self.models[0].error("this problem makes several claims; write the one that is meant alone")
        if len(self.models) + len(self.refused) > 1:
            hint = listing([model.name for model in self.models])
            raise InputError(f"has several entries, so --entry is needed; {hint}", self.models[0].source.name)
        if self.models[0].stability:
            raise self.models[0].error("this problem is about stability, to which only `bmc check` applies")
        return self.models[0]

    def named(self, name: object) -> Model:
        """The entry that saved evidence is about."""
        if len(self.models) + len(self.refused) == 1:
            return self.models[0]
        return {model.name: model for model in self.models}[str(name)]
