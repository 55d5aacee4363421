"""One rule of the language a case. Where NuSMV 2.7 reads the model, the verdicts are also its own."""

import pytest

from tests.smv.checking import model_of, results_of, verdicts

COUNTER = "VAR x : 0..3; ASSIGN init(x) := 0; next(x) := (x + 1) mod 4;\n"

TRUTHS = [
    "-7 / 2 = -3 & -7 mod 2 = -1 & 7 mod -2 = 1",
    "2 + 3 * 4 = 14 & 10 - 3 - 2 = 5 & -2 * -3 = 6",
    "FALSE -> FALSE -> FALSE",
    "!(TRUE | TRUE xor TRUE)",
    "!(TRUE | FALSE ? FALSE : TRUE)",
    "(FALSE ? 1 : FALSE ? 2 : 3) = 3",
    "2 in 1..3 union 7 & {1, 2} in 0..2 & !({1, 5} in 0..2)",
    "count(TRUE, FALSE, TRUE) = 2 & toint(TRUE) = 1 & bool(3) & abs(-2) = max(1, min(2, 5))",
    "0ud4_15 + 0ud4_1 = 0ud4_0 & 0sb4_1000 < 0sd4_0 & 0h_f = 0b_1111",
    "0sb4_1011 >> 2 = 0sb4_1110 & 0ub4_1011 >> 2 = 0ub4_0010 & 0ub4_0101 << 2 = 0ub4_0100",
    "0ub2_10 :: 0sb2_11 = 0ub4_1011 & 0sb7_1011001[4:1] = 0ub4_1100",
    "extend(0sb3_101, 2) = 0sb5_11101 & resize(0sb4_1001, 3) = 0sb3_101 & resize(0ub4_1001, 3) = 0ub3_1",
    "toint(signed(0ud2_3)) = -1 & sizeof(0ud9_1) = 9 & uwconst(-1, 4) = 0ud4_15 & -0sd4_8 = swconst(-8, 4)",
    "abs(0ud4_3) = 0ud4_3 & abs(-0sd4_3) = 0sd4_3",
    "1.5 + f'1/2 = 2 & 1 / 2.0 = 5e-1",
]

MODELS = {
    "a hyphen is part of a name": ("VAR x : 0..3; x-1 : 0..3; ASSIGN x-1 := 3; INVARSPEC x-1 = 3", "T"),
    "an arrow is not": ("VAR p : boolean; INVARSPEC p->p", "T"),
    "temporal operators bind tighter than ->": (
        COUNTER + "SPEC AG x = 0 -> FALSE SPEC !EX x = 2 & x = 0",
        "TT",
    ),
    "but U is loosest in brackets": (COUNTER + "SPEC A [ x = 0 | x = 1 U x = 2 & TRUE ]", "T"),
    "every initial state counts": ("FROZENVAR b : boolean; SPEC EF b SPEC !EF b", "FF"),
    "bounded CTL": (
        COUNTER + "SPEC ABF 2..3 x = 3 SPEC EBG 0..2 x < 2 SPEC E [ x < 2 BU 1..2 x = 2 ]",
        "TFT",
    ),
    "bounded LTL": (COUNTER + "LTLSPEC G [1,3] x > 0 LTLSPEC F [0,2] x = 3 LTLSPEC F [9,+oo) x = 0", "TFT"),
    "the past": (COUNTER + "LTLSPEC Y TRUE LTLSPEC Z FALSE LTLSPEC G (x = 2 -> x > 0 S x = 0)", "FTT"),
    "R is release, or a name": ("VAR R : boolean; LTLSPEC (R R R) <-> R", "T"),
    "inputs label steps": ("IVAR i : 0..2; VAR x : 0..2; ASSIGN next(x) := i; INVARSPEC next(x) = i", "T"),
    "such an invariant skips a deadlock": ("IVAR i : boolean; TRANS FALSE INVARSPEC i & FALSE", "TFF"),
    "enums are compared by name": ("VAR a : {p, q}; b : {q, 1, p}; ASSIGN b := a; INVARSPEC a = b", "T"),
    "integers with gaps": ("VAR x : {1, 10, 100}; INVARSPEC x * 2 in {2, 20, 200} INVARSPEC x < 100", "TF"),
    "arrays": ("VAR m : array -1..1 of boolean; i : -1..1; INVAR m[i] INVARSPEC m[-1] | m[0] | m[1]", "T"),
    "nested indices": ("VAR a : array 0..1 of 1..1; INVARSPEC " + "a[" * 40 + "0" + "]" * 40 + " = 1", "T"),
    "whole arrays": ("VAR a : array 0..1 of 0..2; DEFINE b := [2, 1]; ASSIGN a := b; INVARSPEC a = b", "T"),
    "word arrays": (
        "VAR a : array word[1] of boolean; i : word[1]; INVARSPEC READ(WRITE(a, i, TRUE), i)",
        "T",
    ),
    "names declared in parts": (
        'VAR a[0] : boolean; b.c : boolean; "d e" : 1..1; SPEC a[0] | "d e" = 1',
        "T",
    ),
    "comments": ("/-- SPEC FALSE\n --/ SPEC TRUE -- SPEC FALSE", "T"),
    "a guard keeps a divisor from zero": ("VAR x : 0..3; INVARSPEC x != 0 -> 6 / x >= 2", "T"),
    "parameters are references": (
        "MODULE set(v) ASSIGN next(v) := TRUE; MODULE main VAR b : boolean; s : set(b); SPEC AX b",
        "T",
    ),
    "parameters size types": (
        "MODULE m(n) VAR x : 0..n + 1; MODULE main DEFINE k := 2; VAR a : m(k); SPEC a.x <= 3 SPEC a.x < 3",
        "TF",
    ),
    "a module defines a name in another": (
        "MODULE m(peer) DEFINE peer.seen := TRUE; MODULE main VAR a : m(b); b : m(self); SPEC b.seen & seen",
        "T",
    ),
    "an instance named like a constant": (
        "MODULE m VAR s : {a, b}; INIT s = a MODULE main VAR a : m; SPEC a.s = a",
        "T",
    ),
    "ISA": ("MODULE base VAR x : boolean; INIT x MODULE main ISA base SPEC x", "T"),
    "IN": ("MODULE m VAR x : boolean; INIT x MODULE main VAR a : array 0..1 of m; SPEC x IN a[1]", "T"),
    "processes take turns with main": (
        """MODULE flip(v) ASSIGN next(v) := !v; FAIRNESS running
        MODULE main VAR a : boolean; b : boolean; free : boolean; p : process flip(a); q : process flip(b);
        INIT !a & !b & !free
        SPEC EX (!a & !b) SPEC EX (a & b) SPEC EX (a & free) SPEC AF a
        LTLSPEC G (p.running <-> _process_selector_ = p)""",
        "TFTTT",
    ),
    "compassion": (
        "VAR p : boolean; q : boolean; COMPASSION (p, q) LTLSPEC G F p -> G F q LTLSPEC F q",
        "TF",
    ),
    "compassion with justice over inputs": (
        "IVAR i : boolean; VAR x : boolean; JUSTICE i JUSTICE !i COMPASSION (x, x) LTLSPEC FALSE",
        "F",
    ),
}


