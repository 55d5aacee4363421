"""Number, real and word constants."""

import re
from fractions import Fraction

from bmc.smv.language.syntax import Node
from encoders.smv.expr import Expr, Terms
from encoders.smv.types import MAX_BITS, Refusal, word

_MAX_DIGITS = 1000
_WORD = re.compile(r"0([us]?)(.)(\d*)_(.*)")
_BITS_OF_DIGIT = {"b": 1, "o": 3, "h": 4}


def literal(terms: Terms, node: Node) -> Expr:
    if node.op == "word":
        return _word(terms, node.text)
    exponent = node.text.lower().partition("e")[2].lstrip("+-0")
    if len(node.text) > _MAX_DIGITS or len(exponent) > 3:
        raise Refusal(f"this number has more than the limit of {_MAX_DIGITS:,} digits")
    if node.op == "number":
        return terms.constant(int(node.text))
    try:
        return terms.constant(Fraction(node.text.lstrip("fF'")))
    except ZeroDivisionError:
        raise Refusal("division by zero") from None


def _word(terms: Terms, text: str) -> Expr:
    parts = _WORD.fullmatch(text.lower())
    assert parts
    sign, base, size, digits = parts[1], parts[2], parts[3], parts[4].replace("_", "")
    if len(size) + len(digits) > MAX_BITS + 4:
        raise Refusal(f"a word has at most {MAX_BITS} bits")
    if base == "d" and not size:
        raise Refusal(f"a decimal word needs its width, as in 0{sign}d8_{digits}")
    of = word(int(size) if size else len(digits) * _BITS_OF_DIGIT[base], sign == "s")
    try:
        number = int(digits, 10 if base == "d" else 2 ** _BITS_OF_DIGIT[base])
    except ValueError:
        raise Refusal(f"{text} has a digit that its base does not have") from None
    # A signed decimal may be the size of the least word, so that it can be written with a minus.
    if number > (-of.low if of.signed and base == "d" else of.high - of.low):
        raise Refusal(f"{text} does not fit {of.name()}")
    return terms.constant(of.wrap(number), of)
