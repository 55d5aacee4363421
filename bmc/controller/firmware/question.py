"""A property as a run to look for, and as a claim to prove. Checks, replay and certificates share these.

For any property but `overflow`, an integer that overflows wraps, as it does in the processor. A run that
meets something with no defined result, such as an index out of range, ends there and decides nothing.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from bmc.certificates.ranges.certificate import Claim
from bmc.controller.firmware.machine.signals import Hazard
from bmc.controller.firmware.model import Firmware
from bmc.controller.semantics.goals import ErrorOver, Faults, Goal, Outside
from bmc.controller.semantics.run import Run
from encoders.controller.datapath import Datapath, Fault
from encoders.controller.difference import error_of, needed_by, with_errors, with_roundings_apart
from encoders.controller.domains.intervals import Interval

OVERFLOW, ASSERTION, ERROR, RESPONSE = "overflow", "assertion", "quantization-error", "response"
LIMIT_CYCLE, STABILITY = "limit-cycle", "stability"
PROPERTIES = (OVERFLOW, ASSERTION, ERROR, RESPONSE, LIMIT_CYCLE, STABILITY)
_NO_LIMIT = Fraction(2) ** 1024


@dataclass(frozen=True)
class _FirstFault(Faults):
    """A run's first fault is one of these."""

    wanted: frozenset[str] = frozenset()

    def first(self, run: Run) -> int | None:
        return run.first_fault[0] if run.first_fault and run.first_fault[1] in self.wanted else None

    def size(self, run: Run) -> Fraction:
        return Fraction(0 if run.first_fault is None else 1 if self.first(run) is None else 2)


def before_any_fault(run: Run) -> Run | None:
    if run.first_fault is None:
        return run
    return run.until(run.first_fault[0] - 1) if run.first_fault[0] else None


class _Error(ErrorOver):
    def first(self, run: Run) -> int | None:
        return None if (part := before_any_fault(run)) is None else super().first(part)

    def size(self, run: Run) -> Fraction:
        return Fraction(0) if (part := before_any_fault(run)) is None else super().size(part)


class _Outside(Outside):
    def first(self, run: Run) -> int | None:
        return None if (part := before_any_fault(run)) is None else super().first(part)

    def size(self, run: Run) -> Fraction:
        return -2 * _NO_LIMIT if (part := before_any_fault(run)) is None else super().size(part)


class Question:
    def __init__(self, model: Firmware, name: str, limit: Fraction | None = None) -> None:
        """`limit` replaces the model's limit on the error."""
        self.model, self.name, self.hazards = model, name, model.hazards
        self.limit = model.error_limit if limit is None else limit
        self.is_compared = name == ERROR and model.compared is not None
        self._whole = model.compared if model.compared and self.is_compared else model.datapath

    def _unchecked(self, hazards: tuple[Hazard, ...]) -> Datapath:
        names = {name for name, site in self.hazards.items() if site.hazard in hazards}
        nodes = (node for node in self._whole.nodes if not (node.name in names and isinstance(node, Fault)))
        return replace(
            self._whole, nodes=tuple(replace(n, checked=False) if n.name in names else n for n in nodes)
        )

    @cached_property
    def datapath(self) -> Datapath:
        """To run. Each of its faults either violates the property or ends the run."""
        return (
            self._whole
            if self.name == OVERFLOW
            else self._unchecked(tuple(h for h in Hazard if h.has_result))
        )

    @cached_property
    def goal(self) -> Goal:
        if self.name in (OVERFLOW, ASSERTION):
            return _FirstFault(None, self._of_category(self.name))
        if self.name == RESPONSE or self.is_compared:
            return _Outside(self._bands(self.datapath.outputs))
        return _Error(self.limit)

    def _of_category(self, category: str) -> frozenset[str]:
        return frozenset(name for name, site in self.hazards.items() if site.hazard.category == category)

    def _bands(self, names: tuple[str, ...]) -> dict[str, Interval]:
        if self.name == RESPONSE:
            assert self.model.response_limit is not None
            return dict.fromkeys(names, self.model.response_limit)
        most = _NO_LIMIT if self.limit is None else self.limit
        return dict.fromkeys(names, (-most, most)) if self.name == ERROR else {}

    @property
    def can_wrap(self) -> bool:
        """Whether there is a second claim to try, in which integers overflow."""
        return self.name != OVERFLOW and any(site.hazard in _WRAPS for site in self.hazards.values())

    def claim(self, wraps: bool = False) -> Claim:
        """Unless `wraps`, it claims too that nothing overflows, which is often easier to show."""
        datapath = with_roundings_apart(
            self._unchecked(_WRAPS) if wraps and self.name != OVERFLOW else self._whole
        )
        watched = datapath.outputs
        if self.name == ERROR and not self.is_compared:
            datapath, watched = with_errors(datapath), tuple(map(error_of, watched))
        bands = self._bands(watched)
        checked = [
            node.name for node in datapath.nodes if node.name.split()[0] in self.hazards and node.checked
        ]
        shown = [node.name for node in datapath.nodes if node.name.startswith("unclamped ")]
        datapath = needed_by(
            datapath, [*checked, *bands, *shown, *(datapath.outputs if self.name == LIMIT_CYCLE else ())]
        )
        return Claim(datapath, bands, frozenset() if self.name == ASSERTION else self._of_category(ASSERTION))


_WRAPS = (Hazard.SIGNED, Hazard.NARROWING, Hazard.CONSTANT)
