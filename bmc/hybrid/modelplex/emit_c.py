"""A monitor in C99. It computes with intervals rounded outward, so rounding can only ever reject a step."""

import math
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import reduce
from importlib.resources import files
from string import Template

from bmc.hybrid.logs.arrays import to_float
from bmc.hybrid.model import Model
from bmc.output import c_comment, c_identifier
from encoders.hybrid.logic.formulas import names
from encoders.hybrid.logic.syntax import Apply, Name, Number, Term, post
from encoders.hybrid.logic.terms import exponent_of
from encoders.hybrid.logic.text import formula_text
from encoders.hybrid.modelplex.conditions import Condition, Group

_FUNCTIONS = {"+": "add", "*": "multiply", "/": "divide", "min": "minimum", "max": "maximum"}
_MACROS = re.compile(r"NAN|INFINITY|NULL|EOF|I|errno|linux|unix|i386|asm|typeof|math_errhandling|DECIMAL_DIG")
_MACRO_FAMILIES = re.compile(r"(M|FP|FLT|DBL|LDBL|HUGE|MATH)_\w*[^_]")
_HEADER = Template("""$remarks

#ifndef ${prefix}_MONITOR_H
#define ${prefix}_MONITOR_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct { $parameters } ${prefix}_parameters;
typedef struct { $state } ${prefix}_state;

/* `margin` is at most the true one: how far the step is inside its bounds. */
typedef struct { int accepted; double margin; } ${prefix}_verdict;

/* Never accepts a step that exact arithmetic on the same doubles rejects. Link with -lm. */
$signature;

#ifdef __cplusplus
}
#endif

#endif
""")


def c_files(model: Model, monitor: Group, remarks: Sequence[str], prefix: str) -> tuple[str, str]:
    """A header, and code that must follow it."""
    fields = _fields(model.variables)
    places = {name: f"parameters->{fields[name]}" for name in model.parameters}
    for name in model.state:
        places |= {name: f"before->{fields[name]}", post(name): f"after->{fields[name]}"}
    labels = {condition: f"c{k}" for k, condition in enumerate(dict.fromkeys(monitor.leaves()), 1)}

    def verdict(part: Group | Condition) -> str:
        if isinstance(part, Condition):
            return labels[part]
        if not part.parts:
            return f"condition(point({0 if part.every else 'NAN'}), 0, 1)"
        return _folded("both" if part.every else "either", list(map(verdict, part.parts)))

    used = names(*(condition.source for condition in labels))
    finite = " && ".join(f"isfinite({place})" for name, place in places.items() if name in used) or "1"
    body = ["(void)parameters, (void)before, (void)after;", f"if (!({finite}))"]
    body.append("    return condition(point(NAN), 0, 0);")
    for c, label in labels.items():
        body.append(c_comment(formula_text(c.source)))
        body.append(f"verdict {label} = condition({_term(c.gap, places)}, {c.strict:d}, {c.selects:d});")
    body.append(f"return {verdict(monitor)};")
    signature = (
        f"{prefix}_verdict {prefix}_monitor(\n"
        f"    const {prefix}_parameters *parameters,\n"
        f"    const {prefix}_state *before, const {prefix}_state *after)"
    )
    header = _HEADER.substitute(
        remarks="\n".join(c_comment(line) if line else "" for line in remarks),
        prefix=prefix,
        parameters=_members([fields[name] for name in model.parameters]),
        state=_members([fields[name] for name in model.state]),
        signature=signature,
    )
    code = Template(files("bmc.hybrid.modelplex").joinpath("monitor.c.txt").read_text("utf-8"))
    return header, code.substitute(
        prefix=prefix, signature=signature, body="\n".join(f"    {s}" for s in body)
    )


def _fields(variables: Sequence[str]) -> dict[str, str]:
    """Names that C takes for keywords or macros get an underscore."""
    fields: dict[str, str] = {}
    for name in variables:
        field = (
            f"{name}_" if _MACROS.fullmatch(name) or _MACRO_FAMILIES.fullmatch(name) else c_identifier(name)
        )
        while field != name and (field in variables or field in fields.values()):
            field += "_"
        fields[name] = field
    return fields


def _members(fields: Sequence[str]) -> str:
    return f"double {', '.join(fields)};" if fields else "char none;"


def _term(term: Term, places: Mapping[str, str]) -> str:
    match term:
        case Name(name):
            return f"point({places[name]})"
        case Number(value):
            return _enclosure(value)
        case Apply("^", (base, exponent)):
            return f"power({_term(base, places)}, {exponent_of(exponent)})"
        case Apply("neg" | "abs" as operator, (inner,)):
            return f"{'negate' if operator == 'neg' else 'absolute'}({_term(inner, places)})"
    return _folded(_FUNCTIONS[term.operator], [_term(argument, places) for argument in term.arguments])


def _folded(function: str, arguments: Sequence[str]) -> str:
    return reduce(lambda left, right: f"{function}({left}, {right})", arguments)


def _enclosure(value: Fraction) -> str:
    """In hexadecimal, which no compiler rounds."""
    near = to_float(value)
    low = near if near <= value else math.nextafter(near, -math.inf)
    high = near if near >= value else math.nextafter(near, math.inf)
    if math.isinf(low) or math.isinf(high):
        return "point(NAN)"
    if low == high:
        return f"point({value})" if value.denominator == 1 and abs(value) < 2**15 else f"point({low.hex()})"
    return f"between({low.hex()}, {high.hex()})"
