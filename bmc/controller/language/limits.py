"""The settings that limit a controller's signals, and the anti-windup of a PID."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from bmc.controller.language import loop
from bmc.controller.language.matlab.values import ScriptError, Transfer, Value, as_matrix, exact
from bmc.controller.language.matlab.workspace import Names, Workspace
from bmc.controller.language.settings import LIMITS, one_of, positive
from bmc.controller.language.systems import channels_of
from encoders.algebra.polynomials import value_at
from encoders.controller.design import AntiWindup, Design, Limits, Pid, Range, TransferFunction

_SAME_RESPONSE = Fraction(1, 10**6)


def with_limits(workspace: Workspace, names: Names, design: Design, facts: list[str]) -> Design:
    if workspace.first_release or not any(name in workspace for name in LIMITS):
        return design
    inputs, outputs = channels_of(design.system)
    outputs = outputs if design.gain is None else inputs
    for name in ("input_limit", "dead_zone"):
        if name in workspace and (design.gain is not None or design.reads_separately):
            raise workspace.error(name, f"{name} acts on the error, and this controller does not compute one")
    limits = Limits(
        workspace.optional("output_limit", _ranges(outputs)) or (),
        _rates(workspace, names, design, outputs),
        workspace.optional("input_limit", _ranges(inputs)) or (),
        workspace.optional("dead_zone", _ranges(inputs, around_zero=True)) or (),
        workspace.optional("anti_windup", one_of(AntiWindup)) or AntiWindup.NONE,
    )
    gains = (
        _gains(workspace, names, design) if design.realization is None and "preset" not in workspace else None
    )
    if limits.anti_windup is not AntiWindup.NONE:
        _require_pid(workspace, names, limits, gains)
    if gains is not None and limits.anti_windup is AntiWindup.BACK_CALCULATION:
        limits = replace(limits, tracking=_tracking(workspace, names, design, gains, facts))
    elif "anti_windup_gain" in workspace and not _is_overridden(workspace, "anti_windup"):
        raise workspace.error("anti_windup_gain", "anti_windup_gain needs anti_windup = 'back-calculation'")
    if gains is None or not (limits.output or limits.rate):
        return replace(design, limits=limits)
    is_gated = limits.anti_windup in (AntiWindup.CONDITIONAL, AntiWindup.BACK_CALCULATION)
    return replace(design, limits=limits, pid=replace(gains, is_gated=is_gated))


def response_limits(workspace: Workspace, design: Design) -> tuple[Range, ...]:
    outputs = channels_of(design.system if design.plant is None else design.plant)[1]
    return () if workspace.first_release else workspace.optional("response_limit", _ranges(outputs)) or ()


def _is_overridden(workspace: Workspace, name: str) -> bool:
    return name in workspace and workspace.variables[name].overridden


def _ranges(count: int, around_zero: bool = False) -> Callable[[Value], tuple[Range, ...]]:
    def convert(value: Value) -> tuple[Range, ...]:
        matrix = as_matrix(value)
        matrix = matrix.transposed() if matrix.shape == (2, 1) else matrix
        if matrix.shape not in ((1, 2), (count, 2)):
            each = f", or such a row for each of {count}" * (count > 1)
            raise ScriptError(f"expected [low high]{each}, but it is {matrix.size}")
        if any(isinstance(entry, complex) or entry != entry for entry in matrix.data):
            raise ScriptError("expected real numbers")
        rows = [(low.real, high.real) for low, high in matrix.rows]
        if any(low >= high for low, high in rows):
            raise ScriptError("the lower end must come first, and be less than the upper")
        if (-math.inf, math.inf) in rows and len(set(rows)) == 1:
            raise ScriptError("it limits nothing")
        if around_zero and not all(low <= 0 <= high for low, high in rows):
            raise ScriptError("the range must include zero")
        ends = [
            (None if low == -math.inf else exact(low), None if high == math.inf else exact(high))
            for low, high in rows
        ]
        return tuple(ends) * (count // len(rows))

    return convert


def _rates(workspace: Workspace, names: Names, design: Design, count: int) -> tuple[Range, ...]:
    """In a sample."""
    if not (rates := workspace.optional("rate_limit", _ranges(count, around_zero=True))):
        return ()
    if (period := loop.sample_time(workspace, names, design.plant is not None)) is None:
        raise workspace.error("rate_limit", "rate_limit is per second, so it needs the sample time: set Ts")
    return tuple((down and down * period, up and up * period) for down, up in rates)


def _gains(workspace: Workspace, names: Names, design: Design) -> Pid | None:
    """Those given to `pid`, if the controller is still that one or its negative."""
    value, system = workspace.variables[names[0]].value, design.system
    if not (
        isinstance(value, Transfer) and value.gains and isinstance(system, TransferFunction) and value.ts > 0
    ):
        return None
    kp, ki, kd, tf, integral_share, derivative_share = map(exact, value.gains)
    ts = exact(value.ts)
    if not (lag := tf + derivative_share * ts) and kd:
        return None
    pole = (tf - (1 - derivative_share) * ts) / lag if kd else Fraction(0)
    derivative = kd / lag if kd else kd

    def differs(sign: int, z: Fraction) -> bool:
        parts = [kp, ki * ts * (integral_share + 1 / (z - 1)), derivative * (z - 1) / (z - pole)]
        num, den = (value_at(part[::-1], 1 / z) for part in (system.num, system.den))
        size = sum((abs(part * den) for part in parts), Fraction(0))
        return bool(abs(sign * sum(parts) * den - num) > _SAME_RESPONSE * size)

    for sign in (1, -1):
        if not any(differs(sign, z + abs(pole)) for z in (Fraction(3, 2), Fraction(4), Fraction(9))):
            return Pid(sign * kp, sign * ki * ts, integral_share, sign * derivative, pole)
    return None


def _require_pid(workspace: Workspace, names: Names, limits: Limits, gains: Pid | None) -> None:
    scheme = f"anti_windup = '{limits.anti_windup}'"
    if not limits.output and (limits.anti_windup is AntiWindup.CLAMP or not limits.rate):
        raise workspace.error("anti_windup", f"{scheme} needs an output_limit")
    if gains is None:
        advice = f"write {names[0]} = pid(Kp, Ki, Kd, Tf, Ts), with no realization or preset"
        raise workspace.error(
            "anti_windup", f"{scheme} acts on the integral of a PID in parallel form: {advice}"
        )
    if not gains.integral:
        raise workspace.error("anti_windup", f"{scheme} acts on the integral, and Ki is zero")


def _tracking(workspace: Workspace, names: Names, design: Design, gains: Pid, facts: list[str]) -> Fraction:
    """By default the tracking time is the controller's own integral time."""
    period = loop.sample_time(workspace, names, design.plant is not None)
    assert period is not None
    if (gain := workspace.optional("anti_windup_gain", positive)) is not None:
        return gain * period
    share = min(Fraction(1), abs(gains.integral / (gains.proportional or gains.integral)))
    rule = "Ki / Kp" if share < 1 else "1 / Ts"
    facts.append(f"no anti_windup_gain is given, so it is taken to be {rule} = {float(share / period):g}")
    return share
