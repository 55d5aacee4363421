"""The header and the source of a controller. The plant of a closed loop is not written."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bmc.controller.c import helpers
from bmc.controller.c.domain import Condition, Flag, Statements
from bmc.controller.c.expressions import (
    FLOATS,
    WIDE,
    Body,
    Expression,
    Unwritable,
    identifier,
    literal,
    type_of,
    widest,
)
from bmc.controller.c.sums import SHORTEST_LOOP
from bmc.output import c_comment, c_identifier
from encoders.controller.datapath import Datapath, Input
from encoders.controller.domains.intervals import span_of
from encoders.controller.formats import Exact, Float, Format, Overflow
from encoders.controller.step import step

_STRICT_FLOATS = """\
/* Each operation rounds once, to its own type. The compiler may not fuse, widen or reorder any. */
#if defined(__FAST_MATH__) || (FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 16){short_double}
#error "this needs IEEE 754 arithmetic in each type's own precision, without -ffast-math"
#endif
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off")
#else
#pragma STDC FP_CONTRACT OFF
#endif"""


@dataclass(frozen=True)
class Program:
    stem: str
    """Of the files' names."""
    datapath: Datapath
    decimation: int = 1
    name: str | None = None
    """What the names in C start with. By default the stem."""

    @cached_property
    def prefix(self) -> str:
        return c_identifier(self.name or self.stem)

    @cached_property
    def inputs(self) -> list[str]:
        """In a closed loop, the references and then what is read from the plant."""
        readings = [node.name for node in self.datapath.nodes if self.datapath.is_reading(node)]
        return [entry.name for entry in self.datapath.inputs] + sorted(
            readings, key=lambda name: (len(name), name)
        )

    @cached_property
    def outputs(self) -> list[str]:
        if not self.datapath.has_plant:
            return list(self.datapath.outputs)
        count = sum(bool(re.fullmatch(r"control\d+", node.name)) for node in self.datapath.nodes)
        return [f"control{number}" for number in range(1, count + 1)]

    @cached_property
    def controller(self) -> Datapath:
        """The datapath without its plant. An input may be any value of its type."""
        datapath, types = self.datapath, self.datapath.types
        return replace(
            datapath,
            inputs=tuple(Input(name, types[name], *span_of(types[name])) for name in self.inputs),
            delays=tuple(delay for delay in datapath.delays if not delay.exact),
            nodes=tuple(
                node
                for node in datapath.nodes
                if not (isinstance(node.type, Exact) or datapath.is_reading(node))
            ),
            outputs=tuple(self.outputs),
        )

    @cached_property
    def _lines(self) -> dict[str, int]:
        """The signals whose past is long enough to be an array, each with the length."""
        lengths = Counter(origin for origin, _ in self.controller.ages.values())
        return {origin: length for origin, length in lengths.items() if length >= SHORTEST_LOOP}

    @cached_property
    def members(self) -> dict[str, Expression]:
        """For each delay, its place in the state."""
        found = {}
        for delay in self.controller.delays:
            origin, age = self.controller.ages[delay.name]
            tap = (f"state->{identifier(origin)}_past", age - 1) if origin in self._lines else None
            text = f"{tap[0]}[{tap[1]}]" if tap else f"state->{identifier(delay.name)}"
            found[delay.name] = Expression(
                text, self._stored(delay.name), span_of(delay.type), is_plain=True, signal=delay.name, tap=tap
            )
        return found

    def _stored(self, signal: str) -> str:
        if (kind := type_of(self.datapath.types[signal])) == WIDE:
            raise Unwritable(f"no integer of C holds {signal}, which is {self.datapath.types[signal]}")
        return kind

    @cached_property
    def word_type(self) -> str:
        """It holds the common format, and every input and output."""
        arithmetic = self.datapath.arithmetic
        if arithmetic.floating:
            return type_of(arithmetic.floating)
        return widest(type_of(arithmetic.signal), *map(self._stored, self.inputs + self.outputs))

    def port_type(self, signals: Sequence[str]) -> str:
        """Of the array for the inputs or the outputs. Among floats, a word is passed as a whole float."""
        layouts = {name: self.datapath.types[name] for name in signals}
        if self.word_type not in FLOATS:
            return self.word_type
        if not any(isinstance(layout, Float) for layout in layouts.values()):
            return widest(*map(self._stored, signals))
        for name, layout in layouts.items():
            if isinstance(layout, Format) and layout.most >= 2 ** FLOATS[self.word_type].precision:
                raise Unwritable(
                    f"{name} is passed beside floats, and no {self.word_type} holds its {layout}"
                )
        return self.word_type

    def _prototype(self, function: str) -> str:
        name = self.prefix
        if function == "init":
            return f"void {name}_init({name}_state *state)"
        return f"int {name}_{function}({name}_state *state, const {name}_input *input, {name}_output *output)"

    def header(self, description: list[str]) -> str:
        name, macro = self.prefix, self.prefix.upper()
        decimate = [
            c_comment(f"Computes {macro}_DECIMATION samples, and gives the last one's outputs."),
            c_comment(
                "It takes the inputs of each sample in turn. Outputs that are dropped are not computed."
            ),
            f"{self._prototype('decimate')};",
            "",
        ]
        return joined(
            *map(c_comment, description),
            f"#ifndef {macro}_CONTROLLER_H",
            f"#define {macro}_CONTROLLER_H",
            "",
            "#include <stdint.h>",
            "",
            f"#define {macro}_INPUTS {len(self.inputs)} {c_comment(', '.join(self.inputs))}",
            f"#define {macro}_OUTPUTS {len(self.outputs)} {c_comment(', '.join(self.outputs))}",
            *[f"#define {macro}_DECIMATION {self.decimation}"] * (self.decimation > 1),
            *self._scales(),
            "",
            f"typedef {self.word_type} {name}_word;",
            *(
                f"typedef {f'{name}_word' if kind == self.word_type else kind} {name}_{port};"
                for port, signals in (("input", self.inputs), ("output", self.outputs))
                for kind in [self.port_type(signals)]
            ),
            "",
            "typedef struct {",
            *indented(list(self._declared_members()) or ["char none; /* C has no empty struct. */"]),
            f"}} {name}_state;",
            "",
            *_for_cpp('extern "C" {'),
            "",
            f"{self._prototype('init')};",
            "",
            "/* Computes one sample. Returns 1 if anything overflowed, and otherwise 0. */",
            f"{self._prototype('step')};",
            "",
            *decimate * (self.decimation > 1),
            *_for_cpp("}"),
            "",
            "#endif",
        )

    def _scales(self) -> Iterator[str]:
        """One for all only if it is true of all, so that code which assumes so does not compile otherwise."""
        types, macro = self.datapath.types, self.prefix.upper()
        words = {name: own for name in self.inputs + self.outputs if isinstance(own := types[name], Format)}
        if not words:
            return
        yield from ("", "/* A word is a value times 2^FRAC_BITS. */")
        points = {layout.frac_bits for layout in words.values()}
        if len(points) == 1 and not self.datapath.has_floats:
            yield f"#define {macro}_FRAC_BITS {_parenthesized(*points)}"
        for name, layout in words.items():
            ends = c_comment(f"{layout}: words from {layout.least} to {layout.most}")
            defined = f"{macro}_{identifier(name).upper()}_FRAC_BITS"
            yield f"#define {defined} {_parenthesized(layout.frac_bits)} {ends}"

    def _declared_members(self) -> Iterator[str]:
        for delay in self.controller.delays:
            member, (origin, age) = self.members[delay.name], self.controller.ages[delay.name]
            name, remark = member.text.removeprefix("state->"), str(delay.type)
            if member.tap:
                name, remark = f"{name.partition('[')[0]}[{self._lines[origin]}]", f"{remark}, latest first"
            if not member.tap or age == 1:
                yield f"{member.type} {name}; {c_comment(remark)}"

    def source(self) -> str:
        bodies = [self._body(self.controller)]
        functions = [self._init(), _function(self._prototype("step"), bodies[0].lines())]
        if self.decimation > 1:
            bodies.append(self._body(_without_outputs(self.controller)))
            functions += self._decimator(bodies[1])
        code = "\n".join(functions)
        tables = {name: text for body in bodies for name, text in body.tables.items() if f"{name}[" in code}
        includes = [c_comment(f"Written by bmc; see {self.stem}.h."), f'#include "{self.stem}.h"']
        if self.datapath.has_floats:
            short_double = " || DBL_MANT_DIG != 53" * (self.word_type == "double" or "exactly(" in code)
            includes += ["", "#include <float.h>", "#include <math.h>", ""]
            includes.append(_STRICT_FLOATS.format(short_double=short_double))
        needed = helpers.definitions(code, max(body.wide_bits for body in bodies))
        return "\n\n".join(["\n".join(includes), *needed, *tables.values(), *functions]) + "\n"

    def _init(self) -> str:
        lines = []
        for delay, start in zip(self.controller.delays, self.controller.initial_state, strict=True):
            if not (member := self.members[delay.name]).tap:
                lines.append(f"{member.text} = {literal(start, member.type)};")
        for origin, length in self._lines.items():
            lines += [f"for (int i = 0; i < {length}; i++)", f"    state->{identifier(origin)}_past[i] = 0;"]
        return _function(self._prototype("init"), lines or ["state->none = 0;"])

    def _body(self, datapath: Datapath) -> Body:
        body = Body()
        domain = Statements(body)
        body.begin()
        body.add(None, ["int overflow = 0;"])
        inputs = [self._input(domain, index) for index in range(len(self.inputs))]
        result = step(datapath, domain, list(self.members.values()), inputs)
        for name, flag in result.faults.items():
            domain.paragraphs[name].blocks.append((None, _reported(flag)))
        values = {name: value for name, value in result.values.items() if isinstance(value, Expression)}
        kind = self.port_type(self.outputs)
        body.begin()
        # The oldest first, so that no delay is overwritten before the next one has its value.
        for delay in sorted(datapath.delays, key=lambda delay: -datapath.ages[delay.name][1]):
            member, (origin, age) = self.members[delay.name], datapath.ages[delay.name]
            if not member.tap or age == 1:
                body.add(None, [f"{member.text} = {values[delay.source].text};"])
            elif age == self._lines[origin]:
                line = member.tap[0]
                body.add(None, [f"for (int i = {age - 1}; i > 0; i--)", f"    {line}[i] = {line}[i - 1];"])
        for index, name in enumerate(datapath.outputs):
            value = values[name].to(kind) if kind in FLOATS else values[name]
            body.add(None, [f"output[{index}] = {value.text};"])
        unused = [] if datapath.delays else ["(void)state;"]
        unused += [] if any("input[" in line for line in body.lines()) else ["(void)input;"]
        body.add(None, [*unused, "return overflow;"])
        return body

    def _input(self, domain: Statements, index: int) -> Expression:
        """One that the C type holds but the format does not is saturated, and counts as an overflow."""
        signal, kind, body = self.inputs[index], self.port_type(self.inputs), domain.body
        layout, name, text = self.datapath.types[signal], identifier(signal), f"input[{index}]"
        lost: Flag = False
        if not isinstance(layout, Format):
            value = body.declare(name, Expression(text, kind))
        elif kind in FLOATS:
            least, most = (literal(end, kind) for end in span_of(layout))
            whole = f"({type_of(layout)})({text} > {most} ? {most} : {text} >= {least} ? {text} : {least})"
            value = body.declare(name, Expression(whole, type_of(layout), span_of(layout)))
            lost = Condition((f"{value.to(kind).text} != {text}",))
        else:
            any_word = span_of(Format(int(kind.removeprefix("int").removesuffix("_t")), 0))
            given = Expression(text, kind, any_word, is_plain=True)
            if any_word == span_of(layout):
                value = body.declare(name, given)
            else:
                value, lost = domain.fitted(name, given, layout, Overflow.SATURATE)
        body.add(None, _reported(lost))
        return replace(value, signal=signal)

    def _decimator(self, skipping: Body) -> list[str]:
        name, macro = self.prefix, self.prefix.upper()
        head = f"static int skip_output({name}_state *state, const {name}_input *input)"
        lines = [
            "int overflow = 0;",
            f"for (int k = 1; k < {macro}_DECIMATION; k++, input += {macro}_INPUTS)",
            "    overflow |= skip_output(state, input);",
            f"return overflow | {name}_step(state, input, output);",
        ]
        return [_function(head, skipping.lines()), _function(self._prototype("decimate"), lines)]


def _without_outputs(datapath: Datapath) -> Datapath:
    """With only the nodes that the next state needs."""
    needed = set(datapath.sources)
    for node in reversed(datapath.nodes):
        needed.update(node.operands if node.name in needed else ())
    return replace(datapath, nodes=tuple(node for node in datapath.nodes if node.name in needed), outputs=())


def _reported(flag: Flag) -> list[str]:
    if isinstance(flag, bool):
        return ["overflow = 1;"] * flag
    return [f"overflow |= {alternative};" for alternative in flag.alternatives]


def _parenthesized(number: int) -> str:
    return f"({number})" if number < 0 else str(number)


def _function(head: str, lines: Sequence[str]) -> str:
    return "\n".join([head, "{", *indented(lines), "}"])


def _for_cpp(line: str) -> list[str]:
    return ["#ifdef __cplusplus", line, "#endif"]


def indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}".rstrip() for line in lines]


def joined(*lines: str) -> str:
    return "\n".join(lines) + "\n"
