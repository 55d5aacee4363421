"""Linear systems: converting between their two forms, and connecting them. As in MATLAB, nothing cancels."""

from collections.abc import Sequence
from dataclasses import replace

from bmc.controller.language.matlab.arithmetic import (
    add,
    blocks,
    inverse,
    multiply,
    negated,
    scaled,
    subtract,
)
from bmc.controller.language.matlab.values import (
    EMPTY,
    ONE,
    ZERO,
    Matrix,
    Number,
    Real,
    ScriptError,
    StateSpace,
    System,
    Transfer,
    Unsupported,
    Value,
    as_int,
    as_matrix,
    as_square,
    build,
    check_order,
    describe,
    exact,
    exact_rows,
    filled,
    identity,
    row,
    scalar,
    tidy,
)
from encoders.algebra.matrices import transfer_function
from encoders.algebra.polynomials import plus, times, trimmed

MAX_DENSE_ORDER = 64


class SizeError(ScriptError):
    """One of A, B, C, D, counted from 0, does not fit the others."""

    def __init__(self, message: str, culprit: int) -> None:
        super().__init__(message)
        self.culprit = culprit


def transfer(num: Sequence[Number], den: Sequence[Number], ts: Real) -> Transfer:
    if not num or not any(den):
        raise ScriptError("a transfer function needs a numerator, and a denominator that is not zero")
    check_order(max(len(num), len(den)) - 1)
    return Transfer(trimmed([tidy(x) for x in num]), trimmed([tidy(x) for x in den]), ts)


def from_delays(num: Sequence[Number], den: Sequence[Number], ts: Real) -> Transfer:
    """From coefficients in powers of z^-1."""
    missing = len(den) - len(num)
    return transfer([*num, *[ZERO] * missing], [*den, *[ZERO] * -missing], ts)


def padded(system: Transfer) -> tuple[tuple[Number, ...], tuple[Number, ...]]:
    """The numerator and the denominator at one length."""
    missing = len(system.den) - len(system.num)
    return (ZERO,) * missing + system.num, (ZERO,) * -missing + system.den


def state_space(a: Matrix, b: Matrix, c: Matrix, d: Matrix, ts: Real) -> StateSpace:
    check_order(n := a.height)
    if a.width != n:
        raise SizeError(f"A is {a.size}, but must be square", 0)
    if not n:
        return StateSpace(EMPTY, filled(0, d.width), filled(d.height, 0), d, ts)
    if b.height != n:
        raise SizeError(f"B is {b.size}, but A is {a.size}, so B must have {n} rows", 1)
    if c.width != n:
        raise SizeError(f"C is {c.size}, but A is {a.size}, so C must have {n} columns", 2)
    if not any(d.data):
        d = filled(c.height, b.width)
    if d.shape != (c.height, b.width):
        raise SizeError(
            f"D is {d.size}, but B is {b.size} and C is {c.size}, so D must be {c.height}x{b.width}", 3
        )
    return StateSpace(a, b, c, d, ts)


def is_static(system: System) -> bool:
    return len(system.num) == len(system.den) == 1 if isinstance(system, Transfer) else not system.a.data


def is_continuous(value: Value) -> bool:
    if isinstance(value, Matrix):
        return value.analog
    return isinstance(value, System) and value.ts == 0 and not is_static(value)


def as_system(value: Value) -> System:
    if isinstance(value, System):
        return value
    if not isinstance(value, Matrix) or not value.data:
        raise Unsupported(f"expected a system, not {describe(value)}")
    if value.shape == (1, 1):
        return Transfer(value.data, (ONE,), ZERO)
    return state_space(EMPTY, EMPTY, EMPTY, value, ZERO)


def as_state_space(value: Value) -> StateSpace:
    """A transfer function takes the controller canonical form of MATLAB's `tf2ss`."""
    system = as_system(value)
    if isinstance(system, StateSpace):
        return system
    if len(system.num) > len(system.den):
        raise Unsupported("the system has more zeros than poles; give a derivative term a filter")
    (d, *num), (_, *den) = ([x / system.den[0] for x in p] for p in padded(system))
    n = len(den)
    a = build(n, n, lambda i, j: -den[j] if i == 0 else ONE if i == j + 1 else ZERO)
    b = build(n, 1, lambda i, _: ZERO if i else ONE)
    return state_space(a, b, row(x - d * y for x, y in zip(num, den, strict=True)), scalar(d), system.ts)


def as_transfer(value: Value) -> Transfer:
    system = as_system(value)
    if isinstance(system, Transfer):
        return system
    if system.d.shape != (1, 1):
        raise Unsupported("a transfer function must have one input and one output; keep this system as ss")
    check_order(system.a.height, MAX_DENSE_ORDER)
    b, c, d = ([exact(x) for x in matrix.data] for matrix in (system.b, system.c, system.d))
    # Exact even for doubles: the numerator is a small difference of large terms when sampling is fast.
    num, den = transfer_function(exact_rows(system.a), b, c, d[0])
    if any(isinstance(x, float) for matrix in (system.a, system.b, system.c, system.d) for x in matrix.data):
        return transfer([float(x) for x in num], [float(x) for x in den], system.ts)
    return transfer(num, den, system.ts)


