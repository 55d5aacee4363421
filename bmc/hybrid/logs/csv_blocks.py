"""Reading a CSV log a block at a time, so that memory stays flat, without losing a digit."""

import csv
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from bmc.errors import InputError
from bmc.hybrid.logs.csv_cells import BadCell, Header, are_units, is_remark, readings, usual_mark

SHORT = 15
"""Decimals of at most this many digits have doubles of their own, from which they can be recovered."""

_BLOCK_CHARACTERS = 1 << 20
_LONGEST_LINE = 1 << 20
_LONGEST_PLAIN_CELL = 100
_LINES_BEFORE_HEADER = 200
# One pattern for each letter, since a pattern that starts with a choice is searched far more slowly.
_BIG_EXPONENTS = {letter: re.compile(letter + r"[-+]?\d{3}") for letter in "eE"}


@dataclass(frozen=True)
class Rows:
    """Consecutive rows. A column is picked by its place in `Log.columns`."""

    lines: NDArray[np.int64]
    floats: NDArray[np.float64]
    """The nearest doubles, a column in each row of the array."""
    short: Sequence[bool]
    """For each column, whether no cell has more than `SHORT` digits."""
    texts: Callable[[int], list[str]]
    """A column's cells, as plain decimals. Slow."""
    row: Callable[[int], list[str]]

    def after(self, line: int, cells: list[str]) -> "Rows":
        """With one more row in front."""
        return Rows(
            np.concatenate(([line], self.lines)),
            np.column_stack((np.array(cells, dtype=float), self.floats)),
            [short and len(cell) <= SHORT for short, cell in zip(self.short, cells, strict=True)],
            lambda column: [cells[column], *self.texts(column)],
            lambda k: self.row(k - 1) if k else cells,
        )


