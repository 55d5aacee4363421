"""Impulse responses, each value with a rigorous bound on its own error, and a bound on the infinite tail.

The response at lag 1 + i + jL is (C A^i)(A^jL B). Both factors are computed in ball arithmetic on long
integers, by repeated squaring; only their product is in floating point, where the standard bound on a dot
product's error applies. So a million samples cost a few thousand exact products, and errors never compound.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bmc.controller.analysis.finite import Taps, taps
from encoders.controller.certificate import PartialSum
from encoders.controller.datapath import Datapath
from encoders.controller.formats import Float, Format
from encoders.controller.linear import Combination, Linearization

Floats: TypeAlias = NDArray[np.float64]

EPSILON = 2.0**-52
MAX_ENTRIES = 2**22
"""Of one response. Later lags are covered by the tail."""
_MOST_SETTLING_DOUBLINGS = 17
"""No search looks further, and `_tightened` bounds the rest closely."""
_PRECISIONS = (256, 1024)
_MOST_DENSE = 40
_MOST_TAIL_SQUARINGS = 20
_MOST_GRAMIAN_LEVELS = 36
_MOST_GRAMIAN_WORK = 40_000
"""Rows times states cubed: about half a second."""
_LARGEST_BITS = 400
"""Greater numbers count as infinite, so that products of two stay within floating point."""


@dataclass(frozen=True)
class Response:
    """Indexed by lag, row and column. The columns are `Datapath.columns`, then the initial state."""

    values: Floats
    errors: Floats
    """How far the true response may be from `values`."""
    tail: Floats | None
    """A bound on the sum of magnitudes over all later lags, if the response is known to die out."""

    def gains(self, samples: int | None) -> Floats:
        """By row and column, a bound on the sum of magnitudes over so many lags, or with None over all."""
        total = np.abs(self.values[:samples]).sum(axis=0) + self.errors[:samples].sum(axis=0)
        if samples is None or samples > len(self.values):
            total += np.inf if self.tail is None else self.tail
        return total * (1 + (len(self.values) + 8) * EPSILON)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Responses:
    sums: Response
    """Of the sums asked for, with the quantized coefficients."""
    error: Response
    """Of each output less the ideal one."""
    ideal: Response


def responses(datapath: Datapath, sums: Sequence[PartialSum], samples: int) -> Responses:
    """Long enough to cover `samples` and to die out, as far as `MAX_ENTRIES` allows."""
    if (finite := _finite(datapath, sums, samples)) is not None:
        return finite
    quantized, ideal = Linearization(datapath, ideal=False), Linearization(datapath, ideal=True)
    outputs = len(datapath.outputs)
    rows = quantized.outputs + [quantized.sum(part.node, part.start, part.stop) for part in sums]
    most = max(1, MAX_ENTRIES // (len(rows) * (len(datapath.columns) + 1))).bit_length() - 1
    for precision in _PRECISIONS:
        systems = _System(quantized, rows, precision), _System(ideal, ideal.outputs, precision)
        settled = [system.doublings_to_settle(min(most, _MOST_SETTLING_DOUBLINGS)) for system in systems]
        doublings = min(most, max(max(samples - 2, 0).bit_length(), *settled))
        if all(system.is_accurate() for system in systems):
            break
    with np.errstate(all="ignore"):
        fixed, exact = (system.factors(doublings) for system in systems)
        whole, reference = fixed.response(), exact.response()
        error = _difference(fixed, exact, outputs)
        whole, reference = (
            _tightened(whole, systems[:1], doublings),
            _tightened(reference, systems[1:], doublings),
        )
        error = _tightened(error, systems, doublings)
    constants = [term.coefficient for node in datapath.sums for term in node.terms]
    if all(c.value == c.ideal for c in (*constants, *(delay.initial for delay in datapath.delays))):
        # Only roundings can make an error, which the bounds on floating point would obscure.
        driven = [*range(len(datapath.inputs)), -1]
        for part in (error.values, error.errors, *(() if error.tail is None else (error.tail,))):
            part[..., driven] = 0
    tail = None if whole.tail is None else whole.tail[outputs:]
    return Responses(Response(whole.values[:, outputs:], whole.errors[:, outputs:], tail), error, reference)


def _finite(datapath: Datapath, sums: Sequence[PartialSum], samples: int) -> Responses | None:
    """None unless every response ends."""
    outputs = [[pair] for pair in zip(datapath.outputs, datapath.output_scales, strict=True)]
    pairs = {
        name: list(zip(datapath.by_name[name].operands, plan.gains, strict=True))
        for name, plan in datapath.accumulations.items()
    }
    asked = [(datapath, pairs[part.node.name][part.start : part.stop]) for part in sums]
    rows: list[Taps] = []
    for graph, weights in (*asked, *((g, output) for g in (datapath, datapath.ideal) for output in outputs)):
        if (found := taps(graph, weights)) is None:
            return None
        rows.append(found)
    inputs, columns = {entry.name for entry in datapath.inputs}, datapath.columns
    ours, split = rows[len(sums) :], len(outputs)
    ideal = [{key: weight for key, weight in row.items() if key[1] in inputs} for row in ours[split:]]
    errors = [
        {key: Fraction(a.get(key, 0) - b.get(key, 0)) for key in a | b}
        for a, b in zip(ours, ideal, strict=False)
    ]
    length = max([1, *(lag for row in rows for lag, _ in row)]) + 1
    length = max(length, min(samples, MAX_ENTRIES // (len(rows) * (len(columns) + 1))))

    def response(chosen: Sequence[Taps]) -> Response:
        values, tiny = np.zeros((2, length, len(chosen), len(columns) + 1))
        for row, weights in enumerate(chosen):
            for (lag, name), weight in weights.items():
                if weight and name in columns:
                    at = lag, row, columns[name]
                    values[at], tiny[at] = weight if abs(weight) < 2**_LARGEST_BITS else np.inf, 2.0**-1000
        return Response(values, np.abs(values) * EPSILON + tiny, np.zeros(values.shape[1:]))

    return Responses(response(rows[: len(sums)]), response(errors), response(ideal))


@dataclass(frozen=True)
class _Ball:
    """The matrices within `radius` of `middle` in every entry, both in units of 2^-precision."""

    middle: NDArray[Any]
    radius: int | None
    """None is infinite."""
    precision: int

    @classmethod
    def of(cls, rows: Sequence[Sequence[Fraction]], precision: int) -> "_Ball":
        words = [[(value.numerator << precision) // value.denominator for value in row] for row in rows]
        return cls(np.array(words, dtype=object), 1, precision)._capped()

    @cached_property
    def row_norm(self) -> int:
        return int(np.abs(self.middle).sum(axis=1).max())

    @cached_property
    def column_norm(self) -> int:
        return int(np.abs(self.middle).sum(axis=0).max())

    @cached_property
    def is_sparse(self) -> bool:
        """As the powers of a matrix of delay lines are."""
        return bool(8 * np.count_nonzero(self.middle) < self.middle.size)

    def __matmul__(self, other: "_Ball") -> "_Ball":
        if len(other.middle) > _MOST_DENSE and other.is_sparse:
            middle = _sparse_product(other.middle.T, self.middle.T).T >> self.precision
        elif len(other.middle) > _MOST_DENSE and self.is_sparse:
            middle = _sparse_product(self.middle, other.middle) >> self.precision
        else:
            middle = self.middle.dot(other.middle) >> self.precision
        if self.radius is None or other.radius is None:
            return _Ball(middle * 0, None, self.precision)
        spread = self.row_norm * other.radius + self.radius * (
            other.column_norm + len(other.middle) * other.radius
        )
        return _Ball(middle, (spread >> self.precision) + 2, self.precision)._capped()

    @classmethod
    def joined(cls, blocks: Sequence[Sequence["_Ball"]]) -> "_Ball":
        radii = [ball.radius for row in blocks for ball in row]
        middle = np.block([[ball.middle for ball in row] for row in blocks])
        return cls(middle, None if None in radii else max(r or 0 for r in radii), blocks[0][0].precision)

    def zeros_beside(self, other: "_Ball") -> "_Ball":
        return _Ball(np.zeros((len(self.middle), len(other.middle)), object), 0, self.precision)

    def part(self, rows: slice, sign: int = 1) -> "_Ball":
        return _Ball(sign * self.middle[rows], self.radius, self.precision)

    def transposed(self) -> "_Ball":
        return _Ball(self.middle.T, self.radius, self.precision)

    def plus(self, other: "_Ball") -> "_Ball":
        radius = None if self.radius is None or other.radius is None else self.radius + other.radius
        return _Ball(self.middle + other.middle, radius, self.precision)

    def minus(self, other: "_Ball") -> "_Ball":
        """The first rows, as many as `other` has, less `other`."""
        return self.part(slice(len(other.middle))).plus(other.part(slice(None), -1))

    def floats(self) -> tuple[Floats, float]:
        one = 1 << self.precision
        # The floor on the radius covers underflow.
        radius = math.inf if self.radius is None else max(2 * self.radius / one, 2.0**-300)
        return (self.middle / one).astype(float), radius

    def norm(self) -> float:
        """A bound on the largest sum of a row's magnitudes."""
        if self.radius is None:
            return math.inf
        return int(self.row_norm + self.middle.shape[1] * self.radius) / (1 << self.precision) * 1.001

    def _capped(self) -> "_Ball":
        if self.radius is None or (self.row_norm + self.radius) >> self.precision + _LARGEST_BITS:
            return _Ball(self.middle * 0, None, self.precision)
        return self