def common_period(first: System, second: System) -> Real:
    periods = [system.ts for system in (first, second) if system.ts or not is_static(system)] or [ZERO]
    low, high = min(periods), max(periods)
    if low != high and 0 in periods:
        raise ScriptError(
            "a continuous-time and a discrete-time system cannot be joined; discretize with c2d"
        )
    if low > 0 and high - low > high * 1e-12:
        raise ScriptError(f"the sample times {float(low):g} and {float(high):g} differ")
    return high


def _alike(left: Value, right: Value) -> tuple[System, System, Real]:
    """Both as transfer functions, or else both in state space; and their period."""
    first, second = as_system(left), as_system(right)
    ts = common_period(first, second)
    if isinstance(first, Transfer) and isinstance(second, Transfer):
        return first, second, ts
    return as_state_space(first), as_state_space(second), ts


def _product(*factors: Matrix) -> Matrix:
    result = factors[0]
    for factor in factors[1:]:
        if result.width != factor.height:
            raise ScriptError("the inputs of one system do not match the outputs of the other")
        result = multiply(result, factor)
    return result


def _is_gain(value: Value) -> bool:
    return isinstance(value, Matrix) and value.shape == (1, 1)


def product(left: Value, right: Value) -> System:
    """`left * right`: the signal passes through `right` first."""
    if isinstance(right, StateSpace) and _is_gain(left):
        left = multiply(as_matrix(left), identity(right.d.height))
    if isinstance(left, StateSpace) and _is_gain(right):
        right = multiply(as_matrix(right), identity(left.d.width))
    first, second, ts = _alike(left, right)
    if isinstance(first, Transfer) and isinstance(second, Transfer):
        return transfer(times(first.num, second.num), times(first.den, second.den), ts)
    p, q = as_state_space(first), as_state_space(second)
    a = blocks([p.a, _product(p.b, q.c)], [filled(q.a.height, p.a.width), q.a])
    b, c = blocks([_product(p.b, q.d)], [q.b]), blocks([p.c, _product(p.d, q.c)])
    return state_space(a, b, c, _product(p.d, q.d), ts)


def _diagonal(first: Matrix, second: Matrix) -> Matrix:
    return blocks([first, filled(first.height, second.width)], [filled(second.height, first.width), second])


def total(left: Value, right: Value) -> System:
    first, second, ts = _alike(left, right)
    if isinstance(first, Transfer) and isinstance(second, Transfer):
        if first.den == second.den:
            return transfer(plus(first.num, second.num), first.den, ts)
        num = plus(times(first.num, second.den), times(second.num, first.den))
        return transfer(num, times(first.den, second.den), ts)
    p, q = as_state_space(first), as_state_space(second)
    if p.d.shape != q.d.shape:
        raise ScriptError(f"a {p.d.size} and a {q.d.size} system cannot be added")
    return state_space(_diagonal(p.a, q.a), blocks([p.b], [q.b]), blocks([p.c, q.c]), add(p.d, q.d), ts)


def opposite(value: Value) -> System:
    return product(scalar(-1), value)


def inverted(value: Value) -> Value:
    if isinstance(value, Matrix):
        return inverse(value)
    system = as_system(value)
    if isinstance(system, Transfer):
        return transfer(system.den, system.num, system.ts)
    if system.d.data == (0,):
        return inverted(as_transfer(system))
    d = inverse(as_square(system.d))
    b = _product(system.b, d)
    return StateSpace(
        subtract(system.a, _product(b, system.c)), b, negated(_product(d, system.c)), d, system.ts
    )


def feedback(forward: Value, back: Value, sign: int) -> System:
    first, second, ts = _alike(forward, back)
    if isinstance(first, Transfer) and isinstance(second, Transfer):
        loop = [-sign * x for x in times(first.num, second.num)]
        return transfer(times(first.num, second.den), plus(times(first.den, second.den), loop), ts)
    p, q = as_state_space(first), as_state_space(second)
    if p.d.shape != q.d.shape[::-1]:
        raise ScriptError(f"a {p.d.size} and a {q.d.size} system cannot form a loop")
    q = replace(q, c=scaled(q.c, sign * ONE), d=scaled(q.d, sign * ONE))
    # The forward system's input is gain * r + law * (both states).
    gain = inverse(subtract(identity(p.d.width), _product(q.d, p.d)))
    law = _product(gain, blocks([_product(q.d, p.c), q.c]))
    open_a = blocks([p.a, filled(p.a.height, q.a.width)], [_product(q.b, p.c), q.a])
    open_b = blocks([p.b], [_product(q.b, p.d)])
    open_c = blocks([p.c, filled(p.c.height, q.a.width)])
    if not open_a.data:
        return state_space(EMPTY, EMPTY, EMPTY, _product(p.d, gain), ts)
    a, c = add(open_a, _product(open_b, law)), add(open_c, _product(p.d, law))
    return state_space(a, _product(open_b, gain), c, _product(p.d, gain), ts)


def combine_systems(symbol: str, left: Value, right: Value) -> Value:
    match symbol.removeprefix("."):
        case "+":
            return total(left, right)
        case "-":
            return total(left, negated(right) if isinstance(right, Matrix) else opposite(right))
        case "*":
            return product(left, right)
        case "/":
            return product(left, inverted(right))
        case "\\":
            return product(inverted(left), right)
        case "^":
            check_order(abs(count := as_int(right)))
            base, result = left if count >= 0 else inverted(left), as_system(scalar(1))
            for _ in range(abs(count)):
                result = product(result, base)
            return result
    raise Unsupported(f"'{symbol}' does not apply to a system")
