"""Numbers as users write them, read exactly."""

import math
import re
from collections.abc import Collection
from fractions import Fraction

from bmc.errors import InputError, suggest

_NUMBER = re.compile(r"[-+]?(\d+/0*[1-9]\d*|(\d+\.?\d*|\.\d+)([eE][-+]?0*\d{1,3})?)", re.ASCII)


def exact(text: str, most_digits: int = 1200) -> Fraction | None:
    """A decimal or a fraction; None if it is neither, or has more digits than anyone means."""
    return Fraction(text) if len(text) <= most_digits and _NUMBER.fullmatch(text) else None


def bounds(flag: str, given: str | float | None, names: Collection[str]) -> dict[str, Fraction]:
    """From `0.1` (every name), `x=0.1,v=0.2` (those names) or `0.1,x=0` (every name but one)."""
    common: dict[str, Fraction] = {}
    named: dict[str, Fraction] = {}
    for item in [] if given is None else str(given).split(","):
        name, _, text = (part.strip() for part in item.rpartition("="))
        value = exact(text)
        if value is None or value < 0 or name in named or (common and not name):
            raise InputError(
                f"{flag} takes a number such as 0.01, or some as in x=0.01,v=0.05; not {given!r}"
            )
        if name and name not in names:
            hint = suggest(name, names) or f"; it applies to {', '.join(names)}"
            raise InputError(f"{flag} does not apply to {name}{hint}")
        if name:
            named[name] = value
        else:
            common = dict.fromkeys(names, value)
    return {name: value for name, value in (common | named).items() if value}


def listed(flag: str, given: str | None, names: Collection[str]) -> tuple[str, ...]:
    """From `x,v`."""
    found = () if given is None else tuple(dict.fromkeys(item.strip() for item in given.split(",")))
    for name in (name for name in found if name not in names):
        hint = suggest(name, names) or f"; it applies to {', '.join(names)}"
        raise InputError(f"{flag} does not apply to {name!r}{hint}")
    return found


def to_float(value: Fraction | float) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf
