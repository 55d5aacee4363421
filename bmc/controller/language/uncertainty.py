"""The intervals in which a plant's coefficients lie."""

from collections.abc import Callable
from fractions import Fraction

from bmc.controller.language.matlab.workspace import Workspace
from bmc.controller.language.settings import not_negative
from bmc.controller.language.systems import system_named
from encoders.controller import convert
from encoders.controller.design import StateSpace, System, TransferFunction


def plant_bounds(workspace: Workspace, plant: System | None) -> tuple[System, System] | None:
    given = [name for name in ("plant_uncertainty", "plant_min", "plant_max") if name in workspace]
    if given and plant is None and "K" not in workspace:
        raise workspace.error(given[0], f"{given[0]} needs a variable plant, or a gain K with --closed-loop")
    if not given or plant is None:
        return None
    if not isinstance(plant, StateSpace):
        plant = convert.transfer_function(plant)
    if given == ["plant_uncertainty"]:
        share = workspace.get("plant_uncertainty", not_negative) / 100
        ends = [_scaled(plant, 1 - share), _scaled(plant, 1 + share)]
    elif given == ["plant_min", "plant_max"]:
        ends = [system_named(workspace, (name,)) for name in given]
    else:
        raise workspace.error(given[-1], "give either plant_uncertainty, or both plant_min and plant_max")
    for name, end in zip(given, ends, strict=False):
        if _shape(end) != _shape(plant):
            raise workspace.error(name, f"{name} must have the form (tf or ss) and the order of the plant")
    low, high = (_combined(extreme, *ends) for extreme in (min, max))
    if _combined(min, low, plant) != low or _combined(max, high, plant) != high:
        raise workspace.error(
            given[0], "each coefficient of the plant must lie between plant_min and plant_max"
        )
    if (
        isinstance(low, TransferFunction)
        and isinstance(high, TransferFunction)
        and low.den[0] * high.den[0] <= 0
    ):
        raise workspace.error(
            given[0], "the first coefficient of the plant's denominator must not reach zero"
        )
    return low, high


def _shape(system: System) -> list[list[int]]:
    return [[len(row) for row in part] for part in convert.parts(system)]


def _combined(choose: Callable[[Fraction, Fraction], Fraction], first: System, second: System) -> System:
    pairs = zip(convert.parts(first), convert.parts(second), strict=True)
    return convert.from_parts([map(choose, *rows) for rows in zip(*pair, strict=True)] for pair in pairs)


def _scaled(plant: StateSpace | TransferFunction, factor: Fraction) -> System:
    """What is structure stays: C and D, or the leading coefficient of the denominator."""
    if isinstance(plant, StateSpace):
        a, b = (tuple(tuple(factor * x for x in row) for row in part) for part in (plant.a, plant.b))
        return StateSpace(a, b, plant.c, plant.d)
    return TransferFunction(
        tuple(factor * x for x in plant.num), (plant.den[0], *(factor * x for x in plant.den[1:]))
    )
