"""What AIGER's format reports say that files mean, and what a broken file is told."""

import pytest

from bmc.errors import InputError
from tests.hardware.designs import checked, model_of, outcomes

# A latch that flips when the input is 1.
GATES = "6 5 3\n8 4 2\n10 9 7\n"
TOGGLE = f"aag 5 1 1 0 3 1\n2\n4 10\n4\n{GATES}"
BINARY = b"aig 5 1 1 0 3 1\n10\n4\n\x01\x02\x04\x02\x01\x02"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TOGGLE, {"b0": 2}),
        (f"aag 5 1 1 1 3\n2\n4 10\n4\n{GATES}o0 lit\n", {"lit": 2}),
        (f"aag 5 1 1 1 3 1\n2\n4 10\n1\n0\n{GATES}", {"b0": None}),  # Beside a bad state, an output is none.
        (f"aag 5 1 1 0 3 1 1\n2\n4 10 0\n4\n3\n{GATES}", {"b0": None}),
        (f"aag 5 1 1 0 3 2\n2\n4 10 1\n4\n5\n{GATES}", {"b0": 1, "b1": 2}),
        (f"aag 5 1 1 0 3 2\n2\n4 10 4\n4\n5\n{GATES}", {"b0": 1, "b1": 1}),
        ("aag 1 1 0 0 0 1 1\n2\n2\n3\n", {"b0": None}),  # A constraint binds the bad step too,
        ("aag 1 0 1 0 0 1 1\n2 1\n3\n3\n", {"b0": 1}),  # but no later one.
        (
            "aag 3 0 2 0 1 2\n2 2 2\n4 4 3\n6\n4\n6 2 4\n",
            {"b0": None, "b1": 1},
        ),  # A reset that reads a latch.
        ("aag 0 0 0 2 0\n0\n1\n", {"b0": None, "b1": 1}),
        ("aag 1 1 0 0 0 1 0 0 1\n2\n2\n0\n", {"b0": 1}),  # Fairness is nothing to a bad state.
        (f"aag 5 1 1 0 3 0 0 2\n2\n4 10\n2\n0\n4\n5\n{GATES}", {"j0": 2, "j1": 1}),
        (f"aag 5 1 1 0 3 0 1 1\n2\n4 10\n3\n1\n4\n{GATES}", {"j0": None}),
        (f"aag 5 1 1 0 3 0 0 1 1\n2\n4 10\n1\n4\n0\n{GATES}", {"j0": None}),
        ("aag 1 0 1 0 0 0 1 1\n2 1\n3\n0\n", {"j0": None}),  # Every run ends.
    ],
)
def test_meaning(text, expected):
    assert outcomes("m.aag", text) == expected


@pytest.mark.parametrize(
    "content",
    [
        BINARY,
        BINARY + b"i0 enable\nc\n\x00\xff anything\n",
        "aag 99 1 1 0 3 1\n20\n4 10\n4\n10 9 7\n8 4 20\n6 5 21\n",
        TOGGLE.replace("\n", " \r\n").encode("utf-8-sig"),
        TOGGLE.encode("utf-16"),
        "\n" + TOGGLE.replace(" ", "\t") + "\n\n",
        TOGGLE.rstrip(),
        TOGGLE + "c\naag 1 2 3\n",
    ],
)
def test_forms_of_one_circuit(content):
    assert outcomes("m.aig", content) == {"b0": 2}


def test_long_differences_in_the_binary_form():
    model = model_of("m.aig", b"aig 20001 20000 0 1 1\n40002\n\x02\xbd\xb8\x02")
    (step,) = checked(model)[0].traces[0].steps
    assert (step["i19999"], step["i0"]) == ("1", "0")


def test_bits_are_shown_as_words_and_names_stay_distinct():
    symbols = "i0 x[1]\ni1 x[0]\ni2 y[1]\ni3 z\ni4 z\nb0 same\nb1 same\n"
    model = model_of("m.aag", f"aag 6 5 0 0 1 2\n2\n4\n6\n8\n10\n12\n10\n12 2 5\n{symbols}")
    first, second = checked(model)
    assert (first.property, second.property) == ("same", "same#2")
    assert first.traces[0].widths == {"x": 2, "y[1]": 1, "z": 1, "z#2": 1}
    assert (first.traces[0].steps[0]["x"], second.traces[0].steps[0]["z#2"]) == ("2", "1")


@pytest.mark.parametrize(
    ("content", "place", "words"),
    [
        ("", "1:1", "not an AIGER file"),
        ("module m;", "1:1", "not an AIGER file"),
        (b"\x1f\x8b\x08", "1:1", "compressed"),
        ("aag 5 1 1\n", "1:5", "5 to 9 numbers"),
        ("aag 5 1 -1 0 3\n", "1:9", "not a number"),
        ("aag 1 1 1 0 0\n", "1:5", "M is 1"),
        ("aig 9999999999 9999999999 0 0 0\n", "1:5", "limit"),
        ("aag 1 1 0 4000000000 0\n2\n", "3:1", "file ends"),
        (TOGGLE.replace("\n2\n", "\n3\n"), "2:1", "must be even"),
        (TOGGLE.replace("4 10", "2 10"), "3:1", "defined twice"),
        (TOGGLE.replace("4 10", "4 10 2"), "3:6", "cannot read an input"),
        (TOGGLE.replace("4 10", "4 10 5"), "3:6", "depends on itself"),
        (TOGGLE.replace("4 10", "4 12"), "3:3", "12 is not defined"),
        (TOGGLE.replace("8 4 2", "8 4 14"), "6:5", "14 is not defined"),
        (TOGGLE.replace("6 5 3", "6 5 10"), "5:1", "depends on itself"),
        (TOGGLE.replace("6 5 3", "6 5 6"), "5:1", "depends on itself"),
        (TOGGLE.replace("8 4 2", "6 4 2"), "6:1", "defined twice"),
        (TOGGLE + "12 2 4\n", "8:1", "count too low"),
        (TOGGLE + "i1 x\n", "8:1", "no input 1"),
        (TOGGLE + "i0 x\ni0 y\n", "9:1", "named twice"),
        (BINARY[:-1], "4:1", "ends within gate 10"),
        (BINARY[:-1] + b"\x7f", "4:1", "gate 10"),
        (BINARY.replace(b"\n", b"\r\n"), "1:5", "line ends were converted"),
    ],
)
def test_a_fault_is_given_its_place(content, place, words):
    with pytest.raises(InputError) as refusal:
        model_of("m.aag", content)
    assert str(refusal.value).startswith(f"m.aag:{place}: ") and words in refusal.value.message


def test_no_damage_gives_anything_but_a_design_or_a_message():
    refused = 0
    for data in (TOGGLE.encode(), BINARY + b"l0 x\n"):
        for place in range(len(data)):
            for patch in (b"", b"0", b"9", b"\n", b" ", b"\x80", b"c"):
                for rest in (data[place + 1 :], b""):
                    try:
                        model_of("m.aig", data[:place] + patch + rest)
                    except InputError as error:
                        refused += bool(error.line and error.column)
    assert refused > 500
