"""What `--set` gives: settings of the check, and values for the program's variables and arguments."""

import math
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache

from bmc.controller.explain.numbers import brief
from bmc.controller.firmware.ir.debug import SourceType
from bmc.controller.firmware.machine.floats import FLOATS
from bmc.controller.firmware.machine.integers import word
from bmc.controller.language.matlab.script import evaluate_expression
from bmc.controller.language.matlab.values import ScriptError, exact_rows
from bmc.errors import InputError
from bmc.source import Source
from encoders.controller.formats import Float, Format, Rounding

SETTINGS = ("input_range", "error_limit", "fused", "input_scale", "output_scale", "response_limit")


def layout_of(kind: SourceType) -> Format | Float:
    if kind.kind == "float":
        return FLOATS[8 * kind.size]
    return word(1 if kind.kind == "bool" else 8 * kind.size, kind.kind == "signed")


def plain(name: str) -> str:
    """A variable as it is shown: `pid->kp` is `pid.kp`."""
    return name.replace("->", ".").replace(" ", "").lstrip("*&")


class Settings:
    def __init__(
        self, given: Mapping[str, str | float], enumerators: Callable[[], Mapping[str, str]]
    ) -> None:
        self._enumerators = cache(enumerators)
        self.texts = {
            plain(name): value if isinstance(value, str) else repr(value) for name, value in given.items()
        }
        self.unused = [name for name in self.texts if name not in SETTINGS]

    def use(self, name: str) -> bool:
        """Whether it is given."""
        if name in self.unused:
            self.unused.remove(name)
        return name in self.texts

    def rows(self, name: str) -> list[list[Fraction]]:
        # C's own spellings: braces, enumerators, and the suffixes of numbers.
        text = re.sub(
            r"\b(?:\w+::)*([A-Za-z_]\w*)",
            lambda found: self._enumerators().get(found[1], found[0]),
            self.texts[name],
        )
        text = re.sub(r"\b(?!0[xX])(\d[\d.]*(?:[eE][-+]?\d+)?)[fFuUlL]+\b", r"\1", text)
        text = re.sub(r"\b0[xX]([\da-fA-F]+)[uUlL]*", lambda found: str(int(found[1], 16)), text)
        try:
            value = evaluate_expression(Source.of(name, text.replace("{", "[").replace("}", "]")))
            return [list(row) for row in exact_rows(value)]
        except (InputError, ScriptError) as error:
            raise InputError(f"--set {name}: {getattr(error, 'message', error)}") from None

    def numbers(self, name: str) -> list[Fraction]:
        return [number for row in self.rows(name) for number in row]

    def number(self, name: str) -> Fraction | None:
        if name not in self.texts:
            return None
        if len(numbers := self.numbers(name)) != 1:
            raise InputError(f"--set {name} takes one number")
        return numbers[0]

    def held(self, name: str, number: Fraction, kind: SourceType) -> int | float:
        """A number as a variable of this type holds it."""
        if not kind.is_number:
            raise InputError(f"--set {name}: {kind.name} is no number")
        layout = layout_of(kind)
        if not layout.least <= number <= layout.most or (
            isinstance(layout, Format) and number.denominator != 1
        ):
            raise InputError(f"--set {name}: {kind.name} cannot hold {_shown(number)}")
        return float(layout.nearest(number)) if isinstance(layout, Float) else int(number)

    def intervals(self, name: str, names: list[str]) -> list[list[Fraction]] | None:
        """A row `low high` for each of some signals. One row serves for all."""
        if name not in self.texts:
            return None
        rows = self.rows(name)
        if len(rows) not in (1, len(names)) or any(len(row) != 2 or row[0] > row[1] for row in rows):
            each = f", or a row for each of {', '.join(names)}" * (len(names) > 1)
            raise InputError(f"--set {name} takes [low high]{each}")
        return rows * len(names) if len(rows) == 1 else rows


def within(row: list[Fraction] | None, name: str, kind: SourceType) -> tuple[int | Fraction, int | Fraction]:
    """The least and the greatest value of a type in a row of `input_range`."""
    layout = layout_of(kind)
    if row is None:
        return layout.least, layout.most
    low, high = row
    if low < layout.least or high > layout.most:
        raise InputError(
            f"--set input_range: {name} is {kind.name}, which cannot hold [{_shown(low)}, {_shown(high)}]"
        )
    if isinstance(layout, Float):
        ends = -layout.rounded(-low, Rounding.FLOOR), layout.rounded(high, Rounding.FLOOR)
        return ends if ends[0] <= ends[1] else (layout.rounded(low), layout.rounded(low))
    if low.denominator != 1 or high.denominator != 1:
        raise InputError(f"--set input_range is in raw units, and {name} is {kind.name}: give whole numbers")
    return math.ceil(low), math.floor(high)


def _shown(number: Fraction) -> str:
    return str(number) if number.denominator == 1 and abs(number) < 10**30 else brief(number)
