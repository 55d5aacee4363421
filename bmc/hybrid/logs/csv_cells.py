"""The cells of a log, as spreadsheets and loggers write them: its header and its numbers."""

import csv
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from bmc.errors import suggest

_DELIMITERS = (",", ";", "\t", "|", " ")
_UNIT = re.compile(r"\s*(\[[^]]*\]|\([^)]*\))$")
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,4})?", re.ASCII)
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,'’ \u00a0\u202f]\d{3})+(\.\d*)?", re.ASCII),  # noqa: RUF001
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.'’ \u00a0\u202f]\d{3})+(,\d*)?", re.ASCII),  # noqa: RUF001
}
_NUMERIC = re.compile(r"\W*\d(?!/[a-z])")
_NO_VALUE = re.compile(r"#[A-Z/0_]+[!?]?|[-+]?(?i:nan|inf|infinity|null|none|n/?a|err(or)?)")
_MOST_DIGITS = 400
_MOST_ORDERS = 300


class BadCell(Exception):
    """Why a cell is not a number."""


@dataclass(frozen=True)
class Header:
    delimiter: str
    titles: Sequence[str]

    @classmethod
    def of(cls, line: str, wanted: Collection[str]) -> "Header":
        """The reading of the line in which most of the wanted names are titles."""
        readings = (
            cls(mark, [_title(cell) for cell in _split(line.lstrip("# "), mark)]) for mark in _DELIMITERS
        )
        return max(
            readings,
            key=lambda header: (header.score(wanted), header.delimiter != " " and len(header.titles)),
        )

    def score(self, wanted: Collection[str]) -> int:
        return len({title.lower() for title in self.titles} & {name.lower() for name in wanted})

    def places(self, name: str, others: Collection[str]) -> list[int]:
        """Its columns. Case is overlooked only if the model tells none of its names apart by case."""
        if name in self.titles or len({other.lower() for other in others}) < len(others):
            return [k for k, title in enumerate(self.titles) if title == name]
        return [k for k, title in enumerate(self.titles) if title.lower() == name.lower()]

    def hint(self, name: str, others: Collection[str]) -> str:
        return suggest(name, (title for title in self.titles if title not in others))


def _split(record: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return record.split()
    return [
        cell.strip() for cell in next(csv.reader([record], delimiter=delimiter, skipinitialspace=True), [])
    ]


def readings(cell: str) -> dict[str, str]:
    """The cell as a plain decimal, for each decimal mark with which it is a number."""
    text = cell.replace("\u2212", "-")
    found = {}
    for mark, other in (".,", ",."):
        if _GROUPED[mark].fullmatch(text):
            found[mark] = re.sub(rf"[^-+\d{mark}]", "", text).replace(mark, ".")
        elif other not in text and _PLAIN.fullmatch(plain := text.replace(mark, ".")):
            found[mark] = plain
    if not found:
        raise BadCell(f"holds {cell[:40]!r}, which is not a decimal number" if cell else "is empty")
    if not all(map(_in_range, found.values())):
        raise BadCell(f"holds {cell[:40]!r}, which is too long, or beyond 1e{_MOST_ORDERS} or its reciprocal")
    return found


def is_remark(cells: Sequence[str]) -> bool:
    """A line that starts with #, other than with a spreadsheet's #N/A or #DIV/0!."""
    return cells[0].startswith("#") and not _NO_VALUE.fullmatch(cells[0])


def are_units(cells: Sequence[str]) -> bool:
    """Whether cells under the header could be m, m/s^2 or -, and not readings, good or bad."""
    return any(cells) and not any(_NO_VALUE.fullmatch(cell) or _NUMERIC.match(cell) for cell in cells)


def usual_mark(delimiter: str, cells: Iterable[str]) -> str | None:
    """The decimal mark to assume where every cell could have either, as 1.234 and 1,234 could."""
    if not any("," in cell for cell in cells):
        return "."
    return "," if delimiter == ";" else None


def _in_range(text: str) -> bool:
    return len(text) <= _MOST_DIGITS and (
        not (value := Decimal(text)) or abs(value.adjusted()) < _MOST_ORDERS
    )


def _title(cell: str) -> str:
    return _UNIT.sub("", cell.removesuffix("()")).strip("\ufeff ")
