"""`step` traced into one Python loop, which is some twenty times as fast as calling it for each sample.

A word is an `int` and a float a `float`. An exact signal would gain digits at every sample, so it is a ball:
an integer over a common `scale`, and a radius that is zero until digits are dropped. A rounding or comparison
that the radius leaves open raises `Imprecise`, so whatever the loop does return is certain.

The source holds only numbers and generated names, never text from a model.
"""

import math
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from typing import Any

from bmc.controller.semantics import balls
from encoders.controller.datapath import Datapath, Operator
from encoders.controller.formats import FLOAT32, FLOAT64, Exact, Float, Format, NumberType, Overflow, Scaling
from encoders.controller.simulate import Numbers
from encoders.controller.step import Domain, Flag, Weights, step

_TERMS_A_LINE = 40


class _Kind(Enum):
    WORD = auto()
    FLOAT = auto()
    BALL = auto()
    PENDING = auto()
    """An exact result on its way to being rounded. Its text is an expression over `Numbers`."""


@dataclass(frozen=True)
class _Value:
    kind: _Kind
    text: str
    radius: str = "0"
    precision: int = 0
    """Of a float, or of the operands of `double`."""
    double: str = ""
    """Of a pending value that is one IEEE operation: that operation on doubles."""
    known: int | Fraction | None = None


class _Word:
    """Lets the operations of `formats` write their own source."""

    def __init__(self, source: "_Source", text: str) -> None:
        self.source, self.text = source, text


def _operator(symbol: str, reflected: bool) -> Callable[[_Word, Any], _Word]:
    def apply(word: _Word, other: Any) -> _Word:
        operands = [word.text, other.text if isinstance(other, _Word) else f"({other:#x})"]
        return _Word(word.source, word.source.let(f" {symbol} ".join(operands[:: -1 if reflected else 1])))

    return apply


_OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "floordiv": "//",
    "rshift": ">>",
    "lshift": "<<",
    "and": "&",
}
for _name, _symbol in _OPERATORS.items():
    setattr(_Word, f"__{_name}__", _operator(_symbol, False))
    setattr(_Word, f"__r{_name}__", _operator(_symbol, True))


