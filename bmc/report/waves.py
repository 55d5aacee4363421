"""Traces for other tools: CSV for spreadsheets, and value change dumps for waveform viewers."""

import decimal
import math
import os
import re
from collections.abc import Sequence
from typing import Any

from bmc.output import NUMBER, atomic, write_csv
from bmc.report.wording import columns_of, to_decimal
from bmc.result import Result, Trace

# Enough to write any 64-bit fixed-point value exactly.
_CSV_DIGITS = decimal.Context(prec=80, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN, traps=[])
_BITS = {"TRUE": 1, "FALSE": 0, "true": 1, "false": 0}
_INTEGER = re.compile(r"-?\d{1,300}", re.ASCII)


def save_csv(results: Sequence[Result], path: str | os.PathLike[str]) -> bool:
    """A row a step. Fractions become decimals, since a spreadsheet reads 1/3 as a date."""
    traces = [trace for result in results for trace in result.traces]
    if not traces:
        return False
    names = list(dict.fromkeys(name for trace in traces for name in columns_of(trace)))
    named = ["trace"] if len(traces) > 1 else []
    rows = (
        [*(trace.name for _ in named), str(k), *(_decimal(step.get(name, "")) for name in names)]
        for trace in traces
        for k, step in enumerate(trace.steps, trace.first)
    )
    write_csv(path, [*named, "step", *names], rows)
    return True


def _decimal(text: str) -> str:
    return str(to_decimal(text, _CSV_DIGITS)) if "/" in text and NUMBER.fullmatch(text) else text


def save_vcd(results: Sequence[Result], path: str | os.PathLike[str]) -> bool:
    """A scope for each trace, one time unit a step. `in_loop` is high on the steps that repeat for ever."""
    from vcd import VCDWriter

    scoped = [
        (f"result{number}_{_word(result.property)[:40]}.{place}_{_word(trace.name)}", trace)
        for number, result in enumerate(results)
        for place, trace in enumerate(result.traces)
    ]
    if not scoped:
        return False
    times = sorted({trace.first + k for _, trace in scoped for k in range(len(trace.steps))})
    with atomic(path) as stream:
        writer = VCDWriter(stream, timescale="1 ns", date="", version="bmc")
        signals = [(t.first, *signal) for scope, t in scoped for signal in _signals(writer, scope, t)]
        for time in times:
            for first, variable, values in signals:
                if 0 <= (k := time - first) < len(values) and values[k] is not None:
                    writer.change(variable, time, values[k])
        writer.close(times[-1] + 1 if times else 0)
    return True


def _signals(writer: Any, scope: str, trace: Trace) -> list[tuple[Any, list[Any]]]:
    columns = {name: [step.get(name) for step in trace.steps] for name in columns_of(trace)}
    if trace.loop is not None:
        columns.setdefault(
            "in_loop", ["TRUE" if k >= trace.loop else "FALSE" for k in range(len(trace.steps))]
        )
    signals, taken = [], set()
    for name, texts in columns.items():
        kind, size, meaning = _typed({text for text in texts if text is not None}, trace.widths.get(name))
        word = re.sub(r"[^\w.]+", "_", name, flags=re.ASCII).rstrip("_") or "value"
        while word in taken:
            word += "_"
        taken.add(word)
        values = [None if text is None else meaning[text] for text in texts]
        signals.append((writer.register_var(scope, word, kind, size), values))
    return signals


def _typed(texts: set[str], width: int | None) -> tuple[str, int | None, dict[str, Any]]:
    if width:
        return "wire", width, {text: int(decimal.Decimal(text)) for text in texts}  # `int` limits its digits.
    if texts <= _BITS.keys():
        return "wire", 1, _BITS
    if all(_INTEGER.fullmatch(text) for text in texts):
        integers = {text: int(text) for text in texts}
        return "integer", max(32, *(value.bit_length() + 1 for value in integers.values())), integers
    reals = {
        text: float(math.nan if (value := to_decimal(text, _CSV_DIGITS)) is None else value) for text in texts
    }
    if not any(map(math.isnan, reals.values())):
        return "real", None, reals
    return "string", None, {text: re.sub(r"[^!-~]", "_", text) or "_" for text in texts}


def _word(text: str) -> str:
    return re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")
