"""The algebraic properties against oracles that share no code with them, on both routes."""

import itertools
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import scipy.linalg

from bmc.controller.analysis.algebra.zeros import zero_dynamics
from bmc.controller.properties.algebra import check as algebraic
from bmc.controller.properties.algebra import smt
from bmc.errors import InputError
from encoders.algebra.polynomials import product
from encoders.algebra.schur import is_inside, radius_bounds
from tests.controller.support import FORMAT, decide, load, matrices, matrix

ROUTES = [algebraic.decide, smt.decide]


def eighths(rng, height, width, most=8, zeros=0.3):
    """They need no rounding, and are few enough to meet the boundary cases."""
    return [
        [0 if rng.random() < zeros else rng.randint(-most, most) / 8 for _ in range(width)]
        for _ in range(height)
    ]


def random_system(rng, most=8, zeros=0.3):
    n, m, p = rng.randint(1, 4), rng.randint(1, 2), rng.randint(1, 2)
    parts = (
        eighths(rng, n, n, most, zeros),
        eighths(rng, n, m, 8, zeros),
        eighths(rng, p, n, 8, zeros),
        eighths(rng, p, m, 8, 0.6),
    )
    return [np.array(part, float) for part in parts], load(matrices(*parts) + FORMAT)


def test_roots_are_located_exactly_however_near_the_circle():
    rng = random.Random(1)
    for _ in range(150):
        hair = Fraction(1, 2 ** rng.choice([3, 40, 200, 700]))
        radii = [
            rng.choice([1 - hair] * 6 + [Fraction(rng.randint(0, 9), 10)] * 6 + [1, 1 + hair])
            for _ in range(rng.randint(1, 5))
        ]
        cosines = [Fraction(rng.randint(-5, 5), 5) for _ in radii]
        polynomial = product([Fraction(1), 2 * r * c, r * r] for r, c in zip(radii, cosines, strict=True))
        assert is_inside(polynomial) == (max(radii) < 1)
    for radius in (Fraction(0), Fraction(3, 7), Fraction(1), 1 - Fraction(1, 10**12), Fraction(10**30)):
        low, high = radius_bounds([[Fraction(1), radius, radius**2]])
        assert low <= radius <= high <= low + max(radius, 1) / 10**6


@pytest.mark.parametrize("route", ROUTES)
def test_stability_and_ranks_agree_with_numpy(route):
    seen = set()
    for seed in range(60):
        (a, b, c, _), model = random_system(random.Random(seed))
        powers = [np.linalg.matrix_power(a, k) for k in range(len(a))]
        expected = {
            "stability": max(abs(np.linalg.eigvals(a))) < 1 - 1e-4,
            "controllability": np.linalg.matrix_rank(np.hstack([x @ b for x in powers])) == len(a),
            "observability": np.linalg.matrix_rank(np.vstack([c @ x for x in powers])) == len(a),
        }
        for name, holds in expected.items():
            assert decide(name, model, route).verdict == ("holds" if holds else "violated"), (seed, name)
            seen.add((name, bool(holds)))
    assert len(seen) == 6


def test_zeros_are_where_the_system_matrix_loses_rank():
    counts = set()
    for seed in range(300):
        (a, b, c, d), model = random_system(random.Random(seed), zeros=0.45)
        system, full = model.design.system, len(a) + min(d.shape)
        dynamics = zero_dynamics(system.a, system.b, system.c, system.d)
        pencil, unit = np.block([[a, b], [c, d]]), scipy.linalg.block_diag(np.eye(len(a)), 0 * d)
        assert (dynamics is None) == (np.linalg.matrix_rank(pencil - 0.7316 * unit) < full)
        if dynamics is None:
            continue
        # The zeros are the roots of the greatest common divisor of the largest minors.
        ours = np.poly(np.array(dynamics, float)) if dynamics else np.ones(1)
        points, quotients = np.exp(2j * np.pi * (np.arange(8) + 0.3) / 8), []
        for rows, columns in itertools.product(
            *(itertools.combinations(range(n), full) for n in pencil.shape)
        ):
            minors = [np.linalg.det((pencil - z * unit)[np.ix_(rows, columns)]) for z in points]
            quotient, rest = np.polydiv(np.polyfit(points, minors, 5).real.round(10), ours)
            assert np.allclose(rest, 0, atol=1e-5)
            quotients += [np.trim_zeros(quotient.round(8), "f")] if abs(quotient).max() > 1e-8 else []
        for root in np.roots(quotients[0]):
            assert any(abs(np.polyval(other, root)) > 1e-7 for other in quotients), seed
        counts.add(len(dynamics))
    assert counts >= {0, 1, 2, 3}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("num", "verdict"),
    [("1 0.5", "holds"), ("0 1 0.5", "holds"), ("1 1", "violated"), ("0.5 1", "violated"), ("0", "violated")],
)
def test_minimum_phase(route, num, verdict):
    for realization in ("DFI", "DFII", "TDFII"):
        model = load(f"num = [{num}]; den = [1 -0.5 0.25];" + FORMAT, realization=realization)
        assert decide("minimum-phase", model, route).verdict == verdict


