"""What a script leaves behind: its variables, what each was computed from, and how each was used."""

import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from bmc.controller.language.matlab.folder import Folder
from bmc.controller.language.matlab.values import Needed, ScriptError, Unknown, Value
from bmc.errors import InputError, suggest

T = TypeVar("T")

NO_POLES = "1"
"""Stands for a denominator and its name, as in `filter(b, 1, x)`."""
SAVE_ADVICE = (
    f"write the finished design from MATLAB or Octave with {Path(__file__).parents[2] / 'bmc_save.m'}"
)

Names = tuple[str, ...]
"""One system or matrix of sections; a numerator and denominator; sections and their gains; or A, B, C, D."""


@dataclass(frozen=True, eq=False)
class Origin:
    """One assignment, and the assignments whose values it read."""

    sources: tuple["Origin", ...] = field(default=(), repr=False)


# These stand among an assignment's sources to say what kind of call went into it.
CLOSED_LOOP = Origin()
REGULATOR = Origin()
ANALOG = Origin()
SAMPLED = Origin()
CHOSEN_STATES = Origin()
"""A transfer function was turned into state space, for which each tool chooses other states."""


@dataclass(frozen=True)
class Variable:
    value: Value
    at: int | None = None
    """Where it was last assigned, in a file that has lines."""
    origin: Origin = field(default_factory=Origin)
    overridden: bool = False
    """Comes from `--set`."""


@dataclass(frozen=True)
class Passing:
    """A discrete system that the script has at one place, and that no variable need hold at its end."""

    at: int
    parts: Mapping[str, Variable]
    """A system, the taps of an FIR filter, or a numerator and a denominator."""
    is_used: bool
    """It runs on a signal, is kept or is part of a loop. Otherwise it is only designed or plotted."""


@dataclass
class Usage:
    """What the script does with its values, which tells what they are."""

    read: set[str] = field(default_factory=set)
    """The names that its calculations read."""
    shown: set[str] = field(default_factory=set)
    """The names that it only plots, prints or hands to an unknown function."""
    cleared: dict[str, int] = field(default_factory=dict)
    """The names that a `clear` of everything removed before anything read them, and where."""
    undefined: dict[str, int] = field(default_factory=dict)
    """The names that were neither variables nor functions when it used them, and where."""
    idle_locals: dict[str, int] = field(default_factory=dict)
    """The variables that a function set and never used, and where."""
    roots: set[str] = field(default_factory=set)
    """The names that hold what `pole`, `tf2zp` or their like returned."""
    asked: list[str] = field(default_factory=list)
    """The names that a caller or the keyboard must supply."""
    returned: Names = ()
    """The results of a file that is a function."""
    continuous: set[Origin] = field(default_factory=set)
    """The assignments whose values were handed to a function as continuous-time data."""
    in_powers_of_z: dict[tuple[Origin, Origin], str] = field(default_factory=dict)
    """Numerators and denominators that a function took in powers of z, and its name."""
    in_positive_loop: set[Origin] = field(default_factory=set)
    designs: list[tuple[Value, ...]] = field(default_factory=list)
    """What the calls of `butter` and its like returned."""
    design_names: dict[Names, Origin] = field(default_factory=dict)
    """The names that those results were assigned to, and the assignment of the last name."""
    filtered: dict[Names, Origin] = field(default_factory=dict)
    """Likewise, the names handed to `filter`, `freqz` and their like as a numerator and a denominator."""
    passing: list[Passing] = field(default_factory=list)


@dataclass(frozen=True)
class Workspace:
    source: Folder
    variables: Mapping[str, Variable]
    usage: Usage = field(default_factory=Usage)
    first_release: bool = False
    """It is read as 0.1.0 read it, to replay a counterexample saved then."""

    def __contains__(self, name: str) -> bool:
        return name in self.variables

    def get(self, name: str, convert: Callable[[Value], T]) -> T:
        """A variable as `convert` takes it, or an error at its line."""
        if name not in self.variables:
            raise InputError(f"there is no variable {name}{suggest(name, self.variables)}", self.source.name)
        value = self.variables[name].value
        if isinstance(value, Unknown):
            raise refusal(name, value, self.source, self.usage)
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
        return self.source.error(message, variable.at if variable else None)

    def ancestry(self, *names: str) -> set[Origin]:
        return ancestry(self.variables[name].origin for name in names if name in self.variables)


def refusal(subject: str, cause: Unknown, source: Folder, usage: Usage) -> Exception:
    """What to raise when `subject` turns out to need an unknown value."""
    if cause.deferred:
        return Needed(cause.at)
    if cause.variable in usage.asked:
        advice = "give " + " ".join(f"--set {name}=VALUE" for name in dict.fromkeys(usage.asked))
    else:
        advice = f"give --set {cause.variable}=VALUE, or {SAVE_ADVICE}" if cause.variable else SAVE_ADVICE
    stop = "" if cause.reason.endswith("?") else "."
    return source.error(f"{cause.reason}{stop} {subject} depends on this: {advice}", cause.at)


def system_option(names: Iterable[str]) -> str:
    """The option that chooses these, as it is typed in a shell."""
    text = ",".join(names)
    return f"--system {text}" if shlex.quote(text) == text else f'--system "{text}"'


def ancestry(origins: Iterable[Origin]) -> set[Origin]:
    """These assignments, and all that went into them."""
    found, pending = set(), list(origins)
    while pending:
        if (origin := pending.pop()) not in found:
            found.add(origin)
            pending += origin.sources
    return found
