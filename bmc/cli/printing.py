"""Print a run as it goes, then write the files that were asked for."""

import os
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import typer

from bmc.errors import InputError
from bmc.kinds import ENDINGS, PROPERTY_ENDINGS, ending_of
from bmc.output import atomic, discard, refuse_foreign
from bmc.report.html import page
from bmc.report.json import JsonWriter
from bmc.report.model import Entry, Heading, Problem, Status, gravest, status_of
from bmc.report.report import Report
from bmc.report.terminal import lines_of, printable
from bmc.report.wording import label
from bmc.result import Result, Scope, Verdict

_PLOT_ENDINGS = (".png", ".svg", ".pdf")
_QUIET_SECONDS = 0.5


@dataclass(frozen=True)
class Outputs:
    json: bool = False
    junit: Path | None = None
    html: Path | None = None
    plot: Path | None = None
    vcd: Path | None = None
    csv: Path | None = None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.junit, self.html, self.plot, self.vcd, self.csv) if path]

    def prepare(self, inputs: Iterable[str], certificate: str | None = None) -> None:
        """Before any work. `--html a.m b.m`, with the report's name forgotten, must not destroy a.m."""
        taken = dict.fromkeys(map(os.path.realpath, inputs), "is an input")
        for path in (*self.paths, *([Path(certificate)] if certificate else ())):
            if ending_of(path) in (*ENDINGS, *PROPERTY_ENDINGS):
                raise InputError("looks like an input, so no report is written over it", str(path))
            if role := taken.get(os.path.realpath(path)):
                raise InputError(f"{role}; give each report a file of its own", str(path))
            taken[os.path.realpath(path)] = "is named for two reports"
            refuse_foreign(path)
            if path == self.junit:
                discard(path)  # However this run ends, CI must not read the last one's report.
        if self.plot and self.plot.suffix.lower() not in _PLOT_ENDINGS:
            raise InputError(f"--plot takes a file that ends in {' or '.join(_PLOT_ENDINGS)}", str(self.plot))

    def write(self, report: Report) -> None:
        """With no result at all, only the JUnit file, which then holds the errors."""
        if self.junit:
            from bmc.report.junit import junit

            with atomic(self.junit) as stream:
                stream.write(junit(report.entries))
        if not report.results:
            return
        if self.html:
            with atomic(self.html) as stream:
                stream.write(page(report.entries))
        if self.plot:
            from bmc.report.plots import save_plot

            self._unless(save_plot(report.results, self.plot), "nothing to draw", self.plot)
        if self.vcd:
            from bmc.report.waves import save_vcd

            self._unless(save_vcd(report.results, self.vcd), "no trace", self.vcd)
        if self.csv:
            from bmc.report.waves import save_csv

            self._unless(save_csv(report.results, self.csv), "no trace", self.csv)

    @staticmethod
    def _unless(written: bool, lack: str, path: Path) -> None:
        if not written:
            typer.echo(f"{path} was not written: the results have {lack}", err=True)


class StatusLine:
    """What long work is doing, on a terminal only."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._enabled = sys.stderr.isatty()
        self._shown = False
        self._text = ""

    def show(self, text: str) -> None:
        """An empty text only moves the clock on."""
        self._text = text or self._text
        seconds = time.monotonic() - self._start
        if self._enabled and seconds >= _QUIET_SECONDS:
            line = " ".join(printable(f"{seconds:.0f} s  {self._text}").split("\n"))
            self._draw(line[: shutil.get_terminal_size().columns - 1])

    def clear(self) -> None:
        if self._shown:
            self._draw("")

    def _draw(self, line: str) -> None:
        self._shown = bool(line)
        sys.stderr.write(f"\r\x1b[K{line}")
        sys.stderr.flush()


def print_run(entries: Iterator[Entry], outputs: Outputs, line: StatusLine) -> Status:
    writer = JsonWriter(sys.stdout) if outputs.json else None
    kept: list[Entry] = []
    statuses: set[Status] = set()
    tally: Counter[str] = Counter()
    interrupted = False
    try:
        for entry in entries:
            line.clear()
            statuses.add(status_of(entry))
            if writer:
                writer.add(entry)
            if isinstance(entry, Heading) and tally and not writer:
                typer.echo()
            if isinstance(entry, Problem) or not writer:
                typer.echo("\n".join(lines_of(entry, _paint)), err=isinstance(entry, Problem))
            if not isinstance(entry, Heading):
                tally[label(entry) if isinstance(entry, Result) else "in error"] += 1
            if outputs.paths:
                kept.append(entry)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        line.clear()
        if writer:
            writer.close(interrupted)
    if tally.total() > 1 and not writer:
        typer.echo("\n" + ", ".join(f"{count} {word}" for word, count in tally.items()))
    if interrupted:
        typer.echo("interrupted", err=True)
        return Status.INTERRUPTED
    outputs.write(Report(kept))
    return gravest(statuses)


def _paint(result: Result, text: str) -> str:
    colour = {Verdict.VIOLATED: "red", Verdict.UNKNOWN: "yellow", Verdict.MEASURED: "blue"}.get(
        result.verdict
    )
    return typer.style(text, fg=colour or ("green" if result.scope is Scope.UNBOUNDED else "cyan"), bold=True)