class _Source(Domain[_Value]):
    def __init__(self) -> None:
        self.before: list[str] = []
        self.body: list[str] = []
        self.names: dict[str, Any] = {"balls": balls, "numbers": Numbers(), "single": array("f", [0])}
        self.names |= {"rational": _rational, "is_finite": math.isfinite}

    def let(self, expression: str) -> str:
        self.body.append(f"t{len(self.body)} = {expression}")
        return f"t{len(self.body) - 1}"

    def _let_ball(self, expression: str, lines: list[str] | None = None) -> _Value:
        stem, lines = ("t", self.body) if lines is None else ("c", lines)
        name = f"{stem}{len(lines)}"
        lines.append(f"{name}, {name}r = {expression}")
        return _Value(_Kind.BALL, name, f"{name}r")

    def _named(self, thing: object) -> str:
        self.names[name := f"g{len(self.names)}"] = thing
        return name

    def _dot(self, pairs: Sequence[tuple[int, str]]) -> str:
        terms = [text if weight == 1 else f"{weight:#x} * {text}" for weight, text in pairs if text != "0"]
        while len(terms) > _TERMS_A_LINE:
            terms[:_TERMS_A_LINE] = [self.let(" + ".join(terms[:_TERMS_A_LINE]))]
        return " + ".join(terms) or "0"

    def ball(self, value: _Value) -> _Value:
        if value.kind is _Kind.BALL:
            return value
        if value.known is not None:
            return self._let_ball(f"balls.of({self._named(value.known)}, scale)", self.before)
        if value.kind is _Kind.WORD:
            return _Value(_Kind.BALL, self.let(f"{value.text} * scale"))
        return self._let_ball(f"balls.of({self._number(value)}, scale)")

    def _balls(self, *values: _Value) -> str | None:
        """The arguments for a function of `balls`, if this operation is one on balls."""
        if not isinstance(self.node.type, Exact) and all(value.kind is not _Kind.BALL for value in values):
            return None
        return ", ".join(f"{ball.text}, {ball.radius}" for ball in map(self.ball, values))

    def _number(self, value: _Value) -> str:
        return f"rational({value.text})" if value.kind is _Kind.FLOAT else value.text

    def _pending(self, method: str, values: Sequence[_Value], double: str, precision: int = 0) -> _Value:
        text = method.format(", ".join(map(self._number, values)))
        if any(value.kind is not _Kind.FLOAT for value in values):
            double = ""
        precision = max(precision, *(value.precision for value in values), 0)
        return _Value(_Kind.PENDING, f"numbers.{text}", precision=precision, double=double)

    def typed(self, value: _Value, layout: NumberType) -> _Value:
        if isinstance(layout, Exact):
            return self.ball(value)
        if isinstance(layout, Float) and value.kind is not _Kind.FLOAT:
            return self.to_float(value, layout)[0]
        return value

    def stored(self, value: _Value) -> _Value:
        return self.typed(value, self.node.type)

    def constant(self, value: int | Fraction) -> _Value:
        if value.denominator == 1:
            return _Value(_Kind.WORD, f"({value.numerator:#x})", known=value)
        return _Value(_Kind.PENDING, self._named(value), known=value)

    def sum(self, weights: Weights, values: Sequence[_Value]) -> _Value:
        whole = all(weight.denominator == 1 for weight in weights)
        if whole and all(value.kind is _Kind.WORD for value in values):
            pairs = [(int(weight), value.text) for weight, value in zip(weights, values, strict=True)]
            return _Value(_Kind.WORD, self.let(self._dot(pairs)))
        if isinstance(self.node.type, Exact) or any(value.kind is _Kind.BALL for value in values):
            return self._ball_sum(weights, list(map(self.ball, values)))
        double, precision = "", 0
        if len(values) == 2 and {abs(weight) for weight in weights} == {1}:
            double = " ".join(f"{'+-'[w < 0]} {v.text}" for w, v in zip(weights, values, strict=True))
        elif len(values) == 1 and weights[0]:
            fitting = (each for each in (FLOAT32, FLOAT64) if each.nearest(weights[0]) == weights[0])
            if layout := next(fitting, None):
                double, precision = f"{float(weights[0])!r} * {values[0].text}", layout.precision
        return self._pending(f"sum({self._named(tuple(weights))}, [{{}}])", values, double, precision)

    def _ball_sum(self, weights: Weights, values: Sequence[_Value]) -> _Value:
        common = math.lcm(*(weight.denominator for weight in weights))
        pairs = [(int(weight * common), value) for weight, value in zip(weights, values, strict=True)]
        total = self._dot([(weight, value.text) for weight, value in pairs])
        spread = self._dot([(abs(weight), value.radius) for weight, value in pairs])
        if common == 1:
            return _Value(_Kind.BALL, self.let(total), self.let(spread))
        result = self._let_ball(f"divmod({total}, {common:#x})")
        self.body.append(f"{result.radius} = -((-{result.radius} - ({spread})) // {common:#x})")
        return result

    def round(self, value: _Value, scaling: Scaling) -> _Value:
        if value.kind is _Kind.WORD:
            return _Value(_Kind.WORD, scaling.of_words(_Word(self, value.text)).text)
        if value.kind is _Kind.BALL:
            call = f"balls.decided({self._named(scaling.of)}, {value.text}, {value.radius}, scale)"
        else:
            call = f"numbers.round({self._number(value)}, {self._named(scaling)})"
        return _Value(_Kind.WORD, self.let(call))

    def fit(self, word: _Value, layout: Format, overflow: Overflow) -> tuple[_Value, Flag]:
        lost = self.let(f"not {layout.least:#x} <= {word.text} <= {layout.most:#x}")
        fitted = f"{self._named(layout.fit)}({word.text}, {self._named(overflow)})"
        return _Value(_Kind.WORD, self.let(f"{fitted} if {lost} else {word.text}")), lost

    def to_float(self, value: _Value, layout: Float) -> tuple[_Value, Flag]:
        nearest = self._named(layout.nearest)
        if value.known is not None and math.isfinite(literal := float(layout.nearest(value.known))):
            return _Value(_Kind.FLOAT, f"({literal!r})", precision=layout.precision), False
        double = value.text if value.kind is _Kind.FLOAT else value.double
        if value.kind is _Kind.BALL:
            name = self.let(f"float(balls.decided({nearest}, {value.text}, {value.radius}, scale))")
        elif double and layout == FLOAT64:
            name = self.let(double)
        elif double and layout == FLOAT32 and (value.kind is _Kind.FLOAT or value.precision <= 24):
            # A double has over twice the digits, so rounding to it first changes nothing (Figueroa, 1995).
            self.body.append(f"single[0] = {double}")
            name = self.let("single[0]")
        else:
            name = self.let(f"float(numbers.to_float({self._number(value)}, {self._named(layout)})[0])")
        return _Value(_Kind.FLOAT, name, precision=layout.precision), self.let(f"not is_finite({name})")

    def product(self, left: _Value, right: _Value) -> _Value:
        if left.kind is right.kind is _Kind.WORD:
            return _Value(_Kind.WORD, self.let(f"{left.text} * {right.text}"))
        if arguments := self._balls(left, right):
            return self._let_ball(f"balls.product({arguments}, scale)")
        return self._pending("product({})", (left, right), f"{left.text} * {right.text}")

    def quotient(self, left: _Value, right: _Value) -> _Value:
        if arguments := self._balls(left, right):
            return self._let_ball(f"balls.quotient({arguments}, scale)")
        double = f"({left.text} / {right.text} if {right.text} else {left.text} * float('inf'))"
        return self._pending("quotient({})", (left, right), double)

    def bitwise(self, operator: Operator, left: _Value, right: _Value) -> _Value:
        return _Value(_Kind.WORD, self.let(f"{left.text} {operator} {right.text}"))

    def less(self, left: _Value, right: _Value) -> Flag:
        return self._compared("less", "<", left, right)

    def equal(self, left: _Value, right: _Value) -> Flag:
        return self._compared("equal", "==", left, right)

    def _compared(self, method: str, symbol: str, left: _Value, right: _Value) -> Flag:
        kinds = {left.kind, right.kind}
        if _Kind.BALL in kinds:
            return self.let(f"balls.sign({self._balls(left, right)}) {symbol} 0")
        if _Kind.PENDING in kinds:
            return self.let(self._pending(f"{method}({{}})", (left, right), "").text)
        return self.let(f"{left.text} {symbol} {right.text}")

    def select(self, condition: Flag, yes: _Value, no: _Value) -> _Value:
        if isinstance(self.node.type, Float):
            yes, no = (self.typed(value, self.node.type) for value in (yes, no))
        if yes.kind is not no.kind or yes.kind in (_Kind.BALL, _Kind.PENDING):
            yes, no = self.ball(yes), self.ball(no)
            return self._let_ball(f"({yes.text}, {yes.radius}) if {condition} else ({no.text}, {no.radius})")
        choice = self.let(f"{yes.text} if {condition} else {no.text}")
        return _Value(yes.kind, choice, precision=max(yes.precision, no.precision))

    def clamp(self, value: _Value, low: _Value | None, high: _Value | None) -> _Value:
        if not isinstance(self.node.type, Exact):
            return super().clamp(value, low, high)
        # A clamp is continuous, so it need not be known which side of a limit the value is on.
        ends = [self._balls(end) if end else "None, 0" for end in (low, high)]
        return self._let_ball(f"balls.clamp({self._balls(value)}, {ends[0]}, {ends[1]})")

    def either(self, left: Flag, right: Flag) -> Flag:
        if left is False or right is False:
            return right if left is False else left
        return self.let(f"{left} or {right}")

    def negation(self, condition: Flag) -> Flag:
        return not condition if isinstance(condition, bool) else self.let(f"not {condition}")


