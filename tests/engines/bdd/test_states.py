"""`bmc states` as a user runs it."""

import pytest

MODEL = """MODULE main
IVAR press : boolean;
VAR level : -1..3; mode : {off, on};
ASSIGN init(level) := -1; init(mode) := off; next(mode) := press ? on : mode;
TRANS next(level) = (mode = on ? level + 1 : level)
"""


@pytest.fixture
def states(cli, tmp_path):
    def run(*words, model=MODEL):
        (tmp_path / "model.smv").write_text(model)
        return cli("states", "model.smv", *words)

    return run


def test_counts_and_lists_in_the_models_own_values(states):
    done = states("mode = on & level < 2", "--list", "2")
    assert done.status == 0
    assert "true in 3 of 6 reachable states" in done.stdout
    assert [line.split() for line in done.stdout.splitlines()[-3:]] == [
        ["level", "mode"],
        ["-1", "on"],
        ["0", "on"],
    ]


def test_path_quantifiers_see_only_infinite_paths(states):
    results = states("EX TRUE", "--property", "EF level = 3", "--property", "AG FALSE", "--json").results
    assert [result["values"]["states"] for result in results] == ["1", "0", "5"]
    assert {result["verdict"] for result in results} == {"measured"}


def test_a_count_is_exact_however_large(states):
    model = "MODULE main VAR a : array 1..100 of 0..2;"
    assert states("a[1] = 0", "--json", model=model).results[0]["values"]["states"] == str(3**99)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["G mode = on"], "not true or false of a state"),
        (["press"], "not true or false of a state"),
        (["TRUE", "--engine", "smt"], "counted with BDDs"),
        (["levle = 1"], "did you mean level"),
    ],
)
def test_refusals(states, words, message):
    done = states(*words)
    assert done.status == 2
    assert message in done.stderr