class Log:
    def __init__(
        self,
        chunks: Iterator[str],
        name: str,
        needed: Sequence[str],
        known: Collection[str],
        parameters: Collection[str],
    ) -> None:
        """Each of the model's `known` names that the log has is read, whether or not it is `needed`."""
        self._chunks = chunks
        self._unread = ""
        self._name = name
        self._line = 0
        self._mark: tuple[str, int] | None = None
        """The decimal mark, and a line that shows it."""
        self._header = self._find_header(needed, known)
        places = {column: self._header.places(column, known) for column in known}
        for column, found in places.items():
            if len(found) > 1:
                raise self._error(f"there are {len(found)} columns named {column}", self._line)
        if missing := [column for column in needed if not places[column]]:
            hint = self._header.hint(missing[0], known)
            if not hint and missing[0] in parameters:
                hint = f"; add one, or give --set {missing[0]}=VALUE"
            hint = hint or f"; if it has no sensor, give --unmeasured {','.join(missing)}"
            raise self._error(f"has no column for {', '.join(missing)}{hint}", self._line)
        self._header_line = self._line
        self.columns = [column for column in known if places[column]]
        self._places = [places[column][0] for column in self.columns]

    def __iter__(self) -> Iterator[Rows]:
        """Each block starts with the last row of the one before, so that no step is lost between them."""
        last: tuple[int, list[str]] | None = None
        while text := self._block():
            rows = self._plain(text) or self._careful(text)
            self._line += text.count("\n")
            if rows is not None:
                yield rows.after(*last) if last else rows
                last = int(rows.lines[-1]), rows.row(len(rows.lines) - 1)

    def _find_header(self, needed: Sequence[str], known: Collection[str]) -> Header:
        """Titles and remarks may come first. Of lines that name only some columns, the best is blamed."""
        best, best_line = Header(",", ()), 1
        while self._line < _LINES_BEFORE_HEADER and (line := self._rest_of_line()):
            self._line += 1
            if "\0" in line:
                raise self._error("is not UTF-8 text; save it as UTF-8", 1)
            try:
                header = Header.of(line, known)
            except csv.Error as error:
                raise self._error(f"is not CSV: {error}", self._line) from None
            remark = header.delimiter == " " and len(header.titles) > 2 * header.score(known)
            if header.score(known) and not remark and all(header.places(name, known) for name in needed):
                return header
            if not remark and header.score(known) > best.score(known):
                best, best_line = header, self._line
        if not best.titles:
            raise self._error(f"has no header line that names the columns {', '.join(needed or known)}", 1)
        self._line = best_line
        return best

    def _block(self) -> str:
        """Whole lines, and whole records: a quoted cell may span lines."""
        parts, size = [self._unread], len(self._unread)
        while size < _BLOCK_CHARACTERS and (chunk := next(self._chunks, None)) is not None:
            parts.append(chunk)
            size += len(chunk)
        text = "".join(parts)
        text, self._unread = text[:_BLOCK_CHARACTERS], text[_BLOCK_CHARACTERS:]
        text += self._rest_of_line()
        if text.count('"') % 2:
            more = itertools.islice(iter(self._rest_of_line, ""), 1000)
            for line in more:
                text += line
                if line.count('"') % 2:
                    break
        return text if text.endswith("\n") or not text else text + "\n"

    def _rest_of_line(self) -> str:
        while "\n" not in self._unread and (chunk := next(self._chunks, None)) is not None:
            if len(self._unread) >= _LONGEST_LINE:
                problem = f"has a line of over {_LONGEST_LINE:,} characters, at or after this one"
                raise self._error(problem, self._line + 1)
            self._unread += chunk
        line, end, self._unread = self._unread.partition("\n")
        return line + end

    def _plain(self, text: str) -> Rows | None:
        """The quick way, for a block that is a full table with plain numbers where they are wanted."""
        delimiter, width, mark = self._header.delimiter, len(self._header.titles), self._mark
        if mark and mark[0] == ",":
            if delimiter == "," or "." in text:
                return None
            text = text.replace(",", ".")
        if "#" in text or any(letter in text and big.search(text) for letter, big in _BIG_EXPONENTS.items()):
            return None
        text = text.rstrip("\n") + "\n"
        if '"' in text:
            if not re.fullmatch(rf'(?:(?:"[^"\n{delimiter}]*+"|[^"\n{delimiter}]*+)[\n{delimiter}])*+', text):
                return None
            text = text.replace('"', "")
        data = np.frombuffer(text.encode(), np.uint8)
        marks = np.flatnonzero((data == ord(delimiter)) | (data == ord("\n")))
        lines = text.split("\n")[:-1]
        if len(marks) != width * len(lines) or (data[marks[width - 1 :: width]] != ord("\n")).any():
            return None
        lengths, ends = np.diff(marks, prepend=-1).reshape(-1, width).T - 1, marks.reshape(-1, width).T
        longest = np.array([lengths[place].max() for place in self._places])
        untitled = not self._header.titles[-1] and lengths[-1].any()
        if (
            untitled
            or longest.max() > _LONGEST_PLAIN_CELL
            or not all(lengths[place].all() for place in self._places)
        ):
            return None
        try:
            floats = _floats(
                lines, delimiter, self._places, [_repeats(data, ends[p], lengths[p]) for p in self._places]
            )
        except ValueError:
            return None
        if not np.isfinite(floats).all():
            return None
        if mark is None and len(fractional := np.flatnonzero((floats != np.rint(floats)).any(axis=0))):
            self._mark = ".", self._line + 1 + int(fractional[0])

        @cache
        def cells() -> list[str]:
            return text.replace("\n", delimiter).split(delimiter)[:-1]

        return Rows(
            np.arange(len(lines)) + self._line + 1,
            floats,
            list(longest <= SHORT),
            lambda column: cells()[self._places[column] :: width],
            lambda k: [lines[k].split(delimiter)[place].strip() for place in self._places],
        )

    def _careful(self, text: str) -> Rows | None:
        records = list(self._records(text))
        known: dict[str, dict[str, str]] = {}
        for line, cells in records:
            for column, place, cell in zip(self.columns, self._places, cells, strict=True):
                if cell not in known:
                    try:
                        known[cell] = readings(cell)
                    except BadCell as reason:
                        raise self._error(f"the cell of column {column} {reason}", line, place) from None
                    if len(known[cell]) == 1:
                        self._note_mark(next(iter(known[cell])), cell, line, place)
        if self._mark is None and (
            doubtful := {c for c, found in known.items() if len(set(found.values())) > 1}
        ):
            line, cell = next((line, cell) for line, cells in records for cell in cells if cell in doubtful)
            if (mark := usual_mark(self._header.delimiter, doubtful)) is None:
                raise self._error(
                    f"{cell!r} is ambiguous: save the log with decimal points and no separators", line
                )
            self._mark = mark, line
        mark = self._mark[0] if self._mark else "."
        table = [[known[cell][mark] for cell in cells] for _, cells in records]
        if not table:
            return None
        columns = [list(column) for column in zip(*table, strict=True)]
        short = [max(map(len, column)) <= SHORT for column in columns]
        lines = np.array([line for line, _ in records])
        return Rows(lines, np.array(columns, dtype=float), short, columns.__getitem__, table.__getitem__)

    def _records(self, text: str) -> Iterator[tuple[int, list[str]]]:
        """The wanted cells of each row that is not blank, a remark, the units or the header again."""
        delimiter, titles = self._header.delimiter, self._header.titles
        names = [titles[place] for place in self._places]
        reader = csv.reader(text.split("\n"), delimiter=delimiter, skipinitialspace=True, strict=True)
        width = max(k for k, title in enumerate(titles) if title) + 1
        line = self._line + 1
        try:
            for cells in reader:
                cells = [cell.strip() for cell in cells]
                while len(cells) > width and not cells[-1]:
                    cells.pop()
                if any(cells) and not is_remark(cells):
                    if len(cells) != width:
                        raise self._uneven(cells, width, line)
                    wanted = [cells[place] for place in self._places]
                    again = all(map(str.startswith, wanted, names))
                    if not again and not (line == self._header_line + 1 and are_units(wanted)):
                        yield line, wanted
                line = self._line + reader.line_num + 1
        except csv.Error as error:
            raise self._error(f"is not CSV: {error}", line) from None

    def _uneven(self, cells: Sequence[str], width: int, line: int) -> InputError:
        problem = f"has {len(cells)} cells, but the header has {width}"
        if len(cells) < width:
            problem += f", so there is none for column {self._header.titles[len(cells)]}"
        return self._error(f"this row {problem}", line)

    def _note_mark(self, mark: str, cell: str, line: int, place: int) -> None:
        self._mark = self._mark or (mark, line)
        if mark != self._mark[0]:
            problem = (
                f"{cell!r} has {mark!r} as its decimal mark, but line {self._mark[1]} has {self._mark[0]!r}"
            )
            raise self._error(problem, line, place)

    def _error(self, message: str, line: int, place: int | None = None) -> InputError:
        """The column, as in a spreadsheet, counts cells."""
        return InputError(message, self._name, line, None if place is None else place + 1)


def _repeats(data: NDArray[np.uint8], ends: NDArray[np.int64], lengths: NDArray[np.int64]) -> bool:
    """Whether a column has the same text in every row, as a parameter's has."""
    same = (lengths == lengths[0]).all()
    return bool(
        same and all((data[ends - back] == data[ends[0] - back]).all() for back in range(1, lengths[0] + 1))
    )


def _floats(
    lines: list[str], delimiter: str, places: Sequence[int], repeats: Sequence[bool]
) -> NDArray[np.float64]:
    """Converting text takes most of a log's time, so a column that repeats is converted once."""
    load = partial(np.loadtxt, delimiter=delimiter, comments=None, ndmin=2)
    floats: NDArray[np.float64] = np.repeat(load(lines[:1], usecols=places).T, len(lines), axis=1)
    if varying := [k for k, same in enumerate(repeats) if not same]:
        floats[varying] = load(lines, usecols=[places[k] for k in varying]).T
    return floats
