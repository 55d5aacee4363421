"""MATLAB's `.mat` files of plain matrices, texts and structs of them, through scipy; and plain tables."""

import io
import math
import re
import warnings
from fractions import Fraction
from typing import Any

from bmc.controller.language.matlab.values import (
    MAX_ELEMENTS,
    Matrix,
    Struct,
    Unknown,
    Value,
    from_rows,
    tidy,
)
from bmc.controller.language.matlab.workspace import SAVE_ADVICE
from bmc.errors import InputError
from bmc.source import Source

_FLOATING = ("double", "logical", "char", "struct")
_MACHINE = ("single", "int", "uint")
_DEEPEST = 8
_LONGEST_TABLE = 200_000


def read_mat(source: Source, at: int | None = None) -> dict[str, Value]:
    """`at` is where a script loads it. Then integers and singles are unknown, since sums of them round."""
    from scipy.io import loadmat, whosmat

    kinds = _FLOATING + _MACHINE * (at is None)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found, wanted, total = dict[str, Value](), dict[str, str](), 0
            for name, shape, kind in whosmat(io.BytesIO(source.data)):
                if kind == "opaque":  # scipy cannot tell its name, so it could be any variable.
                    raise InputError(
                        f"holds an object, which is not a plain matrix; {SAVE_ADVICE}", source.name
                    )
                if kind.startswith(kinds) and total + math.prod(shape) <= MAX_ELEMENTS:
                    wanted[name] = kind
                    total += math.prod(shape)
                found[name] = _unread(f"{name} ({kind})", at)
            arrays = loadmat(io.BytesIO(source.data), variable_names=list(wanted), mat_dtype=False)
        found |= {name: _value(arrays[name], name, at, kind == "logical") for name, kind in wanted.items()}
        return {name: value for name, value in found.items() if not name.startswith("__")}
    except InputError:
        raise
    except Exception as error:  # scipy meets a damaged file with whatever its internals raise.
        if isinstance(error, TypeError) and source.data.startswith(b"MATLAB"):
            raise InputError(f"seems to hold an object, such as a tf; {SAVE_ADVICE}", source.name) from None
        raise InputError(
            f"cannot be read as a .mat file ({error}); write it with save -v7", source.name
        ) from None


def read_table(source: Source, at: int) -> Value | None:
    """A text of numbers in rows. Octave also saves named variables as text, which may set anything."""
    if not re.fullmatch(rb"[-+.,;0-9eE\s]*+", source.data):
        return None
    if len(source.data) > _LONGEST_TABLE:
        return Unknown(
            f"a table of more than {_LONGEST_TABLE:,} bytes is taken for a signal, and not read", at
        )
    rows = [row for line in source.data.splitlines() if (row := re.findall(rb"[^,;\s]+", line))]
    try:
        return from_rows([[float(word) for word in row] for row in rows])
    except ValueError:
        return None


def _unread(what: str, at: int | None) -> Unknown:
    return Unknown(f"{what} is not a plain matrix of up to {MAX_ELEMENTS:,} doubles", at)


def _value(array: Any, name: str, at: int | None, logical: bool = False) -> Value:
    if array.dtype.kind == "U" and array.size <= 1:
        return "".join(array.tolist())
    if array.dtype.names and array.size == 1 and name.count(".") < _DEEPEST:
        return Struct({key: _value(array[key].item(), f"{name}.{key}", at) for key in array.dtype.names})
    if array.dtype.kind not in "iufcb" or len(array.shape) != 2 or not hasattr(array, "flatten"):
        return _unread(name, at)
    numbers = (Fraction(x) if isinstance(x, int) else tidy(x) for x in array.flatten("F").tolist())
    return Matrix(array.shape[0], array.shape[1], tuple(numbers), logical)
