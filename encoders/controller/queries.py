"""The formulas of a datapath. Each is satisfiable if the property can fail.

`over_the_reals` may be satisfiable when it cannot, so only `unsat` says anything. The others are exact: in
bit-vectors, or in integers, which with a plant are the only choice.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from pysmt.environment import Environment
from pysmt.typing import REAL

from encoders.controller.certificate import Obligation, Ranges
from encoders.controller.datapath import Datapath, Kind
from encoders.controller.formats import Value
from encoders.controller.integers import BitVectors, Flag, Integers, Number, Theory, narrowed
from encoders.controller.simulate import IdealSystem, State, Stimulus, store
from encoders.transition.system import Term


def over_the_reals(datapath: Datapath, obligations: Iterable[Obligation]) -> list[Term]:
    """One variable for each input and for the roundings of each node, scaled to [-1, 1]."""
    terms = Environment().formula_manager
    variables = [terms.Symbol(_symbol("into_" + name), REAL) for name in datapath.columns]
    failures = []
    for obligation in obligations:
        products = [terms.Times(terms.Real(w), variables[c]) for c, w in obligation.form.weights.items()]
        value = terms.Plus(terms.Real(obligation.form.constant), *products)
        failures.append(
            (terms.GE if obligation.strict else terms.GT)(value, terms.Real(obligation.threshold))
        )
    boxes = [terms.And(terms.LE(terms.Real(-1), v), terms.LE(v, terms.Real(1))) for v in variables]
    return [*boxes, terms.Or(failures)]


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


def theories(datapath: Datapath) -> tuple[type[Theory], ...]:
    return (Integers,) if datapath.has_plant else (BitVectors, Integers)


def overflow_query(datapath: Datapath, theory: Theory, samples: int, ranges: Ranges | None) -> Query:
    """Something overflows within `samples`. The `ranges`, if any, must hold up to a run's first overflow.

    What follows that one is of no interest, so no store needs its wrap or its saturation.
    """
    unrolling = _Unrolling(datapath, theory, ranges, until_overflow=True)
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

    The ideal output is written directly in the inputs. Unless `exact`, its long weights are cut short and the
    limit is eased to match, so a solution may fall short of the limit by a thousandth of a step.
    """
    unrolling = _Unrolling(datapath, theory, ranges)
    inputs = unrolling.from_the_start(max(at) + 1)
    free, impulses = IdealSystem(datapath).responses(len(inputs))
    size = sum(max(abs(entry.least), abs(entry.most)) for entry in datapath.inputs)
    failures: list[Flag | bool] = []
    for k in at:
        for row, name in enumerate(datapath.outputs):
            pairs = [(h[k - j][row], inputs[j][i]) for j in range(k + 1) for i, h in enumerate(impulses)]
            pairs.append((free[k][row], 1))
            output = unrolling.samples[k][name]
            if datapath.has_plant:
                error = unrolling.real_sum(
                    [(Fraction(1), output), *((-weight, word) for weight, word in pairs)]
                )
                bounds = [theory.terms.Real(limit), theory.terms.Real(-limit)]
                passes = (theory.terms.GT(error, bounds[0]), theory.terms.LT(error, bounds[1]))
                failures += [Flag(theory, term) for term in passes]
                continue
            scale, slack = math.lcm(*(weight.denominator for weight, _ in pairs)), 0
            if not exact and scale.bit_length() > (enough := (size * (k + 1) + 1).bit_length() + 11):
                scale, slack = 1 << enough, size * (k + 1) + 1
            scaled = scale * output + sum(-round(weight * scale) * word for weight, word in pairs)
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
    signal, terms = datapath.arithmetic.signal, theory.terms
    unrolling = _Unrolling(datapath, theory, ranges, assumed=True)
    box = ranges.spans if ranges else {}
    first = [
        terms.Symbol(_symbol(delay.name), REAL)
        if delay.exact
        else theory.variable(_symbol(delay.name), *box.get(delay.name, (signal.least, signal.most)))
        for delay in datapath.delays
    ]
    states = [first]
    for _ in range(max(periods)):
        states.append(unrolling.step(states[-1], [0] * len(datapath.inputs)))

    def same(left: Sequence[Any], right: Sequence[Any]) -> Term:
        return terms.And(
            terms.Equals(unrolling.real(a), unrolling.real(b)) if delay.exact else theory.equal(a, b)
            for delay, a, b in zip(datapath.delays, left, right, strict=True)
        )

    theory.assertions.append(terms.Not(same(first, [0] * len(first))))
    theory.assertions.append(terms.Or(same(first, states[period]) for period in periods))
    return Query(theory, [first])


