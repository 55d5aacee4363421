"""Discretization and state-feedback design."""

import cmath
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from bmc.controller.language.matlab.arithmetic import (
    add,
    beside,
    blocks,
    inverse,
    multiply,
    scaled,
    subtract,
)
from bmc.controller.language.matlab.indexing import select
from bmc.controller.language.matlab.library.linear import expm, from_roots, roots_of
from bmc.controller.language.matlab.library.models import from_zpk
from bmc.controller.language.matlab.systems import (
    MAX_DENSE_ORDER,
    as_state_space,
    as_transfer,
    padded,
    state_space,
    transfer,
)
from bmc.controller.language.matlab.values import (
    ONE,
    ZERO,
    Function,
    Matrix,
    Number,
    Real,
    ScriptError,
    StateSpace,
    Struct,
    System,
    Transfer,
    Unknown,
    Value,
    as_matrix,
    as_real,
    as_square,
    as_text,
    as_vector,
    check_order,
    exact,
    filled,
    from_array,
    from_rows,
    identity,
    real,
    row,
    scalar,
    to_array,
)
from encoders.algebra.polynomials import substituted

_NEAR_ORIGIN = 2.0**-26
_METHODS = ("zoh", "foh", "tustin", "bilinear", "prewarp", "matched", "impulse")


def _c2d(first: Value, *more: Value, first_release: bool) -> Value | tuple[Value, ...]:
    if isinstance(first, Matrix) and len(more) == 2 and isinstance(more[1], Matrix):
        b = as_matrix(more[0])
        held = _held(state_space(first, b, identity(first.height), scalar(0), ZERO), _positive(more[1]))
        return held.a, held.b
    return discretized(first, more, first_release)


def discretized(first: Value, more: Sequence[Value], first_release: bool = False) -> System:
    if not 1 <= len(more) <= 3 or not isinstance(first, System):
        raise ScriptError("expected c2d(system, Ts) or c2d(system, Ts, method)")
    if first.ts:
        raise ScriptError("the system is discrete already")
    ts, (method, frequency) = _positive(more[0]), _method(more[1:], first_release)
    if method in ("tustin", "bilinear", "prewarp"):
        return tustin(first, ts, frequency)
    if method == "matched":
        result = _matched(as_transfer(first), ts, 0.1 if first_release else 1e-3)
        return result if isinstance(first, Transfer) else as_state_space(result)
    if not (hold := {"zoh": _held, "foh": _ramped, "impulse": _pulsed}.get(method)):
        raise ScriptError(f"the method {method[:40]!r} is not supported; use one of {', '.join(_METHODS)}")
    if isinstance(first, StateSpace):
        return hold(first, ts)
    # With the period as the unit of time, the canonical form's entries are of like size.
    num, den = ([x * ts**k for k, x in enumerate(p)] for p in padded(first))
    return replace(as_transfer(hold(as_state_space(transfer(num, den, ZERO)), ONE)), ts=ts)


def _c2dm(first: Value, second: Value, third: Value, *more: Value, first_release: bool) -> tuple[Value, ...]:
    """The older spelling, on A, B, C, D or on a numerator and a denominator."""
    if len(more) >= 2 and isinstance(more[0], Matrix):
        a, b, c, d = map(as_matrix, (first, second, third, more[0]))
        system = as_state_space(discretized(state_space(a, b, c, d, ZERO), more[1:], first_release))
        return system.a, system.b, system.c, system.d
    function = discretized(transfer(as_vector(first), as_vector(second), ZERO), (third, *more), first_release)
    return tuple(map(row, padded(as_transfer(function))))


def _positive(value: Value) -> Real:
    if exact(as_real(value)) <= 0:
        raise ScriptError("the sample time must be positive")
    return as_real(value)


def _method(arguments: Sequence[Value], first_release: bool) -> tuple[str, Real]:
    """The method, and the frequency to prewarp at."""
    if arguments and isinstance(options := arguments[0], Struct):
        fields = options.fields if first_release else _options(options.fields.items())
        arguments = fields.get("Method", "zoh"), fields.get("PrewarpFrequency", scalar(0))
    word = as_text(arguments[0]).lower() if arguments else "zoh"
    method = next((name for name in _METHODS if word and name.startswith(word)), word)
    if method == "prewarp" and len(arguments) < 2:
        raise ScriptError("prewarp needs a frequency")
    return method, as_real(arguments[1]) if len(arguments) > 1 else ZERO


def _c2d_options(*pairs: Value) -> Struct:
    return Struct(_options(zip(map(as_text, pairs[::2]), pairs[1::2], strict=True)))


