"""The emitted C, under gcc's undefined-behaviour sanitizer, against the simulator."""

import itertools
import random
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction

import pytest

import bmc
from bmc.controller.c.integers import literal
from bmc.controller.c.program import Program
from bmc.controller.emit import emit
from bmc.controller.options import ControllerOptions
from bmc.errors import InputError
from bmc.source import Source
from encoders.controller.design import Cascade, Design, Realization
from encoders.controller.formats import Accumulator, Arithmetic, Format, Overflow, Rounding
from encoders.controller.realize import realize
from encoders.controller.simulate import run
from tests.controller.designs import matrix, random_function, random_state_space
from tests.controller.support import FORMAT, load

GCC = (
    "gcc -std=c99 -pedantic -Wall -Wextra -Wconversion -Werror -fsanitize=undefined -fno-sanitize-recover=all"
)
MODES = list(itertools.product(Rounding, Overflow, Accumulator))
SHAPES = [*Realization, "state space", "gain", "plant"]
WIDTHS = [3, 8, 12, 15, 16, 24, 31, 32, 33, 48, 63, 64]

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")


def execute(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    sources = [name for name in files if name.endswith(".c")]
    built = subprocess.run(
        [*GCC.split(), *sources, "-o", "program"], cwd=folder, capture_output=True, text=True
    )
    assert built.returncode == 0, built.stderr
    done = subprocess.run([folder / "program"], capture_output=True, text=True)
    assert not done.stderr
    return done


def random_format(rng):
    bits = rng.choice(WIDTHS)
    int_bits = rng.choice([1, 2, 3, bits // 2, bits])
    return Format(int_bits, bits - int_bits)


def design_number(number):
    """The modes and the shapes each go round in turn; the formats are random."""
    rng = random.Random(number)
    signal, shape = random_format(rng), SHAPES[number % len(SHAPES)]
    arithmetic = Arithmetic(signal, rng.choice([signal, random_format(rng)]), *MODES[number % len(MODES)])
    if rng.random() < 0.4:
        arithmetic = replace(
            arithmetic,
            accumulator_int_bits=rng.choice([None, 1, signal.int_bits + 1, 40]),
            accumulator_frac_bits=rng.choice([None, 0, signal.frac_bits // 2, signal.frac_bits + 3, 80]),
            accumulator_overflow=rng.choice([None, *Overflow]),
            wires=rng.random() < 0.5,
        )
    everything = ((Fraction(-(2**70)), Fraction(2**70)),)
    if shape in ("state space", "gain"):
        system = random_state_space(rng, 3, 2, 2)
        return Design(system, arithmetic, everything * 2, gain=matrix(rng, 2, 3) if shape == "gain" else None)
    if shape == "plant":
        plant = random_state_space(rng, 2, 1, 1, direct=False)
        return Design(random_function(rng, 2), arithmetic, everything, plant=plant)
    system = (
        Cascade((random_function(rng, 2), random_function(rng, 2)))
        if shape.is_cascade
        else random_function(rng, 2)
    )
    return Design(system, arithmetic, everything, shape, Fraction(rng.choice([1, 0.25, 0.3])))


def compare_with_simulator(folder, numbers):
    files, driver, expected = {}, [], []
    for number in numbers:
        rng, datapath = random.Random(number), realize(design_number(number))
        program, signal = Program(f"p{number}", datapath), datapath.arithmetic.signal
        # Small words first, to meet ties without overflow; then the whole range, and its ends.
        words = [lambda r=rng, s=signal: r.randint(s.least, s.most) >> r.randint(2, s.bits)] * 20
        words += [lambda r=rng, s=signal: r.choice([s.least, s.most, r.randint(s.least, s.most)])] * 20
        samples = list(run(datapath, [[word() for _ in datapath.inputs] for word in words]))
        stored = {node.name for node in datapath.fixed_nodes if not datapath.is_reading(node)}
        for sample in samples:
            outputs = [sample.values[name] for name in program.outputs]
            expected.append([number, int(bool(stored & set(sample.overflows))), *outputs])
        inputs = ", ".join(literal(sample.values[name]) for sample in samples for name in program.inputs)
        files |= {f"p{number}.h": program.header([]), f"p{number}.c": program.source()}
        driver.append(
            f"{{ static const p{number}_word in[] = {{{inputs}}}; RUN(p{number}, P{number}, {number}) }}"
        )
    files["main.c"] = "".join(f'#include "p{number}.h"\n' for number in numbers) + DRIVER % "\n".join(driver)
    done = execute(folder, files)
    assert [list(map(int, line.split())) for line in done.stdout.splitlines()] == expected
    return expected


DRIVER = r"""
#include <stdio.h>
#define RUN(p, P, number) p##_state state; p##_word out[P##_OUTPUTS]; p##_init(&state); \
    for (int k = 0; k < 40; k++) { \
        printf("%%d %%d", number, p##_step(&state, in + k * P##_INPUTS, out)); \
        for (int i = 0; i < P##_OUTPUTS; i++) printf(" %%lld", (long long)out[i]); \
        puts(""); }
int main(void) {
%s
return 0; }
"""


def test_the_c_equals_the_simulator_in_every_mode_and_realization(tmp_path):
    rows = compare_with_simulator(tmp_path, range(72))
    assert 0.1 < sum(row[1] for row in rows) / len(rows) < 0.9
    assert {"LIMBS" in path.read_text() for path in tmp_path.glob("p*.c")} == {True, False}


FILTER = (
    "num = [0.5 0.3]; den = [1 -0.9]; int_bits = 2; frac_bits = 5; rounding = 'floor'; error_limit = 0.01;"
)
LOOP = "controller = tf([0.9 -0.5], [1 -1], 1); plant = tf(0.2, [1 -0.8], 1); error_limit = 1e-6;" + FORMAT
FAILURES = [
    (FILTER, "quantization-error"),
    (FILTER, "overflow"),
    (FILTER, "limit-cycle"),
    (FILTER + "input_range = [0 0];", "limit-cycle"),
    (LOOP, "quantization-error"),
    ("num = 1; den = [1 -0.99999];" + FORMAT, "stability"),
]


def harness_of(folder, text, name):
    result = bmc.check(Source.of("my filter.m", text), properties=[name], out=folder).result(name)
    assert result.verdict == "violated"
    return bmc.emit(result.saved)


@pytest.mark.parametrize(("text", "name"), FAILURES)
def test_a_harness_reproduces_its_counterexample(tmp_path, text, name):
    done = execute(tmp_path, harness_of(tmp_path, text, name))
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "the failure reproduces")
    assert "recorded" not in done.stdout


@pytest.mark.parametrize("name", ["overflow", "limit-cycle"])
def test_a_harness_judges_the_code_that_it_is_linked_with(tmp_path, name):
    mended = emit(
        load(FILTER + "num = num / 8; den = [1 -0.4]; rounding = 'zero';", "my filter.m"),
        ControllerOptions(),
        None,
    )
    done = execute(tmp_path, harness_of(tmp_path, FILTER, name) | {"my filter.c": mended[".c"]})
    assert (done.returncode, done.stdout.splitlines()[-1]) == (2, "the run differs from the recorded one")


def test_a_plain_gain_with_a_hostile_name_compiles(tmp_path):
    files = emit(load("num = 0; den = 1;" + FORMAT, "1 *.m"), ControllerOptions(), None)
    named = {f"1 *{ending}": text for ending, text in files.items()}
    assert execute(tmp_path, named | {"main.c": "int main(void) { return 7; }\n"}).returncode == 7
    with pytest.raises(InputError, match="cannot #include"):
        emit(load("num = 1; den = 1;" + FORMAT, 'a"b.m'), ControllerOptions(), None)
