"""What a call or an operator tells about its arguments and its results.

A matrix does not say whether it is in s, z or z^-1, and neither does its name. The functions that take it do,
even those that only plot it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from bmc.controller.language.matlab.systems import is_continuous, is_static
from bmc.controller.language.matlab.values import (
    Cell,
    Closure,
    Matrix,
    StateSpace,
    System,
    Transfer,
    Unknown,
    Value,
    is_discrete,
    modulus,
)
from bmc.controller.language.matlab.workspace import (
    ANALOG,
    CHOSEN_STATES,
    CLOSED_LOOP,
    NO_POLES,
    REGULATOR,
    SAMPLED,
    Origin,
    Passing,
    Usage,
    Variable,
)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SYMBOL = "symbols are not supported"
FIR_DESIGNS = _names("fir1 firpm remez fir2 firls fircls fircls1 cfirpm rcosdesign gaussdesign intfilt")
DESIGNS = FIR_DESIGNS | _names(
    """butter cheby1 cheby2 ellip bilinear impinvar iirnotch iirpeak tf2sos zp2sos ss2sos c2dm yulewalk
    maxflat iircomb iirlpnorm invfreqz prony stmcb dreg"""
)
"""These return a discrete system in parts. Not all are in the library."""
GIVE_ROOTS = DESIGNS | _names("pole roots eig tf2zp tf2zpk ss2zp zpkdata residue residuez buttap pzmap")
_MAKE_OBJECTS = _names("designfilt design dfilt dsp d2d arx armax oe n4sid tfest ssest")
_ARGUMENTS_WITH_PERIOD = {"c2d": 2, "filt": 2, "tf": 3, "zpk": 4, "ss": 5, "pid": 5, "pidstd": 5}
MAKES_SYSTEMS = DESIGNS.union(_ARGUMENTS_WITH_PERIOD, _MAKE_OBJECTS)
_CONNECTIONS = _names("feedback inv minreal parallel reg lqgreg series ss2ss")

_TAKE_CONTINUOUS = _names("bilinear c2d c2dm lqr lqe care lyap expm")
_TAKE_CONTINUOUS_PARTS = _TAKE_CONTINUOUS | _names(
    """step impulse initial lsim bode bodemag nyquist nichols freqs impinvar lp2lp lp2hp lp2bp lp2bs lqrd lqi
    lqry icare gram residue"""
)
"""When given matrices in place of a system."""
_CONTINUOUS_WITH = {"tf": 2, "zpk": 3, "ss": 4, "margin": 2, "printsys": 2}
"""With just so many arguments."""
_TAKE_POWERS_OF_Z = _names("tf dstep dimpulse dlsim dbode dnyquist ddcgain printsys rlocus pzmap tf2zp")
_TAKE_FILTERS = _names("filter filtfilt fftfilt freqz impz stepz zplane grpdelay phasez fvtool")
_RUN_FILTERS = _names("filter filtfilt fftfilt")
_MOST_PASSING = 32

_CONVERSIONS = _names("tfdata ssdata zpkdata tf2ss ss2tf tf2zp zp2tf zp2ss ss2zp tf2zpk tf2sos zp2sos sos2tf")
_REARRANGE = _names(
    "flip fliplr flipud reshape repmat squeeze transpose ctranspose diag triu tril sort max min"
)
_RESCALE = _REARRANGE | _names("round floor ceil fix double real")
_CHOOSE_STATES = _names("zp2ss bilinear lp2lp lp2hp lp2bp lp2bs")
_SAME_SYSTEM = _names("c2d ss tf zpk minreal ss2ss")


class Argument(NamedTuple):
    value: Value
    origins: tuple[Origin, ...]
    """The assignments that went into it."""
    name: str | None
    """If it is a plain variable."""


def note_arguments(usage: Usage, name: str, arguments: Sequence[Argument], first_release: bool) -> None:
    values = [argument.value for argument in arguments]
    origins = [origin for argument in arguments for origin in argument.origins]
    if name in _TAKE_CONTINUOUS and (name != "lqr" or isinstance(values and values[0], Matrix)):
        usage.continuous.update(origins)
    if name == "feedback" and len(values) == 3 and getattr(values[2], "data", None) == (1,):
        usage.in_positive_loop.update(origins)
    if first_release or not values:
        return
    pair = arguments[:2]
    if name.startswith("ode") and isinstance(values[0], Closure):
        usage.continuous.update(values[0].matrices)
    if any(map(is_laplace_variable, values)) or (name == "polyval" and _are_frequencies(values[-1])):
        usage.continuous.update(pair[0].origins)
    # As in `[n, d] = cloop(num, den); step(n, d)`.
    are_results = len(pair) == 2 and all(
        isinstance(x, Unknown) and x.at == getattr(values[0], "at", 0) for x in values[:2]
    )
    if are_results and name in ("step", "impulse", "bode", "nyquist") and not is_discrete(values[0]):
        usage.continuous.update(pair[0].origins)
    if not isinstance(values[0], Matrix | Cell):
        return
    positional = next((k for k, value in enumerate(values) if isinstance(value, str)), len(values))
    has_period = (
        "Ts" in values or "z" in values or (positional == 3 and getattr(values[2], "data", 1) != (0,))
    )
    if name in ("place", "acker") and _are_poles_in_s(values[-1]):
        usage.continuous.update(pair[0].origins)
    elif (name in _TAKE_CONTINUOUS_PARTS and len(pair) == 2) or (
        _CONTINUOUS_WITH.get(name) == positional and not has_period
    ):
        usage.continuous.update(origin for argument in pair for origin in argument.origins)
    elif len(pair) == 2 and name in _TAKE_POWERS_OF_Z and not {"z^-1", "q^-1"} & {str(x) for x in values[2:]}:
        for above in pair[0].origins:
            usage.in_powers_of_z.update({(above, below): name for below in pair[1].origins})


def note_filter(
    usage: Usage, name: str, arguments: Sequence[Argument], at: int, is_run: bool, is_local: bool
) -> None:
    """What `filter`, `freqz` and their like are given. The names inside a function are not the script's."""
    pair = list(arguments[: 2 - (name == "fftfilt")])
    if name not in _TAKE_FILTERS or not pair or (name == "zplane" and pair[1:]):
        return
    if pair[1:] and not pair[1].name and getattr(pair[1].value, "data", None) == (1,):
        pair.pop()
    if isinstance(pair[0].value, Matrix | Cell) and all(x.name and x.origins for x in pair) and not is_local:
        usage.filtered[(*(str(x.name) for x in pair), NO_POLES)[:2]] = pair[-1].origins[0]
    if name not in _RUN_FILTERS and pair[1:] and getattr(pair[1].value, "shape", None) == (1, 1):
        pair.pop()  # A number of points.
    parts = {
        x.name or label: Variable(x.value, at, x.origins[0] if x.name and x.origins else Origin(x.origins))
        for x, label in zip(pair, ("num", "den"), strict=False)
    }
    if len(parts) == len(pair):
        note_passing(usage, Passing(at, parts, is_run and name in _RUN_FILTERS))


