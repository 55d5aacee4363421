"""Lowers every realization, open or closed, to the one datapath."""

import math
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from fractions import Fraction
from typing import TypeAlias

from encoders.controller import convert
from encoders.controller.convert import ONE, ZERO
from encoders.controller.datapath import Constant, Datapath, Delay, Input, Node, Sum, Term
from encoders.controller.design import (
    MAX_STATES,
    Cascade,
    Design,
    Matrix,
    Realization,
    StateSpace,
    TransferFunction,
    Unrealizable,
)
from encoders.controller.formats import Arithmetic, Exact, Format, Overflow

Product: TypeAlias = tuple[str, Fraction, str]
"""The coefficient's name, its ideal value, and the operand."""


class Kind(Enum):
    STORED = auto()
    """A sum of products in the controller's arithmetic."""
    EXACT = auto()
    """Part of the plant: never rounded."""
    SAMPLED = auto()
    """One exact operand, converted for the controller."""


def realize(design: Design) -> Datapath:
    builder = _Builder(design.arithmetic)
    inputs = _inputs(design)
    references = [entry.name for entry in inputs]
    if design.gain is not None:
        outputs = _state_feedback(builder, convert.state_space(design.system), design.gain, references)
    elif design.plant is not None:
        outputs = _unity_feedback(builder, design, convert.state_space(design.plant), references)
    else:
        outputs = _numbered("y", _channels(design)[1])
        _controller(builder, design, references, outputs)
    if len(builder.delays) > 2 * MAX_STATES:
        raise Unrealizable(
            f"this realization has more than the limit of {2 * MAX_STATES} delays", "realization"
        )
    return Datapath(
        inputs, tuple(builder.delays.values()), builder.ordered(), tuple(outputs), design.arithmetic
    )


def sections(design: Design) -> tuple[TransferFunction, ...]:
    """The filters that are computed one after another; none for a state-space system computed as written."""
    system, realization = design.system, design.realization
    if isinstance(system, Cascade):
        return system.sections
    if isinstance(system, StateSpace):
        if realization is None:
            return ()
        if design.gain is not None or (system.inputs, system.outputs) != (1, 1) or any(system.x0):
            needs = "one input, one output, no x0 and no gain K"
            raise Unrealizable(f"realization {realization} is for a system with {needs}", "realization")
    function = convert.transfer_function(system)
    return convert.factor(function).sections if realization and realization.is_cascade else (function,)


class _Builder:
    def __init__(self, arithmetic: Arithmetic) -> None:
        self.arithmetic = arithmetic
        self.nodes: list[Node] = []
        self.delays: dict[str, Delay] = {}

    def node(self, name: str, products: Iterable[Product], kind: Kind = Kind.STORED) -> str:
        terms = tuple(self._term(*product, kind) for product in products if product[1])
        arithmetic = self.arithmetic
        modes = {"rounding": arithmetic.rounding, "overflow": arithmetic.overflow}
        if kind is Kind.STORED:
            modes |= {"sum_frac_bits": arithmetic.sum_frac_bits, "register": arithmetic.register}
            modes |= {"register_overflow": arithmetic.register_overflow}
        layout = Exact(arithmetic.signal.frac_bits) if kind is Kind.EXACT else arithmetic.signal
        self.nodes.append(Sum(name, layout, terms, **modes))
        return name

    def delay(
        self, name: str, source: str, initial: Fraction = ZERO, label: str = "", exact: bool = False
    ) -> str:
        value = (
            Constant(label, initial, initial) if exact else _quantized(label, initial, self.arithmetic.signal)
        )
        self.delays[name] = Delay(
            name, Exact(self.arithmetic.signal.frac_bits) if exact else self.arithmetic.signal, source, value
        )
        return name

    def history(self, signal: str, length: int) -> list[str]:
        """The signal and its past values. Sections that need the same ones share them."""
        taps = [signal]
        for age in range(1, length):
            taps.append(self.delay(f"{signal}[-{age}]", taps[-1]))
        return taps

    def ordered(self) -> tuple[Node, ...]:
        """Each node after its operands, and otherwise in the order given."""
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

    def _term(self, name: str, ideal: Fraction, operand: str, kind: Kind) -> Term:
        layout = self.arithmetic.coefficient
        if kind is not Kind.STORED:
            return Term(Constant(name, ideal, ideal), operand)
        is_wire = abs(ideal) == 1 and (self.arithmetic.wires or not name)
        constant = Constant(name, ideal, ideal) if is_wire else _quantized(name, ideal, layout)
        return Term(constant, operand)


