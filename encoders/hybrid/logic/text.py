"""Terms and formulas in KeYmaera X's syntax, so that what is printed can be read back."""

import re
from decimal import Decimal
from fractions import Fraction

from encoders.hybrid.logic.syntax import And, Apply, Compare, Formula, Name, Number, Or, Quantified, Term
from encoders.hybrid.logic.terms import negative

_SUM, _PRODUCT, _POWER, _ATOM = range(4)


def number_text(value: Fraction) -> str:
    """A decimal where one is exact and short, else a fraction. `Fraction` reads both."""
    for places in range(31):
        if 10**places % value.denominator == 0:
            digits = value.numerator * 10**places // value.denominator
            return f"{Decimal(f'{digits}e-{places}'):f}"
    return str(value)


def term_text(term: Term) -> str:
    return _term(term)[0]


def shown(formula: Formula) -> str:
    """As the user wrote it, as far as it is theirs."""
    if isinstance(formula, And) and formula.parts and not formula.text:
        texts = map(shown, formula.parts)
        return " & ".join(
            f"({text})" if len(formula.parts) > 1 and _is_loose(text) else text for text in texts
        )
    return formula.text or formula_text(formula)


def _is_loose(text: str) -> bool:
    """Whether a connective weaker than & stands outside every bracket."""
    depth = 0
    for found in re.finditer(r"[][(){}|\u2228\u2190\u2192\u2194]|->|<-\s", text):
        if not (step := (found[0] in "([{") - (found[0] in ")]}")) and not depth:
            return True
        depth += step
    return False


def formula_text(formula: Formula) -> str:
    """In normal form, with definitions expanded."""
    if isinstance(formula, Quantified):
        return (
            f"\\{'forall' if formula.every else 'exists'} {formula.variable} ({formula_text(formula.body)})"
        )
    if isinstance(formula, Compare):
        return f"{term_text(formula.left)} {formula.relation} {term_text(formula.right)}"
    if not formula.parts:
        return "true" if isinstance(formula, And) else "false"
    return (" & " if isinstance(formula, And) else " | ").join(map(_part, formula.parts))


def formula_lines(formula: Formula, width: int = 100) -> list[str]:
    """One part a line, wherever a single line would be too long."""
    text = formula_text(formula)
    if isinstance(formula, Compare | Quantified) or len(text) <= width:
        return [text]
    lines: list[str] = []
    for part in formula.parts:
        first, *rest = formula_lines(part, width - 4)
        block = [first, *rest]
        if not isinstance(part, Compare) and (rest or isinstance(part, Or)):
            block = [f"({first}", *(f" {line}" for line in rest)]
            block[-1] += ")"
        sign = " " if not lines else "&" if isinstance(formula, And) else "|"
        lines += [f"{sign} {block[0]}", *(f"  {line}" for line in block[1:])]
    return lines


def _part(formula: Formula) -> str:
    return formula_text(formula) if isinstance(formula, Compare) else f"({formula_text(formula)})"


def _term(term: Term) -> tuple[str, int]:
    """The text, and how tightly it binds."""
    match term:
        case Name(name):
            return name, _ATOM
        case Number(value):
            text = number_text(value)
            return text, _SUM if value < 0 else _PRODUCT if "/" in text else _ATOM
        case Apply("+", (first, *rest)):
            return term_text(first) + "".join(map(_summand, rest)), _SUM
        case Apply("neg", (inner,)):
            return f"-{_bound(inner, _PRODUCT)}", _SUM
        case Apply("*", (first, *rest)):
            return "*".join([_bound(first, _PRODUCT), *(_bound(part, _POWER) for part in rest)]), _PRODUCT
        case Apply("/", (left, right)):
            return f"{_bound(left, _PRODUCT)}/{_bound(right, _POWER)}", _PRODUCT
        case Apply("^" | "pow", (base, exponent)):
            return f"{_bound(base, _ATOM)}^{_bound(exponent, _ATOM)}", _POWER
    return f"{term.operator}({', '.join(map(term_text, term.arguments))})", _ATOM


def _summand(term: Term) -> str:
    if term.value < 0 if isinstance(term, Number) else isinstance(term, Apply) and term.operator == "neg":
        return f" - {_bound(negative(term), _PRODUCT)}"
    return f" + {_bound(term, _PRODUCT)}"


def _bound(term: Term, least: int) -> str:
    text, level = _term(term)
    return text if level >= least else f"({text})"