def note_passing(usage: Usage, passing: Passing) -> None:
    values = [part.value for part in passing.parts.values()]
    alike = [known for known in usage.passing if known.is_used == passing.is_used]
    if len(alike) == _MOST_PASSING or not all(map(_may_be_part, values)):
        return
    if any(getattr(value, "shape", ()) != (1, 1) for value in values) and not any(
        values == [part.value for part in known.parts.values()] for known in alike
    ):
        usage.passing.append(passing)


def _may_be_part(value: Value) -> bool:
    if isinstance(value, Matrix):
        is_real = not any(isinstance(x, complex) for x in value.data)
        return is_real and not value.analog and (min(value.shape) == 1 or value.gain is not None)
    return value.deferred if isinstance(value, Unknown) else is_discrete(value)


def is_laplace_variable(value: Value) -> bool:
    """Or comes from it. Only the symbol counts, since a system knows whether it is continuous."""
    return isinstance(value, Unknown) and value.variable == "s" and value.reason == SYMBOL


def _are_frequencies(value: Value) -> bool:
    return isinstance(value, Matrix) and len(value.data) > 1 and not any(x.real for x in value.data)


def _are_poles_in_s(value: Value) -> bool:
    """Stable in s and unstable in z, so nobody would ask for them in z."""
    poles = value.data if isinstance(value, Matrix) else ()
    return all(pole.real < 0 for pole in poles) and any(modulus(pole) >= 1 for pole in poles)


def may_be_discrete(name: str, values: Sequence[Value], is_known: bool) -> bool:
    """Whether a call that is not computed may give a discrete system."""
    if name in DESIGNS or name in _MAKE_OBJECTS:
        return "s" not in values
    positional = next((k for k, value in enumerate(values) if k and isinstance(value, str)), len(values))
    if name in _ARGUMENTS_WITH_PERIOD and (positional >= _ARGUMENTS_WITH_PERIOD[name] or "Ts" in values):
        return True
    if name in _RESCALE:
        return any(isinstance(value, Unknown) and value.system for value in values)
    return (not is_known or name in MAKES_SYSTEMS | _CONNECTIONS) and any(map(is_discrete, values))