def _quantized(name: str, ideal: Fraction, layout: Format) -> Constant:
    word = layout.nearest(ideal)
    needed = None if layout.holds(word, word) else layout.int_bits_for(word, word)
    return Constant(name, ideal, layout.fit(word, Overflow.SATURATE) * layout.step, needed)


def _inputs(design: Design) -> tuple[Input, ...]:
    signal, inputs = design.arithmetic.signal, []
    for number, (low, high) in enumerate(design.input_ranges, 1):
        least = max(signal.least, math.ceil(low / signal.step))
        most = min(signal.most, math.floor(high / signal.step))
        # With no input but zero, every property would hold for the wrong reason.
        if least > most or (least == most == 0 and low < high):
            what = f"no value of the format {signal}{' but zero' * (least == most)}"
            raise Unrealizable(f"{what} lies in the range of input {number}", "input_range")
        inputs.append(Input(f"u{number}", signal, least, most))
    return tuple(inputs)


def _channels(design: Design) -> tuple[int, int]:
    return (design.system.inputs, design.system.outputs) if isinstance(design.system, StateSpace) else (1, 1)


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}{number}" for number in range(1, count + 1)]


def _wire(operand: str, sign: int = 1) -> Product:
    return "", Fraction(sign), operand


def _row(label: str, matrix: Matrix, index: int, operands: Sequence[str], sign: int = 1) -> list[Product]:
    pairs = enumerate(zip(matrix[index], operands, strict=True), 1)
    return [(f"{label}({index + 1},{column})", sign * value, operand) for column, (value, operand) in pairs]


def _state_space(
    builder: _Builder,
    system: StateSpace,
    inputs: Sequence[str],
    outputs: Sequence[str],
    stem: str,
    kind: Kind,
) -> list[str]:
    states = _numbered(stem, system.states)
    for i, output in enumerate(outputs):
        builder.node(output, _row("C", system.c, i, states) + _row("D", system.d, i, inputs), kind)
    for i, state in enumerate(states):
        following = builder.node(
            f"{state}'", _row("A", system.a, i, states) + _row("B", system.b, i, inputs), kind
        )
        builder.delay(
            state, following, system.x0[i] if system.x0 else ZERO, f"x0({i + 1})", kind is Kind.EXACT
        )
    return states


def _state_feedback(
    builder: _Builder, plant: StateSpace, gain: Matrix, references: Sequence[str]
) -> list[str]:
    controls, outputs = _numbered("control", plant.inputs), _numbered("y", plant.outputs)
    readings = [
        builder.node(f"sensed_{state}", [_wire(state)], Kind.SAMPLED)
        if any(row[column] for row in gain)
        else state  # K has no use for it, so it is not read and cannot overflow.
        for column, state in enumerate(_numbered("x", plant.states))
    ]
    for i, control in enumerate(controls):
        builder.node(control, [_wire(references[i]), *_row("-K", gain, i, readings, -1)])
    _state_space(builder, plant, controls, outputs, "x", Kind.EXACT)
    return outputs


