"""Options, each declared once: the command line, the library and saved files all read these declarations."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from bmc.errors import InputError, suggest

DEFAULT_BOUND = 20
MAX_BOUND = 100_000


@dataclass(frozen=True)
class Option:
    """How a field of an options class appears to users."""

    help: str
    flags: tuple[str, ...] = ()
    """By default, the field's name with dashes."""
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    least: float = -math.inf
    most: float = math.inf
    commands: tuple[str, ...] = ()
    """The commands that take it; by default, all that read a model."""
    attach: bool = False
    """Names a file that is read with the model and arrives in `Inputs.attached`."""
    in_place: bool = False
    """Names a file that the job itself streams or writes, so the job stays on the caller's machine."""
    saved: bool = True
    """Bears on what a result means, and so is stored with a counterexample."""


def about(help: str, *flags: str, **more: Any) -> dict[str, Option]:
    """The `metadata` of an option's field."""
    return {"option": Option(help, flags, **more)}


@dataclass(frozen=True, kw_only=True)
class CommonOptions:
    """Field types are limited to bool, int, float, str, a path, `Sequence[str]` and `Mapping[str, ...]`."""

    bound: int | None = field(
        default=None,
        metadata=about(
            "Ask only about the first K steps. Without it, the question is about all time.",
            "--bound",
            "--x-size",
            metavar="K",
            least=0,
            most=MAX_BOUND,
        ),
    )
    properties: Sequence[str] = field(
        default=(),
        metadata=about("A property's name or formula. May be repeated.", "--property", metavar="PROPERTY"),
    )
    spec: str | os.PathLike[str] | None = field(
        default=None, metadata=about("A file of properties.", metavar="FILE", attach=True)
    )
    settings: Mapping[str, Any] = field(
        default_factory=dict,
        metadata=about("Set a value of the model. May be repeated.", "--set", metavar="NAME=VALUE"),
    )
    engine: str = field(
        default="auto",
        metadata=about(
            "auto, or one alone: smt; bdd for SMV models and automata; explicit for automata; "
            "exact or sampling for stochastic models.",
            metavar="NAME",
            saved=False,
        ),
    )
    timeout: float = field(
        default=60.0,
        metadata=about("Seconds for each property.", metavar="SECONDS", least=0.001, most=1e7, saved=False),
    )
    jobs: int | None = field(
        default=None,
        metadata=about(
            "Processes to use (default: one a core).", metavar="N", least=1, most=1024, saved=False
        ),
    )
    memory: int | None = field(
        default=None, metadata=about("Megabytes for each job.", metavar="MB", least=1, saved=False)
    )
    cluster: str | None = field(
        default=None, metadata=about("Run the jobs on this Dask scheduler.", metavar="ADDRESS", saved=False)
    )
    certificate: str | os.PathLike[str] | None = field(
        default=None,
        metadata=about(
            "Save the certified proofs, for `bmc replay`.", metavar="FILE", commands=("check",), saved=False
        ),
    )
    language: str | None = field(
        default=None, metadata=about("The language to write.", choices=("c", "python"), commands=("emit",))
    )
    name: str | None = field(
        default=None, metadata=about("The prefix of generated names.", metavar="NAME", commands=("emit",))
    )

    @property
    def depth(self) -> int:
        """The bound; without one, how far a search looks first."""
        return DEFAULT_BOUND if self.bound is None else self.bound

    def __post_init__(self) -> None:
        for entry in fields(self):
            value, option = getattr(self, entry.name), entry.metadata["option"]
            if entry.default == ():
                object.__setattr__(self, entry.name, (value,) if isinstance(value, str) else tuple(value))
            elif value is not None:
                object.__setattr__(self, entry.name, value := python_number(value))
                _validate(flag_of(entry.name, option), value, option)


def python_number(value: Any) -> Any:
    """A NumPy number as Python's own; anything else as it is."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def flag_of(name: str, option: Option) -> str:
    return option.flags[0] if option.flags else "--" + name.replace("_", "-")


def _validate(flag: str, value: object, option: Option) -> None:
    if option.choices and value not in option.choices:
        hint = suggest(str(value), option.choices)
        raise InputError(f"{flag} takes {', '.join(option.choices)}, not {value!r}{hint}")
    if isinstance(value, int | float) and not option.least <= value <= option.most:
        upper = f" and at most {option.most:g}" if option.most < math.inf else ""
        raise InputError(f"{flag} must be at least {option.least:g}{upper}, not {value}")
