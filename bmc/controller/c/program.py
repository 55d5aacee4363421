"""The header and the source of a controller. The plant of a closed loop is not written."""

import re
from dataclasses import dataclass
from functools import cached_property

from bmc.controller.c.arithmetic import Sums
from bmc.controller.c.integers import literal, standard_type
from bmc.controller.explain.numbers import brief
from bmc.output import c_comment, c_identifier
from encoders.controller.datapath import Constant, Datapath, Delay


def identifier(signal: str) -> str:
    return c_identifier(re.sub(r"\[-(\d+)\]", r"_ago\1", signal).replace("'", "_next"))


@dataclass(frozen=True)
class Program:
    stem: str
    """Of the files' names."""
    datapath: Datapath

    @cached_property
    def prefix(self) -> str:
        return c_identifier(self.stem)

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
    def delays(self) -> list[Delay]:
        return [delay for delay in self.datapath.delays if not delay.exact]

    @cached_property
    def _prototypes(self) -> tuple[str, str]:
        name = self.prefix
        return (
            f"void {name}_init({name}_state *state)",
            f"int {name}_step({name}_state *state, const {name}_word *input, {name}_word *output)",
        )

    def header(self, description: list[str]) -> str:
        name, macro, signal = self.prefix, self.prefix.upper(), self.datapath.arithmetic.signal
        members = [f"    {name}_word {identifier(delay.name)};" for delay in self.delays]
        return _lines(
            *map(c_comment, description),
            f"#ifndef {macro}_CONTROLLER_H",
            f"#define {macro}_CONTROLLER_H",
            "",
            "#include <stdint.h>",
            "",
            f"#define {macro}_INPUTS {len(self.inputs)} {c_comment(', '.join(self.inputs))}",
            f"#define {macro}_OUTPUTS {len(self.outputs)} {c_comment(', '.join(self.outputs))}",
            f"#define {macro}_FRAC_BITS {signal.frac_bits}",
            "",
            c_comment(f"A value times 2^{signal.frac_bits}, from {signal.least} to {signal.most}."),
            f"typedef {standard_type(signal.bits)} {name}_word;",
            "",
            "typedef struct {",
            *(members or ["    char none; /* C has no empty struct. */"]),
            f"}} {name}_state;",
            "",
            *_for_cpp('extern "C" {'),
            "",
            f"{self._prototypes[0]};",
            "",
            "/* Computes one sample. Returns 1 if anything wrapped or saturated, and otherwise 0. */",
            f"{self._prototypes[1]};",
            "",
            *_for_cpp("}"),
            "",
            "#endif",
        )

    def source(self) -> str:
        sums, signal = Sums(self.datapath, f"{self.prefix}_word"), self.datapath.arithmetic.signal
        start = [
            f"    state->{identifier(delay.name)} = {literal(signal.nearest(delay.initial.value))};"
            for delay in self.delays
        ]
        body = _lines(self._prototypes[1], "{", *(f"    {line}".rstrip() for line in self._step(sums)), "}")
        return (
            _lines(
                c_comment(f"Written by bmc; see {self.stem}.h."),
                f'#include "{self.stem}.h"',
                "",
                sums.integers.declaration,
                "",
                *(f"{definition}\n" for definition in sums.definitions(body)),
                self._prototypes[0],
                "{",
                *(start or ["    state->none = 0;"]),
                "}",
                "",
            )
            + body
        )

    def _step(self, sums: Sums) -> list[str]:
        declared = f"const {self.prefix}_word"
        operands = {term.operand for node in sums.nodes for term in node.terms}
        used = {*operands, *self.outputs, *(delay.source for delay in self.delays)}
        lines = ["int overflow = 0;", "sum_t sum;"]
        for k, name in enumerate(self.inputs):
            word = sums.within_format(f"input[{k}]")
            lines.append(f"{declared} {identifier(name)} = {word};" if name in used else f"(void)input[{k}];")
        lines += [
            f"{declared} {identifier(d.name)} = state->{identifier(d.name)};"
            for d in self.delays
            if d.name in used
        ]
        for node in sums.nodes:
            lines += ["", f"sum = {sums.integers.of('0')};"]
            lines += [sums.addition(t, identifier(t.operand)) + _remark(t.coefficient) for t in node.terms]
            target = f"{declared} {identifier(node.name)} = " if node.name in used else "(void)"
            lines.append(f"{target}store(sum, &overflow);")
        lines += ["", *(f"output[{k}] = {identifier(name)};" for k, name in enumerate(self.outputs))]
        lines += [f"state->{identifier(d.name)} = {identifier(d.source)};" for d in self.delays] or [
            "(void)state;"
        ]
        return [*lines, "return overflow;"]


def _remark(coefficient: Constant) -> str:
    fault = ", which does not fit and is saturated" if coefficient.int_bits_needed else ""
    return (
        f" {c_comment(f'{coefficient.name} = {brief(coefficient.ideal, 10)}{fault}')}"
        if coefficient.name
        else ""
    )


def _for_cpp(line: str) -> list[str]:
    return ["#ifdef __cplusplus", line, "#endif"]


def _lines(*lines: str) -> str:
    return "\n".join(lines) + "\n"
