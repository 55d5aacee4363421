"""Whatever a file holds, reading it gives a controller or an error that names the file."""

import contextlib
import itertools
import random
import re
from pathlib import Path

from bmc.controller.language.matlab import library
from bmc.controller.language.matlab.script import evaluate_expression, evaluate_script
from bmc.errors import InputError
from bmc.source import Source
from tests.controller.language.test_read import PLAIN, PUBLISHED, STRUCTS
from tests.controller.support import FORMAT, load

SAMPLES = [(path.read_text() + FORMAT, "m.m") for path in sorted(Path(__file__).parent.glob("scripts/*.m"))]
SAMPLES += [(PLAIN, "m.m"), (PUBLISHED, "m.ss"), (STRUCTS, "m.c")] * 4
PIECES = [
    *"()[]{},;:'\"\n%=-^\\@.~0",
    "end",
    "[]",
    "1e300",
    "1e-300",
    "1e400",
    "NaN",
    "Inf",
    "2i",
    "-1",
    "...",
    "if",
]
ODD_VALUES = """[] | 0 | -1 | 2 | 0.3 | 1e400 | 1e200 | NaN | Inf | 1i | [0.2 0.4] | [1; 2] | [1 2; 3 4]
| zeros(2) | zeros(0, 2) | 'v' | ':' | 'tustin' | 'matched' | 'foh' | {} | {1} | tf(1, [1 1]) | tf([1 0], 1)
| tf(2) | tf(0, [1 1]) | tf(1, [1 0], 1) | ss(1, 1, 1, 0) | ss([1 2]) | ss(eye(2), eye(2), eye(2), 0, 1)
| struct() | [1 2 1 1 0 0]"""
ARGUMENTS = [text.strip() for text in ODD_VALUES.split("|")]
VALUES = {f"v{k}": evaluate_expression(Source.of("m.m", text)) for k, text in enumerate(ARGUMENTS)}


def mutated(rng, text):
    tokens = re.findall(r"[\w.]+|\s+|.", text)
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(tokens))
        tokens[place : place + rng.randint(0, 1)] = [rng.choice(["", rng.choice(PIECES), rng.choice(tokens)])]
    return "".join(tokens)


def read_mutant(seed):
    rng = random.Random(seed)
    text, name = rng.choice(SAMPLES)
    try:
        return load(mutated(rng, text), name).datapath()
    except InputError as error:
        assert error.file == name
        return None


def test_mutated_files():
    assert 0.05 < sum(read_mutant(seed) is not None for seed in range(1500)) / 1500 < 0.95


def odd_statements(rng, rounds):
    for name, count in itertools.product(library.names(), [0, 1, 1, 2, 2, 3, 3, 4, 5] * rounds):
        results = rng.choice(["x", "[x, y]", "[x, y, z]"])
        yield f"{results} = {name}({', '.join(rng.choices(list(VALUES), k=count))})"
    forms = [f"x = # {symbol} #" for symbol in ("+", "*", "/", "\\", "^", ".^", ":", "<", "&&")]
    forms += [
        "x = #(#)",
        "x = #(#, #)",
        "x = #{#}",
        "x = [#, #; #]",
        "x = #; x(#) = #",
        "x = #; x(#, #) = #",
        "x = #; x.a = #",
    ]
    for form in forms * 40 * rounds:
        yield re.sub("#", lambda _: rng.choice(list(VALUES)), form)


def test_every_function_and_operator_on_odd_arguments():
    accepted = 0
    for text in odd_statements(random.Random(0), 2):
        with contextlib.suppress(InputError):
            accepted += "x" in evaluate_script(Source.of("m.m", text), VALUES)
    assert accepted > 200
