"""Runs as traces, and back.

A long run is recorded as its last samples, with all of its inputs run-length coded in the evidence.
"""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

from bmc.controller.explain.numbers import brief, exact, real
from bmc.controller.semantics.record import MAX_SAMPLES, RECENT, Column
from bmc.controller.semantics.run import Run
from bmc.errors import ReplayMismatch
from bmc.result import Trace
from encoders.controller.datapath import Datapath, Input
from encoders.controller.formats import Exact, Float, NumberType, Ratio, Value
from encoders.controller.simulate import State, Stimulus

_WINDOW, _LONGEST_CYCLE, _MOST_STRETCHES_TOLD = 8, 500, 4
_NUMBER = re.compile(r"[-+]?(\d{1,2000}/0*[1-9]\d{0,2000}|\d{1,2000}(\.\d{0,2000})?([eE][-+]?\d{1,3})?)")
_HEXADECIMAL = re.compile(r"(-?0x[0-9a-f]{1,50000})/(0x[1-9a-f][0-9a-f]{0,50000})")


def trace(
    run: Run,
    name: str = "run",
    *,
    nodes: Sequence[str] = (),
    errors: bool = False,
    loop: int | None = None,
    marked: int | None = None,
    first: int | None = None,
) -> Trace:
    """The inputs, the delays, any other `nodes`, and the outputs: from `first`, or all of a short run."""
    datapath = run.datapath
    if first is None:
        first = len(run) - _WINDOW if len(run) > RECENT else 0
    names = [entry.name for entries in (datapath.inputs, datapath.delays) for entry in entries]
    names += [*controls(datapath), *nodes, *datapath.outputs]
    columns = {key: (column, key) for key, column in run.columns(names, first).items()}
    for output in datapath.outputs if errors else ():
        columns[f"ideal_{output}"] = run.ideal.columns([output], first)[output], output
        columns[f"error_{output}"] = run.errors(output).since(first), output
    texts = {key: _texts(column, datapath.types[signal]) for key, (column, signal) in columns.items()}
    steps = [dict(zip(texts, row, strict=True)) for row in zip(*texts.values(), strict=True)]
    marked = marked - first if marked is not None and marked >= first else None
    headings = references(datapath)
    if name != "cycle":
        headings |= {
            delay: "" for delay in _unremarkable(datapath) if delay not in (*nodes, *datapath.outputs)
        }
    return Trace(
        name,
        steps,
        loop=loop,
        marked=marked,
        note=_told(run) if first else "",
        first=first,
        headings=headings,
    )


def _told(run: Run) -> str:
    """Describes in words the inputs of a run of which the table shows only the end."""
    datapath, stretches = run.datapath, coded_inputs(run)["inputs"]
    names = ", ".join(references(datapath).get(entry.name, entry.name) for entry in datapath.inputs)
    if len(stretches) > _MOST_STRETCHES_TOLD:
        return f"the end of {len(run):,} samples, in which the input changes {len(stretches) - 1:,} times"
    parts = (f"{', '.join(brief(Fraction(x)) for x in values)} for {count:,}" for count, *values in stretches)
    return f"{names} = {', then '.join(parts)} samples"


def references(datapath: Datapath) -> dict[str, str]:
    """The headings of a loop's inputs: r for u1, or r1, r2 and so on."""
    names = [
        entry.name for entry in datapath.inputs if datapath.has_plant and re.fullmatch(r"u\d+", entry.name)
    ]
    return {name: "r" if len(names) == 1 else f"r{name[1:]}" for name in names}


def _unremarkable(datapath: Datapath) -> list[str]:
    """The delays that a table can do without: a plant's, and those that only repeat an earlier row."""
    shown = {
        *(entry.name for entry in datapath.inputs),
        *controls(datapath),
        *datapath.outputs,
        *datapath.state_names,
    }
    return [delay.name for delay in datapath.delays if delay.exact or delay.source in shown]


def recorded(run: Run, whole: bool = False, **options: Any) -> dict[str, Any]:
    """The `traces` and `evidence` of a result, marked at the last sample. `options` are those of `trace`."""
    shown = trace(run, marked=len(run) - 1, first=0 if whole else None, **options)
    return {"traces": [shown], "evidence": coded_inputs(run) if shown.first else {}}


def cycle_trace(cycle: Run) -> Trace:
    """One period, or the start of a long one. Its length is then in the evidence."""
    if len(cycle) <= _LONGEST_CYCLE:
        return trace(cycle, "cycle", loop=0, first=0)
    return replace(trace(cycle.until(_WINDOW - 1), "cycle"), note=f"the first of its {len(cycle):,} samples")


def cycle_length(cycle: Trace, evidence: Mapping[str, Any]) -> int:
    period = evidence.get("period", max(1, len(cycle.steps)))
    if type(period) is not int or not 0 < period <= MAX_SAMPLES:
        raise ReplayMismatch("the cycle has no period")
    return period


