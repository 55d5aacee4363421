"""DSVerifier's C input: designated initializers of `digital_system` and `implementation`. Never compiled."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from fractions import Fraction

from bmc.controller.language.matlab.parser import parse_number
from bmc.controller.language.matlab.syntax import INPUT_VALUES
from bmc.controller.language.matlab.systems import from_delays
from bmc.controller.language.matlab.values import (
    ONE,
    ZERO,
    ScriptError,
    Transfer,
    Value,
    from_rows,
    row,
    scalar,
)
from bmc.controller.language.matlab.workspace import Variable
from bmc.controller.language.settings import SETTINGS
from bmc.controller.language.stated import misspelt
from bmc.errors import InputError, suggest
from bmc.source import Source
from encoders.controller.design import MAX_STATES, Realization

_TOKEN = re.compile(
    r"""\s+ | //[^\n]* | /\*.*?\*/ | \#\s*(?:include\s*(?:<|"[^"\n]*dsverifier)|pragma)[^\n]*
    | (?P<token>\#\s*include[^\n]* | \#\s*\w+
    | (?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\w* | \w+ | /\*.* | .)""",
    re.VERBOSE | re.DOTALL,
)
_FIELDS = {
    "digital_system": ("a", "a_size", "b", "b_size", "sample_time", "a_uncertainty", "b_uncertainty"),
    "digital_system_state_space": (
        *"ABCDK",
        "x0",
        "inputs",
        "nStates",
        "nInputs",
        "nOutputs",
        "ts",
        "tsr",
        "p",
        "_POr",
    ),
    "implementation": (
        "int_bits",
        "frac_bits",
        "min",
        "max",
        "max_error",
        "delta",
        "scale",
        "default_realization",
    ),
}
_RENAMED = {"max_error": "error_limit", "_POr": "overshoot_limit", "sample_time": "ts"}
_REALIZATIONS = {str(name): Fraction(number) for number, name in enumerate(Realization, 1)}
_SWITCHES = {
    "PROPERTY": "give --property",
    **dict.fromkeys(("X_SIZE", "K_SIZE"), "give --bound"),
    **dict.fromkeys(("EXPECTED_ERROR", "ERROR_LIMIT"), "give --limit"),
    "ROUNDING_MODE": "give --set rounding=MODE",
    "OVERFLOW_MODE": "give --set overflow=MODE",
    "CONNECTION_MODE": "a plant is always in a unity feedback loop, after the controller",
    "ERROR_MODE": "the error is always absolute",
    "ARITHMETIC_MODE": "the arithmetic is always in fixed point",
}
"""What DSVerifier's own macros would ask for, and how to ask for it here."""


@dataclass(frozen=True)
class _Field:
    at: int
    value: Fraction | tuple["_Field", ...]


@dataclass(frozen=True)
class _Struct:
    source: Source
    kind: str
    name: str
    at: int
    fields: Mapping[str, _Field]

    def error(self, field: str, message: str) -> InputError:
        at = self.fields[field].at if field in self.fields else self.at
        return self.source.error(f"{self.name}.{field} {message}", at)

    def number(self, field: str) -> Fraction:
        """As in C, what is left out is zero."""
        return self.leaf(field, self.fields.get(field, _Field(0, ZERO)))

    def leaf(self, field: str, entry: _Field) -> Fraction:
        if not isinstance(entry.value, Fraction):
            raise self.error(field, "has a list where a number belongs")
        return entry.value

    def count(self, field: str) -> int:
        if (number := self.number(field)).denominator != 1 or not 0 < number <= MAX_STATES + 1:
            raise self.error(field, f"must be given, as a whole number from 1 to {MAX_STATES + 1}")
        return int(number)

    def items(self, field: str, entry: _Field, size: int, blank: _Field) -> list[_Field]:
        if isinstance(entry.value, Fraction):
            raise self.error(field, "has a number where a list in braces belongs")
        if any(item.value for item in entry.value[size:]):
            raise self.error(field, f"has {len(entry.value)} elements, but its stated size is {size}")
        return [*entry.value, *[blank] * size][:size]

    def vector(self, field: str, size: int, entry: _Field | None = None) -> list[Fraction]:
        items = self.items(field, entry or self.fields.get(field, _Field(0, ())), size, _Field(0, ZERO))
        return [self.leaf(field, item) for item in items]

    def matrix(self, field: str, height: int, width: int) -> Variable:
        entry = self.fields.get(field, _Field(self.at, ()))
        rows = [self.vector(field, width, item) for item in self.items(field, entry, height, _Field(0, ()))]
        return Variable(from_rows(rows), entry.at)

    def numbers(self, *fields: str) -> dict[str, Variable]:
        given = [field for field in fields if field in self.fields]
        return {_RENAMED.get(f, f): Variable(scalar(self.number(f)), self.fields[f].at) for f in given}


class _Parser:
    def __init__(self, source: Source, first_release: bool) -> None:
        self.source = source
        self.tokens = ((m["token"], m.start()) for m in _TOKEN.finditer(source.text) if m["token"])
        self.word, self.at = "", 0
        self.constants = dict(_REALIZATIONS)
        self.unused: dict[str, int] = {}
        """The macros that no initializer has named, and where each is defined."""
        self.first_release = first_release
        self.take()

    def take(self) -> str:
        taken = self.word
        self.word, self.at = next(self.tokens, ("", len(self.source.text.rstrip())))
        return taken

    def expect(self, *words: str) -> str:
        if self.word not in words:
            found = repr(self.word[:40]) if self.word else "end of input"
            wanted = " or ".join(map(repr, words)) if len(words) < 4 else f"one of {', '.join(words)}"
            raise self.source.error(f"unexpected {found}; expected {wanted}", self.at)
        return self.take()

    def structs(self) -> Iterator[_Struct]:
        while self.word:
            if re.fullmatch(r"#\s*define", self.word):
                self.take()
                at, name = self.at, self.take()
                if name in _SWITCHES and not self.first_release:
                    raise self.source.error(f"#define {name} is not supported; {_SWITCHES[name]}", at)
                self.constants[name] = self.number()
                self.unused[name] = at
            elif re.match(r"#\s*include", self.word):
                if not self.first_release:
                    raise self.source.error("this header is not read; put its macros into the file", self.at)
                self.take()
            elif self.word in ("const", "static", ";"):
                self.take()
            else:
                at, kind, name = self.at, self.expect(*_FIELDS), self.take()
                self.expect("=")
                self.expect("{")
                yield _Struct(self.source, kind, name, at, dict(self.fields(kind)))
                self.expect(";")

    def fields(self, kind: str) -> Iterator[tuple[str, _Field]]:
        while self.expect(".", "}") == ".":
            if (name := self.word) not in _FIELDS[kind]:
                raise self.source.error(
                    f"{kind} has no field {name[:40]!r}{suggest(name, _FIELDS[kind])}", self.at
                )
            self.take()
            self.expect("=")
            yield name, self.initializer(depth=2)
            if self.expect(",", "}") == "}":
                return

    def initializer(self, depth: int) -> _Field:
        at, items = self.at, []
        if self.word != "{" or not depth:
            return _Field(at, self.number())
        self.take()
        while self.word != "}":
            items.append(self.initializer(depth - 1))
            if self.word != "}":
                self.expect(",")
        self.take()
        return _Field(at, tuple(items))

    def number(self) -> Fraction:
        enclosed = self.word == "(" and self.take()
        sign = -1 if self.word in ("+", "-") and self.take() == "-" else 1
        at, word = self.at, self.take()
        if re.fullmatch(r"0[0-9]+[uUlL]*", word):
            raise self.source.error(f"C reads {word[:40]} as octal; leave out the first zero", at)
        value = self.constants.get(word)
        if word != "REALIZATION":
            self.unused.pop(word, None)
        number = parse_number(self.source, word.rstrip("fFlLuU"), at) if value is None else value
        if not isinstance(number, Fraction):
            raise self.source.error(f"{word!r} is not a real number", at)
        if enclosed:
            self.expect(")")
        return sign * number


def read_variables(source: Source, first_release: bool = False) -> dict[str, Variable]:
    """The variables that a script for the same system would set."""
    roles: dict[str, _Struct] = {}
    parser = _Parser(source, first_release)
    for struct in parser.structs():
        is_plant = (struct.kind, struct.name) == ("digital_system", "plant")
        role = "implementation" if struct.kind == "implementation" else "plant" if is_plant else "controller"
        if roles.setdefault(role, struct) is not struct:
            raise source.error(f"this is a second {role}, after {roles[role].name}", struct.at)
    variables = _implementation(roles.pop("implementation")) if "implementation" in roles else {}
    for role, struct in roles.items():
        if struct.kind != "digital_system":
            variables |= _state_space(struct)
            continue
        b, a = (struct.vector(field, struct.count(f"{field}_size")) for field in "ba")
        if "plant" in roles and len(b) != len(a):
            # DSVerifier aligns them at the front in some closed-loop checks, and at the back in others.
            advice = "put zeros before the shorter for powers of z, or after it for powers of z^-1"
            raise struct.error(
                "b_size", f"differs from a_size, which is ambiguous in a closed loop: {advice}"
            )
        if not a[0]:
            raise struct.error("a", "must not start with zero")
        variables |= _plant(struct, b, a) if role == "plant" else _controller(struct, b, a)
    if not first_release:
        _refuse_dropped(roles)
        variables |= _from_macros(parser, variables)
    return variables


def _refuse_dropped(roles: Mapping[str, _Struct]) -> None:
    periods = {struct.number("sample_time") for struct in roles.values()} - {ZERO}
    if len(periods) > 1:
        raise roles["plant"].error("sample_time", "differs from the controller's")
    for field in ("a_uncertainty", "b_uncertainty"):
        if (struct := roles.get("controller")) and any(struct.vector(field, MAX_STATES + 1)):
            raise struct.error(field, "is not supported: only the system named plant may be uncertain")


def _from_macros(parser: _Parser, variables: Mapping[str, Variable]) -> dict[str, Variable]:
    """`REALIZATION`, and any other macro with the name of a setting."""
    found = {}
    for macro, at in parser.unused.items():
        name, number = _RENAMED.get(macro.lower(), macro.lower()), parser.constants[macro]
        if name not in SETTINGS and macro not in _REALIZATIONS:
            missing = [each for each in SETTINGS if each not in variables and len(each) > 2]
            near = get_close_matches(macro.upper(), _SWITCHES, n=1, cutoff=0.85)
            meant = near[0] if near else f".{name}" if name in _FIELDS["implementation"] else None
            if meant := meant or misspelt(macro, scalar(number), missing, is_plain=True):
                raise parser.source.error(f"nothing uses {macro}; did you mean {meant}?", at)
        if name not in SETTINGS or name == "p":
            continue
        if name == "realization" and number not in _REALIZATIONS.values():
            raise parser.source.error(f"{macro} must be one of {', '.join(Realization)}", at)
        value: Value = list(Realization)[int(number) - 1] if name == "realization" else scalar(number)
        if name in variables and variables[name].value != value:
            raise parser.source.error(f"{macro} differs from the {name} that the initializers give", at)
        found[name] = Variable(value, at)
    return found


def _controller(struct: _Struct, b: list[Fraction], a: list[Fraction]) -> dict[str, Variable]:
    period = struct.numbers("sample_time") if struct.number("sample_time") else {}
    return {"num": Variable(row(b), struct.at), "den": Variable(row(a), struct.at), **period}


def _plant(struct: _Struct, b: list[Fraction], a: list[Fraction]) -> dict[str, Variable]:
    spreads = [struct.vector(f"{field}_uncertainty", len(a)) for field in "ba"]

    def moved(direction: int) -> Transfer:
        num, den = (
            [x * (1 + direction * percent / 100) for x, percent in zip(polynomial, spread, strict=True)]
            for polynomial, spread in zip((b, a), spreads, strict=True)
        )
        try:
            return from_delays(num, den, -ONE)
        except ScriptError as error:
            raise struct.error("a_uncertainty", f"is too large: {error}") from None

    ends = {"plant_min": -1, "plant_max": 1} if any(spreads[0] + spreads[1]) else {}
    return {name: Variable(moved(direction), struct.at) for name, direction in {"plant": 0, **ends}.items()}


def _state_space(struct: _Struct) -> dict[str, Variable]:
    n, m, p = map(struct.count, ("nStates", "nInputs", "nOutputs"))
    shapes = {"A": (n, n), "B": (n, m), "C": (p, n), "D": (p, m), "x0": (n, 1)}
    variables = {field: struct.matrix(field, *shape) for field, shape in shapes.items()}
    if "K" in struct.fields:
        variables["K"] = struct.matrix("K", m, n)
    if "inputs" in struct.fields:
        variables[INPUT_VALUES] = struct.matrix("inputs", m, 1)
    return variables | struct.numbers("ts", "tsr", "p", "_POr")


def _implementation(struct: _Struct) -> dict[str, Variable]:
    if struct.number("scale") not in (0, 1):
        raise struct.error("scale", "other than 1 is not supported; scale the coefficients in the file")
    settings: dict[str, tuple[Value, str]] = {}
    if "min" in struct.fields or "max" in struct.fields:
        if missing := {"min", "max"} - struct.fields.keys():
            raise struct.error(missing.pop(), "must be given with the other end of the range")
        settings["input_range"] = row([struct.number("min"), struct.number("max")]), "min"
    if number := struct.number("default_realization"):
        if number not in _REALIZATIONS.values():
            raise struct.error("default_realization", f"must be one of {', '.join(Realization)}")
        settings["realization"] = list(Realization)[int(number) - 1], "default_realization"
    variables = {name: Variable(value, struct.fields[field].at) for name, (value, field) in settings.items()}
    return variables | struct.numbers("int_bits", "frac_bits", "max_error", "delta")
