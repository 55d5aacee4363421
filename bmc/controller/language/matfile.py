"""MATLAB's `.mat` files of plain matrices and texts, through scipy."""

import io
import math
import warnings
from fractions import Fraction
from typing import Any

from bmc.controller.language.choice import NAMES
from bmc.controller.language.matlab.values import MAX_ELEMENTS, Matrix, Value, tidy
from bmc.controller.language.matlab.workspace import Variable
from bmc.controller.language.settings import SETTINGS
from bmc.errors import InputError
from bmc.source import Source

_PLAIN = ("double", "single", "int", "uint", "logical", "char")


def read_variables(source: Source) -> dict[str, Variable]:
    from scipy.io import loadmat, whosmat

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            wanted = _plain_names(source, whosmat(io.BytesIO(source.data)))
            arrays = loadmat(io.BytesIO(source.data), variable_names=wanted)
        return {name: Variable(_value(arrays[name])) for name in wanted}
    except InputError:
        raise
    except Exception as error:  # scipy meets a damaged file with whatever its internals raise.
        raise InputError(
            f"cannot be read as a .mat file ({error}); write it with save -v7", source.name
        ) from None


def _plain_names(source: Source, listing: list[tuple[str, tuple[int, ...], str]]) -> list[str]:
    """A saved workspace holds much else, which is left unread unless its name has a meaning here."""
    names, total = [], 0
    for name, shape, kind in listing:
        if kind.startswith(_PLAIN) and len(shape) <= 2 and total + math.prod(shape) <= MAX_ELEMENTS:
            names.append(name)
            total += math.prod(shape)
        elif name in (*NAMES, *SETTINGS) or kind == "opaque":
            what = "the file holds an object, which" if kind == "opaque" else f"{name} ({kind})"
            advice = "save the results of ssdata or tfdata(..., 'v') instead"
            raise InputError(
                f"{what} is not a plain matrix of up to {MAX_ELEMENTS:,} elements; {advice}", source.name
            )
    return [name for name in names if not name.startswith("__")]


def _value(array: Any) -> Value:
    if array.dtype.kind == "U":
        return "".join(array.tolist())
    height, width = array.shape
    numbers = array.flatten("F").tolist()
    return Matrix(height, width, tuple(Fraction(x) if isinstance(x, int) else tidy(x) for x in numbers))
