"""A monitor in C99. It bounds the rounding of each term, which can then only ever reject a step."""

import math
import re
import zlib
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import reduce
from importlib.resources import files
from string import Template

from bmc.hybrid.language.numbers import to_float
from bmc.hybrid.model import Model
from bmc.hybrid.modelplex.error_search import FIRST_ROOM, LEAST_ROOM, ROUNDS
from bmc.output import c_comment, c_identifier
from encoders.hybrid.logic.formulas import names
from encoders.hybrid.logic.syntax import Apply, Name, Number, Term, post
from encoders.hybrid.logic.terms import exponent_of
from encoders.hybrid.logic.text import formula_text
from encoders.hybrid.modelplex.conditions import Condition, Group
from encoders.hybrid.modelplex.history import Tracking
from encoders.hybrid.modelplex.tolerance import Acceptance, Branch

_FUNCTIONS = {
    "+": "add",
    "*": "multiply",
    "/": "divide",
    "min": "minimum",
    "max": "maximum",
    "neg": "negate",
    "abs": "absolute",
}
_MACROS = re.compile(r"NAN|INFINITY|NULL|EOF|I|errno|linux|unix|i386|asm|typeof|math_errhandling|DECIMAL_DIG")
_MACRO_FAMILIES = re.compile(r"(M|FP|FLT|DBL|LDBL|HUGE|MATH)_\w*[^_]")
_HEADER = Template("""$remarks

#ifndef ${prefix}_${kind}_H
#define ${prefix}_${kind}_H

#ifdef __cplusplus
extern "C" {
#endif

/* A model's monitor and its sandbox share these. */
#ifndef ${prefix}_TYPES_$shape
#define ${prefix}_TYPES_$shape
typedef struct { $parameters } ${prefix}_parameters;
typedef struct { $state } ${prefix}_state;
#endif

$declarations

#ifdef __cplusplus
}
#endif

#endif
""")
_DECLARATIONS = Template("""/* `margin` is at most the true one: how far the step is inside its bounds. */
typedef struct { int accepted; double margin; } ${prefix}_verdict;

/* Never accepts a step that exact arithmetic on the same doubles rejects. Link with -lm. */
$signature;""")
_HISTORY = Template("""

/* The least and the greatest true value of each uncertain variable, by the steps so far. */
typedef struct { double low, high; } ${prefix}_range;
typedef struct { ${prefix}_range $ranges; } ${prefix}_history;

/* As the monitor, but it also rejects a step that cannot follow those since the start, such as one more of a
   slow drift. `before` is the last call's `after`. After a rejected step the history starts afresh. */
void ${prefix}_history_start(${prefix}_history *history);
${prefix}_verdict ${prefix}_history_step(
    ${prefix}_history *history, const ${prefix}_parameters *parameters,
    const ${prefix}_state *before, const ${prefix}_state *after);""")


class Lines:
    """Statements that compute terms, each only once."""

    def __init__(self, places: Mapping[str, str], balls: Mapping[str, str] | None = None) -> None:
        """Each symbol is a double at one of the `places`, unless it is one of the `balls`."""
        self.lines: list[str] = []
        self._places = {**{name: f"point({place})" for name, place in places.items()}, **(balls or {})}
        self._labels: dict[Term, str] = {}

    def term(self, term: Term) -> str:
        if isinstance(term, Number):
            return _enclosure(term.value)
        if term not in self._labels:
            expression = self._places[term.name] if isinstance(term, Name) else self._applied(term)
            self._labels[term] = f"t{len(self._labels)}"
            self.lines.append(f"const ball {self._labels[term]} = {expression};")
        return self._labels[term]

    def _applied(self, term: Apply) -> str:
        if term.operator == "^":
            return _folded("multiply", [self.term(term.arguments[0])] * exponent_of(term.arguments[1]))
        parts = [self.term(argument) for argument in term.arguments]
        function = _FUNCTIONS[term.operator]
        return _folded(function, parts) if len(parts) > 1 else f"{function}({parts[0]})"


def c_header(model: Model, remarks: Sequence[str], prefix: str, kind: str, declarations: str) -> str:
    fields = fields_of(model.variables)
    parameters, state = (
        _members([fields[name] for name in part]) for part in (model.parameters, model.state)
    )
    return _HEADER.substitute(
        remarks="\n".join(c_comment(line) if line else "" for line in remarks),
        prefix=prefix,
        kind=kind,
        # Two headers whose fields differ must clash, and not share the first one's layout.
        shape=f"{zlib.crc32((parameters + state).encode()):08X}",
        parameters=parameters,
        state=state,
        declarations=declarations,
    )


def c_files(
    model: Model, monitor: Acceptance, history: Tracking | None, remarks: Sequence[str], prefix: str
) -> tuple[str, str]:
    """A header, and code that must follow it."""
    fields = fields_of(model.variables)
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
    declarations = _DECLARATIONS.substitute(prefix=prefix, signature=signature)
    code = template("monitor.c.txt").substitute(
        prefix=prefix, signature=signature, functions="\n\n".join(functions), body=indented(body)
    )
    if history:
        ranges = ", ".join(fields[name] for name in history.variables)
        declarations += _HISTORY.substitute(prefix=prefix, ranges=ranges)
        code += f"\n{_history(history, fields, places, prefix)}"
    return c_header(
        model, remarks, prefix, "MONITOR", declarations
    ), f"{template('balls.c.txt').template}\n{code}"


