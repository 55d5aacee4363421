"""A C program that runs a counterexample through the emitted controller, and exits with 1 if it fails."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from string import Template

from bmc.controller.c.expressions import FLOATS, literal
from bmc.controller.c.program import Program
from bmc.controller.explain.runs import cycle_length, start_state, stimulus
from bmc.controller.semantics.run import Run
from bmc.output import c_comment
from bmc.result import Result, Verdict
from encoders.controller.formats import Exact, Float, NumberType, Rounding
from encoders.controller.simulate import State

_MAIN = Template("""\
$comments
#include <math.h>
#include <stdio.h>

#include "$stem.h"

#define SAMPLES $samples
#define INPUTS ${macro}_INPUTS
#define OUTPUTS ${macro}_OUTPUTS

$tables

int main(void)
{
    ${name}_state state;
    ${name}_output output[OUTPUTS];
    int differs = 0, fails = 0;
$before
    for (long k = 0; k < SAMPLES; k++) {$each
        const int overflow = ${name}_step(&state, inputs[k], output);
        printf("%ld:", k);
        for (int i = 0; i < OUTPUTS; i++) {
            printf(" $format", ($printed)output[i]);
            if (output[i] != recorded[k][i]$unless_nan) {
                printf(" (recorded: $format)", ($printed)recorded[k][i]);
                differs = 1;
            }$per_output
        }
        puts(overflow ? " overflow" : "");$per_sample
    }$after
    puts(fails ? "the failure reproduces" : differs ? "the run differs from the recorded one" : "no failure");
    return fails ? 1 : differs ? 2 : 0;
}
""")


@dataclass(frozen=True)
class _Judge:
    """The statements that set `fails`, by where in `main` they go."""

    explanation: str
    tables: Sequence[str] = ()
    before: Sequence[str] = ()
    each: Sequence[str] = ()
    per_output: Sequence[str] = ()
    per_sample: Sequence[str] = ()
    after: Sequence[str] = ()


def harness(program: Program, result: Result, limit: Fraction | None, bound: int) -> str:
    datapath, name = program.datapath, program.prefix
    traces = {trace.name: trace for trace in result.traces}
    lead_in = list(stimulus(datapath, traces["run"], result.evidence)) if "run" in traces else []
    cycle = (
        [[0] * len(datapath.inputs)] * cycle_length(traces["cycle"], result.evidence)
        if "cycle" in traces
        else []
    )
    start = start_state(datapath, traces["cycle"], plant=result.evidence) if cycle and not lead_in else None
    step = [[entry.most if entry.most >= -entry.least else entry.least for entry in datapath.inputs]] * max(
        1, bound
    )
    run = Run(datapath, lead_in + cycle or step, start)
    judge = _judge(program, result, run, limit, len(lead_in))

    def words(names: Sequence[str]) -> list[list[int]]:
        columns = run.columns(names)
        return [[columns[name].values[k] for name in names] for k in range(len(run))]

    def indented(lines: Sequence[str], depth: int) -> str:
        return "".join(f"\n{'    ' * depth}{line}" for line in lines)

    comments = [
        f"Written by bmc. {result.property}: {result.summary}",
        judge.explanation,
        "Exit status: 1 if the failure reproduces; else 2 if an output is not the recorded one; else 0.",
    ]
    tables = [
        _table(program, "inputs", "input", words(program.inputs)),
        _table(program, "recorded", "output", words(program.outputs)),
        *judge.tables,
    ]
    floating = FLOATS.get(program.port_type(program.outputs))
    return _MAIN.substitute(
        format=f"%.{floating.decimal_digits}g" if floating else "%lld",
        printed="double" if floating else "long long",
        unless_nan=" && !(isnan(output[i]) && isnan(recorded[k][i]))" if floating else "",
        comments="\n".join(map(c_comment, comments)),
        stem=program.stem,
        name=name,
        macro=name.upper(),
        samples=len(run),
        tables="\n\n".join(tables),
        before=indented([f"{name}_init(&state);", *_set_state(program, start), *judge.before], 1),
        each=indented(judge.each, 2),
        per_output=indented(judge.per_output, 3),
        per_sample=indented(judge.per_sample, 2),
        after=indented(judge.after, 1),
    )


def _table(program: Program, name: str, port: str, rows: Iterable[Sequence[int | Fraction]]) -> str:
    kind = program.port_type(program.inputs if port == "input" else program.outputs)
    lines = "".join(f"    {{{', '.join(literal(value, kind) for value in row)}}},\n" for row in rows)
    return f"static const {program.prefix}_{port} {name}[SAMPLES][{port.upper()}S] = {{\n{lines}}};"


def _set_state(program: Program, start: State | None) -> list[str]:
    pairs = zip(program.datapath.delays, start or (), strict=False)
    values = (
        (program.members[d.name], Fraction(x.numerator, x.denominator)) for d, x in pairs if not d.exact
    )
    return [f"{member.text.replace('->', '.')} = {literal(x, member.type)};" for member, x in values]


def _judge(program: Program, result: Result, run: Run, limit: Fraction | None, lead_in: int) -> _Judge:
    if result.verdict is not Verdict.VIOLATED:
        return _Judge("This run breaks no limit, so its outputs are only compared.")
    if program.datapath.has_plant or not result.traces:
        explanation = (
            "The plant's part is taken from the record, so the same outputs mean the same failure."
            if result.traces
            else "The fault is in the coefficients. The same response to a step means the same coefficients."
        )
        return _Judge(explanation, after=["fails = !differs;"])
    if result.property not in ("overflow", "limit-cycle", "quantization-error"):
        return _Judge(
            "The recorded outputs leave their limits, so the same outputs do.", after=["fails = !differs;"]
        )
    if result.property == "overflow":
        return _Judge("It fails if anything wraps or saturates.", per_sample=["fails |= overflow;"])
    if result.property == "limit-cycle":
        members = [member.text.removeprefix("state->") for member in program.members.values()]
        return _Judge(
            f"It fails if the state at sample {lead_in} is not zero, and comes back at the end.",
            before=[f"{program.prefix}_state first = state;"],
            each=[f"if (k == {lead_in})", "    first = state;"],
            after=[
                *(f"fails |= first.{member} != 0;" for member in members),
                *(f"fails &= first.{member} == state.{member};" for member in members),
            ],
        )
    assert limit is not None
    ideal = [(program.datapath.types[name], y) for name, y in run.ideal.columns(program.outputs).items()]
    ranges = [
        [_allowed(layout, Fraction(y.values[k], y.scale), limit) for layout, y in ideal]
        for k in range(len(run))
    ]
    return _Judge(
        "It fails if an output is further from the ideal one than the limit: outside lowest to highest.",
        tables=[
            _table(program, name, "output", ([ends[side] for ends in row] for row in ranges))
            for side, name in enumerate(("lowest", "highest"))
        ],
        per_output=["fails |= !(lowest[k][i] <= output[i] && output[i] <= highest[k][i]);"],
    )


def _allowed(layout: NumberType, ideal: Fraction, limit: Fraction) -> tuple[int | Fraction, int | Fraction]:
    """What an output may hold within the limit of the ideal value; the ends are crossed if there is none."""
    assert not isinstance(layout, Exact)

    def down(value: Fraction) -> int | Fraction:
        return layout.rounded(value, Rounding.FLOOR) if isinstance(layout, Float) else math.floor(value)

    low = max(layout.least, -down(limit / layout.step - ideal))
    high = min(layout.most, down(ideal + limit / layout.step))
    return (low, high) if low <= high else (layout.most, layout.least)
