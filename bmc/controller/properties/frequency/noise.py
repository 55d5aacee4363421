"""`noise`: estimates of the round-off noise and the DC bias at the outputs, from the usual statistical model.

Every rounding is taken to be spread evenly over what it can discard, and independent of the others unless it
multiplies the same word by a related coefficient. That holds for busy signals of many LSBs, and not for slow
or small ones. `quantization-error` gives the guarantee.
"""

import decimal
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from bmc.controller.explain.numbers import brief
from bmc.result import Result, Scope, Table, Verdict
from encoders.algebra.schur import is_inside
from encoders.controller.datapath import Datapath, Sum
from encoders.controller.formats import Float, Format, Rounding, Scaling
from encoders.controller.linear import Combination
from encoders.controller.transfer import Ratio, Transfer

NAME = "noise"
_DIGITS = 120
_FLOAT_VARIANCE = 0.18
"""Of a float's rounding, in (2^-precision times the value) squared (Widrow and Kollar)."""
_MOST_SHOWN = 5
_HARMONICS = 6


class _Rounding(NamedTuple):
    """What one rounding adds to a node's real value."""

    node: str
    mean: float
    variance: float
    cause: object = None
    """For a product: the signal before any delay, the frequency of a harmonic in it, and the LSB."""
    lag: int = 0
    weight: Fraction = Fraction(1)


def estimate(datapath: Datapath, check: Callable[[], None]) -> Result:
    transfer = Transfer(datapath)
    if not all(map(is_inside, transfer.factors)):
        reason = "it is not stable, so round-off builds up without limit; an integrator needs its loop"
        return Result(NAME, Verdict.UNKNOWN, Scope.STATISTICAL, reason)
    roundings = [rounding for node in datapath.fixed_nodes for rounding in _roundings(transfer, node)]
    found = []
    for output in datapath.outputs:
        paths = {}
        for name in dict.fromkeys(rounding.node for rounding in roundings):
            check()
            paths[name] = transfer.real_numerator(name, output)
        bias = sum(each.mean * float(sum(paths[each.node]) / sum(transfer.denominator)) for each in roundings)
        found.append((*_powers(roundings, paths, transfer.denominator), bias, output))
    power, powers, bias, output = max(found, key=lambda entry: entry[0] + entry[2] ** 2)
    rms, layout = math.sqrt(power), datapath.types[output]

    def shown(value: float) -> str:
        return f"{value:.3g}" + (
            f" ({value / layout.step:.3g} LSB)" if value and isinstance(layout, Format) else ""
        )

    loudest = sorted(powers, key=powers.__getitem__, reverse=True)[:_MOST_SHOWN]
    rows = [[name, f"{100 * powers[name] / power:.0f}%"] for name in loudest if powers[name]]
    return Result(
        NAME,
        Verdict.MEASURED,
        Scope.STATISTICAL,
        f"estimated at {output}: round-off noise of {shown(rms)} RMS, and a DC bias of {shown(bias)}",
        values={"estimate": brief(Fraction(rms)), "bias_estimate": brief(Fraction(bias))},
        notes=["These are estimates for busy signals, with no clamp or overflow. They bound nothing."],
        tables=[Table("", ["rounding at", "share of the noise power"], rows)] if rows[1:] else [],
    )


def _powers(
    roundings: Sequence[_Rounding], paths: Mapping[str, Sequence[Fraction]], denominator: tuple[Fraction, ...]
) -> tuple[float, Mapping[str, float]]:
    """The noise power at an output, and each node's part of it. Roundings of one cause add up coherently."""
    causes: dict[object, list[_Rounding]] = defaultdict(list)
    for number, rounding in enumerate(roundings):
        causes[rounding.cause or number].append(rounding)

    @cache
    def energy(*parts: tuple[str, int, Fraction]) -> float:
        total: dict[int, Fraction] = defaultdict(Fraction)
        for node, lag, weight in parts:
            for k, value in enumerate(paths[node], lag):
                total[k] += weight * value
        return _energy(Ratio.of(tuple(total[k] for k in range(max(total) + 1)), denominator))

    powers: dict[str, float] = defaultdict(float)
    for same in causes.values():
        first = min(each.lag for each in same)
        parts = ((each.node, each.lag - first, each.weight) for each in same)
        powers[same[0].node] += same[0].variance * energy(*parts)
    return math.fsum(powers.values()), powers


