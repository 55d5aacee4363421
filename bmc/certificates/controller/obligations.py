"""Obligations as SMT-LIB text. The same text is given to z3 and exported."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from bmc.engines.budget import Budget
from encoders.controller.certificate import Obligation

_FORMS_A_SCRIPT = 8
"""Each is a dense row, and every pivot of the simplex method rewrites all the rows."""


def number(value: Fraction | int) -> str:
    text = (
        f"{abs(value.numerator)}.0"
        if value.denominator == 1
        else f"(/ {abs(value.numerator)}.0 {value.denominator}.0)"
    )
    return f"(- {text})" if value < 0 else text


def linear(products: Iterable[tuple[Fraction | int, str]], constant: Fraction | int = 0) -> str:
    terms = [f"(* {number(weight)} {name})" for weight, name in products if weight]
    return f"(+ {number(constant)} {' '.join(terms)})" if terms else number(constant)


def script(variables: Iterable[str], assertions: Iterable[str], failures: Iterable[tuple[str, str]]) -> str:
    """Unsatisfiable if no failure is possible. Each failure comes with what it is, in words."""
    lines = ["(set-logic QF_LRA)", *(f"(declare-const {name} Real)" for name in variables)]
    lines += [f"(assert {assertion})" for assertion in assertions]
    lines += ["(assert (or false false", *(f"  ; {what!a}\n  {failure}" for what, failure in failures), "))"]
    return "\n".join([*lines, "(check-sat)", ""])


def one_script(obligations: Sequence[Obligation]) -> str:
    """A variable stands for all that one input, or one node's roundings, can add over all samples."""
    names = [f"v{column}" for column in sorted({c for each in obligations for c in each.form.weights})]
    failures = []
    for each in obligations:
        value = linear(((w, f"v{c}") for c, w in each.form.weights.items()), each.form.constant)
        failures.append((each.what, f"({'>=' if each.strict else '>'} {value} {number(each.threshold)})"))
    return script(names, (f"(<= (- 1.0) {name} 1.0)" for name in names), failures)


def scripts(obligations: Sequence[Obligation]) -> Iterator[str]:
    forms = [each for each in obligations if each.form.weights]
    yield one_script([each for each in obligations if not each.form.weights] + forms[:_FORMS_A_SCRIPT])
    for first in range(_FORMS_A_SCRIPT, len(forms), _FORMS_A_SCRIPT):
        yield one_script(forms[first : first + _FORMS_A_SCRIPT])


def all_unsatisfiable(texts: Iterable[str], budget: Budget, solver: str = "z3") -> bool | None:
    from bmc.engines.solvers.smt import Outcome, solve_script

    for text in texts:
        if (outcome := solve_script(text, budget, solver)) is not Outcome.UNSAT:
            return False if outcome is Outcome.SAT else None
    return True
