"""Places in the source. The IR refers to the preprocessed text, and reports to the text as it was written."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from bmc.errors import InputError

_TOKEN = re.compile(r"\d[\w.]*(?:(?<=[eE])[-+]\w+)?|\w+|->|::|<<=?|>>=?|&&|\|\||\+\+|--|[-+*/%&|^<>=!]=?|\S")
_MARK = re.compile(r"(//|/\*).*\bbmc:\s*intended\b")
_LEVELS = ("* / %", "+ -", "<< >>", "< <= > >=", "== !=", "&", "^", "|", "&&", "||", "? :")
_ASSIGNMENTS = "= += -= *= /= %= <<= >>= &= |= ^="
_PRECEDENCE = {
    operator: level
    for level, operators in enumerate((*_LEVELS, _ASSIGNMENTS, ", ; { } return else"), 1)
    for operator in operators.split()
}
_CAST = r"\(([\w\s:]+)\)|static_cast\s*<([\w\s:]+)>\s*\(|([\w:]+)\s*[({]"


class Warned(NamedTuple):
    """The compiler's warning that a constant overflows."""

    column: int
    words: str
    is_static: bool = False
    """In the initializer of a static variable, and so before anything runs."""


@dataclass(frozen=True)
class Line:
    file: str
    number: int
    written: str
    expanded: str
    """After preprocessing."""
    library: bool = False
    """In a system header."""
    warnings: tuple[Warned, ...] = ()

    def column(self, expanded_column: int) -> int:
        """The column as written of one after preprocessing. Inside a macro, it is the macro's."""
        ours, theirs = list(_TOKEN.finditer(self.expanded)), list(_TOKEN.finditer(self.written))
        index = sum(token.end() < expanded_column for token in ours)
        matcher = SequenceMatcher(None, [t[0] for t in ours], [t[0] for t in theirs], autojunk=False)
        for tag, start, end, other, _ in matcher.get_opcodes():
            if start <= index < end and other < len(theirs):
                return theirs[other + (index - start) * (tag == "equal")].start() + 1
        return expanded_column


@dataclass(frozen=True)
class Place:
    line: Line
    column: int = 1
    """In the preprocessed line."""

    def __str__(self) -> str:
        return f"{self.line.file}:{self.line.number}"

    def error(self, message: str) -> InputError:
        return InputError(message, self.line.file, self.line.number, self.line.column(self.column))

    @property
    def is_marked(self) -> bool:
        """Whether a comment says that a narrowing or an infinity on this line is intended."""
        return bool(_MARK.search(self.line.written))

    def cast(self, is_cpp: bool) -> str | None:
        """The type's name in the cast of a conversion.

        C's is located at the cast, and C++'s just after it.
        """
        text, at = self.line.expanded, self.column - 1
        found = (
            re.search(rf"(?:{_CAST})\s*$", text[max(0, at - 80) : at])
            if is_cpp
            else re.match(_CAST, text[at:])
        )
        return (found[1] or found[2] or found[3]).strip() if found else None

    def statement(self) -> range:
        """The columns of the statement that is here, as far as the line has it."""
        tokens = list(_TOKEN.finditer(self.line.expanded))
        words, at = [token[0] for token in tokens], sum(token.end() < self.column for token in tokens)
        ends = [i for i, word in enumerate(words) if word in (";", "else") or _ends_header(words, i)]
        first = max((tokens[i].end() + 1 for i in ends if i < at), default=1)
        return range(first, min((tokens[i].start() + 1 for i in ends if i >= at), default=2**31))

    def expression(self, whole: bool = False) -> str:
        """The operation whose operator is here, or the operand that starts here, as far as the line has it.

        With `whole`, what starts here runs on to the end of its statement or argument.
        """
        tokens = list(_TOKEN.finditer(self.line.expanded))
        at = sum(token.end() < self.column for token in tokens)
        if at >= len(tokens):
            return self.line.expanded.strip()
        words = [token[0] for token in tokens]
        level = _level(words, at) or (_PRECEDENCE["?"] + 1 if whole else 0)
        is_infix = _level(words, at) > 0 or words[at] in ("++", "--")
        first = _extent(words, at, -1, level + (level < _PRECEDENCE["="])) if is_infix else at
        last = _extent(words, at if _level(words, at) else at - 1, 1, level)
        return self.line.expanded[tokens[first].start() : tokens[max(at, last)].end()]


def _level(words: list[str], at: int) -> int:
    """The precedence of a binary operator or separator, else 0."""
    is_prefix = words[at] in ("-", "+", "*", "&") and (at == 0 or words[at - 1] in (*_PRECEDENCE, "(", "["))
    return 0 if is_prefix else _PRECEDENCE.get(words[at], 0)


def _extent(words: list[str], at: int, direction: int, level: int) -> int:
    """The last token in one direction before an operator that binds no tighter than `level`."""
    opening, closing = (("(", "["), (")", "]"))[::direction]
    depth = 0
    while 0 <= at + direction < len(words):
        word = words[at + direction]
        depth += (word in opening) - (word in closing)
        if (
            depth < 0
            or (depth and direction < 0 and _ends_header(words, at - 1))
            or (depth == 0 and _level(words, at + direction) >= max(level, 1))
        ):
            break
        at += direction
    return at


def _ends_header(words: list[str], at: int) -> bool:
    """Whether this is the parenthesis that closes the condition of an `if`, a `while` or a `for`."""
    depth = 0
    for index in range(at if words[at] == ")" else 0, 0, -1):
        depth += (words[index] == ")") - (words[index] == "(")
        if not depth:
            return words[index - 1] in ("if", "while", "for")
    return False
