"""The options of this kind of model. Imported at start-up, so it imports nothing heavy."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from bmc.controller.options import LimitOptions
from bmc.options import about

TARGETS = ("arm", "avr", "msp430", "riscv32", "arm64", "x86-64")
C_ENDINGS, CPP_ENDINGS = (".c",), (".cpp", ".cc", ".cxx", ".ino")


@dataclass(frozen=True, kw_only=True)
class FirmwareOptions(LimitOptions):
    function: str | None = field(
        default=None, metadata=about("The C function that runs each sample (default step).", metavar="NAME")
    )
    init: Sequence[str] = field(
        default=(),
        metadata=about("A C function that runs once first (default init). May be repeated.", metavar="NAME"),
    )
    inputs: Sequence[str] = field(
        default=(),
        metadata=about(
            "A C variable, field or undefined function that is an input. May be repeated.",
            "--input",
            metavar="NAME",
        ),
    )
    outputs: Sequence[str] = field(
        default=(),
        metadata=about(
            "A C variable or field that is an output, or `return`. May be repeated.",
            "--output",
            metavar="NAME",
        ),
    )
    target: str | None = field(
        default=None, metadata=about("The processor that C is compiled for (default arm).", choices=TARGETS)
    )
    include: Sequence[str] = field(
        default=(),
        metadata=about("A folder of C headers. May be repeated.", "--include", "-I", metavar="FOLDER"),
    )
    define: Sequence[str] = field(
        default=(),
        metadata=about("Define a C macro. May be repeated.", "--define", "-D", metavar="NAME[=VALUE]"),
    )
    against: str | os.PathLike[str] | None = field(
        default=None,
        metadata=about(
            "Measure the error of C code from this script's controller.", metavar="FILE", attach=True
        ),
    )
    plant: str | os.PathLike[str] | None = field(
        default=None,
        metadata=about("Close the loop around C code with this script's plant.", metavar="FILE", attach=True),
    )