def marks_of_call(name: str, values: Sequence[Value], results: Sequence[Value]) -> list[Origin]:
    """The marks that a call, or an operator on systems, leaves on whatever is computed from it."""
    gives_states = name in ("ssdata", "c2dm") or any(isinstance(result, StateSpace) for result in results)
    converts = any(isinstance(value, Transfer) and not is_static(value) for value in values)
    marks = {
        CLOSED_LOOP: name == "feedback",
        CHOSEN_STATES: (gives_states and (converts or ("matched" in values and len(results) != 2)))
        or (name in _CHOOSE_STATES and len(results) == 4),
        REGULATOR: name in _CONVERSIONS | {"+", "-", "."} and any(map(_is_positive, values)),
        ANALOG: any(map(is_continuous, results)),
        SAMPLED: name in _TAKE_CONTINUOUS | {"impinvar", "exp"},
    }
    return [mark for mark, applies in marks.items() if applies]


def after_call(
    name: str, values: Sequence[Value], results: Sequence[Value], first_release: bool
) -> list[Value]:
    """The results, with what carries over to them from the arguments."""
    if name in _CONVERSIONS and any(map(is_continuous, values)):
        return [replace(part, analog=True) if isinstance(part, Matrix) else part for part in results]
    if first_release or not results or not values:
        return list(results)
    first, subject = results[0], values[0]
    if isinstance(first, System) and name in _SAME_SYSTEM | {"series"}:
        first = replace(first, positive=any(map(_is_positive, values)))
    elif isinstance(first, Matrix) and name in FIR_DESIGNS:
        first = replace(first, peak=float(max(map(modulus, first.data))))
    elif isinstance(first, Matrix) and name in ("conv", "poly", "roots"):
        first = replace(first, analog=any(map(is_continuous, values)))
        if name == "conv" and len(values) == 2:
            first = _in_series(first, values)
    elif isinstance(first, Matrix) and isinstance(subject, Matrix) and name in _RESCALE:
        masks = all(isinstance(x, Matrix) and x.logical for x in values[: 1 + (name in ("max", "min"))])
        first = replace(after_scaling(first, subject), logical=masks and name in _REARRANGE)
    return [first, *results[1:]]


def _in_series(result: Matrix, factors: Sequence[Value]) -> Matrix:
    """Taps stay taps if convolved with others, or with something too short for a signal."""
    taps = [x for x in factors if isinstance(x, Matrix) and x.peak]
    others = [x for x in factors if isinstance(x, Matrix) and not x.peak]
    if not taps or any(2 * len(x.data) > len(taps[0].data) for x in others):
        return result
    scale = math.prod(max(map(modulus, x.data)) / (x.peak or 1) for x in taps)
    return replace(result, peak=float(max(map(modulus, result.data)) / scale) if scale else None)


def _in_parallel(result: Value, sides: Sequence[Value]) -> Value:
    """A sum with taps is a filter too, unless next to nothing is left, as of taps less their rounded copy."""
    taps = next((x for x in sides if isinstance(x, Matrix) and x.peak), None)
    if (
        not taps
        or not isinstance(result, Matrix)
        or any(getattr(x, "shape", ()) != result.shape for x in sides)
    ):
        return result
    is_left = 8 * max(map(modulus, result.data)) > max(map(modulus, taps.data))
    return replace(result, peak=taps.peak) if is_left else result


def after_scaling(result: Matrix, original: Matrix) -> Matrix:
    """A single number picked from a filter is no longer that filter."""
    if len(result.data) == 1 < len(original.data) or not (original.analog or original.peak):
        return result
    is_whole = len(result.data) >= len(original.data)
    return replace(result, analog=original.analog, peak=original.peak if is_whole else None)


def after_operator(symbol: str, left: Value, right: Value, result: Value) -> Value:
    if symbol in ("+", "-"):
        return _in_parallel(result, (left, right))
    if symbol.removeprefix(".") not in ("*", "/"):
        return result
    if isinstance(result, System):
        signs = [isinstance(x, Matrix) and len(x.data) == 1 and x.data[0].real < 0 for x in (left, right)]
        positive = (_is_positive(left) or _is_positive(right)) and not any(signs)
        if isinstance(result, Transfer) and Matrix in (type(left), type(right)):
            result = replace(result, is_pid=any(getattr(x, "is_pid", False) for x in (left, right)))
        return replace(result, positive=positive)
    for side in (left, right):
        if isinstance(result, Matrix) and isinstance(side, Matrix) and side.shape == result.shape:
            result = after_scaling(result, side)
    return result


def _is_positive(value: Value) -> bool:
    return isinstance(value, System) and value.positive