def template(name: str) -> Template:
    return Template(files("bmc.hybrid.modelplex").joinpath(name).read_text("utf-8"))


def indented(lines: Sequence[str]) -> str:
    return "\n".join(f"    {line}" for line in lines)


def _function(name: str, monitor: Group, places: Mapping[str, str]) -> str:
    labels = {condition: f"c{k}" for k, condition in enumerate(dict.fromkeys(monitor.leaves()), 1)}

    def verdict(part: Group | Condition) -> str:
        if isinstance(part, Condition):
            return labels[part]
        if not part.parts:
            return f"condition(point({0 if part.every else 'NAN'}), 0, 1)"
        return _folded("both" if part.every else "either", list(map(verdict, part.parts)))

    lines = Lines(places)
    body = lines.lines
    body.append("(void)s, (void)e;")
    for c, label in labels.items():
        body.append(c_comment(formula_text(c.source)))
        body.append(f"verdict {label} = condition({lines.term(c.gap)}, {c.strict:d}, {c.selects:d});")
    body.append(f"return {verdict(monitor)};")
    return f"static verdict {name}(const step *s, const double *e)\n{{\n{indented(body)}\n}}"


def _search(branches: Sequence[Branch], places: Mapping[str, str]) -> list[str]:
    """The search for errors, and the functions that it calls for each branch."""
    functions = [
        template("error_search.c.txt").substitute(
            unknowns=max([1, *(len(branch.unknowns) for branch in branches)]),
            aims=max([1, *(len(branch.aims) for branch in branches)]),
            rounds=ROUNDS,
            first_room=FIRST_ROOM.hex(),
            least_room=LEAST_ROOM.hex(),
        )
    ]
    for k, branch in enumerate(branches, 1):
        inner = {**places, **{name: f"e[{j}]" for j, name in enumerate(branch.unknowns)}}
        lines = Lines(inner)
        body = lines.lines
        body.append("(void)s, (void)e, (void)value, (void)width;")
        for i, aim in enumerate(branch.aims):
            width = "INFINITY" if aim.width is None else to_float(aim.width).hex()
            body.append(f"value[{i}] = {lines.term(aim.term)}.middle, width[{i}] = {width};")
        head = f"static void aims{k}(const step *s, const double *e, double *value, double *width)"
        functions += [_function(f"near{k}", branch.near, places), _function(f"check{k}", branch.check, inner)]
        functions.append(f"{head}\n{{\n{indented(body)}\n}}")
    return functions


def _history(history: Tracking, fields: Mapping[str, str], places: Mapping[str, str], prefix: str) -> str:
    slots = {name: f"before[{k}]" for k, name in enumerate(history.variables)}
    slots |= {post(name): f"after[{k}]" for k, name in enumerate(history.variables)}
    noisy = {
        symbol: f"around({places[symbol]}, {math.nextafter(to_float(error), math.inf).hex()})"
        for name, error in history.errors.items()
        for symbol in (name, post(name))
    }
    balls = noisy | {symbol: f"enclosing(r.{slot})" for symbol, slot in slots.items()}
    functions, body = [], []
    for k, name in enumerate(history.variables):
        body.append(f"r.before[{k}] = history->{fields[name]}, r.after[{k}] = ANY, hull[{k}] = NONE;")
        body += (f"pin(&r.{slots[s]}, {noisy[s]});" for s in (name, post(name)) if s in noisy)
    for k, case in enumerate(history.cases, 1):
        steps = ["(void)s;"]
        for name, rule in case.in_order(history.variables):
            lines, end = Lines(places, balls), f"&r.{slots[name if rule.about == 'before' else post(name)]}"
            target, limit = "&change" if rule.about == "change" else end, lines.term(rule.limit)
            slope = rule.slope and lines.term(rule.slope)
            block = [
                *lines.lines,
                f"narrow({target}, {limit}, {slope});" if slope else f"pin({target}, {limit});",
            ]
            if rule.about == "change":
                block = [
                    "range change = {-INFINITY, INFINITY};",
                    *block,
                    f"shift({end}, r.{slots[name]}, change);",
                ]
            steps += ["{", *(f"    {line}" for line in block), "}"]
        steps.append(f"return case{k}(s, 0).accepted && join(hull, &r);")
        functions.append(_function(f"case{k}", case.near, places))
        functions.append(
            f"static int follow{k}(const step *s, ranges r, range *hull)\n{{\n{indented(steps)}\n}}"
        )
        body.append(f"possible |= follow{k}(s, r, hull);")
    body += (f"history->{fields[name]} = hull[{k}];" for k, name in enumerate(history.variables))
    return template("history.c.txt").substitute(
        prefix=prefix,
        count=len(history.variables),
        functions="\n\n".join(functions),
        start=indented([f"history->{fields[name]} = ANY;" for name in history.variables]),
        body=indented(body),
    )


def fields_of(variables: Sequence[str]) -> dict[str, str]:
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


def _folded(function: str, arguments: Sequence[str]) -> str:
    return reduce(lambda left, right: f"{function}({left}, {right})", arguments)


def _enclosure(value: Fraction) -> str:
    """In hexadecimal, which no compiler rounds."""
    near = to_float(value)
    if math.isinf(near):
        return "point(NAN)"
    if near != value:
        return f"around({near.hex()}, {math.ulp(near).hex()})"
    return f"point({value})" if value.denominator == 1 and abs(value) < 2**15 else f"point({near.hex()})"
