"""Constants that overflow. clang folds them before there is any IR, so only its warnings tell of them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bmc.controller.firmware.ir.places import Line, Warned

FLAGS = (
    *("-Wno-everything", "-Winteger-overflow", "-Wshift-overflow", "-Wconstant-conversion"),
    *("-Wliteral-conversion", "-Wfloat-overflow-conversion"),
)
_WARNING = re.compile(r"^program:(\d+):(\d+): warning: (.*) \[-W([-\w]+)", re.MULTILINE)
_HEXADECIMAL = re.compile(r"[( ]*0[xX]\w+[) ]*($|[,;}])")
_CAST = re.compile(r"(?:\(([\w ]+)\)|static_cast\s*<([\w: ]+)>)\s*(?=\()")
_LITERALS = re.compile(r"(?:[-+*/()<>?:=\s]|\.?\d[\w.]*+|\((?:float|double)\))*+")


def probes(lines: Sequence[Line], first: int) -> str:
    """Each cast of floating literals again, as a conversion with no cast: clang warns only of those."""
    found: list[str] = []
    for number, line in enumerate(lines[first:], first + 1):
        for cast in _CAST.finditer(line.expanded) if "." in line.expanded and not line.library else ():
            operand = _parenthesized(line.expanded, cast.end())
            if "." in operand and _LITERALS.fullmatch(operand):
                call = f"void bmc_probe{len(found)}(void) {{ {cast[1] or cast[2]} converted ="
                found.append(f'{call}\n# {number} "program"\n{operand:>{cast.end() + len(operand)}}; }}\n')
    return "".join(found)


def _parenthesized(text: str, start: int) -> str:
    depth = 0
    for end in range(start, len(text)):
        if not (depth := depth + (text[end] == "(") - (text[end] == ")")):
            return text[start : end + 1]
    return ""


def note_warnings(lines: list[Line], messages: str, are_probes: bool = False) -> None:
    for number, column, words, flag in _WARNING.findall(messages):
        line, is_float = lines[int(number) - 1], "out of range" in words
        before, after = line.expanded[: int(column) - 1], line.expanded[int(column) - 1 :]
        # A hexadecimal constant means its bits, and an arm of `?:` is converted and checked in the IR.
        is_exempt = _HEXADECIMAL.match(after) or before.rstrip("( ").endswith(("?", ":"))
        is_signed = not re.search("^'char'|unsigned|bit-field", words.partition(" to ")[2])
        is_narrowing = flag == "constant-conversion" and is_signed and not is_exempt
        is_wanted = is_float or (not are_probes and (is_narrowing or flag.endswith("-overflow")))
        warned = Warned(int(column), words.removeprefix("implicit ").replace(" is undefined", ""))
        if is_wanted and not line.library and warned not in line.warnings:
            lines[int(number) - 1] = replace(line, warnings=(*line.warnings, warned))


def mark_initializers(lines: list[Line], program: str) -> None:
    """The warnings in the declarations of static variables that the program has."""
    if not any(line.warnings for line in lines):
        return
    for name, start in re.findall(r'!DIGlobalVariable\(name: "(\w+)".*? line: (\d+)', program):
        column = max(
            0,
            *(found.start() for found in re.finditer(rf"\b{name}\b[^;]*=|^", lines[int(start) - 1].expanded)),
        )
        for index in range(int(start) - 1, len(lines)):
            end = (lines[index].expanded + ";").index(";", column)
            marked = (
                w._replace(is_static=w.is_static or column < w.column <= end) for w in lines[index].warnings
            )
            lines[index], column = replace(lines[index], warnings=tuple(marked)), 0
            if end < len(lines[index].expanded):
                break
