"""Cutting a `.kyx` archive, old style or new, into the blocks of its entries.

Only the blocks of a chosen entry are parsed, so a game or an exercise does not spoil the entries beside it.
"""

import re
from dataclasses import dataclass, field

from bmc.errors import InputError, suggest
from bmc.source import Source

_STRING = r'"(?:[^"\\]|\\.)*+"'
_COMMENT = r"/\*.*?(?:\*/|\Z)"
_BLANK = re.compile(r"(?:\s+|/\*.*?\*/)*+", re.DOTALL)
_ENTRY = re.compile(rf"(?:ArchiveEntry|Theorem|Lemma|Exercise)\s*(?:\w+\s*:\s*)?({_STRING})\s*\.?", re.DOTALL)
_BLOCKS = (
    "SharedDefinitions",
    "Definitions",
    "Functions",
    "ProgramVariables",
    "Variables",
    "Problem",
    "Tactic",
)
_BLOCK = re.compile(rf"({'|'.join(_BLOCKS)})\b(?:\s*{_STRING})?\.?", re.DOTALL)
_REMARK = re.compile(
    rf"(?:Author|Citation|Description|Illustration|Link|See|Title)\s*{_STRING}\s*\.?", re.DOTALL
)
_END = re.compile(r"End(?:\s+\w+)?\.")
_BLOCK_END = re.compile(rf"{_COMMENT}|{_STRING}|\b(End\.)", re.DOTALL)
_REFUSED = re.compile(
    rf"{_COMMENT}|(?P<game>\^\s*@|(?<=[;}}])\s*(?:--|∩))|(?P<implicit>\bimplicit\b|(?<=\w)\s*<<)|(?P<hole>_{{5,}})|(?P<differential>\)')"
    r"|(?P<annotation>@(?!invariant\b)\w+)",
    re.DOTALL,
)
_REASONS = {
    "game": "hybrid games (^@, --) are not supported",
    "implicit": "implicit function definitions are not supported",
    "hole": "an exercise hole has not been filled in",
    "differential": "differentials of terms, as in (x*y)', are not supported",
    "annotation": "annotations other than @invariant are not supported",
}


@dataclass(frozen=True)
class Block(Source):
    """A stretch of a file, whose errors are placed in the file."""

    file: Source
    start: int

    def error(self, message: str, offset: int) -> InputError:
        return self.file.error(message, self.start + offset)

    def refuse_unsupported(self) -> None:
        for found in _REFUSED.finditer(self.text):
            if found.lastgroup:
                raise self.error(_REASONS[found.lastgroup], found.start())


@dataclass
class Entry:
    name: str
    """Empty for a bare model."""
    start: int
    declarations: list[Block] = field(default_factory=list)
    problem: Block | None = None


def entries_of(source: Source) -> list[Entry]:
    text, at = source.text, 0
    entries: dict[str, Entry] = {}
    shared: list[Block] = []
    current: Entry | None = None
    while (at := _match_end(_BLANK, text, at)) < len(text):
        if found := _ENTRY.match(text, at):
            current = _opened(entries, found[1][1:-1].replace('\\"', '"'), at, shared)
        elif found := _BLOCK.match(text, at):
            block, after = _block(source, found)
            if found[1] == "SharedDefinitions":
                shared.append(block)
            elif found[1] != "Tactic":
                current = current or _opened(entries, "", at, shared)
                if found[1] != "Problem":
                    current.declarations.append(block)
                elif current.problem is None:
                    current.problem = block
                else:
                    raise source.error("a second Problem needs an ArchiveEntry of its own", at)
            at = after
            continue
        elif found := _END.match(text, at):
            current = None
        elif not (found := _REMARK.match(text, at)):
            raise _unexpected(source, at)
        at = found.end()
    if not entries:
        raise source.error("has no Problem block", 0)
    return list(entries.values())


def choose(entries: list[Entry], wanted: str, source: Source) -> Entry:
    exact = [entry for entry in entries if entry.name == wanted]
    found = exact or [entry for entry in entries if wanted.lower() in entry.name.lower()]
    if len(found) == 1:
        return found[0]
    problem = "fits several entries" if found else "is not an entry"
    raise InputError(
        f"--entry {wanted!r} {problem}; {listing([e.name for e in found or entries])}", source.name
    )


def listing(names: list[str]) -> str:
    if names == [""]:
        return "the file is a bare model, which needs no --entry"
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    return f"choose from {', '.join(map(repr, names[:12]))}{more}"


def _opened(entries: dict[str, Entry], name: str, start: int, shared: list[Block]) -> Entry:
    if name in entries:
        name = f"{name} (entry {len(entries) + 1})"
    return entries.setdefault(name, Entry(name, start, list(shared)))


def _block(source: Source, opening: re.Match[str]) -> tuple[Block, int]:
    """The block's inside, and the position after its `End.`"""
    for found in _BLOCK_END.finditer(source.text, opening.end()):
        if found[1]:
            inside = source.text[opening.end() : found.start()]
            return Block(source.name, inside.encode(), source, opening.end()), found.end()
        if found[0].startswith("/*") and not found[0].endswith("*/"):
            raise source.error("this comment is not closed", found.start())
    raise source.error(f"{opening[1]} is not closed by End.", opening.start())


def _match_end(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _unexpected(source: Source, at: int) -> InputError:
    if source.text.startswith("/*", at):
        return source.error("this comment is not closed", at)
    word = source.text[at : at + 40].split()[0]
    hint = suggest(word.rstrip("."), [*_BLOCKS, "ArchiveEntry"])
    if word in ("ArchiveEntry", "Theorem", "Lemma", "Exercise"):
        return source.error(f"{word} needs a name in double quotes", at)
    return source.error(
        f"unexpected {word!r} outside a block{hint or '; expected ArchiveEntry or Problem'}", at
    )
