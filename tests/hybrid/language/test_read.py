import random
import re
from fractions import Fraction

import pytest

from bmc.errors import InputError
from bmc.hybrid.read import step_formula
from bmc.source import Source
from encoders.hybrid.logic.formulas import holds
from encoders.hybrid.logic.text import formula_text
from tests.hybrid.helpers import ROBOT, TANK, archive_of, exactly, model_of, problem

OLD_STYLE = """
Functions. R limit. R twice(R) = (2 * .). B low(R, R) <-> (._0 <= ._1). HP rise ::= { x := twice(x); }. End.
ProgramVariables. R x. End.
Problem. low(x, limit()) -> [rise;] x <= 2*limit End.
"""
NEW_STYLE = """
SharedDefinitions Real twice(Real y) = 2*y; End.
Theorem "Doubling"
  Description "It says End. in a string".
  Definitions Real limit; Bool low(Real a, Real b) <-> a <= b; HP rise ::= { x := twice(x); }; End.
  ProgramVariables Real x; /* End. in a comment */ End.
  Problem low(x, limit) -> [rise;] x <= 2*limit() End.
  Tactic "proof" implyR(1); print("End. /*"); /* " */ QE End.
End.
"""
ARCHIVE = """
ArchiveEntry "one" Problem x > 0 -> x >= 0 End. End.
ArchiveEntry "one more" Problem x > 1 -> x >= 0 End. End.
ArchiveEntry "a game" Problem [{x := 1;}^@] x > 0 End. End.
"""


def meaning(model):
    return model.init, model.program, model.safe


def test_old_and_new_styles_mean_the_same():
    assert meaning(model_of(OLD_STYLE)) == meaning(model_of(NEW_STYLE))
    assert formula_text(model_of(OLD_STYLE).init) == "x <= limit"


def test_byte_order_mark_and_windows_line_ends_change_nothing():
    assert meaning(model_of("\ufeff" + ROBOT.replace("\n", "\r\n"))) == meaning(model_of(ROBOT))


@pytest.mark.parametrize(
    "formula",
    [
        "-x^2 = -4",
        "x^3^2 = 512",
        "8/-x/2 = -8",
        "8/-x*4 = -16",
        "8/(-x)/2 = -2",
        "8/--x/2 = 8",
        "16/-x/2*4 = -4",
        "16/-x*2/4 = -4",
        "3*-x/2*4 = -12",
        "(x^3*2)^(1/2) = 4 & sqrt(8*x)^3 = 64 & (x*2)^(-3/2) = 1/8",
        "sin(x - 2) + cos(x - 2) + exp(x - 2) + tan(2 - x) = 2",
        "x^-1*4 = 2",
        "x - 1 - 1 = 0",
        "12/x/3 = 2",
        "!(x<-1)",
        "!x = 1 & x = 2",
        "x = 2 | x = 1 & x = 0",
        "x = 0 -> x = 1 -> false",
        "(x = 2 <-> x > 0) & (x = 2 <- x = 0)",
        "min(x, 1) + max(x, 1) + abs(-x) = 5",
        "(x + 1)*(x - 1) ≥ 3 ∧ 1e-1*x = .2",
    ],
)
def test_precedence_and_printing(formula):
    model = model_of(problem(formula))
    assert holds(model.safe, exactly(x=2))
    assert holds(step_formula(model, Source.of("printed", formula_text(model.safe))), exactly(x=2))


def test_sequence_binds_tighter_than_choice():
    assert meaning(model_of(problem("[x:=1; y:=2; ++ x:=3;] x>0"))) == meaning(
        model_of(problem("[{{x:=1; y:=2;} ++ {x:=3;}};] x>0"))
    )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("[{x:=1;}^@] x>0", "games"),
        ("[x:=1; -- x:=2;] x>0", "games"),
        ("0 < x < 1", "chain"),
        ("[x:=__________;] x>0", "exercise hole"),
        ("[x:=1;] J(x)", "J is not declared"),
        ("[x:=arctan(x);] x>0", "arctan is not supported"),
        ("<{x:=x+1;}*>x>0 -> x>0", "diamond with a loop"),
        ("\\exists y [{x:=x+y;}*]x>0", "box with a loop"),
        ("[x':=1;] x>0", "derivative"),
        ("[{x'=1, x'=2}] x>0", "two equations"),
        ("[x:=old(x);] x>0", "old"),
        ("x + 1", "expected a formula"),
        ("x/(1-1) > 0", "division by zero"),
        ("9^9^9 > x", "limit"),
        ("((x^60)^60)^60 > 0", "limit"),
        ("((9^60)^60)^60 > x", "digits"),
        ("1e999999999 > x", "unexpected|digits"),
        ("!" * 5000 + "x>0", "nested"),
        ("(" * 40 + "x>0" + " <-> x>1)" * 40, "parts"),
    ],
)
def test_refusals_name_their_cause_and_place(formula, message):
    with pytest.raises(InputError, match=message) as caught:
        model_of(problem(formula))
    assert caught.value.line == 1 and caught.value.column > len("Problem")


@pytest.mark.parametrize(
    ("definitions", "message"),
    [
        ("Bool p(Real y);", "predicate p has no definition"),
        ("Bool p(Real y) <-> p(y);", "in terms of itself"),
        ("implicit Real p(Real t) = {{p:=0;}; {p'=1}};", "implicit"),
        ("Real p; Bool p;", "declared twice"),
    ],
)
def test_bad_definitions(definitions, message):
    with pytest.raises(InputError, match=message):
        model_of(f"Definitions {definitions} End. ProgramVariables Real x; End. Problem p(x) End.")


def test_a_misspelt_name_is_placed_in_the_file():
    with pytest.raises(InputError, match="flwo is not declared; did you mean flow") as caught:
        model_of(TANK.replace("level' = flow", "level' = flwo"))
    assert (caught.value.line, caught.value.column) == (6, 15)


def test_entries():
    archive = archive_of(ARCHIVE)
    assert [model.name for model in archive.models] == ["one", "one more"]
    assert "in entry 'a game': hybrid games" in str(archive.refused[0])
    assert model_of(ARCHIVE, entry="one").name == "one"
    assert model_of(ARCHIVE, entry="MORE").name == "one more"
    for entry, message in (("on", "fits several"), ("two", "is not an entry"), (None, "--entry is needed")):
        with pytest.raises(InputError, match=message):
            model_of(ARCHIVE, entry=entry)


def test_set_fixes_parameters_only():
    assert model_of(TANK, settings={"cycle": 0.1}).settings == {"cycle": Fraction(1, 10)}
    for settings, message in (
        ({"level": 1}, "changes level"),
        ({"cycl": 1}, "did you mean cycle"),
        ({"cycle": -1}, "contradict"),
        ({"cycle": "fast"}, "takes a number"),
    ):
        with pytest.raises(InputError, match=message):
            model_of(TANK, settings=settings)


def test_mutated_archives_give_a_model_or_a_placed_error():
    chance, read = random.Random(0), 0
    texts = [re.findall(r"\w+|\s+|.", text) for text in (ROBOT, OLD_STYLE, NEW_STYLE)]
    for _ in range(1200):
        tokens = list(chance.choice(texts))
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(len(tokens))
            tokens[place : place + chance.randint(0, 2)] = chance.choices(
                chance.choice(texts), k=chance.randint(0, 1)
            )
        try:
            read += len(archive_of("".join(tokens)).models)
        except InputError as error:
            assert error.line and error.column
    assert read > 20
