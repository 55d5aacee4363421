"""A monitor as a Python module. It computes with the standard library's fractions, so nothing is rounded."""

from collections.abc import Sequence
from importlib.resources import files
from string import Template

from bmc.hybrid.model import Model
from encoders.hybrid.logic.formulas import names
from encoders.hybrid.logic.syntax import Apply, Name, Number, Term, post
from encoders.hybrid.logic.terms import exponent_of
from encoders.hybrid.logic.text import formula_text
from encoders.hybrid.modelplex.conditions import Condition, Group, radius
from encoders.hybrid.modelplex.history import Tracking
from encoders.hybrid.modelplex.tolerance import Acceptance

_MODULE = Template('''$remarks
"""A runtime monitor. `before` and `after` map names to numbers, and `before` includes the parameters.

The arithmetic is exact. A float counts as the binary number that it is; a Decimal, a Fraction or a string
such as "0.1" counts as written. A step with an infinity or a NaN is rejected.
"""

$imports

PARAMETERS = $parameters
STATE = $state

_BEFORE = $before
_AFTER = $after
_INFINITY = float("inf")


def accepts(before, after):
    """Whether the monitor accepts the step."""
    return judge(before, after)[0]


def judge(before, after):
    """Whether it accepts the step, and the margin: how far the step is inside its bounds."""
    try:
        s = {name: Fraction(before[name]) for name in _BEFORE}
        s.update((name + "post", Fraction(after[name])) for name in _AFTER)
        both = (name for name in PARAMETERS if name in before and name in after)
        if any(Fraction(before[name]) != Fraction(after[name]) for name in both):
            return False, -_INFINITY
    except (ValueError, OverflowError):
        return False, -_INFINITY
    accepted, margin = _conditions(s)
    if accepted and _BRANCHES is not None and not any(_fits(s, *branch) for branch in _BRANCHES):
        return False, min(margin, 0)
    return accepted, margin


def _fits(s, near, unknowns, aims, widths, check):
    """Whether one choice of errors in the readings satisfies all of a branch."""
    def values(errors):
        return {**s, **dict(zip(unknowns, errors))}

    proposals = proposed_errors(lambda errors: aims(values(errors)), widths, len(unknowns))
    try:
        return near(s)[0] and any(check(values(errors))[0] for errors in proposals)
    except ZeroDivisionError:
        return False


$functions


_BRANCHES = $branches


def _condition(gap, strict, selects):
    try:
        value = gap()
    except ZeroDivisionError:
        return False, -_INFINITY
    true = value > 0 if strict else value >= 0
    return true, _INFINITY if true and selects else value


def _all(*parts):
    return min(parts, default=(True, _INFINITY))


def _any(*parts):
    return max(parts, default=(False, -_INFINITY))
''')


def python_file(model: Model, monitor: Acceptance, history: Tracking | None, remarks: Sequence[str]) -> str:
    used = names(monitor.assumptions, monitor.monitor)
    functions, branches = [_function("_conditions", monitor.conditions)], []
    for k, branch in enumerate(monitor.branches or (), 1):
        functions += [_function(f"_near{k}", branch.near), _function(f"_check{k}", branch.check)]
        aims = ", ".join(_term(aim.term) for aim in branch.aims)
        widths = [aim.width for aim in branch.aims]
        branches.append(f"    (_near{k}, {branch.unknowns}, lambda s: [{aims}], {widths}, _check{k}),\n")
    imports = "from fractions import Fraction"
    if monitor.branches is not None:
        source = files("bmc.hybrid.modelplex").joinpath("error_search.py").read_text("utf-8")
        imports = source[source.index("from collections") :].rstrip() + "\n"
    if history:
        imports += "\nfrom math import nextafter"
        functions += [_function(f"_case{k}", case.near) for k, case in enumerate(history.cases, 1)]
        functions.append(_history(history))
    return _MODULE.substitute(
        remarks=comments(remarks),
        parameters=model.parameters,
        state=model.state,
        before=tuple(name for name in model.variables if name in used),
        after=tuple(name for name in model.state if post(name) in used),
        imports=imports,
        functions="\n\n\n".join(functions),
        branches=None if monitor.branches is None else f"(\n{''.join(branches)})",
    )


def _history(history: Tracking) -> str:
    uncertain = (*history.errors, *history.unmeasured)
    radii = {symbol: Name(f"radius({symbol})") for name in uncertain for symbol in (name, post(name))}

    def ball(term: Term | None) -> str:
        return f"{_term(term)}, {_term(radius(term, radii))}" if term else "None, None"

    cases = []
    for k, case in enumerate(history.cases, 1):
        rules = (
            f"        ({name!r}, {rule.about!r}, lambda s: ({ball(rule.limit)}, {ball(rule.slope)})),\n"
            for name, rule in case.in_order(history.variables)
        )
        cases.append(f"    (_case{k}, [\n{''.join(rules)}    ]),\n")
    return (
        Template(files("bmc.hybrid.modelplex").joinpath("history.py.txt").read_text("utf-8"))
        .substitute(
            carried=history.variables,
            errors=dict(history.errors),
            read=sorted(history.readings),
            cases="".join(cases),
        )
        .rstrip()
    )


def comments(remarks: Sequence[str]) -> str:
    """A remark may hold an entry's name, which must not end the comment. The blank first lines keep it from
    being read as a declaration of the file's encoding."""
    return "\n".join(f"# {ascii(line)[1:-1]}".rstrip() for line in ("", "", *remarks))


def _function(name: str, monitor: Group) -> str:
    labels = {condition: f"c{k}" for k, condition in enumerate(dict.fromkeys(monitor.leaves()), 1)}

    def verdict(part: Group | Condition) -> str:
        if isinstance(part, Condition):
            return labels[part]
        return f"{'_all' if part.every else '_any'}({', '.join(map(verdict, part.parts))})"

    conditions = (
        f"    # {formula_text(c.source)}\n"
        f"    {label} = _condition(lambda: {_term(c.gap)}, strict={c.strict}, selects={c.selects})\n"
        for c, label in labels.items()
    )
    return f"def {name}(s):\n{''.join(conditions)}    return {verdict(monitor)}"


def _term(term: Term) -> str:
    match term:
        case Name(name):
            return f"s[{name!r}]"
        case Number(value):
            return f"Fraction({value.numerator}, {value.denominator})"
        case Apply("neg", (inner,)):
            return f"-{_operand(inner)}"
        case Apply("^", (base, exponent)):
            return f"{_operand(base)} ** {exponent_of(exponent)}"
        case Apply("+" | "*" | "/" as sign, arguments):
            return f" {sign} ".join(map(_operand, arguments))
    return f"{term.operator}({', '.join(map(_term, term.arguments))})"


def _operand(term: Term) -> str:
    infix = isinstance(term, Apply) and term.operator not in ("abs", "min", "max")
    return f"({_term(term)})" if infix else _term(term)