def _sparse_product(sparse: NDArray[Any], dense: NDArray[Any]) -> NDArray[Any]:
    product = np.zeros((len(sparse), dense.shape[1]), object)
    for target, row in zip(product, sparse, strict=True):
        if (used := np.flatnonzero(row)).size:
            target[:] = row[used].dot(dense[used])
    return product


@dataclass(frozen=True)
class _Factors:
    direct: _Ball
    left: list[_Ball]
    """C A^i for i < L."""
    right: list[_Ball]
    """A^jL B for j < J."""
    leap: _Ball
    """A^JL."""

    @cached_property
    def later(self) -> Floats | None:
        """A bound on the sum of |A^JL|^m over m >= 0, entry by entry; None if it is not seen to converge."""
        power = _magnitudes([self.leap])
        total = np.eye(len(power))
        for _ in range(_MOST_TAIL_SQUARINGS):
            if (norm := power.sum(axis=1).max()) < 1e-30:
                return (total + 1e-29 * total.sum(axis=1).max()) * 1.0001  # type: ignore[no-any-return]
            if not norm < 1e100:
                break
            total, power = total + total @ power, power @ power
        return None

    def response(self) -> Response:
        values, errors = _products(_stacked(self.left), _stacked(self.right))
        tail = None
        if self.later is not None:
            # Every later lag is (C A^i) (A^JL)^m (A^jL B) for some m >= 1.
            tail = _magnitudes(self.left) @ self.later @ _magnitudes([self.leap]) @ _magnitudes(self.right)
        return _after(self.direct, values, errors, tail)


