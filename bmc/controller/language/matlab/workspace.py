"""What a script leaves behind: its variables, and what each was computed from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from bmc.controller.language.matlab.values import ScriptError, Skipped, Value
from bmc.errors import InputError, suggest
from bmc.source import Source

T = TypeVar("T")

NO_POLES = "1"
"""Stands for a denominator and its name, as in `filter(b, 1, x)`."""


@dataclass(frozen=True, eq=False)
class Origin:
    """One assignment, and the assignments whose values it read."""

    sources: tuple["Origin", ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Variable:
    value: Value
    at: int | None = None
    """Where it was last assigned, in a file that has lines."""
    origin: Origin = field(default_factory=Origin)
    overridden: bool = False
    """Comes from `--set`."""


@dataclass(frozen=True)
class Workspace:
    source: Source
    variables: Mapping[str, Variable]
    used: frozenset[str] = frozenset()
    """The names that the script itself reads."""
    continuous: frozenset[Origin] = frozenset()
    """The assignments whose values were handed to a function as continuous-time data."""
    filters: tuple[tuple[Value, ...], ...] = ()
    """What the calls of `butter` and its like returned."""

    def __contains__(self, name: str) -> bool:
        return name in self.variables

    def get(self, name: str, convert: Callable[[Value], T]) -> T:
        """A variable as `convert` takes it, or an error at its line."""
        if name not in self.variables:
            raise InputError(f"there is no variable {name}{suggest(name, self.variables)}", self.source.name)
        value = self.variables[name].value
        if isinstance(value, Skipped):
            raise value.refusal(name, self.source, value.at)
        try:
            return convert(value)
        except (ScriptError, OverflowError) as error:
            raise self.error(name, f"{name}: {error}") from None

    def optional(self, name: str, convert: Callable[[Value], T]) -> T | None:
        return self.get(name, convert) if name in self.variables else None

    def error(self, name: str, message: str) -> InputError:
        """An error at the place where this variable got its value."""
        variable = self.variables.get(name)
        if variable and variable.overridden:
            return InputError(f"{message} (given by --set)", self.source.name)
        if variable and variable.at is not None:
            return self.source.error(message, variable.at)
        return InputError(message, self.source.name)


def ancestry(origins: Iterable[Origin]) -> set[Origin]:
    """These assignments, and all that went into them."""
    found, pending = set(), list(origins)
    while pending:
        if (origin := pending.pop()) not in found:
            found.add(origin)
            pending += origin.sources
    return found