def _unity_feedback(
    builder: _Builder, design: Design, plant: StateSpace, references: Sequence[str]
) -> list[str]:
    if _channels(design) != (plant.outputs, plant.inputs):
        sizes = "the controller has {} inputs and {} outputs".format(*_channels(design))
        raise Unrealizable(
            f"{sizes}, but the plant has {plant.outputs} outputs and {plant.inputs} inputs", "plant"
        )
    outputs, errors = _numbered("y", plant.outputs), _numbered("e", plant.outputs)
    for reference, output, error in zip(references, outputs, errors, strict=True):
        reading = builder.node(f"sensed_{output}", [_wire(output)], Kind.SAMPLED)
        builder.node(error, [_wire(reference), _wire(reading, -1)])
    controls = _numbered("control", plant.inputs)
    _controller(builder, design, errors, controls)
    _state_space(builder, plant, controls, outputs, "plant.x", Kind.EXACT)
    return outputs


def _controller(builder: _Builder, design: Design, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    if not (filters := sections(design)):
        _state_space(builder, convert.state_space(design.system), inputs, outputs, "x", Kind.STORED)
    signal = inputs[0]
    for number, function in enumerate(filters, 1):
        prefix = f"section{number}." if len(filters) > 1 else ""
        output = outputs[0] if number == len(filters) else f"{prefix}y"
        _Section(builder, design, function, prefix).build(signal, output)
        signal = output


class _Section:
    """One direct form. With the delta operator, each delay becomes an accumulator x' = x + delta v."""

    def __init__(self, builder: _Builder, design: Design, function: TransferFunction, prefix: str) -> None:
        self.builder, self.prefix = builder, prefix
        self.realization = design.realization or Realization.DFI
        self.delta = design.delta
        if self.realization.is_delta:
            if self.delta <= 0:
                raise Unrealizable("delta must be positive", "delta")
            function = TransferFunction(*convert.in_delta(function, self.delta))
        function = convert.normalized(function)
        b, a = ("beta", "alpha") if self.realization.is_delta else ("b", "a")
        self.forward = [(f"{prefix}{b}{i}", value) for i, value in enumerate(function.num)]
        self.backward = [(f"-{prefix}{a}{i}", -value) for i, value in enumerate(function.den) if i]

    def build(self, signal: str, output: str) -> None:
        node = self.builder.node
        if self.realization.form is Realization.DFI:
            inputs = self._taps(signal, len(self.forward), "in")
            outputs = self._taps(output, len(self.backward) + 1, "out")
            node(output, _paired(self.forward, inputs) + _paired(self.backward, outputs[1:]))
        elif self.realization.form is Realization.DFII:
            taps = self._taps(f"{self.prefix}w", self._order + 1, "x")
            node(taps[0], [_wire(signal), *_paired(self.backward, taps[1:])])
            node(output, _paired(self.forward, taps))
        else:
            self._transposed(signal, output)

    @property
    def _order(self) -> int:
        return max(len(self.forward) - 1, len(self.backward))

    def _transposed(self, signal: str, output: str) -> None:
        states = _numbered(f"{self.prefix}s", self._order)
        self.builder.node(output, _paired(self.forward, [signal]) + [_wire(state) for state in states[:1]])
        for i, state in enumerate(states):
            products = _paired(self.forward[i + 1 :], [signal]) + _paired(self.backward[i:], [output])
            products += [_wire(later) for later in states[i + 1 : i + 2]]
            if self.realization.is_delta:
                self._accumulate(state, self.builder.node(f"{self.prefix}d{i + 1}", products))
            else:
                self.builder.delay(state, self.builder.node(f"{state}'", products))

    def _taps(self, signal: str, length: int, stem: str) -> list[str]:
        if not self.realization.is_delta:
            return self.builder.history(signal, length)
        taps = [signal]
        for state in _numbered(self.prefix + stem, length - 1):
            taps.append(self._accumulate(state, taps[-1]))
        return taps

    def _accumulate(self, state: str, rate: str) -> str:
        products = [_wire(state), _wire(rate) if self.delta == ONE else ("delta", self.delta, rate)]
        return self.builder.delay(state, self.builder.node(f"{state}'", products))


def _paired(coefficients: Sequence[tuple[str, Fraction]], operands: Sequence[str]) -> list[Product]:
    return [(name, value, operand) for (name, value), operand in zip(coefficients, operands, strict=False)]
