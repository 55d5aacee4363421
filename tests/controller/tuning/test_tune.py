"""What `bmc tune` says to paste is pasted, and checked."""

import random
import re

import pytest

from bmc.controller import check, tune
from bmc.controller.options import ControllerOptions
from bmc.controller.tuning.total_bits import total_bits
from bmc.engines.budget import Budget
from bmc.errors import InputError
from encoders.controller.formats import Format
from tests.controller.support import load

FILTER = "num = [0.2 0.2]; den = [1 -0.6]; error_limit = 0.004;"
BADLY_SCALED = "A = [0.8 1e-3; -90 0.5]; B = [1e-3; 0.4]; C = [700 0.3]; D = 0; error_limit = 0.01;"
CASCADE = "[z, p, k] = butter(6, 0.1); sos = zp2sos(z, p, k); input_range = [-0.5 0.5]; error_limit = 0.01;"
LOOP = "Ts = 0.125; plant = tf(0.28, [1 -0.86], Ts); controller = pid(0.5, 1.625, 0, 0, Ts);"


def tuned(text, **options):
    (task,) = tune.plan(load(text, **options), ControllerOptions(**{"jobs": 1, **options})).tasks
    return task.attempts[0].run(Budget())


@pytest.fixture
def alone(monkeypatch):
    """Without the comparison of realizations or the search for counterexamples, which take most time."""
    monkeypatch.setattr(tune, "alternatives", lambda design: ())
    monkeypatch.setattr(tune, "_CPU_SECONDS_FOR_REFUTING", 0)


def pasted(result):
    return next(note.removeprefix("Set ") for note in result.notes if note.startswith("Set "))


def is_proved(text, names):
    options = ControllerOptions(properties=names)
    results = [task.attempts[0].run(Budget()) for task in check.plan(load(text), options).tasks]
    return all(result.is_proof() for result in results)


def words(text):
    datapath = load(text).datapath()
    layouts = [*(entry.type for entry in datapath.inputs), *(delay.type for delay in datapath.delays)]
    layouts += [datapath.arithmetic.coefficient_type(each.ideal) for each in datapath.coefficients()]
    return {layout.bits for layout in layouts if isinstance(layout, Format)}


def test_the_command_gives_one_format_that_is_enough_and_compares_realizations(cli, tmp_path):
    (tmp_path / "model.m").write_text(FILTER)
    outcome = cli("tune", "model.m", "--json")
    (result,) = outcome.results
    values = result["values"]
    assert (outcome.status, result["scope"], result["certified"]) == (0, "unbounded", True)
    assert values["one_bit_fewer_refuted"] == "1"
    assert {"DFI", "DFII", "TDFII"} <= {row[0] for row in result["tables"][1]["rows"]}
    for fewer in (0, 1):
        text = f"{FILTER} int_bits = {values['int_bits']}; frac_bits = {int(values['frac_bits']) - fewer};"
        assert is_proved(text, ["overflow", "quantization-error"]) == (not fewer)


CASES = {
    "own formats": (BADLY_SCALED, [], "formats.x1 = "),
    "kept format": (BADLY_SCALED + "formats.y1 = [6 18];", [], "formats.y1 = [6 18]"),
    "preset": (CASCADE + "preset = 'cmsis-q31'; post_shift = 3;", [], "'cmsis-q15'; post_shift = 1; section"),
    "accumulator": (
        CASCADE + "int_bits = 4; frac_bits = 12; accumulator_int_bits = 8;",
        [],
        "section_scales",
    ),
    "coefficients": (FILTER + "coefficient_int_bits = 2; coefficient_frac_bits = 3;", [], "coefficient_frac"),
    "float32": (FILTER + "number_type = 'float64';", [], "'float32'"),
    "float64": (FILTER + "number_type = 'float32'; error_limit = 1e-9;", [], "'float64'"),
    "converter": (LOOP + "int_bits = 3; frac_bits = 9; adc_bits = 12; error_limit = 0.02;", [], "[-4 4]"),
    "clamp": (
        LOOP + "output_limit = [-1 1]; anti_windup = 'clamp'; response_limit = [-2.1 2.1];",
        ["response"],
        "",
    ),
    "frequency": (
        "num = [0.2 0.2]; den = [1 -0.6]; Ts = 1; magnitude_limit = 0.01; band = [0 0.2];",
        ["frequency-response"],
        "",
    ),
    "limit cycle": (FILTER + "rounding = 'zero';", ["limit-cycle", "quantization-error"], ""),
}


