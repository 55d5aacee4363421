"""A `.hq` file as a quantifier prefix and an SMV syntax tree.

`e[A]`, `{e}_A` and `"e"_A` become a node `on` whose text is the trace. The two dialects differ in one thing:
HyperQB's `=` binds most loosely of all, and AutoHyper's binds as in SMV. A file is AutoHyper's if it has an
atom with a `_A` suffix. HyperQB 1 is rewritten to HyperQB 2.0, character for character.
"""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from lark import Token, Transformer

from bmc.errors import InputError
from bmc.parsing import Grammar
from bmc.smv.language.precedence import EXPRESSION_LEVELS, Misparse, Operator, Precedence, branch, group
from bmc.smv.language.syntax import Node
from bmc.source import Source

_CONNECTIVES = ("<->", "->", "?", "| xor xnor", "&", "U W", "V")
_BINARY = frozenset(" ".join(_CONNECTIVES).split())
_TEMPORAL_PREFIXES = frozenset("GFX")
_RIGHT_TO_LEFT = ("<->", "->", "?", "U", "W", "V")
_SPELLINGS = {"~": "!", "R": "V"}
_LEAVES = {"NUMBER": "number", "REAL": "real", "WORD_CONSTANT": "word"}
_SUFFIXED = re.compile(r'--.*|(["}]_\w)')

_HASH_COMMENT = re.compile(r"(?m)^[ \t]*#.*")
# HyperQB 1's connectives, and its *comparison* where an operand can begin. A comment is matched to be kept.
_OLDER = re.compile(
    r"""/--[\s\S]*?--/|--.*|"[^"\n]*"|(?P<connective>/\\|\\/)"""
    r"|(?:(?<=[(~!\\/>.&|])|(?<=\b[GFXUR]))(?P<space>\s*)\*(?P<comparison>[^*()]*=[^*()]*)\*(?!_)"
)
_TRAJECTORY = re.compile(r"(?:(?:[Ff]orall|[Ee]xists)\s+\w+\s*\.\s*)([AE])\s+\w+\s*\.")

LOOSE = "loose"
"""The text of an `=` that has a whole formula for an operand by HyperQB's precedence, and not by brackets."""
LOOSE_HINT = "in HyperQB's syntax = binds most loosely of all, so write (a[A] = a[B]) & ... with the brackets"

# What people bring from other logics, as it is found just before a syntax error or at it.
_FOREIGN = {
    r"(?i)\b(forall|exists)\b[^.]*$": "all quantifiers come first, each as in Forall A . or Exists B .",
    r"\b[YZOHST]\s*\(?\w*$": "the past operators are not supported",
    r"\b[AE][GFX]\s*\(?\w*$": "CTL's operators are not supported",
    r"\b[FGU]\s*\[\s*\d+\s*,$": "bounded temporal operators are not supported",
    r"(&&|\|\||==|=>)$": "write & | = and ->, as in SMV",
}


@dataclass(frozen=True)
class Quantifier:
    trace: str
    universal: bool
    offset: int


def parse_formula(source: Source) -> tuple[list[Quantifier], Node]:
    """The text of an atom with a suffix is left for the SMV parser, as a node `text`."""
    text = _HASH_COMMENT.sub(lambda comment: " " * len(comment[0]), source.text)
    source = Source.of(source.name, _OLDER.sub(_modernised, text))
    grammar = _AUTOHYPER if any(found[1] for found in _SUFFIXED.finditer(text)) else _HYPERQB
    if source.text != text:
        grammar = _HYPERQB_1
    try:
        *prefix, body = grammar.parse(source)
    except Misparse as error:
        raise source.error(*error.args) from None
    except InputError as error:
        if trajectory := _TRAJECTORY.search(text):
            message = "asynchronous HyperLTL, which quantifies over trajectories, is not supported"
            raise source.error(message, trajectory.start(1)) from None
        before = source.text.split("\n")[(error.line or 1) - 1][: error.column][-80:]
        hint = next((f"; {hint}" for pattern, hint in _FOREIGN.items() if re.search(pattern, before)), "")
        raise InputError(error.message + hint, *error.args[1:]) from None
    return prefix, body


def _modernised(found: re.Match[str]) -> str:
    if found["connective"]:
        return "& " if found[0] == "/\\" else "| "
    return f"{found['space']}({found['comparison']})" if found["comparison"] else found[0]


