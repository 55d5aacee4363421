"""Parse a script by precedence climbing. DSVerifier's `.ss` lines become ordinary assignments."""

import re
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from bmc.controller.language.matlab import syntax
from bmc.controller.language.matlab.syntax import (
    Apply,
    Assign,
    Binary,
    Block,
    Brackets,
    Expression,
    Literal,
    Name,
)
from bmc.controller.language.matlab.tokens import BLOCK_ENDS, Kind, Token, tokenize
from bmc.controller.language.matlab.values import ONE
from bmc.errors import InputError
from bmc.source import Source

MAX_DEPTH = 64
MAX_DIGITS = 400

_LEVELS = ("||", "&&", "|", "&", "< <= > >= == ~=", ":", "+ -", "* / \\ .* ./ .\\")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS, 1) for symbol in symbols.split()}
_FINISH = ""
"""The text of the last token."""
_SEPARATORS = ("\n", ";", ",")
_INCREMENT = re.compile(r"(\+\+|--)[^\S\n]*([;,%#\n]|\Z)")
_CONTINUATION = re.compile(r"\.\.\.[^\n]*\n")
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64})([su](?:8|16|32|64))?")
_NUMBER = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)(?:[eEdD]([-+]?[0-9]+))?([ij]?)")


def parse_script(source: Source, escapes: bool = False) -> syntax.Script:
    parser, statements, functions = _Parser(source, escapes), list[syntax.Statement](), {}
    while True:
        statements += parser.block(("function", _FINISH))
        if not parser.accept("function"):
            break
        name, function = parser.function()
        functions[name] = function
    return syntax.Script(tuple(statements), functions)


def parse_expression(source: Source) -> Expression:
    parser = _Parser(source)
    expression = parser.expression()
    if parser.token.kind is not Kind.FINISH:
        raise parser.unexpected()
    return expression


def parse_number(source: Source, text: str, at: int) -> Fraction | complex:
    """A decimal literal as the exact rational that it names."""
    if not (match := _NUMBER.fullmatch(text)):
        raise source.error(f"{text[:40]!r} is not a number", at)
    digits, exponent, imaginary = match.groups("0")
    if len(text) > MAX_DIGITS or abs(int(exponent)) > MAX_DIGITS:
        raise source.error(f"a number may have {MAX_DIGITS} digits and an exponent up to {MAX_DIGITS}", at)
    whole, _, part = digits.partition(".")
    if imaginary:
        return complex(0, float(f"{digits}e{exponent}"))
    shift = int(exponent) - len(part)
    return Fraction(int(whole + part) * 10 ** max(shift, 0), 10 ** max(-shift, 0))


