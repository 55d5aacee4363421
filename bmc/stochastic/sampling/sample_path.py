"""One of the sampled paths, drawn again by the plain simulator and written as a trace."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from bmc.engines.budget import Budget
from bmc.errors import InternalError
from bmc.result import Result, Trace, Verdict
from bmc.stochastic.sampling.sampler import Sampler
from bmc.stochastic.semantics.formula import Probability, Stay, outcome
from bmc.stochastic.semantics.system import column

# Entries of a trace, plus the work of drawing it. A path that shows a violation is worth more.
_EFFORT = {Verdict.VIOLATED: 1_000_000, Verdict.HOLDS: 40_000, Verdict.MEASURED: 40_000}
_WIDEST_TABLE = 6


class Unrepeatable(InternalError):
    """A path had another outcome when it was drawn again."""


def with_sample_path(
    result: Result, sampler: Sampler[Any], operator: int, number: int, expected: bool, budget: Budget
) -> Result:
    system, path = sampler.system, sampler.property.paths[operator]
    names = system.row(system.initial).keys()
    limit = max(2, _EFFORT[result.verdict] // (len(names) + system.size))
    stays: list[Stay[Any]] = []
    nested: list[dict[str, int]] = []

    def recorded(source: Iterable[Stay[Any]]) -> Iterator[Stay[Any]]:
        for stay in itertools.islice(source, limit):
            budget.check()
            stays.append(stay)
            yield stay

    def verdict(state: object, inner: Probability) -> bool | None:
        if (answer := sampler.verdict(inner, state, budget)) is not None:
            nested.append({"step": len(stays) - 1, "operator": inner.number, "answer": answer})
        return answer

    drawn = system.stays(system.initial, sampler.key(operator, system.initial), number)
    found = outcome(path, recorded(drawn), partial(sampler.holds, verdict))
    if found != expected and (found is not None or len(stays) < limit):
        raise Unrepeatable(f"path {number} of {path.text} has another outcome when it is drawn again")
    time, event = column("time", names), column("event", names)
    steps = [
        {
            **({time: repr(stay.entry)} if system.has_time else {}),
            **({event: stay.event} if stays[-1].event else {}),
            **system.row(stay.state),
        }
        for stay in stays
    ]
    leaves = stays[-1].exit
    note = f"{'satisfies' if expected else 'does not satisfy'} {path.text}"
    if found is None:
        note = f"the first {limit:,} states of a path that {note}"
    elif leaves == math.inf:
        note += "; its last state lasts for ever"
    elif system.has_time:
        note += f"; its last state lasts until {leaves:.6g}"
    trace = Trace(
        "sample path",
        steps,
        marked=None if found is None else len(steps) - 1,
        note=note,
        layout="table" if len(names) <= _WIDEST_TABLE else "changes",
    )
    described = {
        "operator": operator,
        "satisfied": found,
        "leaves": None if leaves == math.inf else repr(leaves),
        "nested": nested,
    }
    return replace(result, traces=[trace], evidence={**result.evidence, "path": described})
