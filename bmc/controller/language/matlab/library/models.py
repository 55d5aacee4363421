"""Making systems, taking them apart, and connecting them."""

from collections.abc import Sequence
from dataclasses import replace

from bmc.controller.language.matlab import systems
from bmc.controller.language.matlab.arithmetic import add, multiply, quotient, scaled, solve, subtract
from bmc.controller.language.matlab.indexing import select
from bmc.controller.language.matlab.library.arrays import diagonal
from bmc.controller.language.matlab.library.linear import eigen, from_roots, roots_of
from bmc.controller.language.matlab.systems import as_state_space, as_system, as_transfer, padded, transfer
from bmc.controller.language.matlab.values import (
    EMPTY,
    ONE,
    ZERO,
    Cell,
    Function,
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
    as_number,
    as_real,
    as_square,
    as_text,
    as_vector,
    check_order,
    column,
    exact,
    identity,
    modulus,
    row,
    scalar,
    truth,
)
from encoders.algebra.polynomials import cancelled, value_at

_LABELS = frozenset(
    {"name", "notes", "userdata", "displayformat", "statename", "stname", "stateunit"}
    | {f"{side}{what}" for side in ("input", "output", "in", "out") for what in ("name", "unit")}
)
_FORMULAS = {"forwardeuler": (ZERO, ONE), "backwardeuler": (ONE, ZERO), "trapezoidal": (ONE / 2, ONE / 2)}
"""A discrete integrator is Ts (p z + q) / (z - 1)."""
_CANCELLING_DISTANCE = 2.0**-26


def _split(arguments: Sequence[Value], *known: str) -> tuple[Sequence[Value], dict[str, Value]]:
    """The leading values, and the options among `known` that follow by name. Labels change nothing."""
    start = next((k for k, value in enumerate(arguments) if k and isinstance(value, str)), len(arguments))
    if (len(arguments) - start) % 2:
        raise ScriptError("each option's name must be followed by its value")
    options = {}
    for name, value in zip(map(as_text, arguments[start::2]), arguments[start + 1 :: 2], strict=True):
        if name.lower() in (*known, "ts"):
            options[name.lower()] = value.lower() if isinstance(value, str) else value
        elif name.lower() not in _LABELS:
            hint = "; multiply the discrete system by z^-N" * name.lower().endswith("delay")
            raise ScriptError(f"the option {name[:40]!r} is not supported{hint}")
    if "ts" in options and (isinstance(arguments[0], System) or (start == 1 and "iformula" not in known)):
        raise ScriptError("the option 'Ts' is not supported here")
    return arguments[:start], options


def period(value: Value) -> Real:
    ts = -ONE if value == EMPTY else as_real(value)
    if exact(ts) < 0 and ts != -1:
        raise ScriptError("the sample time must be positive, or -1 if it is not stated")
    return ts


def _timed(arguments: Sequence[Value], size: int, options: dict[str, Value]) -> tuple[Sequence[Value], Real]:
    arguments = [*arguments, options["ts"]] if "ts" in options else arguments
    if len(arguments) not in (size, size + 1):
        raise ScriptError(f"expected {size} arguments, and perhaps a sample time")
    return arguments[:size], period(arguments[size]) if len(arguments) > size else ZERO


def _only_item(value: Value) -> Value:
    if isinstance(value, Cell) and len(value.items) != 1:
        raise ScriptError("a transfer function must have one input and one output; use ss")
    return value.items[0] if isinstance(value, Cell) else value


def _coefficients(value: Value) -> tuple[Number, ...]:
    return as_vector(_only_item(value))


def _tf(first: Value, *more: Value) -> Transfer:
    arguments, options = _split((first, *more), "variable")
    if isinstance(first, str):
        _, ts = _timed(arguments, 1, options)
        if first not in ("s", "p", "z", "q") or (first in "sp" and ts):
            raise ScriptError("expected tf('s') or tf('z', Ts)")
        return Transfer((ONE, ZERO), (ONE,), ts if first in "sp" else ts or -ONE)
    if len(arguments) == 1:
        return as_transfer(first)
    (num, den), ts = _timed(arguments, 2, options)
    if options.get("variable") in ("z^-1", "q^-1"):
        return systems.from_delays(_coefficients(num), _coefficients(den), ts or -ONE)
    return transfer(
        _coefficients(num), _coefficients(den), ts or -ONE * (options.get("variable") in ("z", "q"))
    )


def _filt(num: Value, den: Value, ts: Value = EMPTY) -> Transfer:
    return systems.from_delays(_coefficients(num), _coefficients(den), period(ts))


def from_zpk(zeros: Sequence[Number], poles: Sequence[Number], gain: Number, ts: Real) -> Transfer:
    return transfer([gain * x for x in from_roots(zeros)], from_roots(poles), ts)


def _zpk(first: Value, *more: Value) -> Transfer:
    arguments, options = _split((first, *more))
    if isinstance(first, str) or len(arguments) == 1:
        return _tf(*arguments)
    (zeros, poles, gain), ts = _timed(arguments, 3, options)
    return from_zpk(_coefficients(zeros), _coefficients(poles), as_number(gain), ts)


