"""Split a script into tokens.

This is no grammar file because MATLAB's tokens depend on their surroundings: inside brackets a space parts
elements, a quote is a transpose or starts a text, and `hold on` is a call.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from bmc.source import Source

MAX_TOKENS = 1_000_000

BLOCK_ENDS = frozenset({"end", "endif", "endfor", "endwhile", "endswitch", "endfunction", "end_try_catch"})
KEYWORDS = BLOCK_ENDS | {
    *("if", "elseif", "else", "for", "while", "switch", "case", "otherwise", "break", "continue", "return"),
    *("function", "try", "catch", "global", "persistent", "parfor", "classdef", "do", "unwind_protect"),
}


class Kind(Enum):
    NUMBER = auto()
    NAME = auto()
    KEYWORD = auto()
    TEXT = auto()
    SYMBOL = auto()
    WORDS = auto()
    """What follows the name in `close all`."""
    FINISH = auto()


class Token(NamedTuple):
    kind: Kind
    text: str
    at: int
    spaced: bool
    """Follows white space."""


_TOKEN = re.compile(
    r"""(?P<space>(?:[^\S\n]+|\.\.\.[^\n]*\n?(?:[^\S\n]*[%\#](?!\{)[^\n]*\n)*)*)
    (?: (?P<NUMBER>(?:[0-9]+(?:\.(?![*/\\^']|\.\.)[0-9]*)?|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?\w*)
      | (?P<NAME>[A-Za-z_][A-Za-z0-9_]*)
      | (?P<comment>[%\#][^\n]*)
      | (?P<SYMBOL>\.[*/\\^']|[<>=~!+\-*/]=|&&|\|\||[-+*/\\^<>=~!&|:;,.()\[\]{}@'"\n\N{MINUS SIGN}])
      | (?P<other>.|\Z) )""",
    re.VERBOSE,
)
_TEXT = re.compile(r"""'(?:[^'\n]|'')*+'|"(?:[^"\n]|"")*+["]""")
_TEXT_WITH_ESCAPES = re.compile(r"""'(?:[^'\n]|'')*+'|"(?:[^"\\\n]|\\.|"")*+["]""")
_WORDS = re.compile(
    r"""[^\S\n]+((?=-?[A-Za-z_'"]|[0-9]|\.\.?[/\\]\w|\.\.(?!\.))(?:\.\.\.[^\n]*\n|[^;,%#\n'"]|'[^'\n]*'|"[^"\n]*")+)"""
)
_BLOCK_MARK = re.compile(r"^[^\S\n]*[%#]([{}])[^\S\n]*$", re.MULTILINE)
_SPELLINGS = {"!": "~", "!=": "~=", "\N{MINUS SIGN}": "-"}
_ENDS_A_VALUE = frozenset({")", "]", "}", "'", ".'"})
_OPENER = {")": "(", "]": "[", "}": "{"}


def tokenize(source: Source, escapes: bool = False) -> list[Token]:
    """With `escapes`, a backslash keeps a double quote from ending a text, as in Octave but not in MATLAB."""
    tokens = []
    for token in _scan(source, _TEXT_WITH_ESCAPES if escapes else _TEXT):
        tokens.append(token)
        if len(tokens) > MAX_TOKENS:
            raise source.error(f"the file has more than the limit of {MAX_TOKENS:,} tokens", token.at)
    return tokens


def _scan(source: Source, texts: re.Pattern[str]) -> Iterator[Token]:
    text, position = source.text, 0
    last = Token(Kind.SYMBOL, "\n", 0, False)
    brackets: list[Token] = []
    while match := _TOKEN.match(text, position):
        group = str(match.lastgroup)
        word, at, spaced, position = match[group], match.start(group), bool(match["space"]), match.end()
        if group == "comment":
            position = _after_comment(source, at, position)
            continue
        if group == "other":
            if word:
                raise source.error(f"unexpected character {word!r}", at)
            break
        kind, word = Kind[group], _SPELLINGS.get(word, word)
        if word == '"' or (word == "'" and not _transposes(last, spaced, brackets)):
            if not (quoted := texts.match(text, at)):
                raise source.error("this text has no closing quote", at)
            kind, word, position = Kind.TEXT, quoted[0], quoted.end()
        elif word in KEYWORDS and not brackets and last.text != ".":
            kind = Kind.KEYWORD
        elif word in ("(", "[", "{"):
            brackets.append(Token(kind, word, at, spaced))
        elif word in _OPENER and (not brackets or brackets.pop().text != _OPENER[word]):
            raise source.error(f"{word!r} closes no {_OPENER[word]!r}", at)
        starts_statement = not brackets and last.text in ("\n", ";", ",", "else", "otherwise", "try")
        yield (last := Token(kind, word, at, spaced))
        if kind is Kind.NAME and starts_statement and (words := _WORDS.match(text, position)):
            yield (last := Token(Kind.WORDS, words[1], words.start(1), True))
            position = words.end()
    if brackets:
        raise source.error(f"this {brackets[-1].text!r} is never closed", brackets[-1].at)
    yield Token(Kind.FINISH, "", len(text.rstrip()), False)


def _transposes(last: Token, spaced: bool, brackets: list[Token]) -> bool:
    follows_value = last.kind in (Kind.NUMBER, Kind.NAME, Kind.TEXT) or last.text in _ENDS_A_VALUE
    return follows_value and not (spaced and brackets and brackets[-1].text != "(")


def _after_comment(source: Source, start: int, end: int) -> int:
    """Where reading goes on. `%{` and `%}`, each alone on its line, enclose a block, and blocks nest."""
    text = source.text
    line = text.rfind("\n", 0, start) + 1
    if not (opening := _BLOCK_MARK.match(text, line)) or opening[1] != "{":
        return end
    depth = 0
    for mark in _BLOCK_MARK.finditer(text, line):
        depth += 1 if mark[1] == "{" else -1
        if not depth:
            return mark.end()
    raise source.error("this block comment has no closing '%}'", start)
