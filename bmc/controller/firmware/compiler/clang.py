"""Compile and link C and C++ files with the clang of the `ziglang` package. Nothing compiled is ever run.

Each file is preprocessed first, and the result is compiled with its lines numbered straight through. So a
debug location points into text in which macros are expanded, where the type of a cast can be read.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from bmc.controller.firmware.compiler import constants
from bmc.controller.firmware.ir.places import Line, Place
from bmc.controller.firmware.options import C_ENDINGS, FirmwareOptions
from bmc.errors import InputError
from bmc.source import Source

MAX_SECONDS = 60

# zig's name for the target, which chooses the headers, and clang's.
_TRIPLES = {
    "arm": ("arm-linux-musleabihf", "armv7-unknown-linux-musleabihf"),
    "avr": ("avr-freestanding", "avr"),
    "msp430": ("msp430-freestanding", "msp430"),
    "riscv32": ("riscv32-linux-musl", "riscv32-unknown-linux-musl"),
    "arm64": ("aarch64-linux-musl", "aarch64-unknown-linux-musl"),
    "x86-64": ("x86_64-linux-musl", "x86_64-unknown-linux-musl"),
}
# The headers are Linux's, but the code must take the branches that it takes on a microcontroller.
_NOT_DEFINED = "linux __linux __linux__ unix __unix __unix__ __ARM_NEON __ARM_NEON__ __ARM_FEATURE_DSP"
_CPP = ("-std=gnu++17", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-Wno-register")
# The IR does not say whether a shift or an implicit narrowing is signed. The code of these checks does.
_HINTS = "shift-base,implicit-integer-truncation"
_CODE = (
    *("-O0", "-g", "-fstandalone-debug", "-fdebug-compilation-dir=.", "-fno-discard-value-names"),
    *("-ffp-contract=on", "-fno-math-errno", "-fno-stack-protector", "-fno-pic"),
    *(f"-fsanitize={_HINTS}", f"-fsanitize-trap={_HINTS}", "-S", "-emit-llvm"),
)
_STAND_INS = Path(__file__).with_name("include")
_MARKER = re.compile(r'# (\d+) "(.*)"((?: \d)*)$')
_DIAGNOSTIC = re.compile(r"^(.+?):(\d+):(\d+): (?:fatal )?error: (.*)$", re.MULTILINE)


def compile_program(sources: Sequence[Source], options: FirmwareOptions) -> tuple[str, dict[int, Line]]:
    """The IR of the linked program, and the lines that its debug locations refer to."""
    lines: list[Line] = []
    with tempfile.TemporaryDirectory(prefix="bmc-") as folder:
        units = [_Unit(source, options, Path(folder)).compile(lines) for source in sources]
    text = _linked(units, sources)
    constants.mark_initializers(lines, text)
    originals = {source.name: _lines_of(source) for source in sources}
    table = {}
    located = r"(?:DILocation\(|distinct !DI(?:Subprogram|GlobalVariable)\(.*?)line: (\d+)"
    wanted = {int(found) for found in re.findall(located, text)} - {0}
    for number in sorted(wanted | {number for number, line in enumerate(lines, 1) if line.warnings}):
        line = lines[number - 1]
        if line.library:
            table[number] = replace(line, file=os.path.basename(line.file))
            continue
        if line.file not in originals:  # A `#line` directive may name a file that is not there.
            originals[line.file] = _lines_of(Source.load(line.file)) if os.path.isfile(line.file) else []
        table[number] = _as_written(line, originals[line.file])
    return text, table


def _lines_of(source: Source) -> list[str]:
    """None if a `#line` directive renumbers them, for then a number does not say which is meant."""
    return (
        [] if re.search(r"^[ \t]*#[ \t]*(line\b|\d)", source.text, re.MULTILINE) else source.text.split("\n")
    )


def _as_written(line: Line, original: list[str]) -> Line:
    return replace(line, written="".join(original[line.number - 1 : line.number]) or line.expanded)


class _Unit:
    def __init__(self, source: Source, options: FirmwareOptions, folder: Path) -> None:
        self._source, self._options, self._folder = source, options, folder
        self._is_c = source.ending in C_ENDINGS
        self._headers, self._triple = _TRIPLES[options.target or "arm"]
        self._dialect = ["-std=gnu17", "-fcommon"] if self._is_c else [*_CPP]
        self._dialect += ["-ffreestanding", "-fbuiltin"] if self._headers.endswith("freestanding") else []

    def compile(self, lines: list[Line]) -> str:
        """Adds each line of the preprocessed text to `lines`, with where it came from."""
        first, renumbered = len(lines), [f'# {len(lines) + 1} "program"']
        file, line, library = self._source.name, 1, False
        for text in self._preprocess().split("\n"):
            lines.append(Line(file, line, "", text, library))
            line += 1
            if marker := _MARKER.match(text):
                name = marker[2].encode().decode("unicode_escape").encode("latin-1")
                file, line, library = os.fsdecode(name), int(marker[1]), "3" in marker[3]
                file = file if file == self._source.name else os.path.normpath(file)
                text = f'# {len(lines) + 1} "program"{" 3" * library}'
            renumbered.append(text)
        language = "cpp-output" if self._is_c else "c++-cpp-output"
        program = "\n".join(renumbered)
        clang = ["clang", "-target", self._triple, *self._dialect, *constants.FLAGS, "-x", language, "-"]
        done = self._run(
            [*clang, *_CODE, *["-femit-all-decls"] * self._may_drop_entry(program), "-o-"], program
        )
        if done.returncode == 0:
            constants.note_warnings(lines, done.stderr)
            if probes := constants.probes(lines, first):
                messages = self._run(
                    [*clang, "-fsyntax-only", "-ferror-limit=0"], f"{program}\n{probes}"
                ).stderr
                constants.note_warnings(lines, messages, are_probes=True)
            return done.stdout
        if not (found := _DIAGNOSTIC.search(done.stderr)) or found[1] != "program":
            raise self._failure(done.stderr)
        at = lines[int(found[2]) - 1]
        at = _as_written(at, _lines_of(self._source) if at.file == self._source.name else [])
        raise Place(at, int(found[3])).error(found[4])

    def _may_drop_entry(self, program: str) -> bool:
        """A static or inline function, or a method in its class, is compiled only if something calls it."""
        names = [self._options.function or "step", *(self._options.init or ["init"])]
        if not self._is_c and self._options.function:
            return True
        return any(
            re.search(rf"\b(static|inline)\b[^;{{}}]*\b{re.escape(name)}\s*\(", program) for name in names
        )

    def _preprocess(self) -> str:
        source, options = self._source, self._options
        copy = self._folder / ("unit.c" if self._is_c else "unit.cpp")
        quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(source.name))
        copy.write_text(f'#line 1 "{quoted}"\n{source.text}\n', encoding="utf-8")
        for folder in options.include:
            if not os.path.isdir(folder):
                raise InputError(f"-I {folder}: there is no such folder")
        for macro in options.define:
            if not re.match(r"[A-Za-z_]\w*($|[=(])", macro):
                raise InputError(f"-D takes NAME or NAME=VALUE, not {macro!r}")
        flags = [f"-U{name}" for name in _NOT_DEFINED.split()] + ["-D_LIBCPP_HAS_THREAD_API_PTHREAD=1"]
        flags += ["-iquote", os.path.join(".", os.path.dirname(source.name))]
        flags += [f"-I{os.path.join('.', folder)}" for folder in options.include]
        flags += [f"-D{macro}" for macro in options.define]
        flags += ["-idirafter", str(_STAND_INS / "common")]
        if self._headers.endswith("freestanding"):
            flags += ["-idirafter", str(_STAND_INS / "freestanding")]
        elif self._is_c:
            flags += [f"-I{_STAND_INS / 'hosted'}"]
        flags += ["-include", "Arduino.h"] * (source.ending == ".ino")
        driver = ["cc" if self._is_c else "c++", "-target", self._headers, "-O0", "-fno-sanitize=all", "-w"]
        done = self._run([*driver, *self._dialect, *flags, "-E", str(copy)])
        if done.returncode:
            raise self._failure(done.stderr)
        return done.stdout

    def _failure(self, message: str) -> InputError:
        if found := _DIAGNOSTIC.search(message):
            cause = re.sub(r"(?<=file not found).*", "; give its folder with -I", found[4])
            return InputError(cause, os.path.normpath(found[1]), int(found[2]), int(found[3]))
        return InputError(f"cannot be compiled: {message.strip()[:300]}", self._source.name)

    def _run(self, arguments: list[str], text: str = "") -> subprocess.CompletedProcess[str]:
        package = find_spec("ziglang")
        if package is None or package.origin is None:
            how = "pip install 'bounded-model-checker[c]'"
            raise InputError(f"reading C and C++ needs a compiler; install it with: {how}", self._source.name)
        caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(self._folder))
        try:
            return subprocess.run(
                [str(Path(package.origin).with_name("zig")), *arguments],
                input=text,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env=os.environ | caches,
                timeout=MAX_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"takes more than {MAX_SECONDS} s to compile", self._source.name) from None


def _linked(units: list[str], sources: Sequence[Source]) -> str:
    import llvmlite.binding as llvm

    context = llvm.create_context()  # In a shared one, the names of types would depend on earlier programs.
    program = llvm.parse_assembly(units[0], context)
    for unit, source in zip(units[1:], sources[1:], strict=True):
        try:
            program.link_in(llvm.parse_assembly(unit, context))
        except RuntimeError as error:
            twice = re.search(r"named '(.*)': symbol multiply defined", str(error))
            reason = f"defines {twice[1]} again" if twice else f"cannot be linked: {error}"
            raise InputError(f"{reason}; --each checks each file alone", source.name) from None
    return str(program)