def _ss(first: Value, *more: Value) -> StateSpace:
    arguments, options = _split((first, *more))
    if len(arguments) == 1:
        return as_state_space(first)
    matrices, ts = _timed(arguments, 4, options)
    a, b, c, d = map(as_matrix, matrices)
    return systems.state_space(a, b, c, d, ts)


def _pid(first: Value, *more: Value) -> Transfer:
    """Kp + Ki I + Kd / (Tf + D), where I and D are integrators."""
    arguments, options = _split((first, *more), "iformula", "dformula")
    if len(arguments) > 5:
        raise ScriptError("expected at most Kp, Ki, Kd, Tf and Ts")
    kp, ki, kd, tf, ts = [*map(as_real, arguments), *[ZERO] * 4][:5]
    ts = as_real(options["ts"]) if "ts" in options else ts
    if ts < 0 or tf < 0:
        raise ScriptError("Tf and Ts must not be negative")

    def integrator(option: str) -> Transfer:
        if (formula := as_text(options.get(option, "forwardeuler"))) not in _FORMULAS:
            raise ScriptError("a formula is 'ForwardEuler', 'BackwardEuler' or 'Trapezoidal'")
        return (
            transfer([ts * x for x in _FORMULAS[formula]], (ONE, -ONE), ts)
            if ts
            else transfer((ONE,), (ONE, ZERO), ts)
        )

    result: Value = Transfer((kp,), (ONE,), ts)
    if ki:
        result = systems.total(result, systems.product(scalar(ki), integrator("iformula")))
    if kd:
        lag = systems.total(scalar(tf), integrator("dformula"))
        result = systems.total(result, systems.product(scalar(kd), systems.inverted(lag)))
    formulas = (as_text(options.get(option, "forwardeuler")) for option in ("iformula", "dformula"))
    shares = (_FORMULAS.get(formula, (ZERO,))[0] for formula in formulas)
    return replace(as_transfer(result), is_pid=True, gains=(kp, ki, kd, tf, *shares))


def _pidstd(gain: Value, *more: Value) -> Transfer:
    """Kp (1 + I / Ti + Td / (Td / N + D))."""
    arguments, _ = _split((gain, *more), "iformula", "dformula")
    defaults = (ONE, float("inf"), ZERO, float("inf"))
    kp, ti, td, n = (*map(as_real, arguments[:4]), *defaults[len(arguments) :])
    return _pid(*map(scalar, (kp, kp / ti, kp * td, td / n)), *arguments[4:], *more[len(arguments) - 1 :])


def _wrapped(parts: Sequence[Matrix], form: Value) -> tuple[Value, ...]:
    return tuple(part if as_text(form).lower().startswith("v") else Cell((part,)) for part in parts)


def _tfdata(value: Value, form: Value = "") -> tuple[Value, ...]:
    system = as_transfer(value)
    parts = [replace(row(p), analog=systems.is_continuous(system)) for p in padded(system)]
    return *_wrapped(parts, form), scalar(system.ts)


def _zpkdata(value: Value, form: Value = "") -> tuple[Value, ...]:
    system = as_transfer(value)
    roots = [column(roots_of(p)) for p in (system.num, system.den)]
    return *_wrapped(roots, form), scalar(system.num[0] / system.den[0]), scalar(system.ts)


def _ssdata(value: Value) -> tuple[Value, ...]:
    system = as_state_space(value)
    return system.a, system.b, system.c, system.d, scalar(system.ts)


def _ss2tf(a: Value, b: Value, c: Value, d: Value, input: Value | None = None) -> tuple[Value, ...]:
    system = _ss(a, b, c, d, EMPTY)
    return _tfdata(system if input is None else channels(system, (":", input)), "v")[:2]


def _ss2ss(value: Value, change: Value) -> StateSpace:
    system, t = as_state_space(value), as_square(change)
    back = solve(t, identity(system.a.height))
    return replace(
        system, a=multiply(multiply(t, system.a), back), b=multiply(t, system.b), c=multiply(system.c, back)
    )


def _poles(value: Value) -> Matrix:
    system = as_system(value)
    return column(roots_of(system.den)) if isinstance(system, Transfer) else eigen(system.a)[0]


def _eig(value: Value, *, count: int) -> tuple[Value, ...]:
    if not isinstance(value, Matrix):
        return (_poles(value),)
    found, vectors = eigen(value)
    return (vectors, diagonal(found)) if count > 1 else (found,)


def response_at(value: Value, point: Value) -> Matrix:
    system, x = as_system(value), as_number(point)
    if isinstance(system, Transfer):
        return scalar(quotient(value_at(system.num, x), value_at(system.den, x)))
    if not system.a.data:
        return system.d
    return add(
        multiply(system.c, solve(subtract(scaled(identity(system.a.height), x), system.a), system.b)),
        system.d,
    )


def _dcgain(value: Value) -> Matrix:
    system = as_system(value)
    return response_at(
        _without_common_factor(system) if isinstance(system, Transfer) else system,
        scalar(int(system.ts != 0)),
    )