def coded_inputs(run: Run) -> dict[str, Any]:
    """The inputs, run-length coded: each row is a number of samples and the values held during them."""
    types = [entry.type for entry in run.datapath.inputs]
    stretches = itertools.groupby(map(tuple, run.inputs))
    return {"inputs": [[sum(1 for _ in same), *map(_text, words, types)] for words, same in stretches]}


def controls(datapath: Datapath) -> list[str]:
    """The controller's signals that drive a plant."""
    exact_nodes = (node for node in datapath.nodes if isinstance(node.type, Exact))
    operands = dict.fromkeys(name for node in exact_nodes for name in node.operands)
    return [n for n in operands if n in datapath.by_name and not isinstance(datapath.types[n], Exact)]


def _texts(column: Column, layout: NumberType) -> list[str]:
    values = map(column.at, range(len(column.values)))
    return [_text(value, layout, is_rough=column.radius > 0) for value in values]


def _text(value: Value | float, layout: NumberType, is_rough: bool = False) -> str:
    if isinstance(value, float):
        return str(value)
    size = layout.step
    return exact(Ratio(value.numerator * size.numerator, value.denominator * size.denominator), is_rough)


def stimulus(
    datapath: Datapath, trace: Trace, evidence: Mapping[str, Any] | None = None, adapt: bool = False
) -> Stimulus:
    """A recorded run's inputs. With `adapt`, each becomes the nearest that this model allows."""
    names = [entry.name for entry in datapath.inputs]
    stretches = [(1, step) for step in trace.steps]
    if trace.first:
        rows = (evidence or {}).get("inputs")
        if not isinstance(rows, list) or not all(_is_stretch(row) for row in rows):
            raise ReplayMismatch("the inputs of the run are not recorded")
        stretches = [(row[0], dict(zip(names, row[1:], strict=False))) for row in rows]
    if not 0 < sum(count for count, _ in stretches) <= MAX_SAMPLES:
        raise ReplayMismatch(f"a run must have from 1 to {MAX_SAMPLES:,} samples")
    inputs: list[tuple[Any, ...]] = []
    for count, step in stretches:
        inputs += [tuple(_allowed(entry, step, len(inputs), adapt) for entry in datapath.inputs)] * count
    if trace.first and len(inputs) != trace.first + len(trace.steps):
        raise ReplayMismatch("the recorded inputs do not end where the trace does")
    return inputs


def _is_stretch(row: object) -> bool:
    return isinstance(row, list) and len(row) > 0 and type(row[0]) is int and row[0] > 0


def _allowed(entry: Input, step: Mapping[str, str], sample: int, adapt: bool) -> int | Fraction:
    value = number(step, entry.name)
    nearest = max(entry.least, min(entry.most, _nearest(value, entry.type)))
    if nearest * entry.type.step != value and not adapt:
        raise ReplayMismatch(
            f"{entry.name} at sample {sample} is not a value of {entry.type} in the input's range"
        )
    return nearest


def _nearest(value: Fraction, layout: NumberType) -> int | Fraction:
    """What a signal holds for the value of its type that is nearest."""
    if isinstance(layout, Exact):
        return value / layout.step
    rounded = layout.rounded(value) if isinstance(layout, Float) else layout.nearest(value)
    return max(layout.least, min(layout.most, rounded))


def plant_evidence(datapath: Datapath, state: State) -> dict[str, str]:
    """The plant's part of a state, in hexadecimal: on a cycle it may have more digits than a trace keeps."""
    values = {d.name: real(value, d.type) for d, value in zip(datapath.delays, state, strict=True) if d.exact}
    return {name: f"{value.numerator:#x}/{value.denominator:#x}" for name, value in values.items()}


def start_state(
    datapath: Datapath, trace: Trace, adapt: bool = False, plant: Mapping[str, Any] | None = None
) -> State:
    """The delays at a trace's first step. With `adapt`, each is the nearest value that its type holds."""
    state: list[Value] = []
    for delay in datapath.delays:
        value = number(trace.steps[0] if trace.steps else {}, delay.name)
        if delay.exact and (long := _HEXADECIMAL.fullmatch(str((plant or {}).get(delay.name)))):
            value = Fraction(int(long[1], 16), int(long[2], 16))
        state.append(_nearest(value, delay.type))
        if real(state[-1], delay.type) != value and not adapt:
            raise ReplayMismatch(f"{delay.name} is not a value of {delay.type}")
    return tuple(state)


def number(values: Mapping[str, str], name: str) -> Fraction:
    if not _NUMBER.fullmatch(text := str(values.get(name))):
        raise ReplayMismatch(f"there is no number for {name}")
    return Fraction(text)
