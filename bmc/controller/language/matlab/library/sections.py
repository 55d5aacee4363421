"""Second-order sections."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from bmc.controller.language.matlab.library.linear import from_roots, roots_of
from bmc.controller.language.matlab.library.models import from_zpk
from bmc.controller.language.matlab.systems import MAX_DENSE_ORDER, from_delays, padded
from bmc.controller.language.matlab.values import (
    ONE,
    ZERO,
    Function,
    Number,
    Real,
    ScriptError,
    Value,
    as_matrix,
    as_real,
    as_text,
    as_vector,
    check_order,
    from_rows,
    modulus,
    row,
    scalar,
    tidy,
)
from encoders.algebra.polynomials import times

_UNITY = scalar(1)
_NEARLY_REAL = 100 * 2.0**-52


def _pairs_and_reals(roots: Sequence[Number]) -> tuple[list[complex], list[Real]]:
    """One of each conjugate pair, and the real roots, both from left to right."""
    pairs = [x for x in roots if isinstance(x, complex) and abs(x.imag) > _NEARLY_REAL * abs(x)]
    upper = sorted((x for x in pairs if x.imag > 0), key=lambda x: (x.real, -x.imag))
    if 2 * len(upper) != len(pairs) or any(isinstance(x, complex) for x in from_roots(pairs)):
        raise ScriptError("complex roots must come in conjugate pairs")
    return upper, sorted((x.real for x in roots if x not in pairs), key=float)


def _paired(zeros: Sequence[Number], poles: Sequence[Number]) -> list[list[Number]]:
    """Rows of sections, as MATLAB forms them.

    The poles queue up, complex pairs before real ones, and the nearest to the unit circle first. Each in
    turn takes the nearest complex pair of zeros while there is one, and after that the nearest real zero. The
    head of the queue makes the last section, and a pole left over makes a first section of first order.
    """
    (zero_pairs, real_zeros), (pole_pairs, real_poles) = map(_pairs_and_reals, (zeros, poles))
    queue: list[Number] = [
        x for p in sorted(pole_pairs, key=lambda p: abs(abs(p) - 1)) for x in (p, p.conjugate())
    ]
    queue += sorted(real_poles, key=lambda p: modulus(modulus(p) - 1) if p else 0)
    taken: list[Number] = []
    while zero_pairs or real_zeros:
        remaining: list[Any] = zero_pairs or real_zeros
        distances = [modulus(x - queue[len(taken)]) for x in remaining]
        nearest = remaining.pop(distances.index(min(distances)))
        taken += [nearest, nearest.conjugate()] if isinstance(nearest, complex) else [nearest]
    rows = []
    for k in range(0, max(1, len(queue)), 2):
        num, den = padded(from_zpk(taken[k : k + 2], queue[k : k + 2], ONE, -ONE))
        rows.append([*(*num, ZERO, ZERO)[:3], *(*den, ZERO, ZERO)[:3]])
    return rows[::-1]


def sections_by(pairing: Callable[[Sequence[Number], Sequence[Number]], Any]) -> dict[str, Function]:
    def zp2sos(
        zeros: Value, poles: Value, gain: Value = _UNITY, *words: Value, count: int
    ) -> tuple[Value, ...]:
        options = [as_text(word).lower() for word in words]
        if options not in ([], ["up"], ["down"], ["up", "none"], ["down", "none"]):
            raise ScriptError("only the order 'up' or 'down' is supported, with no scaling")
        check_order(len(as_vector(poles)), 2 * MAX_DENSE_ORDER)
        if len(as_vector(zeros)) > len(as_vector(poles)):
            raise ScriptError("there are more zeros than poles")
        first, *others = pairing(as_vector(zeros), as_vector(poles))[:: -1 if "down" in options else 1]
        if count > 1:
            return replace(from_rows([first, *others]), gain=as_real(gain)), gain
        return (
            replace(from_rows([[*(x * as_real(gain) for x in first[:3]), *first[3:]], *others]), gain=ONE),
        )

    def tf2sos(num: Value, den: Value, *words: Value, count: int, first_release: bool) -> tuple[Value, ...]:
        system = from_delays(as_vector(num), as_vector(den), -ONE)
        above, below = system.num, system.den
        while not first_release and len(above) > 1 and not above[-1] and not below[-1]:
            above, below = above[:-1], below[:-1]
        return zp2sos(
            row(roots_of(above)), row(roots_of(below)), scalar(above[0] / below[0]), *words, count=count
        )

    return {"zp2sos": zp2sos, "tf2sos": tf2sos}


def _sos2tf(sections: Value, gains: Value | None = None) -> tuple[Value, ...]:
    matrix = as_matrix(sections)
    if matrix.width != 6:
        raise ScriptError("each section is a row of six numbers")
    check_order(2 * matrix.height)
    num: tuple[Number, ...] = (math.prod(map(tidy, as_vector(gains or scalar(1))), start=ONE),)
    den: tuple[Number, ...] = (ONE,)
    for section in matrix.rows:
        num, den = row(times(num, section[:3])).data, row(times(den, section[3:])).data
    while len(den) > 1 and not num[-1] and not den[-1]:
        num, den = num[:-1], den[:-1]
    return row(num), row(den)


FUNCTIONS: dict[str, Function] = {**sections_by(_paired), "sos2tf": _sos2tf}
