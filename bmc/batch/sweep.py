"""A setting given as a range or a list: one check for each value, then a table and a plot of them all."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction

from bmc.errors import InputError
from bmc.report.model import Entry, Heading, Problem
from bmc.report.wording import label, short
from bmc.result import SWEEP, Chart, Result, Scope, Series, Table, Verdict

MAX_POINTS = 10_000
_NUMBER = r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?\s*"
_PLOTTED = ("estimate", "reached", "proved")
Point = Mapping[str, str]


def points_of(settings: Mapping[str, object]) -> list[Point]:
    """Every combination of the swept values; one empty point if nothing is swept."""
    swept = {name: values for name, text in settings.items() if (values := _values(name, text))}
    if math.prod(map(len, swept.values())) > MAX_POINTS:
        raise InputError(f"--set sweeps more than the limit of {MAX_POINTS:,} combinations")
    return [dict(zip(swept, values, strict=True)) for values in itertools.product(*swept.values())]


def _values(name: str, text: object) -> list[str]:
    if not isinstance(text, str):
        return []
    if re.fullmatch(rf"{_NUMBER}(,{_NUMBER})+", text, re.ASCII):
        if re.fullmatch(r"[-+]?\d+(,\d+|(,\d{3})+)", text.strip()):
            raise InputError(
                f"--set {name}={text} may be one number or a list: write a number with a point and no comma, "
                "or a list with a space after each comma"
            )
        return list(dict.fromkeys(word.strip() for word in text.split(",")))
    if not re.fullmatch(rf"{_NUMBER}(:{_NUMBER}){{1,2}}", text, re.ASCII):
        return []
    first, *middle, last = map(Decimal, text.split(":"))
    step = middle[0] if middle else Decimal(1)
    count = Fraction(last - first) // Fraction(step) + 1 if step else 0
    if not 0 < count <= MAX_POINTS:
        raise InputError(f"--set {name}={text} must have 1 to {MAX_POINTS:,} values, as FIRST:STEP:LAST")
    return [f"{(first + k * step).normalize():f}" for k in range(count)]


@dataclass
class Sweep:
    """Collects one model's results, point by point."""

    _rows: list[tuple[Point, dict[str, Result]]] = field(default_factory=list)
    _passed: list[Point] = field(default_factory=list)
    _said: set[str] = field(default_factory=set)

    def record(self, point: Point, entries: Iterator[Entry]) -> Iterator[Entry]:
        """The entries, less the facts and errors that an earlier point has shown."""
        results: dict[str, Result] = {}
        self._rows.append((point, results))
        passes = True
        for entry in entries:
            if isinstance(entry, Result):
                results[entry.property] = replace(entry, traces=(), figures=(), tables=(), certificate={})
                passes &= entry.verdict in (Verdict.HOLDS, Verdict.MEASURED)
                yield entry
            elif isinstance(entry, Problem):
                passes = False
                if str(entry) not in self._said:
                    yield entry
                self._said.add(str(entry))
            else:
                yield replace(entry, facts=[fact for fact in entry.facts if fact not in self._said])
                self._said.update(entry.facts)
        if passes:
            self._passed.append(point)

    def summary(self, model: str) -> list[Entry]:
        results = [result for _, found in self._rows for result in found.values()]
        if not results:
            return []
        names, properties = list(self._rows[0][0]), list(dict.fromkeys(r.property for r in results))
        rows = [[*point.values(), *(_cell(found.get(p)) for p in properties)] for point, found in self._rows]
        text, values = f"{len(rows)} values of {' and '.join(names)}", {}
        if any(result.verdict is not Verdict.MEASURED for result in results):
            text += f", of which {len(self._passed) or 'none'} {'pass' if self._passed[1:] else 'passes'}"
            if self._passed and len(names) == 1:
                safe = sorted((point[names[0]] for point in self._passed), key=Fraction)
                values = {"smallest_safe": safe[0], "largest_safe": safe[-1]}
                text += f"; the largest is {names[0]} = {safe[-1]}. Values in between are not checked"
        scopes = {result.scope for result in results if result.verdict is not Verdict.VIOLATED}
        scope = next((s for s in (Scope.STATISTICAL, Scope.BOUNDED) if s in scopes), Scope.UNBOUNDED)
        table = Table("", [*names, *properties], rows)
        charts = [chart for name in properties if (chart := self._chart(name)).series]
        result = Result(SWEEP, Verdict.MEASURED, scope, text, None, values, tables=[table], figures=charts)
        return [Heading(model), replace(result, model=model)]

    def _chart(self, name: str) -> Chart:
        """Against the first swept setting, with a line for each combination of the others."""
        across, *others = self._rows[0][0]
        lines: dict[str, list[tuple[float, float]]] = {}
        for point, found in self._rows:
            numbers = found[name].numbers if name in found else {}
            for key in filter(numbers.__contains__, _PLOTTED):
                title = ", ".join([key, *(f"{other}={point[other]}" for other in others)])
                lines.setdefault(title, []).append((float(point[across]), numbers[key]))
        series = [Series(title, *zip(*sorted(line), strict=True)) for title, line in lines.items()]  # type: ignore[arg-type]
        return Chart(name, across, "", series)


def _cell(result: Result | None) -> str:
    if result is None:
        return ""
    number = next((short(result.values[key]) for key in _PLOTTED if key in result.values), None)
    if number is None:
        return label(result)
    return number if result.verdict is Verdict.MEASURED else f"{label(result)} ({number})"
