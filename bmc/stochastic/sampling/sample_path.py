"""One of the sampled paths, drawn again by the plain simulator and written as a trace."""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from bmc.engines.budget import Budget
from bmc.errors import InternalError
from bmc.result import Result, Verdict
from bmc.stochastic.sampling.sampler import Sampler
from bmc.stochastic.semantics.formula import Stay, Threshold, outcome
from bmc.stochastic.semantics.trace import Example

# Entries of a trace, plus the work of drawing it. A path that shows a violation is worth more.
_EFFORT = {Verdict.VIOLATED: 1_000_000, Verdict.HOLDS: 40_000, Verdict.MEASURED: 40_000}


class Unrepeatable(InternalError):
    """A path had another outcome when it was drawn again."""


def with_sample_path(
    result: Result, sampler: Sampler[Any], operator: int, number: int, expected: bool, budget: Budget
) -> Result:
    system, path = sampler.system, sampler.property.path(operator)
    names = system.row(system.initial).keys()
    limit = max(2, _EFFORT[result.verdict] // (len(names) + system.size))
    example = Example[Any](operator, path, expected)
    stays, nested = example.stays, example.nested

    def recorded(source: Iterable[Stay[Any]]) -> Iterator[Stay[Any]]:
        for stay in itertools.islice(source, limit):
            budget.check()
            stays.append(stay)
            yield stay
            if expected == path.negated and system.known_caught(path, stay.state):
                example.caught = True
                return

    def verdict(state: object, inner: Threshold) -> bool | None:
        if (answer := sampler.verdict(inner, state, budget)) is not None:
            nested.append({"step": len(stays) - 1, "operator": inner.number, "answer": answer})
        return answer

    drawn = system.stays(system.initial, sampler.key(operator, system.initial), number)
    found = outcome(path, recorded(drawn), partial(sampler.holds, verdict))
    if found != expected and (found is not None or (len(stays) < limit and not example.caught)):
        raise Unrepeatable(f"path {number} of {path.text} has another outcome when it is drawn again")
    example.settled = found is not None
    return example.added_to(result, "sample path", system.row, system.has_time)
