"""The report as lines of text."""

import re
import shlex
import textwrap
from collections.abc import Callable, Iterator, Sequence

from bmc.report.model import Entry, Heading, Problem
from bmc.report.wording import abridged, label, trace_tables, uncertified
from bmc.result import Result, Table, Trace, Verdict

_MOST_ROWS = 45
_MOST_COLUMNS = 24
_WIDEST_CELL = 90
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def lines_of(entry: Entry, paint: Callable[[Result, str], str] = lambda result, text: text) -> Iterator[str]:
    if isinstance(entry, Problem):
        yield printable(f"error: {entry}")
    elif isinstance(entry, Heading):
        yield printable(entry.model)
        yield from _indented(entry.facts, 2)
        yield ""
    else:
        text = f"{entry.property}: {entry.summary}" if entry.summary else entry.property
        text += uncertified(entry)
        yield f"  {paint(entry, f'{label(entry):14}')}  {printable(text)}"
        yield from _indented(details(entry), 6)


def details(result: Result) -> Iterator[str]:
    yield from result.notes
    for table in result.tables:
        yield from table_lines(table)
    # The input that attains a measured or a tolerated error is saved, but is no news.
    if result.verdict is Verdict.VIOLATED or (
        result.verdict is Verdict.HOLDS and "reached" not in result.values
    ):
        yield from trace_lines(result.traces)
        if result.saved:
            yield f"replay it: bmc replay {shlex.quote(result.saved)}"


def trace_lines(traces: Sequence[Trace]) -> Iterator[str]:
    for table in trace_tables(traces):
        yield from table_lines(_narrowed(abridged(table, _MOST_ROWS)))


def table_lines(table: Table) -> Iterator[str]:
    if table.title:
        yield table.title
    rows = [table.columns, *table.rows]
    widths = [min(_WIDEST_CELL, max(map(len, column))) for column in zip(*rows, strict=False)]
    for row in rows:
        cells = [_wrapped(cell) for cell in row]
        for line in range(max(map(len, cells), default=0)):
            parts = (cell[line] if line < len(cell) else "" for cell in cells)
            yield "  " + "  ".join(part.ljust(w) for part, w in zip(parts, widths, strict=False)).rstrip()


def printable(text: str) -> str:
    """A name from a model must not steer the terminal."""
    return _CONTROL.sub("?", text)


def _wrapped(cell: str) -> list[str]:
    if len(cell) <= _WIDEST_CELL:
        return [cell]
    glued = cell.replace(" = ", "\0=\0")
    lines = textwrap.wrap(glued, _WIDEST_CELL, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def _narrowed(table: Table) -> Table:
    if len(table.columns) <= _MOST_COLUMNS:
        return table
    half = _MOST_COLUMNS // 2
    rows = [[*row[:half], "...", *row[-half:]] for row in (table.columns, *table.rows)]
    return Table(table.title, rows[0], rows[1:])


def _indented(lines: Iterator[str] | Sequence[str], by: int) -> Iterator[str]:
    return (textwrap.indent(printable(line), " " * by) for line in lines)
