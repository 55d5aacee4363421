"""The routines of CMSIS-DSP that no plain realization matches: in a float, the order of a sum matters."""

from dataclasses import replace
from fractions import Fraction

from encoders.algebra.polynomials import product
from encoders.controller import convert
from encoders.controller.convert import ONE, ZERO
from encoders.controller.datapath import Constant, Sum, Term
from encoders.controller.design import TransferFunction, Unrealizable
from encoders.controller.formats import Arithmetic
from encoders.controller.realize.builder import Builder, quantized, wire


def fir(builder: Builder, function: TransferFunction, signal: str, output: str) -> None:
    """The oldest input is summed first."""
    function = convert.normalized(function)
    if len(function.den) > 1:
        raise Unrealizable("this preset is for a filter with no poles", "preset")
    taps = builder.history(signal, len(function.num))
    builder.node(output, [(f"b{i}", function.num[i], taps[i]) for i in reversed(range(len(taps)))])


def transposed_biquad(
    builder: Builder, function: TransferFunction, prefix: str, signal: str, output: str
) -> None:
    """As TDFII, but the later state is added before the output's product."""
    num, den = convert.padded(function)
    states = [f"{prefix}s{i}" for i in range(1, len(num))]
    builder.node(output, [(f"{prefix}b0", num[0], signal), *map(wire, states[:1])])
    for i, state in enumerate(states, 1):
        later = map(wire, states[i : i + 1])
        products = [(f"{prefix}b{i}", num[i], signal), *later, (f"-{prefix}a{i}", -den[i], output)]
        builder.delay(state, builder.node(f"{state}'", products))


def pid_gains(function: TransferFunction, arithmetic: Arithmetic) -> list[Constant]:
    """Those for which Kp + Ki / (1 - z^-1) + Kd (1 - z^-1) is this function."""
    function = convert.normalized(function)
    if function.den == (ONE,):
        function = TransferFunction(product([function.num, (ONE, -ONE)]), (ONE, -ONE))
    if function.den != (ONE, -ONE) or len(function.num) > 3:
        raise Unrealizable(
            "this preset is for (b0 + b1 z^-1 + b2 z^-2) / (1 - z^-1): a PID whose derivative has no filter",
            "preset",
        )
    b0, b1, b2 = (*function.num, ZERO, ZERO)[:3]
    ideals = {"Kp": -b1 - 2 * b2, "Ki": b0 + b1 + b2, "Kd": b2}
    gains = [quantized(name, ideal, arithmetic.coefficient_type(ideal)) for name, ideal in ideals.items()]
    for gain in (gain for gain in gains if gain.int_bits_needed):
        what = f"CMSIS-DSP's {gain.name} would be {float(gain.ideal):g}, which {arithmetic.coefficient}"
        raise Unrealizable(f"{what} does not hold: scale the controller's input or output", "preset")
    return gains


def pid(builder: Builder, function: TransferFunction, signal: str, output: str) -> None:
    """The gains are quantized first. `arm_pid_init` then adds them up in that same arithmetic."""
    kp, ki, kd = pid_gains(function, builder.arithmetic)
    layout = builder.arithmetic.coefficient_type(ZERO)

    def added(name: str, sign: int, parts: list[Constant]) -> Constant:
        value, needed = Fraction(0), None
        for part in parts:
            total = quantized(name, value + part.value, layout)
            value, needed = total.value, needed or total.int_bits_needed
        signed = quantized(name, sign * value, layout)
        ideal = sign * sum((part.ideal for part in parts), ZERO)
        return Constant(name, ideal, signed.value, needed or signed.int_bits_needed)

    derived = [added("A0", 1, [kp, ki, kd]), added("A1", -1, [kd, kd, kp]), replace(kd, name="A2")]
    pairs = zip(derived, builder.history(signal, 3 if kd.ideal else 2), strict=False)
    terms = [Term(constant, tap) for constant, tap in pairs if constant.ideal or constant.value]
    builder.node(output, [wire(builder.history(output, 2)[1])])
    last = builder.nodes[-1]
    assert isinstance(last, Sum)
    builder.nodes[-1] = replace(last, terms=(*terms, *last.terms))
