"""Lowers every realization, open or closed, to the one datapath."""

from collections.abc import Sequence
from fractions import Fraction

from encoders.controller import convert
from encoders.controller.convert import ONE, ZERO
from encoders.controller.datapath import Datapath, Sum
from encoders.controller.design import (
    MAX_STATES,
    MAX_TAPS,
    AntiWindup,
    Cascade,
    Design,
    Matrix,
    Realization,
    StateSpace,
    TransferFunction,
    Unrealizable,
)
from encoders.controller.formats import Routine
from encoders.controller.realize import cmsis, limits
from encoders.controller.realize.builder import Builder, Product, wire


def realize(design: Design) -> Datapath:
    return _built(Builder(design.arithmetic), design)


def signals(design: Design) -> list[str]:
    """Those that can be given a format of their own."""
    _built(builder := Builder(design.arithmetic), design)
    return list(builder.signals)


def _built(builder: Builder, design: Design) -> Datapath:
    is_open = design.gain is None and design.plant is None
    ranges = enumerate(design.input_ranges, 1)
    inputs = tuple(builder.input(f"u{i}", *ends, design.adc if is_open else None) for i, ends in ranges)
    if design.arithmetic.error_feedback and (
        design.gain is not None or is_pid(design) or not sections(design)
    ):
        raise Unrealizable(
            "error_feedback is for filters: choose a realization such as DFI", "error_feedback"
        )
    if design.section_scales and (design.gain is not None or is_pid(design)):
        raise Unrealizable("section_scales is for a cascade", "section_scales")
    if design.decimation > 1 and not is_open:
        raise Unrealizable("decimation is for an open loop", "decimation")
    if design.strides and design.arithmetic.routine is not None:
        raise Unrealizable("a preset's routine does not decimate between its sections", "decimation")
    references = [entry.name for entry in inputs]
    if design.gain is not None:
        outputs = _state_feedback(builder, design, design.gain, references)
    elif design.plant is not None:
        outputs = _unity_feedback(builder, design, convert.state_space(design.plant), references)
    else:
        outputs = _numbered("y", _channels(design)[1])
        taken = [
            limits.controller_input(builder, design.limits, name, i, []) for i, name in enumerate(references)
        ]
        _controller(builder, design, taken, outputs)
    are_taps = is_open and all("[-" in name for name in builder.delays)
    are_taps = are_taps and not any(isinstance(n, Sum) and n.saturates_partial_sums for n in builder.nodes)
    is_long = are_taps and not any(any(each.den[1:]) for each in sections(design))
    if len(builder.delays) > (most := MAX_TAPS if is_long else 2 * MAX_STATES):
        longer = f"; a FIR in an open loop may have {MAX_TAPS} as DFI, if no partial sum saturates" * (
            not is_long
        )
        raise Unrealizable(
            f"this realization has more than the limit of {most} delays{longer}", "realization"
        )
    return Datapath(
        inputs, tuple(builder.delays.values()), builder.ordered(), tuple(outputs), design.arithmetic
    )


def is_pid(design: Design) -> bool:
    """Whether the controller is computed as a PID in parallel form."""
    return design.pid is not None and design.realization is None


def sections(design: Design) -> tuple[TransferFunction, ...]:
    """The filters that are computed one after another; none for a state-space system computed as written."""
    filters = _unscaled_sections(design)
    if not design.section_scales:
        return filters
    if len(design.section_scales) != len(filters) - 1:
        has = f"this has {len(filters)} sections" if len(filters) > 1 else "this is no cascade"
        raise Unrealizable(f"expected a scale for each section but the last; {has}", "section_scales")
    scales = (ONE, *design.section_scales, ONE)
    return tuple(
        TransferFunction(tuple(b * after / before for b in each.num), each.den)
        for each, before, after in zip(filters, scales, scales[1:], strict=False)
    )


