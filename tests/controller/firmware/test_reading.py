"""What is read, as the target's compiler reads it, and what is refused by name and line."""

import pytest

from bmc.controller.firmware import check, gather, read
from bmc.controller.firmware.compiler import clang
from bmc.controller.firmware.machine.signals import Hazard
from bmc.controller.firmware.options import FirmwareOptions
from bmc.controller.semantics.run import Run
from bmc.errors import InputError
from bmc.result import Verdict
from bmc.source import Inputs, Source
from tests.controller.firmware.compiled import compiled, model_of, result_of

REFUSED = {
    "register": (
        "int register_(int x) { return x + *(volatile int *)0x40001000; }",
        "register at 0x40001000",
    ),
    "recursion": ("int recursion(int x) { return x ? recursion(x - 1) : 0; }", "recursion calls itself"),
    "heap": ("void *malloc(size_t); int heap(int x) { return *(int *)malloc(4); }", "the heap"),
    "undefined": ("int adc(void); int undefined(void) { return adc(); }", "function adc is not defined"),
    "assembly": ('int assembly(int x) { __asm__("wfi"); return x; }', "inline assembly"),
    "sine": ("float sine(float x) { return sinf(x); }", "sin is supported only of constants"),
    "shared": ("volatile int level; int shared(void) { return level; }", "level is volatile"),
    "unset": ("struct s { int k; }; int unset(struct s *p) { return p->k; }", "p.k is read but never set"),
    "state": (
        "int d[1100]; int state(int x) { memmove(d + 1, d, 4396); return d[0] = x; }",
        "state has more than the limit of 1,024",
    ),
    "memory": ("char m[1 << 21]; int memory(void) { return m[0]; }", "over the limit of 1,048,576"),
}


def outputs(model, inputs):
    run = Run(model.datapath, inputs)
    return [column.values for column in run.columns(model.datapath.outputs).values()]


def test_what_cannot_be_modelled_is_refused_by_name_and_line():
    inputs, _ = compiled("\n".join(text for text, _ in REFUSED.values()))
    for line, (name, (_, words)) in enumerate(REFUSED.items(), 6):
        with pytest.raises(InputError, match=words) as caught:
            read.read(inputs, FirmwareOptions(function=name.replace("register", "register_")))
        assert str(caught.value).startswith(f"program.c:{line}:")


def test_a_compile_error_has_the_line_and_column_as_written():
    with pytest.raises(InputError, match=r"program.c:7:31: .*undeclared identifier 'y'"):
        compiled("#define GAIN (1 + 2 + 3 + 4)\nint step(int x){return GAIN * y;}")


