"""The emitted C, under gcc's undefined-behaviour sanitizer, against the simulator."""

import itertools
import random
import re
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction
from string import Template

import pytest

import bmc
from bmc.controller.c.expressions import FLOATS, literal
from bmc.controller.c.program import Program
from bmc.controller.emit import emit
from bmc.controller.options import ControllerOptions
from bmc.errors import InputError
from bmc.source import Source
from encoders.controller.design import AntiWindup, Cascade, Design, Realization
from encoders.controller.formats import Accumulator, Arithmetic, Float, Format, Overflow, Rounding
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


def execute(folder, files, flags=GCC):
    for name, text in files.items():
        (folder / name).write_text(text)
    sources = [name for name in files if name.endswith(".c")]
    built = subprocess.run(
        [*flags.split(), *sources, "-o", "program", "-lm"], cwd=folder, capture_output=True, text=True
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


def held(rng, entry, is_large):
    """Small values meet ties without overflow. Large ones are anywhere in the type, and at its ends."""
    layout = entry.type
    if isinstance(layout, Float):
        scale = rng.choice([1, 1, 30, layout.most / 8] if is_large else [1, 1, 1e-3, layout.ulp(0) * 50])
        return layout.rounded(Fraction(rng.uniform(-1, 1)) * Fraction(scale))
    word = rng.randint(layout.least, layout.most)
    return rng.choice([layout.least, layout.most, word]) if is_large else word >> rng.randint(1, layout.bits)


def compare_with_simulator(folder, designs, samples=40, flags=GCC):
    """Returns whether each sample overflowed."""
    files, driver, expected = {}, [], []
    for number, design in enumerate(designs):
        rng, datapath = random.Random(number), realize(design)
        program = Program(f"p{number}", datapath, design.decimation)
        stimulus = [[held(rng, u, 2 * k >= samples) for u in datapath.inputs] for k in range(samples)]
        stored = {node.name for node in datapath.fixed_nodes if not datapath.is_reading(node)}
        rows = []
        for sample in run(datapath, stimulus):
            rows.append([sample.values[name] for name in program.inputs])
            outputs = [sample.values[name] for name in program.outputs]
            expected.append([number, int(bool(stored & set(sample.overflows))), *outputs])
            if any(isinstance(value, float) for value in sample.values.values()):
                del expected[-1][2:]  # After an infinity only the overflow itself is compared.
                break
        kind, output = program.port_type(program.inputs), program.port_type(program.outputs)
        inputs = ", ".join(literal(value, kind) for row in rows for value in row)
        shown = '" %a", (double)' if output in FLOATS else '" %lld", (long long)'
        files |= {f"p{number}.h": program.header([]), f"p{number}.c": program.source()}
        driver.append(DRIVER.substitute(n=number, inputs=inputs, samples=len(rows), shown=shown))
    includes = "".join(f'#include "{name}"\n' for name in files if name.endswith(".h"))
    files["main.c"] = (
        f"#include <math.h>\n#include <stdio.h>\n{includes}int main(void) {{{''.join(driver)}}}\n"
    )
    lines = execute(folder, files, flags).stdout.splitlines()
    found = [
        [int(x) if x.lstrip("-").isdigit() else float.fromhex(x) for x in line.split()] for line in lines
    ]
    for ours, theirs in zip(found, expected, strict=True):
        assert ours[: len(theirs)] == theirs
    return [row[1] for row in expected]


DRIVER = Template(r"""
{
    static const p${n}_input in[] = {$inputs};
    p${n}_state state; p${n}_output out[P${n}_OUTPUTS]; p${n}_init(&state);
    for (int k = 0; k < $samples; k++) {
        printf("$n %d", p${n}_step(&state, in + k * P${n}_INPUTS, out));
        for (int i = 0; i < P${n}_OUTPUTS; i++) printf($shown out[i]);
        puts("");
    }
}
""")


def sources(folder):
    return [path.read_text() for path in folder.glob("p*.c")]


def test_the_c_equals_the_simulator_in_every_mode_and_realization(tmp_path):
    overflows = compare_with_simulator(tmp_path, map(design_number, range(48)))
    assert 0.1 < sum(overflows) / len(overflows) < 0.9
    assert {"LIMBS" in text for text in sources(tmp_path)} == {True, False}


SYSTEMS = [
    "num = [0.31 -0.52 0.27]; den = [1 -1.21 0.63]; realization = 'DFI';",
    "sos = [0.2 0.4 0.2 1 -0.9 0.3; 1 -2 1 1 -1.7 0.8]; realization = 'CTDFII';",
    "num = [1.3 0.5]; den = [1 -0.7 0.2]; realization = 'DFII';",
    "A = [0.6 0.2; -0.3 0.7]; B = [1 0.3; 0 -1]; C = [0.8 -1; 0.1 0.4]; D = [0 0.5; 0 0]; x0 = [0.1; -0.2];",
    "num = [0.02 0.01]; den = [1 -1.7 0.8]; error_feedback = true;",
    "num = fir1(40, 0.5) * 1.7; den = 1;",
    "controller = tf([0.9 -0.5], [1 -1], Ts); plant = tf(0.2, [1 -0.8], Ts);",
    *(
        f"controller = pid(0.8, 3, 0.01, 0.2, Ts, 'IFormula', '{formula}'); plant = tf(0.2, [1 -0.8], Ts);"
        f"output_limit = [-0.3 0.4]; anti_windup = '{scheme}';"
        for scheme, formula in zip(
            AntiWindup, itertools.cycle(["ForwardEuler", "Trapezoidal", "BackwardEuler"])
        )
    ),
]
EXTRAS = [
    "output_limit = [-0.3 0.4];",
    "rate_limit = [-2 3];",
    "input_limit = [-0.6 0.3];",
    "dead_zone = [-0.05 0.1];",
    "adc_bits = 10; adc_range = [-1 1];",
    "adc_bits = 12; adc_range = [0 3.3];",
    "adc_bits = 32; adc_range = [-2 2];",
    "accumulator = 'wide'; error_feedback = [2 -1];",
    "coefficient_bits = 14;",
]


def shipped_design(number):
    """A script with some of the settings that firmware has. One that is refused is drawn again."""
    rng = random.Random(number)
    while True:
        bits, numbers = (
            rng.choice([8, 12, 16, 24, 32, 32, 40]),
            rng.choice(["fixed"] * 3 + ["float32", "float64"]),
        )
        text = f"Ts = 0.1; {SYSTEMS[number % len(SYSTEMS)]} number_type = '{numbers}';"
        if numbers == "fixed":
            text += f"int_bits = 2; frac_bits = {bits - 2};"
        else:
            text += f"fused = {rng.randint(0, 1)};"
        text += "rounding = '{}'; overflow = '{}'; accumulator = '{}';".format(*rng.choice(MODES))
        text += "".join(extra for extra in EXTRAS if rng.random() < 0.2)
        try:
            signals = [
                name for name in load(text).datapath().types if re.fullmatch(r"[a-z]\w*(\.[wy])?", name)
            ]
            for name in rng.sample(signals, rng.choice([0, 1, 2])):
                int_bits = rng.choice([-1, 1, 3, 9])
                text += f"formats.{name} = [{int_bits} {rng.choice([8, bits]) - int_bits}];"
            model = load(text)
            emit(model, ControllerOptions(), None)
            return model.design
        except InputError:
            continue


def test_the_c_equals_the_simulator_with_limits_floats_converters_and_own_formats(tmp_path):
    overflows = compare_with_simulator(tmp_path, map(shipped_design, range(33)), samples=60)
    assert 0.1 < sum(overflows) / len(overflows) < 0.9
    for sign in ("fmaf(", "double", "clamp32(", "residue", "_taps[i]", "exactly(", "winding"):
        assert any(sign in text for text in sources(tmp_path)), sign


def test_a_compiler_that_likes_to_fuse_does_not(tmp_path):
    design = load(f"{SYSTEMS[0]} number_type = 'float32';").design
    compare_with_simulator(tmp_path, [design], flags="gcc -O2 -march=native -ffp-contract=fast")


@pytest.mark.parametrize(
    ("system", "bits", "kind"),
    [
        ("num = [0.1 0.2 0.1]; den = [1 -1.1 0.5];", 16, "int32_t"),
        ("num = [1.991 -1.992 1.993]; den = [1 -1.97 0.98];", 16, "int64_t"),
        ("num = [1.99 -1.99 1.99]; den = [1 -1.97 0.98];", 32, "int64_t"),
        ("num = 1.9 * cos(1:40); den = 1;", 32, "int64_t"),
    ],
)
def test_a_sum_is_no_wider_than_it_must_be(tmp_path, system, bits, kind):
    text = f"{system} int_bits = 2; frac_bits = {bits - 2}; accumulator = 'wide'; overflow = 'saturate';"
    designs = [load(f"{text} rounding = '{mode}';").design for mode in Rounding]
    compare_with_simulator(tmp_path, designs[: 4 if bits == 32 else 1], samples=200)
    for source in sources(tmp_path):
        assert max(re.findall(r"int\d\d_t|wide_t", source)) == kind


def test_a_long_fir_is_a_loop_and_a_decimator_keeps_the_last_output(tmp_path):
    model = load("num = cos(1:1024) / 90; den = 1; int_bits = 1; frac_bits = 15; decimation = 4;", "f.m")
    files = emit(model, ControllerOptions(name="fir"), None)
    assert files[".c"].count(";") < 60
    words = [random.Random(k).randint(-9000, 9000) for k in range(24)]
    main = f"""#include <stdio.h>\n#include "f.h"
        int main(void) {{ static const fir_word in[] = {{{", ".join(map(str, words))}}};
        static fir_state state; fir_word out; fir_init(&state);
        for (int k = 0; k < 24; k += FIR_DECIMATION) {{
            fir_decimate(&state, in + k, &out); printf("%d ", out); }}
        }}\n"""
    done = execute(tmp_path, {"f.h": files[".h"], "f.c": files[".c"], "main.c": main})
    outputs = [sample.values["y1"] for sample in run(model.datapath(), [[word] for word in words])]
    assert list(map(int, done.stdout.split())) == outputs[3::4] != [0] * 6


def test_an_input_beyond_its_format_is_saturated_and_reported(tmp_path):
    files = emit(load("num = 1; den = 1; int_bits = 2; frac_bits = 10;", "f.m"), ControllerOptions(), None)
    main = """#include "f.h"
        int main(void) { f_state state; f_word in = 30000, out; f_init(&state);
        return f_step(&state, &in, &out) == 1 && out == 2047 && F_FRAC_BITS == 10 ? 0 : 1; }\n"""
    assert execute(tmp_path, {"f.h": files[".h"], "f.c": files[".c"], "main.c": main}).returncode == 0


def test_what_c_cannot_compute_is_refused():
    text = f"{SYSTEMS[0]} number_type = 'float64'; formats.u1 = [1 63];"
    with pytest.raises(InputError, match="cannot multiply u1 in float64"):
        emit(load(text), ControllerOptions(), None)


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
    (LOOP + "output_limit = [-2 2]; response_limit = [-1 1]; adc_bits = 10;", "response"),
    (f"{SYSTEMS[0]} number_type = 'float32'; error_limit = 1e-8;", "quantization-error"),
    ("num = 1e30; den = [1 -2]; number_type = 'float32';", "overflow"),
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
