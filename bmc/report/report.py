"""All that one call of the library found."""

from collections.abc import Sequence
from dataclasses import dataclass

from bmc.report.html import fragment
from bmc.report.model import Entry, Problem, Status, gravest, status_of
from bmc.report.terminal import lines_of
from bmc.result import Result


@dataclass(frozen=True, repr=False)
class Report:
    entries: Sequence[Entry]

    @property
    def results(self) -> list[Result]:
        return [entry for entry in self.entries if isinstance(entry, Result)]

    @property
    def problems(self) -> list[Problem]:
        return [entry for entry in self.entries if isinstance(entry, Problem)]

    @property
    def status(self) -> Status:
        return gravest(map(status_of, self.entries))

    def result(self, name: str) -> Result:
        """The first result for the property of this name."""
        return {result.property: result for result in reversed(self.results)}[name]

    def __repr__(self) -> str:
        return "\n".join(line for entry in self.entries for line in lines_of(entry))

    def _repr_html_(self) -> str:
        return fragment(self.entries)
