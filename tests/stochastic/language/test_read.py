"""The language that is accepted, and the errors for what is not."""

import random
import re

import pytest

from bmc.errors import InputError
from bmc.stochastic.semantics.evaluator import simulate
from tests.stochastic.support import EXAMPLES, PUMP, TMR, assert_probability, check, check_all, study_of


def module(body, kind="ctmc"):
    return f"{kind}\nmodule m\nx : [0..2];\n{body}\nendmodule\n"


def test_older_spellings_globals_and_rewards():
    model = """stochastic
    rate a = 1; prob b = 3; const N = 2; const rate c = a*N; const bool on = true;
    global g : [0..N];
    module one x : int; [] g=0 & on -> a : (g'=1) & (x'=x-1); endmodule
    module two y : bool; [] g=0 -> b : (g'=N) + c : (y'=true); endmodule
    rewards "r" [] true : 1; g>0 : unknown/2; endrewards
    rewards true : 1; endrewards"""
    assert_probability(model, "F x<0", 0.25)
    assert study_of(module("", "probabilistic"), "true")[0].model.type == "DTMC"


@pytest.mark.parametrize("value", ["3", 3, 3.0, " 1+2 "])
def test_constants_are_set(value):
    model = "dtmc const int N; const M = 1; module m x : [0..N] init N-M; endmodule"
    assert check(model, "x=2", settings={"N": value}).verdict == "holds"
    assert check(model, "x=0", settings={"N": value, "M": 3}).verdict == "holds"


@pytest.mark.parametrize("block", ["x=2 & !b & y=0", "x>1 & b=false & y*y<1", "x+y=2 & 2*y=x-2 & (b => x=0)"])
def test_an_init_block_with_one_state(block):
    model = f"dtmc module m x : [0..2]; y : [0..100000]; b : bool; endmodule init {block} endinit"
    assert study_of(model, "true")[0].model.initial == (2, 0, 0)