def _options(given: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    """MATLAB takes their names in any case, and shortened."""
    found: dict[str, Value] = {}
    for word, value in given:
        name = next(
            (x for x in ("Method", "PrewarpFrequency") if word and x.lower().startswith(word.lower())), None
        )
        if not name or name in found:
            raise ScriptError(
                "only the options Method and PrewarpFrequency are supported, each in one spelling"
            )
        if isinstance(value, Unknown):
            raise ScriptError(f"its {name} is not known")
        found[name] = value
    return found


def _integrals(system: StateSpace, ts: Real, count: int) -> list[Matrix]:
    """exp(A ts), and the state after one period of a constant input and, if `count` is 2, of a ramp."""
    n, m = system.b.shape
    size = n + count * m
    top = scaled(blocks([system.a, system.b]), ts).rows
    rows = [[*line, *[ZERO] * (size - n - m)] for line in top]
    rows += [[ONE if j == i + m else ZERO for j in range(size)] for i in range(n, size)]
    whole = expm(from_rows(rows)).rows[:n]
    edges = [0, *range(n, size + 1, m)]
    return [from_rows([line[a:b] for line in whole]) for a, b in pairwise(edges)]


def _held(system: StateSpace, ts: Real) -> StateSpace:
    a, b = _integrals(system, ts, 1) if system.a.data else (system.a, system.b)
    return replace(system, a=a, b=b, ts=ts)


def _ramped(system: StateSpace, ts: Real) -> StateSpace:
    if not system.a.data:
        return replace(system, ts=ts)
    a, step, ramp = _integrals(system, ts, 2)
    b = add(subtract(step, ramp), multiply(a, ramp))
    return StateSpace(a, b, system.c, add(system.d, multiply(system.c, ramp)), ts)


def _pulsed(system: StateSpace, ts: Real) -> StateSpace:
    """Its impulse response is the continuous one at the samples, times the period."""
    if any(system.d.data) or not system.a.data:
        raise ScriptError("there must be fewer zeros than poles")
    a, b = expm(scaled(system.a, ts)), scaled(system.b, ts)
    return StateSpace(a, multiply(a, b), system.c, multiply(system.c, b), ts)


def tustin(system: System, ts: Real, frequency: Real = ZERO) -> System:
    """s = (z - 1) / (h (z + 1)), which is exact in rationals unless it is prewarped."""
    if not 0 <= frequency * ts < math.pi:
        raise ScriptError("the frequency to prewarp at must be below half the sample rate")
    h = math.tan(frequency * ts / 2) / frequency if frequency else ts / 2
    if isinstance(system, Transfer):
        check_order(max(len(system.num), len(system.den)) - 1, MAX_DENSE_ORDER)
        top: tuple[Number, ...] = (ONE, -ONE)
        num, den = (substituted(p, top, (h, h)) for p in padded(system))
        lead = transfer(num, den, ts).den[0]
        return transfer([x / lead for x in num], [x / lead for x in den], ts)
    if not system.a.data:
        return replace(system, ts=ts)
    one, a = identity(system.a.height), scaled(system.a, h)
    back = inverse(subtract(one, a))
    b = scaled(multiply(back, system.b), h)
    d = add(system.d, multiply(system.c, b))
    return StateSpace(multiply(back, add(one, a)), scaled(b, 2 * ONE), multiply(system.c, back), d, ts)


def _matched(system: Transfer, ts: Real, step: float) -> Transfer:
    """All zeros at infinity but one go to -1. The gains agree at s = 0, or at step/ts if a root is at 0."""
    zeros, poles = roots_of(system.num), roots_of(system.den)
    new_zeros, new_poles = (
        [cmath.exp(root * ts) if root else ONE for root in roots] for roots in (zeros, poles)
    )
    new_zeros += [-ONE] * (len(poles) - len(zeros) - 1)
    s = 0.0
    while any(abs(root - s) < _NEAR_ORIGIN for root in (*zeros, *poles)):
        s += max(step / ts, 2 * _NEAR_ORIGIN)

    def ratio(x: float, above: Sequence[Number], below: Sequence[Number]) -> complex:
        return math.prod(complex(x - root) for root in above) / math.prod(complex(x - root) for root in below)

    gain = (
        system.num[0] / system.den[0] * ratio(s, zeros, poles) * ratio(math.exp(s * ts), new_poles, new_zeros)
    )
    return from_zpk(new_zeros, new_poles, gain.real, ts)


def _reachability(a: Value, b: Value | None = None) -> Matrix:
    if b is None:
        a, b = as_state_space(a).a, as_state_space(a).b
    check_order(as_square(a).height, MAX_DENSE_ORDER)
    parts = [as_matrix(b)]
    for _ in range(1, as_matrix(a).height):
        parts.append(multiply(as_matrix(a), parts[-1]))
    return beside(parts)


def _observability(a: Value, c: Value | None = None) -> Matrix:
    if c is None:
        a, c = as_state_space(a).a, as_state_space(a).c
    return _reachability(as_matrix(a).transposed(), as_matrix(c).transposed()).transposed()


def _place(first: Value, second: Value, third: Value | None = None, *, first_release: bool) -> Matrix:
    """With one input the gain is unique, and Ackermann's formula gives it exactly."""
    if third is None:
        first, second, third = as_state_space(first).a, as_state_space(first).b, second
    a, b, poles = as_square(first), as_matrix(second), as_vector(third)
    check_order(n := a.height, MAX_DENSE_ORDER // 2)
    if b.height != n or len(poles) != n or not b.data:
        raise ScriptError(f"A has {n} rows, so it takes a B of {n} rows and {n} poles")
    wanted = from_roots(poles)
    if any(isinstance(x, complex) for x in wanted):
        raise ScriptError("complex poles must come in conjugate pairs")
    if b.width > 1 and not first_release:
        raise ScriptError("with several inputs many gains give these poles, and each tool finds another")
    if b.width > 1:
        from scipy.signal import place_poles

        return from_array(place_poles(to_array(a), to_array(b), to_array(third).ravel()).gain_matrix)
    exact_a = a.map(exact)
    try:
        last = select(inverse(_reachability(exact_a, b.map(exact))), (scalar(n), ":"))
    except ScriptError:
        raise ScriptError("the system is not controllable, so its poles cannot be placed") from None
    gain = filled(1, n)
    for coefficient in wanted:
        gain = add(multiply(gain, exact_a), scaled(last, exact(real(coefficient))))
    return gain.map(complex) if any(isinstance(x, float) for x in (*a.data, *b.data, *wanted)) else gain


def riccati(discrete: bool, *matrices: Value) -> tuple[Matrix, Matrix, Matrix]:
    """The gain, the solution and the closed loop's poles, from A, B, Q, R and perhaps N."""
    import numpy as np
    from scipy import linalg

    if len(matrices) not in (4, 5):
        raise ScriptError("expected A, B, Q and R, or a system, Q and R")
    check_order(as_square(matrices[0]).height, 2 * MAX_DENSE_ORDER)
    a, b, q, r, *rest = map(to_array, matrices)
    cross = rest[0] if rest else np.zeros(b.shape)
    if discrete:
        x = linalg.solve_discrete_are(a, b, q, r, s=cross)
        gain = np.linalg.solve(r + b.T @ x @ b, b.T @ x @ a + cross.T)
    else:
        x = linalg.solve_continuous_are(a, b, q, r, s=cross)
        gain = np.linalg.solve(r, b.T @ x + cross.T)
    return from_array(gain), from_array(x), from_array(np.linalg.eigvals(a - b @ gain)).transposed()


def _regulator(discrete: bool) -> Function:
    def function(first: Value, *more: Value) -> tuple[Value, ...]:
        if isinstance(first, StateSpace):
            return riccati(first.ts != 0, first.a, first.b, *more)
        return riccati(discrete, first, *more)

    return function


def _solution(discrete: bool) -> Function:
    def function(a: Value, b: Value, q: Value, r: Value | None = None) -> tuple[Value, ...]:
        gain, x, poles = riccati(discrete, a, b, q, r or identity(as_matrix(b).width))
        return x, poles, gain

    return function


def _lyapunov(solver: Callable[[Any, Any, Any], Any]) -> Function:
    def function(a: Value, q: Value) -> Matrix:
        from scipy import linalg

        return from_array(solver(linalg, to_array(as_square(a)), to_array(q)))

    return function


FUNCTIONS: dict[str, Function] = {
    "c2d": _c2d,
    "c2dm": _c2dm,
    "c2dOptions": _c2d_options,
    "ctrb": _reachability,
    "obsv": _observability,
    "place": _place,
    "acker": _place,
    "dlqr": _regulator(discrete=True),
    "lqr": _regulator(discrete=False),
    "dare": _solution(discrete=True),
    "care": _solution(discrete=False),
    "dlyap": _lyapunov(lambda linalg, a, q: linalg.solve_discrete_lyapunov(a, q)),
    "lyap": _lyapunov(lambda linalg, a, q: linalg.solve_continuous_lyapunov(a, -q)),
}
