"""A sandbox in C99: straight-line code, with no loop, no recursion and no allocation."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from string import Template

from bmc.hybrid.modelplex.emit_c import Lines, c_header, fields_of, indented, template
from bmc.hybrid.sandbox.design import Design
from bmc.output import c_comment
from encoders.hybrid.logic.formulas import both, gap, gap_relation, negation
from encoders.hybrid.logic.syntax import TRUE, And, Compare, Formula, Name, Or, Term, post
from encoders.hybrid.logic.text import formula_text
from encoders.hybrid.modelplex.ways import given

_DECLARATIONS = Template("""\
/* UNMONITORED is the fallback's decision in a state that the model cannot reach, or within rounding of the
   border between two of the fallback's cases. */
typedef enum { ${prefix}_ACCEPTED, ${prefix}_OVERRULED, ${prefix}_UNMONITORED } ${prefix}_outcome;

/* `proposal` is a copy of `state` in which the controller has set its outputs: $outputs.
   `action` becomes the state to act on, and may be `state` or `proposal` itself. A value that the model
   computes is rounded to a double. */
${prefix}_outcome ${prefix}_sandbox_step(
    const ${prefix}_parameters *parameters, const ${prefix}_state *state,
    const ${prefix}_state *proposal, ${prefix}_state *action);

/* Whether `step` accepts the proposal. It never does if exact arithmetic on the same doubles would not. */
int ${prefix}_sandbox_monitor(
    const ${prefix}_parameters *parameters, const ${prefix}_state *state, const ${prefix}_state *proposal);

/* What `step` does in place of a proposal, for a cycle in which the controller gives none. */
${prefix}_outcome ${prefix}_sandbox_fallback(
    const ${prefix}_parameters *parameters, const ${prefix}_state *state, ${prefix}_state *action);""")
_TESTS = {">": "positive", ">=": "nonnegative", "=": "is_zero", "!=": "nonzero"}


def c_files(design: Design, remarks: Sequence[str], prefix: str) -> tuple[str, str]:
    """A header, and code that must follow it."""
    model, fields = design.model, fields_of(design.model.variables)
    outputs = ", ".join(fields[name] for name in design.outputs) or "none"
    header = c_header(
        model, remarks, prefix, "SANDBOX", _DECLARATIONS.substitute(prefix=prefix, outputs=outputs)
    )
    code = Template(files("bmc.hybrid.sandbox").joinpath("sandbox.c.txt").read_text("utf-8")).substitute(
        prefix=prefix, decide=_decide(design), fall_back=_fall_back(design)
    )
    return header, f"{template('balls.c.txt').template}\n{code}"


def _decide(design: Design) -> str:
    body = _Body(design)
    # A NaN among the readings that no decision uses is no change.
    unchanged = [
        f"((proposal->{field} == state->{field}) | (isnan(proposal->{field}) && isnan(state->{field})))"
        for field in (body.fields[name] for name in design.model.state if name not in design.outputs)
    ]
    allowed = body.flag(" & ".join([body.surely(design.model.assumptions), *unchanged]))
    taken = [
        body.flag(
            " & ".join([allowed, body.surely(both(*d.matches.values(), d.guard)), *body.finite(d.values)])
        )
        for d in design.decisions
    ]
    for flag, decision in reversed(list(zip(taken, design.decisions, strict=True))):
        body.set(flag, decision.values)
    return indented([*body.lines, f"return {' | '.join(taken) or f'0 & {allowed}'};"])


def _fall_back(design: Design) -> str:
    """Later assignments win: a case that is surely right, then one that may be, then the first."""
    body, cases = _Body(design), design.fallback
    finite = [body.flag(" & ".join(body.finite(case.values)) or "1") for case in cases]
    assumed = body.surely(design.model.assumptions)
    body.lines.append("int monitored = 0;")
    if cases[0].test != TRUE:
        body.set(finite[0], cases[0].values)
        for case, flag in reversed(list(zip(cases, finite, strict=True))):
            body.set(f"{flag} & !{body.surely(negation(case.test))}", case.values)
    for case, flag in reversed(list(zip(cases, finite, strict=True))):
        taken = body.flag(f"{flag} & {body.surely(case.test)}")
        body.set(taken, case.values)
        holds = f"{assumed} & !{body.surely(negation(case.proved))}"
        body.lines.append(f"monitored = {taken} ? {holds} : monitored;")
    read = [f"known({body.term(Name(name))})" for name in design.inputs]
    return indented([*body.lines, f"return {' & '.join(['monitored', *read])};"])


class _Body(Lines):
    def __init__(self, design: Design) -> None:
        model, self.fields = design.model, fields_of(design.model.variables)
        places = {name: f"parameters->{self.fields[name]}" for name in model.parameters}
        for name in model.state:
            field = self.fields[name]
            places |= {name: f"state->{field}", post(name): f"proposal->{field}", given(name): "1"}
        super().__init__(places)
        self._outputs = design.outputs
        self._truths: dict[Formula, str] = {}

    def flag(self, expression: str) -> str:
        self.lines.append(f"const int c{len(self.lines)} = {expression};")
        return f"c{len(self.lines) - 1}"

    def surely(self, formula: Formula) -> str:
        if formula not in self._truths:
            if isinstance(formula, Compare):
                self.lines.append(c_comment(formula_text(formula)))
                expression = f"{_TESTS[gap_relation(formula)]}({self.term(gap(formula))})"
            else:
                assert isinstance(formula, And | Or)
                sign, none = (" & ", "1") if isinstance(formula, And) else (" | ", "0")
                expression = sign.join([self.surely(part) for part in formula.parts]) or none
            self._truths[formula] = self.flag(expression)
        return self._truths[formula]

    def finite(self, values: Mapping[str, Term]) -> list[str]:
        return [f"known({self.term(value)})" for name, value in values.items() if value != Name(name)]

    def set(self, condition: str, values: Mapping[str, Term]) -> None:
        changes = [f"next->{self.fields[name]} = {self.term(values[name])}.middle;" for name in self._outputs]
        self.lines.append(f"if ({condition}) {{ {' '.join(changes)} }}")
