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
from bmc.hybrid.modelplex.error_search import FIRST_ROOM, LEAST_ROOM, ROUNDS
from bmc.output import c_comment, c_identifier
from encoders.hybrid.logic.formulas import names
from encoders.hybrid.logic.syntax import Apply, Name, Number, Term, post
from encoders.hybrid.logic.terms import exponent_of
from encoders.hybrid.logic.text import formula_text
from encoders.hybrid.modelplex.conditions import Condition, Group
from encoders.hybrid.modelplex.tolerance import Acceptance, Branch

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


def c_files(model: Model, monitor: Acceptance, remarks: Sequence[str], prefix: str) -> tuple[str, str]:
    """A header, and code that must follow it."""
    fields = _fields(model.variables)
    places = {name: f"parameters->{fields[name]}" for name in model.parameters}
    for name in model.state:
        places |= {name: f"before->{fields[name]}", post(name): f"after->{fields[name]}"}
    used = names(monitor.assumptions, monitor.monitor)
    finite = " && ".join(f"isfinite({place})" for name, place in places.items() if name in used) or "1"
    places = {name: f"s->{place}" for name, place in places.items()}
    functions = [_function("conditions", monitor.conditions, places)]
    body = ["const step s = {parameters, before, after};", f"if (!({finite}))"]
    body += ["    return condition(point(NAN), 0, 0);", "verdict v = conditions(&s, 0);"]
    if monitor.branches is not None:
        functions += _search(monitor.branches, places)
        calls = (
            f"fits(&s, near{k}, aims{k}, check{k}, {len(branch.unknowns)}, {len(branch.aims)})"
            for k, branch in enumerate(monitor.branches, 1)
        )
        body.append("if (v.accepted && !(" + ("\n        || ".join(calls) or "0") + "))")
        body.append("    v.accepted = 0, v.margin = fmin(v.margin, 0);")
    body.append("return v;")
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
    return header, _template("monitor.c.txt").substitute(
        prefix=prefix, signature=signature, functions="\n\n".join(functions), body=_indented(body)
    )


def _template(name: str) -> Template:
    return Template(files("bmc.hybrid.modelplex").joinpath(name).read_text("utf-8"))


def _indented(lines: Sequence[str]) -> str:
    return "\n".join(f"    {line}" for line in lines)


def _function(name: str, monitor: Group, places: Mapping[str, str]) -> str:
    labels = {condition: f"c{k}" for k, condition in enumerate(dict.fromkeys(monitor.leaves()), 1)}

    def verdict(part: Group | Condition) -> str:
        if isinstance(part, Condition):
            return labels[part]
        if not part.parts:
            return f"condition(point({0 if part.every else 'NAN'}), 0, 1)"
        return _folded("both" if part.every else "either", list(map(verdict, part.parts)))

    body = ["(void)s, (void)e;"]
    for c, label in labels.items():
        body.append(c_comment(formula_text(c.source)))
        body.append(f"verdict {label} = condition({_term(c.gap, places)}, {c.strict:d}, {c.selects:d});")
    body.append(f"return {verdict(monitor)};")
    return f"static verdict {name}(const step *s, const double *e)\n{{\n{_indented(body)}\n}}"


def _search(branches: Sequence[Branch], places: Mapping[str, str]) -> list[str]:
    """The search for errors, and the functions that it calls for each branch."""
    functions = [
        _template("error_search.c.txt").substitute(
            unknowns=max([1, *(len(branch.unknowns) for branch in branches)]),
            aims=max([1, *(len(branch.aims) for branch in branches)]),
            rounds=ROUNDS,
            first_room=FIRST_ROOM.hex(),
            least_room=LEAST_ROOM.hex(),
        )
    ]
    for k, branch in enumerate(branches, 1):
        inner = {**places, **{name: f"e[{j}]" for j, name in enumerate(branch.unknowns)}}
        body = ["(void)s, (void)e, (void)value, (void)width;"]
        for i, aim in enumerate(branch.aims):
            width = "INFINITY" if aim.width is None else to_float(aim.width).hex()
            body.append(f"value[{i}] = {_term(aim.term, inner)}.low, width[{i}] = {width};")
        head = f"static void aims{k}(const step *s, const double *e, double *value, double *width)"
        functions += [_function(f"near{k}", branch.near, places), _function(f"check{k}", branch.check, inner)]
        functions.append(f"{head}\n{{\n{_indented(body)}\n}}")
    return functions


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