def test_a_property_file():
    spec = """const double T; label "bad" = down; formula few = working<2;
    // No semicolons are needed.
    "safe": P>=0.5 [ G<=T !"bad" ]
    P>=0.5 [ F<=T // a comment
       few ];
    "again": !"safe"
    "cost": R{"time"}=? [ F[0,T] down ]
    """
    results = check_all(TMR, ["safe", "again", "P>=0.5 [ F<=T few ]"], spec=spec, settings={"T": 5})
    assert [result.verdict for result in results] == ["holds", "violated", "violated"]
    study, _ = study_of(TMR, spec=spec, settings={"T": 5})
    ((position, name, error),) = study.refused
    assert (len(study.properties), position, name, error.line) == (3, 3, "cost", 7)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (module("", "mdp"), "1:1: MDP models are not supported"),
        (module("", "nondeterministic"), "1:1: MDP models are not supported"),
        (module("invariant x<1 endinvariant", "pta"), "1:1: PTA models are not supported"),
        (module("", "// dtmc"), "1:1: no `dtmc`, `ctmc` or `gsmp` here; a model with no type is an MDP"),
        (module("[] x=2^3^2 -> true;"), "4:9: a chain of ^ is ambiguous"),
        (module("y : [0..mod(3, 0)];"), "4:9: the divisor of mod is not positive"),
        (module("y : [0..2^-1];"), "4:10: a power of integers has a negative exponent"),
        *(
            (
                module("")
                + f"module n endmodule module o endmodule\nsystem m {first} n {second} o endsystem",
                "7:",
            )
            for first, second in [
                ("||", "|||"),
                ("|||", "||"),
                ("|||", "|[a]|"),
                ("|[a]|", "||"),
                ("|[a]|", "|[b]|"),
            ]
        ),
        (module("") + "init x>2 endinit", "6:1: no state satisfies"),
        (module("[] z=0 -> true;"), "4:4: z is not declared"),
        (module("[] x -> true;"), "4:4: this is an integer, where true or false is needed"),
        (module("[] true -> (x'=x/2);"), "4:16: this is a real number, where an integer is needed"),
        (module("[] true -> (x'=0) & (x'=1);"), "4:22: x is updated twice"),
        (module("[] true -> (x'=0)"), "5:1: unexpected 'endmodule'"),
        (module("[] true -> sqrt(2) : true;"), "4:16: there is no function sqrt"),
        (module("[] x=0 => x=1 => x=2 -> true;"), "4:15: a chain of => is ambiguous"),
        (
            module("[] true -> [0.4,0.6] : true;", "dtmc"),
            "4:12: intervals of probabilities are not supported",
        ),
        (module("x : bool;"), "4:1: x is declared twice"),
        (module("y : [1..0];"), "4:1: the range [1..0] of y is empty"),
        (module("y : [0..1] init 2;"), "4:1: y starts at 2"),
        (module("y : [0..9^99];"), "4:1: the range of y goes beyond the limit"),
        (module("y : [0..x];"), "4:9: x is a variable, where a constant is needed"),
        (module("[] true -> 1e999999999 : true;"), "4:12: this number is too large"),
        (module("[] true -> @W(1, 2) : true;"), "4:12: a CTMC cannot have the delay @W"),
        (module("[] true -> @U(2, 1) : true;", "gsmp"), "4:12: @U(low, high) needs"),
        (module("[] true -> @W(x, 1) : true;", "gsmp"), "4:15: this must be constant"),
        (module("[] true -> @N(0, 1) : true;", "gsmp"), "4:12: the delay @N is not supported"),
        (
            module("[a] true -> @U(0, 1) : true;", "gsmp") + "module n [a] true -> 2 : true; endmodule",
            "6:22: another module gives [a] a general delay",
        ),
        (module("") + "module n [] true -> (x'=0); endmodule", "6:22: x belongs to the module m"),
        (module("") + "module n = m [a=b] endmodule", "6:8: the copy n must rename the variable x"),
        (
            module("[a] true -> (g'=true);") + "global g : bool; module n = m [x=y] endmodule",
            "4:14: m updates this variable in the same action [a]",
        ),
        (module("") + "module n endmodule system m endsystem", "6:20: the system leaves out the module n"),
        (module("") + "formula f = g; formula g = f;", "6:9: f is defined in terms of itself"),
        (module("") + 'label "unused" = xx=1;', "6:18: xx is not declared; did you mean x?"),
        (module("y : [0..N];") + "const N;", "6:7: the constant N has no value: give it with --set N=VALUE"),
    ],
)
def test_bad_models(model, message):
    with pytest.raises(InputError, match=re.escape(f"model.sm:{message}")):
        study_of(model, "true")


@pytest.mark.parametrize(
    ("model", "property", "message"),
    [
        (TMR, 'R{"downtme"}=? [ S ]', 'did you mean "downtime"'),
        (TMR, "R{9}=? [ S ]", "numbered from 1 to 2"),
        (module(""), "R=? [ S ]", "no `rewards` block"),
        (module("") + "rewards [go] true : 1; endrewards", "R=? [ S ]", "the model has no action go"),
        (TMR, "filter(argmin, P=? [ X up ])", "the filter argmin is not supported"),
        (TMR, "filter(max, up)", "this is true or false, where a number is needed"),
        (TMR, "E [ up U down ]", "the path quantifier E"),
        (TMR, "P>0.5 [ G (down => F<=3 up) ]", "(LTL) is not supported"),
        (TMR, "P>0.5 [ (F<=3 down) & (G up) ]", "(LTL) is not supported"),
        (TMR, "P>0.5 [ F P=? [ X up ] ]", "this is a number, where true or false is needed"),
        (TMR, "P=? [ F up {down}{most} ]", "min or max is needed"),
        (TMR, "P>1.5 [ F up ]", "between 0 and 1"),
        (TMR, "P>0.5 [ F[2,1] up ]", "no time is within"),
        (TMR, "recovers", "no property named recovers"),
        (module("", "dtmc"), "P>0.5 [ F<=1.5 x=1 ]", "counts steps"),
        (PUMP, 'P>0.5 [ F<=9 P>0.5 [ F<=9 "broken" ] ]', "nested P is not supported with general delays"),
    ],
)
def test_bad_properties(model, property, message):
    with pytest.raises(InputError, match=re.escape(message)):
        study_of(model, property)


