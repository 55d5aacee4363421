"""Turn named variables into an exact system, and check its sizes."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from bmc.controller.language.matlab import values
from bmc.controller.language.matlab.syntax import INPUT_COUNT
from bmc.controller.language.matlab.systems import SizeError, as_system, is_continuous, padded, state_space
from bmc.controller.language.matlab.values import (
    ZERO,
    Cell,
    Matrix,
    ScriptError,
    Value,
    as_int,
    as_matrix,
    exact,
    exact_rows,
    exact_vector,
)
from bmc.controller.language.matlab.workspace import NO_POLES, Names, Workspace, system_option
from encoders.controller.design import (
    MAX_CHANNELS,
    MAX_STATES,
    MAX_TAPS,
    Cascade,
    StateSpace,
    System,
    TransferFunction,
    Vector,
)

COUNTS = {"states": "states", "inputs": INPUT_COUNT, "outputs": "outputs"}
"""The sizes that DSVerifier's files declare, and the variables that hold them."""


def system_named(workspace: Workspace, names: Names) -> System:
    first = workspace.get(names[0], lambda value: value)
    if is_continuous(first):
        raise workspace.error(names[0], continuous_advice(names))
    if len(names) == 4:
        system: System = _from_matrices(workspace, names)
    elif len(names) == 1 and isinstance(first, Matrix) and not are_sections(names[0], first):
        system = _from_vector(workspace, names[0], first)
    elif names[1:] == (NO_POLES,):
        system = TransferFunction(workspace.get(names[0], _polynomial), (Fraction(1),))
    elif len(names) == 2 and not are_sections(names[0], first):
        system = TransferFunction(workspace.get(names[0], _polynomial), workspace.get(names[1], _denominator))
    elif len(names) == 2:
        sections = workspace.get(names[0], lambda value: _sections(replace(as_matrix(value), gain=None)))
        system = workspace.get(names[1], lambda value: _with_gains(sections, exact_vector(value)))
    else:
        system = workspace.get(names[0], _from_value)
    is_fir = isinstance(system, TransferFunction) and not any(system.den[1:]) and names != ("plant",)
    if order_of(system) > (most := MAX_TAPS if is_fir else MAX_STATES):
        raise workspace.error(names[0], f"the order is {order_of(system)}; the limit is {most}")
    if max(channels_of(system)) > MAX_CHANNELS:
        raise workspace.error(names[0], f"the limit is {MAX_CHANNELS} inputs and {MAX_CHANNELS} outputs")
    return system


def continuous_advice(names: Names) -> str:
    if names[0].startswith("plant"):
        return f"{names[0]} is a continuous-time system; discretize it: {names[0]} = c2d({names[0]}, Ts)"
    built = names[0] if len(names) == 1 else f"{'ss' if len(names) == 4 else 'tf'}({', '.join(names)})"
    advice = f"discretize it: controller = c2d({built}, Ts), or {system_option([f'c2d({built}, Ts)'])}"
    return (
        f"{' '.join(names)} {'is' if len(names) == 1 else 'are used as'} a continuous-time system; {advice}"
    )


def _from_vector(workspace: Workspace, name: str, value: Matrix) -> System:
    """Six numbers could be taps or a section, and any number of them a row of gains."""
    if value.shape == (1, 1) or min(value.shape) != 1 or workspace.first_release:
        return workspace.get(name, _from_value)
    if value.peak is None:
        readings = f"{system_option([name, NO_POLES])} takes it as the taps of an FIR filter"
        if len(value.data) == 6:
            readings += f", and {system_option([f'{name}(1:3)', f'{name}(4:6)'])} as one section"
        raise workspace.error(name, f"{name} is a plain vector: {readings}")
    return TransferFunction(workspace.get(name, _polynomial), (Fraction(1),))


def order_of(system: System) -> int:
    if isinstance(system, Cascade):
        return sum(map(order_of, system.sections))
    return system.states if isinstance(system, StateSpace) else max(len(system.num), len(system.den)) - 1