def _difference(fixed: _Factors, exact: _Factors, outputs: int) -> Response:
    """Lq Rq - Li Ri as Lq (Rq - Ri) + (Lq - Li) Ri: what nearly cancels is subtracted exactly.

    The tail is split in the same way, with one more part for the difference between the leaps' powers.
    """
    left, radii = _stacked(fixed.left)
    lefts, rights = (
        list(map(_Ball.minus, fixed.left, exact.left)),
        list(map(_Ball.minus, fixed.right, exact.right)),
    )
    first = _products((left[:, :outputs], radii), _stacked(rights))
    second = _products(_stacked(lefts), _stacked(exact.right))
    tail = None
    if fixed.later is not None and exact.later is not None:
        reach, ideal = _magnitudes(fixed.left)[:outputs] @ fixed.later, exact.later @ _magnitudes(exact.right)
        tail = reach @ _magnitudes([fixed.leap]) @ _magnitudes(rights)
        tail += reach @ _magnitudes([fixed.leap.minus(exact.leap)]) @ ideal
        tail += _magnitudes(lefts) @ _magnitudes([exact.leap]) @ ideal
    return _after(fixed.direct.minus(exact.direct), first[0] + second[0], first[1] + second[1], tail)


def _tightened(response: Response, systems: Sequence["_System"], doublings: int) -> Response:
    """With a closer tail where that matters. Of two systems, the response is the first's less the second's.

    The magnitudes of A's powers overstate a tail by millions when poles crowd near 1. But the sum of N
    magnitudes is at most sqrt(N * energy), and the energy of lags N to 2N is v' W v, with v = A^N B and W the
    observability Gramian over N lags. All that cancels does so in the Gramian, exactly.
    """
    rows, states = response.values.shape[1], sum(len(system.power(0).middle) for system in systems)
    known = np.full(response.values.shape[1:], np.inf) if response.tail is None else response.tail
    if (
        rows * states**3 > _MOST_GRAMIAN_WORK
        or (known <= 1e-5 * np.abs(response.values).sum(axis=0) + 1e-60).all()
        or any(system.power(_MOST_GRAMIAN_LEVELS - 1).norm() >= 2.0**-61 for system in systems)
    ):
        return response
    entry = _Ball.joined([[system.entry] for system in systems])
    exits = _Ball.joined([[system.exit.part(slice(rows), (-1) ** i) for i, system in enumerate(systems)]])
    gramians = [(row := exits.part(slice(i, i + 1))).transposed() @ row for i in range(rows)]
    tail = np.zeros(known.shape)
    for level in range(_MOST_GRAMIAN_LEVELS):
        blocks = [system.power(level) for system in systems]
        power = _Ball.joined([[a if a is b else a.zeros_beside(b) for b in blocks] for a in blocks])
        if level >= doublings:
            late = power @ entry
            if power.norm() < 2.0**-60:
                # Every later block of this length is smaller again by that norm.
                sizes = np.sqrt([[2.0**level * states * gramian.norm()] for gramian in gramians])
                tail = np.fmin(known, (tail + sizes * late.norm()) * 1.0001)
                return replace(response, tail=tail) if np.isfinite(tail).all() else response
            energies = [_magnitudes([late.transposed() @ gramian @ late]).diagonal() for gramian in gramians]
            tail += np.sqrt(2.0**level * np.array(energies))
        gramians = [gramian.plus(power.transposed() @ gramian @ power) for gramian in gramians]
    return response


