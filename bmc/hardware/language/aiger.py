"""AIGER 1.9 (Biere, Heljanko and Wieringa), in its ASCII form `aag` and its binary form `aig`."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import islice

from bmc.errors import InputError
from bmc.hardware.language.names import MAX_NODES, distinct_signals, properties_of, words_of
from bmc.hardware.language.resets import faulty_reset
from bmc.phrases import counted
from bmc.source import Source, decoded
from encoders.hardware.design import BIT, FIRST_NODES, Design, Node

_SECTIONS = {
    "i": "input",
    "l": "latch",
    "o": "output",
    "b": "bad state",
    "c": "constraint",
    "j": "justice property",
    "f": "fairness constraint",
}
_SYMBOL = re.compile(rb"([ilobcjf])(\d{1,10})[ \t]+(\S.*)")
_LINE, _WORD = re.compile(rb"\s*([^\n]*)\n?"), re.compile(rb"\S+")
_LONGEST_NUMBER = 10


def read_aiger(source: Source) -> tuple[Design, bool]:
    """The design, and whether its outputs were taken for bad states, as the older format means them."""
    return _Reader(source).design()


class _Reader:
    """A literal is kept with the offset of its line until every variable is defined."""

    def __init__(self, source: Source) -> None:
        if source.data.startswith(b"\x1f\x8b"):
            raise InputError("is compressed; unpack it with gunzip", source.name, 1, 1)
        self._name, self._binary = source.name, source.data.startswith(b"aig ")
        self._data = source.data if self._binary else source.text.encode()
        self._start = self._end = 0
        """Of the line just read."""
        self._nodes = list(FIRST_NODES)
        self._numbers = {0: -1}
        """For each of AIGER's variables, its node. Variable 0 is false."""
        self._highest = 0

    def design(self) -> tuple[Design, bool]:
        counts, gates = self._header()
        inputs = [self._define("input", self._leaf(k, "an input", 0, 0)[0]) for k in range(counts["i"])]
        latches, nexts, resets = [], [], {}
        for k in range(counts["l"]):
            literal, value, *reset = self._leaf(counts["i"] + k, "a latch", 1, 2)
            latches.append(self._define("state", literal))
            nexts.append((value, self._start))
            if reset != [literal]:
                resets[latches[-1]] = (reset[0] if reset else 0, self._start)
        listed = {letter: self._literals(counts[letter], _SECTIONS[letter]) for letter in "obc"}
        sizes = [self._line("the size of a justice property", 1, 1)[0] for _ in range(counts["j"])]
        justice = [self._literals(size, "justice property") for size in sizes]
        listed["f"] = self._literals(counts["f"], _SECTIONS["f"])
        if self._binary:
            self._binary_gates(gates)
        else:
            self._ascii_gates(gates)
        symbols = self._symbols(counts)
        parts = {"i": inputs, "l": latches} | {
            letter: self._resolved(each) for letter, each in listed.items()
        }

        def named(letter: str, default: bool) -> list[tuple[str, int]]:
            return [
                (symbols.get((letter, k), f"{letter}{k}" * default), x) for k, x in enumerate(parts[letter])
            ]

        older = not (counts["b"] or counts["j"])
        properties = properties_of(
            named("o" if older else "b", False),
            [(symbols.get(("j", k), ""), self._resolved(each)) for k, each in enumerate(justice)],
        )
        signals = distinct_signals(signal for letter in "ilo" for signal in words_of(named(letter, True)))
        steps = dict(zip(latches, self._resolved(nexts), strict=True))
        init = dict(zip(resets, self._resolved(list(resets.values())), strict=True))
        design = Design(
            True, self._nodes, inputs, latches, init, steps, parts["c"], parts["f"], properties, signals
        )
        if fault := faulty_reset(design):
            self._start = resets[fault[0]][1]
            raise self._error(fault[1], word=-1)
        return design, older

    def _header(self) -> tuple[dict[str, int], int]:
        if self._data.split(None, 1)[:1] != [b"aig" if self._binary else b"aag"]:
            raise self._error("is not an AIGER file, which begins with `aag` or `aig`")
        self._end = self._data.index(b"a") + len("aag")
        self._highest, inputs, latches, outputs, gates, *more = self._line("the header `M I L O A`", 5, 9)
        if self._binary and self._data[: self._end].endswith(b"\r\n"):
            raise self._error("is a binary file whose line ends were converted; copy it again, unchanged")
        if (defined := inputs + latches + gates) > MAX_NODES:
            raise self._error(f"has more than the limit of {MAX_NODES:,} inputs, latches and gates")
        if defined > self._highest or (self._binary and defined != self._highest):
            raise self._error(f"M is {self._highest}, but I + L + A is {defined}")
        return dict(zip(_SECTIONS, (inputs, latches, outputs, *more, 0, 0, 0, 0), strict=False)), gates

    def _leaf(self, place: int, what: str, least: int, most: int) -> list[int]:
        """The numbers that declare an input or a latch, led by its literal, which binary files omit."""
        if not self._binary:
            return self._line(what, least + 1, most + 1)
        return [2 * place + 2, *(self._line(what, least, most) if most else ())]

    def _define(self, op: str, literal: int) -> int:
        self._require_new(literal)
        self._numbers[literal >> 1] = len(self._nodes)
        self._nodes.append(Node(op, BIT))
        return len(self._nodes) - 1

    def _require_new(self, literal: int) -> None:
        if literal & 1 or not 2 <= literal <= 2 * self._highest:
            raise self._error(f"{literal} cannot be defined: it must be even, from 2 to {2 * self._highest}")
        if literal >> 1 in self._numbers:
            raise self._error(f"literal {literal} is defined twice")

    def _literals(self, count: int, what: str) -> list[tuple[int, int]]:
        return [(self._line(f"the literal of {what}", 1, 1)[0], self._start) for _ in range(count)]

    def _resolved(self, literals: list[tuple[int, int]]) -> list[int]:
        for literal, start in literals:
            if not self._numbers.get(literal >> 1):
                self._start = start
                words = self._words()
                raise self._error(
                    f"literal {literal} is not defined", [int(w[0]) for w in words].index(literal)
                )
        return [self._numbers[literal >> 1] * (-1 if literal & 1 else 1) for literal, _ in literals]

    def _ascii_gates(self, count: int) -> None:
        """They may come in any order."""
        gates, ordered = {}, True
        for _ in range(count):
            literal, a, b = self._line("an and-gate", 3, 3)
            self._require_new(literal)
            ordered = ordered and a >> 1 in self._numbers and b >> 1 in self._numbers
            gates[literal >> 1], self._numbers[literal >> 1] = (a, b, self._start), 0
        try:
            reads = () if ordered else {gate: (a >> 1, b >> 1) for gate, (a, b, _) in gates.items()}
            order = list(TopologicalSorter(reads).static_order() if reads else gates)
        except CycleError as cycle:
            self._start = gates[variable := cycle.args[1][0]][2]
            raise self._error(f"gate {2 * variable} depends on itself, with no latch between") from None
        for variable in filter(gates.__contains__, order):
            a, b, start = gates[variable]
            self._nodes.append(Node("and", BIT, tuple(self._resolved([(a, start), (b, start)]))))
            self._numbers[variable] = len(self._nodes) - 1

    def _binary_gates(self, count: int) -> None:
        """Read the gates, each stored as two differences of literals. Variable v is node v + 1."""
        self._start, nodes = self._end, self._nodes
        differences = self._differences()
        for _ in range(count):
            literal, first, second = 2 * len(nodes) - 2, next(differences, None), next(differences, None)
            if first is None or second is None:
                raise self._error(f"the file ends within gate {literal}")
            if not first or first + second > literal:
                raise self._error(f"gate {literal}, before byte {self._end}, reads a literal that it cannot")
            a, b = literal - first, literal - first - second
            nodes.append(Node("and", BIT, (_reference(a), _reference(b))))
        self._numbers.update((variable, variable + 1) for variable in range(1, self._highest + 1))

    def _differences(self) -> Iterator[int]:
        value = shift = 0
        for end, byte in enumerate(memoryview(self._data)[self._end :], start=self._end + 1):
            value |= (byte & 127) << min(shift, 64)
            shift += 7
            if byte < 128:
                self._end = end
                yield value
                value = shift = 0

    def _symbols(self, counts: dict[str, int]) -> dict[tuple[str, int], str]:
        symbols: dict[tuple[str, int], str] = {}
        while (line := self._next()) and not re.match(rb"c(?!\d)", line):
            if (found := _SYMBOL.fullmatch(line.rstrip())) is None:
                raise self._error(
                    "expected a symbol such as `i0 reset`, or `c`: is the header's count too low?"
                )
            letter, place = key = found[1].decode(), int(found[2])
            if place >= counts[letter]:
                raise self._error(f"there is no {_SECTIONS[letter]} {place}")
            if key in symbols:
                raise self._error(f"{_SECTIONS[letter]} {place} is named twice")
            name = "".join(decoded([found[3]]))
            # Yosys lists every name of a net.
            symbols[key] = (
                name.split()[0] if letter in "ilo" and b"Generated by Yosys" in self._data[-200:] else name
            )
        return symbols

    def _next(self) -> bytes:
        """The next line that is not blank, or nothing at the end."""
        found = _LINE.match(self._data, self._end)
        assert found
        self._start, self._end = found.start(1), found.end()
        return found[1]

    def _line(self, what: str, least: int, most: int) -> list[int]:
        words = self._next().split()
        if not words:
            raise self._error(f"the file ends where the header promises {what}")
        for place, word in enumerate(words):
            if not word.isdigit() or len(word) > _LONGEST_NUMBER:
                shown = word[:20].decode("ascii", "backslashreplace")
                raise self._error(f"expected {what}, but {shown!r} is not a number of 32 bits", place)
        if not least <= len(words) <= most:
            wanted = counted(most, "number") if least == most else f"{least} to {most} numbers"
            raise self._error(f"expected {what}, which has {wanted}, but found {len(words)}")
        return list(map(int, words))

    def _words(self) -> list[re.Match[bytes]]:
        end = self._data.find(b"\n", self._start)
        return list(islice(_WORD.finditer(self._data, self._start, len(self._data) if end < 0 else end), 100))

    def _error(self, message: str, word: int = 0) -> InputError:
        """An error located at a word of the line just read."""
        words = self._words()
        offset = words[word].start() if word and word < len(words) else self._start
        column = offset - self._data.rfind(b"\n", 0, offset)
        return InputError(message, self._name, self._data.count(b"\n", 0, offset) + 1, column)


def _reference(literal: int) -> int:
    """The signed node number of a literal of a binary file."""
    node = (literal >> 1) + 1
    return -node if (literal & 1) != (literal < 2) else node
