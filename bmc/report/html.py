"""One self-contained page, and the same markup for notebooks. It has no script and loads nothing."""

import base64
from collections import Counter
from collections.abc import Sequence
from html import escape

from bmc.report.model import Entry, Heading, Problem
from bmc.report.wording import abridged, label, trace_tables, uncertified
from bmc.result import Result, Table, Verdict, as_html

_MOST_ROWS = 300
_MOST_PLOTS = 40  # Each takes a good part of a second.
_STYLE = """<style>
.bmc { font: 15px/1.45 system-ui, sans-serif; color: #1b1f24; background: #fff; max-width: 70rem;
  margin: 1rem auto; padding: .5rem 1rem; overflow-wrap: anywhere }
.bmc h2 { margin-top: 2.2rem; padding-top: 1rem; border-top: 2px solid #d0d7de; font-size: 1.2rem }
.bmc h3 { margin: 1.6rem 0 .3rem; font-size: 1rem }
.bmc p { margin: .3rem 0; white-space: pre-wrap }
.bmc table { border-collapse: collapse; margin: .5rem 0; font-variant-numeric: tabular-nums }
.bmc caption { text-align: left; color: #57606a; min-width: 30rem }
.bmc th, .bmc td { padding: .2rem .7rem; border-bottom: 1px solid #e3e7eb; text-align: left;
  vertical-align: top; overflow-wrap: normal }
.bmc tr.marked { background: #ffebe9 }
.bmc .scroll { overflow-x: auto }
.bmc .scroll td, .bmc code { font: 13px/1.4 ui-monospace, monospace }
.bmc .aside { color: #57606a }
.bmc img { max-width: 100% }
.bmc .verdict { padding: .1rem .5rem; border-radius: .3rem; color: #fff; background: #0b6580;
  white-space: nowrap; font-weight: 600 }
.bmc .verdict.proved { background: #1a7f37 } .bmc .verdict.violated { background: #c62828 }
.bmc .verdict.unknown { background: #8a5a00 } .bmc .verdict.measured { background: #57606a }
.bmc .verdict.error { background: #1b1f24 }
</style>"""


def page(entries: Sequence[Entry]) -> str:
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>bmc report</title>\n'
        f'<meta name="viewport" content="width=device-width">\n{fragment(entries)}</html>\n'
    )


def fragment(entries: Sequence[Entry]) -> str:
    """The verdicts, then each result that has more to show."""
    judged = (entry for entry in entries if not isinstance(entry, Heading))
    tally = Counter(label(entry) if isinstance(entry, Result) else "in error" for entry in judged)
    numbered = [(k, entry) for k, entry in enumerate(entries) if isinstance(entry, Result)]
    numbered.sort(key=lambda pair: pair[1].verdict is not Verdict.VIOLATED)
    plotted = {k for k, _ in [pair for pair in numbered if pair[1].figures or pair[1].traces][:_MOST_PLOTS]}
    rows, sections = [], []
    for k, entry in enumerate(entries):
        if isinstance(entry, Heading):
            facts = "".join(f'<p class="aside">{escape(fact)}</p>' for fact in entry.facts)
            sections.append(f"<h2>{escape(entry.model)}</h2>{facts}")
        elif isinstance(entry, Problem):
            rows.append(
                _row('<span class="verdict error">error</span>', escape(entry.model), "", escape(str(entry)))
            )
        else:
            name = escape(entry.property)
            if body := _body(entry, k in plotted):
                sections.append(f'<section id="result-{k}">{_headline(entry)}{body}</section>')
                name = f'<a href="#result-{k}">{name}</a>'
            rows.append(
                _row(_badge(entry), escape(entry.model), name, escape(entry.summary + uncertified(entry)))
            )
    return _wrapped(
        f"<h1>{', '.join(f'{count} {word}' for word, count in tally.items())}</h1>",
        "<table><tr><th>verdict<th>model<th>property<th>answer</tr>",
        *rows,
        "</table>",
        *sections,
    )


@as_html.register
def result_fragment(result: Result) -> str:
    return _wrapped(_headline(result), _body(result, True))


def _wrapped(*parts: str) -> str:
    return "\n".join([_STYLE, '<div class="bmc">', *parts, "</div>\n"])


def _row(*cells: str, marked: bool = False) -> str:
    opening = '<tr class="marked">' if marked else "<tr>"
    return f"{opening}{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _badge(result: Result) -> str:
    style = "proved" if result.is_proof() else result.verdict.value
    return f'<span class="verdict {style}">{label(result)}</span>'


def _headline(result: Result) -> str:
    return f"<h3>{_badge(result)} {escape(result.property)}</h3><p>{escape(result.summary)}</p>"


def _body(result: Result, plotted: bool) -> str:
    parts = [f'<p class="aside">{escape(note)}</p>' for note in result.notes]
    parts += map(_table, result.tables)
    if plotted and (result.figures or result.traces):
        from bmc.report.plots import svg

        if picture := svg(result):
            address = f"data:image/svg+xml;base64,{base64.b64encode(picture).decode()}"
            parts.append(f'<img alt="A plot of {escape(result.property)}" src="{address}">')
    if runs := "".join(map(_table, trace_tables(result.traces))):
        shown = " open" if result.verdict is Verdict.VIOLATED else ""
        parts.append(f"<details{shown}><summary>Step by step</summary>{runs}</details>")
    if result.saved:
        parts.append(f"<p><code>bmc replay {escape(result.saved)}</code></p>")
    return "\n".join(parts)


def _table(table: Table) -> str:
    table = abridged(table, _MOST_ROWS)
    head = "".join(f"<th>{escape(name)}</th>" for name in table.columns)
    rows = (_row(*map(escape, row), marked=bool(row) and row[-1].startswith("<- here")) for row in table.rows)
    caption = f"<caption>{escape(table.title)}</caption>"
    return f'<div class="scroll"><table>{caption}<tr>{head}</tr>{"".join(rows)}</table></div>'
