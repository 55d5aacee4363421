"""Systems built in Python, written out as the script that a saved counterexample can carry."""

from typing import Any

import numpy as np

from bmc.controller.language.matlab.values import MAX_ELEMENTS, exact
from bmc.errors import InputError
from bmc.source import Source

_EXPECTED = "a path, (A, B, C, D), (num, den), an array of sections, or a python-control or scipy system"


def source_of(system: object) -> Source:
    """Arrays mean what they do in a file: `(num, den)` are powers of z^-1, as `lfilter` takes them."""
    return Source.of("system.m", _script(system))


def _script(system: Any) -> str:
    if isinstance(system, tuple) and len(system) in (2, 4):
        names = ("num", "den") if len(system) == 2 else "ABCD"
        return "".join(f"{name} = {_matrix(part)};\n" for name, part in zip(names, system, strict=True))
    if isinstance(system, np.ndarray):
        return f"sos = {_matrix(system)};\n"
    if hasattr(system, "dt") and all(hasattr(system, name) for name in "ABCD"):
        return _call("ss", [getattr(system, name) for name in "ABCD"], system)
    if hasattr(system, "dt") and hasattr(system, "num"):
        if (getattr(system, "ninputs", 1), getattr(system, "noutputs", 1)) != (1, 1):
            raise InputError(
                "a transfer function must have one input and one output; convert it to state space"
            )
        return _call("tf", [np.squeeze(system.num), np.squeeze(system.den)], system)
    if hasattr(system, "dt") and hasattr(system, "gain"):
        return _script(system.to_tf())
    raise InputError(f"a {type(system).__name__} is not a model; expected {_EXPECTED}")


def _call(function: str, parts: list[Any], system: Any) -> str:
    """Both libraries write an unstated period as True, and continuous time as 0 or None."""
    if not system.dt:
        raise InputError("the system is in continuous time; discretize it with its sample() or to_discrete()")
    period = "-1" if system.dt is True else _number(system.dt)
    return f"controller = {function}({', '.join(map(_matrix, parts))}, {period});\n"


def _matrix(array: Any) -> str:
    try:
        matrix = np.atleast_2d(np.real_if_close(np.asarray(array)))
        if matrix.ndim > 2 or matrix.size > MAX_ELEMENTS:
            raise ValueError(f"its shape is {matrix.shape}")
        return f"[{'; '.join(' '.join(map(_number, row)) for row in matrix.tolist())}]"
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"expected a matrix of real, finite numbers: {error}") from None


def _number(x: Any) -> str:
    if isinstance(x, str | complex):
        raise TypeError(f"it holds {x!r}")
    numerator, denominator = x.as_integer_ratio()
    if not isinstance(x, float):
        return f"{numerator}/{denominator}".removesuffix("/1")
    is_binary = exact(x).denominator == denominator and x != round(x, 6)
    return f"{numerator}/{denominator}" if is_binary else repr(float(x))