class _Parser:
    def __init__(self, source: Source, escapes: bool = False) -> None:
        self.source = source
        self.tokens = tokenize(source, escapes)
        self.position = 0
        self.token = self.tokens[0]
        self.depth = 0
        self.in_brackets = False

    def take(self) -> Token:
        taken, self.token = self.token, self.peek()
        self.position += 1
        return taken

    def peek(self) -> Token:
        return self.tokens[min(self.position + 1, len(self.tokens) - 1)]

    def accept(self, text: str) -> bool:
        if found := self.token.text == text:
            self.take()
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.unexpected(repr(text))

    def name(self) -> Name:
        if self.token.kind is not Kind.NAME:
            raise self.unexpected("a name")
        token = self.take()
        return Name(token.at, token.text)

    def unexpected(self, wanted: str = "") -> InputError:
        found = {"": "end of input", "\n": "end of line"}.get(self.token.text, repr(self.token.text[:40]))
        return self.source.error(f"unexpected {found}{wanted and '; expected '}{wanted}", self.token.at)

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.source.error(f"this is nested more than {MAX_DEPTH} deep", self.token.at)

    def block(self, ends: tuple[str, ...]) -> Block:
        """Statements up to one of the keywords `ends`."""
        self.descend()
        statements: list[syntax.Statement] = []
        while True:
            while self.token.text in _SEPARATORS:
                self.take()
            if self.token.text in ends:
                self.depth -= 1
                return tuple(statements)
            if self.token.text in (_FINISH, "function"):
                raise self.unexpected("'end'")
            if self.token.kind is Kind.KEYWORD:
                statements.append(self.control())
                continue
            statements += self.simple()
            if self.token.text == "," and self.peek().kind is Kind.NUMBER and not self.peek().spaced:
                raise self.decimal_comma(self.token)
            if self.token.text not in (*_SEPARATORS, _FINISH, *ends):
                raise self.unexpected()

    def decimal_comma(self, token: Token) -> InputError:
        return self.source.error("this looks like a decimal comma; write 0.5, not 0,5", token.at)

    def body(self) -> Block:
        statements = self.block(tuple(BLOCK_ENDS))
        self.take()
        return statements

    def function(self) -> tuple[str, syntax.Function]:
        """It ends at its `end`, or without one where the next begins."""
        head, results = self.expression(), tuple[str, ...]()
        if self.accept("="):
            rows = head.rows if isinstance(head, Brackets) else ((head,),)
            results, head = self.plain([name for row in rows for name in row]), self.expression()
        (name,) = self.plain([head.subject if isinstance(head, Apply) else head])
        parameters = self.plain(head.arguments) if isinstance(head, Apply) else ()
        body = self.block((*BLOCK_ENDS, "function", _FINISH))
        if self.token.text in BLOCK_ENDS:
            self.take()
        return name, syntax.Function(parameters, results, body)

    def plain(self, nodes: Sequence[Expression]) -> tuple[str, ...]:
        for node in nodes:
            if not isinstance(node, Name):
                raise self.source.error("a function's parameters and results must be names", node.at)
        return tuple(node.name for node in nodes if isinstance(node, Name))

    def control(self) -> syntax.Statement:
        if self.token.text in (*BLOCK_ENDS, "else", "elseif", "case", "otherwise", "catch"):
            raise self.unexpected()
        _, word, at, _ = self.take()
        if word in ("break", "continue", "return"):
            return syntax.Jump(at, word)
        if word == "while":
            return syntax.While(at, self.expression(), self.body())
        if word in ("for", "parfor"):
            enclosed = self.accept("(")
            variable = self.name()
            self.expect("=")
            values = self.expression()
            if enclosed:
                self.expect(")")
            return syntax.For(at, variable, values, self.body())
        if word == "if":
            ends = ("elseif", "else", *BLOCK_ENDS)
            branches = [(self.expression(), self.block(ends))]
            while self.accept("elseif"):
                branches.append((self.expression(), self.block(ends)))
            self.accept("else")
            return syntax.If(at, tuple(branches), self.body())
        if word == "switch":
            subject, ends, branches = self.expression(), ("case", "otherwise", *BLOCK_ENDS), []
            if stray := self.block(ends):
                raise self.source.error("expected 'case'", stray[0].at)
            while self.accept("case"):
                case = self.expression()
                branches.append((Binary(case.at, syntax.CASE, subject, case), self.block(ends)))
            self.accept("otherwise")
            return syntax.If(at, tuple(branches), self.body())
        if word in ("global", "persistent"):
            names = []
            while self.token.kind is Kind.NAME:
                names.append(Literal(self.token.at, self.take().text))
            return Assign(at, (), Apply(at, Name(at, word), tuple(names), False))
        if word == "try":
            # What fails here may work in MATLAB, so a fault is reported and the handler is never entered.
            attempt = self.block(("catch", *BLOCK_ENDS))
            self.accept("catch")
            self.body()
            return syntax.If(at, (), attempt)
        raise self.source.error(f"'{word}' is not supported in a design script", at)

    def simple(self) -> list[Assign]:
        first, following = self.token, self.peek()
        if following.kind is Kind.WORDS:
            command = self.name()
            words = tuple(
                Literal(following.at, word.strip("'\""))
                for word in _CONTINUATION.sub(" ", self.take().text).split()
            )
            return [Assign(first.at, (), Apply(first.at, command, words, False))]
        if (first.text, following.text) in (("implementation", "<"), ("range", "[")):
            return self.dsverifier_line()
        if first.kind is Kind.NAME and _INCREMENT.match(self.source.text, following.at):
            counter, sign, _ = self.name(), self.take(), self.take()
            return [Assign(first.at, (counter,), Binary(sign.at, sign.text, counter, Literal(sign.at, ONE)))]
        left = self.expression()
        if self.token.text in ("+=", "-=", "*=", "/="):
            sign = self.take()
            value: Expression = Binary(sign.at, sign.text[0], left, self.expression())
        elif self.accept("="):
            value = self.expression()
        else:
            return [Assign(first.at, (), left)]
        several = isinstance(left, Brackets) and len(left.rows) == 1 and left.rows[0]
        statements = [Assign(first.at, several or (left,), value)]
        if isinstance(left, Name) and left.name == "inputs":
            # DSVerifier sets it twice, and both count.
            is_range = isinstance(value, Brackets) and not value.braces
            copy = Name(left.at, syntax.INPUT_VALUES if is_range else syntax.INPUT_COUNT)
            statements.append(Assign(first.at, (copy,), left))
        return statements

    def dsverifier_line(self) -> list[Assign]:
        _, word, at, _ = self.take()
        if word == "range":
            return [Assign(at, (Name(at, "input_range"),), self.expression())]
        assignments = []
        for before, name in (("<", "int_bits"), (",", "frac_bits")):
            self.expect(before)
            value = self.expression(_PRECEDENCE["+"])
            assignments.append(Assign(value.at, (Name(value.at, name),), value))
        self.expect(">")
        return assignments

    def expression(self, least: int = 1) -> Expression:
        left = self.unary()
        while (level := _PRECEDENCE.get(self.token.text, 0)) >= least and not self.starts_element():
            operator = self.take()
            right = self.expression(level + 1)
            if operator.text != ":":
                left = Binary(operator.at, operator.text, left, right)
            else:
                last = (self.expression(level + 1),) if self.accept(":") else ()
                left = syntax.Range(operator.at, (left, right, *last))
        return left

    def starts_element(self) -> bool:
        """`[a -b]` has two elements, and `[a - b]` one; `[f (1)]` has two."""
        if not (self.in_brackets and self.token.spaced):
            return False
        return self.token.text in ("(", "{") or (self.token.text in ("+", "-") and not self.peek().spaced)

    def unary(self, exponent: bool = False) -> Expression:
        """A power binds more tightly than the sign before it, and powers group from the left."""
        self.descend()
        if self.token.text == "~" and self.peek().text in (",", "]", ")"):
            result: Expression = Name(self.take().at, syntax.IGNORED)
        elif self.token.text in ("-", "+", "~"):
            sign = self.take()
            result = syntax.Unary(sign.at, sign.text, self.unary(exponent))
        else:
            result = self.postfixed(self.primary(), exponent)
        self.depth -= 1
        return result

    def postfixed(self, subject: Expression, exponent: bool) -> Expression:
        while not self.starts_element():
            _, symbol, at, _ = self.token
            if symbol in ("(", "{") and not isinstance(subject, Literal):
                subject = Apply(subject.at, subject, self.arguments(), symbol == "{")
            elif symbol == "." and self.peek().text == "(":
                self.take()
                subject = Apply(subject.at, Name(at, "getfield"), (subject, *self.arguments()), False)
            elif self.accept("."):
                subject = syntax.Field(subject.at, subject, self.name().name)
            elif symbol in ("'", ".'") and not exponent:
                subject = syntax.Unary(at, self.take().text, subject)
            elif symbol in ("^", ".^") and not exponent:
                subject = Binary(at, self.take().text, subject, self.unary(exponent=True))
            else:
                break
        return subject

    def primary(self) -> Expression:
        kind, text, at, _ = self.token
        if kind is Kind.NUMBER and (digits := _INTEGER.fullmatch(text)):
            # It is a machine integer, as from `uint16`, unless `double` is applied at once.
            before, after = self.tokens[max(0, self.position - 2) : self.position], self.peek()
            number = Literal(self.take().at, Fraction(int(digits[1], 0)))
            is_double = [token.text for token in (*before, after)] == ["double", "(", ")"] and not digits[2]
            return number if is_double else Apply(at, Name(at, "uint64"), (number,), False)
        if kind is Kind.NUMBER:
            return Literal(at, parse_number(self.source, self.take().text, at))
        if kind is Kind.TEXT:
            return Literal(at, self.take().text[1:-1].replace(text[0] * 2, text[0]))
        if kind is Kind.NAME:
            return self.name()
        if text in ("[", "{"):
            return self.brackets()
        if text == "(":
            inner = self.arguments()
            if len(inner) != 1:
                raise self.source.error("these parentheses must hold one value; a list needs [ ]", at)
            return inner[0]
        if not self.accept("@"):
            raise self.unexpected("a value")
        if self.token.text == "(":
            return syntax.Lambda(at, self.plain(self.arguments()), self.expression())
        return syntax.Lambda(at, ("x#",), Apply(at, self.name(), (Name(at, "x#"),), False))

    def arguments(self) -> tuple[Expression, ...]:
        closer = ")" if self.take().text == "(" else "}"
        outer, self.in_brackets = self.in_brackets, False
        found: list[Expression] = []
        while not self.accept(closer):
            if found and not self.accept(","):
                raise self.unexpected(f"',' or {closer!r}")
            while self.accept("\n"):
                pass
            if self.token.text == ":" and self.peek().text in (",", closer):
                found.append(Literal(self.take().at, ":"))
                continue
            found.append(self.expression())
            if isinstance(key := found[-1], Name) and self.accept("="):  # f(Name=value) is f('Name', value)
                found[-1:] = Literal(key.at, key.name), self.expression()
        self.in_brackets = outer
        return tuple(found)

    def brackets(self) -> Brackets:
        opener = self.take()
        closer = "]" if opener.text == "[" else "}"
        outer, self.in_brackets = self.in_brackets, True
        rows = []
        while not self.accept(closer):
            if not (self.accept(";") or self.accept("\n")):
                rows.append(self.row(closer))
        self.in_brackets = outer
        return Brackets(opener.at, tuple(rows), closer == "}")

    def row(self, closer: str) -> tuple[Expression, ...]:
        start, elements = self.position, []
        while self.token.text not in (closer, ";", "\n"):
            elements.append(self.expression())
            if not (self.accept(",") or self.token.spaced or self.token.text in (closer, ";", "\n")):
                raise self.unexpected()
        self.refuse_decimal_commas(self.tokens[start : self.position])
        return tuple(elements)

    def refuse_decimal_commas(self, row: list[Token]) -> None:
        """`[0,5 0,25]` is legal and has four elements, but whoever mixes separators so means two."""
        if not all(token.text.isdigit() or token.text in (",", "-") for token in row):
            return
        tight = [a for a, b in pairwise(row) if a.text == "," and b.text.isdigit() and not b.spaced]
        parted_by_space = any(a.text.isdigit() and b.text != "," and b.spaced for a, b in pairwise(row))
        if tight and parted_by_space:
            raise self.decimal_comma(tight[0])
