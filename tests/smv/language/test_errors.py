import random
import re

import pytest

from bmc.errors import InputError
from bmc.smv.check import plan
from bmc.smv.options import SmvOptions
from tests.smv.checking import model_of, verdicts
from tests.smv.programs import program

WIDE = "VAR a : 0..1000; b : 0..1000; x : 0..1999;"

# The text follows `MODULE main`; the error is at the `@`.
ERRORS = [
    ("VAR x : 0..3; ASSIGN next(@x) := x + 1;", "assigned 4, which is outside 0..3, when x = 3"),
    (WIDE + "ASSIGN next(@x) := a + b;", "assigned 2000, which is outside 0..1999, when a = 1000, b = 1000"),
    ("VAR x : {a, b}; y : {a, c}; ASSIGN @x := y;", "assigned c, which is outside {a, b}, when y = c"),
    ("VAR x : 0..3; ASSIGN init(@x) := {x = 0 ? 0 : 0, 2..4};", "assigned 4"),
    ("VAR x : 0..3; n : integer; ASSIGN @x := n < 0 ? 0 : min(n, 4);", "assigned 4"),
    ("VAR x : 0..2; ASSIGN next(x) := @case x = 0 : 1; x = 1 : 0; esac;", "is true, when x = 2"),
    ("VAR x : 0..2; TRANS @case next(x) > 0 : TRUE; esac", "is true, when next(x) = 0"),
    ("VAR x : 0..3; INVARSPEC 3 @/ x > 0", "division by zero, when x = 0"),
    ("VAR a : array 0..2 of boolean; i : 0..3; INIT @a[i]", "the index 3 is outside"),
    ("VAR w : word[4]; n : 0..5; INIT w @<< n = w", "shifted by 5"),
    ("VAR ready : boolean; SPEC @raedy", "did you mean ready?"),
    ("VAR x : 0..3; SPEC @x-1 = 0", "put a space"),
    ("VAR x : boolean; @x : 0..1;", "declared twice"),
    ("VAR x : boolean; ASSIGN x := TRUE; next(@x) := x;", "already assigned on line 2"),
    ("VAR x : boolean; y : boolean; ASSIGN next(@x) := next(y); next(y) := next(x);", "in terms of itself"),
    ("VAR x : boolean; y : boolean; DEFINE d := next(y) & x; ASSIGN next(x) := d; next(@y) := !d;", "itself"),
    ("DEFINE a := @!b; b := !a;", "a needs b needs a"),
    ("VAR m : @main;", "contains itself"),
    ("VAR m : @bolean;", "did you mean boolean?"),
    ("VAR x : boolean; ASSIGN init(@x) := 1;", "cannot be assigned an integer"),
    ("VAR x : word[2]; INIT x @+ 1 = x", "0ud2_1"),
    ("VAR s : {on, off}; INIT s @= 1", "cannot be compared"),
    ("VAR on : boolean; s : {on, off}; INIT s = @on", "ambiguous"),
    ("IVAR i : boolean; SPEC AG @i", "input variable"),
    ("VAR x : boolean; TRANS @next(next(x))", "nested"),
    ("VAR x : boolean; SPEC AG @F x", "LTL"),
    ("VAR x : boolean; DEFINE d := @AG x;", "temporal"),
    ("VAR x : boolean; INIT x =@= x", "equality is written ="),
    ("VAR @X : boolean;", "reserved word"),
    ("VAR x : boolean @y : boolean;", "unexpected 'y'"),
    ("INIT @0ub2_100 = 0ub2_0", "does not fit"),
    ("INIT @1e999999999 > 0", "limit"),
    ("VAR w : @word[1000000000];", "4096 bits"),
    ("VAR a : array 0@..1000000000 of boolean;", "elements"),
    ("LTLSPEC G [0,@99999999999] TRUE", "at most"),
]


@pytest.mark.parametrize(("text", "message"), ERRORS)
def test_an_error_has_its_place_and_its_cause(text, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        plan(model_of(text.replace("@", "")), SmvOptions())
    assert (caught.value.line, caught.value.column) == (2, text.index("@") + 1)


def test_a_mutated_model_is_read_or_refused_at_a_position():
    rng, outcomes = random.Random(0), set()
    extra = "[ ] ( ) ; : := . .. , { } self next init array of process esac 9999999999 1.5 union MODULE A U"
    for seed in range(400):
        words = re.findall(r"\w+|\s+|:=|\.\.|<?->|.", program(seed % 40))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(words))
            words[at : at + rng.randint(0, 2)] = [f" {rng.choice(rng.choice([words, extra.split()]))} "]
        try:
            plan(model_of("".join(words)), SmvOptions())
            outcomes.add("read")
        except InputError as error:
            assert error.line and error.column
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(
    "text", ["@TIME_DOMAIN continuous\nMODULE main", "VAR c : clock;", "VAR b : boolean;\nURGENT b"]
)
def test_timed_models_are_refused_by_name(text):
    with pytest.raises(InputError, match="timed nuXmv"):
        model_of(text)


def test_a_model_may_say_that_it_is_untimed():
    assert verdicts("@TIME_DOMAIN none\nMODULE main INVARSPEC TRUE") == "T"


SHIFTS = [
    "ASSIGN next(w) := w << n;",
    "TRANS next(w) = w << n",
    "ASSIGN w := 0ud4_1 << n;",
    "INVAR w = 0ud4_1 << n",
    "IVAR i : 0..1; ASSIGN next(w) := w >> (n * i);",
    "ASSIGN next(w) := w << next(n);",
    "INVARSPEC (w << n) = (w << n) + 0ud4_0",
]


@pytest.mark.parametrize("use", SHIFTS)
def test_a_shift_out_of_range_is_an_error_only_if_a_run_gets_to_it(use):
    def text(top):
        counter = f"ASSIGN init(n) := 0; next(n) := n < {top} ? n + 1 : 0;"
        return f"VAR n : 0..7; w : word[4]; {counter} {use} SPEC AG n < 4 SPEC EF n = 6 INVARSPEC n < 5"

    assert verdicts(text(4)).rstrip("T") == "FF"
    with pytest.raises(InputError, match="cannot be shifted by 5"):
        verdicts(text(5))


def test_a_shift_in_an_initial_value():
    text = "VAR n : 0..7; w : word[4]; ASSIGN init(w) := 0ud4_1 << n; INIT n < {} INVARSPEC n < 7"
    assert verdicts(text.format(5)) == "F"
    with pytest.raises(InputError, match="cannot be shifted by 5"):
        verdicts(text.format(6))
