"""The regression suite: a folder of controllers, each checked at several word lengths against known verdicts.

The folder's `expected.tsv` has the columns `file`, `bits`, and then one for each property. A file gets its
word length as the variable `word_bits`.
"""

import csv
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bmc import saved
from bmc.batch.run import entries
from bmc.errors import InputError, InternalError
from bmc.kinds import Options
from bmc.report.model import Problem
from bmc.result import Result, Verdict
from bmc.source import Source

BOUND = 20
_KEYS = ["file", "bits"]


@dataclass(frozen=True)
class Case:
    file: str
    bits: int
    expected: Mapping[str, Verdict]


@dataclass(frozen=True)
class Outcome:
    case: Case
    found: Mapping[str, Verdict]
    """It may hold more than was asked, such as `coefficients`."""
    replayed: int

    @property
    def changed(self) -> list[str]:
        return [name for name, verdict in self.case.expected.items() if self.found.get(name) != verdict]


def own_folder() -> Path:
    """Inside the package once it is installed, and beside it in a checkout."""
    installed = Path(__file__).parents[1] / "regression"
    return installed if installed.is_dir() else Path(__file__).parents[2] / "benchmarks" / "suite"


def read_cases(folder: Path) -> list[Case]:
    source = Source.load(folder / "expected.tsv")
    table = csv.reader(source.text.splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    header, cases = next(table, []), []
    if header[:2] != _KEYS or len(header) < 3:
        raise InputError("the columns must be file, bits, and then properties", source.name, 1)
    for row in filter(any, table):
        try:
            cases.append(Case(row[0], int(row[1]), dict(zip(header[2:], map(Verdict, row[2:]), strict=True))))
        except (IndexError, ValueError):
            wanted = f"a file, its bits and {len(header) - 2} verdicts, parted by tabs"
            raise InputError(f"expected {wanted}", source.name, table.line_num) from None
    if not cases:
        raise InputError("lists no controllers", source.name)
    return cases


def run_cases(
    folder: Path, cases: Sequence[Case], jobs: int | None, progress: Callable[[str], None]
) -> list[Outcome]:
    with tempfile.TemporaryDirectory() as out:
        outcomes = [
            outcome
            for bits in dict.fromkeys(case.bits for case in cases)
            for outcome in _at_one_length(folder, [c for c in cases if c.bits == bits], jobs, out, progress)
        ]
    return sorted(outcomes, key=lambda outcome: cases.index(outcome.case))


def _at_one_length(
    folder: Path, cases: Sequence[Case], jobs: int | None, out: str, progress: Callable[[str], None]
) -> Iterator[Outcome]:
    settings = {"word_bits": cases[0].bits}
    options = Options(bound=BOUND, properties=list(cases[0].expected), settings=settings, jobs=jobs, out=out)
    results: dict[str, list[Result]] = {str(folder / case.file): [] for case in cases}
    for entry in entries(list(results), "check", options, progress):
        if isinstance(entry, Problem):
            raise entry.error
        if isinstance(entry, Result):
            results[entry.model].append(entry)
    for case in cases:
        found = results[str(folder / case.file)]
        violations = [result for result in found if result.verdict is Verdict.VIOLATED]
        for result in violations:
            _replay_saved(result)
        yield Outcome(case, {result.property: result.verdict for result in found}, len(violations))


def _replay_saved(result: Result) -> None:
    """From its file, and in this process: a worker for each would spend its time on importing scipy."""
    request, (stored,) = saved.load(result.saved or "")
    found = request.kind.module("replay").replay(request.read(), request.options, stored, False)
    if not found.reproduced:
        raise InternalError(f"{result.model}: the saved {result.property} does not replay: {found.summary}")