def _without_common_factor(system: Transfer) -> Transfer:
    check_order(max(len(system.num), len(system.den)) - 1, systems.MAX_DENSE_ORDER)
    if not any(system.num):
        return system
    return transfer(*cancelled([exact(x) for x in system.num], [exact(x) for x in system.den]), system.ts)


def _minreal(value: Value, tolerance: Value | None = None) -> Transfer:
    if not isinstance(value, Transfer):
        raise ScriptError("it is supported for transfer functions only, since it would choose new states")
    system = _without_common_factor(value)
    distance = _CANCELLING_DISTANCE if tolerance is None else as_real(tolerance)
    zeros, remaining = [], list(roots_of(system.den))
    for zero in roots_of(system.num):
        near = [pole for pole in remaining if modulus(pole - zero) <= distance * max(1, modulus(zero))]
        if near:
            remaining.remove(near[0])
        else:
            zeros.append(zero)
    if len(remaining) < len(system.den) - 1:
        return from_zpk(zeros, remaining, system.num[0] / system.den[0], system.ts)
    num, den = ([x / system.den[0] for x in p] for p in (system.num, system.den))
    return transfer(num, den, system.ts)


def _feedback(forward: Value, back: Value | None = None, sign: Value | None = None) -> System:
    if sign is not None and as_int(sign) not in (1, -1):
        raise ScriptError("the sign must be 1 or -1")
    return systems.feedback(forward, back or scalar(1), -1 if sign is None else as_int(sign))


def channels(system: System, indices: Sequence[Value]) -> StateSpace | Transfer:
    """`system(outputs, inputs)`."""
    if len(indices) != 2:
        raise ScriptError("a system takes two indices: its outputs and its inputs")
    if isinstance(system, Transfer):
        as_number(select(scalar(1), indices))
        return system
    b, c = select(system.b, (":", indices[1])), select(system.c, (indices[0], ":"))
    return replace(system, b=b, c=c, d=select(system.d, indices))


def get_property(system: System, name: str) -> Value:
    key = name.lower()
    if key in ("ts", "tsam"):
        return scalar(system.ts)
    if isinstance(system, StateSpace) and key in ("a", "b", "c", "d"):
        return replace(as_matrix(getattr(system, key)), analog=systems.is_continuous(system))
    if isinstance(system, Transfer) and key in ("num", "numerator", "den", "denominator"):
        return _tfdata(system)[key.startswith("d")]
    if isinstance(system, Transfer) and key in ("z", "p", "k"):
        return _zpkdata(system)["zpk".index(key)]
    raise Unsupported(f"the property {name!r} of this system is not supported")


def set_property(system: System, name: str, value: Value) -> System:
    key = name.lower()
    if key in _LABELS or key == "variable":
        return system
    if key in ("ts", "tsam") and getattr(system, "is_pid", False):
        raise Unsupported("setting the sample time of a pid is not supported; give it to pid, or use c2d")
    if key in ("ts", "tsam"):
        return replace(system, ts=period(value))
    if isinstance(system, StateSpace) and key in ("a", "b", "c", "d"):
        return _ss(*(value if part == key else getattr(system, part) for part in "abcd"), scalar(system.ts))
    if isinstance(system, Transfer) and key in ("num", "numerator"):
        return transfer(_coefficients(value), system.den, system.ts)
    if isinstance(system, Transfer) and key in ("den", "denominator"):
        return transfer(system.num, _coefficients(value), system.ts)
    raise Unsupported(f"setting the property {name!r} of this system is not supported")


FUNCTIONS: dict[str, Function] = {
    "tf": _tf,
    "filt": _filt,
    "zpk": _zpk,
    "ss": _ss,
    "pid": _pid,
    "pidstd": _pidstd,
    "tfdata": _tfdata,
    "cell2mat": _only_item,
    "zpkdata": _zpkdata,
    "ssdata": _ssdata,
    "tf2ss": lambda num, den: _ssdata(_tf(num, den))[:4],
    "ss2tf": _ss2tf,
    "tf2zp": lambda num, den: _zpkdata(_tf(num, den), "v")[:3],
    "tf2zpk": lambda num, den: _zpkdata(_filt(num, den), "v")[:3],
    "ss2zp": lambda a, b, c, d: _zpkdata(_ss(a, b, c, d), "v")[:3],
    "zp2ss": lambda z, p, k: _ssdata(_zpk(z, p, k, EMPTY))[:4],
    "zp2tf": lambda z, p, k: _tfdata(_zpk(z, p, k, EMPTY), "v")[:2],
    "ss2ss": _ss2ss,
    "series": lambda first, second: systems.product(second, first),
    "parallel": systems.total,
    "feedback": _feedback,
    "minreal": _minreal,
    "pole": _poles,
    "eig": _eig,
    "zero": lambda system: _zpkdata(system, "v")[0],
    "dcgain": _dcgain,
    "evalfr": response_at,
    "order": lambda system: scalar(as_state_space(system).a.height),
    "isdt": lambda system: truth(as_system(system).ts != 0),
    "isct": lambda system: truth(as_system(system).ts == 0),
}
