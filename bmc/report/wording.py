"""The words and tables that every report for people shares."""

import decimal
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from bmc.output import NUMBER
from bmc.result import Result, Scope, Table, Trace, Verdict

_DISPLAY = decimal.Context(prec=7, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN, traps=[])
_WIDEST_NUMBER = 10
_WIDEST_INTEGER = 24


def label(result: Result) -> str:
    """The verdict, in words that keep a proof apart from a bounded or a statistical answer."""
    if result.scope is Scope.STATISTICAL and result.verdict in (Verdict.HOLDS, Verdict.VIOLATED):
        return f"{result.verdict.value} (statistical)"
    if result.verdict is not Verdict.HOLDS:
        return result.verdict.value
    if result.scope is Scope.UNBOUNDED:
        return "proved"
    return "holds (bounded)" if result.bound is None else f"holds up to {result.bound}"


def uncertified(result: Result) -> str:
    """The end of a summary, for a proof that rests on the engine alone."""
    return " [not certified]" if result.is_proof() and not (result.certified or result.replayed) else ""


def to_decimal(text: str, context: decimal.Context = _DISPLAY) -> Decimal | None:
    """`Decimal`, since exact values may have more digits than `int` reads and more range than `float`."""
    if not NUMBER.fullmatch(text):
        return None
    numerator, _, denominator = text.partition("/")
    return context.divide(Decimal(numerator, context), Decimal(denominator or 1, context))


def short(text: str) -> str:
    """A long number rounded for display. JSON and saved files keep it exact."""
    if len(text) <= (_WIDEST_INTEGER if text.lstrip("-").isdigit() else _WIDEST_NUMBER):
        return text
    value = to_decimal(text)
    return text if value is None else f"{value:g}"


def columns_of(trace: Trace) -> list[str]:
    return list(dict.fromkeys(name for step in trace.steps for name in step))


def trace_tables(traces: Sequence[Trace]) -> Iterator[Table]:
    """A table a trace, or one for all that stand side by side. The last column holds the marks."""
    beside = [trace for trace in traces if trace.layout == "beside"]
    if beside:
        # The columns already name these traces.
        yield _side_by_side(beside, "; ".join(_title(trace, traces) for trace in beside if trace.note))
    for trace in traces:
        if trace.layout == "table":
            yield _side_by_side([trace], _title(trace, traces))
        elif trace.layout == "changes":
            yield _changes(trace, _title(trace, traces))


def _title(trace: Trace, traces: Sequence[Trace]) -> str:
    title = trace.name
    if trace.parent and trace.parent[0] < len(traces):
        title += f", from step {trace.parent[1]} of {traces[trace.parent[0]].name}"
    return f"{title}: {trace.note}" if trace.note else title


def _side_by_side(traces: Sequence[Trace], title: str) -> Table:
    own = [[name for name in columns_of(trace) if trace.headings.get(name, name)] for trace in traces]
    names = dict.fromkeys(name for columns in own for name in columns)
    cells = [(trace, name) for name in names for trace, has in zip(traces, own, strict=True) if name in has]
    heads = [
        trace.headings.get(name, name) if len(traces) == 1 else f"{name}[{trace.name}]"
        for trace, name in cells
    ]
    rows = [
        [
            str(traces[0].first + k),
            *(short(trace.steps[k].get(name, "")) if k < len(trace.steps) else "" for trace, name in cells),
            _marks(traces, k),
        ]
        for k in range(max(len(trace.steps) for trace in traces))
    ]
    return Table(title, ["step", *heads, ""], rows)


def _changes(trace: Trace, title: str) -> Table:
    rows = []
    before: Mapping[str, str] = {}
    for k, step in enumerate(trace.steps):
        changed = (f"{name} = {short(value)}" for name, value in step.items() if before.get(name) != value)
        rows.append([str(trace.first + k), ", ".join(changed) or "(nothing)", _marks([trace], k)])
        before = step
    return Table(title, ["step", "what changed", ""], rows)


def _marks(traces: Sequence[Trace], k: int) -> str:
    marks = ["here"] if any(trace.marked == k for trace in traces) else []
    looping = [trace.name for trace in traces if trace.loop == k]
    if looping:
        marks.append("loop starts" if len(looping) == len(traces) else f"loop of {', '.join(looping)} starts")
    return f"<- {'; '.join(marks)}" if marks else ""


def abridged(table: Table, most: int) -> Table:
    """About `most` rows: the first, the last, and those around a mark."""
    count = len(table.rows)
    if count <= most:
        return table
    marked = [k for k, row in enumerate(table.rows) if row and row[-1].startswith("<-")]
    kept = {*range(most // 3), *range(count - most // 3, count)}
    kept |= {near for k in marked[:4] for near in range(max(0, k - most // 6), min(count, k + 2))}
    rows: list[Sequence[str]] = []
    for k in sorted(kept):
        if k and k - 1 not in kept:
            rows.append(["...", *[""] * (len(table.columns) - 1)])
        rows.append(table.rows[k])
    return Table(f"{table.title} ({len(kept)} of {count} rows shown)", table.columns, rows)
