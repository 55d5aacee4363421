"""The entries of a report (each model's heading, then its results and problems), and its exit status."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeAlias

from bmc.errors import InputError, InternalError
from bmc.result import Result, Verdict


class Status(IntEnum):
    """The exit status of the command line."""

    OK = 0
    VIOLATED = 1
    BAD_INPUT = 2
    UNKNOWN = 3
    OUR_FAULT = 4
    INTERRUPTED = 130
    OUTPUT_CLOSED = 141


_GRAVEST_FIRST = (Status.OUR_FAULT, Status.BAD_INPUT, Status.VIOLATED, Status.UNKNOWN)


@dataclass(frozen=True)
class Heading:
    model: str
    facts: Sequence[str] = ()


@dataclass(frozen=True)
class Problem:
    """Why a model, or one of its properties, got no verdict."""

    model: str
    error: InputError | InternalError
    property: str | None = None
    """Set if only this property is refused, and the model's others are still checked."""

    @classmethod
    def of(cls, model: str, error: InputError | InternalError) -> "Problem":
        """In a batch, an error that names no file must still say which model it is about."""
        if isinstance(error, InputError) and error.file is None:
            error = InputError(error.message, model)
        return cls(model, error)

    def __str__(self) -> str:
        if isinstance(self.error, InputError):
            return str(self.error)
        return f"{self.model}: internal error, please report it: {self.error}"


Entry: TypeAlias = Heading | Result | Problem


def status_of(entry: Entry) -> Status:
    if isinstance(entry, Problem):
        return Status.BAD_INPUT if isinstance(entry.error, InputError) else Status.OUR_FAULT
    if isinstance(entry, Result):
        return {Verdict.VIOLATED: Status.VIOLATED, Verdict.UNKNOWN: Status.UNKNOWN}.get(
            entry.verdict, Status.OK
        )
    return Status.OK


def gravest(statuses: Iterable[Status]) -> Status:
    seen = set(statuses)
    return next((status for status in _GRAVEST_FIRST if status in seen), Status.OK)