@pytest.mark.parametrize("case", CASES)
def test_what_it_says_to_paste_is_proved_by_check(alone, case):
    text, names, expected = CASES[case]
    result = tuned(text, properties=names)
    assert result.is_proof()
    assert expected in pasted(result)
    assert is_proved(text + pasted(result), [*(names or ["quantization-error"]), "overflow"])
    assert case in ("float32", "float64", "kept format") or words(text + pasted(result)) == {
        int(result.values["bits"])
    }


def test_own_binary_points_save_what_bad_scaling_costs(alone):
    values = tuned(BADLY_SCALED).numbers
    assert values["bits"] + 12 <= values["int_bits"] + values["frac_bits"]


@pytest.mark.parametrize("seed", range(3))
def test_one_format_is_the_shortest_that_trying_every_split_finds(alone, seed):
    rng = random.Random(seed)
    text = f"num = {rng.uniform(0.1, 3):.4f}; den = [1 {rng.uniform(-0.9, 0.9):.4f}]; error_limit = 0.05;"
    values = tuned(text).numbers
    model = load(text)
    requirements = tune.Requirements(model, ControllerOptions(), ["overflow", "quantization-error"])
    passing = [
        bits
        for bits in range(2, 1 + int(values["int_bits"] + values["frac_bits"]))
        for int_bits in range(1, min(bits, 7) + 1)
        for design in [load(f"{text} int_bits = {int_bits}; frac_bits = {bits - int_bits};").design]
        if requirements.judge(design, bits, Budget()).passes
    ]
    assert passing[0] == values["int_bits"] + values["frac_bits"]


def test_a_shorter_word_is_tried_or_named(alone, monkeypatch):
    assert "Every shorter word was tried" in " ".join(tuned(FILTER).notes)
    monkeypatch.setattr(tune, "_CPU_SECONDS_FOR_SHORTER_WORDS", 0)
    assert re.search(r"(Words of|Not tried:) 2 to \d", " ".join(tuned(FILTER).notes))


def test_fewer_bits_in_all(alone):
    text = BADLY_SCALED.replace("700 0.3", "7 0.9")
    word, total = tuned(text), tuned(text, objective="total-bits")
    assert total.numbers["total_bits"] == total_bits(load(text + pasted(total)).datapath())
    assert total.numbers["total_bits"] < word.numbers["total_bits"]
    assert is_proved(text + pasted(total), ["quantization-error", "overflow"])


def test_a_cic_filter_gets_hogenauers_word():
    text = "c = [1 0 0 0 -1]; num = conv(c, c); den = [1 -2 1]; input_range = [-128 127]; error_limit = 0.5;"
    assert pasted(tuned(text + "realization = 'DFII';")) == "int_bits = 12; frac_bits = 0;"


def test_an_integrator_is_tuned_only_up_to_a_bound(alone):
    result = tuned("num = 0.1; den = [1 -1]; error_limit = 0.01;", bound=30)
    assert (result.verdict, result.scope, result.bound) == ("holds", "bounded", 30)


def test_what_no_word_meets_is_named(alone):
    result = tuned("num = 1; den = [1 -0.5]; response_limit = [-1 1];")
    assert result.verdict == "unknown"
    assert "with 64 bits, response is not proved" in result.summary


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("num = 1; den = [1 -0.5];", {}, "error_limit"),
        (FILTER + "preset = 'cmsis-q15';", {"objective": "total-bits"}, "a preset"),
        (LOOP + "adc_bits = 10; error_limit = 0.1;", {}, "adc_range"),
    ],
)
def test_what_cannot_be_tuned_is_refused(text, options, message):
    with pytest.raises(InputError, match=message):
        tuned(text, **options)