@pytest.mark.parametrize("keywords", [{"bound": 5}, {"engine": "smt"}, {"settings": {"failur": 1}}])
def test_options_that_do_not_apply(keywords):
    with pytest.raises(InputError, match=r"does not apply|did you mean failure"):
        study_of(TMR, "up", **keywords)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (module("[] true -> (x'=x+1);"), "4:13: x'=3 is outside the range [0..2] in the state x=2"),
        (module("[] true -> (x'=floor(1/x));"), "4:13: x'=inf is outside the range [0..2] in the state x=0"),
        (module("[] x<2 -> 0.5-x : (x'=x+1);"), "4:11: this rate is -0.5, which is negative or not finite,"),
        (module("[] mod(1, 1-x)=0 -> (x'=1);"), "4:4: the divisor of mod is not positive in the state x=1"),
        (module("[] true -> (x'=mod(1, x-1));"), "4:16: the divisor of mod is not positive in the state x=0"),
        (module("[] x<2 -> x/x : (x'=x+1);"), "4:11: this rate is nan"),
        (module("[] x<2 -> 1e308 : (x'=1) + 1e308 : (x'=2);"), "1:1: the sum of the rates overflows"),
        (module("[] true -> 1/(x+1) : (x'=1);", "dtmc"), "4:1: the probabilities of this command sum to 0.5"),
    ],
)
@pytest.mark.parametrize("property", ["P=? [ F<=9 false ]", "P>0.5 [ F<=0 P>0.5 [ F<=9 false ] ]"])
@pytest.mark.parametrize("engine", ["exact", "sampling"])
def test_faults_found_in_a_state(model, message, property, engine):
    with pytest.raises(InputError, match=re.escape(f"model.sm:{message}")):
        check(model, property, engine=engine)


@pytest.mark.parametrize("engine", ["exact", "sampling"])
def test_mod_is_an_error_only_where_it_is_evaluated(engine):
    model = "const N = 0; " + module("[] x<2 & (x=0 | mod(2, x)=0) -> (N>0 ? mod(x, N) : 1) : (x'=x+1);")
    assert check(model, "P>0.5 [ F x>0 & mod(3, x)=1 ]", engine=engine).verdict == "holds"
    for property in ("P>0.5 [ F<=1 mod(3, x)=7 ]", "mod(3, x)!=7", "P>0.5 [ X P>0.5 [ F mod(3, 1-x)=7 ] ]"):
        with pytest.raises(InputError, match="the divisor of mod is not positive"):
            check(model, property, engine=engine)


def test_the_rate_of_a_command_that_cannot_fire_does_not_matter():
    model = module("[] x=0 -> 1 : (x'=1); [] x>0 -> x/x : (x'=2); [a] true -> 1/x-2 : true;")
    assert_probability(model + "module n [a] false -> true; endmodule", "F x=2", 1)


PIECES = re.compile(r"\s+|\w+|.", re.DOTALL)
ODD = [
    "9^9^9",
    "1e999999999",
    "-1",
    "0",
    "0/0",
    "(",
    ")",
    "[",
    "'",
    '"',
    "P>0.5[",
    "init",
    "\u2264",
    "@U(",
    "true",
]


def mutated(rng, text):
    pieces = PIECES.findall(re.sub(r"//.*", "", text))
    for _ in range(rng.randint(1, 2)):
        index = rng.randrange(len(pieces))
        pieces[index : index + rng.randint(0, 2)] = rng.choice([[], [rng.choice(pieces)], [rng.choice(ODD)]])
    return "".join(pieces)


def test_mutated_files_give_a_model_or_a_positioned_error():
    rng, spec, accepted = random.Random(0), (EXAMPLES / "tmr.csl").read_text(), 0
    composed = TMR + "system processors |[restart]| majority/{lose_voter} endsystem"
    for _ in range(300):
        model = mutated(rng, rng.choice([TMR, PUMP, composed]))
        for text, properties in [(model, "P>0.5 [ X true ]"), (TMR, mutated(rng, spec))]:
            try:
                study, _ = study_of(text, spec=properties)
                list(zip(range(5), simulate(study.model, study.model.initial, 1), strict=False))
                accepted += 1
            except InputError as error:
                assert error.line and error.column, error
    assert accepted > 40