def test_linear_step_figures_agree_with_a_long_simulation():
    seen = set()
    for seed in range(50):
        rng = random.Random(seed)
        (a, b, c, d), model = random_system(rng, most=4, zeros=0.1)
        final = c @ np.linalg.pinv(np.eye(len(a)) - a) @ b + d
        if max(abs(np.linalg.eigvals(a))) > 0.8 or abs(final).min() < 1e-9:
            continue
        state, errors = np.zeros(b.shape), []
        for _ in range(300):
            errors.append((c @ state + d) / final - 1)
            state = a @ state + b
        first, percent = rng.randint(0, 8), rng.choice([Fraction(21, 10), Fraction(307, 10)])
        model = replace(
            model,
            sample_time=Fraction(1, 10),
            settling_time=Fraction(first, 10),
            settling_band=percent,
            overshoot_limit=percent,
        )
        for name, worst in (("settling-time", np.abs(errors[first:]).max()), ("overshoot", np.max(errors))):
            result = decide(name, model)
            assert (result.verdict, result.scope) == (
                "holds" if 100 * worst <= percent else "violated",
                "unbounded",
            )
            seen.add((name, result.verdict))
    assert len(seen) == 4


@pytest.mark.parametrize(
    ("text", "name", "verdict", "scope"),
    [
        # Exactly on the limit passes, and a hair under it does not.
        ("den = [1 0.25]; overshoot_limit = 25", "overshoot", "holds", "unbounded"),
        ("den = [1 0.25]; overshoot_limit = 25 - 1e-60", "overshoot", "violated", "unbounded"),
        ("den = [1 -0.5]; ts = 0.1; tsr = 0.3; p = 6.25", "settling-time", "holds", "unbounded"),
        ("den = [1 -0.5]; ts = 0.1; tsr = 0.3; p = 6.25 - 1e-60", "settling-time", "violated", "unbounded"),
        ("den = [1 -0.5]; ts = 0.1; tsr = 0.21; p = 6.25", "settling-time", "holds", "unbounded"),
        ("den = [1 -0.5]; overshoot_limit = 0", "overshoot", "holds", "bounded"),
        ("num = [1 1]; den = 1; overshoot_limit = 0", "overshoot", "holds", "unbounded"),
        ("den = [1 -1]; overshoot_limit = 50", "overshoot", "violated", "unbounded"),
        ("num = [1 -1]; den = [1 -1]; overshoot_limit = 1", "overshoot", "holds", "unbounded"),
        ("num = [1 -1]; den = [1 -0.5]; ts = 1; tsr = 300; p = 5", "settling-time", "violated", "unbounded"),
        ("num = [1 -1]; den = 1; ts = 1; tsr = 1; p = 5", "settling-time", "holds", "unbounded"),
    ],
)
def test_linear_step_figures_at_their_edges(text, name, verdict, scope):
    result = decide(name, load(f"num = 1; {text};" + FORMAT))
    assert (result.verdict, result.scope) == (verdict, scope)


def test_a_slow_mode_is_followed_long_after_the_fast_one_has_settled():
    text = matrices(
        [[0.5, 0, 0], [0, 0.999, 0], [0, 0, 0.998]], [[0.5], [1 / 1024], [1 / 512]], [[1, 1, -1]], [[0]]
    )
    result = decide("settling-time", load(text + "ts = 1; tsr = 6; p = 10;" + FORMAT))
    assert result.verdict == "violated"
    assert result.evidence["sample"] > 100


