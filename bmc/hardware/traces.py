"""Runs in the design's names, and back. Saved counterexamples hold these, so the form must stay readable.

A word is an unsigned decimal number. An array x is shown as the cells x[3] that the run sets, and x[*] for
all the others.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from bmc.errors import ReplayMismatch
from bmc.result import Trace
from encoders.hardware.design import Design, Signal
from encoders.hardware.simulate import Content, Values, cell
from encoders.transition.system import Memory

_CELL = re.compile(r"(.*)\[(\d+|\*)\]", re.ASCII | re.DOTALL)


def trace_of(design: Design, run: Iterable[Values], loop: int | None) -> Trace:
    """The run as a trace, marked at its last step unless it loops."""
    contents = [[_content(signal, values) for signal in design.signals] for values in run]
    steps: list[dict[str, str]] = [{} for _ in contents]
    widths = {}
    for signal, history in zip(design.signals, zip(*contents, strict=True), strict=True):
        columns = {signal.name: history}
        if signal.sort.address:
            indices = sorted({index for memory in history for index in memory.cells})
            columns = {f"{signal.name}[{k}]": tuple(cell(memory, k) for memory in history) for k in indices}
            columns[f"{signal.name}[*]"] = tuple(memory.default for memory in history)
        for name, numbers in columns.items():
            widths[name] = signal.sort.width
            for step, number in zip(steps, numbers, strict=True):
                step[name] = str(number)
    marked = len(steps) - 1 if loop is None else None
    return Trace("run", steps, loop, marked, layout="changes", widths=widths)


def choices_of(design: Design, step: Mapping[str, str]) -> dict[int, Content]:
    """The inputs and states that a step of a trace names."""
    cells: dict[str, dict[str, str]] = {}
    if not design.is_aiger:
        for found in filter(None, map(_CELL.fullmatch, step)):
            cells.setdefault(found[1], {})[found[2]] = step[found[0]]
    chosen: dict[int, Content] = {}
    for signal in design.signals:
        first, sort = signal.parts[0], signal.sort
        if first in chosen or not all(part in design.variables for part in signal.parts):
            continue
        if sort.address and (words := cells.get(signal.name)):
            rest = _number(signal, words.pop("*", "0"), sort.width)
            memory = {
                _number(signal, k, sort.address): _number(signal, w, sort.width) for k, w in words.items()
            }
            chosen[first] = Memory(rest, {index: word for index, word in memory.items() if word != rest})
        elif signal.name in step and not sort.address:
            number = _number(signal, step[signal.name], sort.width)
            bits = {part: number >> place & 1 for place, part in enumerate(signal.parts)}
            for part, value in (bits if signal.parts[1:] else {first: number}).items():
                chosen.setdefault(part, value)
    return chosen


def _content(signal: Signal, values: Values) -> Any:
    if signal.parts[1:]:
        return sum(values[part] << place for place, part in enumerate(signal.parts))
    return values[signal.parts[0]]


def _number(signal: Signal, text: str, width: int) -> int:
    if not 0 <= (number := int(text)) < 1 << width:
        raise ReplayMismatch(f"{text:.30} does not fit in the {width} bits that {signal.name} has for it")
    return number
