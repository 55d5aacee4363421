"""Systems and settings as NumPy, SciPy and python-control give them."""

import control
import numpy as np
import pytest
from scipy import signal

import bmc
from bmc.controller.language.from_python import expression_of, source_of
from bmc.request import files_of, plain_settings
from encoders.controller import convert
from encoders.controller.design import Cascade, TransferFunction
from tests.controller.support import FORMAT, load

LAG = ([1.0], [1.0, 2.0])
SAMPLED = ([0, (1 - np.exp(-0.2)) / 2], [1, -np.exp(-0.2)])


def coefficients(system):
    return np.array(convert.padded(convert.normalized(convert.transfer_function(system))), float)


def system_of(model):
    (source,) = files_of(model)
    return load(source.text + FORMAT).design.system


@pytest.mark.parametrize("form", [LAG, signal.tf2zpk(*LAG), signal.tf2ss(*LAG)], ids=["tf", "zpk", "ss"])
@pytest.mark.filterwarnings("ignore")
def test_what_cont2discrete_returns(form):
    np.testing.assert_allclose(coefficients(system_of(signal.cont2discrete(form, 0.1))), SAMPLED, atol=1e-14)


@pytest.mark.parametrize("order", [1, 2, 5])
def test_zeros_poles_and_a_gain(order):
    found = coefficients(system_of(signal.butter(order, 0.3, output="zpk")))
    np.testing.assert_allclose(found, signal.butter(order, 0.3), atol=1e-14)


@pytest.mark.parametrize("taps", [signal.firwin(6, 0.3), signal.firwin(9, 0.3), [0.25, 0.5, 0.25]])
def test_a_vector_is_the_taps_of_an_fir_filter(taps):
    system = system_of(taps)
    assert isinstance(system, TransferFunction)
    assert (list(map(float, system.num)), system.den) == (list(taps), (1,))


def test_a_row_of_a_matrix_is_a_section():
    sections = signal.butter(2, 0.3, output="sos")
    assert isinstance(system_of(sections), Cascade)
    assert system_of(sections.tolist()) == system_of(sections)


@pytest.mark.parametrize("parts", [([0.5], [1, 0.5], 0.1), ([0.5], [0.25], 2, 0.1)])
def test_a_tuple_with_two_readings_is_refused(parts):
    with pytest.raises(bmc.InputError, match=r"could be \(z, p, k"):
        source_of(parts)


@pytest.mark.parametrize(
    "plant",
    [
        control.tf(*LAG),
        control.c2d(control.ss(control.tf(*LAG)), 0.1),
        signal.lti(*LAG),
        signal.lti([], [-2], 1),
        signal.cont2discrete(LAG, 0.1),
        SAMPLED,
    ],
)
def test_a_plant_as_a_setting(plant):
    model = load("controller = tf(1, [1 0], 0.1);" + FORMAT, settings=plain_settings({"plant": plant}))
    np.testing.assert_allclose(coefficients(model.design.plant), SAMPLED, atol=1e-14)


def test_numpy_settings_are_saved_with_the_counterexample(tmp_path):
    settings = {"int_bits": np.int64(2), "frac_bits": np.array(6), "input_range": np.array([-1.5, 1.5])}
    options = {"bound": np.int32(8), "limit": np.float64(0.5), "properties": ["overflow"], "out": tmp_path}
    report = bmc.check(np.ones(6), settings=settings, **options)
    assert report.result("overflow").verdict == "violated"
    (path,) = tmp_path.glob("*.json")
    assert bmc.replay(path).reproduced
    assert not bmc.replay(path, settings={"int_bits": np.uint8(8)}).reproduced


def test_a_setting_that_is_no_number_is_bad_input():
    with pytest.raises(bmc.InputError, match="the setting x0"):
        bmc.check(np.ones(6), settings={"x0": {"a": 1}})


@pytest.mark.parametrize(
    "rows", [list(signal.butter(5, 0.2)), signal.firwin(6, 0.2)[None, :], [np.ones(1), np.ones(2)]]
)
def test_rows_of_coefficients_are_not_taken_for_sections_or_for_several_filters(rows):
    with pytest.raises(bmc.InputError, match="these rows"):
        bmc.check(rows, settings={"int_bits": 4, "frac_bits": 12})


def test_a_limit_may_be_open_at_one_end():
    text = f"num = 1; den = 1; output_limit = {expression_of(np.array([-np.inf, 1]), False)};"
    assert load(text + FORMAT).design.limits.output == ((None, 1),)