@pytest.mark.parametrize(
    ("text", "name", "words", "ideal"),
    [
        ("A = 0.9999; B = 1; C = 1; D = 0;", "stability", "pole on the unit circle", "1"),
        ("A = 1; B = 1; C = 1; D = 0;", "stability", "closed loop", "0"),
        ("A = [0.5 0; 0 0.5001]; B = [1; 1]; C = [1 0]; D = 0;", "controllability", "x1 - x2", "1"),
        ("A = [0.5 0; 0 0.25]; B = [1; 1]; C = [1 0]; D = 0;", "observability", "x2 = 1", "0"),
        ("num = [1 0.9999]; den = 1;", "minimum-phase", "zero on the unit circle", "1"),
    ],
)
def test_a_violation_says_whether_quantization_is_to_blame(text, name, words, ideal):
    result = decide(name, load(text + FORMAT))
    assert (result.verdict, result.values["ideal_holds"]) == ("violated", ideal)
    assert words in " ".join([result.summary, *result.notes])
    assert ("quantization is to blame" in result.summary) == (ideal == "1")


def test_an_integrator_computed_in_doubles_is_not_blamed_on_quantization():
    result = decide("stability", load("A = 1 - 1e-16; B = 1; C = 1; D = 0;" + FORMAT))
    assert "within 1e-12 of the unit circle" in result.summary
    assert ["closed loop" in note for note in result.notes] == [True]


def test_poles_are_drawn_before_and_after_quantization():
    (chart,) = decide("stability", load("A = 0.3; B = 1; C = 1; D = 0; int_bits = 2; frac_bits = 2;")).figures
    assert {series.name: series.x for series in chart.series[1:] if series.x} == {
        "ideal poles": [0.3],
        "quantized poles": [0.25],
    }


def test_thirty_dense_states_at_32_bits():
    rng = random.Random(0)
    half = [[round(rng.uniform(-0.1, 0.1), 9) for _ in range(30)] for _ in range(15)]
    # Two like halves with one input: their difference cannot be steered.
    a = half + [row[15:] + row[:15] for row in half]
    b, c = [[round(rng.random(), 9)] for _ in range(15)] * 2, [[round(rng.random(), 9) for _ in range(30)]]
    model = load(matrices(a, b, c, [[0]]) + "int_bits = 2; frac_bits = 30;")
    assert decide("controllability", model).values["rank"] == "15"
    assert decide("observability", model).verdict == "holds"
    assert float(decide("stability", model).values["radius"]) == pytest.approx(
        max(abs(np.linalg.eigvals(a))), abs=1e-6
    )


def interval_case(seed):
    """A script, its options, and the largest pole radius on a grid of its plants."""
    rng = random.Random(seed)
    width = rng.choice([0.05, 0.15, 0.3])
    if seed % 3 == 0:
        centre, gains = np.array(eighths(rng, 1, 4, 5, 0)[0]), eighths(rng, 1, 3, 5, 0)[0]
        text, options = f"controller = filt({matrix([gains[:2]])}, [1 {gains[2]}]);", {}

        def written(x):
            return f"tf({matrix([x[:2]])}, {matrix([[1, *x[2:]]])}, -1)"

        def poles(x):
            return np.roots(np.convolve([1, *x[2:]], [1, gains[2]]) + np.convolve([0, *x[:2]], gains[:2]))
    else:
        centre, gains = np.array(eighths(rng, 1, 4, 6, 0)[0]), eighths(rng, 1, 2, 4, 0)[0]
        feedback = seed % 3 == 1
        text = (
            f"K = {matrix([gains])};" if feedback else f"controller = ss({gains[0]}, 1, {gains[1]}, 0, -1);"
        )
        options = {"closed_loop": feedback}

        def written(x):
            return f"ss([{x[0]} {x[1]}; {x[2]} 0.25], [{x[3]}; 1], [1 0.5], 0.5, -1)"

        def poles(x):
            a, b, c = np.array([[x[0], x[1]], [x[2], 0.25]]), np.array([[x[3]], [1]]), np.array([[1, 0.5]])
            loop = np.block([[a, b * gains[1]], [-c, np.array([[gains[0] - 0.5 * gains[1]]])]])
            return np.linalg.eigvals(a - b @ [gains] if feedback else loop)

    for name, shift in (("plant", 0), ("plant_min", -width), ("plant_max", width)):
        text += f"{name} = {written((centre + shift).round(6))};"
    grid = itertools.product(*(np.linspace(x - width, x + width, 4) for x in centre))
    return load(text + FORMAT, **options), max(max(abs(poles(x))) for x in grid)