def driven_plant_query(
    datapath: Datapath, words: Sequence[Mapping[str, int]], near: Sequence[Fraction]
) -> Query:
    """The plant comes back to a state within a thousandth of a step of `near`, given each sample's words."""
    theory = Integers()
    terms, unrolling = theory.terms, _Unrolling(datapath, theory, None)
    delays = [delay for delay in datapath.delays if delay.exact]
    state = first = [terms.Symbol(_symbol(delay.name), REAL) for delay in delays]
    for sample in words:
        values: dict[str, Any] = {**sample, **{d.name: value for d, value in zip(delays, state, strict=True)}}
        for node in datapath.nodes:
            if node.kind is Kind.EXACT:
                values[node.name] = unrolling.real_sum(
                    (t.coefficient.value, values[t.operand]) for t in node.terms
                )
        state = [values[delay.source] for delay in delays]
    for start, end, guess in zip(first, state, near, strict=True):
        low, high = (terms.Real(guess + Fraction(side, 1000)) for side in (-1, 1))
        theory.assertions += [terms.Equals(start, end), terms.LE(low, start), terms.LE(start, high)]
    return Query(theory, [first])


class _Unrolling:
    """A word is a `Number` or an integer; a value of the plant is a real term."""

    def __init__(
        self,
        datapath: Datapath,
        theory: Theory,
        ranges: Ranges | None,
        assumed: bool = False,
        until_overflow: bool = False,
    ) -> None:
        """If the ranges do not hold of every run, they are `assumed`: the formula demands them."""
        self._datapath, self._theory, self._ranges, self._assumed = datapath, theory, ranges, assumed
        self._until_overflow = until_overflow
        self.samples: list[dict[str, Any]] = []
        self.overflows: list[Flag | bool] = []

    def from_the_start(self, samples: int) -> list[list[Number | int]]:
        state: Sequence[Any] = self._datapath.initial_state
        inputs = [
            [
                self._theory.variable(f"{entry.name}_at_{k}", entry.least, entry.most)
                for entry in self._datapath.inputs
            ]
            for k in range(samples)
        ]
        for words in inputs:
            state = self.step(state, words)
        return inputs

    def step(self, state: Sequence[Any], inputs: Sequence[Number | int]) -> list[Any]:
        datapath, arithmetic = self._datapath, self._datapath.arithmetic
        values = {delay.name: value for delay, value in zip(datapath.delays, state, strict=True)}
        values.update((entry.name, word) for entry, word in zip(datapath.inputs, inputs, strict=True))
        for node in datapath.nodes:
            if node.kind is Kind.EXACT:
                values[node.name] = self.real_sum(
                    (t.coefficient.value, values[t.operand]) for t in node.terms
                )
                continue
            if node.kind is Kind.STORED:
                word, total, overflowed = store(arithmetic, node, values)
                unlimited = arithmetic.rounding.shift(total, arithmetic.store_shift)
            else:
                unlimited = self._rounded(
                    values[node.terms[0].operand], f"{node.name}_at_{len(self.samples)}"
                )
                word = arithmetic.signal.fit(unlimited, arithmetic.overflow)
                overflowed = word != unlimited
            if self._until_overflow:
                word = narrowed(unlimited, arithmetic.signal.least, arithmetic.signal.most)
            if self._ranges is not None:
                if node.name not in self._ranges.excess:
                    word, overflowed = unlimited, False
                if self._assumed:
                    self._theory.demand(word, *self._ranges.spans[node.name])
                word = narrowed(word, *self._ranges.spans[node.name])
            values[node.name] = word
            self.overflows.append(overflowed)
        self.samples.append(values)
        return [values[delay.source] for delay in datapath.delays]

    def real(self, value: Any) -> Term:
        if isinstance(value, int | Fraction):
            return self._theory.terms.Real(value)
        return self._theory.terms.ToReal(value.term) if isinstance(value, Number) else value

    def real_sum(self, products: Iterable[tuple[Fraction, Any]]) -> Term:
        terms = self._theory.terms
        return terms.Plus(terms.Real(0), *(terms.Times(terms.Real(a), self.real(b)) for a, b in products))

    def _rounded(self, value: Any, name: str) -> Any:
        """From its `quarters`."""
        theory, terms = self._theory, self._theory.terms
        halves: Any = theory.variable(_symbol(f"halves_of_{name}"))
        rest = self.real_sum([(Fraction(2), value), (Fraction(-1), halves)])
        theory.assertions += [terms.LE(terms.Real(0), rest), terms.LT(rest, terms.Real(1))]
        sticky = theory.choose(Flag(theory, terms.Equals(rest, terms.Real(0))), 0, 1)
        return self._datapath.arithmetic.rounding.shift(2 * halves + sticky, 2)


def _symbol(name: str) -> str:
    return name.replace("'", "_next").replace("[-", "_ago_").replace("]", "")