def _unscaled_sections(design: Design) -> tuple[TransferFunction, ...]:
    system, realization = design.system, design.realization
    if isinstance(system, Cascade) and design.arithmetic.routine not in (Routine.FIR, Routine.PID):
        return system.sections
    if isinstance(system, StateSpace):
        if realization is None:
            return ()
        if design.gain is not None or (system.inputs, system.outputs) != (1, 1) or any(system.x0):
            needs = "one input, one output, no x0 and no gain K"
            raise Unrealizable(f"realization {realization} is for a system with {needs}", "realization")
    function = convert.transfer_function(system)
    if (
        realization
        and (realization.is_cascade or realization.is_delta)
        and len(function.num) > MAX_STATES + 1
    ):
        raise Unrealizable(f"realization {realization} has a limit of order {MAX_STATES}", "realization")
    return convert.factor(function).sections if realization and realization.is_cascade else (function,)


def _channels(design: Design) -> tuple[int, int]:
    return (design.system.inputs, design.system.outputs) if isinstance(design.system, StateSpace) else (1, 1)


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}{number}" for number in range(1, count + 1)]


def _row(label: str, matrix: Matrix, index: int, operands: Sequence[str], sign: int = 1) -> list[Product]:
    pairs = enumerate(zip(matrix[index], operands, strict=True), 1)
    return [(f"{label}({index + 1},{column})", sign * value, operand) for column, (value, operand) in pairs]


def _state_space(
    builder: Builder,
    system: StateSpace,
    inputs: Sequence[str],
    outputs: Sequence[str],
    stem: str,
    exact: bool,
) -> list[str]:
    states = _numbered(stem, system.states)
    for i, output in enumerate(outputs):
        builder.node(output, _row("C", system.c, i, states) + _row("D", system.d, i, inputs), exact)
    for i, state in enumerate(states):
        following = builder.node(
            f"{state}'", _row("A", system.a, i, states) + _row("B", system.b, i, inputs), exact
        )
        builder.delay(state, following, system.x0[i] if system.x0 else ZERO, f"x0({i + 1})")
    return states


def _state_feedback(builder: Builder, design: Design, gain: Matrix, references: Sequence[str]) -> list[str]:
    plant = convert.state_space(design.system)
    controls, outputs = _numbered("control", plant.inputs), _numbered("y", plant.outputs)
    readings = [
        builder.reading(state, design.adc)
        if any(row[column] for row in gain)
        else state  # K has no use for it, so it is not read and cannot overflow.
        for column, state in enumerate(_numbered("x", plant.states))
    ]
    for i, control in enumerate(controls):
        raw = limits.before_limits(builder, design.limits, control)
        builder.node(raw, [wire(references[i]), *_row("-K", gain, i, readings, -1)])
        limits.limit_output(builder, design.limits, control, i)
    _state_space(builder, plant, controls, outputs, "x", exact=True)
    return outputs


def _unity_feedback(
    builder: Builder, design: Design, plant: StateSpace, references: Sequence[str]
) -> list[str]:
    if _channels(design) != (plant.outputs * (1 + design.reads_separately), plant.inputs):
        sizes = "the controller has {} inputs and {} outputs".format(*_channels(design))
        raise Unrealizable(
            f"{sizes}, but the plant has {plant.outputs} outputs and {plant.inputs} inputs", "plant"
        )
    outputs = _numbered("y", plant.outputs)
    readings = [builder.reading(output, design.adc) for output in outputs]
    taken = [*references, *readings]
    if not design.reads_separately:
        taken = [
            limits.controller_input(
                builder, design.limits, f"e{i + 1}", i, [wire(reference), wire(readings[i], -1)]
            )
            for i, reference in enumerate(references)
        ]
    controls = _numbered("control", plant.inputs)
    _controller(builder, design, taken, controls)
    _state_space(builder, plant, controls, outputs, "plant.x", exact=True)
    return outputs