def test_robust_stability_agrees_with_a_grid_of_plants():
    seen = set()
    for seed in range(45):
        model, radius = interval_case(seed)
        # A violation has been rechecked on its plant, so the grid need only catch a false proof.
        verdict = decide("robust-stability", model).verdict
        assert radius < 1 if verdict == "holds" else radius > 0.97, seed
        seen.add((seed % 3, verdict))
    assert len(seen) == 6


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("most", "verdict"), [("2.999999", "holds"), ("3", "violated")])
def test_robust_stability_is_exact_at_the_edge(route, most, verdict):
    text = (
        f"plant = tf(1, [1 -0.5], 1); plant_min = tf(0.1, [1 -0.5], 1); plant_max = tf({most}, [1 -0.5], 1);"
    )
    assert decide("robust-stability", load(text + "num = 0.5; den = 1;" + FORMAT), route).verdict == verdict


@pytest.mark.parametrize("route", ROUTES)
def test_an_unstable_plant_between_two_stable_ends_is_found(route):
    def plant(x):
        return f"tf(1, [1 {x} 3/2 0 -1/3], 1)"

    for end in ("-17/8", "17/8"):
        assert (
            decide("stability", load(f"controller = {plant(end)}; int_bits = 4; frac_bits = 40;")).verdict
            == "holds"
        )
    text = f"num = 0; den = 1; plant = {plant(2)}; plant_min = {plant('-17/8')}; plant_max = {plant('17/8')};"
    assert decide("robust-stability", load(text + FORMAT), route).verdict == "violated"


UNCERTAIN = "num = 1; den = 1; plant = tf(1.4, [1 -0.5], 1); plant_uncertainty = 10;"


@pytest.mark.parametrize(
    ("text", "name", "forgeries"),
    [
        (
            "A = eye(2)/2; B = [1; 1]; C = [1 0]; D = 0;",
            "controllability",
            [{"direction": x} for x in (["1", "1"], ["0", "0"], ["1"], 5, [None])],
        ),
        (
            "num = 1; den = [1 0.5]; overshoot_limit = 20;",
            "overshoot",
            [{}, *({"input": 1, "output": 1, "sample": k} for k in (1, 9, -1, 10**30, "0"))],
        ),
        (
            UNCERTAIN,
            "robust-stability",
            [{}, *({"num": [["0", x]], "den": [["1", "-1/2"]]} for x in ("9", "7/5", "1e999999999", 2))],
        ),
    ],
)
def test_forged_evidence_does_not_reproduce(text, name, forgeries):
    model = load(text + FORMAT)
    result = decide(name, model)
    assert result.verdict == "violated"
    for evidence in forgeries:
        assert not algebraic.recheck(
            model, model.datapath(), replace(result, evidence=evidence), False
        ).reproduced


@pytest.mark.parametrize(
    ("text", "name", "cure"),
    [
        ("num = 1; den = [1 -0.9999];", "stability", "frac_bits = 20;"),
        ("A = [0.5 0; 0 0.5001]; B = [1; 1]; C = [1 1]; D = 0;", "observability", "frac_bits = 20;"),
        ("num = 1; den = [1 0.5]; overshoot_limit = 20;", "overshoot", "den = [1 0.1];"),
        (UNCERTAIN, "robust-stability", "num = 0.5;"),
    ],
)
def test_replay_on_an_edited_model(text, name, cure):
    result = decide(name, load(text + FORMAT))
    for edit, reproduced in (("input_range = [0 1];", True), (cure, False)):
        model = load(text + FORMAT + edit)
        assert algebraic.recheck(model, model.datapath(), result, True).reproduced is reproduced


@pytest.mark.parametrize(
    ("name", "missing"),
    [("settling-time", "tsr"), ("overshoot", "overshoot_limit"), ("robust-stability", "plant_uncertainty")],
)
def test_a_property_names_the_setting_that_it_lacks(name, missing):
    with pytest.raises(InputError, match=missing):
        decide(name, load("num = 1; den = [1 0.5];" + FORMAT))
