"""Builds a datapath node by node, giving each signal and coefficient the type that the arithmetic says."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TypeAlias

from encoders.controller.datapath import Constant, Delay, Input, Node, Sum, Term
from encoders.controller.design import Converter, Unrealizable
from encoders.controller.formats import (
    Accumulator,
    Arithmetic,
    Exact,
    Float,
    Format,
    NumberType,
    Overflow,
    Rounding,
)

Product: TypeAlias = tuple[str, Fraction, str]
"""The coefficient's name, its ideal value, and the operand."""

ZERO = Fraction(0)


def wire(operand: str, sign: int = 1) -> Product:
    return "", Fraction(sign), operand


class Builder:
    def __init__(self, arithmetic: Arithmetic) -> None:
        self.arithmetic = arithmetic
        self.nodes: list[Node] = []
        self.delays: dict[str, Delay] = {}
        self._formats = dict(arithmetic.formats)
        self._types: dict[str, NumberType] = {}
        self.signals: dict[str, None] = {}
        """The names that can be given a format."""

    def type_of(self, name: str) -> NumberType:
        """A state and its next value, `x` and `x'`, have one format."""
        if name in self._types:
            return self._types[name]
        self.signals[name := name.removesuffix("'")] = None
        return self._formats.get(name) or self.arithmetic.floating or self.arithmetic.signal

    def input(self, name: str, low: Fraction, high: Fraction, adc: Converter | None = None) -> Input:
        layout = self.type_of(name)
        if adc is not None:
            bottom, top = adc.full_scale or (min(low, ZERO), _power_above(max(-low, high)))
            if top != _power_above(top):
                needs = "with no plant, the input is the ADC's word, so adc_range must end at a power of two"
                raise Unrealizable(f"{needs}; put the rest of its gain into the controller", "adc_range")
            if high > top or low < (-top if bottom else 0):
                raise Unrealizable("input_range goes beyond adc_range", "adc_range")
            layout = _converter_format(adc.bits, bool(bottom), top)
        assert not isinstance(layout, Exact)
        least: int | Fraction
        most: int | Fraction
        if isinstance(layout, Float):
            least, most = -layout.rounded(-low, Rounding.FLOOR), layout.rounded(high, Rounding.FLOOR)
        else:
            least, most = math.ceil(low / layout.step), math.floor(high / layout.step)
        least, most = max(layout.least, least), min(layout.most, most)
        # With no input but zero, every property would hold for the wrong reason.
        if least > most or (least == most == 0 and low < high):
            what = f"no value of the format {layout}{' but zero' * (least == most)}"
            raise Unrealizable(f"{what} lies in the range of input {name.removeprefix('u')}", "input_range")
        if name in self._formats and max(-low, high) > (layout.most + 1) * layout.step:
            raise Unrealizable(f"the range of {name} goes beyond its format {layout}", "formats")
        self._types[name] = layout
        return Input(name, layout, least, most)

    def node(self, name: str, products: Iterable[Product], exact: bool = False) -> str:
        """A sum in the controller's arithmetic; or, in the plant, an exact one."""
        if exact:
            terms = tuple(Term(Constant(label, x, x), operand) for label, x, operand in products if x)
            return self.add(Sum(name, Exact(self.arithmetic.signal.frac_bits), terms))
        arithmetic, layout, terms = self.arithmetic, self.type_of(name), self._terms(products)
        if isinstance(layout, Float):
            return self.add(Sum(name, layout, terms, fused=arithmetic.fused))
        assert isinstance(layout, Format)
        frac_bits, int_bits = arithmetic.accumulator_frac_bits, arithmetic.accumulator_int_bits
        if int_bits is None and arithmetic.accumulator is Accumulator.NARROW:
            int_bits = layout.int_bits
        if frac_bits is None and arithmetic.accumulator is not Accumulator.WIDE:
            frac_bits = layout.frac_bits
        elif frac_bits is None and int_bits is not None:
            frac_bits = self._product_bits(terms, layout)
        register = None if int_bits is None or frac_bits is None else Format(int_bits, frac_bits)
        if register is not None and register.bits < 1:
            raise Unrealizable(f"the accumulator {register} of {name} has no bits", "accumulator_int_bits")
        modes = arithmetic.rounding, arithmetic.overflow
        return self.add(Sum(name, layout, terms, *modes, frac_bits, register, arithmetic.register_overflow))

    def recursive(self, name: str, products: Iterable[Product], stride: int) -> str:
        """The sum that closes a filter's loop. With error feedback, what it drops is added later."""
        arithmetic, layout = self.arithmetic, self.type_of(name)
        if not (weights := arithmetic.error_feedback):
            return self.node(name, products)
        is_exact = arithmetic.accumulator is Accumulator.WIDE and arithmetic.register is None
        if (
            arithmetic.floating
            or not isinstance(layout, Format)
            or not is_exact
            or arithmetic.accumulator_frac_bits is not None
        ):
            raise Unrealizable(
                "error_feedback needs fixed point and a plain accumulator = 'wide'", "error_feedback"
            )
        terms = self._terms(products)
        frac_bits, residue = self._product_bits(terms, layout), f"{name}.residue"
        sizes = (abs(t.coefficient.value) * Fraction(2) ** self._format_of(t.operand).int_bits for t in terms)
        int_bits = _exponent(sum(sizes, layout.step * (4 + 4 * sum(map(abs, weights))))) + 1
        self._types[residue] = Format(2 - layout.frac_bits, frac_bits)
        taps = zip(weights, self.history(residue, len(weights) + 1, stride)[1:], strict=True)
        terms += tuple(Term(Constant.of(weight), tap) for weight, tap in taps if weight)
        total = self.add(Sum(f"{name}.sum", Format(int_bits, frac_bits), terms, checked=False))
        rounded = f"{name}.rounded"
        self.add(
            Sum(
                rounded, Format(int_bits, layout.frac_bits), _wires(total), arithmetic.rounding, checked=False
            )
        )
        self.add(
            Sum(
                residue, self._types[residue], (*_wires(total), Term(Constant.of(-1), rounded)), checked=False
            )
        )
        return self.add(Sum(name, layout, _wires(rounded), overflow=arithmetic.overflow))

    def reading(self, signal: str, adc: Converter | None) -> str:
        """A value of the plant, as the controller gets it."""
        name, arithmetic = f"sensed_{signal}", self.arithmetic
        layout = self.type_of(name)
        if adc is None:
            return self.add(Sum(name, layout, _wires(signal), arithmetic.rounding, arithmetic.overflow))
        if adc.full_scale is None and not isinstance(layout, Format):
            raise Unrealizable("in floats, adc_bits needs adc_range, such as [-10 10]", "adc_bits")
        bottom, top = adc.full_scale or (-1, -self._format_of(name).least * layout.step)
        word, scale = _converter_format(adc.bits, bool(bottom), _power_above(top)), top / _power_above(top)
        term = Term(Constant.of(1 / scale), signal)
        code = self.add(Sum(f"adc_{signal}", word, (term,), arithmetic.rounding, Overflow.SATURATE))
        return self.node(name, [wire(code) if scale == 1 else ("adc_gain", scale, code)])

    def alike(self, name: str, other: str) -> str:
        """Gives a signal that is still to be computed the type of another."""
        self._types.setdefault(name, self.type_of(other))
        return name

    def widen(self, name: str) -> None:
        """A sum that is only limited, and never stored, keeps as many integer bits as it can need."""
        place, node = next((place, node) for place, node in enumerate(self.nodes) if node.name == name)
        is_stored = any(delay.source == name for delay in self.delays.values())
        if isinstance(node, Sum) and isinstance(node.type, Format) and not is_stored:
            sizes = (
                abs(t.coefficient.value) * Fraction(2) ** self._format_of(t.operand).int_bits
                for t in node.terms
            )
            int_bits = _exponent(sum(sizes, node.type.step * (len(node.terms) + 1))) + 1
            self._types[name] = Format(max(int_bits, node.type.int_bits), node.type.frac_bits)
            self.nodes[place] = replace(node, type=self._types[name])

    def delay(self, name: str, source: str, initial: Fraction = ZERO, label: str = "") -> str:
        layout = self._types[name] = self.type_of(source)
        self.delays[name] = Delay(name, layout, source, quantized(label, initial, layout))
        return name

    def history(self, signal: str, length: int, stride: int = 1) -> list[str]:
        """The signal and its past values, `stride` samples apart. Sections share those in common."""
        taps = [signal]
        for age in range(1, (length - 1) * stride + 1):
            taps.append(self.delay(f"{signal}[-{age}]", taps[-1]))
        return taps[::stride]

    def ordered(self) -> tuple[Node, ...]:
        """Each node after its operands, and otherwise in the order given."""
        for name in self._formats.keys() - self.signals.keys():
            shown = ", ".join([*self.signals][:24]) + ", ..." * (len(self.signals) > 24)
            raise Unrealizable(
                f"formats.{name}: this realization has no such signal; it has {shown}", "formats"
            )
        waiting, done = {node.name: node for node in self.nodes}, []
        while waiting:
            ready = (node for node in waiting.values() if all(name not in waiting for name in node.operands))
            if (node := next(ready, None)) is None:
                raise Unrealizable(
                    "the loop has no delay: plant and controller both pass their input straight through;"
                    " discretize the plant with a zero-order hold, or add one sample of delay",
                    "plant",
                )
            done.append(waiting.pop(node.name))
        return tuple(done)

    def add(self, node: Node) -> str:
        self.nodes.append(node)
        self._types[node.name] = node.type
        return node.name

    def _format_of(self, name: str) -> Format:
        layout = self.type_of(name)
        return layout if isinstance(layout, Format) else self.arithmetic.signal

    def _product_bits(self, terms: Sequence[Term], result: Format) -> int:
        """The fractional bits that hold every product exactly."""
        layouts = (
            (self.arithmetic.coefficient_type(t.coefficient.ideal), self._format_of(t.operand)) for t in terms
        )
        return max([result.frac_bits, *(a.frac_bits + b.frac_bits for a, b in layouts)])

    def _terms(self, products: Iterable[Product]) -> tuple[Term, ...]:
        def coefficient(name: str, ideal: Fraction) -> Constant:
            if not name or (abs(ideal) == 1 and self.arithmetic.wires):
                return Constant(name, ideal, ideal)
            return quantized(name, ideal, self.arithmetic.coefficient_type(ideal))

        return tuple(Term(coefficient(name, ideal), operand) for name, ideal, operand in products if ideal)


def quantized(name: str, ideal: Fraction, layout: NumberType) -> Constant:
    if isinstance(layout, Exact) or not ideal:
        return Constant(name, ideal, ideal)
    if isinstance(layout, Float):
        if isinstance(value := layout.nearest(ideal), float):
            raise Unrealizable(f"{name} is too large for {layout}", "number_type")
        return Constant(name, ideal, value)
    word = layout.nearest(ideal)
    needed = None if layout.holds(word, word) else layout.int_bits_for(word, word)
    return Constant(name, ideal, layout.fit(word, Overflow.SATURATE) * layout.step, needed)


def _wires(operand: str) -> tuple[Term, ...]:
    return (Term(Constant.of(1), operand),)


def _exponent(size: Fraction) -> int:
    """Of the least power of two that is no smaller."""
    guess = size.numerator.bit_length() - size.denominator.bit_length()
    return guess + (size > Fraction(2) ** guess)


def _power_above(size: Fraction) -> Fraction:
    return Fraction(2) ** _exponent(size)


def _converter_format(bits: int, signed: bool, top: Fraction) -> Format:
    int_bits = _exponent(top) + signed
    return Format(int_bits, bits - int_bits, signed)
