"""The loop around a controller: its plant or its gain, its sign, and its sample time."""

from dataclasses import replace
from fractions import Fraction

from bmc.controller.language.matlab import values
from bmc.controller.language.matlab.script import with_expressions
from bmc.controller.language.matlab.systems import is_continuous
from bmc.controller.language.matlab.values import ScriptError, Value, as_int, exact, exact_rows
from bmc.controller.language.matlab.workspace import REGULATOR, Names, Workspace, ancestry
from bmc.controller.language.settings import positive
from bmc.controller.language.systems import system_named
from bmc.errors import InputError
from encoders.controller.design import Cascade, Matrix, StateSpace, System, TransferFunction, reads_separately


def plant_of(workspace: Workspace, names: Names, facts: list[str]) -> System | None:
    """A continuous plant is sampled at the controller's rate, behind a zero-order hold."""
    if "plant" not in workspace or names == ("plant",):
        return None
    if not isinstance(plant := workspace.variables["plant"].value, values.System) or not is_continuous(plant):
        ours, theirs = _period(workspace, names[0]), _period(workspace, "plant")
        if ours and theirs and _differ(ours, theirs):
            periods = f"every {float(theirs):g} s, but the controller every {float(ours):g} s"
            raise workspace.error("plant", f"the plant is sampled {periods}")
        return system_named(workspace, ("plant",))
    if not (period := _period(workspace, names[0]) or _stated_period(workspace)):
        raise workspace.error(
            "plant", "the plant is in continuous time; give its sample time with --set Ts=VALUE"
        )
    if "plant_uncertainty" in workspace:
        advice = "discretize it first: plant = c2d(plant, Ts)"
        raise workspace.error(
            "plant", f"plant_uncertainty is in the coefficients of a discrete plant; {advice}"
        )
    facts.append(
        f"the plant is in continuous time, and is discretized by zero-order hold at {float(period):g} s"
    )
    sampled = f"c2d(plant, {period})"
    try:
        return system_named(with_expressions(workspace, [sampled], "plant"), (sampled,))
    except InputError as error:
        raise workspace.error("plant", error.message) from None


def with_sign(workspace: Workspace, names: Names, system: System, plant: System, facts: list[str]) -> System:
    """The loop is closed with negative feedback, so a controller for a positive one has its input negated.

    That changes no product that it computes: -b times -y is b times y.
    """
    if workspace.first_release:
        return system
    if reads_separately(system, plant):
        if "feedback_sign" in workspace:
            advice = "put the sign into its coefficients"
            raise workspace.error("feedback_sign", f"this controller takes the reading as it is: {advice}")
        return system
    sign = workspace.optional("feedback_sign", _sign)
    if sign is None and getattr(workspace.variables[names[0]].value, "positive", False):
        sign = 1
    own, looped = workspace.variables[names[0]].origin, ancestry(workspace.usage.in_positive_loop)
    if sign is None and (REGULATOR in workspace.ancestry(*names) or own in looped):
        choice = "--set feedback_sign=1 closes the loop so, and --set feedback_sign=-1 with negative feedback"
        raise workspace.error(names[0], f"{names[0]} seems to be meant for positive feedback: {choice}")
    if sign != 1:
        return system
    facts.append("the feedback is positive, so the controller's input coefficients are shown negated")
    return _with_negated_input(system)


def _sign(value: Value) -> int:
    if as_int(value) not in (1, -1):
        raise ScriptError("it must be 1 or -1")
    return as_int(value)


def _with_negated_input(system: System) -> System:
    if isinstance(system, StateSpace):
        b, d = (tuple(tuple(-x for x in row) for row in part) for part in (system.b, system.d))
        return replace(system, b=b, d=d)
    first, *others = system.sections if isinstance(system, Cascade) else (system,)
    first = TransferFunction(tuple(-x for x in first.num), first.den)
    return Cascade((first, *others)) if isinstance(system, Cascade) else first


def gain_of(workspace: Workspace, system: System) -> Matrix:
    if "K" not in workspace:
        raise InputError(
            "--closed-loop needs a gain K, or a plant beside the controller", workspace.source.name
        )
    if not isinstance(system, StateSpace):
        raise workspace.error("K", "the gain K needs a plant in state space")
    gain, size = workspace.get("K", exact_rows), workspace.get("K", values.as_matrix).size
    if size != (wanted := f"{system.inputs}x{system.states}"):
        raise workspace.error("K", f"K is {size}, but must be {wanted}: a row an input, and a column a state")
    return gain


def sample_time(workspace: Workspace, names: Names, has_plant: bool) -> Fraction | None:
    own = _period(workspace, names[0]) or (_period(workspace, "plant") if has_plant else None)
    if own and _differ(own, workspace.optional("ts", positive)):
        raise workspace.error("ts", f"ts is the sample time, but the system's own is {float(own):g} s")
    return own or _stated_period(workspace)


def _stated_period(workspace: Workspace) -> Fraction | None:
    """`ts` is DSVerifier's name and `Ts` MATLAB's. One from `--set` goes before the other."""
    given = [name for name in ("ts", "Ts") if name in workspace]
    if workspace.first_release:
        given = given[:1]
    given = [name for name in given if workspace.variables[name].overridden] or given
    periods = [workspace.get(name, positive) for name in given]
    if periods and _differ(periods[0], periods[-1]):
        options = " or ".join(f"--set {name}={float(x):g}" for name, x in zip(given, periods, strict=True))
        raise workspace.error("ts", f"ts and Ts differ, and either could be the sample time: give {options}")
    return periods[0] if periods else None


def _period(workspace: Workspace, name: str) -> Fraction | None:
    value = workspace.variables[name].value
    return exact(value.ts) if isinstance(value, values.System) and value.ts > 0 else None


def _differ(first: Fraction | None, second: Fraction | None) -> bool:
    return first is not None and second is not None and abs(first - second) > first / 10**9