@pytest.mark.parametrize("truth", TRUTHS)
def test_operators(truth):
    assert verdicts(f"INVARSPEC {truth} INVARSPEC !({truth})") == "TF"


@pytest.mark.parametrize("engine", ["bdd", "smt"])
@pytest.mark.parametrize("name", MODELS)
def test_meaning(name, engine):
    text, expected = MODELS[name]
    assert verdicts(text, engine=engine) == expected


def test_specifications_are_numbered_by_kind_and_repeated_for_each_instance():
    model = model_of("""
        MODULE cell(v) INVARSPEC NAME low := !v CTLSPEC v
        MODULE main
        INVARSPEC TRUE; PSLSPEC always {a; b} -- SPEC
        LTLSPEC F  TRUE -- a comment
        VAR one : cell(FALSE); two : cell(TRUE);
        COMPUTE NAME far := MAX [TRUE, TRUE] SPEC FALSE""")
    assert [spec.label for spec in model.specs] == [
        *("v IN one", "v IN two", "FALSE", "far", "F TRUE", "always {a; b}", "TRUE", "one.low", "two.low")
    ]


def test_what_is_unsupported_is_unknown_and_named():
    results = results_of("VAR x : boolean; PSLSPEC always x; COMPUTE MIN [x, !x]")
    assert [(each.verdict, each.summary.split()[0]) for each in results] == [
        ("unknown", "COMPUTE"),
        ("unknown", "PSLSPEC"),
    ]


def test_integers_and_reals():
    text = """VAR n : integer; t : real; k : 0..3; m : {1, 5}; w : word[2];
        ASSIGN init(n) := -7; next(n) := n + m; init(t) := 0; next(t) := t + 0.5 * k;
        LTLSPEC n / 2 = -3 & n mod 2 = -1
        INVARSPEC t >= 0  INVARSPEC t < 2.25  INVARSPEC toint(w) + k <= 6  INVARSPEC n != 3"""
    assert verdicts(text, engine="smt") == "TTFTF"


@pytest.mark.parametrize("engine", ["bdd", "smt"])
def test_a_model_that_passes_vacuously_is_reported(engine):
    def faults(text):
        return {each.property: each for each in results_of(text, engine=engine)[1:]}

    assert "no initial state" in faults("VAR x : boolean; INIT x & !x SPEC FALSE")["consistency"].summary
    assert list(faults("FROZENVAR x : boolean; INIT x JUSTICE !x SPEC FALSE")) == ["consistency"]
    stuck = faults("VAR s : 0..2; INIT s = 0 TRANS next(s) = s + 1 | next(s) = 0 & s < 2 SPEC AG s < 2")
    assert list(stuck) == ["deadlock"]
    assert [step["s"] for step in stuck["deadlock"].traces[0].steps] == ["0", "1", "2"]


@pytest.mark.parametrize("engine", ["bdd", "smt"])
@pytest.mark.parametrize(("steps", "expected"), [("TRUE", "FF"), ("FALSE", "TTFF")])
def test_a_next_value_that_cannot_matter_still_asks_for_a_step(engine, steps, expected):
    text = f"""VAR x : {{b, c}}; y : {{d, 0}}; z : {{d, 1}}; TRANS {steps}
        LTLSPEC x = next(y) INVARSPEC x = (next(x) = b ? y : z)"""
    assert verdicts(text, engine=engine) == expected


@pytest.mark.parametrize("engine", ["bdd", "smt"])
def test_a_witness_comes_from_either_engine(engine):
    (result,) = results_of(COUNTER + "SPEC EF x = 2", engine=engine, witness=True)
    assert result.verdict == "holds"
    assert [step["x"] for step in result.traces[0].steps] == ["0", "1", "2"]
