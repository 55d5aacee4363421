"""What every check returns: plain data that pickles, and from which every report is made."""

import builtins
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from functools import singledispatch
from typing import Any, Literal

SWEEP = "sweep"
"""The `property` of the result that sums up a sweep."""


class Verdict(StrEnum):
    HOLDS = "holds"
    VIOLATED = "violated"
    UNKNOWN = "unknown"
    MEASURED = "measured"
    """A quantity with no threshold."""


class Scope(StrEnum):
    UNBOUNDED = "unbounded"
    """True of all time."""
    BOUNDED = "bounded"
    """Says nothing of what happens after `bound`."""
    STATISTICAL = "statistical"
    """True within stated error bounds."""


def _number(text: str) -> float:
    """An int if it is whole, and else the nearest float."""
    exact = Fraction(text)
    return exact.numerator if exact.denominator == 1 else float(exact)


@dataclass(frozen=True)
class Trace:
    """A run in the model's own names. Numbers are exact strings that `Fraction` reads."""

    name: str
    steps: Sequence[Mapping[str, str]]
    loop: int | None = None
    """The step that follows the last one, if the run goes on for ever."""
    marked: int | None = None
    """The step to look at: where the property fails, or where runs part."""
    note: str = ""
    parent: tuple[int, int] | None = None
    """In a tree, the earlier trace and the step of it from which this one starts."""
    layout: Literal["table", "changes", "beside"] = "table"
    """Shown as a row a step, as what changed at each step, or beside the other `beside` traces."""
    first: int = 0
    """The number of `steps[0]`, where only the end of a long run is kept. The other numbers are indices."""
    headings: Mapping[str, str] = field(default_factory=dict)
    """What tables for people call a column, if not by its name. An empty heading leaves it out of them."""
    widths: Mapping[str, int] = field(default_factory=dict)
    """The number of bits of each column that is an unsigned word of hardware."""

    def column(self, name: str) -> list[float]:
        """A numeric signal's value at each step; NaN where it has none."""
        return [_number(step[name]) if name in step else math.nan for step in self.steps]


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[float]
    y: Sequence[float]
    style: Literal["line", "steps", "points", "crosses", "limit", "failure"] = "line"


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    axes: Literal["linear", "log", "log-x", "equal"] = "linear"


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    label: str
    dashed: bool = False
    runs: Sequence[str] = ()
    """The names of the runs that take this edge."""


@dataclass(frozen=True)
class Diagram:
    """A small automaton with runs marked on it."""

    title: str
    initial: Sequence[str]
    edges: Sequence[Edge]
    shaded: Sequence[str] = ()


@dataclass(frozen=True)
class Result:
    """The answer for one property of one model."""

    property: str
    verdict: Verdict
    scope: Scope
    summary: str = ""
    """One line in the user's terms; for `unknown`, the reason."""
    bound: int | None = None
    values: Mapping[str, str] = field(default_factory=dict)
    """Named numbers, as strings that `Fraction` reads."""
    notes: Sequence[str] = ()
    """Further lines: what is to blame, what to change, what was assumed."""
    traces: Sequence[Trace] = ()
    evidence: Mapping[str, Any] = field(default_factory=dict)
    """What replay needs beside the traces, as JSON data. Saved files must open in every later release."""
    tables: Sequence[Table] = ()
    figures: Sequence[Chart | Diagram] = ()
    """What `--plot` draws. With none, the traces are drawn as waveforms."""
    certificate: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What an independent checker needs to confirm a proof, as JSON data. It is a stored format too."""
    certified: bool = False
    """Whether that checker confirmed it."""
    model: str = ""
    seconds: float = 0.0
    replayed: bool = False
    """Whether the evidence was rechecked without a solver."""
    saved: str | None = None
    """The file that `bmc replay` takes. This and the four fields above are filled in by the runner."""

    @builtins.property
    def numbers(self) -> dict[str, float]:
        """`values` as Python numbers."""
        return {name: _number(text) for name, text in self.values.items()}

    def is_final(self) -> bool:
        """Whether no further search could improve on this answer."""
        if self.verdict is Verdict.UNKNOWN:
            return False
        return self.verdict is not Verdict.HOLDS or self.scope is not Scope.BOUNDED

    def is_proof(self) -> bool:
        return self.verdict is Verdict.HOLDS and self.scope is Scope.UNBOUNDED

    def has_evidence(self) -> bool:
        return self.verdict is Verdict.VIOLATED or bool(self.traces or self.evidence)

    def _repr_html_(self) -> str | None:
        return as_html(self)


@singledispatch
def as_html(shown: object) -> str | None:
    """How a notebook shows it. `bmc.report.html` registers the answer, so that results need not import it."""
    return None


@dataclass(frozen=True)
class Replay:
    """What rechecking a result's evidence, or its certificate, found."""

    reproduced: bool | None
    """None where there is nothing that can be rechecked, as after an exhaustive search."""
    summary: str
    """What was rechecked, or where the evidence stops fitting the model."""
    traces: Sequence[Trace] = ()
    """The runs as recomputed."""
