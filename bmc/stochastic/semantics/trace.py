"""A path written as a trace, with what `replay` needs to recheck it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from bmc.result import Result, Trace
from bmc.stochastic.semantics.formula import Path, Stay
from bmc.stochastic.semantics.system import column

S = TypeVar("S")

_WIDEST_TABLE = 6


@dataclass
class Example(Generic[S]):
    """A path on which an operator's path formula has the `expected` outcome."""

    operator: int
    path: Path
    expected: bool
    stays: list[Stay[S]] = field(default_factory=list)
    nested: list[dict[str, int]] = field(default_factory=list)
    """The verdicts of nested operators on the way: `step`, `operator` and `answer`."""
    settled: bool = True
    """Whether these stays alone give the outcome."""
    caught: bool = False
    """If not, whether they end where the target is out of reach. Else the path was cut."""

    def added_to(
        self, result: Result, title: str, row: Callable[[S], Mapping[str, str]], has_time: bool
    ) -> Result:
        stays, names = self.stays, row(self.stays[0].state).keys()
        time, event = column("time", names), column("event", names)
        steps = [
            {
                **({time: repr(stay.entry)} if has_time else {}),
                **({event: stay.event} if stays[-1].event else {}),
                **row(stay.state),
            }
            for stay in stays
        ]
        leaves = stays[-1].exit
        note = f"{'satisfies' if self.expected else 'does not satisfy'} {self.path.text}"
        if self.caught:
            note += "; no state that it can still reach would change that"
        elif not self.settled:
            note = f"the first {len(stays):,} states of a path that {note}"
        elif leaves == math.inf:
            note += "; its last state lasts for ever"
        elif has_time:
            note += f"; its last state lasts until {leaves:.6g}"
        trace = Trace(
            title,
            steps,
            marked=len(steps) - 1 if self.settled else None,
            note=note,
            layout="table" if len(names) <= _WIDEST_TABLE else "changes",
        )
        described = {
            "operator": self.operator,
            "satisfied": self.expected if self.settled else None,
            "leaves": None if leaves == math.inf else repr(leaves),
            "nested": self.nested,
        }
        return replace(result, traces=[trace], evidence={**result.evidence, "path": described})