def _refuse_mixture(chain: list[Any]) -> None:
    """The parsers of HyperQB 1 agree neither with each other nor with the textbook on what binds first."""
    binary = [part for part in chain if isinstance(part, Operator) and part.op in _BINARY]
    for first, second in pairwise(binary):
        if first.op != second.op:
            message = (
                "this can be read in two ways: in HyperQB 1's syntax, different connectives need brackets"
            )
            raise Misparse(message, second.offset)


def _refuse_misreading(chain: list[Any]) -> None:
    """Whoever writes `h[A] = h[B] -> ...` or `a = b & c = d` means SMV's precedence, and not HyperQB's."""
    equals = [at for at, part in enumerate(chain) if isinstance(part, Operator) and part.op == "="]
    for at in equals:
        left, right = chain[at - 1], chain[at + 1]
        if equals[1:] or (left.op == right.op == "on" and left.text != right.text):
            raise Misparse(f"this can be read in two ways: {LOOSE_HINT}", chain[at].offset)


def _at(token: Token) -> int:
    return token.start_pos or 0


class _Builder(Transformer[Token, Any]):
    """A method for each rule of hq.lark."""

    def __init__(self, loose_equals: bool, mixes: bool = True) -> None:
        super().__init__()
        self._loose_equals, self._mixes = loose_equals, mixes
        levels, right_to_left = [*_CONNECTIVES, "temporal", *EXPRESSION_LEVELS], set(_RIGHT_TO_LEFT)
        if loose_equals:
            levels = ["=", *(ops.removeprefix("= ") for ops in levels)]
            right_to_left.add("=")
        self._precedence = Precedence(levels, right_to_left, {*_TEMPORAL_PREFIXES, "!"})

    def start(self, parts: list[Any]) -> list[Any]:
        return parts

    def quantifier(self, parts: list[Token]) -> Quantifier:
        return Quantifier(str(parts[1]), parts[0].lower() == "forall", _at(parts[1]))

    def expression(self, parts: list[Any]) -> Node:
        chain = [Operator(_SPELLINGS.get(p, str(p)), _at(p)) if isinstance(p, Token) else p for p in parts]
        ops = {part.op for part in chain if isinstance(part, Operator)}
        if not self._mixes:
            _refuse_mixture(chain)
        loose = self._loose_equals and "=" in ops
        if loose and ops & _BINARY:
            _refuse_misreading(chain)
        node = group(chain, self._precedence)
        return node._replace(text=LOOSE) if loose and ops & (_BINARY | _TEMPORAL_PREFIXES) else node

    def choice(self, parts: list[Any]) -> Operator:
        return Operator("?", _at(parts[0]), middle=parts[1])

    def name(self, parts: list[Token]) -> Node:
        return Node("name", (), _at(parts[0]), str(parts[0]))

    def leaf(self, parts: list[Token]) -> Node:
        return Node(_LEAVES.get(parts[0].type, str(parts[0])), (), _at(parts[0]), str(parts[0]))

    def atom(self, parts: list[Token]) -> Node:
        text, suffix = parts
        return branch("on", [Node("text", (), _at(text) + 1, text[1:-1])], _at(suffix) + 1, suffix[1:])

    def bracketed(self, parts: list[Any]) -> Node:
        """A trace, or an index that is a name: only the prefix can tell."""
        name = parts[1][1:-1].strip()
        return branch("on", parts[:1], _at(parts[1]) + parts[1].index(name), name)

    def set(self, parts: list[Any]) -> Node:
        """AutoHyper puts braces around a comparison."""
        return branch("{}", parts[1:], _at(parts[0])) if parts[2:] else parts[1]

    def case(self, parts: list[Any]) -> Node:
        return branch("case", parts[1:], _at(parts[0]))

    def dot(self, parts: list[Any]) -> Node:
        return branch(".", parts[:1], parts[0].offset, str(parts[1]))

    def index(self, parts: list[Node]) -> Node:
        return branch("[]", parts, parts[0].offset)

    def bits(self, parts: list[Node]) -> Node:
        return branch("[:]", parts, parts[0].offset)

    def call(self, parts: list[Any]) -> Node:
        return branch("call", parts[1:], _at(parts[0]), str(parts[0]))


_AUTOHYPER = Grammar("bmc.smv.hyper", "hq.lark", _Builder(loose_equals=False))
_HYPERQB = Grammar("bmc.smv.hyper", "hq.lark", _Builder(loose_equals=True))
_HYPERQB_1 = Grammar("bmc.smv.hyper", "hq.lark", _Builder(loose_equals=True, mixes=False))