def _controller(builder: Builder, design: Design, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    if design.pid is not None and is_pid(design):
        limits.pid(builder, design.pid, design.limits, inputs[0], outputs[0])
    elif design.limits.anti_windup is not AntiWindup.NONE:
        raise Unrealizable("anti_windup is for a PID in parallel form, with no realization", "anti_windup")
    else:
        _linear(
            builder, design, inputs, [limits.before_limits(builder, design.limits, name) for name in outputs]
        )
    for channel, output in enumerate(outputs):
        limits.limit_output(builder, design.limits, output, channel)


def _linear(builder: Builder, design: Design, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    if not (filters := sections(design)):
        _state_space(builder, convert.state_space(design.system), inputs, outputs, "x", exact=False)
    signal = inputs[0]
    for number, function in enumerate(filters, 1):
        prefix = f"section{number}." if len(filters) > 1 else ""
        output = outputs[0] if number == len(filters) else f"{prefix}y"
        match design.arithmetic.routine:
            case Routine.FIR:
                cmsis.fir(builder, function, signal, output)
            case Routine.PID:
                cmsis.pid(builder, function, signal, output)
            case Routine.DF2T:
                cmsis.transposed_biquad(builder, function, prefix, signal, output)
            case _:
                stride = design.strides[number - 1] if design.strides else 1
                _Section(builder, design, function, prefix, stride).build(signal, output)
        signal = output


class _Section:
    """One direct form. With the delta operator, each delay becomes an accumulator x' = x + delta v."""

    def __init__(
        self, builder: Builder, design: Design, function: TransferFunction, prefix: str, stride: int
    ) -> None:
        self.builder, self.prefix, self.stride = builder, prefix, stride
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
        if self.realization.form is Realization.DFI:
            inputs = self._taps(signal, len(self.forward), "in")
            outputs = self._taps(output, len(self.backward) + 1, "out")
            self._recursive(output, _paired(self.forward, inputs) + _paired(self.backward, outputs[1:]))
        elif self.realization.form is Realization.DFII:
            taps = self._taps(f"{self.prefix}w", self._order + 1, "x")
            self._recursive(taps[0], [wire(signal), *_paired(self.backward, taps[1:])])
            self.builder.node(output, _paired(self.forward, taps))
        else:
            self._transposed(signal, output)

    def _recursive(self, name: str, products: list[Product]) -> None:
        if self.backward:
            self.builder.recursive(name, products, self.stride)
        else:
            self.builder.node(name, products)

    @property
    def _order(self) -> int:
        return max(len(self.forward) - 1, len(self.backward))

    def _transposed(self, signal: str, output: str) -> None:
        states = _numbered(f"{self.prefix}s", self._order)
        self._recursive(output, _paired(self.forward, [signal]) + [wire(state) for state in states[:1]])
        for i, state in enumerate(states):
            products = _paired(self.forward[i + 1 :], [signal]) + _paired(self.backward[i:], [output])
            products += [wire(later) for later in states[i + 1 : i + 2]]
            if self.realization.is_delta:
                self._accumulate(state, self.builder.node(f"{self.prefix}d{i + 1}", products))
            else:
                self._state(state, products)

    def _taps(self, signal: str, length: int, stem: str) -> list[str]:
        if not self.realization.is_delta:
            return self.builder.history(signal, length, self.stride)
        taps = [signal]
        for state in _numbered(self.prefix + stem, length - 1):
            taps.append(self._accumulate(state, taps[-1]))
        return taps

    def _accumulate(self, state: str, rate: str) -> str:
        products = [wire(state), wire(rate) if self.delta == ONE else ("delta", self.delta, rate)]
        return self._state(state, products)

    def _state(self, state: str, products: list[Product]) -> str:
        following = self.builder.node(f"{state}'", products)
        return self.builder.delay(state, self.builder.history(following, self.stride)[-1])


def _paired(coefficients: Sequence[tuple[str, Fraction]], operands: Sequence[str]) -> list[Product]:
    return [(name, value, operand) for (name, value), operand in zip(coefficients, operands, strict=False)]
