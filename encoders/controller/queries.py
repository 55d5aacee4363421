"""The formulas of a datapath. Each is satisfiable if the property can fail.

They are exact: in bit-vectors, or in integers, which with a plant are the only choice.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from pysmt.typing import REAL

from encoders.controller.certificate import Ranges
from encoders.controller.datapath import Datapath
from encoders.controller.domains.integers import BitVectors, Flag, Integers, Number, Theory
from encoders.controller.domains.intervals import span_of
from encoders.controller.domains.terms import Terms
from encoders.controller.formats import Value
from encoders.controller.simulate import IdealSystem, State, Stimulus
from encoders.controller.step import step
from encoders.transition.system import Term


@dataclass(frozen=True)
class Query:
    theory: Theory
    unknowns: Sequence[Sequence[Any]]
    """The inputs of each sample; or, for a limit cycle, the one first state."""

    @property
    def assertions(self) -> list[Term]:
        return self.theory.assertions

    @property
    def wanted(self) -> list[Term]:
        return [getattr(v, "term", v) for row in self.unknowns for v in row if not isinstance(v, int)]

    def stimulus(self, values: Mapping[Term, Any]) -> Stimulus:
        return [[int(self._read(unknown, values).numerator) for unknown in row] for row in self.unknowns]

    def state(self, values: Mapping[Term, Any]) -> State:
        return tuple(self._read(unknown, values) for unknown in self.unknowns[0])

    def _read(self, unknown: Any, values: Mapping[Term, Any]) -> Value:
        if isinstance(unknown, Number):
            return self.theory.read(unknown.term, values[unknown.term])
        return unknown if isinstance(unknown, int) else Fraction(values[unknown])


def theories(datapath: Datapath, with_ideal: bool = False) -> tuple[type[Theory], ...]:
    """Those in which its runs can be written exactly."""
    if datapath.has_floats:
        return ()
    return (
        (Integers,)
        if datapath.has_plant or (with_ideal and not datapath.is_linear)
        else (BitVectors, Integers)
    )


def overflow_query(datapath: Datapath, theory: Theory, samples: int, ranges: Ranges | None) -> Query:
    """Something overflows within `samples`. The `ranges`, if any, must hold up to a run's first overflow.

    What follows that one is of no interest, so no store needs its wrap or its saturation.
    """
    unrolling = _Unrolling(datapath, theory, ranges, until_fault=True)
    inputs = unrolling.from_the_start(samples)
    theory.assertions.append(theory.any_of(unrolling.overflows))
    return Query(theory, inputs)


def error_query(
    datapath: Datapath,
    theory: Theory,
    at: Sequence[int],
    limit: Fraction,
    ranges: Ranges | None,
    exact: bool = True,
) -> Query:
    """At one of the samples `at`, an output is more than `limit` steps from the ideal one.

    The ideal output of a linear datapath is written directly in the inputs; any other needs `Integers`.
    Unless `exact`, its long weights are cut short and the
    limit is eased to match, so a solution may fall short of the limit by a thousandth of a step.
    """
    unrolling = _Unrolling(datapath, theory, ranges)
    inputs, domain = unrolling.from_the_start(max(at) + 1), unrolling.domain
    if datapath.is_linear:
        free, impulses = IdealSystem(datapath).responses(len(inputs))
    else:
        ideal = _Unrolling(datapath.ideal, theory, None)
        ideal.run(inputs)
    size = sum(max(-entry.least, entry.most) for entry in datapath.inputs)
    failures: list[Flag | bool] = []
    for k in at:
        for row, (name, unit) in enumerate(zip(datapath.outputs, datapath.output_scales, strict=True)):
            pairs = [(-unit, unrolling.samples[k][name])]
            if datapath.is_linear:
                pairs += [(h[k - j][row], inputs[j][i]) for j in range(k + 1) for i, h in enumerate(impulses)]
                pairs.append((free[k][row], 1))
            else:
                pairs.append((unit, ideal.samples[k][name]))
            if datapath.has_plant or not datapath.is_linear:
                error = domain.sum(*zip(*pairs, strict=True))
                failures += [domain.less(limit, error), domain.less(error, -limit)]
                continue
            scale, slack = math.lcm(*(weight.denominator for weight, _ in pairs)), 0
            if not exact and scale.bit_length() > (enough := (int(size) * (k + 1) + 1).bit_length() + 11):
                scale, slack = unit.denominator << enough, int(size) * (k + 1) + 1
            scaled = sum(-round(weight * scale) * word for weight, word in pairs)
            most = math.floor(limit * scale) - slack
            failures += [theory.less(most, scaled), theory.less(scaled, -most)]
    theory.assertions.append(theory.any_of(failures))
    return Query(theory, inputs)


def cycle_query(
    datapath: Datapath,
    theory: Theory,
    periods: Sequence[int],
    ranges: Ranges | None = None,
) -> Query:
    """With zero input, a state other than zero comes back after one of the `periods`.

    The `ranges` must hold on every cycle.
    """
    terms = theory.terms
    unrolling = _Unrolling(datapath, theory, ranges, assumed=True)
    box = ranges.spans if ranges else {}
    first = [
        terms.Symbol(_symbol(delay.name), REAL)
        if delay.exact
        else theory.variable(_symbol(delay.name), *box.get(delay.name, span_of(delay.type)))
        for delay in datapath.delays
    ]
    states = [first]
    for _ in range(max(periods)):
        states.append(unrolling.step(states[-1], [0] * len(datapath.inputs)))

    def same(left: Sequence[Any], right: Sequence[Any]) -> Term:
        return terms.And(theory.truth(unrolling.domain.equal(a, b)) for a, b in zip(left, right, strict=True))

    theory.assertions.append(terms.Not(same(first, [0] * len(first))))
    theory.assertions.append(terms.Or(same(first, states[period]) for period in periods))
    return Query(theory, [first])


class _Unrolling:
    def __init__(
        self,
        datapath: Datapath,
        theory: Theory,
        ranges: Ranges | None,
        assumed: bool = False,
        until_fault: bool = False,
    ) -> None:
        self._datapath, self._theory = datapath, theory
        spans, excess = (ranges.spans, ranges.excess) if ranges else (None, None)
        self.domain = Terms(theory, spans, excess, assumed, until_fault)
        self.samples: list[dict[str, Any]] = []
        self.overflows: list[Flag | bool] = []

    def from_the_start(self, samples: int) -> list[list[Number | int]]:
        entries = self._datapath.inputs
        inputs = [
            [self._theory.variable(f"{e.name}_at_{k}", e.least, e.most) for e in entries]
            for k in range(samples)
        ]
        self.run(inputs)
        return inputs

    def run(self, inputs: Iterable[Sequence[Any]]) -> None:
        state = list(map(self.domain.constant, self._datapath.initial_state))
        for words in inputs:
            state = self.step(state, words)

    def step(self, state: Sequence[Any], inputs: Sequence[Any]) -> list[Any]:
        result = step(self._datapath, self.domain, state, inputs)
        self.samples.append(result.values)
        self.overflows += result.faults.values()
        return list(result.following)


def _symbol(name: str) -> str:
    return name.replace("'", "_next").replace("[-", "_ago_").replace("]", "")