def channels_of(system: System) -> tuple[int, int]:
    """Inputs, and outputs."""
    return (system.inputs, system.outputs) if isinstance(system, StateSpace) else (1, 1)


def _from_value(value: Value) -> System:
    if isinstance(value, Matrix) and value.width == 6:
        return _sections(value)
    if isinstance(value, Matrix) and value.shape != (1, 1):
        raise ScriptError(f"expected a system from tf, zpk, ss or pid, not {values.describe(value)}")
    system = as_system(value)
    if isinstance(system, values.StateSpace):
        return _exact_state_space(system)
    if len(system.num) > len(system.den):
        raise ScriptError(
            "it has more zeros than poles, so its output would need future inputs;"
            " give a derivative term a filter (Tf in pid), or discretize it with 'tustin'"
        )
    return TransferFunction(*(tuple(map(exact, polynomial)) for polynomial in padded(system)))


def _exact_state_space(system: values.StateSpace) -> StateSpace:
    if not system.d.data:
        raise ScriptError("a system needs an input and an output")
    return StateSpace(exact_rows(system.a), exact_rows(system.b), exact_rows(system.c), exact_rows(system.d))


def _finite(value: Value) -> Matrix:
    return as_matrix(value).map(exact)


def _from_matrices(workspace: Workspace, names: Names) -> StateSpace:
    a, b, c, d = (workspace.get(name, _finite) for name in names)
    declared = {
        word: workspace.get(name, as_int)
        for word, name in COUNTS.items()
        if name in workspace and len(getattr(workspace.variables[name].value, "data", ())) == 1
    }
    if c.shape == (a.height, 1) and a.height > 1:
        c = c.transposed()  # Published files write the one row of C as a column.
    try:
        system = state_space(a, b, c, d, ZERO)
        result = _exact_state_space(system)
    except ScriptError as error:
        raise workspace.error(
            names[error.culprit if isinstance(error, SizeError) else 1], str(error)
        ) from None
    found = {
        "states": (0, a, result.states),
        "inputs": (1, b, result.inputs),
        "outputs": (2, c, result.outputs),
    }
    for name, count in declared.items():
        place, matrix, size = found[name]
        if size != count:
            raise workspace.error(names[place], f"{names[place]} is {matrix.size}, but {name} = {count}")
    return result


def _polynomial(value: Value) -> Vector:
    """`tfdata` without 'v' wraps its results in cell arrays."""
    if coefficients := exact_vector(
        value.items[0] if isinstance(value, Cell) and len(value.items) == 1 else value
    ):
        return coefficients
    raise ScriptError("it is empty")


def _denominator(value: Value) -> Vector:
    if not (coefficients := _polynomial(value))[0]:
        raise ScriptError("its first coefficient must not be zero")
    return coefficients


def are_sections(name: str, value: Value) -> bool:
    """One section looks like a numerator of six taps, so there the name decides."""
    if not isinstance(value, Matrix) or value.width != 6:
        return False
    return value.height > 1 or value.gain is not None or ("sos" in name.lower() and value.peak is None)


def _sections(value: Matrix) -> Cascade:
    if value.width != 6 or not value.height:
        raise ScriptError(f"each section is a row [b0 b1 b2 a0 a1 a2], but this is {value.size}")
    if not all(value.columns[3]):
        raise ScriptError("a section's a0, in column 4, must not be zero")
    cascade = Cascade(tuple(TransferFunction(row[:3], row[3:]) for row in exact_rows(value)))
    return cascade if value.gain is None else _with_gains(cascade, [exact(value.gain)])


def _with_gains(cascade: Cascade, gains: Sequence[Fraction]) -> Cascade:
    """Gain k goes into the numerator of section k, and one more into that of the last."""
    sections = list(cascade.sections)
    if not 0 < len(gains) <= len(sections) + 1:
        raise ScriptError(f"{len(sections)} sections take from 1 to {len(sections) + 1} gains")
    for k, gain in enumerate(gains):
        section = sections[k := min(k, len(sections) - 1)]
        sections[k] = replace(section, num=tuple(gain * x for x in section.num))
    return Cascade(tuple(sections))