def _magnitudes(balls: Sequence[_Ball]) -> Floats:
    """A bound on the sum of the matrices' magnitudes, entry by entry."""
    middles, radii = _stacked(balls)
    return (np.abs(middles) + radii).sum(axis=0) * (1 + 1e-12)  # type: ignore[no-any-return]


def _after(direct: _Ball, values: Floats, errors: Floats, tail: Floats | None) -> Response:
    first, radius = direct.floats()
    return Response(
        np.concatenate([[first], values]), np.concatenate([[np.abs(first) * EPSILON + radius], errors]), tail
    )


def _stacked(balls: Sequence[_Ball]) -> tuple[Floats, Floats]:
    middles, radii = zip(*(ball.floats() for ball in balls), strict=True)
    return np.array(middles), np.array(radii)[:, None, None]


def _products(left: tuple[Floats, Floats], right: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    """Every left matrix times every right one, in order of lag, and bounds on their errors."""

    def each(first: Floats, second: Floats) -> Floats:
        product: Floats = first.reshape(-1, first.shape[2]) @ second
        return product.reshape(-1, first.shape[1], second.shape[2])

    (a, a_radius), (b, b_radius) = left, right
    relative = (a.shape[2] + 8) * EPSILON
    errors = each(np.abs(a), np.abs(b) * relative + 2 * b_radius)
    errors += each(np.broadcast_to(2 * a_radius, a.shape), np.abs(b) + b_radius)
    return each(a, b), errors


class _System:
    def __init__(self, linear: Linearization, rows: Sequence[Combination], precision: int) -> None:
        datapath = linear.datapath
        states, start = len(datapath.delays), (datapath.ideal if linear.ideal else datapath).initial_state
        # Nothing disturbs the ideal system.
        entering = len(datapath.inputs) if linear.ideal else len(datapath.columns)
        zero = Fraction(0)

        def split(combinations: Sequence[Combination]) -> tuple[_Ball, _Ball]:
            inner = [[row.get(i, zero) for i in range(states)] or [zero] for row in combinations]
            outer = [
                [row.get(states + i, zero) if i < entering else zero for i in range(len(datapath.columns))]
                + [sum((row.get(i, zero) * value for i, value in enumerate(start) if value), zero)]
                for row in combinations
            ]
            return _Ball.of(inner, precision), _Ball.of(outer, precision)

        # A system with no delays gets one that stays zero.
        transition, self.entry = split(linear.following or [{}])
        self.exit, self._direct = split(rows)
        self._powers = [transition]
        widths = (layout.bits for layout in datapath.types.values() if isinstance(layout, Format | Float))
        self._negligible = 2.0 ** -(min(max(widths, default=0), 128) + 40)

    def doublings_to_settle(self, most: int) -> int:
        """How often A must be squared to vanish; 0 if it does not even contract."""
        for doublings in range(most + 1):
            if (norm := self.power(doublings).norm()) < self._negligible:
                return doublings
            if norm > 2.0**200:
                return 0
        return most if norm < 0.9 or self._shrinks_slowly(most) else 0

    def _shrinks_slowly(self, doublings: int) -> bool:
        return self.power(doublings + 12).norm() < 1e-3

    def is_accurate(self) -> bool:
        """Whether the radii, which grow with every squaring, have stayed far below the values."""
        return all(
            power.radius is None or power.radius << 120 < max(1 << power.precision, power.row_norm)
            for power in self._powers
        )

    def factors(self, doublings: int) -> _Factors:
        left, right = [self.exit], [self.entry]
        for level in range(doublings):
            if level < doublings // 2:
                left += [block @ self.power(level) for block in left]
            else:
                right += [self.power(level) @ block for block in right]
        return _Factors(self._direct, left, right, self.power(doublings))

    def power(self, doublings: int) -> _Ball:
        while len(self._powers) <= doublings:
            self._powers.append(self._powers[-1] @ self._powers[-1])
        return self._powers[doublings]