def _rational(value: float) -> Fraction | float:
    return Fraction(value) if math.isfinite(value) else value


@dataclass(frozen=True)
class Loop:
    """`run(state, inputs, scale, cap, widest, pick, keep, since, recent, watched)` returns the last state.

    A state is flat, with two entries for a ball. No ball of a delay gets a radius over `cap`, and none may
    have one over `widest`. `keep` gets `pick` of each sample's row, and from sample `since` on `recent` gets
    all of it. `watched` gets the sample and its fault flags whenever one is set, until it returns true.
    """

    run: Callable[..., tuple[Any, ...]]
    places: dict[str, int]
    """Of each signal in a row. A ball's radius is in the next place."""
    faults: tuple[str, ...]
    lines: int


def compiled(datapath: Datapath) -> Loop:
    source = _Source()

    def variable(name: str, layout: NumberType) -> _Value:
        if isinstance(layout, Float):
            return _Value(_Kind.FLOAT, name, precision=layout.precision)
        return (
            _Value(_Kind.WORD, name) if isinstance(layout, Format) else _Value(_Kind.BALL, name, f"{name}r")
        )

    def parts(value: _Value) -> list[str]:
        return [value.text, value.radius] if value.kind is _Kind.BALL else [value.text]

    def flat(values: Sequence[_Value]) -> str:
        return "(" + "".join(f"{part}, " for value in values for part in parts(value)) + ")"

    state = [variable(f"s{i}", delay.type) for i, delay in enumerate(datapath.delays)]
    inputs = [variable(f"u{i}", entry.type) for i, entry in enumerate(datapath.inputs)]
    for value in inputs:
        if value.kind is not _Kind.WORD:
            reader = "balls.of({}, scale)" if value.kind is _Kind.BALL else "float({})"
            source.body.append(f"{', '.join(parts(value))} = {reader.format(value.text)}")
    result = step(datapath, source, state, inputs)
    following = [source.typed(v, d.type) for v, d in zip(result.following, datapath.delays, strict=True)]
    faults = {name: flag for name, flag in result.faults.items() if flag is not False}
    places, place = {}, 0
    for name, value in result.values.items():
        places[name], place = place, place + len(parts(value))
    body = [
        *source.body,
        f"row = {flat(list(result.values.values()))}",
        "keep(pick(row))",
        "if k >= since: recent(row)",
        f"flags = ({''.join(f'{flag}, ' for flag in faults.values())})",
        "if watching and True in flags: watching = not watched(k, flags)",
        f"{flat(state)} = {flat(following)}",
        *(f"if {v.radius} > cap: {v.radius} = cap" for v in state if v.kind is _Kind.BALL),
        *(f"if {v.radius} > widest: raise balls.Imprecise" for v in state if v.kind is _Kind.BALL),
    ]
    lines = [
        "def run(state, inputs, scale, cap, widest, pick, keep, since, recent, watched):",
        *(f" {line}" for line in source.before),
        f" {flat(state)}, watching = state, True",
        f" for k, ({''.join(f'{value.text}, ' for value in inputs)}) in enumerate(inputs):",
        *(f"  {line}" for line in body),
        f" return {flat(state)}",
    ]
    exec("\n".join(lines), source.names)
    return Loop(source.names["run"], places, tuple(faults), sum(1 + line.count(" * ") for line in body))
