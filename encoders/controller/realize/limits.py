"""Limits on a controller's signals, and the PID whose integral they act on."""

from dataclasses import replace
from fractions import Fraction

from encoders.controller.datapath import (
    Clamp,
    Compare,
    Constant,
    Literal,
    Operation,
    Operator,
    Relation,
    Select,
)
from encoders.controller.design import AntiWindup, Limits, Pid, Range, Unrealizable
from encoders.controller.formats import TRUTH, Exact, Float, Rounding
from encoders.controller.realize.builder import Builder, Product, wire


def before_limits(builder: Builder, limits: Limits, output: str) -> str:
    """The name under which an output is to be computed."""
    return builder.alike(f"raw_{output}", output) if limits.output or limits.rate else output


def limit_output(builder: Builder, limits: Limits, output: str, channel: int) -> None:
    """The change from the last sample is limited first, so that the output's own limits always hold."""
    if (signal := before_limits(builder, limits, output)) == output:
        return
    builder.widen(signal)
    if limits.rate:
        last = builder.history(output, 2)[1]
        change = _unlimited(builder, f"{output}.change", output, [wire(signal), wire(last, -1)])
        step = _clamp(
            builder, builder.alike(f"{output}.step", output), change, limits.rate[channel], "rate_limit"
        )
        if not limits.output:
            builder.node(output, [wire(last), wire(step)])
            return
        signal = _unlimited(builder, f"{output}.moved", output, [wire(last), wire(step)])
    _clamp(builder, output, signal, limits.output[channel], "output_limit")


def controller_input(builder: Builder, limits: Limits, name: str, channel: int, parts: list[Product]) -> str:
    """A sum, through the input's limit and its dead zone. With no `parts`, `name` is an input already."""
    if limits.input:
        raw = _unlimited(builder, f"raw_{name}", name, parts) if parts else name
        limited = name if parts else builder.alike(f"limited_{name}", name)
        name = _clamp(builder, limited, raw, limits.input[channel], "input_limit")
    elif parts:
        builder.node(name, parts)
    if not limits.dead_zone:
        return name
    ignored = _clamp(
        builder, builder.alike(f"{name}.ignored", name), name, limits.dead_zone[channel], "dead_zone"
    )
    return builder.node(builder.alike(f"{name}.beyond", name), [wire(name), wire(ignored, -1)])


def pid(builder: Builder, gains: Pid, limits: Limits, error: str, output: str) -> None:
    """In parallel form. `limit_output` is still to be called."""
    raw, scheme = before_limits(builder, limits, output), limits.anti_windup
    products: list[Product] = [("Kp", gains.proportional, error)]
    if gains.integral:
        products += _integral(builder, gains, limits, error, output)
    if gains.derivative:
        taps = builder.history(error, 2)
        terms: list[Product] = [
            ("Kd_gain", gains.derivative, error),
            ("-Kd_gain", -gains.derivative, taps[1]),
        ]
        if gains.derivative_pole:
            terms.append(("Kd_pole", gains.derivative_pole, builder.history("derivative", 2)[1]))
        products.append(wire(builder.node("derivative", terms)))
    builder.node(raw, products)
    if scheme is AntiWindup.BACK_CALCULATION and gains.integral:
        builder.widen(raw)
        _unlimited(builder, "cut", output, [wire(output), wire(raw, -1)])


def _integral(builder: Builder, gains: Pid, limits: Limits, error: str, output: str) -> list[Product]:
    """Returns the integral's part of the output."""
    state, scheme, share = builder.delay("integral", "integral'"), limits.anti_windup, gains.integral_share
    products: list[Product] = [wire(state), ("Ki*Ts", gains.integral, error)]
    if scheme is AntiWindup.CLAMP:
        wanted = _unlimited(builder, "raw_integral", state, products)
        _clamp(builder, "integral'", wanted, limits.output[0], "output_limit")
    elif scheme is AntiWindup.CONDITIONAL:
        wanted = _unlimited(builder, "raw_integral", state, products)
        builder.node("integral'", [wire(_unless_winding(builder, limits, state, wanted, output))])
    elif scheme is AntiWindup.BACK_CALCULATION:
        builder.node("integral'", [*products, ("Kb*Ts", limits.tracking, builder.alike("cut", output))])
    else:
        builder.node("integral'", products)
    if not gains.is_gated:
        return [("", 1 - share, state), ("", share, "integral'")]
    # The next integral depends on the output, so the output cannot wait for it.
    return [wire(state), ("Ki*Ts" if share == 1 else "Ki*Ts/2", share * gains.integral, error)]


def _unless_winding(builder: Builder, limits: Limits, state: str, wanted: str, output: str) -> str:
    """The wanted integral; or the present one, while the output is limited and would be driven further.

    Comparing the two integrals, and not the error with zero, shows a proof that rounding cannot wind it up.
    """
    raw, winding = before_limits(builder, limits, output), []
    for side, order in (("high", 1), ("low", -1)):
        limited = builder.add(Compare(f"{output}.{side}", TRUTH, Relation.LESS, *(output, raw)[::order]))
        driven = builder.add(Compare(f"{state}.{side}", TRUTH, Relation.LESS, *(state, wanted)[::order]))
        winding.append(builder.add(Operation(f"winding.{side}", TRUTH, Operator.AND, (limited, driven))))
    either = builder.add(Operation("winding", TRUTH, Operator.OR, tuple(winding)))
    return builder.add(Select("next_integral", builder.type_of(wanted), either, state, wanted))


def _unlimited(builder: Builder, name: str, like: str, products: list[Product]) -> str:
    builder.widen(builder.node(builder.alike(name, like), products))
    return name


def _clamp(builder: Builder, name: str, operand: str, ends: Range, setting: str) -> str:
    """Each limit is rounded inwards. As in Q15, the highest may be an LSB beyond the format."""
    layout, names = builder.type_of(name), list[str | None]()
    assert not isinstance(layout, Exact)
    values = []
    for side, sign, end in zip(("low", "high"), (-1, 1), ends, strict=True):
        if end is None:
            names.append(None)
            continue
        held = (
            layout.rounded(sign * end, Rounding.FLOOR)
            if isinstance(layout, Float)
            else sign * end // layout.step
        )
        if not layout.least <= sign * held <= layout.most + 1:
            raise Unrealizable(f"{setting} goes beyond the format {layout} of {name}", setting)
        values.append(Fraction(min(sign * held, layout.most)) * layout.step)
        if end and not values[-1] and setting == "rate_limit":
            raise Unrealizable(f"rate_limit allows less than an LSB of {layout} in a sample", setting)
        constant = replace(Constant.of(end), value=values[-1])
        names.append(builder.add(Literal(f"{name}.{side}_limit", layout, constant)))
    if values and values[0] > values[-1]:
        raise Unrealizable(f"no value of {layout} lies within {setting}", setting)
    return builder.add(Clamp(name, layout, operand, *names))
