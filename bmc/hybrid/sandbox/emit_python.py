"""A sandbox as a Python module, which `runtime.Sandbox` runs too.

Fractions are too slow for a control loop, since each operation reduces its result. So each term becomes an
integer over a denominator whose factors are known beforehand, and nothing is ever divided.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from string import Template

from bmc.hybrid.modelplex.emit_python import comments
from bmc.hybrid.sandbox.design import Design
from encoders.hybrid.logic.formulas import both, conjuncts, defined, guarded, names
from encoders.hybrid.logic.syntax import TRUE, And, Apply, Compare, Formula, Name, Number, Or, Term, post
from encoders.hybrid.logic.terms import exponent_of
from encoders.hybrid.logic.text import formula_text
from encoders.hybrid.modelplex.ways import given


def python_file(design: Design, remarks: Sequence[str]) -> str:
    model = design.model
    compared = names(*(part for decision in design.decisions for part in decision.matches.values()))
    read = tuple(name for name in model.variables if name in design.inputs or name in compared)
    symbols = (*read, *map(post, design.outputs))

    def function(name: str, condition: Formula, values: Mapping[str, Term]) -> str:
        return _Function(symbols, design.outputs).written(name, condition, values)

    functions = [function("_assumed", guarded(model.assumptions), {})]
    for k, decision in enumerate(design.decisions):
        condition = both(*decision.matches.values(), decision.guard)
        functions.append(function(f"_decision{k}", condition, decision.values))
    for k, case in enumerate(design.fallback):
        functions.append(function(f"_case{k}", both(case.test, defined(*case.values.values())), case.values))
        functions.append(function(f"_proved{k}", case.proved, {}))
    first = design.fallback[0].values
    functions.append(function("_last_resort", defined(*first.values()), first))
    template = Template(files("bmc.hybrid.sandbox").joinpath("sandbox.py.txt").read_text("utf-8"))
    return template.substitute(
        remarks=comments(remarks),
        parameters=model.parameters,
        state=model.state,
        inputs=design.inputs,
        outputs=design.outputs,
        settings=dict(model.settings),
        read=read,
        functions="\n\n\n".join(functions),
        decisions=f"[{', '.join(f'_decision{k}' for k in range(len(design.decisions)))}]",
        fallback=f"[{', '.join(f'(_case{k}, _proved{k})' for k in range(len(design.fallback)))}]",
    )


@dataclass(frozen=True)
class _Ratio:
    """`top` over the product of `scale` and the `factors`, none of which is negative."""

    top: str
    scale: int
    factors: Counter[str]


class _Function:
    """Statements that compute each term once, and return None at the first condition that fails."""

    def __init__(self, symbols: Sequence[str], outputs: Sequence[str]) -> None:
        self._arguments = [f"n{k}" for k in range(len(symbols))]
        self._known: dict[Term, _Ratio] = {
            Name(symbol): _Ratio(argument, 1, Counter(["unit"]))
            for symbol, argument in zip(symbols, self._arguments, strict=True)
        }
        self._known |= {Name(given(name)): _Ratio(f"({name!r} in asked)", 1, Counter()) for name in outputs}
        self._lines: list[str] = []

    def written(self, name: str, condition: Formula, values: Mapping[str, Term]) -> str:
        for part in conjuncts(condition) if condition != TRUE else ():
            self._lines.append(f"# {formula_text(part)}")
            self._lines += [f"if not {self._truth(part)}:", "    return None"]
        changes = []
        for variable, term in values.items():
            if term == Name(post(variable)):
                changes.append(
                    f"**({{{variable!r}: asked[{variable!r}]}} if {variable!r} in asked else {{}})"
                )
            elif term != Name(variable):
                value = self._term(term)
                changes.append(
                    f"{variable!r}: Fraction({value.top}, {_product('1', value.scale, value.factors)})"
                )
        lines = [*self._lines, f"return {{{', '.join(changes)}}}"]
        head = f"def {name}({', '.join([*self._arguments, 'unit', 'asked'])}):"
        return "\n    ".join([head, *lines])

    def _truth(self, formula: Formula) -> str:
        """The formula is guarded, so what a zero divisor makes of a comparison does not matter."""
        if isinstance(formula, Compare):
            (left, right), _ = _beside([self._term(formula.left), self._term(formula.right)])
            return f"{left} {'==' if formula.relation == '=' else formula.relation} {right}"
        assert isinstance(formula, And | Or)
        word = " and " if isinstance(formula, And) else " or "
        return f"({word.join(map(self._truth, formula.parts)) or isinstance(formula, And)})"

    def _term(self, term: Term) -> _Ratio:
        if isinstance(term, Number):
            return _Ratio(f"{term.value.numerator}", term.value.denominator, Counter())
        if term not in self._known:
            assert isinstance(term, Apply)
            value = self._applied(term, [self._term(argument) for argument in term.arguments])
            self._known[term] = _Ratio(self._named(value.top), value.scale, value.factors)
        return self._known[term]

    def _applied(self, term: Apply, parts: Sequence[_Ratio]) -> _Ratio:
        first, last = parts[0], parts[-1]
        match term.operator:
            case "neg" | "abs":
                return _Ratio(
                    f"{'-' if term.operator == 'neg' else 'abs'}({first.top})", first.scale, first.factors
                )
            case "*" | "^":
                parts = parts if term.operator == "*" else [first] * exponent_of(term.arguments[1])
                factors = sum((part.factors for part in parts), Counter[str]())
                return _Ratio(" * ".join(p.top for p in parts), math.prod(p.scale for p in parts), factors)
            case "/":
                size = Apply("abs", term.arguments[1:])
                shared = first.factors & last.factors
                top = _product(first.top, last.scale, last.factors - shared)
                factors = first.factors - shared + Counter([self._term(size).top])
                return _Ratio(f"{top} if {last.top} > 0 else -({top})", first.scale, factors)
        tops, bottom = _beside(parts)
        top = " + ".join(tops) if term.operator == "+" else f"{term.operator}({', '.join(tops)})"
        return _Ratio(top, bottom.scale, bottom.factors)

    def _named(self, expression: str) -> str:
        self._lines.append(f"t{len(self._known)} = {expression}")
        return f"t{len(self._known)}"


def _beside(parts: Sequence[_Ratio]) -> tuple[list[str], _Ratio]:
    """Their numerators over one denominator, and one over that."""
    scale, factors = math.lcm(*(part.scale for part in parts)), Counter[str]()
    for part in parts:
        factors |= part.factors
    return [_product(p.top, scale // p.scale, factors - p.factors) for p in parts], _Ratio(
        "1", scale, factors
    )


def _product(top: str, scale: int, factors: Counter[str]) -> str:
    parts = [part for part in (top, str(scale), *factors.elements()) if part != "1"]
    return "0" if top == "0" else " * ".join(parts) or "1"
