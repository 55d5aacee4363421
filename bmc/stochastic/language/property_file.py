"""The properties that are asked for, on the command line or in a file, as far as their syntax."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bmc.errors import InputError, suggest
from bmc.source import Source
from bmc.stochastic.language.scope import Definition, Names
from bmc.stochastic.language.syntax import Node, parse, place_of, text_of

_MAX_UNREADABLE = 100
_PIECE = re.compile(r'//.*|"[^"\n]*"|\w+|<<|\S|\n')
_JOINS = frozenset("&|=<>?:+-*/^,")


@dataclass(frozen=True)
class Entry:
    """A property that has not yet been understood."""

    name: str
    source: Source
    node: Node | InputError
    """Its syntax, or why that cannot be read."""


def declare_properties(spec: Source | None, names: Names) -> list[Entry]:
    """The properties of a file. Its definitions, and its properties' names, join `names`."""
    if spec is None:
        return []
    tree, entries = _parse_leniently(spec)
    for node in tree.children:
        if node.data != "property":
            names.define(spec, node)
            continue
        *title, body = node.children
        place = place_of(spec, node)
        entries[place.offset] = Entry(title[0].strip('"') if title else text_of(spec, body), spec, body)
        # Files often name a property after the label that it is about; the label then keeps the name.
        if title and title[0] not in names.places:
            names.claim(str(title[0]), place)
            names.definitions[title[0]] = Definition(spec, body)
    return [entries[offset] for offset in sorted(entries)]


def _parse_leniently(spec: Source) -> tuple[Node, dict[int, Entry]]:
    """A property outside the grammar, such as one in LTL, is blanked out and returned by its offset."""
    text, unreadable = spec.text, dict[int, Entry]()
    while True:
        try:
            return parse(Source.of(spec.name, text), "properties"), unreadable
        except InputError as error:
            before = text.split("\n")[: (error.line or 1) - 1]
            offset = sum(len(line) + 1 for line in before) + (error.column or 1) - 1
            start, end = next((span for span in _statements(text) if span[0] <= offset < span[1]), (0, 0))
            written = " ".join(re.sub("//.*", "", text[start:end]).split()).rstrip(";")
            if (
                "[" not in written
                or re.search(r"\b(const|label|formula)\b", written)
                or len(unreadable) == _MAX_UNREADABLE
            ):
                raise
            title = re.match(r'"([^"]*)"\s*:', written)
            unreadable[start] = Entry(title[1] if title else written, spec, error)
            text = text[:start] + re.sub(".", " ", text[start:end]) + text[end:]


def _statements(text: str) -> Iterator[tuple[int, int]]:
    """Outside brackets, one ends at a semicolon, or with its line unless an operator joins it to the next."""
    start, end, depth, last, new_line = None, 0, 0, "", False
    for match in _PIECE.finditer(text):
        if (piece := match[0]) == "\n" or piece.startswith("//"):
            new_line = True
            continue
        joined = last in _JOINS or last == "!" or piece in _JOINS or piece in "[{;"
        if start is not None and depth <= 0 and (last == ";" or (new_line and not joined)):
            yield start, end
            start, depth = None, 0
        start = match.start() if start is None else start
        depth += (piece in "([{") - (piece in ")]}")
        end, last, new_line = match.end(), piece, False
    if start is not None and depth <= 0:
        yield start, end


def choose(asked: Sequence[str], listed: Sequence[Entry], names: Names) -> list[Entry]:
    """Each `--property` is the name of a listed property or a formula. Without any, all that are listed."""
    chosen = []
    for text in asked:
        if named := [entry for entry in listed if entry.name == text]:
            chosen += named
        elif text.isidentifier() and text not in (*names.variables, *names.definitions, "true", "false"):
            hint = suggest(text, [entry.name for entry in listed])
            raise InputError(f"there is no property named {text}{hint}", "--property")
        else:
            source = Source.of("--property", text.rstrip("; \t\r\n"))
            try:
                chosen.append(Entry(text, source, parse(source, "expression")))
            except InputError as error:
                chosen.append(Entry(text, source, error))
    if not (asked or listed):
        raise InputError(
            "there is no property to check: give --property 'P>=0.9 [ F<=10 done ]' or --spec FILE"
        )
    return chosen or list(listed)
