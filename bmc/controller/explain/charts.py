"""What `--plot` draws for a run."""

from collections.abc import Iterable
from fractions import Fraction

from bmc.controller.explain.runs import Run
from bmc.controller.search.batch import as_float
from bmc.result import Chart, Series
from encoders.controller.formats import Value

_LARGEST = 10**300


def error_charts(run: Run, limit: Fraction | None) -> list[Chart]:
    """Of the output that is furthest off."""
    name, last = run.worst.output, run.worst.sample
    row = run.datapath.outputs.index(name)
    errors = _series(run, f"error of {name}", (errors[row] for errors in run.errors), last)
    marks = [] if limit is None else _limits("limit", last, -limit, limit)
    if limit is not None and run.worst.error > limit:
        marks.append(Series("failure", [last], [errors.y[last]], "failure"))
    outputs = [_signal(run, name, last), _series(run, f"ideal {name}", (ys[row] for ys in run.ideal), last)]
    return [
        Chart("Input and output", "sample", "value", [*_inputs(run, last), *outputs]),
        Chart("Fixed-point less ideal", "sample", "error", [errors, *marks]),
    ]


def overflow_chart(run: Run, name: str, last: int) -> Chart:
    signal = run.datapath.arithmetic.signal
    wanted = _series(run, "", [run.samples[last].overflows[name]], 0).y
    series = [
        *_inputs(run, last),
        _signal(run, name, last),
        *_limits(f"range of {signal}", last, signal.least * signal.step, signal.most * signal.step),
        Series("value wanted", [last], wanted, "failure"),
    ]
    return Chart(f"Overflow of {name}", "sample", "value", series)


def signal_chart(title: str, run: Run, *names: str) -> Chart:
    return Chart(title, "sample", "value", [_signal(run, name, len(run.samples) - 1) for name in names])


def _inputs(run: Run, last: int) -> list[Series]:
    return [_signal(run, entry.name, last) for entry in run.datapath.inputs[:3]]


def _signal(run: Run, name: str, last: int) -> Series:
    return _series(run, name, (sample.values[name] for sample in run.samples), last)


def _series(run: Run, name: str, values: Iterable[Value], last: int) -> Series:
    bits, heights = run.datapath.arithmetic.signal.frac_bits, []
    for _, value in zip(range(last + 1), values, strict=False):
        most = _LARGEST * value.denominator
        heights.append(max(-most, min(most, value.numerator)) / (value.denominator << bits))
    return Series(name, list(range(len(heights))), heights, "steps")


def _limits(name: str, last: int, low: Fraction, high: Fraction) -> list[Series]:
    ends = ((name, high), ("", low))
    return [Series(label, [0, max(last, 1)], [as_float(y)] * 2, "limit") for label, y in ends]
