"""How an estimate and its interval are written, whichever engine found them."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context

from bmc.stochastic.semantics.formula import Filter, LongRun, Path, Quantity, Reward

_ROUNDINGS = {"estimate": ROUND_HALF_EVEN, "low": ROUND_FLOOR, "high": ROUND_CEILING}


def rounded(estimate: float, low: float, high: float, digits: int = 12) -> dict[str, str]:
    """The `values` of a result. The ends are rounded outwards; an infinite one is left out."""
    found = {}
    for (key, how), number in zip(_ROUNDINGS.items(), (estimate, low, high), strict=True):
        if math.isfinite(number):
            context = Context(digits, how)
            decimal = context.normalize(context.create_decimal(repr(float(number) + 0.0)))
            found[key] = f"{decimal:f}" if -6 < decimal.adjusted() < 15 else f"{decimal:e}"
    return found


def in_words(estimate: float, low: float, high: float) -> str:
    """With as many digits as the interval's width calls for."""
    if low == math.inf:
        return "infinite"
    if low == high:
        return rounded(low, low, high)["estimate"]
    if not math.isfinite(high - low):
        return f"at least {rounded(low, low, low, 4)['low']}" if math.isfinite(low) else "undefined"
    digits = 2 + math.ceil(math.log10(max(abs(low), abs(high)) / (high - low)))
    return "{estimate}, between {low} and {high}".format(
        **rounded(estimate, low, high, min(9, max(4, digits)))
    )


def noun_of(quantity: Quantity) -> str:
    match quantity:
        case Path():
            return "probability"
        case LongRun():
            return "long-run probability"
        case Reward():
            return "long-run reward" if quantity.kind == "S" else "expected reward"
        case Filter(op, operand) if op in ("min", "max", "avg"):
            return f"{({'min': 'least', 'max': 'greatest', 'avg': 'mean'})[op]} {noun_of(operand)}"
    return "value"
