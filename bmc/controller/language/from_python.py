"""Systems and settings built in Python, written out as the script that a saved counterexample can carry."""

from typing import Any

import numpy as np

from bmc.controller.language.matlab.values import MAX_ELEMENTS, exact
from bmc.errors import InputError
from bmc.source import Source

_EXPECTED = (
    "a path, (A, B, C, D), (num, den), (z, p, k), the taps of an FIR filter, an array of sections,"
    " or a python-control or scipy system"
)


def source_of(system: object) -> Source:
    """Arrays mean what they do in a file: `(num, den)` are powers of z^-1, as `lfilter` takes them."""
    return Source.of("system.m", _script(system))


def expression_of(value: Any, is_system: bool) -> str:
    """A setting's value. A tuple is a system only where one is expected."""
    if hasattr(value, "dt"):
        return _object(value)
    if not (is_system and isinstance(value, tuple)):
        return _matrix(value)
    return _call("filt", value, True) if len(value) == 2 else _tuple(value)


def _script(system: Any) -> str:
    if hasattr(system, "dt"):
        if not system.dt:  # Both libraries write continuous time as 0 or None.
            raise InputError(
                "the system is in continuous time; discretize it with its sample() or to_discrete()"
            )
        return f"controller = {_object(system)};\n"
    if isinstance(system, tuple) and len(system) == 2:
        return f"num = {_matrix(system[0])};\nden = {_matrix(system[1])};\n"
    if isinstance(system, tuple) and len(system) == 4 and not _are_roots(system):
        return "".join(f"{name} = {_matrix(part)};\n" for name, part in zip("ABCD", system, strict=True))
    if isinstance(system, tuple):
        return f"controller = {_tuple(system)};\n"
    if isinstance(system, list) and len(system) == 2 and len({len(x) for x in system if _dimensions(x)}) == 2:
        raise InputError(
            "these rows differ in length; a numerator and a denominator go in a tuple, (num, den)"
        )
    if isinstance(system, np.ndarray | list) and _dimensions(system) == 1:
        return f"num = {_matrix(system)};\nden = 1;\n"
    if isinstance(system, np.ndarray | list):
        rows = np.asarray(system)
        if rows.ndim == 2 and len(rows) <= 2 and (rows.shape[1] != 6 or any(rows[:, 3] != 1)):
            meant = "the tuple (num, den)" if len(rows) == 2 else "taps in one dimension"
            raise InputError(
                f"these rows are not sections [b0 b1 b2 1 a1 a2]; divide each by its a0, or give {meant}"
            )
        return f"sos = {_matrix(system)};\n"
    raise InputError(f"a {type(system).__name__} is not a model; expected {_EXPECTED}")


def _dimensions(array: Any) -> int:
    try:
        return int(np.ndim(array))
    except ValueError as error:
        raise InputError(f"expected a matrix of real, finite numbers: {error}") from None


def _are_roots(parts: tuple[Any, ...]) -> bool:
    """Whether the tuple is `(z, p, k)` or `(z, p, k, dt)`, and not `(num, den, dt)` or `(A, B, C, D)`."""
    if list(map(_dimensions, parts)) not in ([1, 1, 0], [1, 1, 0, 0]):
        return False
    zeros, poles = np.asarray(parts[0]), np.asarray(parts[1])
    if len(parts) == 4:
        if (zeros.size, poles.size) != (1, 1) or np.iscomplexobj(zeros) or np.iscomplexobj(poles):
            return True
        if np.real(parts[3]) <= 0:
            return False
        readings = "(z, p, k, dt) or (A, B, C, D); give scipy.signal.dlti(z, p, k, dt=dt), or matrices"
    else:
        is_complex = np.iscomplexobj(zeros) or np.iscomplexobj(poles)
        if is_complex or not zeros.size or not np.any(poles[:1]) or np.real(parts[2]) < 0:
            return True
        readings = "(z, p, k) or (num, den, dt); give scipy.signal.dlti(z, p, k) or dlti(num, den, dt=dt)"
    raise InputError(f"this tuple could be {readings}")


def _tuple(parts: tuple[Any, ...]) -> str:
    """As `cont2discrete` returns them, with the period last, or a filter design with `output="zpk"`."""
    if _are_roots(parts):
        return _from_roots(parts[0], parts[1], parts[2], parts[3] if parts[3:] else True)
    if len(parts) == 3:
        return _call("tf", parts[:2], parts[2])
    if len(parts) in (4, 5):
        return _call("ss", parts[:4], parts[4] if parts[4:] else True)
    raise InputError(f"a tuple of {len(parts)} is not a model; expected {_EXPECTED}")


def _object(system: Any) -> str:
    if all(hasattr(system, name) for name in "ABCD"):
        return _call("ss", [getattr(system, name) for name in "ABCD"], system.dt)
    if hasattr(system, "num"):
        if (getattr(system, "ninputs", 1), getattr(system, "noutputs", 1)) != (1, 1):
            raise InputError(
                "a transfer function must have one input and one output; convert it to state space"
            )
        return _call("tf", [np.squeeze(system.num), np.squeeze(system.den)], system.dt)
    if hasattr(system, "gain"):
        return _from_roots(system.zeros, system.poles, system.gain, system.dt)
    raise InputError(f"a {type(system).__name__} is not a model; expected {_EXPECTED}")


def _from_roots(zeros: Any, poles: Any, gain: Any, period: Any) -> str:
    try:
        return _call("tf", [gain * np.poly(zeros), np.poly(poles)], period)
    except (TypeError, ValueError) as error:
        raise InputError(f"expected zeros, poles and a gain: {error}") from None


def _call(function: str, parts: Any, period: Any) -> str:
    """Both libraries write an unstated period as True."""
    last = "-1" if period is True else _matrix(0 if period is None else period).strip("[]")
    return f"{function}({', '.join(map(_matrix, parts))}, {last})"


def _matrix(array: Any) -> str:
    try:
        matrix = np.atleast_2d(np.real_if_close(np.asarray(array)))
        if matrix.ndim > 2 or matrix.size > MAX_ELEMENTS:
            raise ValueError(f"its shape is {matrix.shape}")
        return f"[{'; '.join(' '.join(map(_number, row)) for row in matrix.tolist())}]"
    except (TypeError, ValueError, OverflowError, AttributeError) as error:
        raise InputError(f"expected a matrix of real, finite numbers: {error}") from None


def _number(x: Any) -> str:
    if isinstance(x, str | complex):
        raise TypeError(f"it holds {x!r}")
    if x in (np.inf, -np.inf):  # A limit may be open at one end.
        return str(x)
    numerator, denominator = x.as_integer_ratio()
    if not isinstance(x, float):
        return f"{numerator}/{denominator}".removesuffix("/1")
    is_binary = exact(x).denominator == denominator and x != round(x, 6)
    return f"{numerator}/{denominator}" if is_binary else repr(float(x))
