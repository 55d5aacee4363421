"""Judging one step from its readings, in exact arithmetic and with no solver."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

from bmc.hybrid.model import Model, Values
from bmc.hybrid.modelplex.error_search import proposed_errors
from encoders.hybrid.logic.syntax import Formula
from encoders.hybrid.logic.terms import value_of
from encoders.hybrid.modelplex.conditions import Margin
from encoders.hybrid.modelplex.history import Tracking, tracking_of
from encoders.hybrid.modelplex.tolerance import (
    MOST_BRANCHES,
    Acceptance,
    Branch,
    TooManyBranches,
    acceptance_of,
)


def acceptance(model: Model, monitor: Formula, errors: Values) -> Acceptance:
    with _limited(model):
        return acceptance_of(model.assumptions, monitor, errors)


def tracking(model: Model, monitor: Formula, errors: Values) -> Tracking | None:
    """`monitor` may mention unmeasured variables."""
    with _limited(model):
        return tracking_of(monitor, model.state, errors, model.unmeasured)


@contextmanager
def _limited(model: Model) -> Iterator[None]:
    try:
        yield
    except TooManyBranches:
        raise model.error(
            f"with uncertain readings, the monitor has more cases than the limit of {MOST_BRANCHES:,}; "
            "give no tolerance to readings that are exact, such as modes"
        ) from None


def judged(monitor: Acceptance, readings: Values) -> tuple[bool, Margin]:
    """Whether the step is accepted, and its margin."""
    accepted, margin = monitor.conditions.judged(readings)
    if accepted and monitor.branches is not None and not any(fits(b, readings) for b in monitor.branches):
        return False, min(margin, Fraction(0))
    return accepted, margin


def fits(branch: Branch, readings: Values) -> bool:
    """Whether errors are found with which the readings satisfy the branch."""

    def values(errors: Sequence[Any]) -> Values:
        return {**readings, **dict(zip(branch.unknowns, errors, strict=True))}

    def aims(errors: Sequence[Any]) -> list[Fraction]:
        given = values(errors)
        return [value_of(aim.term, given) for aim in branch.aims]

    proposals = proposed_errors(aims, [aim.width for aim in branch.aims], len(branch.unknowns))
    try:
        return branch.near.accepts(readings) and any(branch.check.accepts(values(e)) for e in proposals)
    except ZeroDivisionError:
        return False