def _roundings(transfer: Transfer, node: Sum) -> Iterator[_Rounding]:
    datapath = transfer.linear.datapath
    if isinstance(node.type, Float):
        power = sum(_power(transfer, node, value) for value in _float_results(transfer, node))
        yield _Rounding(node.name, 0.0, _FLOAT_VARIANCE * 4.0**-node.type.precision * power)
        return
    accumulation, step = datapath.accumulations[node.name], float(node.type.step)
    if not accumulation.store.is_exact:
        yield _Rounding(node.name, *_moments(accumulation.store, step))
    if accumulation.weights is not None:
        return
    size, sources = (
        step * float(accumulation.store.gain),
        dict(zip(datapath.state_names, datapath.sources, strict=True)),
    )
    for operand, product in zip(node.operands, accumulation.products, strict=True):
        lag = 0
        while operand in sources and lag < len(sources):
            operand, lag = sources[operand], lag + 1
        if not product.is_exact:
            yield from _harmonics(
                _Rounding(node.name, *_moments(product, size), lag=lag), operand, product, size
            )


def _harmonics(whole: _Rounding, origin: str, product: Scaling, size: float) -> Iterator[_Rounding]:
    """A product's error is a sawtooth in its operand. Those by b0 and by 2 b0 share every second harmonic."""
    rest = whole.variance
    for h in range(1, _HARMONICS + 1) if product.denominator > _HARMONICS**2 else ():
        sign = (1 if product.gain > 0 else -1) * (1 if product.mode is Rounding.FLOOR else (-1) ** h)
        variance = size**2 / (2 * math.pi**2)
        yield _Rounding(
            whole.node, 0.0, variance, (origin, h * abs(product.gain), size), whole.lag, Fraction(sign, h)
        )
        rest -= variance / h**2
    yield whole._replace(variance=rest)


def _moments(scaling: Scaling, size: float) -> tuple[float, float]:
    """The mean and the variance, for an operand whose low bits are uniform and whose sign is either."""
    grain = scaling.whole / scaling.denominator
    mean, variance = (grain - 1) / 2, (1 - grain**2) / 12
    if scaling.mode is not Rounding.FLOOR:
        mean, variance = 0.0, variance + mean**2 if scaling.mode is Rounding.ZERO else (1 + 2 * grain**2) / 12
    return mean * size, variance * size**2


def _float_results(transfer: Transfer, node: Sum) -> Iterator[Combination]:
    """The products and the partial sums that round."""
    for count, term in enumerate(node.terms, 1):
        value = abs(term.coefficient.value)
        is_power_of_two = (value.numerator * value.denominator).bit_count() <= 1
        if not (is_power_of_two or (node.fused and count > 1)):
            yield transfer.linear.sum(node, count - 1, count)
        if count > 1:
            yield transfer.linear.sum(node, 0, count)


def _power(transfer: Transfer, node: Sum, value: Combination) -> float:
    """Its mean square under white inputs that fill their ranges."""
    total = level = 0.0
    for entry in transfer.linear.datapath.inputs:
        path, step = transfer.between(entry.name, node.name, value), entry.type.step
        total += float((entry.most - entry.least) * step) ** 2 / 12 * _energy(path)
        level += float((entry.most + entry.least) * step) / 2 * (sum(path.top) / sum(path.bottom))
    return total + level**2


def _energy(path: Ratio) -> float:
    """The sum of the squares of a stable impulse response, by Astrom's recursion."""
    with decimal.localcontext(prec=_DIGITS):
        a, b = ([Decimal(value) / path.bottom[0] for value in p] for p in (path.bottom, path.top))
        while not a[-1]:
            a.pop()
        total = Decimal(0)
        for k in range(len(b) - 1, -1, -1):
            beta = b[k] / a[0]
            total += beta * b[k]
            for i, value in enumerate(a):
                b[k - i] -= beta * value
            if len(a) > k:
                a = [a[i] - a[k] / a[0] * a[k - i] for i in range(k)]
        return float(total)
