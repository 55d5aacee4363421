"""A validated enclosure of the solution of an ODE: Moore's interval Taylor method.

Each step first finds a box that Picard's operator maps into itself, so that a solution exists for the whole
step and stays in the box. The Taylor polynomial at the start of the step then encloses that solution, once
its last coefficient is taken over the box (Lagrange's remainder).
"""

import bisect
import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from bmc.hybrid.semantics.taylor import Series, Taylor, value_at
from bmc.hybrid.semantics.truth import combined, decided, ratio, satisfies
from encoders.hybrid.logic.formulas import gap
from encoders.hybrid.logic.intervals import Interval, Real, State, bounds, enclose, middle, product, signs
from encoders.hybrid.logic.syntax import Compare, Formula, Quantified, Term
from encoders.hybrid.logic.terms import Inexact

_MOST_STEPS = 4000
_MOST_PIECES = 400
_EXACT_ORDER = 4


@dataclass(frozen=True)
class _Step:
    start: Fraction
    length: Fraction
    paths: Mapping[str, Series]
    gaps: Mapping[Compare, Series]


class Enclosure:
    def __init__(
        self,
        rates: Sequence[tuple[str, Term]],
        watched: Iterable[Compare],
        start: State,
        until: Fraction,
        order: int,
    ) -> None:
        """A step's error is about 2^(-5*order) of the values. Raises `Inexact` if no enclosure is found."""
        self._rates, self._start, self._order = dict(rates), start, order
        self._atoms = list(dict.fromkeys(watched))
        self._taylor = Taylor(rates, map(gap, self._atoms))
        self._tolerance = Fraction(1, 2 ** (5 * order))
        self._steps: list[_Step] = []
        time, length = Fraction(0), until
        state = {name: Interval.of(value) if value else value for name, value in start.items()}
        while time < until:
            if len(self._steps) >= _MOST_STEPS:
                raise Inexact(f"the enclosure of a motion needs more than {_MOST_STEPS} steps")
            self._steps.append(step := self._step(state, time, min(length, until - time)))
            state |= {name: value_at(path, Interval.of(step.length)) for name, path in step.paths.items()}
            time, length = time + step.length, 2 * step.length

    def at(self, time: Real) -> dict[str, Real]:
        low, high = bounds(time)
        first, last = (bisect.bisect(self._steps, t, key=lambda step: step.start) - 1 for t in (low, high))
        spans = [(step, _span(step, low, high)) for step in self._steps[first : last + 1]]
        moved = {x: Interval.hull(*(value_at(s.paths[x], span) for s, span in spans)) for x in self._rates}
        return {**self._start, **moved}

    def stays(
        self, domain: Formula, duration: Real, equal: Sequence[Compare], ending: Mapping[Compare, list[int]]
    ) -> bool:
        """Whether a formula of watched comparisons, true at the start, stays true. May raise `Inexact`.

        The sides of the comparisons in `equal` are equal at the start. `ending` has the signs that some gaps
        are known to have from the least value of `duration` to the true one.
        """
        low, high = bounds(duration)
        flat = self._leading_zeros(equal)
        pieces = [(s, max(s.start, low), min(s.start + s.length, high), ending) for s in self._steps]
        pieces += [(step, step.start, min(step.start + step.length, low), {}) for step in self._steps]
        for step, begin, end, given in pieces:
            pending, count = [(begin, end)] * (begin < end), 0
            while pending:
                begin, end = pending.pop()
                truth = partial(_truth, step, _span(step, begin, end), given, {} if step.start else flat)
                try:
                    if not combined(domain, truth):
                        return False
                except Inexact:
                    if (count := count + 1) > _MOST_PIECES:
                        raise
                    if self._is_outside(domain, half := (begin + end) / 2) and half <= low:
                        return False
                    pending += [(begin, half), (half, end)]
        return True

    def _is_outside(self, domain: Formula, time: Fraction) -> bool:
        try:
            return not satisfies(domain, self.at(time))
        except Inexact:
            return False

    def _leading_zeros(self, equal: Sequence[Compare]) -> dict[Compare, int]:
        """For a start on the edge of the domain: how many Taylor coefficients are exactly zero."""
        try:
            found = self._taylor.expanded(self._start, _EXACT_ORDER)[len(self._rates) :]
        except Inexact:
            return {}
        counts = {}
        for atom, series in zip(self._atoms, found, strict=True):
            series[0] = Fraction(0) if any(ratio(atom, other) for other in equal) else series[0]
            counts[atom] = next((k for k, value in enumerate(series) if value), _EXACT_ORDER)
        return counts

    def _step(self, state: State, time: Fraction, length: Fraction) -> _Step:
        """Shortened until its error is small. At a kink of `abs`, `min` or `max`, it is of first order."""
        scale = max([Fraction(1), *(abs(middle(state[name])) for name in self._rates)])
        if any(high - low > scale / 100 for low, high in (bounds(state[name]) for name in self._rates)):
            raise Inexact("the enclosure of a motion grows too wide")
        for order, least in ((self._order, self._tolerance), (1, self._tolerance**3)):
            while length**2 > least:
                with contextlib.suppress(Inexact, ZeroDivisionError):
                    if found := self._tried(state, length, order, self._tolerance * scale):
                        gaps = dict(zip(self._atoms, found[len(self._rates) :], strict=True))
                        return _Step(time, length, dict(zip(self._rates, found, strict=False)), gaps)
                length /= 2
        raise Inexact("the solution of an ODE cannot be enclosed for as long as the run needs")

    def _tried(self, state: State, length: Fraction, order: int, error: Fraction) -> list[Series] | None:
        if (box := self._box(state, Interval.hull(0, length))) is None:
            return None
        if order == 1:
            paths = [[state[name], enclose(rate, box)] for name, rate in self._rates.items()]
            return [*paths, *([enclose(gap(atom), box)] for atom in self._atoms)]
        last = [series[-1] for series in self._taylor.expanded(box, order)]
        if any((high - low) * length**order > error for low, high in map(bounds, last[: len(self._rates)])):
            return None
        first = self._taylor.expanded(state, order - 1)
        return [[*series, remainder] for series, remainder in zip(first, last, strict=True)]

    def _box(self, state: State, span: Interval) -> State | None:
        def image(box: State) -> dict[str, Interval]:
            return {name: span * enclose(rate, box) + state[name] for name, rate in self._rates.items()}

        reach, room = image(state), Interval.hull(-self._tolerance, self._tolerance)
        for _ in range(len(self._rates) + 2):
            wider = {name: value + (value - value) * Fraction(1, 4) + room for name, value in reach.items()}
            reach = image({**state, **wider})
            if all(reach[name] in wider[name] for name in reach):
                return {**state, **reach}
        return None


def _span(step: _Step, low: Fraction, high: Fraction) -> Interval:
    """The part of a stretch of time that falls in the step, counted from its start."""
    return Interval.hull(max(low - step.start, Fraction(0)), min(high - step.start, step.length))


def _truth(
    step: _Step,
    span: Interval,
    known: Mapping[Compare, list[int]],
    flat: Mapping[Compare, int],
    atom: Compare | Quantified,
) -> bool:
    """Of a comparison all through a span of a step."""
    assert isinstance(atom, Compare)
    if atom in known:
        return decided(atom, known[atom])
    series = step.gaps[atom]
    if zeros := min(flat.get(atom, 0), len(series) - 1):
        return decided(atom, [*signs(value_at(series[zeros:], span)), *[0] * (not span.low)])
    slope = value_at([product(value, Fraction(k)) for k, value in enumerate(series)][1:], span)
    if 0 in signs(slope):
        return decided(atom, signs(value_at(series, span)))
    return decided(atom, signs(Interval.hull(*(value_at(series, end) for end in bounds(span)))))