def test_without_the_compiler_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(clang, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'bounded-model-checker\[c\]'"):
        compiled("int step(int x) { return x; }")


@pytest.mark.parametrize(("target", "verdict"), [("arm", Verdict.HOLDS), ("avr", Verdict.VIOLATED)])
def test_int_has_the_targets_width(target, verdict):
    assert result_of("int32_t step(uint8_t x) { return x * 200; }", target=target).verdict is verdict


def test_a_struct_is_one_variable_across_files_and_takes_settings():
    header = "typedef enum { UP, DOWN } way; typedef struct { int k, *sum, most; way w; } pi;\n"
    files = {
        "step.c": "static inline int pi_step(pi *p, int e) { *p->sum += p->w == DOWN ? -e : e;"
        " return p->k * *p->sum + p->most; }",
        "init.c": "void pi_init(pi *s, int k, int *sum, way w) { s->k = k; s->sum = sum; s->w = w; }",
    }
    settings = {"k": "0x10", "sum": "{5}", "w": "DOWN", "most": 1}
    options = FirmwareOptions(function="pi_step", init=["pi_init"], settings=settings)
    sources = tuple(Source.of(name, header + text) for name, text in files.items())
    model = read.read(gather.gather(Inputs(sources), options), options)
    assert outputs(model, [[1], [2]]) == [[65, 33]]


def test_a_sketch_has_the_stand_ins_and_its_variables_as_inputs():
    text = """#include <cmsis_compiler.h>
        volatile int reading; int duty;
        void loop() { duty = __SSAT(constrain(map(reading, 0, 10, 0, 100), -500, 90), 8);
            Serial.print(duty); }"""
    model, _ = model_of(text, "a.ino", function="loop", inputs=["reading"], outputs=["duty"], target="avr")
    assert outputs(model, [[3], [10], [-20]]) == [[30, 90, -128]]


def test_a_class_is_constructed_with_its_arguments():
    text = (
        "class Gain { float k; public: Gain(float k) : k(tanf(k)) {} float of(float x) { return k * x; } };"
    )
    model, _ = model_of(text, "a.cpp", function="Gain::of", settings={"k": "pi/4"})
    assert outputs(model, [[3]]) == [[3]]


def test_a_guard_against_infinity_is_understood():
    text = """int16_t step(float a, float b) { float r = a / b; // bmc: intended
        if (!isfinite(r)) return -1; return fabsf(r) < 100 ? r : 0; }"""
    assert outputs(model_of(text)[0], [[1, 0], [0, 0], [6, 2]]) == [[-1, -1, 3]]


def test_the_report_names_what_a_setter_could_change_and_the_transfer_function():
    text = """static int gain = 3, y; void set_gain(int k) { gain = k; }
        int step(int8_t x) { return y = gain * x - (3 * y >> 1); }"""
    plan = check.plan(*model_of(text))
    facts = "\n".join(plan.facts)
    assert "though set_gain could write there (see --input): gain = 3" in facts
    assert "return / x = 3 / (1 + 1.5 z^-1)" in facts
    assert [task.property for task in plan.tasks] == ["overflow", "stability"]


def test_a_constant_that_overflows_is_a_fault_only_where_it_is_reached():
    text = """int16_t arm(uint8_t x) { return x < 256 ? 1 : 40000; }
        int16_t bits(uint8_t x) { uint8_t u = 300; int16_t least = 0x8000; return (int16_t)(0.5 * 65535); }
        int16_t branch(uint8_t x) { int16_t y = 0; if (x > 9) y = 40000; return y; }
        int32_t cast(uint8_t x) { return x * (int16_t)(2.1 * 16384); }"""
    inputs, _ = compiled(text)
    for name, x, is_faulty in (
        ("arm", 9, 0),
        ("bits", 9, 0),
        ("branch", 9, 0),
        ("branch", 10, 1),
        ("cast", 1, 1),
    ):
        model = read.read(inputs, FirmwareOptions(function=name))
        fault = Run(model.datapath, [[x]]).first_fault
        assert (fault and model.hazards[fault[1]].hazard) == (Hazard.CONSTANT if is_faulty else None), name


@pytest.mark.parametrize("entry", ["(int16_t)(2.1 * 16384)", "1.0 * 32768", "1 << 16"])
def test_a_coefficient_that_does_not_fit_its_table_is_a_fault(entry):
    result = result_of(
        f"const int16_t k[] = {{1,\n {entry}}};\nint32_t step(int16_t x) {{ return k[1] * x; }}"
    )
    assert result.summary.startswith("program.c:7: in the initialization, a constant overflows")


def test_buffers_of_samples_are_inputs_and_outputs():
    text = (
        "void step(int8_t *in, int *out) { static int s; for (int i = 0; i < 2; i++) out[i] = s += in[i]; }"
    )
    model, _ = model_of(text, settings={"in": "zeros(1,2)", "out": "zeros(1,2)"})
    assert outputs(model, [[1, 2], [3, 4]]) == [[1, 6], [3, 10]]
    with pytest.raises(InputError, match="give --input both"):
        model_of("void step(int *both) { both[1] += both[0]++; }", settings={"both": "[0 0]"})


def test_a_header_that_is_not_found_asks_for_its_folder(tmp_path):
    (tmp_path / "Gain.h").write_text("")
    with pytest.raises(InputError, match=r"'Gain.h' file not found; give its folder with -I$"):
        compiled("#include <Gain.h>", str(tmp_path / "Gain.c"))


LINKED = """static int16_t *reading, *drive, *memory;
void init(int16_t *in, int16_t *out, int16_t *state) { reading = in; drive = out; memory = state; }
void step(void) { *drive = 3 * *reading + memory[0] + memory[1]; memory[0] = *reading; }
int16_t block(const int16_t *samples) { return 3 * samples[0]; }
"""
ROOM = {"in": "zeros(1,1)", "out": "zeros(1,1)", "state": "zeros(1,2)"}


def test_zeros_that_the_step_only_reads_are_inputs_however_they_reach_it():
    model, _ = model_of(LINKED, settings=ROOM)
    assert list(model.graph.inputs) == ["in"] and outputs(model, [[1], [2]]) == [[3, 7]]
    assert result_of(LINKED, settings=ROOM).verdict is Verdict.VIOLATED
    single = result_of(LINKED, function="block", init=["none"], settings={"samples": "zeros(1,1)"})
    assert single.verdict is Verdict.VIOLATED


def test_a_range_for_a_step_with_no_input_is_refused():
    with pytest.raises(InputError, match="input_range is given, but the step reads no input"):
        model_of(LINKED, settings=ROOM | {"in": "5", "input_range": "[0 9]"})
